//! Placeholders: `[REDACTED:` and a keyed hash of the value. Without the key, a guess cannot be checked against one.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

const PREFIX: &str = "[REDACTED:";
const HASH_DIGITS: usize = 10;

pub(super) struct PlaceholderKey([u8; 32]);

impl PlaceholderKey {
    /// Loads the key at `path`, creating it if needed. If that fails, placeholders are stable for this process only.
    pub(super) fn load(path: &Path) -> Self {
        let read_key = || fs::read(path).ok()?.try_into().ok();
        Self(read_key().unwrap_or_else(|| {
            let mut key = [0; 32];
            getrandom::fill(&mut key).expect("the system provides random bytes");
            // Another process may have created the file in the meantime.
            create_key_file(path, &key).ok().map_or_else(read_key, |()| Some(key)).unwrap_or(key)
        }))
    }

    pub(super) fn create_placeholder(&self, value: &[u8]) -> String {
        format!("{PREFIX}{}]", &blake3::keyed_hash(&self.0, value).to_hex()[..HASH_DIGITS])
    }
}

fn create_key_file(path: &Path, key: &[u8]) -> io::Result<()> {
    let directory = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(key)?;
    let is_truncated = fs::metadata(path).is_ok_and(|metadata| metadata.len() != key.len() as u64);
    if is_truncated {
        file.persist(path)?
    } else {
        file.persist_noclobber(path)?
    };
    Ok(())
}

/// The byte ranges of the placeholders in `text`. One with a mistyped hash counts, so that it is never written out.
pub fn find_placeholders(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    memchr::memmem::find_iter(text, PREFIX).filter_map(|start| {
        let hash_start = start + PREFIX.len();
        let hash_length = text[hash_start..].iter().take(32).take_while(|byte| byte.is_ascii_alphanumeric()).count();
        let hash_end = hash_start + hash_length;
        (hash_length > 0 && text.get(hash_end) == Some(&b']')).then_some(start..hash_end + 1)
    })
}

/// The first placeholder in `text`.
pub fn find_placeholder(text: &str) -> Option<&str> {
    find_placeholders(text.as_bytes()).next().map(|range| &text[range])
}
