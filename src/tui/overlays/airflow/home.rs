//! The first page: health, then import errors, the last day's failed runs, and every Dag.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use super::ask::AskButton;
use super::instances::InstancesPage;
use super::picker::{PickerResponse, RowPicker};
use super::poller::{AirflowPoller, IDLE_POLL_INTERVAL};
use super::runs::RunsPage;
use super::tasks::TasksPage;
use super::traceback::TracebackPage;
use super::{format, handle_back_key, open_page};
use crate::airflow::{
    AirflowError, AirflowOverview, AirflowStatus, Dag, DagRun, ExecutionState, FailureSubject, ImportError, RecordPage,
};
use crate::text::{format_count, format_short_age};
use crate::tui::overlays::prelude::*;

const INITIAL_DAG_COUNT: usize = 100;
const MAX_DAG_COUNT: usize = 10_000;
const KEY_HINTS: [(&str, &str); 7] = [
    ("Enter", "open"),
    ("a", "ask Otto"),
    ("/", "filter"),
    ("Tab", "next group"),
    ("i", "instances"),
    ("r", "refresh"),
    ("Esc", "close"),
];

enum HomeRow {
    ImportError(ImportError),
    FailedRun(DagRun),
    /// An index into the Dags.
    Dag(usize),
}

impl HomeRow {
    fn get_group_index(&self) -> u8 {
        match self {
            Self::ImportError(_) => 0,
            Self::FailedRun(_) => 1,
            Self::Dag(_) => 2,
        }
    }
}

/// The data that the page shows.
#[derive(Default)]
pub struct HomeData {
    pub status: Option<AirflowStatus>,
    pub dags: Option<RecordPage<Dag>>,
    pub recent_runs: HashMap<String, Vec<DagRun>>,
    pub now: Timestamp,
}

#[derive(Default)]
pub struct HomePage {
    data: HomeData,
    rows: RowPicker<HomeRow>,
    ask_button: AskButton,
    refresh_job: UiJob<()>,
    has_requested_status: bool,
    dags_poller: AirflowPoller<RecordPage<Dag>>,
    recent_runs_poller: AirflowPoller<HashMap<String, Vec<DagRun>>>,
    /// The Dags whose recent runs are being polled.
    watched_dag_ids: Vec<String>,
}

impl HomePage {
    /// Applies `mutate` to the data, and rebuilds the rows.
    pub fn update_data(&mut self, mutate: impl FnOnce(&mut HomeData)) {
        mutate(&mut self.data);
        let HomeData { status, dags, recent_runs, now } = &self.data;
        let Some(AirflowStatus::Up(overview)) = status else {
            return self.rows.set_rows([], "", |index, _| SelectItem::new(index, ""));
        };
        let import_errors = overview
            .import_errors
            .iter()
            .flat_map(|import_errors| &import_errors.items)
            .map(|error| (error.file.clone(), HomeRow::ImportError(error.clone())));
        let failed_rows = overview.failed_runs.iter().flat_map(|runs| &runs.items);
        let failed_rows =
            failed_rows.map(|run| (format!("{} {}", run.dag_id, run.dag_run_id), HomeRow::FailedRun(run.clone())));
        let dag_list = dags.as_ref().map_or(&[][..], |dags| &dags.items);
        let rows = import_errors
            .chain(failed_rows)
            .chain(dag_list.iter().enumerate().map(|(dag_index, dag)| (dag.dag_id.clone(), HomeRow::Dag(dag_index))));
        let empty_text = if dags.is_some() { "No Dags yet. Ask Otto to write one." } else { "Waiting for Airflow…" };
        self.rows.set_rows(rows, empty_text, |index, row| match row {
            HomeRow::ImportError(ImportError { file, cause, .. }) => {
                SelectItem::new(index, format::render_state_label(&ExecutionState(Some("failed".into())), file))
                    .with_detail(cause.clone())
                    .with_note("import error")
            }
            HomeRow::FailedRun(run) => SelectItem::new(index, format::render_state_label(&run.state, &run.dag_id))
                .with_detail(run.dag_run_id.clone())
                .with_note(format!("failed {}", run.end_date.map_or_default(|time| format_short_age(time, *now)))),
            HomeRow::Dag(dag_index) => {
                let dag = &dag_list[*dag_index];
                let run_markers = format::render_run_history(recent_runs.get(&dag.dag_id).map_or(&[], Vec::as_slice));
                let detail = Line::from_iter(run_markers.chain([format!("  {}", dag.format_schedule()).into()]));
                let note = if dag.is_paused == Some(true) { "paused" } else { "" };
                SelectItem::new(index, format!("  {}", dag.dag_id)).with_detail(detail).with_note(note)
            }
        });
    }

