//! Imports, graphs, schedules and tests on real Airflow 2 and 3, in the real sandbox.

use std::net::TcpListener;
use std::path::PathBuf;
use std::time::Duration;

use otto::dags::runtime::{DagImporter, DagStructure, ImportOutcome, PythonRunner, TestRun};
use otto::project::PythonInterpreter;
use otto::settings::{ChatFlags, WorkspaceRoots};
use serde_json::json;

use crate::support::scratch::ScratchEnvironment;

const DAG_PREAMBLE: &str = r#"import os, time, datetime, pendulum
from airflow import DAG
from airflow.decorators import task, task_group
from airflow.models import Variable
from airflow.operators.bash import BashOperator
START = pendulum.datetime(2025, 3, 1, tz="Europe/Berlin")
"#;

const ETL_DAG: &str = r#"from include.numbers import DIVISORS
with DAG("etl", schedule="0 4 * * *", start_date=START, default_args={"retries": 5}):
    @task
    def extract():
        return DIVISORS
    @task
    def divide(by):
        print(f"dividing by {by}")
        return 6 / by
    @task
    def load(results):
        open(os.path.join(os.environ["AIRFLOW_HOME"], "include/out.txt"), "w").write(str(int(sum(results))))
    divided = divide.expand(by=extract())
    divided >> BashOperator(task_id="audit", bash_command="echo audited {{ dag_run.conf['who'] }} {{ var.value.x }}")
    load(divided)
"#;

struct RuntimeFixture {
    importer: DagImporter,
    runner: PythonRunner,
    runtime: tokio::runtime::Runtime,
    scratch: ScratchEnvironment,
}

impl RuntimeFixture {
    fn new(major: u8) -> Self {
        let venv = std::env::var_os(format!("OTTO_TEST_AIRFLOW{major}_VENV")).expect("run this through .ci/real-parts");
        let scratch =
            ScratchEnvironment::new().with_env("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", "nonsense://the-real-database");
        std::os::unix::fs::symlink(venv, scratch.project.join(".venv")).unwrap();
        scratch.write("include/numbers.py", "DIVISORS = [1, 2]");
        let settings = scratch.load_settings(ChatFlags::default());
        let workspace_roots = WorkspaceRoots::new(&settings).unwrap();
        let sandbox = Some(otto::policy::build_import_sandbox(&settings, &workspace_roots));
        let runner = PythonRunner { interpreter: PythonInterpreter::find(&settings).unwrap(), sandbox };
        Self {
            importer: DagImporter::new(settings, workspace_roots),
            runner,
            runtime: tokio::runtime::Runtime::new().unwrap(),
            scratch,
        }
    }

    fn write_dag(&self, name: &str, body: &str) -> Vec<PathBuf> {
        vec![self.scratch.write(format!("dags/{name}.py"), format!("{DAG_PREAMBLE}{body}"))]
    }

    fn import_dag(&self, body: &str) -> ImportOutcome {
        let files = self.write_dag("one", body);
        self.runtime.block_on(self.importer.import_files(&self.runner, &files)).unwrap().files.remove(0).outcome
    }

    #[track_caller]
    fn import_structure(&self, body: &str) -> DagStructure {
        match self.import_dag(body) {
            ImportOutcome::Imported { mut dags } => dags.remove(0),
            other => panic!("{other:?}"),
        }
    }

    #[track_caller]
    fn assert_import_fails(&self, body: &str, expected: &str) -> Option<(PathBuf, usize)> {
        match self.import_dag(body) {
            ImportOutcome::Failed { message, location, .. } if message.contains(expected) => location,
            other => panic!("{body}: {other:?}"),
        }
    }

    fn run_test(&self, body: &str, test_run: TestRun) -> (bool, String) {
        let mut runner = self.runner.clone();
        let sandbox = runner.sandbox.as_mut().unwrap();
        sandbox.read_only_paths.retain(|path| *path != self.scratch.project);
        sandbox.writable_paths.push(self.scratch.project.clone());
        let test_run = TestRun { dag: "dags/tested.py".into(), ..test_run };
        let report = self
            .runtime
            .block_on(self.importer.run_test(&runner, &self.write_dag("tested", body), &test_run, None))
            .unwrap();
        (report.has_passed(), report.to_string())
    }
}

fn run_on_both_versions(check: impl Fn(RuntimeFixture)) {
    for major in [2, 3] {
        check(RuntimeFixture::new(major));
    }
}

#[track_caller]
fn assert_contains_all(text: &str, substrings: &[&str]) {
    for substring in substrings {
        assert!(text.contains(substring), "no {substring:?} in:\n{text}");
    }
}

