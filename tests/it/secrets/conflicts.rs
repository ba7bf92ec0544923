//! Writes whose placeholders cannot be restored safely.

use otto::protocol::EngineCommand;
use serde_json::json;

use super::{PASSWORD, SOURCE, create_caller, resume_chat};
use crate::support::caller::{ToolCaller, assert_contains_in_order};

/// A chat whose model has read `etl.py`.
fn create_caller_after_read() -> ToolCaller {
    let mut caller = create_caller();
    caller.scratch.write("etl.py", "a = 1\nb = 2\n");
    caller.read_file("etl.py");
    caller
}

fn save_users_change(caller: &ToolCaller) {
    caller.scratch.write("etl.py", caller.scratch.read("etl.py") + "USER_SETTING = 1\n");
}

#[track_caller]
fn assert_write_is_refused(caller: &mut ToolCaller) -> String {
    let error = caller.call_failing("write", json!({"path": "etl.py", "content": "c = 3\n"}));
    assert_contains_in_order(&error, &["has changed since"]);
    assert_contains_in_order(&caller.scratch.read("etl.py"), &["USER_SETTING"]);
    error
}

#[test]
fn write_reports_a_change_saved_after_the_read() {
    let mut caller = create_caller_after_read();
    save_users_change(&caller);
    assert_contains_in_order(&assert_write_is_refused(&mut caller), &["+USER_SETTING = 1"]);
}

#[test]
fn write_succeeds_only_after_another_read() {
    let mut caller = create_caller_after_read();
    save_users_change(&caller);
    assert_write_is_refused(&mut caller);
    assert_write_is_refused(&mut caller);
    caller.call_ok("read", json!({"path": "etl.py", "offset": 3}));
    caller.write_file("etl.py", "c = 3\n");
}

#[test]
fn partial_read_does_not_hide_a_change() {
    let mut caller = create_caller_after_read();
    save_users_change(&caller);
    caller.call_ok("read", json!({"path": "etl.py", "limit": 1}));
    assert_write_is_refused(&mut caller);
}

#[test]
fn edit_does_not_hide_a_change() {
    let mut caller = create_caller_after_read();
    save_users_change(&caller);
    caller.call_ok("edit", json!({"path": "etl.py", "oldText": "a = 1", "newText": "a = 2"}));
    assert_write_is_refused(&mut caller);
}

#[test]
fn command_does_not_hide_a_change() {
    let mut caller = create_caller_after_read();
    save_users_change(&caller);
    caller.call_ok("bash", json!({"command": "echo 'd = 4' >> etl.py"}));
    assert_write_is_refused(&mut caller);
}

#[test]
fn change_after_the_models_write_is_detected() {
    let mut caller = create_caller();
    caller.write_file("etl.py", "a = 1\n");
    save_users_change(&caller);
    assert_write_is_refused(&mut caller);
}

#[test]
fn change_is_reported_after_resume() {
    let mut caller = resume_chat(create_caller_after_read());
    save_users_change(&caller);
    assert_contains_in_order(&assert_write_is_refused(&mut caller), &["+USER_SETTING = 1"]);
}

#[test]
fn rewind_forgets_a_later_read() {
    let mut caller = create_caller_after_read();
    let entry_count = caller.chat.transcript.len();
    save_users_change(&caller);
    caller.read_file("etl.py");
    caller.chat.send_command(EngineCommand::Rewind { entry_index: entry_count });
    caller.chat.drain_events();
    assert_write_is_refused(&mut caller);
}

#[test]
fn models_own_changes_are_no_conflict() {
    let mut caller = create_caller_after_read();
    for (tool, arguments) in [
        ("edit", json!({"path": "etl.py", "oldText": "a = 1", "newText": "a = 2"})),
        ("bash", json!({"command": "echo 'd = 4' >> etl.py"})),
        ("versions", json!({"path": "etl.py", "restore": "latest"})),
        ("delete", json!({"path": "etl.py"})),
    ] {
        caller.call_ok(tool, arguments);
        caller.write_file("etl.py", "a = 1\n");
    }
}

#[test]
fn save_with_the_same_content_is_no_conflict() {
    let mut caller = create_caller_after_read();
    caller.scratch.write("etl.py", caller.scratch.read("etl.py"));
    caller.write_file("etl.py", "c = 3\n");
    assert_eq!(caller.scratch.read("etl.py"), "c = 3\n");
}

#[test]
fn reported_change_is_bounded_and_redacted() {
    let mut caller = create_caller_after_read();
    caller.scratch.write("etl.py", format!("{SOURCE}{}", "USER_SETTING = 1\n".repeat(5000)));
    let error = assert_write_is_refused(&mut caller);
    assert!(error.len() < 2000 && error.contains("password='[REDACTED:") && !error.contains(PASSWORD), "{error}");
}

#[test]
fn oversized_file_is_refused_before_the_card() {
    let mut caller = ToolCaller::new(otto::protocol::PermissionMode::Default);
    std::fs::File::create(caller.scratch.project.join("dump.csv")).unwrap().set_len(1 << 40).unwrap();
    assert_contains_in_order(
        &caller.call_failing("write", json!({"path": "dump.csv", "content": ""})),
        &["dump.csv was not changed", "GB"],
    );
}
