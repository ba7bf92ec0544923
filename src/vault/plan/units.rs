//! Paths that are restored all together or not at all: a database with its logs, both names of a moved file, and
//! git's state with its files.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::{CHANGED_SINCE_REASON, RestoreConflict, RestorePlan};
use crate::settings::Paths;
use crate::vault::database::DatabaseFile;
use crate::vault::folding::GeneratedFileKind;
use crate::vault::git_state::GitPath;
use crate::vault::journal::ChangeRecord;
use crate::vault::state::{PathChange, PathState};
use crate::vault::store::VaultStore;

const DATABASE_IN_USE_REASON: &str = "another process has this database open. Close it, and try again";

#[derive(Clone, Debug)]
pub struct AtomicUnit {
    pub paths: BTreeSet<PathBuf>,
    /// `None` for git's state and the files that changed with it.
    database: Option<DatabaseFile>,
}

impl AtomicUnit {
    /// The paths that can only be selected together. Work tree files are excluded, since the user selects those
    /// individually.
    pub fn iter_inseparable_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.paths.iter().filter(|path| self.database.is_some() || GitPath::from_path(path).is_some())
    }

    /// The conflict of a database that another process has open.
    pub fn check_usage(&self) -> Option<RestoreConflict> {
        let database = self.database.as_ref().filter(|database| database.is_in_use())?;
        Some(RestoreConflict { path: database.main_path().to_owned(), reason: DATABASE_IN_USE_REASON.into() })
    }
}

impl RestorePlan {
    /// Leaves a database alone if any of its files has a conflict, or another process has it open.
    pub(super) fn enforce_database_units(&mut self) {
        self.requested_changes.retain(|change| change.before != change.after);
        let changes = self.requested_changes.iter().chain(&self.unattributed);
        let files = changes.filter(|change| !change.before.is_directory() && !change.after.is_directory());
        let mut paths_by_database: BTreeMap<DatabaseFile, BTreeSet<PathBuf>> = BTreeMap::new();
        for path in files.map(|change| &change.path).chain(self.file_conflicts.iter().map(|conflict| &conflict.path)) {
            if let Some(database) = DatabaseFile::from_path(path) {
                paths_by_database.entry(database).or_default().insert(path.clone());
            }
        }
        for (database, paths) in paths_by_database {
            let main_path = database.main_path().to_owned();
            let has_unrecorded_log =
                main_path.exists() && database.list_nonempty_logs().any(|log| !paths.contains(&log));
            let unit = AtomicUnit { paths, database: Some(database) };
            let file_conflict = self.file_conflicts.iter().find(|conflict| unit.paths.contains(&conflict.path));
            let reason = file_conflict.map(|conflict| conflict.reason.clone());
            let reason = reason.or_else(|| has_unrecorded_log.then(|| CHANGED_SINCE_REASON.to_owned())).or_else(|| {
                let conflict = unit.check_usage()?;
                self.is_retryable = true;
                Some(conflict.reason)
            });
            match reason {
                Some(reason) => self.reject_unit(&unit, main_path, &reason),
                None => self.add_unit(unit),
            }
        }
    }

    /// Keeps `HEAD`, branches, tags and the index consistent with the files. `runs` are the net changes of `records`.
    pub(super) fn enforce_git_unit(&mut self, store: &VaultStore, records: &[ChangeRecord], runs: &[ChangeRecord]) {
        let app_paths = &store.settings.paths;
        let git_paths = runs.iter().filter_map(|run| Some((&run.change.path, GitPath::from_path(&run.change.path)?)));
        let (references, other_state): (Vec<_>, Vec<_>) = git_paths.partition(|(_, git_path)| git_path.is_reference());
        let Some(git_directory) = references.first().map(|(_, git_path)| git_path.directory.to_owned()) else { return };
        let reference_paths: HashSet<&PathBuf> = references.iter().map(|(path, _)| *path).collect();
        // What the turn wrote before its last commit or checkout may be part of it.
        let reference_records = records.iter().filter(|record| reference_paths.contains(&record.change.path));
        let last_reference_change_set_id = reference_records.map(|record| record.change_set_id).max();
        let is_source_file = |path: &Path| {
            GeneratedFileKind::classify_path(app_paths, path).is_none() && DatabaseFile::from_path(path).is_none()
        };
        let is_traced = |record: &&ChangeRecord| !matches!(record.change.before, PathState::Unstored { .. });
        let command_records = records
            .iter()
            .filter(|record| Some(record.change_set_id) <= last_reference_change_set_id)
            .filter(is_traced);
        let work_tree_paths = command_records.map(|record| &record.change.path).filter(|path| is_source_file(path));
        let paths =
            work_tree_paths.chain(references.iter().chain(&other_state).map(|(path, _)| *path)).cloned().collect();
        let unit = AtomicUnit { paths, database: None };
        let file_conflict = self.file_conflicts.iter().find(|conflict| unit.paths.contains(&conflict.path));
        match file_conflict.cloned().or_else(|| find_broken_precondition(store, records, &unit)) {
            Some(conflict) => {
                let part = GitPath::from_path(&conflict.path).and_then(|git_path| git_path.get_label());
                let reason = format!(
                    "the references, and the files that changed with them, go back only together ({}: {})",
                    part.unwrap_or_else(|| app_paths.display_path(&conflict.path)),
                    conflict.reason
                );
                self.reject_unit(&unit, git_directory, &reason);
            }
            None => self.units.push(unit),
        }
    }

