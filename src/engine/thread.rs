//! A transcript and the state needed to extend it. The chat is one thread, and each worker is another.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::inbox::ThreadInbox;
use super::redaction::LiveOutputRedactor;
use super::session::ChatSession;
use super::tools::ToolRegistry;
use super::{InteractionMode, history};
use crate::protocol::{
    ChatNotice, EngineEvent, NoticeLevel, TokenUsage, ToolOutcome, ToolResult, ToolResultDisplay, TranscriptEntry,
    WorkerId, WorkerReport,
};
use crate::store::{MAIN_THREAD, PromptPrefix};
use crate::tools::ToolContext;
use crate::vault::ChangeOrigin;

pub(super) struct AgentThread {
    pub session: Arc<ChatSession>,
    pub id: WorkerId,
    pub entries: Vec<Arc<TranscriptEntry>>,
    /// Built for the first request, and again after compaction.
    pub prefix: Option<PromptPrefix>,
    pub tool_registry: ToolRegistry,
    pub inbox: Arc<ThreadInbox>,
    /// Replaced for each turn.
    pub cancel_token: CancellationToken,
    pub turn_id: String,
    /// The environment description last sent to the model. Empty when the full context must be sent again.
    pub sent_context: String,
    /// Whether a worker has read untrusted content.
    pub has_untrusted_content: bool,
    /// How many entries are in the store.
    saved_count: usize,
}

/// Why a turn ends before the model has finished.
pub(super) enum TurnAbort {
    Stopped,
    Failed(String),
}

impl AgentThread {
    /// Creates the chat's main thread from its stored `entries`.
    pub fn new_main(
        session: Arc<ChatSession>,
        entries: Vec<Arc<TranscriptEntry>>,
        prefix: Option<PromptPrefix>,
    ) -> Self {
        let (tool_registry, inbox) = (ToolRegistry::for_chat(&session), session.inbox.clone());
        session.services.workspace.observed_files.load_transcript(&entries);
        Self { saved_count: entries.len(), entries, prefix, ..Self::new(session, MAIN_THREAD, tool_registry, inbox) }
    }

    pub fn new(session: Arc<ChatSession>, id: WorkerId, tool_registry: ToolRegistry, inbox: Arc<ThreadInbox>) -> Self {
        let (entries, cancel_token, turn_id, sent_context) = Default::default();
        Self {
            session,
            id,
            entries,
            prefix: None,
            tool_registry,
            inbox,
            cancel_token,
            turn_id,
            sent_context,
            has_untrusted_content: false,
            saved_count: 0,
        }
    }

    pub fn is_worker(&self) -> bool {
        self.id != MAIN_THREAD
    }

    /// Emits `event` for the main thread only; a worker's progress is reported through its status.
    pub fn emit_event(&self, event: EngineEvent) {
        if !self.is_worker() {
            self.session.emit_event(event);
        }
    }

    /// Redacts `entry`, stores it and emits it. If storing fails, it is retried with the next entry.
    pub fn append_entry(&mut self, mut entry: TranscriptEntry) -> Arc<TranscriptEntry> {
        self.redact_entry(&mut entry);
        if !self.is_worker() {
            self.session.services.workspace.observed_files.record_entry(&entry);
        }
        let entry = Arc::new(entry);
        self.entries.push(entry.clone());
        self.flush_entries();
        if self.is_worker() {
            self.session.workers.record_step(&self.session, self.id, &entry);
        } else {
            self.session.emit_event(EngineEvent::EntryAppended(entry.clone()));
        }
        entry
    }

    /// Stores the entries after `saved_count`.
    pub fn flush_entries(&mut self) {
        let unsaved_entries = &self.entries[self.saved_count..];
        // A chat that contains only notices is not stored.
        let should_store =
            unsaved_entries.iter().any(|entry| self.saved_count > 0 || !matches!(**entry, TranscriptEntry::Notice(_)));
        if should_store && self.session.store_entries(self.id, unsaved_entries) {
            self.saved_count = self.entries.len();
        }
    }

    /// Appends a notice, which is stored and displayed but never sent to the model.
    pub fn append_notice(&mut self, level: NoticeLevel, text: impl Into<String>) {
        self.append_entry(TranscriptEntry::Notice(ChatNotice { level, text: text.into() }));
    }

    /// Sets the prompt prefix, and stores it for the main thread.
    pub fn set_prefix(&mut self, prefix: PromptPrefix) {
        if !self.is_worker() {
            self.session.check_write(self.session.services.store.save_prefix(&self.session.id, &prefix));
        }
        self.prefix = Some(prefix);
    }

