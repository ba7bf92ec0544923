//! Handles each traced call while its thread is suspended: stores what the call is about to replace.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, ensure};
use rayon::prelude::*;

use super::journal_writer::JournalWriter;
use super::prefetch::Prefetcher;
use super::settling::SettlingPass;
use super::sharing::SharingMonitor;
use super::tracker::{ChangeTracker, WriteEvent};
use super::{CommandChanges, UnstoredWrites};
use crate::platform::{WriteObserver, WriteOperation, has_persistent_writer, is_open_for_writing};
use crate::vault::ChangeOrigin;
use crate::vault::checkpoint::Checkpoint;
use crate::vault::database::DatabaseFile;
use crate::vault::git_state::GitPath;
use crate::vault::links::{self, LinkIndex};
use crate::vault::packs::{BlobWriter, NewContentBudget};
use crate::vault::scan::{MAX_STORED_BYTES, ScanLimits, SizeLimitExceeded, TreeScanner};
use crate::vault::state::{FileStat, PathState, to_nanoseconds};
use crate::vault::store::{CommitDurability, VaultStore};
use crate::walk;

/// How many calls of a burst wait for the disk. The rest are synced together, within a second.
pub const MAX_SYNCHRONOUS_SAVES: u32 = 8;
const MAX_PROBLEM_COUNT: usize = 5;

pub struct WriteRecorder {
    pub store: Arc<VaultStore>,
    origin: ChangeOrigin,
    working_directories: Vec<PathBuf>,
    roots: Vec<PathBuf>,
    unstored_writes: UnstoredWrites,
    /// To take several locks, take `journal`, then `sharing_monitor`, then `tracker`.
    pub journal: Mutex<JournalWriter>,
    pub sharing_monitor: Mutex<SharingMonitor>,
    pub tracker: Mutex<ChangeTracker>,
    pub new_content_budget: NewContentBudget,
    pub remaining_synchronous_saves: AtomicU32,
    stored_bytes: AtomicU64,
    prefetcher: Mutex<Prefetcher>,
    /// Built on first need, and dropped when the command creates or moves a name.
    link_index: Mutex<Option<LinkIndex>>,
    container_checkpoint: Mutex<Option<Result<Checkpoint>>>,
    problems: Mutex<Vec<String>>,
    pub settling_thread: Mutex<Option<JoinHandle<()>>>,
    pub is_settling_thread_idle: AtomicBool,
    pub is_stopped: AtomicBool,
    pub weak_self: Weak<Self>,
}

/// Locks `mutex`, ignoring poisoning.
pub fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl WriteObserver for WriteRecorder {
    fn allow_write(&self, thread_id: u32, operation: WriteOperation) -> bool {
        let event = lock_mutex(&self.tracker).add_event(thread_id);
        let is_unreadable = operation == WriteOperation::Unreadable;
        let Err(error) = self.record_operation(event, operation) else { return true };
        let is_allowed = match self.unstored_writes {
            UnstoredWrites::Refuse => false,
            UnstoredWrites::AllowOversized => is_unreadable,
            UnstoredWrites::AllowAll => true,
        };
        if is_allowed {
            self.report_untraced(&error);
        } else {
            self.report_problem(format!("Blocked a write that could not have been undone: {error:#}."));
        }
        is_allowed
    }

    fn note_resumed(&self, thread_id: u32) {
        lock_mutex(&self.tracker).note_resumed(thread_id);
    }
}

impl WriteRecorder {
    /// Creates a recorder for the writes under `working_directories` and `extra_roots`.
    pub fn start(
        store: Arc<VaultStore>,
        origin: &ChangeOrigin,
        working_directories: &[PathBuf],
        extra_roots: &[PathBuf],
        unstored_writes: UnstoredWrites,
    ) -> Result<Arc<Self>> {
        let journal = JournalWriter::new(store.clone(), origin)?;
        Ok(Arc::new_cyclic(|weak_self| Self {
            store,
            origin: origin.clone(),
            working_directories: working_directories.to_vec(),
            roots: [working_directories, extra_roots].concat(),
            unstored_writes,
            journal: journal.into(),
            sharing_monitor: Mutex::default(),
            tracker: Mutex::default(),
            new_content_budget: NewContentBudget::default(),
            remaining_synchronous_saves: MAX_SYNCHRONOUS_SAVES.into(),
            stored_bytes: AtomicU64::default(),
            prefetcher: Mutex::default(),
            link_index: Mutex::default(),
            container_checkpoint: Mutex::default(),
            problems: Mutex::default(),
            settling_thread: Mutex::default(),
            is_settling_thread_idle: true.into(),
            is_stopped: false.into(),
            weak_self: weak_self.clone(),
        }))
    }

