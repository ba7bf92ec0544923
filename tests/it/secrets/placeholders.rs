//! Redaction placeholders in the files that the model edits and writes.

use otto::protocol::{PermissionMode, ToolOutcome, ToolResultDisplay};
use serde_json::json;

use super::{PASSWORD, SOURCE, assert_never_sent, create_caller, get_placeholder, resume_chat};
use crate::support::caller::{ToolCaller, assert_contains_in_order};
use crate::support::model::{FakeModel, ModelStep, TestWireFormat};

#[test]
fn write_restores_a_placeholder_after_resume() {
    let mut caller = create_caller();
    let placeholder = get_placeholder(&caller.read_file("load.py"));
    let mut caller = resume_chat(caller);
    caller.write_file("load.py", &format!("connect(password='{placeholder}')\n"));
    assert_eq!(caller.scratch.read("load.py"), format!("connect(password='{PASSWORD}')\n"));
    assert_never_sent(&caller, PASSWORD);
}

#[test]
fn write_restores_a_placeholder_in_a_crlf_file() {
    let mut caller = create_caller();
    caller.scratch.write("profiles.yml", "\u{feff}password: swordfish\r\nthreads: 1\r\n");
    let placeholder = get_placeholder(&caller.read_file("profiles.yml"));
    caller.write_file("profiles.yml", &format!("password: {placeholder}\nthreads: 4\n"));
    assert_eq!(caller.scratch.read("profiles.yml"), "\u{feff}password: swordfish\r\nthreads: 4\r\n");
}

#[test]
fn edit_matches_and_restores_a_placeholder() {
    let mut caller = create_caller();
    let placeholder = get_placeholder(&caller.read_file("load.py"));
    let (old_text, new_text) = (format!("'{placeholder}')"), format!("'{placeholder}', port=1)"));
    caller.call_ok("edit", json!({"path": "load.py", "oldText": old_text, "newText": new_text}));
    assert_eq!(caller.scratch.read("load.py"), SOURCE.replace("')", "', port=1)"));
}

#[test]
fn approval_card_shows_the_restored_value() {
    let mut caller = ToolCaller::new(PermissionMode::Default);
    caller.scratch.write("load.py", SOURCE);
    let placeholder = get_placeholder(&caller.read_file("load.py"));
    caller.start_call("write", json!({"path": "load.py", "content": format!("PASSWORD = '{placeholder}'\n")}));
    let Some(ToolResultDisplay::Diff(diff)) = caller.chat.allow_once().preview else { panic!("the card has no diff") };
    assert_contains_in_order(&diff.hunks, &[&format!("+PASSWORD = '{PASSWORD}'")]);
    caller.finish_call(ToolOutcome::Done);
}

#[test]
fn placeholder_is_refused_outside_its_file() {
    let mut caller = create_caller();
    let placeholder = get_placeholder(&caller.read_file("load.py"));
    caller.scratch.write("other.py", "x = 1\n");
    for (tool, arguments) in [
        ("write", json!({"path": "new.py", "content": placeholder})),
        ("write", json!({"path": "new.docx", "content": placeholder})),
        ("edit", json!({"path": "other.py", "oldText": "1", "newText": placeholder})),
        ("bash", json!({"command": format!("echo '{placeholder}' > load.py")})),
        ("remember", json!({"note": placeholder})),
    ] {
        assert_contains_in_order(&caller.call_failing(tool, arguments), &[&placeholder, "stands for a credential"]);
    }
    assert_eq!([caller.scratch.read("load.py"), caller.scratch.read("other.py")], [SOURCE, "x = 1\n"]);
    assert!(!caller.scratch.project.join("new.py").exists());
}

#[test]
fn mistyped_placeholder_is_refused() {
    let mut caller = create_caller();
    caller.call_failing("write", json!({"path": "load.py", "content": "connect(password='[REDACTED:12ab]')\n"}));
    assert_eq!(caller.scratch.read("load.py"), SOURCE);
}

#[test]
fn edit_of_part_of_a_placeholder_is_refused() {
    let mut caller = create_caller();
    assert_contains_in_order(
        &caller.call_failing("edit", json!({"path": "load.py", "oldText": "='[RED", "newText": "='"})),
        &["part of"],
    );
}

#[test]
fn edit_fails_alike_for_a_correct_and_an_incorrect_guess() {
    let mut caller = create_caller();
    let mut try_guess = |guess: &str| {
        caller.call_failing(
            "edit",
            json!({"path": "load.py", "oldText": format!("user='etl', password='{guess}"), "newText": ""}),
        )
    };
    let hint = try_guess("Yy00");
    assert!(hint.contains("password='[REDACTED:") && !hint.contains(PASSWORD), "{hint}");
    assert_eq!([try_guess(&PASSWORD[..4]), try_guess(PASSWORD)], [hint.clone(), hint]);
}

#[test]
fn edit_matches_a_value_that_the_model_wrote() {
    let mut caller = create_caller();
    caller.write_file("test_load.py", "connect(password='fixture-81')\n");
    caller.call_ok("edit", json!({"path": "test_load.py", "oldText": "'fixture-81'", "newText": "None"}));
    assert_eq!(caller.scratch.read("test_load.py"), "connect(password=None)\n");
}

#[test]
fn structured_answer_with_a_placeholder_remains_json() {
    let answer = json!({"finding": "password='[REDACTED:12ab]' is hard-coded"});
    let model = FakeModel::new([ModelStep::call(otto::engine::FINAL_ANSWER_TOOL, answer.clone())]);
    let output =
        model.create_scratch(TestWireFormat::Chat).run_otto(&["--mode", "text", "--output-schema", "{}", "Review"]);
    assert_eq!(output.parse_json(), answer);
}
