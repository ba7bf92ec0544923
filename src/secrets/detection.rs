//! Finds credentials in text without knowing their values.

use std::ops::Range;

use super::assignments::find_assigned_literals;
use super::files::strip_backup_affixes;
use super::formats::find_formatted_credentials;
use super::names::is_listed;
use super::placeholder::find_placeholders;
use super::private_keys::{MAX_KEY_BYTES, find_private_keys};
use super::tables::find_credential_cells;

/// How much text on each side of an excerpt decides what in the excerpt is a credential.
pub const CONTEXT_BYTES: usize = MAX_KEY_BYTES;

/// What is known of a text's language. Each variant finds what `Unknown` finds, and more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// Possibly source code, in which an unquoted word is an identifier.
    Unknown,
    /// YAML, INI, properties or dotenv: an unquoted word is a literal.
    Configuration,
    /// A task's log or an API response: even a short or default value is a credential.
    Log,
}

impl Syntax {
    /// The syntax that a file's name or path implies.
    pub fn from_file_name(path: &str) -> Self {
        let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
        let name = strip_backup_affixes(&name);
        let extension = name.rsplit('.').next().unwrap_or(name);
        let is_configuration = name.starts_with(".env")
            || is_listed("yml yaml ini cfg cnf conf properties env credentials pypirc npmrc s3cfg boto", extension);
        if is_configuration { Self::Configuration } else { Self::Unknown }
    }
}

/// The byte ranges of the credentials in `text`, sorted and disjoint.
pub fn find_credentials(text: &[u8], syntax: Syntax) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    find_private_keys(text, &mut spans);
    find_credential_cells(text, &mut spans);
    find_formatted_credentials(text, syntax, &mut spans);
    find_assigned_literals(text, syntax, &mut spans);
    if syntax == Syntax::Configuration {
        find_assigned_literals(text, Syntax::Unknown, &mut spans);
    }
    normalize_spans(text, spans)
}

/// Merges overlapping spans. A span that overlaps a placeholder is dropped, which makes redaction idempotent.
pub(super) fn normalize_spans(text: &[u8], mut spans: Vec<Range<usize>>) -> Vec<Range<usize>> {
    if spans.is_empty() {
        return spans;
    }
    let placeholders: Vec<_> = find_placeholders(text).collect();
    spans.retain(|span| {
        let next = placeholders.get(placeholders.partition_point(|placeholder| placeholder.end <= span.start));
        !span.is_empty() && next.is_none_or(|placeholder| span.end <= placeholder.start)
    });
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|span, previous| {
        let overlaps = span.start < previous.end;
        if overlaps {
            previous.end = previous.end.max(span.end);
        }
        overlaps
    });
    spans
}

/// The largest index up to `index` at which `text` can be truncated without leaving part of a credential.
pub fn find_safe_end(text: &[u8], index: usize) -> usize {
    let start = index.saturating_sub(CUT_CONTEXT_BYTES);
    // The whole word is dropped, since `://user:password` is not recognizable without the `@` that follows.
    let word_start = text[start..index].iter().rposition(is_word_delimiter);
    word_start.map_or(index, |offset| start + offset + 1)
}

/// The smallest index from `index` at which `text` can start without separating a credential from its name.
pub fn find_safe_start(text: &[u8], index: usize) -> usize {
    let window = index.saturating_sub(CUT_CONTEXT_BYTES)..text.len().min(index + CUT_CONTEXT_BYTES);
    let word_start = index + text[index..window.end].iter().position(is_word_delimiter).unwrap_or_default();
    let spans = find_credentials(&text[window.clone()], Syntax::Unknown);
    let span_ends =
        spans.iter().filter(|span| window.start + span.start < word_start + 128).map(|span| window.start + span.end);
    span_ends.fold(word_start, usize::max)
}

const CUT_CONTEXT_BYTES: usize = 1024;

fn is_word_delimiter(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || b"\"',".contains(byte)
}
