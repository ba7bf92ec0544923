//! The result of a call that was skipped, refused or declined, or that failed.

use super::thread::TurnAbort;
use crate::protocol::{ToolOutcome, ToolResultDisplay};
use crate::tools::ToolOutput;

pub(super) struct CallError {
    pub outcome: ToolOutcome,
    /// What the model reads.
    pub message: String,
    /// The preview of a declined call. An edit's diff contains file content, so it is stored only if the approval
    /// prompt has shown it.
    pub preview: Option<Box<ToolResultDisplay>>,
}

impl CallError {
    pub fn new(outcome: ToolOutcome, message: impl Into<String>) -> Self {
        Self { outcome, message: message.into(), preview: None }
    }
}

impl From<TurnAbort> for CallError {
    fn from(_: TurnAbort) -> Self {
        Self::new(ToolOutcome::Stopped, "Not run: the user stopped the turn.")
    }
}

impl From<CallError> for ToolOutput {
    fn from(CallError { outcome, message, preview }: CallError) -> Self {
        Self { outcome, detail: preview.map(|preview| *preview), ..message.into() }
    }
}
