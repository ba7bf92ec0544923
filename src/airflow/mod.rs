//! Access to a running Airflow: instance discovery, the chat's context, and the `af` commands.
//!
//! `discovery` selects an instance without network access, and `client` sends it requests. `af`, `context` and the view
//! build on those two. All output of this module is redacted by `mask`.

mod af;
mod client;
mod context;
mod diagnosis;
mod discovery;
mod logs;
mod mask;
mod overview;
mod question;
mod reparse;
mod report;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use tokio::sync::watch;

pub use af::{AfRequest, ProgressCallback};
pub use client::{
    AirflowClient, AirflowError, Dag, DagRun, DagTask, ExecutionState, ImportError, RECENT_RUN_COUNT, RecordPage,
    TaskInstance,
};
pub(crate) use discovery::relocate_selections;
pub use discovery::{AirflowInstance, InstanceSummary};
pub use logs::{FailureSummary, LogLine};
pub use overview::{AirflowOverview, AirflowProbe, AirflowStatus, probe_airflow};
pub use question::FailureSubject;
pub use reparse::ReparseOutcome;

use crate::project::AirflowProject;
use crate::settings::{Settings, WorkspaceRoots};

/// One chat's handle to Airflow. Construction does no I/O, and clones share their state.
#[derive(Clone)]
pub struct AirflowSession {
    settings: Arc<Settings>,
    /// None outside a chat.
    workspace_roots: Option<WorkspaceRoots>,
    shared: Arc<AirflowSessionState>,
}

#[derive(Default)]
struct AirflowSessionState {
    /// The instance selected in this chat, or the local one once it has been found: if that stops, commands must fail
    /// rather than fall back to a remote default.
    selected_instance: Mutex<Option<String>>,
    client: Mutex<Option<Arc<AirflowClient>>>,
    status: watch::Sender<Option<AirflowStatus>>,
    /// Held while the status is being read.
    refresh_lock: tokio::sync::Mutex<()>,
    sent_context: Mutex<context::SentAirflowContext>,
    /// Astro projects, and the working directories that were searched for them.
    nearby_projects: Mutex<(Vec<PathBuf>, Vec<PathBuf>)>,
}

fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl AirflowSession {
    /// Creates the handle for a chat. `workspace_roots` are searched for other Astro projects.
    pub fn new(settings: Arc<Settings>, workspace_roots: WorkspaceRoots) -> Self {
        Self { workspace_roots: Some(workspace_roots), ..Self::without_chat(settings) }
    }

    /// Creates a handle for a command that runs outside a chat.
    pub fn without_chat(settings: Arc<Settings>) -> Self {
        Self { settings, workspace_roots: None, shared: Arc::default() }
    }

    /// Resolves the instance called `name`, or the current one, without sending it a request.
    pub async fn resolve_instance(&self, name: Option<&str>) -> Result<AirflowInstance> {
        let requested_name = name.map(str::to_owned).or_else(|| lock_mutex(&self.shared.selected_instance).clone());
        let is_default = requested_name.is_none() && self.settings.env.get("AIRFLOW_API_URL").is_none();
        let instance = self
            .run_blocking(move |airflow| discovery::resolve_instance(&airflow.settings, requested_name.as_deref()))
            .await??;
        if is_default && instance.mode.is_some() {
            lock_mutex(&self.shared.selected_instance).get_or_insert_with(|| instance.name.clone());
        }
        Ok(instance)
    }

    /// Returns a client for `instance`, reusing the last one and its token while the URL and credentials are unchanged.
    pub async fn connect(&self, instance: AirflowInstance) -> Result<Arc<AirflowClient>> {
        if let Some(client) = lock_mutex(&self.shared.client).clone().filter(|client| client.instance == instance) {
            return Ok(client);
        }
        let client = Arc::new(AirflowClient::connect(instance, self.settings.clock.clone()).await?);
        Ok(lock_mutex(&self.shared.client).insert(client).clone())
    }

    /// Connects to the current instance.
    pub async fn current_client(&self) -> Result<Arc<AirflowClient>> {
        self.connect(self.resolve_instance(None).await?).await
    }

    /// Lists the known instances, marking the current one.
    pub async fn list_instances(&self) -> Result<Vec<InstanceSummary>> {
        let current_name = self.resolve_instance(None).await.ok().map(|instance| instance.name);
        let current_name = current_name.or_else(|| lock_mutex(&self.shared.selected_instance).clone());
        self.run_blocking(move |airflow| discovery::list_instances(&airflow.settings, current_name.as_deref())).await?
    }

    /// Selects the instance `name` for this chat and the project's later chats. `None` restores automatic discovery.
    pub async fn switch_instance(&self, name: Option<&str>) -> Result<()> {
        if let Some(name) = name
            && let Err(error) = self.resolve_instance(Some(name)).await
            && !matches!(error.downcast_ref(), Some(AirflowError::NotRunning(_)))
        {
            return Err(error);
        }
        let name = name.map(str::to_owned);
        lock_mutex(&self.shared.selected_instance).clone_from(&name);
        self.shared.status.send_replace(None);
        self.run_blocking(move |airflow| discovery::save_selection(&airflow.settings, name.as_deref())).await?
    }

    /// The directory that paths in tracebacks are relative to.
    pub fn project_root(&self) -> PathBuf {
        AirflowProject::discover(&self.settings)
            .map_or_else(|| self.settings.paths.project.clone(), |project| project.root)
    }

    async fn run_blocking<T: Send + 'static>(&self, operation: impl FnOnce(&Self) -> T + Send + 'static) -> Result<T> {
        let airflow = self.clone();
        Ok(tokio::task::spawn_blocking(move || operation(&airflow)).await?)
    }
}
