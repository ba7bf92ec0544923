//! Prompts that the engine shows to the user as cards (approvals and questions), and the user's responses.

use serde::{Deserialize, Serialize};

use super::{ToolResultDisplay, WorkerId};

pub type PromptId = u64;

#[derive(Clone, Debug, PartialEq)]
pub enum UserPrompt {
    Approval(ApprovalPrompt),
    Question(UserQuestion),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ApprovalPrompt {
    pub tool: String,
    pub title: String,
    /// Why approval is required.
    pub reason: String,
    pub preview: Option<ToolResultDisplay>,
    /// The approval options; the first allows this call once. Declining is always possible and is not listed.
    pub choices: Vec<String>,
    pub worker_id: Option<WorkerId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UserQuestion {
    pub question: String,
    pub options: Vec<String>,
    #[serde(default)]
    pub multiple: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QuestionOutcome {
    /// Indexes into the options.
    #[serde(rename = "chose")]
    Selected(Vec<usize>),
    Typed(String),
    /// "Chat about this": the reply comes as an ordinary message.
    Discuss,
    /// The question expired, or the chat is non-interactive.
    Unanswered,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PromptResponse {
    /// An index into the approval's choices.
    Allow(usize),
    Decline {
        note: Option<String>,
    },
    Question(QuestionOutcome),
}
