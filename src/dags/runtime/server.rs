//! The client of a Python process that has imported Airflow and forks for each job. The server is in `otto_runtime/`.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};

use super::PythonRunner;
use crate::airflow::FailureSummary;
use crate::platform::WriteTrace;
use crate::process::{ChildProcess, ProgramBuilder};
use crate::project::{AirflowOptions, DagLayout, format_option_variable};
use crate::settings::Settings;

macro_rules! sources {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("otto_runtime/", $name)))),*] };
}
const SOURCES: [(&str, &str); 7] =
    sources!("__init__.py", "__main__.py", "forks.py", "loading.py", "project.py", "timetable.py", "trial.py");

/// Allows for importing Airflow, or a large library, on a slow machine.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(120);

/// The Airflow options that affect a Dag's structure, which the server gets as variables. None can contain a secret.
const DAG_OPTIONS: [&str; 5] = [
    "core.default_timezone",
    IMPORT_TIMEOUT_OPTION,
    "scheduler.catchup_by_default",
    "scheduler.create_cron_data_intervals",
    "scheduler.create_delta_data_intervals",
];
const IMPORT_TIMEOUT_OPTION: &str = "core.dagbag_import_timeout";

/// Everything that a server is started from. A server is replaced when its configuration changes.
#[derive(Clone, PartialEq)]
pub struct ServerConfig {
    pub runner: PythonRunner,
    pub layout: DagLayout,
    pub variables: BTreeMap<String, String>,
    /// These change when a package is installed.
    site_packages_mtimes: Vec<Option<SystemTime>>,
    /// Replacing a hidden file, as editors do on saving, exposes it in a sandbox that is already running.
    hidden_file_ids: Vec<Option<(u64, Option<SystemTime>)>>,
}

impl ServerConfig {
    /// Captures the current state of the installed packages, hidden files and Airflow options.
    pub fn new(runner: PythonRunner, layout: DagLayout, settings: &Settings) -> Self {
        let site_packages_mtimes =
            runner.interpreter.site_packages.iter().map(|directory| directory.metadata().ok()?.modified().ok());
        let hidden_file_ids = runner.sandbox.iter().flat_map(|sandbox| &sandbox.hidden_paths);
        let hidden_file_ids =
            hidden_file_ids.map(|path| path.metadata().ok().map(|metadata| (metadata.ino(), metadata.created().ok())));
        Self {
            site_packages_mtimes: site_packages_mtimes.collect(),
            hidden_file_ids: hidden_file_ids.collect(),
            variables: read_dag_config_variables(settings),
            runner,
            layout,
        }
    }

    /// What a report's paths are relative to: the root, or the parent of a Dags directory that is linked from outside.
    pub fn report_root(&self) -> &Path {
        let DagLayout { root, dags_directory, .. } = &self.layout;
        dags_directory.parent().filter(|_| !dags_directory.starts_with(root)).unwrap_or(root)
    }

    /// Slightly longer than Airflow's own timeout, which reports where the import was blocked but which the import can
    /// ignore.
    pub fn import_timeout(&self) -> Duration {
        let seconds =
            self.variables.get(&format_option_variable(IMPORT_TIMEOUT_OPTION)).and_then(|seconds| seconds.parse().ok());
        Duration::from_secs_f64(
            seconds.filter(|seconds: &f64| *seconds > 0.0).map_or(30.0, |value| value.min(600.0)) + 3.0,
        )
    }
}

fn read_dag_config_variables(settings: &Settings) -> BTreeMap<String, String> {
    let options = AirflowOptions::read(&settings.paths.project).with_environment(&settings.env);
    let to_variable = |option: &str| Some((format_option_variable(option), options.get_value(option)?.to_owned()));
    DAG_OPTIONS.into_iter().filter_map(to_variable).collect()
}

