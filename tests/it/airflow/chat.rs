//! The context, the `af` tool and the re-parse, in a chat.

use otto::airflow::{AirflowSession, ReparseOutcome};
use otto::protocol::{
    EngineCommand, EngineEvent, PermissionMode, PromptResponse, ToolOutcome, ToolResultDisplay, TranscriptEntry,
};
use otto::settings::ChatFlags;
use serde_json::json;

use super::{assert_contains_all, create_astro_project};
use crate::support::airflow::{FakeAirflow, MAJOR_VERSIONS, MajorVersion, PASSWORD, format_hours_ago};
use crate::support::engine::TestChat;
use crate::support::model::{FakeModel, ModelStep};
use crate::support::scratch::ScratchEnvironment;

fn af_call(command: &str) -> ModelStep {
    ModelStep::call("af", json!({"command": command}))
}

fn create_model() -> FakeModel {
    FakeModel::from_handler(|_| ModelStep::text("Fine."))
}

/// Sends a message, and returns the context notes that were appended with it.
fn next_context_update(chat: &mut TestChat) -> String {
    let entry_count = chat.transcript.len();
    chat.run_turn("hello");
    let notes = chat.transcript[entry_count..]
        .iter()
        .filter_map(|entry| if let TranscriptEntry::Context(note) = &**entry { Some(&**note) } else { None });
    notes.collect()
}

/// Collects context updates until they contain `text`. On a busy machine, Airflow may respond a few messages late.
fn wait_for_context_update(chat: &mut TestChat, text: &str) -> String {
    let mut context = String::new();
    for _ in 0..20 {
        context += &next_context_update(chat);
        if context.contains(text) {
            break;
        }
    }
    context
}

#[test]
fn first_context_describes_the_project_and_its_airflow() {
    for major in MAJOR_VERSIONS {
        let (airflow, model) = (FakeAirflow::new(major).with_failure(), create_model());
        let scratch = create_astro_project().with_model(&model.url());
        airflow.register_for_project(&scratch, &scratch.project);
        scratch.write("Dockerfile", "FROM astrocrpublic.azurecr.io/runtime:3.1-12\n");
        scratch.write(".venv/bin/python", "");
        scratch.write("teams/ml/.astro/config.yaml", "");
        let context = wait_for_context_update(&mut TestChat::new(&scratch, PermissionMode::Default), "Running");
        assert_contains_all(
            &context,
            &[
                "Astro project \"shop\"",
                "3.1 (Dockerfile)",
                ".venv/bin/python",
                "teams/ml",
                "standalone mode",
                "postgres 6.1.0",
            ],
        );
        assert_contains_all(
            &context,
            &["dags/broken.py: ModuleNotFoundError", "1 failed run in the last 24 hours:\n  sales r1"],
        );
        assert!(model.list_turns().last().unwrap().contains_text("sales r1") && !context.contains(PASSWORD));
    }
}

#[test]
fn the_next_message_carries_a_start_or_a_stop_and_nothing_else_is_repeated() {
    let (airflow, model) = (FakeAirflow::new(MajorVersion::Three), create_model());
    let scratch = create_astro_project().with_model(&model.url());
    let mut chat = TestChat::new(&scratch, PermissionMode::Default);
    assert_contains_all(&wait_for_context_update(&mut chat, "not running"), &["astro dev start"]);
    assert_eq!(next_context_update(&mut chat), "");
    airflow.register_for_project(&scratch, &scratch.project);
    let context = wait_for_context_update(&mut chat, "Running");
    assert!(context.contains("Running: Airflow 3.4.1") && !context.contains("Astro project"), "{context}");
    assert_eq!(next_context_update(&mut chat), "");
    airflow.lock_state().is_down = true;
    assert_contains_all(&wait_for_context_update(&mut chat, "does not answer"), &["does not answer"]);
}

#[test]
fn a_directory_that_is_no_airflow_project_gets_no_context() {
    let scratch = ScratchEnvironment::new();
    let airflow = AirflowSession::without_chat(scratch.load_settings(ChatFlags::default()));
    assert_eq!(tokio::runtime::Runtime::new().unwrap().block_on(airflow.take_context_update(true)), None);
    assert_eq!(*airflow.subscribe_status().borrow(), None);
}

