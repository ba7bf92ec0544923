//! The page that lists one run's task instances.

use super::ask::AskButton;
use super::graph::GraphPage;
use super::log::LogPage;
use super::picker::{PickerResponse, RowPicker};
use super::poller::{ACTIVE_POLL_INTERVAL, AirflowPoller, IDLE_POLL_INTERVAL};
use super::{format, handle_back_key, open_page};
use crate::airflow::{DagRun, FailureSubject, RecordPage, TaskInstance};
use crate::text::format_count;
use crate::tui::overlays::prelude::*;

pub const MAX_TASK_COUNT: usize = 5000;

#[derive(Default)]
pub struct TasksPage {
    run: DagRun,
    tasks: Vec<TaskInstance>,
    total_count: usize,
    rows: RowPicker<usize>,
    ask_button: AskButton,
    poller: AirflowPoller<(DagRun, RecordPage<TaskInstance>)>,
}

impl TasksPage {
    pub fn new(run: &DagRun) -> Self {
        Self { run: run.clone(), ..Self::default() }
    }

    /// Replaces the tasks, sorted by start time. The first load selects the earliest failure.
    pub fn set_tasks(&mut self, page: RecordPage<TaskInstance>) {
        let is_first_load = self.tasks.is_empty();
        (self.tasks, self.total_count) = (page.items, page.total);
        self.tasks.sort_by_cached_key(|task| {
            (task.start_date.is_none(), task.start_date, task.task_id.clone(), task.map_index)
        });
        self.rebuild_rows();
        self.rows.select_first(|task_index| is_first_load && self.tasks[*task_index].has_failed());
    }

    fn rebuild_rows(&mut self) {
        let rows = self.tasks.iter().enumerate().map(|(task_index, task)| (task.display_name(), task_index));
        self.rows.set_rows(rows, "This run has no tasks yet.", |index, task_index| {
            let task = &self.tasks[*task_index];
            let try_label = if task.try_number > 1 { format!(" on try {}", task.try_number) } else { String::new() };
            let duration = task.format_elapsed().filter(|_| task.try_number > 0).unwrap_or_default();
            SelectItem::new(index, format::render_state_label(&task.state, &task.display_name()))
                .with_detail(format!("{}{try_label}", task.state.name()))
                .with_note(duration)
        });
    }

    fn get_selected_task(&self) -> Option<&TaskInstance> {
        self.tasks.get(*self.rows.selected()?)
    }

    fn get_failure_subject(&self) -> Option<FailureSubject> {
        (self.run.state.has_name("failed") || self.tasks.iter().any(TaskInstance::has_failed))
            .then(|| FailureSubject::Run(self.run.clone()))
    }
}

impl Overlay for TasksPage {
    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let key_hints =
            [("Enter", "log"), ("a", "ask Otto"), ("g", "graph"), ("/", "filter"), ("r", "refresh"), ("Esc", "back")];
        let title = format!("{} › {}", self.run.dag_id, self.run.dag_run_id);
        let (mut inner_area, subject) = (draw_frame(canvas, area, &title, &key_hints), self.get_failure_subject());
        let row = self.ask_button.draw(canvas, take_top(&mut inner_area, 1), subject.as_ref());
        let mut heading = format::render_state_label(&self.run.state, self.run.state.name());
        let details = self
            .run
            .format_elapsed()
            .into_iter()
            .chain((self.total_count > 0).then(|| format_count(self.total_count, "task")));
        heading.extend(details.map(|detail| Span::styled(format!(" · {detail}"), theme::DIM)));
        canvas.draw_line(row, heading);
        inner_area = self.poller.draw_error(canvas, inner_area);
        take_top(&mut inner_area, 1);
        self.rows.draw(canvas, inner_area);
    }

    fn handle_input(&mut self, input: &InputEvent, chat: &ActiveChat) -> Vec<UiAction> {
        match self.rows.handle_input(input) {
            PickerResponse::Confirmed => {
                return self.get_selected_task().map(|task| open_page(LogPage::new(task))).unwrap_or_default();
            }
            PickerResponse::Filtered => self.rebuild_rows(),
            PickerResponse::Moved => {}
            _ if self.ask_button.handle_input(input, self.get_failure_subject(), chat) => {}
            _ if *input == InputEvent::Char('g') => return open_page(GraphPage::new(&self.run)),
            _ if *input == InputEvent::Char('r') => self.poller.restart(),
            _ => return handle_back_key(input),
        }
        Vec::new()
    }

    fn update(&mut self, chat: &ActiveChat) -> Vec<UiAction> {
        let should_poll_actively = |(run, tasks): &(DagRun, RecordPage<_>)| !run.state.is_final() && tasks.total <= 300;
        if let Some((run, tasks)) = self.poller.take_result(|response| {
            Some(if should_poll_actively(response) { ACTIVE_POLL_INTERVAL } else { IDLE_POLL_INTERVAL })
        }) {
            self.run = run;
            self.set_tasks(tasks);
        }
        let (dag_id, run) = (self.run.dag_id.clone(), self.run.dag_run_id.clone());
        self.poller.schedule_fetch(chat, move |client| async move {
            tokio::try_join!(
                client.fetch_run(&dag_id, &run),
                client.list_task_instances(&dag_id, &run, None, MAX_TASK_COUNT)
            )
        });
        self.ask_button.poll_actions()
    }
}
