//! The paths that a checkpoint covers, and those that it could not scan or store.

use std::collections::HashSet;
use std::ffi::OsString;
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::stat_cache::StatCache;
use crate::vault::scan::{ScanLimits, ScanResult, TreeScanner, is_under_any};
use crate::vault::state::{FileStat, PathChange, PathState, UnknownState, to_nanoseconds};
use crate::vault::store::VaultStore;
use crate::walk;

/// A stored format. Paths are `OsString`s because they need not be UTF-8.
#[derive(Default, Serialize, Deserialize)]
pub struct CheckpointScope {
    targets: Vec<OsString>,
    #[serde(rename = "folders")]
    directories: Vec<OsString>,
    #[serde(rename = "unseen")]
    unscanned_paths: Vec<OsString>,
    /// The inode and mtime of each unstored file or directory. A rename preserves both.
    #[serde(rename = "unkept")]
    unstored_identities: HashSet<(u64, i64)>,
    /// The unscanned directories that are neither caches nor empty, with their mtimes.
    #[serde(default)]
    #[serde(rename = "missed_if_gone")]
    unstored_directories: Vec<(OsString, i64)>,
    /// A digest of the packages in each unscanned virtualenv or `node_modules`.
    #[serde(default)]
    package_digests: Vec<(OsString, [u8; 32])>,
    #[serde(default)]
    start_time_ns: i64,
}

impl CheckpointScope {
    /// Removes nested paths, and widens each missing target to its outermost missing ancestor.
    pub fn new(targets: &[PathBuf], directories: &[PathBuf]) -> Self {
        let targets = keep_outermost_paths(targets.iter().map(|target| find_first_missing_ancestor(target)).collect());
        Self { targets, directories: keep_outermost_paths(directories.to_vec()), ..Self::default() }
    }

    /// Whether `path` is one that the command was known to change.
    pub fn is_target(&self, path: &Path) -> bool {
        self.targets.iter().any(|target| path.starts_with(target))
    }

    /// The targets, followed by the directories.
    pub fn list_roots(&self) -> Vec<PathBuf> {
        self.targets.iter().chain(&self.directories).map(PathBuf::from).collect()
    }

    /// Scans before the command. Oversized files are included in the entries, so that undo can report that it does not
    /// cover them.
    pub fn scan_before(&mut self, store: &VaultStore) -> ScanResult {
        self.start_time_ns = to_nanoseconds(SystemTime::now());
        let mut scan = self.scan_roots(store, |limits| limits);
        for path in scan.oversized_paths.iter().chain(&scan.skipped_paths) {
            let stat = FileStat::from_path(path).ok().flatten();
            self.unstored_identities.extend(stat.map(|stat| (stat.inode, stat.mtime_ns)));
            match stat {
                Some(stat) if stat.file_type.is_file() => scan.entries.push((path.clone(), stat)),
                _ => self.unscanned_paths.push(path.into()),
            }
            let unstored_directory = stat
                .filter(|stat| stat.file_type.is_dir() && !walk::is_cache_directory(path) && !is_empty_directory(path));
            if unstored_directory.is_some() && (walk::is_virtualenv(path) || path.ends_with("node_modules")) {
                self.package_digests.push((path.into(), digest_packages(path)));
            }
            self.unstored_directories.extend(unstored_directory.map(|stat| (path.into(), stat.mtime_ns)));
        }
        scan
    }

    /// The unstored directories that no longer exist, so that undo can report that it does not restore them.
    pub fn list_lost_directories(&self) -> impl Iterator<Item = PathChange> {
        let is_removed = |path: &OsString| FileStat::from_path(Path::new(path)).is_ok_and(|stat| stat.is_none());
        self.unstored_directories.iter().filter(move |(path, _)| is_removed(path)).map(|(path, mtime_ns)| PathChange {
            path: path.into(),
            before: PathState::Unstored { size: 0, mtime_ns: *mtime_ns },
            after: PathState::Absent,
        })
    }

    /// The unscanned environments whose packages have changed, so that undo can report that it does not revert them.
    /// Those under `denied_paths` were read-only to the command, and are not searched.
    pub fn list_changed_environments(
        &self,
        store: &VaultStore,
        denied_paths: &[PathBuf],
    ) -> impl Iterator<Item = PathChange> {
        let scanner = TreeScanner::new(&store.settings.paths, ScanLimits::TARGET.without_size_limits());
        let is_modified = |(path, stat): &(PathBuf, FileStat)| {
            let is_package_file =
                || path.iter().all(|name| name != "__pycache__" && name != ".cache") && !path.ends_with(".lock");
            stat.mtime_ns >= self.start_time_ns && stat.file_type.is_file() && is_package_file()
        };
        let has_changed = move |(path, digest): &&(OsString, [u8; 32])| {
            let path = Path::new(path);
            path.is_dir()
                && !denied_paths.iter().any(|denied_path| path.starts_with(denied_path))
                && (digest_packages(path) != *digest || scanner.scan_tree(path).entries.iter().any(is_modified))
        };
        self.package_digests.iter().filter(has_changed).map(|(path, _)| PathChange {
            path: path.into(),
            before: PathState::Unstored { size: 0, mtime_ns: 0 },
            after: PathState::Unknown(UnknownState::Untraced),
        })
    }