#[test]
fn one_dag_differs_between_versions_only_as_airflows_defaults_do() {
    let [airflow_2, airflow_3] = [2, 3].map(RuntimeFixture::new);
    let expected = ["each run covers: an interval → an instant", "catchup: true → false"];
    assert_eq!(airflow_2.import_structure(ETL_DAG).list_differences(&airflow_3.import_structure(ETL_DAG)), expected);
    let settings =
        "ENV AIRFLOW__SCHEDULER__CATCHUP_BY_DEFAULT=True AIRFLOW__SCHEDULER__CREATE_CRON_DATA_INTERVALS=True";
    airflow_3.scratch.write("Dockerfile", settings);
    assert_eq!(airflow_2.import_structure(ETL_DAG), airflow_3.import_structure(ETL_DAG));

    let asset_dag = "DAG('a', schedule=(A('s3://b/c') & A('s3://b/d')) | A('e'), start_date=START).__enter__().__exit__(None, None, None)";
    let airflow_2 = airflow_2.import_structure(&format!("from airflow.datasets import Dataset as A\n{asset_dag}"));
    let airflow_3 = airflow_3.import_structure(&format!("from airflow.sdk import Asset as A\n{asset_dag}"));
    assert_eq!([airflow_2.schedule, airflow_3.schedule], ["assets ((s3://b/c & s3://b/d) | e)"; 2]);
}

#[test]
fn import_errors_report_their_line_and_leave_the_importer_usable() {
    run_on_both_versions(|project| {
        assert_eq!(project.assert_import_fails("undefined_name", "NameError"), Some(("dags/one.py".into(), 7)));
        assert_eq!(project.assert_import_fails("def broken(:", "SyntaxError"), Some(("dags/one.py".into(), 7)));
        project.assert_import_fails("import not_declared_anywhere", "ModuleNotFoundError");
        project.assert_import_fails("print('Connection refused'); assert 'Connection refused' == ''", "AssertionError");
        project.assert_import_fails("os._exit(3)", "exit code 3");
        project.assert_import_fails("raise SystemExit(1)", "SystemExit");
        project.assert_import_fails("dag = DAG('bad', schedule='61 * * * *', start_date=START)", "Timetable");
        let cyclic_dag =
            "with DAG('c'):\n  a, b = [BashOperator(task_id=i, bash_command='x') for i in 'ab']\n  a >> b >> a";
        project.assert_import_fails(cyclic_dag, "Cycle");

        project.import_structure(ETL_DAG);
        project.scratch.write("include/numbers.py", "\nDIVISORS = 1 / 0");
        assert_eq!(project.assert_import_fails(ETL_DAG, "ZeroDivisionError"), Some(("include/numbers.py".into(), 2)));
    });
}

#[test]
fn import_that_hangs_times_out_and_leaves_the_importer_usable() {
    run_on_both_versions(|project| {
        project.scratch.write(".env", "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT=2");
        assert_eq!(project.assert_import_fails("time.sleep(300)", "imeout"), Some(("dags/one.py".into(), 7)));
        project.assert_import_fails(
            "import signal; signal.signal(signal.SIGALRM, signal.SIG_IGN); time.sleep(300)",
            "took over",
        );
        assert_eq!(project.import_structure("dag = DAG('fine')").id, "fine");
    });
}

#[test]
fn import_blocked_by_the_sandbox_is_unverified_rather_than_failed() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect_code =
        format!("import socket; socket.create_connection(('127.0.0.1', {}))", server.local_addr().unwrap().port());
    run_on_both_versions(|project| {
        project.scratch.write("requirements.txt", "apache-airflow-providers-snowflake>=5  # the warehouse\n");
        project.scratch.write(".env", "OLD=1");
        project.import_dag("");
        // Replaced by a rename, as editors do, after the sandbox has started.
        std::fs::rename(project.scratch.write("new", "KEY=planted"), project.scratch.project.join(".env")).unwrap();
        let cases = [
            ("raise ValueError(open('.env').read())", "which is secret"),
            ("open('dags/made.txt', 'w')", "read-only"),
            (&connect_code, "no network"),
            ("Variable.get('bucket')", "Airflow Variable"),
            ("from airflow.hooks.base import BaseHook; BaseHook.get_connection('db')", "a connection"),
            ("os.environ['STAGE']", "the variable STAGE"),
            ("size = os.getenv('SIZE')\nint(size)", "the variable SIZE"),
            ("import airflow.providers.snowflake.hooks", "requires apache-airflow-providers-snowflake"),
        ];
        for (body, expected) in cases {
            let outcome = project.import_dag(body);
            let is_match = matches!(&outcome, ImportOutcome::Unverified { reason } if reason.contains(expected));
            assert!(is_match && !format!("{outcome:?}").contains("planted"), "{body}: {outcome:?}");
        }
        project.assert_import_fails("size = os.getenv('SIZE', '1')\nint(None)", "TypeError");
        assert_eq!(std::fs::read_dir(project.scratch.project.join("dags")).unwrap().count(), 1);
    });
}

#[test]
fn changed_plugins_and_their_modules_are_reloaded() {
    run_on_both_versions(|project| {
        let plugin = "from airflow.plugins_manager import AirflowPlugin
from airflow.timetables.simple import NullTimetable
import names
class Never(NullTimetable):
    summary = 'never ever'
class Plugin(AirflowPlugin):
    name = 'plugin'
    timetables = []
";
        let dag = "import names, never\ndag = DAG(names.ID, schedule=never.Never(), start_date=START)";
        project.scratch.write("plugins/never.py", plugin);
        project.scratch.write("plugins/names.py", "ID = 'old'");
        project.assert_import_fails(dag, "not registered");
        project.scratch.write("plugins/never.py", plugin.replace("[]", "[Never]"));
        assert_eq!(project.import_structure(dag).schedule, "never ever");
        project.scratch.write("plugins/names.py", "ID = 'new'");
        assert_eq!(project.import_structure(dag).id, "new");
    });
}

