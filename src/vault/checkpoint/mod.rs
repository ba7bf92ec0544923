//! Checkpoints, for commands whose writes cannot be traced: a scan before the command, and another after it.
//!
//! A scan cannot tell who changed a file, so only the command's known targets count as its work; see `attribution`.
//! The index caches each path's stat and state, so an unchanged file costs one `stat`. It also holds a running
//! command's baseline, so if Otto is killed, the next process finishes the checkpoint.

mod attribution;
mod scope;
mod stat_cache;

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result};
use rayon::prelude::*;
use rusqlite::OptionalExtension;
use serde::{Deserialize, Serialize};

use super::git_state::{GitPath, list_state_paths};
use super::heartbeat::{HeartbeatDeadline, HeartbeatFile};
use super::journal::{ChangeCause, ChangeSet};
use super::links::{self, LinkIndex};
use super::packs::{BlobWriter, NewContentBudget};
use super::scan::is_under_any;
use super::state::{FileStat, PathChange, PathState, to_nanoseconds};
use super::store::{CommitDurability, CorruptIndex, VaultStore, as_path_bytes};
use super::{ChangeOrigin, Vault};
use attribution::ChangeAttributor;
use scope::CheckpointScope;
use stat_cache::{StatCache, StatCacheDiff, StatCacheEntry};

/// Each irreversible path is a mount in the sandbox. Past this many linked files, their working directory is listed.
const MAX_LISTED_LINKS: usize = 256;

/// What a checkpoint covers.
#[derive(Default)]
pub struct CheckpointRequest {
    /// Paths that the command is known to change. They are stored whole.
    pub targets: Vec<PathBuf>,
    /// Stored except for what is generated or too large.
    pub directories: Vec<PathBuf>,
    /// Their references and index are stored.
    pub git_directories: Vec<PathBuf>,
}

pub struct Checkpoint {
    /// Undo could not revert a change to these: they are too large, package environments, or hard-linked to a file outside the
    /// roots.
    pub irreversible_paths: Vec<PathBuf>,
    /// Paths that the sandbox keeps the command from writing, so that a change there is someone else's.
    pub denied_paths: Vec<PathBuf>,
    store: Arc<VaultStore>,
    baseline: CheckpointBaseline,
    heartbeat: HeartbeatFile,
}

/// The state before the command, which is all that finishing a checkpoint requires.
struct CheckpointBaseline {
    id: i64,
    header: CheckpointHeader,
    stat_cache: StatCache,
}

/// A stored format.
#[derive(Serialize, Deserialize)]
struct CheckpointHeader {
    project: OsString,
    origin: ChangeOrigin,
    #[serde(rename = "coverage")]
    scope: CheckpointScope,
    /// The id of the journal's last change when the command began.
    #[serde(rename = "last_change")]
    last_change_id: i64,
    /// The change set with the same command's traced changes, if it has any.
    #[serde(default)]
    #[serde(rename = "traced_act")]
    traced_change_set_id: Option<i64>,
}

fn get_heartbeat_path(store: &VaultStore, checkpoint_id: i64) -> PathBuf {
    store.get_lock_path(&format!("checkpoint-{checkpoint_id}"))
}

impl Vault {
    /// Stores the current state of all that `request` covers.
    pub fn begin_checkpoint(&self, origin: &ChangeOrigin, request: CheckpointRequest) -> Result<Checkpoint> {
        let CheckpointRequest { mut targets, directories, git_directories } = request;
        targets.extend(git_directories.iter().flat_map(|directory| list_state_paths(directory)));
        let try_begin = || {
            let (store, _store_lock) = self.open_store()?;
            let link_index = LinkIndex::for_project(&self.settings.paths);
            for target in &targets {
                let stat = FileStat::from_path(target).ok().flatten().filter(FileStat::is_hard_linked);
                if let Some(stat) = stat.filter(|stat| link_index.find_all_names(target, stat).is_none()) {
                    links::detach_from_other_names(target, &stat)?;
                }
            }
            Checkpoint::capture_baseline(store, origin, CheckpointScope::new(&targets, &directories), None)
        };
        try_begin().context("the files could not be stored first, so the command was not run")
    }
}

impl Checkpoint {
    /// Covers the writes that a daemon makes for a traced command, whose own changes are in `traced_change_set_id`.
    pub(super) fn begin_with_trace(
        store: &Arc<VaultStore>,
        origin: &ChangeOrigin,
        directories: &[PathBuf],
        traced_change_set_id: i64,
    ) -> Result<Self> {
        let _store_lock = store.acquire_shared_lock()?;
        Self::capture_baseline(
            store.clone(),
            origin,
            CheckpointScope::new(&[], directories),
            Some(traced_change_set_id),
        )
    }

