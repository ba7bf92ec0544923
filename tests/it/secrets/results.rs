//! Redaction of tool results, live output and stored transcripts.

use otto::protocol::{EngineCommand, MessageAttachment, PermissionMode, ToolOutcome, UserMessage};
use otto::settings::ChatFlags;
use serde_json::json;

use super::{PASSWORD, SOURCE, assert_never_sent, create_caller, get_placeholder};
use crate::support::caller::{ToolCaller, assert_contains_in_order};
use crate::support::model::{FakeModel, ModelStep, TestWireFormat};
use crate::support::scratch::ScratchEnvironment;

const PRIVATE_KEY: &str = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7\n\
    uY6iO8pA1sD3fG5hJ7kL9zX2cV4bN6mQ8wE0rT2yU4iO6pA8sD0f\nVb7nM1q=\n-----END PRIVATE KEY-----\n";

#[test]
fn result_has_placeholders_and_one_note() {
    let mut caller = create_caller();
    caller.scratch.write("two.py", format!("{SOURCE}API_TOKEN = 'mN1pQ2aB3dE5'\n"));
    let result = caller.read_file("two.py");
    assert_contains_in_order(&result, &["RETRIES = 1", "password='[REDACTED:", "API_TOKEN = '[REDACTED:"]);
    assert_eq!(result.matches("stands for a credential").count(), 1);
}

#[test]
fn output_of_a_failed_command_is_redacted() {
    let mut caller = create_caller();
    get_placeholder(&caller.call_failing("bash", json!({"command": "cat load.py; false"})));
    assert_never_sent(&caller, PASSWORD);
}

#[test]
fn dotenv_value_that_a_program_prints_is_redacted() {
    let mut caller = create_caller();
    caller.scratch.write(".env", format!("DB_PASS={PASSWORD}\n"));
    caller.scratch.write("print.sh", ". ./.env; echo \"got $DB_PASS\"");
    assert_contains_in_order(&caller.call_ok("bash", json!({"command": "sh print.sh"})), &["got [REDACTED:"]);
}

#[test]
fn provider_key_is_redacted_without_its_name() {
    let mut caller =
        ToolCaller::open(ScratchEnvironment::new().with_env("OPENAI_API_KEY", PASSWORD), ChatFlags::default());
    caller.scratch.write("notes.txt", format!("use {PASSWORD}"));
    assert_contains_in_order(&caller.read_file("notes.txt"), &["use [REDACTED:"]);
}

#[test]
fn page_that_starts_inside_a_private_key_is_redacted() {
    let mut caller = create_caller();
    caller.scratch.write("sftp_key", PRIVATE_KEY);
    let result = caller.call_ok("read", json!({"path": "sftp_key", "offset": 3, "limit": 1}));
    assert!(result.starts_with("[REDACTED:") && result.contains("[Lines 3-3 of 5."), "{result}");
}

#[test]
fn page_that_starts_inside_a_password_is_redacted() {
    let mut caller = create_caller();
    let result = caller.call_ok("read", json!({"path": "load.py", "offset": 2, "skip": 33}));
    assert!(result.starts_with(&format!("{}')", get_placeholder(&result))), "{result}");
}