    /// Settles every change and closes the journal. The command must have ended.
    pub fn finish(&self) -> Result<CommandChanges> {
        self.stop_settling();
        self.settle_changes(SettlingPass::Final)?;
        let mut journal = lock_mutex(&self.journal);
        journal.close()?;
        self.store.record_git_preconditions(journal.change_set_id(), lock_mutex(&self.tracker).list_changed_paths());
        let mut written_files = lock_mutex(&self.tracker).list_written_files();
        written_files.retain(|path| GitPath::from_path(path).is_none());
        if let Some(Ok(checkpoint)) = lock_mutex(&self.container_checkpoint).take() {
            written_files.extend(checkpoint.finish()?);
        }
        Ok(CommandChanges { written_files, problems: std::mem::take(&mut lock_mutex(&self.problems)) })
    }

    fn report_problem(&self, problem: String) {
        let mut problems = lock_mutex(&self.problems);
        if problems.len() < MAX_PROBLEM_COUNT && !problems.contains(&problem) {
            problems.push(problem);
        }
    }

    fn report_untraced(&self, error: &anyhow::Error) {
        self.report_problem(format!("Undo may not cover all of this command: {error:#}."));
        lock_mutex(&self.tracker).add_untraced(self.store.settings.paths.project.clone());
    }

    fn is_recorded(&self, path: &Path) -> bool {
        let paths = &self.store.settings.paths;
        let mut relative_paths = self.roots.iter().filter_map(|root| path.strip_prefix(root).ok());
        relative_paths.any(|relative_path| !walk::is_in_python_cache(relative_path))
            && ![&paths.data, &paths.keys, &paths.cache].iter().any(|directory| path.starts_with(directory))
    }

    fn record_operation(&self, event: WriteEvent, operation: WriteOperation) -> Result<()> {
        match operation {
            WriteOperation::Unreadable => {
                Err(anyhow!("process {} does not let Otto trace its writes", event.thread_id))
            }
            WriteOperation::ConnectToContainerEngine => {
                self.start_container_checkpoint();
                Ok(())
            }
            WriteOperation::Rename { source, destination, is_exchange } => {
                self.record_rename(event, &source, &destination)?;
                if is_exchange { self.record_rename(event, &destination, &source) } else { Ok(()) }
            }
            WriteOperation::Modify(ref path)
            | WriteOperation::SetMode { ref path, .. }
            | WriteOperation::Create(ref path)
            | WriteOperation::Link(ref path)
            | WriteOperation::Remove(ref path) => {
                if self.is_recorded(path) {
                    self.record_path_operation(event, path, &operation)
                } else {
                    Ok(())
                }
            }
        }
    }

    fn record_path_operation(&self, event: WriteEvent, path: &Path, operation: &WriteOperation) -> Result<()> {
        let stat = FileStat::from_path(path).with_context(|| format!("cannot stat {}", path.display()))?;
        let mut targets = vec![(path.to_owned(), stat)];
        match (operation, stat) {
            // These fail or change nothing. If a concurrent call of the command alters that, its change is pending.
            (WriteOperation::Create(_) | WriteOperation::Link(_), Some(_))
            | (WriteOperation::Remove(_) | WriteOperation::SetMode { .. }, None) => {
                lock_mutex(&self.tracker).extend_pending(path, event);
                return Ok(());
            }
            (WriteOperation::SetMode { mode, .. }, Some(stat)) if *mode == Some(stat.mode) => return Ok(()),
            (WriteOperation::Link(_), None) => *lock_mutex(&self.link_index) = None,
            (WriteOperation::Modify(_) | WriteOperation::SetMode { .. }, Some(stat)) if stat.is_hard_linked() => {
                match self.find_all_names(path, &stat) {
                    Some(names) => targets = names.into_iter().map(|name| (name, Some(stat))).collect(),
                    None => {
                        links::detach_from_other_names(path, &stat)?;
                        targets[0].1 = FileStat::from_path(path)?;
                    }
                }
            }
            _ => {}
        }
        if !matches!(operation, WriteOperation::Modify(_)) {
            self.track_paths(event, targets)?;
            // Either may give the path a file that the command has open.
            if matches!(operation, WriteOperation::Create(_) | WriteOperation::Link(_)) {
                lock_mutex(&self.tracker).count_open(path, None);
            }
            return Ok(());
        }
        let identity = targets[0].1.map(|stat| stat.identity);
        // The command has no name of the file open unless that name's change is pending.
        let is_pending = targets.iter().any(|(name, _)| lock_mutex(&self.tracker).is_pending(name));
        if is_pending && is_open_for_writing(path) == Some(false) {
            lock_mutex(&self.tracker).reset_open_count(path);
        } else if !is_pending && identity.is_some() && has_persistent_writer(path) {
            lock_mutex(&self.sharing_monitor).mark_shared(path);
        }
        self.track_paths(event, targets)?;
        let mut monitor = lock_mutex(&self.sharing_monitor);
        monitor.count_open(path);
        lock_mutex(&self.tracker).count_open(path, identity);
        Ok(())
    }