    fn capture_baseline(
        store: Arc<VaultStore>,
        origin: &ChangeOrigin,
        mut scope: CheckpointScope,
        traced_change_set_id: Option<i64>,
    ) -> Result<Self> {
        let (now, roots) = (to_nanoseconds(SystemTime::now()), scope.list_roots());
        let last_change_id = store.with_index(|index| {
            Ok(index.query_row("SELECT coalesce(max(id), 0) FROM changes", [], |row| row.get(0))?)
        })?;
        let (stat_cache, scan) = rayon::join(
            || store.with_index(|index| StatCache::from_index(index, &roots, i64::MAX)),
            || scope.scan_before(&store),
        );
        let mut stat_cache = stat_cache?;
        let StatCacheDiff { stale_entries, removed_paths } = stat_cache.diff_entries(&scan.entries);

        let (blob_writer, oversized_paths) =
            (BlobWriter::new(&store)?, scan.oversized_paths.iter().collect::<HashSet<_>>());
        let store_entry = |(path, stat): &(PathBuf, FileStat)| {
            let state = if oversized_paths.contains(path) {
                stat.to_unstored_state()
            } else {
                blob_writer.store_path(path, stat)?
            };
            let digest = stat.compute_trusted_digest(now).filter(|_| state != stat.to_unstored_state());
            Ok((path.into(), StatCacheEntry { digest, state }))
        };
        let new_entries = stale_entries.into_par_iter().map(store_entry).collect::<Result<_>>()?;

        let project = &store.settings.paths.project;
        let header = CheckpointHeader {
            project: project.into(),
            origin: origin.clone(),
            scope,
            last_change_id,
            traced_change_set_id,
        };
        let (id, heartbeat) = blob_writer.commit(CommitDurability::Synced, |index| {
            // Turns are ordered by their change sets, and a background job's turn must not sort by when the job ends.
            store.insert_change_set(
                index,
                &ChangeSet { project, origin, cause: ChangeCause::Command },
                std::iter::empty(),
            )?;
            index.execute("INSERT INTO checkpoints (header) VALUES (?)", [serde_json::to_string(&header)?])?;
            let id = index.last_insert_rowid();
            stat_cache.apply_changes(index, id, &removed_paths, new_entries)?;
            for root in &roots {
                index.execute(
                    "INSERT OR REPLACE INTO roots VALUES (?, ?)",
                    (as_path_bytes(root), store.now_seconds()),
                )?;
            }
            Ok((id, HeartbeatFile::start(get_heartbeat_path(&store, id))?))
        })?;
        let baseline = CheckpointBaseline { id, header, stat_cache };
        let mut linked_files = links::list_externally_linked(&scan.entries);
        if linked_files.len() > MAX_LISTED_LINKS {
            linked_files =
                roots.into_iter().filter(|root| linked_files.iter().any(|path| path.starts_with(root))).collect();
        }
        let environments = baseline.header.scope.list_environments();
        let irreversible_paths = scan.oversized_paths.into_iter().chain(environments).chain(linked_files).collect();
        Ok(Self { irreversible_paths, denied_paths: Vec::new(), store, baseline, heartbeat })
    }

    /// Records what has changed, and returns the files that the command may have created or changed.
    pub fn finish(self) -> Result<Vec<PathBuf>> {
        let changes = self
            .store
            .acquire_shared_lock()
            .and_then(|_store_lock| self.baseline.record_changes(&self.store, &self.denied_paths, None));
        let changes = changes.context("what the command changed could not be recorded")?.into_iter();
        self.heartbeat.remove_file();
        let is_written_file = |change: &PathChange| {
            matches!(change.after, PathState::File(_)) && GitPath::from_path(&change.path).is_none()
        };
        Ok(changes.filter(is_written_file).map(|change| change.path).collect())
    }
}

