//! Writes a recording's content and changes to the vault, and finishes the recordings of a killed Otto.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use rusqlite::Connection;

use super::tracker::ChangeKey;
use crate::vault::ChangeOrigin;
use crate::vault::heartbeat::HeartbeatFile;
use crate::vault::journal::{ChangeCause, ChangeSet};
use crate::vault::lock::FileLock;
use crate::vault::packs::BlobWriter;
use crate::vault::state::{PathChange, PathState, UnknownState};
use crate::vault::store::{CommitDurability, VaultStore};

pub struct JournalWriter {
    store: Arc<VaultStore>,
    origin: ChangeOrigin,
    change_set_id: i64,
    /// One for each change set that has changes.
    heartbeats: BTreeMap<i64, HeartbeatFile>,
    row_ids: HashMap<ChangeKey, i64>,
    /// Held only during a burst of writes, since the lock blocks sweeps.
    blob_writer: Option<(BlobWriter, FileLock)>,
}

fn get_heartbeat_path(store: &VaultStore, change_set_id: i64) -> PathBuf {
    store.get_lock_path(&format!("recording-{change_set_id}"))
}

impl JournalWriter {
    /// Creates the change set immediately, so that a background job's changes sort with the turn that started it.
    pub fn new(store: Arc<VaultStore>, origin: &ChangeOrigin) -> Result<Self> {
        let change_set_id =
            store.commit(CommitDurability::Deferred, |index| insert_command_change_set(&store, index, origin))?;
        Ok(Self {
            store,
            origin: origin.clone(),
            change_set_id,
            heartbeats: BTreeMap::new(),
            row_ids: HashMap::new(),
            blob_writer: None,
        })
    }

    pub fn change_set_id(&self) -> i64 {
        self.change_set_id
    }

    /// Returns the blob writer, creating it and taking the store's shared lock on first use.
    pub fn get_blob_writer(&mut self) -> Result<&BlobWriter> {
        let blob_writer = match self.blob_writer.take() {
            Some(blob_writer) => blob_writer,
            None => (BlobWriter::new(&self.store)?, self.store.acquire_shared_lock()?),
        };
        Ok(&self.blob_writer.insert(blob_writer).0)
    }

    pub fn has_unsynced_content(&self) -> bool {
        self.blob_writer.as_ref().is_some_and(|(blob_writer, _)| blob_writer.has_unsynced_content())
    }

    /// Discards content that is not committed. After a failed write, the blob writer's pack cannot be appended to.
    pub fn release_blob_writer(&mut self) {
        self.blob_writer = None;
    }

    /// Commits the stored content and `changes`. A change whose two states are equal is deleted.
    pub fn save_changes(
        &mut self,
        changes: &BTreeMap<ChangeKey, PathChange>,
        durability: CommitDurability,
    ) -> Result<()> {
        self.get_blob_writer()?;
        let Self { store, origin, blob_writer: Some((blob_writer, _)), .. } = &*self else { return Ok(()) };
        let result = blob_writer.commit(durability, |index| {
            // The user may have undone or pruned the turn while its background job runs on.
            let mut find_active_change_set =
                index.prepare_cached("SELECT 1 FROM acts WHERE id = ? AND undone_by IS NULL")?;
            let change_set_id = if find_active_change_set.exists([self.change_set_id])? {
                self.change_set_id
            } else {
                insert_command_change_set(store, index, origin)?
            };
            let mut heartbeat = None;
            if !self.heartbeats.contains_key(&change_set_id) {
                index.execute("INSERT INTO recordings VALUES (?)", [change_set_id])?;
                heartbeat = Some(HeartbeatFile::start(get_heartbeat_path(store, change_set_id))?);
            }
            let mut inserted_rows = Vec::new();
            for (key, change) in changes {
                match self.row_ids.get(key) {
                    Some(row_id) if store.update_change(index, *row_id, change)? => {}
                    _ if change.before == change.after => {}
                    _ => inserted_rows.push((*key, store.insert_change(index, change_set_id, change)?)),
                }
            }
            Ok((change_set_id, heartbeat, inserted_rows))
        });
        let (change_set_id, heartbeat, inserted_rows) = result.inspect_err(|_| self.release_blob_writer())?;
        self.change_set_id = change_set_id;
        self.heartbeats.extend(heartbeat.map(|heartbeat| (change_set_id, heartbeat)));
        self.row_ids.extend(inserted_rows);
        Ok(())
    }

    /// Marks the recording as complete. No change may be pending.
    pub fn close(&mut self) -> Result<()> {
        self.release_blob_writer();
        for (change_set_id, heartbeat) in std::mem::take(&mut self.heartbeats) {
            self.store.commit(CommitDurability::Deferred, |index| delete_recording(index, change_set_id))?;
            heartbeat.remove_file();
        }
        Ok(())
    }
}

fn insert_command_change_set(store: &VaultStore, index: &Connection, origin: &ChangeOrigin) -> Result<i64> {
    let change_set = ChangeSet { project: &store.settings.paths.project, origin, cause: ChangeCause::Command };
    store.insert_change_set(index, &change_set, std::iter::empty())
}

fn delete_recording(index: &Connection, change_set_id: i64) -> Result<()> {
    Ok(index.execute("DELETE FROM recordings WHERE act = ?", [change_set_id]).map(drop)?)
}

impl VaultStore {
    /// Settles the pending changes of the recordings whose Otto has exited.
    pub fn finish_abandoned_recordings(&self) -> Result<()> {
        for change_set_id in self.list_ids("SELECT act FROM recordings")? {
            let Some((heartbeat, deadline)) = HeartbeatFile::claim_abandoned(get_heartbeat_path(self, change_set_id))?
            else {
                continue;
            };
            let pending_state = PathState::Unknown(UnknownState::Pending).to_bytes();
            let mut records = self.query_valid_records("act = ? AND after = ?", (change_set_id, pending_state))?;
            for change in records.iter_mut().map(|record| &mut record.change) {
                let current_state = self.read_current_state(&change.path).ok();
                let is_known =
                    |current_state: &PathState| *current_state == change.before || deadline.covers_path(&change.path);
                change.after = current_state.filter(is_known).unwrap_or(PathState::Unknown(UnknownState::Untraced));
            }
            self.commit(CommitDurability::Deferred, |index| {
                for record in &records {
                    self.update_change(index, record.id, &record.change)?;
                }
                delete_recording(index, change_set_id)
            })?;
            heartbeat.remove_file();
        }
        Ok(())
    }
}