    fn find_all_names(&self, path: &Path, stat: &FileStat) -> Option<Vec<PathBuf>> {
        let mut link_index = lock_mutex(&self.link_index);
        let create_index = || LinkIndex::new(&self.store.settings.paths, &self.working_directories);
        link_index.get_or_insert_with(create_index).find_all_names(path, stat)
    }

    /// Renaming a directory changes every path below both of its names.
    fn record_rename(&self, event: WriteEvent, source: &Path, destination: &Path) -> Result<()> {
        if !self.is_recorded(source) && !self.is_recorded(destination) {
            return Ok(());
        }
        *lock_mutex(&self.link_index) = None;
        let scan = TreeScanner::new(&self.store.settings.paths, ScanLimits::TARGET).scan_tree(source);
        if !scan.oversized_paths.is_empty() {
            let source_name = self.store.settings.paths.display_path(source);
            let error = anyhow!(SizeLimitExceeded).context(format!("cannot store {source_name}"));
            ensure!(self.unstored_writes != UnstoredWrites::Refuse, error);
            self.report_untraced(&error);
            return Ok(());
        }
        let get_new_path =
            |path: &Path| destination.iter().chain(path.iter().skip(source.iter().count())).collect::<PathBuf>();
        let mut targets = Vec::new();
        for (path, stat) in &scan.entries {
            let new_path = get_new_path(path);
            targets
                .extend([(path.clone(), Some(*stat)), (new_path.clone(), FileStat::from_canonical_path(&new_path)?)]);
        }
        // A FIFO or an unreadable directory is not among what the scan found, and still replaces its destination.
        if scan.entries.is_empty() {
            targets.push((destination.to_owned(), FileStat::from_canonical_path(destination)?));
        }
        targets.retain(|(path, _)| self.is_recorded(path));
        targets.dedup_by(|a, b| a.0 == b.0);
        self.track_paths(event, targets)?;
        let mut tracker = lock_mutex(&self.tracker);
        for (path, _) in &scan.entries {
            tracker.note_rename(path, get_new_path(path));
        }
        Ok(())
    }

    /// Gives each of `targets` a pending change, and saves the previous states before returning.
    fn track_paths(&self, event: WriteEvent, mut targets: Vec<(PathBuf, Option<FileStat>)>) -> Result<()> {
        {
            let mut tracker = lock_mutex(&self.tracker);
            let is_supported =
                |stat: &FileStat| stat.file_type.is_file() || stat.file_type.is_dir() || stat.file_type.is_symlink();
            targets
                .retain(|(path, stat)| !tracker.extend_pending(path, event) && stat.as_ref().is_none_or(is_supported));
        }
        if targets.is_empty() {
            return Ok(());
        }
        let existing_files = targets.iter().filter(|(_, stat)| stat.is_some_and(|stat| stat.file_type.is_file()));
        let databases: Vec<_> = existing_files.filter_map(|(path, _)| DatabaseFile::from_path(path)).collect();
        {
            let mut monitor = lock_mutex(&self.sharing_monitor);
            for database in databases {
                monitor.monitor_database(database);
            }
            let mut tracker = lock_mutex(&self.tracker);
            targets.retain(|(path, stat)| {
                !tracker.reopen_change(path, *stat, event) && !tracker.adopt_prefetched(path, *stat, event)
            });
        }
        let result = self.open_changes(event, targets);
        self.wake_settling_thread();
        result
    }

