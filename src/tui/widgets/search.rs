//! Incremental search in a `ScrollView`.

use ratatui::layout::Rect;
use ratatui::text::Line;
use regex::Regex;

use super::scroller::{BlockSource, ScrollPosition, ScrollView, SearchDirection};
use super::{TextField, render_key_hints};
use crate::tui::canvas::Canvas;
use crate::tui::input::InputEvent;
use crate::tui::theme;

pub struct IncrementalSearch {
    field: TextField,
    pattern: Option<Regex>,
    current_match: Option<ScrollPosition>,
    /// The direction in which typing and Enter search.
    direction: SearchDirection,
}

impl IncrementalSearch {
    pub fn new(direction: SearchDirection) -> Self {
        Self { field: TextField::new("Search"), pattern: None, current_match: None, direction }
    }

    /// Edits the query or moves between matches. Returns false for any other `input`.
    pub fn handle_input(
        &mut self,
        input: &InputEvent,
        scroller: &mut ScrollView,
        blocks: &mut impl BlockSource,
    ) -> bool {
        let direction = match input {
            InputEvent::Enter => self.direction,
            InputEvent::Up | InputEvent::Ctrl('p') => SearchDirection::Up,
            InputEvent::Down | InputEvent::Ctrl('n') => SearchDirection::Down,
            _ if self.field.handle_input(input) => {
                let words: Vec<_> = self.field.text().split_whitespace().map(regex::escape).collect();
                let pattern = Regex::new(&format!("(?i){}", words.join(r"\s+")));
                self.pattern = pattern.ok().filter(|_| !words.is_empty());
                self.current_match = None;
                self.direction
            }
            _ => return false,
        };
        self.current_match = self
            .pattern
            .as_ref()
            .and_then(|pattern| scroller.find_match(blocks, pattern, self.current_match, direction));
        true
    }

    /// Draws the input on `area`'s first row, and marks the matches in what `scroller` has just drawn.
    pub fn draw(&self, canvas: &mut Canvas, mut area: Rect, scroller: &ScrollView) {
        if let Some(pattern) = &self.pattern {
            scroller.highlight_matches(canvas, pattern, self.current_match);
        }
        let note = match (&self.pattern, self.current_match) {
            (Some(_), None) => Line::styled("No match", theme::WARNING),
            _ => render_key_hints(&[("↑↓", "matches"), ("Esc", "done")], usize::from(area.width / 2)),
        };
        area.width = area.width.saturating_sub(canvas.draw_right_aligned(area, &note).width + 1);
        self.field.draw(canvas, area);
    }
}
