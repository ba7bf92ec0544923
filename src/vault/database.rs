//! SQLite and DuckDB files. A database is consistent only together with its log files, so they change as one unit.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::platform::is_file_in_use;

/// An index of the write-ahead log, which SQLite rebuilds.
const SHARED_MEMORY_SUFFIX: &str = "-shm";
const SIDECAR_SUFFIXES: [&str; 4] = ["-wal", "-journal", ".wal", SHARED_MEMORY_SUFFIX];
const DATABASE_EXTENSIONS: [&str; 6] = ["db", "db3", "sqlite", "sqlite3", "duckdb", "ddb"];

/// A database's main file, which need not exist.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DatabaseFile(PathBuf);

impl DatabaseFile {
    /// The database whose main file or sidecar file `path` is.
    pub fn from_path(path: &Path) -> Option<Self> {
        let bytes = path.as_os_str().as_bytes();
        let stem = SIDECAR_SUFFIXES.iter().find_map(|suffix| bytes.strip_suffix(suffix.as_bytes()));
        let main_path = Path::new(OsStr::from_bytes(stem.unwrap_or(bytes)));
        let is_database =
            if has_database_extension(main_path) { !main_path.is_dir() } else { has_database_header(main_path) };
        is_database.then(|| Self(main_path.to_owned()))
    }

    pub fn main_path(&self) -> &Path {
        &self.0
    }

    /// The main file, and each sidecar file that it may have.
    pub fn list_paths(&self) -> impl Iterator<Item = PathBuf> {
        [""].into_iter().chain(SIDECAR_SUFFIXES).map(|suffix| self.append_suffix(suffix))
    }

    /// The log files on disk that hold transactions. They would corrupt any other version of the main file.
    pub fn list_nonempty_logs(&self) -> impl Iterator<Item = PathBuf> {
        let suffixes = SIDECAR_SUFFIXES.into_iter().filter(|suffix| *suffix != SHARED_MEMORY_SUFFIX);
        suffixes
            .map(|suffix| self.append_suffix(suffix))
            .filter(|path| path.metadata().is_ok_and(|metadata| metadata.len() > 0))
    }

    /// Whether another process has any of its files open.
    pub fn is_in_use(&self) -> bool {
        self.list_paths().any(|path| is_file_in_use(&path))
    }

    fn append_suffix(&self, suffix: &str) -> PathBuf {
        let mut path = self.0.clone().into_os_string();
        path.push(suffix);
        path.into()
    }
}

/// Whether the extension of `path` is one of `DATABASE_EXTENSIONS`, ignoring case.
pub fn has_database_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        DATABASE_EXTENSIONS.iter().any(|known_extension| extension.eq_ignore_ascii_case(known_extension))
    })
}

fn has_database_header(path: &Path) -> bool {
    /// Both formats consist of whole pages, so one `stat` rules out most files.
    const MIN_PAGE_BYTES: u64 = 512;
    let has_whole_pages =
        |metadata: Metadata| metadata.is_file() && metadata.len() > 0 && metadata.len().is_multiple_of(MIN_PAGE_BYTES);
    let open_file = || File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path);
    let mut header = [0; 16];
    path.symlink_metadata().is_ok_and(has_whole_pages)
        && open_file().is_ok_and(|mut file| file.read_exact(&mut header).is_ok())
        && (header == *b"SQLite format 3\0" || header[8..12] == *b"DUCK" && header[15] == 0)
}
