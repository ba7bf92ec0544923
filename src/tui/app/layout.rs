//! Lays out the screen from the bottom up. Interactive elements get their rows first, and the transcript gets the rest.

use std::time::Instant;

use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};

use super::buttons::{ButtonMap, ScreenButton};
use super::card_queue::CardQueue;
use super::composer_pane::ComposerPane;
use super::overlay_stack::{OverlayExtent, OverlayStack};
use super::session::ChatSession;
use super::status_rows::StatusRows;
use super::transcript_pane::TranscriptPane;
use crate::tui::canvas::{Canvas, take_bottom};
use crate::tui::status::NoticeList;
use crate::tui::terminal::DisplayMode;
use crate::tui::theme;

const WAITING_MESSAGE: &str = "Otto is waiting for your answer";

/// The components, borrowed for one frame.
pub struct ScreenLayout<'a> {
    pub display_mode: DisplayMode,
    pub now: Instant,
    pub session: &'a ChatSession,
    pub notices: &'a NoticeList,
    pub transcript: &'a mut TranscriptPane,
    pub status: &'a mut StatusRows,
    pub cards: &'a mut CardQueue,
    pub composer: &'a mut ComposerPane,
    pub overlays: &'a mut OverlayStack,
    pub buttons: &'a mut ButtonMap,
}

impl ScreenLayout<'_> {
    /// Draws the frame, and replaces the content of `buttons` with the frame's buttons.
    pub fn draw(mut self, canvas: &mut Canvas, mut area: Rect) {
        self.buttons.clear();
        let overlay_extent = self.overlays.measure_top(area.width);
        if overlay_extent == Some(OverlayExtent::FullScreen) {
            return self.draw_full_overlay(canvas, area);
        }
        let footer_rows = u16::from(area.height > 4);
        self.draw_footer(canvas, take_bottom(&mut area, footer_rows).inner(Margin::new(2, 0)));
        let search_row = take_bottom(&mut area, self.transcript.is_searching().into());
        if let Some(OverlayExtent::Panel { height }) = overlay_extent {
            self.draw_panel(canvas, &mut area, height);
        } else if !self.transcript.is_searching() {
            self.draw_composer_and_card(canvas, &mut area);
        }
        self.draw_notices(canvas, &mut area);
        self.draw_activity(canvas, &mut area);
        for (row, id) in self.status.draw_pending_work(canvas, &mut area, self.session) {
            self.buttons.add(row, ScreenButton::Worker(id));
        }
        if let Some(button_area) = self.transcript.draw(canvas, area) {
            self.buttons.add(button_area, ScreenButton::ScrollToEnd);
        }
        self.transcript.draw_search(canvas, search_row);
    }

    fn draw_full_overlay(&mut self, canvas: &mut Canvas, mut area: Rect) {
        if !self.cards.is_empty() {
            canvas.draw_line(
                take_bottom(&mut area, 1),
                Span::styled(format!("? {WAITING_MESSAGE}. Close this to see why."), theme::WARNING),
            );
        }
        self.draw_notices(canvas, &mut area);
        self.overlays.draw_top(canvas, area);
    }

    fn draw_footer(&mut self, canvas: &mut Canvas, area: Rect) {
        let Some(chat) = self.session.chat() else { return };
        for (segment_area, segment) in self.status.draw_footer(canvas, area, &chat.status) {
            self.buttons.add(segment_area, ScreenButton::Footer(segment));
        }
    }

    /// Draws a partial-height overlay below the composer, or instead of it if both do not fit.
    fn draw_panel(&mut self, canvas: &mut Canvas, area: &mut Rect, height: u16) {
        let notice_rows = self.notices.render_rows(area.width).len().min(usize::from(area.height / 3)) as u16;
        let panel_area = take_bottom(area, height.min(area.height - notice_rows));
        if area.height >= 8 && self.display_mode != DisplayMode::Plain {
            let composer_rows = self.composer.measure_height(area.width, 1);
            self.composer.draw(canvas, take_bottom(area, composer_rows), "");
            canvas.cursor = None;
        }
        self.overlays.draw_top(canvas, panel_area);
    }

    fn draw_composer_and_card(&mut self, canvas: &mut Canvas, area: &mut Rect) {
        let has_text = self.composer.has_text();
        let is_card_focused = self.cards.is_focused(has_text, self.now);
        let max_menu_rows = if is_card_focused { 0 } else { area.height / 2 };
        self.composer.draw_menu(canvas, area, max_menu_rows);
        let placeholder = match self.display_mode {
            DisplayMode::Plain => "",
            DisplayMode::FullScreen { .. } if is_card_focused => "Answer above, or press Tab to write",
            DisplayMode::FullScreen { .. } if self.session.is_busy() => "Type to steer Otto",
            DisplayMode::FullScreen { .. } => "Ask Otto · / commands · @ files · ! shell · Ctrl+J new line",
        };
        let text_rows = if self.cards.is_empty() { area.height * 2 / 5 } else { area.height / 8 };
        let is_compact = area.height < if self.cards.is_empty() { 6 } else { 16 };
        let composer_rows = if is_compact { 1 } else { self.composer.measure_height(area.width, text_rows) };
        self.composer.draw(canvas, take_bottom(area, composer_rows), placeholder);
        canvas.cursor.take_if(|_| is_card_focused && self.display_mode != DisplayMode::Plain);
        self.cards.draw(canvas, area, has_text, self.now);
    }

    fn draw_notices(&self, canvas: &mut Canvas, area: &mut Rect) {
        let rows = self.notices.render_rows(area.width);
        let height = rows.len().min(usize::from(area.height.div_ceil(2)).max(area.height.min(4).into()));
        canvas.draw_rows(take_bottom(area, height as u16), &rows[rows.len() - height..]);
    }

    fn draw_activity(&mut self, canvas: &mut Canvas, area: &mut Rect) {
        let line = match self.cards.len() {
            0 => self.status.render_activity(self.session, self.now),
            1 => Some(Line::styled(format!("? {WAITING_MESSAGE}"), theme::WARNING)),
            card_count => Some(Line::styled(format!("? {WAITING_MESSAGE} on {card_count} cards"), theme::WARNING)),
        };
        let Some(line) = line else { return };
        let mut row = take_bottom(area, 1);
        if self.session.is_working() && self.display_mode != DisplayMode::Plain {
            let key_hint = if self.cards.is_empty() && self.overlays.is_empty() { "Esc " } else { "" };
            let stop_area = canvas.draw_right_aligned(
                row,
                &vec![Span::styled(key_hint, theme::DIM), Span::styled(" ■ Stop ", theme::PANEL)].into(),
            );
            self.buttons.add(stop_area, ScreenButton::Stop);
            row.width = row.width.saturating_sub(stop_area.width + 1);
        }
        canvas.draw_row(row, &line);
    }
}
