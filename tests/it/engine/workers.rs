//! Background workers: their tools, limits and reports.

use std::collections::VecDeque;
use std::sync::Mutex;

use otto::engine::extract_worker_result;
use otto::protocol::{
    EngineCommand, EngineEvent, PermissionMode, PromptResponse, ToolOutcome, TranscriptEntry, TurnOutcome, WorkerReport,
};
use serde_json::json;

use super::open_chat;
use crate::support::engine::TestChat;
use crate::support::model::{FakeModel, ModelStep, RecordedRequest, ReplyLatch, TestWireFormat};

fn is_worker(request: &RecordedRequest) -> bool {
    request.get_system_prompt().starts_with("You are a worker")
}

/// The main chat gets `chat_steps` and then a fixed acknowledgement. `worker_step` answers the requests of workers.
fn create_model_with_workers(
    chat_steps: Vec<ModelStep>,
    worker_step: impl Fn(&RecordedRequest) -> ModelStep + Send + Sync + 'static,
) -> FakeModel {
    let chat_steps = Mutex::new(VecDeque::from(chat_steps));
    FakeModel::from_handler(move |request| match is_worker(request) {
        true => worker_step(request),
        false => chat_steps.lock().unwrap().pop_front().unwrap_or(ModelStep::text("Noted.")),
    })
}

fn subagent_call(task: &str) -> ModelStep {
    ModelStep::call("subagent", json!({"task": task}))
}

fn wait_for_report(chat: &mut TestChat) -> WorkerReport {
    chat.wait_for_event(|event| match event {
        EngineEvent::EntryAppended(entry) => {
            if let TranscriptEntry::Worker(report) = &**entry {
                Some(report.clone())
            } else {
                None
            }
        }
        _ => None,
    })
}

#[test]
fn worker_runs_in_the_background_on_its_own_model_and_its_result_starts_a_turn() {
    let latch = ReplyLatch::new();
    let model_latch = latch.clone();
    let model = create_model_with_workers(vec![subagent_call("Count the Dags")], move |_| {
        ModelStep::text("There are 7.").with_start_latch(&model_latch)
    });
    let scratch = model.create_scratch(TestWireFormat::Chat).with_env("OTTO_WORKER_MODEL", "other-model");
    let mut chat = TestChat::new(&scratch, PermissionMode::Default);
    chat.run_turn("A private remark, then delegate");
    chat.run_turn("Meanwhile, hello");
    latch.release();

    assert_eq!(wait_for_report(&mut chat).content, "There are 7.");
    assert_eq!(chat.wait_for_turn_end(), TurnOutcome::Done);
    assert!(model.list_turns().last().unwrap().get_last_user_text().contains("There are 7."));
    let worker_request = model.wait_for_request("the worker", is_worker);
    assert!(worker_request.body["model"] == "other-model" && !worker_request.contains_text("private remark"));
    assert!(worker_request.list_tool_names().contains(&"read".into()));
    assert!(
        ["write", "edit", "delete", "ask_user", "subagent"]
            .iter()
            .all(|tool| !worker_request.list_tool_names().contains(&tool.to_string()))
    );
}

#[test]
fn workers_calls_are_permission_checked_and_the_approval_names_the_worker() {
    let model = create_model_with_workers(vec![subagent_call("Check the settings")], |request| {
        match request.list_results().len() {
            0 => ModelStep::call("write", json!({"path": "a.txt", "content": "x"})),
            1 => ModelStep::call("read", json!({"path": ".env"})),
            _ => ModelStep::text(request.list_results().join("|")),
        }
    });
    let (scratch, mut chat) = open_chat(&model, PermissionMode::BypassPermissions);
    scratch.write(".env", "PASSWORD=hunter2");
    chat.send("Go");
    let (prompt_id, approval_request) = chat.wait_for_event(|event| match event {
        EngineEvent::PromptOpened { id, prompt: otto::protocol::UserPrompt::Approval(approval) } => {
            Some((*id, approval.clone()))
        }
        _ => None,
    });
    assert_eq!((approval_request.worker_id, approval_request.title.as_str()), (Some(1), ".env"));
    chat.send_command(EngineCommand::AnswerPrompt { prompt_id, response: PromptResponse::Decline { note: None } });

    let content = wait_for_report(&mut chat).content;
    assert!(
        content.contains("no tool called \"write\"") && content.contains("declined") && !content.contains("hunter2")
    );
}

#[test]
fn at_most_four_run_and_stop_ends_them_all() {
    let five_calls = (1..5).fold(subagent_call("Task 0"), |step, index| {
        step.and_call("subagent", json!({"task": format!("Task {index}")}))
    });
    let model = create_model_with_workers(vec![five_calls, ModelStep::text("Waiting").with_stall()], |_| {
        ModelStep::text("Working").with_stall()
    });
    let (_scratch, mut chat) = open_chat(&model, PermissionMode::Default);
    chat.send("Go");
    model.wait_for_turn(5);
    chat.send_command(EngineCommand::Stop);

    assert_eq!(chat.wait_for_turn_end(), TurnOutcome::Stopped);
    assert!(chat.get_last_result().content.contains("4 workers are running"));
    for turn in 1..=5 {
        model.wait_for_disconnect(turn);
    }
    let stopped_reports = chat
        .transcript
        .iter()
        .filter(|entry| matches!(&***entry, TranscriptEntry::Worker(r) if r.outcome == ToolOutcome::Stopped));
    assert_eq!(stopped_reports.count(), 4);
    chat.drain_events();
    assert_eq!(model.list_turns().len(), 6);
}

