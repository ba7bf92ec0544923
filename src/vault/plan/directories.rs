//! Adds the directory changes that a plan requires, and turns impossible changes into conflicts.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{RestoreConflict, read_current_stat};
use crate::vault::scan::{MAX_STORED_BYTES, ScanLimits, TreeScanner};
use crate::vault::state::{PathChange, PathState};
use crate::vault::store::VaultStore;
use crate::walk;

const NOT_STORED_REASON: &str = "no copy was kept: too large, unreadable, an environment or a repository";

type ChangesByPath = BTreeMap<PathBuf, PathChange>;

/// Returns the changes to make, in the order of their paths, and adds the impossible ones to `conflicts`.
pub fn complete_changes(
    store: &VaultStore,
    requested_changes: Vec<PathChange>,
    conflicts: &mut Vec<RestoreConflict>,
) -> Result<Vec<PathChange>> {
    let mut add_conflict = |path, reason: &str| conflicts.push(RestoreConflict { path, reason: reason.to_owned() });
    let mut changes = ChangesByPath::new();
    for change in requested_changes.into_iter().filter(|change| change.before != change.after) {
        match change.after {
            _ if change.before.size() > MAX_STORED_BYTES => {
                add_conflict(change.path, "its current content is too large to store first")
            }
            PathState::Unstored { .. } => add_conflict(change.path, NOT_STORED_REASON),
            _ => drop(changes.insert(change.path.clone(), change)),
        }
    }
    let select_paths = |changes: &ChangesByPath, predicate: fn(&PathChange) -> bool| -> Vec<PathBuf> {
        changes.values().filter(|change| predicate(change)).map(|change| change.path.clone()).collect()
    };
    for directory in
        select_paths(&changes, |change| change.before.is_directory() && !change.after.is_directory()).into_iter().rev()
    {
        if !plan_cache_removal(store, &directory, &mut changes)? {
            changes.remove(&directory);
            add_conflict(directory, "it holds other files");
        }
    }
    let mut verified_directories = HashSet::new();
    for path in select_paths(&changes, |change| !change.before.exists()) {
        let directory = path.parent().unwrap_or(&path);
        if verified_directories.contains(directory) || plan_directory(directory, &mut changes)? {
            verified_directories.insert(directory.to_owned());
        } else {
            changes.remove(&path);
            add_conflict(path, "its parent directory has been replaced by a file or link");
        }
    }
    Ok(changes.into_values().collect())
}

/// Whether `directory` will contain only caches, such as `__pycache__`. If so, adds their removal to `changes`.
fn plan_cache_removal(store: &VaultStore, directory: &Path, changes: &mut ChangesByPath) -> Result<bool> {
    let Ok(entries) = fs::read_dir(directory) else { return Ok(false) };
    let is_retained = |path: &PathBuf| changes.get(path).is_none_or(|change| change.after.exists());
    let remaining_paths: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(is_retained).collect();
    if !remaining_paths.iter().all(|path| walk::is_cache_directory(path)) {
        return Ok(false);
    }
    let scanner = TreeScanner::new(&store.settings.paths, ScanLimits::TARGET);
    for (path, _) in remaining_paths.iter().flat_map(|cache| scanner.scan_tree(cache).entries) {
        changes.insert(
            path.clone(),
            PathChange { before: store.read_current_state(&path)?, after: PathState::Absent, path },
        );
    }
    Ok(true)
}

/// Whether `directory` will exist. Adds it and its parents to `changes` if they are missing.
fn plan_directory(directory: &Path, changes: &mut ChangesByPath) -> Result<bool> {
    if let Some(change) = changes.get(directory) {
        return Ok(change.after.is_directory());
    }
    if let Some(stat) = read_current_stat(directory)? {
        return Ok(stat.file_type.is_dir());
    }
    let can_create = directory.parent().map_or(Ok(false), |parent| plan_directory(parent, changes))?;
    if can_create {
        changes.insert(directory.to_owned(), PathChange::new_directory(directory));
    }
    Ok(can_create)
}