    /// The virtualenvs and `node_modules` directories that [`scan_before`](Self::scan_before) skipped.
    pub fn list_environments(&self) -> impl Iterator<Item = PathBuf> {
        self.package_digests.iter().map(|(path, _)| path.into())
    }

    /// Scans after the command, without size limits.
    pub fn scan_after(&self, store: &VaultStore) -> ScanResult {
        self.scan_roots(store, ScanLimits::without_size_limits)
    }

    fn scan_roots(&self, store: &VaultStore, adjust_limits: fn(ScanLimits) -> ScanLimits) -> ScanResult {
        let scan_all = |roots: &[OsString], limits| {
            let scanner =
                TreeScanner::new(&store.settings.paths, adjust_limits(limits)).with_excluded(&self.unscanned_paths);
            let mut scan = ScanResult::default();
            for root in roots {
                scan.merge(scanner.scan_tree(Path::new(root)));
            }
            scan
        };
        let mut scan = scan_all(&self.directories, ScanLimits::DIRECTORY);
        if !self.targets.is_empty() {
            // Targets have higher limits, so their scan replaces that of the enclosing directory.
            let targets = to_path_set(&self.targets);
            scan.entries.retain(|(path, _)| !is_under_any(path, &targets));
            scan.skipped_paths.retain(|path| !is_under_any(path, &targets));
            scan.oversized_paths.retain(|path| !is_under_any(path, &targets));
            scan.merge(scan_all(&self.targets, ScanLimits::TARGET));
        }
        scan
    }

    /// Removes the `entries` that are under an unscanned path or are renamed unstored files. Undo must never treat them
    /// as new.
    pub fn retain_scanned(&self, entries: &mut Vec<&(PathBuf, FileStat)>, stat_cache: &StatCache) {
        let (mut unscanned_paths, targets) = (to_path_set(&self.unscanned_paths), to_path_set(&self.targets));
        let is_moved = |path, stat: &FileStat| {
            self.unstored_identities.contains(&(stat.inode, stat.mtime_ns)) && !stat_cache.get_state(path).exists()
        };
        unscanned_paths
            .extend(entries.iter().filter(|(path, stat)| is_moved(path, stat)).map(|&(path, _)| path.as_path()));
        entries.retain(|(path, _)| {
            let nearest_ancestor =
                path.ancestors().find(|path| unscanned_paths.contains(path) || targets.contains(path));
            !nearest_ancestor.is_some_and(|nearest_ancestor| unscanned_paths.contains(nearest_ancestor))
        });
    }
}

/// Hashes the name and inode of each entry of `environment` and of its `site-packages`, except for caches and locks.
fn digest_packages(environment: &Path) -> [u8; 32] {
    let list_entries = |directory: PathBuf| directory.read_dir().into_iter().flatten().flatten();
    let site_packages =
        list_entries(environment.join("lib")).map(|python_directory| python_directory.path().join("site-packages"));
    let entries = site_packages.chain([environment.to_owned()]).flat_map(list_entries);
    let mut packages: Vec<_> = entries.map(|entry| (entry.file_name(), entry.ino())).collect();
    packages.retain(|(name, _)| name != "__pycache__" && !name.as_encoded_bytes().starts_with(b"."));
    packages.sort_unstable();
    let mut hasher = blake3::Hasher::new();
    for (name, inode) in packages {
        hasher.update(name.as_encoded_bytes()).update(&inode.to_le_bytes());
    }
    hasher.finalize().into()
}

fn is_empty_directory(directory: &Path) -> bool {
    directory.read_dir().is_ok_and(|mut entries| entries.next().is_none())
}

fn to_path_set(paths: &[OsString]) -> HashSet<&Path> {
    paths.iter().map(Path::new).collect()
}

/// Removes each of `paths` that is under another.
fn keep_outermost_paths(mut paths: Vec<PathBuf>) -> Vec<OsString> {
    paths.sort_unstable();
    paths.dedup_by(|path_after, path_before| path_after.starts_with(path_before));
    paths.into_iter().map(PathBuf::into_os_string).collect()
}

/// The first directory that `mkdir -p` would create for `path`, or `path` itself if it exists.
fn find_first_missing_ancestor(path: &Path) -> PathBuf {
    path.ancestors().take_while(|directory| directory.symlink_metadata().is_err()).last().unwrap_or(path).to_owned()
}
