//! Requests that wait for a response from the front end: user prompts and hooks.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;

use super::session::lock;
use crate::protocol::{EngineEvent, HookDecision, PromptId, PromptResponse, ToolCall, UserPrompt};
use crate::settings::matches_tool_pattern;

pub(super) struct PromptBroker {
    event_sender: UnboundedSender<EngineEvent>,
    last_id: AtomicU64,
    pending_prompts: Mutex<HashMap<PromptId, oneshot::Sender<PromptResponse>>>,
    pending_hooks: Mutex<HashMap<PromptId, oneshot::Sender<HookDecision>>>,
    hooked_tools: Mutex<Vec<String>>,
}

/// Closes the prompt on drop, including when its future is cancelled.
struct PromptGuard<'a>(&'a PromptBroker, PromptId);

impl Drop for PromptGuard<'_> {
    fn drop(&mut self) {
        lock(&self.0.pending_prompts).remove(&self.1);
        let _ = self.0.event_sender.send(EngineEvent::PromptClosed(self.1));
    }
}

impl PromptBroker {
    pub fn new(event_sender: UnboundedSender<EngineEvent>) -> Self {
        let (pending_prompts, pending_hooks, hooked_tools) = Default::default();
        Self { event_sender, last_id: AtomicU64::new(0), pending_prompts, pending_hooks, hooked_tools }
    }

    /// Shows `prompt` and waits for the response. A dropped sender counts as a decline.
    pub async fn prompt_user(&self, prompt: UserPrompt) -> PromptResponse {
        let (id, receiver) = self.register_request(&self.pending_prompts);
        let _guard = PromptGuard(self, id);
        let _ = self.event_sender.send(EngineEvent::PromptOpened { id, prompt });
        receiver.await.unwrap_or(PromptResponse::Decline { note: None })
    }

    /// Completes the pending prompt `id`. An unknown `id` is ignored.
    pub fn answer_prompt(&self, id: PromptId, response: PromptResponse) {
        lock(&self.pending_prompts).remove(&id).map(|sender| sender.send(response));
    }

    /// Replaces the patterns of the tools whose calls go to the front end's hook.
    pub fn register_hooks(&self, tools: Vec<String>) {
        *lock(&self.hooked_tools) = tools;
    }

    /// Returns whether a registered hook pattern matches `tool`.
    pub fn is_hooked(&self, tool: &str) -> bool {
        lock(&self.hooked_tools).iter().any(|pattern| matches_tool_pattern(pattern, tool))
    }

    /// Sends `call` to the front end's hook and waits for its decision.
    pub async fn request_hook_decision(&self, call: &ToolCall) -> HookDecision {
        let (id, receiver) = self.register_request(&self.pending_hooks);
        let _ = self.event_sender.send(EngineEvent::HookRequested { id, call: call.clone() });
        receiver.await.unwrap_or_else(|_| HookDecision::Deny("the hook gave no answer".into()))
    }

    /// Completes the pending hook request `id`. An unknown `id` is ignored.
    pub fn answer_hook(&self, id: PromptId, decision: HookDecision) {
        lock(&self.pending_hooks).remove(&id).map(|sender| sender.send(decision));
    }

    fn register_request<T>(
        &self,
        senders: &Mutex<HashMap<PromptId, oneshot::Sender<T>>>,
    ) -> (PromptId, oneshot::Receiver<T>) {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let (sender, receiver) = oneshot::channel();
        lock(senders).insert(id, sender);
        (id, receiver)
    }
}
