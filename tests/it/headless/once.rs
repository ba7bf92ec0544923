//! One-shot runs in text and JSON mode: their output, input and exit codes.

use std::fs::File;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{filter_by_type, parse_json_lines};
use crate::support::model::{FakeModel, ModelStep, TestWireFormat};
use crate::support::scratch::{CapturedOutput, OTTO, ScratchEnvironment};

fn list_then_answer_steps() -> [ModelStep; 2] {
    [
        ModelStep::text("Looking.").and_call("ls", json!({})).with_usage(100, 5),
        ModelStep::text("It is \x1b]52;c;eA==\x07empty.").with_usage(200, 7),
    ]
}

fn run_with_stdin(scratch: &ScratchEnvironment, input: impl AsRef<[u8]>, arguments: &[&str]) -> CapturedOutput {
    let input = File::open(scratch.write(scratch.root.join("input"), input)).unwrap();
    scratch.create_command(OTTO).args(arguments).stdin(input).output().unwrap().into()
}

#[test]
fn text_mode_prints_only_the_answer_unless_it_streams() {
    for (flag, expected) in [("--no-stream", "It is empty.\n"), ("--stream", "Looking.\nIt is empty.\n")] {
        let model = FakeModel::new(list_then_answer_steps());
        let scratch = model.create_scratch(TestWireFormat::Chat);
        let output = scratch.run_otto(&["--mode", "text", flag, "What is here?"]);
        assert_eq!((output.exit_code, output.stdout.as_str(), output.stderr.as_str()), (Some(0), expected, ""));
        assert_eq!(std::fs::read_dir(scratch.root.join("tmp")).unwrap().count(), 0);
    }
}

#[test]
fn the_first_request_stays_under_12_kb_in_an_airflow_project() {
    for wire in TestWireFormat::ALL {
        let model = FakeModel::new([ModelStep::text("Hello.")]);
        let scratch = model.create_scratch(wire);
        scratch.write("Dockerfile", "FROM astrocrpublic.azurecr.io/runtime:3.1-12\n");
        scratch.write("dags/etl.py", "from airflow.sdk import DAG\n");
        scratch.run_otto(&["Say hello"]).expect_success();
        assert!(model.wait_for_turn(0).body_bytes < 12_000, "{wire:?}: {}", model.wait_for_turn(0).body_bytes);
    }
}

#[test]
fn json_mode_gives_the_events_in_order_with_tokens_and_cost() {
    let model = FakeModel::new(list_then_answer_steps());
    let scratch = model.create_scratch(TestWireFormat::Messages).with_env("OTTO_MODEL", "claude-haiku-4-5");
    let events = parse_json_lines(&scratch.run_otto(&["--mode", "json", "What is here?"]).expect_success());
    let event_types: Vec<_> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    assert_eq!(
        event_types.join(" "),
        "session agent_start turn_start message_start message_end message_start message_update message_end \
         tool_execution_start tool_execution_end message_start message_end turn_end \
         turn_start message_start message_update message_end turn_end agent_end agent_settled"
    );
    assert_eq!(filter_by_type(&events, "tool_execution_end")[0]["isError"], false);
    let (last_usage, total_usage) =
        (&filter_by_type(&events, "turn_end")[1]["message"]["usage"], &events.last().unwrap()["usage"]);
    assert_eq!(
        (&last_usage["input"], &last_usage["output"], &total_usage["input"]),
        (&json!(200), &json!(7), &json!(300))
    );
    assert!(total_usage["cost"]["total"].as_f64() > last_usage["cost"]["total"].as_f64().filter(|cost| *cost > 0.0));
}

#[test]
fn the_volume_of_events_grows_linearly_with_the_answer() {
    let [small_size, large_size] = [5_000, 50_000].map(|length| {
        let model = FakeModel::new([ModelStep::text("x".repeat(length)).with_chunk_size(20)]);
        model.create_scratch(TestWireFormat::Chat).run_otto(&["--mode", "json", "Go"]).expect_success().len()
    });
    assert!(large_size < small_size * 11, "{small_size} and {large_size} bytes");
}

