//! Airflow's state in the chat's footer.

use tokio::sync::watch;

use crate::airflow::{AirflowError, AirflowStatus};
use crate::text::format_count;
use crate::tui::overlays::prelude::*;

/// The Airflow segment of the footer. There is one for each open chat.
pub struct AirflowFooter {
    status: watch::Receiver<Option<AirflowStatus>>,
    _watch_job: UiJob<()>,
}

impl AirflowFooter {
    /// Starts monitoring Airflow, and wakes the view when the summary changes.
    pub fn new(chat: &ActiveChat) -> Self {
        let (airflow, waker) = (chat.services.workspace.airflow.clone(), chat.waker.clone());
        let (status, mut receiver) = (airflow.subscribe_status(), airflow.subscribe_status());
        let wake_on_change = async move {
            let mut previous_line = None;
            loop {
                let line = receiver.borrow_and_update().as_ref().and_then(render_summary);
                if std::mem::replace(&mut previous_line, line) != previous_line {
                    waker.wake();
                }
                let Ok(()) = receiver.changed().await else { break };
            }
        };
        Self {
            status,
            _watch_job: chat.waker.spawn(async move { tokio::join!(airflow.poll_status(), wake_on_change).0 }),
        }
    }

    /// Called on every frame, so it reads only the cached status.
    pub fn render_line(&mut self) -> Option<Line<'static>> {
        self.status.borrow().as_ref().and_then(render_summary)
    }
}

/// Returns the footer's text for `status`, or `None` outside an Airflow project.
pub fn render_summary(status: &AirflowStatus) -> Option<Line<'static>> {
    let overview = match status {
        AirflowStatus::Up(overview) => overview,
        AirflowStatus::Down(AirflowError::NoProject) => return None,
        AirflowStatus::Down(AirflowError::NotRunning(_)) => return Some(Line::styled("○ Airflow stopped", theme::DIM)),
        AirflowStatus::Down(AirflowError::Timeout(_)) => return Some(Line::styled("○ Airflow slow", theme::WARNING)),
        AirflowStatus::Down(AirflowError::Unauthorized(_)) => {
            return Some(Line::styled("○ Airflow login refused", theme::WARNING));
        }
        AirflowStatus::Down(_) => return Some(Line::styled("○ Airflow unreachable", theme::WARNING)),
    };
    let is_healthy = overview.unhealthy_components().is_empty();
    let name = if overview.mode.is_some() { String::new() } else { format!(" {}", overview.name) };
    let mut line = Line::from(vec![
        Span::styled("● ", if is_healthy { theme::SUCCESS } else { theme::WARNING }),
        Span::styled(format!("Airflow{name}{}", if is_healthy { "" } else { " unhealthy" }), theme::DIM),
    ]);
    // Show one total, since the footer omits a segment that does not fit.
    let failure_count = overview.failure_counts().map(|(total, _)| total).sum();
    if failure_count > 0 {
        line.extend([
            Span::styled(" · ", theme::DIM),
            Span::styled(format_count(failure_count, "failure"), theme::ERROR),
        ]);
    }
    Some(line)
}
