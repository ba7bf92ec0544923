//! A read-only overlay that shows a pager.

use super::prelude::*;

pub struct PagerOverlay {
    title: String,
    pager: TextPager,
}

impl PagerOverlay {
    pub fn new(title: impl Into<String>, pager: TextPager) -> Self {
        Self { title: title.into(), pager }
    }
}

impl Overlay for PagerOverlay {
    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let inner_area = draw_frame(canvas, area, &self.title, &[("↑↓", "scroll"), ("/", "search"), ("Esc", "close")]);
        self.pager.draw(canvas, inner_area);
    }

    fn handle_input(&mut self, input: &InputEvent, _chat: &ActiveChat) -> Vec<UiAction> {
        let should_close = !self.pager.handle_input(input) && matches!(input, InputEvent::Esc | InputEvent::Char('q'));
        should_close.then_some(UiAction::Close).into_iter().collect()
    }
}
