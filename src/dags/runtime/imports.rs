//! The outcome of importing a file, and the structure of the Dags that it defines.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::environment_failure::classify_environment_failure;
use super::format_truncated_list;
use super::graph_layout::render_graph;
use super::server::{JobResult, ServerConfig};
use crate::airflow::FailureSummary;

#[derive(Debug, Serialize)]
pub struct ImportReport {
    /// The Airflow version that imported the files.
    pub airflow: String,
    pub files: Vec<FileImport>,
}

#[derive(Debug, Serialize)]
pub struct FileImport {
    /// Relative to the project, or to the copy of it.
    pub file: PathBuf,
    #[serde(skip)]
    pub path: PathBuf,
    #[serde(flatten)]
    pub outcome: ImportOutcome,
}

#[derive(Debug, Serialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum ImportOutcome {
    Imported {
        dags: Vec<DagStructure>,
    },
    Failed {
        /// One line.
        message: String,
        /// The file and line of the innermost traceback frame in the project.
        #[serde(rename = "at")]
        location: Option<(PathBuf, usize)>,
        detail: String,
    },
    /// The import failed because of the environment, not the Dag.
    Unverified {
        reason: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DagStructure {
    pub id: String,
    pub tasks: Vec<TaskNode>,
    pub edges: Vec<(String, String)>,
    /// Normalised to the same text on Airflow 2 and 3.
    pub schedule: String,
    /// Whether a run covers the time since the one before, or only an instant.
    pub data_intervals: bool,
    pub catchup: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskNode {
    pub id: String,
    pub operator: String,
    pub mapped: bool,
}

impl FileImport {
    /// Classifies `result` as imported, failed or unverified.
    pub(super) fn new(path: &Path, result: JobResult, config: &ServerConfig, root: &Path) -> Result<Self> {
        let timed_out = || format!("TimeoutError: the import took over {} s", config.import_timeout().as_secs());
        let outcome = match result.error.or_else(|| result.timed_out.then(timed_out)) {
            Some(error) => {
                let (message, location) = (extract_exception_line(&error), find_innermost_frame(&error, root));
                match classify_environment_failure(&error, &result.unset_variables, &config.runner, root) {
                    Some(reason) => ImportOutcome::Unverified {
                        reason: format!("{reason} ({})", format_failure_headline(&error, root)),
                    },
                    None => ImportOutcome::Failed { message, location, detail: format_failure_detail(&error, root) },
                }
            }
            None => ImportOutcome::Imported {
                dags: serde_json::from_value(result.value)
                    .context("cannot parse the Dag structure that Airflow returned")?,
            },
        };
        Ok(Self { file: path.strip_prefix(root).unwrap_or(path).to_owned(), path: path.to_owned(), outcome })
    }
}

/// Formats `error`, which is a traceback, or a single line for failures that Airflow detects itself, such as a cycle.
pub(super) fn format_failure_detail(error: &str, root: &Path) -> String {
    let failure = FailureSummary::from_log(error, root);
    if failure.has_fatal_exception() { failure.to_string() } else { failure.format_headline() }
}

fn format_failure_headline(error: &str, root: &Path) -> String {
    FailureSummary::from_log(error, root).format_headline()
}

/// The first line of the last exception, with any secret in it masked.
fn extract_exception_line(error: &str) -> String {
    let after_frames =
        error.rsplit_once("\n  File \"").map_or(error, |(_, rest)| rest.split_once('\n').map_or("", |halves| halves.1));
    let line = after_frames.lines().find(|line| !line.starts_with(' ')).unwrap_or_default();
    format_failure_headline(line, Path::new("/"))
}

fn find_innermost_frame(traceback: &str, root: &Path) -> Option<(PathBuf, usize)> {
    traceback.lines().rev().find_map(|line| {
        let (file, rest) = line.strip_prefix("  File \"")?.split_once("\", line ")?;
        let relative_path = Path::new(file).strip_prefix(root).ok().filter(|_| !file.contains("-packages/"))?;
        Some((relative_path.to_owned(), rest.split(',').next()?.parse().ok()?))
    })
}

impl DagStructure {
    /// Returns one line for each difference between this Dag and `after`.
    pub fn list_differences(&self, after: &Self) -> Vec<String> {
        let tasks = |dag: &Self| dag.tasks.iter().map(|task| task.id.clone()).collect::<BTreeSet<_>>();
        let edges = |dag: &Self| dag.edges.iter().map(|(from, to)| format!("{from} >> {to}")).collect::<BTreeSet<_>>();
        let mut lines = Vec::new();
        for (kind, old, new) in [("tasks", tasks(self), tasks(after)), ("edges", edges(self), edges(after))] {
            for (change, difference) in [("removed", old.difference(&new)), ("added", new.difference(&old))] {
                let names: Vec<&str> = difference.map(String::as_str).collect();
                lines
                    .extend((!names.is_empty()).then(|| format!("{kind} {change}: {}", format_truncated_list(&names))));
            }
        }
        let describe_coverage = |dag: &Self| if dag.data_intervals { "an interval" } else { "an instant" }.to_owned();
        let values = [
            ("schedule", self.schedule.clone(), after.schedule.clone()),
            ("each run covers", describe_coverage(self), describe_coverage(after)),
            ("catchup", self.catchup.to_string(), after.catchup.to_string()),
        ];
        let changed_values = values.into_iter().filter(|(_, old, new)| old != new);
        lines.extend(changed_values.map(|(name, old, new)| format!("{name}: {old} → {new}")));
        lines
    }
}

impl fmt::Display for DagStructure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let task_count = crate::text::format_count(self.tasks.len(), "task");
        let catchup = if self.catchup { "on" } else { "off" };
        write!(f, "{} ({task_count}, schedule {}, catchup {catchup})", self.id, self.schedule)
    }
}