#[test]
fn a_failed_turn_exits_1_and_says_why() {
    let model = FakeModel::from_handler(|_| ModelStep::error(400, "That model is retired"));
    let scratch = model.create_scratch(TestWireFormat::Chat);
    let text_output = scratch.run_otto(&["Go"]);
    assert!(
        text_output.exit_code == Some(1) && text_output.stdout.is_empty() && text_output.stderr.contains("retired"),
        "{text_output:?}"
    );

    let events = parse_json_lines(&scratch.run_otto(&["--mode", "json", "Go"]).stdout);
    let message = &filter_by_type(&events, "turn_end")[0]["message"];
    assert!(message["stopReason"] == "error" && message["errorMessage"].as_str().unwrap().contains("retired"));
    assert_eq!(events.last().unwrap()["type"], "agent_settled");
}

#[test]
fn an_interrupt_exits_130_and_keeps_the_chat() {
    let model = FakeModel::new([ModelStep::text("Slowly").with_stall(), ModelStep::text("Back.")]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    let mut otto = scratch.create_command(OTTO).arg("The first prompt").stdout(Stdio::null()).spawn().unwrap();
    model.wait_for_turn(0);
    kill_process(Pid::from_child(&otto), Signal::INT).unwrap();
    assert_eq!(otto.wait().unwrap().code(), Some(130));
    scratch.run_otto(&["-c", "Go on"]).expect_success();
    assert!(model.wait_for_turn(1).contains_text("The first prompt"));
}

#[test]
fn call_that_needs_approval_is_refused_with_the_required_mode() {
    let model = FakeModel::new([
        ModelStep::call("write", json!({"path": "a.txt", "content": "x"})),
        ModelStep::text("Blocked."),
    ]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    let output = scratch.run_otto(&["Write it"]);
    assert!(
        output.stderr.contains("acceptEdits") && model.wait_for_turn(1).get_last_result().contains("acceptEdits"),
        "{output:?}"
    );
    assert!(!scratch.project.join("a.txt").exists());
}

#[test]
fn a_mention_is_consent_in_the_prompt_and_never_in_piped_input() {
    for (prompt, input, is_shared) in [("Check (@.env).", "a log", true), ("Check this", "see @.env", false)] {
        let model = FakeModel::new([ModelStep::call("read", json!({"path": ".env"})), ModelStep::text("Done.")]);
        let scratch = model.create_scratch(TestWireFormat::Chat);
        scratch.write(".env", "PASSWORD=hunter2\n");
        run_with_stdin(&scratch, input, &[prompt]).expect_success();
        assert!(model.wait_for_turn(0).contains_text(input));
        assert_eq!(model.wait_for_turn(1).contains_text("hunter2"), is_shared);
    }
}

#[test]
fn invalid_arguments_exit_2_with_the_cause() {
    let scratch = ScratchEnvironment::new().with_model(&FakeModel::new([]).url());
    let cases: [(&[&str], &str); 7] = [
        (&[], "no prompt"),
        (&["--session", "abc", "Go"], "first 8 characters"),
        (&["--resume", "--mode", "text", "Go"], "--continue"),
        (&["--output-schema", "{", "Go"], "not JSON"),
        (&["--system-prompt", "gone.md", "Go"], "gone.md"),
        (&["--add-dir", "gone", "Go"], "not a directory"),
        (&["--no-extension", "memry", "Go"], "memory"),
    ];
    for (arguments, expected_error) in cases {
        let output = scratch.run_otto(arguments);
        assert!(output.exit_code == Some(2) && output.stderr.contains(expected_error), "{arguments:?}: {output:?}");
    }
}

#[test]
fn oversized_piped_input_is_rejected() {
    let scratch = ScratchEnvironment::new().with_model(&FakeModel::new([]).url());
    assert!(run_with_stdin(&scratch, vec![b'x'; 11 << 20], &["Go"]).stderr.contains("over 10 MB"));
}

#[test]
fn a_missing_model_exits_2_and_names_the_variable() {
    let no_model_output = ScratchEnvironment::new().run_otto(&["Go"]);
    assert!(
        no_model_output.exit_code == Some(2) && no_model_output.stderr.contains("OTTO_PROVIDER"),
        "{no_model_output:?}"
    );
}

#[test]
fn invalid_settings_exit_2_with_the_file_and_line() {
    let scratch = ScratchEnvironment::new().with_model(&FakeModel::new([]).url());
    scratch.write(".astro/otto/settings.json", "{\n  \"defaultModel\": 5\n}");
    let output = scratch.run_otto(&["--mode", "json", "Go"]);
    assert!(output.exit_code == Some(2) && output.stderr.contains("settings.json") && output.stderr.contains("line 2"));
    assert_eq!(output.parse_json()["type"], "fatal_error");
}
