//! Finding, renaming and deleting chats.

use anyhow::{Result, bail};
use jiff::Timestamp;
use regex::bytes::RegexBuilder;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::{Params, params};
use serde::Serialize;

use super::ChatStore;

const MIN_ID_PREFIX_CHARS: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ChatSummary {
    pub id: String,
    pub title: Option<String>,
    /// Its first line, shortened.
    pub first_message: String,
    pub last_used: Timestamp,
    pub project: String,
}

impl ChatSummary {
    /// The title, or `Otto` for an untitled chat.
    pub fn display_name(&self) -> &str {
        self.title.as_deref().unwrap_or("Otto")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChatScope {
    Project,
    AllProjects,
}

impl ChatStore {
    /// Lists the chats in `scope`, most recently used first.
    pub fn list_chats(&self, scope: ChatScope) -> Result<Vec<ChatSummary>> {
        self.search_chats(scope, "")
    }

    /// Lists the chats whose title or transcript contains `text`, ignoring case. It reads every transcript.
    pub fn search_chats(&self, scope: ChatScope, text: &str) -> Result<Vec<ChatSummary>> {
        self.with_connection(|db| {
            Ok(db.create_scalar_function("holds", 2, FunctionFlags::SQLITE_DETERMINISTIC, contains_ignore_case)?)
        })?;
        let json_text = serde_json::to_string(text)?;
        // The raw JSON is searched first, since that is fast. A match is then parsed, to exclude matches in field
        // names.
        self.query_summaries(
            "(?1 OR project = ?2) AND (?3 = '' OR holds(?3, title) OR EXISTS (
                 SELECT 1 FROM entries WHERE chat = chats.key AND NOT rewound AND holds(?4, body)
                     AND EXISTS (SELECT 1 FROM json_tree(iif(json_valid(body), body, 'null')) AS part
                         WHERE part.key IN ('text', 'content', 'arguments', 'command', 'output', 'task', 'file', 'path')
                             AND holds(?3, part.atom))))
             ORDER BY used_ms DESC, key DESC",
            params![scope == ChatScope::AllProjects, self.project, text, &json_text[1..json_text.len() - 1]],
        )
    }

    /// This project's most recently used chat.
    pub fn find_latest_chat(&self) -> Result<Option<ChatSummary>> {
        Ok(self.query_summaries("project = ?1 ORDER BY used_ms DESC, key DESC LIMIT 1", [&self.project])?.pop())
    }

    /// Finds the chat whose id starts with `id`, which needs at least `MIN_ID_PREFIX_CHARS` characters.
    pub fn find_chat(&self, id: &str) -> Result<ChatSummary> {
        if id.len() < MIN_ID_PREFIX_CHARS {
            bail!("{id:?} is too short for a chat's id. Give at least its first {MIN_ID_PREFIX_CHARS} characters");
        }
        let mut matches = self.query_summaries("id >= ?1 AND id < ?1 || '~' LIMIT 2", [id.to_ascii_lowercase()])?;
        match matches.pop() {
            Some(chat) if matches.is_empty() => Ok(chat),
            Some(_) => bail!("several chats start with {id}. Give more of the id"),
            None => bail!("there is no chat {id}. `otto chats list --all` shows the ids"),
        }
    }

    /// Sets the title of chat `id`.
    pub fn rename_chat(&self, id: &str, title: &str) -> Result<()> {
        self.with_transaction(|db| {
            Ok(db.execute("UPDATE chats SET title = ?2 WHERE id = ?1", [id, title]).map(drop)?)
        })
    }

    /// Assigns chat `id` to this project, for when its original project has moved here.
    pub fn adopt_chat(&self, id: &str) -> Result<()> {
        self.with_transaction(|db| {
            Ok(db.execute("UPDATE chats SET project = ?2 WHERE id = ?1", [id, &self.project]).map(drop)?)
        })
    }

    /// Deletes chat `id` permanently. Fails if the chat is open.
    pub fn delete_chat(&self, id: &str) -> Result<()> {
        let _lock = self.lock_chat(id)?;
        self.with_transaction(|db| Ok(db.execute("DELETE FROM chats WHERE id = ?1", [id])?))?;
        // Otherwise the deleted text would remain in the write-ahead log.
        self.with_connection(|db| Ok(db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?))?;
        self.get_lock_path(id).map(std::fs::remove_file).transpose()?;
        Ok(())
    }

    fn query_summaries(&self, condition: &str, parameters: impl Params) -> Result<Vec<ChatSummary>> {
        self.with_connection(|db| {
            let mut query =
                db.prepare(&format!("SELECT id, title, first_message, used_ms, project FROM chats WHERE {condition}"))?;
            let rows = query.query_and_then(parameters, |row| {
                Ok(ChatSummary {
                    id: row.get(0)?,
                    title: row.get(1)?,
                    first_message: row.get(2)?,
                    last_used: Timestamp::from_millisecond(row.get(3)?)?,
                    project: row.get(4)?,
                })
            })?;
            rows.collect()
        })
    }
}

/// The SQL function `holds(needle, haystack)`. SQLite's `LIKE` ignores case only for ASCII letters.
fn contains_ignore_case(context: &mut Context) -> rusqlite::Result<bool> {
    let needle = context.get_or_create_aux(0, |needle| {
        anyhow::Ok(RegexBuilder::new(&regex::escape(needle.as_str()?)).case_insensitive(true).build()?)
    })?;
    Ok(context.get_raw(1).as_bytes().is_ok_and(|haystack| needle.is_match(haystack)))
}
