//! Formats files and their changes as text and diffs of bounded size.

use std::path::PathBuf;

use super::folding::fold_changes;
use super::{ChangeRecord, PathChange, PathState, RestoreConflict, RestoreOutcome, UnknownState};
use crate::protocol::FileDiff;
use crate::settings::{Paths, WorkspaceRoots};
use crate::text::{escape_invalid_utf8, format_count, format_size, format_time, truncate_list};

/// Summarizes `state`, such as `link to x` or a file's size and mode.
pub fn format_state(state: &PathState) -> String {
    match state {
        PathState::Absent => "nothing".into(),
        PathState::Directory { mode } => format!("directory, mode {mode:o}"),
        PathState::Link { target } => format!("link to {}", target.display()),
        PathState::File(file) => format!("{}, mode {:o}", format_size(file.size), file.mode),
        PathState::Unknown(UnknownState::Pending) => "still being written".into(),
        PathState::Unknown(UnknownState::Shared) => "shared with another process".into(),
        PathState::Unknown(UnknownState::Untraced) => "unknown".into(),
        PathState::Unstored { size: 0, .. } => "not kept".into(),
        PathState::Unstored { size: bytes, .. } => format!("{}, not kept", format_size(*bytes)),
    }
}

/// One line with the id, time, cause and earlier state of `version`.
pub fn format_version(version: &ChangeRecord) -> String {
    let ChangeRecord { id, cause, change, .. } = version;
    format!("{id:>5}  {}  before {:<7}  {}", format_time(version.time), cause.as_str(), format_state(&change.before))
}

/// The changed path, with a `/` after a directory.
pub fn format_path(paths: &Paths, change: &PathChange) -> String {
    let state = if change.after.exists() { &change.after } else { &change.before };
    format!("{}{}", paths.display_path(&change.path), if state.is_directory() { "/" } else { "" })
}

/// What applying `change` does to its path: `restore`, `revert` or `remove`.
pub fn get_verb(change: &PathChange) -> &'static str {
    match (change.before.exists(), change.after.exists()) {
        (false, _) => "restore",
        (true, true) => "revert",
        (true, false) => "remove",
    }
}

/// Formats `conflict` as `path: reason`.
pub fn format_conflict(paths: &Paths, conflict: &RestoreConflict) -> String {
    format!("{}: {}", paths.display_path(&conflict.path), conflict.reason)
}

/// Summarizes `outcome`, naming at most `MAX_NAMED_PATHS` paths per section.
pub fn format_outcome(paths: &Paths, outcome: &RestoreOutcome) -> String {
    const MAX_NAMED_PATHS: usize = 12;
    let format_section = |title: &str, names: Vec<String>| {
        let names = truncate_list(names, MAX_NAMED_PATHS);
        (!names.is_empty()).then(|| format!("{title} {}.", names.join(", ")))
    };
    let list_labels = |should_exist: bool| {
        let rows = fold_changes(paths, &outcome.applied_changes).into_iter();
        rows.filter(|row| (row.get_verb() != "remove") == should_exist).map(|row| row.label).collect()
    };
    let format_conflicts = |conflicts: &[RestoreConflict]| {
        conflicts
            .iter()
            .map(|conflict| format!("{} ({})", paths.display_path(&conflict.path), conflict.reason))
            .collect()
    };
    let sections = [
        format_section("Restored", list_labels(true)),
        format_section("Removed", list_labels(false)),
        format_section("Left alone", format_conflicts(&outcome.conflicts)),
        format_section("Could not restore", format_conflicts(&outcome.failures)),
        (outcome.kept_count > 0).then(|| format!("Kept {}.", format_count(outcome.kept_count, "unattributed change"))),
        (outcome.undecided_count > 0)
            .then(|| format!("Left alone {}.", format_count(outcome.undecided_count, "unattributed change"))),
    ];
    let lines: Vec<_> = sections.into_iter().flatten().collect();
    if lines.is_empty() { "The files were already in that state.".into() } else { lines.join("\n") }
}

/// Each working directory, with its role in the chat.
pub fn list_working_directories(workspace_roots: &WorkspaceRoots) -> Vec<(PathBuf, &'static str)> {
    let added_directories = workspace_roots.list_added_roots();
    let get_role = |directory: &PathBuf| match directory {
        _ if directory == workspace_roots.scratch() => "scratch, removed when the chat closes",
        _ if !directory.is_dir() => "missing",
        _ if added_directories.contains(directory) => "added",
        _ => "project",
    };
    workspace_roots.list_all_roots().into_iter().map(|directory| (directory.clone(), get_role(&directory))).collect()
}

/// Compares two versions of the file at `display_path`.
pub fn diff_contents(display_path: &str, before: &[u8], after: &[u8]) -> FileDiff {
    FileDiff::from_texts(display_path, &escape_invalid_utf8(before), &escape_invalid_utf8(after))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn diff_shows_change_between_invalid_bytes() {
        assert_eq!(diff_contents("a.txt", b"caf\xe9\n", b"caf\xe8\n").hunks, "@@ -1 +1 @@\n-caf\\xe9\n+caf\\xe8\n");
    }
}
