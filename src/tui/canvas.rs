//! The drawing surface for all widgets. It sanitizes and clips all text.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::Line;

use super::theme;
use super::widgets::wrap::{self, WrapMode};
use crate::text::sanitize_text;

pub struct Canvas<'a> {
    pub buffer: &'a mut Buffer,
    /// The position of the terminal's cursor, where an input method shows its composition.
    pub cursor: Option<Position>,
}

impl<'a> Canvas<'a> {
    pub fn new(buffer: &'a mut Buffer) -> Self {
        Self { buffer, cursor: None }
    }

    /// Draws on the first row of `area`, ending in an ellipsis if it is too long. Returns the width taken.
    /// A background in the line's own style fills the row.
    pub fn draw_line<'t>(&mut self, area: Rect, line: impl Into<Line<'t>>) -> u16 {
        self.draw_row(area, &line.into())
    }

    /// Like `draw_line`, but borrows `line`.
    pub fn draw_row(&mut self, area: Rect, line: &Line<'_>) -> u16 {
        let area = Rect { height: area.height.min(1), ..area }.intersection(self.buffer.area);
        if area.is_empty() {
            return 0;
        }
        if let Some(background) = line.style.bg {
            self.buffer.set_style(area, Style::new().bg(background));
        }
        let mut x = area.x;
        for span in &line.spans {
            let style = line.style.patch(span.style);
            for (symbol, width) in wrap::split_graphemes(&sanitize_text(&span.content)).filter(|(_, width)| *width > 0)
            {
                if width > usize::from(area.right() - x) {
                    self.draw_ellipsis(area, x);
                    return area.width;
                }
                let symbol = if matches!(symbol, "\n" | "\t") { " " } else { symbol };
                self.buffer[(x, area.y)].set_symbol(symbol).set_style(style);
                for offset in 1..width as u16 {
                    self.buffer[(x + offset, area.y)].reset();
                }
                x += width as u16;
            }
        }
        x - area.x
    }

    fn draw_ellipsis(&mut self, area: Rect, end: u16) {
        let mut x = end.min(area.right() - 1);
        if x > area.x && wrap::measure_width(self.buffer[(x - 1, area.y)].symbol()) > 1 {
            x -= 1;
        }
        self.buffer[(x, area.y)].set_symbol("…").set_style(theme::DIM);
    }

    /// Draws `line` at the right end of the first row, and returns the area that it occupies.
    pub fn draw_right_aligned(&mut self, area: Rect, line: &Line<'_>) -> Rect {
        let width = wrap::measure_line_width(line).min(area.width.into()) as u16;
        let line_area = Rect { x: area.right() - width, width, height: area.height.min(1), ..area };
        self.draw_row(line_area, line);
        line_area
    }

    /// Draws one line to a row from the top of `area`, and returns the rest of it.
    pub fn draw_rows(&mut self, mut area: Rect, lines: &[Line<'_>]) -> Rect {
        for line in lines.iter().take(area.height.into()) {
            self.draw_row(take_top(&mut area, 1), line);
        }
        area
    }

    /// Draws text wrapped at words from the top of `area`, and returns the rest of it.
    pub fn draw_paragraph(&mut self, area: Rect, text: &str, style: Style) -> Rect {
        self.draw_rows(area, &wrap::wrap_text(text, style, area.width.into(), WrapMode::Words))
    }
}

/// Splits up to `row_count` rows off the top of `area`, and returns them.
pub fn take_top(area: &mut Rect, row_count: u16) -> Rect {
    let slice = Rect { height: row_count.min(area.height), ..*area };
    area.y += slice.height;
    area.height -= slice.height;
    slice
}

/// Splits up to `row_count` rows off the bottom of `area`, and returns them.
pub fn take_bottom(area: &mut Rect, row_count: u16) -> Rect {
    let height = row_count.min(area.height);
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}

/// Splits up to `column_count` columns off the left of `area`, and returns them.
pub fn take_left(area: &mut Rect, column_count: u16) -> Rect {
    let slice = Rect { width: column_count.min(area.width), ..*area };
    area.x += slice.width;
    area.width -= slice.width;
    slice
}

/// A row of a buffer as text, without the spaces at its end.
pub fn get_row_text(buffer: &Buffer, y: u16) -> String {
    let (mut text, mut x) = (String::new(), buffer.area.x);
    while x < buffer.area.right() {
        let symbol = buffer[(x, y)].symbol();
        text.push_str(symbol);
        x += wrap::measure_width(symbol).max(1) as u16;
    }
    text.truncate(text.trim_end().len());
    text
}
