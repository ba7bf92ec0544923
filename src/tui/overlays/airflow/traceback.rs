//! The page that shows one import error's full traceback.

use super::ask::AskButton;
use super::handle_back_key;
use crate::airflow::{FailureSubject, ImportError};
use crate::tui::overlays::prelude::*;

pub struct TracebackPage {
    file: String,
    subject: FailureSubject,
    pager: TextPager,
    ask_button: AskButton,
}

impl TracebackPage {
    pub fn new(error: &ImportError) -> Self {
        let (subject, pager) = (FailureSubject::Import(error.clone()), TextPager::from_text(&error.stack_trace));
        Self { file: error.file.clone(), subject, pager, ask_button: AskButton::default() }
    }
}

impl Overlay for TracebackPage {
    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let mut inner_area =
            draw_frame(canvas, area, &self.file, &[("a", "ask Otto"), ("/", "search"), ("Esc", "back")]);
        let row = self.ask_button.draw(canvas, take_top(&mut inner_area, 1), Some(&self.subject));
        canvas.draw_line(row, Line::styled("✗ does not import", theme::ERROR));
        take_top(&mut inner_area, 1);
        self.pager.draw(canvas, inner_area);
    }

    fn handle_input(&mut self, input: &InputEvent, chat: &ActiveChat) -> Vec<UiAction> {
        let is_handled =
            self.pager.handle_input(input) || self.ask_button.handle_input(input, Some(self.subject.clone()), chat);
        if is_handled { Vec::new() } else { handle_back_key(input) }
    }

    fn update(&mut self, _chat: &ActiveChat) -> Vec<UiAction> {
        self.ask_button.poll_actions()
    }
}
