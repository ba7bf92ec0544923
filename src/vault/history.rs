//! Views of the journal: a file's versions, the trash, and what a chat has changed.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::describe;
use super::git_state::GitPath;
use super::journal::{ChangeCause, ChangeRecord};
use super::state::{PathChange, PathState};
use super::store::{VaultStore, as_path_bytes, get_descendant_range};
use super::{RETENTION_DAYS, Vault, resolve_parent};
use crate::platform::real_path;
use crate::protocol::FileDiff;
use crate::text::is_binary;

/// An SQL condition for the change sets that are undoable and have not been undone.
pub(super) const UNDOABLE_CONDITION: &str =
    "undone_by IS NULL AND cause IN ('write', 'delete', 'command', 'restore', 'unattributed')";
const MAX_DIFF_BYTES: u64 = 8 << 20;

/// Selects the turns of the whole project, or of one chat.
#[derive(Clone, Copy)]
pub enum HistoryScope<'a> {
    Project,
    Chat(&'a str),
}

/// A change, formatted for display.
#[derive(Clone, Debug, PartialEq)]
pub enum ChangeDiff {
    Text(FileDiff),
    /// A description of both states, where a text diff is impossible or empty.
    Summary(String),
}

impl ChangeDiff {
    /// A `Summary` of the form `before → after`.
    pub fn from_states(change: &PathChange) -> Self {
        Self::Summary(format!("{} → {}", describe::format_state(&change.before), describe::format_state(&change.after)))
    }
}

impl ChangeRecord {
    /// Whether the state before this change can be restored.
    fn is_version(&self) -> bool {
        !matches!(self.change.before, PathState::Absent | PathState::Unstored { .. })
            && self.change.before != self.change.after
    }
}

impl Vault {
    /// The changes to the absolute `path` whose earlier states are stored, newest first. For a symlink without changes
    /// of its own, those of its target.
    pub fn list_versions(&self, path: &Path) -> Result<Vec<ChangeRecord>> {
        let (store, _store_lock) = self.open_store()?;
        let load_versions = |path: &Path| -> Result<Vec<_>> {
            Ok(store
                .query_records("path = ?", [as_path_bytes(path)])?
                .into_iter()
                .rev()
                .filter(ChangeRecord::is_version)
                .collect())
        };
        let direct_versions = load_versions(&resolve_parent(path))?;
        if direct_versions.is_empty() { load_versions(&real_path(path)) } else { Ok(direct_versions) }
    }

    /// The version with this id, or else the newest.
    pub fn find_version(&self, path: &Path, id: Option<i64>) -> Result<ChangeRecord> {
        let display_path = self.settings.paths.display_path(&resolve_parent(path));
        let matching_version =
            self.list_versions(path)?.into_iter().find(|version| id.is_none_or(|id| id == version.id));
        matching_version.with_context(|| match id {
            Some(id) => format!("{display_path} has no version {id}. List its versions to see their ids"),
            None => {
                format!("no earlier state of {display_path} is kept: Otto has not changed it in the last {RETENTION_DAYS} days")
            }
        })
    }

    /// The earlier states of the files that were changed, and not removed, in this project or from it. Newest first.
    pub(super) fn list_all_versions(&self) -> Result<Vec<ChangeRecord>> {
        let is_edit = |record: &ChangeRecord| record.is_version() && record.change.after.exists();
        Ok(self.list_project_records()?.into_iter().rev().filter(is_edit).collect())
    }

    /// The paths that were removed in or by this project and not restored, each with its total size.
    pub(super) fn list_trash(&self) -> Result<Vec<(ChangeRecord, u64)>> {
        let records = self.list_project_records()?;
        let mut restores_by_path: HashMap<&Path, Vec<&ChangeRecord>> = HashMap::new();
        for record in records
            .iter()
            .filter(|record| matches!(record.cause, ChangeCause::Restore | ChangeCause::Undo | ChangeCause::Redo))
        {
            restores_by_path.entry(&record.change.path).or_default().push(record);
        }
        let is_restored = |removal: &ChangeRecord| {
            let restores_removal = |later_record: &&ChangeRecord| {
                later_record.id > removal.id && later_record.change.after == removal.change.before
            };
            restores_by_path.get(&*removal.change.path).is_some_and(|records| records.iter().any(restores_removal))
        };
        let mut removals: Vec<_> =
            records.iter().filter(|record| record.is_version() && !record.change.after.exists()).collect();
        // In this order, what was in a directory follows it.
        removals.sort_by_key(|record| (record.change_set_id, &record.change.path));
        let (mut trash, mut remaining_removals) = (Vec::new(), &removals[..]);
        while let [first_removal, ..] = remaining_removals {
            let is_inside = |record: &&&ChangeRecord| {
                record.change_set_id == first_removal.change_set_id
                    && record.change.path.starts_with(&first_removal.change.path)
            };
            let group;
            (group, remaining_removals) =
                remaining_removals.split_at(remaining_removals.iter().take_while(is_inside).count());
            if !group.iter().all(|record| is_restored(record)) {
                trash.push(((*first_removal).clone(), group.iter().map(|record| record.change.before.size()).sum()));
            }
        }
        Ok(trash)
    }

