//! The startup prompt that appears when a project's files would grant additional permissions.

use anyhow::Result;

use super::prelude::*;
use crate::text::escape_invisible;

pub struct TrustPrompt {
    pager: TextPager,
    /// Whether to accept. The default is false, so that a key typed ahead accepts nothing.
    choices: SelectList<bool>,
    accept_job: UiJob<Result<()>>,
}

impl TrustPrompt {
    /// Creates a prompt that lists `trust_items`.
    pub fn new(trust_items: &[String]) -> Self {
        let mut pager = TextPager::from_text("This project's files would let Otto do more without asking you:\n\n");
        for line in trust_items {
            pager.push_text(&format!("• {}", escape_invisible(line)));
        }
        pager.push_text(
            "\nIf you accept, Otto asks again when any of this changes. The project's limits apply either way.",
        );
        let choices = SelectList::new([
            SelectItem::new(false, "Continue without these"),
            SelectItem::new(true, "Trust this project"),
        ]);
        Self { pager, choices, accept_job: UiJob::default() }
    }
}

impl Overlay for TrustPrompt {
    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let key_hints = [("↑↓", "move"), ("Enter", "choose"), ("PgUp/PgDn", "scroll"), ("Esc", "not now")];
        let mut inner_area = draw_frame(canvas, area, "Trust this project?", &key_hints);
        self.choices.draw(canvas, take_bottom(&mut inner_area, 2));
        let separator_area = take_bottom(&mut inner_area, 1);
        self.pager.draw(canvas, inner_area);
        if !self.pager.is_at_end() {
            canvas.draw_line(separator_area, Span::styled("↓ more below", theme::ACCENT));
        }
    }

    fn handle_input(&mut self, input: &InputEvent, chat: &ActiveChat) -> Vec<UiAction> {
        if matches!(input, InputEvent::PageUp | InputEvent::PageDown | InputEvent::Wheel(_)) {
            self.pager.handle_input(input);
            return Vec::new();
        }
        match (self.choices.handle_input(input), self.choices.selected()) {
            (ListResponse::Confirmed, Some(true)) => {
                let settings = chat.settings.clone();
                self.accept_job = chat.waker.spawn_blocking(move || settings.trust.accept_all());
                Vec::new()
            }
            (ListResponse::Confirmed, _) => vec![UiAction::Close],
            _ if *input == InputEvent::Esc => vec![UiAction::Close],
            _ => Vec::new(),
        }
    }

    fn update(&mut self, _chat: &ActiveChat) -> Vec<UiAction> {
        let accept_result = self.accept_job.take_result();
        accept_result
            .map(|result| result.map_or_else(|error| UiAction::error(&error), |()| UiAction::ReopenChat))
            .into_iter()
            .collect()
    }

    fn measure_height(&self, width: u16) -> Option<u16> {
        Some(self.pager.measure_height(width.saturating_sub(4), 200) + 5)
    }
}