#[test]
fn unresponsive_airflow_does_not_block_the_message() {
    let (airflow, model) = (FakeAirflow::new(MajorVersion::Three), create_model());
    airflow.lock_state().is_unresponsive = true;
    let mut chat = TestChat::new(&airflow.create_scratch().with_model(&model.url()), PermissionMode::Default);
    assert_contains_all(&next_context_update(&mut chat), &["has not answered yet"]);
}

#[test]
fn reading_needs_no_approval_and_an_expired_token_is_renewed() {
    let airflow = FakeAirflow::new(MajorVersion::Three).with_failure();
    let model = FakeModel::new([
        af_call("af dags list"),
        ModelStep::text("One."),
        af_call("runs diagnose"),
        ModelStep::text("Two."),
    ]);
    let scratch = airflow.create_scratch().with_model(&model.url());
    let mut chat = TestChat::new(&scratch, PermissionMode::Plan);
    chat.run_turn("list");
    airflow.lock_state().token += 1;
    chat.run_turn("why");
    assert_contains_all(&chat.get_last_result().content, &["KeyError: 'amount'"]);
    assert_eq!(airflow.lock_state().requests.iter().filter(|request| request.path == "/auth/token").count(), 2);
}

#[test]
fn a_change_asks_with_the_instances_name_and_a_declined_one_sends_nothing() {
    let airflow = FakeAirflow::new(MajorVersion::Two).with_failure();
    let model = FakeModel::new([af_call("dags pause sales"), af_call("runs trigger sales"), ModelStep::text("Done.")]);
    let scratch = airflow.create_scratch().with_model(&model.url());
    let mut chat = TestChat::new(&scratch, PermissionMode::AcceptEdits);
    chat.send("go");
    let approval = chat.allow_once();
    assert_eq!(
        approval.preview,
        Some(ToolResultDisplay::Text(format!("af dags pause sales\non env ({})", airflow.url())))
    );
    assert_contains_all(
        &format!("{:?}", chat.answer_approval(PromptResponse::Decline { note: None }).preview),
        &["unpaused"],
    );
    chat.wait_for_turn_end();
    assert_eq!(airflow.list_mutating_requests(), ["PATCH dags/sales"]);
}

#[test]
fn clearing_asks_even_when_permissions_are_bypassed() {
    let airflow = FakeAirflow::new(MajorVersion::Three).with_failure();
    let model =
        FakeModel::new([af_call("runs clear sales r1"), af_call("runs wait sales r1"), ModelStep::text("Done.")]);
    let scratch = airflow.create_scratch().with_model(&model.url());
    let mut chat = TestChat::new(&scratch, PermissionMode::BypassPermissions);
    chat.send("go");
    assert_eq!(chat.allow_once().title, "runs clear sales r1 on env");
    chat.wait_for_turn_end();
    assert_contains_all(&chat.get_last_result().content, &["success"]);
}

#[test]
fn a_chat_whose_local_airflow_stops_does_not_move_on_to_the_users_default() {
    let [local_airflow, prod_airflow] = MAJOR_VERSIONS.map(FakeAirflow::new);
    let model = FakeModel::new([
        af_call("dags list"),
        ModelStep::text("One."),
        af_call("dags pause sales"),
        ModelStep::text("Two."),
    ]);
    let scratch = create_astro_project().with_model(&model.url());
    scratch.write(
        scratch.home.join(".astro/config.yaml"),
        format!("current-instance: prod\ninstances:\n- name: prod\n  url: {}\n", prod_airflow.url()),
    );
    local_airflow.register_for_project(&scratch, &scratch.project);
    let mut chat = TestChat::new(&scratch, PermissionMode::BypassPermissions);
    chat.run_turn("list");
    scratch.write(scratch.home.join(".astro/proxy/routes.json"), "[]");
    chat.run_turn("pause");
    assert_contains_all(&chat.get_last_result().content, &["not running"]);
    assert!(prod_airflow.lock_state().requests.is_empty());
}