    /// Removes the entries from `entry_index` on, in memory and in the store.
    pub fn rewind_to(&mut self, entry_index: usize) -> anyhow::Result<()> {
        self.session.services.store.rewind_transcript(&self.session.id, entry_index)?;
        self.entries.truncate(entry_index);
        self.saved_count = self.saved_count.min(entry_index);
        self.session.services.workspace.observed_files.load_transcript(&self.entries);
        self.sent_context.clear();
        if let Some(prefix) = self.prefix.take() {
            self.set_prefix(PromptPrefix { start_index: prefix.start_index.min(entry_index), ..prefix });
        }
        self.session.emit_event(EngineEvent::Transcript(self.entries.clone()));
        self.publish_context_tokens();
        Ok(())
    }

    /// Estimates the tokens of the next request.
    pub fn estimate_context_tokens(&self) -> u64 {
        history::estimate_request_tokens(&self.entries, self.prefix.as_ref())
    }

    /// Publishes the status, with the context size if this is the main thread.
    pub fn publish_context_tokens(&self) {
        if self.is_worker() {
            self.session.publish_status()
        } else {
            self.session.set_context_tokens(self.estimate_context_tokens())
        }
    }

    /// Builds the context of one tool call. `call_id` is `None` for a `!` command.
    pub fn make_tool_context(&self, call_id: Option<String>, accepts_images: bool) -> ToolContext {
        let session = (!self.is_worker()).then(|| Arc::downgrade(&self.session));
        let live_redactor = LiveOutputRedactor::new(self.session.services.workspace.clone());
        ToolContext {
            workspace: self.session.services.workspace.clone(),
            origin: ChangeOrigin { chat: self.session.id.clone(), turn: self.turn_id.clone() },
            accepts_images,
            cancel: self.cancel_token.clone(),
            emit_live_output: Arc::new(move |text| {
                if let Some(session) = session.as_ref().and_then(std::sync::Weak::upgrade) {
                    // Live output is neither stored nor sent to the model, but a program may log the events.
                    let text = if session.interaction_mode == InteractionMode::Interactive {
                        text
                    } else {
                        live_redactor.redact_chunk(&text)
                    };
                    if !text.is_empty() {
                        session.emit_event(EngineEvent::Output { call_id: call_id.clone(), text });
                    }
                }
            }),
            is_disclosed: false,
        }
    }

    /// Awaits `future`, or returns `TurnAbort::Stopped` once the turn is cancelled.
    pub async fn run_cancellable<T>(&self, future: impl Future<Output = T>) -> Result<T, TurnAbort> {
        tokio::select! {
            biased;
            () = self.cancel_token.cancelled() => Err(TurnAbort::Stopped),
            output = future => Ok(output),
        }
    }

    /// Appends a stopped result for each call and worker that a killed process left unfinished. None is run again.
    pub fn finalize_interrupted_work(&mut self) {
        let mut unanswered_calls = Vec::new();
        let mut unreported_workers = BTreeMap::new();
        for entry in &self.entries {
            match &**entry {
                TranscriptEntry::Reply(reply) => unanswered_calls = reply.iter_tool_calls().collect(),
                TranscriptEntry::ToolResult(result) => {
                    unanswered_calls.retain(|call| call.id != result.call_id);
                    if let Some(ToolResultDisplay::Worker(id)) = result.display {
                        unreported_workers.insert(id, &result.title);
                    }
                }
                TranscriptEntry::Worker(report) => drop(unreported_workers.remove(&report.id)),
                _ => {}
            }
        }
        let results = unanswered_calls.into_iter().map(|call| {
            TranscriptEntry::ToolResult(ToolResult {
                call_id: call.id.clone(),
                tool: call.name.clone(),
                title: super::calls::make_fallback_title(call),
                content: history::INTERRUPTED_MESSAGE.to_owned(),
                outcome: ToolOutcome::Stopped,
                ..ToolResult::default()
            })
        });
        let reports = unreported_workers.into_iter().map(|(id, task)| {
            let (task, content) = (task.clone(), "Otto closed before this worker had finished.".to_owned());
            let (outcome, usage) = (ToolOutcome::Stopped, TokenUsage::default());
            TranscriptEntry::Worker(WorkerReport { id, task, outcome, content, usage, is_untrusted: false })
        });
        for final_entry in results.chain(reports).collect::<Vec<_>>() {
            self.append_entry(final_entry);
        }
    }
}