    fn get_dag_id(&self, row: &HomeRow) -> Option<&str> {
        let HomeRow::Dag(dag_index) = row else { return None };
        Some(&self.data.dags.as_ref()?.items.get(*dag_index)?.dag_id)
    }

    /// Returns the selected failure. For a Dag, that is its latest run if it failed.
    fn get_failure_subject(&self) -> Option<FailureSubject> {
        match self.rows.selected()? {
            HomeRow::ImportError(error) => Some(FailureSubject::Import(error.clone())),
            HomeRow::FailedRun(run) => Some(FailureSubject::Run(run.clone())),
            row => {
                let latest_run = self.data.recent_runs.get(self.get_dag_id(row)?)?.first()?;
                latest_run.state.has_name("failed").then(|| FailureSubject::Run(latest_run.clone()))
            }
        }
    }

    fn open_selected(&self) -> Option<Vec<UiAction>> {
        Some(match self.rows.selected()? {
            HomeRow::ImportError(error) => open_page(TracebackPage::new(error)),
            HomeRow::FailedRun(run) => open_page(TasksPage::new(run)),
            row => open_page(RunsPage::new(self.get_dag_id(row)?)),
        })
    }

    fn select_next_group(&mut self) {
        let current_group = self.rows.selected().map(HomeRow::get_group_index);
        self.rows.select_first(|_| true);
        self.rows.select_first(|row| Some(row.get_group_index()) > current_group);
    }

    fn poll_status(&mut self, chat: &ActiveChat) {
        let airflow = chat.services.workspace.airflow.clone();
        let status = airflow.subscribe_status().borrow().clone();
        if status != self.data.status {
            // The status is reset to `None` when the user switches instances.
            self.has_requested_status &= status.is_some();
            if get_address(status.as_ref()) != get_address(self.data.status.as_ref()) {
                (self.data, self.dags_poller, self.watched_dag_ids) = Default::default();
                self.recent_runs_poller.restart();
            }
            self.update_data(|data| (data.status, data.now) = (status, chat.settings.clock.now()));
        }
        self.refresh_job.take_result();
        // Retrying a rejected login could lock the account.
        let is_unauthorized = matches!(self.data.status, Some(AirflowStatus::Down(AirflowError::Unauthorized(_))));
        if !self.has_requested_status || !self.refresh_job.is_pending() && !is_unauthorized {
            let delay = if std::mem::replace(&mut self.has_requested_status, true) {
                IDLE_POLL_INTERVAL
            } else {
                Duration::ZERO
            };
            self.refresh_job = chat.waker.spawn(async move {
                tokio::time::sleep(delay).await;
                airflow.refresh_status().await;
            });
        }
    }

    /// Fetches `INITIAL_DAG_COUNT` Dags first and then the rest. A longer list is refetched only on request.
    fn poll_dags(&mut self, chat: &ActiveChat) {
        let was_empty = self.data.dags.is_none();
        let get_delay = |dags: &RecordPage<Dag>| {
            if dags.total <= INITIAL_DAG_COUNT { Some(IDLE_POLL_INTERVAL) } else { was_empty.then_some(Duration::ZERO) }
        };
        if let Some(dags) = self.dags_poller.take_result(get_delay) {
            self.update_data(|data| data.dags = Some(dags));
        }
        let limit = if self.data.dags.is_none() { INITIAL_DAG_COUNT } else { MAX_DAG_COUNT };
        self.dags_poller.schedule_fetch(chat, move |client| async move { client.list_dags(0, limit).await });
    }

