//! Identifies a directory independently of its path, without writing to it.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::platform::{FileSystemKind, IS_MACOS};

const MAX_SAMPLED_ENTRIES: usize = 32;

/// A stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DirectoryIdentity {
    /// Can change across boots, so it only supports a birth time of low resolution.
    device: u64,
    pub inode: u64,
    birth_time: Option<Duration>,
    /// False where the file system assigns inode numbers at each mount.
    has_stable_inode: bool,
    /// Without a birth time: the inode and ctime of some entries. A rename of the directory preserves them, and no
    /// program can set a ctime, so they distinguish the directory from a later one that reuses its inode.
    entry_samples: Vec<(u64, i64, i64)>,
}

impl DirectoryIdentity {
    /// Stats the directory at `path`, and samples its entries if it has no usable birth time.
    pub fn from_path(path: &Path) -> io::Result<Self> {
        let metadata = fs::metadata(path)?;
        let file_system = FileSystemKind::detect(path);
        let mut birth_time = get_birth_time(&metadata);
        if file_system == FileSystemKind::Overlay {
            // A directory older than the mount is in a lower layer, and its first write gives it a new birth time.
            let stat_on_same_mount = |ancestor: &Path| {
                fs::metadata(ancestor).ok().filter(|entry_metadata| entry_metadata.dev() == metadata.dev())
            };
            let mount_root = path.ancestors().map_while(stat_on_same_mount).last();
            birth_time = birth_time.filter(|time| Some(*time) >= mount_root.as_ref().and_then(get_birth_time));
        }
        Ok(Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            birth_time,
            has_stable_inode: file_system.has_stable_inodes(),
            entry_samples: if birth_time.is_some() { Vec::new() } else { sample_entries(path) },
        })
    }

    /// Reads only what `has_same_inode_and_birth_time` compares.
    pub fn read_inode_and_birth_time(path: &Path) -> io::Result<Self> {
        let metadata = fs::metadata(path)?;
        Ok(Self { inode: metadata.ino(), birth_time: get_birth_time(&metadata), ..Self::default() })
    }

    pub fn has_same_inode_and_birth_time(&self, other: &Self) -> bool {
        (self.inode, self.birth_time) == (other.inode, other.birth_time)
    }

    /// Whether `other`, found at another path, is provably this directory.
    pub fn is_same_directory(&self, other: &Self) -> bool {
        self.has_same_inode_and_birth_time(other)
            && match self.birth_time {
                Some(time) => time.subsec_nanos() != 0 || self.device == other.device,
                None => self.entry_samples.iter().any(|sample| other.entry_samples.contains(sample)),
            }
    }

    /// Whether `other`, found at the same path, is provably another directory.
    pub fn is_replaced_by(&self, other: &Self) -> bool {
        let has_stable_inodes = self.has_stable_inode && other.has_stable_inode;
        let birth_times_differ = self.birth_time.zip(other.birth_time).is_some_and(|(old, new)| old != new);
        // On macOS, setting an earlier mtime also sets the birth time, and APFS never reuses an inode.
        let relies_on_inode = IS_MACOS && has_stable_inodes;
        (has_stable_inodes && self.inode != other.inode) || (birth_times_differ && !relies_on_inode)
    }
}

fn get_birth_time(metadata: &Metadata) -> Option<Duration> {
    metadata.created().ok()?.duration_since(UNIX_EPOCH).ok().filter(|time| !time.is_zero())
}

fn sample_entries(directory: &Path) -> Vec<(u64, i64, i64)> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten().take(MAX_SAMPLED_ENTRIES);
    entries
        .filter_map(|entry| entry.metadata().ok())
        .map(|entry_metadata| (entry_metadata.ino(), entry_metadata.ctime(), entry_metadata.ctime_nsec()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn make_identity(device: u64, inode: u64, birth_nanoseconds: Option<u64>) -> DirectoryIdentity {
        let birth_time = birth_nanoseconds.map(Duration::from_nanos);
        DirectoryIdentity { device, inode, birth_time, has_stable_inode: true, entry_samples: Vec::new() }
    }

    #[test]
    fn device_number_may_change_across_boots() {
        let (old, new) = (make_identity(1, 7, Some(5)), make_identity(2, 7, Some(5)));
        assert!(old.is_same_directory(&new) && !old.is_replaced_by(&new));
    }

    #[test]
    fn birth_time_in_whole_seconds_needs_same_device() {
        let make_identity_on_device = |device| make_identity(device, 2, Some(3_000_000_000));
        assert!(make_identity_on_device(1).is_same_directory(&make_identity_on_device(1)));
        assert!(!make_identity_on_device(1).is_same_directory(&make_identity_on_device(2)));
    }

    #[test]
    fn reused_inode_is_another_directory() {
        let (old, new) = (make_identity(1, 7, Some(5)), make_identity(1, 7, Some(6)));
        assert!(!old.is_same_directory(&new));
        assert_eq!(old.is_replaced_by(&new), !IS_MACOS);
    }

    #[test]
    fn without_birth_time_an_entry_must_match() {
        let parent = tempfile::tempdir().unwrap();
        let [original, renamed, copy] = ["original", "renamed", "copy"].map(|name| parent.path().join(name));
        for directory in [&original, &copy] {
            fs::create_dir(directory).unwrap();
            fs::write(directory.join("dag.py"), "").unwrap();
        }
        let read_identity =
            |path| DirectoryIdentity { entry_samples: sample_entries(path), ..make_identity(1, 7, None) };
        let recorded_identity = read_identity(&original);
        fs::rename(&original, &renamed).unwrap();
        assert!(recorded_identity.is_same_directory(&read_identity(&renamed)));
        assert!(!recorded_identity.is_same_directory(&read_identity(&copy)));
    }

    #[test]
    fn remount_with_new_inode_numbers_is_no_replacement() {
        let make_identity_with_inode =
            |inode| DirectoryIdentity { has_stable_inode: false, ..make_identity(1, inode, None) };
        assert!(!make_identity_with_inode(7).is_replaced_by(&make_identity_with_inode(8)));
    }
}