    fn list_project_records(&self) -> Result<Vec<ChangeRecord>> {
        let (store, _store_lock) = self.open_store()?;
        let project = &self.settings.paths.project;
        let (range_start, range_end) = get_descendant_range(project);
        let mut records = store.query_valid_records(
            "project = ? OR (path >= ? AND path < ?)",
            (as_path_bytes(project), range_start, range_end),
        )?;
        // Git's own files are listed only as part of a repository that was removed or restored.
        let git_directories = list_changed_git_directories(&records);
        records.retain(|record| {
            GitPath::from_path(&record.change.path).is_none_or(|path| git_directories.contains(path.directory))
        });
        Ok(records)
    }

    /// An SQL condition on `acts`, and its one parameter.
    pub(super) fn get_scope_condition<'a>(&'a self, scope: HistoryScope<'a>) -> (&'static str, &'a [u8]) {
        match scope {
            HistoryScope::Project => ("project = ?", as_path_bytes(&self.settings.paths.project)),
            HistoryScope::Chat(chat) => ("chat = CAST(? AS TEXT)", chat.as_bytes()),
        }
    }

    /// The changes in `scope` that have not been undone. Each record merges consecutive changes to one path.
    pub fn list_changes(&self, scope: HistoryScope) -> Result<Vec<ChangeRecord>> {
        let (store, _store_lock) = self.open_store()?;
        let (scope_condition, parameter) = self.get_scope_condition(scope);
        Ok(merge_records(
            &store.query_valid_records(&format!("{scope_condition} AND {UNDOABLE_CONDITION}"), [parameter])?,
        ))
    }

    /// A text diff of `change` if both states are text within `MAX_DIFF_BYTES`, or else a summary.
    pub fn diff_change(&self, change: &PathChange) -> Result<ChangeDiff> {
        let (store, _store_lock) = self.open_store()?;
        let PathChange { path, before, after } = change;
        let display_path = self.settings.paths.display_path(path);
        // Of a command's larger output, only the checksum is recorded.
        let texts = read_text(&store, path, before, false)?.zip(read_text(&store, path, after, true)?);
        Ok(match texts.filter(|(before, after)| before != after) {
            Some((before, after)) => ChangeDiff::Text(describe::diff_contents(&display_path, &before, &after)),
            None => ChangeDiff::from_states(change),
        })
    }
}

/// Returns `None` for a state that is not text or exceeds `MAX_DIFF_BYTES`, and, if `is_optional`, for one that is not
/// stored.
fn read_text(store: &VaultStore, path: &Path, state: &PathState, is_optional: bool) -> Result<Option<Vec<u8>>> {
    let mut text = Vec::new();
    match state {
        PathState::Absent => {}
        // A plan's `before` state is not stored until the plan is applied.
        PathState::File(file) if file.size <= MAX_DIFF_BYTES => match store.read_blob(&file.blob, &mut text) {
            Err(_) if store.read_current_state(path)? == *state => text = std::fs::read(path)?,
            Err(_) if is_optional => return Ok(None),
            result => result?,
        },
        _ => return Ok(None),
    }
    Ok((!is_binary(&text)).then_some(text))
}

/// Merges each path's consecutive changes into runs, sorted by path. An external change between two records starts a
/// new run. A run that includes an unattributed change is unattributed.
pub(super) fn merge_records(records: &[ChangeRecord]) -> Vec<ChangeRecord> {
    let mut runs_by_path: BTreeMap<&Path, Vec<ChangeRecord>> = BTreeMap::new();
    for record in records {
        let runs = runs_by_path.entry(&record.change.path).or_default();
        match runs.last_mut().filter(|run| run.change.after == record.change.before) {
            Some(run) => {
                (run.change.after, run.time) = (record.change.after.clone(), record.time);
                run.cause = if record.cause == ChangeCause::Unattributed { record.cause } else { run.cause };
            }
            None => runs.push(record.clone()),
        }
    }
    let mut runs: Vec<_> =
        runs_by_path.into_values().flatten().filter(|run| run.change.before != run.change.after).collect();
    let git_directories = list_changed_git_directories(&runs);
    let is_retained = |change: &PathChange| {
        GitPath::from_path(&change.path).is_some_and(|path| {
            ![path.directory, path.own_directory].iter().any(|directory| git_directories.contains(*directory))
                && path.is_retained(change)
        })
    };
    runs.retain(|run| !is_retained(&run.change));
    runs
}

/// The git directories, of repositories and of linked work trees, that `records` create or remove.
fn list_changed_git_directories(records: &[ChangeRecord]) -> HashSet<PathBuf> {
    let is_git_directory = |path: &Path| {
        path.ends_with(".git") || GitPath::from_path(path).is_some_and(|git_path| git_path.own_directory == path)
    };
    let changes = records.iter().map(|record| &record.change);
    let is_match =
        |change: &&PathChange| is_git_directory(&change.path) && change.before.exists() != change.after.exists();
    changes.filter(is_match).map(|change| change.path.clone()).collect()
}
