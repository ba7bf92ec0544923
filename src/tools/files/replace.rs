//! Exact replacements in text. They are matched against what `read` shows, and every other byte stays as it was.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use memchr::memmem;
use schemars::JsonSchema;
use serde::Deserialize;
use similar::{DiffTag, TextDiff};

use crate::secrets::find_placeholders;
use crate::text::{clip_line, common_prefix_len};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TextReplacement {
    pub old_text: String,
    pub new_text: String,
}

/// A file as `read` shows it: with LF for CRLF, and U+FFFD for bytes that are not UTF-8.
struct NormalizedText<'a> {
    bytes: &'a [u8],
    text: Cow<'a, str>,
    /// Corresponding offsets in `text` and `bytes`, after each point where the two differ.
    offset_map: Vec<(usize, usize)>,
}

impl<'a> NormalizedText<'a> {
    fn from_bytes(bytes: &'a [u8]) -> Self {
        let mut offset_map = vec![(0, 0)];
        if let Ok(text) = str::from_utf8(bytes)
            && memchr::memchr(b'\r', bytes).is_none()
        {
            return Self { bytes, text: text.into(), offset_map };
        }
        let (mut text, mut byte_offset) = (String::with_capacity(bytes.len()), 0);
        for chunk in bytes.utf8_chunks() {
            for line in chunk.valid().split_inclusive("\r\n") {
                byte_offset += line.len();
                text += line.strip_suffix("\r\n").unwrap_or(line);
                if line.ends_with("\r\n") {
                    text.push('\n');
                    offset_map.push((text.len(), byte_offset));
                }
            }
            if !chunk.invalid().is_empty() {
                byte_offset += chunk.invalid().len();
                text.push(char::REPLACEMENT_CHARACTER);
                offset_map.push((text.len(), byte_offset));
            }
        }
        Self { bytes, text: text.into(), offset_map }
    }

    fn to_byte_offset(&self, offset: usize) -> usize {
        let (text_offset, byte_offset) =
            self.offset_map[self.offset_map.partition_point(|(text_offset, _)| *text_offset <= offset) - 1];
        byte_offset + (offset - text_offset)
    }

    /// The line ending of the line that contains `byte_offset`, or else of the previous line.
    fn get_line_ending(&self, byte_offset: usize) -> &'static str {
        let next_newline = memchr::memchr(b'\n', &self.bytes[byte_offset..]).map(|end| byte_offset + end);
        let end = next_newline.or_else(|| memchr::memrchr(b'\n', self.bytes));
        if end.is_some_and(|end| self.bytes[..end].ends_with(b"\r")) { "\r\n" } else { "\n" }
    }

    fn get_line_number(&self, offset: usize) -> usize {
        memchr::memchr_iter(b'\n', &self.text.as_bytes()[..offset]).count() + 1
    }

    fn find_unique_match(&self, old_text: &str) -> Result<usize> {
        let finder = memmem::Finder::new(old_text);
        let find_from = |start: usize| finder.find(&self.text.as_bytes()[start..]).map(|offset| start + offset);
        let Some(first_match) = find_from(0) else {
            bail!("oldText was not found. {}", self.describe_nearest_match(old_text))
        };
        // Overlapping matches also count as ambiguous.
        let match_offsets: Vec<_> =
            std::iter::successors(Some(first_match), |previous_match| find_from(previous_match + 1)).take(5).collect();
        if match_offsets.len() > 1 {
            let match_count = finder.find_iter(self.text.as_bytes()).count().max(match_offsets.len());
            let lines: Vec<_> =
                match_offsets.iter().map(|match_offset| self.get_line_number(*match_offset).to_string()).collect();
            bail!(
                "oldText matches {match_count} times (lines {}). Add surrounding lines to make it unique.",
                lines.join(", ")
            );
        }
        Ok(first_match)
    }

    /// Quotes the consecutive lines that share the most words with `old_text`.
    fn describe_nearest_match(&self, old_text: &str) -> String {
        fn split_words(text: &str) -> impl Iterator<Item = &str> {
            text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).take(2000)
        }
        let expected_words: HashSet<_> = split_words(old_text).collect();
        let lines: Vec<_> = self.text.lines().take(200_000).collect();
        let score = |line: &&str| {
            split_words(line).map(|word| if expected_words.contains(word) { 4 } else { -1 }).sum::<i64>().max(0)
        };
        let scores: Vec<_> = lines.iter().map(score).collect();
        let window_line_count = old_text.lines().count().clamp(1, 30).min(lines.len().max(1));
        let window_scores = scores.windows(window_line_count).map(|window| window.iter().sum::<i64>()).enumerate();
        match window_scores.rev().max_by_key(|(_, score)| *score).filter(|(_, score)| *score > 0) {
            Some((start, _)) => {
                let display_lines: Vec<_> =
                    lines[start..start + window_line_count].iter().map(|line| clip_line(line, 0)).collect();
                format!(
                    "It must match exactly, white space too. The nearest text, from line {}:\n{}",
                    start + 1,
                    display_lines.join("\n")
                )
            }
            None => "Nothing is like it. Read the file again.".into(),
        }
    }
}

