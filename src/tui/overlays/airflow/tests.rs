//! Snapshots of the Airflow pages, drawn from fixture data.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{from_value, json};

use super::graph::GraphPage;
use super::home::{HomeData, HomePage};
use super::log::LogPage;
use super::runs::RunsPage;
use super::tasks::TasksPage;
use super::traceback::TracebackPage;
use crate::airflow::{
    AirflowError, AirflowOverview, AirflowStatus, DagRun, ImportError, LogLine, RecordPage, TaskInstance,
};
use crate::protocol::NoticeLevel;
use crate::tui::snapshot::assert_overlay;

fn get_test_time() -> Timestamp {
    "2027-01-02T12:00:00Z".parse().unwrap()
}

fn create_page<T>(items: impl IntoIterator<Item = T>) -> RecordPage<T> {
    let items: Vec<_> = items.into_iter().collect();
    RecordPage { total: items.len(), items }
}

fn create_run(state: &str) -> DagRun {
    let (start, end) = ("2027-01-02T09:00:00Z", "2027-01-02T09:03:05Z");
    from_value(json!({"dag_id": "sales", "dag_run_id": format!("{state}__2027-01-02"), "state": state, "start_date": start, "end_date": end})).unwrap()
}

fn create_task(id: &str, state: &str, try_number: u32) -> TaskInstance {
    let start = (try_number > 0).then_some("2027-01-02T09:00:00Z");
    let times = json!({"start_date": start, "end_date": "2027-01-02T09:00:12Z"});
    TaskInstance {
        dag_id: "sales".into(),
        task_id: id.into(),
        state: from_value(json!(state)).unwrap(),
        try_number,
        ..from_value(times).unwrap()
    }
}

fn create_import_error() -> ImportError {
    let stack_trace = "Traceback (most recent call last):\n  File \"/shop/dags/broken.py\", line 3, in <module>\n    import pandas\nModuleNotFoundError: No module named 'pandas'";
    ImportError {
        file: "dags/broken.py".into(),
        cause: "ModuleNotFoundError: No module named 'pandas' (dags/broken.py:3)".into(),
        stack_trace: stack_trace.into(),
        ..ImportError::default()
    }
}

fn create_running_status() -> AirflowStatus {
    AirflowStatus::Up(Arc::new(AirflowOverview {
        name: "local".into(),
        address: "http://127.0.0.1:8080".into(),
        mode: Some("Docker"),
        version: "3.1.0".into(),
        components: vec![("scheduler".into(), true)],
        import_errors: Some(create_page([create_import_error()])),
        failed_runs: Some(create_page([create_run("failed")])),
        providers: Vec::new(),
        read_at: get_test_time(),
    }))
}

#[test]
fn home_page_lists_failures_above_dags() {
    let dags = [
        json!({"dag_id": "backfill", "is_paused": true}),
        json!({"dag_id": "sales", "timetable_summary": "0 9 * * *"}),
    ];
    let mut home = HomePage::default();
    home.update_data(|data| {
        *data = HomeData {
            status: Some(create_running_status()),
            dags: Some(create_page(dags.map(|dag| from_value(dag).unwrap()))),
            recent_runs: [("sales".into(), ["running", "failed", "success", "success"].map(create_run).into())].into(),
            now: get_test_time(),
        }
    });
    assert_overlay("airflow_home", &mut home);
}

#[test]
fn stopped_airflow_renders_one_line() {
    let mut home = HomePage::default();
    home.update_data(|data| data.status = Some(AirflowStatus::Down(AirflowError::NotRunning("astro dev start"))));
    assert_overlay("airflow_stopped", &mut home);
}

#[test]
fn runs_show_their_state_and_age() {
    let mut runs = RunsPage::new("sales");
    runs.update_rows(Some(create_page(["failed", "success"].map(create_run))), get_test_time());
    assert_overlay("airflow_runs", &mut runs);
}

#[test]
fn a_runs_page_opens_on_its_first_failure() {
    let mut tasks = TasksPage::new(&create_run("failed"));
    tasks.set_tasks(create_page([
        create_task("report", "upstream_failed", 0),
        create_task("load", "failed", 2),
        create_task("extract", "success", 1),
    ]));
    assert_overlay("airflow_tasks", &mut tasks);
}

#[test]
fn graph_shows_highest_priority_state_of_mapped_task() {
    let edges = json!([
        {"task_id": "extract", "downstream_task_ids": ["load", "audit"]},
        {"task_id": "load", "downstream_task_ids": ["report"]},
        {"task_id": "audit", "downstream_task_ids": ["report"]},
        {"task_id": "report"},
    ]);
    let create_mapped_task = |index, state| TaskInstance { map_index: Some(index), ..create_task("load", state, 1) };
    let instances = [
        create_task("extract", "success", 1),
        create_mapped_task(0, "success"),
        create_mapped_task(1, "failed"),
        create_task("audit", "running", 1),
    ];
    let mut graph = GraphPage::new(&create_run("running"));
    graph.set_tasks(from_value(edges).unwrap(), &instances);
    assert_overlay("airflow_graph", &mut graph);
}

#[test]
fn appended_log_has_no_duplicates_and_follows_end() {
    let create_line = |number: usize| LogLine {
        time: "09:00:01".into(),
        level: NoticeLevel::Info,
        text: format!("batch {number}"),
        is_boilerplate: number % 2 == 1,
    };
    let mut log = LogPage::new(&create_task("load", "running", 2));
    log.set_lines((0..50).map(create_line).collect());
    log.set_lines((0..60).map(create_line).collect());
    assert_overlay("airflow_log", &mut log);
}

#[test]
fn an_import_error_shows_its_traceback() {
    assert_overlay("airflow_traceback", &mut TracebackPage::new(&create_import_error()));
}

#[test]
fn footer_counts_failures_and_is_hidden_outside_project() {
    let render_summary_text = |status| super::footer::render_summary(&status).map(|line| line.to_string());
    assert_eq!(render_summary_text(create_running_status()).unwrap(), "● Airflow · 2 failures");
    assert_eq!(render_summary_text(AirflowStatus::Down(AirflowError::NoProject)), None);
}
