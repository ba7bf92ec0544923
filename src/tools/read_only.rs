//! The context in which a tool prepares a call, before the call is authorized.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::Workspace;
use super::files::ObservedFiles;
use crate::airflow::{AfRequest, AirflowInstance};
use crate::dags::upgrade::UpgradeRequest;
use crate::dags::{self, SymbolLookup};
use crate::knowledge::KnowledgeBase;
use crate::policy;
use crate::process::JobStatus;
use crate::project::{PackageVersion, PythonInterpreter};
use crate::secrets::Redactor;
use crate::settings::Paths;
use crate::vault::{ChangeDiff, ChangeRecord, PathChange, RestorePlan};

/// A view of the [`Workspace`] that cannot change a user's file or start a program of the caller's choice.
///
/// No method may return the vault, a job, the importer, an Airflow session or `Settings`. `Settings` is excluded since
/// it is all that a `ProgramBuilder` or a `Vault` needs.
#[derive(Clone)]
pub struct ReadOnlyContext {
    workspace: Arc<Workspace>,
}

impl ReadOnlyContext {
    pub(super) fn new(workspace: Arc<Workspace>) -> Self {
        Self { workspace }
    }

    pub(super) fn paths(&self) -> &Paths {
        &self.workspace.settings.paths
    }

    pub(super) fn knowledge(&self) -> &KnowledgeBase {
        &self.workspace.knowledge
    }

    pub(super) fn redactor(&self) -> &Redactor {
        &self.workspace.redactor
    }

    pub(super) fn observed_files(&self) -> &ObservedFiles {
        &self.workspace.observed_files
    }

    pub(super) fn is_secret(&self, path: &Path) -> bool {
        policy::is_secret(&self.workspace.settings, path)
    }

    pub(super) fn is_attached(&self, path: &Path) -> bool {
        self.workspace.is_attached(path)
    }

    pub(super) fn list_all_roots(&self) -> Vec<PathBuf> {
        self.workspace.workspace_roots.list_all_roots()
    }

    pub(super) fn list_added_roots(&self) -> Vec<PathBuf> {
        self.workspace.workspace_roots.list_added_roots()
    }

    /// Maps the resolved `path` to the scratch directory if a sandboxed command wrote it to its private `/tmp`.
    pub(super) fn find_private_tmp_path(&self, path: &Path) -> Option<PathBuf> {
        let workspace_roots = &self.workspace.workspace_roots;
        crate::process::find_private_tmp_path(workspace_roots.scratch(), path)
            .filter(|_| !workspace_roots.contains(path))
    }

    /// Returns the title and status of each background job, in id order.
    pub(super) fn list_jobs(&self) -> Vec<(String, JobStatus)> {
        let jobs = self.workspace.jobs.list_jobs().into_iter();
        jobs.map(|background_job| (background_job.title, background_job.job.get_status())).collect()
    }

    pub(super) fn find_version(&self, path: &Path, id: Option<i64>) -> Result<ChangeRecord> {
        self.workspace.vault.find_version(path, id)
    }

    pub(super) fn plan_restore(&self, version: &ChangeRecord) -> Result<RestorePlan> {
        self.workspace.vault.plan_restore(version)
    }

    pub(super) fn diff_change(&self, change: &PathChange) -> Result<ChangeDiff> {
        self.workspace.vault.diff_change(change)
    }

    /// Sends Airflow no request. Discovery may run fixed queries with trusted programs, such as `docker ps`.
    pub(super) async fn resolve_airflow_target(&self, request: &AfRequest) -> Result<Option<AirflowInstance>> {
        request.resolve_target(&self.workspace.airflow).await
    }

    pub(super) fn find_airflow_interpreter(&self) -> Result<PythonInterpreter> {
        dags::find_airflow_interpreter(&self.workspace.settings)
    }

    /// Returns the lookup, and the package that running it would download.
    pub(super) fn plan_lookup(
        &self,
        symbol: &str,
        package: Option<&str>,
        version: Option<PackageVersion>,
    ) -> Result<(SymbolLookup, Option<String>)> {
        let lookup = SymbolLookup::new(&self.workspace.settings, symbol, package, version)?;
        let pending_download = lookup.pending_download(&self.workspace.settings);
        Ok((lookup, pending_download))
    }

    /// Returns the upgrade request, and the packages that running it would download.
    pub(super) fn plan_upgrade(
        &self,
        package: Option<&str>,
        current_version: Option<PackageVersion>,
        target_version: PackageVersion,
    ) -> Result<(UpgradeRequest, Vec<String>)> {
        let request = UpgradeRequest::new(&self.workspace.settings, package, current_version, target_version)?;
        let pending_downloads = request.pending_downloads(&self.workspace.settings);
        Ok((request, pending_downloads))
    }
}
