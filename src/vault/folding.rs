//! Orders changes for display: source files first, then one row for each kind of generated file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::git_state::GitPath;
use super::state::PathChange;
use crate::settings::Paths;
use crate::text::format_count;
use crate::walk;

const MAX_NAMED_LOCATIONS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GeneratedFileKind {
    GitState,
    Logs,
    BuildOutput,
    ScratchFiles,
}

impl GeneratedFileKind {
    /// The kind of `path`, with the outermost ancestor that determines it. `None` for a source file.
    pub fn classify_path(paths: &Paths, path: &Path) -> Option<(Self, PathBuf)> {
        if let Some(git_path) = GitPath::from_path(path) {
            return Some((Self::GitState, git_path.directory.to_owned()));
        }
        // The names of the directories above the project say nothing about its files.
        let ancestors: Vec<_> = path.ancestors().take_while(|ancestor| !paths.project.starts_with(ancestor)).collect();
        ancestors.into_iter().rev().find_map(|ancestor| Some((Self::from_name(ancestor)?, ancestor.to_owned())))
    }

    fn from_name(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let has_suffix = |suffixes: &[&str]| suffixes.iter().any(|suffix| name.ends_with(suffix));
        if name == ".git" {
            Some(Self::GitState)
        } else if name == "logs" || has_suffix(&[".log"]) {
            Some(Self::Logs)
        } else if walk::BUILD_DIRECTORY_NAMES.contains(&name)
            || walk::has_generated_name(path)
            || has_suffix(&[".egg-info", ".pyc", ".coverage", "coverage.xml"])
        {
            Some(Self::BuildOutput)
        } else {
            (matches!(name, "tmp" | ".tmp" | "scratch") || has_suffix(&[".tmp", ".bak", ".orig", ".rej", ".swp", "~"]))
                .then_some(Self::ScratchFiles)
        }
    }

    fn get_label(self) -> &'static str {
        match self {
            Self::GitState => "git state",
            Self::Logs => "logs",
            Self::BuildOutput => "build output",
            Self::ScratchFiles => "scratch files",
        }
    }
}

/// One row of a list of changes.
pub struct FoldedRow<'a> {
    /// A path, or a summary of several.
    pub label: String,
    pub changes: Vec<&'a PathChange>,
}

impl FoldedRow<'_> {
    /// What a plan does to the row's paths.
    pub fn get_verb(&self) -> &'static str {
        let verbs: BTreeSet<_> = self.changes.iter().map(|change| super::describe::get_verb(change)).collect();
        verbs.first().filter(|_| verbs.len() == 1).copied().unwrap_or("revert")
    }
}

/// One row for each source file, in the given order, followed by one row for each `GeneratedFileKind`.
pub fn fold_changes<'a>(paths: &Paths, changes: impl IntoIterator<Item = &'a PathChange>) -> Vec<FoldedRow<'a>> {
    let create_row = |change| FoldedRow { label: super::describe::format_path(paths, change), changes: vec![change] };
    let (mut rows, mut groups) =
        (Vec::new(), BTreeMap::<GeneratedFileKind, (BTreeSet<PathBuf>, Vec<&PathChange>)>::new());
    for change in changes {
        let Some((kind, location)) = GeneratedFileKind::classify_path(paths, &change.path) else {
            rows.push(create_row(change));
            continue;
        };
        let (locations, changes) = groups.entry(kind).or_default();
        locations.insert(location);
        changes.push(change);
    }
    for (kind, (locations, changes)) in groups {
        if let ([change], false) = (&changes[..], kind == GeneratedFileKind::GitState) {
            rows.push(create_row(change));
            continue;
        }
        let mut names = if kind == GeneratedFileKind::GitState { list_git_parts(paths, &changes) } else { Vec::new() };
        if names.is_empty() {
            names.extend(locations.iter().map(|location| paths.display_path(location)));
        }
        if names.len() > MAX_NAMED_LOCATIONS {
            names.splice(MAX_NAMED_LOCATIONS.., ["…".to_owned()]);
        }
        let label = format!("{}: {} ({})", kind.get_label(), names.join(", "), format_count(changes.len(), "path"));
        rows.push(FoldedRow { label, changes });
    }
    rows
}

/// Names each `.git` that `changes` create or remove, and what they touch in the others, such as `branch main`.
fn list_git_parts(paths: &Paths, changes: &[&PathChange]) -> Vec<String> {
    let whole_paths: Vec<_> = changes.iter().map(|change| &change.path).filter(|path| path.ends_with(".git")).collect();
    let files = changes.iter().filter(|change| !change.before.is_directory() && !change.after.is_directory());
    let git_paths = files.filter_map(|change| GitPath::from_path(&change.path));
    let parts = git_paths
        .filter(|git_path| !whole_paths.iter().any(|path| *path == git_path.directory))
        .filter_map(|git_path| git_path.get_label());
    let names: BTreeSet<_> = parts.chain(whole_paths.iter().map(|path| paths.display_path(path))).collect();
    names.into_iter().collect()
}
