//! The vault's directory: its index, its key and the locks by which several processes share it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OptionalExtension, Row, Transaction, TransactionBehavior};

use super::cipher::VaultCipher;
use super::lock::FileLock;
use crate::settings::file::create_private_directory;
use crate::settings::{Paths, Settings};
use crate::sqlite;

/// Append only. A new layout of packs or states takes a migration too, so that older releases refuse it.
pub const MIGRATIONS: [&str; 2] = [include_str!("migrations/001.sql"), include_str!("migrations/002.sql")];
const PATH_LOCK_STRIPES: u8 = 16;
pub const SWEEP_LOCK_NAME: &str = "sweep";

pub struct VaultStore {
    pub settings: Arc<Settings>,
    pub directory: PathBuf,
    pub cipher: VaultCipher,
    index: Mutex<Connection>,
    /// The inode of the file that `index` has open. A repair replaces the file.
    index_inode: AtomicU64,
}

/// Whether a commit must survive a power cut. Every commit survives the end of the process.
#[derive(Clone, Copy)]
pub enum CommitDurability {
    Synced,
    Deferred,
}

impl VaultStore {
    /// Opens the vault, creating its directories, index and key on first use.
    pub fn open(settings: Arc<Settings>) -> Result<Self> {
        let directory = settings.paths.data.join("vault");
        for subdirectory in ["packs", "locks"] {
            create_private_directory(&directory.join(subdirectory))?;
        }
        let index_inode = get_index_inode(&settings.paths).into();
        let (index, cipher) = open_index(&directory, &settings).map_err(explain_corruption).map_err(|error| {
            let remedy = match error {
                _ if error.is::<CorruptIndex>() => "",
                _ if sqlite::is_disk_full_error(&error) => " (free some space on its disk)",
                _ => " (if it is beyond repair, move it aside to start a new one)",
            };
            error.context(format!("cannot open the vault in {}{remedy}", directory.display()))
        })?;
        Ok(Self { settings, directory, cipher, index: index.into(), index_inode })
    }

    /// Wraps the index that a repair is building. The key is not checked.
    pub fn from_connection(settings: Arc<Settings>, index: Connection) -> Result<Self> {
        let (directory, cipher) =
            (settings.paths.data.join("vault"), VaultCipher::from_key_file(&get_key_path(&settings.paths))?);
        Ok(Self { settings, directory, cipher, index: index.into(), index_inode: 0.into() })
    }

    /// The current Unix time by the settings' clock.
    pub fn now_seconds(&self) -> i64 {
        self.settings.clock.now().as_second()
    }

    fn lock_index(&self) -> MutexGuard<'_, Connection> {
        self.index.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `query` on the index. An error that corruption caused names `otto files repair`.
    pub fn with_index<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        query(&self.lock_index()).map_err(explain_corruption)
    }

    /// Runs `operation` in one transaction. An error that corruption caused names `otto files repair`.
    pub fn commit<T>(
        &self,
        durability: CommitDurability,
        operation: impl FnOnce(&Transaction) -> Result<T>,
    ) -> Result<T> {
        let mut index = self.lock_index();
        let level = match durability {
            CommitDurability::Synced => "FULL",
            CommitDurability::Deferred => "NORMAL",
        };
        let run_transaction = || {
            index.pragma_update(None, "synchronous", level)?;
            let transaction = index.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let result = operation(&transaction)?;
            transaction.commit()?;
            Ok(result)
        };
        run_transaction().map_err(explain_corruption)
    }

    /// The path of the lock file `name`.
    pub fn get_lock_path(&self, name: &str) -> PathBuf {
        self.directory.join("locks").join(name)
    }

    /// Blocks sweeps and repairs until the lock is dropped, and reopens the index if a repair has replaced it.
    pub fn acquire_shared_lock(&self) -> Result<FileLock> {
        let lock = FileLock::acquire_shared(&self.get_lock_path(SWEEP_LOCK_NAME))?;
        self.reopen_if_replaced()?;
        Ok(lock)
    }

    fn reopen_if_replaced(&self) -> Result<()> {
        let inode = get_index_inode(&self.settings.paths);
        if inode != self.index_inode.load(Ordering::Acquire) {
            *self.lock_index() = open_index(&self.directory, &self.settings).map_err(explain_corruption)?.0;
            self.index_inode.store(inode, Ordering::Release);
        }
        Ok(())
    }

    /// Serializes changes to `path`, with one of `PATH_LOCK_STRIPES` locks.
    pub fn lock_path(&self, path: &Path) -> Result<FileLock> {
        self.lock_stripe(self.cipher.sign_fields(&[as_path_bytes(path)])[0] % PATH_LOCK_STRIPES)
    }

    /// Locks every stripe, in order.
    pub fn lock_all_paths(&self) -> Result<Vec<FileLock>> {
        (0..PATH_LOCK_STRIPES).map(|stripe| self.lock_stripe(stripe)).collect()
    }

    fn lock_stripe(&self, stripe: u8) -> Result<FileLock> {
        FileLock::acquire_exclusive(&self.get_lock_path(&format!("path-{stripe}")))
    }
}