    fn open_changes(&self, event: WriteEvent, targets: Vec<(PathBuf, Option<FileStat>)>) -> Result<()> {
        let is_synchronous = self.remaining_synchronous_saves.load(Ordering::Relaxed) > 0;
        if is_synchronous {
            self.remaining_synchronous_saves.fetch_sub(1, Ordering::Relaxed);
        }
        if targets.iter().all(|(_, stat)| stat.is_none()) {
            let mut tracker = lock_mutex(&self.tracker);
            for (path, _) in targets {
                tracker.open_change(path, PathState::Absent, None, event);
            }
            drop(tracker);
            // Creating a file destroys nothing, so its record may follow later.
            if is_synchronous
                && let Err(error) = self.save_changes(&mut lock_mutex(&self.journal), CommitDurability::Deferred)
            {
                tracing::warn!("cannot record a new file yet: {error:#}");
            }
            return Ok(());
        }
        let (mut journal, now) = (lock_mutex(&self.journal), to_nanoseconds(SystemTime::now()));
        if let ([(path, _)], false) = (&targets[..], is_synchronous)
            && lock_mutex(&self.prefetcher).prefetch_siblings(path, journal.get_blob_writer()?, &self.tracker).is_err()
        {
            journal.release_blob_writer();
        }
        let blob_writer = journal.get_blob_writer()?;
        let store_target_state = |(path, stat): &(PathBuf, Option<FileStat>)| {
            stat.map_or(Ok(PathState::Absent), |stat| self.store_previous_state(blob_writer, path, &stat))
        };
        let states = targets.par_iter().map(store_target_state).collect::<Result<Vec<_>>>();
        let states = states.inspect_err(|_| {
            journal.release_blob_writer();
            lock_mutex(&self.tracker).expire_prefetched(Duration::ZERO);
        })?;
        let mut tracker = lock_mutex(&self.tracker);
        for ((path, stat), before) in targets.iter().zip(states) {
            tracker.open_change(
                path.clone(),
                before,
                stat.filter(|stat| stat.compute_trusted_digest(now).is_some()),
                event,
            );
        }
        drop(tracker);
        let result = self.save_changes(
            &mut journal,
            if is_synchronous { CommitDurability::Synced } else { CommitDurability::Deferred },
        );
        if result.is_err() {
            let mut tracker = lock_mutex(&self.tracker);
            for (path, _) in &targets {
                tracker.cancel_change(path);
            }
        }
        result.with_context(|| format!("cannot store {}", self.store.settings.paths.display_path(&targets[0].0)))
    }

    fn store_previous_state(&self, blob_writer: &BlobWriter, path: &Path, stat: &FileStat) -> Result<PathState> {
        let is_required = self.unstored_writes == UnstoredWrites::Refuse;
        let describe_failure = || format!("cannot store {}", self.store.settings.paths.display_path(path));
        // Past the limit of one deletion, an approved command would otherwise fill the vault and then be blocked.
        let is_oversized = stat.size > MAX_STORED_BYTES
            || !is_required && self.stored_bytes.fetch_add(stat.size, Ordering::Relaxed) > MAX_STORED_BYTES;
        if is_oversized && stat.file_type.is_file() {
            return if is_required {
                Err(SizeLimitExceeded).with_context(describe_failure)
            } else {
                Ok(stat.to_unstored_state())
            };
        }
        let state = blob_writer.store_path(path, stat)?;
        ensure!(
            !is_required || state != stat.to_unstored_state(),
            anyhow!("it is not readable").context(describe_failure())
        );
        Ok(state)
    }

    /// Writes the tracker's unsaved changes to `journal`. On an error they remain unsaved.
    pub fn save_changes(&self, journal: &mut JournalWriter, durability: CommitDurability) -> Result<()> {
        let changes = lock_mutex(&self.tracker).take_unsaved();
        journal.save_changes(&changes, durability).inspect_err(|_| {
            let mut tracker = lock_mutex(&self.tracker);
            tracker.restore_unsaved(changes);
            // Their content may have been discarded with the failed commit.
            tracker.expire_prefetched(Duration::ZERO);
        })
    }

    /// The daemon writes on the command's behalf, so only a scan can find those changes.
    fn start_container_checkpoint(&self) {
        let mut checkpoint = lock_mutex(&self.container_checkpoint);
        if checkpoint.is_none() {
            let act_id = lock_mutex(&self.journal).change_set_id();
            let result = Checkpoint::begin_with_trace(&self.store, &self.origin, &self.working_directories, act_id);
            if let Err(error) = checkpoint.insert(result) {
                self.report_untraced(error);
            }
        }
    }
}
