//! The access that the engine's tools have to their chat.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::Result;

use crate::engine::session::ChatSession;
use crate::engine::workers::FinishedWorker;
use crate::protocol::WorkerId;
use crate::tools::ToolContext;

/// Exposes only queries until the call is authorized, since a `ChatSession` holds the whole workspace.
#[derive(Clone)]
pub(super) struct SessionHandle(Arc<ChatSession>);

impl SessionHandle {
    pub fn new(session: Arc<ChatSession>) -> Self {
        Self(session)
    }

    pub fn has_asked_question(&self) -> bool {
        self.0.has_asked_question.load(Ordering::Relaxed)
    }

    pub fn load_finished_worker(&self, id: WorkerId) -> Result<FinishedWorker> {
        self.0.workers.load_finished_worker(&self.0, id)
    }

    /// Requires a `ToolContext`, which only an authorized action has.
    pub fn into_session(self, _: &ToolContext) -> Arc<ChatSession> {
        self.0
    }
}
