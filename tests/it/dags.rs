//! Static checks, upgrades and lookups, without a Python interpreter.

mod cases;

use std::fs;

use otto::protocol::PermissionMode;
use serde_json::{Value, json};

use crate::support::airflow::{FakeAirflow, MajorVersion, format_hours_ago};
use crate::support::engine::TestChat;
use crate::support::model::{FakeModel, ModelStep};
use crate::support::scratch::ScratchEnvironment;

const OLD_DAG: &str = r#""""Loads orders."""
from datetime import datetime

from airflow import DAG
from airflow.operators.dummy import DummyOperator  # marks the start
from airflow.operators.python_operator import PythonOperator
from airflow.utils.dates import days_ago


def load(execution_date, **context):
    return f"{execution_date:%F} {context['next_execution_date']}"


with DAG(
    "orders",
    start_date=days_ago(2),
    schedule_interval="0 6 * * *",  # before the shops open
    default_view="graph",
    default_args={"owner": "data"}
) as dag:
    DummyOperator(task_id="start", trigger_rule="dummy") >> PythonOperator(
        task_id="load", provide_context=True, python_callable=load, op_kwargs={"day": "{{ yesterday_ds }}"}
    )
"#;

const NEW_DAG: &str = r#""""Loads orders."""
from datetime import datetime

from airflow import DAG
from airflow.providers.standard.operators.empty import EmptyOperator  # marks the start
from airflow.providers.standard.operators.python import PythonOperator
from airflow.timetables.interval import CronDataIntervalTimetable
import pendulum


def load(logical_date, **context):
    return f"{logical_date:%F} {context['data_interval_end']}"


with DAG(
    "orders",
    start_date=pendulum.today("UTC").subtract(days=2),
    schedule=CronDataIntervalTimetable("0 6 * * *", timezone="UTC"),  # before the shops open
    default_args={"owner": "data"},
    catchup=True,
) as dag:
    EmptyOperator(task_id="start", trigger_rule="always") >> PythonOperator(
        task_id="load", python_callable=load, op_kwargs={"day": "{{ macros.ds_add(ds, -1) }}"}
    )
"#;

/// A project with no Python on its `PATH`.
fn create_project(airflow_version: &str) -> ScratchEnvironment {
    let scratch = ScratchEnvironment::new().with_env("PATH", "/nowhere");
    scratch.write("requirements.txt", format!("apache-airflow=={airflow_version}\n"));
    scratch
}

fn run_static_check(scratch: &ScratchEnvironment, arguments: &[&str]) -> Vec<Value> {
    let all_arguments = [&["dags", "check", "--static", "--json"], arguments].concat();
    scratch.run_otto(&all_arguments).parse_json().as_array().unwrap().clone()
}

fn is_breaking(diagnostic: &&Value) -> bool {
    diagnostic["severity"] == "breaks" || diagnostic["severity"] == "changes"
}

#[test]
fn every_labelled_defect_is_reported_with_no_false_positive() {
    let scratch = ScratchEnvironment::new();
    let cases = cases::write_cases(&scratch);
    let diagnostics = run_static_check(&scratch, &["--airflow", "3.4.1"]);
    for case in cases {
        let case_diagnostics: Vec<_> = diagnostics
            .iter()
            .filter(is_breaking)
            .filter(|diagnostic| case.files.iter().any(|file| diagnostic["file"] == *file))
            .collect();
        let Some(expected) = case.expected_diagnostic else {
            assert!(case_diagnostics.is_empty(), "{}: {case_diagnostics:#?}", case.name);
            continue;
        };
        let matches_expected = |diagnostic: &&Value| {
            let has_expected_location = diagnostic["file"] == expected.file
                && diagnostic["line"] == expected.line
                && diagnostic["severity"] == expected.severity;
            has_expected_location && diagnostic["message"].as_str().unwrap().contains(&expected.message_fragment)
        };
        assert!(case_diagnostics.iter().any(matches_expected), "{expected:?}: {case_diagnostics:#?}");
    }
}

#[test]
fn valid_airflow_2_code_has_no_breaking_diagnostic_on_airflow_2() {
    let scratch = ScratchEnvironment::new();
    cases::write_cases(&scratch);
    assert_eq!(run_static_check(&scratch, &[]).iter().filter(is_breaking).collect::<Vec<_>>(), Vec::<&Value>::new());
}

