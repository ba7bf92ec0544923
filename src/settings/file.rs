//! Reads user-edited files, and writes Otto's private files.

use std::fs::{self, DirBuilder};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;

use crate::text::decode_text;

const MAX_FILE_BYTES: u64 = 8 << 20;

/// The text of a settings, rule or instruction file, or None if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let format_error = || format!("cannot read {}", path.display());
    let metadata = match fs::metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
        result => result.with_context(format_error)?,
    };
    ensure!(metadata.is_file(), "{} is not an ordinary file. Replace or remove it", path.display());
    ensure!(metadata.len() <= MAX_FILE_BYTES, "{} is over {} MB. Shorten it", path.display(), MAX_FILE_BYTES >> 20);
    let bytes = fs::read(path).with_context(format_error)?;
    Ok(Some(decode_text(&bytes).into_owned()))
}

/// None if the file is missing or blank.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(text) = read_text(path)?.filter(|text| !text.trim().is_empty()) else { return Ok(None) };
    serde_json::from_str(&text)
        .map(Some)
        .map_err(|error| anyhow!("{}: {error}. Fix or remove the file", path.display()))
}

/// Returns an empty string if `path` is missing or unreadable.
pub fn read_text_or_empty(path: &Path) -> String {
    read_text(path).ok().flatten().unwrap_or_default()
}

/// Parses a YAML file. The error gives only the line number, since the parser's message quotes lines that may hold a
/// password.
pub fn read_yaml<T: DeserializeOwned + Default>(path: &Path) -> Result<T> {
    let Some(text) = read_text(path)? else { return Ok(T::default()) };
    serde_saphyr::from_str::<Option<T>>(&text).map(Option::unwrap_or_default).map_err(|error| {
        let line = error.location().map(|location| format!(" at line {}", location.line())).unwrap_or_default();
        anyhow!("{} is not valid{line}. Fix the file", path.display())
    })
}

/// Converts a YAML scalar to text, since a name or a port may be a number or a string.
pub fn scalar_to_string(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Creates a directory and its missing parents with mode 0700.
pub fn create_private_directory(path: &Path) -> Result<()> {
    let result = DirBuilder::new().recursive(true).mode(0o700).create(path);
    result.with_context(|| format!("cannot create {}. Set OTTO_HOME to a directory that you can write", path.display()))
}

/// Atomically replaces one of Otto's own files. Only the owner can read it.
pub fn write_private(path: &Path, content: &[u8]) -> Result<()> {
    replace_file(path, content, fs::File::sync_all)
}

/// Like `write_private`, but without `fsync`, so a power failure can lose the content.
pub fn write_private_unsynced(path: &Path, content: &[u8]) -> Result<()> {
    replace_file(path, content, |_| Ok(()))
}

fn replace_file(path: &Path, content: &[u8], sync: fn(&fs::File) -> std::io::Result<()>) -> Result<()> {
    let directory = path.parent().context("a file needs a directory")?;
    create_private_directory(directory)?;
    let write = || -> std::io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        file.write_all(content)?;
        sync(file.as_file())?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Removes one of Otto's own files. A missing file is no error.
pub fn remove_if_exists(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => result.with_context(|| format!("cannot remove {}", path.display())),
    }
}

/// The file name under which state that belongs to `path` is stored. A stored format.
pub fn hash_path(path: &Path) -> String {
    blake3::hash(path.as_os_str().as_encoded_bytes()).to_hex()[..32].to_owned()
}
