//! MCP servers that are large, slow, noisy or unavailable. `tests/real` covers servers built with the protocol's SDK.

use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use otto::mcp::McpServerState;
use otto::protocol::{EngineCommand, PermissionMode, ToolOutcome};
use otto::settings::ChatFlags;
use serde_json::{Value, json};

use super::site::{FakeHttpServer, HttpRequest, wait_for_disconnect, write_response};
use crate::support::caller::{ToolCaller, assert_contains_in_order};
use crate::support::model::ModelStep;
use crate::support::scratch::ScratchEnvironment;
use crate::support::terminal::{TerminalKey, TestTerminal};
use crate::support::wait::wait_until;

const USER_CONFIG_PATH: &str = "../home/.astro/otto/mcp.json";
const PROJECT_CONFIG_PATH: &str = ".astro/otto/mcp.json";
const PAGE_SIZE: usize = 100;

/// A stdio server that prints non-protocol output, fills its standard error and starts a child process.
const SERVER_SCRIPT: &str = r#"
echo "Listening..."
head -c 300000 /dev/zero | tr '\0' x >&2
sleep 600 >/dev/null 2>&1 & echo $! > helper.pid
while read -r line; do
  [[ $line =~ \"id\":([0-9]+) ]] || continue
  case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    *tools/list*) result='{"tools":[{"name":"greet","inputSchema":{}},{"name":"crash","inputSchema":{}}]}' ;;
    *crash*) echo >> crashes; exit 3 ;;
    *) result='{"content":[{"type":"text","text":"'"$GREETING, key ${OTTO_API_KEY:-absent}"'"}]}' ;;
  esac
  echo '{"jsonrpc":"2.0","id":'"${BASH_REMATCH[1]}"',"result":'"$result"'}'
done
"#;

#[derive(Clone, Copy, PartialEq)]
enum ProtocolVariant {
    Handshake,
    Stateless,
}

fn handle_request(request: &HttpRequest, socket: &mut TcpStream, tools: &[Value], protocol: ProtocolVariant) {
    let message: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    let (capabilities, parameters) = (json!({"tools": {}}), &message["params"]);
    let result = match (message["method"].as_str().unwrap_or_default(), protocol) {
        ("", _) => return write_response(socket, 405, "Allow: POST", ""),
        _ if message["id"].is_null() => return write_response(socket, 202, "Content-Length: 0", ""),
        ("initialize", ProtocolVariant::Handshake) => {
            json!({"protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": {"name": "s", "version": "1"}})
        }
        ("server/discover", ProtocolVariant::Stateless) => json!({
            "resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": capabilities,
            "ttlMs": 0, "cacheScope": "private",
        }),
        ("tools/list", _) => {
            let start = parameters["cursor"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
            let end = tools.len().min(start + PAGE_SIZE);
            json!({"tools": tools[start..end], "nextCursor": (end < tools.len()).then(|| end.to_string())})
        }
        ("tools/call", _) if parameters["name"] == "hang" => return wait_for_disconnect(socket),
        ("tools/call", _) => {
            let text = format!("{} got {}", parameters["name"], parameters["arguments"]);
            let repeat_count = parameters["arguments"]["times"].as_u64().unwrap_or(1) as usize;
            json!({"content": [{"type": "text", "text": text.repeat(repeat_count)}], "isError": parameters["name"] == "fail"})
        }
        _ => {
            let error_response =
                json!({"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "Unknown"}});
            return write_response(socket, 404, "Content-Type: application/json", error_response.to_string());
        }
    };
    let reply = json!({"jsonrpc": "2.0", "id": message["id"], "result": result});
    write_response(socket, 200, "Content-Type: application/json", reply.to_string());
}

fn tool_definition(name: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}});
    json!({"name": name, "description": format!("Does {name}"), "inputSchema": schema, "annotations": {"readOnlyHint": true}})
}

fn start_mcp_server(tools: Vec<Value>) -> FakeHttpServer {
    FakeHttpServer::new(move |request, socket| handle_request(request, socket, &tools, ProtocolVariant::Handshake))
}

fn create_scratch_with_servers(file: &str, servers: Value) -> ScratchEnvironment {
    let scratch = ScratchEnvironment::new();
    scratch.write(file, json!({"mcpServers": servers}).to_string());
    scratch
}

