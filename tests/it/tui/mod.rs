//! The chat view, driven through a pseudo-terminal.

mod attachments;
mod cards;
mod chats;
mod drafts;
mod screen;
mod typing;

use serde_json::json;

use crate::support::model::{FakeModel, ModelStep, ReplyLatch, TestWireFormat};
use crate::support::scratch::ScratchEnvironment;
use crate::support::terminal::{TerminalKey, TestTerminal};

const QUEUED_CAPTION: &str = "Otto will read this after its current step.";
const FOCUSED_CARD_MARKER: &str = "❯ 1.";

fn open_chat(steps: impl IntoIterator<Item = ModelStep>) -> (FakeModel, ScratchEnvironment, TestTerminal) {
    let model = FakeModel::new(steps);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    let terminal = TestTerminal::open_chat(&scratch, &["--no-sandbox"]);
    (model, scratch, terminal)
}

fn write_call(path: &str) -> ModelStep {
    ModelStep::call("write", json!({"path": path, "content": "new\n"}))
}

/// Sends a message and waits for the end of the turn that answers it.
#[track_caller]
fn run_turn(terminal: &mut TestTerminal, message: &str, answer: &str) {
    terminal.submit_text(message);
    terminal.wait_until(answer, |screen| screen.contains(answer) && screen.contains("Done in"));
}

#[test]
fn an_edit_shows_its_diff_and_is_applied_only_once_approved() {
    let edit_arguments =
        json!({"path": "dags/etl.py", "edits": [{"oldText": "retries = 1", "newText": "retries = 3\ndelay = 5"}]});
    let (model, scratch, mut terminal) = open_chat([
        ModelStep::call("read", json!({"path": "dags/etl.py"})),
        ModelStep::call("edit", edit_arguments),
        ModelStep::text("Raised."),
    ]);
    scratch.write("dags/etl.py", "retries = 1\n");
    terminal.submit_text("Raise the retries");
    let card_screen = terminal.wait_for_text(FOCUSED_CARD_MARKER);
    assert!(
        card_screen.contains("Read dags/etl.py")
            && card_screen.contains("- retries = 1")
            && card_screen.contains("+ retries = 3"),
        "{card_screen}"
    );
    assert_eq!(scratch.read("dags/etl.py"), "retries = 1\n");

    terminal.press_key(TerminalKey::Enter);
    assert!(terminal.wait_for_text("Raised.").contains("Edit dags/etl.py +2 −1"));
    assert_eq!(scratch.read("dags/etl.py"), "retries = 3\ndelay = 5\n");
    model.assert_well_formed();
}

#[test]
fn a_running_command_shows_live_output_and_steering_follows_its_result() {
    let command = "echo live-$((6*7)); until [ -e go ]; do sleep 0.05; done; touch ran";
    let (model, scratch, mut terminal) =
        open_chat([ModelStep::call("bash", json!({"command": command})), ModelStep::text("Done.")]);
    terminal.submit_text("Go");
    assert!(terminal.wait_for_text(FOCUSED_CARD_MARKER).contains("touch ran"));
    terminal.type_text("1");
    assert!(terminal.wait_for_text("live-42").contains("Working"));

    terminal.submit_text("Mind the tests");
    terminal.wait_for_text(QUEUED_CAPTION);
    scratch.write("go", "");
    assert_eq!(model.wait_for_turn(1).get_last_user_text(), "Mind the tests");
    assert!(model.wait_for_turn(1).contains_text("live-42"));
    model.assert_well_formed();
}

