//! The first or last rows of a long text, found without wrapping the rest.

use ratatui::style::Style;
use ratatui::text::Line;

use super::cell::FoldState;
use crate::tui::theme;
use crate::tui::widgets::pager::split_long_line;
use crate::tui::widgets::wrap::{self, WrapMode};

/// The row limit of an expanded cell.
const MAX_EXPANDED_ROWS: usize = 50_000;

#[derive(Clone, Copy)]
pub struct TextExcerpt {
    pub style: Style,
    pub width: usize,
    /// The row limit while the cell is collapsed.
    pub collapsed_rows: usize,
    pub fold: FoldState,
}

impl TextExcerpt {
    /// Renders the first rows of `text`.
    pub fn render_head(self, text: &str) -> Vec<Line<'static>> {
        let text = text.trim_end();
        self.truncate_rows(
            text.lines().map(|line| split_long_line(line).flat_map(|chunk| self.wrap_line(chunk))),
            || text.lines().count(),
        )
    }

    /// Renders the last rows of `text`.
    pub fn render_tail(self, text: &str) -> Vec<Line<'static>> {
        let text = text.trim_end();
        let wrap_reversed = |line| {
            split_long_line(line)
                .collect::<Vec<_>>()
                .into_iter()
                .rev()
                .flat_map(|chunk| self.wrap_line(chunk).into_iter().rev())
        };
        let mut rows = self.truncate_rows(text.lines().rev().map(wrap_reversed), || text.lines().count());
        rows.reverse();
        rows
    }

    fn wrap_line(self, line: &str) -> Vec<Line<'static>> {
        let rows = wrap::wrap_text(line, self.style, self.width, WrapMode::Words);
        if rows.is_empty() { vec![Line::default()] } else { rows }
    }

    /// Collects the rows of `lines` up to the limit, and appends a note if any are omitted.
    pub fn truncate_rows<L: IntoIterator<Item = Line<'static>>>(
        self,
        lines: impl Iterator<Item = L>,
        count_lines: impl FnOnce() -> usize,
    ) -> Vec<Line<'static>> {
        let (limit, hint) = match self.fold {
            FoldState::Collapsed => (self.collapsed_rows, " (Ctrl+O)"),
            FoldState::Expanded => (MAX_EXPANDED_ROWS, ", too many to show"),
        };
        let numbered_rows = lines.enumerate().flat_map(|(line, rows)| rows.into_iter().map(move |row| (line, row)));
        let mut rows: Vec<_> = numbered_rows.take(limit + 2).collect();
        // A single extra row is shown, since the note would also take one row.
        if rows.len() > limit + 1 {
            let hidden_count = count_lines().saturating_sub(rows[limit].0);
            let amount = if hidden_count > 1 { format!("{hidden_count} more lines") } else { "more".to_owned() };
            rows.truncate(limit);
            rows.push((0, Line::styled(format!("… {amount}{hint}"), theme::DIM)));
        }
        rows.into_iter().map(|(_, row)| row).collect()
    }
}