#[test]
fn severity_depends_on_the_exact_release() {
    let scratch = create_project("2.11.2");
    scratch.write("dags/a.py", "from airflow import Dataset\n");
    let get_severity = |version| {
        run_static_check(&scratch, &["--airflow", version]).first().map(|diagnostic| diagnostic["severity"].clone())
    };
    assert_eq!(["2.11", "3.1.8", "3.4.1"].map(get_severity), [None, Some(json!("deprecated")), Some(json!("breaks"))]);
}

#[test]
fn diagnostic_prints_its_source_line_and_no_import_is_claimed() {
    let scratch = create_project("3.4.1");
    scratch.write("dags/a.py", "from airflow.sdk import DAG\r\nDAG('é', schedule_interval=None)\r\n");
    let output = scratch.run_otto(&["dags", "check"]);
    let expected = "dags/a.py:2:10: breaks[argument]: `schedule_interval`, an argument of `DAG`, was removed in Airflow 3.0. \
        Use `schedule`.\n    2 | DAG('é', schedule_interval=None)\n      |          ^^^^^^^^^^^^^^^^^\n";
    assert!(output.stdout.starts_with(expected) && output.stdout.contains("Only static checks ran"), "{output:#?}");
    assert_eq!(output.exit_code, Some(1));
}

#[test]
fn bad_usage_exits_with_2() {
    let scratch = create_project("3.4.1");
    for arguments in
        [&["check", "nope.py"][..], &["check", "--airflow", "1.10"], &["upgrade", "--to", "next"], &["lookup", "../x"]]
    {
        assert_eq!(scratch.run_otto(&[&["dags"], arguments].concat()).exit_code, Some(2), "{arguments:?}");
    }
}

#[test]
fn code_that_nests_recurses_or_grows_without_bound_is_still_checked() {
    let scratch = create_project("3.4.1");
    let doubling_code = "x = [x, x]\ns = s + s\n".repeat(200);
    let calls: String = (0..40)
        .map(|index| format!("def f{index}():\n    f{0}(); f{0}(); f{0}(); f{0}(); f0()\n", index + 1))
        .collect();
    let nested_code = format!("y = {}1{}\n", "[".repeat(5000), "]".repeat(5000));
    let tail = "f0()\nx.append(x)\nPythonOperator(task_id='a', op_args=x, provide_context=True)\n";
    scratch.write(
        "dags/a.py",
        format!("from airflow.operators.python import PythonOperator\nx, s = [], 'a'\n{doubling_code}{calls}{nested_code}{tail}"),
    );
    assert_eq!(run_static_check(&scratch, &[]).iter().filter(is_breaking).count(), 1);
}

#[test]
fn a_fix_keeps_comments_layout_line_ends_and_the_byte_order_mark() {
    for (byte_order_mark, line_ending) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let scratch = create_project("2.9.3");
        let encode = |text: &str| format!("{byte_order_mark}{}", text.replace('\n', line_ending));
        scratch.write("dags/orders.py", encode(OLD_DAG));
        scratch.run_otto(&["dags", "upgrade", "--to", "3.4.1", "--fix", "--static"]).expect_success();
        assert_eq!(scratch.read("dags/orders.py"), encode(NEW_DAG));
        assert_eq!(scratch.read("requirements.txt"), "apache-airflow==3.4.1\n");
        scratch.run_otto(&["files", "undo", "--yes"]).expect_success();
        assert_eq!(scratch.read("dags/orders.py"), encode(OLD_DAG));
    }
}

#[test]
fn a_second_fix_changes_nothing() {
    let scratch = ScratchEnvironment::new();
    cases::write_cases(&scratch);
    let run_fix =
        || scratch.run_otto(&["dags", "upgrade", "--to", "3.4.1", "--fix", "--static", "--json"]).parse_json();
    let first_report = run_fix();
    assert!(first_report["findings"].as_array().unwrap().iter().all(|diagnostic| diagnostic["code"] != "syntax"));
    assert_ne!(first_report["rewritten"], json!([]));
    assert_eq!(run_fix()["rewritten"], json!([]));
}

