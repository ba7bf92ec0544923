//! Undo, redo and restore. Each is first a plan that the user can review, and is checked again when it is applied.

mod apply;
mod directories;
mod reversal;
mod units;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::Vault;
use super::database::DatabaseFile;
use super::history::{HistoryScope, UNDOABLE_CONDITION, merge_records};
use super::journal::ChangeRecord;
use super::state::{FileStat, PathChange, PathState};
use super::store::{VaultStore, as_path_bytes, get_descendant_range};
pub use apply::RestoreOutcome;
use units::AtomicUnit;

const CHANGED_SINCE_REASON: &str = "someone has changed it since";

#[derive(Clone, Debug, Default)]
pub struct RestorePlan {
    /// From each path's current state to its restored state, sorted by path.
    pub changes: Vec<PathChange>,
    /// The paths that will not be changed, with the reasons.
    pub conflicts: Vec<RestoreConflict>,
    /// Reversals of changes that may not be Otto's. They are skipped, and the turn remains the next to undo, until
    /// [`Vault::select_unattributed`] decides on them.
    pub unattributed: Vec<PathChange>,
    purpose: PlanPurpose,
    /// `changes` and `conflicts` before directories were considered.
    requested_changes: Vec<PathChange>,
    file_conflicts: Vec<RestoreConflict>,
    units: Vec<AtomicUnit>,
    /// What each git index staged when the plan was made.
    index_digests: HashMap<PathBuf, blake3::Hash>,
    /// Whether a conflict is temporary, so that the turn remains the next to undo.
    is_retryable: bool,
    /// How many unattributed changes the user chose to keep.
    kept_count: usize,
}