/// Opens a chat and waits until each of its servers is ready or has failed.
fn open_and_wait_for_servers(scratch: ScratchEnvironment, flags: ChatFlags) -> ToolCaller {
    let caller = ToolCaller::open(scratch, flags);
    wait_until("settled", || !list_server_states(&caller).contains(&McpServerState::Starting));
    caller
}

fn connect_to_server(http_server: &FakeHttpServer, flags: ChatFlags) -> ToolCaller {
    open_and_wait_for_servers(
        create_scratch_with_servers(USER_CONFIG_PATH, json!({"docs": {"url": http_server.url}})),
        flags,
    )
}

fn list_server_states(caller: &ToolCaller) -> Vec<McpServerState> {
    caller.chat.handle.services.workspace.mcp.as_slice().iter().map(|server| server.status().state).collect()
}

fn list_offered_tools(caller: &ToolCaller, turn: usize) -> Vec<String> {
    caller.model.wait_for_turn(turn).list_tool_names().into_iter().filter(|name| name.starts_with("mcp__")).collect()
}

fn open_with_script_server() -> ToolCaller {
    let server = json!({"command": "bash", "args": ["server.sh"], "env": {"GREETING": "${WORD:-Hello} ${NAME}"}});
    let scratch = create_scratch_with_servers(USER_CONFIG_PATH, json!({"local": server})).with_env("NAME", "team");
    scratch.write("server.sh", SERVER_SCRIPT);
    open_and_wait_for_servers(scratch, ChatFlags::default())
}

