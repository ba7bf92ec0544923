//! The chat view's coordinator.
//!
//! Each component owns its state. It may read another component, but returns an `AppAction` for any change outside
//! itself. `App` passes input and engine events to the components, and applies their actions in order. It has no access
//! to the terminal, and queues a `TerminalRequest` for each terminal operation.

mod actions;
mod buttons;
mod card_queue;
mod composer_pane;
mod input;
mod input_queue;
mod layout;
mod overlay_stack;
mod session;
mod status_rows;
mod transcript_pane;

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use anyhow::Result;
use ratatui::layout::Rect;
use ratatui::text::Line;

pub use actions::TerminalRequest;

use self::actions::AppAction;
use self::buttons::ButtonMap;
use self::card_queue::CardQueue;
use self::composer_pane::ComposerPane;
use self::input_queue::InputQueue;
use self::layout::ScreenLayout;
use self::overlay_stack::OverlayStack;
use self::session::{ChatActivation, ChatSession, OpenOutcome};
use self::status_rows::StatusRows;
use self::transcript_pane::TranscriptPane;
use super::canvas::Canvas;
use super::clipboard;
use super::input::InputEvent;
use super::job::UiWaker;
use super::overlays::UiAction;
use super::status::NoticeList;
use super::terminal::DisplayMode;
use crate::engine::OpenMode;
use crate::protocol::{ChatNotice, EngineEvent, UserMessage};
use crate::settings::Settings;
use crate::text::{format_count, sanitize_text};

/// The chat view.
pub struct App {
    display_mode: DisplayMode,
    now: Instant,
    requests: VecDeque<TerminalRequest>,
    quit_confirmation_deadline: Option<Instant>,

    session: ChatSession,
    input_queue: InputQueue,
    transcript: TranscriptPane,
    status: StatusRows,
    notices: NoticeList,
    cards: CardQueue,
    composer: ComposerPane,
    overlays: OverlayStack,
    buttons: ButtonMap,
}

impl App {
    /// Starts opening the chat that `open_mode` selects, or the chat picker for `None`. Once the chat has opened,
    /// `notices` show and `initial_prompt` is submitted as if typed.
    pub fn new(
        settings: Arc<Settings>,
        waker: UiWaker,
        display_mode: DisplayMode,
        open_mode: Option<OpenMode>,
        initial_prompt: Option<UserMessage>,
        notices: Vec<ChatNotice>,
    ) -> Self {
        let has_initial_prompt = initial_prompt.is_some();
        let mut composer = ComposerPane::default();
        if let Some(prompt) = initial_prompt {
            composer.restore_message(prompt);
        }
        Self {
            display_mode,
            now: Instant::now(),
            requests: VecDeque::new(),
            quit_confirmation_deadline: None,
            session: ChatSession::start(settings, waker, open_mode, has_initial_prompt, notices),
            input_queue: InputQueue::default(),
            transcript: TranscriptPane::new(display_mode),
            status: StatusRows::new(display_mode),
            notices: NoticeList::default(),
            cards: CardQueue::default(),
            composer,
            overlays: OverlayStack::default(),
            buttons: ButtonMap::default(),
        }
    }

    /// Returns the chat's title, or "Otto" if it has none.
    pub fn get_title(&self) -> &str {
        self.session.get_title()
    }

    /// Removes and returns the oldest queued request.
    pub fn pop_request(&mut self) -> Option<TerminalRequest> {
        self.requests.pop_front()
    }

    /// Returns when the screen next needs a timed redraw, or `None` if it is idle.
    pub fn next_deadline(&self) -> Option<Instant> {
        let spinner_deadline = self.status.next_redraw_time(self.now).filter(|_| self.cards.is_empty());
        [spinner_deadline, self.cards.next_focus_change(), self.notices.next_expiry()].into_iter().flatten().min()
    }

    /// Applies pending engine events and returns whether there were any. If there were none, the next one wakes
    /// `waker`.
    pub fn poll_engine_events(&mut self, waker: &Waker, now: Instant) -> Result<bool> {
        self.now = now;
        let events = self.session.poll_events(waker)?;
        if events.is_empty() {
            return Ok(false);
        }
        for event in events {
            self.apply_event(event);
        }
        self.transcript.flush_stream();
        Ok(true)
    }

