//! The model's context about the project and its Airflow: sent in full at first, and afterwards only when it changes.

use std::path::PathBuf;
use std::time::Duration;

use super::overview::RefreshScope;
use super::{AirflowError, AirflowOverview, AirflowSession, AirflowStatus, lock_mutex};
use crate::project::{AirflowProject, ProjectLayout, PythonInterpreter, VersionPins, find_astro_projects};
use crate::settings::WorkspaceRoots;
use crate::text::{format_count, format_timestamp, join_truncated, truncate_end};

/// How long a message waits for Airflow's status. A later result is sent with the next message.
const STATUS_TIMEOUT: Duration = Duration::from_secs(2);
const SLOW_SERVER_STATUS_TIMEOUT: Duration = Duration::from_millis(200);
const MAX_LISTED_ITEMS: usize = 5;

/// The two context sections as last sent to the model.
#[derive(Default, PartialEq)]
pub struct SentAirflowContext {
    project: String,
    airflow: String,
}

impl AirflowSession {
    /// Starts gathering the project's context in the background.
    pub fn prefetch_status(&self) {
        let airflow = self.clone();
        tokio::spawn(async move {
            if airflow.run_blocking(Self::is_configured).await.unwrap_or(false) {
                airflow.update_status(RefreshScope::Liveness).await;
            }
        });
    }

    /// Returns the context sections that changed since the last call, waiting at most `STATUS_TIMEOUT` for Airflow.
    /// Called before each turn. `resend_all` returns every section, after a stopped turn, compaction or rewinding.
    pub async fn take_context_update(&self, resend_all: bool) -> Option<String> {
        let (project, is_expected) =
            self.run_blocking(|airflow| (airflow.describe_project(), airflow.is_configured())).await.ok()?;
        let was_sent = !lock_mutex(&self.shared.sent_context).airflow.is_empty();
        let airflow = match is_expected {
            true => {
                self.describe_airflow(if resend_all && was_sent { RefreshScope::Full } else { RefreshScope::Liveness })
                    .await
            }
            false => String::new(),
        };
        let mut sent_context = lock_mutex(&self.shared.sent_context);
        let sections = [(&project, &sent_context.project), (&airflow, &sent_context.airflow)];
        let changed_sections: Vec<_> = sections
            .iter()
            .filter(|(current, previous)| !current.is_empty() && (resend_all || current != previous))
            .collect();
        let update = changed_sections.iter().map(|(current, _)| current.as_str()).collect::<Vec<_>>().join("\n");
        *sent_context = SentAirflowContext { project, airflow };
        Some(update).filter(|update| !update.is_empty())
    }

    fn describe_project(&self) -> String {
        let paths = &self.settings.paths;
        let project = AirflowProject::discover(&self.settings);
        let mut lines = project.as_ref().map(|project| self.format_project_lines(project)).unwrap_or_default();
        let mut other_projects = self.find_nearby_projects();
        other_projects.retain(|other_root| project.as_ref().is_none_or(|project| project.root != *other_root));
        if !other_projects.is_empty() {
            let display_paths = join_truncated(
                other_projects.iter().map(|other_root| paths.display_path(other_root)),
                10,
                other_projects.len(),
            );
            lines.push(format!("Other Astro projects in the working directories: {display_paths}."));
        }
        lines.join("\n")
    }

