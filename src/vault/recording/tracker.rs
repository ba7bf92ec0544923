//! The in-memory state of each path that a traced command has written. It does no I/O.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::vault::state::{FileStat, PathChange, PathState, UnknownState};

/// One traced system call.
#[derive(Clone, Copy, PartialEq)]
pub struct WriteEvent {
    pub thread_id: u32,
    sequence_number: u64,
}

/// How far the call of a [`WriteEvent`] is known to have come.
#[derive(Clone, Copy)]
pub enum CallProgress {
    Suspended,
    Resumed(Instant),
    /// Its thread has made another call since.
    Returned,
}

/// Identifies a change for as long as the recording lasts.
pub type ChangeKey = u64;

#[derive(Clone)]
pub struct PendingChange {
    key: ChangeKey,
    pub before: PathState,
    /// Set if it proves, by being the same, that the file is still in the state `before`.
    pub trusted_stat: Option<FileStat>,
    pub last_event: WriteEvent,
    /// The identity of the file since `last_event`, if known. Another one means that someone else replaced it.
    pub expected_identity: Option<u64>,
    /// How often the command has opened the file for writing.
    pub open_count: usize,
}

impl PendingChange {
    fn new(key: ChangeKey, before: PathState, trusted_stat: Option<FileStat>, last_event: WriteEvent) -> Self {
        Self { key, before, trusted_stat, last_event, expected_identity: None, open_count: 0 }
    }
}

struct SettledChange {
    key: ChangeKey,
    before: PathState,
    stat: Option<FileStat>,
}

/// A file that is stored and has a pending row, although the command has not written to it yet.
struct PrefetchedFile {
    key: ChangeKey,
    state: PathState,
    stat: FileStat,
    store_time: Instant,
}

#[derive(Default)]
pub struct ChangeTracker {
    prefetched_files: HashMap<PathBuf, PrefetchedFile>,
    /// For each renamed file, the identity of the file that its old path had before the command.
    move_origins: HashMap<PathBuf, u64>,
    pending_changes: HashMap<PathBuf, PendingChange>,
    settled_changes: HashMap<PathBuf, SettledChange>,
    /// What the journal does not have yet.
    unsaved_changes: BTreeMap<ChangeKey, PathChange>,
    /// The destinations of renames whose source is not stored. Undo must not remove the only copy.
    irreversible_paths: HashSet<PathBuf>,
    /// The sequence number and progress of each thread's last call.
    last_calls: HashMap<u32, (u64, CallProgress)>,
    event_count: u64,
    change_count: u64,
}

impl ChangeTracker {
    /// Registers a new suspended call of `thread_id`.
    pub fn add_event(&mut self, thread_id: u32) -> WriteEvent {
        self.event_count += 1;
        self.last_calls.insert(thread_id, (self.event_count, CallProgress::Suspended));
        WriteEvent { thread_id, sequence_number: self.event_count }
    }

    /// Records that the last call of `thread_id` has been allowed to continue.
    pub fn note_resumed(&mut self, thread_id: u32) {
        if let Some((_, progress @ CallProgress::Suspended)) = self.last_calls.get_mut(&thread_id) {
            *progress = CallProgress::Resumed(Instant::now());
        }
    }

    pub fn event_count(&self) -> u64 {
        self.event_count
    }

    pub fn get_progress(&self, event: WriteEvent) -> CallProgress {
        let last_call = self
            .last_calls
            .get(&event.thread_id)
            .filter(|(sequence_number, _)| *sequence_number == event.sequence_number);
        last_call.map_or(CallProgress::Returned, |(_, progress)| *progress)
    }

    /// Adds `event` to the pending change of `path`. Returns `false` if there is none.
    pub fn extend_pending(&mut self, path: &Path, event: WriteEvent) -> bool {
        self.pending_changes
            .get_mut(path)
            .map(|change| (change.last_event, change.expected_identity) = (event, None))
            .is_some()
    }

    /// Counts an open of `path` for writing. `identity` is that of the file, unless the call creates it.
    pub fn count_open(&mut self, path: &Path, identity: Option<u64>) {
        if let Some(change) = self.pending_changes.get_mut(path) {
            (change.open_count, change.expected_identity) = (change.open_count + 1, identity);
        }
    }

