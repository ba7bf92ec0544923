//! State shared by a chat's threads: services, the event channel to the front end, and mutable chat state.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use serde::Serialize;
use tokio::sync::Notify;
use tokio::sync::mpsc::UnboundedSender;

use super::inbox::ThreadInbox;
use super::prompt_broker::PromptBroker;
use super::prompt_config::PromptConfig;
use super::workers::WorkerPool;
use super::{EngineServices, InteractionMode};
use crate::model::LanguageModel;
use crate::protocol::{
    ChatNotice, ChatStatus, EngineEvent, NoticeLevel, PermissionMode, ReasoningEffort, TokenUsage, TranscriptEntry,
    WorkerId,
};
use crate::settings::Settings;
use crate::store::{ChatLock, ChatState};

/// The store keys of a project's last-used mode, model and reasoning effort.
pub mod remembered {
    pub const MODE: &str = "mode";
    pub const MODEL: &str = "model";
    pub const REASONING: &str = "reasoning";
}

pub(super) struct ChatSession {
    pub id: String,
    pub services: EngineServices,
    pub prompt_config: PromptConfig,
    pub interaction_mode: InteractionMode,
    /// The main thread's inbox; each worker has its own.
    pub inbox: Arc<ThreadInbox>,
    pub prompt_broker: PromptBroker,
    pub workers: WorkerPool,
    /// Whether `ask_user` has been called in this turn.
    pub has_asked_question: AtomicBool,
    /// Wakes the calls that await approval, so that they are evaluated again.
    pub mode_changed: Notify,
    event_sender: UnboundedSender<EngineEvent>,
    state: Mutex<SessionState>,
}

pub(super) struct ChatRecord {
    pub id: String,
    pub title: Option<String>,
    pub state: ChatState,
    /// Held from the moment that the chat is in the store.
    pub lock: Option<ChatLock>,
}

struct SessionState {
    record: ChatRecord,
    model: Option<Arc<dyn LanguageModel>>,
    context_tokens: u64,
    published_status: Option<ChatStatus>,
    /// Whether the last write failed, so that a full disk is reported once.
    has_write_failed: bool,
}

