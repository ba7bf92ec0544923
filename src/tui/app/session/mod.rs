//! Opens, switches and closes chats. Each chat has its own engine.

mod connection;
mod open_chat;
mod shutdown;
mod startup;

use std::sync::Arc;
use std::task::Waker;

use anyhow::Result;

pub use connection::SHARE_OPEN_FILE_KEY;

use self::connection::{StartedEngine, start_engine};
use self::open_chat::OpenChat;
use self::shutdown::ShutdownTasks;
use self::startup::{StartupOptions, StartupPhase};
use super::actions::{AppAction, StoreWrite};
use crate::engine::{ConfigPrecedence, OpenMode};
use crate::protocol::{
    ChatNotice, ChatStatus, EngineCommand, EngineEvent, PermissionMode, TranscriptEntry, UserMessage, WorkerStatus,
};
use crate::settings::Settings;
use crate::store::drafts::{DraftSlot, MessageDraft};
use crate::tui::job::{UiJob, UiWaker};
use crate::tui::overlays::{ActiveChat, Overlay, UiAction};

/// The result of opening a chat.
pub enum OpenOutcome {
    Opened(Box<ChatActivation>),
    /// The previous chat stays open. The actions restore any unsent message and report the error.
    Failed(Vec<UiAction>),
}

/// What the other components need to show a chat that has just opened.
pub struct ChatActivation {
    /// The events up to the first status.
    pub initial_events: Vec<EngineEvent>,
    /// Dispatched after `initial_events`.
    pub actions: Vec<UiAction>,
    pub shares_editor_file: bool,
    pub abandoned_draft: Option<(DraftSlot, MessageDraft)>,
    pub should_prompt_for_trust: bool,
}

enum SessionState {
    OpeningFirstChat(StartupOptions),
    Open { chat: Box<OpenChat>, startup: StartupPhase },
}

/// The open chat, and the job that opens the next one. Until the first chat opens, commands are discarded.
pub struct ChatSession {
    settings: Arc<Settings>,
    waker: UiWaker,
    state: SessionState,
    open_job: UiJob<Result<StartedEngine>>,
    actions_after_open: Vec<UiAction>,
    /// Sent once its chat has opened and no overlay remains.
    pending_message: Option<UserMessage>,
    shutdown_tasks: ShutdownTasks,
}

