//! The open overlays. Only the topmost one is drawn, updated and given input.

use ratatui::layout::Rect;

use super::session::ChatSession;
use crate::tui::canvas::Canvas;
use crate::tui::input::InputEvent;
use crate::tui::overlays::{Overlay, UiAction};

/// The part of the screen that an overlay covers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OverlayExtent {
    FullScreen,
    Panel { height: u16 },
}

/// The overlays, topmost last.
#[derive(Default)]
pub struct OverlayStack(Vec<Box<dyn Overlay>>);

impl OverlayStack {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, overlay: Box<dyn Overlay>) {
        self.0.push(overlay);
    }

    pub fn close_top(&mut self) {
        self.0.pop();
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Passes `input` to the topmost overlay and returns its actions, or `None` if no overlay is open.
    pub fn handle_input(&mut self, input: &InputEvent, session: &ChatSession) -> Option<Vec<UiAction>> {
        Some(self.0.last_mut()?.handle_input(input, session.chat()?))
    }

    /// Polls the topmost overlay's background jobs, and returns its actions.
    pub fn update_top(&mut self, session: &ChatSession) -> Vec<UiAction> {
        self.0.last_mut().zip(session.chat()).map_or_default(|(overlay, chat)| overlay.update(chat))
    }

    /// Returns the topmost overlay's extent at `width`, or `None` if no overlay is open.
    pub fn measure_top(&self, width: u16) -> Option<OverlayExtent> {
        let height = self.0.last()?.measure_height(width);
        Some(height.map_or(OverlayExtent::FullScreen, |height| OverlayExtent::Panel { height }))
    }

    pub fn draw_top(&mut self, canvas: &mut Canvas, area: Rect) {
        if let Some(overlay) = self.0.last_mut() {
            overlay.draw(canvas, area);
        }
    }
}
