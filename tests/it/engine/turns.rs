//! The turn loop: tool calls, approvals, steering and cancellation.

use otto::protocol::{
    EngineCommand, EngineEvent, PermissionMode, PromptResponse, ReasoningEffort, StopReason, ToolOutcome,
    TranscriptEntry, TurnOutcome, UserMessage,
};
use serde_json::json;

use super::{open_chat, wait_for_text};
use crate::support::engine::TestChat;
use crate::support::model::{FakeModel, ModelStep, ReplyLatch, TestWireFormat};

fn write_arguments(path: &str) -> serde_json::Value {
    json!({"path": path, "content": "new\n"})
}

fn list_outcomes(chat: &TestChat) -> Vec<ToolOutcome> {
    chat.list_results().iter().map(|result| result.outcome).collect()
}

#[test]
fn each_request_extends_the_one_before_in_every_wire_format() {
    for wire in TestWireFormat::ALL {
        let read_call = ModelStep::call("read", json!({"path": "a.txt"})).with_reasoning("Look first.");
        let model = FakeModel::new([read_call, ModelStep::text("One."), ModelStep::text("Two.")]);
        let scratch = model.create_scratch(wire);
        scratch.write("a.txt", "alpha\n");
        let mut chat = TestChat::new(&scratch, PermissionMode::Default);
        chat.run_turn("Read it");
        chat.send_command(EngineCommand::SetMode(PermissionMode::Plan));
        chat.run_turn("Again");

        model.assert_well_formed();
        for pair in model.list_turns().windows(2) {
            assert_eq!(
                (pair[0].get_system_prompt(), &pair[0].body["tools"]),
                (pair[1].get_system_prompt(), &pair[1].body["tools"])
            );
            assert!(pair[1].parse_conversation().starts_with(&pair[0].parse_conversation()), "{wire:?}");
        }
        assert!(model.wait_for_turn(1).get_last_result().contains("alpha"));
        assert!(
            model.wait_for_turn(2).contains_text("Permission mode: plan")
                && model.wait_for_turn(2).get_last_user_text().ends_with("Again")
        );
    }
}

#[test]
fn steering_is_read_after_the_current_call_and_skips_the_rest() {
    let calls = ModelStep::call("write", write_arguments("first.txt")).and_call("write", write_arguments("second.txt"));
    let model = FakeModel::new([calls, ModelStep::text("Changed course.")]);
    let (scratch, mut chat) = open_chat(&model, PermissionMode::Default);
    chat.send("Write both");
    let (prompt_id, _) = chat.wait_for_prompt();
    chat.send("Leave the second");
    chat.wait_for_event(|event| matches!(event, EngineEvent::QueueChanged(queue) if queue.len() == 1).then_some(()));
    chat.send_command(EngineCommand::AnswerPrompt { prompt_id, response: PromptResponse::Allow(0) });

    assert_eq!(chat.wait_for_turn_end(), TurnOutcome::Done);
    assert_eq!(list_outcomes(&chat), [ToolOutcome::Done, ToolOutcome::Stopped]);
    assert!(!scratch.project.join("second.txt").exists());
    assert_eq!(model.wait_for_turn(1).get_last_user_text(), "Leave the second");
    model.assert_well_formed();
}

#[test]
fn a_message_during_the_last_answer_is_answered_in_the_same_turn_and_follow_ups_come_last() {
    let latch = ReplyLatch::new();
    let model = FakeModel::new([
        ModelStep::text("One.").with_end_latch(&latch),
        ModelStep::text("Two."),
        ModelStep::text("Three."),
    ]);
    let (_scratch, mut chat) = open_chat(&model, PermissionMode::Default);
    chat.send("First");
    wait_for_text(&mut chat);
    chat.send_command(EngineCommand::FollowUp("Afterwards".into()));
    chat.send("Also this");
    chat.drain_events();
    latch.release();

    assert_eq!(chat.wait_for_turn_end(), TurnOutcome::Done);
    assert_eq!([1, 2].map(|turn| model.wait_for_turn(turn).get_last_user_text()), ["Also this", "Afterwards"]);
    let is_turn_start =
        |entry: &&std::sync::Arc<TranscriptEntry>| matches!(***entry, TranscriptEntry::User { turn_id: Some(_), .. });
    assert_eq!(chat.transcript.iter().filter(is_turn_start).count(), 1);
}

