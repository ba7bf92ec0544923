//! Verifies the checker's severities, notes and rewrites against real Airflow 2 and 3.

#[allow(dead_code, reason = "where a fault lies matters only to the static tests")]
#[path = "../it/dags/cases.rs"]
mod cases;

use std::fs;
use std::path::{Path, PathBuf};

use otto::protocol::PermissionMode;
use serde_json::{Value, json};

use crate::support::engine::TestChat;
use crate::support::model::{FakeModel, ModelStep};
use crate::support::scratch::ScratchEnvironment;

fn get_venv_path(major: u8) -> String {
    std::env::var(format!("OTTO_TEST_AIRFLOW{major}_VENV")).expect("run this through .ci/real-parts")
}

/// Imports each case on Airflow `major`, and returns what `observe.py` recorded for it.
fn observe_cases(scratch: &ScratchEnvironment, cases: &[cases::DagCase], major: u8) -> Vec<Value> {
    let (home, dags) = (scratch.root.join(format!("airflow{major}")), scratch.project.join("dags"));
    fs::create_dir(&home).unwrap();
    let mut python = scratch.create_command(format!("{}/bin/python", get_venv_path(major)));
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/observe.py")).arg(&home);
    python.args(cases.iter().map(|case| scratch.project.join(&case.files[0])));
    python.env("AIRFLOW_HOME", &home).env("AIRFLOW__CORE__LOAD_EXAMPLES", "False");
    let output = python.env("AIRFLOW__CORE__DAGS_FOLDER", &dags).env("PYTHONPATH", &dags).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    cases.iter().map(|case| serde_json::from_slice(&fs::read(home.join(&case.name)).unwrap()).unwrap()).collect()
}

#[test]
fn every_case_behaves_as_labelled() {
    let scratch = ScratchEnvironment::new();
    let cases = cases::write_cases(&scratch);
    let (airflow_2, airflow_3) = (observe_cases(&scratch, &cases, 2), observe_cases(&scratch, &cases, 3));
    for ((case, airflow_2), airflow_3) in cases.iter().zip(airflow_2).zip(airflow_3) {
        assert!(airflow_2.get("error").is_none(), "{}: {airflow_2}", case.name);
        let observed_severity = if airflow_3.get("error").is_some() {
            Some("breaks")
        } else {
            (airflow_2 != airflow_3).then_some("changes")
        };
        assert_eq!(
            observed_severity,
            case.expected_diagnostic.as_ref().map(|diagnostic| &*diagnostic.severity),
            "{}: {airflow_2} then {airflow_3}",
            case.name
        );
    }
}

fn copy_directory(source: &Path, destination: &Path) {
    fs::create_dir_all(destination).unwrap();
    for entry in fs::read_dir(source).unwrap().flatten().filter(|entry| entry.file_name() != "__pycache__") {
        let target_path = destination.join(entry.file_name());
        if entry.path().is_dir() {
            copy_directory(&entry.path(), &target_path)
        } else {
            _ = fs::copy(entry.path(), target_path).unwrap()
        }
    }
}

fn create_scratch_with_examples(major: u8, version: &str, directories: &[&str]) -> ScratchEnvironment {
    let scratch = ScratchEnvironment::new();
    scratch.write("requirements.txt", format!("apache-airflow=={version}\n"));
    let python: PathBuf =
        fs::read_dir(format!("{}/lib", get_venv_path(major))).unwrap().next().unwrap().unwrap().path();
    for directory in directories {
        copy_directory(&python.join("site-packages/airflow").join(directory), &scratch.project.join("dags"));
    }
    scratch
}

#[test]
fn nothing_breaks_in_the_examples_of_either_version() {
    let airflow_3 = create_scratch_with_examples(3, "3.4.1", &["example_dags", "providers/standard/example_dags"]);
    for scratch in [airflow_3, create_scratch_with_examples(2, "2.11.2", &["example_dags"])] {
        let report = scratch.run_otto(&["dags", "check", "--static"]).expect_success();
        assert!(!report.contains("Checked 0"), "{report}");
    }
}

