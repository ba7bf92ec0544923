//! Distinguishes pastes from typing in terminals without bracketed paste.
//!
//! Text, Enter and more text within a few milliseconds cannot be typing. Such a burst is buffered until it ends and is
//! emitted as a paste, so that its Enters insert newlines instead of submitting.

use std::time::{Duration, Instant};

use super::keys;
use crate::text::sanitize_text;
use crate::tui::input::InputEvent;

const BURST_TIMEOUT: Duration = Duration::from_millis(12);
/// The longer timeout that applies once a burst is known to be a paste.
const PASTE_TIMEOUT: Duration = Duration::from_millis(50);
const MAX_TYPED_BYTES: usize = 400;

#[derive(Default)]
pub struct PasteDetector {
    buffer: String,
    is_paste: bool,
    last_text_time: Option<Instant>,
}

impl PasteDetector {
    /// Buffers `text` from one read, or appends it to `inputs` as keys. It may contain tabs and line ends, but no other
    /// control characters.
    pub fn push(&mut self, text: &str, now: Instant, inputs: &mut Vec<InputEvent>) {
        let follows_text = self.last_text_time.is_some_and(|last_time| now - last_time < BURST_TIMEOUT);
        let trimmed_text = text.trim_start_matches('\r');
        let has_embedded_enter = trimmed_text.contains('\r') || (follows_text && text.contains('\r'));
        if !self.buffer.is_empty() || has_embedded_enter || text.len() > MAX_TYPED_BYTES {
            self.buffer.push_str(text);
            self.is_paste = self.is_paste || self.buffer.strip_suffix('\r').unwrap_or(&self.buffer).contains('\r');
        } else {
            inputs.extend(text.chars().filter_map(keys::decode_char));
        }
        self.last_text_time = (!trimmed_text.is_empty() || !self.buffer.is_empty()).then_some(now);
    }

    /// Returns when the buffered text must be flushed, if there is any.
    pub fn next_deadline(&self) -> Option<Instant> {
        let timeout = if self.is_paste { PASTE_TIMEOUT } else { BURST_TIMEOUT };
        self.last_text_time.filter(|_| !self.buffer.is_empty()).map(|last_time| last_time + timeout)
    }

    /// Appends the buffered text to `inputs`, as keys or as a paste.
    pub fn flush(&mut self, inputs: &mut Vec<InputEvent>) {
        let Self { buffer, is_paste, .. } = std::mem::take(self);
        let create_paste = |text| InputEvent::Paste(sanitize_text(text).into_owned());
        match buffer.strip_suffix('\r') {
            _ if !is_paste && buffer.len() <= MAX_TYPED_BYTES => {
                inputs.extend(buffer.chars().filter_map(keys::decode_char))
            }
            Some(line) if !is_paste => inputs.extend([create_paste(line), InputEvent::Enter]),
            _ => inputs.push(create_paste(&buffer)),
        }
    }
}
