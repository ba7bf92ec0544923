//! Polls a value from Airflow while its page is the topmost overlay.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::airflow::{AirflowClient, AirflowError};
use crate::tui::overlays::prelude::*;

/// The poll interval while a run or task is in progress.
pub const ACTIVE_POLL_INTERVAL: Duration = Duration::from_millis(1500);
pub const IDLE_POLL_INTERVAL: Duration = Duration::from_secs(10);

pub struct AirflowPoller<T> {
    job: UiJob<Result<T>>,
    /// The delay before the next request, or `None` if none is to be scheduled.
    next_delay: Option<Duration>,
    error_message: Option<String>,
}

impl<T> Default for AirflowPoller<T> {
    fn default() -> Self {
        Self { job: UiJob::default(), next_delay: Some(Duration::ZERO), error_message: None }
    }
}

impl<T: Send + 'static> AirflowPoller<T> {
    /// Returns the fetched value, if one is ready. `get_delay` returns the delay before the next request, or `None` to
    /// stop.
    pub fn take_result(&mut self, get_delay: impl FnOnce(&T) -> Option<Duration>) -> Option<T> {
        let result = self.job.take_result()?;
        self.error_message = result.as_ref().err().map(|error| format!("{error:#}."));
        self.next_delay = match &result {
            Ok(value) => get_delay(value),
            // Retrying a rejected login could lock the account.
            Err(error) if matches!(error.downcast_ref(), Some(AirflowError::Unauthorized(_))) => None,
            Err(_) => Some(IDLE_POLL_INTERVAL),
        };
        result.ok()
    }

    /// Schedules the next request, unless one is in flight or polling has stopped.
    pub fn schedule_fetch<F>(&mut self, chat: &ActiveChat, fetch: impl FnOnce(Arc<AirflowClient>) -> F + Send + 'static)
    where
        F: Future<Output = Result<T>> + Send,
    {
        if let Some(delay) = self.next_delay.take() {
            let airflow = chat.services.workspace.airflow.clone();
            self.job = chat.waker.spawn(async move {
                tokio::time::sleep(delay).await;
                fetch(airflow.current_client().await?).await
            });
        }
    }

    /// Cancels the request in flight, and makes the next one start immediately.
    pub fn restart(&mut self) {
        (self.job, self.next_delay) = (UiJob::default(), Some(Duration::ZERO));
    }

    /// Draws the last request's error, if any, and returns the rest of `area`.
    pub fn draw_error(&self, canvas: &mut Canvas, area: Rect) -> Rect {
        self.error_message
            .as_ref()
            .map_or(area, |error_message| canvas.draw_paragraph(area, error_message, theme::WARNING))
    }
}
