//! Permissions end to end: `otto permissions`, trust, approvals in a chat, and the /permissions overlay.

use otto::protocol::{PermissionMode, PromptResponse};
use serde_json::{Value, json};

use crate::support::engine::TestChat;
use crate::support::model::{FakeModel, ModelStep};
use crate::support::scratch::ScratchEnvironment;
use crate::support::terminal::{TerminalKey, TestTerminal};

const PROJECT_RULES: &str = ".astro/otto/permissions.json";
const LOCAL_RULES: &str = ".astro/otto/permissions.local.json";

fn check_command(scratch: &ScratchEnvironment, flags: &[&str], command: &str) -> Value {
    scratch
        .run_otto(&[&["permissions", "check", "--no-sandbox", "--json"], flags, &["--", command]].concat())
        .parse_json()
}

fn get_decision(scratch: &ScratchEnvironment, command: &str) -> Value {
    check_command(scratch, &[], command)["verdict"].clone()
}

fn bash_call(command: &str) -> ModelStep {
    ModelStep::call("bash", json!({"command": command}))
}

#[test]
fn check_explains_its_decision_and_runs_nothing() {
    let scratch = ScratchEnvironment::new();
    let report = check_command(&scratch, &["--permission-mode", "acceptEdits"], "touch a.txt");
    assert_eq!((&report["verdict"], &report["sandboxed"]), (&json!("allow"), &json!(false)));
    assert!(!scratch.project.join("a.txt").exists());
    assert_eq!(
        scratch.run_otto(&["permissions", "check", "--", "touch", "a b.txt"]).expect_success(),
        "ask (in default mode): This writes a b.txt. \
         The allow rule Bash(touch:*) or --permission-mode acceptEdits would allow it.\n"
    );
    assert!(
        check_command(&scratch, &[], "echo x >> ~/.bashrc")["reason"]
            .as_str()
            .unwrap()
            .contains("~/.bashrc, which is locked")
    );
}

#[test]
fn rules_are_added_listed_and_removed_and_unknown_keys_survive() {
    let scratch = ScratchEnvironment::new();
    scratch.write(
        PROJECT_RULES,
        "\u{feff}{\r\n\"future\": {\"a\": 1}, \"rules\": {\"other\": [2]}, \"pathDeny\": [\"data\"]}",
    );
    scratch.run_otto(&["permissions", "add", "allow", "Bash(make:*)"]).expect_success();
    scratch.run_otto(&["permissions", "add", "deny", "Bash(ls:*)", "--scope", "project"]).expect_success();
    scratch.run_otto(&["permissions", "add", "ask", "Bash(pwd)", "--scope", "user"]).expect_success();
    assert_eq!(["make all", "ls", "pwd"].map(|command| get_decision(&scratch, command)), ["allow", "deny", "ask"]);
    assert_eq!(scratch.read(".astro/otto/.gitignore"), "permissions.local.json\n");
    assert_eq!(
        scratch.run_otto(&["permissions", "list"]).expect_success(),
        "~/.astro/otto/permissions.json\n  ask    Bash(pwd)\n\
         .astro/otto/permissions.json\n  deny   Bash(ls:*)\n  deny   data  (pathDeny)\n\
         .astro/otto/permissions.local.json\n  allow  Bash(make:*)\n"
    );
    assert_eq!(scratch.run_otto(&["permissions", "list", "--json"]).parse_json()[3]["scope"], "local");

    assert_eq!(scratch.run_otto(&["permissions", "remove", "allow", "Bash(ls:*)"]).exit_code, Some(1));
    scratch.run_otto(&["permissions", "remove", "Bash(ls:*)"]).expect_success();
    scratch.run_otto(&["permissions", "remove", "deny", "data"]).expect_success();
    let remaining_rules: Value = serde_json::from_str(&scratch.read(PROJECT_RULES)).unwrap();
    assert_eq!(remaining_rules, json!({"future": {"a": 1}, "rules": {"other": [2], "deny": []}, "pathDeny": []}));
}

