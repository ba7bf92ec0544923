//! Reads one page of a text of any size, in bounded memory.

use std::io::{BufRead, Read, Seek, SeekFrom};

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use crate::secrets::{CONTEXT_BYTES, Redactor, Syntax};

const DEFAULT_PAGE_LINES: u64 = 2000;
const MAX_PAGE_BYTES: usize = 50_000;
/// How many bytes past a page are read just to count the remaining lines.
const MAX_LINE_COUNT_BYTES: u64 = 32 << 20;

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
pub struct PageRequest {
    /// The first line, from 1. A negative one counts from the end.
    #[schemars(description = "First line, from 1; negative counts from the end")]
    pub offset: Option<i64>,
    #[schemars(description = "Lines")]
    pub limit: Option<u64>,
    /// Bytes to skip in the first line, for a line that is longer than a page.
    #[schemars(description = "Bytes, within a long line")]
    pub skip: Option<u64>,
}

pub struct TextPage {
    pub text: String,
    pub is_whole: bool,
}

impl PageRequest {
    /// Reads the requested page from `reader`. With a `redactor`, the text around the page is context for finding
    /// credentials.
    pub fn read_page(
        &self,
        mut reader: impl BufRead + Seek,
        redactor: Option<(&Redactor, Syntax)>,
        cancel: &CancellationToken,
    ) -> Result<TextPage> {
        let text_start = reader.stream_position()?;
        let first_line = match self.offset.unwrap_or(1) {
            negative_offset @ ..0 => {
                let line_count = skip_lines(&mut reader, u64::MAX, cancel)?;
                reader.seek(SeekFrom::Start(text_start))?;
                line_count.saturating_sub(negative_offset.unsigned_abs()) + 1
            }
            line => line.max(1).unsigned_abs(),
        };
        let skipped_count = skip_lines(&mut reader, first_line - 1, cancel)?;
        if reader.fill_buf()?.is_empty() {
            ensure!(
                skipped_count == 0,
                "There are only {skipped_count} lines, so offset {first_line} is past the end."
            );
            return Ok(TextPage { text: "(empty)".into(), is_whole: true });
        }
        let skip_bytes = self.skip.unwrap_or_default();
        skip_lines(&mut reader.by_ref().take(skip_bytes), 1, cancel)?;

        let (page_start, mut bytes) = (reader.stream_position()?, Vec::new());
        reader.by_ref().take(MAX_PAGE_BYTES as u64).read_to_end(&mut bytes)?;
        let limit = self.limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_PAGE_LINES);
        let mut line_ends: Vec<_> = memchr::memchr_iter(b'\n', &bytes).map(|end| end + 1).collect();
        if reader.fill_buf()?.is_empty() && !bytes.ends_with(b"\n") {
            line_ends.push(bytes.len());
        }
        line_ends.truncate(limit.try_into()?);
        let end = line_ends.last().copied().unwrap_or_else(|| find_last_character(&bytes));
        let mut page_text = match redactor {
            Some((redactor, syntax)) => {
                let context_start = page_start.saturating_sub(CONTEXT_BYTES as u64).max(text_start);
                let (start, mut context) = ((page_start - context_start) as usize, Vec::new());
                reader.seek(SeekFrom::Start(context_start))?;
                reader.by_ref().take((start + end + CONTEXT_BYTES) as u64).read_to_end(&mut context)?;
                reader.seek(SeekFrom::Start(page_start + bytes.len() as u64))?;
                ensure!(context.len() >= start + end, "The file was truncated during the read. Read it again.");
                String::from_utf8_lossy(&redactor.redact_excerpt(&context, start..start + end, syntax)).into_owned()
            }
            None => String::from_utf8_lossy(&bytes[..end]).into_owned(),
        };
        if line_ends.is_empty() {
            page_text += &format!(
                "\n[Line {first_line} is longer than a page. Continue with offset={first_line} and skip={}, or pass it with \
                 offset={}.]",
                skip_bytes + end as u64,
                first_line + 1
            );
            return Ok(TextPage { text: page_text, is_whole: false });
        }

