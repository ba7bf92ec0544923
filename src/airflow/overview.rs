//! A summary of the current instance's state, shared by the chat's context, the footer and the view.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tokio::sync::watch;

use super::client::ApiRequest;
use super::discovery::LaunchMode;
use super::report::format_field;
use super::{AirflowClient, AirflowError, AirflowSession, DagRun, ImportError, RecordPage, lock_mutex};
use crate::project::AirflowProject;
use crate::settings::Settings;

const MAX_IMPORT_ERRORS: usize = 100;
const MAX_FAILED_RUNS: usize = 20;
const OVERVIEW_TTL: SignedDuration = SignedDuration::from_secs(25);
const POLL_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq)]
pub enum AirflowStatus {
    Up(Arc<AirflowOverview>),
    Down(AirflowError),
}

#[derive(Clone, Debug, PartialEq)]
pub struct AirflowOverview {
    pub name: String,
    pub address: String,
    /// `standalone` or `Docker`, for the project's own.
    pub mode: Option<&'static str>,
    pub version: String,
    /// Each component, such as the scheduler, and whether it is healthy.
    pub components: Vec<(String, bool)>,
    /// `None` if the credentials lack permission to read them.
    pub import_errors: Option<RecordPage<ImportError>>,
    /// The runs that failed in the last 24 hours, latest first.
    pub failed_runs: Option<RecordPage<DagRun>>,
    /// The name and version of each provider, such as `postgres 6.1.0`.
    pub providers: Vec<String>,
    pub read_at: Timestamp,
}

impl AirflowOverview {
    /// `Airflow 3.1.0, local (http://127.0.0.1:8080), Docker mode`
    pub fn format_title(&self) -> String {
        let mode = self.mode.map(|mode| format!(", {mode} mode")).unwrap_or_default();
        format!("Airflow {}, {} ({}){mode}", self.version, self.name, self.address)
    }

    /// The names of the components that report as unhealthy.
    pub fn unhealthy_components(&self) -> Vec<&str> {
        self.components.iter().filter(|(_, is_healthy)| !is_healthy).map(|(name, _)| name.as_str()).collect()
    }

    /// The nonzero counts of failed runs and import errors, each with its singular noun.
    pub fn failure_counts(&self) -> impl Iterator<Item = (usize, &'static str)> {
        let failed_runs = self.failed_runs.as_ref().map(|runs| (runs.total, "failed run"));
        let errors = self.import_errors.as_ref().map(|errors| (errors.total, "import error"));
        failed_runs.into_iter().chain(errors).filter(|(total, _)| *total > 0)
    }

    /// Fetches the overview with concurrent requests. Providers are fetched only if `providers` is `None`.
    pub(super) async fn fetch(
        client: &AirflowClient,
        root: &Path,
        providers: Option<Vec<String>>,
        now: Timestamp,
    ) -> Result<Self> {
        let providers = async {
            match providers {
                Some(cached_providers) => cached_providers,
                None => fetch_providers(client).await.unwrap_or_default(),
            }
        };
        let (components, import_errors, failed_runs, providers) = tokio::join!(
            client.fetch_health(),
            client.list_import_errors(0, MAX_IMPORT_ERRORS, root),
            client.list_recent_failed_runs(MAX_FAILED_RUNS),
            providers
        );
        let (import_errors, failed_runs) = match (import_errors, failed_runs) {
            (Err(error), Err(_)) => return Err(error),
            (import_errors, failed_runs) => (import_errors.ok(), failed_runs.ok()),
        };
        Ok(Self {
            name: client.instance.name.clone(),
            address: client.instance.address().to_owned(),
            mode: client.instance.mode.map(LaunchMode::label),
            version: client.version.clone(),
            components: components.unwrap_or_default(),
            import_errors,
            failed_runs,
            providers,
            read_at: now,
        })
    }
}

