//! Hard links: finds the other names that a write also changes, and relinks restored names.
//!
//! A write goes through a hard link only if every name of the file is in the working directories. Otherwise it would
//! change a file that undo does not cover, such as the copy in uv's cache.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::fs::{self, File, FileTimes};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::database::DatabaseFile;
use super::scan::{ScanLimits, TreeScanner};
use super::staging::{StagedFile, replace_with_link};
use super::state::{FileStat, PathChange, PathState};
use super::store::VaultStore;
use crate::platform::has_persistent_writer;
use crate::settings::Paths;
use crate::walk;

/// The hard-linked files in some directories, found on first need. Virtualenvs and caches are not searched.
pub struct LinkIndex {
    scanner: TreeScanner,
    directories: Vec<PathBuf>,
    names_by_identity: OnceCell<HashMap<u64, Vec<PathBuf>>>,
}

impl LinkIndex {
    /// Scans `directories` lazily, on the first lookup.
    pub fn new(paths: &Paths, directories: &[PathBuf]) -> Self {
        let scanner = TreeScanner::new(paths, ScanLimits::DIRECTORY.without_size_limits());
        Self { scanner, directories: directories.to_vec(), names_by_identity: OnceCell::new() }
    }

    /// An index of the project's directory, or an empty one outside a project.
    pub fn for_project(paths: &Paths) -> Self {
        Self::new(paths, paths.has_project.then(|| paths.project.clone()).as_slice())
    }

    /// Every name of the file at `path`, or `None` if one of them is outside the directories.
    pub fn find_all_names(&self, path: &Path, stat: &FileStat) -> Option<Vec<PathBuf>> {
        let directory = self.directories.iter().find(|directory| path.starts_with(directory))?;
        if path.ancestors().take_while(|ancestor| ancestor != directory).any(walk::has_generated_name) {
            return None;
        }
        let candidates = self.names_by_identity.get_or_init(|| self.scan_names()).get(&stat.identity)?;
        let is_same_file = |name: &&PathBuf| {
            FileStat::from_path(name)
                .is_ok_and(|other_stat| other_stat.is_some_and(|other_stat| other_stat.identity == stat.identity))
        };
        Some(candidates.iter().filter(is_same_file).cloned().collect::<Vec<_>>())
            .filter(|names| names.len() as u64 == stat.link_count)
    }

    fn scan_names(&self) -> HashMap<u64, Vec<PathBuf>> {
        let mut names: HashMap<u64, Vec<PathBuf>> = HashMap::new();
        let files = self.directories.iter().flat_map(|directory| self.scanner.scan_tree(directory).entries);
        for (path, stat) in files.filter(|(_, stat)| stat.is_hard_linked()) {
            let names = names.entry(stat.identity).or_default();
            if !names.contains(&path) {
                names.push(path);
            }
        }
        names
    }
}

/// Replaces the hard-linked file at `path` with a copy, so that writing to it changes no other name.
pub fn detach_from_other_names(path: &Path, stat: &FileStat) -> Result<()> {
    let copy_file = || {
        // Its later writes would reach only the other names.
        let has_writer =
            has_persistent_writer(path) || DatabaseFile::from_path(path).is_some_and(|database| database.is_in_use());
        anyhow::ensure!(!has_writer, "a process has it open for writing");
        let mut original_file =
            File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)?;
        let (metadata, mut staged_copy) = (original_file.metadata()?, StagedFile::create(path, 0o600)?);
        anyhow::ensure!(metadata.ino() == stat.inode, "it was replaced just now");
        std::io::copy(&mut original_file, &mut staged_copy.file)?;
        // Only root can change a file's owner.
        let _ = fchown(&staged_copy.file, Some(metadata.uid()), Some(metadata.gid()));
        staged_copy.file.set_permissions(metadata.permissions())?;
        staged_copy.file.set_times(FileTimes::new().set_modified(metadata.modified()?))?;
        staged_copy.persist_overwrite()
    };
    copy_file().with_context(|| {
        format!("cannot separate {} from its hard links outside the working directories", path.display())
    })
}

/// The hard-linked files in `entries` that also have a name outside `entries`.
pub fn list_externally_linked(entries: &[(PathBuf, FileStat)]) -> Vec<PathBuf> {
    let linked_files = || entries.iter().filter(|(_, stat)| stat.is_hard_linked());
    let mut name_counts: HashMap<u64, u64> = HashMap::new();
    for (_, stat) in linked_files() {
        *name_counts.entry(stat.identity).or_default() += 1;
    }
    linked_files()
        .filter(|(_, stat)| name_counts[&stat.identity] < stat.link_count)
        .map(|(path, _)| path.clone())
        .collect()
}

fn list_project_files(store: &VaultStore) -> Vec<(PathBuf, FileStat)> {
    let paths = &store.settings.paths;
    let scanner = TreeScanner::new(paths, ScanLimits::DIRECTORY);
    let entries = if paths.has_project { scanner.scan_tree(&paths.project).entries } else { Vec::new() };
    entries.into_iter().filter(|(_, stat)| stat.file_type.is_file()).collect()
}

/// Recreates the hard links between restored paths that were names of one file.
pub fn restore_hard_links(store: &VaultStore, restored_changes: &[&PathChange]) -> Result<()> {
    let get_identity = |state: &PathState| if let PathState::File(file) = state { Some(file.identity) } else { None };
    let is_unlinked = |change: &&&PathChange| match &change.after {
        PathState::File(file) if file.is_hard_linked => !FileStat::from_path(&change.path).is_ok_and(|current_stat| {
            current_stat
                .is_some_and(|current_stat| current_stat.is_hard_linked() && current_stat.identity == file.identity)
        }),
        _ => false,
    };
    let unlinked_identities: HashSet<u64> =
        restored_changes.iter().filter(is_unlinked).filter_map(|change| get_identity(&change.after)).collect();
    if unlinked_identities.is_empty() {
        return Ok(());
    }
    // A name that was itself restored has a new inode, and only the journal knows its old one.
    let recreated_names = store.query_valid_records("cause IN ('restore', 'undo', 'redo')", [])?.into_iter().rev();
    let recreated_names =
        recreated_names.filter_map(|record| Some((get_identity(&record.change.after)?, record.change.path)));
    let mut names: HashMap<u64, Vec<PathBuf>> = HashMap::new();
    for (identity, path) in
        list_project_files(store).into_iter().map(|(path, stat)| (stat.identity, path)).chain(recreated_names)
    {
        if unlinked_identities.contains(&identity) {
            names.entry(identity).or_default().push(path);
        }
    }
    // Only restored names may be replaced, so any other name sorts first and becomes the link source.
    let replaceable_paths: HashSet<&PathBuf> = restored_changes.iter().map(|change| &change.path).collect();
    for names in names.values_mut() {
        names.sort_by_key(|name| replaceable_paths.contains(name));
    }
    for change in restored_changes {
        let mut candidates =
            get_identity(&change.after).and_then(|identity| names.get(&identity)).into_iter().flatten();
        if let Some(link_source) =
            candidates.find(|name| store.read_current_state(name).is_ok_and(|state| state == change.after))
            && FileStat::from_path(link_source)? != FileStat::from_path(&change.path)?
        {
            replace_with_link(&change.path, |name| fs::hard_link(link_source, name))?;
        }
    }
    Ok(())
}
