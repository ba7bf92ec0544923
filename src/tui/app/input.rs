//! Routes each key and click to the first of these that handles it: overlay, search, menu, card, transcript, composer.

use std::time::{Duration, Instant};

use super::App;
use super::actions::{AppAction, TerminalRequest};
use super::input_queue::PendingWork;
use crate::protocol::EngineCommand;
use crate::tui::input::InputEvent;
use crate::tui::menu::MenuOutcome;
use crate::tui::overlays::UiAction;
use crate::tui::slash;

const QUIT_CONFIRMATION_TIMEOUT: Duration = Duration::from_secs(3);

impl App {
    /// Handles `inputs`, which arrived in one read.
    pub fn handle_inputs(&mut self, inputs: Vec<InputEvent>, now: Instant) {
        self.now = now;
        if inputs.is_empty() {
            return;
        }
        // A batch of text is meant for the composer, even if it starts with a digit that would select a card's option.
        let has_letters =
            inputs.iter().any(|input| matches!(input, InputEvent::Char(c) if !c.is_ascii_digit() && *c != ' '));
        if has_letters && matches!(inputs[0], InputEvent::Char(_)) {
            self.cards.record_typing(now);
        }
        for input in inputs {
            self.input_queue.push(input);
            self.process_input_queue();
        }
        self.composer.touch_editor_socket(now);
    }

    /// Handles queued input in order, and stops at the first event that must be deferred.
    pub(super) fn process_input_queue(&mut self) {
        while let Some(input) = self.input_queue.pop_ready(self.get_pending_work()) {
            let actions = self.route_input(input);
            self.dispatch_actions(actions);
            self.update_menu_and_overlays();
        }
    }

    /// Clears the notices and submits the composer's content, unless it is empty.
    pub(super) fn submit_composer(&mut self) -> Vec<AppAction> {
        if self.composer.is_empty() {
            return Vec::new();
        }
        self.notices.clear();
        self.composer.submit_content(&self.session, self.now)
    }

    fn get_pending_work(&self) -> PendingWork {
        PendingWork {
            is_chat_loading: self.session.is_loading(),
            is_history_loading: self.composer.is_history_loading(),
            is_resolving_files: self.composer.is_resolving_files(),
            is_send_pending: self.composer.is_send_pending(),
        }
    }

    fn route_input(&mut self, input: InputEvent) -> Vec<AppAction> {
        let (has_overlay, has_text) = (!self.overlays.is_empty(), self.composer.has_text());
        match input {
            InputEvent::Ctrl('c') => self.handle_interrupt(),
            InputEvent::Ctrl('z') => vec![TerminalRequest::Suspend.into()],
            InputEvent::Ctrl('l') => vec![TerminalRequest::Repaint.into()],
            InputEvent::Ctrl(']') => {
                Vec::from_iter(self.session.get_next_mode().map(|mode| EngineCommand::SetMode(mode).into()))
            }
            InputEvent::Click(position)
                if let Some(actions) = self.buttons.handle_click(position, has_overlay, &self.session) =>
            {
                actions
            }
            _ if let Some(actions) = self.route_to_overlay(&input) => actions,
            _ if self.transcript.handle_search_input(&input) => Vec::new(),
            _ if let Some(actions) = self.route_to_menu(&input) => actions,
            _ if let Some(actions) = self.cards.handle_input(&input, has_text, self.now) => actions,
            _ if self.transcript.handle_scroll(&input) => Vec::new(),
            InputEvent::Click(position) => {
                self.transcript.handle_click(position).unwrap_or_else(|| self.composer.handle_click(position))
            }
            InputEvent::Esc => {
                self.notices.clear();
                vec![EngineCommand::Stop.into(), AppAction::ScrollToEnd]
            }
            InputEvent::Ctrl('o') => {
                self.transcript.toggle_all_folds();
                Vec::new()
            }
            InputEvent::Ctrl('r') => Vec::from_iter(self.transcript.start_search().map(AppAction::Ui)),
            InputEvent::Ctrl('g') => vec![TerminalRequest::EditExternally.into()],
            InputEvent::Ctrl('d') if self.composer.is_empty() => vec![TerminalRequest::Quit.into()],
            InputEvent::Ctrl('v') | InputEvent::Alt('v') => {
                self.composer.attach_clipboard(&self.session);
                Vec::new()
            }
            InputEvent::BackTab => self.session.create_actions(|chat| slash::select_mode(chat, "")),
            InputEvent::Enter => self.submit_composer(),
            InputEvent::Paste(text) => {
                self.cards.record_typing(self.now);
                Vec::from_iter(self.composer.handle_paste(text, &self.session))
            }
            _ => {
                if self.composer.handle_key(&input, &self.session, self.now) {
                    self.cards.record_typing(self.now);
                }
                Vec::new()
            }
        }
    }

    fn route_to_overlay(&mut self, input: &InputEvent) -> Option<Vec<AppAction>> {
        let actions = self.overlays.handle_input(input, &self.session)?;
        if matches!(input, InputEvent::Esc | InputEvent::Enter) {
            self.notices.clear();
        }
        // Prevents an extra Enter from answering a card that the overlay was covering.
        if !self.cards.is_empty() {
            self.cards.record_typing(self.now);
        }
        Some(actions.into_iter().map(AppAction::Ui).collect())
    }

    fn route_to_menu(&mut self, input: &InputEvent) -> Option<Vec<AppAction>> {
        if self.cards.is_focused(self.composer.has_text(), self.now) {
            return None;
        }
        Some(match self.composer.handle_menu_input(input, &self.session, self.now)? {
            MenuOutcome::RunCommand => self.submit_composer(),
            MenuOutcome::AttachMention | MenuOutcome::Handled => Vec::new(),
        })
    }

    fn handle_interrupt(&mut self) -> Vec<AppAction> {
        self.composer.cancel_pending_send();
        if !self.overlays.is_empty() {
            return vec![UiAction::Close.into()];
        }
        if self.transcript.is_searching() {
            self.transcript.close_search();
            return Vec::new();
        }
        let is_confirmed = self.quit_confirmation_deadline.take().is_some_and(|deadline| deadline > self.now);
        if self.composer.is_empty() {
            if is_confirmed {
                return vec![TerminalRequest::Quit.into()];
            }
            self.session.send_command(EngineCommand::Stop);
        }
        self.composer.clear();
        self.quit_confirmation_deadline = Some(self.now + QUIT_CONFIRMATION_TIMEOUT);
        vec![UiAction::info("Ctrl+C again leaves Otto.").into()]
    }
}
