//! Compaction of a chat that approaches its context window.

use otto::engine::OpenMode;
use otto::protocol::{EngineCommand, EngineEvent, PermissionMode, TranscriptEntry, TurnOutcome};
use otto::settings::ChatFlags;
use serde_json::json;

use super::open_chat;
use crate::support::engine::TestChat;
use crate::support::model::{ConversationItem, FakeModel, ModelStep, RecordedRequest, TestWireFormat};

fn is_summary_request(request: &RecordedRequest) -> bool {
    request.contains_text("summary_so_far")
}

fn with_summary(model: FakeModel, summary: ModelStep) -> FakeModel {
    model.with_auxiliary_handler(
        move |request| if is_summary_request(request) { summary.clone() } else { ModelStep::text("Title") },
    )
}

fn long_answer_step(marker: &str) -> ModelStep {
    ModelStep::text(format!("{marker} {}", "words ".repeat(2000)))
}

fn count_compactions(chat: &TestChat) -> usize {
    chat.transcript.iter().filter(|entry| matches!(***entry, TranscriptEntry::Compaction { .. })).count()
}

#[test]
fn a_nearly_full_chat_compacts_mid_turn_and_keeps_the_request_the_edits_and_the_transcript() {
    for wire in TestWireFormat::ALL {
        let write_call = ModelStep::call("write", json!({"path": "notes.txt", "content": "x\n".repeat(3000)}));
        let context_filling_call =
            ModelStep::call("ls", json!({})).with_reasoning("Bound to the old prefix.").with_usage(5_000_000, 10);
        let model = FakeModel::new([
            long_answer_step("EARLY"),
            write_call,
            context_filling_call,
            ModelStep::text("Finished."),
            ModelStep::text("Later."),
        ]);
        let model = with_summary(model, ModelStep::text("THE SUMMARY"));
        let scratch = model.create_scratch(wire);
        let mut chat = TestChat::new(&scratch, PermissionMode::AcceptEdits);
        chat.run_turn("An early question");
        scratch.write("AGENTS.md", "A rule written meanwhile.");
        chat.run_turn("Keep this request exactly");

        let compacted_request = model.wait_for_turn(3);
        assert!(
            compacted_request.contains_text("THE SUMMARY")
                && compacted_request.contains_text("Keep this request exactly")
                && compacted_request.contains_text("notes.txt")
        );
        assert!(
            !compacted_request.contains_text("EARLY")
                && compacted_request.get_system_prompt().contains("A rule written meanwhile.")
        );
        assert!(
            wire != TestWireFormat::Messages
                || !compacted_request
                    .parse_conversation()
                    .iter()
                    .any(|item| matches!(item, ConversationItem::Reasoning(_)))
        );
        assert_eq!(count_compactions(&chat), 1);

        let transcript = chat.transcript.clone();
        drop(chat);
        let mut resumed_chat = TestChat::open(&scratch, ChatFlags::default(), OpenMode::Latest);
        assert_eq!(resumed_chat.transcript, transcript);
        resumed_chat.run_turn("And now?");
        assert!(model.wait_for_turn(4).parse_conversation().starts_with(&compacted_request.parse_conversation()));
        model.assert_well_formed();
    }
}

#[test]
fn an_overflow_compacts_once_and_a_second_one_ends_the_turn() {
    let steps = [
        long_answer_step("EARLY"),
        ModelStep::context_overflow(),
        long_answer_step("FITS"),
        ModelStep::context_overflow(),
        ModelStep::context_overflow(),
    ];
    let model = with_summary(FakeModel::new(steps), ModelStep::text("THE SUMMARY"));
    let (_scratch, mut chat) = open_chat(&model, PermissionMode::Default);
    chat.run_turn("One");
    chat.run_turn("Two");
    assert!(
        model.wait_for_turn(2).contains_text("THE SUMMARY")
            && model.wait_for_turn(2).get_last_user_text().ends_with("Two")
    );

    chat.send("Three");
    assert!(matches!(chat.wait_for_turn_end(), TurnOutcome::Failed(cause) if cause.contains("does not fit")));
    assert_eq!((count_compactions(&chat), model.list_turns().len()), (2, 5));
}

