//! One chat's entries, state and prefix.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::ChatStore;
use crate::protocol::{
    ChatNotice, ModelRef, NoticeLevel, PermissionMode, ReasoningEffort, TokenUsage, ToolResult, ToolResultDisplay,
    ToolSpec, TranscriptEntry, UserMessage, WorkerId,
};
use crate::text::{format_count, truncate_first_line};

/// The thread of the chat itself. Each worker's thread is its id.
pub const MAIN_THREAD: WorkerId = 0;

/// A tool result's detail is for display only; the vault has the whole of both versions.
const MAX_DETAIL_BYTES: usize = 128 << 10;

/// The mutable state of a chat.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChatState {
    pub mode: PermissionMode,
    pub model: Option<ModelRef>,
    pub reasoning: ReasoningEffort,
    #[serde(rename = "added_folders")]
    pub added_directories: Vec<PathBuf>,
    #[serde(rename = "total")]
    pub total_usage: TokenUsage,
    /// Submitted by the user, and not yet in the transcript.
    #[serde(rename = "unread")]
    pub queued_messages: Vec<UserMessage>,
}

/// The start of every request. Prompt caches and signed reasoning require that it stays identical.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PromptPrefix {
    pub system: String,
    pub tools: Vec<ToolSpec>,
    /// A digest of the flags that it was built from. Resuming with other flags builds a new prefix.
    #[serde(rename = "shape")]
    pub config_digest: String,
    /// The index of the first entry that was created with this prefix.
    #[serde(rename = "since")]
    pub start_index: usize,
}

impl ChatStore {
    /// Saves `state`, creating chat `id` if it is new, and updates its last-used time.
    pub fn save_state(&self, id: &str, state: &ChatState) -> Result<()> {
        self.with_transaction(|db| self.upsert_chat(db, id, state).map(drop))
    }

    /// Appends `entries` and saves `state` in one transaction, so that a message is always either queued or in the
    /// transcript.
    pub fn append_entries(
        &self,
        id: &str,
        thread: WorkerId,
        entries: &[Arc<TranscriptEntry>],
        state: &ChatState,
    ) -> Result<()> {
        self.with_transaction(|db| {
            let chat_key = self.upsert_chat(db, id, state)?;
            let mut insert = db.prepare_cached("INSERT INTO entries (chat, thread, body) VALUES (?1, ?2, ?3)")?;
            for entry in entries {
                insert.execute(params![chat_key, thread, serde_json::to_string(&truncate_detail(entry))?])?;
                if let (TranscriptEntry::User { message, .. }, MAIN_THREAD) = (&**entry, thread) {
                    db.execute(
                        "UPDATE chats SET first_message = ?2 WHERE key = ?1 AND first_message = ''",
                        params![chat_key, truncate_first_line(&message.text, 200)],
                    )?;
                }
            }
            Ok(())
        })
    }

    fn upsert_chat(&self, db: &Connection, id: &str, state: &ChatState) -> Result<i64> {
        let mut statement = db.prepare_cached(
            "INSERT INTO chats (id, project, used_ms, state) VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT (id) DO UPDATE SET used_ms = ?3, state = ?4 RETURNING key",
        )?;
        let parameters = params![id, self.project, self.clock.now().as_millisecond(), serde_json::to_string(state)?];
        Ok(statement.query_row(parameters, |row| row.get(0))?)
    }

    /// Loads the state of chat `id`. Fails if there is no such chat.
    pub fn load_state(&self, id: &str) -> Result<ChatState> {
        self.with_connection(|db| {
            let state: String = db.query_row("SELECT state FROM chats WHERE id = ?1", [id], |row| row.get(0))?;
            Ok(serde_json::from_str(&state)?)
        })
    }