pub struct PythonServer {
    pub config: ServerConfig,
    /// Set while a reply is pending. A cancelled request leaves it set, which makes the server unusable.
    pub is_busy: bool,
    pub has_responded: bool,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    child: ChildProcess,
    directory: tempfile::TempDir,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum ServerReply {
    Done(ServerResponse),
    Stale,
    Broken(String),
}

#[derive(Deserialize)]
pub struct ServerResponse {
    pub airflow: String,
    pub results: Vec<JobResult>,
}

#[derive(Deserialize)]
pub struct JobResult {
    pub timed_out: bool,
    /// A traceback, or one line.
    pub error: Option<String>,
    #[serde(default)]
    pub value: Value,
    /// The variables that the project's code read and found unset.
    #[serde(default)]
    #[serde(rename = "unset")]
    pub unset_variables: Vec<String>,
}

impl PythonServer {
    /// Returns at once; the first request waits for Airflow to load.
    pub fn start(
        config: ServerConfig,
        settings: &Settings,
        scratch_directory: &Path,
        trace: Option<WriteTrace>,
    ) -> Result<Self> {
        let directory = tempfile::Builder::new().prefix("airflow-").tempdir_in(scratch_directory)?;
        let package = directory.path().join("otto_runtime");
        fs::create_dir(&package)?;
        SOURCES.iter().try_for_each(|(name, source)| fs::write(package.join(name), source))?;
        let program =
            ProgramBuilder::authorized(settings, &config.runner.interpreter.path, config.runner.sandbox.clone())
                .args(["-u", "-m", "otto_runtime"])
                .args([&config.layout.dags_directory, &config.layout.airflow_home])
                .args(config.layout.list_module_paths())
                .cwd(directory.path())
                .env("PATH", build_search_path(&config.runner.interpreter.path, settings))
                .env("PYTHONSAFEPATH", "")
                .trace(trace)
                .env("OBJC_DISABLE_INITIALIZE_FORK_SAFETY", "YES");
        let mut child =
            config.variables.iter().fold(program, |program, (name, value)| program.env(name, value)).spawn()?;
        let (requests, replies) = child.stdin.take().zip(child.stdout.take()).context("Python has no pipes")?;
        Ok(Self {
            config,
            is_busy: false,
            has_responded: false,
            requests,
            replies: BufReader::new(replies),
            child,
            directory,
        })
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// Runs each job for up to `timeout`. Returns `None` if the project's plugins have changed, which requires a new
    /// server.
    pub async fn run_jobs(
        &mut self,
        jobs: &[Value],
        timeout: Duration,
        project: &Path,
    ) -> Result<Option<ServerResponse>> {
        let mut jobs = jobs.to_vec();
        for job in &mut jobs {
            job["timeout"] = timeout.as_secs_f64().into();
        }
        let total_timeout = STARTUP_TIMEOUT.saturating_add(timeout.saturating_mul(jobs.len() as u32));
        let mut line = String::new();
        self.is_busy = true;
        let exchange = async {
            // If Python has exited, its stderr is more informative than the broken pipe error.
            let _ = self.requests.write_all(format!("{}\n", Value::from(jobs)).as_bytes()).await;
            self.replies.read_line(&mut line).await
        };
        let is_in_time = tokio::time::timeout(total_timeout, exchange).await.is_ok();
        let cause = match serde_json::from_str(&line) {
            Ok(ServerReply::Done(response)) => {
                (self.is_busy, self.has_responded) = (false, true);
                return Ok(Some(response));
            }
            Ok(ServerReply::Stale) => return Ok(None),
            Ok(ServerReply::Broken(traceback)) => FailureSummary::from_log(&traceback, project).format_headline(),
            Err(_) if is_in_time => self.read_exit_message().await,
            Err(_) => format!("it did not answer in {} s", total_timeout.as_secs()),
        };
        bail!("{} cannot load Airflow: {cause}", self.config.runner.interpreter.path.display())
    }

    async fn read_exit_message(&mut self) -> String {
        let exit = self.child.terminate().await;
        let mut text = String::new();
        if let Some(stderr) = &mut self.child.stderr {
            let _ = tokio::time::timeout(Duration::from_secs(1), stderr.take(1 << 16).read_to_string(&mut text)).await;
        }
        text.trim_end().lines().next_back().map_or_else(|| format!("it {exit}"), str::to_owned)
    }
}

/// Returns `PATH` as if the virtualenv of `python` were active, so that tasks find programs such as `dbt`.
fn build_search_path(python: &Path, settings: &Settings) -> std::ffi::OsString {
    let directories = python.parent().map(Path::to_owned).into_iter().chain(settings.env.get_search_path());
    std::env::join_paths(directories).unwrap_or_default()
}
