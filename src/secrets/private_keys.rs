//! Finds the body of a PEM private key line by line, from either of its markers, so that a truncated key is found too.

use std::ops::Range;

use super::values::{is_random, is_word_sequence};

/// An RSA key of 16,384 bits has about 13 KB.
pub(super) const MAX_KEY_BYTES: usize = 16 << 10;
const HEADERS: [&str; 4] = ["Proc-Type:", "DEK-Info:", "Version:", "Comment:"];

pub(super) fn find_private_keys(text: &[u8], spans: &mut Vec<Range<usize>>) {
    let markers: Vec<_> =
        memchr::memmem::find_iter(text, b"PRIVATE KEY").filter_map(|index| parse_marker(text, index)).collect();
    for (index, (is_begin, marker)) in markers.iter().enumerate() {
        let previous = index.checked_sub(1).map(|index| &markers[index]);
        if *is_begin {
            let next = markers.get(index + 1).filter(|(_, next)| next.start <= marker.end + MAX_KEY_BYTES);
            let end = next.map_or(text.len().min(marker.end + MAX_KEY_BYTES), |(_, next)| next.start.max(marker.end));
            let lines = split_lines(text, marker.end..end);
            let is_added_in_diff = text[..marker.start].ends_with(b"+");
            spans.extend(find_body(text, &lines, next.is_some_and(|(is_begin, _)| !is_begin), is_added_in_diff));
        } else if previous.is_none_or(|(is_begin, _)| !is_begin) {
            let start = marker.start.saturating_sub(MAX_KEY_BYTES).max(previous.map_or(0, |(_, marker)| marker.end));
            let mut lines = split_lines(text, start.min(marker.start)..marker.start);
            lines.reverse();
            spans.extend(find_body(text, &lines, false, false));
        }
    }
}

/// Whether the marker around `index` is a `BEGIN` marker, and its range.
fn parse_marker(text: &[u8], index: usize) -> Option<(bool, Range<usize>)> {
    let is_label_byte = |byte: &&u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || **byte == b' ';
    let start = index - text[..index].iter().rev().take(40).take_while(is_label_byte).count();
    let end = index + text[index..].iter().take(40).take_while(is_label_byte).count();
    let is_begin = text[start..].starts_with(b"BEGIN ");
    let is_marker = text[..start].ends_with(b"-----") && text[end..].starts_with(b"-----");
    (is_marker && (is_begin || text[start..].starts_with(b"END "))).then(|| (is_begin, start - 5..end + 5))
}

/// Splits at line feeds and at escaped ones, as a JSON string has them.
fn split_lines(text: &[u8], range: Range<usize>) -> Vec<Range<usize>> {
    let (mut lines, mut start) = (Vec::new(), range.start);
    for index in range.clone() {
        let is_escaped = index > start && text[index - 1] == b'\\' && b"nr".contains(&text[index]);
        if text[index] == b'\n' || is_escaped {
            lines.push(start..index);
            start = index + 1;
        }
    }
    lines.push(start..range.end);
    lines
}

/// The key material in `lines`, which are ordered away from a marker. A line may carry a log's or a search's prefix.
fn find_body(text: &[u8], lines: &[Range<usize>], is_enclosed: bool, is_added_in_diff: bool) -> Vec<Range<usize>> {
    let (mut body, mut has_key_material, mut is_complete) = (Vec::new(), false, true);
    for (line_index, line) in lines.iter().enumerate() {
        let start = line.start + usize::from(is_added_in_diff && text[line.clone()].starts_with(b"+"));
        let words = split_base64_words(text, start..line.end);
        let is_key_material = |word: &Range<usize>| {
            let word = String::from_utf8_lossy(&text[word.clone()]);
            is_random(&word) || word.len() >= 32 && !is_word_sequence(&word) && !word.contains(['_', '-'])
        };
        let is_header = HEADERS.iter().any(|name| memchr::memmem::find(&text[line.clone()], name.as_bytes()).is_some());
        let is_marker_line = line_index == 0 || is_enclosed && line_index + 1 == lines.len();
        // The last line of a body is short, so it is recognized by being next to the END marker.
        let is_last_line = is_enclosed && has_key_material && line_index + 2 == lines.len();
        if is_header || words.is_empty() {
        } else if let Some(first_index) = words.iter().position(is_key_material) {
            has_key_material = true;
            body.extend(words[first_index..].iter().filter(|word| is_marker_line || is_key_material(word)).cloned());
        } else if is_marker_line && lines.len() > 1 {
        } else if words.len() == 1 && !text[line.clone()].contains(&b'(') || is_last_line {
            body.extend(words.last().cloned());
        } else if line_index > 1 || has_key_material {
            is_complete = false;
            break;
        } else {
            is_complete = false;
        }
    }
    let is_opaque =
        |word: &Range<usize>| word.len() >= 8 && !is_word_sequence(&String::from_utf8_lossy(&text[word.clone()]));
    if has_key_material || is_enclosed && is_complete && body.iter().any(is_opaque) { body } else { Vec::new() }
}

fn split_base64_words(text: &[u8], range: Range<usize>) -> Vec<Range<usize>> {
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=_-".contains(byte);
    let (mut words, mut start) = (Vec::new(), range.start);
    for word in text[range].split(|byte| !is_base64(byte)) {
        if word.iter().any(u8::is_ascii_alphanumeric) {
            words.push(start + usize::from(word[0] == b'-')..start + word.len());
        }
        start += word.len() + 1;
    }
    words
}