async fn fetch_providers(client: &AirflowClient) -> Result<Vec<String>> {
    let providers = client.fetch_records::<Value>(&ApiRequest::get(&["providers"]), "providers", 0, 300).await?.items;
    let format_provider = |provider: &Value| {
        let name = format_field("", &provider["package_name"]);
        format!("{} {}", name.trim_start_matches("apache-airflow-providers-"), format_field("", &provider["version"]))
    };
    Ok(providers.iter().map(format_provider).collect())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RefreshScope {
    /// Checks that Airflow responds, and fetches the rest only if the cached overview is older than `OVERVIEW_TTL`.
    Liveness,
    Full,
}

impl AirflowSession {
    /// The value is `None` until the first refresh, which is automatic only if `is_configured`.
    pub fn subscribe_status(&self) -> watch::Receiver<Option<AirflowStatus>> {
        self.shared.status.subscribe()
    }

    /// Fetches the full status, bypassing the cache, and publishes it.
    pub async fn refresh_status(&self) -> AirflowStatus {
        self.update_status(RefreshScope::Full).await
    }

    /// Refreshes the status every `POLL_INTERVAL` until dropped. Returns immediately unless `is_configured`.
    pub async fn poll_status(&self) {
        while self.run_blocking(Self::is_configured).await.unwrap_or(false) {
            tokio::time::sleep(POLL_INTERVAL).await;
            // Retrying rejected credentials could lock the account.
            if !matches!(*self.shared.status.borrow(), Some(AirflowStatus::Down(AirflowError::Unauthorized(_)))) {
                self.update_status(RefreshScope::Liveness).await;
            }
        }
    }

    /// Whether `AIRFLOW_API_URL` is set or the working directory is in an Airflow project.
    pub(super) fn is_configured(&self) -> bool {
        self.settings.env.get("AIRFLOW_API_URL").is_some() || AirflowProject::discover(&self.settings).is_some()
    }

    /// Refreshes the status to the extent of `scope` and publishes it to subscribers.
    pub(super) async fn update_status(&self, scope: RefreshScope) -> AirflowStatus {
        let _guard = self.shared.refresh_lock.lock().await;
        loop {
            let status_receiver = self.subscribe_status();
            let status = self.load_overview(scope).await.map(AirflowStatus::Up).unwrap_or_else(|error| {
                // Drop the client, since the server may restart with another version.
                lock_mutex(&self.shared.client).take();
                AirflowStatus::Down(
                    error.downcast().unwrap_or_else(|error| AirflowError::Unreachable(format!("{error:#}"))),
                )
            });
            // `switch_instance` resets the status. If it ran meanwhile, `status` describes the previous instance.
            if !status_receiver.has_changed().unwrap_or(false) {
                self.shared.status.send_replace(Some(status.clone()));
                return status;
            }
        }
    }

    async fn load_overview(&self, scope: RefreshScope) -> Result<Arc<AirflowOverview>> {
        let (mut client, now) = (self.current_client().await?, self.settings.clock.now());
        let cached_overview = match &*self.shared.status.borrow() {
            Some(AirflowStatus::Up(cached_overview)) if cached_overview.address == client.instance.address() => {
                Some(cached_overview.clone())
            }
            _ => None,
        };
        if cached_overview.is_some() && !client.is_same_version().await? {
            lock_mutex(&self.shared.client).take();
            client = self.current_client().await?;
        }
        match cached_overview.filter(|cached_overview| {
            cached_overview.version == client.version && cached_overview.name == client.instance.name
        }) {
            Some(cached_overview)
                if scope == RefreshScope::Liveness && now.duration_since(cached_overview.read_at) < OVERVIEW_TTL =>
            {
                Ok(cached_overview)
            }
            cached_overview => {
                let providers = cached_overview
                    .filter(|_| scope == RefreshScope::Liveness)
                    .map(|cached_overview| cached_overview.providers.clone());
                Ok(Arc::new(AirflowOverview::fetch(&client, &self.project_root(), providers, now).await?))
            }
        }
    }
}

/// The result of the `otto doctor` check. `Absent` and `Unhealthy` messages end with a suggested action.
#[derive(Debug)]
pub enum AirflowProbe {
    Running(String),
    /// There is no project, or its Airflow has not been started.
    Absent(String),
    Unhealthy(String),
}

/// Checks the current instance for `otto doctor`.
pub async fn probe_airflow(settings: &Arc<Settings>) -> AirflowProbe {
    match AirflowSession::without_chat(settings.clone()).refresh_status().await {
        AirflowStatus::Up(overview) if overview.unhealthy_components().is_empty() => {
            AirflowProbe::Running(overview.format_title())
        }
        AirflowStatus::Up(overview) => AirflowProbe::Unhealthy(format!(
            "{}. Unhealthy: {}. Restart Airflow",
            overview.format_title(),
            overview.unhealthy_components().join(", ")
        )),
        AirflowStatus::Down(error @ (AirflowError::NoProject | AirflowError::NotRunning(_))) => {
            AirflowProbe::Absent(error.to_string())
        }
        AirflowStatus::Down(error) => AirflowProbe::Unhealthy(error.to_string()),
    }
}
