//! Selections of the form `etl.py:15-28`, as `otto send` and `@` mentions write them.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::protocol::MessageAttachment;
use crate::settings::file;
use crate::text::{format_count, format_file_name, is_binary};

const MAX_SELECTION_BYTES: usize = 256 << 10;
const MAX_SOURCE_FILE_BYTES: u64 = 8 << 20;

/// Splits `etl.py:15-28` into `etl.py` and `:15-28`.
pub fn split_line_range(text: &str) -> (&str, &str) {
    let colon_index = text.rfind(':').filter(|index| text[index + 1..].chars().all(|c| c.is_ascii_digit() || c == '-'));
    text.split_at(colon_index.unwrap_or(text.len()))
}

/// Attaches the file at `path`. `line_range` is empty for the whole file, or has the form `:15` or `:15-28`.
pub fn create_file_attachment(path: PathBuf, line_range: &str) -> Result<MessageAttachment> {
    let name = format_file_name(&path);
    ensure!(path.exists(), "{} does not exist. Check the path, or save the file first", path.display());
    let Some(line_range) = line_range.strip_prefix(':') else { return Ok(MessageAttachment::File(path)) };
    let (first, last) = line_range.split_once('-').unwrap_or((line_range, line_range));
    let parse_line_number = |digits: &str| digits.parse::<usize>().ok().filter(|line_number| *line_number > 0);
    let bounds = parse_line_number(first).zip(parse_line_number(last));
    let (first, last) =
        bounds.with_context(|| format!("{name}:{line_range} is not a range of lines. Write it like {name}:15-28"))?;
    let (from, to) = (first.min(last), first.max(last));
    ensure!(
        path.metadata()?.len() <= MAX_SOURCE_FILE_BYTES,
        "{name} is too large to take lines from. Attach the whole file, and name the lines in your message"
    );
    let content = file::read_text(&path)?.unwrap_or_default();
    ensure!(!is_binary(content.as_bytes()), "{name} is not text, so it has no lines. Attach the whole file");
    let selected_lines: Vec<_> = content.lines().skip(from - 1).take(to - from + 1).collect();
    ensure!(
        !selected_lines.is_empty(),
        "{name} has only {}. Choose lines within it",
        format_count(content.lines().count(), "line")
    );
    let text = selected_lines.join("\n");
    ensure!(
        text.len() <= MAX_SELECTION_BYTES,
        "Those lines of {name} are over {} KB. Attach the whole file, which Otto reads in pages",
        MAX_SELECTION_BYTES >> 10
    );
    Ok(MessageAttachment::Lines { path, start_line: from, end_line: from + selected_lines.len() - 1, text })
}
