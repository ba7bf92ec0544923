//! `otto af`

use serde_json::json;

use super::{assert_contains_all, run_af, run_failing_af};
use crate::support::airflow::{FakeAirflow, MAJOR_VERSIONS, MajorVersion};

#[test]
fn a_listing_pages_however_small_the_servers_pages_are() {
    for (major, page_limit) in MAJOR_VERSIONS.into_iter().zip([100, 7]) {
        let airflow = FakeAirflow::new(major);
        airflow.lock_state().page_limit = page_limit;
        for index in 0..250 {
            airflow.add_run("sales", &format!("r{index}"), "success", 1);
        }
        let listing =
            run_af(&airflow.create_scratch(), "runs list -d sales --limit 230 --offset 5 --json").parse_json();
        let ids: Vec<_> = listing["dag_runs"].as_array().unwrap().iter().map(|run| run["dag_run_id"].clone()).collect();
        assert_eq!(ids, Vec::from_iter((15..245).rev().map(|index| json!(format!("r{index}")))));
        assert_eq!((&listing["total_dag_runs"], &listing["returned_count"]), (&json!(250), &json!(230)));
        assert!(
            run_af(&airflow.create_scratch(), "runs list")
                .expect_success()
                .ends_with("1-100 of 250 dag runs; --offset 100 gives the next.\n")
        );
    }
}

#[test]
fn health_counts_only_the_last_days_failures() {
    let airflow = FakeAirflow::new(MajorVersion::Three).with_failure();
    airflow.add_run("sales", "old", "failed", 25);
    let health = run_af(&airflow.create_scratch(), "health").expect_success();
    assert_contains_all(
        &health,
        &["Healthy: metadatabase, scheduler", "No module named 'pandas'", "1 failed run in the last 24 hours"],
    );
}

#[test]
fn a_log_is_of_the_latest_try_and_bounded_but_can_be_searched_and_paged() {
    for major in MAJOR_VERSIONS {
        let airflow = FakeAirflow::new(major).with_failure();
        let run_logs =
            |options: &str| run_af(&airflow.create_scratch(), &format!("tasks logs sales r1 load {options}"));
        let log_tail = run_logs("").expect_success();
        assert!(log_tail.len() < 4000 && log_tail.ends_with("KeyError: 'amount'\n"), "{log_tail}");
        assert_contains_all(&run_logs("--try 1").expect_success(), &["first try"]);
        assert!(
            run_logs("--grep 'BATCH 12$'").expect_success().ends_with("1 matching.\n13: 09:00:00 loaded batch 12\n")
        );
        assert!(
            run_logs("--from 11 -n 2")
                .expect_success()
                .ends_with("\n09:00:00 loaded batch 10\n09:00:00 loaded batch 11\n")
        );
        assert!(run_logs("--full").expect_success().lines().count() > 3000);
        assert_contains_all(&run_logs("--try 3").stderr, &["Its latest is 2"]);
    }
}

