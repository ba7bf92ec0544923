//! The button, and its key, that asks Otto about a failure.

use anyhow::Result;

use crate::airflow::FailureSubject;
use crate::protocol::UserMessage;
use crate::tui::overlays::prelude::*;

#[derive(Default)]
pub struct AskButton {
    question_job: UiJob<Result<UserMessage>>,
    area: Rect,
}

impl AskButton {
    /// Returns whether `input` pressed the button, which is enabled only while `subject` is present.
    pub fn handle_input(&mut self, input: &InputEvent, subject: Option<FailureSubject>, chat: &ActiveChat) -> bool {
        let is_pressed = *input == InputEvent::Char('a')
            || matches!(input, InputEvent::Click(position) if self.area.contains(*position));
        let Some(subject) = subject.filter(|_| is_pressed) else { return false };
        let airflow = chat.services.workspace.airflow.clone();
        self.question_job = chat.waker.spawn(async move { airflow.build_failure_message(&subject).await });
        true
    }

    /// Returns the action that sends the question, once its logs have been fetched.
    pub fn poll_actions(&mut self) -> Vec<UiAction> {
        self.question_job
            .take_result()
            .map(|result| result.map_or_else(|error| UiAction::error(&error), UiAction::SendInNewChat))
            .into_iter()
            .collect()
    }

    /// Draws it at the right of the row, if there is a subject, and returns the rest of the row.
    pub fn draw(&mut self, canvas: &mut Canvas, row: Rect, subject: Option<&FailureSubject>) -> Rect {
        let label = match self.question_job.is_pending() {
            true => Line::styled(" Gathering the logs… ", theme::DIM),
            false => Line::styled(" Ask Otto (a) ", theme::SELECTED.reversed()),
        };
        self.area = if subject.is_some() { canvas.draw_right_aligned(row, &label) } else { Rect::ZERO };
        Rect { width: row.width.saturating_sub(self.area.width + 1), ..row }
    }
}
