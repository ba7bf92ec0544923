//! Tests against live Airflow 3 and 2, each found by discovery from its project's Dags directory.

mod main_job;

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use otto::airflow::{AirflowSession, ReparseOutcome};
use otto::settings::{ChatFlags, Settings};
use serde_json::json;

use crate::support::model::{FakeModel, ModelStep};
use crate::support::scratch::{CapturedOutput, ScratchEnvironment};
use crate::support::terminal::{TerminalKey, TestTerminal};
use crate::support::wait::{PollOptions, wait_until, wait_until_with};

const AIRFLOW_POLL_OPTIONS: PollOptions =
    PollOptions { interval: Duration::from_secs(1), timeout: Duration::from_mins(5) };

struct LiveAirflow {
    major: u8,
    scratch: ScratchEnvironment,
}

fn require_variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set. Run .ci/real-parts"))
}

impl LiveAirflow {
    fn new(major: u8) -> Self {
        let mut scratch = ScratchEnvironment::new();
        scratch.project = PathBuf::from(require_variable(&format!("OTTO_TEST_AIRFLOW{major}_PROJECT"))).join("dags");
        let airflow = Self { major, scratch };
        airflow.wait_for_output("dags list", |dags| {
            ["sales", "leaky", "fixable", "backlog"].iter().all(|dag| dags.contains(dag))
        });
        airflow
    }

    fn run_af(&self, command: &str) -> CapturedOutput {
        let arguments = shlex::split(&format!("af {command}")).unwrap();
        self.scratch.run_otto(&arguments.iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// Repeats the `af` command until its standard output satisfies `predicate`, and returns that output.
    fn wait_for_output(&self, command: &str, predicate: impl Fn(&str) -> bool) -> String {
        let mut stdout = String::new();
        wait_until_with(AIRFLOW_POLL_OPTIONS, &format!("the expected output of `af {command}`"), || {
            let output = self.run_af(command);
            if output.stdout != stdout || !output.stderr.is_empty() {
                eprintln!("{output:#?}");
            }
            stdout = output.stdout;
            predicate(&stdout)
        });
        stdout
    }

    /// Triggers a run that must fail, and returns the diagnosis that `trigger-wait` prints.
    fn trigger_failing_run(&self, dag: &str, run: &str) -> String {
        let output = self.run_af(&format!("runs trigger-wait {dag} --run-id {run} --timeout 600"));
        assert!(output.exit_code == Some(1) && output.stdout.contains(": failed at"), "{output:#?}");
        output.stdout
    }
}

#[track_caller]
fn assert_contains_all(text: &str, substrings: &[&str]) {
    for substring in substrings {
        assert!(text.contains(substring), "{substring:?} is missing from:\n{text}");
    }
}

/// Defines one test per Airflow major version for each function.
macro_rules! test_on_both_versions {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn on_airflow_3() {
                super::$name(super::LiveAirflow::new(3));
            }

            #[test]
            fn on_airflow_2() {
                super::$name(super::LiveAirflow::new(2));
            }
        }
    )*};
}

test_on_both_versions!(
    an_import_error_is_found,
    listing_commands_describe_the_instance,
    a_failure_after_3000_lines_is_diagnosed,
    mapped_killed_and_shell_tasks_are_diagnosed,
    runs_are_paged_past_100,
    no_planted_secret_leaks,
    a_running_tasks_log_is_followed,
    a_failure_in_the_view_leads_through_an_edit_to_a_green_run,
    a_changed_file_is_parsed_on_request,
);

fn an_import_error_is_found(airflow: LiveAirflow) {
    let errors = airflow.wait_for_output("dags errors", |errors| errors.contains("broken.py"));
    assert_contains_all(
        &errors,
        &["No module named 'snowflake_helpers'", "dags/broken.py:3 in <module>: import snowflake_helpers"],
    );
    let url = require_variable(&format!("OTTO_TEST_AIRFLOW{}_URL", airflow.major));
    assert_contains_all(
        &airflow.run_af("health").expect_success(),
        &[&format!("Airflow {}.", airflow.major), &url, "standalone mode", "dags/broken.py"],
    );
}

