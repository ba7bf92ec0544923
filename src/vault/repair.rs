//! Detects a corrupt index, and rebuilds it from the rows and packs that are still readable.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufReader, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rusqlite::types::Value;
use rusqlite::{Connection, OptionalExtension};

use super::Vault;
use super::journal::ChangeCause;
use super::lock::FileLock;
use super::packs::MAX_CHUNK_BYTES;
use super::state::{BlobId, PathState};
use super::store::{
    CommitDurability, CorruptIndex, MIGRATIONS, SWEEP_LOCK_NAME, VaultStore, get_index_path, get_path_column,
};
use crate::settings::file::{create_private_directory, remove_if_exists};
use crate::sqlite::{self, DatabaseImage, TableSalvage};
use crate::text::{format_count, truncate_list};

const INDEX_FILE_EXTENSIONS: [&str; 4] = ["db-wal", "db-shm", "db-journal", "db"];
const MAX_LISTED_PATHS: usize = 20;

impl Vault {
    /// Rebuilds the index if it is corrupt. Returns what was recovered and what was lost, for the user.
    pub fn repair_index(&self) -> Result<String> {
        let is_intact = || match VaultStore::open(self.settings.clone()).and_then(|store| store.check_index()) {
            Err(error) if error.is::<CorruptIndex>() => Ok(false),
            result => result.map(|()| true),
        };
        let index_path = get_index_path(&self.settings.paths);
        let directory = self.settings.paths.data.join("vault");
        create_private_directory(&directory.join("locks"))?;
        let _sweep_lock = FileLock::acquire_exclusive(&directory.join("locks").join(SWEEP_LOCK_NAME))?;
        if is_intact()? {
            return Ok("The vault's index is intact. Nothing was changed.".into());
        }
        let rebuild_index = || -> Result<_> {
            let new_path = directory.join("repaired.db");
            let (store, tables) = self.salvage_index(&index_path, &new_path)?;
            let losses = store.restore_consistency(&tables)?;
            store.check_index()?;
            // Leaves everything in one file.
            store.with_index(|index| Ok(index.pragma_update(None, "journal_mode", "DELETE")?))?;
            drop(store);
            File::open(&new_path)?.sync_all()?;
            Ok((new_path, tables, losses, self.back_up_vault(&index_path)?))
        };
        // The cause is flattened, so that the message does not tell the user to run the repair again.
        let (new_path, tables, losses, backup_directory) = rebuild_index().map_err(|error| {
            let causes: Vec<_> = error.chain().map(|cause| cause.to_string()).collect();
            let causes: Vec<_> = causes.into_iter().filter(|cause| *cause != CorruptIndex.to_string()).collect();
            anyhow::anyhow!("the repair failed, and {} is unchanged: {}", index_path.display(), causes.join(": "))
        })?;
        // `sqlite::open_database` takes this lock, so no process pairs the new index with the old log.
        let directory_handle = File::open(&directory)?;
        let _ = directory_handle.lock();
        for extension in &INDEX_FILE_EXTENSIONS[..3] {
            remove_if_exists(&index_path.with_extension(extension))?;
        }
        fs::rename(new_path, &index_path)?;
        directory_handle.sync_all()?;
        Ok(self.describe_repair(&tables, &losses, &backup_directory))
    }

    fn salvage_index(&self, index_path: &Path, new_path: &Path) -> Result<(VaultStore, Vec<TableSalvage>)> {
        for extension in INDEX_FILE_EXTENSIONS {
            remove_if_exists(&new_path.with_extension(extension))?;
        }
        let image = DatabaseImage::from_path(index_path)?;
        let version = image.get_user_version().filter(|version| *version > 0).unwrap_or(MIGRATIONS.len());
        let migrations = MIGRATIONS.get(..version).context("a newer Otto wrote the index. Upgrade Otto")?;
        let mut index = sqlite::open_database(new_path, migrations)?;
        index.pragma_update(None, "foreign_keys", false)?;
        let transaction = index.transaction()?;
        let tables = sqlite::salvage_rows(&image, &transaction)?;
        transaction.commit()?;
        sqlite::run_migrations(&mut index, &MIGRATIONS)?;
        Ok((VaultStore::from_connection(self.settings.clone(), index)?, tables))
    }