/// Applies all `replacements` or none. Each must match exactly once in the original `bytes`.
pub fn apply_replacements(bytes: &[u8], replacements: &[TextReplacement]) -> Result<Vec<u8>> {
    let normalized = NormalizedText::from_bytes(bytes);
    let normalize = |text: &str| text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let placeholders: Vec<_> = find_placeholders(normalized.text.as_bytes()).collect();
    let mut matches = Vec::new();
    for (index, replacement) in replacements.iter().enumerate() {
        let (old_text, new_text) = (normalize(&replacement.old_text), normalize(&replacement.new_text));
        ensure!(!old_text.is_empty(), "edits[{index}]: oldText is empty. Use `write` for a whole file.");
        let start = normalized.find_unique_match(&old_text).with_context(|| format!("edits[{index}]"))?;
        let is_in_placeholder =
            |offset: usize| placeholders.iter().any(|range| range.start < offset && offset < range.end);
        ensure!(
            !is_in_placeholder(start) && !is_in_placeholder(start + old_text.len()),
            "edits[{index}]: oldText matches part of a [REDACTED:…] placeholder. Include all of it or none of it."
        );
        matches.push((start, index, old_text, new_text));
    }
    matches.sort_unstable();
    for ((start, first_index, old_text, _), (next_start, second_index, ..)) in
        matches.iter().zip(matches.iter().skip(1))
    {
        ensure!(
            start + old_text.len() <= *next_start,
            "edits[{first_index}] and edits[{second_index}] overlap. Merge them into one."
        );
    }

    let (mut edited_bytes, mut copied_end) = (Vec::with_capacity(bytes.len()), 0);
    for (start, index, old_text, new_text) in &matches {
        for (range, text) in find_changed_ranges(old_text, new_text) {
            let (start_byte, end_byte) =
                (normalized.to_byte_offset(start + range.start), normalized.to_byte_offset(start + range.end));
            ensure!(
                !text.contains(char::REPLACEMENT_CHARACTER) || str::from_utf8(&bytes[start_byte..end_byte]).is_ok(),
                "edits[{index}] would overwrite bytes that are not UTF-8 (shown as \u{fffd}). Edit around them."
            );
            ensure!(
                text.is_ascii() || !is_legacy_encoding(bytes),
                "edits[{index}] would put UTF-8 into a file of another encoding. Keep to ASCII, or convert it with iconv."
            );
            edited_bytes.extend(&bytes[copied_end..start_byte]);
            edited_bytes.extend(text.replace('\n', normalized.get_line_ending(start_byte)).bytes());
            copied_end = end_byte;
        }
    }
    edited_bytes.extend(&bytes[copied_end..]);
    ensure!(edited_bytes != bytes, "newText is the same as oldText, so there is nothing to change.");
    Ok(edited_bytes)
}

/// Whether `bytes` has non-ASCII bytes but no valid non-ASCII character, unlike UTF-8 with a stray byte.
fn is_legacy_encoding(bytes: &[u8]) -> bool {
    !bytes.is_ascii() && bytes.utf8_chunks().all(|chunk| chunk.valid().is_ascii())
}