    /// The transcript of the chat (`MAIN_THREAD`) or of one of its workers.
    pub fn load_entries(&self, id: &str, thread: WorkerId) -> Result<Vec<Arc<TranscriptEntry>>> {
        self.with_connection(|db| {
            let mut query = db.prepare_cached(
                "SELECT body FROM entries JOIN chats ON chats.key = chat
                 WHERE id = ?1 AND thread = ?2 AND NOT rewound ORDER BY entries.key",
            )?;
            let rows = query.query_and_then(params![id, thread], |row| {
                // One corrupt row must not make the whole chat unreadable.
                let entry = serde_json::from_slice(row.get_ref(0)?.as_bytes()?).unwrap_or_else(|error| {
                    TranscriptEntry::Notice(ChatNotice {
                        level: NoticeLevel::Error,
                        text: format!("A damaged entry was here: {error}"),
                    })
                });
                Ok(Arc::new(entry))
            })?;
            rows.collect()
        })
    }

    /// The highest thread id of chat `id`, or `MAIN_THREAD` if it has had no workers.
    pub fn find_last_worker_id(&self, id: &str) -> Result<WorkerId> {
        let sql = "SELECT coalesce(max(thread), 0) FROM entries WHERE chat = (SELECT key FROM chats WHERE id = ?1)";
        self.with_connection(|db| Ok(db.query_row(sql, [id], |row| row.get(0))?))
    }

    /// Removes the entry at `entry_index` and all later ones from the transcript. The rows are only flagged.
    pub fn rewind_transcript(&self, id: &str, entry_index: usize) -> Result<()> {
        let sql = "UPDATE entries SET rewound = 1 WHERE key IN (
                          SELECT entries.key FROM entries JOIN chats ON chats.key = chat
                          WHERE id = ?1 AND thread = 0 AND NOT rewound ORDER BY entries.key LIMIT -1 OFFSET ?2)";
        self.with_transaction(|db| Ok(db.execute(sql, params![id, i64::try_from(entry_index)?]).map(drop)?))
    }

    /// Loads the prefix of chat `id`, if one is stored.
    pub fn load_prefix(&self, id: &str) -> Result<Option<PromptPrefix>> {
        self.with_connection(|db| {
            let sql = "SELECT body FROM prefixes JOIN chats ON key = chat WHERE id = ?1";
            let body: Option<String> = db.query_row(sql, [id], |row| row.get(0)).optional()?;
            Ok(body.map(|body| serde_json::from_str(&body)).transpose()?)
        })
    }

    /// Replaces the prefix of chat `id`. Does nothing if the chat is not stored yet.
    pub fn save_prefix(&self, id: &str, prefix: &PromptPrefix) -> Result<()> {
        let body = serde_json::to_string(prefix)?;
        self.with_transaction(|db| {
            Ok(db.execute("REPLACE INTO prefixes SELECT key, ?2 FROM chats WHERE id = ?1", [id, &body])?)
        })?;
        Ok(())
    }

    /// Makes `new_id` a copy of a chat in `source`, workers included.
    pub fn copy_chat(&self, source: &Self, id: &str, new_id: &str) -> Result<()> {
        let state = ChatState { queued_messages: Vec::new(), ..source.load_state(id)? };
        for thread in MAIN_THREAD..=source.find_last_worker_id(id)? {
            self.append_entries(new_id, thread, &source.load_entries(id, thread)?, &state)?;
        }
        source.load_prefix(id)?.map_or(Ok(()), |prefix| self.save_prefix(new_id, &prefix))
    }
}

/// Limits the detail of a tool result to `MAX_DETAIL_BYTES`, with a line that says what is omitted.
fn truncate_detail(entry: &TranscriptEntry) -> Cow<'_, TranscriptEntry> {
    let TranscriptEntry::ToolResult(result) = entry else { return Cow::Borrowed(entry) };
    let detail = match &result.display {
        Some(ToolResultDisplay::Diff(diff)) if diff.hunks.len() > MAX_DETAIL_BYTES => {
            ToolResultDisplay::Diff(diff.truncate(MAX_DETAIL_BYTES / 3))
        }
        Some(ToolResultDisplay::Text(text)) if text.len() > MAX_DETAIL_BYTES => {
            let (head, tail) = text.split_at(text.floor_char_boundary(MAX_DETAIL_BYTES - 100));
            ToolResultDisplay::Text(format!(
                "{head}…\nTruncated: {} not stored",
                format_count(tail.lines().count(), "more line")
            ))
        }
        _ => return Cow::Borrowed(entry),
    };
    Cow::Owned(TranscriptEntry::ToolResult(ToolResult { display: Some(detail), ..result.clone() }))
}
