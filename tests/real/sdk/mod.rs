//! Astronomer's Python SDK, unchanged, driving the real binary.

use serde_json::{Value, json};

use crate::support::model::{FakeModel, ModelStep, ReplyLatch, TestWireFormat};
use crate::support::scratch::{CapturedOutput, ScratchEnvironment};
use crate::support::wait::wait_until;

fn run_scenario(scratch: &ScratchEnvironment, scenario: &str) -> Value {
    let python = std::env::var("OTTO_TEST_SDK_PYTHON").expect("run this through .ci/real-parts");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/sdk/scenarios.py");
    CapturedOutput::from(scratch.create_command(python).args([script, scenario]).output().unwrap()).parse_json()
}

fn create_write_step(path: &str) -> ModelStep {
    ModelStep::call("write", json!({"path": path, "content": "new"}))
}

#[test]
fn a_one_shot_query_gets_its_answer() {
    let model = FakeModel::new([ModelStep::call("ls", json!({})), ModelStep::text("Hello.")]);
    assert_eq!(run_scenario(&model.create_scratch(TestWireFormat::Chat), "one_shot"), "Hello.");
    assert_eq!(
        (model.wait_for_turn(0).get_system_prompt(), model.wait_for_turn(0).list_tool_names()),
        ("Be brief.".into(), vec!["ls".into()])
    );
}

#[test]
fn chat_continues_across_turns_and_processes() {
    let model = FakeModel::new(["1", "2", "3"].map(ModelStep::text));
    assert_eq!(run_scenario(&model.create_scratch(TestWireFormat::Chat), "multi_turn"), json!(["1", "2", "3", "high"]));
    assert!(model.wait_for_turn(2).contains_text("One"));
}

#[test]
fn steering_comes_before_a_follow_up() {
    let latch = ReplyLatch::new();
    let model = FakeModel::new([
        ModelStep::text("Begun.").with_end_latch(&latch),
        ModelStep::text("Steered."),
        ModelStep::text("Last."),
    ]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    std::thread::scope(|scope| {
        let sdk = scope.spawn(|| run_scenario(&scratch, "steering"));
        wait_until("the steering message", || scratch.project.join("steered").exists() || sdk.is_finished());
        latch.release();
        assert_eq!(sdk.join().unwrap(), json!([2, "Last."]));
    });
    assert_eq!([1, 2].map(|turn| model.wait_for_turn(turn).get_last_user_text()), ["Change course", "Afterwards"]);
}

#[test]
fn abort_ends_the_turn_and_the_chat_continues() {
    let model = FakeModel::new([ModelStep::text("Slowly").with_stall(), ModelStep::text("Back.")]);
    assert_eq!(run_scenario(&model.create_scratch(TestWireFormat::Chat), "abort"), json!(["aborted", "Back."]));
    model.wait_for_disconnect(0);
}

#[test]
fn structured_output_is_produced_or_reported_missing() {
    let model = FakeModel::new(
        [json!({"count": "x"}), json!({"count": 7})].map(|arguments| ModelStep::call("submit_final_answer", arguments)),
    );
    model.push_steps(vec![ModelStep::text("No."); 4]);
    assert_eq!(
        run_scenario(&model.create_scratch(TestWireFormat::Chat), "structured"),
        json!([["produced", {"count": 7}], ["missing", null]])
    );
}

#[test]
fn dialogs_answer_questions_and_approvals() {
    let question_step = ModelStep::call("ask_user", json!({"question": "Which?", "options": ["Left", "Right"]}));
    let model = FakeModel::new([
        question_step,
        create_write_step("a.txt"),
        create_write_step("b.txt"),
        ModelStep::text("Done."),
    ]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    assert_eq!(run_scenario(&scratch, "dialogs"), json!([false, false, true]));
    assert_eq!(model.wait_for_turn(1).get_last_result(), "The user chose: Left");
    assert!(scratch.project.join("a.txt").exists() && !scratch.project.join("b.txt").exists());
}

#[test]
fn hooks_allow_deny_and_rewrite_but_cannot_override_safety_rules() {
    let model = FakeModel::new(["a.txt", "denied.txt", "moved.txt", "escape.txt"].map(create_write_step));
    model.push_steps([ModelStep::text("Done.")]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    assert_eq!(run_scenario(&scratch, "hooks"), json!([false, true, false, true]));
    assert_eq!([scratch.read("a.txt"), scratch.read("elsewhere.txt")], ["new", "new"]);
    assert!(!scratch.home.join(".bashrc").exists() && !scratch.project.join("moved.txt").exists());
}

#[test]
fn a_failure_to_start_reaches_the_caller() {
    assert_eq!(
        run_scenario(&FakeModel::new([]).create_scratch(TestWireFormat::Chat), "startup_failure"),
        json!([2, true])
    );
}