    /// Restarts the open count of `path`, which no process has open for writing.
    pub fn reset_open_count(&mut self, path: &Path) {
        if let Some(change) = self.pending_changes.get_mut(path) {
            change.open_count = 0;
        }
    }

    /// Notes a rename, so that undo can pair `source` and `destination` even if the command replaced the file first.
    pub fn note_rename(&mut self, source: &Path, destination: PathBuf) {
        // The command may have the file open under its old name.
        self.count_open(&destination, None);
        let source_identity = || self.pending_changes.get(source)?.before.get_identity();
        if let Some(identity) = self.move_origins.remove(source).or_else(source_identity) {
            self.move_origins.insert(destination.clone(), identity);
        }
        if self.is_unstored(source) {
            self.irreversible_paths.insert(destination);
        }
    }

    /// Whether `path` has a change or is prefetched.
    pub fn is_tracked(&self, path: &Path) -> bool {
        self.is_pending(path) || self.settled_changes.contains_key(path) || self.prefetched_files.contains_key(path)
    }

    /// Gives `path` a pending row with the stored `state`, which holds while the file has this `stat`.
    pub fn add_prefetched(&mut self, path: PathBuf, state: PathState, stat: FileStat) {
        self.change_count += 1;
        let (key, after) = (self.change_count, PathState::Unknown(UnknownState::Pending));
        self.unsaved_changes.insert(key, PathChange { path: path.clone(), before: state.clone(), after });
        self.prefetched_files.insert(path, PrefetchedFile { key, state, stat, store_time: Instant::now() });
    }

    /// Makes the prefetched row of `path` a pending change. Returns `false` unless it is saved and `stat` still matches.
    pub fn adopt_prefetched(&mut self, path: &Path, stat: Option<FileStat>, event: WriteEvent) -> bool {
        let Some((path, file)) = self.prefetched_files.remove_entry(path) else { return false };
        if stat != Some(file.stat) || self.unsaved_changes.contains_key(&file.key) {
            self.discard_prefetched(path, file);
            return false;
        }
        self.pending_changes.insert(path, PendingChange::new(file.key, file.state, stat, event));
        true
    }

    /// Deletes the rows of the prefetched files that have been unused for `max_age`.
    pub fn expire_prefetched(&mut self, max_age: Duration) {
        let expired_files: Vec<_> =
            self.prefetched_files.extract_if(|_, file| file.store_time.elapsed() >= max_age).collect();
        for (path, file) in expired_files {
            self.discard_prefetched(path, file);
        }
    }

    fn discard_prefetched(&mut self, path: PathBuf, file: PrefetchedFile) {
        self.unsaved_changes.insert(file.key, PathChange { path, before: file.state.clone(), after: file.state });
    }

    /// Notes that `path` was still open, with this `identity`, after `event`. Returns the command's open count.
    pub fn note_still_open(&mut self, path: &Path, event: WriteEvent, identity: u64) -> Option<usize> {
        let change = self.pending_changes.get_mut(path).filter(|change| change.last_event == event)?;
        change.expected_identity = Some(identity);
        Some(change.open_count)
    }

    /// Whether `event` is still the last call that affected `path`.
    pub fn is_last_event(&self, path: &Path, event: WriteEvent) -> bool {
        self.pending_changes.get(path).is_some_and(|change| change.last_event == event)
    }

    /// Makes the settled change of `path` pending again. Returns `false` unless it left the path with this `stat`.
    pub fn reopen_change(&mut self, path: &Path, stat: Option<FileStat>, event: WriteEvent) -> bool {
        let Some(SettledChange { key, before, .. }) =
            self.settled_changes.remove(path).filter(|change| change.stat == stat)
        else {
            return false;
        };
        self.insert_pending(path.to_owned(), PendingChange::new(key, before, None, event));
        true
    }

    /// Starts a pending change of `path` from the state `before`.
    pub fn open_change(&mut self, path: PathBuf, before: PathState, trusted_stat: Option<FileStat>, event: WriteEvent) {
        self.change_count += 1;
        self.insert_pending(path, PendingChange::new(self.change_count, before, trusted_stat, event));
    }

