//! An incremental search of a directory tree for the paths that the sandbox must treat specially.
//!
//! The first search lists the tree. Later ones cost one `stat` per directory in a small tree. A large tree is watched
//! instead, so that the cost follows the number of changes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, FileType, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rayon::prelude::*;

use crate::platform::DirectoryWatcher;

/// The coarsest timestamp of any file system. A directory changed more recently could change again unnoticed.
const TIMESTAMP_RESOLUTION: Duration = Duration::from_secs(2);
/// Below this, polling takes less time than the kernel needs to close an inotify instance at exit.
const MIN_WATCHED_ENTRY_COUNT: usize = 5_000;

static INDEXES: Mutex<BTreeMap<TreeSearchScope, TreeIndex>> = Mutex::new(BTreeMap::new());

/// Selects entries by path and type. It must give the same answer for an entry until that entry is replaced.
pub type EntryFilter<'a> = &'a (dyn Fn(&Path, FileType) -> bool + Sync);

/// The part of a tree to search, breadth first. Links are not followed.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TreeSearchScope {
    pub root: PathBuf,
    /// 0 lists only `root`.
    pub max_depth: usize,
    /// A scope with a limit also stays on the file system of `root`.
    pub max_directory_count: Option<usize>,
    pub excluded_directories: Vec<PathBuf>,
    /// Directories with these names are not searched.
    pub excluded_names: &'static [&'static str],
    /// Identifies the filter. Searches with equal scopes share an index.
    pub filter_key: String,
}

#[derive(Default)]
pub struct SearchResult {
    /// The entries that the filter selects. Selected directories are not searched.
    pub matches: Vec<PathBuf>,
    /// A command could have removed the permissions of these for the search, and could restore them.
    pub unreadable_directories: Vec<PathBuf>,
}

/// Searches `scope`, reusing the last search of it.
pub fn search_tree(scope: &TreeSearchScope, filter: EntryFilter<'_>) -> SearchResult {
    let mut indexes = INDEXES.lock().unwrap_or_else(PoisonError::into_inner);
    let index = indexes.entry(scope.clone()).or_insert_with(|| TreeIndex::new(scope.clone()));
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    index.refresh(filter, now.saturating_sub(TIMESTAMP_RESOLUTION))
}

struct TreeIndex {
    scope: TreeSearchScope,
    directories: BTreeMap<PathBuf, IndexedDirectory>,
    polled_directories: BTreeSet<PathBuf>,
    unreadable_directories: BTreeSet<PathBuf>,
    matches: BTreeSet<PathBuf>,
    /// The number of entries listed so far, repeats included.
    listed_entry_count: usize,
    watcher: Option<DirectoryWatcher>,
}

struct IndexedDirectory {
    device: u64,
    inode: u64,
    /// The change time at the last listing. None if that was too recent to rely on.
    change_time: Option<Duration>,
    watch_descriptor: Option<i32>,
}

#[derive(Default)]
struct DirectoryScan {
    entry_count: usize,
    matches: Vec<PathBuf>,
    subdirectories: Vec<PathBuf>,
}

fn get_change_time(metadata: &Metadata) -> Duration {
    Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
}

fn list_directory(path: &Path, filter: EntryFilter<'_>) -> io::Result<DirectoryScan> {
    rustix::fs::access(path, rustix::fs::Access::EXEC_OK)?;
    let mut listing = DirectoryScan::default();
    for entry in fs::read_dir(path)?.flatten() {
        let (path, Ok(file_type)) = (entry.path(), entry.file_type()) else { continue };
        listing.entry_count += 1;
        if filter(&path, file_type) {
            listing.matches.push(path);
        } else if file_type.is_dir() {
            listing.subdirectories.push(path);
        }
    }
    Ok(listing)
}

fn find_subtree<'a>(sorted_paths: impl Iterator<Item = &'a PathBuf>, root: &Path) -> Vec<PathBuf> {
    sorted_paths.take_while(|path| path.starts_with(root)).cloned().collect()
}

impl TreeIndex {
    fn new(scope: TreeSearchScope) -> Self {
        let (polled_directories, unreadable_directories, matches) = Default::default();
        let directories = BTreeMap::new();
        Self {
            scope,
            directories,
            polled_directories,
            unreadable_directories,
            matches,
            listed_entry_count: 0,
            watcher: None,
        }
    }

