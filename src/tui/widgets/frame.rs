//! A border with a title above and key hints below.

use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use super::wrap;
use crate::tui::canvas::{Canvas, take_bottom};
use crate::tui::theme;

/// Clears `area`, draws the border and returns the inner area, which is two rows and four columns smaller. `key_hints`
/// are pairs such as `("Esc", "close")`.
pub fn draw_frame(canvas: &mut Canvas, area: Rect, title: &str, key_hints: &[(&str, &str)]) -> Rect {
    Clear.render(area, canvas.buffer);
    Block::bordered().border_type(BorderType::Rounded).border_style(theme::DIM).render(area, canvas.buffer);
    let mut border_area = area.inner(Margin::new(1, 0));
    let border_text_style = theme::PLAIN.not_dim();
    if !key_hints.is_empty() {
        let mut line = render_key_hints(key_hints, usize::from(border_area.width).saturating_sub(2));
        line.spans.insert(0, " ".into());
        line.spans.push(" ".into());
        canvas.draw_line(take_bottom(&mut border_area, 1), line.style(border_text_style));
    }
    if !title.is_empty() {
        canvas.draw_line(border_area, Line::styled(format!(" {title} "), border_text_style.bold()));
    }
    area.inner(Margin::new(2, 1))
}

/// Renders as many hints as fit in `width`. The last one, which is the exit key, is always kept.
pub fn render_key_hints(key_hints: &[(&str, &str)], width: usize) -> Line<'static> {
    let mut key_hints = key_hints.to_vec();
    loop {
        let spans = key_hints.iter().flat_map(|(key, description)| {
            [
                Span::styled(" · ", theme::DIM),
                Span::raw(key.to_string()),
                Span::styled(format!(" {description}"), theme::DIM),
            ]
        });
        let line = Line::from_iter(spans.skip(1));
        if key_hints.len() < 2 || wrap::measure_line_width(&line) <= width {
            return line;
        }
        key_hints.remove(key_hints.len() - 2);
    }
}
