//! Bounded walks of everything under a path, whether git ignores it or not.

use std::fs;
use std::path::{Path, PathBuf};

/// A walk of this many entries takes about a quarter of a second.
const MAX_ENTRY_COUNT: usize = 200_000;

/// The tree has more than `MAX_ENTRY_COUNT` entries.
pub struct TreeTooLarge;

/// Calls `enter` on each entry under `root`, and descends into the directories for which it returns true. Links are not
/// followed.
pub fn walk_tree(root: &Path, mut enter: impl FnMut(&Path) -> bool) -> Result<(), TreeTooLarge> {
    let (mut pending_directories, mut entry_count) = (vec![root.to_owned()], 0);
    while let Some(directory) = pending_directories.pop() {
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            entry_count += 1;
            if entry_count > MAX_ENTRY_COUNT {
                return Err(TreeTooLarge);
            }
            let path = entry.path();
            if enter(&path) && entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
                pending_directories.push(path);
            }
        }
    }
    Ok(())
}

#[derive(Default)]
pub struct DiskUsage {
    pub file_count: usize,
    pub bytes: u64,
}

/// A limit on the total size of files and directories.
#[derive(Clone, Copy, Debug)]
pub struct SizeLimit {
    pub max_bytes: u64,
    /// What each entry costs besides its content, so that `max_bytes` also bounds their number.
    pub entry_overhead_bytes: u64,
}

impl SizeLimit {
    /// Counts the files and bytes at and under `paths`. Returns `None` as soon as they exceed the limit.
    pub fn measure_paths(self, paths: &[PathBuf]) -> Option<DiskUsage> {
        let (mut pending_paths, mut usage, mut entry_count) = (paths.to_vec(), DiskUsage::default(), 0);
        while let Some(path) = pending_paths.pop() {
            let Ok(metadata) = fs::symlink_metadata(&path) else { continue };
            if metadata.is_dir() {
                pending_paths.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
            } else {
                usage = DiskUsage { file_count: usage.file_count + 1, bytes: usage.bytes + metadata.len() };
            }
            entry_count += 1;
            if usage.bytes + entry_count * self.entry_overhead_bytes > self.max_bytes {
                return None;
            }
        }
        Some(usage)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn size_limit_counts_content_and_overhead() {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join("a.txt"), "12345").unwrap();
        let paths = [directory.path().to_owned()];
        let measure = |max_bytes| SizeLimit { max_bytes, entry_overhead_bytes: 10 }.measure_paths(&paths);
        assert_eq!(measure(25).map(|usage| (usage.file_count, usage.bytes)), Some((1, 5)));
        assert!(measure(24).is_none());
    }

    #[test]
    fn link_to_a_directory_is_visited_but_not_followed() {
        let directory = tempfile::tempdir().unwrap();
        let link = directory.path().join("cycle");
        std::os::unix::fs::symlink(directory.path(), &link).unwrap();
        let mut visited_paths = Vec::new();
        let result = walk_tree(directory.path(), |path| {
            visited_paths.push(path.to_owned());
            true
        });
        assert!(result.is_ok());
        assert_eq!(visited_paths, [link]);
    }
}