    fn insert_pending(&mut self, path: PathBuf, change: PendingChange) {
        let after = PathState::Unknown(UnknownState::Pending);
        self.unsaved_changes
            .insert(change.key, PathChange { path: path.clone(), before: change.before.clone(), after });
        self.pending_changes.insert(path, change);
    }

    /// Forgets a change whose previous state never reached the vault, and whose call is refused.
    pub fn cancel_change(&mut self, path: &Path) {
        if let Some(change) = self.pending_changes.remove(path) {
            self.unsaved_changes.remove(&change.key);
        }
    }

    /// Whether the state that `path` had before the command is not stored, under this name or an earlier one.
    fn is_unstored(&self, path: &Path) -> bool {
        self.irreversible_paths.contains(path)
            || self.pending_changes.get(path).is_some_and(|change| matches!(change.before, PathState::Unstored { .. }))
    }

    /// Records that undo cannot restore everything at or under `path`.
    pub fn add_untraced(&mut self, path: PathBuf) {
        if self.irreversible_paths.insert(path.clone()) {
            self.change_count += 1;
            let (before, after) =
                (PathState::Unstored { size: 0, mtime_ns: 0 }, PathState::Unknown(UnknownState::Untraced));
            self.unsaved_changes.insert(self.change_count, PathChange { path, before, after });
        }
    }

    pub fn list_pending(&self) -> impl Iterator<Item = (&PathBuf, &PendingChange)> {
        self.pending_changes.iter()
    }

    pub fn is_pending(&self, path: &Path) -> bool {
        self.pending_changes.contains_key(path)
    }

    /// Whether `state` differs from the state before the pending change of `path`.
    pub fn differs_from_before(&self, path: &Path, state: &PathState) -> bool {
        self.pending_changes.get(path).is_some_and(|change| change.before != *state)
    }

    pub fn has_unsaved(&self) -> bool {
        !self.unsaved_changes.is_empty()
    }

    /// Whether no change is pending, unsaved or prefetched.
    pub fn is_idle(&self) -> bool {
        self.pending_changes.is_empty() && self.unsaved_changes.is_empty() && self.prefetched_files.is_empty()
    }

    /// Settles the change of `path` with the state `after`, unless the command has written it since `last_event`.
    pub fn settle_change(
        &mut self,
        path: PathBuf,
        last_event: WriteEvent,
        mut after: PathState,
        stat: Option<FileStat>,
    ) {
        if !self.is_last_event(&path, last_event) {
            return;
        }
        let Some(PendingChange { key, before, .. }) = self.pending_changes.remove(&path) else { return };
        if before != after {
            if let (PathState::File(file), Some(origin)) = (&mut after, self.move_origins.get(&path))
                && !file.is_hard_linked
            {
                file.identity = *origin;
            }
            if after.exists() && self.irreversible_paths.contains(&path) {
                after = PathState::Unknown(UnknownState::Untraced);
            }
            self.settled_changes.insert(path.clone(), SettledChange { key, before: before.clone(), stat });
        }
        self.unsaved_changes.insert(key, PathChange { path, before, after });
    }

    /// Removes and returns the changes that the journal does not have yet.
    pub fn take_unsaved(&mut self) -> BTreeMap<ChangeKey, PathChange> {
        std::mem::take(&mut self.unsaved_changes)
    }

    /// Puts back changes that could not be saved, unless they have been updated since.
    pub fn restore_unsaved(&mut self, mut changes: BTreeMap<ChangeKey, PathChange>) {
        changes.append(&mut self.unsaved_changes);
        self.unsaved_changes = changes;
    }

    /// Every path that the command has changed.
    pub fn list_changed_paths(&self) -> impl Iterator<Item = &Path> {
        self.settled_changes.keys().map(PathBuf::as_path)
    }

    /// The regular files that the command created or changed, in order.
    pub fn list_written_files(&self) -> Vec<PathBuf> {
        let files =
            self.settled_changes.iter().filter(|(_, change)| change.stat.is_some_and(|stat| stat.file_type.is_file()));
        let mut paths: Vec<_> = files.map(|(path, _)| path.clone()).collect();
        paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        paths
    }
}
