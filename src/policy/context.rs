//! The inputs that all decisions of a chat share: the workspace roots, the protected paths and sandbox availability.

use std::path::Path;
use std::sync::Arc;

use super::protected::ProtectedPaths;
use super::repository::SubmoduleCache;
use crate::process::{LazySandboxAvailability, SandboxAvailability};
use crate::settings::{Settings, WorkspaceRoots};
use crate::walk::SizeLimit;

pub struct PolicyContext {
    pub settings: Arc<Settings>,
    pub workspace_roots: WorkspaceRoots,
    pub protected_paths: ProtectedPaths,
    pub submodule_cache: SubmoduleCache,
    /// A command whose known targets exceed this cannot be undone.
    pub storage_limit: SizeLimit,
    sandbox_availability: LazySandboxAvailability,
}

impl PolicyContext {
    pub fn new(
        settings: Arc<Settings>,
        workspace_roots: WorkspaceRoots,
        storage_limit: SizeLimit,
        sandbox_availability: LazySandboxAvailability,
    ) -> Self {
        let (protected_paths, submodule_cache) = (ProtectedPaths::new(&settings.paths), SubmoduleCache::default());
        Self { protected_paths, submodule_cache, settings, workspace_roots, storage_limit, sandbox_availability }
    }

    /// The first call may start a probe process, so call this only when the result is needed.
    pub fn get_sandbox_availability(&self) -> &SandboxAvailability {
        &self.sandbox_availability
    }

    /// Whether a sandbox is available and enabled.
    pub fn has_sandbox(&self) -> bool {
        *self.get_sandbox_availability() == SandboxAvailability::Available
    }

    /// Formats `path` relative to the project or to `~`.
    pub fn display_path(&self, path: &Path) -> String {
        self.settings.paths.display_path(path)
    }
}
