//! Text with a caret, edited with readline's keys.
//!
//! No library is used, because the code is small and the composer edits mentions and pastes by byte range.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use crate::tui::input::InputEvent;

const MAX_UNDO_STEPS: usize = 100;

#[derive(Default)]
pub struct TextEditor {
    text: String,
    caret: usize,
    kill_buffer: String,
    undo_stack: Vec<(String, usize)>,
    /// The offset after the last typed character. Further typing there joins the same undo step.
    last_typed_offset: Option<usize>,
}

impl TextEditor {
    pub fn text(&self) -> &str {
        &self.text
    }

    /// A byte offset.
    pub fn caret(&self) -> usize {
        self.caret
    }

    /// Moves the caret to the byte offset `caret`, which must be a character boundary.
    pub fn set_caret(&mut self, caret: usize) {
        self.caret = caret;
    }

    /// Replaces all text, as one undo step.
    pub fn set_text(&mut self, text: &str) {
        self.replace_range(0..self.text.len(), text);
    }

    /// Inserts `text` at the caret, as one undo step.
    pub fn insert_text(&mut self, text: &str) {
        self.replace_range(self.caret..self.caret, text);
    }

    /// Replaces `range` with `text` as one undo step, and moves the caret after it.
    pub fn replace_range(&mut self, range: Range<usize>, text: &str) {
        if range.is_empty() && text.is_empty() {
            return;
        }
        if self.undo_stack.len() == MAX_UNDO_STEPS {
            self.undo_stack.remove(0);
        }
        self.undo_stack.push((self.text.clone(), self.caret));
        self.caret = range.start + text.len();
        self.text.replace_range(range, text);
        self.last_typed_offset = None;
    }

    /// Returns false if `input` is not an editing key.
    pub fn handle_input(&mut self, input: &InputEvent) -> bool {
        match input {
            InputEvent::Char(c) => self.type_char(*c),
            InputEvent::Left | InputEvent::Ctrl('b') => self.caret = self.find_previous_boundary(),
            InputEvent::Right | InputEvent::Ctrl('f') => self.caret = self.find_next_boundary(),
            InputEvent::WordLeft | InputEvent::Alt('b') => self.caret = self.find_word_start(char::is_alphanumeric),
            InputEvent::WordRight | InputEvent::Alt('f') => self.caret = self.find_word_end(),
            InputEvent::Home | InputEvent::Ctrl('a') => self.caret = self.find_line_start(),
            InputEvent::End | InputEvent::Ctrl('e') => self.caret = self.find_line_end(),
            InputEvent::Backspace => self.replace_range(self.find_previous_boundary()..self.caret, ""),
            InputEvent::Delete | InputEvent::Ctrl('d') => self.replace_range(self.caret..self.find_next_boundary(), ""),
            InputEvent::WordBackspace => self.kill_range(self.find_word_start(char::is_alphanumeric)..self.caret),
            InputEvent::Ctrl('w') => self.kill_range(self.find_word_start(|c| !c.is_whitespace())..self.caret),
            InputEvent::Alt('d') => self.kill_range(self.caret..self.find_word_end()),
            InputEvent::Ctrl('u') => {
                self.kill_range(self.find_line_start().min(self.find_previous_boundary())..self.caret)
            }
            InputEvent::Ctrl('k') => self.kill_range(self.caret..self.find_line_end().max(self.find_next_boundary())),
            InputEvent::Ctrl('y') => self.insert_text(&self.kill_buffer.clone()),
            InputEvent::Ctrl('t') => self.transpose_graphemes(),
            InputEvent::Ctrl('_' | '-' | '/') => {
                if let Some(snapshot) = self.undo_stack.pop() {
                    (self.text, self.caret) = snapshot;
                    self.last_typed_offset = None;
                }
            }
            _ => return false,
        }
        true
    }

    fn type_char(&mut self, c: char) {
        if self.last_typed_offset == Some(self.caret) && c != ' ' {
            self.text.insert(self.caret, c);
            self.caret += c.len_utf8();
        } else {
            self.insert_text(c.encode_utf8(&mut [0; 4]));
        }
        self.last_typed_offset = Some(self.caret);
    }

    fn kill_range(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.kill_buffer = self.text[range.clone()].to_owned();
            self.replace_range(range, "");
        }
    }

    fn transpose_graphemes(&mut self) {
        let end = self.find_next_boundary().min(self.find_line_end());
        let mut graphemes = self.text[self.find_line_start()..end].graphemes(true);
        if let (Some(second), Some(first)) = (graphemes.next_back(), graphemes.next_back()) {
            let swapped = format!("{second}{first}");
            self.replace_range(end - swapped.len()..end, &swapped);
        }
    }

    fn find_previous_boundary(&self) -> usize {
        self.caret - self.text[..self.caret].graphemes(true).next_back().map_or(0, str::len)
    }

    fn find_next_boundary(&self) -> usize {
        self.caret + self.text[self.caret..].graphemes(true).next().map_or(0, str::len)
    }

    fn find_line_start(&self) -> usize {
        self.text[..self.caret].rfind('\n').map_or(0, |end| end + 1)
    }

    fn find_line_end(&self) -> usize {
        self.text[self.caret..].find('\n').map_or(self.text.len(), |end| self.caret + end)
    }

    fn find_word_start(&self, is_word_char: fn(char) -> bool) -> usize {
        let graphemes = self.text[..self.caret].grapheme_indices(true).rev();
        let word = graphemes
            .skip_while(|(_, c)| !c.starts_with(is_word_char))
            .take_while(|(_, c)| c.starts_with(is_word_char));
        word.last().map_or(0, |(start, _)| start)
    }

    fn find_word_end(&self) -> usize {
        let is_word_char = |grapheme: &str| grapheme.starts_with(char::is_alphanumeric);
        let mut graphemes = self.text[self.caret..].grapheme_indices(true).skip_while(|(_, c)| !is_word_char(c));
        graphemes.find(|(_, c)| !is_word_char(c)).map_or(self.text.len(), |(end, _)| self.caret + end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use InputEvent::*;

    #[test]
    fn readline_keys_edit_whole_graphemes() {
        for (initial_text, keys, expected) in [
            ("a👩‍💻", &[Backspace][..], "a|"),
            ("cafe\u{301} au", &[Alt('b'), Alt('b'), Alt('f')], "cafe\u{301}| au"),
            ("run dags/etl.py", &[WordBackspace], "run dags/etl.|"),
            ("run dags/etl.py", &[Ctrl('w'), Ctrl('a'), Ctrl('y')], "dags/etl.py|run "),
            ("one\ntwo", &[Ctrl('u'), Ctrl('u')], "one|"),
            ("one two", &[Home, Alt('d'), Ctrl('k'), Ctrl('_')], "| two"),
            ("teh", &[Ctrl('t')], "the|"),
            ("a", &[Char(' '), Char('b'), Char('c'), Ctrl('_')], "a|"),
            ("", &[Backspace, Delete, Ctrl('t'), Ctrl('k'), Ctrl('w'), WordRight], "|"),
        ] {
            let mut editor = TextEditor::default();
            editor.set_text(initial_text);
            assert!(keys.iter().all(|key| editor.handle_input(key)));
            let (before, after) = editor.text().split_at(editor.caret());
            assert_eq!(format!("{before}|{after}"), expected);
        }
    }
}