impl CheckpointBaseline {
    /// Returns the changes that are or may be the command's.
    fn record_changes(
        &self,
        store: &Arc<VaultStore>,
        denied_paths: &[PathBuf],
        deadline: Option<HeartbeatDeadline>,
    ) -> Result<Vec<PathChange>> {
        let CheckpointHeader { project, origin, scope, .. } = &self.header;
        let attribution = ChangeAttributor { scope, denied_paths, deadline };
        let changes = attribution.classify_changes(self.find_changes(store, denied_paths)?);
        let insert_changes = |index: &rusqlite::Transaction| {
            let mut unattributed_id = None;
            for cause in [ChangeCause::Command, ChangeCause::Unattributed, ChangeCause::Unknown] {
                let mut changes = changes
                    .iter()
                    .filter(|(_, change_cause)| *change_cause == cause)
                    .map(|(change, _)| change)
                    .peekable();
                if changes.peek().is_some() {
                    let change_set_id = store.insert_change_set(
                        index,
                        &ChangeSet { project: Path::new(project), origin, cause },
                        changes,
                    )?;
                    unattributed_id = unattributed_id.or((cause == ChangeCause::Unattributed).then_some(change_set_id));
                }
            }
            index.execute("DELETE FROM checkpoints WHERE id = ?", [self.id])?;
            index.execute("DELETE FROM seen WHERE until <= coalesce((SELECT min(id) FROM checkpoints), 9e18)", [])?;
            Ok(unattributed_id)
        };
        let durability = if changes.is_empty() { CommitDurability::Deferred } else { CommitDurability::Synced };
        let record_with_content = || {
            let (blob_writer, budget) = (BlobWriter::new(store)?, NewContentBudget::default());
            for (change, cause) in &changes {
                if *cause != ChangeCause::Unknown && budget.try_reserve(&change.path, &change.after) {
                    blob_writer.store_new_content(&change.path)?;
                }
            }
            blob_writer.commit(durability, insert_changes)
        };
        // If the new content does not fit, its checksum still detects a conflict.
        if let Some(change_set_id) = record_with_content().or_else(|_| store.commit(durability, insert_changes))? {
            store.record_git_preconditions(change_set_id, changes.iter().map(|(change, _)| change.path.as_path()));
        }
        Ok(changes.into_iter().filter(|(_, cause)| *cause != ChangeCause::Unknown).map(|(change, _)| change).collect())
    }

    fn find_changes(&self, store: &VaultStore, denied_paths: &[PathBuf]) -> Result<Vec<PathChange>> {
        let scan = self.header.scope.scan_after(store);
        let StatCacheDiff { mut stale_entries, mut removed_paths } = self.stat_cache.diff_entries(&scan.entries);
        self.header.scope.retain_scanned(&mut stale_entries, &self.stat_cache);
        stale_entries.retain(|(path, stat)| *self.stat_cache.get_state(path) != stat.to_unstored_state());
        let skipped_paths: HashSet<&Path> = scan.skipped_paths.iter().map(PathBuf::as_path).collect();
        removed_paths.retain(|path| {
            !is_under_any(path, &skipped_paths) || FileStat::from_path(path).is_ok_and(|stat| stat.is_none())
        });
        let read_state = |(path, stat): &(PathBuf, FileStat)| {
            (path.clone(), store.read_state(path, stat).unwrap_or(stat.to_unstored_state()))
        };
        let mut states: Vec<_> = stale_entries.into_par_iter().map(read_state).collect();
        states.extend(removed_paths.into_iter().map(|path| (path, PathState::Absent)));

        // Changes that a trace, a tool or another process has recorded meanwhile are not attributed to this command.
        let parameters = (self.header.last_change_id, self.header.traced_change_set_id);
        let concurrent_changes = store.query_valid_records("changes.id > ? OR act = ?", parameters)?.into_iter();
        let concurrent_changes: HashMap<_, _> =
            concurrent_changes.map(|record| (record.change.path, record.change.after)).collect();
        let change = |(path, after): (PathBuf, PathState)| {
            let cached_state = self.stat_cache.get_state(&path);
            let before = concurrent_changes.get(&path).unwrap_or(cached_state);
            let is_change = !matches!(before, PathState::Unknown(_))
                && *cached_state != after
                && !store.are_states_equivalent(&path, before, &after);
            is_change.then(|| PathChange { before: before.clone(), path, after })
        };
        let mut changes: Vec<_> = states.into_iter().filter_map(change).collect();
        changes.extend(
            self.header
                .scope
                .list_lost_directories()
                .filter(|lost_directory| !concurrent_changes.contains_key(&lost_directory.path)),
        );
        if self.header.traced_change_set_id.is_none() {
            changes.extend(self.header.scope.list_changed_environments(store, denied_paths));
        }
        changes.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(changes)
    }
}

impl VaultStore {
    /// Finishes the checkpoints whose Otto process has exited.
    pub fn finish_abandoned_checkpoints(self: &Arc<Self>) -> Result<()> {
        for id in self.list_ids("SELECT id FROM checkpoints")? {
            let Some((heartbeat, deadline)) = HeartbeatFile::claim_abandoned(get_heartbeat_path(self, id))? else {
                continue;
            };
            let sql = "SELECT header FROM checkpoints WHERE id = ?";
            let header: Option<String> =
                self.with_index(|index| Ok(index.query_row(sql, [id], |row| row.get(0)).optional()?))?;
            if let Some(header) = header {
                let header: CheckpointHeader = serde_json::from_str(&header).context(CorruptIndex)?;
                let stat_cache =
                    self.with_index(|index| StatCache::from_index(index, &header.scope.list_roots(), id))?;
                CheckpointBaseline { id, header, stat_cache }.record_changes(self, &[], Some(deadline))?;
            }
            heartbeat.remove_file();
        }
        Ok(())
    }
}
