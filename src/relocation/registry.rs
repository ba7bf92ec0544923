//! Records which directory each project path referred to, in one small file per project.
//!
//! A file is named `<hash of path>-<inode>`, so that a lookup by either reads no other file.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::identity::DirectoryIdentity;
use crate::settings::file::{create_private_directory, hash_path, write_private_unsynced};
use crate::settings::{Paths, Relocation};

/// A stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProjectRecord {
    path: OsString,
    pub identity: DirectoryIdentity,
    /// Nearest first.
    ancestors: Vec<DirectoryIdentity>,
    /// The registry's own directory. It differs after a restore from backup, which renews every project's inode too.
    pub registry: DirectoryIdentity,
}

impl ProjectRecord {
    pub fn path(&self) -> &Path {
        Path::new(&self.path)
    }

    /// Whether the recorded directory is still at the recorded path, and not just behind a symbolic link there.
    pub fn is_at_recorded_path(&self) -> bool {
        is_canonical(self.path())
            && DirectoryIdentity::from_path(self.path()).is_ok_and(|identity| !self.identity.is_replaced_by(&identity))
    }

    /// Returns `(old, new)` for the project, and for each ancestor that was moved with it.
    pub fn list_moved_directories(&self, current_record: &Self) -> Vec<(OsString, OsString)> {
        let mut prefixes = vec![(self.path.clone(), current_record.path.clone())];
        for (old_path, old) in self.iter_ancestors().filter(|(path, _)| !is_canonical(path)) {
            let moved_ancestor =
                current_record.iter_ancestors().find(|(_, new)| old.has_same_inode_and_birth_time(new));
            prefixes.extend(moved_ancestor.map(|(new_path, _)| (old_path.into(), new_path.into())));
        }
        prefixes
    }

    /// Returns the record under its new path, or None if `relocation` does not affect it.
    pub fn relocate(&self, relocation: &Relocation) -> Option<Self> {
        let path = relocation.map_path(self.path())?;
        Some(Self { ancestors: read_ancestors(&path), path: path.into(), ..self.clone() })
    }

    fn iter_ancestors(&self) -> impl Iterator<Item = (&Path, &DirectoryIdentity)> {
        self.path().ancestors().skip(1).zip(&self.ancestors)
    }

    fn file_name(&self) -> String {
        format!("{}-{}", hash_path(self.path()), self.identity.inode)
    }
}

/// `canonicalize` also detects a rename that changed only the letter case.
pub fn is_canonical(path: &Path) -> bool {
    fs::canonicalize(path).is_ok_and(|canonical_path| canonical_path == path)
}

fn read_ancestors(path: &Path) -> Vec<DirectoryIdentity> {
    path.ancestors()
        .skip(1)
        .map(|path| DirectoryIdentity::read_inode_and_birth_time(path).unwrap_or_default())
        .collect()
}

pub struct ProjectRegistry {
    directory: PathBuf,
}

impl ProjectRegistry {
    /// Opens the registry, creating its directory if it is missing.
    pub fn open(paths: &Paths) -> Result<Self> {
        let directory = paths.data.join("projects");
        create_private_directory(&directory)?;
        Ok(Self { directory })
    }

    /// Excludes other writers until the file is dropped.
    pub fn lock_exclusive(&self) -> Result<File> {
        let directory = File::open(&self.directory)?;
        // Some network file systems cannot lock a directory.
        let _ = directory.lock();
        Ok(directory)
    }

    /// The file that lists the relocations which some store has yet to apply.
    pub fn get_queue_path(&self) -> PathBuf {
        self.directory.join("queue.json")
    }

    /// Builds the record of the directory that is at `project` now.
    pub fn inspect_project(&self, project: &Path) -> Result<ProjectRecord> {
        Ok(ProjectRecord {
            path: project.into(),
            identity: DirectoryIdentity::from_path(project)
                .with_context(|| format!("cannot stat {}", project.display()))?,
            ancestors: read_ancestors(project),
            registry: DirectoryIdentity::read_inode_and_birth_time(&self.directory)?,
        })
    }

    /// Whether a record equal to `record` is stored.
    pub fn contains(&self, record: &ProjectRecord) -> bool {
        read_record(&self.directory.join(record.file_name())).as_ref() == Some(record)
    }

    /// Returns the record of each directory that has been at `path`.
    pub fn find_by_path(&self, path: &Path) -> Vec<ProjectRecord> {
        let hash = hash_path(path);
        self.find_by_name(|name| name.starts_with(&hash))
    }

    /// Returns the records whose directory has this `inode`, on any device.
    pub fn find_by_inode(&self, inode: u64) -> Vec<ProjectRecord> {
        let suffix = format!("-{inode}");
        self.find_by_name(|name| name.ends_with(&suffix))
    }

    /// Returns every readable record.
    pub fn list_records(&self) -> Vec<ProjectRecord> {
        self.find_by_name(|name| name.contains('-'))
    }

    fn find_by_name(&self, is_match: impl Fn(&str) -> bool) -> Vec<ProjectRecord> {
        let entries = fs::read_dir(&self.directory).into_iter().flatten().flatten();
        let matches = entries.filter(|entry| entry.file_name().to_str().is_some_and(&is_match));
        matches.filter_map(|entry| read_record(&entry.path())).collect()
    }

    /// A record that a power cut loses is written again at the next start, so it is not synced.
    pub fn insert(&self, record: &ProjectRecord) -> Result<()> {
        write_private_unsynced(&self.directory.join(record.file_name()), &serde_json::to_vec(record)?)
    }

    pub fn remove(&self, record: &ProjectRecord) -> Result<()> {
        crate::settings::file::remove_if_exists(&self.directory.join(record.file_name()))
    }
}

fn read_record(path: &Path) -> Option<ProjectRecord> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}