    /// Change times before `stable_before` are reliable.
    fn refresh(&mut self, filter: EntryFilter<'_>, stable_before: Duration) -> SearchResult {
        let changed_paths = self.watcher.as_mut().map_or(Some(BTreeSet::new()), DirectoryWatcher::read_changed_paths);
        let mut changed_paths = changed_paths.unwrap_or_else(|| BTreeSet::from([self.scope.root.clone()]));
        for path in &changed_paths {
            self.remove_subtree(path);
        }
        // A directory is polled once more after its watch starts, so that no change falls between the two.
        let polled_paths: Vec<PathBuf> = self.polled_directories.iter().cloned().collect();
        self.start_watching(&polled_paths);
        let mut pending_directories = Vec::new();
        for path in polled_paths {
            match (self.directories.get(&path), path.symlink_metadata()) {
                (None, _) => {}
                (Some(directory), Ok(metadata)) if metadata.is_dir() && metadata.ino() == directory.inode => {
                    pending_directories
                        .extend((directory.change_time != Some(get_change_time(&metadata))).then_some(path));
                }
                (Some(_), _) => {
                    self.remove_subtree(&path);
                    changed_paths.insert(path);
                }
            }
        }
        for path in changed_paths {
            let is_indexed = path.parent().is_some_and(|parent| self.directories.contains_key(parent));
            match path.symlink_metadata().ok().filter(|_| is_indexed).map(|metadata| metadata.file_type()) {
                Some(file_type) if filter(&path, file_type) => drop(self.matches.insert(path)),
                Some(file_type) if file_type.is_dir() && self.is_in_scope(&path) => pending_directories.push(path),
                _ => {}
            }
        }
        if self.directories.is_empty() {
            pending_directories.push(self.scope.root.clone());
        }
        while !pending_directories.is_empty() {
            pending_directories = self.list_directories(pending_directories, filter, stable_before);
        }
        SearchResult {
            matches: self.matches.iter().cloned().collect(),
            unreadable_directories: self.unreadable_directories.iter().cloned().collect(),
        }
    }

    fn start_watching(&mut self, paths: &[PathBuf]) {
        if self.watcher.is_none() && self.listed_entry_count >= MIN_WATCHED_ENTRY_COUNT {
            self.watcher = DirectoryWatcher::new(&self.scope.root);
        }
        let root_device = self.directories.get(&self.scope.root).map(|root| root.device);
        let Some(watcher) = &mut self.watcher else { return };
        for path in paths.iter().filter(|path| !self.unreadable_directories.contains(*path)) {
            if let Some(directory) =
                self.directories.get_mut(path).filter(|directory| Some(directory.device) == root_device)
                && let Some(descriptor) = watcher.add_watch(path)
            {
                directory.watch_descriptor = Some(descriptor);
                self.polled_directories.remove(path);
            }
        }
    }

    /// Lists `paths`, and returns their subdirectories that are not in the index yet.
    fn list_directories(
        &mut self,
        mut paths: Vec<PathBuf>,
        filter: EntryFilter<'_>,
        stable_before: Duration,
    ) -> Vec<PathBuf> {
        paths.sort();
        paths.dedup();
        let mut required_device = None;
        if let Some(max_count) = self.scope.max_directory_count {
            let mut free_slots = 0..max_count.saturating_sub(self.directories.len());
            paths.retain(|path| self.directories.contains_key(path) || free_slots.next().is_some());
            required_device = self.directories.get(&self.scope.root).map(|root| root.device);
        }
        let list = |path: PathBuf| {
            let metadata = path.symlink_metadata().ok().filter(Metadata::is_dir)?;
            required_device.is_none_or(|device| device == metadata.dev()).then_some(())?;
            Some((list_directory(&path, filter), path, metadata))
        };
        let listings: Vec<_> = match paths.len() {
            // Waking the thread pool takes longer than listing a few directories.
            ..8 => paths.into_iter().filter_map(list).collect(),
            _ => paths.into_par_iter().filter_map(list).collect(),
        };
        let mut subdirectories = Vec::new();
        for (listing, path, metadata) in listings {
            let change_time = Some(get_change_time(&metadata)).filter(|time| *time < stable_before && listing.is_ok());
            let watch_descriptor = self.directories.get(&path).and_then(|directory| directory.watch_descriptor);
            if watch_descriptor.is_none() {
                self.polled_directories.insert(path.clone());
            }
            for old_match in find_subtree(self.matches.range(path.clone()..), &path) {
                if old_match.parent() == Some(&path) {
                    self.matches.remove(&old_match);
                }
            }
            match listing {
                Ok(listing) => {
                    self.unreadable_directories.remove(&path);
                    self.listed_entry_count += listing.entry_count;
                    self.matches.extend(listing.matches);
                    subdirectories.extend(listing.subdirectories);
                }
                Err(_) => drop(self.unreadable_directories.insert(path.clone())),
            }
            let directory =
                IndexedDirectory { device: metadata.dev(), inode: metadata.ino(), change_time, watch_descriptor };
            self.directories.insert(path, directory);
        }
        subdirectories.retain(|path| !self.directories.contains_key(path) && self.is_in_scope(path));
        subdirectories
    }

