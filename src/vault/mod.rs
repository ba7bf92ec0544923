//! Encrypted versions and the trash. The only code that changes or removes a user's file.
//!
//! Content is stored in `packs`, and the `journal` records each path's transitions between states. Versions, the trash
//! and undo are all views of that journal. Otto's own changes are recorded first and then applied, by `disk`. A
//! command's come from a `recording` of its traced writes, or without a trace from a `checkpoint`. Every call here
//! blocks.

mod checkpoint;
mod chunks;
mod cipher;
mod database;
pub mod describe;
mod disk;
pub mod folding;
mod git_state;
mod heartbeat;
mod history;
mod journal;
mod links;
pub mod listing;
mod lock;
mod packs;
mod plan;
mod recording;
mod relocation;
mod repair;
mod scan;
mod staging;
mod state;
mod store;
mod sweep;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use checkpoint::{Checkpoint, CheckpointRequest};
use disk::ChangeStep;
pub use history::{ChangeDiff, HistoryScope};
use journal::ChangeSet;
pub use journal::{ChangeCause, ChangeRecord};
use links::LinkIndex;
use lock::FileLock;
use packs::BlobWriter;
pub use plan::{RestoreConflict, RestoreOutcome, RestorePlan};
pub use recording::{CommandChanges, CommandRecording, UnstoredWrites};
use scan::{MAX_STORED_BYTES, ScanLimits, SizeLimitExceeded, TreeScanner};
pub use scan::{STORAGE_LIMIT, measure_paths};
use state::{FileStat, FileState};
pub use state::{PathChange, PathState, UnknownState};
use store::VaultStore;

use crate::platform::real_path;
use crate::settings::Settings;
use crate::text::format_size;

/// How long versions and the trash last.
pub const RETENTION_DAYS: i64 = 30;

pub struct Vault {
    settings: Arc<Settings>,
    store: Mutex<Option<Arc<VaultStore>>>,
}

/// The turn that a change belongs to. Undo works turn by turn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangeOrigin {
    pub chat: String,
    pub turn: String,
}

impl ChangeOrigin {
    /// A new turn for an action that the user performs directly. Outside a chat, `chat` is empty.
    pub fn for_user_action(chat: &str) -> Self {
        Self { chat: chat.to_owned(), turn: format!("user-{:016x}", fastrand::u64(..)) }
    }
}

impl Vault {
    /// Opens nothing until first needed.
    pub fn new(settings: Arc<Settings>) -> Self {
        Self { settings, store: Mutex::default() }
    }

