//! A list whose rows can be replaced while it is shown. Filtering starts with `/`, so that letters remain available as
//! shortcuts.

use crate::tui::overlays::prelude::*;

pub struct RowPicker<T> {
    /// The rows that pass the filter.
    visible_rows: Vec<(String, T)>,
    list: SelectList<usize>,
    filter: TextField,
    is_editing_filter: bool,
    height: usize,
}

/// The result of passing input to a picker.
#[derive(PartialEq)]
pub enum PickerResponse {
    Confirmed,
    Moved,
    /// The filter changed, so the caller must call `set_rows` again.
    Filtered,
    Ignored,
}

impl<T> Default for RowPicker<T> {
    fn default() -> Self {
        let mut list = SelectList::new([]);
        list.set_empty_text("Waiting for Airflow…");
        Self {
            visible_rows: Vec::new(),
            list,
            filter: TextField::new("Part of a name"),
            is_editing_filter: false,
            height: 40,
        }
    }
}

impl<T> RowPicker<T> {
    /// Replaces the rows. Each has a name, which the filter matches and which preserves the selection.
    pub fn set_rows(
        &mut self,
        rows: impl IntoIterator<Item = (String, T)>,
        empty_text: &str,
        create_item: impl Fn(usize, &T) -> SelectItem<usize>,
    ) {
        let selected_name = self.list.selected().map(|index| self.visible_rows.swap_remove(*index).0);
        let query = self.filter.text().trim().to_lowercase();
        self.visible_rows =
            rows.into_iter().filter(|(name, _)| query.is_empty() || name.to_lowercase().contains(&query)).collect();
        self.list.set_items(self.visible_rows.iter().enumerate().map(|(index, (_, row))| create_item(index, row)));
        self.list.set_empty_text(if query.is_empty() { empty_text } else { "Nothing matches." });
        self.list.select_first(|index| Some(&self.visible_rows[*index].0) == selected_name.as_ref());
    }

    pub fn selected(&self) -> Option<&T> {
        self.list.selected().map(|index| &self.visible_rows[*index].1)
    }

    /// Selects the first row that satisfies `predicate`, if any does.
    pub fn select_first(&mut self, predicate: impl Fn(&T) -> bool) {
        self.list.select_first(|index| predicate(&self.visible_rows[*index].1));
    }

    /// Every row that could be in view.
    pub fn iter_near_selection(&self) -> impl Iterator<Item = &T> {
        let selected_index = self.list.selected().copied().unwrap_or_default();
        self.visible_rows
            .iter()
            .take(selected_index + self.height)
            .skip(selected_index.saturating_sub(self.height))
            .map(|(_, row)| row)
    }

    /// Edits the filter or moves the selection. Right confirms, like Enter.
    pub fn handle_input(&mut self, input: &InputEvent) -> PickerResponse {
        match input {
            InputEvent::Char('/') if !self.is_editing_filter => self.is_editing_filter = true,
            InputEvent::Enter if self.is_editing_filter && self.visible_rows.is_empty() => {}
            InputEvent::Esc if self.is_editing_filter || !self.filter.text().is_empty() => {
                self.is_editing_filter = false;
                self.filter.set_text("");
                return PickerResponse::Filtered;
            }
            _ if self.is_editing_filter && self.filter.handle_input(input) => {
                self.list.handle_input(&InputEvent::CtrlHome);
                return PickerResponse::Filtered;
            }
            _ => match self.list.handle_input(if *input == InputEvent::Right { &InputEvent::Enter } else { input }) {
                ListResponse::Confirmed => {
                    self.is_editing_filter = false;
                    return PickerResponse::Confirmed;
                }
                ListResponse::Moved => self.is_editing_filter = false,
                ListResponse::Ignored => return PickerResponse::Ignored,
            },
        }
        PickerResponse::Moved
    }

    /// Draws the filter, if it is active, above the list.
    pub fn draw(&mut self, canvas: &mut Canvas, mut area: Rect) {
        if self.is_editing_filter {
            self.filter.draw(canvas, take_top(&mut area, 1));
        } else if !self.filter.text().is_empty() {
            canvas.draw_line(take_top(&mut area, 1), Span::styled(format!("  /{}", self.filter.text()), theme::DIM));
        }
        self.height = area.height.into();
        self.list.draw(canvas, area);
    }
}