        let last_line = first_line + line_ends.len() as u64 - 1;
        let mut remainder = bytes[end..].chain(reader.take(MAX_LINE_COUNT_BYTES));
        let remaining_line_count = skip_lines(&mut remainder, u64::MAX, cancel)?;
        let total_prefix = if remainder.get_ref().1.limit() == 0 { "over " } else { "" };
        page_text = page_text.replace("\r\n", "\n");
        let is_whole = first_line == 1 && remaining_line_count == 0;
        if !is_whole {
            let continuation_hint = if remaining_line_count > 0 {
                format!(" Continue with offset={}.", last_line + 1)
            } else {
                String::new()
            };
            page_text += &format!(
                "\n[Lines {first_line}-{last_line} of {total_prefix}{}.{continuation_hint}]",
                last_line + remaining_line_count
            );
        }
        Ok(TextPage { text: page_text, is_whole })
    }
}

/// The last character of a partial line may be incomplete, so it starts the next page.
fn find_last_character(bytes: &[u8]) -> usize {
    let is_continuation = |byte: &&u8| **byte & 0xc0 == 0x80;
    bytes.len() - 1 - bytes.iter().rev().take(3).take_while(is_continuation).count()
}

/// Skips up to `requested_count` lines. Returns how many it skipped, counting a last line without a newline.
fn skip_lines(reader: &mut impl BufRead, requested_count: u64, cancel: &CancellationToken) -> Result<u64> {
    let (mut skipped_count, mut is_mid_line) = (0, false);
    while skipped_count < requested_count {
        ensure!(!cancel.is_cancelled(), "Stopped.");
        let buffer = reader.fill_buf()?;
        if buffer.is_empty() {
            return Ok(skipped_count + u64::from(is_mid_line));
        }
        let line_ends = memchr::memchr_iter(b'\n', buffer);
        let line_count = (line_ends.clone().count() as u64).min(requested_count - skipped_count);
        skipped_count += line_count;
        let last_end = if skipped_count == requested_count { { line_ends }.nth(line_count as usize - 1) } else { None };
        is_mid_line = !buffer.ends_with(b"\n");
        let consumed_bytes = last_end.map_or(buffer.len(), |end| end + 1);
        reader.consume(consumed_bytes);
    }
    Ok(skipped_count)
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    fn read_page_text(text: &str, offset: i64, limit: Option<u64>, skip: u64) -> Result<String> {
        let request = PageRequest { offset: Some(offset), limit, skip: Some(skip) };
        Ok(request.read_page(Cursor::new(text), None, &CancellationToken::new())?.text)
    }

    #[test]
    fn page_reports_line_range_and_next_offset() {
        assert_eq!(read_page_text("a\r\nb\r\nc", 1, None, 0).unwrap(), "a\nb\nc");
        assert_eq!(read_page_text("a\nb\nc", 2, Some(1), 0).unwrap(), "b\n\n[Lines 2-2 of 3. Continue with offset=3.]");
        assert_eq!(read_page_text("a\nb\nc\n", -2, None, 0).unwrap(), "b\nc\n\n[Lines 2-3 of 3.]");
        assert_eq!(read_page_text("", 1, None, 0).unwrap(), "(empty)");
        assert!(read_page_text("a\nb", 3, None, 0).unwrap_err().to_string().contains("only 2 lines"));
    }

    #[test]
    fn pages_of_long_line_concatenate_to_original() {
        let line = "añ€😀".repeat(12_000);
        let (mut read_text, text) = (String::new(), format!("first\n{line}\nlast\n"));
        while !read_text.ends_with("\nlast\n") {
            let page = read_page_text(&text, 2, None, read_text.len() as u64).unwrap();
            read_text += page.rsplit_once("\n[").unwrap().0;
        }
        assert_eq!(read_text, format!("{line}\nlast\n"));
    }
}
