//! A change to one file, as a unified diff of bounded size that is computed in bounded time.

use std::borrow::Cow;
use std::fmt::Write;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag};

use crate::text::{clip_line, common_prefix_len, format_count};

/// The limit for added lines, and separately for removed and context lines, so that no removal displaces an addition.
const MAX_DISPLAYED_BYTES: usize = 2 << 20;
const CONTEXT_LINES: usize = 3;
const TIMEOUT: Duration = Duration::from_millis(500);
/// Lines of each side that are compared at a time, which bounds memory and the work between checks of the timeout.
const WINDOW_LINES: usize = 100_000;
const TRUNCATION_PREFIX: &str = "\\ Diff truncated: ";
const TIMEOUT_NOTE: &str = "\\ Comparison timed out: some unchanged lines may be counted as removed and added";
const NO_NEWLINE_NOTE: &str = "\\ No newline at end of file";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileDiff {
    pub path: String,
    /// Unified-diff hunks, each starting with its `@@` line. There is no file header. A line that starts with `\` is
    /// a note, and the last line says what is omitted if anything is.
    pub hunks: String,
    /// Includes the lines that `hunks` omits, as does `removed`.
    pub added: usize,
    pub removed: usize,
}

impl FileDiff {
    /// Computes the diff from `old_text` to `new_text`. If `TIMEOUT` elapses, the diff is correct but may not be
    /// minimal.
    pub fn from_texts(path: impl Into<String>, old_text: &str, new_text: &str) -> Self {
        let mut writer = HunkWriter::new(MAX_DISPLAYED_BYTES);
        let is_exact = compare_texts(old_text, new_text, WINDOW_LINES, TIMEOUT, &mut writer);
        let [removed, added] = writer.total_counts;
        Self { path: path.into(), hunks: writer.finish([removed, added], is_exact), added, removed }
    }

    /// Returns the diff with at most `max_bytes` of added lines, and as much of other lines.
    pub fn truncate(&self, max_bytes: usize) -> Self {
        let mut writer = HunkWriter::new(max_bytes);
        let lines: Vec<_> = self.hunks.split_inclusive('\n').collect();
        for (index, line) in lines.iter().enumerate() {
            let get_text = |index: usize| lines.get(index).and_then(|line| line.get(1..)).unwrap_or_default();
            let has_no_newline = lines.get(index + 1).is_some_and(|next| next.starts_with(NO_NEWLINE_NOTE));
            let text = if has_no_newline { get_text(index).trim_end_matches('\n') } else { get_text(index) };
            match line.as_bytes()[0] {
                b'@' => writer.position = parse_hunk_position(line),
                b'-' => writer.write_line(DiffSide::Removed, text, get_text(index + 1)),
                b'+' => writer.write_line(DiffSide::Added, text, get_text(index.wrapping_sub(1))),
                b' ' => writer.write_context(text),
                _ => {}
            }
        }
        writer.has_clipped_line |= self.get_truncation_notice().is_some_and(|notice| notice.contains('…'));
        let is_exact = !lines.iter().any(|line| line.starts_with(TIMEOUT_NOTE));
        Self { path: self.path.clone(), hunks: writer.finish([self.removed, self.added], is_exact), ..*self }
    }

    /// Says what `hunks` omits, if anything.
    pub fn get_truncation_notice(&self) -> Option<&str> {
        self.hunks.lines().next_back().filter(|line| line.starts_with(TRUNCATION_PREFIX)).map(|line| &line[2..])
    }
}

/// Returns the number of old and of new lines that precede the hunk with this `@@` line.
fn parse_hunk_position(header: &str) -> [usize; 2] {
    ['-', '+'].map(|sign| {
        let range = header.split_once(sign).and_then(|(_, rest)| rest.split(' ').next()).unwrap_or_default();
        let (start, length) = range.split_once(',').unwrap_or((range, "1"));
        start.parse::<usize>().unwrap_or(1).saturating_sub(usize::from(length != "0"))
    })
}

