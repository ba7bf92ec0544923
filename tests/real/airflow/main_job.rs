//! The main workflow (diagnose, edit, test, rerun, undo) in a terminal, against a live Airflow 3 whose home is in the
//! project.

use super::*;

/// Like many projects' tests, this one reads Airflow's own database, which SQLite opens for writing.
const PROJECT_TEST: &str = r#"
import pathlib, sqlite3, time

def test_average():
    database = sqlite3.connect(".astro/standalone/airflow.db", timeout=60)
    assert database.execute("SELECT count(*) FROM dag_run WHERE dag_id = 'refunds'").fetchone()[0]
    pathlib.Path("report.txt").write_text("started")
    while not pathlib.Path("NOTES.md").exists():
        time.sleep(0.05)
    assert "ROW_COUNT = 20" in pathlib.Path("dags/refunds.py").read_text()
"#;

#[test]
fn undo_after_a_fix_keeps_airflows_database_and_the_users_files() {
    let mut airflow = LiveAirflow::new(3);
    airflow.scratch.project.pop();
    airflow.wait_for_output("dags list", |dags| dags.contains("refunds"));
    airflow.trigger_failing_run("refunds", "red");
    airflow.scratch.write("tests/test_refunds.py", PROJECT_TEST);
    let original_source = airflow.scratch.read("dags/refunds.py");
    let edits = json!([{"oldText": "ROW_COUNT = 0", "newText": "ROW_COUNT = 20"}]);
    let model = FakeModel::new([
        ModelStep::call("af", json!({"command": "runs diagnose refunds red"})),
        ModelStep::call("edit", json!({"path": "dags/refunds.py", "edits": edits})),
        ModelStep::call("bash", json!({"command": "pytest -q tests/test_refunds.py", "timeout": 900})),
        ModelStep::call("af", json!({"command": "tasks clear refunds red average --no-dry-run"})),
        ModelStep::call("af", json!({"command": "runs wait refunds red"})),
        ModelStep::text("The run is green."),
    ]);
    let search_path = format!("{}/bin:/usr/bin:/bin", require_variable("OTTO_TEST_TOOLS_VENV"));
    let airflow =
        LiveAirflow { scratch: airflow.scratch.with_model(&model.url()).with_env("PATH", search_path), ..airflow };
    let mut terminal = TestTerminal::open_chat(
        &airflow.scratch,
        &["--permission-mode", "acceptEdits", "--no-extension", "dag-validation"],
    );

    terminal.submit_text("refunds failed. Fix it.");
    assert_contains_all(&model.wait_for_turn(1).get_last_result(), &["ZeroDivisionError", "refunds.py:12 in average"]);
    wait_until("the tests' start", || airflow.scratch.project.join("report.txt").exists());
    airflow.run_af("runs trigger-wait refunds --run-id during_tests --timeout 600");
    airflow.scratch.write("NOTES.md", "saved in an editor");
    assert_contains_all(&model.wait_for_turn(3).get_last_result(), &["1 passed"]);
    terminal.wait_for_text("on local (http://127.0.0.1");
    terminal.click_text("Allow once");
    airflow.wait_for_output("runs get refunds red", |run| run.contains("success"));
    terminal
        .wait_until("the end of the turn", |screen| screen.contains("The run is green.") && screen.contains("Done in"));
    assert_contains_all(&model.wait_for_turn(5).get_last_result(), &["refunds red: success"]);

    terminal.submit_text("/undo");
    assert_contains_all(
        &terminal.wait_for_text("revert   dags/refunds.py"),
        &["remove   report.txt", "conflict .astro/standalone/airflow.db"],
    );
    terminal.press_key(TerminalKey::Enter);
    terminal.wait_for_text("Restored dags/refunds.py");
    assert_eq!(airflow.scratch.read("dags/refunds.py"), original_source);
    assert_eq!(airflow.scratch.read("NOTES.md"), "saved in an editor");
    let database = rusqlite::Connection::open(airflow.scratch.project.join(".astro/standalone/airflow.db")).unwrap();
    database.busy_timeout(Duration::from_secs(60)).unwrap();
    let sql = "SELECT (SELECT integrity_check FROM pragma_integrity_check), group_concat(run_id ORDER BY run_id)
               FROM dag_run WHERE dag_id = 'refunds'";
    assert_eq!(database.query_row(sql, [], |row| row.try_into()), Ok(("ok".to_owned(), "during_tests,red".to_owned())));
    assert_contains_all(&airflow.run_af("runs get refunds red").expect_success(), &["success"]);
}
