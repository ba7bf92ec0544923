//! Rewrites the paths in the chat store after a directory has moved.

use std::path::PathBuf;

use anyhow::Result;
use rusqlite::Connection;

use super::{ChatState, ChatStore};
use crate::protocol::MessageAttachment;
use crate::settings::Relocation;

impl ChatStore {
    /// Applies `relocation` in one transaction, at most once.
    pub(crate) fn apply_relocation(&self, relocation: &Relocation) -> Result<()> {
        self.with_transaction(|db| {
            // No project has the empty path.
            let marker_sql = "INSERT OR IGNORE INTO remembered VALUES ('', 'relocation ' || ?, 'true')";
            if db.execute(marker_sql, [relocation.id])? == 0 {
                return Ok(());
            }
            relocate_chats(db, relocation)?;
            for table in ["history", "remembered"] {
                let mut projects = select_projects(db, table)?;
                // A project that moves into its own subdirectory must not be moved again with a project there.
                projects.sort_by_key(|project| std::cmp::Reverse(project.len()));
                for project in projects {
                    if let Some(new_project) = relocation.map_lossy_path(&project) {
                        // A choice already made at the new path is the later one.
                        let sql = format!("UPDATE OR IGNORE {table} SET project = ? WHERE project = ?");
                        db.execute(&sql, [&new_project, &project])?;
                        db.execute(&format!("DELETE FROM {table} WHERE project = ?"), [&project])?;
                    }
                }
            }
            Ok(())
        })
    }

    /// Lists the project paths that have chats.
    pub(crate) fn list_projects(&self) -> Result<Vec<PathBuf>> {
        Ok(self.with_connection(|db| select_projects(db, "chats"))?.into_iter().map(PathBuf::from).collect())
    }
}

fn select_projects(db: &Connection, table: &str) -> Result<Vec<String>> {
    let mut query = db.prepare(&format!("SELECT DISTINCT project FROM {table}"))?;
    Ok(query.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

fn relocate_chats(db: &Connection, relocation: &Relocation) -> Result<()> {
    let mut query = db.prepare("SELECT key, project, state FROM chats")?;
    let chats: Vec<(i64, String, String)> = query.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
    for (key, project, state) in chats {
        if let Some(new_project) = relocation.map_lossy_path(&project) {
            db.execute("UPDATE chats SET project = ? WHERE key = ?", (new_project, key))?;
        } else if !relocation.updates_other_projects {
            continue;
        }
        let Ok(old_state) = serde_json::from_str::<ChatState>(&state) else { continue };
        let mut state = old_state.clone();
        for directory in &mut state.added_directories {
            relocation.update_path(directory);
        }
        for attachment in state.queued_messages.iter_mut().flat_map(|message| &mut message.attachments) {
            relocate_attachment(attachment, relocation);
        }
        // JSON cannot hold a new path that is not UTF-8.
        if let (true, Ok(state)) = (state != old_state, serde_json::to_string(&state)) {
            db.execute("UPDATE chats SET state = ? WHERE key = ?", (state, key))?;
        }
    }
    Ok(())
}

/// Rewrites the path of a file attachment according to `relocation`.
pub(super) fn relocate_attachment(attachment: &mut MessageAttachment, relocation: &Relocation) {
    match attachment {
        MessageAttachment::File(path) | MessageAttachment::Lines { path, .. } | MessageAttachment::OpenFile(path) => {
            relocation.update_path(path);
        }
        MessageAttachment::Image { .. } | MessageAttachment::Text { .. } => {}
    }
}