/// Writes the differences, and returns false if `timeout` made them larger than necessary.
fn compare_texts(
    old_text: &str,
    new_text: &str,
    window_lines: usize,
    timeout: Duration,
    writer: &mut HunkWriter,
) -> bool {
    let suffix_bytes = measure_common_suffix(old_text, new_text);
    let suffix = &old_text[old_text.len() - suffix_bytes..];
    let [mut old, mut new] = [old_text, new_text].map(|text| &text[..text.len() - suffix_bytes]);
    let (mut remaining_time, mut is_exact) = (timeout, true);
    // The unchanged text that has yet to be written is `old_text[unchanged_start..]`, up to the start of `old`.
    let mut unchanged_start = 0;
    let get_offset = |old: &str| old_text.len() - suffix.len() - old.len();
    let mut write_change = |offset: usize, removed: &str, added: &str| {
        writer.write_unchanged(&old_text[unchanged_start..offset], true);
        writer.write_replacement(removed, added);
        unchanged_start = offset + removed.len();
    };
    loop {
        let prefix_bytes = old[..common_prefix_len(old, new)].rfind('\n').map_or(0, |index| index + 1);
        (old, new) = (&old[prefix_bytes..], &new[prefix_bytes..]);
        if old.is_empty() || new.is_empty() || remaining_time.is_zero() {
            is_exact &= old.is_empty() || new.is_empty();
            break;
        }
        let [old_lines, new_lines] =
            [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n').take(window_lines)));
        let deadline = Instant::now() + remaining_time;
        let mut operations =
            similar::capture_diff_slices_deadline(Algorithm::Myers, &old_lines, &new_lines, Some(deadline));
        remaining_time = deadline.saturating_duration_since(Instant::now());
        let last_match = operations.iter().rposition(|operation| operation.tag() == DiffTag::Equal);
        if old_lines.len().max(new_lines.len()) == window_lines {
            // The lines after the last match may match lines beyond the window. With no match, the longer side advances.
            operations.truncate(last_match.map_or(0, |index| index + 1));
            if last_match.is_none() {
                let (removed, added) = match old.len() >= new.len() {
                    true => (split_off_lines(&mut old, &old_lines), ""),
                    false => ("", split_off_lines(&mut new, &new_lines)),
                };
                write_change(get_offset(old) - removed.len(), removed, added);
            }
        }
        is_exact &= !remaining_time.is_zero();
        for operation in operations {
            let offset = get_offset(old);
            let removed = split_off_lines(&mut old, &old_lines[operation.old_range()]);
            let added = split_off_lines(&mut new, &new_lines[operation.new_range()]);
            if operation.tag() != DiffTag::Equal {
                write_change(offset, removed, added);
            }
        }
    }
    if !(old.is_empty() && new.is_empty()) {
        write_change(get_offset(old), old, new);
    }
    writer.write_unchanged(&old_text[unchanged_start..], false);
    is_exact
}

/// Removes `lines` from the start of `text`, and returns them as one string.
fn split_off_lines<'a>(text: &mut &'a str, lines: &[&str]) -> &'a str {
    let head;
    (head, *text) = text.split_at(lines.iter().map(|line| line.len()).sum());
    head
}

/// Returns the length in bytes of the whole lines that both texts end with, outside of those that both start with.
fn measure_common_suffix(old_text: &str, new_text: &str) -> usize {
    let prefix_bytes = old_text[..common_prefix_len(old_text, new_text)].rfind('\n').map_or(0, |index| index + 1);
    let [old, new] = [old_text, new_text].map(|text| text[prefix_bytes..].split_inclusive('\n').rev());
    old.zip(new).take_while(|(old, new)| old == new).map(|(line, _)| line.len()).sum()
}

fn count_lines(text: &str) -> usize {
    memchr::memchr_iter(b'\n', text.as_bytes()).count() + usize::from(!text.is_empty() && !text.ends_with('\n'))
}

/// Indexes the arrays of `HunkWriter`.
#[derive(Clone, Copy)]
enum DiffSide {
    Removed,
    Added,
}

/// Formats lines as hunks until a side's byte budget is spent, and counts the rest.
#[derive(Default)]
struct HunkWriter {
    output: String,
    hunk_body: String,
    hunk_start: [usize; 2],
    hunk_end: [usize; 2],
    /// The number of old and of new lines that precede the next line.
    position: [usize; 2],
    remaining_bytes: [usize; 2],
    max_line_bytes: usize,
    written_counts: [usize; 2],
    total_counts: [usize; 2],
    has_clipped_line: bool,
}

impl HunkWriter {
    fn new(max_bytes: usize) -> Self {
        Self { remaining_bytes: [max_bytes; 2], max_line_bytes: max_bytes / 4, ..Self::default() }
    }