#[test]
fn no_planted_secret_is_printed_by_any_command() {
    for major in MAJOR_VERSIONS {
        let airflow = FakeAirflow::new(major).with_failure();
        let extra = json!({"sas": "planted-sas", "odd_name": "planted-odd", "region": "eu-west-1"}).to_string();
        airflow.add_record(
            "connections",
            json!({"connection_id": "lake", "conn_type": "wasb", "password": "planted-pw", "extra": extra}),
        );
        airflow.add_record(
            "connections",
            json!({"connection_id": "ftp", "conn_type": "ftp", "host": "ftp://a:planted-host@h", "extra": "planted"}),
        );
        for (key, value) in [
            ("db_url", "pg://a:planted-url@db"),
            ("api_secret", "planted-var"),
            ("conf", r#"{"password": "planted-json"}"#),
        ] {
            airflow.add_record("variables", json!({"key": key, "value": value}));
        }
        let log_lines = ["Running command", "planted-sas planted-var planted-login", "token=planted-printed"];
        airflow.add_log("load/2", &log_lines.map(String::from), Some(("OSError", "pg://b:planted-raised@db")));
        airflow.add_record(
            "import_errors",
            json!({"filename": "a.py", "stack_trace": "Error: password='planted-import' planted-var"}),
        );
        airflow.lock_state().tables.get_mut("dag_runs").unwrap()[1]["conf"] =
            json!({"api_key": "planted-conf", "k": "planted-var"});
        airflow.lock_state().tables.get_mut("task_instances").unwrap()[2]["rendered_fields"] =
            json!({"args": ["planted-var", "planted-odd"]});
        airflow.lock_state().tables.get_mut("task_instances").unwrap()[2]["executor_config"] = json!("env planted-var");
        let scratch = airflow.create_scratch();
        for command_line in [
            "health",
            "dags errors",
            "dags explore sales",
            "runs list",
            "runs get sales r1",
            "runs diagnose",
            "tasks logs sales r1 load",
            "tasks instance sales r1 load",
            "config connections",
            "config connection lake",
            "config connection ftp",
            "config variables",
            "config variable conf",
            "api variables",
            "api connections/lake",
            "api dags/sales/dagRuns/r1/taskInstances/load/logs/2",
        ] {
            for format in ["", "--json"] {
                let output = run_af(&scratch, &format!("{command_line} {format}")).expect_success();
                assert!(!output.contains("planted"), "{major:?} {command_line} {format}:\n{output}");
            }
        }
        assert_contains_all(&run_af(&scratch, "config connection lake").expect_success(), &["eu-west-1"]);
        assert_contains_all(&run_af(&scratch, "config variables").expect_success(), &["pg://a:***@db"]);
    }
}

#[test]
fn a_connection_that_a_log_names_is_masked_however_many_there_are() {
    let airflow = FakeAirflow::new(MajorVersion::Two).with_failure();
    for index in 0..120 {
        let extra = json!({"sas": format!("planted-{index}-sas")}).to_string();
        airflow
            .add_record("connections", json!({"connection_id": format!("c{index}"), "conn_type": "x", "extra": extra}));
    }
    airflow.add_log("load/2", &["Using connection ID 'c119'".into(), "sent planted-119-sas".into()], None);
    assert!(run_af(&airflow.create_scratch(), "tasks logs sales r1 load").expect_success().ends_with("sent ***\n"));
}

#[test]
fn clearing_masks_what_it_lists_and_fails_if_that_is_nothing() {
    let airflow = FakeAirflow::new(MajorVersion::Three).with_failure();
    airflow.add_record("variables", json!({"key": "vendor_creds", "value": "planted-var"}));
    let set_response = |tasks| {
        airflow.lock_state().overrides.insert("clearTaskInstances".into(), (200, json!({"task_instances": tasks})))
    };
    set_response(json!([{"task_id": "load", "rendered_fields": {"bash_command": "echo planted-var"}}]));
    let listing = run_af(&airflow.create_scratch(), "tasks clear sales r1 load -m 2 --json").parse_json();
    assert_eq!(listing["task_instances"][0]["rendered_fields"]["bash_command"], "echo ***");
    assert!(airflow.lock_state().requests.iter().any(|request| request.body["task_ids"] == json!([["load", 2]])));
    set_response(json!([]));
    assert_eq!(run_af(&airflow.create_scratch(), "tasks clear sales r1 typo -D").exit_code, Some(1));
}

#[test]
fn triggering_sends_each_versions_request_body_and_unpauses() {
    for (major, body) in [
        (MajorVersion::Three, json!({"conf": {"a": 1}, "logical_date": null})),
        (MajorVersion::Two, json!({"conf": {"a": 1}})),
    ] {
        let airflow = FakeAirflow::new(major).with_failure();
        let scratch = airflow.create_scratch();
        run_af(&scratch, "dags pause sales").expect_success();
        assert_contains_all(&run_failing_af(&scratch, "runs trigger sales --no-auto-unpause"), &["is paused"]);
        assert_contains_all(
            &run_af(&scratch, r#"runs trigger-wait sales -c '{"a": 1}'"#).expect_success(),
            &["now unpaused", "+00:00: success"],
        );
        assert_eq!(
            airflow.list_mutating_requests(),
            ["PATCH dags/sales", "POST dags/sales/dagRuns", "PATCH dags/sales"]
        );
        assert!(airflow.lock_state().requests.iter().any(|request| request.body == body));
    }
}

#[test]
fn waiting_fails_with_the_run_or_the_time_out() {
    let airflow = FakeAirflow::new(MajorVersion::Three).with_failure();
    let failed_output = run_af(&airflow.create_scratch(), "runs wait sales r1");
    assert!(
        failed_output.exit_code == Some(1) && failed_output.stdout.contains("KeyError: 'amount'"),
        "{failed_output:?}"
    );
    airflow.lock_state().final_run_state = "queued";
    let timeout_output = run_af(&airflow.create_scratch(), "runs trigger-wait sales --timeout 0.1");
    assert!(timeout_output.exit_code == Some(1) && timeout_output.stdout.contains("timed out"), "{timeout_output:?}");
}

#[test]
fn unconfirmed_or_malformed_deletions_are_usage_errors() {
    let airflow = FakeAirflow::new(MajorVersion::Two).with_failure();
    let scratch = airflow.create_scratch();
    for command_line in [
        "runs delete sales r1",
        "runs clear sales r1",
        "runs delete sales .. -y",
        "tasks clear sales r1 '' -D",
        "api ../x",
    ] {
        assert_eq!(run_af(&scratch, command_line).exit_code, Some(2), "{command_line}");
    }
    assert!(airflow.list_mutating_requests().is_empty());
}

#[test]
fn read_only_mode_sends_no_mutating_request() {
    let airflow = FakeAirflow::new(MajorVersion::Two).with_failure();
    assert_contains_all(
        &run_failing_af(&airflow.create_scratch().with_env("AF_READ_ONLY", "true"), "dags pause sales"),
        &["AF_READ_ONLY"],
    );
    assert!(airflow.list_mutating_requests().is_empty());
}

#[test]
fn clearing_tasks_is_a_dry_run_by_default() {
    let airflow = FakeAirflow::new(MajorVersion::Two).with_failure();
    let scratch = airflow.create_scratch();
    let last_body = || airflow.lock_state().requests.last().unwrap().body.clone();
    assert_contains_all(&run_af(&scratch, "tasks clear sales r1 load").expect_success(), &["Nothing was changed"]);
    assert_eq!(last_body()["dry_run"], true);
    assert_contains_all(
        &run_af(&scratch, "tasks clear sales r1 load,typo").expect_success(),
        &["would clear load in", "No task matches typo."],
    );
    run_af(&scratch, "tasks clear sales r1 load,report --no-dry-run").expect_success();
    assert_eq!(
        last_body(),
        json!({"dag_run_id": "r1", "task_ids": ["load", "report"], "dry_run": false, "only_failed": false, "include_downstream": false, "reset_dag_runs": true})
    );
}

#[test]
fn a_confirmed_deletion_is_sent() {
    let airflow = FakeAirflow::new(MajorVersion::Two).with_failure();
    let scratch = airflow.create_scratch();
    run_af(&scratch, "runs delete sales r1 --yes").expect_success();
    assert_eq!(airflow.list_mutating_requests().last().unwrap(), "DELETE dags/sales/dagRuns/r1");
}

#[test]
fn assets_have_the_same_keys_on_both_versions() {
    for (major, table) in MAJOR_VERSIONS.into_iter().zip(["assets", "datasets"]) {
        let airflow = FakeAirflow::new(major);
        airflow.add_record(table, json!({"uri": "s3://lake/orders"}));
        assert_eq!(
            run_af(&airflow.create_scratch(), "assets list --json").parse_json()["assets"][0]["uri"],
            "s3://lake/orders"
        );
    }
}

#[test]
fn each_error_is_one_line_with_the_next_step() {
    let airflow = FakeAirflow::new(MajorVersion::Two);
    let scratch = airflow.create_scratch();
    assert_contains_all(&run_failing_af(&scratch, "dags get typo"), &["answered 404", "af dags list"]);
    assert_contains_all(
        &run_failing_af(&airflow.create_scratch().with_env("AIRFLOW_PASSWORD", "no"), "dags list"),
        &["refused the login", "basic_auth"],
    );
    for (response, expected) in
        [((302, ""), "redirects"), ((503, ""), "server's log"), ((200, "<html>"), "no Airflow 2 or 3 API")]
    {
        airflow.lock_state().overrides.insert("/version".into(), (response.0, json!(response.1)));
        assert_contains_all(&run_failing_af(&scratch, "dags list"), &[expected]);
    }
    airflow.lock_state().is_down = true;
    assert_contains_all(&run_failing_af(&scratch, "dags list"), &["does not answer", "Check that it is up"]);
}

#[test]
fn escape_sequences_from_airflow_are_stripped() {
    let airflow = FakeAirflow::new(MajorVersion::Three).with_failure();
    airflow.add_log("load/2", &["\u{1b}]52;c;eA==\u{7}\u{1b}[31mred".into()], None);
    assert!(run_af(&airflow.create_scratch(), "tasks logs sales r1 load").expect_success().ends_with("09:00:00 red\n"));
}