/// Error context for an index that SQLite reports as corrupt, or that holds a value which cannot be decoded.
#[derive(Debug, thiserror::Error)]
#[error("the vault's index is corrupt (run `otto files repair`)")]
pub struct CorruptIndex;

fn explain_corruption(error: anyhow::Error) -> anyhow::Error {
    let has_wrong_type = error.is::<rusqlite::types::FromSqlError>()
        || matches!(error.downcast_ref(), Some(rusqlite::Error::InvalidColumnType(..)));
    let is_corruption = has_wrong_type || sqlite::is_corruption_error(&error);
    if is_corruption && !error.is::<CorruptIndex>() { error.context(CorruptIndex) } else { error }
}

fn open_index(directory: &Path, settings: &Settings) -> Result<(Connection, VaultCipher)> {
    let mut index = sqlite::open_database(&get_index_path(&settings.paths), &MIGRATIONS)?;
    index.busy_timeout(Duration::from_secs(60))?;
    // A first checkpoint leaves a long log, which every later Otto would have to read.
    index.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    let key_file = get_key_path(&settings.paths);
    let read_key_check = |index: &Connection| {
        index.query_row("SELECT key_check FROM vault", [], |row| row.get::<_, [u8; 32]>(0)).optional()
    };
    if read_key_check(&index)?.is_none() {
        let transaction = index.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if read_key_check(&transaction)?.is_none() {
            // An index that was deleted or truncated looks new, and a sweep would then remove every pack.
            if fs::read_dir(directory.join("packs"))?.next().is_some() {
                return Err(anyhow!("it is empty, but the vault has packs").context(CorruptIndex));
            }
            let cipher = if key_file.exists() {
                VaultCipher::from_key_file(&key_file)
            } else {
                VaultCipher::generate_key(&key_file)
            }?;
            transaction.execute(
                "INSERT INTO vault VALUES (?, ?)",
                (cipher.sign_fields(&[]), settings.clock.now().as_second()),
            )?;
            File::open(&settings.paths.data)?.sync_all()?;
        }
        transaction.commit()?;
    }
    let cipher = VaultCipher::from_key_file(&key_file)?;
    ensure!(
        read_key_check(&index)? == Some(cipher.sign_fields(&[])),
        "{} is not the key that it was made with",
        key_file.display()
    );
    Ok((index, cipher))
}

pub fn get_index_path(paths: &Paths) -> PathBuf {
    paths.data.join("vault/index.db")
}

fn get_index_inode(paths: &Paths) -> u64 {
    get_index_path(paths).metadata().map_or(0, |metadata| metadata.ino())
}

fn get_key_path(paths: &Paths) -> PathBuf {
    paths.keys.join("vault.key")
}

pub fn as_path_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

/// Decodes the BLOB in `column` as a path.
pub fn get_path_column(row: &Row, column: usize) -> Result<PathBuf> {
    Ok(OsStr::from_bytes(row.get_ref(column)?.as_blob()?).into())
}

/// The half-open range in which the bytes of every path under `directory` lie.
pub fn get_descendant_range(directory: &Path) -> (Vec<u8>, Vec<u8>) {
    let stem = as_path_bytes(directory).strip_suffix(b"/").unwrap_or(as_path_bytes(directory));
    ([stem, b"/"].concat(), [stem, &[b'/' + 1]].concat())
}
