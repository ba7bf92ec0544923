//! Plain mode: prints frames as append-only lines, which a screen reader can follow.

use ratatui::buffer::Buffer;
use ratatui::layout::Position;
use ratatui::text::Line;

use crate::text::sanitize_text;
use crate::tui::canvas::get_row_text;
use crate::tui::widgets::wrap;

#[derive(Default)]
pub struct PlainPrinter {
    /// The rows of the last frame.
    previous_rows: Vec<String>,
    /// The input line as the terminal currently shows it.
    prompt: String,
    column: usize,
}

impl PlainPrinter {
    /// Records that the terminal's cursor is at the start of an empty line.
    pub fn reset_prompt(&mut self) {
        (self.prompt, self.column) = (String::new(), 0);
    }

    /// Returns the output for `history`, the rows that the previous frame lacked, and the row with the cursor.
    pub fn render_frame(&mut self, history: &[Line<'_>], frame: &Buffer, cursor: Option<Position>) -> String {
        let row_indexes = (0..frame.area.height).filter(|y| cursor.is_none_or(|cursor| cursor.y != *y));
        let rows: Vec<_> = row_indexes.map(|y| strip_decoration(&get_row_text(frame, y)).to_owned()).collect();
        let is_new = |row: &&String| !row.is_empty() && !self.previous_rows.contains(row);
        let history = history.iter().map(|line| sanitize_text(&line.to_string()).trim_matches(is_border).to_owned());
        let new_lines: Vec<_> = history.chain(rows.iter().filter(is_new).cloned()).collect();
        let mut output = String::new();
        if !new_lines.is_empty() {
            self.update_prompt(&mut output, "", 0);
            output.extend(new_lines.iter().flat_map(|line| [line, "\r\n"]));
        }
        match cursor {
            Some(Position { x, y }) => {
                let row = get_row_text(frame, y);
                let margin = wrap::measure_width(&row) - wrap::measure_width(row.trim_start_matches(is_decoration));
                let column = usize::from(x).saturating_sub(margin);
                let text = strip_decoration(&row);
                let spaces = " ".repeat(column.saturating_sub(wrap::measure_width(text)));
                self.update_prompt(&mut output, &format!("{text}{spaces}"), column);
            }
            None => self.update_prompt(&mut output, "", 0),
        }
        self.previous_rows = rows;
        output
    }

    /// Edits the last line as a shell would, with backspaces and no escape sequences.
    fn update_prompt(&mut self, output: &mut String, prompt: &str, column: usize) {
        if (prompt, column) == (&self.prompt, self.column) {
            return;
        }
        let (mut prefix_length, mut prefix_width) = (0, 0);
        for (old, new) in wrap::split_graphemes(&self.prompt).zip(wrap::split_graphemes(prompt)) {
            if old != new || prefix_width >= self.column {
                break;
            }
            prefix_length += new.0.len();
            prefix_width += new.1;
        }
        let (old_width, new_width) = (wrap::measure_width(&self.prompt), wrap::measure_width(prompt));
        output.push_str(&"\x08".repeat(self.column.saturating_sub(prefix_width)));
        output.push_str(&prompt[prefix_length..]);
        output.push_str(&" ".repeat(old_width.saturating_sub(new_width)));
        output.push_str(&"\x08".repeat(old_width.max(new_width).saturating_sub(column)));
        (self.prompt, self.column) = (prompt.to_owned(), column);
    }
}

fn is_border(c: char) -> bool {
    ('\u{2500}'..='\u{257f}').contains(&c)
}

fn is_decoration(c: char) -> bool {
    c == ' ' || is_border(c)
}

fn strip_decoration(row: &str) -> &str {
    row.trim_matches(is_decoration)
}