fn listing_commands_describe_the_instance(airflow: LiveAirflow) {
    for (command, expected) in [
        ("dags explore sales", "def extract"),
        ("dags list --tags finance", "sales"),
        ("config providers", "common-sql"),
        ("config pool default_pool", "slots: 128"),
        ("assets list", "s3://lake/orders"),
    ] {
        assert_contains_all(&airflow.run_af(command).expect_success(), &[expected]);
    }
}

fn a_failure_after_3000_lines_is_diagnosed(airflow: LiveAirflow) {
    airflow.run_af(r#"runs trigger-wait sales --run-id green --conf '{"amount": 5}' --timeout 600"#).expect_success();
    airflow.trigger_failing_run("sales", "red");
    let report = airflow.run_af("runs diagnose sales red").expect_success();
    assert!(report.len() < 4000, "{report}");
    assert_contains_all(
        &report,
        &["load (@task) failed on try 2", "ValueError: row 7 has no amount", "caused by KeyError: 'amount'"],
    );
    assert_contains_all(
        &report,
        &["dags/sales.py:19 in load: return total(row)", "dags/pricing.py:8 in total: raise ValueError"],
    );
    assert_contains_all(&report, &["loaded batch 2999 of 3000", "in green.", "Failed as a result: report."]);
    let log = airflow.run_af("tasks logs sales red load").expect_success();
    assert!(log.len() < 13_000 && log.ends_with("ValueError: row 7 has no amount\n"), "{log}");
    assert_contains_all(
        &airflow.run_af("tasks logs sales red load --grep 'loaded batch'").expect_success(),
        &["3000 matching"],
    );
    assert_contains_all(&airflow.run_af("assets events --run-id red").expect_success(), &["s3://lake/orders"]);
}

fn mapped_killed_and_shell_tasks_are_diagnosed(airflow: LiveAirflow) {
    let report = airflow.trigger_failing_run("troubles", "red");
    assert_contains_all(&report, &["share[1], share[2] (@task) failed", "ZeroDivisionError", "return 12 / parts"]);
    assert_contains_all(
        &report,
        &["left no traceback", "reading the whole table", if airflow.major == 3 { "SIGKILL" } else { "code -9" }],
    );
    assert_contains_all(&report, &["non-zero exit code 3", "\n    relation orders does not exist"]);
    assert_contains_all(
        &airflow.trigger_failing_run("elsewhere", "red"),
        &["KeyError: 'amount'", "troubles.py:", "in look_up: return {}["],
    );
}

fn runs_are_paged_past_100(airflow: LiveAirflow) {
    // The Dag stays paused, so that the runs cost nothing.
    let ids: Vec<_> = (0..105).map(|number| format!("n{number}")).collect();
    for id in &ids {
        let date = if airflow.major == 3 { "-F logical_date=null" } else { "" };
        airflow.run_af(&format!("api dags/backlog/dagRuns -X POST -f dag_run_id={id} {date}")).expect_success();
    }
    let runs = airflow.run_af("runs list backlog --limit 500 --json").parse_json();
    let runs = runs["dag_runs"].as_array().unwrap().iter().rev().map(|run| run["dag_run_id"].as_str().unwrap());
    assert_eq!(runs.collect::<Vec<_>>(), ids);
    airflow.run_af("runs delete backlog n0 --yes").expect_success();
    assert_contains_all(&airflow.run_af("runs list backlog").expect_success(), &["1-100 of 104 dag runs"]);
    let stats = airflow.run_af("dags stats -d backlog").expect_success();
    assert!(stats.split_whitespace().any(|field| field == "104"), "{stats}");
    assert_contains_all(&airflow.run_af("dags stats -d typo").stderr, &["answered 404"]);
    assert_contains_all(&airflow.run_af("runs trigger backlog --run-id n1").stderr, &["already has a run"]);
    assert_contains_all(&airflow.run_af("api ls").expect_success(), &["\ndags/{dag_id}/dagRuns ", "\nvariables "]);
}

fn no_planted_secret_leaks(airflow: LiveAirflow) {
    let extra = json!({"sas": "planted-sas", "dsn": "planted-dsn", "api_key": "planted-key", "region": "eu-west-1"})
        .to_string();
    for (path, body) in [
        (
            "connections",
            json!({"connection_id": "lake", "conn_type": "wasb", "password": "planted-password", "extra": extra}),
        ),
        ("variables", json!({"key": "db_url", "value": "postgres://app:planted-in-url@db/shop"})),
        ("variables", json!({"key": "api_secret", "value": "planted-variable"})),
        ("variables", json!({"key": "settings", "value": r#"{"password": "planted-in-json"}"#})),
    ] {
        let response = airflow.run_af(&format!("api {path} -X POST --body '{body}'")).expect_success();
        assert!(!response.contains("planted"), "{response}");
    }
    assert_contains_all(
        &airflow.trigger_failing_run("leaky", "red"),
        &["postgres://app:***@db/shop", "signing with ***"],
    );
    for command in [
        "config connections",
        "config connection lake",
        "config variables",
        "config variable settings",
        "api connections/lake",
        "api variables",
        "runs diagnose leaky red",
        "runs get leaky red",
        "runs clear leaky red --dry-run",
        "tasks instance leaky red templated",
        "tasks logs leaky red templated --full",
        "tasks logs leaky red connect --full",
        "api dags/leaky/dagRuns/red/taskInstances/connect/logs/1",
    ] {
        for format in ["", "--json"] {
            let output = airflow.run_af(&format!("{command} {format}")).expect_success();
            assert!(!output.contains("planted"), "{command} {format}:\n{output}");
        }
    }
}

fn a_running_tasks_log_is_followed(airflow: LiveAirflow) {
    let (model, trigger_file) = (FakeModel::new([]), airflow.scratch.root.join("awaited"));
    airflow
        .run_af(&format!("runs trigger patient --run-id slow --conf '{}'", json!({"file": trigger_file})))
        .expect_success();
    airflow.wait_for_output("tasks logs patient slow wait", |log| log.contains("waiting for the file"));
    let scratch = airflow.scratch.with_model(&model.url());
    let mut terminal = TestTerminal::open_chat(&scratch, &[]);
    terminal.submit_text("/airflow patient");
    for expected in ["❯ ● slow", "❯ ● wait"] {
        terminal.wait_for_text(expected);
        terminal.press_key(TerminalKey::Enter);
    }
    terminal.wait_for_text("waiting for the file");
    std::fs::write(trigger_file, "").unwrap();
    assert_eq!(terminal.wait_for_text("the file arrived").matches("waiting for the file").count(), 1);
}

fn a_failure_in_the_view_leads_through_an_edit_to_a_green_run(airflow: LiveAirflow) {
    airflow.trigger_failing_run("fixable", "red");
    let file = airflow.scratch.project.join("fixable.py");
    let model = FakeModel::new([
        ModelStep::call("read", json!({"path": file})),
        ModelStep::call("edit", json!({"path": file, "edits": [{"oldText": "rows = 0", "newText": "rows = 20"}]})),
        ModelStep::call("af", json!({"command": "tasks clear fixable red average --no-dry-run"})),
        ModelStep::call("af", json!({"command": "runs wait fixable red"})),
        ModelStep::text("The run is green."),
    ]);
    let airflow = LiveAirflow { scratch: airflow.scratch.with_model(&model.url()), ..airflow };
    let mut terminal = TestTerminal::open_chat(
        &airflow.scratch,
        &["--permission-mode", "acceptEdits", "--no-extension", "dag-validation"],
    );
    terminal.submit_text("/airflow");
    terminal.wait_for_text("✗ fixable");
    terminal.click_text("✗ fixable");
    terminal.wait_for_text("❯ ✗ average");
    terminal.type_text("a");
    assert!(model.wait_for_turn(0).contains_text("fixable.py:11 in average: return 10 / rows"));
    terminal.wait_for_text("on local (http://127.0.0.1");
    terminal.click_text("Allow once");
    airflow.wait_for_output("runs list fixable", |runs| runs.contains("success"));
    terminal.wait_for_text("The run is green.");
    assert_contains_all(&model.wait_for_turn(4).get_last_result(), &["fixable red: success"]);
}

fn a_changed_file_is_parsed_on_request(live_airflow: LiveAirflow) {
    let settings = Settings::load(
        ChatFlags::default(),
        live_airflow.scratch.env.clone().into_iter().collect(),
        live_airflow.scratch.project.clone(),
    );
    let (airflow, runtime) = (AirflowSession::without_chat(settings.unwrap()), tokio::runtime::Runtime::new().unwrap());
    let parse_source = |source: &str| {
        let file = live_airflow.scratch.write("edited.py", source);
        let mut results = (0..20).map(|_| runtime.block_on(airflow.reparse_file(&file)));
        results.find(|result| !matches!(result, ReparseOutcome::Unknown(_))).unwrap()
    };
    live_airflow.wait_for_output("dags list", |dags| dags.contains("edited"));
    let source = live_airflow.scratch.read("edited.py");
    assert!(
        matches!(parse_source(&format!("{source}misspelt()\n")), ReparseOutcome::Failed(trace) if trace.contains("NameError"))
    );
    assert_eq!(parse_source(&source), ReparseOutcome::Succeeded);
}

#[test]
fn private_ca_is_trusted_only_when_configured() {
    const SERVER_SCRIPT: &str = r#"
import http.server, ssl
class Version(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200); self.send_header("Content-Length", "20"); self.end_headers()
        self.wfile.write(b'{"version": "3.4.1"}')
server = http.server.HTTPServer(("127.0.0.1", 0), Version)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("server.pem", "server.key")
server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
"#;
    let scratch = ScratchEnvironment::new();
    for arguments in [
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        let common_arguments = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(' ');
        CapturedOutput::from(
            scratch.create_command("openssl").args(common_arguments.chain(arguments.split(' '))).output().unwrap(),
        )
        .expect_success();
    }
    let python = format!("{}/bin/python", require_variable("OTTO_TEST_AIRFLOW3_VENV"));
    let mut server = scratch
        .create_command(python)
        .args(["-c", SERVER_SCRIPT])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let scratch = scratch.with_env("AIRFLOW_API_URL", format!("https://127.0.0.1:{port}"));
    let output_without_ca = scratch.run_otto(&["af", "config", "version"]);
    let output_with_ca = scratch.with_env("AIRFLOW_CA_CERT", "ca.pem").run_otto(&["af", "config", "version"]);
    server.kill().and_then(|()| server.wait()).unwrap();
    assert_contains_all(&output_without_ca.stderr, &["not trusted", "AIRFLOW_CA_CERT"]);
    assert_eq!(output_with_ca.expect_success(), "3.4.1\n");
}

#[test]
fn the_examples_in_the_skills_run() {
    let scratch = ScratchEnvironment::new();
    for (skill, assertion) in [
        (include_str!("../../src/knowledge/skills/authoring-dags.md"), "assert len(daily_orders().tasks) == 2"),
        (
            include_str!("../../src/knowledge/skills/testing-dags.md"),
            "[f() for n, f in list(globals().items()) if n.startswith('test_')]",
        ),
    ] {
        let example = skill.split("```python\n").nth(1).unwrap().split("```").next().unwrap();
        let file = scratch.write("example.py", format!("{example}\n{assertion}\n"));
        let python = format!("{}/bin/python", require_variable("OTTO_TEST_AIRFLOW3_VENV"));
        CapturedOutput::from(scratch.create_command(python).arg(file).output().unwrap()).expect_success();
    }
}