impl ChatSession {
    /// Starts opening the chat that `open_mode` selects, or the chat picker for `None`. `notices` show once it opens.
    pub fn start(
        settings: Arc<Settings>,
        waker: UiWaker,
        open_mode: Option<OpenMode>,
        has_initial_prompt: bool,
        notices: Vec<ChatNotice>,
    ) -> Self {
        let options = StartupOptions { shows_chat_picker: open_mode.is_none(), has_initial_prompt };
        let mut session = Self {
            settings,
            waker,
            state: SessionState::OpeningFirstChat(options),
            open_job: UiJob::default(),
            actions_after_open: Vec::new(),
            pending_message: None,
            shutdown_tasks: ShutdownTasks::default(),
        };
        session.spawn_open_job(open_mode.unwrap_or(OpenMode::New));
        session.actions_after_open.extend(notices.into_iter().map(UiAction::Notice));
        session
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    pub fn waker(&self) -> &UiWaker {
        &self.waker
    }

    /// Returns the open chat, or `None` until the first one has opened.
    pub fn chat(&self) -> Option<&ActiveChat> {
        self.state.get_open_chat().map(OpenChat::state)
    }

    /// Returns the chat's title, or "Otto" if it has none.
    pub fn get_title(&self) -> &str {
        self.chat().and_then(|chat| chat.status.title.as_deref()).unwrap_or("Otto")
    }

    /// Whether the first chat, or a replacement for the open one, is still opening.
    pub fn is_loading(&self) -> bool {
        self.chat().is_none() || self.open_job.is_pending()
    }

    /// Whether a turn, a `!` command or a compaction is running.
    pub fn is_busy(&self) -> bool {
        self.chat().is_some_and(|chat| chat.is_busy)
    }

    /// Whether the chat is busy or a worker is running.
    pub fn is_working(&self) -> bool {
        self.is_busy() || self.iter_running_workers().next().is_some()
    }

    pub fn has_model(&self) -> bool {
        self.chat().is_some_and(|chat| chat.status.model.is_some())
    }

    /// Whether `open_mode` resumes the chat that is already open.
    pub fn is_current_chat(&self, open_mode: &OpenMode) -> bool {
        matches!((open_mode, self.chat()), (OpenMode::Resume(id), Some(chat)) if *id == chat.status.chat_id)
    }

    pub fn iter_running_workers(&self) -> impl DoubleEndedIterator<Item = &WorkerStatus> {
        self.chat().into_iter().flat_map(|chat| chat.workers.values()).filter(|worker| worker.outcome.is_none())
    }

    /// Returns the next permission mode. Each takes effect immediately, so Bypass is skipped while work is running.
    pub fn get_next_mode(&self) -> Option<PermissionMode> {
        let next_index = (self.chat()?.status.mode as usize + 1) % PermissionMode::ALL.len();
        Some(match PermissionMode::ALL[next_index] {
            PermissionMode::BypassPermissions if self.is_working() => PermissionMode::Plan,
            mode => mode,
        })
    }

    /// Returns the action from `create_action`, or a notice of its error. Returns no action until a chat is open.
    pub fn create_actions(&self, create_action: impl FnOnce(&ActiveChat) -> Result<UiAction>) -> Vec<AppAction> {
        let Some(chat) = self.chat() else { return Vec::new() };
        vec![create_action(chat).unwrap_or_else(|error| UiAction::error(&error)).into()]
    }

    pub fn send_command(&mut self, command: EngineCommand) {
        if let Some(chat) = self.state.get_open_chat_mut() {
            chat.send_command(command);
        }
    }

    /// Sends `message`, and marks the chat busy until `finish_turn`.
    pub fn send_message(&mut self, message: UserMessage) {
        if let Some(chat) = self.state.get_open_chat_mut() {
            chat.send_message(message);
        }
    }

    pub fn finish_turn(&mut self) {
        if let Some(chat) = self.state.get_open_chat_mut() {
            chat.finish_turn();
        }
    }

    /// Returns the pending events. If there are none, the next one wakes `waker`. Fails if the engine has exited.
    pub fn poll_events(&mut self, waker: &Waker) -> Result<Vec<EngineEvent>> {
        self.state.get_open_chat_mut().map_or(Ok(Vec::new()), |chat| chat.poll_events(waker))
    }

    /// Updates the open chat's transcript, status and workers for `event`.
    pub fn apply_event(&mut self, event: EngineEvent) {
        if let Some(chat) = self.state.get_open_chat_mut() {
            chat.apply_event(event);
        }
    }

    /// Runs `write` in the background. Errors are only logged, since the engine reports an unwritable store.
    pub fn spawn_store_write(&mut self, write: StoreWrite) {
        let Some(store) = self.chat().map(|chat| chat.services.store.clone()) else { return };
        let write_and_log = move || write(&store).unwrap_or_else(|error| tracing::warn!("{error:#}"));
        self.shutdown_tasks.push(tokio::task::spawn_blocking(write_and_log));
    }

    /// Starts opening the chat that `open_mode` selects, unless it is the current one.
    pub fn switch_chat(&mut self, open_mode: OpenMode) {
        if !self.is_current_chat(&open_mode) {
            self.spawn_open_job(open_mode);
        }
        if let SessionState::Open { startup, .. } = &mut self.state {
            startup.select_chat();
        }
    }

    /// Holds `message` for `send_pending_message`, and starts opening a new chat unless this one is empty.
    pub fn send_in_new_chat(&mut self, message: UserMessage) {
        self.pending_message = Some(message);
        if self.has_messages() {
            self.switch_chat(OpenMode::NewFromChat);
        }
    }

    /// Sends the message that `send_in_new_chat` holds. Without a model, returns the action that makes it a draft.
    pub fn send_pending_message(&mut self) -> Option<UiAction> {
        let message = self.pending_message.take()?;
        if !self.has_model() {
            return Some(UiAction::InsertDraft(message));
        }
        self.send_message(message);
        None
    }

    /// Reloads the settings and restarts the chat's engine with them. Returns a notice if that is not possible.
    pub fn reopen_chat(&mut self) -> Option<UiAction> {
        // Reload first, so that an invalid settings file can be reported in the open chat.
        let settings = match self.settings.reload() {
            Ok(settings) => settings,
            Err(error) => return Some(UiAction::error(&error)),
        };
        let has_messages = self.has_messages();
        let SessionState::Open { chat, startup } = &mut self.state else { return None };
        let status = &chat.state().status;
        let is_stored = status.is_stored;
        if !is_stored && has_messages {
            self.settings = settings;
            return Some(UiAction::warning(
                "This chat is not stored, so it cannot be reopened. /new takes up the change.",
            ));
        }
        if !matches!(startup, StartupPhase::ShowingOverlays(_)) {
            self.actions_after_open.push(UiAction::info("Otto has read its settings, rules and skills again."));
        }
        let open_mode = if is_stored { OpenMode::Resume(status.chat_id.clone()) } else { OpenMode::New };
        let precedence = startup.get_config_precedence();
        let start_new_engine = move || start_engine(settings, open_mode, precedence);
        if is_stored && let Some(channels) = chat.disconnect() {
            self.open_job = self.waker.spawn(async move {
                channels.close().await;
                tokio::task::spawn_blocking(start_new_engine).await?
            });
        } else {
            // An empty chat is not stored, so its mode, model and reasoning commands are replayed.
            self.actions_after_open.extend(chat.config_commands().iter().cloned().map(UiAction::Command));
            self.open_job = self.waker.spawn_blocking(start_new_engine);
        }
        None
    }

    /// Switches to the chat that has finished opening, if any. Fails if it could not open and no engine is running.
    pub fn poll_open_job(&mut self) -> Result<Option<OpenOutcome>> {
        match self.open_job.take_result() {
            Some(Ok(engine)) => Ok(Some(OpenOutcome::Opened(Box::new(self.replace_chat(engine))))),
            Some(Err(error)) if self.state.get_open_chat().is_some_and(OpenChat::is_connected) => {
                self.actions_after_open.clear();
                let mut actions = Vec::from_iter(self.pending_message.take().map(UiAction::InsertDraft));
                actions.push(UiAction::error(&error));
                Ok(Some(OpenOutcome::Failed(actions)))
            }
            Some(Err(error)) => Err(error),
            None => Ok(None),
        }
    }

    /// Returns the overlays that a chat needs once its initial events are applied. The last one shows first.
    pub fn create_startup_overlays(&self, should_prompt_for_trust: bool) -> Vec<Box<dyn Overlay>> {
        match &self.state {
            SessionState::OpeningFirstChat(_) => Vec::new(),
            SessionState::Open { chat, startup } => startup.create_overlays(chat.state(), should_prompt_for_trust),
        }
    }

    /// Ends start-up if a chat is open, and returns whether the initial prompt must now be submitted.
    pub fn finish_startup(&mut self) -> bool {
        match &mut self.state {
            SessionState::OpeningFirstChat(_) => false,
            SessionState::Open { startup, .. } => startup.finish(),
        }
    }

    /// Starts closing the engine, and returns the tasks that must finish before exit.
    pub fn start_shutdown(&mut self) -> ShutdownTasks {
        self.close_engine();
        std::mem::take(&mut self.shutdown_tasks)
    }

    fn has_messages(&self) -> bool {
        let mut entries = self.chat().into_iter().flat_map(|chat| &chat.transcript);
        entries.any(|entry| matches!(**entry, TranscriptEntry::User { .. }))
    }

    /// Opens a chat in a background job. The current chat stays open until that succeeds.
    fn spawn_open_job(&mut self, open_mode: OpenMode) {
        let settings = self.settings.clone();
        let (precedence, should_claim_draft) = match &self.state {
            SessionState::OpeningFirstChat(options) => {
                (ConfigPrecedence::Flags, !options.has_initial_prompt && !settings.flags.no_session)
            }
            SessionState::Open { startup, .. } => (startup.get_config_precedence(), false),
        };
        if matches!(open_mode, OpenMode::Fork(_)) {
            self.actions_after_open = vec![UiAction::info("This is the copy. /resume leads back to the original.")];
        }
        self.open_job = self.waker.spawn_blocking(move || {
            let engine = start_engine(settings, open_mode, precedence)?;
            Ok(if should_claim_draft { engine.claim_draft() } else { engine })
        });
    }

    fn replace_chat(&mut self, engine: StartedEngine) -> ChatActivation {
        let StartedEngine { settings, channels, services, initial_events, shares_editor_file, abandoned_draft } =
            engine;
        self.close_engine();
        let (startup, should_prompt_for_trust) = match &self.state {
            SessionState::OpeningFirstChat(options) => (StartupPhase::ShowingOverlays(*options), true),
            SessionState::Open { startup, .. } => (
                *startup,
                settings.trust.describe_unaccepted_items() != self.settings.trust.describe_unaccepted_items(),
            ),
        };
        self.settings = settings.clone();
        let chat_state = ActiveChat {
            settings,
            services,
            status: ChatStatus::default(),
            transcript: Vec::new(),
            is_busy: false,
            workers: Default::default(),
            worker_entry_count: 0,
            waker: self.waker.clone(),
        };
        self.state = SessionState::Open { chat: Box::new(OpenChat::new(chat_state, channels)), startup };
        let actions = std::mem::take(&mut self.actions_after_open);
        ChatActivation { initial_events, actions, shares_editor_file, abandoned_draft, should_prompt_for_trust }
    }

    fn close_engine(&mut self) {
        if let Some(channels) = self.state.get_open_chat_mut().and_then(OpenChat::disconnect) {
            self.shutdown_tasks.push(tokio::spawn(channels.close()));
        }
    }
}

impl SessionState {
    fn get_open_chat(&self) -> Option<&OpenChat> {
        match self {
            Self::OpeningFirstChat(_) => None,
            Self::Open { chat, .. } => Some(chat),
        }
    }

    fn get_open_chat_mut(&mut self) -> Option<&mut OpenChat> {
        match self {
            Self::OpeningFirstChat(_) => None,
            Self::Open { chat, .. } => Some(chat),
        }
    }
}