/// The ranges of `old_text` that change, each with its new text, so that context lines keep their original bytes.
fn find_changed_ranges<'a>(old_text: &str, new_text: &'a str) -> Vec<(Range<usize>, &'a str)> {
    fn split_lines_with_offsets(text: &str) -> (Vec<&str>, Vec<usize>) {
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let ends = lines.iter().scan(0, |end, line| Some(*end + line.len()).inspect(|next_end| *end = *next_end));
        let starts = [0].into_iter().chain(ends).collect();
        (lines, starts)
    }
    let ((old_lines, old_starts), (new_lines, new_starts)) =
        (split_lines_with_offsets(old_text), split_lines_with_offsets(new_text));
    let diff = TextDiff::configure().timeout(std::time::Duration::from_millis(200)).diff_slices(&old_lines, &new_lines);
    let (mut old_line, mut new_line, mut pairs) = (0, 0, Vec::new());
    for operation in diff.ops() {
        let (removed_count, added_count) = (operation.old_range().len(), operation.new_range().len());
        // Lines that are replaced one for one each keep their own ending.
        let (repeat_count, removed_count, added_count) =
            if removed_count == added_count { (removed_count, 1, 1) } else { (1, removed_count, added_count) };
        for _ in 0..repeat_count {
            if operation.tag() != DiffTag::Equal {
                let range = old_starts[old_line]..old_starts[old_line + removed_count];
                pairs.push((range, &new_text[new_starts[new_line]..new_starts[new_line + added_count]]));
            }
            (old_line, new_line) = (old_line + removed_count, new_line + added_count);
        }
    }
    let trim_common_affixes = |(range, text): (Range<usize>, &'a str)| {
        let prefix_bytes = common_prefix_len(&old_text[range.clone()], text);
        let pairs =
            old_text[range.start + prefix_bytes..range.end].chars().rev().zip(text[prefix_bytes..].chars().rev());
        let suffix_bytes: usize = pairs.take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum();
        (range.start + prefix_bytes..range.end - suffix_bytes, &text[prefix_bytes..text.len() - suffix_bytes])
    };
    pairs.into_iter().map(trim_common_affixes).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply_edits(bytes: &[u8], pairs: &[(&str, &str)]) -> Result<Vec<u8>, String> {
        let replacement = |(old_text, new_text): &(&str, &str)| TextReplacement {
            old_text: (*old_text).into(),
            new_text: (*new_text).into(),
        };
        apply_replacements(bytes, &pairs.iter().map(replacement).collect::<Vec<_>>())
            .map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn each_line_keeps_its_own_ending() {
        assert_eq!(apply_edits(b"a\r\nb\r\nc", &[("a\nb", "a\nx\nb")]).unwrap(), b"a\r\nx\r\nb\r\nc");
        assert_eq!(apply_edits(b"a\r\nb\nc\r\n", &[("a\nb\nc\n", "A\nB\nC\n")]).unwrap(), b"A\r\nB\nC\r\n");
        assert_eq!(apply_edits(b"a\r\nb", &[("b", "b\nc")]).unwrap(), b"a\r\nb\r\nc");
        assert_eq!(apply_edits(b"a\nb\n", &[("a\r\nb", "x\r\ny")]).unwrap(), b"x\ny\n");
    }

    #[test]
    fn bytes_of_another_encoding_survive() {
        assert_eq!(apply_edits(b"# caf\xe9\nx = 1\n", &[("x = 1", "x = 2")]).unwrap(), b"# caf\xe9\nx = 2\n");
        assert_eq!(apply_edits(b"caf\xe9 = 1\n", &[("caf\u{fffd} = 1", "caf\u{fffd} = 2")]).unwrap(), b"caf\xe9 = 2\n");
        assert!(apply_edits(b"a\xe9b", &[("a\u{fffd}b", "x\u{fffd}y")]).unwrap_err().contains("not UTF-8"));
    }

    #[test]
    fn indentation_is_never_guessed() {
        let error =
            apply_edits(b"import os\n\ndef run():\n    return 1\n", &[("def run():\n  return 1", "pass")]).unwrap_err();
        assert!(error.ends_with("from line 3:\ndef run():\n    return 1"), "{error}");
    }

    #[test]
    fn ambiguous_and_overlapping_edits_fail() {
        assert!(apply_edits(b"x\ny\nx\n", &[("x", "z")]).unwrap_err().contains("matches 2 times (lines 1, 3)"));
        assert!(apply_edits(b"aaa", &[("aa", "b")]).unwrap_err().contains("matches 2 times"));
        assert!(apply_edits(b"abc", &[("bc", "x"), ("ab", "y")]).unwrap_err().contains("overlap"));
    }

    #[test]
    fn random_edits_match_plain_string_replacement() {
        let mut rng = fastrand::Rng::with_seed(7);
        let mut generate_text =
            |pieces: &[&str]| (0..rng.usize(..8)).map(|_| pieces[rng.usize(..pieces.len())]).collect::<String>();
        for _ in 0..2000 {
            let [head, old_text, tail] = [(); 3].map(|()| generate_text(&["a", "é", "\n", "\r\n", " "]));
            let (old_text, new_text) = (format!("<{old_text}>"), generate_text(&["a", "é", "è", "\n", "<"]));
            let edited_bytes =
                apply_edits(format!("{head}{old_text}{tail}").as_bytes(), &[(&old_text, &new_text)]).unwrap();
            let edited_bytes = String::from_utf8(edited_bytes).unwrap();
            assert!(edited_bytes.starts_with(&head) && edited_bytes.ends_with(&tail));
            assert_eq!(edited_bytes.replace("\r\n", "\n"), format!("{head}{new_text}{tail}").replace("\r\n", "\n"));
        }
    }
}
