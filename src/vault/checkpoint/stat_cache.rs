//! The stat digest and state that checkpoints last recorded for each path.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;
use rusqlite::Connection;

use crate::vault::state::{FileStat, PathState};
use crate::vault::store::{CorruptIndex, as_path_bytes, get_descendant_range};

pub struct StatCacheEntry {
    /// `None` if the stat is too recent to detect a later change.
    pub digest: Option<i64>,
    pub state: PathState,
}

pub struct StatCache(HashMap<OsString, StatCacheEntry>);

pub struct StatCacheDiff<'a> {
    /// New, or not proven unchanged by their stat.
    pub stale_entries: Vec<&'a (PathBuf, FileStat)>,
    pub removed_paths: Vec<PathBuf>,
}

impl StatCache {
    /// Loads the entries at and under `roots` as of `checkpoint_id`.
    pub fn from_index(index: &Connection, roots: &[PathBuf], checkpoint_id: i64) -> Result<Self> {
        let mut query = index.prepare_cached(
            "SELECT path, stamp, state FROM seen
             WHERE path >= ?1 AND path < ?2 AND since <= ?3 AND (until IS NULL OR until > ?3)",
        )?;
        let mut entries = Vec::new();
        for root in roots {
            let root_range = (as_path_bytes(root).to_vec(), [as_path_bytes(root), b"\0"].concat());
            for (range_start, range_end) in [root_range, get_descendant_range(root)] {
                let mut rows = query.query((range_start, range_end, checkpoint_id))?;
                while let Some(row) = rows.next()? {
                    let state = PathState::from_bytes(row.get_ref(2)?.as_blob()?).context(CorruptIndex)?;
                    let path = OsStr::from_bytes(row.get_ref(0)?.as_blob()?).to_owned();
                    entries.push((path, StatCacheEntry { digest: row.get(1)?, state }));
                }
            }
        }
        Ok(Self(entries.into_iter().collect()))
    }

    /// The cached state of `path`, or `Absent` if it has no entry.
    pub fn get_state(&self, path: &Path) -> &PathState {
        self.0.get(path.as_os_str()).map_or(&PathState::Absent, |cached_entry| &cached_entry.state)
    }

    /// Compares the `entries` of a scan with the cache.
    pub fn diff_entries<'a>(&self, entries: &'a [(PathBuf, FileStat)]) -> StatCacheDiff<'a> {
        let is_same = |path: &Path, stat: &FileStat| match self.0.get(path.as_os_str()) {
            Some(StatCacheEntry { state: PathState::Directory { mode }, .. }) => {
                stat.file_type.is_dir() && stat.mode == *mode
            }
            cached_entry => cached_entry.is_some_and(|cached_entry| cached_entry.digest == Some(stat.compute_digest())),
        };
        let stale_entries: Vec<_> = entries.par_iter().filter(|(path, stat)| !is_same(path, stat)).collect();
        let new_count = stale_entries.iter().filter(|(path, _)| !self.get_state(path).exists()).count();
        let mut removed_paths = Vec::new();
        if entries.len() - new_count != self.0.len() {
            let existing_paths: HashSet<&OsStr> = entries.iter().map(|(path, _)| path.as_os_str()).collect();
            removed_paths
                .extend(self.0.keys().filter(|path| !existing_paths.contains(path.as_os_str())).map(PathBuf::from));
        }
        StatCacheDiff { stale_entries, removed_paths }
    }

    /// Updates the cache and the index. Superseded rows remain while an earlier checkpoint may need them.
    pub fn apply_changes(
        &mut self,
        index: &Connection,
        checkpoint_id: i64,
        removed_paths: &[PathBuf],
        mut new_entries: Vec<(OsString, StatCacheEntry)>,
    ) -> Result<()> {
        let mut expire_row = index.prepare_cached("UPDATE seen SET until = ? WHERE path = ? AND until IS NULL")?;
        let mut insert_row = index.prepare_cached("INSERT INTO seen VALUES (?, ?, NULL, ?, ?)")?;
        for path in removed_paths {
            expire_row.execute((checkpoint_id, as_path_bytes(path)))?;
            self.0.remove(path.as_os_str());
        }
        new_entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        for (path, entry) in &new_entries {
            expire_row.execute((checkpoint_id, path.as_bytes()))?;
            insert_row.execute((path.as_bytes(), checkpoint_id, entry.digest, entry.state.to_bytes()))?;
        }
        self.0.extend(new_entries);
        Ok(())
    }
}
