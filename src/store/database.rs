//! Opens the chat database, applies its migrations, and recovers from corruption.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use rusqlite::Connection;

use crate::protocol::AdjustableClock;
use crate::sqlite;

/// A released migration never changes.
const MIGRATIONS: [&str; 1] = [include_str!("migrations/001.sql")];

/// Opens the database at `path`. If it was corrupt and has been recreated, also returns the path of the old file.
pub(super) fn open_database(path: &Path, clock: &AdjustableClock) -> Result<(Connection, Option<PathBuf>)> {
    let recreate_database = || {
        let backup_path = move_corrupt_database(path, clock)?;
        let connection = sqlite::open_database(path, &MIGRATIONS)?;
        let _ = salvage_chats(&connection, &backup_path)
            .inspect_err(|error| tracing::warn!("salvage ended early: {error}"));
        Ok((connection, Some(backup_path)))
    };
    // Only one of several processes can remove the marker, so only one recreates the database.
    let open_result = match fs::remove_file(get_corruption_marker_path(path)).is_ok() && path.exists() {
        true => recreate_database(),
        false => match sqlite::open_database(path, &MIGRATIONS) {
            Err(error) if sqlite::is_corruption_error(&error) => recreate_database(),
            open_result => open_result.map(|connection| (connection, None)),
        },
    };
    let (connection, backup_path) = open_result.map_err(|error| {
        anyhow!("cannot open {}: {error:#}. With --no-session, Otto runs without storing chats", path.display())
    })?;
    connection.pragma_update(None, "secure_delete", true)?;
    Ok((connection, backup_path))
}

/// Opens an empty, migrated database in memory.
pub(super) fn open_in_memory() -> Result<Connection> {
    let mut connection = Connection::open_in_memory()?;
    sqlite::run_migrations(&mut connection, &MIGRATIONS)?;
    Ok(connection)
}

fn move_corrupt_database(path: &Path, clock: &AdjustableClock) -> Result<PathBuf> {
    let stem = format!("chats-damaged-{}", clock.now().as_millisecond());
    for extension in ["db-wal", "db-shm", "db-journal", "db"] {
        let source_path = path.with_extension(extension);
        if source_path.exists() {
            fs::rename(source_path, path.with_file_name(&stem).with_extension(extension))?;
        }
    }
    Ok(path.with_file_name(stem).with_extension("db"))
}

/// Records corruption that was detected after opening. The next process moves the file and recreates it.
pub(super) fn mark_corrupt(path: &Path) {
    let _ = fs::write(get_corruption_marker_path(path), "");
}

fn get_corruption_marker_path(path: &Path) -> PathBuf {
    path.with_extension("damaged")
}

/// Copies each chat that is completely readable from the database at `corrupt_path`.
fn salvage_chats(connection: &Connection, corrupt_path: &Path) -> rusqlite::Result<()> {
    connection.execute("ATTACH ? AS damaged", [corrupt_path.to_string_lossy()])?;
    let copy_chat = |key: i64| {
        let transaction = connection.unchecked_transaction()?;
        for (table, column) in [("chats", "key"), ("prefixes", "chat"), ("entries", "chat")] {
            connection.execute(
                &format!("INSERT INTO main.{table} SELECT * FROM damaged.{table} WHERE {column} = ?"),
                [key],
            )?;
        }
        transaction.commit()
    };
    let list_chat_keys = || -> rusqlite::Result<Vec<i64>> {
        Ok(connection
            .prepare("SELECT key FROM damaged.chats")?
            .query_map([], |row| row.get(0))?
            .map_while(Result::ok)
            .collect())
    };
    for key in list_chat_keys().unwrap_or_default() {
        let _ = copy_chat(key).inspect_err(|error| tracing::warn!("chat {key} stays in the damaged store: {error}"));
    }
    for table in ["history", "remembered"] {
        let _ = connection.execute(&format!("INSERT INTO main.{table} SELECT * FROM damaged.{table}"), []);
    }
    connection.execute_batch("DETACH damaged")
}
