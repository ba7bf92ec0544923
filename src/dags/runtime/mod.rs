//! Operations that run the project's Python: imports, graphs, schedules and tests.

mod environment_failure;
mod graph_layout;
mod imports;
mod schedule;
mod server;
mod test_run;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tokio::sync::Mutex;

pub use graph_layout::{GraphSegment, render_graph};
pub use imports::{DagGraph, DagStructure, FileImport, ImportOutcome, ImportReport, TaskNode};
pub use schedule::SchedulePreview;
use server::{PythonServer, ServerConfig, ServerResponse};
pub use test_run::{TestReport, TestRun};

use crate::platform::WriteTrace;
use crate::policy;
use crate::process::SandboxPolicy;
use crate::project::{DagLayout, PythonInterpreter};
use crate::settings::{Settings, WorkspaceRoots};

/// Each server takes over 100 MB. An upgrade comparison needs two.
const MAX_SERVERS: usize = 3;

/// The interpreter to run, and its sandbox.
#[derive(Clone, Debug, PartialEq)]
pub struct PythonRunner {
    pub interpreter: PythonInterpreter,
    pub sandbox: Option<SandboxPolicy>,
}

/// A chat's pool of Python servers, each started on first use.
pub struct DagImporter {
    settings: Arc<Settings>,
    workspace_roots: WorkspaceRoots,
    /// Environment variables for Python, in addition to the user's.
    variables: BTreeMap<String, String>,
    /// Reports Python's writes, when it may change the project.
    trace: Option<WriteTrace>,
    /// Ordered from least to most recently used.
    servers: Mutex<Vec<PythonServer>>,
}

impl DagImporter {
    pub fn new(settings: Arc<Settings>, workspace_roots: WorkspaceRoots) -> Self {
        Self { settings, workspace_roots, variables: BTreeMap::new(), trace: None, servers: Mutex::default() }
    }

    /// Stops the servers, unless a request is in progress.
    pub async fn close(&self) {
        // A request in progress ends with its caller, or with Otto.
        if let Ok(mut servers) = self.servers.try_lock() {
            servers.clear();
        }
    }

    /// Starts a server in advance, without waiting for it.
    pub async fn warm_up(&self, runner: &PythonRunner) {
        let config = self.build_server_config(runner, DagLayout::find(&self.settings)).await;
        if let (Ok(config), Ok(mut servers)) = (config, self.servers.try_lock()) {
            // The first real request reports a failure.
            let _ = self.get_or_start_server(&config, &mut servers);
        }
    }

    /// Imports each file in its own process. An error means that the interpreter is unusable; failures of files are in
    /// the report.
    pub async fn import_files(&self, runner: &PythonRunner, files: &[PathBuf]) -> Result<ImportReport> {
        self.import_files_in_layout(runner, &DagLayout::find(&self.settings), files).await
    }

    /// Like `import_files`, for the project or the copy of it that `layout` describes.
    pub(super) async fn import_files_in_layout(
        &self,
        runner: &PythonRunner,
        layout: &DagLayout,
        files: &[PathBuf],
    ) -> Result<ImportReport> {
        let mut files_by_layout: BTreeMap<DagLayout, Vec<&PathBuf>> = BTreeMap::new();
        for file in files {
            files_by_layout.entry(layout.select_for_file(file)).or_default().push(file);
        }
        let mut imports =
            ImportReport { airflow: runner.interpreter.airflow.clone().unwrap_or_default(), files: Vec::new() };
        for (layout, files) in files_by_layout {
            let config = self.build_server_config(runner, layout).await?;
            let jobs: Vec<Value> =
                files.iter().map(|file| json!({"job": "import", "file": file.to_string_lossy()})).collect();
            let response = self.run_jobs(&config, &jobs).await?;
            imports.airflow = response.airflow;
            for (file, result) in files.into_iter().zip(response.results) {
                imports.files.push(FileImport::new(file, result, &config, config.report_root())?);
            }
        }
        Ok(imports)
    }

    /// `dag` is a Dag's id, or the path of a file with one Dag. `files` are those that may define it.
    pub async fn build_graph(
        &self,
        runner: &PythonRunner,
        files: &[PathBuf],
        dag: &str,
        width: usize,
    ) -> Result<DagGraph> {
        let (file, structure) = self.locate_dag(runner, files, dag).await?;
        Ok(DagGraph { file: self.settings.paths.display_path(&file), structure, width })
    }