    fn poll_recent_runs(&mut self, chat: &ActiveChat) {
        if let Some(recent_runs) = self.recent_runs_poller.take_result(|_| Some(IDLE_POLL_INTERVAL)) {
            self.update_data(|data| data.recent_runs.extend(recent_runs));
        }
        let nearby_ids: Vec<_> =
            self.rows.iter_near_selection().filter_map(|row| self.get_dag_id(row)).map(str::to_owned).collect();
        let is_missing = |dag: &String| !self.data.recent_runs.contains_key(dag);
        let missing_ids: Vec<_> = nearby_ids.iter().filter(|dag| is_missing(dag)).cloned().collect();
        // While the user scrolls, let a request for missing runs finish instead of restarting it.
        if !missing_ids.is_empty() && !self.watched_dag_ids.iter().any(is_missing) {
            self.recent_runs_poller.restart();
            self.watched_dag_ids = missing_ids;
        } else if missing_ids.is_empty() {
            self.watched_dag_ids = nearby_ids;
        }
        let dag_ids = self.watched_dag_ids.clone();
        self.recent_runs_poller
            .schedule_fetch(chat, move |client| async move { client.fetch_recent_runs(&dag_ids).await });
    }

    fn render_health(&self, overview: &AirflowOverview) -> Line<'static> {
        let unhealthy_components = overview.unhealthy_components();
        let mut line = Line::from(match unhealthy_components.is_empty() {
            true => Span::styled("● Healthy", theme::SUCCESS),
            false => Span::styled(format!("● Unhealthy: {}", unhealthy_components.join(", ")), theme::WARNING),
        });
        let dags = self.data.dags.iter().map(|dags| Span::styled(format_count(dags.total, "Dag"), theme::DIM));
        let failure_counts =
            overview.failure_counts().map(|(total, noun)| Span::styled(format_count(total, noun), theme::ERROR));
        line.extend(dags.chain(failure_counts).flat_map(|span| [Span::styled(" · ", theme::DIM), span]));
        line
    }
}

fn get_address(status: Option<&AirflowStatus>) -> Option<&str> {
    if let Some(AirflowStatus::Up(overview)) = status { Some(&overview.address) } else { None }
}

impl Overlay for HomePage {
    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let Some(AirflowStatus::Up(overview)) = &self.data.status else {
            let inner_area = draw_frame(canvas, area, "Airflow", &KEY_HINTS[4..]);
            match &self.data.status {
                Some(AirflowStatus::Down(error)) => {
                    canvas.draw_paragraph(inner_area, &format!("{error}."), theme::PLAIN)
                }
                _ => canvas.draw_paragraph(inner_area, "Waiting for Airflow…", theme::DIM),
            };
            return;
        };
        let mut inner_area = draw_frame(canvas, area, &overview.format_title(), &KEY_HINTS);
        let (health_line, subject) = (self.render_health(overview), self.get_failure_subject());
        let row = self.ask_button.draw(canvas, take_top(&mut inner_area, 1), subject.as_ref());
        canvas.draw_line(row, health_line);
        inner_area = self.dags_poller.draw_error(canvas, inner_area);
        take_top(&mut inner_area, 1);
        self.rows.draw(canvas, inner_area);
    }

    fn handle_input(&mut self, input: &InputEvent, chat: &ActiveChat) -> Vec<UiAction> {
        match (self.rows.handle_input(input), input) {
            (PickerResponse::Confirmed, _) => return self.open_selected().unwrap_or_default(),
            (PickerResponse::Filtered, _) => self.update_data(|_| {}),
            (PickerResponse::Moved, _) => {}
            _ if self.ask_button.handle_input(input, self.get_failure_subject(), chat) => {}
            (_, InputEvent::Tab) => self.select_next_group(),
            (_, InputEvent::Char('i')) => return open_page(InstancesPage::new(chat)),
            (_, InputEvent::Char('r')) => {
                self.has_requested_status = false;
                self.dags_poller.restart();
                self.recent_runs_poller.restart();
            }
            _ => return handle_back_key(input),
        }
        Vec::new()
    }

    fn update(&mut self, chat: &ActiveChat) -> Vec<UiAction> {
        self.poll_status(chat);
        if matches!(self.data.status, Some(AirflowStatus::Up(_))) {
            self.poll_dags(chat);
            self.poll_recent_runs(chat);
        }
        self.ask_button.poll_actions()
    }
}
