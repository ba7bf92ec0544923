//! Stats everything under a path, git-ignored or not, within a size budget.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, DirEntry};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;
use rustix::fs::FileType;

use super::database::has_database_extension;
use super::state::FileStat;
use crate::settings::Paths;
use crate::walk::{self, DiskUsage, SizeLimit};

/// What each entry costs besides its content, so that a budget also bounds their number.
pub const ENTRY_OVERHEAD_BYTES: u64 = 4 << 10;
/// The size limit for one deletion, or for the known targets of one command.
pub const MAX_STORED_BYTES: u64 = 4 << 30;
/// The limit above which a change cannot be undone.
pub const STORAGE_LIMIT: SizeLimit =
    SizeLimit { max_bytes: MAX_STORED_BYTES, entry_overhead_bytes: ENTRY_OVERHEAD_BYTES };
/// If more entries than this must be dropped to fit the budget, their whole directory counts as oversized.
const MAX_DROPPED_ENTRIES: usize = 64;

#[derive(Clone, Copy)]
pub struct ScanLimits {
    pub max_file_bytes: u64,
    pub max_total_bytes: u64,
    pub skips_generated: bool,
}

impl ScanLimits {
    /// For a path that is known to be about to change.
    pub const TARGET: Self =
        Self { max_file_bytes: MAX_STORED_BYTES, max_total_bytes: MAX_STORED_BYTES, skips_generated: false };
    /// For a working directory, in which any file may change.
    pub const DIRECTORY: Self = Self { max_file_bytes: 64 << 20, max_total_bytes: 1 << 30, skips_generated: true };

    /// Removes the size limits, and keeps `skips_generated`.
    pub fn without_size_limits(self) -> Self {
        Self { max_file_bytes: u64::MAX, max_total_bytes: u64::MAX / 4, ..self }
    }
}

#[derive(Default)]
pub struct ScanResult {
    pub entries: Vec<(PathBuf, FileStat)>,
    /// Generated or unreadable directories, sockets and the like. Nothing is known of what is in them.
    pub skipped_paths: Vec<PathBuf>,
    pub oversized_paths: Vec<PathBuf>,
    cost_bytes: u64,
}

impl ScanResult {
    /// Appends the paths of `other`. Its cost is not added.
    pub fn merge(&mut self, mut other: Self) {
        if self.entries.len() < other.entries.len() {
            std::mem::swap(&mut self.entries, &mut other.entries);
        }
        self.entries.append(&mut other.entries);
        self.skipped_paths.append(&mut other.skipped_paths);
        self.oversized_paths.append(&mut other.oversized_paths);
    }

    fn add_node(&mut self, node: ScanNode) {
        self.cost_bytes = self.cost_bytes.saturating_add(node.get_cost_bytes());
        match node {
            ScanNode::Leaf(path, stat) => self.entries.push((path, stat)),
            ScanNode::Tree(_, tree) => self.merge(tree),
        }
    }

    fn from_skipped(path: PathBuf) -> Self {
        Self { skipped_paths: vec![path], ..Self::default() }
    }

    fn from_oversized(path: PathBuf) -> Self {
        Self { oversized_paths: vec![path], ..Self::default() }
    }
}

pub struct TreeScanner {
    limits: ScanLimits,
    excluded_paths: HashSet<OsString>,
}

/// One entry of a directory, with all that is under it.
enum ScanNode {
    Leaf(PathBuf, FileStat),
    Tree(PathBuf, ScanResult),
}

impl ScanNode {
    fn get_cost_bytes(&self) -> u64 {
        match self {
            // A warehouse is written in small parts, and only its changed chunks are stored again.
            Self::Leaf(path, _) if has_database_extension(path) => ENTRY_OVERHEAD_BYTES,
            Self::Leaf(_, stat) => stat.size + ENTRY_OVERHEAD_BYTES,
            Self::Tree(_, scan) => scan.cost_bytes,
        }
    }

    fn from_oversized(path: PathBuf) -> Self {
        Self::Tree(path.clone(), ScanResult::from_oversized(path))
    }
}

impl TreeScanner {
    /// Excludes Otto's own data, key and cache directories, which may be inside a working directory.
    pub fn new(paths: &Paths, limits: ScanLimits) -> Self {
        Self { limits, excluded_paths: [&paths.data, &paths.keys, &paths.cache].map(Into::into).into() }
    }

    /// Also skips `directories`.
    pub fn with_excluded(mut self, directories: &[OsString]) -> Self {
        self.excluded_paths.extend(directories.iter().cloned());
        self
    }

    /// Stats `root` and everything under it, without following symlinks.
    pub fn scan_tree(&self, root: &Path) -> ScanResult {
        let mut scan = ScanResult::default();
        match FileStat::from_canonical_path(root) {
            Ok(Some(stat)) => scan.add_node(self.scan_entry(root.to_owned(), stat, 0)),
            Ok(None) => {}
            Err(_) => scan.skipped_paths.push(root.to_owned()),
        }
        scan
    }