#[test]
fn the_examples_of_airflow_2_are_the_same_after_a_fix_or_have_a_finding() {
    let scratch = create_scratch_with_examples(2, "2.11.2", &["example_dags"]);
    scratch.write("plugins/workday.py", "from airflow.example_dags.plugins.workday import WorkdayTimetablePlugin\n");
    let (airflow_2, airflow_3) = (get_venv_path(2), get_venv_path(3));
    let plan = scratch
        .run_otto(&[
            "dags", "upgrade", "--to", "3.4.1", "--fix", "--json", "--python", &airflow_2, "--python", &airflow_3,
        ])
        .parse_json();
    assert!(plan["comparison"]["same"].as_u64().unwrap() >= 45, "{:#}", plan["comparison"]);
    for difference in plan["comparison"]["differences"].as_array().unwrap() {
        let (file, _) =
            difference.as_str().unwrap().split_once(": does not import").unwrap_or_else(|| panic!("{difference}"));
        let explains_difference = |finding: &Value| finding["file"] == file && finding["severity"] == "breaks";
        assert!(plan["findings"].as_array().unwrap().iter().any(explains_difference), "{difference}");
    }
}

#[test]
fn edit_result_reports_a_real_import() {
    let render_dag =
        |extra_arguments| format!("from airflow.sdk import DAG\n\ndag = DAG('orders', {extra_arguments})\n");
    let write_step = |content| ModelStep::call("write", json!({"path": "dags/orders.py", "content": content}));
    let model = FakeModel::new([
        write_step(render_dag("shedule=None")),
        write_step(render_dag("schedule=None")),
        ModelStep::text("Done."),
    ]);
    let scratch = ScratchEnvironment::new().with_model(&model.url()).with_env("VIRTUAL_ENV", get_venv_path(3));
    TestChat::new(&scratch, PermissionMode::AcceptEdits).run_turn("go");
    let (failure_result, success_result) =
        (model.wait_for_turn(1).get_last_result(), model.wait_for_turn(2).get_last_result());
    assert!(
        failure_result.contains("dags/orders.py:3:1: breaks[import]") && failure_result.contains("shedule"),
        "{failure_result}"
    );
    assert!(success_result.contains("Imported 1 of 1 file on Airflow 3.4.1: 1 Dag."), "{success_result}");
}

#[test]
fn each_tool_action_uses_the_projects_airflow() {
    let actions = [
        (json!({"action": "check"}), "Imported 1 of 1 file"),
        (json!({"action": "lookup", "name": "BashOperator"}), "bash_command"),
        (json!({"action": "graph", "name": "orders"}), "load_orders"),
        (json!({"action": "schedule", "name": "orders", "date": "2030-01-01"}), "2030-01-02"),
        (json!({"action": "test", "name": "orders"}), "no such shop"),
        (json!({"action": "upgrade", "version": "3.4.1"}), "3.4.1"),
    ];
    let calls = actions.iter().map(|(arguments, _)| ModelStep::call("dags", arguments.clone()));
    let model = FakeModel::new(calls.chain([ModelStep::text("Done.")]));
    let scratch = ScratchEnvironment::new().with_model(&model.url()).with_env("VIRTUAL_ENV", get_venv_path(3));
    let dag_source =
        "from airflow.sdk import DAG, task\n@task\ndef load_orders():\n    raise ValueError('no such ' + 'shop')\n";
    scratch.write("dags/orders.py", format!("{dag_source}with DAG('orders', schedule='@daily'):\n    load_orders()\n"));
    TestChat::new(&scratch, PermissionMode::BypassPermissions).run_turn("go");
    for (turn, (arguments, expected)) in (1..).zip(actions) {
        let result = model.wait_for_turn(turn).get_last_result();
        assert!(result.contains(expected), "{arguments}: {result}");
    }
}

#[test]
fn a_lookup_finds_a_moved_class_in_what_is_installed() {
    let scratch = ScratchEnvironment::new().with_env("VIRTUAL_ENV", get_venv_path(3));
    let output = scratch.run_otto(&["dags", "lookup", "airflow.operators.bash.BashOperator"]).expect_success();
    for expected in ["airflow/providers/standard/operators/bash.py:", "bash_command", "Also takes: task_id"] {
        assert!(output.contains(expected), "{expected}\n{output}");
    }
}