#[test]
fn otto_and_the_user_can_each_ask_a_running_worker_a_follow_up() {
    let latch = ReplyLatch::new();
    let model_latch = latch.clone();
    let ask_call = ModelStep::call("worker", json!({"id": 1, "action": "ask", "question": "And the pools?"}));
    let model = create_model_with_workers(
        vec![subagent_call("List the Dags"), ModelStep::text("Started."), ask_call],
        move |request| match request.contains_text("And the pools?") && request.contains_text("And the owners?") {
            true => ModelStep::text("Two pools, one owner."),
            false => ModelStep::text("Three Dags.").with_start_latch(&model_latch),
        },
    );
    let (_scratch, mut chat) = open_chat(&model, PermissionMode::Default);
    chat.run_turn("Go");
    model.wait_for_request("the worker", is_worker);
    chat.run_turn("Ask about pools");
    chat.send_command(EngineCommand::AskWorker { id: 1, question: "And the owners?".into() });
    chat.drain_events();
    latch.release();
    assert_eq!(wait_for_report(&mut chat).content, "Three Dags.\n\nTwo pools, one owner.");
}

#[test]
fn otto_and_the_user_can_each_cancel_a_worker() {
    let two_calls = subagent_call("One").and_call("subagent", json!({"task": "Two"}));
    let model = create_model_with_workers(
        vec![two_calls, ModelStep::call("worker", json!({"id": "1", "action": "cancel"}))],
        |_| ModelStep::text("…").with_stall(),
    );
    let (_scratch, mut chat) = open_chat(&model, PermissionMode::Default);
    chat.send("Go");
    let first_report = wait_for_report(&mut chat);
    chat.send_command(EngineCommand::CancelWorker(2));
    let second_report = wait_for_report(&mut chat);
    assert_eq!(
        [(first_report.id, first_report.outcome), (second_report.id, second_report.outcome)],
        [(1, ToolOutcome::Stopped), (2, ToolOutcome::Stopped)]
    );
}

#[test]
fn long_result_is_truncated_summarised_paged_and_forwarded_in_full() {
    let rows: String = (1..=3000).map(|index| format!("| {index} | naïve name {index} |\n")).collect();
    let table = format!("| id | name |\n| --- | --- |\n{rows}");
    let full_table = table.clone();
    let next_page_call = ModelStep::call("worker", json!({"id": 1, "action": "result", "offset": 19_800}));
    let script = vec![
        subagent_call("Dump it"),
        ModelStep::text("Started."),
        next_page_call,
        ModelStep::call("subagent", json!({"from": 1})),
    ];
    let latch = ReplyLatch::new();
    let model_latch = latch.clone();
    let model = create_model_with_workers(script, move |model_request| {
        ModelStep::text(if model_request.contains_text("Dump it") { &full_table } else { "Checked." })
            .with_start_latch(&model_latch)
    });
    let (_scratch, mut chat) = open_chat(&model, PermissionMode::Default);
    chat.run_turn("Go");
    latch.release();

    let report = wait_for_report(&mut chat);
    let (first_page, truncation_notice) = report.content.split_once("\n\n[Truncated at character 19800").unwrap();
    assert!(
        truncation_notice.contains(r#""offset":19800"#) && truncation_notice.replace(',', "").contains("3000 rows"),
        "{truncation_notice}"
    );
    wait_for_report(&mut chat);
    let page = chat.list_results()[1].content.clone();
    assert!(table.starts_with(&format!("{first_page}{}", page.split("\n\n[Truncated").next().unwrap())));
    let second_worker_request =
        model.wait_for_request("the second worker", |request| is_worker(request) && !request.contains_text("Dump it"));
    assert!(second_worker_request.get_last_user_text().ends_with(&table));
    assert_eq!(
        extract_worker_result(&chat.handle.services.store.load_entries(&chat.status.chat_id, 1).unwrap()),
        table
    );
}

#[test]
fn a_headless_run_waits_for_its_workers() {
    let slow_step = ModelStep::text("Seven.").with_delay(std::time::Duration::from_millis(200));
    let model = FakeModel::from_handler(move |request| match (is_worker(request), request.list_results().len()) {
        (true, _) => slow_step.clone(),
        (false, 0) => subagent_call("Count"),
        (false, _) => ModelStep::text(if request.contains_text("Seven.") { "It is seven." } else { "Waiting." }),
    });
    assert_eq!(model.create_scratch(TestWireFormat::Chat).run_otto(&["Go"]).expect_success(), "It is seven.\n");
}

#[test]
fn otto_is_told_when_a_result_was_cut_off_or_is_empty() {
    for (step, warning) in
        [(ModelStep::text("1, 2").with_length_stop(), "1, 2\n\n[Incomplete"), (ModelStep::text(""), "without an")]
    {
        let model = create_model_with_workers(vec![subagent_call("Count")], move |_| step.clone());
        let (_scratch, mut chat) = open_chat(&model, PermissionMode::Default);
        chat.send("Go");
        let content = wait_for_report(&mut chat).content;
        assert!(content.contains(warning), "{content}");
    }
}
