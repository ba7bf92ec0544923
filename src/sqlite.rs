//! Opens and migrates an owner-only SQLite database that several Otto processes share.

mod pages;
mod salvage;

use std::fs::{File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, TransactionBehavior};

pub use self::pages::DatabaseImage;
pub use self::salvage::{TableSalvage, salvage_rows};
use crate::platform::FileSystemKind;
use crate::settings::file::create_private_directory;

/// Opens or creates the database at `path` and applies `migrations`. Commits survive a killed process; to survive power
/// loss too, set `synchronous` to `FULL`.
pub fn open_database(path: &Path, migrations: &[&str]) -> Result<Connection> {
    let directory = path.parent().with_context(|| format!("{} has no parent directory", path.display()))?;
    create_private_directory(directory)?;
    // SQLite does not wait for a lock while it changes the journal mode, so concurrent opens are serialized here.
    let directory_lock = File::open(directory)?;
    let _ = directory_lock.lock();
    // SQLite gives its journal files the permissions of the database. Opening an existing one here would
    // drop the locks that this process's other connections hold on it.
    if !path.exists() {
        OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
    }
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(10))?;
    // A checkpoint waits for the disk, which would be most of a short run's time.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    read_schema_version(&connection, migrations)?;
    // A write-ahead log needs shared memory.
    connection.pragma_update(
        None,
        "journal_mode",
        if FileSystemKind::detect(path).is_shared() { "TRUNCATE" } else { "WAL" },
    )?;
    connection.execute_batch(
        "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 400; PRAGMA journal_size_limit = 4000000;
         PRAGMA cache_size = -512; PRAGMA foreign_keys = ON;",
    )?;
    run_migrations(&mut connection, migrations)?;
    // Reads the schema, so that corruption in it is detected now.
    connection.prepare("SELECT 1 FROM sqlite_schema")?;
    Ok(connection)
}

/// Applies the pending `migrations`. `user_version` counts those that have run, so the list is append-only.
pub fn run_migrations(connection: &mut Connection, migrations: &[&str]) -> Result<()> {
    if read_schema_version(connection, migrations)? == migrations.len() {
        return Ok(());
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for migration in &migrations[read_schema_version(&transaction, migrations)?..] {
        transaction.execute_batch(migration)?;
    }
    transaction.pragma_update(None, "user_version", migrations.len() as u32)?;
    Ok(transaction.commit()?)
}

fn read_schema_version(connection: &Connection, migrations: &[&str]) -> Result<usize> {
    let version = connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize;
    let supported_version = migrations.len();
    ensure!(
        version <= supported_version,
        "a newer Otto wrote it (format {version}; this one reads {supported_version}). Upgrade Otto"
    );
    Ok(version)
}

fn get_error_code(error: &anyhow::Error) -> Option<ErrorCode> {
    error.downcast_ref::<rusqlite::Error>()?.sqlite_error_code()
}

/// Reads the whole database. A failed check is an error for which `is_corruption_error` is true.
pub fn check_integrity(connection: &Connection) -> Result<()> {
    let check_result: String = connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    if check_result == "ok" {
        return Ok(());
    }
    let message = check_result.lines().next_back().map(str::to_owned);
    Err(rusqlite::Error::SqliteFailure(rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_CORRUPT), message).into())
}

/// Whether SQLite reported the file as corrupt or as not a database.
pub fn is_corruption_error(error: &anyhow::Error) -> bool {
    matches!(get_error_code(error), Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt))
}

/// Whether `error` means that the disk is full. SQLite reports a log that cannot grow as an I/O failure.
pub fn is_disk_full_error(error: &anyhow::Error) -> bool {
    matches!(get_error_code(error), Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure))
        || error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::StorageFull)
}
