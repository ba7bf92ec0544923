//! `af runs diagnose`

use serde_json::json;

use super::{assert_contains_all, run_af};
use crate::support::airflow::{FakeAirflow, MAJOR_VERSIONS, MajorVersion, format_hours_ago};

fn diagnose_run(airflow: &FakeAirflow) -> String {
    let report = run_af(&airflow.create_scratch(), "runs diagnose sales r1").expect_success();
    assert!(report.len() < 4000, "{report}");
    report
}

fn create_airflow_with_failed_run(major: MajorVersion) -> FakeAirflow {
    let airflow = FakeAirflow::new(major);
    airflow.add_dag("sales");
    airflow.add_run("sales", "r1", "failed", 1);
    airflow
}

#[test]
fn one_call_gives_the_exception_the_users_line_the_logs_end_and_the_last_success() {
    for major in MAJOR_VERSIONS {
        let airflow = FakeAirflow::new(major).with_failure();
        let report = diagnose_run(&airflow);
        let expected = "load failed on try 2:
  KeyError: 'amount'
    /usr/local/airflow/dags/sales.py:2 in load: return row[\"amount\"]
  Last log lines:
    loaded batch 2999 (after 2999 like it)
  Last succeeded 2027-01-01T03:00:00Z in r0.

Failed as a result: report.
";
        assert!(report.ends_with(expected), "{report}");
        assert_eq!(run_af(&airflow.create_scratch(), "runs diagnose").expect_success(), report);
        let json = run_af(&airflow.create_scratch(), "runs diagnose sales --json").parse_json();
        assert_eq!(json["failures"][0]["exceptions"][0]["frames"][0]["line"], 2);
    }
}

#[test]
fn failure_downstream_of_another_is_not_a_root_cause() {
    let airflow = FakeAirflow::new(MajorVersion::Three).with_failure();
    airflow.lock_state().tables.get_mut("tasks").unwrap()[2]["downstream_task_ids"] = json!(["watcher"]);
    airflow.add_task("r1", "watcher", "failed", json!({}));
    airflow.add_log("watcher/1", &[], Some(("OSError", "denied")));
    let later_failure_text = "in r0.\n\nFailed later, perhaps as a result:\n  watcher: OSError: denied (";
    assert_contains_all(&diagnose_run(&airflow), &[later_failure_text, "\n\nFailed as a result: report.\n"]);

    // Its own upstream succeeded, as another index of a mapped group may.
    airflow.add_record("tasks", json!({"dag_id": "sales", "task_id": "watcher", "trigger_rule": "all_success"}));
    assert_contains_all(
        &diagnose_run(&airflow),
        &["load failed on try 2", "watcher failed on try 1:\n  OSError: denied"],
    );
}

#[test]
fn mapped_failures_are_found_past_the_first_page_and_grouped_by_cause() {
    for major in MAJOR_VERSIONS {
        let airflow = create_airflow_with_failed_run(major);
        for index in 0..300 {
            airflow.add_task("r1", "load", if index < 290 { "success" } else { "failed" }, json!({"map_index": index}));
            airflow.add_log(
                &format!("load/1/{index}"),
                &[],
                Some((if index == 291 { "OSError" } else { "KeyError" }, "x")),
            );
        }
        let expected = [
            "load[290], load[292] failed on try 1:\n  KeyError",
            "load[291] failed on try 1:\n  OSError",
            "load[296] and 3 more",
        ];
        assert_contains_all(&diagnose_run(&airflow), &expected);
        assert_contains_all(
            &run_af(&airflow.create_scratch(), "tasks logs sales r1 load").expect_success(),
            &["load[290], try 1"],
        );
    }
}

#[test]
fn task_without_a_traceback_reports_the_schedulers_event() {
    let airflow = create_airflow_with_failed_run(MajorVersion::Three);
    airflow.add_task("r1", "load", "failed", json!({}));
    airflow.add_log("load/1", &["reading the whole table".into()], None);
    airflow.add_record("event_logs", json!({"event": "heartbeat timeout", "extra": "No heartbeat", "try_number": 1}));
    assert_contains_all(
        &diagnose_run(&airflow),
        &["no traceback", "reading the whole table", "heartbeat timeout: No heartbeat"],
    );
}

#[test]
fn task_that_exited_is_not_reported_as_killed() {
    let airflow = create_airflow_with_failed_run(MajorVersion::Three);
    airflow.add_task("r1", "load", "failed", json!({}));
    airflow.add_log("load/1", &["Task exited (exit code 3)".into()], None);
    let report = diagnose_run(&airflow);
    assert!(report.contains("called sys.exit") && !report.contains("killed"), "{report}");
}

#[test]
fn a_subprocesss_traceback_keeps_only_the_users_frames() {
    let airflow = create_airflow_with_failed_run(MajorVersion::Three);
    airflow.add_task("r1", "load", "failed", json!({}));
    let mut log_lines = vec!["  File \"/shop/job.py\", line 3, in main".to_owned(), "    parse(text)".into()];
    for _ in 0..9 {
        log_lines.extend(["  File \"/usr/lib/python3/json.py\", line 7, in loads".into(), "    decode(s)".into()]);
    }
    log_lines.push("JSONDecodeError: bad".into());
    airflow.add_log("load/1", &log_lines, Some(("AirflowException", "Bash command failed")));
    assert_contains_all(&diagnose_run(&airflow), &["line 3, in main\n        parse(text)\n    JSONDecodeError: bad"]);
}

#[test]
fn a_missing_log_or_a_run_with_no_failed_task_is_still_explained() {
    let airflow = create_airflow_with_failed_run(MajorVersion::Two);
    airflow.add_task("r1", "slow", "skipped", json!({}));
    assert_contains_all(&diagnose_run(&airflow), &["dagrun_timeout"]);
    airflow.add_task("r1", "load", "failed", json!({}));
    assert_contains_all(&diagnose_run(&airflow), &["load failed", "Its log could not be read"]);
}

#[test]
fn many_long_failures_stay_under_4_kb_with_the_earliest_first() {
    let airflow = create_airflow_with_failed_run(MajorVersion::Three);
    for index in 0..40 {
        let task = format!("task_{index}_{}", "x".repeat(100));
        airflow.add_task("r1", &task, "failed", json!({"end_date": format_hours_ago(index)}));
        let log_lines = Vec::from_iter((1..30).map(|length| "é".repeat(length * 50)));
        airflow.add_log(&format!("{task}/1"), &log_lines, Some(("OSError", &"long ".repeat(2000))));
    }
    let report = diagnose_run(&airflow);
    assert!(report.lines().nth(2).unwrap().starts_with("task_39_") && report.contains("Also failed"), "{report}");
}
