//! The page that lists one Dag's runs.

use jiff::Timestamp;

use super::ask::AskButton;
use super::picker::{PickerResponse, RowPicker};
use super::poller::{ACTIVE_POLL_INTERVAL, AirflowPoller, IDLE_POLL_INTERVAL};
use super::tasks::TasksPage;
use super::{format, handle_back_key, open_page};
use crate::airflow::{DagRun, FailureSubject, RecordPage};
use crate::text::{format_count, format_short_age};
use crate::tui::overlays::prelude::*;

const RUN_PAGE_SIZE: usize = 100;

#[derive(Default)]
pub struct RunsPage {
    dag_id: String,
    runs: Vec<DagRun>,
    total_count: usize,
    /// The number of runs to request. It grows as the selection nears the end.
    limit: usize,
    rows: RowPicker<usize>,
    ask_button: AskButton,
    poller: AirflowPoller<RecordPage<DagRun>>,
}

impl RunsPage {
    pub fn new(dag_id: &str) -> Self {
        Self { dag_id: dag_id.to_owned(), limit: RUN_PAGE_SIZE, ..Self::default() }
    }

    /// Rebuilds the rows, from `page` if it is given and otherwise from the current runs.
    pub fn update_rows(&mut self, page: Option<RecordPage<DagRun>>, now: Timestamp) {
        if let Some(page) = page {
            (self.runs, self.total_count) = (page.items, page.total);
        }
        let rows = self.runs.iter().enumerate().map(|(run_index, run)| (run.dag_run_id.clone(), run_index));
        self.rows.set_rows(rows, "This Dag has not run yet.", |index, run_index| {
            let run = &self.runs[*run_index];
            let duration = run.format_elapsed().map(|duration| format!(" after {duration}")).unwrap_or_default();
            let item = SelectItem::new(index, format::render_state_label(&run.state, &run.dag_run_id));
            item.with_detail(format!("{}{duration}", run.state.name()))
                .with_note(run.start_date.map_or_default(|time| format_short_age(time, now)))
        });
    }

    fn get_selected_run(&self) -> Option<&DagRun> {
        self.runs.get(*self.rows.selected()?)
    }

    fn get_failure_subject(&self) -> Option<FailureSubject> {
        self.get_selected_run().filter(|run| run.state.has_name("failed")).cloned().map(FailureSubject::Run)
    }
}

impl Overlay for RunsPage {
    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let key_hints = [("Enter", "tasks"), ("a", "ask Otto"), ("/", "filter"), ("r", "refresh"), ("Esc", "back")];
        let (mut inner_area, subject) =
            (draw_frame(canvas, area, &self.dag_id, &key_hints), self.get_failure_subject());
        let row = self.ask_button.draw(canvas, take_top(&mut inner_area, 1), subject.as_ref());
        canvas.draw_line(
            row,
            Line::styled(
                if self.total_count == 0 { String::new() } else { format_count(self.total_count, "run") },
                theme::DIM,
            ),
        );
        inner_area = self.poller.draw_error(canvas, inner_area);
        take_top(&mut inner_area, 1);
        self.rows.draw(canvas, inner_area);
    }

    fn handle_input(&mut self, input: &InputEvent, chat: &ActiveChat) -> Vec<UiAction> {
        match self.rows.handle_input(input) {
            PickerResponse::Confirmed => {
                return self.get_selected_run().map(|run| open_page(TasksPage::new(run))).unwrap_or_default();
            }
            PickerResponse::Filtered => self.update_rows(None, chat.settings.clock.now()),
            PickerResponse::Moved
                if self.limit < self.total_count && self.rows.selected() >= Some(&(self.limit - 20)) =>
            {
                self.limit += RUN_PAGE_SIZE;
                self.poller.restart();
            }
            PickerResponse::Moved => {}
            _ if self.ask_button.handle_input(input, self.get_failure_subject(), chat) => {}
            _ if *input == InputEvent::Char('r') => self.poller.restart(),
            _ => return handle_back_key(input),
        }
        Vec::new()
    }

    fn update(&mut self, chat: &ActiveChat) -> Vec<UiAction> {
        let has_active_run = |runs: &RecordPage<DagRun>| runs.items.iter().any(|run| run.state.has_name("running"));
        if let Some(page) = self
            .poller
            .take_result(|runs| Some(if has_active_run(runs) { ACTIVE_POLL_INTERVAL } else { IDLE_POLL_INTERVAL }))
        {
            self.update_rows(Some(page), chat.settings.clock.now());
        }
        let (dag_id, limit) = (self.dag_id.clone(), self.limit);
        self.poller.schedule_fetch(chat, move |client| async move { client.list_runs(&dag_id, limit).await });
        self.ask_button.poll_actions()
    }
}
