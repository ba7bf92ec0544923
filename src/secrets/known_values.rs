//! Credential values that are replaced wherever they occur.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::detection::{Syntax, find_credentials, normalize_spans};
use super::values::{has_letter_and_digit, is_distinctive, is_word_sequence};

/// The length of the shortest distinctive value.
const PREFIX_BYTES: usize = 6;
/// Bounds the time spent on a dump of values with a common prefix. Those beyond it are still found by their format.
const MAX_VALUES_PER_PREFIX: usize = 512;
const FILTER_BITS: usize = 1 << 16;
/// What Python's `quote` escapes.
const ESCAPED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A set of credential values, searched for in one pass over a text.
#[derive(Clone, Default)]
pub struct KnownValues {
    values_by_prefix: HashMap<[u8; PREFIX_BYTES], Vec<String>>,
    /// One bit for each hash of a prefix, which spares most positions the map lookup.
    prefix_filter: Vec<u64>,
}

impl KnownValues {
    /// Adds `credential` with its URL and JSON encodings, or each line of a multi-line one. A short or common value is
    /// ignored, since replacing it everywhere would alter ordinary text.
    pub fn insert(&mut self, credential: &str) {
        let is_multiline = credential.contains('\n');
        for line in credential.lines().filter(|line| !(is_multiline && line.contains(' ')) && is_distinctive(line)) {
            let url_encoded = utf8_percent_encode(line, ESCAPED_IN_URLS).to_string();
            let json_encoded = serde_json::Value::from(line).to_string();
            let json_encoded = &json_encoded[1..json_encoded.len() - 1];
            self.insert_form(line);
            self.insert_form(&url_encoded);
            self.insert_form(&url_encoded.replace("%20", "+"));
            self.insert_form(&url_encoded.replace("%2F", "/"));
            self.insert_form(json_encoded);
            self.insert_form(&json_encoded.replace('/', "\\/"));
            self.insert_form(&escape_non_ascii(json_encoded));
            // The value may have been found in its encoded form.
            let url_decoded = percent_decode_str(line).decode_utf8().ok().map(String::from);
            let json_decoded = line.contains('\\').then(|| serde_json::from_str(&format!("\"{line}\"")).ok()).flatten();
            for decoded in [url_decoded, json_decoded].into_iter().flatten() {
                if decoded != line && !decoded.contains(['\n', '\r']) && is_distinctive(&decoded) {
                    self.insert_form(&decoded);
                }
            }
        }
    }

    /// Adds the credentials that `text` contains.
    pub fn insert_detected(&mut self, text: &[u8], syntax: Syntax) {
        for value in find_credentials(text, syntax).into_iter().filter_map(|span| str::from_utf8(&text[span]).ok()) {
            self.insert(value);
        }
    }

    /// Adds the values at `spans` of an ordinary text. A sequence of words is left out, since it may be an identifier
    /// that was mistaken for a credential, and the mistake would spread to every text that uses it.
    pub(super) fn insert_spans(&mut self, text: &[u8], spans: &[Range<usize>]) {
        let values = spans.iter().filter_map(|span| str::from_utf8(&text[span.clone()]).ok());
        for value in values.filter(|value| !is_word_sequence(&value.replace(' ', "_"))) {
            self.insert(value);
        }
    }

    fn insert_form(&mut self, value: &str) {
        let Some(prefix) = value.as_bytes().first_chunk() else { return };
        let values = self.values_by_prefix.entry(*prefix).or_default();
        if values.len() < MAX_VALUES_PER_PREFIX && !values.iter().any(|existing| existing == value) {
            values.push(value.to_owned());
            self.prefix_filter.resize(FILTER_BITS / 64, 0);
            let bit = hash_prefix(prefix);
            self.prefix_filter[bit / 64] |= 1 << (bit % 64);
        }
    }

    /// `spans` together with the occurrences of the known values in `text`, sorted and disjoint.
    pub(super) fn extend_spans(&self, text: &[u8], mut spans: Vec<Range<usize>>) -> Vec<Range<usize>> {
        if self.prefix_filter.is_empty() {
            return spans;
        }
        for (start, prefix) in text.array_windows::<PREFIX_BYTES>().enumerate() {
            let bit = hash_prefix(prefix);
            if self.prefix_filter[bit / 64] & (1 << (bit % 64)) == 0 {
                continue;
            }
            for value in self.values_by_prefix.get(prefix).into_iter().flatten() {
                let length = text[start..].iter().zip(value.as_bytes()).take_while(|(one, other)| one == other).count();
                let span = start..start + length;
                if length == value.len() && !is_part_of_word(text, &span, value) || is_truncated_value(text, &span) {
                    spans.push(span);
                }
            }
        }
        normalize_spans(text, spans)
    }

    /// `text` with `replacement` in place of each known value and each credential that its syntax reveals.
    pub fn mask<'a>(&self, text: &'a str, syntax: Syntax, replacement: &str) -> Cow<'a, str> {
        let spans = self.extend_spans(text.as_bytes(), find_credentials(text.as_bytes(), syntax));
        if spans.is_empty() {
            return Cow::Borrowed(text);
        }
        let (mut masked, mut copied_end) = (String::with_capacity(text.len()), 0);
        for span in spans {
            masked.push_str(&text[copied_end..text.floor_char_boundary(span.start).max(copied_end)]);
            masked.push_str(replacement);
            copied_end = text.ceil_char_boundary(span.end);
        }
        Cow::Owned(masked + &text[copied_end..])
    }
}

fn hash_prefix(prefix: &[u8; PREFIX_BYTES]) -> usize {
    (u32::from_le_bytes([prefix[0], prefix[1], prefix[4], prefix[5]]).wrapping_mul(0x9E37_79B1) >> 16) as usize
}

/// A value that is short, or only letters or only digits, can occur by chance inside an identifier or a number.
fn is_part_of_word(text: &[u8], span: &Range<usize>, value: &str) -> bool {
    let is_word_byte = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let follows_escape = text[..span.start].ends_with(b"\\n");
    (value.len() < 8 || !has_letter_and_digit(value))
        && (text[..span.start].last().is_some_and(is_word_byte) && !follows_escape
            || text.get(span.end).is_some_and(is_word_byte))
}

/// Whether `span`, the start of a known value, ends where a tool or a program clipped the text.
fn is_truncated_value(text: &[u8], span: &Range<usize>) -> bool {
    let is_clipped = ["…", "..."].iter().any(|ellipsis| text[span.end..].starts_with(ellipsis.as_bytes()));
    is_clipped
        && str::from_utf8(&text[span.clone()]).is_ok_and(|prefix| is_distinctive(prefix) && !is_word_sequence(prefix))
}

/// As Python's `json.dumps` writes it.
fn escape_non_ascii(text: &str) -> String {
    let escape_unit = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    text.encode_utf16().map(escape_unit).collect()
}