#[derive(Clone, Debug, Default)]
enum PlanPurpose {
    #[default]
    Restore,
    Undo {
        change_set_ids: Vec<i64>,
    },
    Redo {
        undo_id: i64,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct RestoreConflict {
    pub path: PathBuf,
    pub reason: String,
}

impl Vault {
    /// Plans reverting the last turn in `scope` that has undoable changes. `None` if there is no such turn.
    pub fn plan_undo(&self, scope: HistoryScope) -> Result<Option<RestorePlan>> {
        let (store, _store_lock) = self.open_store()?;
        for (_, turn) in self.list_latest_change_sets(&store, scope, UNDOABLE_CONDITION)? {
            let records = store.query_records(&format!("turn = ? AND {UNDOABLE_CONDITION}"), [turn])?;
            if !merge_records(&records).is_empty() {
                return plan_undo(&store, &records).map(Some);
            }
        }
        Ok(None)
    }

    /// Plans reverting all of `turns` together.
    pub fn plan_rewind(&self, turns: &[String]) -> Result<RestorePlan> {
        let (store, _store_lock) = self.open_store()?;
        let condition = format!("turn IN (SELECT value FROM json_each(?)) AND {UNDOABLE_CONDITION}");
        plan_undo(&store, &store.query_records(&condition, [serde_json::to_string(turns)?])?)
    }

    /// Plans reverting the last undo in `scope`. `None` if there is none.
    pub fn plan_redo(&self, scope: HistoryScope) -> Result<Option<RestorePlan>> {
        let (store, _store_lock) = self.open_store()?;
        let undo_change_sets = self.list_latest_change_sets(&store, scope, "cause = 'undo' AND undone_by IS NULL")?;
        let Some((undo_id, _)) = undo_change_sets.into_iter().next() else { return Ok(None) };
        reversal::plan_reversal(&store, &store.query_records("act = ?", [undo_id])?, PlanPurpose::Redo { undo_id })
            .map(Some)
    }

    /// Plans restoring the state before `version`: a removed directory with its content, a database with its logs.
    pub fn plan_restore(&self, version: &ChangeRecord) -> Result<RestorePlan> {
        let (store, _store_lock) = self.open_store()?;
        let PathChange { path, before, after } = &version.change;
        let mut states = BTreeMap::new();
        if let Some(database) = DatabaseFile::from_path(path).filter(|_| !before.is_directory()) {
            for path in database.list_paths() {
                let records =
                    store.query_records("+act = ? AND path = ?", (version.change_set_id, as_path_bytes(&path)))?;
                match records.into_iter().next() {
                    Some(record) => states.insert(path, record.change.before),
                    None if path == database.main_path() => None,
                    None => states.insert(path, PathState::Absent),
                };
            }
        } else if !after.is_directory() {
            let (range_start, range_end) = get_descendant_range(path);
            let records = store
                .query_records("act = ? AND path >= ? AND path < ?", (version.change_set_id, range_start, range_end))?;
            states.extend(records.into_iter().map(|ChangeRecord { change, .. }| (change.path, change.before)));
        }
        states.insert(path.clone(), before.clone());
        let create_change = |(path, after): (PathBuf, PathState)| {
            Ok(PathChange { before: store.read_current_state(&path)?, after, path })
        };
        let mut plan = RestorePlan {
            requested_changes: states.into_par_iter().map(create_change).collect::<Result<_>>()?,
            ..RestorePlan::default()
        };
        plan.enforce_database_units();
        plan.resolve_directories(&store)
    }

    /// Adds the unattributed changes at `paths` to `plan`, each with the rest of its database or git state. The others
    /// are kept permanently.
    pub fn select_unattributed(&self, mut plan: RestorePlan, paths: &HashSet<PathBuf>) -> Result<RestorePlan> {
        let (store, _store_lock) = self.open_store()?;
        let selected_units =
            plan.units.iter().filter(|unit| unit.iter_inseparable_paths().any(|path| paths.contains(path)));
        let unit_paths: HashSet<_> = selected_units.flat_map(AtomicUnit::iter_inseparable_paths).collect();
        let is_selected = |change: &PathChange| paths.contains(&change.path) || unit_paths.contains(&change.path);
        plan.requested_changes.extend(plan.unattributed.extract_if(.., |change| is_selected(change)));
        plan.kept_count = std::mem::take(&mut plan.unattributed).len();
        plan.resolve_directories(&store)
    }

    /// The id of each turn's last change set, with that turn, newest first. A scan's changes are recorded when its
    /// command ends, which for a background job does not reflect the order of the turns.
    fn list_latest_change_sets(
        &self,
        store: &VaultStore,
        scope: HistoryScope,
        condition: &str,
    ) -> Result<Vec<(i64, String)>> {
        let (scope_condition, parameter) = self.get_scope_condition(scope);
        let sql = format!(
            "SELECT coalesce(max(id) FILTER (WHERE cause != 'unattributed'), max(id)), turn FROM acts
             WHERE {scope_condition} AND time > ? AND {condition} GROUP BY turn ORDER BY 1 DESC"
        );
        store.with_index(|index| {
            let mut query = index.prepare(&sql)?;
            Ok(query
                .query_map((parameter, store.get_expiry_time()), |row| row.try_into())?
                .collect::<Result<_, _>>()?)
        })
    }
}

fn read_current_stat(path: &Path) -> Result<Option<FileStat>> {
    FileStat::from_canonical_path(path).with_context(|| format!("cannot stat {}", path.display()))
}

fn plan_undo(store: &VaultStore, records: &[ChangeRecord]) -> Result<RestorePlan> {
    let mut change_set_ids: Vec<_> = records.iter().map(|record| record.change_set_id).collect();
    change_set_ids.sort_unstable();
    change_set_ids.dedup();
    reversal::plan_reversal(store, records, PlanPurpose::Undo { change_set_ids })
}

impl RestorePlan {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.conflicts.is_empty() && self.unattributed.is_empty()
    }

    fn add_conflict(&mut self, path: PathBuf, reason: &str) {
        self.file_conflicts.push(RestoreConflict { path, reason: reason.to_owned() });
    }

    /// Derives `changes` and `conflicts` from `requested_changes` and `file_conflicts`.
    fn resolve_directories(mut self, store: &VaultStore) -> Result<Self> {
        self.conflicts = self.file_conflicts.clone();
        self.changes = directories::complete_changes(store, self.requested_changes.clone(), &mut self.conflicts)?;
        self.conflicts.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(self)
    }
}
