//! Per-project state shared between chats: the input history, and small values such as the last model.

use anyhow::Result;
use rusqlite::{OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::ChatStore;

const MAX_HISTORY_ENTRIES: u32 = 500;
const MAX_HISTORY_ENTRY_BYTES: usize = 100_000;

impl ChatStore {
    /// The input history that Up and Down recall, oldest first.
    pub fn load_history(&self) -> Result<Vec<String>> {
        self.with_connection(|db| {
            let mut query = db.prepare("SELECT text FROM history WHERE project = ?1 ORDER BY key")?;
            Ok(query.query_map([&self.project], |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
    }

    /// Appends `text`, removing any earlier duplicate. Skips a `text` longer than `MAX_HISTORY_ENTRY_BYTES`.
    pub fn add_history(&self, text: &str) -> Result<()> {
        if text.len() > MAX_HISTORY_ENTRY_BYTES {
            return Ok(());
        }
        self.with_transaction(|db| {
            db.execute("DELETE FROM history WHERE project = ?1 AND text = ?2", [&self.project, text])?;
            db.execute("INSERT INTO history (project, text) VALUES (?1, ?2)", [&self.project, text])?;
            db.execute(
                "DELETE FROM history WHERE key IN
                     (SELECT key FROM history WHERE project = ?1 ORDER BY key DESC LIMIT -1 OFFSET ?2)",
                params![self.project, MAX_HISTORY_ENTRIES],
            )?;
            Ok(())
        })
    }

    /// The project's value for `name`. An undecodable value reads as `None`, since it must not prevent a chat from
    /// opening.
    pub fn load_value<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.with_connection(|db| {
            let mut query = db.prepare_cached("SELECT value FROM remembered WHERE project = ?1 AND name = ?2")?;
            let value: Option<String> = query.query_row([&self.project, name], |row| row.get(0)).optional()?;
            Ok(value.and_then(|value| serde_json::from_str(&value).ok()))
        })
    }

    /// Stores `value` as JSON under `name` for this project.
    pub fn save_value(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let value = serde_json::to_string(value)?;
        self.with_transaction(|db| {
            Ok(db.execute("REPLACE INTO remembered VALUES (?1, ?2, ?3)", [&self.project, name, &value])?)
        })?;
        Ok(())
    }
}
