//! Tells text from binary data, and decodes bytes that may not be valid UTF-8.

use std::borrow::Cow;

/// Whether a file's `content` is binary, which is when its first 8 KB contain a NUL byte.
pub fn is_binary(content: &[u8]) -> bool {
    memchr::memchr(0, &content[..content.len().min(8192)]).is_some()
}

/// Whether a command's output is binary. Unlike `is_binary`, it accepts the lone NULs of UTF-16 and `find -print0`.
pub fn is_binary_output(bytes: &[u8]) -> bool {
    let control_byte_count = bytes.iter().filter(|byte| matches!(byte, 1..=6 | 14..=26 | 28..=31)).count();
    control_byte_count * 50 > bytes.len().max(100) || memchr::memmem::find(bytes, &[0; 4]).is_some()
}

/// Decodes `bytes` as UTF-8, or as the encoding that a byte order mark declares. Invalid sequences become U+FFFD.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Writes each invalid byte as `\xNN`. With U+FFFD for all of them, a change from one to another would not show.
pub fn escape_invalid_utf8(bytes: &[u8]) -> Cow<'_, str> {
    let escape =
        |_| bytes.utf8_chunks().map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect();
    str::from_utf8(bytes).map_or_else(escape, Cow::Borrowed)
}

/// The length of `bytes` without a final incomplete UTF-8 sequence.
pub fn get_complete_utf8_length(bytes: &[u8]) -> usize {
    let invalid_suffix = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let is_incomplete = str::from_utf8(invalid_suffix).is_err_and(|error| error.error_len().is_none());
    bytes.len() - if is_incomplete { invalid_suffix.len() } else { 0 }
}