    /// Keeps the corrupt index, and a hard link to every pack, where no sweep removes them.
    fn back_up_vault(&self, index_path: &Path) -> Result<PathBuf> {
        let directory = self.settings.paths.data.join("vault");
        let backup_directory = directory.join(format!("corrupt-{}", self.settings.clock.now().as_millisecond()));
        create_private_directory(&backup_directory.join("packs"))?;
        for path in INDEX_FILE_EXTENSIONS.map(|extension| index_path.with_extension(extension)) {
            if let (true, Some(name)) = (path.exists(), path.file_name()) {
                fs::copy(&path, backup_directory.join(name))?;
                File::open(backup_directory.join(name))?.sync_all()?;
            }
        }
        for entry in fs::read_dir(directory.join("packs"))? {
            let entry = entry?;
            let link = backup_directory.join("packs").join(entry.file_name());
            fs::hard_link(entry.path(), &link).or_else(|_| fs::copy(entry.path(), &link).map(drop))?;
        }
        for synced_directory in [&backup_directory.join("packs"), &backup_directory] {
            File::open(synced_directory)?.sync_all()?;
        }
        Ok(backup_directory)
    }

    fn describe_repair(&self, tables: &[TableSalvage], losses: &RepairLosses, backup_directory: &Path) -> String {
        let paths = &self.settings.paths;
        let row_count = tables.iter().map(|table| table.row_count).sum();
        let mut lines = vec![format!("Rebuilt the vault's index from {}.", format_count(row_count, "readable row"))];
        for table in tables.iter().filter(|table| table.is_damaged) {
            let loss = match table.lost_rows.len() {
                0 => "others may be lost".to_owned(),
                lost_count => format!("{lost_count} lost"),
            };
            lines.push(format!(
                "Table {} was damaged: {} recovered, {loss}.",
                table.name,
                format_count(table.row_count, "row")
            ));
        }
        let counted_losses = [
            (losses.reindexed_blob_count, "blob", "Found again in the packs"),
            (losses.orphaned_change_set_count, "change set", "Can be restored by path, but no longer undone"),
            (losses.dropped_checkpoint_count, "unfinished command", "Cannot be undone"),
        ];
        for (loss_count, noun, outcome) in counted_losses.into_iter().filter(|(loss_count, ..)| *loss_count > 0) {
            lines.push(format!("{outcome}: {}.", format_count(loss_count, noun)));
        }
        if !losses.paths.is_empty() {
            lines.push(format!("Lost a version or an undo record of {}:", format_count(losses.paths.len(), "path")));
            let display_paths = losses.paths.iter().map(|path| paths.display_path(path)).collect();
            lines.extend(truncate_list(display_paths, MAX_LISTED_PATHS).iter().map(|item| format!("  {item}")));
        }
        lines.push(format!(
            "The corrupt index and every pack are kept in {}. Otto never removes that directory; delete it to free \
             its space.",
            paths.display_path(backup_directory)
        ));
        lines.join("\n")
    }
}

#[derive(Default)]
struct RepairLosses {
    /// Of the records that are lost, invalid, or without their earlier content.
    paths: BTreeSet<PathBuf>,
    reindexed_blob_count: usize,
    orphaned_change_set_count: usize,
    dropped_checkpoint_count: usize,
}

/// A row of `changes`.
struct ChangeRow {
    id: i64,
    path: PathBuf,
    /// Before and after. None if the signature is invalid.
    states: Option<[PathState; 2]>,
}