    /// The Dag's file and structure. Files that mention the id are tried first, since it is rarely computed.
    async fn locate_dag(&self, runner: &PythonRunner, files: &[PathBuf], dag: &str) -> Result<(PathBuf, DagStructure)> {
        let candidate_paths = [self.settings.paths.cwd.join(dag), self.settings.paths.to_absolute(dag)];
        let explicit_file = candidate_paths.into_iter().find(|path| dag.ends_with(".py") && path.is_file());
        let mentions_dag = |file: &PathBuf| {
            file.file_stem().is_some_and(|stem| stem == dag)
                || std::fs::read(file).is_ok_and(|source| memchr::memmem::find(&source, dag.as_bytes()).is_some())
        };
        let (likely_files, other_files) = match &explicit_file {
            Some(file) => (vec![crate::platform::real_path(file)], Vec::new()),
            None => files.iter().cloned().partition(mentions_dag),
        };
        let (mut imported_dags, mut failures) = (Vec::new(), Vec::new());
        for (batch, is_likely) in [(likely_files, true), (other_files, false)] {
            for import in self.import_files(runner, &batch).await?.files {
                match import.outcome {
                    ImportOutcome::Imported { dags } => {
                        imported_dags.extend(dags.into_iter().map(|dag| (import.path.clone(), dag)))
                    }
                    _ if is_likely || failures.is_empty() => failures.push(import.to_string()),
                    _ => {}
                }
            }
            let sole_index = (explicit_file.is_some() && imported_dags.len() == 1).then_some(0);
            if let Some(index) =
                sole_index.or_else(|| imported_dags.iter().position(|(_, candidate)| candidate.id == dag))
            {
                return Ok(imported_dags.swap_remove(index));
            }
        }
        let ids: Vec<&str> = imported_dags.iter().map(|(_, candidate)| candidate.id.as_str()).collect();
        let message = match (&explicit_file, ids.len()) {
            (Some(_), 0) => format!("no Dag was imported from {dag}"),
            (Some(_), _) => format!("{dag} has several Dags. Name one of: {}", format_truncated_list(&ids)),
            (None, 0) => format!("no Dag `{dag}` was imported, nor any other"),
            (None, _) => format!("no Dag `{dag}` was imported. These were: {}", format_truncated_list(&ids)),
        };
        bail!([message].into_iter().chain(failures.into_iter().take(3)).collect::<Vec<_>>().join("\n"))
    }

    fn find_layout(&self, file: &Path) -> DagLayout {
        DagLayout::find(&self.settings).select_for_file(file)
    }

    async fn build_server_config(&self, base_runner: &PythonRunner, layout: DagLayout) -> Result<ServerConfig> {
        let (mut runner, settings, workspace_roots) =
            (base_runner.clone(), self.settings.clone(), self.workspace_roots.list_user_roots());
        let config = tokio::task::spawn_blocking(move || {
            if let Some(sandbox) = &mut runner.sandbox {
                policy::hide_secrets(sandbox, &settings, &workspace_roots);
            }
            ServerConfig::new(runner, layout, &settings)
        });
        let mut config = config.await?;
        config.variables.extend(self.variables.clone());
        Ok(config)
    }

    async fn run_jobs(&self, config: &ServerConfig, jobs: &[Value]) -> Result<ServerResponse> {
        let mut servers = self.servers.lock().await;
        let project = &self.settings.paths.project;
        let was_warm = servers.iter().any(|server| server.config == *config && server.has_responded);
        match self.get_or_start_server(config, &mut servers)?.run_jobs(jobs, config.import_timeout(), project).await {
            Ok(Some(response)) => return Ok(response),
            Err(error) if !was_warm => return Err(error),
            // It is stale, or has been killed since it last answered.
            Ok(None) | Err(_) => {}
        }
        let response =
            self.get_or_start_server(config, &mut servers)?.run_jobs(jobs, config.import_timeout(), project).await?;
        response.context("the project's plugins keep changing. Try again")
    }

    fn get_or_start_server<'a>(
        &self,
        config: &ServerConfig,
        servers: &'a mut Vec<PythonServer>,
    ) -> Result<&'a mut PythonServer> {
        let has_same_target = |server: &PythonServer| {
            server.config.layout == config.layout
                && server.config.runner.interpreter.path == config.runner.interpreter.path
        };
        let existing_server = servers.iter().position(has_same_target).map(|index| servers.remove(index));
        let server = match existing_server.filter(|server| server.config == *config && !server.is_busy) {
            Some(server) => server,
            None => {
                PythonServer::start(config.clone(), &self.settings, self.workspace_roots.scratch(), self.trace.clone())?
            }
        };
        servers.drain(..(servers.len() + 1).saturating_sub(MAX_SERVERS));
        Ok(servers.push_mut(server))
    }
}

/// Joins up to `MAX_LISTED_NAMES` of `names` for an error message, and counts the rest.
fn format_truncated_list(names: &[&str]) -> String {
    const MAX_LISTED_NAMES: usize = 20;
    crate::text::join_truncated(names, MAX_LISTED_NAMES, names.len())
}
