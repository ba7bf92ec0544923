//! Snapshots of the parts of the view. Whole screens are in the terminal tests.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::cards::{InputFocus, PromptCard};
use super::overlays::chats::ChatPicker;
use super::overlays::choices::CommandPicker;
use super::overlays::copy::CopyPicker;
use super::overlays::trust::TrustPrompt;
use super::overlays::workers::WorkerPicker;
use super::slash;
use super::snapshot::{assert_overlay, assert_screens, render_screen};
use super::status::pending;
use super::transcript::TranscriptView;
use super::widgets::scroller::ScrollView;
use crate::protocol::*;
use crate::store::ChatSummary;

const SAMPLE_MARKDOWN: &str = "## Retries\nSet **three** in `etl.py`, as [the docs](https://example.com) say.\n\n\
    | Task | Tries | Why |\n|---|--:|---|\n| load | 3 | the warehouse drops connections at night |\n\n\
    1. One\n   - `__init__` and __main__\n2. Two\n\n> Quoted\n\n```python\ndef load():\n\treturn 3\n```\n";

fn create_reply(text: &str, stop_reason: StopReason) -> TranscriptEntry {
    TranscriptEntry::Reply(AssistantReply {
        blocks: vec![ReplyBlock::Text { text: text.into(), raw: None }],
        stop_reason,
        ..AssistantReply::default()
    })
}

fn create_tool_result(
    tool: &str,
    title: &str,
    content: &str,
    outcome: ToolOutcome,
    detail: Option<ToolResultDisplay>,
) -> TranscriptEntry {
    let (tool, title, content) = (tool.into(), title.into(), content.into());
    TranscriptEntry::ToolResult(ToolResult {
        call_id: "1".into(),
        tool,
        title,
        content,
        outcome,
        display: detail,
        ..ToolResult::default()
    })
}

fn create_diff() -> ToolResultDisplay {
    let after = "def load():\n    run(retries=3)\n    log()\n";
    ToolResultDisplay::Diff(FileDiff::from_texts("dags/etl.py", "def load():\n    run(retries=1)\n", after))
}

fn create_question(is_multiple_choice: bool) -> UserQuestion {
    UserQuestion {
        question: "Which warehouse?".into(),
        options: vec!["Snowflake".into(), "BigQuery".into()],
        multiple: is_multiple_choice,
    }
}

fn create_transcript(entries: impl IntoIterator<Item = TranscriptEntry>) -> TranscriptView {
    let mut transcript = TranscriptView::default();
    for entry in entries {
        transcript.append_entry(&Arc::new(entry));
    }
    transcript
}

fn assert_transcript(name: &str, entries: impl IntoIterator<Item = TranscriptEntry>) {
    let (transcript, mut scroller) = (create_transcript(entries), ScrollView::default());
    assert_screens(name, |canvas, area| scroller.draw(canvas, area, &transcript));
}

fn assert_card(name: &str, card: &UserPrompt) {
    let mut card = PromptCard::new(1, card);
    assert_screens(name, |canvas, mut area| {
        area.height = card.measure_height(area.width, area.height);
        card.draw(canvas, area, InputFocus::Card);
    });
}

#[test]
fn renders_markdown() {
    assert_transcript("chat_markdown", [create_reply(SAMPLE_MARKDOWN, StopReason::Complete)]);
}

#[test]
fn streamed_and_complete_answers_render_identically() {
    let (mut streamed_transcript, mut scroller) = (TranscriptView::default(), ScrollView::new_following());
    let mut last_screen = String::new();
    for c in SAMPLE_MARKDOWN.chars() {
        streamed_transcript.stream_text(&c.to_string());
        streamed_transcript.flush_stream();
        last_screen = render_screen(50, 30, |canvas, area| scroller.draw(canvas, area, &streamed_transcript));
    }
    let complete_transcript = create_transcript([create_reply(SAMPLE_MARKDOWN, StopReason::Complete)]);
    assert_eq!(
        last_screen,
        render_screen(50, 30, |canvas, area| ScrollView::new_following().draw(canvas, area, &complete_transcript))
    );
}

#[test]
fn renders_tool_cells() {
    let numbers: String = (1..=20).map(|n| format!("{n}\n")).collect();
    assert_transcript(
        "chat_tools",
        [
            create_tool_result("read", "dags/etl.py", &numbers, ToolOutcome::Done, None),
            create_tool_result("edit", "dags/etl.py", "Edited", ToolOutcome::Done, Some(create_diff())),
            create_tool_result("bash", "pytest \x1b[2J-q", &numbers, ToolOutcome::Failed, None),
            create_tool_result(
                "edit",
                "dags/etl.py",
                "The user declined this call and said: use 5",
                ToolOutcome::Declined,
                Some(create_diff()),
            ),
            create_reply("A partial ans", StopReason::Stopped),
        ],
    );
}