    /// Applies the results of background jobs and handles deferred input. An error is fatal to the view.
    pub fn update(&mut self, now: Instant) -> Result<()> {
        self.now = now;
        self.notices.expire(now);
        self.cards.expire_typing(now);
        match self.session.poll_open_job()? {
            Some(OpenOutcome::Opened(activation)) => self.activate_chat(*activation),
            Some(OpenOutcome::Failed(actions)) => self.dispatch_actions(actions),
            None => {}
        }
        let job_actions = self.composer.poll_jobs(&self.session);
        self.dispatch_actions(job_actions);
        let editor_actions = self.composer.poll_editor_requests();
        self.dispatch_actions(editor_actions);
        self.update_menu_and_overlays();
        self.process_input_queue();
        if !self.session.is_loading() && self.overlays.is_empty() {
            self.send_pending_messages();
        }
        Ok(())
    }

    /// Draws one frame, and records its buttons for hit testing.
    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, now: Instant) {
        self.now = now;
        let layout = ScreenLayout {
            display_mode: self.display_mode,
            now,
            session: &self.session,
            notices: &self.notices,
            transcript: &mut self.transcript,
            status: &mut self.status,
            cards: &mut self.cards,
            composer: &mut self.composer,
            overlays: &mut self.overlays,
            buttons: &mut self.buttons,
        };
        layout.draw(canvas, area);
    }

    /// Renders the committed cells that plain mode has not printed, and marks them as printed.
    pub fn take_unprinted_rows(&mut self, width: usize) -> Vec<Line<'static>> {
        self.transcript.take_unprinted_rows(width)
    }

    /// Renders the unprinted transcript and the resume command, which remain in the terminal after exit.
    pub fn render_exit_transcript(&self, width: usize) -> Vec<Line<'static>> {
        self.transcript.render_exit_rows(&self.session, width)
    }

    /// Replaces the composer's text with the result of editing it in `$VISUAL` or `$EDITOR`. Blocks.
    pub fn edit_externally(&mut self) {
        if let Err(error) = self.composer.edit_externally(self.session.settings()) {
            self.dispatch_action(UiAction::error(&error));
        }
    }

    /// Queues the composer's draft for writing if it has changed.
    pub fn save_draft(&mut self) {
        if let Some(chat) = self.session.chat() {
            self.composer.save_draft(chat);
        }
    }

    /// Blocks until the engine has stored the chat and ended its processes.
    pub fn shut_down(mut self) {
        self.save_draft();
        // Held until the engine has stored its queue and released the chat.
        let _draft_slot = self.composer.finish_autosave();
        let shutdown_tasks = self.session.start_shutdown();
        drop(self);
        shutdown_tasks.wait_for_completion();
    }

    /// Applies `action` to the view, or forwards it to the engine or the terminal.
    pub fn dispatch_action(&mut self, action: UiAction) {
        match action {
            UiAction::Close => self.overlays.close_top(),
            UiAction::Open(overlay) => self.overlays.push(overlay),
            UiAction::Command(command) => self.session.send_command(command),
            UiAction::InsertDraft(message) => self.composer.restore_message(message),
            UiAction::Notice(notice) => self.notices.add(notice, self.now),
            UiAction::Copy(text) => self.copy_to_clipboard(&text),
            UiAction::RunInTerminal(callback) => self.requests.push_back(TerminalRequest::RunInTerminal(callback)),
            UiAction::SendInNewChat(message) => {
                self.overlays.clear();
                if self.check_can_leave_chat() {
                    self.session.send_in_new_chat(message);
                } else {
                    self.composer.restore_message(message);
                }
            }
            UiAction::ReopenChat => {
                if self.check_can_leave_chat() {
                    self.overlays.clear();
                    let notice = self.session.reopen_chat();
                    self.dispatch_actions(notice);
                }
            }
            UiAction::SwitchChat(open_mode) => {
                if self.session.is_current_chat(&open_mode) || self.check_can_leave_chat() {
                    self.overlays.clear();
                    self.session.switch_chat(open_mode);
                }
            }
        }
    }

    fn dispatch_actions(&mut self, actions: impl IntoIterator<Item: Into<AppAction>>) {
        for action in actions {
            match action.into() {
                AppAction::Ui(action) => self.dispatch_action(action),
                AppAction::Terminal(request) => self.requests.push_back(request),
                AppAction::SendMessage(message) => self.session.send_message(message),
                AppAction::RecordSubmission => {
                    self.cards.record_submission(self.session.is_busy());
                    self.transcript.scroll_to_end();
                }
                AppAction::WriteStore(write) => self.session.spawn_store_write(write),
                AppAction::FocusComposer => self.cards.focus_composer(),
                AppAction::ScrollToEnd => self.transcript.scroll_to_end(),
                AppAction::StartSearch(query) => {
                    if let Some(notice) = self.transcript.start_search() {
                        self.dispatch_action(notice);
                    }
                    self.transcript.handle_search_input(&InputEvent::Paste(query));
                }
            }
        }
    }

    fn apply_event(&mut self, event: EngineEvent) {
        self.transcript.apply_event(&event, self.session.settings());
        self.requests.extend(self.status.apply_event(&event, self.session.get_title(), self.now));
        match event {
            EngineEvent::TurnFinished { unread_messages, .. } => {
                self.session.finish_turn();
                for message in unread_messages.into_iter().rev() {
                    self.composer.restore_message(message);
                }
            }
            EngineEvent::QueueChanged(messages) => self.status.set_queued_messages(messages),
            EngineEvent::PromptOpened { id, prompt } => self.requests.push_back(self.cards.open_card(id, &prompt)),
            EngineEvent::PromptClosed(id) => self.cards.close_card(id),
            EngineEvent::Notice(notice) => self.notices.add(notice, self.now),
            EngineEvent::Transcript(_)
            | EngineEvent::EntryAppended(_)
            | EngineEvent::Status(_)
            | EngineEvent::TurnStarted
            | EngineEvent::Worker(_)
            | EngineEvent::WorkerAppended { .. } => self.session.apply_event(event),
            EngineEvent::ReplyStarted
            | EngineEvent::Delta(_)
            | EngineEvent::Retrying { .. }
            | EngineEvent::Compacting
            | EngineEvent::ToolStarted { .. }
            | EngineEvent::ShellStarted { .. }
            | EngineEvent::Output { .. }
            | EngineEvent::HookRequested { .. } => {}
        }
    }

    /// Resets the components for the chat that has just opened.
    fn activate_chat(&mut self, activation: ChatActivation) {
        self.composer.connect_chat(&self.session, activation.shares_editor_file);
        self.cards.clear();
        self.status.reset_turn();
        self.notices.clear();
        for event in activation.initial_events {
            self.apply_event(event);
        }
        self.dispatch_actions(activation.actions);
        // A message that was typed ahead must not be sent with a draft that the user has not seen.
        let abandoned_draft = activation.abandoned_draft.filter(|_| self.input_queue.is_empty());
        let notice = self.composer.start_autosave(self.session.settings(), abandoned_draft);
        self.dispatch_actions(notice);
        self.status.watch_airflow(&self.session);
        for overlay in self.session.create_startup_overlays(activation.should_prompt_for_trust) {
            self.overlays.push(overlay);
        }
        // Run the event loop again, so that it registers its waker with the new event channel.
        self.session.waker().wake();
    }

    /// Updates the menu, then the topmost overlay for as long as its actions open or close an overlay.
    fn update_menu_and_overlays(&mut self) {
        self.composer.update_menu(&self.session, self.now);
        loop {
            let actions = self.overlays.update_top(&self.session);
            let is_top_changed = actions.iter().any(|action| matches!(action, UiAction::Open(_) | UiAction::Close));
            self.dispatch_actions(actions);
            if !is_top_changed {
                break;
            }
        }
    }

    /// Ends start-up, and sends the messages that were waiting for an open chat with no overlay.
    fn send_pending_messages(&mut self) {
        let should_submit_prompt = self.session.finish_startup();
        if should_submit_prompt && self.session.has_model() {
            let actions = self.submit_composer();
            self.dispatch_actions(actions);
        }
        let restore_action = self.session.send_pending_message();
        self.dispatch_actions(restore_action);
    }

    /// Returns false, and shows a warning, while a turn or a worker is running.
    fn check_can_leave_chat(&mut self) -> bool {
        let is_working = self.session.is_working();
        if is_working {
            self.dispatch_action(UiAction::warning(
                "Otto is still working in this chat. Wait for it, or stop it with Esc.",
            ));
        }
        !is_working
    }

    /// Sets both the terminal's clipboard and the desktop's, since either may be unavailable.
    fn copy_to_clipboard(&mut self, text: &str) {
        let text = sanitize_text(text).into_owned();
        self.dispatch_action(UiAction::info(format!("Copied {}.", format_count(text.lines().count(), "line"))));
        self.requests.push_back(TerminalRequest::Copy(text.clone()));
        tokio::task::spawn_blocking(|| clipboard::with_clipboard(|clipboard| clipboard.set_text(text)));
    }
}