#[test]
fn a_faulty_rule_or_file_stops_otto_and_is_left_alone() {
    let scratch = ScratchEnvironment::new();
    assert_eq!(scratch.run_otto(&["permissions", "add", "allow", "Bash(ls"]).exit_code, Some(2));
    for (text, expected_error) in [
        ("{\n\"rules\": {\"deny\": [\"Bash\",]}}", "line 2"),
        ("{\n\n\"defaultMode\": \"yolo\"}", "line 3"),
        ("{\"rules\": {\"deny\": [\"git push\"]}}", "`git push` is not a rule"),
        ("{\"commandPatterns\": [{\"pattern\": \"(\", \"regex\": true, \"behavior\": \"deny\"}]}", "unclosed group"),
    ] {
        scratch.write(LOCAL_RULES, text);
        for arguments in [&["permissions", "check", "ls"][..], &["permissions", "add", "allow", "Read"]] {
            let output = scratch.run_otto(arguments);
            assert_eq!(output.exit_code, Some(2));
            assert!(output.stderr.contains(LOCAL_RULES) && output.stderr.contains(expected_error), "{}", output.stderr);
        }
        assert_eq!(scratch.read(LOCAL_RULES), text);
    }
}

#[test]
fn repository_allow_rules_require_trust_and_deny_rules_do_not() {
    let scratch = ScratchEnvironment::new();
    let rules = json!({"defaultMode": "acceptEdits", "rules": {"allow": ["Bash(docker:*)"], "deny": ["Bash(ls:*)"]}});
    scratch.write(PROJECT_RULES, rules.to_string());
    let get_decisions = || ["docker ps", "touch a", "ls"].map(|command| get_decision(&scratch, command));
    assert_eq!(get_decisions(), ["ask", "ask", "deny"]);
    assert_eq!(check_command(&scratch, &["--trust-project"], "docker ps")["verdict"], "allow");

    scratch.run_otto(&["permissions", "add", "allow", "Bash(make:*)", "--scope", "project"]).expect_success();
    assert_eq!(get_decisions(), ["ask", "ask", "deny"], "adding one rule accepts no other");
    scratch.load_settings(Default::default()).trust.accept_all().unwrap();
    assert_eq!(get_decisions(), ["allow", "allow", "deny"]);

    scratch.write(LOCAL_RULES, json!({"rules": {"allow": ["Bash(ssh:*)"]}}).to_string());
    assert_eq!(
        scratch.load_settings(Default::default()).trust.describe_unaccepted_items(),
        ["Allow without asking: Bash(ssh:*)"]
    );
    assert_eq!(get_decision(&scratch, "ssh host"), "ask");
}