#[test]
fn utf16_file_is_redacted() {
    let mut caller = create_caller();
    let bytes: Vec<u8> = format!("\u{feff}{SOURCE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    caller.scratch.write("load.py", bytes);
    get_placeholder(&caller.call_ok("grep", json!({"pattern": "password"})));
    get_placeholder(&caller.read_file("load.py"));
    assert_never_sent(&caller, PASSWORD);
}

#[test]
fn grep_hit_inside_a_private_key_is_redacted() {
    let mut caller = create_caller();
    caller.scratch.write("sftp_key", PRIVATE_KEY);
    assert_contains_in_order(
        &caller.call_ok("grep", json!({"pattern": "^[^-MV]", "path": "sftp_key"})),
        &["sftp_key:3:[REDACTED:"],
    );
}

#[test]
fn grep_does_not_match_inside_a_credential() {
    assert_eq!(create_caller().call_ok("grep", json!({"pattern": "password='Zq8"})), "No matches.");
}

#[test]
fn grep_clips_a_long_line_after_redacting_it() {
    let mut caller = create_caller();
    caller.scratch.write("load.py", format!("password='{PASSWORD}'{}needle{}", " ".repeat(92), " x".repeat(300)));
    assert_contains_in_order(&caller.call_ok("grep", json!({"pattern": "needle"})), &["needle"]);
    assert_never_sent(&caller, &PASSWORD[6..]);
}

#[test]
fn truncated_command_output_has_no_part_of_a_credential() {
    let mut caller = create_caller();
    for padding in 0..6 {
        let records = (0..1500).map(|index| format!("\"password\":\"{index:04}QZQZ9QZQZ9QZ\",")).collect::<String>();
        let padding = " ".repeat(padding * 5);
        caller.scratch.write("dump.json", format!("{padding}{records}{padding}."));
        assert_contains_in_order(
            &caller.call_ok("bash", json!({"command": "cat dump.json"})),
            &["[REDACTED:", "bytes omitted"],
        );
    }
    assert!(
        caller
            .chat
            .list_results()
            .iter()
            .all(|result| !result.content.contains("QZ\"") && !result.content.contains("QZQ"))
    );
}

#[test]
fn spilled_command_output_is_redacted_when_read() {
    let mut caller = create_caller();
    caller.scratch.write("long.txt", format!("{0}{SOURCE}{0}", "line\n".repeat(5000)));
    let result = caller.call_ok("bash", json!({"command": "cat long.txt"}));
    let path = result.split_once("All of it is in ").unwrap().1.split_once(']').unwrap().0;
    get_placeholder(&caller.call_ok("read", json!({"path": path, "offset": 5000, "limit": 5})));
    assert_never_sent(&caller, PASSWORD);
}

#[test]
fn stored_diff_is_redacted() {
    let mut caller = create_caller();
    caller.call_ok("edit", json!({"path": "load.py", "oldText": "RETRIES = 1", "newText": "RETRIES = 3"}));
    let stored_result = serde_json::to_string(&caller.chat.get_last_result()).unwrap();
    assert!(stored_result.contains("password='[REDACTED:") && !stored_result.contains(PASSWORD), "{stored_result}");
}

#[test]
fn instruction_file_is_redacted() {
    let mut caller = create_caller();
    caller.scratch.write("AGENTS.md", format!("Use postgresql://etl:{PASSWORD}@db/orders."));
    caller.call_ok("ls", json!({}));
    assert_contains_in_order(&caller.model.wait_for_turn(0).get_system_prompt(), &["postgresql://etl:[REDACTED:"]);
}

#[test]
fn context_note_is_redacted() {
    let mut caller = create_caller();
    caller.chat.send_command(EngineCommand::AddContext(SOURCE.into()));
    caller.call_ok("ls", json!({}));
    assert!(caller.model.wait_for_turn(0).contains_text("password='[REDACTED:"));
}

#[test]
fn output_of_the_users_command_is_redacted() {
    let mut caller = create_caller();
    caller.chat.send_command(EngineCommand::Shell { command: "cat load.py".into(), is_private: false });
    caller.chat.wait_for_turn_end();
    caller.call_ok("ls", json!({}));
    assert!(caller.model.wait_for_turn(0).contains_text("password='[REDACTED:"));
}

#[test]
fn piped_input_is_redacted() {
    let mut caller = create_caller();
    caller.model.push_steps([ModelStep::text("Done.")]);
    let attachments = vec![MessageAttachment::Text { label: "Input".into(), text: SOURCE.into() }];
    caller.chat.run_turn(UserMessage { text: "Explain".into(), attachments });
    assert!(caller.model.wait_for_turn(0).contains_text("password='[REDACTED:"));
}

#[test]
fn worker_receives_redacted_results() {
    let model = FakeModel::from_handler(|request| {
        match (request.get_system_prompt().starts_with("You are a worker"), request.list_results().is_empty()) {
            (true, true) => ModelStep::call("read", json!({"path": "load.py"})),
            (true, false) => ModelStep::text(request.get_last_result()),
            (false, true) => ModelStep::call("subagent", json!({"task": "Quote load.py"})),
            (false, false) => ModelStep::text("Done."),
        }
    });
    let scratch = model.create_scratch(TestWireFormat::Chat);
    scratch.write("load.py", SOURCE);
    scratch.run_otto(&["--mode", "text", "Delegate"]).expect_success();
    assert!(model.list_turns().last().unwrap().contains_text("password='[REDACTED:"));
    assert!(model.list_requests().iter().all(|request| !request.contains_text(PASSWORD)));
}

#[test]
fn live_output_in_json_events_is_redacted_across_chunks() {
    let model = FakeModel::new([ModelStep::call("bash", json!({"command": "sh slow.sh"})), ModelStep::text("Done.")]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    scratch.write("slow.sh", "printf pg://etl:Zq81ab; sleep 0.3; echo 77Xk93@db; sleep 0.3");
    let events = scratch
        .run_otto(&["--mode", "json", "--no-sandbox", "--permission-mode", "bypassPermissions", "Go"])
        .expect_success();
    assert!(
        events.contains("pg://etl:[REDACTED:") && !events.contains("Zq81ab") && !events.contains("77Xk93"),
        "{events}"
    );
}

#[test]
fn link_with_a_secret_name_requires_approval() {
    let mut caller = ToolCaller::new(PermissionMode::BypassPermissions);
    caller.scratch.write("service/envs/staging", "WAREHOUSE=swordfish\n");
    std::os::unix::fs::symlink("envs/staging", caller.scratch.project.join("service/.env.local")).unwrap();
    caller.start_call("read", json!({"path": "service/.env.local"}));
    assert_contains_in_order(
        &caller.chat.answer_approval(otto::protocol::PromptResponse::Decline { note: None }).reason,
        &["secret"],
    );
    caller.finish_call(ToolOutcome::Declined);
}

#[test]
fn target_of_a_link_with_a_secret_name_is_a_secret() {
    let scratch = ScratchEnvironment::new();
    let target = scratch.write("envs/staging", "WAREHOUSE=swordfish\n");
    std::os::unix::fs::symlink("envs/staging", scratch.project.join(".env.local")).unwrap();
    assert!(otto::policy::is_secret(&scratch.load_settings(ChatFlags::default()), &target));
}