impl fmt::Display for FileImport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = self.file.display();
        match &self.outcome {
            ImportOutcome::Imported { dags } if dags.is_empty() => write!(f, "{file} imports, and defines no Dag"),
            ImportOutcome::Imported { dags } => {
                let dags: Vec<String> = dags.iter().map(DagStructure::to_string).collect();
                write!(
                    f,
                    "{file} imports: {}",
                    format_truncated_list(&dags.iter().map(String::as_str).collect::<Vec<_>>())
                )
            }
            ImportOutcome::Failed { detail, .. } => {
                write!(f, "{file} fails to import:\n  {}", detail.replace('\n', "\n  "))
            }
            ImportOutcome::Unverified { reason } => write!(f, "{file}: could not verify the import, since {reason}"),
        }
    }
}

impl fmt::Display for ImportReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "On Airflow {}:", self.airflow)?;
        self.files.iter().try_for_each(|file| write!(f, "\n{file}"))
    }
}

#[derive(Debug, Serialize)]
pub struct DagGraph {
    pub(super) file: String,
    #[serde(flatten)]
    pub(super) structure: DagStructure,
    #[serde(skip)]
    pub(super) width: usize,
}

impl fmt::Display for DagGraph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let DagStructure { tasks, edges, .. } = &self.structure;
        let label = |task: &TaskNode| format!("{}{}  {}", task.id, if task.mapped { "[]" } else { "" }, task.operator);
        let task_indices: HashMap<&String, usize> = tasks.iter().map(|task| &task.id).zip(0..).collect();
        let edges: Vec<_> =
            edges.iter().filter_map(|(from, to)| Some((*task_indices.get(from)?, *task_indices.get(to)?))).collect();
        writeln!(f, "{} in {}", self.structure, self.file)?;
        for row in render_graph(&tasks.iter().map(label).collect::<Vec<_>>(), &edges, self.width) {
            write!(f, "\n{}", row.into_iter().map(|segment| segment.text).collect::<String>())?;
        }
        Ok(())
    }
}
