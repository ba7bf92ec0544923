//! Settles pending changes in the background, as soon as the command has finished writing each file.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::Result;
use rayon::prelude::*;

use super::recorder::{MAX_SYNCHRONOUS_SAVES, WriteRecorder, lock_mutex};
use super::tracker::{CallProgress, PendingChange};
use crate::platform::{has_persistent_writer, is_open_for_writing, is_thread_running, real_path};
use crate::vault::state::{FileStat, PathState, UnknownState};
use crate::vault::store::CommitDurability;

const MIN_INTERVAL: Duration = Duration::from_millis(50);
/// A job that only keeps its log open is checked this seldom.
const MAX_INTERVAL: Duration = Duration::from_millis(400);
const MAX_SYNC_INTERVAL: Duration = Duration::from_secs(1);
/// If Otto is killed, a change to a prefetched file counts as the command's, so their rows are short-lived.
const MAX_PREFETCH_AGE: Duration = Duration::from_secs(1);
/// After this long, an allowed call has returned even if its thread has never slept.
const MAX_CALL_DURATION: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub enum SettlingPass {
    /// During a burst of writes. A sync also flushes the command's own files, and so slows it down.
    Unsynced,
    Synced,
    /// After the command has ended.
    Final,
}

/// What a settling pass found at the path of a pending change.
enum PathObservation {
    /// The file with this identity is still open for writing.
    Open {
        identity: u64,
    },
    Complete {
        after: PathState,
        stat: Option<FileStat>,
        has_other_writer: bool,
    },
}

impl WriteRecorder {
    /// Starts the thread on the command's first write.
    pub fn wake_settling_thread(&self) {
        if !self.is_settling_thread_idle.swap(false, Ordering::SeqCst) {
            return;
        }
        match (&mut *lock_mutex(&self.settling_thread), self.weak_self.upgrade()) {
            (Some(handle), _) => handle.thread().unpark(),
            (handle, Some(recorder)) => {
                *handle = std::thread::Builder::new().spawn(move || recorder.run_settling_loop()).ok()
            }
            (None, None) => {}
        }
    }

    /// Stops the settling thread and waits for it to exit.
    pub fn stop_settling(&self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        let handle = lock_mutex(&self.settling_thread).take();
        if let Some(handle) = handle {
            handle.thread().unpark();
            let _ = handle.join();
        }
    }

    fn run_settling_loop(&self) {
        let (mut interval, mut previous_event_count, mut last_sync_time) = (MIN_INTERVAL, 0, Instant::now());
        while !self.is_stopped.load(Ordering::SeqCst) {
            std::thread::park_timeout(interval);
            if self.is_stopped.load(Ordering::SeqCst) {
                break;
            }
            let event_count = lock_mutex(&self.tracker).event_count();
            let is_burst = std::mem::replace(&mut previous_event_count, event_count) != event_count;
            let mut pass = SettlingPass::Unsynced;
            if !is_burst || last_sync_time.elapsed() >= MAX_SYNC_INTERVAL {
                (pass, last_sync_time) = (SettlingPass::Synced, Instant::now());
            }
            if let Err(error) = self.settle_changes(pass) {
                tracing::warn!("cannot record a command's changes yet: {error:#}");
            }
            if is_burst || lock_mutex(&self.tracker).event_count() != event_count {
                interval = MIN_INTERVAL;
                continue;
            }
            interval = MAX_INTERVAL.min(interval * 2);
            self.remaining_synchronous_saves.store(MAX_SYNCHRONOUS_SAVES, Ordering::Relaxed);
            lock_mutex(&self.journal).release_blob_writer();
            self.is_settling_thread_idle.store(true, Ordering::SeqCst);
            if lock_mutex(&self.tracker).is_idle() && !self.is_stopped.load(Ordering::SeqCst) {
                std::thread::park();
                interval = MIN_INTERVAL;
            }
        }
    }

