//! Transient notices above the composer. They are not part of the transcript.

use std::time::{Duration, Instant};

use ratatui::text::{Line, Span};

use crate::protocol::{ChatNotice, NoticeLevel};
use crate::text::truncate_first_line;
use crate::tui::widgets::wrap::{self, WrapMode};
use crate::tui::{labels, theme};

const MAX_NOTICE_COUNT: usize = 4;
const INFO_TTL: Duration = Duration::from_secs(6);

/// Each notice with its expiry time. A warning or an error stays until the user submits input or presses Esc.
#[derive(Default)]
pub struct NoticeList(Vec<(ChatNotice, Option<Instant>)>);

impl NoticeList {
    /// Adds `notice`, replacing any duplicate and any info notice.
    pub fn add(&mut self, notice: ChatNotice, now: Instant) {
        self.0.retain(|(existing, _)| *existing != notice && existing.level != NoticeLevel::Info);
        self.0.drain(..(self.0.len() + 1).saturating_sub(MAX_NOTICE_COUNT));
        let expiry = (notice.level == NoticeLevel::Info).then(|| now + INFO_TTL);
        self.0.push((notice, expiry));
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Removes the notices that have expired by `now`.
    pub fn expire(&mut self, now: Instant) {
        self.0.retain(|(_, expiry)| expiry.is_none_or(|expiry| expiry > now));
    }

    /// Returns the earliest expiry time, if any notice has one.
    pub fn next_expiry(&self) -> Option<Instant> {
        self.0.iter().filter_map(|(_, expiry)| *expiry).min()
    }

    /// Renders the notices wrapped at `width`, oldest first.
    pub fn render_rows(&self, width: u16) -> Vec<Line<'static>> {
        let render_notice = |(notice, _): &(ChatNotice, _)| {
            let (marker, style) = labels::get_level_marker(notice.level);
            let text: Vec<_> = notice.text.lines().take(8).map(|line| truncate_first_line(line, 600)).collect();
            let text_style = if notice.level == NoticeLevel::Info { theme::PLAIN } else { style };
            let width = usize::from(width).saturating_sub(2).max(2);
            wrap::add_hanging_indent(
                Span::styled(marker, style),
                wrap::wrap_text(&text.join("\n"), text_style, width, WrapMode::Words),
            )
        };
        self.0.iter().flat_map(render_notice).collect()
    }
}