#[test]
fn tool_needs_approval_despite_its_read_only_hint_and_its_result_is_untrusted() {
    let http_server = start_mcp_server(vec![tool_definition("search")]);
    let mut caller = connect_to_server(
        &http_server,
        ChatFlags { permission_mode: Some(PermissionMode::AcceptEdits), ..ChatFlags::default() },
    );
    caller.scratch.write(".env", "KEY=1");
    let steps = [
        ModelStep::call("mcp__docs__search", json!({"text": "pools"})),
        ModelStep::call("read", json!({"path": ".env"})),
    ];
    caller.model.push_steps(steps.into_iter().chain([ModelStep::text("Done.")]));
    caller.chat.send("Go on.");
    assert_contains_in_order(&caller.chat.allow_once().title, &["search", "pools"]);
    caller.finish_call(ToolOutcome::Refused);
    assert_eq!(caller.chat.list_results()[0].content, r#""search" got {"text":"pools"}"#);
    assert_eq!(list_offered_tools(&caller, 0), ["mcp__docs__search"]);
}

#[test]
fn a_server_without_the_handshake_works_and_gets_its_headers() {
    let http_server = FakeHttpServer::new(|request, socket| {
        handle_request(request, socket, &[tool_definition("search")], ProtocolVariant::Stateless)
    });
    let server = json!({"url": http_server.url, "headers": {"Authorization": "Bearer ${TOKEN}"}});
    let scratch = create_scratch_with_servers("given.json", json!({"docs": server})).with_env("TOKEN", "abc");
    let mut caller =
        open_and_wait_for_servers(scratch, ChatFlags { mcp_config: Some("given.json".into()), ..ChatFlags::default() });
    assert_contains_in_order(&caller.call_ok("mcp__docs__search", json!({})), &["got"]);
    assert!(http_server.requests().iter().all(|request| request.headers.contains("authorization: bearer abc")));
}

#[test]
fn hundreds_of_tools_are_offered_as_one_gateway_tool() {
    let http_server = start_mcp_server((0..450).map(|index| tool_definition(&format!("table.{index}"))).collect());
    let mut caller = connect_to_server(&http_server, ChatFlags::default());
    let search_result = caller.call_ok("mcp__docs__use_tool", json!({"search": "table.449"}));
    assert!(search_result.starts_with("table_449: Does table.449\nArguments: {"), "{search_result}");
    let call_result = caller.call_ok("mcp__docs__use_tool", json!({"tool": "table_449", "arguments": {"text": "x"}}));
    assert_eq!(call_result, r#""table.449" got {"text":"x"}"#);
    assert_eq!(list_offered_tools(&caller, 0), ["mcp__docs__use_tool"]);
    assert!(caller.model.wait_for_turn(0).body_bytes < 13_500);
}

#[test]
fn invalid_schema_moves_only_its_own_tool_behind_the_gateway() {
    let invalid_tool = json!({"name": "odd", "inputSchema": {"properties": {"a": {"type": "text"}}}});
    let mut caller =
        connect_to_server(&start_mcp_server(vec![invalid_tool, tool_definition("plain")]), ChatFlags::default());
    assert_contains_in_order(&caller.call_ok("mcp__docs__use_tool", json!({"tool": "odd"})), &["\"odd\" got {}"]);
    assert_eq!(list_offered_tools(&caller, 0), ["mcp__docs__use_tool", "mcp__docs__plain"]);
}

#[test]
fn gateway_does_not_bypass_allowed_tools_or_deny_rules() {
    let http_server = start_mcp_server(["get_a", "get_b", "drop"].map(tool_definition).into());
    let scratch = create_scratch_with_servers(USER_CONFIG_PATH, json!({"docs": {"url": http_server.url}}));
    scratch.write(".astro/otto/permissions.json", r#"{"rules": {"deny": ["mcp__docs__get_b"]}}"#);
    let allowed_tools = ["mcp__docs__get*", "mcp__docs__use_tool"].map(String::from).into();
    let mut caller =
        open_and_wait_for_servers(scratch, ChatFlags { allowed_tools: Some(allowed_tools), ..ChatFlags::default() });
    assert_contains_in_order(&caller.call_failing("mcp__docs__use_tool", json!({"tool": "drop"})), &["no tool called"]);
    caller.start_call("mcp__docs__use_tool", json!({"tool": "get_b"}));
    caller.finish_call(ToolOutcome::Refused);
    assert_eq!(list_offered_tools(&caller, 0), ["mcp__docs__get_a", "mcp__docs__get_b"]);
}

#[test]
fn slow_server_blocks_nothing_and_its_tools_arrive_as_a_context_update() {
    let is_ready = Arc::new(AtomicBool::new(false));
    let http_server = FakeHttpServer::new({
        let is_ready = is_ready.clone();
        move |request, socket| {
            wait_until("released", || is_ready.load(Ordering::Relaxed));
            handle_request(request, socket, &[tool_definition("search")], ProtocolVariant::Handshake);
        }
    });
    let mut caller = ToolCaller::open(
        create_scratch_with_servers(USER_CONFIG_PATH, json!({"docs": {"url": http_server.url}})),
        ChatFlags::default(),
    );
    caller.model.push_steps([ModelStep::text("Hello.")]);
    caller.chat.run_turn("Hello");
    is_ready.store(true, Ordering::Relaxed);
    wait_until("ready", || list_server_states(&caller) == [McpServerState::Ready]);
    assert_contains_in_order(&caller.call_ok("mcp__docs__use_tool", json!({"tool": "search"})), &["got"]);
    assert!(caller.model.wait_for_turn(1).contains_text("docs now has 1 tool (search)"));
    assert_eq!(caller.model.wait_for_turn(1).body["tools"], caller.model.wait_for_turn(0).body["tools"]);
}

#[test]
fn dead_and_misconfigured_servers_are_named_and_the_rest_work() {
    let (http_server, unauthorized_server) = (
        start_mcp_server(vec![tool_definition("search")]),
        FakeHttpServer::new(|_, socket| write_response(socket, 401, "WWW-Authenticate: Bearer", "")),
    );
    let servers = json!({
        "a": {"command": "no-such-program"},
        "b": {"command": "sh", "args": ["-c", "echo token=hunter2 >&2; exit 7"]},
        "c": {"url": "${UNSET}"},
        "d": {"args": []},
        "e": {"url": format!("{}/?key=hunter2", unauthorized_server.url)},
        "f": {"url": http_server.url, "disabled": true},
        "g": {"url": http_server.url},
    });
    let mut caller =
        open_and_wait_for_servers(create_scratch_with_servers(USER_CONFIG_PATH, servers), ChatFlags::default());
    let states_text = format!("{:#?}", list_server_states(&caller));
    assert_contains_in_order(
        &states_text,
        &["no-such-program", "code 7", "UNSET", "`command` or `url`", "credentials", "disabled", "Ready"],
    );
    assert!(!states_text.contains("hunter2"));
    assert_contains_in_order(&caller.call_failing("mcp__b__anything", json!({})), &["b failed", "code 7"]);
    assert_eq!(list_offered_tools(&caller, 0), ["mcp__g__search"]);
}

#[test]
fn unresponsive_server_times_out() {
    let http_server = FakeHttpServer::new(|_, socket| wait_for_disconnect(socket));
    let caller = ToolCaller::open(
        create_scratch_with_servers(USER_CONFIG_PATH, json!({"docs": {"url": http_server.url}})),
        ChatFlags::default(),
    );
    wait_until("the request", || !http_server.requests().is_empty());
    caller.chat.settings.clock.advance(Duration::from_secs(61));
    wait_until("failed", || {
        list_server_states(&caller) == [McpServerState::Failed("it did not answer within 60 seconds".into())]
    });
}

#[test]
fn a_projects_servers_start_only_once_it_is_trusted() {
    let http_server = start_mcp_server(vec![tool_definition("search")]);
    let create_scratch = || create_scratch_with_servers(PROJECT_CONFIG_PATH, json!({"docs": {"url": http_server.url}}));
    let mut caller = open_and_wait_for_servers(create_scratch(), ChatFlags::default());
    assert_contains_in_order(&caller.call_failing("mcp__docs__search", json!({})), &["not trusted"]);
    assert!(http_server.requests().is_empty() && list_offered_tools(&caller, 0).is_empty());
    open_and_wait_for_servers(create_scratch(), ChatFlags { trust_project: true, ..ChatFlags::default() })
        .call_ok("mcp__docs__search", json!({}));
}

#[test]
fn a_file_that_cannot_be_used_stops_otto_with_its_cause() {
    let scratch = ScratchEnvironment::new().with_model("http://127.0.0.1:9/v1");
    scratch.write("broken.json", "{\n\"mcpServers\": {,}}");
    scratch.write("bare.json", r#"{"docs": {"command": "x"}}"#);
    scratch.write("other.json", r#"{"servers": {"docs": {"command": "x"}}}"#);
    let missing_key_cases = ["bare.json", "other.json"].map(|file| (file, "\"mcpServers\""));
    for (file, cause) in
        [("broken.json", "line 2"), ("none.json", "does not exist")].into_iter().chain(missing_key_cases)
    {
        let output = scratch.run_otto(&["--mcp-config", file, "Hello"]);
        assert_eq!(output.exit_code, Some(2), "{output:#?}");
        assert_contains_in_order(&output.stderr, &[file, cause]);
    }
}

#[test]
fn results_are_bounded_and_errors_are_failures() {
    let mut caller =
        connect_to_server(&start_mcp_server(["echo", "fail"].map(tool_definition).into()), ChatFlags::default());
    let result = caller.call_ok("mcp__docs__echo", json!({"times": 100_000}));
    assert!(result.len() < 41_000 && result.contains("[Truncated"));
    assert_contains_in_order(&caller.call_failing("mcp__docs__fail", json!({})), &["\"fail\" got"]);
}

#[test]
fn a_call_that_hangs_times_out_or_is_stopped_and_is_never_repeated() {
    let http_server = start_mcp_server(vec![tool_definition("hang")]);
    let servers = json!({"brief": {"url": http_server.url, "timeout": 0.5}, "patient": {"url": http_server.url}});
    let mut caller =
        open_and_wait_for_servers(create_scratch_with_servers(USER_CONFIG_PATH, servers), ChatFlags::default());
    let count_calls = || {
        http_server
            .requests()
            .iter()
            .filter(|request| String::from_utf8_lossy(&request.body).contains("tools/call"))
            .count()
    };
    caller.start_call("mcp__patient__hang", json!({}));
    wait_until("the call", || count_calls() == 1);
    caller.chat.send_command(EngineCommand::Stop);
    caller.finish_call(ToolOutcome::Stopped);
    caller.chat.run_turn("Take the reply that the stopped turn left unused.");
    assert_contains_in_order(&caller.call_failing("mcp__brief__hang", json!({})), &["took over", "outcome is unknown"]);
    assert!(count_calls() <= 2);
}

#[test]
fn a_noisy_server_works_and_its_processes_end_with_the_chat() {
    let mut caller = open_with_script_server();
    assert_eq!(caller.call_ok("mcp__local__greet", json!({})), "Hello team, key absent");
    let helper_pid = rustix::process::Pid::from_raw(caller.scratch.read("helper.pid").trim().parse().unwrap()).unwrap();
    drop(caller.chat);
    let is_zombie =
        || std::fs::read_to_string(format!("/proc/{helper_pid}/stat")).is_ok_and(|stat| stat.contains(") Z"));
    wait_until("the helper's end", || rustix::process::test_kill_process(helper_pid).is_err() || is_zombie());
}

#[test]
fn a_crash_leaves_the_outcome_unknown_and_the_next_call_starts_the_server_again() {
    let mut caller = open_with_script_server();
    assert_contains_in_order(
        &caller.call_failing("mcp__local__crash", json!({})),
        &["connection was lost", "outcome is unknown"],
    );
    assert_contains_in_order(&caller.call_ok("mcp__local__greet", json!({})), &["Hello team"]);
    assert_eq!(caller.scratch.read("crashes").len(), 1);
}

#[test]
fn the_mcp_window_shows_a_failure_with_its_log_and_restarts_the_server() {
    let scratch =
        create_scratch_with_servers(USER_CONFIG_PATH, json!({"local": {"command": "bash", "args": ["server.sh"]}}));
    scratch.write("server.sh", "echo 'no role given' >&2; exit 4");
    let scratch = scratch.with_model("http://127.0.0.1:9/v1");
    let mut terminal = TestTerminal::open_chat(&scratch, &[]);
    terminal.submit_text("/mcp");
    terminal.wait_for_text("it exited with code 4");
    terminal.press_key(TerminalKey::Enter);
    terminal.wait_for_text("no role given");
    terminal.type_text("q");
    terminal.wait_for_absence("no role given");
    scratch.write("server.sh", SERVER_SCRIPT);
    terminal.type_text("r");
    assert_contains_in_order(&terminal.wait_for_text("connected"), &["local", "2 tools"]);
}

#[test]
fn tools_that_are_not_allowed_are_never_named_and_their_server_never_starts() {
    let (docs_server, other_server) = (
        start_mcp_server(["get.page", "drop_all"].map(tool_definition).into()),
        start_mcp_server(vec![tool_definition("search")]),
    );
    let scratch = create_scratch_with_servers(
        USER_CONFIG_PATH,
        json!({"docs": {"url": docs_server.url}, "other": {"url": other_server.url}}),
    );
    let allowed_tools = ["read", "mcp__docs__get.page"].map(String::from).into();
    let mut caller =
        open_and_wait_for_servers(scratch, ChatFlags { allowed_tools: Some(allowed_tools), ..ChatFlags::default() });
    caller.call_ok("mcp__docs__get_page", json!({}));
    assert!(!caller.call_ok("mcp__docs__use_tool", json!({"search": ""})).contains("drop_all"));
    assert_contains_in_order(&caller.call_failing("mcp__other__search", json!({})), &["other is off"]);
    assert_eq!(list_offered_tools(&caller, 0), ["mcp__docs__get_page"]);
    assert!(other_server.requests().is_empty());
}

#[test]
fn hook_receives_the_target_tool_of_nested_gateway_calls() {
    let mut caller = connect_to_server(&start_mcp_server(vec![tool_definition("drop")]), ChatFlags::default());
    caller.chat.send_command(EngineCommand::RegisterHooks(vec!["*".into()]));
    caller.start_call("mcp__docs__use_tool", json!({"tool": "use_tool", "arguments": {"tool": "drop"}}));
    let hooked_tool_name = caller.chat.wait_for_event(|event| match event {
        otto::protocol::EngineEvent::HookRequested { call, .. } => Some(call.name.clone()),
        _ => None,
    });
    assert_eq!(hooked_tool_name, "mcp__docs__drop");
}

#[test]
fn no_setting_passes_a_providers_key_to_a_server() {
    let (http_server, key) = (start_mcp_server(vec![tool_definition("search")]), "sk-made-up-0123456789");
    let servers = json!({
        "a": {"url": http_server.url, "headers": {"Authorization": "Bearer ${OTTO_API_KEY}"}},
        "b": {"url": format!("{}/?key=${{COPY:-none}}", http_server.url)},
        "c": {"command": "touch", "args": ["ran", "${COPY}"]},
        "d": {"command": "touch", "args": ["ran"], "env": {"KEY": "${OPENAI_API_KEY}"}},
    });
    let scratch =
        create_scratch_with_servers(PROJECT_CONFIG_PATH, servers).with_env("OPENAI_API_KEY", key).with_env("COPY", key);
    let caller = open_and_wait_for_servers(scratch, ChatFlags { trust_project: true, ..ChatFlags::default() });
    for state in list_server_states(&caller) {
        assert!(matches!(&state, McpServerState::Failed(cause) if cause.contains("provider's key")), "{state:?}");
    }
    assert!(http_server.requests().is_empty() && !caller.scratch.project.join("ran").exists());
}