#[test]
fn a_file_that_is_not_utf_8_is_not_rewritten() {
    let scratch = create_project("2.11.2");
    let bytes = b"# caf\xe9\nfrom airflow.operators.dummy import DummyOperator\n";
    let path = scratch.write("dags/a.py", bytes);
    assert_eq!(scratch.run_otto(&["dags", "upgrade", "--to", "3.4.1", "--fix", "--static"]).exit_code, Some(1));
    assert_eq!(fs::read(path).unwrap(), bytes);
}

#[test]
fn plan_lists_the_upgrade_path_minimal_bumps_and_renamed_options_without_values() {
    let scratch = ScratchEnvironment::new();
    scratch.write("Dockerfile", "FROM quay.io/astronomer/astro-runtime:11.3.0\n");
    scratch.write(
        "requirements.txt",
        "apache-airflow-providers-amazon==8.1.0\napache-airflow-providers-ssh>=3\nduckdb==1.0.0\n",
    );
    scratch.write(".env", "AIRFLOW__WEBSERVER__SECRET_KEY=hunter2\n");
    scratch.write("dags/a.py", "from airflow.providers.http.hooks.http import HttpHook\n");
    let plan = scratch.run_otto(&["dags", "upgrade", "--to", "3.1"]).stdout;
    for expected in [
        "2.9 → 2.11.2 → 3.1",
        ">=3.10",
        "Dockerfile:1: apache-airflow quay.io/astronomer/astro-runtime:11.3.0 → astrocrpublic.azurecr.io/runtime:3.1-1",
        "requirements.txt:1: apache-airflow-providers-amazon ==8.1.0 → ==9.6.0",
        "add apache-airflow-providers-http",
        "`AIRFLOW__WEBSERVER__SECRET_KEY` is now `AIRFLOW__API__SECRET_KEY`",
    ] {
        assert!(plan.contains(expected), "{expected}\n{plan}");
    }
    assert!(["ssh", "duckdb", "hunter2"].iter().all(|word| !plan.contains(word)), "{plan}");
}

#[test]
fn dag_factory_files_are_checked_and_fixed() {
    let scratch = create_project("2.11.2");
    let format_yaml = |schedule, operator| {
        format!("etl:\n  {schedule}: '@daily'\n  tasks:\n    a:\n      operator: airflow.{operator}\n")
    };
    scratch.write("dags/etl.yml", format_yaml("schedule_interval", "operators.dummy.DummyOperator"));
    scratch.run_otto(&["dags", "upgrade", "--to", "3.4.1", "--fix", "--static"]).expect_success();
    assert_eq!(
        scratch.read("dags/etl.yml"),
        format_yaml("schedule", "providers.standard.operators.empty.EmptyOperator")
    );
}

/// Writes two releases of a fictional library to the wheel cache.
fn cache_library(scratch: &ScratchEnvironment) {
    let sources = [
        ("1.0.0", "class Flow:\n    def __init__(self, directory, mode='full'): ...\nclass Old: ...\n"),
        ("2.0.0", "class Flow:\n    \"\"\"Runs models.\"\"\"\n    def __init__(self, config, mode='quick'): ...\n"),
    ];
    for (version, source) in sources {
        let root = scratch.state_directory.join(format!("cache/wheels/flows-{version}/0/flows"));
        scratch.write(root.join("__init__.py"), "from .core import *\n");
        scratch.write(root.join("core.py"), source);
    }
}

#[test]
fn library_upgrade_compares_the_used_api_in_both_wheels() {
    let scratch = create_project("3.4.1");
    cache_library(&scratch);
    scratch.write("requirements.txt", "flows==1.0.0\n");
    scratch.write("dags/a.py", "from flows import Flow, Old\nFlow(directory='x')\n");
    let plan = scratch.run_otto(&["dags", "upgrade", "--package", "flows", "--to", "2.0.0"]).stdout;
    for expected in [
        "`flows.Old` is not in flows 2.0.0",
        "`directory`, an argument of `Flow`",
        "requires `config`",
        "`'full'` to `'quick'`",
    ] {
        assert!(plan.contains(expected), "{expected}\n{plan}");
    }
}

