//! Writes a frame as its difference from the previous one, in one synchronized update.
//!
//! No library is used, because the code is small and ratatui's diff rewrites shifted rows instead of scrolling them.

use std::fmt::Write;

use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Modifier};

use super::palette::TerminalPalette;
use crate::tui::widgets::wrap;

type CellStyle = (Color, Color, Modifier);
const DEFAULT_STYLE: CellStyle = (Color::Reset, Color::Reset, Modifier::empty());

#[derive(Default)]
pub struct DiffRenderer {
    next_frame: Buffer,
    /// What the terminal shows. Its area is empty while that is unknown.
    current_frame: Buffer,
    cursor: Option<Position>,
    output: String,
}

impl DiffRenderer {
    /// Forces the next frame to be written in full.
    pub fn invalidate(&mut self) {
        self.current_frame = Buffer::default();
    }

    /// The empty buffer to draw the next frame on.
    pub fn begin_frame(&mut self, area: Rect) -> &mut Buffer {
        self.next_frame.resize(area);
        self.next_frame.reset();
        &mut self.next_frame
    }

    /// Returns the escape sequences that update the terminal, or an empty string if nothing has changed.
    pub fn render_frame(&mut self, cursor: Option<Position>, palette: &TerminalPalette) -> &str {
        const BEGIN_UPDATE: &str = "\x1b[?2026h\x1b[?25l";
        BEGIN_UPDATE.clone_into(&mut self.output);
        if self.current_frame.area != self.next_frame.area {
            self.current_frame = Buffer::empty(self.next_frame.area);
            self.output.push_str("\x1b[0m\x1b[2J");
        }
        let width = usize::from(self.next_frame.area.width).max(1);
        self.scroll_region(width);
        let mut style = DEFAULT_STYLE;
        for (y, (old, new)) in
            self.current_frame.content.chunks(width).zip(self.next_frame.content.chunks(width)).enumerate()
        {
            render_row(&mut self.output, y, (old, new), &mut style, palette);
        }
        std::mem::swap(&mut self.current_frame, &mut self.next_frame);
        if std::mem::replace(&mut self.cursor, cursor) == cursor && self.output == BEGIN_UPDATE {
            return "";
        }
        self.output.push_str("\x1b[0m");
        if let Some(Position { x, y }) = cursor {
            let _ = write!(self.output, "\x1b[{};{}H\x1b[?25h", y + 1, x + 1);
        }
        self.output.push_str("\x1b[?2026l");
        &self.output
    }

    /// If the top rows have shifted up, as they do while an answer streams, scrolls them instead of rewriting them.
    fn scroll_region(&mut self, width: usize) {
        const MIN_SCROLL_ROWS: usize = 4;
        let (old, new) = (&self.current_frame.content, &self.next_frame.content);
        let count_matching_rows = |shift: usize| {
            old[shift * width..].chunks(width).zip(new.chunks(width)).take_while(|(old, new)| old == new).count()
        };
        let unchanged_rows = count_matching_rows(0);
        if unchanged_rows >= MIN_SCROLL_ROWS {
            return;
        }
        let shifts = (1..old.len() / width).map(|shift| (shift, count_matching_rows(shift)));
        let Some((shift, matching_rows)) = shifts
            .rev()
            .max_by_key(|(_, matching_rows)| *matching_rows)
            .filter(|(_, matching_rows)| *matching_rows >= MIN_SCROLL_ROWS)
        else {
            return;
        };
        let bottom = shift + matching_rows;
        let _ = write!(self.output, "\x1b[1;{bottom}r\x1b[{bottom};1H{}\x1b[r", "\n".repeat(shift));
        let region = &mut self.current_frame.content[..bottom * width];
        region.rotate_left(shift * width);
        region[matching_rows * width..].fill(Cell::EMPTY);
    }
}

fn render_row(
    output: &mut String,
    y: usize,
    (old, new): (&[Cell], &[Cell]),
    style: &mut CellStyle,
    palette: &TerminalPalette,
) {
    let is_changed = |x: &usize| old[*x] != new[*x];
    let Some(mut x) = (0..new.len()).find(is_changed) else { return };
    let mut end = (0..new.len()).rfind(is_changed).unwrap_or(x) + 1;
    // Terminals disagree on the width of some wide characters, so a row with any is erased and written whole.
    let is_wide = |cell: &Cell| cell.symbol().len() > 1 && wrap::measure_width(cell.symbol()) > 1;
    if old.iter().chain(new).any(is_wide) {
        (x, end, *style) = (0, new.len(), DEFAULT_STYLE);
        let _ = write!(output, "\x1b[{};1H\x1b[0m\x1b[K", y + 1);
    }
    let blank_start = new.iter().rposition(|cell| *cell != Cell::EMPTY).map_or(0, |last| last + 1);
    let _ = write!(output, "\x1b[{};{}H", y + 1, x + 1);
    while x < end.min(blank_start) {
        let cell = &new[x];
        if *style != (cell.fg, cell.bg, cell.modifier) {
            *style = (cell.fg, cell.bg, cell.modifier);
            palette.push_style(output, cell.fg, cell.bg, cell.modifier);
        }
        output.push_str(cell.symbol());
        x += wrap::measure_width(cell.symbol()).max(1);
        if is_wide(cell) && x < new.len() {
            let _ = write!(output, "\x1b[{}G", x + 1);
        }
    }
    if x < end {
        output.push_str(if std::mem::replace(style, DEFAULT_STYLE) == DEFAULT_STYLE {
            "\x1b[K"
        } else {
            "\x1b[0m\x1b[K"
        });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::tui::canvas::{Canvas, get_row_text};

    proptest! {
        #[test]
        fn the_terminal_ends_up_showing_each_frame(
            lines in prop::collection::vec("(a|b| |日|é){0,14}", 40),
            tops in prop::collection::vec(0..30usize, 1..8),
        ) {
            let size = |cells: u16| cells.try_into().unwrap();
            let (mut painter, mut terminal) = (DiffRenderer::default(), vt100::Parser::new(size(10), size(12), 0));
            for top in tops {
                let mut canvas = Canvas::new(painter.begin_frame(Rect::new(0, 0, 12, 10)));
                for (y, line) in (0..9).zip(&lines[top..]) {
                    canvas.draw_line(Rect::new(0, y, 12, 1), line.as_str());
                }
                canvas.draw_line(Rect::new(0, 9, 12, 1), "footer");
                let expected: Vec<_> = (0..10).map(|y| get_row_text(canvas.buffer, y)).collect();
                terminal.process(painter.render_frame(None, &TerminalPalette::MONOCHROME).as_bytes());
                let actual: Vec<_> = terminal.screen().rows(0, 12).map(|row| row.trim_end().to_owned()).collect(); prop_assert_eq!(actual, expected);
            }
        }
    }
}
