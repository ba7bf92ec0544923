//! `--rpc`: requests, approvals and hooks over JSON lines.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::model::{FakeModel, ModelStep, TestWireFormat};
use crate::support::scratch::{OTTO, ScratchEnvironment};

struct RpcClient {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl RpcClient {
    fn start(scratch: &ScratchEnvironment, flags: &[&str]) -> Self {
        let mut command = scratch.create_command(OTTO);
        let mut child = command.arg("--rpc").args(flags).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    fn send_line(&mut self, line: impl std::fmt::Display) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    fn wait_for_message(&mut self, message_type: &str) -> Value {
        let mut values = self.output.by_ref().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        values
            .find(|value| value["type"] == message_type)
            .unwrap_or_else(|| panic!("the output ended before {message_type}"))
    }

    fn send_request(&mut self, request: Value) -> Value {
        self.send_line(request);
        self.wait_for_message("response")
    }

    fn send_prompt(&mut self, message: &str) {
        self.send_line(json!({"type": "prompt", "message": message}));
    }

    /// Waits for the next `{message_type}_request`, responds with `answer`, and returns the request.
    fn answer_request(&mut self, message_type: &str, mut answer: Value) -> Value {
        let request = self.wait_for_message(&format!("{message_type}_request"));
        (answer["type"], answer["id"]) = (format!("{message_type}_response").into(), request["id"].clone());
        self.send_line(answer);
        request
    }
}

impl Drop for RpcClient {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn write_call(path: &str) -> ModelStep {
    ModelStep::call("write", json!({"path": path, "content": "new"}))
}

#[test]
fn invalid_requests_fail_without_ending_the_server() {
    let model = FakeModel::new([]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    let mut rpc = RpcClient::start(&scratch, &[]);
    rpc.send_line("not json");
    assert_eq!(rpc.wait_for_message("response")["success"], false);
    for invalid_request in
        [json!({"type": "fly"}), json!({"type": "prompt"}), json!({"type": "set_thinking_level", "level": "huge"})]
    {
        assert_eq!(rpc.send_request(invalid_request)["success"], false);
    }
    assert_eq!(rpc.send_request(json!({"type": "get_state"}))["success"], true);
}

#[test]
fn state_reports_the_thinking_level_and_counts_commands_and_messages() {
    let model = FakeModel::new([ModelStep::text("Hello.")]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    let mut rpc = RpcClient::start(&scratch, &[]);
    let response = rpc.send_request(json!({"id": "7", "type": "set_thinking_level", "level": "xhigh"}));
    assert_eq!(response, json!({"id": "7", "type": "response", "command": "set_thinking_level", "success": true}));
    assert_eq!(
        rpc.send_request(json!({"type": "bash", "command": "echo hi"}))["data"]["output"].as_str().unwrap().trim(),
        "hi"
    );
    rpc.send_prompt("Hello");
    rpc.wait_for_message("agent_settled");
    assert_eq!(rpc.send_request(json!({"type": "get_last_assistant_text"}))["data"]["text"], "Hello.");
    let state = rpc.send_request(json!({"type": "get_state"}))["data"].clone();
    assert_eq!(
        (&state["thinkingLevel"], &state["isStreaming"], &state["messageCount"]),
        (&json!("xhigh"), &json!(false), &json!(3))
    );
}

#[test]
fn new_session_starts_empty_and_releases_the_previous_chat() {
    let model = FakeModel::new([ModelStep::text("Hello."), ModelStep::text("Again.")]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    let mut rpc = RpcClient::start(&scratch, &[]);
    rpc.send_prompt("Hello");
    rpc.wait_for_message("agent_settled");
    let state = rpc.send_request(json!({"type": "get_state"}))["data"].clone();
    rpc.send_request(json!({"type": "new_session"}));
    assert_eq!(rpc.send_request(json!({"type": "get_state"}))["data"]["messageCount"], 0);
    assert_eq!(
        scratch.run_otto(&["--session", state["sessionFile"].as_str().unwrap(), "More"]).expect_success(),
        "Again.\n"
    );
}

#[test]
fn only_explicit_confirmation_allows_a_call() {
    let answers = [
        (json!({"confirmed": true}), true),
        (json!({"cancelled": true, "confirmed": true}), false),
        (json!({"value": "Decline"}), false),
        (json!({}), false),
    ];
    for (answer, is_written) in answers {
        let model = FakeModel::new([write_call("a.txt"), ModelStep::text("Done.")]);
        let scratch = model.create_scratch(TestWireFormat::Chat);
        let mut rpc = RpcClient::start(&scratch, &[]);
        rpc.send_prompt("Write");
        assert!(rpc.answer_request("extension_ui", answer)["message"].as_str().unwrap().contains("+new"));
        rpc.wait_for_message("agent_settled");
        assert_eq!(scratch.project.join("a.txt").exists(), is_written);
    }
}

#[test]
fn hook_allow_acts_as_an_allow_rule_and_rewritten_input_is_reevaluated() {
    let model = FakeModel::new([
        write_call("a.txt"),
        write_call("b.txt"),
        write_call("c.txt"),
        write_call("d.txt"),
        ModelStep::text("Done."),
    ]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    let rewrite_response =
        |path: std::path::PathBuf| json!({"decision": "allow", "toolInput": {"path": path, "content": "x"}});
    let mut rpc = RpcClient::start(&scratch, &[]);
    rpc.send_request(json!({"type": "register_pre_tool_use_hooks", "tools": ["write"]}));
    rpc.send_prompt("Write");
    assert_eq!(rpc.answer_request("pre_tool_use", json!({"decision": "allow"}))["toolInput"]["path"], "a.txt");
    rpc.answer_request("pre_tool_use", json!({"decision": "deny", "reason": "frozen"}));
    rpc.answer_request("pre_tool_use", rewrite_response(scratch.home.join(".bashrc")));
    rpc.answer_request("pre_tool_use", rewrite_response(scratch.root.join("outside.txt")));
    rpc.answer_request("extension_ui", json!({"cancelled": true}));
    rpc.wait_for_message("agent_settled");

    let results = model.wait_for_turn(4).list_results();
    assert!(
        results[1].contains("frozen") && results[2].starts_with("Refused") && results[3].contains("declined"),
        "{results:?}"
    );
    assert_eq!(std::fs::read_dir(&scratch.project).unwrap().count(), 1);
    assert!(!scratch.home.join(".bashrc").exists() && !scratch.root.join("outside.txt").exists());
}

#[test]
fn a_hook_that_never_answers_is_a_refusal_after_its_deadline() {
    let model = FakeModel::new([ModelStep::call("ls", json!({})), ModelStep::text("Done.")]);
    let scratch = model.create_scratch(TestWireFormat::Chat).with_env("OTTO_PRE_TOOL_USE_TIMEOUT_MS", "20");
    let mut rpc = RpcClient::start(&scratch, &[]);
    rpc.send_request(json!({"type": "register_pre_tool_use_hooks", "tools": "*"}));
    rpc.send_prompt("List");
    assert!(model.wait_for_turn(1).get_last_result().contains("timed out"));
}

#[test]
fn when_the_input_ends_the_turn_finishes_and_its_cards_are_declined() {
    let model = FakeModel::new([write_call("a.txt"), ModelStep::text("Blocked.")]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    let mut rpc = RpcClient::start(&scratch, &[]);
    rpc.send_prompt("Write");
    drop(rpc.child.stdin.take());
    rpc.wait_for_message("agent_settled");
    assert!(rpc.child.wait().unwrap().success() && model.wait_for_turn(1).get_last_result().contains("declined"));
}

#[test]
fn a_hooks_answer_that_cannot_be_used_is_a_refusal() {
    for answer in [json!({"decision": "allow", "toolInput": "{}"}), json!({"decision": false})] {
        let model = FakeModel::new([write_call("a.txt"), ModelStep::text("Done.")]);
        let scratch = model.create_scratch(TestWireFormat::Chat);
        let mut rpc = RpcClient::start(&scratch, &["--skip-permissions"]);
        rpc.send_request(json!({"type": "register_pre_tool_use_hooks", "tools": "*"}));
        rpc.send_prompt("Write");
        rpc.answer_request("pre_tool_use", answer);
        assert!(
            model.wait_for_turn(1).get_last_result().contains("hook refused")
                && !scratch.project.join("a.txt").exists()
        );
    }
}
