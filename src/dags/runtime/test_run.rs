//! Runs a Dag, or one task, on a scratch metadata database.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::environment_failure::classify_environment_failure;
use super::imports::format_failure_detail;
use super::schedule::validate_date;
use super::server::PythonServer;
use super::{DagImporter, PythonRunner, format_truncated_list};
use crate::airflow::FailureSummary;
use crate::platform::WriteTrace;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_LOG_TAIL_BYTES: u64 = 256 * 1024;
const MAX_DISPLAYED_FAILURES: usize = 3;
/// Past this, tasks that succeeded are only counted.
const MAX_DISPLAYED_TASKS: usize = 40;

#[derive(Clone, Debug, Default)]
pub struct TestRun {
    /// A Dag's id, or the path of a file with one Dag.
    pub dag: String,
    /// Only this task, and those whose results it takes as arguments.
    pub task: Option<String>,
    /// The logical date. Defaults to now, or on Airflow 3 to none for a Dag without a time-based schedule.
    pub date: Option<String>,
    pub conf: Option<Value>,
    pub variables: BTreeMap<String, String>,
    /// By id, each a URI or JSON.
    pub connections: BTreeMap<String, String>,
    pub timeout: Option<Duration>,
}

#[derive(Debug, Serialize)]
pub struct TestReport {
    dag: String,
    airflow: String,
    #[serde(flatten)]
    run: DagRunResult,
    /// The timeout or error that ended the test early.
    problem: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct DagRunResult {
    state: Option<String>,
    logical_date: Option<String>,
    tasks: Vec<TaskRunResult>,
}

#[derive(Debug, Serialize, Deserialize)]
struct TaskRunResult {
    id: String,
    map_index: Option<u64>,
    state: String,
    seconds: Option<f64>,
    /// The name of its log file.
    #[serde(skip_serializing)]
    log: Option<String>,
    #[serde(skip_serializing)]
    error: Option<String>,
    /// The failure extracted from the log, or the log's last lines for the requested task.
    #[serde(skip_deserializing)]
    diagnosis: Option<String>,
    /// Set if the environment, not the task, caused the failure.
    #[serde(skip_deserializing)]
    #[serde(rename = "unverified")]
    unverified_reason: Option<String>,
}

impl DagImporter {
    /// Runs `test` in a separate server, since its sandbox allows writes. Tasks are not retried.
    pub async fn run_test(
        &self,
        runner: &PythonRunner,
        files: &[PathBuf],
        test: &TestRun,
        trace: Option<WriteTrace>,
    ) -> Result<TestReport> {
        test.date.as_deref().map(validate_date).transpose()?;
        ensure!(test.conf.as_ref().is_none_or(Value::is_object), "the run's conf must be a JSON object");
        let importer = Self {
            variables: test.build_environment(),
            trace,
            ..Self::new(self.settings.clone(), self.workspace_roots.clone())
        };
        let (file, dag) = importer.locate_dag(runner, files, &test.dag).await?;
        let task_ids: Vec<&str> = dag.tasks.iter().map(|task| task.id.as_str()).collect();
        if let Some(task) = test.task.as_deref().filter(|task| !task_ids.contains(task)) {
            bail!("{} has no task `{task}`. It has: {}", dag.id, format_truncated_list(&task_ids));
        }
        let config = importer.build_server_config(runner, importer.find_layout(&file)).await?;
        let root = config.report_root();
        let mut servers = importer.servers.lock().await;
        let server = importer.get_or_start_server(&config, &mut servers)?;
        let file = file.to_string_lossy();
        let job = json!({"job": "test", "file": file, "dag": dag.id, "task": test.task, "date": test.date, "conf": test.conf});
        let timeout = test.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let response = server.run_jobs(&[job], timeout, root).await?;
        let mut response = response.context("the project's plugins changed during the test. Try again")?;
        let result = response.results.pop().context("Python gave no result")?;
        let mut run: DagRunResult = serde_json::from_value::<Option<DagRunResult>>(result.value)?.unwrap_or_default();
        for task in &mut run.tasks {
            task.diagnose_from_log(server, root, test.task.as_ref() == Some(&task.id));
            task.unverified_reason = task
                .error
                .as_ref()
                .and_then(|error| classify_environment_failure(error, &result.unset_variables, &config.runner, root));
        }
        let timed_out = result.timed_out.then(|| format!("It timed out after {} s.", timeout.as_secs()));
        let problem = timed_out.or(result.error.map(|error| format_failure_detail(&error, root)));
        Ok(TestReport { dag: dag.id, airflow: response.airflow, run, problem })
    }
}

impl TestRun {
    fn build_environment(&self) -> BTreeMap<String, String> {
        let kinds = [("VAR", &self.variables), ("CONN", &self.connections)];
        let variable = |kind: &str, name: &str| format!("AIRFLOW_{kind}_{}", name.to_uppercase());
        let pairs = kinds.into_iter().flat_map(|(kind, values)| values.iter().map(move |pair| (kind, pair)));
        pairs.map(|(kind, (name, value))| (variable(kind, name), value.clone())).collect()
    }
}

impl TaskRunResult {
    fn diagnose_from_log(&mut self, server: &PythonServer, root: &Path, is_requested: bool) {
        if is_requested || self.has_failed() {
            let name = self.log.as_deref().and_then(|log| Path::new(log).file_name());
            let log = name.and_then(|name| read_tail(&server.directory().join(name)).ok()).unwrap_or_default();
            let log = convert_to_task_log(&log);
            let mut failure = FailureSummary::from_log(&log, root);
            if let Some(error) = self.error.as_ref().filter(|_| !failure.has_fatal_exception()) {
                failure = FailureSummary::from_log(&format!("{log}\n{error}"), root);
            }
            self.diagnosis = Some(failure.to_string()).filter(|text| !text.is_empty());
        }
    }