    /// Settles each change that is complete, or all of them once the command has ended, and syncs the journal.
    pub fn settle_changes(&self, pass: SettlingPass) -> Result<()> {
        let has_command_ended = pass == SettlingPass::Final;
        let candidates: Vec<_> = {
            let tracker = lock_mutex(&self.tracker);
            let pending_changes = tracker.list_pending();
            pending_changes
                .map(|(path, change)| (path.clone(), change.clone(), tracker.get_progress(change.last_event)))
                .collect()
        };
        let directories: HashSet<&Path> = candidates.iter().filter_map(|(path, ..)| path.parent()).collect();
        // Nothing is at a path whose directory has become a symbolic link, whatever lies beyond the link.
        let replaced_directories: HashSet<PathBuf> = directories
            .into_iter()
            .filter(|directory| real_path(directory) != *directory)
            .map(Path::to_owned)
            .collect();
        let inspect_change = |(path, change, progress): (PathBuf, PendingChange, CallProgress)| {
            let event = change.last_event;
            let has_returned = || match progress {
                CallProgress::Suspended => false,
                CallProgress::Resumed(time) => {
                    time.elapsed() > MAX_CALL_DURATION || !is_thread_running(event.thread_id)
                }
                CallProgress::Returned => true,
            };
            if !has_command_ended && !has_returned() {
                return None;
            }
            let is_replaced = path.parent().is_some_and(|directory| replaced_directories.contains(directory));
            let stat = if is_replaced { Ok(None) } else { FileStat::from_path(&path) };
            let observation = self.observe_path(&path, stat, &change, has_command_ended)?;
            Some((path, event, observation))
        };
        // While the command runs, it has the other cores.
        let results: Vec<_> = match has_command_ended {
            true => candidates.into_par_iter().filter_map(inspect_change).collect(),
            false => candidates.into_iter().filter_map(inspect_change).collect(),
        };
        let mut journal = lock_mutex(&self.journal);
        for (path, _, observation) in &results {
            if let PathObservation::Complete { after, .. } = observation
                && self.new_content_budget.try_reserve(path, after)
                && journal.get_blob_writer().and_then(|blob_writer| blob_writer.store_new_content(path)).is_err()
            {
                // The checksum alone detects a conflict.
                journal.release_blob_writer();
            }
        }
        {
            let (mut monitor, mut tracker) = (lock_mutex(&self.sharing_monitor), lock_mutex(&self.tracker));
            monitor.detect_sharing(has_command_ended);
            tracker.expire_prefetched(if has_command_ended { Duration::ZERO } else { MAX_PREFETCH_AGE });
            for (path, event, observation) in results {
                match observation {
                    PathObservation::Open { identity } => {
                        if let Some(open_count) = tracker.note_still_open(&path, event, identity) {
                            monitor.monitor_file(&path, open_count);
                        }
                    }
                    PathObservation::Complete { mut after, stat, has_other_writer } => {
                        if has_other_writer && tracker.is_last_event(&path, event) {
                            monitor.mark_shared(&path);
                        }
                        let is_shared = has_other_writer || after.exists() && monitor.is_shared(&path);
                        if is_shared && tracker.differs_from_before(&path, &after) {
                            after = PathState::Unknown(UnknownState::Shared);
                        }
                        tracker.settle_change(path, event, after, stat);
                    }
                }
            }
            monitor.retain_pending(|path| tracker.is_pending(path));
            if !tracker.has_unsaved() && !journal.has_unsynced_content() {
                return Ok(());
            }
        }
        let is_sync_due = pass != SettlingPass::Unsynced && journal.has_unsynced_content();
        let durability = if is_sync_due { CommitDurability::Synced } else { CommitDurability::Deferred };
        // If the new content does not fit, the second attempt commits the changes without it.
        self.save_changes(&mut journal, durability)
            .or_else(|_| self.save_changes(&mut journal, CommitDurability::Deferred))
    }

    /// Returns `None` if the path changed during the observation, or cannot be read yet.
    fn observe_path(
        &self,
        path: &Path,
        stat: io::Result<Option<FileStat>>,
        change: &PendingChange,
        has_command_ended: bool,
    ) -> Option<PathObservation> {
        let after = PathState::Unknown(UnknownState::Untraced);
        let unreadable_result =
            has_command_ended.then_some(PathObservation::Complete { after, stat: None, has_other_writer: false });
        let Ok(stat) = stat else { return unreadable_result };
        let file_stat = stat.filter(|stat| stat.file_type.is_file());
        let is_replaced =
            change.expected_identity.is_some_and(|identity| stat.is_none_or(|stat| stat.identity != identity));
        if let Some(FileStat { identity, .. }) = file_stat
            && !has_command_ended
            && !is_replaced
            && is_open_for_writing(path) != Some(false)
        {
            return Some(PathObservation::Open { identity });
        }
        let state = match stat {
            None => PathState::Absent,
            Some(_) if stat == change.trusted_stat => change.before.clone(),
            Some(stat) => match self.store.read_state(path, &stat) {
                Ok(state) => state,
                Err(_) => return unreadable_result,
            },
        };
        // The last write may have come between the `stat` and the check for writers.
        if !has_command_ended && file_stat.is_some() && FileStat::from_path(path).ok()? != stat {
            return None;
        }
        let is_unchanged = self.store.are_states_equivalent(path, &change.before, &state);
        let has_other_writer =
            !is_unchanged && (is_replaced || has_command_ended && file_stat.is_some() && has_persistent_writer(path));
        Some(PathObservation::Complete {
            after: if is_unchanged { change.before.clone() } else { state },
            stat,
            has_other_writer,
        })
    }
}