    /// Writes the lines of `text` that are next to the previous change, or to the next one if `precedes_change`.
    fn write_unchanged(&mut self, text: &str, precedes_change: bool) {
        let mut lines = text.split_inclusive('\n');
        let mut remaining_count = count_lines(text);
        for line in lines.by_ref().take(if self.total_counts == [0, 0] { 0 } else { CONTEXT_LINES }) {
            self.write_context(line);
            remaining_count -= 1;
        }
        let last_lines: Vec<_> = lines.rev().take(if precedes_change { CONTEXT_LINES } else { 0 }).collect();
        self.position = self.position.map(|line_count| line_count + remaining_count - last_lines.len());
        for line in last_lines.into_iter().rev() {
            self.write_context(line);
        }
    }

    fn write_replacement(&mut self, removed: &str, added: &str) {
        for (side, text, other_text) in [(DiffSide::Removed, removed, added), (DiffSide::Added, added, removed)] {
            let (line_count, end) = (count_lines(text), self.position[side as usize] + count_lines(text));
            let mut counterparts = other_text.split_inclusive('\n');
            for line in text.split_inclusive('\n') {
                if self.remaining_bytes[side as usize] == 0 {
                    break;
                }
                self.write_line(side, line, counterparts.next().unwrap_or_default());
            }
            self.position[side as usize] = end;
            self.total_counts[side as usize] += line_count;
        }
    }

    /// A long `line` is clipped around its first difference from `counterpart`.
    fn write_line(&mut self, side: DiffSide, line: &str, counterpart: &str) {
        let (sign, step) = match side {
            DiffSide::Removed => ('-', [1, 0]),
            DiffSide::Added => ('+', [0, 1]),
        };
        self.written_counts[side as usize] += usize::from(self.append_line(side, sign, step, line, counterpart));
    }

    fn write_context(&mut self, line: &str) {
        self.append_line(DiffSide::Removed, ' ', [1, 1], line, "");
    }

    /// Advances `position` by `step`, and returns whether the budget of `side` allowed the line.
    fn append_line(&mut self, side: DiffSide, sign: char, step: [usize; 2], line: &str, counterpart: &str) -> bool {
        let start = self.position;
        self.position = [start[0] + step[0], start[1] + step[1]];
        if self.remaining_bytes[side as usize] == 0 {
            return false;
        }
        let size_before = self.output.len() + self.hunk_body.len();
        if start != self.hunk_end || self.hunk_body.is_empty() {
            self.flush_hunk();
            self.hunk_start = start;
        }
        self.hunk_end = self.position;
        let mut text = Cow::Borrowed(line.strip_suffix('\n').unwrap_or(line));
        if text.len() > self.max_line_bytes {
            text = clip_line(&text, common_prefix_len(line, counterpart)).into_owned().into();
            self.has_clipped_line = true;
        }
        let _ = writeln!(self.hunk_body, "{sign}{text}");
        if !line.ends_with('\n') {
            let _ = writeln!(self.hunk_body, "{NO_NEWLINE_NOTE}");
        }
        let remaining_bytes = &mut self.remaining_bytes[side as usize];
        *remaining_bytes = remaining_bytes.saturating_sub(self.output.len() + self.hunk_body.len() - size_before);
        true
    }

    fn flush_hunk(&mut self) {
        if self.hunk_body.is_empty() {
            return;
        }
        let [old, new] =
            [0, 1].map(|side| match (self.hunk_start[side], self.hunk_end[side] - self.hunk_start[side]) {
                (start, 0) => format!("{start},0"),
                (start, 1) => format!("{}", start + 1),
                (start, length) => format!("{},{length}", start + 1),
            });
        let _ = write!(self.output, "@@ -{old} +{new} @@\n{}", self.hunk_body);
        self.hunk_body.clear();
    }

    /// `total_counts` are the removed and added lines of the whole change.
    fn finish(mut self, total_counts: [usize; 2], is_exact: bool) -> String {
        self.flush_hunk();
        if !is_exact {
            let _ = writeln!(self.output, "{TIMEOUT_NOTE}");
        }
        let mut omissions = Vec::new();
        for (side, noun) in ["removed line", "added line"].into_iter().enumerate() {
            let omitted_count = total_counts[side].saturating_sub(self.written_counts[side]);
            omissions.extend((omitted_count > 0).then(|| format_count(omitted_count, noun)));
        }
        omissions.extend(self.has_clipped_line.then(|| "parts of long lines (at …)".to_owned()));
        if !omissions.is_empty() {
            let _ = writeln!(self.output, "{TRUNCATION_PREFIX}{} not shown", omissions.join(" and "));
        }
        self.output
    }
}

#[cfg(test)]
mod tests;
