//! Converts user prompts to and from the protocol's `select` dialogs.

use serde_json::{Value, json};

use crate::protocol::{PromptId, PromptResponse, QuestionOutcome, ToolResultDisplay, UserPrompt};

const DECLINE_LABEL: &str = "Decline";

/// Returns the `extension_ui_request` event for `prompt`.
pub(super) fn serialize_prompt(id: PromptId, prompt: &UserPrompt) -> Value {
    let (title, message, options) = match prompt {
        UserPrompt::Question(question) => (question.question.clone(), String::new(), question.options.clone()),
        UserPrompt::Approval(approval) => {
            let worker_prefix = approval.worker_id.map(|id| format!("Worker {id}: ")).unwrap_or_default();
            let preview = match &approval.preview {
                Some(ToolResultDisplay::Diff(diff)) => &diff.hunks,
                Some(ToolResultDisplay::Command(text) | ToolResultDisplay::Text(text)) => text,
                _ => "",
            };
            let options = approval.choices.iter().cloned().chain([DECLINE_LABEL.to_owned()]).collect();
            let message = format!("{}\n\n{preview}", approval.reason).trim_end().to_owned();
            (format!("{worker_prefix}{} {}", approval.tool, approval.title), message, options)
        }
    };
    json!({
        "type": "extension_ui_request",
        "id": id.to_string(),
        "method": "select",
        "title": title,
        "message": message,
        "options": options,
    })
}

/// Any response other than an explicit approval declines.
pub(super) fn parse_response(prompt: &UserPrompt, response: &Value) -> PromptResponse {
    let value = if response["cancelled"] == true { &Value::Null } else { &response["value"] };
    let find_option_index = |options: &[String], value: &Value| options.iter().position(|option| value == option);
    match (prompt, value) {
        (UserPrompt::Approval(_), Value::Null) if response["confirmed"] == true && response["cancelled"] != true => {
            PromptResponse::Allow(0)
        }
        (UserPrompt::Approval(approval), value) => match find_option_index(&approval.choices, value) {
            Some(choice_index) => PromptResponse::Allow(choice_index),
            None => PromptResponse::Decline {
                note: value.as_str().filter(|note| *note != DECLINE_LABEL).map(str::to_owned),
            },
        },
        (UserPrompt::Question(question), Value::String(text)) => {
            PromptResponse::Question(match find_option_index(&question.options, value) {
                Some(index) => QuestionOutcome::Selected(vec![index]),
                None => QuestionOutcome::Typed(text.clone()),
            })
        }
        (UserPrompt::Question(question), Value::Array(values)) if question.multiple => {
            let selected_indices = values.iter().filter_map(|value| find_option_index(&question.options, value));
            PromptResponse::Question(QuestionOutcome::Selected(selected_indices.collect()))
        }
        (UserPrompt::Question(_), _) => PromptResponse::Question(QuestionOutcome::Unanswered),
    }
}
