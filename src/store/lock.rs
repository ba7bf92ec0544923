//! Per-chat file locks, which keep a chat open in at most one process.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::ChatStore;
use crate::settings::file::create_private_directory;

/// An exclusive lock on a chat. The kernel releases it when the process exits.
pub struct ChatLock {
    _file: Option<File>,
}

impl ChatStore {
    /// Locks chat `id`. Fails if another process still holds the lock after `LOCK_TIMEOUT`.
    pub fn lock_chat(&self, id: &str) -> Result<ChatLock> {
        // Long enough for an engine that is shutting down to release the lock.
        const LOCK_TIMEOUT: Duration = Duration::from_secs(1);
        let Some(path) = self.get_lock_path(id) else { return Ok(ChatLock { _file: None }) };
        path.parent().map(create_private_directory).transpose()?;
        let file = File::create(&path).with_context(|| format!("cannot create {}", path.display()))?;
        let start_time = Instant::now();
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            if start_time.elapsed() > LOCK_TIMEOUT {
                bail!("that chat is open in another Otto. Close it there, or go on in a copy: otto --fork {id}");
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(ChatLock { _file: Some(file) })
    }

    /// An empty file named after the chat, which scripts may also pass to `--session`.
    pub fn get_lock_path(&self, id: &str) -> Option<PathBuf> {
        Some(self.path()?.with_file_name("chats").join(id))
    }
}
