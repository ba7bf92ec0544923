//! A card's numbered options. Each wraps, since all of an option must be read before choosing it.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::tui::canvas::Canvas;
use crate::tui::input::InputEvent;
use crate::tui::theme;
use crate::tui::widgets::ListResponse;
use crate::tui::widgets::wrap::{self, WrapMode};

/// Whether keys go to the card or to the composer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputFocus {
    Card,
    Composer,
}

pub struct OptionList {
    pub labels: Vec<String>,
    pub selected: usize,
    area: Rect,
    /// The index of the option on each row of `area`.
    row_options: Vec<usize>,
}

impl OptionList {
    pub fn new(labels: Vec<String>) -> Self {
        Self { labels, selected: 0, area: Rect::ZERO, row_options: Vec::new() }
    }

    /// Handles the arrow keys, Enter, the digits 1 to 9 and clicks.
    pub fn handle_input(&mut self, input: &InputEvent) -> ListResponse {
        let option_count = self.labels.len();
        let (index, response) = match input {
            InputEvent::Up => (Some((self.selected + option_count - 1) % option_count), ListResponse::Moved),
            InputEvent::Down => (Some((self.selected + 1) % option_count), ListResponse::Moved),
            InputEvent::Enter => (Some(self.selected), ListResponse::Confirmed),
            InputEvent::Char(digit @ '1'..='9') => (Some(*digit as usize - '1' as usize), ListResponse::Confirmed),
            InputEvent::Click(position) if self.area.contains(*position) => {
                (self.row_options.get(usize::from(position.y - self.area.y)).copied(), ListResponse::Confirmed)
            }
            _ => (None, ListResponse::Ignored),
        };
        let Some(index) = index.filter(|index| *index < option_count) else { return ListResponse::Ignored };
        self.selected = index;
        response
    }

    fn render_rows(&self, width: u16, focus: InputFocus) -> Vec<(usize, Line<'static>)> {
        let rows = self.labels.iter().enumerate().flat_map(|(index, label)| {
            let (marker, style) = match focus {
                InputFocus::Card if index == self.selected => ('❯', theme::SELECTED),
                InputFocus::Card => (' ', theme::PLAIN),
                InputFocus::Composer => (' ', theme::DIM),
            };
            // Only the first nine have a key.
            let prefix = if index < 9 { format!("{marker} {}. ", index + 1) } else { format!("{marker}    ") };
            let rows = wrap::wrap_text(label, style, usize::from(width).saturating_sub(5).max(2), WrapMode::Words);
            wrap::add_hanging_indent(Span::styled(prefix, style), rows).into_iter().map(move |row| (index, row))
        });
        rows.collect()
    }

    /// Returns the number of rows that the options need at `width`.
    pub fn measure_height(&self, width: u16) -> u16 {
        self.render_rows(width, InputFocus::Card).len().min(1000) as u16
    }

    /// Draws the options, scrolled so that the selected one is visible.
    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, focus: InputFocus) {
        let rows = self.render_rows(area.width, focus);
        let [start, end] = [0, 1].map(|offset| rows.partition_point(|(index, _)| *index < self.selected + offset));
        let lines: Vec<_>;
        (self.row_options, lines) = rows.into_iter().skip(end.saturating_sub(area.height.into()).min(start)).unzip();
        self.area = area;
        canvas.draw_rows(area, &lines);
    }
}
