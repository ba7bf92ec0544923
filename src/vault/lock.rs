//! Advisory file locks between threads and processes. The kernel releases one when its holder exits.

use std::fs::{File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};

pub struct FileLock(File);

impl FileLock {
    /// Blocks until `path` is locked exclusively.
    pub fn acquire_exclusive(path: &Path) -> Result<Self> {
        let file = open_lock_file(path)?;
        file.lock()?;
        Ok(Self(file))
    }

    /// Returns `None` if `path` cannot be locked immediately.
    pub fn try_acquire_exclusive(path: &Path) -> Result<Option<Self>> {
        let file = open_lock_file(path)?;
        Ok(file.try_lock().is_ok().then(|| Self(file)))
    }

    /// Blocks until `path` has no exclusive lock, and takes a shared one.
    pub fn acquire_shared(path: &Path) -> Result<Self> {
        let file = open_lock_file(path)?;
        file.lock_shared()?;
        Ok(Self(file))
    }
}

/// Unlocks explicitly, since a child that another thread is spawning may have inherited the descriptor.
impl Drop for FileLock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

fn open_lock_file(path: &Path) -> Result<File> {
    let file = OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path);
    file.with_context(|| format!("cannot open {}", path.display()))
}