#[test]
fn restrictive_project_settings_need_no_trust() {
    let scratch = ScratchEnvironment::new();
    let load_settings = || scratch.load_settings(Default::default());
    scratch.write(".astro/config.yaml", "project:\n  name: orders\n");
    scratch.write(PROJECT_RULES, r#"{"defaultMode": "plan", "rules": {"deny": ["Delete"]}}"#);
    assert!(load_settings().trust.describe_unaccepted_items().is_empty());
    assert_eq!(check_command(&scratch, &[], "ls")["mode"], "plan");
}

#[test]
fn servers_and_endpoints_are_offered_again_when_they_change() {
    let scratch = ScratchEnvironment::new();
    let load_settings = || scratch.load_settings(Default::default());
    scratch.write(".astro/config.yaml", "project:\n  name: orders\n");
    let server_config =
        |token: &str| json!({"mcpServers": {"db": {"command": "uvx", "args": ["db"], "env": {"TOKEN": token}}}});
    scratch.write(".astro/otto/mcp.json", server_config("hunter2").to_string());
    scratch.write(".astro/otto/settings.json", r#"{"baseUrl": "https://llm.invalid/v1"}"#);
    let instances = "instances:\n- {name: prod, url: 'https://af.invalid', auth: {token: '${TOKEN}'}}\n";
    scratch.write(".astro/config.local.yaml", instances);
    assert_eq!(
        load_settings().trust.describe_unaccepted_items(),
        [
            "Use the MCP server \"db\", which runs `uvx db` and sets TOKEN",
            "Send chats, and your key, to the model at https://llm.invalid/v1",
            "Use the Airflow instance \"prod\" at https://af.invalid, sending token=${TOKEN}",
        ]
    );
    assert_eq!(load_settings().defaults.base_url, None);
    load_settings().trust.accept_all().unwrap();
    assert!(load_settings().trust.is_granted() && load_settings().defaults.base_url.is_some());

    scratch.write(".astro/otto/mcp.json", server_config("other").to_string());
    assert!(!load_settings().trust.is_granted() && load_settings().trust.describe_unaccepted_items().len() == 1);
}

#[test]
fn rule_granted_in_an_approval_allows_the_next_call() {
    let model = FakeModel::new([bash_call("touch a"), bash_call("ls && touch b"), ModelStep::text("Done.")]);
    let scratch = ScratchEnvironment::new().with_model(&model.url());
    let mut chat = TestChat::new(&scratch, PermissionMode::Default);
    chat.send("go");
    assert!(chat.answer_approval(PromptResponse::Allow(2)).choices[2].ends_with("Bash(touch:*)"));
    chat.wait_for_turn_end();
    assert!(scratch.project.join("b").exists());
}

#[test]
fn headless_denial_reports_the_required_rule_to_the_model_and_stderr() {
    let model = FakeModel::new([bash_call("touch a"), ModelStep::text("Done.")]);
    let scratch = ScratchEnvironment::new().with_model(&model.url());
    let output = scratch.run_otto(&["--mode", "text", "go"]);
    assert!(output.stderr.contains("Bash(touch:*)"), "{output:?}");
    assert!(model.wait_for_turn(1).contains_text("--permission-mode acceptEdits"));
    assert!(!scratch.project.join("a").exists());
}

#[test]
fn a_secret_reaches_the_model_only_when_the_user_attaches_it() {
    let model =
        FakeModel::new([bash_call("cat .env"), ModelStep::text("No."), bash_call("cat .env"), ModelStep::text("Yes.")]);
    let scratch = ScratchEnvironment::new().with_model(&model.url());
    scratch.write(".env", "PASSWORD=hunter2\n");
    scratch.run_otto(&["--skip-permissions", "--mode", "text", "what is in .env?"]).expect_success();
    assert!(!model.wait_for_turn(1).contains_text("hunter2"));
    scratch.run_otto(&["--mode", "text", "what is in @.env"]).expect_success();
    assert!(model.wait_for_turn(3).get_last_result().contains("hunter2"));
}

#[test]
fn a_rule_added_in_the_overlay_applies_until_it_is_removed() {
    let model = FakeModel::new([bash_call("touch a"), ModelStep::text("Made it.")]);
    let scratch = ScratchEnvironment::new().with_model(&model.url());
    let mut terminal = TestTerminal::open_chat(&scratch, &["--no-sandbox"]);
    terminal.submit_text("/permissions");
    terminal.wait_for_text("Add a rule");
    terminal.click_text("Add a rule");
    terminal.wait_for_text("without asking");
    terminal.click_text("without asking");
    terminal.wait_for_text("New allow rule");
    terminal.submit_text("Bash(touch:*");
    terminal.wait_for_text("is not a rule");
    terminal.submit_text(")");
    terminal.wait_for_text("Everyone in this project");
    terminal.click_text("Everyone in this project");
    terminal.wait_for_text("allow Bash(touch:*)");
    assert!(scratch.read(PROJECT_RULES).contains("Bash(touch:*)"));
    terminal.press_key(TerminalKey::Esc);
    terminal.wait_for_absence("Add a rule");

    terminal.submit_text("go");
    terminal.wait_for_text("Made it.");
    assert!(scratch.project.join("a").exists());

    terminal.submit_text("/permissions");
    terminal.wait_for_text("allow Bash(touch:*)");
    terminal.click_text("allow Bash(touch:*)");
    terminal.wait_for_text("Remove Bash(touch:*) from .astro/otto/permissions.json?");
    terminal.type_text("y");
    terminal.wait_for_absence("Bash(touch:*)");
    assert!(!scratch.read(PROJECT_RULES).contains("Bash(touch:*)"));
}

#[test]
fn the_overlay_changes_the_mode() {
    let model = FakeModel::new([]);
    let scratch = ScratchEnvironment::new().with_model(&model.url());
    let mut terminal = TestTerminal::open_chat(&scratch, &["--no-sandbox"]);
    terminal.submit_text("/permissions");
    terminal.click_text("Mode: Default");
    terminal.wait_for_text("Confirm edits");
    terminal.click_text("Confirm edits");
    terminal.wait_for_text("Mode: Confirm edits");
}
