//! The journal of change sets and their changes. Each change is signed, so that a version cannot be attributed to
//! another path.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use rusqlite::{Connection, Params, Row};

use super::ChangeOrigin;
use super::state::{PathChange, PathState};
use super::store::{VaultStore, as_path_bytes, get_path_column};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeCause {
    Write,
    Delete,
    Command,
    Restore,
    Undo,
    Redo,
    /// Something that a command should not have created.
    Discard,
    /// Found by a scan, but certainly not made by the command. It is listed as a version, and undo never reverts it.
    Unknown,
    /// Found by a scan while a command ran, so any process may have made it. Undo reverts it only if the user selects
    /// it.
    Unattributed,
}

impl ChangeCause {
    /// With their stored names.
    const ALL: [(Self, &str); 9] = [
        (Self::Write, "write"),
        (Self::Delete, "delete"),
        (Self::Command, "command"),
        (Self::Restore, "restore"),
        (Self::Undo, "undo"),
        (Self::Redo, "redo"),
        (Self::Discard, "discard"),
        (Self::Unknown, "unknown"),
        (Self::Unattributed, "unattributed"),
    ];

    /// The name that is stored in the `cause` column.
    pub fn as_str(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

/// The metadata of changes that are recorded and undone together: a row of the `acts` table.
pub struct ChangeSet<'a> {
    pub project: &'a Path,
    pub origin: &'a ChangeOrigin,
    pub cause: ChangeCause,
}

/// A verified row of `changes`, joined with its change set.
#[derive(Clone, Debug)]
pub struct ChangeRecord {
    pub id: i64,
    pub change_set_id: i64,
    pub cause: ChangeCause,
    pub time: Timestamp,
    pub change: PathChange,
}

impl VaultStore {
    /// Inserts `change_set` with its `changes`, and returns its id.
    pub fn insert_change_set<'a>(
        &self,
        index: &Connection,
        change_set: &ChangeSet,
        changes: impl Iterator<Item = &'a PathChange>,
    ) -> Result<i64> {
        index.execute(
            "INSERT INTO acts (project, chat, turn, cause, time) VALUES (?, ?, ?, ?, ?)",
            (
                as_path_bytes(change_set.project),
                &change_set.origin.chat,
                &change_set.origin.turn,
                change_set.cause.as_str(),
                self.now_seconds(),
            ),
        )?;
        let id = index.last_insert_rowid();
        for change in changes {
            self.insert_change(index, id, change)?;
        }
        Ok(id)
    }

    /// Replaces the row of `change.path` in `change_set_id`, or deletes it if `change` changes nothing.
    pub fn amend_change(&self, index: &Connection, change_set_id: i64, change: &PathChange) -> Result<()> {
        let mut delete_row = index.prepare_cached("DELETE FROM changes WHERE path = ? AND +act = ?")?;
        delete_row.execute((as_path_bytes(&change.path), change_set_id))?;
        if change.before == change.after { Ok(()) } else { self.insert_change(index, change_set_id, change).map(drop) }
    }

    /// Returns the id of the new row.
    pub fn insert_change(&self, index: &Connection, change_set_id: i64, change: &PathChange) -> Result<i64> {
        let (path, before, after) = (as_path_bytes(&change.path), change.before.to_bytes(), change.after.to_bytes());
        let signature = self.cipher.sign_fields(&[path, &before, &after]);
        let sql = "INSERT INTO changes (act, path, before, after, signature) VALUES (?, ?, ?, ?, ?)";
        index.prepare_cached(sql)?.execute((change_set_id, path, before, after, signature))?;
        Ok(index.last_insert_rowid())
    }

    /// Replaces row `id`, or deletes it if `change` changes nothing. Returns `false` if there is no such row.
    pub fn update_change(&self, index: &Connection, id: i64, change: &PathChange) -> Result<bool> {
        if change.before == change.after {
            return Ok(index.prepare_cached("DELETE FROM changes WHERE id = ?")?.execute([id])? > 0);
        }
        let (before, after) = (change.before.to_bytes(), change.after.to_bytes());
        let signature = self.cipher.sign_fields(&[as_path_bytes(&change.path), &before, &after]);
        let sql = "UPDATE changes SET before = ?, after = ?, signature = ? WHERE id = ?";
        Ok(index.prepare_cached(sql)?.execute((before, after, signature, id))? > 0)
    }

    /// The first column of each row that `sql` selects.
    pub fn list_ids(&self, sql: &str) -> Result<Vec<i64>> {
        self.with_index(|index| {
            Ok(index.prepare_cached(sql)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
    }

    /// The unexpired changes that meet an SQL condition on `changes` and `acts`, oldest first.
    pub fn query_records(&self, condition: &str, parameters: impl Params) -> Result<Vec<ChangeRecord>> {
        self.query_record_results(condition, parameters)?.into_iter().collect()
    }

    /// Like `query_records`, but logs and skips corrupt records, so that one does not fail a whole listing.
    pub fn query_valid_records(&self, condition: &str, parameters: impl Params) -> Result<Vec<ChangeRecord>> {
        let records = self.query_record_results(condition, parameters)?.into_iter();
        Ok(records.filter_map(|record| record.inspect_err(|error| tracing::warn!("{error:#}")).ok()).collect())
    }

    fn query_record_results(&self, condition: &str, parameters: impl Params) -> Result<Vec<Result<ChangeRecord>>> {
        let sql = format!(
            "SELECT changes.id, act, cause, time, path, before, after, signature
             FROM changes JOIN acts ON acts.id = act WHERE ({condition}) AND time > {} ORDER BY changes.id",
            self.get_expiry_time()
        );
        self.with_index(|index| {
            let mut query = index.prepare(&sql)?;
            Ok(query.query_map(parameters, |row| Ok(self.decode_record(row)))?.collect::<Result<_, _>>()?)
        })
    }

    fn decode_record(&self, row: &Row) -> Result<ChangeRecord> {
        let path: PathBuf = get_path_column(row, 4)?;
        let (before, after) = (row.get_ref(5)?.as_blob()?, row.get_ref(6)?.as_blob()?);
        let describe_corruption =
            || format!("the vault's record of {} is damaged or was tampered with", path.display());
        ensure!(
            row.get_ref(7)?.as_blob()? == self.cipher.sign_fields(&[as_path_bytes(&path), before, after]),
            describe_corruption()
        );
        let cause_name = row.get_ref(2)?.as_str()?;
        Ok(ChangeRecord {
            id: row.get(0)?,
            change_set_id: row.get(1)?,
            cause: ChangeCause::ALL
                .into_iter()
                .find(|(_, name)| *name == cause_name)
                .with_context(describe_corruption)?
                .0,
            time: Timestamp::from_second(row.get(3)?)?,
            change: PathChange {
                before: PathState::from_bytes(before).with_context(describe_corruption)?,
                after: PathState::from_bytes(after).with_context(describe_corruption)?,
                path,
            },
        })
    }
}
