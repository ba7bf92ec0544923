//! Renders tables within a width. Cells wrap, and if the columns still do not fit, each row becomes a list of fields.

use pulldown_cmark::Alignment;
use ratatui::text::{Line, Span};

use crate::tui::theme;
use crate::tui::widgets::wrap::{self, WrapMode};

const MIN_COLUMN_WIDTH: usize = 8;

pub struct MarkdownTable {
    pub alignments: Vec<Alignment>,
    /// The first row is the header.
    pub rows: Vec<Vec<Line<'static>>>,
}

impl MarkdownTable {
    /// Renders the table within `width` columns.
    pub fn render(&self, width: usize) -> Vec<Line<'static>> {
        let Some(widths) = self.compute_column_widths(width) else { return self.render_as_records(width) };
        let render_rule = |[left, middle, right]: [&str; 3]| {
            let bars: Vec<_> = widths.iter().map(|width| "─".repeat(width + 2)).collect();
            Line::styled(format!("{left}{}{right}", bars.join(middle)), theme::DIM)
        };
        let rows: Vec<_> = self.rows.iter().map(|row| self.render_row(row, &widths)).collect();
        let has_wrapped_row = rows.iter().skip(1).any(|row| row.len() > 1);
        let mut lines = vec![render_rule(["╭", "┬", "╮"])];
        for (index, row) in rows.into_iter().enumerate() {
            lines.extend((index == 1 || (index > 1 && has_wrapped_row)).then(|| render_rule(["├", "┼", "┤"])));
            lines.extend(row);
        }
        lines.push(render_rule(["╰", "┴", "╯"]));
        lines
    }

    /// Shrinks the widest columns first. Returns `None` if the table does not fit at `MIN_COLUMN_WIDTH`.
    fn compute_column_widths(&self, width: usize) -> Option<Vec<usize>> {
        let measure_column =
            |column| self.rows.iter().filter_map(|row| row.get(column)).map(wrap::measure_line_width).max();
        let natural_widths: Vec<_> =
            (0..self.alignments.len()).map(|column| measure_column(column).unwrap_or(0).max(1)).collect();
        let available_width = width.checked_sub(3 * natural_widths.len() + 1)?;
        let fits = |max_width: &usize| {
            natural_widths.iter().map(|width| width.min(max_width)).sum::<usize>() <= available_width
        };
        let max_width = (MIN_COLUMN_WIDTH..=available_width.max(MIN_COLUMN_WIDTH)).rev().find(fits)?;
        Some(natural_widths.into_iter().map(|width| width.min(max_width)).collect())
    }

    fn render_row(&self, row: &[Line<'static>], widths: &[usize]) -> Vec<Line<'static>> {
        let cells: Vec<_> =
            row.iter().zip(widths).map(|(cell, width)| wrap::wrap_line(cell, *width, WrapMode::Words)).collect();
        let render_line = |y: usize| {
            let mut spans = vec![Span::styled("│", theme::DIM)];
            for (column, (width, alignment)) in widths.iter().zip(&self.alignments).enumerate() {
                let text = cells.get(column).and_then(|cell| cell.get(y)).cloned().unwrap_or_default();
                let padding = width.saturating_sub(wrap::measure_line_width(&text));
                let left_padding = match alignment {
                    Alignment::Right => padding,
                    Alignment::Center => padding / 2,
                    Alignment::Left | Alignment::None => 0,
                };
                spans.push(" ".repeat(left_padding + 1).into());
                spans.extend(text.spans);
                spans.extend([" ".repeat(padding - left_padding + 1).into(), Span::styled("│", theme::DIM)]);
            }
            Line::from(spans)
        };
        (0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(render_line).collect()
    }

    fn render_as_records(&self, width: usize) -> Vec<Line<'static>> {
        let Some((header, rows)) = self.rows.split_first() else { return Vec::new() };
        if rows.is_empty() {
            return header.iter().flat_map(|name| wrap::wrap_line(name, width, WrapMode::Words)).collect();
        }
        let render_record = |row: &Vec<Line<'static>>| {
            let fields = header.iter().zip(row).flat_map(|(name, value)| {
                let spans = name.iter().cloned().chain([": ".into()]).chain(value.iter().cloned());
                wrap::wrap_line(&Line::from_iter(spans), width, WrapMode::Words)
            });
            fields.collect::<Vec<_>>()
        };
        rows.iter().map(render_record).collect::<Vec<_>>().join(&Line::default())
    }
}