    /// Returns the store, and a shared lock that blocks sweeps and repairs.
    fn open_store(&self) -> Result<(Arc<VaultStore>, FileLock)> {
        let store = match &mut *self.store.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(store) => store.clone(),
            slot => slot.insert(Arc::new(VaultStore::open(self.settings.clone())?)).clone(),
        };
        // A sweep must not work from an index that a repair has replaced.
        drop(store.acquire_shared_lock()?);
        // A failed sweep, such as on a full disk, is retried next time and must not block a restore.
        store.sweep_if_due().unwrap_or_else(|error| tracing::warn!("cannot sweep the vault: {error:#}"));
        let store_lock = store.acquire_shared_lock()?;
        (store.finish_abandoned_recordings().and_then(|()| store.finish_abandoned_checkpoints()))
            .unwrap_or_else(|error| tracing::warn!("cannot record the changes of a killed command: {error:#}"));
        Ok((store, store_lock))
    }

    /// Creates or replaces the file at a resolved path, with any directories that it needs.
    pub fn write_file(&self, origin: &ChangeOrigin, path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
        self.write_file_with(origin, path, || Ok(content))
    }

    /// Like `write_file`, but calls `content` while holding the path's lock, for a read-modify-write.
    pub fn write_file_with<C: AsRef<[u8]>>(
        &self,
        origin: &ChangeOrigin,
        path: &Path,
        content: impl FnOnce() -> Result<C>,
    ) -> Result<()> {
        let describe_failure = || format!("{} was not changed", self.settings.paths.display_path(path));
        let (store, _store_lock) = self.open_store().with_context(describe_failure)?;
        let _path_lock = store.lock_path(path).with_context(describe_failure)?;
        let stat = FileStat::from_path(path).with_context(describe_failure)?;
        let content = content()?;
        let try_write = || {
            ensure!(stat.is_none_or(|stat| stat.file_type.is_file()), "it is not an ordinary file");
            ensure!(stat.is_none_or(|stat| stat.size <= MAX_STORED_BYTES), SizeLimitExceeded);
            let blob_writer = BlobWriter::new(&store)?;
            let before = stat.map_or(Ok(PathState::Absent), |stat| blob_writer.store_path(path, &stat))?;
            let (blob, size) = blob_writer.store_content(&mut content.as_ref())?;
            let linked_stat = stat.filter(FileStat::is_hard_linked);
            let link_index = LinkIndex::for_project(&self.settings.paths);
            let all_names = linked_stat.and_then(|stat| link_index.find_all_names(path, &stat));
            let after = match stat {
                Some(stat) if linked_stat.is_none() || all_names.is_some() => stat.to_file_state(blob, size),
                _ => {
                    let mode = stat.map_or(0o644, |stat| stat.mode);
                    PathState::File(FileState { blob, size, mode, identity: 0, is_hard_linked: false })
                }
            };
            let mut steps = plan_missing_directories(path.parent().context("it is not a file")?)?;
            if before != after {
                for path in all_names.unwrap_or_else(|| vec![path.to_owned()]) {
                    steps.push(ChangeStep {
                        change: PathChange { path, before: before.clone(), after: after.clone() },
                        stat,
                    });
                }
            }
            self.apply_steps(blob_writer, origin, ChangeCause::Write, steps)
        };
        try_write().with_context(describe_failure)
    }

    /// Creates the directory at the resolved `path`, and any missing parents.
    pub fn create_directory(&self, origin: &ChangeOrigin, path: &Path) -> Result<()> {
        let (store, _store_lock) = self.open_store()?;
        self.apply_steps(BlobWriter::new(&store)?, origin, ChangeCause::Write, plan_missing_directories(path)?)
    }

    /// Moves a file, link or directory to the trash.
    pub fn delete_path(&self, origin: &ChangeOrigin, path: &Path) -> Result<()> {
        self.move_to_trash(origin, ChangeCause::Delete, path)
    }

    /// Like `delete_path`, but undo does not revert it; only an explicit restore does.
    pub fn discard_path(&self, origin: &ChangeOrigin, path: &Path) -> Result<()> {
        self.move_to_trash(origin, ChangeCause::Discard, path)
    }

    fn move_to_trash(&self, origin: &ChangeOrigin, cause: ChangeCause, path: &Path) -> Result<()> {
        let (store, _store_lock) = self.open_store()?;
        ensure_resolved(path.parent().context("/ cannot be deleted")?)?;
        let scan = TreeScanner::new(&self.settings.paths, ScanLimits::TARGET).scan_tree(path);
        ensure!(scan.oversized_paths.is_empty(), SizeLimitExceeded);
        let blob_writer = BlobWriter::new(&store)?;
        let step = |(path, stat): (PathBuf, FileStat)| {
            let change = PathChange { before: blob_writer.store_path(&path, &stat)?, after: PathState::Absent, path };
            Ok(ChangeStep { change, stat: Some(stat) })
        };
        let steps: Vec<_> = scan.entries.into_par_iter().map(step).collect::<Result<_>>()?;
        let unreadable_steps = steps.iter().filter(|step| matches!(step.change.before, PathState::Unstored { .. }));
        if let Some(unsupported_path) = unreadable_steps.map(|step| &step.change.path).chain(&scan.skipped_paths).next()
        {
            bail!(
                "{} is unreadable or not a regular file, so it cannot be moved to the trash",
                self.settings.paths.display_path(unsupported_path)
            );
        }
        ensure!(!steps.is_empty(), "it does not exist");
        self.apply_steps(blob_writer, origin, cause, steps)
    }

    /// Deletes history older than `days` in every project. Returns the bytes that this freed.
    pub fn prune_history(&self, days: u16) -> Result<u64> {
        let (store, store_lock) = self.open_store()?;
        drop(store_lock);
        store.prune_history(days)
    }

    /// Checks the whole index, and returns a summary line for `otto doctor`.
    pub fn check_health(&self) -> Result<String> {
        let (store, _store_lock) = self.open_store()?;
        store.check_index()?;
        let (size, paths) = (format_size(store.get_used_bytes()?.unsigned_abs()), &self.settings.paths);
        Ok(format!(
            "{size} in {}, with its key in {}",
            paths.display_path(&store.directory),
            paths.display_path(&paths.keys)
        ))
    }

    fn apply_steps(
        &self,
        blob_writer: BlobWriter,
        origin: &ChangeOrigin,
        cause: ChangeCause,
        steps: Vec<ChangeStep>,
    ) -> Result<()> {
        if steps.is_empty() {
            return Ok(());
        }
        let change_set = ChangeSet { project: &self.settings.paths.project, origin, cause };
        let (_, mut failures) = disk::apply_steps(&blob_writer, &change_set, steps)?;
        // The shallowest failure of a creation explains the others, and the deepest of a removal does.
        if cause == ChangeCause::Write {
            return failures.pop_first().map_or(Ok(()), |(_, error)| Err(error));
        }
        failures.pop_last().map_or(Ok(()), |(path, error)| Err(error.context(self.settings.paths.display_path(&path))))
    }
}

/// Resolves the symlinks in the parent of the absolute `path`. Unlike `real_path`, it does not follow the last
/// component.
pub fn resolve_parent(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(directory), Some(name)) => real_path(directory).join(name),
        _ => real_path(path),
    }
}

/// Fails if a component has become a symlink since the call was authorized, since it could point anywhere.
fn ensure_resolved(directory: &Path) -> Result<()> {
    ensure!(
        real_path(directory) == directory,
        "{} now resolves to another path through a symbolic link",
        directory.display()
    );
    Ok(())
}

fn plan_missing_directories(directory: &Path) -> Result<Vec<ChangeStep>> {
    ensure_resolved(directory)?;
    let mut steps = Vec::new();
    for path in directory.ancestors() {
        if let Some(stat) = FileStat::from_path(path)? {
            ensure!(stat.file_type.is_dir(), "{} is a file, not a directory", path.display());
            break;
        }
        steps.push(ChangeStep { change: PathChange::new_directory(path), stat: None });
    }
    Ok(steps)
}
