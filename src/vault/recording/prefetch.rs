//! Stores files ahead of a command that is replacing many in one directory, so that they share one commit.
//!
//! A prefetched file has a pending row in the journal. The row becomes a change if the command writes to the unchanged
//! file soon afterwards, and is deleted otherwise.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use anyhow::Result;
use rayon::prelude::*;

use super::recorder::lock_mutex;
use super::tracker::ChangeTracker;
use crate::vault::packs::BlobWriter;
use crate::vault::state::{FileStat, PathState, to_nanoseconds};

const MAX_FILE_BYTES: u64 = 64 << 10;
const MAX_BATCH_SIZE: usize = 2048;

/// How often a file of each directory has had to be stored while its call waited.
#[derive(Default)]
pub struct Prefetcher {
    miss_counts: HashMap<PathBuf, u32>,
}

impl Prefetcher {
    /// Counts a miss at `path`, and stores some of its siblings. The batch grows with the misses in that directory, so
    /// a command that changes few of its files causes little extra work.
    pub fn prefetch_siblings(
        &mut self,
        path: &Path,
        blob_writer: &BlobWriter,
        tracker: &Mutex<ChangeTracker>,
    ) -> Result<()> {
        let Some(directory) = path.parent() else { return Ok(()) };
        let miss_count = self.miss_counts.entry(directory.to_owned()).or_default();
        *miss_count += 1;
        if *miss_count < 3 {
            return Ok(());
        }
        let batch_size = MAX_BATCH_SIZE.min(4usize.saturating_pow(*miss_count));
        let now = to_nanoseconds(SystemTime::now());
        let entries = directory.read_dir().into_iter().flatten().flatten();
        let files = entries.filter(|entry| entry.file_type().is_ok_and(|file_type| file_type.is_file()));
        let siblings = files
            .map(|entry| entry.path())
            .filter(|sibling| sibling != path && !lock_mutex(tracker).is_tracked(sibling));
        let store_sibling = |sibling: PathBuf| {
            let stat = FileStat::from_path(&sibling).ok()??;
            let is_eligible = stat.size <= MAX_FILE_BYTES && stat.compute_trusted_digest(now).is_some();
            is_eligible.then(|| Ok((blob_writer.store_path(&sibling, &stat)?, sibling, stat)))
        };
        let siblings: Vec<_> = siblings.take(batch_size).collect();
        let stored_files: Vec<_> = siblings.into_par_iter().filter_map(store_sibling).collect::<Result<_>>()?;
        // Listing a directory that offers nothing is not worth repeating at every miss.
        if stored_files.is_empty() {
            *miss_count = 0;
        }
        let mut tracker = lock_mutex(tracker);
        for (state, sibling, stat) in stored_files.into_iter().filter(|(state, ..)| matches!(state, PathState::File(_)))
        {
            tracker.add_prefetched(sibling, state, stat);
        }
        Ok(())
    }
}
