//! The `ask_user` tool: asks the user at most one question per turn.

use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::session_handle::SessionHandle;
use crate::engine::InteractionMode;
use crate::engine::session::ChatSession;
use crate::protocol::{
    PromptResponse, QuestionOutcome, ToolOutcome, ToolResultDisplay, ToolSpec, UserPrompt, UserQuestion,
};
use crate::text::truncate_first_line;
use crate::tools::{PreparedCall, ReadOnlyContext, Tool, ToolOutput, build_spec, parse_arguments};

const QUESTION_TIMEOUT: Duration = Duration::from_hours(2);

pub(super) struct AskUserTool(pub SessionHandle);

#[derive(Deserialize, JsonSchema)]
struct AskUserArguments {
    question: String,
    options: Vec<String>,
    #[serde(default)]
    multiple: bool,
}

#[async_trait]
impl Tool for AskUserTool {
    fn name(&self) -> &str {
        "ask_user"
    }

    fn get_spec(&self) -> ToolSpec {
        let description = "Ask one question, at a real fork only. 2-4 options, best first; up to 12 if multiple.";
        build_spec::<AskUserArguments>(self.name(), description)
    }

    fn accepts_placeholders(&self) -> bool {
        true
    }

    async fn prepare_call(&self, arguments: Value, _: &ReadOnlyContext) -> Result<PreparedCall> {
        ensure!(
            !self.0.has_asked_question(),
            "You have asked this turn's one question. Go on with your best assumption, and state it."
        );
        let AskUserArguments { question, options, multiple } = parse_arguments(arguments)?;
        let question = UserQuestion { question, options, multiple };
        let (option_count, max_options) = (question.options.len(), if question.multiple { 12 } else { 4 });
        ensure!(
            (2..=max_options).contains(&option_count),
            "Give 2 to {max_options} options, not {option_count}. The user can always type another."
        );
        let has_blank = question.options.iter().chain([&question.question]).any(|text| text.trim().is_empty());
        ensure!(!has_blank, "The question and each option need some text.");
        let session = self.0.clone();
        Ok(PreparedCall::new(truncate_first_line(&question.question, 200), Vec::new(), |context, _| async move {
            let session = session.into_session(&context);
            session.has_asked_question.store(true, Ordering::Relaxed);
            let question_outcome = context.cancel.run_until_cancelled(ask_question(&session, &question)).await;
            let (outcome, content) = match &question_outcome {
                Some(answer) => (ToolOutcome::Done, format_answer(&question, answer)),
                None => (ToolOutcome::Stopped, "The user stopped the turn without answering.".to_owned()),
            };
            let display = ToolResultDisplay::Question {
                question,
                outcome: question_outcome.unwrap_or(QuestionOutcome::Unanswered),
            };
            Ok(ToolOutput { outcome, detail: Some(display), ..content.into() })
        }))
    }
}

async fn ask_question(session: &ChatSession, question: &UserQuestion) -> QuestionOutcome {
    if session.interaction_mode == InteractionMode::Unattended {
        return QuestionOutcome::Unanswered;
    }
    let clock = &session.get_settings().clock;
    let deadline = clock.now() + QUESTION_TIMEOUT;
    let answer = tokio::select! {
        answer = session.prompt_broker.prompt_user(UserPrompt::Question(question.clone())) => answer,
        () = clock.sleep_until(deadline) => return QuestionOutcome::Unanswered,
    };
    match answer {
        PromptResponse::Question(QuestionOutcome::Selected(selection))
            if selection.is_empty() || selection.iter().any(|index| *index >= question.options.len()) =>
        {
            QuestionOutcome::Unanswered
        }
        PromptResponse::Question(outcome) => outcome,
        PromptResponse::Allow(_) | PromptResponse::Decline { .. } => QuestionOutcome::Unanswered,
    }
}

fn format_answer(question: &UserQuestion, outcome: &QuestionOutcome) -> String {
    match outcome {
        QuestionOutcome::Selected(selection) => {
            let selection: Vec<_> = selection.iter().map(|index| question.options[*index].as_str()).collect();
            format!("The user chose: {}", selection.join("; "))
        }
        QuestionOutcome::Typed(text) => format!("The user typed: {text}"),
        QuestionOutcome::Discuss => "The user chose nothing and wants to talk about it. Their message follows.".into(),
        QuestionOutcome::Unanswered => {
            "Nobody answered. Go on with your best assumption, and state it in your reply.".into()
        }
    }
}
