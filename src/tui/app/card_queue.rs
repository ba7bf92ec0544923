//! The pending approvals and questions, and whether the visible one or the composer has the focus.
//!
//! A card has the focus only while the user is not typing, or after the user focuses it explicitly, so that a key meant
//! for the composer cannot answer it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use ratatui::layout::Rect;

use super::actions::{AppAction, TerminalRequest};
use crate::protocol::{EngineCommand, PromptId, UserPrompt};
use crate::tui::canvas::{Canvas, take_bottom};
use crate::tui::cards::{CardResponse, InputFocus, PromptCard};
use crate::tui::input::InputEvent;

/// The user counts as typing for this long after each edit.
const TYPING_TIMEOUT: Duration = Duration::from_millis(700);

#[derive(Default)]
pub struct CardQueue {
    /// Only the first card is visible.
    cards: VecDeque<PromptCard>,
    /// The focus that the user has selected since the visible card opened.
    focus_override: Option<InputFocus>,
    /// Until this time the user counts as typing, and keys are not routed to cards.
    typing_deadline: Option<Instant>,
}

impl CardQueue {
    pub fn len(&self) -> usize {
        self.cards.len()
    }

    pub fn is_empty(&self) -> bool {
        self.cards.is_empty()
    }

    pub fn clear(&mut self) {
        self.cards.clear();
    }

    /// Appends a card for `prompt`, and returns the notification for it.
    pub fn open_card(&mut self, id: PromptId, prompt: &UserPrompt) -> TerminalRequest {
        let card = PromptCard::new(id, prompt);
        let text = format!("Your answer is needed: {}", card.title);
        self.cards.push_back(card);
        TerminalRequest::Notify { text, is_urgent: true }
    }

    /// Removes the card with `id`, and resets the focus if it was the visible one.
    pub fn close_card(&mut self, id: PromptId) {
        if self.cards.front().is_some_and(|card| card.id == id) {
            self.focus_override = None;
        }
        self.cards.retain(|card| card.id != id);
    }

    /// Gives the composer the focus for `TYPING_TIMEOUT` from `now`.
    pub fn record_typing(&mut self, now: Instant) {
        self.typing_deadline = Some(now + TYPING_TIMEOUT);
        self.focus_override = None;
    }

    /// Clears the typing deadline if it has passed by `now`.
    pub fn expire_typing(&mut self, now: Instant) {
        self.typing_deadline.take_if(|deadline| *deadline <= now);
    }

    /// Updates the focus after a submission. `is_steering` is whether a turn was already running.
    pub fn record_submission(&mut self, is_steering: bool) {
        // After steering, the user may continue typing. After starting a turn, a card may take the focus at once.
        if !is_steering {
            self.typing_deadline = None;
        }
        // Keep the focus in the composer, so that an extra Enter cannot approve a call that the message objects to.
        self.focus_override = (!self.is_empty()).then_some(InputFocus::Composer);
    }

    /// Moves the focus from the visible card, if there is one, to the composer.
    pub fn focus_composer(&mut self) {
        if !self.is_empty() {
            self.focus_override = Some(InputFocus::Composer);
        }
    }

    /// Returns when the visible card may gain the focus without further input.
    pub fn next_focus_change(&self) -> Option<Instant> {
        self.typing_deadline.filter(|_| !self.is_empty())
    }

    /// Whether a card is visible and has the focus.
    pub fn is_focused(&self, has_composer_text: bool, now: Instant) -> bool {
        !self.is_empty() && self.get_focus(has_composer_text, now) == InputFocus::Card
    }

    fn get_focus(&self, has_composer_text: bool, now: Instant) -> InputFocus {
        let is_typing = has_composer_text || self.typing_deadline.is_some_and(|deadline| deadline > now);
        match self.focus_override {
            _ if self.cards.front().is_some_and(PromptCard::is_entering_text) => InputFocus::Card,
            Some(focus) => focus,
            None if is_typing => InputFocus::Composer,
            None => InputFocus::Card,
        }
    }

    /// Passes `input` to the visible card. Returns `None` if it is not consumed.
    pub fn handle_input(
        &mut self,
        input: &InputEvent,
        has_composer_text: bool,
        now: Instant,
    ) -> Option<Vec<AppAction>> {
        let focus = self.get_focus(has_composer_text, now);
        let card = self.cards.front_mut().filter(|card| card.was_drawn)?;
        let response = match input {
            _ if card.handle_scroll(input) => return Some(Vec::new()),
            InputEvent::Tab => {
                self.focus_override =
                    Some(if focus == InputFocus::Card { InputFocus::Composer } else { InputFocus::Card });
                return Some(Vec::new());
            }
            InputEvent::Up | InputEvent::Down if !has_composer_text => card.handle_input(input),
            InputEvent::Click(_) | InputEvent::Esc => card.handle_input(input),
            _ if focus == InputFocus::Card => card.handle_input(input),
            _ => CardResponse::Ignored,
        };
        match response {
            CardResponse::Answered(response) => {
                let prompt_id = card.id;
                self.close_card(prompt_id);
                self.typing_deadline = None;
                Some(vec![EngineCommand::AnswerPrompt { prompt_id, response }.into(), AppAction::ScrollToEnd])
            }
            CardResponse::Handled => {
                self.focus_override = Some(InputFocus::Card);
                Some(Vec::new())
            }
            CardResponse::Ignored => None,
        }
    }

    /// Draws the visible card at the bottom of `area`, and removes its rows from `area`.
    pub fn draw(&mut self, canvas: &mut Canvas, area: &mut Rect, has_composer_text: bool, now: Instant) {
        let focus = self.get_focus(has_composer_text, now);
        let Some(card) = self.cards.front_mut() else { return };
        // Reserve a row for the Stop button and, in a tall window, some for the transcript.
        let reserved_rows = if area.height > 24 { 6 } else { u16::from(area.height > 8) };
        card.draw(canvas, take_bottom(area, card.measure_height(area.width, area.height - reserved_rows)), focus);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::UserQuestion;

    fn create_queue() -> CardQueue {
        let question = UserQuestion { question: "Which?".into(), options: vec!["Snowflake".into()], multiple: false };
        let mut queue = CardQueue::default();
        queue.open_card(1, &UserPrompt::Question(question));
        queue
    }

    #[test]
    fn card_gains_focus_after_the_typing_timeout() {
        let (mut queue, now) = (create_queue(), Instant::now());
        queue.record_typing(now);
        assert_eq!(queue.next_focus_change(), Some(now + TYPING_TIMEOUT));
        assert!(!queue.is_focused(false, now + TYPING_TIMEOUT / 2));
        assert!(queue.is_focused(false, now + TYPING_TIMEOUT));
    }

    #[test]
    fn composer_keeps_focus_after_a_submission() {
        let (mut queue, now) = (create_queue(), Instant::now());
        assert!(queue.is_focused(false, now));
        queue.record_submission(true);
        assert!(!queue.is_focused(false, now + TYPING_TIMEOUT));
    }
}
