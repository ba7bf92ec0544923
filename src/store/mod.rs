//! Chats in SQLite. Every call blocks, and every write is one short transaction, so several processes can share the
//! file.

mod catalog;
mod database;
pub mod drafts;
mod lock;
mod project;
mod relocation;
mod transcripts;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, anyhow, ensure};
use rusqlite::{Connection, Transaction, TransactionBehavior};

pub use catalog::{ChatScope, ChatSummary};
pub use lock::ChatLock;
pub use transcripts::{ChatState, MAIN_THREAD, PromptPrefix};

use crate::protocol::AdjustableClock;
use crate::settings::Settings;
use crate::sqlite;

pub struct ChatStore {
    connection: Mutex<Connection>,
    /// `None` for an in-memory store.
    path: Option<PathBuf>,
    project: String,
    clock: AdjustableClock,
    /// Where the previous database was moved, if it was corrupt when the store was opened.
    pub corrupt_backup_path: Option<PathBuf>,
}

impl ChatStore {
    /// Opens or creates `chats.db`. A corrupt one is replaced, and its readable chats are copied.
    pub fn open(settings: &Settings) -> Result<Arc<Self>> {
        let path = settings.paths.data.join("chats.db");
        let (connection, corrupt_backup_path) = database::open_database(&path, &settings.clock)?;
        Ok(Self::from_connection(connection, Some(path), corrupt_backup_path, settings))
    }

    /// A store that persists nothing, for `--no-session`.
    pub fn open_in_memory(settings: &Settings) -> Result<Arc<Self>> {
        Ok(Self::from_connection(database::open_in_memory()?, None, None, settings))
    }

    fn from_connection(
        connection: Connection,
        path: Option<PathBuf>,
        corrupt_backup_path: Option<PathBuf>,
        settings: &Settings,
    ) -> Arc<Self> {
        let project = settings.paths.project.to_string_lossy().into_owned();
        Arc::new(Self {
            connection: Mutex::new(connection),
            path,
            project,
            clock: settings.clock.clone(),
            corrupt_backup_path,
        })
    }

    /// Checks the whole database, and returns a summary line for `otto doctor`.
    pub fn check_health(settings: &Settings) -> Result<String> {
        let store = Self::open(settings)?;
        let check_result: String =
            store.with_connection(|db| Ok(db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?))?;
        ensure!(
            check_result == "ok",
            "{} is damaged: {check_result}. Move it aside, and Otto begins a new one",
            store.display_name()
        );
        store.with_transaction(|_| Ok(()))?;
        Ok(format!("{} chats in {}", store.list_chats(ChatScope::AllProjects)?.len(), store.display_name()))
    }

    /// The database file, or `None` for an in-memory store.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    fn with_connection<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        query(&connection).map_err(|error| self.explain_error("read", &error))
    }

    fn with_transaction<T>(&self, operation: impl FnOnce(&Transaction<'_>) -> Result<T>) -> Result<T> {
        let mut connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        let run_transaction = || -> Result<T> {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let value = operation(&transaction)?;
            transaction.commit()?;
            Ok(value)
        };
        run_transaction().map_err(|error| self.explain_error("write", &error))
    }

    fn explain_error(&self, verb: &str, error: &anyhow::Error) -> anyhow::Error {
        let remedy = match self.path().filter(|_| sqlite::is_corruption_error(error)) {
            Some(path) => {
                database::mark_corrupt(path);
                ". Start Otto again: it sets the file aside, and keeps the chats that it can read"
            }
            None if verb == "write" => ". Free some space, or check the directory's permissions",
            None => "",
        };
        anyhow!("cannot {verb} {}: {error}{remedy}", self.display_name())
    }

    fn display_name(&self) -> String {
        self.path().map_or_else(|| "the unsaved chat".to_owned(), |path| path.display().to_string())
    }
}