impl VaultStore {
    /// Reads the whole index. A failed check is a `CorruptIndex` error.
    pub fn check_index(&self) -> Result<()> {
        self.with_index(|index| {
            sqlite::check_integrity(index)?;
            let invalid_count = self.read_change_rows(index)?.iter().filter(|row| row.states.is_none()).count()
                + list_undecodable_states(index)?.len();
            let sql = "SELECT count(*) FROM changes WHERE act NOT IN (SELECT id FROM acts)";
            let orphan_count: u32 = index.query_row(sql, [], |row| row.get(0))?;
            match invalid_count + orphan_count as usize {
                0 => Ok(()),
                total_count => {
                    Err(anyhow::anyhow!("it has {}", format_count(total_count, "invalid record")).context(CorruptIndex))
                }
            }
        })
    }

    fn read_change_rows(&self, index: &Connection) -> Result<Vec<ChangeRow>> {
        let mut query = index.prepare("SELECT id, path, before, after, signature FROM changes")?;
        let rows = query.query_and_then([], |row| {
            let get_blob = |column| anyhow::Ok(row.get_ref(column)?.as_blob()?);
            let (before, after) = (get_blob(2)?, get_blob(3)?);
            let is_signed = get_blob(4)? == self.cipher.sign_fields(&[get_blob(1)?, before, after]);
            let states =
                PathState::from_bytes(before).zip(PathState::from_bytes(after)).filter(|_| is_signed).map(Into::into);
            Ok(ChangeRow { id: row.get(0)?, path: get_path_column(row, 1)?, states })
        })?;
        rows.collect()
    }

    /// Makes the salvaged rows agree with each other and with the packs.
    fn restore_consistency(&self, tables: &[TableSalvage]) -> Result<RepairLosses> {
        let mut losses = RepairLosses::default();
        let is_damaged = |name: &str| tables.iter().any(|table| table.name == name && table.is_damaged);
        for row in tables.iter().filter(|table| table.name == "changes").flat_map(|table| table.lost_rows.values()) {
            if let Some(Value::Blob(path)) = row.get("path") {
                losses.paths.insert(OsStr::from_bytes(path).into());
            }
        }
        let changes = self.with_index(|index| self.read_change_rows(index))?;
        self.commit(CommitDurability::Deferred, |index| {
            self.restore_key_check(index, &changes)?;
            for change in changes.iter().filter(|change| change.states.is_none()) {
                index.execute("DELETE FROM changes WHERE id = ?", [change.id])?;
                losses.paths.insert(change.path.clone());
            }
            losses.orphaned_change_set_count = index.execute(
                "INSERT INTO acts (id, project, chat, turn, cause, time)
                 SELECT DISTINCT act, x'', '', '', ?, ? FROM changes WHERE act NOT IN (SELECT id FROM acts)",
                (ChangeCause::Unknown.as_str(), self.now_seconds()),
            )?;
            let undecodable_states = list_undecodable_states(index)?;
            for state in &undecodable_states {
                index.execute("DELETE FROM seen WHERE state = ?", [state])?;
            }
            // Without its row in `seen`, a file would count as created by the command, and undo would remove it.
            losses.dropped_checkpoint_count = index.execute(
                "DELETE FROM checkpoints WHERE ? OR NOT json_valid(header)",
                [is_damaged("seen") || !undecodable_states.is_empty()],
            )?;
            let states = changes.iter().filter_map(|change| change.states.as_ref()).flatten();
            losses.reindexed_blob_count =
                self.reindex_packs(index, &states.filter_map(PathState::get_blob).collect())?;
            Ok(())
        })?;
        let mut is_blob_readable = BTreeMap::new();
        for change in &changes {
            if let Some(blob) = change.states.as_ref().and_then(|[before, _]| before.get_blob())
                && !*is_blob_readable.entry(blob).or_insert_with(|| self.verify_blob(&blob).is_ok())
            {
                losses.paths.insert(change.path.clone());
            }
        }
        Ok(losses)
    }