#[test]
fn oversized_history_is_summarised_in_chunks() {
    let model = FakeModel::new([long_answer_step("FIRST"), long_answer_step("SECOND"), long_answer_step("THIRD")]);
    let model = model.with_auxiliary_handler(|request| {
        if request.body_bytes > 9000 { ModelStep::context_overflow() } else { ModelStep::text("Notes") }
    });
    let (_scratch, mut chat) = open_chat(&model, PermissionMode::Default);
    for message in ["One", "Two", "Three"] {
        chat.run_turn(message);
    }
    chat.send_command(EngineCommand::Compact { focus: String::new() });

    assert_eq!((chat.wait_for_turn_end(), count_compactions(&chat)), (TurnOutcome::Done, 1));
    let accepted_requests: Vec<_> = model
        .list_auxiliary_requests()
        .into_iter()
        .filter(|aside| is_summary_request(aside) && aside.body_bytes <= 9000)
        .collect();
    assert!(
        ["FIRST", "SECOND"].iter().all(|marker| accepted_requests.iter().any(|request| request.contains_text(marker)))
    );
}

#[test]
fn a_failed_or_empty_summary_leaves_the_history_unchanged() {
    for summary in [ModelStep::error(400, "No."), ModelStep::text(" ")] {
        let model = with_summary(FakeModel::new([long_answer_step("EARLY"), ModelStep::text("Still here.")]), summary);
        let (_scratch, mut chat) = open_chat(&model, PermissionMode::Default);
        chat.run_turn("One");
        chat.send_command(EngineCommand::Compact { focus: String::new() });
        assert!(matches!(chat.wait_for_turn_end(), TurnOutcome::Failed(cause) if cause.contains("unchanged")));
        chat.run_turn("Two");
        assert!(model.wait_for_turn(1).contains_text("EARLY"));
    }
}

#[test]
fn a_message_typed_during_compaction_is_delivered_and_stop_cancels_one() {
    let latch = crate::support::model::ReplyLatch::new();
    let model = with_summary(
        FakeModel::new([long_answer_step("EARLY"), ModelStep::text("Read.")]),
        ModelStep::text("Notes").with_start_latch(&latch),
    );
    let (_scratch, mut chat) = open_chat(&model, PermissionMode::Default);
    chat.run_turn("One");
    let start_compaction = |chat: &mut TestChat| {
        chat.send_command(EngineCommand::Compact { focus: "the schema".into() });
        chat.wait_for_event(|event| matches!(event, EngineEvent::Compacting).then_some(()));
    };
    start_compaction(&mut chat);
    chat.send_command(EngineCommand::Stop);
    assert_eq!((chat.wait_for_turn_end(), count_compactions(&chat)), (TurnOutcome::Stopped, 0));

    start_compaction(&mut chat);
    chat.send("Typed meanwhile");
    chat.drain_events();
    latch.release();
    assert_eq!([chat.wait_for_turn_end(), chat.wait_for_turn_end()], [TurnOutcome::Done, TurnOutcome::Done]);
    assert!(model.wait_for_turn(1).get_last_user_text().ends_with("Typed meanwhile"));
    assert!(model.list_auxiliary_requests().last().unwrap().contains_text("the schema"));
}

#[test]
fn a_resumed_chat_is_compacted_only_if_the_window_that_the_server_names_is_nearly_full() {
    for (context_window, expected) in [(1_000_000, 0), (320_000, 1)] {
        let listing = json!({"data": [{"id": "test-model", "context_length": context_window}]});
        let model = FakeModel::new([long_answer_step("EARLY").with_usage(300_000, 10), ModelStep::text("Back.")]);
        let model = with_summary(model.with_get_response("/v1/models", listing), ModelStep::text("THE SUMMARY"));
        let scratch = model.create_scratch(TestWireFormat::Chat);
        TestChat::new(&scratch, PermissionMode::Default).run_turn("One");

        let mut resumed_chat = TestChat::open(&scratch, ChatFlags::default(), OpenMode::Latest);
        resumed_chat.run_turn("Two");
        assert_eq!((count_compactions(&resumed_chat), resumed_chat.status.context_window), (expected, context_window));
    }
}