#[test]
fn a_stopped_wait_names_its_run_and_the_next_message_has_the_whole_context() {
    let airflow = FakeAirflow::new(MajorVersion::Three).with_failure();
    airflow.lock_state().final_run_state = "running";
    let model = FakeModel::new([af_call("runs trigger-wait sales -r mine"), ModelStep::text("Fine.")]);
    let scratch = airflow.create_scratch().with_model(&model.url());
    let mut chat = TestChat::new(&scratch, PermissionMode::BypassPermissions);
    chat.send("go");
    chat.wait_for_event(|event| matches!(event, EngineEvent::Output { .. }).then_some(()));
    chat.send_command(EngineCommand::Stop);
    chat.wait_for_turn_end();
    assert_eq!(chat.get_last_result().outcome, ToolOutcome::Stopped);
    assert_contains_all(&chat.get_last_result().content, &["Triggered sales mine", "the run goes on"]);
    assert_contains_all(&next_context_update(&mut chat), &["Airflow"]);
}

#[test]
fn tool_reports_usage_errors_and_bounds_its_output() {
    let airflow = FakeAirflow::new(MajorVersion::Three).with_failure();
    let calls = ["runs diagnos", "tasks logs --help", "dags list | head", "tasks logs sales r1 load --full"];
    let model = FakeModel::new(calls.map(af_call).into_iter().chain([ModelStep::text("Done.")]));
    let scratch = airflow.create_scratch().with_model(&model.url());
    let mut chat = TestChat::new(&scratch, PermissionMode::Default);
    chat.run_turn("go");
    let results = chat.list_results();
    for (result, expected) in results.iter().zip(["'diagnose'", "--grep", "not a shell", "KeyError: 'amount'"]) {
        assert!(result.content.contains(expected) && result.content.len() < 16_500, "{}", result.content);
    }
    assert_eq!(results.len(), calls.len());
}

#[test]
fn parse_result_is_used_only_if_newer_than_the_file() {
    let (airflow, scratch) = (FakeAirflow::new(MajorVersion::Three).with_failure(), create_astro_project());
    let (runtime, service) = (
        tokio::runtime::Runtime::new().unwrap(),
        AirflowSession::without_chat(scratch.load_settings(ChatFlags::default())),
    );
    let parse = |file: &str| runtime.block_on(service.reparse_file(&scratch.project.join(file)));
    assert!(matches!(parse("dags/sales.py"), ReparseOutcome::Unknown(why) if why.contains("not running")));

    airflow.register_for_project(&scratch, &scratch.project);
    assert_eq!(parse("dags/sales.py"), ReparseOutcome::Succeeded);
    assert_eq!(airflow.list_mutating_requests(), ["PUT parseDagFile/sales"]);
    airflow.lock_state().tables.get_mut("import_errors").unwrap()[0]["timestamp"] = json!(format_hours_ago(-1));
    assert!(matches!(parse("dags/broken.py"), ReparseOutcome::Failed(trace) if trace.contains("dags/broken.py:3")));
}

#[test]
fn run_histories_of_many_dags_take_few_requests_even_if_one_has_many_runs() {
    let airflow = FakeAirflow::new(MajorVersion::Three);
    let dags = Vec::from_iter((0..10).map(|index| format!("dag{index}")));
    for dag in &dags {
        airflow.add_run(dag, "r", "success", 1);
    }
    for index in 0..300 {
        airflow.add_run("dag3", &format!("r{index}"), "failed", 1);
    }
    let scratch = airflow.create_scratch();
    let service = AirflowSession::without_chat(scratch.load_settings(ChatFlags::default()));
    let run_histories = tokio::runtime::Runtime::new()
        .unwrap()
        .block_on(async { service.current_client().await?.fetch_recent_runs(&dags).await })
        .unwrap();
    assert_eq!(dags.iter().map(|dag| run_histories[dag].len()).collect::<Vec<_>>(), [1, 1, 1, 10, 1, 1, 1, 1, 1, 1]);
    assert_eq!(airflow.lock_state().requests.iter().filter(|request| request.path.ends_with("/list")).count(), 2);
}
