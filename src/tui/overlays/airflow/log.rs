//! The page that shows a task's log, and tails it while the task runs.

use std::time::Duration;

use super::ask::AskButton;
use super::poller::{ACTIVE_POLL_INTERVAL, AirflowPoller};
use super::{format, handle_back_key};
use crate::airflow::{AirflowClient, FailureSubject, LogLine, TaskInstance};
use crate::protocol::NoticeLevel;
use crate::text::truncate_end;
use crate::tui::overlays::prelude::*;

#[derive(Default)]
pub struct LogPage {
    task: TaskInstance,
    /// An earlier try that the user selected. `None` follows the latest.
    selected_try: Option<u32>,
    shows_routine_lines: bool,
    /// None until Airflow has answered.
    lines: Option<Vec<LogLine>>,
    pager: TextPager,
    ask_button: AskButton,
    poller: AirflowPoller<(TaskInstance, Vec<LogLine>)>,
}

impl LogPage {
    pub fn new(task: &TaskInstance) -> Self {
        Self { task: task.clone(), ..Self::default() }
    }

    /// Replaces the log. If `lines` only extends it, the scroll position and the search are preserved.
    pub fn set_lines(&mut self, lines: Vec<LogLine>) {
        let shows_routine_lines =
            self.shows_routine_lines || lines.iter().all(|line| line.is_boilerplate) && self.task.state.is_final();
        let is_visible = |line: &&LogLine| shows_routine_lines || !line.is_boilerplate;
        let old_lines = self.lines.take();
        let mut new_lines = lines.iter().filter(is_visible);
        let is_append_only = old_lines.is_some_and(|old_lines| {
            shows_routine_lines == self.shows_routine_lines
                && old_lines.iter().filter(is_visible).all(|line| new_lines.next() == Some(line))
        });
        if !is_append_only {
            self.pager = TextPager::default().with_follow();
            new_lines = lines.iter().filter(is_visible);
        }
        for line in new_lines {
            self.pager.push_line(render_line(line));
        }
        self.lines = Some(lines);
    }

    fn get_try_number(&self) -> u32 {
        self.selected_try.unwrap_or(self.task.try_number)
    }

    fn get_failure_subject(&self) -> Option<FailureSubject> {
        let has_failed = self.selected_try.is_some() || self.task.has_failed() && self.task.try_number > 0;
        has_failed
            .then(|| FailureSubject::Task(TaskInstance { try_number: self.get_try_number(), ..self.task.clone() }))
    }

    fn render_heading(&self) -> Line<'static> {
        let mut heading = format::render_state_label(&self.task.state, self.task.state.name());
        let detail = match &self.lines {
            None => " · waiting for Airflow…".to_owned(),
            Some(_) if self.get_try_number() == 0 => " · it has not started, so there is no log".to_owned(),
            Some(_) => {
                let follow_label =
                    if self.task.state.is_final() || self.selected_try.is_some() { "" } else { " · following" };
                format!(" · try {} of {}{follow_label}", self.get_try_number(), self.task.try_number)
            }
        };
        heading.push_span(Span::styled(detail, theme::DIM));
        heading
    }
}

/// Airflow returns the whole log on each request, so the delay grows with its length.
fn get_poll_delay(lines: &[LogLine]) -> Duration {
    ACTIVE_POLL_INTERVAL.mul_f32(1.0 + lines.len() as f32 / 10_000.0)
}

fn render_line(line: &LogLine) -> Line<'static> {
    let style = match line.level {
        NoticeLevel::Error => theme::ERROR,
        NoticeLevel::Warning => theme::WARNING,
        NoticeLevel::Info if line.is_boilerplate => theme::DIM,
        NoticeLevel::Info => theme::PLAIN,
    };
    let time = (!line.time.is_empty()).then(|| Span::styled(format!("{} ", line.time), theme::DIM));
    let text = truncate_end(&line.text, 16 << 10).into_owned();
    Line::from_iter(time.into_iter().chain([Span::styled(text, style)]))
}

impl Overlay for LogPage {
    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let toggle_label = if self.shows_routine_lines { "fewer lines" } else { "all lines" };
        let key_hints = [("/", "search"), ("a", "ask Otto"), ("t", "other try"), ("v", toggle_label), ("Esc", "back")];
        let title = format!("{} › {}", self.task.dag_id, self.task.display_name());
        let (mut inner_area, subject) = (draw_frame(canvas, area, &title, &key_hints), self.get_failure_subject());
        let row = self.ask_button.draw(canvas, take_top(&mut inner_area, 1), subject.as_ref());
        canvas.draw_line(row, self.render_heading());
        inner_area = self.poller.draw_error(canvas, inner_area);
        take_top(&mut inner_area, 1);
        self.pager.draw(canvas, inner_area);
    }

    fn handle_input(&mut self, input: &InputEvent, chat: &ActiveChat) -> Vec<UiAction> {
        match input {
            _ if self.pager.handle_input(input)
                || self.ask_button.handle_input(input, self.get_failure_subject(), chat) => {}
            InputEvent::Char('t') if self.task.try_number > 1 => {
                self.selected_try = Some(self.get_try_number() - 1).filter(|try_number| *try_number > 0);
                (self.lines, self.pager) = Default::default();
                self.poller.restart();
            }
            InputEvent::Char('v') => {
                self.shows_routine_lines = !self.shows_routine_lines;
                if let Some(lines) = self.lines.take() {
                    self.set_lines(lines);
                }
            }
            InputEvent::Char('r') => self.poller.restart(),
            _ => return handle_back_key(input),
        }
        Vec::new()
    }

    fn update(&mut self, chat: &ActiveChat) -> Vec<UiAction> {
        // A task reaches a final state shortly before its log is complete, so poll once more.
        let (selected_try, was_final) = (self.selected_try, self.task.state.is_final());
        let is_done = |task: &TaskInstance| selected_try.is_some() || was_final && task.state.is_final();
        if let Some((task, lines)) =
            self.poller.take_result(|(task, lines)| (!is_done(task)).then(|| get_poll_delay(lines)))
        {
            self.task = task;
            self.set_lines(lines);
        }
        let task = self.task.clone();
        self.poller.schedule_fetch(chat, move |client| async move {
            let request = AirflowClient::build_task_instance_request(
                &task.dag_id,
                &task.dag_run_id,
                &task.task_id,
                task.map_index,
            );
            let task: TaskInstance = client.fetch_json(&request).await?;
            let lines = client.fetch_log(&task, selected_try.unwrap_or(task.try_number)).await?;
            Ok((task, lines))
        });
        self.ask_button.poll_actions()
    }
}