    /// With the wrong key every record would look invalid, so the key must match the stored check or some record.
    fn restore_key_check(&self, index: &Connection, changes: &[ChangeRow]) -> Result<()> {
        let key_check = self.cipher.sign_fields(&[]);
        let stored_check: Option<Vec<u8>> =
            index.query_row("SELECT key_check FROM vault", [], |row| row.get(0)).optional()?;
        let is_right_key = changes.iter().any(|change| change.states.is_some())
            || stored_check.map_or(changes.is_empty(), |stored_check| stored_check == key_check);
        ensure!(is_right_key, "vault.key is not the key that the vault was made with. Put the right key back");
        index.execute("DELETE FROM vault", [])?;
        index.execute("INSERT INTO vault VALUES (?, ?)", (key_check, self.now_seconds()))?;
        Ok(())
    }

    /// Rebuilds `packs`, and indexes the content that no row of `blobs` covers. Returns the number of added blobs.
    fn reindex_packs(&self, index: &Connection, referenced_blobs: &HashSet<BlobId>) -> Result<usize> {
        index.execute("DELETE FROM packs", [])?;
        let mut pack_ids = Vec::new();
        for entry in fs::read_dir(self.directory.join("packs"))? {
            let entry = entry?;
            if let Ok(id) = i64::from_str_radix(&entry.file_name().to_string_lossy(), 16) {
                index.execute("INSERT INTO packs VALUES (?, ?)", (id, i64::try_from(entry.metadata()?.len())?))?;
                pack_ids.push(id);
            }
        }
        index.execute(
            "DELETE FROM blobs WHERE length(id) != 32 OR start < 0 OR length <= 0
                 OR start + length > coalesce((SELECT size FROM packs WHERE packs.id = pack), 0)",
            [],
        )?;
        let mut query = index.prepare("SELECT pack, start, length FROM blobs")?;
        let extents = query.query_map([], |row| Ok(((row.get(0)?, row.get(1)?), row.get(2)?)))?;
        let indexed_lengths: BTreeMap<(i64, i64), i64> = extents.collect::<Result<_, _>>()?;
        let mut insert_blob = index.prepare("INSERT OR IGNORE INTO blobs VALUES (?, ?, ?, ?)")?;
        let mut added_count = 0;
        for pack in pack_ids {
            let mut reader = BufReader::new(File::open(self.get_pack_path(pack))?);
            // Format 1 stores a large file as one blob: a run of full frames, and then a shorter one.
            let (mut start, mut run_start, mut run_checksum) = (0, 0, self.cipher.new_hasher());
            loop {
                if let Some(length) = indexed_lengths.get(&(pack, start)) {
                    start += length;
                    (run_start, run_checksum) = (start, self.cipher.new_hasher());
                    continue;
                }
                reader.seek(SeekFrom::Start(start as u64))?;
                let Ok(content) = self.read_chunk(&mut reader) else { break };
                let end = i64::try_from(reader.stream_position()?)?;
                let frame_blob: BlobId = self.cipher.new_hasher().update(&content).finalize().into();
                let run_blob: BlobId = run_checksum.update(&content).finalize().into();
                let ends_run = referenced_blobs.contains(&run_blob);
                added_count += match ends_run {
                    true => insert_blob.execute((run_blob, pack, run_start, end - run_start))?,
                    false => insert_blob.execute((frame_blob, pack, start, end - start))?,
                };
                start = end;
                if ends_run || content.len() < MAX_CHUNK_BYTES {
                    (run_start, run_checksum) = (start, self.cipher.new_hasher());
                }
            }
        }
        Ok(added_count)
    }
}

fn list_undecodable_states(index: &Connection) -> Result<Vec<Vec<u8>>> {
    let mut query = index.prepare("SELECT state FROM seen")?;
    let states = query.query_map([], |row| row.get::<_, Vec<u8>>(0))?;
    Ok(states
        .filter(|state| !state.as_ref().is_ok_and(|state| PathState::from_bytes(state).is_some()))
        .collect::<Result<_, _>>()?)
}
