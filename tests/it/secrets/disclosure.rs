//! Secrets that the user discloses to the model.

use otto::protocol::{MessageAttachment, ToolOutcome, UserMessage};
use serde_json::json;

use super::{PASSWORD, SOURCE, create_caller, get_placeholder};
use crate::support::caller::{ToolCaller, assert_contains_in_order};
use crate::support::model::ModelStep;

const DOTENV: &str = "DB_PASS=Zq81ab77Xk93\nWAREHOUSE=unrecognizable-value\n";

fn read_attached_file(caller: &mut ToolCaller, path: &str) -> String {
    caller.model.push_steps([ModelStep::call("read", json!({"path": path})), ModelStep::text("Done.")]);
    caller.chat.run_turn(UserMessage { text: "Look".into(), attachments: vec![MessageAttachment::File(path.into())] });
    caller.chat.get_last_result().content
}

fn export_chat(caller: &ToolCaller) -> String {
    caller.scratch.read(caller.scratch.run_otto(&["--export", &caller.chat.status.chat_id]).expect_success().trim())
}

#[test]
fn attached_file_is_read_unchanged() {
    assert_eq!(read_attached_file(&mut create_caller(), "load.py"), SOURCE);
}

#[test]
fn attached_link_is_read_without_a_card() {
    let mut caller = create_caller();
    caller.scratch.write("service/staging", DOTENV);
    std::os::unix::fs::symlink("staging", caller.scratch.project.join("service/.env")).unwrap();
    assert_eq!(read_attached_file(&mut caller, "service/.env"), DOTENV);
}

#[test]
fn attachment_discloses_no_other_file() {
    let mut caller = create_caller();
    read_attached_file(&mut caller, "load.py");
    caller.scratch.write("other.py", "password = 'mN1pQ2aB3dE5'");
    get_placeholder(&caller.read_file("other.py"));
}

#[test]
fn attached_file_is_edited_by_its_real_content() {
    let mut caller = create_caller();
    read_attached_file(&mut caller, "load.py");
    caller.call_ok("edit", json!({"path": "load.py", "oldText": format!("'{PASSWORD}'"), "newText": "None"}));
    assert_contains_in_order(&caller.scratch.read("load.py"), &["password=None"]);
}

#[test]
fn approved_secret_is_read_unchanged() {
    let mut caller = create_caller();
    caller.scratch.write(".env", DOTENV);
    caller.start_call("read", json!({"path": ".env"}));
    caller.chat.allow_once();
    assert_eq!(caller.finish_call(ToolOutcome::Done).content, DOTENV);
}

#[test]
fn approved_edit_of_a_secret_does_not_disclose_it() {
    let mut caller = create_caller();
    caller.scratch.write(".env", DOTENV);
    caller.start_call("edit", json!({"path": ".env", "oldText": "WAREHOUSE = ", "newText": "x"}));
    caller.chat.allow_once();
    assert!(!caller.finish_call(ToolOutcome::Failed).content.contains("unrecognizable"));
}

#[test]
fn export_redacts_an_approved_secret_and_its_quotation() {
    let mut caller = create_caller();
    caller.scratch.write(".env", DOTENV);
    caller.model.push_steps([
        ModelStep::call("bash", json!({"command": "cat .env"})),
        ModelStep::text("It is unrecognizable-value."),
    ]);
    caller.chat.send("Look");
    caller.chat.allow_once();
    caller.finish_call(ToolOutcome::Done);
    let page = export_chat(&caller);
    assert_contains_in_order(&page, &["DB_PASS=[REDACTED:", "WAREHOUSE=[REDACTED:", "It is [REDACTED:"]);
    assert!(!page.contains(PASSWORD));
}

#[test]
fn export_redacts_an_attached_file_and_keeps_its_code() {
    let mut caller = create_caller();
    read_attached_file(&mut caller, "load.py");
    let page = export_chat(&caller);
    assert!(page.contains("RETRIES = 1") && !page.contains(PASSWORD), "{page}");
}

#[test]
fn export_redacts_what_the_user_typed() {
    let mut caller = create_caller();
    caller.model.push_steps([ModelStep::text("Done.")]);
    caller.chat.run_turn(format!("Use pg://etl:{PASSWORD}@db").as_str());
    assert!(caller.model.wait_for_turn(0).contains_text(PASSWORD));
    assert!(!export_chat(&caller).contains(PASSWORD));
}