#[test]
fn a_stopped_answer_is_shown_after_resuming_and_is_not_sent_again() {
    let (model, scratch, mut terminal) = open_chat([
        ModelStep::call("read", json!({"path": "etl.py"})),
        ModelStep::text("A partial answer").with_stall(),
        ModelStep::text("Welcome back."),
    ]);
    scratch.write("etl.py", "retries = 1\n");
    terminal.submit_text("Explain the retries");
    terminal.wait_for_text("A partial answer");
    terminal.press_key(TerminalKey::Esc);
    model.wait_for_disconnect(1);
    assert!(terminal.wait_for_text("Stopped after").contains("A partial answer"));

    let exit_screen = terminal.quit();
    assert!(terminal.is_restored() && exit_screen.contains("Explain the retries"), "{exit_screen}");
    let chat_id = exit_screen.split("otto --session ").nth(1).unwrap().trim();
    let mut terminal = TestTerminal::open_chat(&scratch, &["--session", chat_id]);
    assert!(terminal.wait_for_text("A partial answer").contains("Otto will not see this partial answer again"));
    run_turn(&mut terminal, "Go on", "Welcome back.");
    let resumed_request = model.wait_for_turn(2);
    assert!(resumed_request.contains_text("retries = 1") && !resumed_request.contains_text("A partial answer"));
    model.assert_well_formed();
}

#[test]
fn stop_returns_every_unread_message_and_keeps_the_draft() {
    let (model, _scratch, mut terminal) =
        open_chat([ModelStep::text("Streaming").with_stall(), ModelStep::text("Read.")]);
    terminal.submit_text("Go");
    terminal.wait_for_text("Streaming");
    for message in ["one", "two", "three"] {
        terminal.submit_text(message);
    }
    terminal.type_text("draft");
    terminal.wait_until("the queue", |screen| screen.contains("› three\n") && screen.contains(QUEUED_CAPTION));
    terminal.click_text("Stop");
    terminal.wait_for_text("Stopped after");
    terminal.press_key(TerminalKey::Enter);
    assert!(model.wait_for_turn(1).get_last_user_text().ends_with("one\ntwo\nthree\ndraft"));
}

#[test]
fn a_draft_survives_the_delivery_of_a_queued_message() {
    let latch = ReplyLatch::new();
    let (_model, _scratch, mut terminal) =
        open_chat([ModelStep::text("First.").with_end_latch(&latch), ModelStep::text("Second.")]);
    terminal.submit_text("Go");
    terminal.wait_for_text("First.");
    terminal.submit_text("And then");
    terminal.type_text("unsent");
    terminal.wait_for_text(QUEUED_CAPTION);
    latch.release();
    let screen = terminal.wait_for_text("Done in");
    assert!(
        screen.contains("Second.") && screen.contains("│ › unsent") && !screen.contains(QUEUED_CAPTION),
        "{screen}"
    );
}

#[test]
fn a_retry_counts_down_and_esc_ends_it() {
    let (_model, _scratch, mut terminal) =
        open_chat([ModelStep::error(429, "Slow down").with_header("retry-after", "50")]);
    terminal.submit_text("Go");
    let parse_countdown = |screen: &str| screen.split_once("retry 1 in ")?.1.split_once('s')?.0.parse::<u32>().ok();
    let initial_seconds = parse_countdown(&terminal.wait_for_text("retry 1 in ")).unwrap();
    assert!(initial_seconds <= 50);
    terminal.wait_until("a lower countdown", |screen| {
        parse_countdown(screen).is_some_and(|seconds| seconds < initial_seconds)
    });
    terminal.press_key(TerminalKey::Esc);
    terminal.wait_for_text("Stopped after");
}

#[test]
fn bang_commands_need_no_approval_and_double_bang_hides_the_output_from_the_model() {
    let (model, _scratch, mut terminal) = open_chat([ModelStep::text("Seen.")]);
    run_turn(&mut terminal, "!echo shared-$((1+1))", "shared-2");
    run_turn(&mut terminal, "!!echo private-$((1+2))", "private-3");
    terminal.submit_text("!echo begun-$((2+2)); sleep 600");
    terminal.wait_for_text("begun-4");
    terminal.press_key(TerminalKey::Esc);
    terminal.wait_for_text("Stopped after");
    run_turn(&mut terminal, "Look", "Seen.");
    assert!(model.wait_for_turn(0).contains_text("shared-2") && !model.wait_for_turn(0).contains_text("private-"));
}
