//! Lays out and draws the composer, and maps between byte offsets and screen cells.

use std::ops::Range;

use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::{ChipTarget, Composer};
use crate::protocol::MessageAttachment;
use crate::text::format_count;
use crate::tui::canvas::{Canvas, take_left, take_top};
use crate::tui::widgets::draw_frame;
use crate::tui::widgets::wrap::{self, WrapMode};
use crate::tui::{labels, theme};

/// The border, the prompt and one cell for the caret after a full row.
const HORIZONTAL_MARGIN_COLUMNS: u16 = 7;
const MAX_CHIP_ROWS: u16 = 4;

impl Composer {
    fn wrap_rows(&self, width: u16) -> Vec<Range<usize>> {
        let mut start = 0;
        let lines = self.text().split('\n').flat_map(|line| {
            let offset = start;
            start += line.len() + 1;
            let rows = wrap::wrap_ranges(line, usize::from(width).max(2), WrapMode::Words);
            rows.into_iter().map(move |row| offset + row.start..offset + row.end)
        });
        lines.collect()
    }

    /// Returns the caret's row index and column.
    fn locate_caret(&self, rows: &[Range<usize>]) -> (usize, usize) {
        let caret = self.editor.caret();
        let row = rows.partition_point(|row| row.start <= caret) - 1;
        (row, wrap::measure_width(&self.text()[rows[row].start..caret]))
    }

    fn move_caret_to_cell(&mut self, rows: &[Range<usize>], row: usize, column: usize) {
        let Some(range) = rows.get(row) else { return self.editor.set_caret(self.text().len()) };
        let is_soft_wrapped = rows.get(row + 1).is_some_and(|next| next.start == range.end);
        let (mut caret, mut used_width) = (range.start, 0);
        for (grapheme, width) in wrap::split_graphemes(&self.text()[range.clone()]) {
            used_width += width;
            if used_width > column || (is_soft_wrapped && caret + grapheme.len() == range.end) {
                break;
            }
            caret += grapheme.len();
        }
        self.editor.set_caret(caret);
    }

    /// Moves the caret `delta` wrapped rows down, or up if `delta` is negative.
    pub(super) fn move_by_row(&mut self, delta: isize) {
        let rows = self.wrap_rows(self.text_area.width.saturating_sub(1));
        let (row, column) = self.locate_caret(&rows);
        match row.checked_add_signed(delta) {
            Some(row) => self.move_caret_to_cell(&rows, row, column),
            None => self.editor.set_caret(0),
        }
    }

    /// Moves the caret to `position`, and returns whether that is inside the text area.
    pub fn handle_text_click(&mut self, position: Position) -> bool {
        let is_inside = self.text_area.contains(position);
        if is_inside {
            let rows = self.wrap_rows(self.text_area.width.saturating_sub(1));
            self.move_caret_to_cell(
                &rows,
                self.top_row + usize::from(position.y - self.text_area.y),
                (position.x - self.text_area.x).into(),
            );
        }
        is_inside
    }

    /// Returns the chip whose × button contains `position`.
    pub fn find_chip_target(&self, position: Position) -> Option<ChipTarget> {
        self.chip_targets.iter().find(|(area, _)| area.contains(position)).map(|(_, target)| *target)
    }

    /// Returns each chip's area, relative to the top left of the chip rows, with its target and label.
    fn lay_out_chips(&self, width: u16) -> Vec<(Rect, ChipTarget, String)> {
        let attachment_chips = self
            .iter_attachments()
            .enumerate()
            .map(|(index, attachment)| (ChipTarget::Chip(index), labels::format_attachment(attachment)));
        let open_file_chip = self
            .open_file
            .clone()
            .map(|path| (ChipTarget::OpenFile, labels::format_attachment(&MessageAttachment::OpenFile(path))));
        let (mut x, mut y) = (0u16, 0u16);
        let lay_out_chip = |(target, label): (ChipTarget, String)| {
            let chip_width = (wrap::measure_width(&label) + 4).min(width.into()) as u16;
            if x.saturating_add(chip_width) > width {
                (x, y) = (0, y.saturating_add(1));
            }
            let area = Rect::new(x, y, chip_width, 1);
            x = x.saturating_add(chip_width + 1);
            (area, target, label)
        };
        attachment_chips.chain(open_file_chip).map(lay_out_chip).collect()
    }

