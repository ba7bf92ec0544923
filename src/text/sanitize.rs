//! Removes or escapes the characters that could control a terminal or hide text from the user.

use std::borrow::Cow;
use std::fmt::Write;

const ESCAPE: char = '\x1b';

/// Returns `text` without escape sequences, control characters other than line feeds and tabs, or direction overrides.
/// A carriage return becomes a line feed, so that no text can be overwritten.
pub fn sanitize_text(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut output = String::with_capacity(text.len());
    TextSanitizer::default().push(text, &mut output);
    Cow::Owned(output)
}

/// Writes each character that `sanitize_text` would remove, or that a terminal would not show, as `<U+XXXX>`. Used for
/// text that the user approves.
pub fn escape_invisible(text: &str) -> Cow<'_, str> {
    let is_hidden = |c| is_unsafe(c) || is_invisible(c);
    if !text.chars().any(is_hidden) {
        return Cow::Borrowed(text);
    }
    let mut output = String::with_capacity(text.len());
    for c in text.chars() {
        if is_hidden(c) {
            let _ = write!(output, "<U+{:04X}>", u32::from(c));
        } else {
            output.push(c);
        }
    }
    Cow::Owned(output)
}

/// Streaming form of `sanitize_text`, for chunks that may split an escape sequence or a line ending.
#[derive(Clone, Copy, Debug, Default)]
pub struct TextSanitizer(SanitizerState);

#[derive(Clone, Copy, Debug, Default)]
enum SanitizerState {
    #[default]
    Text,
    AfterCarriageReturn,
    Escape,
    /// `ESC (` and the like, which end at the next letter.
    Intermediate,
    /// `ESC [`
    ControlSequence,
    /// `ESC ]` and the other sequences that carry a string.
    ControlString,
}

impl TextSanitizer {
    /// Appends the safe characters of `chunk` to `output`.
    pub fn push(&mut self, chunk: &str, output: &mut String) {
        for c in chunk.chars() {
            self.0 = match (self.0, c) {
                (SanitizerState::AfterCarriageReturn, '\n') => SanitizerState::Text,
                (SanitizerState::AfterCarriageReturn, '\r') => SanitizerState::AfterCarriageReturn,
                // An unterminated sequence ends at the end of its line.
                (_, '\n' | '\r' | '\u{2028}' | '\u{2029}') => {
                    output.push('\n');
                    if c == '\r' { SanitizerState::AfterCarriageReturn } else { SanitizerState::Text }
                }
                (_, ESCAPE) => SanitizerState::Escape,
                (SanitizerState::ControlString, '\x07' | '\u{9c}') => SanitizerState::Text,
                (SanitizerState::ControlString, _) => SanitizerState::ControlString,
                (SanitizerState::Escape, '[') | (_, '\u{9b}') | (SanitizerState::ControlSequence, ' '..='?') => {
                    SanitizerState::ControlSequence
                }
                (SanitizerState::Escape, ']' | 'P' | 'X' | '^' | '_') | (_, '\u{90}' | '\u{9d}') => {
                    SanitizerState::ControlString
                }
                (SanitizerState::Escape | SanitizerState::Intermediate, ' '..='/') => SanitizerState::Intermediate,
                (
                    SanitizerState::Escape | SanitizerState::Intermediate | SanitizerState::ControlSequence,
                    '0'..='~',
                ) => SanitizerState::Text,
                _ => {
                    output.extend(Some(c).filter(|c| !is_unsafe(*c)));
                    SanitizerState::Text
                }
            };
        }
    }
}

fn is_unsafe(c: char) -> bool {
    let sets_direction =
        matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    (c.is_control() && !matches!(c, '\n' | '\t')) || sets_direction || matches!(c, '\u{2028}' | '\u{2029}')
}

/// Matches zero-width characters, and whitespace that a shell does not treat as a separator.
fn is_invisible(c: char) -> bool {
    let has_no_width =
        matches!(c, '\u{ad}' | '\u{200b}'..='\u{200d}' | '\u{2060}'..='\u{2064}' | '\u{3164}' | '\u{feff}');
    has_no_width || ('\u{e0000}'..='\u{e01ef}').contains(&c) || (c.is_whitespace() && !c.is_ascii())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn escape_sequences_are_removed() {
        for (input, expected) in [
            ("\x1b[1;31mred\x1b[0m", "red"),
            ("a\x1b]52;c;aGk=\x07b", "ab"),
            ("a\x1b]8;;http://x\x1b\\b", "ab"),
            ("a\x1bPq#0\x1b\\b\x1b(Bc\x1b7d", "abcd"),
            ("a\u{9b}2Jb\x08\x00", "ab"),
            ("a\x1b]0;never closed\nb", "a\nb"),
            ("rm -rf /\rls\r\nnext\r\r\n", "rm -rf /\nls\nnext\n"),
            ("a\u{202e}b\u{2066}c", "abc"),
            ("tab\t日本 👩‍💻", "tab\t日本 👩‍💻"),
        ] {
            assert_eq!(sanitize_text(input), expected, "{input:?}");
        }
    }

    #[test]
    fn invisible_characters_are_escaped() {
        assert_eq!(escape_invisible("ls\x1b[8m\u{200b}\r\u{a0}x\n"), "ls<U+001B>[8m<U+200B><U+000D><U+00A0>x\n");
    }

    proptest! {
        #[test]
        fn any_division_gives_the_same_safe_text(pieces in prop::collection::vec("[a;1m\\[\\]P\\\\é\x1b\x07\r\n\u{9b}\u{202e}]{0,6}", 0..8)) {
            let (mut sanitizer, mut clean) = (TextSanitizer::default(), String::new());
            for piece in &pieces { sanitizer.push(piece, &mut clean); }
            let whole = pieces.concat();
            prop_assert_eq!(&clean, &sanitize_text(&whole));
            prop_assert!(!clean.chars().any(is_unsafe));
        }
    }
}
