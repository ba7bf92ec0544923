//! The rows for queued messages and running workers.

use ratatui::text::{Line, Span};

use crate::protocol::{UserMessage, WorkerStatus};
use crate::text::truncate_first_line;
use crate::tui::overlays::workers;
use crate::tui::theme;
use crate::tui::widgets::wrap::{self, WrapMode};

const MAX_MESSAGE_COUNT: usize = 5;
const QUEUE_CAPTION: &str = "Otto will read this after its current step.";

/// Renders the last `MAX_MESSAGE_COUNT` of `messages`, one row each, and a caption.
pub fn render_queue(messages: &[UserMessage], width: u16) -> Vec<Line<'static>> {
    if messages.is_empty() {
        return Vec::new();
    }
    let (hidden_messages, visible_messages) = messages.split_at(messages.len().saturating_sub(MAX_MESSAGE_COUNT));
    let overflow_label = (!hidden_messages.is_empty()).then(|| format!("  … {} more", hidden_messages.len()));
    let texts = visible_messages.iter().map(|message| {
        let has_more_lines = message.text.trim().contains('\n');
        format!("› {}{}", truncate_first_line(&message.text, width.into()), if has_more_lines { " …" } else { "" })
    });
    let mut rows: Vec<_> = overflow_label.into_iter().chain(texts).map(|text| Line::styled(text, theme::DIM)).collect();
    let caption = wrap::wrap_text(
        QUEUE_CAPTION,
        theme::DIM.italic(),
        usize::from(width).saturating_sub(2).max(2),
        WrapMode::Words,
    );
    rows.extend(wrap::add_hanging_indent("  ".into(), caption));
    rows
}

/// Renders a running worker's task and activity on one row.
pub fn render_worker(worker: &WorkerStatus, width: u16) -> Line<'static> {
    Line::from(vec![
        Span::styled("○ ", theme::ACCENT),
        Span::styled(format!("Worker {} ", worker.id), theme::BOLD),
        truncate_first_line(&worker.task, usize::from(width) * 2 / 5).into(),
        Span::styled(format!(" · {}", workers::format_worker_state(worker)), theme::DIM),
    ])
}