#[test]
fn stop_closes_the_stream_returns_unread_messages_and_never_replays_the_partial_answer() {
    let model = FakeModel::new([ModelStep::text("Half a thought").with_stall(), ModelStep::text("Fresh.")]);
    let (_scratch, mut chat) = open_chat(&model, PermissionMode::Default);
    chat.send("Explain");
    wait_for_text(&mut chat);
    let queued_messages = ["one", "two", "three"].map(UserMessage::from);
    for message in &queued_messages {
        chat.send(message.clone());
    }
    chat.send_command(EngineCommand::Stop);

    let turn_result = chat.wait_for_event(|event| match event {
        EngineEvent::TurnFinished { outcome: end, unread_messages: unread } => Some((end.clone(), unread.clone())),
        _ => None,
    });
    assert_eq!(turn_result, (TurnOutcome::Stopped, queued_messages.to_vec()));
    model.wait_for_disconnect(0);
    let TranscriptEntry::Reply(partial_reply) = &**chat.transcript.last().unwrap() else {
        panic!("{:?}", chat.transcript)
    };
    assert_eq!((partial_reply.get_text().as_str(), partial_reply.stop_reason), ("Half a thought", StopReason::Stopped));

    chat.run_turn("Start over");
    let next_request = model.wait_for_turn(1);
    assert!(
        next_request.contains_text("Explain")
            && next_request.contains_text("stopped your last turn")
            && !next_request.contains_text("Half a thought")
    );
}

#[test]
fn stop_cancels_a_retry_delay_an_approval_and_a_command() {
    let cases = [
        (PermissionMode::Default, ModelStep::error(429, "Slow down").with_header("retry-after", "50")),
        (PermissionMode::Default, ModelStep::call("write", write_arguments("a.txt"))),
        (PermissionMode::BypassPermissions, ModelStep::call("bash", json!({"command": "echo begun; sleep 600"}))),
    ];
    for (mode, step) in cases {
        let model = FakeModel::new([step, ModelStep::text("Back.")]);
        let (scratch, mut chat) = open_chat(&model, mode);
        chat.send("Go");
        chat.wait_for_event(|event| {
            matches!(
                event,
                EngineEvent::Retrying { .. } | EngineEvent::PromptOpened { .. } | EngineEvent::Output { .. }
            )
            .then_some(())
        });
        chat.send_command(EngineCommand::Stop);
        assert_eq!(chat.wait_for_turn_end(), TurnOutcome::Stopped);
        assert!(list_outcomes(&chat).iter().all(|outcome| *outcome == ToolOutcome::Stopped));
        assert!(!scratch.project.join("a.txt").exists());
        chat.run_turn("Go on");
        model.assert_well_formed();
    }
}

#[test]
fn declined_call_forwards_the_note_and_skips_later_calls() {
    let calls = ModelStep::call("write", write_arguments("a.txt")).and_call("delete", json!({"path": "b.txt"}));
    let model = FakeModel::new([calls, ModelStep::text("Understood.")]);
    let (scratch, mut chat) = open_chat(&model, PermissionMode::Default);
    scratch.write("b.txt", "kept");
    chat.send("Move it");
    chat.answer_approval(PromptResponse::Decline { note: Some("use another name".into()) });

    assert_eq!(chat.wait_for_turn_end(), TurnOutcome::Done);
    assert_eq!(list_outcomes(&chat), [ToolOutcome::Declined, ToolOutcome::Stopped]);
    assert!(model.wait_for_turn(1).list_results()[0].contains("use another name"));
    assert_eq!(scratch.read("b.txt"), "kept");
}

#[test]
fn mode_change_resolves_the_pending_approval() {
    for (mode, outcome) in
        [(PermissionMode::AcceptEdits, ToolOutcome::Done), (PermissionMode::Plan, ToolOutcome::Refused)]
    {
        let model = FakeModel::new([ModelStep::call("write", write_arguments("a.txt")), ModelStep::text("Done.")]);
        let (scratch, mut chat) = open_chat(&model, PermissionMode::Default);
        chat.send("Write");
        let (prompt_id, _) = chat.wait_for_prompt();
        chat.send_command(EngineCommand::SetMode(mode));
        chat.wait_for_event(|event| matches!(event, EngineEvent::PromptClosed(id) if *id == prompt_id).then_some(()));
        assert_eq!(chat.wait_for_turn_end(), TurnOutcome::Done);
        assert_eq!(
            (chat.get_last_result().outcome, scratch.project.join("a.txt").exists()),
            (outcome, outcome == ToolOutcome::Done)
        );
    }
}

#[test]
fn reads_of_one_reply_all_start_before_any_ends_and_a_write_waits_for_them() {
    let read_arguments = |path: &str| json!({"path": path});
    let calls = ModelStep::call("read", read_arguments("a.txt"))
        .and_call("read", read_arguments("b.txt"))
        .and_call("write", write_arguments("a.txt"));
    let model = FakeModel::new([calls.and_call("read", read_arguments("a.txt")), ModelStep::text("Done.")]);
    let (scratch, mut chat) = open_chat(&model, PermissionMode::AcceptEdits);
    scratch.write("a.txt", "old\n");
    scratch.write("b.txt", "other\n");
    chat.run_turn("Go");

    let order = chat.events.iter().filter_map(|event| match event {
        EngineEvent::ToolStarted { .. } => Some('('),
        EngineEvent::EntryAppended(entry) if matches!(**entry, TranscriptEntry::ToolResult(_)) => Some(')'),
        _ => None,
    });
    assert_eq!(order.collect::<String>(), "(())()()");
    let results = model.wait_for_turn(1).list_results();
    assert!(results[0].contains("old") && results[1].contains("other") && results[3].contains("new"), "{results:?}");
}