    fn format_project_lines(&self, project: &AirflowProject) -> Vec<String> {
        let paths = &self.settings.paths;
        let kind = if project.layout == ProjectLayout::Plain { "Airflow" } else { "Astro" };
        let location = (project.root != paths.project).then(|| format!(" at {}", paths.display_path(&project.root)));
        let mut lines = vec![format!(
            "{kind} project {:?}{}.",
            truncate_end(&project.read_name(), 80),
            location.unwrap_or_default()
        )];
        let pins = VersionPins::read(&project.root);
        if let Some(pin) = pins.airflow_pin() {
            let version = pin.version.as_ref().map_or_else(|| pin.spec.clone(), ToString::to_string);
            lines.push(format!("Its Airflow version: {version} ({}).", pin.file.display()));
        }
        lines.push(match PythonInterpreter::find(&self.settings) {
            Some(PythonInterpreter { path, python, airflow, .. }) => {
                let python = python.map(|version| format!("Python {version}, ")).unwrap_or_default();
                let airflow = airflow.map_or("without Airflow".into(), |version| format!("with Airflow {version}"));
                format!("Interpreter: {} ({python}{airflow}).", paths.display_path(&path))
            }
            None => "There is no Python on this machine.".into(),
        });
        let mut names: Vec<_> = pins.as_slice().iter().map(|pin| pin.package.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        let providers = names.into_iter().filter_map(|name| {
            let short_name = name
                .strip_prefix("apache-airflow-providers-")
                .or(Some(name).filter(|name| !name.starts_with("apache-airflow")))?;
            Some(format!("{short_name} {}", pins.find_effective_pin(name)?.spec).trim_end().to_owned())
        });
        let providers: Vec<_> = providers.collect();
        if !providers.is_empty() {
            lines.push(format!("Its providers: {}.", join_truncated(&providers, 40, providers.len())));
        }
        lines
    }

    fn find_nearby_projects(&self) -> Vec<PathBuf> {
        let directories = self.workspace_roots.as_ref().map(WorkspaceRoots::list_user_roots).unwrap_or_default();
        let mut cache = lock_mutex(&self.shared.nearby_projects);
        if cache.1 != directories {
            *cache = (find_astro_projects(&directories), directories);
        }
        cache.0.clone()
    }

    async fn describe_airflow(&self, depth: RefreshScope) -> String {
        let is_slow = matches!(*self.shared.status.borrow(), Some(AirflowStatus::Down(AirflowError::Timeout(_))));
        let airflow = self.clone();
        // Spawned, so that the status is cached even if it arrives after the timeout.
        let status_task = tokio::spawn(async move { airflow.update_status(depth).await });
        let status =
            tokio::time::timeout(if is_slow { SLOW_SERVER_STATUS_TIMEOUT } else { STATUS_TIMEOUT }, status_task).await;
        match status.ok().and_then(Result::ok).or_else(|| self.shared.status.borrow().clone()) {
            Some(AirflowStatus::Up(overview)) => overview.format_summary(),
            Some(AirflowStatus::Down(error)) => format!("{error}."),
            None => "Airflow has not answered yet; `af health` gives its state.".into(),
        }
    }
}

impl AirflowOverview {
    /// Formats the version, health, import errors and recent failed runs for the model.
    pub(super) fn format_summary(&self) -> String {
        let mut lines = vec![format!("Running: {}.", self.format_title())];
        if !self.unhealthy_components().is_empty() {
            lines.push(format!("Unhealthy: {}.", self.unhealthy_components().join(", ")));
        }
        if !self.providers.is_empty() {
            lines.push(format!(
                "Providers installed there: {}.",
                join_truncated(&self.providers, 40, self.providers.len())
            ));
        }
        if let Some(errors) = &self.import_errors {
            let listed_errors = errors.items.iter().take(MAX_LISTED_ITEMS);
            lines.push(format_heading(format_count(errors.total, "import error"), errors.total));
            lines.extend(listed_errors.map(|error| format!("  {}: {}", error.file, error.cause)));
        }
        if let Some(runs) = &self.failed_runs {
            lines.push(format_heading(
                format!("{} in the last 24 hours", format_count(runs.total, "failed run")),
                runs.total,
            ));
            lines.extend(runs.items.iter().take(MAX_LISTED_ITEMS).map(|run| {
                format!(
                    "  {} {} (ended {})",
                    run.dag_id,
                    run.dag_run_id,
                    run.end_date.map(format_timestamp).unwrap_or_default()
                )
            }));
        }
        lines.join("\n")
    }
}

fn format_heading(text: String, total: usize) -> String {
    match total {
        0 => format!("{text}."),
        1..=MAX_LISTED_ITEMS => format!("{text}:"),
        _ => format!("{text}, among them:"),
    }
}