#[test]
fn a_lookup_follows_imports_to_the_definition() {
    let scratch = create_project("3.4.1");
    cache_library(&scratch);
    let stdout =
        scratch.run_otto(&["dags", "lookup", "flows.Flow", "--package", "flows", "--at", "2.0.0"]).expect_success();
    for expected in ["flows/core.py:1", "def __init__(self, config, mode='quick')", "Runs models."] {
        assert!(stdout.contains(expected), "{expected}\n{stdout}");
    }
}

#[test]
fn an_edit_to_a_helper_reports_on_the_dags_that_use_it_and_other_edits_on_nothing() {
    let write_call = |path, content| ModelStep::call("write", json!({"path": path, "content": content}));
    let helper = "def day(**context):\n    return context['next_ds']\n";
    let model = FakeModel::new([
        write_call("include/days.py", helper),
        write_call("include/other.py", helper),
        ModelStep::text("Done."),
    ]);
    let scratch = create_project("3.4.1").with_model(&model.url());
    let dag = "from airflow.sdk import DAG, task\nfrom include.days import day\nwith DAG('a'):\n    task(day)()\n";
    scratch.write("dags/a.py", dag);
    TestChat::new(&scratch, PermissionMode::AcceptEdits).run_turn("go");
    let (used_result, unused_result) =
        (model.wait_for_turn(1).get_last_result(), model.wait_for_turn(2).get_last_result());
    assert!(
        used_result.contains("include/days.py:2:21: breaks[context-key]")
            && used_result.contains("Only static checks ran"),
        "{used_result}"
    );
    assert!(!unused_result.contains("Airflow"), "{unused_result}");
}

#[test]
fn upgrade_by_the_tool_requires_permission() {
    let upgrade_call = ModelStep::call("dags", json!({"action": "upgrade", "version": "3.4.1", "fix": true}));
    let model = FakeModel::new([upgrade_call, ModelStep::text("Done.")]);
    let scratch = create_project("2.11.2").with_model(&model.url());
    scratch.write("dags/orders.py", OLD_DAG);
    TestChat::new(&scratch, PermissionMode::Plan).run_turn("go");
    assert!(model.wait_for_turn(1).get_last_result().contains("Rewriting 2 files"));
    assert_eq!(scratch.read("dags/orders.py"), OLD_DAG);
}

#[test]
fn a_script_downloads_nothing_without_yes() {
    let scratch = create_project("2.11.2");
    let lookup_output = scratch.run_otto(&["dags", "lookup", "cosmos.RenderConfig", "--at", "1.9.2"]);
    assert!(
        lookup_output.exit_code == Some(2) && lookup_output.stderr.contains("Add --yes"),
        "{}",
        lookup_output.stderr
    );
    scratch.write("dags/orders.py", OLD_DAG);
    let fix_stdout = scratch.run_otto(&["--no-sandbox", "dags", "upgrade", "--to", "3.4.1", "--fix"]).stdout;
    assert!(
        fix_stdout.contains("Not imported on both versions: this needs to download apache-airflow"),
        "{fix_stdout}"
    );
    assert_eq!(scratch.read("dags/orders.py"), NEW_DAG);
}

#[test]
fn without_an_interpreter_the_running_airflow_is_asked() {
    let (airflow, scratch) = (FakeAirflow::new(MajorVersion::Three).with_failure(), create_project("3.4.1"));
    scratch.write(".astro/config.yaml", "project:\n  name: shop\nwebserver:\n  port: 0\n");
    for name in ["sales", "broken"] {
        scratch.write(format!("dags/{name}.py"), format!("from airflow.sdk import DAG\ndag = DAG('{name}')\n"));
    }
    airflow.register_for_project(&scratch, &scratch.project);
    airflow.lock_state().tables.get_mut("import_errors").unwrap()[0]["timestamp"] = json!(format_hours_ago(-1));
    let report = scratch.run_otto(&["dags", "check"]).stdout;
    for expected in
        ["breaks[import]: Import fails on the running Airflow", "The running Airflow imported 1 of 2 files."]
    {
        assert!(report.contains(expected), "{expected}\n{report}");
    }
}
