//! The `ask_user` tool: answers, limits and expiry.

use std::time::Duration;

use otto::engine::OpenMode;
use otto::protocol::{
    EngineCommand, PermissionMode, PromptResponse, QuestionOutcome, ToolOutcome, ToolResultDisplay, TurnOutcome,
};
use otto::settings::ChatFlags;
use serde_json::{Value, json};

use super::open_chat;
use crate::support::engine::TestChat;
use crate::support::model::{FakeModel, ModelStep, TestWireFormat};

fn question_arguments() -> Value {
    json!({"question": "Which warehouse?", "options": ["Snowflake", "DuckDB", "Postgres"], "multiple": true})
}

fn answer_question(chat: &mut TestChat, outcome: QuestionOutcome) {
    let (prompt_id, _) = chat.wait_for_prompt();
    chat.send_command(EngineCommand::AnswerPrompt { prompt_id, response: PromptResponse::Question(outcome) });
}

#[test]
fn the_answer_reaches_the_model_and_stays_in_the_history() {
    let answers = [
        (QuestionOutcome::Selected(vec![0, 2]), "The user chose: Snowflake; Postgres"),
        (QuestionOutcome::Typed("BigQuery".into()), "The user typed: BigQuery"),
    ];
    for (answer, expected) in answers {
        let model = FakeModel::new([ModelStep::call("ask_user", question_arguments()), ModelStep::text("Good.")]);
        let (scratch, mut chat) = open_chat(&model, PermissionMode::Plan);
        chat.send("Load the orders");
        answer_question(&mut chat, answer.clone());
        assert_eq!(
            (chat.wait_for_turn_end(), model.wait_for_turn(1).get_last_result().as_str()),
            (TurnOutcome::Done, expected)
        );

        drop(chat);
        let detail = TestChat::open(&scratch, ChatFlags::default(), OpenMode::Latest).get_last_result().display;
        assert_eq!(
            detail,
            Some(ToolResultDisplay::Question {
                question: serde_json::from_value(question_arguments()).unwrap(),
                outcome: answer
            })
        );
    }
}

#[test]
fn a_turn_has_one_question_and_the_next_turn_another() {
    let ask_call = || ModelStep::call("ask_user", question_arguments());
    let model =
        FakeModel::new([ask_call(), ask_call(), ModelStep::text("Assuming."), ask_call(), ModelStep::text("Good.")]);
    let (_scratch, mut chat) = open_chat(&model, PermissionMode::Default);
    for _ in 0..2 {
        chat.send("Go");
        answer_question(&mut chat, QuestionOutcome::Selected(vec![0]));
        assert_eq!(chat.wait_for_turn_end(), TurnOutcome::Done);
    }
    assert!(model.wait_for_turn(2).get_last_result().contains("best assumption"));
}

#[test]
fn a_wrong_number_of_options_is_rejected_without_using_up_the_question() {
    let ask_with_options = |option_count: usize, multiple: bool| {
        let options: Vec<_> = (0..option_count).map(|index| index.to_string()).collect();
        ModelStep::call("ask_user", json!({"question": "Which?", "options": options, "multiple": multiple}))
    };
    let model = FakeModel::new([
        ask_with_options(1, false),
        ask_with_options(5, false),
        ask_with_options(13, true),
        ask_with_options(12, true),
        ModelStep::text("Good."),
    ]);
    let (_scratch, mut chat) = open_chat(&model, PermissionMode::Default);
    chat.send("Go");
    answer_question(&mut chat, QuestionOutcome::Selected(vec![11]));
    chat.wait_for_turn_end();
    let outcomes: Vec<_> = chat.list_results().iter().map(|result| result.outcome).collect();
    assert_eq!(outcomes, [ToolOutcome::Failed, ToolOutcome::Failed, ToolOutcome::Failed, ToolOutcome::Done]);
}

#[test]
fn chat_about_this_ends_the_turn_so_that_the_user_can_reply() {
    let model = FakeModel::new([ModelStep::call("ask_user", question_arguments()), ModelStep::text("I see.")]);
    let (_scratch, mut chat) = open_chat(&model, PermissionMode::Default);
    chat.send("Go");
    answer_question(&mut chat, QuestionOutcome::Discuss);
    assert_eq!((chat.wait_for_turn_end(), model.list_turns().len()), (TurnOutcome::Done, 1));
    chat.run_turn("What is the difference?");
    assert_eq!(model.wait_for_turn(1).get_last_user_text(), "What is the difference?");
}

#[test]
fn a_question_can_be_answered_until_it_expires() {
    let model = FakeModel::new([ModelStep::call("ask_user", question_arguments()), ModelStep::text("Good.")]);
    let (_scratch, mut chat) = open_chat(&model, PermissionMode::Default);
    chat.send("Go");
    let (prompt_id, _) = chat.wait_for_prompt();
    chat.settings.clock.advance(Duration::from_mins(110));
    chat.drain_events();
    let response = PromptResponse::Question(QuestionOutcome::Selected(vec![1]));
    chat.send_command(EngineCommand::AnswerPrompt { prompt_id, response });
    assert_eq!(model.wait_for_turn(1).get_last_result(), "The user chose: DuckDB");
}

#[test]
fn a_question_expires_after_two_hours_with_no_invented_answer() {
    let model =
        FakeModel::new([ModelStep::call("ask_user", question_arguments()), ModelStep::text("Assuming DuckDB.")]);
    let (_scratch, mut chat) = open_chat(&model, PermissionMode::Default);
    chat.send("Go");
    chat.wait_for_prompt();
    chat.settings.clock.advance(Duration::from_hours(2));
    assert_eq!(chat.wait_for_turn_end(), TurnOutcome::Done);
    let result = model.wait_for_turn(1).get_last_result();
    assert!(result.starts_with("Nobody answered") && !result.contains("Snowflake"));
    assert!(matches!(
        chat.get_last_result().display,
        Some(ToolResultDisplay::Question { outcome: QuestionOutcome::Unanswered, .. })
    ));
}

#[test]
fn headless_question_is_immediately_unanswered() {
    let model =
        FakeModel::new([ModelStep::call("ask_user", question_arguments()), ModelStep::text("Assuming DuckDB.")]);
    assert_eq!(model.create_scratch(TestWireFormat::Chat).run_otto(&["Go"]).expect_success(), "Assuming DuckDB.\n");
    assert!(model.wait_for_turn(1).get_last_result().starts_with("Nobody answered"));
}