    fn is_in_scope(&self, directory: &PathBuf) -> bool {
        directory.iter().count() - self.scope.root.iter().count() <= self.scope.max_depth
            && !self.scope.excluded_names.iter().any(|name| directory.ends_with(name))
            && !self.scope.excluded_directories.contains(directory)
    }

    fn remove_subtree(&mut self, root: &Path) {
        for path in find_subtree(self.matches.range(root.to_owned()..), root) {
            self.matches.remove(&path);
        }
        for path in find_subtree(self.directories.range(root.to_owned()..).map(|(path, _)| path), root) {
            self.polled_directories.remove(&path);
            self.unreadable_directories.remove(&path);
            let descriptor = self.directories.remove(&path).and_then(|directory| directory.watch_descriptor);
            if let Some((watcher, descriptor)) = self.watcher.as_mut().zip(descriptor) {
                watcher.remove_watch(descriptor);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_dotenv(path: &Path, file_type: FileType) -> bool {
        path.ends_with(".env") && !file_type.is_dir()
    }

    fn create_index(root: &Path) -> TreeIndex {
        let (root, excluded_names) = (root.to_owned(), &["node_modules"]);
        TreeIndex::new(TreeSearchScope { root, max_depth: usize::MAX, excluded_names, ..TreeSearchScope::default() })
    }

    #[test]
    fn refreshed_index_equals_a_new_search_after_random_changes() {
        for (seed, listed_entry_count) in [(1, 0), (2, MIN_WATCHED_ENTRY_COUNT), (3, MIN_WATCHED_ENTRY_COUNT)] {
            let (root, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(seed));
            let mut index = TreeIndex { listed_entry_count, ..create_index(root.path()) };
            let mut match_count = 0;
            for _ in 0..300 {
                for _ in 0..rng.u8(1..5) {
                    let mut pick_path = || {
                        let names = (0..rng.u8(1..4)).map(|_| rng.choice(["a", "b", "c", "node_modules"]).unwrap());
                        root.path().join(names.collect::<PathBuf>())
                    };
                    let (path, other_path) = (pick_path(), pick_path());
                    // Many operations fail on a missing path, which is one more case to cover.
                    let _ = match rng.u8(..6) {
                        0 => fs::remove_dir_all(path),
                        1 => fs::remove_file(path.join(".env")),
                        2 | 3 => fs::rename(path, other_path),
                        _ => fs::create_dir_all(&path).and_then(|()| fs::write(path.join(".env"), "")),
                    };
                }
                let expected = create_index(root.path()).refresh(&is_dotenv, Duration::ZERO).matches;
                assert_eq!(index.refresh(&is_dotenv, Duration::ZERO).matches, expected, "seed {seed}");
                match_count += expected.len();
            }
            assert!(match_count > 300);
        }
    }

    #[test]
    fn unchanged_directory_is_not_listed_again() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("dag.py"), "").unwrap();
        let mut index = create_index(root.path());
        index.refresh(&is_dotenv, Duration::MAX);
        index.refresh(&is_dotenv, Duration::MAX);
        assert_eq!(index.listed_entry_count, 1);
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn large_tree_is_not_polled() {
        let root = tempfile::tempdir_in("/dev/shm").unwrap();
        fs::create_dir_all(root.path().join("a/b")).unwrap();
        let mut index = TreeIndex { listed_entry_count: MIN_WATCHED_ENTRY_COUNT, ..create_index(root.path()) };
        index.refresh(&is_dotenv, Duration::ZERO);
        index.refresh(&is_dotenv, Duration::ZERO);
        assert_eq!(index.polled_directories, BTreeSet::new());
    }

    #[test]
    fn search_stops_at_max_depth() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join("a/b")).unwrap();
        for path in ["a/.env", "a/b/.env"] {
            fs::write(root.path().join(path), "").unwrap();
        }
        let mut index = create_index(root.path());
        index.scope.max_depth = 1;
        assert_eq!(index.refresh(&is_dotenv, Duration::ZERO).matches, [root.path().join("a/.env")]);
    }
}
