//! The rows that report the chat's state: the turn's activity, queued messages, running workers and the footer.

use std::time::{Duration, Instant};

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::actions::TerminalRequest;
use super::session::ChatSession;
use crate::protocol::{ChatStatus, EngineEvent, ReplyDelta, TurnOutcome, UserMessage, WorkerId};
use crate::tui::canvas::{Canvas, take_bottom};
use crate::tui::overlays::airflow::AirflowFooter;
use crate::tui::status::footer::{self, FooterSegment};
use crate::tui::status::{ActivityDetail, TurnActivity, pending};
use crate::tui::terminal::DisplayMode;
use crate::tui::theme;
use crate::tui::transcript::format_tool_name;

/// A turn at least this long triggers a notification even if the terminal's focus is unknown.
const URGENT_NOTIFICATION_THRESHOLD: Duration = Duration::from_secs(10);

pub struct StatusRows {
    display_mode: DisplayMode,
    activity: TurnActivity,
    queued_messages: Vec<UserMessage>,
    airflow_footer: Option<AirflowFooter>,
}

impl StatusRows {
    pub fn new(display_mode: DisplayMode) -> Self {
        Self { display_mode, activity: TurnActivity::Idle, queued_messages: Vec::new(), airflow_footer: None }
    }

    /// Discards the activity and the queued messages of the previous chat.
    pub fn reset_turn(&mut self) {
        (self.activity, self.queued_messages) = Default::default();
    }

    /// Starts monitoring the open chat's Airflow for the footer, and stops monitoring the previous chat's.
    pub fn watch_airflow(&mut self, session: &ChatSession) {
        self.airflow_footer = session.chat().map(AirflowFooter::new);
    }

    pub fn set_queued_messages(&mut self, messages: Vec<UserMessage>) {
        self.queued_messages = messages;
    }

    /// Updates the activity for `event`. Returns a notification if a turn has ended without being stopped.
    pub fn apply_event(&mut self, event: &EngineEvent, chat_title: &str, now: Instant) -> Option<TerminalRequest> {
        let detail = match event {
            EngineEvent::TurnStarted => {
                self.activity = TurnActivity::Working { start_time: now, detail: ActivityDetail::None };
                return None;
            }
            EngineEvent::TurnFinished { outcome, .. } => return self.finish_turn(outcome, chat_title, now),
            EngineEvent::ReplyStarted | EngineEvent::ToolStarted { .. } => ActivityDetail::None,
            EngineEvent::Delta(delta) => describe_delta(delta),
            EngineEvent::Retrying { attempt, delay, cause } => {
                ActivityDetail::Retrying { attempt: *attempt, retry_time: now + *delay, cause: cause.clone() }
            }
            EngineEvent::Compacting => ActivityDetail::Message("compacting the chat".into()),
            _ => return None,
        };
        self.activity.set_detail(detail);
        None
    }

    fn finish_turn(&mut self, outcome: &TurnOutcome, chat_title: &str, now: Instant) -> Option<TerminalRequest> {
        self.queued_messages.clear();
        let elapsed = self.activity.finish(outcome, now)?;
        let text = match outcome {
            TurnOutcome::Stopped => return None,
            TurnOutcome::Failed(cause) => cause.clone(),
            TurnOutcome::Done | TurnOutcome::NoStructuredAnswer => format!("{chat_title} is done"),
        };
        Some(TerminalRequest::Notify { text, is_urgent: elapsed >= URGENT_NOTIFICATION_THRESHOLD })
    }

    /// Returns when the spinner next advances. Plain mode has no spinner.
    pub fn next_redraw_time(&self, now: Instant) -> Option<Instant> {
        self.activity.next_redraw_time(now).filter(|_| self.display_mode != DisplayMode::Plain)
    }

    /// Renders the activity row, or returns `None` if there is nothing to report.
    pub fn render_activity(&self, session: &ChatSession, now: Instant) -> Option<Line<'static>> {
        match self.display_mode {
            DisplayMode::Plain => self.activity.render_static_line(),
            DisplayMode::FullScreen { .. } if session.is_working() && !session.is_busy() => {
                Some(Line::styled("Workers are running · /workers", theme::DIM))
            }
            DisplayMode::FullScreen { .. } => self.activity.render_line(now),
        }
    }

    /// Draws the queued messages and the running workers at the bottom of `area`, and removes their rows from `area`.
    /// Returns each worker's row.
    pub fn draw_pending_work(
        &self,
        canvas: &mut Canvas,
        area: &mut Rect,
        session: &ChatSession,
    ) -> Vec<(Rect, WorkerId)> {
        let queue_rows = pending::render_queue(&self.queued_messages, area.width);
        canvas.draw_rows(take_bottom(area, queue_rows.len() as u16), &queue_rows);
        let mut worker_rows = Vec::new();
        if self.display_mode != DisplayMode::Plain {
            for worker in session.iter_running_workers().rev() {
                let row = take_bottom(area, 1);
                canvas.draw_row(row, &pending::render_worker(worker, row.width));
                worker_rows.push((row, worker.id));
            }
        }
        worker_rows
    }

    /// Draws the footer for `status`, and returns each segment's area.
    pub fn draw_footer(&mut self, canvas: &mut Canvas, area: Rect, status: &ChatStatus) -> Vec<(Rect, FooterSegment)> {
        let status = match self.display_mode {
            // Omit the usage figures, since a screen reader would read the row again whenever they change.
            DisplayMode::Plain => &ChatStatus { context_window: 0, total_usage: Default::default(), ..status.clone() },
            DisplayMode::FullScreen { .. } => status,
        };
        footer::draw_footer(canvas, area, status, self.airflow_footer.as_mut().and_then(AirflowFooter::render_line))
    }
}

fn describe_delta(delta: &ReplyDelta) -> ActivityDetail {
    match delta {
        ReplyDelta::Text(_) => ActivityDetail::None,
        ReplyDelta::Reasoning(_) => ActivityDetail::Message("thinking".into()),
        ReplyDelta::CallStarted(tool) => ActivityDetail::Message(format!("preparing {}", format_tool_name(tool))),
        ReplyDelta::Waiting(description) => ActivityDetail::Message(description.clone()),
    }
}
