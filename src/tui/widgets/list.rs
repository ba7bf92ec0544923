//! A list to pick from, which may filter as the user types. Only the rows in view are drawn.

use std::cmp::Reverse;

use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Matcher, Utf32Str};
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::{TextField, wrap};
use crate::tui::canvas::{Canvas, take_left, take_top};
use crate::tui::input::InputEvent;
use crate::tui::theme;

pub struct SelectItem<T> {
    pub value: T,
    label: Line<'static>,
    detail: Line<'static>,
    note: Line<'static>,
}

impl<T> SelectItem<T> {
    pub fn new(value: T, label: impl Into<Line<'static>>) -> Self {
        Self { value, label: label.into(), detail: Line::default(), note: Line::default() }
    }

    /// Dimmed, in a second column.
    pub fn with_detail(self, detail: impl Into<Line<'static>>) -> Self {
        Self { detail: detail.into().patch_style(theme::DIM), ..self }
    }

    /// Dimmed, at the right edge.
    pub fn with_note(self, note: impl Into<Line<'static>>) -> Self {
        Self { note: note.into().patch_style(theme::DIM), ..self }
    }
}

/// The result of passing input to a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListResponse {
    /// Enter or a click, on the row that is now selected.
    Confirmed,
    /// The selection or the filter may have changed.
    Moved,
    Ignored,
}

pub struct SelectList<T> {
    items: Vec<SelectItem<T>>,
    /// Indexes of the items that pass the filter, best first.
    visible_indexes: Vec<usize>,
    selected_row: usize,
    top_row: usize,
    label_width: usize,
    filter: Option<TextField>,
    empty_text: String,
    area: Rect,
}

impl<T> Default for SelectList<T> {
    fn default() -> Self {
        Self::new([])
    }
}

impl<T> SelectList<T> {
    pub fn new(items: impl IntoIterator<Item = SelectItem<T>>) -> Self {
        let mut list = Self {
            items: Vec::new(),
            visible_indexes: Vec::new(),
            selected_row: 0,
            top_row: 0,
            label_width: 0,
            filter: None,
            empty_text: String::new(),
            area: Rect::ZERO,
        };
        list.set_items(items);
        list
    }

    /// Adds a filter field above the list.
    pub fn with_filter(self) -> Self {
        Self { filter: Some(TextField::new("Type to filter")), ..self }
    }

    /// Sets the text to show while there are no items.
    pub fn set_empty_text(&mut self, text: impl Into<String>) {
        self.empty_text = text.into();
    }

    /// Replaces the items, and keeps the filter and the selected row index.
    pub fn set_items(&mut self, items: impl IntoIterator<Item = SelectItem<T>>) {
        let selected_row = self.selected_row;
        self.items = items.into_iter().collect();
        self.label_width = self.items.iter().map(|item| wrap::measure_line_width(&item.label)).max().unwrap_or(0);
        let query = self.get_query().to_owned();
        self.apply_filter(&query);
        self.select_row(selected_row);
    }

    /// Returns the filter field's text, or an empty string if there is no field.
    pub fn get_query(&self) -> &str {
        self.filter.as_ref().map_or("", TextField::text)
    }

    /// Shows the items whose label fuzzy-matches `query`, best first, then those whose detail contains it.
    pub fn apply_filter(&mut self, query: &str) {
        self.selected_row = 0;
        if query.trim().is_empty() {
            self.visible_indexes = (0..self.items.len()).collect();
            return;
        }
        let pattern = Pattern::parse(query, CaseMatching::Ignore, Normalization::Smart);
        let (mut matcher, mut buffer, lowercase_query) = (Matcher::default(), Vec::new(), query.to_lowercase());
        let matches = self.items.iter().enumerate().filter_map(|(index, item)| {
            let score = pattern.score(Utf32Str::new(&item.label.to_string(), &mut buffer), &mut matcher);
            let score =
                score.or_else(|| item.detail.to_string().to_lowercase().contains(&lowercase_query).then_some(0))?;
            Some((Reverse(score), index))
        });
        let mut matches: Vec<_> = matches.collect();
        matches.sort_unstable();
        self.visible_indexes = matches.into_iter().map(|(_, index)| index).collect();
    }

    /// Returns the selected item's value, or `None` if no item is visible.
    pub fn selected(&self) -> Option<&T> {
        self.visible_indexes.get(self.selected_row).map(|index| &self.items[*index].value)
    }

