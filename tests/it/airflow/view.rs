//! `/airflow` and the footer, in a terminal.

use serde_json::json;

use super::create_astro_project;
use crate::support::airflow::{FakeAirflow, MAJOR_VERSIONS, MajorVersion, PASSWORD};
use crate::support::model::{FakeModel, ModelStep};
use crate::support::scratch::ScratchEnvironment;
use crate::support::terminal::{TerminalKey, TestTerminal};

fn open_view(airflow: &FakeAirflow) -> (TestTerminal, FakeModel, ScratchEnvironment) {
    let model = FakeModel::from_handler(|_| ModelStep::text("I see the cause."));
    let scratch = create_astro_project().with_model(&model.url());
    airflow.register_for_project(&scratch, &scratch.project);
    let mut terminal = TestTerminal::open_chat(&scratch, &[]);
    terminal.submit_text("/airflow");
    (terminal, model, scratch)
}

#[test]
fn one_key_on_a_failed_run_asks_otto_with_the_diagnosis_and_the_log() {
    let airflow = FakeAirflow::new(MajorVersion::Three).with_failure();
    let (mut terminal, model, _scratch) = open_view(&airflow);
    terminal.wait_for_text("········■✗");
    terminal.press_key(TerminalKey::Down);
    terminal.type_text("a");
    terminal.wait_for_text("I see the cause.");
    terminal.wait_for_text("● Airflow · 2 failures");
    for part in ["Run r1 of the Dag sales failed", "dags/sales.py:2 in load", "loaded batch 2990"] {
        assert!(model.wait_for_turn(0).contains_text(part), "{part}");
    }
}

#[test]
fn a_click_on_an_import_error_asks_in_a_new_chat_when_this_one_is_in_use() {
    let airflow = FakeAirflow::new(MajorVersion::Two).with_failure();
    let (mut terminal, model, _scratch) = open_view(&airflow);
    terminal.wait_for_text("import error");
    terminal.press_key(TerminalKey::Esc);
    terminal.wait_for_absence("Ask Otto (a)");
    terminal.submit_text("an earlier topic");
    terminal.wait_for_text("I see the cause.");
    terminal.submit_text("/airflow");
    terminal.wait_for_text("Ask Otto (a)");
    terminal.click_text("Ask Otto (a)");
    let request = model.wait_for_turn(1);
    assert!(request.contains_text("Airflow cannot import dags/broken.py") && request.contains_text("import pandas"));
    assert!(!request.contains_text("an earlier topic"));
}

#[test]
fn a_log_is_reached_from_its_dag_and_searched() {
    let airflow = FakeAirflow::new(MajorVersion::Three).with_failure();
    let (mut terminal, _model, _scratch) = open_view(&airflow);
    terminal.wait_for_text("■✗");
    for (key, expected) in
        [(TerminalKey::End, "❯   sales"), (TerminalKey::Enter, "2 runs"), (TerminalKey::Enter, "failed on try 2")]
    {
        terminal.press_key(key);
        terminal.wait_for_text(expected);
    }
    terminal.type_text("g");
    terminal.wait_until("the graph", |screen| screen.contains("⊘ report") && !screen.contains("on try 2"));
    terminal.type_text("g");
    terminal.wait_for_text("on try 2");
    terminal.press_key(TerminalKey::Enter);
    terminal.wait_for_text("KeyError: 'amount'");
    terminal.type_text("/batch 1234");
    terminal.wait_for_text("loaded batch 1235");
    terminal.press_key(TerminalKey::Esc);
    terminal.wait_until("the search to end", |screen| screen.matches("batch 1234").count() == 1);
    terminal.type_text("t");
    terminal.wait_for_text("OSError: first try");
}

#[test]
fn a_running_tasks_log_is_followed_to_its_end() {
    let airflow = FakeAirflow::new(MajorVersion::Two);
    airflow.add_dag("sales");
    airflow.add_run("sales", "r1", "running", 0);
    airflow.add_task("r1", "load", "running", json!({}));
    airflow.add_log("load/1", &["starting".into()], None);
    let (mut terminal, _model, _scratch) = open_view(&airflow);
    for expected in ["·●", "❯ ● r1", "❯ ● load"] {
        terminal.wait_for_text(expected);
        terminal.press_key(TerminalKey::Enter);
    }
    terminal.wait_for_text("following");
    airflow.add_log("load/1", &["starting".into(), "finished".into()], None);
    airflow.lock_state().tables.get_mut("task_instances").unwrap()[0]["state"] = json!("success");
    assert_eq!(terminal.wait_for_text("finished").matches("starting").count(), 1);
    terminal.wait_for_absence("following");
}

#[test]
fn two_thousand_dags_are_listed_and_filtered_with_runs_fetched_only_near_the_selection() {
    let airflow = FakeAirflow::new(MajorVersion::Three);
    for n in 0..2000 {
        airflow.add_dag(&format!("team_{n:04}"));
    }
    airflow.add_run("team_1987", "r", "success", 1);
    let (mut terminal, _model, _scratch) = open_view(&airflow);
    terminal.wait_for_text("2000 Dags");
    terminal.type_text("/M_1987");
    terminal.wait_for_text("team_1987  ·········■");
    let requests_distant_dag = |request: &crate::support::airflow::AirflowRequest| {
        request.body["dag_ids"].as_array().is_some_and(|dags| dags.contains(&json!("team_0500")))
    };
    assert!(!airflow.lock_state().requests.iter().any(requests_distant_dag));
}

#[test]
fn a_refused_login_is_one_line_and_the_user_can_switch_to_another_instance() {
    let [local_airflow, prod_airflow] = MAJOR_VERSIONS.map(FakeAirflow::new);
    local_airflow.lock_state().overrides.insert("/auth/token".into(), (401, json!({})));
    let (mut terminal, _model, scratch) = open_view(&local_airflow);
    let config = format!(
        "instances:\n- name: prod\n  url: {}\n  auth: {{username: admin, password: {PASSWORD}}}\n",
        prod_airflow.url()
    );
    scratch.write(scratch.home.join(".astro/config.yaml"), config);
    terminal.wait_for_text("refused the login. Set AIRFLOW_USERNAME");
    terminal.type_text("i");
    terminal.wait_for_text(&prod_airflow.url());
    terminal.click_text("prod");
    terminal.wait_for_text("Airflow 2.11.2, prod");
    terminal.wait_for_text("No Dags yet");
}