    fn has_failed(&self) -> bool {
        matches!(self.state.as_str(), "failed" | "running")
    }

    fn display_name(&self) -> String {
        self.map_index.map_or_else(|| self.id.clone(), |index| format!("{}[{index}]", self.id))
    }
}

/// Converts `output` to the task log format. In a test, Airflow 3 logs in its console format, mixed with API server
/// records.
fn convert_to_task_log(output: &str) -> String {
    static LOG_RECORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(\d{4}-\S+) \[([a-z]+) *\] (.*?)(?: +\[([\w.-]+)\](?: \w+=.*)?)?$").expect("a valid pattern")
    });
    let line = |line: &str| {
        let Some(record) = LOG_RECORD.captures(line) else { return Some(format!("{line}\n")) };
        let (logger, message) = (record.get(4).map_or("task", |logger| logger.as_str()), &record[3]);
        let is_task_record = !logger.starts_with("airflow.api_fastapi");
        is_task_record.then(|| format!("[{}] {{{logger}.py:1}} {} - {message}\n", &record[1], record[2].to_uppercase()))
    };
    output.lines().filter(|line| !line.contains("[DAG TEST]")).filter_map(line).collect()
}

/// Reads the end of a log. Sandboxed code could have replaced it with a FIFO or a symlink to a secret, hence the open
/// flags.
fn read_tail(path: &Path) -> io::Result<String> {
    let mut file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(MAX_LOG_TAIL_BYTES)))?;
    let mut bytes = Vec::new();
    file.take(MAX_LOG_TAIL_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

impl TestReport {
    /// Whether the run and all of its tasks succeeded. Airflow marks a run successful if its leaf tasks are, even if
    /// others failed.
    pub fn has_passed(&self) -> bool {
        self.run.state.as_deref() == Some("success") && !self.run.tasks.iter().any(TaskRunResult::has_failed)
    }

    fn describe_outcome(&self) -> &str {
        let mut failed_tasks = self.run.tasks.iter().filter(|task| task.has_failed()).peekable();
        if self.has_passed() {
            "passed"
        } else if failed_tasks.peek().is_some() && failed_tasks.all(|task| task.unverified_reason.is_some()) {
            "could not be verified"
        } else {
            "failed"
        }
    }
}

impl fmt::Display for TestReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let DagRunResult { state, logical_date, tasks } = &self.run;
        write!(f, "The test of {} {} on Airflow {}", self.dag, self.describe_outcome(), self.airflow)?;
        match (state, logical_date) {
            (_, Some(date)) => write!(f, ", for {date}.")?,
            (Some(_), None) => write!(f, ", with no logical date.")?,
            (None, None) => write!(f, ".")?,
        }
        let listed_tasks = tasks.iter().filter(|task| tasks.len() <= MAX_DISPLAYED_TASKS || task.state != "success");
        let displayed_tasks: Vec<&TaskRunResult> = listed_tasks.take(MAX_DISPLAYED_TASKS).collect();
        for task in &displayed_tasks {
            let seconds = task.seconds.map(|seconds| format!(" ({seconds:.1} s)")).unwrap_or_default();
            write!(f, "\n  {:<15} {}{seconds}", task.state, task.display_name())?;
        }
        if displayed_tasks.len() < tasks.len() {
            let success_count = tasks.iter().filter(|task| task.state == "success").count();
            write!(f, "\n  {success_count} of {} tasks succeeded.", tasks.len())?;
        }
        let diagnosed_tasks = tasks.iter().filter_map(|task| Some((task, task.diagnosis.as_ref()?)));
        for (task, diagnosis) in diagnosed_tasks.take(MAX_DISPLAYED_FAILURES) {
            write!(f, "\n\n{}: {}\n{diagnosis}", task.display_name(), task.state)?;
            if let Some(reason) = &task.unverified_reason {
                write!(f, "\nThis is not the task's fault: {reason}.")?;
            }
        }
        self.problem.iter().try_for_each(|problem| write!(f, "\n\n{problem}"))
    }
}