/// Locks `mutex` and ignores poisoning, since a panic in one thread of the chat leaves these values valid.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl ChatSession {
    pub fn new(
        services: EngineServices,
        prompt_config: PromptConfig,
        interaction_mode: InteractionMode,
        event_sender: UnboundedSender<EngineEvent>,
        record: ChatRecord,
        model: Option<Arc<dyn LanguageModel>>,
    ) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            id: record.id.clone(),
            workers: WorkerPool::with_last_id(services.store.find_last_worker_id(&record.id)?),
            prompt_broker: PromptBroker::new(event_sender.clone()),
            inbox: Arc::default(),
            has_asked_question: AtomicBool::new(false),
            mode_changed: Notify::new(),
            state: Mutex::new(SessionState {
                record,
                model,
                context_tokens: 0,
                published_status: None,
                has_write_failed: false,
            }),
            services,
            prompt_config,
            interaction_mode,
            event_sender,
        }))
    }

    pub fn get_settings(&self) -> &Arc<Settings> {
        &self.services.workspace.settings
    }

    /// Sends `event` to the front end, if it is still connected.
    pub fn emit_event(&self, event: EngineEvent) {
        // A front end that has exited has also dropped its command sender, which ends the engine.
        let _ = self.event_sender.send(event);
    }

    /// Emits a redacted notice that is not stored in the transcript.
    pub fn emit_notice(&self, level: NoticeLevel, text: impl Into<String>) {
        let text = self.services.workspace.redactor.redact(&text.into()).into_owned();
        self.emit_event(EngineEvent::Notice(ChatNotice { level, text }));
    }

    /// Returns `None` until a model is set up.
    pub fn get_model(&self) -> Option<Arc<dyn LanguageModel>> {
        lock(&self.state).model.clone()
    }

    pub fn get_reasoning(&self) -> ReasoningEffort {
        lock(&self.state).record.state.reasoning
    }

    pub fn has_title(&self) -> bool {
        lock(&self.state).record.title.is_some()
    }

    /// Sets and saves the permission mode, and re-evaluates the calls that await approval.
    pub fn set_mode(&self, mode: PermissionMode) {
        self.services.permission_engine.set_mode(mode);
        self.mode_changed.notify_waiters();
        self.save_preference(remembered::MODE, &mode);
    }

    /// Sets and saves the model. An interactive chat also makes it the project's last-used model.
    pub fn set_model(&self, model: Arc<dyn LanguageModel>) {
        lock(&self.state).model = Some(model.clone());
        self.save_preference(remembered::MODEL, model.id());
    }

    /// Sets and saves the reasoning effort.
    pub fn set_reasoning(&self, reasoning: ReasoningEffort) {
        lock(&self.state).record.state.reasoning = reasoning;
        self.save_preference(remembered::REASONING, &reasoning);
    }

    fn save_preference(&self, name: &str, value: &impl Serialize) {
        if self.interaction_mode == InteractionMode::Interactive {
            self.check_write(self.services.store.save_value(name, value));
        }
        self.save_state();
    }

    /// Stores `title` and publishes the status.
    pub fn set_title(&self, title: String) {
        lock(&self.state).record.title = Some(title.clone());
        self.check_write(self.services.store.rename_chat(&self.id, &title));
        self.publish_status();
    }

    /// Adds `usage` to the chat's total, without saving it.
    pub fn add_usage(&self, usage: TokenUsage) {
        lock(&self.state).record.state.total_usage += usage;
    }

    /// Records the context size and publishes the status.
    pub fn set_context_tokens(&self, tokens: u64) {
        lock(&self.state).context_tokens = tokens;
        self.publish_status();
    }

    /// Saves the mutable chat state if the chat is in the store, and publishes the status.
    pub fn save_state(&self) {
        let mut state = lock(&self.state);
        let save_result = state
            .record
            .lock
            .is_some()
            .then(|| self.services.store.save_state(&self.id, self.refresh_chat_state(&mut state)));
        drop(state);
        save_result.map(|result| self.check_write(result));
        self.publish_status();
    }

    /// Returns whether `entries` were stored. The first write also creates the chat in the store.
    pub fn store_entries(&self, thread_id: WorkerId, entries: &[Arc<TranscriptEntry>]) -> bool {
        let store = &self.services.store;
        let write_entries = |state: &mut SessionState| {
            let new_lock = state.record.lock.is_none().then(|| store.lock_chat(&self.id)).transpose()?;
            store.append_entries(&self.id, thread_id, entries, self.refresh_chat_state(state))?;
            if new_lock.is_some() {
                state.record.lock = new_lock;
                // The entries are stored, so a failure here must not cause them to be written again.
                state.record.title.as_ref().map(|title| store.rename_chat(&self.id, title));
            }
            Ok(())
        };
        let is_first_write = lock(&self.state).record.lock.is_none();
        let write_result = write_entries(&mut lock(&self.state));
        if is_first_write {
            self.publish_status();
        }
        self.check_write(write_result)
    }

    /// Returns whether `result` is `Ok`. Only the first of consecutive failures is reported to the user.
    pub fn check_write(&self, result: Result<()>) -> bool {
        let had_write_failed = std::mem::replace(&mut lock(&self.state).has_write_failed, result.is_err());
        if let (Err(error), false) = (&result, had_write_failed) {
            self.emit_notice(
                NoticeLevel::Error,
                format!("This chat is not being saved: {error:#}. Otto keeps trying."),
            );
        }
        result.is_ok()
    }

    fn refresh_chat_state<'a>(&self, session_state: &'a mut SessionState) -> &'a ChatState {
        let chat_state = &mut session_state.record.state;
        chat_state.mode = self.services.permission_engine.get_mode();
        chat_state.model = session_state.model.as_ref().map(|model| model.id().clone()).or(chat_state.model.take());
        chat_state.added_directories = self.services.workspace.workspace_roots.list_added_roots();
        chat_state.queued_messages = self.inbox.get_messages();
        chat_state
    }

    /// Emits the chat's status if it has changed since it was last emitted.
    pub fn publish_status(&self) {
        let mut state = lock(&self.state);
        let capabilities = state.model.as_ref().map(|model| model.current_limits());
        let status = ChatStatus {
            chat_id: self.id.clone(),
            is_stored: state.record.lock.is_some() && self.services.store.path().is_some(),
            title: state.record.title.clone(),
            mode: self.services.permission_engine.get_mode(),
            model: state.model.as_ref().map(|model| model.id().clone()),
            reasoning: state.record.state.reasoning,
            accepts_images: capabilities.is_some_and(|capabilities| capabilities.accepts_images),
            context_tokens: state.context_tokens,
            context_window: capabilities.map_or(0, |capabilities| capabilities.context_window),
            total_usage: state.record.state.total_usage,
        };
        if state.published_status.as_ref() != Some(&status) {
            state.published_status = Some(status.clone());
            self.emit_event(EngineEvent::Status(status));
        }
    }

    /// Releases the chat lock, so that another process can open the chat.
    pub fn release_lock(&self) {
        lock(&self.state).record.lock = None;
    }
}
