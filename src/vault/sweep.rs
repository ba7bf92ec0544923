//! Garbage collection: once a day, deletes expired history and reclaims its space.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use rusqlite::Connection;

use super::RETENTION_DAYS;
use super::chunks::decode_chunk_ids;
use super::lock::FileLock;
use super::packs::{BlobLocation, BlobWriter};
use super::scan::is_under_any;
use super::state::{BlobId, PathState};
use super::store::{CommitDurability, SWEEP_LOCK_NAME, VaultStore, as_path_bytes, get_path_column};

const SECONDS_PER_DAY: i64 = 24 * 60 * 60;

impl VaultStore {
    /// The Unix time at or before which history has expired.
    pub fn get_expiry_time(&self) -> i64 {
        self.now_seconds() - RETENTION_DAYS * SECONDS_PER_DAY
    }

    /// Sweeps if a day has passed since the last sweep and the vault is not in use.
    pub fn sweep_if_due(self: &Arc<Self>) -> Result<()> {
        let last_sweep_time: i64 = self.with_index(|index| {
            Ok(index.prepare_cached("SELECT swept FROM vault")?.query_row([], |row| row.get(0))?)
        })?;
        if (self.now_seconds() - last_sweep_time).abs() >= SECONDS_PER_DAY
            && let Some(_sweep_lock) = FileLock::try_acquire_exclusive(&self.get_lock_path(SWEEP_LOCK_NAME))?
        {
            self.sweep_expired(self.get_expiry_time())?;
        }
        Ok(())
    }

    /// Deletes history older than `days`, and returns the bytes that this freed.
    pub fn prune_history(self: &Arc<Self>, days: u16) -> Result<u64> {
        let _sweep_lock = FileLock::acquire_exclusive(&self.get_lock_path(SWEEP_LOCK_NAME))?;
        let bytes_before = self.get_used_bytes()?;
        self.sweep_expired(self.now_seconds() - i64::from(days) * SECONDS_PER_DAY)?;
        Ok((bytes_before - self.get_used_bytes()?).unsigned_abs())
    }

    fn sweep_expired(self: &Arc<Self>, expiry: i64) -> Result<()> {
        // If the index had silently lost rows, the sweep would delete the packs that they refer to.
        self.check_index()?;
        self.commit(CommitDurability::Synced, |index| {
            index.execute("DELETE FROM changes WHERE act IN (SELECT id FROM acts WHERE time <= ?)", [expiry])?;
            index.execute("DELETE FROM acts WHERE time <= ?", [expiry])?;
            delete_expired_roots(index, expiry)?;
            delete_unused_blobs(index)?;
            index.execute("UPDATE vault SET swept = ?", [self.now_seconds()])?;
            Ok(())
        })?;
        // Unused packs are removed first, since compaction needs free space.
        self.remove_unused_packs()?;
        self.compact_packs()?;
        self.remove_unused_packs()?;
        self.with_index(|index| {
            let get_page_count = |pragma| index.pragma_query_value(None, pragma, |row| row.get::<_, i64>(0));
            if get_page_count("freelist_count")? * 2 > get_page_count("page_count")? {
                index.execute_batch("VACUUM")?;
            }
            Ok(())
        })
    }

    /// Also removes packs that a killed process wrote and never indexed.
    fn remove_unused_packs(&self) -> Result<()> {
        let referenced_packs: HashSet<PathBuf> = self.commit(CommitDurability::Synced, |index| {
            index.execute("DELETE FROM packs WHERE id NOT IN (SELECT pack FROM blobs)", [])?;
            let mut query = index.prepare("SELECT id FROM packs")?;
            Ok(query.query_map([], |row| Ok(self.get_pack_path(row.get(0)?)))?.collect::<Result<_, _>>()?)
        })?;
        for entry in fs::read_dir(self.directory.join("packs"))? {
            let pack = entry?.path();
            if !referenced_packs.contains(&pack) {
                fs::remove_file(pack)?;
            }
        }
        Ok(())
    }

    /// Moves the blobs out of packs that are more than half unused.
    fn compact_packs(self: &Arc<Self>) -> Result<()> {
        let sql = "SELECT id, pack, start, length FROM blobs WHERE pack IN (
            SELECT pack FROM blobs JOIN packs ON packs.id = pack GROUP BY pack HAVING sum(length) * 2 < max(size))";
        let blobs_to_move: Vec<(BlobId, BlobLocation)> = self.with_index(|index| {
            let mut query = index.prepare(sql)?;
            let blobs = query.query_map([], |row| {
                Ok((row.get(0)?, BlobLocation { pack: row.get(1)?, start: row.get(2)?, length: row.get(3)? }))
            })?;
            Ok(blobs.collect::<Result<_, _>>()?)
        })?;
        let blob_writer = BlobWriter::new(self)?;
        for (blob, location) in
            blobs_to_move.into_iter().filter(|(_, location)| self.get_pack_path(location.pack).exists())
        {
            blob_writer.move_blob(blob, location)?;
        }
        blob_writer.commit(CommitDurability::Synced, |_| Ok(()))
    }
}

/// Deletes the stat cache of the roots that no checkpoint has covered since `expiry`.
fn delete_expired_roots(index: &Connection, expiry: i64) -> Result<()> {
    let deleted_count =
        index.execute("DELETE FROM roots WHERE time <= ? AND NOT EXISTS (SELECT 1 FROM checkpoints)", [expiry])?;
    if deleted_count == 0 {
        return Ok(());
    }
    let select_paths = |table: &str| -> Result<Vec<PathBuf>> {
        index
            .prepare(&format!("SELECT path FROM {table}"))?
            .query_and_then([], |row| get_path_column(row, 0))?
            .collect()
    };
    let roots = select_paths("roots")?;
    let roots: HashSet<&Path> = roots.iter().map(PathBuf::as_path).collect();
    let mut delete_row = index.prepare("DELETE FROM seen WHERE path = ?")?;
    for path in select_paths("seen")?.iter().filter(|path| !is_under_any(path, &roots)) {
        delete_row.execute([as_path_bytes(path)])?;
    }
    Ok(())
}

fn delete_unused_blobs(index: &Connection) -> Result<()> {
    let mut states = index
        .prepare("SELECT before FROM changes UNION ALL SELECT after FROM changes UNION ALL SELECT state FROM seen")?;
    let blobs = states.query_map([], |row| {
        Ok(PathState::from_bytes(row.get_ref(0)?.as_blob()?).and_then(|state| state.get_blob()))
    })?;
    let mut referenced_blobs: HashSet<Option<BlobId>> = blobs.collect::<Result<_, _>>()?;
    let mut query = index.prepare("SELECT blob, chunks FROM chunk_lists")?;
    let chunk_lists: Vec<(BlobId, Vec<u8>)> = query.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
    for (blob, chunks) in chunk_lists {
        if referenced_blobs.contains(&Some(blob)) {
            referenced_blobs.extend(decode_chunk_ids(&chunks).iter().copied().map(Some));
        } else {
            index.execute("DELETE FROM chunk_lists WHERE blob = ?", [blob])?;
        }
    }
    index.execute("DELETE FROM file_checksums WHERE blob NOT IN (SELECT blob FROM chunk_lists)", [])?;
    let all_blobs: Vec<BlobId> =
        index.prepare("SELECT id FROM blobs")?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    let mut delete_row = index.prepare("DELETE FROM blobs WHERE id = ?")?;
    for blob in all_blobs.into_iter().filter(|blob| !referenced_blobs.contains(&Some(*blob))) {
        delete_row.execute([blob])?;
    }
    Ok(())
}
