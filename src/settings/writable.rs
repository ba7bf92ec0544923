//! The directories that sandboxed commands of this process can write, or could earlier.

use std::path::PathBuf;
use std::sync::{Arc, PoisonError, RwLock};

/// Clones share one list. Nothing is removed, since a former working directory keeps what commands wrote to it.
#[derive(Clone, Debug, Default)]
pub struct WritableDirectories(Arc<RwLock<Vec<PathBuf>>>);

impl WritableDirectories {
    /// `directory` must be resolved.
    pub(super) fn insert(&self, directory: PathBuf) {
        let mut directories = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if !directories.contains(&directory) {
            directories.push(directory);
        }
    }

    pub fn to_vec(&self) -> Vec<PathBuf> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