#[test]
fn malformed_calls_get_usage_errors_and_empty_arguments_are_an_empty_object() {
    let calls =
        ModelStep::text("").and_raw_call("read", "{\"path\": ").and_raw_call("rm", "{}").and_raw_call("read", "[1]");
    let model = FakeModel::new([calls.and_raw_call("locations", ""), ModelStep::text("Sorry.")]);
    let (_scratch, mut chat) = open_chat(&model, PermissionMode::Default);
    chat.run_turn("Go");

    assert_eq!(
        list_outcomes(&chat),
        [ToolOutcome::Failed, ToolOutcome::Failed, ToolOutcome::Failed, ToolOutcome::Done]
    );
    let results = model.wait_for_turn(1).list_results();
    assert!(results[0].contains("one JSON object") && results[1].contains("You have: read, write"), "{results:?}");
}

#[test]
fn calls_cut_off_by_the_output_limit_never_run_and_three_end_the_turn() {
    let model = FakeModel::from_handler(|request| {
        ModelStep::call("write", write_arguments(&format!("{}.txt", request.body_bytes))).with_length_stop()
    });
    let (scratch, mut chat) = open_chat(&model, PermissionMode::AcceptEdits);
    chat.send("Write");
    assert!(matches!(chat.wait_for_turn_end(), TurnOutcome::Failed(cause) if cause.contains("output limit")));
    assert_eq!((model.list_turns().len(), std::fs::read_dir(&scratch.project).unwrap().count()), (3, 0));
}

#[test]
fn repeated_failure_pauses_the_turn_but_polling_does_not() {
    let model = FakeModel::new(vec![ModelStep::call("ls", json!({})); 10]);
    model.push_steps(vec![ModelStep::call("read", json!({"path": "missing.txt"})); 10]);
    let (_scratch, mut chat) = open_chat(&model, PermissionMode::Default);
    chat.send("Go");
    assert!(matches!(chat.wait_for_turn_end(), TurnOutcome::Failed(cause) if cause.starts_with("Paused")));
    assert_eq!(model.list_turns().len(), 14);
}

#[test]
fn model_and_reasoning_cannot_change_during_a_turn() {
    let model = FakeModel::new([ModelStep::text("Thinking").with_stall()]);
    let (_scratch, mut chat) = open_chat(&model, PermissionMode::Default);
    chat.send("Go");
    wait_for_text(&mut chat);
    chat.send_command(EngineCommand::SetReasoning(ReasoningEffort::High));
    chat.drain_events();
    assert!(chat.format_notices().contains("cannot change during a turn"));
    assert_eq!(chat.status.reasoning, ReasoningEffort::Default);
}

#[test]
fn users_command_needs_no_approval_and_a_private_one_is_hidden_from_the_model() {
    let model = FakeModel::new([ModelStep::text("Seen.")]);
    let (_scratch, mut chat) = open_chat(&model, PermissionMode::Plan);
    for (command, private) in [("echo shared-$((6*7))", false), ("echo private-$((6*7))", true)] {
        chat.send_command(EngineCommand::Shell { command: command.into(), is_private: private });
        assert_eq!(chat.wait_for_turn_end(), TurnOutcome::Done);
    }
    chat.run_turn("What did I run?");
    assert!(model.wait_for_turn(0).contains_text("shared-42") && !model.wait_for_turn(0).contains_text("private-"));
}

#[test]
fn with_no_model_the_message_comes_back_and_no_chat_is_stored() {
    let scratch = crate::support::scratch::ScratchEnvironment::new();
    let mut chat = TestChat::new(&scratch, PermissionMode::Default);
    chat.send("Hello");
    let unread = chat.wait_for_event(|event| {
        if let EngineEvent::TurnFinished { unread_messages: unread, .. } = event { Some(unread.clone()) } else { None }
    });
    assert_eq!(unread, [UserMessage::from("Hello")]);
    assert!(chat.format_notices().contains("/setup") && !chat.status.is_stored);
}

#[test]
fn the_calls_of_a_refused_reply_are_not_run_and_the_turn_ends() {
    let refused_step = ModelStep::call("write", json!({"path": "half.txt", "content": "x"})).with_refusal();
    let model = FakeModel::new([refused_step, ModelStep::text("Later.")]);
    let (scratch, mut chat) = open_chat(&model, PermissionMode::AcceptEdits);
    chat.run_turn("Go");
    assert_eq!((scratch.project.join("half.txt").exists(), model.list_turns().len()), (false, 1));
    chat.run_turn("Again");
    assert!(model.wait_for_turn(1).get_last_result().starts_with("Not run"));
    model.assert_well_formed();
}