    fn scan_entry(&self, path: PathBuf, stat: FileStat, depth: usize) -> ScanNode {
        match stat.file_type {
            FileType::RegularFile if stat.size <= MAX_STORED_BYTES && has_database_extension(&path) => {
                ScanNode::Leaf(path, stat)
            }
            FileType::RegularFile if stat.size > self.limits.max_file_bytes => ScanNode::from_oversized(path),
            FileType::RegularFile | FileType::Symlink => ScanNode::Leaf(path, stat),
            FileType::Directory => ScanNode::Tree(path.clone(), self.scan_directory(path, stat, depth)),
            _ => ScanNode::Tree(path.clone(), ScanResult::from_skipped(path)),
        }
    }

    /// Returns `None` if `directory` is to be skipped. Reads at most twice as many entries as the budget allows.
    fn read_entries(&self, directory: &Path, depth: usize) -> Option<Vec<(DirEntry, PathBuf)>> {
        let may_skip = self.limits.skips_generated && depth > 0;
        if self.excluded_paths.contains(directory.as_os_str()) || (may_skip && walk::has_generated_name(directory)) {
            return None;
        }
        let mut entries = Vec::new();
        for entry in
            fs::read_dir(directory).ok()?.take((2 * self.limits.max_total_bytes / ENTRY_OVERHEAD_BYTES) as usize)
        {
            let entry = entry.ok()?;
            let name = entry.file_name();
            if may_skip && walk::is_generated_marker(&name) {
                return None;
            }
            let mut path = PathBuf::with_capacity(directory.as_os_str().len() + 1 + name.len());
            path.extend([directory.as_os_str(), &name]);
            entries.push((entry, path));
        }
        Some(entries)
    }

    fn scan_directory(&self, path: PathBuf, stat: FileStat, depth: usize) -> ScanResult {
        let Some(entries) = self.read_entries(&path, depth) else { return ScanResult::from_skipped(path) };
        let total_cost_bytes = AtomicU64::new(0);
        let is_far_over_budget =
            || depth > 0 && total_cost_bytes.load(Ordering::Relaxed) > 2 * self.limits.max_total_bytes;
        let scan_child = |(entry, path): (DirEntry, PathBuf)| {
            let node = match (!is_far_over_budget()).then(|| entry.metadata())? {
                Ok(metadata) => self.scan_entry(path, FileStat::from_metadata(&metadata), depth + 1),
                Err(error) if error.kind() == ErrorKind::NotFound => return None,
                Err(_) => ScanNode::Tree(path.clone(), ScanResult::from_skipped(path)),
            };
            total_cost_bytes.fetch_add(node.get_cost_bytes(), Ordering::Relaxed);
            Some(node)
        };
        // Parallelizing a small directory costs more than it saves, unless it has subdirectories.
        let is_leaf =
            entries.len() < 500 && !entries.iter().any(|(entry, _)| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let mut nodes: Vec<_> = if is_leaf {
            entries.into_iter().filter_map(scan_child).collect()
        } else {
            entries.into_par_iter().filter_map(scan_child).collect()
        };
        if is_far_over_budget() || !self.drop_largest_nodes(&mut nodes, total_cost_bytes.load(Ordering::Relaxed)) {
            return ScanResult::from_oversized(path);
        }
        let mut scan = ScanResult {
            entries: Vec::with_capacity(nodes.len() + 1),
            cost_bytes: ENTRY_OVERHEAD_BYTES,
            ..ScanResult::default()
        };
        for node in nodes {
            scan.add_node(node);
        }
        if depth > 0 && scan.oversized_paths.len() > 4 * MAX_DROPPED_ENTRIES {
            return ScanResult::from_oversized(path);
        }
        scan.entries.push((path, stat));
        scan
    }

    /// Marks the largest `nodes` as oversized until the rest fit the budget. Returns `false` if `MAX_DROPPED_ENTRIES`
    /// are not enough.
    fn drop_largest_nodes(&self, nodes: &mut [ScanNode], mut cost_bytes: u64) -> bool {
        if cost_bytes > self.limits.max_total_bytes {
            nodes.sort_by_key(|node| Reverse(node.get_cost_bytes()));
        }
        for node in nodes.iter_mut().take(MAX_DROPPED_ENTRIES) {
            if cost_bytes <= self.limits.max_total_bytes {
                break;
            }
            cost_bytes -= node.get_cost_bytes();
            let (ScanNode::Leaf(path, _) | ScanNode::Tree(path, _)) = node;
            *node = ScanNode::from_oversized(std::mem::take(path));
        }
        cost_bytes <= self.limits.max_total_bytes
    }
}

/// Whether `path` is one of `roots` or is under one.
pub fn is_under_any(path: &Path, roots: &HashSet<&Path>) -> bool {
    !roots.is_empty() && path.ancestors().any(|directory| roots.contains(directory))
}

#[derive(Debug, thiserror::Error)]
#[error("it is over the {} GB that the vault can keep. A shell command can do it, with approval", MAX_STORED_BYTES >> 30)]
pub struct SizeLimitExceeded;

/// Counts the files and bytes at and under `paths`. Fails as soon as they exceed `STORAGE_LIMIT`.
pub fn measure_paths(paths: &[PathBuf]) -> Result<DiskUsage, SizeLimitExceeded> {
    STORAGE_LIMIT.measure_paths(paths).ok_or(SizeLimitExceeded)
}
