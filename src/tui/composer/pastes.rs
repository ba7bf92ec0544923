//! Large pastes, which the composer shows as placeholders until the message is sent.

use std::ops::Range;
use std::sync::Arc;

use crate::text::format_count;

const MAX_INLINE_PASTE_LINES: usize = 10;
const MAX_INLINE_PASTE_BYTES: usize = 1500;
/// Text that is restored to the composer stays editable up to this size.
const MAX_INLINE_RESTORED_BYTES: usize = 20_000;

#[derive(Default)]
pub struct PasteStore(Vec<CollapsedPaste>);

struct CollapsedPaste {
    placeholder: String,
    text: Arc<str>,
}

impl PasteStore {
    /// The inverse of `list_referenced`.
    pub fn from_pairs(pairs: Vec<(String, Arc<str>)>) -> Self {
        Self(pairs.into_iter().map(|(placeholder, text)| CollapsedPaste { placeholder, text }).collect())
    }

    /// Returns the placeholder and text of each paste whose placeholder is in `display_text`.
    pub fn list_referenced(&self, display_text: &str) -> Vec<(String, Arc<str>)> {
        let referenced = self.0.iter().filter(|paste| display_text.contains(&paste.placeholder));
        referenced.map(|paste| (paste.placeholder.clone(), paste.text.clone())).collect()
    }

    /// Returns `text`, or a placeholder if it exceeds the inline paste limits.
    pub fn collapse_pasted_text(&mut self, text: String) -> String {
        if text.len() > MAX_INLINE_PASTE_BYTES || text.lines().count() > MAX_INLINE_PASTE_LINES {
            self.collapse_text(text)
        } else {
            text
        }
    }

    /// Returns `text`, or a placeholder if it exceeds `MAX_INLINE_RESTORED_BYTES`.
    pub fn collapse_restored_text(&mut self, text: String) -> String {
        if text.len() > MAX_INLINE_RESTORED_BYTES { self.collapse_text(text) } else { text }
    }

    fn collapse_text(&mut self, text: String) -> String {
        let size_label = match text.lines().count() {
            1 => format_count(text.chars().count(), "character"),
            line_count => format_count(line_count, "line"),
        };
        // A restored draft has gaps in its numbers.
        let mut number = self.0.len() + 1;
        while self.0.iter().any(|paste| paste.placeholder.starts_with(&format!("[Pasted #{number}:"))) {
            number += 1;
        }
        let placeholder = format!("[Pasted #{number}: {size_label}]");
        self.0.push(CollapsedPaste { placeholder: placeholder.clone(), text: text.into() });
        placeholder
    }

    fn find_placeholders<'a>(&'a self, display_text: &'a str) -> impl Iterator<Item = (Range<usize>, &'a str)> {
        display_text.match_indices("[Pasted #").filter_map(|(start, _)| {
            let paste = self.0.iter().find(|paste| display_text[start..].starts_with(&paste.placeholder))?;
            Some((start..start + paste.placeholder.len(), &*paste.text))
        })
    }

    /// Returns the byte ranges of the placeholders in `display_text`.
    pub fn list_placeholder_ranges<'a>(&'a self, display_text: &'a str) -> impl Iterator<Item = Range<usize>> {
        self.find_placeholders(display_text).map(|(range, _)| range)
    }

    /// Returns the total size of the pastes that `display_text` refers to.
    pub fn count_referenced_bytes(&self, display_text: &str) -> usize {
        self.find_placeholders(display_text).map(|(_, text)| text.len()).sum()
    }

    /// Replaces each placeholder in `display_text` with its paste.
    pub fn expand_placeholders(&self, display_text: &str) -> String {
        let (mut expanded_text, mut offset) = (String::new(), 0);
        for (range, text) in self.find_placeholders(display_text) {
            expanded_text.extend([&display_text[offset..range.start], text]);
            offset = range.end;
        }
        expanded_text + &display_text[offset..]
    }
}