#[test]
fn renders_answered_questions_and_workers() {
    let create_question_result = |outcome| {
        create_tool_result(
            "ask_user",
            "",
            "",
            ToolOutcome::Done,
            Some(ToolResultDisplay::Question { question: create_question(false), outcome }),
        )
    };
    let (task, content) = ("Count the Dags".into(), "There are 7.".into());
    let report = WorkerReport {
        id: 1,
        task,
        outcome: ToolOutcome::Done,
        content,
        usage: TokenUsage::default(),
        is_untrusted: false,
    };
    assert_transcript(
        "chat_questions_and_workers",
        [
            create_question_result(QuestionOutcome::Selected(vec![1])),
            create_question_result(QuestionOutcome::Typed("DuckDB".into())),
            create_question_result(QuestionOutcome::Unanswered),
            create_tool_result("subagent", "Count the Dags", "", ToolOutcome::Done, Some(ToolResultDisplay::Worker(1))),
            TranscriptEntry::Worker(report),
        ],
    );
}

#[test]
fn renders_approval_cards() {
    let edit = ApprovalPrompt {
        tool: "edit".into(),
        title: "dags/etl.py".into(),
        reason: "It changes a file.".into(),
        preview: Some(create_diff()),
        choices: vec!["Allow once".into()],
        worker_id: None,
    };
    assert_card("card_edit", &UserPrompt::Approval(edit.clone()));
    let command = "pytest tests/dags -q --maxfail=1 \\\n  && echo \x1b[8mhidden\u{202e}\rls";
    let command = ApprovalPrompt {
        tool: "bash".into(),
        reason: "pytest runs the project's code.".into(),
        preview: Some(ToolResultDisplay::Command(command.into())),
        choices: vec!["Allow once".into(), "Allow similar commands for the rest of the chat: Bash(pytest *)".into()],
        worker_id: Some(2),
        ..edit
    };
    assert_card("card_command", &UserPrompt::Approval(command));
}

#[test]
fn renders_question_cards() {
    assert_card("card_question", &UserPrompt::Question(create_question(false)));
    assert_card("card_question_multiple", &UserPrompt::Question(create_question(true)));
}

#[test]
fn renders_pickers() {
    let now = Timestamp::UNIX_EPOCH + SignedDuration::from_hours(1000);
    let create_summary = |title: Option<&str>, first_message: &str, hours| ChatSummary {
        id: first_message.into(),
        title: title.map(str::to_owned),
        first_message: first_message.into(),
        last_used: now - SignedDuration::from_hours(hours),
        project: "/projects/sales".into(),
    };
    let chats = vec![
        create_summary(Some("Retries for etl"), "Raise the retries", 0),
        create_summary(None, "Why did it fail?", 50),
    ];
    assert_overlay("picker_chats", &mut ChatPicker::from_summaries(chats, now));
    assert_overlay("picker_mode", &mut CommandPicker::for_mode(PermissionMode::Default));
    assert_overlay("picker_reasoning", &mut CommandPicker::for_reasoning(ReasoningEffort::High));
    assert_overlay(
        "picker_copy",
        &mut CopyPicker::from_transcript(&[Arc::new(create_reply(SAMPLE_MARKDOWN, StopReason::Complete))]),
    );
    let create_worker =
        |id, outcome| WorkerStatus { id, task: "Count the Dags".into(), step_count: 2, activity: "ls".into(), outcome };
    assert_overlay(
        "picker_workers",
        &mut WorkerPicker::from_statuses([create_worker(1, Some(ToolOutcome::Done)), create_worker(2, None)].iter()),
    );
}

#[test]
fn renders_running_worker_row() {
    let task = "Count the Dags that still use schedule_interval".into();
    let worker = WorkerStatus { id: 2, task, step_count: 3, activity: "grep schedule_interval".into(), outcome: None };
    assert_screens("worker_row", |canvas, area| {
        canvas.draw_row(area, &pending::render_worker(&worker, area.width));
    });
}

#[test]
fn renders_help_and_trust_prompt() {
    assert_overlay("help", &mut slash::create_help_overlay());
    assert_overlay(
        "card_trust",
        &mut TrustPrompt::new(&["Allow Bash(make *)".into(), "MCP server wiki: npx wiki".into()]),
    );
}
