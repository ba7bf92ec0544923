//! Text to scroll through and search. Lines are wrapped only as they come into view.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use regex::Regex;

use super::diff;
use super::scroller::{BlockSource, ScrollPosition, ScrollView, SearchDirection};
use super::search::IncrementalSearch;
use super::wrap::{self, WrapMode};
use crate::protocol::FileDiff;
use crate::text::sanitize_text;
use crate::tui::canvas::{Canvas, take_bottom};
use crate::tui::input::InputEvent;
use crate::tui::theme;

/// Longer lines are split, to bound the layout time of one block.
const MAX_LINE_BYTES: usize = 16 << 10;

/// A line before wrapping. Its gutter shows on its first row.
pub struct PagerLine {
    pub gutter: Span<'static>,
    pub line: Line<'static>,
    pub wrap_mode: WrapMode,
}

impl PagerLine {
    fn from_line(line: Line<'static>) -> Self {
        Self { gutter: Span::default(), line, wrap_mode: WrapMode::Words }
    }

    /// Wraps the line at `width`, including the gutter.
    pub fn render_rows(&self, width: usize) -> Vec<Line<'static>> {
        let width = width.saturating_sub(wrap::measure_width(&self.gutter.content)).max(2);
        wrap::add_hanging_indent(self.gutter.clone(), wrap::wrap_line(&self.line, width, self.wrap_mode))
    }
}

/// Splits `line` into chunks of at most `MAX_LINE_BYTES`. An empty line is one chunk.
pub fn split_long_line(line: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(line);
    std::iter::from_fn(move || {
        let (chunk, remainder) = rest.map(|text| text.split_at(text.floor_char_boundary(MAX_LINE_BYTES)))?;
        rest = Some(remainder).filter(|remainder| !remainder.is_empty());
        Some(chunk)
    })
}

impl BlockSource for Vec<PagerLine> {
    fn count_blocks(&self) -> usize {
        self.len()
    }

    fn render_block(&self, index: usize, width: usize) -> Vec<Line<'static>> {
        self[index].render_rows(width)
    }

    fn reveal_match(&mut self, index: usize, pattern: &Regex) -> bool {
        match self[index].line.spans.as_slice() {
            [span] => pattern.is_match(&span.content),
            _ => pattern.is_match(&self[index].line.to_string()),
        }
    }
}

#[derive(Default)]
pub struct TextPager {
    lines: Vec<PagerLine>,
    scroller: ScrollView,
    search: Option<IncrementalSearch>,
}

impl TextPager {
    pub fn from_text(text: &str) -> Self {
        let mut pager = Self::default();
        pager.push_text(text);
        pager
    }

    pub fn from_lines(lines: impl IntoIterator<Item = Line<'static>>) -> Self {
        let mut pager = Self::default();
        for line in lines {
            pager.push_line(line);
        }
        pager
    }

    /// Starts at the end, and stays there as lines are pushed unless the user has scrolled up.
    pub fn with_follow(self) -> Self {
        Self { scroller: ScrollView::new_following(), ..self }
    }

    /// Sanitizes `text` and appends its lines.
    pub fn push_text(&mut self, text: &str) {
        let text = sanitize_text(text);
        self.lines
            .extend(text.lines().flat_map(split_long_line).map(|chunk| PagerLine::from_line(chunk.to_owned().into())));
    }

    /// Sanitizes and appends a styled line.
    pub fn push_line(&mut self, mut line: Line<'static>) {
        for span in &mut line.spans {
            span.content = sanitize_text(&span.content).into_owned().into();
        }
        self.lines.push(PagerLine::from_line(line));
    }

    /// Appends `text`, wrapped in a column to the right of `term`.
    pub fn push_definition(&mut self, term: Span<'static>, text: &'static str) {
        self.lines.push(PagerLine { gutter: term, ..PagerLine::from_line(text.into()) });
    }

    /// Appends the hunks of `diff`, with line numbers.
    pub fn push_diff(&mut self, diff: &FileDiff) {
        self.lines.extend(diff::render_diff_lines(diff));
    }

    /// Scrolls so that the line at the zero-based `line_index` is at the top.
    pub fn scroll_to_line(&mut self, line_index: usize) {
        self.scroller.scroll_to(ScrollPosition { block: line_index, row: 0 });
    }

    /// Whether the last frame showed the last line.
    pub fn is_at_end(&self) -> bool {
        self.scroller.is_at_end()
    }

    /// Returns the number of rows needed at `width`, up to `max_rows`.
    pub fn measure_height(&self, width: u16, max_rows: u16) -> u16 {
        self.lines.iter().flat_map(|line| line.render_rows(width.into())).take(max_rows.into()).count() as u16
    }

    /// Handles the arrows, page keys, Home, End, the wheel, and `/` or Ctrl+F to search. A search consumes all input
    /// until Esc. Returns whether `input` was consumed.
    pub fn handle_input(&mut self, input: &InputEvent) -> bool {
        if self.scroller.handle_input(input, &self.lines) {
            return true;
        }
        match (&mut self.search, input) {
            (Some(_), InputEvent::Esc) => self.search = None,
            (Some(search), _) => drop(search.handle_input(input, &mut self.scroller, &mut self.lines)),
            (None, InputEvent::Char('/') | InputEvent::Ctrl('f')) => {
                self.search = Some(IncrementalSearch::new(SearchDirection::Down))
            }
            (None, InputEvent::Up) => self.scroller.scroll_by(&self.lines, -1),
            (None, InputEvent::Down) => self.scroller.scroll_by(&self.lines, 1),
            (None, InputEvent::Home) => self.scroll_to_line(0),
            (None, InputEvent::End) => self.scroller.scroll_to_end(),
            (None, _) => return false,
        }
        true
    }

    /// Draws the visible lines, the scrollbar and the search field if it is open.
    pub fn draw(&mut self, canvas: &mut Canvas, mut area: Rect) {
        let search_row = take_bottom(&mut area, self.search.is_some().into());
        self.scroller.draw(canvas, area, &self.lines);
        self.draw_scrollbar(canvas, area);
        if let Some(search) = &self.search {
            search.draw(canvas, search_row, &self.scroller);
        }
    }

    /// Draws the scrollbar thumb on the right border of the enclosing frame, if there is one.
    fn draw_scrollbar(&self, canvas: &mut Canvas, area: Rect) {
        let (top, is_at_end) = (self.scroller.top(), self.scroller.is_at_end());
        if area.is_empty() || (is_at_end && top == ScrollPosition::default()) {
            return;
        }
        let (height, line_count) = (usize::from(area.height), self.lines.len().max(1));
        let thumb_length = (height * height / line_count).clamp(1, height.div_ceil(2));
        let thumb_start = if is_at_end {
            height - thumb_length
        } else {
            (top.block * height / line_count).min(height - thumb_length)
        };
        for y in (area.y..).skip(thumb_start).take(thumb_length) {
            if let Some(cell) = canvas.buffer.cell_mut((area.right() + 1, y)).filter(|cell| cell.symbol() == "│") {
                cell.set_symbol("┃").set_style(theme::ACCENT.not_dim());
            }
        }
    }
}