    /// Selects the first visible item that satisfies `predicate`, if any does.
    pub fn select_first(&mut self, predicate: impl Fn(&T) -> bool) {
        self.selected_row = self
            .visible_indexes
            .iter()
            .position(|index| predicate(&self.items[*index].value))
            .unwrap_or(self.selected_row);
    }

    fn select_row(&mut self, row: usize) {
        self.selected_row = row.min(self.visible_indexes.len().saturating_sub(1));
    }

    /// Returns the number of rows needed for all visible items and the filter field.
    pub fn measure_height(&self) -> u16 {
        self.visible_indexes.len().clamp(1, 1000) as u16 + u16::from(self.filter.is_some())
    }

    /// Moves the selection, edits the filter or confirms the selected item.
    pub fn handle_input(&mut self, input: &InputEvent) -> ListResponse {
        let (row_count, page_height) = (self.visible_indexes.len().max(1), usize::from(self.area.height.max(1)));
        let row = match input {
            InputEvent::Enter if !self.visible_indexes.is_empty() => return ListResponse::Confirmed,
            InputEvent::Click(position) if self.area.contains(*position) => {
                let row = self.top_row + usize::from(position.y - self.area.y);
                if row >= self.visible_indexes.len() {
                    return ListResponse::Ignored;
                }
                self.selected_row = row;
                return ListResponse::Confirmed;
            }
            InputEvent::Up | InputEvent::Ctrl('p') => (self.selected_row + row_count - 1) % row_count,
            InputEvent::Down | InputEvent::Ctrl('n') => (self.selected_row + 1) % row_count,
            InputEvent::PageUp => self.selected_row.saturating_sub(page_height),
            InputEvent::PageDown => self.selected_row + page_height,
            InputEvent::Wheel(delta) => self.selected_row.saturating_add_signed(delta.signum()),
            InputEvent::Home | InputEvent::CtrlHome if self.get_query().is_empty() => 0,
            InputEvent::End | InputEvent::CtrlEnd if self.get_query().is_empty() => row_count,
            _ if self.filter.as_mut().is_some_and(|filter| filter.handle_input(input)) => {
                let query = self.get_query().to_owned();
                self.apply_filter(&query);
                0
            }
            _ => return ListResponse::Ignored,
        };
        self.select_row(row);
        ListResponse::Moved
    }

    /// Draws the list, scrolled so that the selected row is visible.
    pub fn draw(&mut self, canvas: &mut Canvas, mut area: Rect) {
        if let Some(filter) = &self.filter {
            let row = take_top(&mut area, 1);
            filter.draw(canvas, row);
            if self.visible_indexes.len() > area.height.into() && row.width > 40 {
                canvas.draw_right_aligned(
                    row,
                    &Line::styled(format!(" {}/{}", self.selected_row + 1, self.visible_indexes.len()), theme::DIM),
                );
            }
        }
        self.area = area;
        if self.visible_indexes.is_empty() {
            take_left(&mut area, 2);
            canvas.draw_paragraph(
                area,
                if self.items.is_empty() { &self.empty_text } else { "Nothing matches." },
                theme::DIM,
            );
            return;
        }
        let height = usize::from(area.height);
        let max_top_row = self.visible_indexes.len().saturating_sub(height);
        self.top_row =
            self.top_row.min(max_top_row).max((self.selected_row + 1).saturating_sub(height)).min(self.selected_row);
        for row in (self.top_row..self.visible_indexes.len()).take(height) {
            self.draw_row(canvas, take_top(&mut area, 1), row);
        }
    }

    fn draw_row(&self, canvas: &mut Canvas, mut area: Rect, row: usize) {
        let item = &self.items[self.visible_indexes[row]];
        let (marker, style) = if row == self.selected_row { ("❯", theme::SELECTED) } else { ("", theme::PLAIN) };
        canvas.draw_line(take_left(&mut area, 2), Span::styled(marker, style));
        if (1..=usize::from(area.width) / 2).contains(&wrap::measure_line_width(&item.note)) {
            area.width = area.width.saturating_sub(canvas.draw_right_aligned(area, &item.note).width + 2);
        }
        let label_column_width = self.label_width.min(usize::from(self.area.width) * 2 / 5) as u16;
        let label_end = canvas.draw_line(area, item.label.clone().patch_style(style));
        take_left(&mut area, label_end.max(label_column_width) + 2);
        if area.width > 3 {
            canvas.draw_row(area, &item.detail);
        }
    }
}
