//! A locked file that tells other processes that a command is running. After a kill, its mtime is the last time that it
//! was.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::lock::FileLock;
use super::state::{FileStat, to_nanoseconds};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

pub struct HeartbeatFile {
    path: PathBuf,
    _stop_on_drop: mpsc::Sender<()>,
    _lock: FileLock,
}

/// The latest time at which the command of a killed Otto can have been running.
#[derive(Clone, Copy)]
pub struct HeartbeatDeadline(SystemTime);

impl HeartbeatDeadline {
    /// Whether `path` last changed at or before the deadline. For a removed path, the nearest existing ancestor is
    /// checked.
    pub fn covers_path(self, path: &Path) -> bool {
        path.ancestors()
            .find_map(|path| FileStat::from_path(path).ok()?)
            .is_none_or(|stat| stat.ctime_ns <= to_nanoseconds(self.0))
    }
}

impl HeartbeatFile {
    /// Locks `path`, and updates its mtime every `HEARTBEAT_INTERVAL` until the value is dropped.
    pub fn start(path: PathBuf) -> Result<Self> {
        let (lock, file) = (FileLock::acquire_exclusive(&path)?, fs::File::options().write(true).open(&path)?);
        let (stop_sender, stop_receiver) = mpsc::channel();
        std::thread::Builder::new().spawn(move || {
            while stop_receiver.recv_timeout(HEARTBEAT_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let _ = file.set_modified(SystemTime::now());
            }
        })?;
        Ok(Self { path, _stop_on_drop: stop_sender, _lock: lock })
    }

    /// Returns `None` while the Otto that started the heartbeat at `path` is alive.
    pub fn claim_abandoned(path: PathBuf) -> Result<Option<(Self, HeartbeatDeadline)>> {
        let last_heartbeat_time =
            fs::metadata(&path).and_then(|file| file.modified()).unwrap_or(SystemTime::UNIX_EPOCH);
        let heartbeat = FileLock::try_acquire_exclusive(&path)?.map(|lock| Self {
            path,
            _stop_on_drop: mpsc::channel().0,
            _lock: lock,
        });
        Ok(heartbeat.map(|heartbeat| (heartbeat, HeartbeatDeadline(last_heartbeat_time + HEARTBEAT_INTERVAL))))
    }

    /// Stops the heartbeat and removes its file.
    pub fn remove_file(self) {
        // A leftover empty file is harmless.
        let _ = fs::remove_file(&self.path);
    }
}