    fn count_chip_rows(&self, width: u16) -> u16 {
        self.lay_out_chips(width).last().map_or(0, |(area, ..)| area.bottom()).min(MAX_CHIP_ROWS)
    }

    /// Returns the number of rows needed at `width` for the chips, the border and up to `max_text_rows` of text.
    pub fn measure_height(&self, width: u16, max_text_rows: u16) -> u16 {
        self.count_chip_rows(width)
            + 2
            + self.wrap_rows(width.saturating_sub(HORIZONTAL_MARGIN_COLUMNS)).len().min(max_text_rows.max(1).into())
                as u16
    }

    /// Draws the chips and the text, and positions the cursor. `placeholder` shows while the text is empty.
    pub fn draw(&mut self, canvas: &mut Canvas, mut area: Rect, placeholder: &str) {
        let chip_rows = self.count_chip_rows(area.width).min(area.height.saturating_sub(3));
        self.draw_chips(canvas, take_top(&mut area, chip_rows));
        let title = match self.text().as_bytes() {
            [b'!', b'!', ..] => "Shell · kept from Otto",
            [b'!', ..] => "Shell · Otto sees the output",
            _ => "",
        };
        let rows = self.wrap_rows(area.width.saturating_sub(if area.height < 3 {
            HORIZONTAL_MARGIN_COLUMNS - 4
        } else {
            HORIZONTAL_MARGIN_COLUMNS
        }));
        let overflow_label = (rows.len() + 2 > area.height.into()).then(|| format_count(rows.len(), "row"));
        let title = overflow_label.as_deref().filter(|_| title.is_empty()).unwrap_or(title);
        let mut inner_area = if area.height < 3 { area } else { draw_frame(canvas, area, title, &[]) };
        canvas.draw_line(take_left(&mut inner_area, 2), Span::styled("›", theme::SELECTED));
        self.text_area = inner_area;
        if inner_area.is_empty() {
            return;
        }
        let height = usize::from(inner_area.height);
        let (row, column) = self.locate_caret(&rows);
        self.top_row = self.top_row.min(rows.len().saturating_sub(height)).clamp((row + 1).saturating_sub(height), row);
        let x = inner_area.x + column.min(usize::from(inner_area.width) - 1) as u16;
        canvas.cursor = Some(Position::new(x, inner_area.y + (row - self.top_row) as u16));
        if self.text().is_empty() {
            canvas.draw_line(inner_area, Span::styled(placeholder, theme::DIM));
        }
        let token_ranges = self.list_token_ranges();
        for row in rows.into_iter().skip(self.top_row).take(height) {
            canvas.draw_line(take_top(&mut inner_area, 1), self.render_row(row, &token_ranges));
        }
    }

    fn render_row(&self, row: Range<usize>, token_ranges: &[Range<usize>]) -> Line<'_> {
        let (mut spans, mut offset) = (Vec::new(), row.start);
        for token in token_ranges.iter().filter(|token| token.start < row.end && token.end > row.start) {
            let (start, end) = (token.start.max(offset), token.end.clamp(offset, row.end));
            spans.push(Span::raw(&self.text()[offset..start]));
            spans.push(Span::styled(&self.text()[start..end], theme::ACCENT.patch(theme::PANEL)));
            offset = end;
        }
        spans.push(Span::raw(&self.text()[offset..row.end]));
        spans.into()
    }

    /// If the chips overflow `area`, the last rows are drawn.
    fn draw_chips(&mut self, canvas: &mut Canvas, area: Rect) {
        self.chip_targets.clear();
        let chips = self.lay_out_chips(area.width);
        let hidden_rows = chips.last().map_or(0, |(chip_area, ..)| chip_area.bottom()).saturating_sub(area.height);
        for (chip_area, target, label) in chips.into_iter().filter(|(chip_area, ..)| chip_area.y >= hidden_rows) {
            let mut chip_area = Rect { x: area.x + chip_area.x, y: area.y + chip_area.y - hidden_rows, ..chip_area };
            let close_area = canvas.draw_right_aligned(chip_area, &Line::styled(" × ", theme::PANEL));
            chip_area.width -= close_area.width;
            let style = if target == ChipTarget::OpenFile { theme::DIM } else { theme::ACCENT };
            canvas.draw_line(chip_area, Line::styled(format!(" {label}"), style.patch(theme::PANEL)));
            self.chip_targets.push((close_area, target));
        }
    }
}
