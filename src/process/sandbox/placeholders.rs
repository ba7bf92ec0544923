//! Empty placeholders for protected directories that do not exist yet, since only an existing path can be mounted
//! read-only.
//!
//! Removing one would detach the mount in every other sandbox that uses it, in any Otto process. So each sandbox holds
//! a shared lock on it, and the last to exit removes it. `PLACEHOLDER_MODE` marks a directory as a placeholder.

use std::fs::{self, DirBuilder, File, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::process::watchdog;
use crate::settings::file::write_private;

const PLACEHOLDER_MODE: u32 = 0o1700;

/// Each directory precedes its descendants.
#[derive(Default)]
pub struct MountPlaceholders(Vec<(PathBuf, File)>);

impl MountPlaceholders {
    /// Creates and locks the missing `directories`. One that cannot be created is skipped, since the command could not
    /// create it either.
    pub fn acquire(directories: impl Iterator<Item = PathBuf>) -> Self {
        let mut required_paths: Vec<PathBuf> = Vec::new();
        for directory in directories {
            let is_real = |path: &Path| path.symlink_metadata().is_ok_and(|metadata| !is_placeholder(&metadata));
            required_paths.extend(directory.ancestors().take_while(|path| !is_real(path)).map(Path::to_owned));
        }
        required_paths.sort();
        required_paths.dedup();
        // Another holder may remove a placeholder between its creation and the lock.
        let placeholders = required_paths
            .into_iter()
            .filter_map(|path| (0..3).find_map(|_| create_and_lock(&path)).map(|lock| (path, lock)));
        let placeholders: Vec<_> = placeholders.collect();
        for (path, _) in &placeholders {
            watchdog::watch_path(path);
        }
        Self(placeholders)
    }

    /// Whether `path` is one of these placeholders.
    pub fn contains(&self, path: &Path) -> bool {
        self.0.iter().any(|(placeholder, _)| placeholder == path)
    }
}

/// The directory to mount on a placeholder, which git ignores. `git clean` and `git stash -u` would fail on an empty
/// one, which they try to remove.
pub fn create_ignored_directory(cache_directory: &Path) -> Option<PathBuf> {
    let directory = cache_directory.join("stand-in");
    let gitignore_path = directory.join(".gitignore");
    (gitignore_path.exists() || write_private(&gitignore_path, b"*\n").is_ok()).then_some(directory)
}

fn is_placeholder(metadata: &fs::Metadata) -> bool {
    metadata.is_dir() && metadata.mode() & 0o1777 == PLACEHOLDER_MODE
}

fn create_and_lock(path: &Path) -> Option<File> {
    let _ = DirBuilder::new().mode(PLACEHOLDER_MODE).create(path);
    let directory = File::open(path).ok()?;
    directory.lock_shared().ok()?;
    (directory.metadata().ok()?.ino() == path.metadata().ok()?.ino()).then_some(directory)
}

impl Drop for MountPlaceholders {
    fn drop(&mut self) {
        for (path, directory) in self.0.iter().rev() {
            if directory.try_lock().is_ok() && fs::remove_dir(path).is_err() {
                // It is not empty, so it becomes an ordinary directory.
                let _ = directory.set_permissions(Permissions::from_mode(0o700));
            }
            watchdog::unwatch_path(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholder_is_removed_by_its_last_holder() {
        let project = tempfile::tempdir().unwrap();
        let settings = project.path().join(".astro/otto");
        let [first, second] = [(); 2].map(|()| MountPlaceholders::acquire([settings.clone()].into_iter()));
        drop(first);
        assert!(settings.is_dir());
        drop(second);
        assert_eq!(fs::read_dir(project.path()).unwrap().count(), 0);
    }

    #[test]
    fn preexisting_or_nonempty_directory_is_kept() {
        let project = tempfile::tempdir().unwrap();
        let [empty_directory, nonempty_directory] = ["empty", "filled"].map(|name| project.path().join(name));
        fs::create_dir(&empty_directory).unwrap();
        let placeholders =
            MountPlaceholders::acquire([empty_directory.clone(), nonempty_directory.clone()].into_iter());
        fs::write(nonempty_directory.join("settings.json"), "{}").unwrap();
        drop(placeholders);
        assert!(empty_directory.is_dir());
        assert!(!is_placeholder(&nonempty_directory.metadata().unwrap()));
    }
}
