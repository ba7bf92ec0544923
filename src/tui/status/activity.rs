//! The status line with the turn's elapsed time and current activity.

use std::time::{Duration, Instant};

use ratatui::text::{Line, Span};

use crate::protocol::TurnOutcome;
use crate::text::format_elapsed;
use crate::tui::theme;

const SPINNER_FRAMES: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const SPINNER_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub enum ActivityDetail {
    #[default]
    None,
    Message(String),
    Retrying {
        attempt: u32,
        retry_time: Instant,
        cause: String,
    },
}

#[derive(Default)]
pub enum TurnActivity {
    #[default]
    Idle,
    Working {
        start_time: Instant,
        detail: ActivityDetail,
    },
    Ended {
        label: &'static str,
        elapsed: Duration,
    },
}

impl TurnActivity {
    /// Replaces the detail. Does nothing unless a turn is running.
    pub fn set_detail(&mut self, new_detail: ActivityDetail) {
        if let Self::Working { detail, .. } = self {
            *detail = new_detail;
        }
    }

    /// Ends the running turn, if any, and returns its duration.
    pub fn finish(&mut self, turn_end: &TurnOutcome, now: Instant) -> Option<Duration> {
        let Self::Working { start_time, .. } = *self else { return None };
        let elapsed = now - start_time;
        let label = match turn_end {
            TurnOutcome::Done | TurnOutcome::NoStructuredAnswer => "Done in",
            TurnOutcome::Stopped => "Stopped after",
            TurnOutcome::Failed(_) => "Failed after",
        };
        *self = Self::Ended { label, elapsed };
        Some(elapsed)
    }

    /// Returns when the spinner next advances, or `None` if no turn is running.
    pub fn next_redraw_time(&self, now: Instant) -> Option<Instant> {
        let Self::Working { start_time, .. } = *self else { return None };
        Some(start_time + SPINNER_INTERVAL * (count_spinner_ticks(start_time, now) + 1))
    }

    /// Renders the line with a spinner and a timer, or returns `None` when idle.
    pub fn render_line(&self, now: Instant) -> Option<Line<'static>> {
        let Self::Working { start_time, detail } = self else { return self.render_static_line() };
        let detail_span = match detail {
            ActivityDetail::None => Span::default(),
            ActivityDetail::Message(message) => Span::styled(format!(" · {message}"), theme::DIM),
            ActivityDetail::Retrying { attempt, retry_time, cause } => {
                let remaining = format_elapsed(retry_time.saturating_duration_since(now) + Duration::from_millis(999));
                Span::styled(format!(" · retry {attempt} in {remaining}: {cause}"), theme::WARNING)
            }
        };
        let spinner = Span::styled(
            SPINNER_FRAMES[count_spinner_ticks(*start_time, now) as usize % SPINNER_FRAMES.len()],
            theme::ACCENT,
        );
        Some(vec![spinner, format!(" Working {}", format_elapsed(now - *start_time)).into(), detail_span].into())
    }

    /// Renders the line without animation, for screen readers.
    pub fn render_static_line(&self) -> Option<Line<'static>> {
        Some(match self {
            Self::Idle => return None,
            Self::Working { detail: ActivityDetail::Retrying { attempt, cause, .. }, .. } => {
                format!("Retry {attempt}: {cause}").into()
            }
            Self::Working { .. } => "Working. Esc stops.".into(),
            Self::Ended { label, elapsed } if elapsed.as_secs() == 0 => {
                Line::styled(format!("{label} <1s"), theme::DIM)
            }
            Self::Ended { label, elapsed } => Line::styled(format!("{label} {}", format_elapsed(*elapsed)), theme::DIM),
        })
    }
}

fn count_spinner_ticks(start_time: Instant, now: Instant) -> u32 {
    (now - start_time).div_duration_f64(SPINNER_INTERVAL) as u32
}