#[test]
fn a_graph_is_found_by_its_id_and_drawn() {
    run_on_both_versions(|project| {
        let files =
            [project.write_dag("first", ETL_DAG), project.write_dag("second", "dag = DAG('com' + 'puted')")].concat();
        let render_graph =
            |dag| project.runtime.block_on(project.importer.build_graph(&project.runner, &files, dag, 80));
        let expected_graph = "●   extract  @task\n│\n●   divide[]  @task\n├─● audit  BashOperator\n●   load  @task";
        let text = render_graph("etl").unwrap().to_string();
        assert_contains_all(&text, &["etl (4 tasks, schedule 0 4 * * *", "in dags/first.py", expected_graph]);
        assert!(render_graph("computed").is_ok());
        assert_contains_all(&render_graph("elt").unwrap_err().to_string(), &["no Dag `elt`", "etl, computed"]);
    });
}

#[test]
fn schedule_follows_each_versions_timetable_across_a_dst_change() {
    let render_schedule = |project: &RuntimeFixture, body: &str, start_date| {
        let files = project.write_dag("one", body);
        project
            .runtime
            .block_on(project.importer.preview_schedule(&project.runner, &files, "etl", 2, start_date))
            .unwrap()
            .to_string()
    };
    let [airflow_2, airflow_3] = [2, 3].map(RuntimeFixture::new);
    let interval = "Sun 2025-03-30 04:00 +02:00  data interval: 2025-03-29 04:00 +01:00 → 2025-03-30 04:00 +02:00";
    assert_contains_all(
        &render_schedule(&airflow_2, ETL_DAG, Some("2025-03-29")),
        &["Europe/Berlin", "Sat 2025-03-29 04:00 +01:00", interval],
    );
    assert_contains_all(
        &render_schedule(&airflow_3, ETL_DAG, Some("2025-03-29")),
        &["Sun 2025-03-30 04:00 +02:00  data interval: the instant"],
    );
    assert_contains_all(
        &render_schedule(&airflow_2, ETL_DAG, None),
        &["unpausing it starts", "runs, the first being:\n  Sun 2025-03-02 04:00"],
    );
    for project in [airflow_2, airflow_3] {
        assert_contains_all(
            &render_schedule(&project, "dag = DAG('etl', schedule=None)", None),
            &["starts no further runs"],
        );
        // 2030 begins 3,156,480 minutes after the start, which is 5 more than a multiple of 7.
        let frequent_dag =
            "dag = DAG('etl', schedule=datetime.timedelta(minutes=7), start_date=datetime.datetime(2024, 1, 1))";
        assert_contains_all(
            &render_schedule(&project, frequent_dag, Some("2030-01-01")),
            &["Tue 2030-01-01 00:02", "Tue 2030-01-01 00:09"],
        );
    }
}

#[test]
fn a_test_runs_the_whole_dag_with_the_values_given() {
    run_on_both_versions(|project| {
        let variables = [("x".to_owned(), "given".to_owned())].into();
        let test_run = TestRun {
            conf: Some(json!({"who": "me"})),
            variables,
            date: Some("2025-04-01".into()),
            ..TestRun::default()
        };
        let (has_passed, text) = project.run_test(ETL_DAG, test_run.clone());
        assert!(has_passed, "{text}");
        assert_eq!(project.scratch.read("include/out.txt"), "9");
        let (has_passed, text) = project.run_test(ETL_DAG, TestRun { task: Some("audit".into()), ..test_run });
        assert!(has_passed && text.contains("audited me given") && !text.contains("extract"), "{text}");
    });
}

#[test]
fn failing_task_runs_after_its_upstream_tasks_and_is_diagnosed_without_retries() {
    run_on_both_versions(|project| {
        project.scratch.write("include/numbers.py", "DIVISORS = [1, 0]");
        let (has_passed, text) = project.run_test(ETL_DAG, TestRun { task: Some("load".into()), ..TestRun::default() });
        assert!(!has_passed && !text.contains("audit"), "{text}");
        assert!(!text.contains("api_fastapi") && !text.contains("[DAG TEST]"), "{text}");
        let substrings =
            ["divide[1]: failed", "ZeroDivisionError", "dags/tested.py:15", "dividing by 0", "upstream_failed load"];
        assert_contains_all(&text, &substrings);
    });
}

#[test]
fn a_test_that_hangs_names_the_task() {
    let hanging_dag = "with DAG('slow'):\n  BashOperator(task_id='wait', bash_command='echo waiting; sleep 300')";
    let (has_passed, text) = RuntimeFixture::new(2)
        .run_test(hanging_dag, TestRun { timeout: Some(Duration::from_secs(25)), ..TestRun::default() });
    assert!(!has_passed);
    assert_contains_all(&text, &["wait: running", "waiting", "timed out after 25 s"]);
}