    /// Leaves a moved file's old path alone if its new path has a conflict, since restoring it would duplicate the
    /// file. Returns whether it left any alone.
    pub(super) fn enforce_moves(&mut self, paths: &Paths, records: &[ChangeRecord]) -> bool {
        let conflict_paths: HashSet<&PathBuf> = self.file_conflicts.iter().map(|conflict| &conflict.path).collect();
        let conflicting_changes =
            records.iter().map(|record| &record.change).filter(|change| conflict_paths.contains(&change.path));
        let destinations: HashMap<u64, &PathBuf> = conflicting_changes
            .filter(|change| change.before.get_identity() != change.after.get_identity())
            .filter_map(|change| Some((change.after.get_identity()?, &change.path)))
            .collect();
        let changes = records.iter().map(|record| &record.change);
        let moves: HashMap<&PathBuf, &PathBuf> = changes
            .filter_map(|change| Some((&change.path, *destinations.get(&change.before.get_identity()?)?)))
            .collect();
        let mut conflicts = Vec::new();
        for changes in [&mut self.requested_changes, &mut self.unattributed] {
            changes.retain(|change| {
                let Some(destination) = moves.get(&change.path).filter(|_| !change.before.exists()) else {
                    return true;
                };
                conflicts.push(RestoreConflict {
                    path: change.path.clone(),
                    reason: format!("it was moved to {}, which stays", paths.display_path(destination)),
                });
                false
            });
        }
        let has_conflicts = !conflicts.is_empty();
        self.file_conflicts.extend(conflicts);
        has_conflicts
    }

    /// If part of a database is unattributed, all of it is.
    fn add_unit(&mut self, unit: AtomicUnit) {
        if self.unattributed.iter().any(|change| unit.paths.contains(&change.path)) {
            self.unattributed.extend(self.requested_changes.extract_if(.., |change| unit.paths.contains(&change.path)));
        }
        self.units.push(unit);
    }

    /// Replaces the changes and conflicts of `unit` with one conflict at `path`.
    fn reject_unit(&mut self, unit: &AtomicUnit, path: PathBuf, reason: &str) {
        self.requested_changes.retain(|change| !unit.paths.contains(&change.path));
        self.unattributed.retain(|change| !unit.paths.contains(&change.path));
        self.file_conflicts.retain(|conflict| !unit.paths.contains(&conflict.path));
        self.add_conflict(path, reason);
    }
}

/// A part of the checkout that `records` did not change, and that someone has changed since.
fn find_broken_precondition(
    store: &VaultStore,
    records: &[ChangeRecord],
    unit: &AtomicUnit,
) -> Option<RestoreConflict> {
    let last_changes: BTreeMap<&PathBuf, &PathChange> =
        records.iter().map(|record| (&record.change.path, &record.change)).collect();
    let mut preconditions =
        last_changes.into_values().filter(|change| change.before == change.after && !unit.paths.contains(&change.path));
    let is_broken = |PathChange { path, after, .. }: &&PathChange| {
        store
            .read_current_state(path)
            .is_ok_and(|current_state| !store.are_states_equivalent(path, after, &current_state))
    };
    preconditions
        .find(is_broken)
        .map(|change| RestoreConflict { path: change.path.clone(), reason: CHANGED_SINCE_REASON.into() })
}
