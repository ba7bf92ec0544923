//! A one-line input.

use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

use super::editor::TextEditor;
use super::wrap;
use crate::text::sanitize_text;
use crate::tui::canvas::{Canvas, take_left};
use crate::tui::input::InputEvent;
use crate::tui::theme;

#[derive(Default)]
pub struct TextField {
    editor: TextEditor,
    placeholder: String,
    is_masked: bool,
}

impl TextField {
    /// `placeholder` shows while the field is empty.
    pub fn new(placeholder: impl Into<String>) -> Self {
        Self { placeholder: placeholder.into(), ..Self::default() }
    }

    /// Shows dots in place of the text.
    pub fn with_mask(self) -> Self {
        Self { is_masked: true, ..self }
    }

    pub fn text(&self) -> &str {
        self.editor.text()
    }

    /// Replaces the text with `text`, sanitized and joined into one line.
    pub fn set_text(&mut self, text: &str) {
        self.editor.set_text(&sanitize_text(text).replace('\n', " "));
    }

    /// Returns false if `input` is not an editing key, such as Enter or Esc.
    pub fn handle_input(&mut self, input: &InputEvent) -> bool {
        let InputEvent::Paste(text) = input else { return self.editor.handle_input(input) };
        self.editor.insert_text(&text.trim_matches('\n').replace('\n', " "));
        true
    }

    /// Draws on the first row of `area` and puts the cursor there.
    pub fn draw(&self, canvas: &mut Canvas, mut area: Rect) {
        canvas.draw_line(take_left(&mut area, 2), Span::styled("›", theme::ACCENT));
        if area.is_empty() {
            return;
        }
        let to_display_text =
            |text: &str| if self.is_masked { "•".repeat(text.chars().count()) } else { text.to_owned() };
        let (before, after) = self.text().split_at(self.editor.caret());
        let (before, after) = (to_display_text(before), to_display_text(after));
        let (mut column, mut start) = (wrap::measure_width(&before), 0);
        for (grapheme, width) in wrap::split_graphemes(&before) {
            if column + 1 < usize::from(area.width) {
                break;
            }
            column -= width;
            start += grapheme.len();
        }
        match self.text() {
            "" => canvas.draw_line(area, Span::styled(self.placeholder.as_str(), theme::DIM)),
            _ => canvas.draw_line(area, vec![Span::raw(&before[start..]), Span::raw(after)]),
        };
        canvas.cursor = Some(Position::new(area.x + column as u16, area.y));
    }
}
