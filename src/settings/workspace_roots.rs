//! A chat's workspace roots: the directories that tools may modify.

use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};

use anyhow::{Context, Result, ensure};

use super::scratch::ScratchDirectory;
use super::{Settings, WritableDirectories};
use crate::platform::real_path;

/// The project, the chat's scratch directory and those that the user added. Clones share one list.
#[derive(Clone, Debug)]
pub struct WorkspaceRoots {
    project: Option<PathBuf>,
    scratch: Arc<ScratchDirectory>,
    added_roots: Arc<RwLock<Vec<PathBuf>>>,
    writable_directories: WritableDirectories,
}

impl WorkspaceRoots {
    /// Creates the scratch directory, and adds the project and each `--add-dir`.
    pub fn new(settings: &Settings) -> Result<Self> {
        let temp_directory =
            real_path(&settings.env.get_path("TMPDIR").filter(|path| path.is_dir()).unwrap_or_else(|| "/tmp".into()));
        let scratch = ScratchDirectory::new_in(&temp_directory).with_context(|| {
            format!("cannot make a scratch directory in {}. Set TMPDIR to another", temp_directory.display())
        })?;
        let workspace_roots = Self {
            project: settings.paths.has_project.then(|| settings.paths.project.clone()),
            scratch: Arc::new(scratch),
            added_roots: Arc::default(),
            writable_directories: settings.writable_directories.clone(),
        };
        workspace_roots.writable_directories.insert(workspace_roots.scratch().to_owned());
        for directory in &settings.flags.add_dir {
            workspace_roots.add_root(&settings.paths.cwd.join(directory))?;
        }
        Ok(workspace_roots)
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// The roots that the user added.
    pub fn list_added_roots(&self) -> Vec<PathBuf> {
        self.added_roots.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The roots that hold the user's files: all but the scratch directory.
    pub fn list_user_roots(&self) -> Vec<PathBuf> {
        self.project.iter().cloned().chain(self.list_added_roots()).collect()
    }

    /// The user's roots, then the scratch directory.
    pub fn list_all_roots(&self) -> Vec<PathBuf> {
        self.list_user_roots().into_iter().chain([self.scratch().to_owned()]).collect()
    }

    /// Whether `path`, which must be resolved, is under a root.
    pub fn contains(&self, path: &Path) -> bool {
        self.list_all_roots().iter().any(|directory| path.starts_with(directory))
    }

    /// Resolves `directory` and adds it. Fails if it is not a directory.
    pub fn add_root(&self, directory: &Path) -> Result<()> {
        let directory = real_path(directory);
        ensure!(directory.is_dir(), "{} is not a directory. Check the path, or create it first", directory.display());
        if !self.list_all_roots().contains(&directory) {
            self.writable_directories.insert(directory.clone());
            self.added_roots.write().unwrap_or_else(PoisonError::into_inner).push(directory);
        }
        Ok(())
    }

    /// Fails if `directory` is not a root that the user added.
    pub fn remove_root(&self, directory: &Path) -> Result<()> {
        let directory = real_path(directory);
        ensure!(
            self.list_added_roots().contains(&directory),
            "{} is not an added directory. /locations lists them",
            directory.display()
        );
        self.added_roots.write().unwrap_or_else(PoisonError::into_inner).retain(|added_root| *added_root != directory);
        Ok(())
    }
}
