//! Measures text in terminal cells, and wraps it at grapheme boundaries.
//!
//! No library is used, because the code is small and the caret needs each row's byte range, which ratatui omits.

use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::text::sanitize_text;

const TAB_SPACES: &str = "    ";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WrapMode {
    /// After a space where there is one, as for prose.
    Words,
    /// At the last column, as for code.
    Anywhere,
}

/// Each grapheme with its width in cells.
pub fn split_graphemes(mut text: &str) -> impl Iterator<Item = (&str, usize)> {
    std::iter::from_fn(move || {
        let is_single_ascii = matches!(text.as_bytes(), [0..0x80] | [0..0x80, 0..0x80, ..]);
        let length = if is_single_ascii { 1 } else { text.graphemes(true).next()?.len() };
        let grapheme;
        (grapheme, text) = text.split_at(length);
        Some((grapheme, if is_single_ascii { 1 } else { grapheme.width() }))
    })
}

/// Returns the width of `text` in terminal cells.
pub fn measure_width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { split_graphemes(text).map(|(_, width)| width).sum() }
}

/// Returns the total width of the spans of `line`, in terminal cells.
pub fn measure_line_width(line: &Line<'_>) -> usize {
    line.spans.iter().map(|span| measure_width(&span.content)).sum()
}

/// Returns the byte range of each row of `text`, which must have no line ends. The ranges cover all of it, so with
/// `WrapMode::Words` a trailing space may extend one cell past `width`.
pub fn wrap_ranges(text: &str, width: usize, wrap_mode: WrapMode) -> Vec<Range<usize>> {
    let mut rows = Vec::new();
    let (mut start, mut end, mut used_width) = (0, 0, 0);
    let (mut word_start, mut word_width, mut has_word) = (0, 0, false);
    for (grapheme, cell_width) in split_graphemes(text) {
        let is_space = wrap_mode == WrapMode::Words && grapheme == " ";
        while used_width + cell_width > width + usize::from(is_space) && end > start {
            let (break_offset, carried_width) = if word_start > start { (word_start, word_width) } else { (end, 0) };
            rows.push(start..break_offset);
            (start, used_width) = (break_offset, carried_width);
        }
        end += grapheme.len();
        used_width += cell_width;
        word_width += cell_width;
        has_word |= !is_space;
        // Scripts with wide characters have no spaces, and may break anywhere.
        if (is_space && has_word) || (wrap_mode == WrapMode::Words && cell_width > 1) {
            (word_start, word_width) = (end, 0);
        }
    }
    rows.push(start..end);
    rows
}

/// Wraps an already sanitized `line` into rows of at most `width` cells.
pub fn wrap_line(line: &Line<'_>, width: usize, wrap_mode: WrapMode) -> Vec<Line<'static>> {
    let (mut text, mut styles) = (String::new(), Vec::with_capacity(line.spans.len()));
    for span in &line.spans {
        let start = text.len();
        text.push_str(&span.content.replace('\t', TAB_SPACES));
        styles.push((start..text.len(), span.style));
    }
    let mut styles = styles.as_slice();
    let render_row = |mut range: Range<usize>| {
        if wrap_mode == WrapMode::Words && text[range.clone()].ends_with(' ') {
            range.end -= 1;
        }
        styles = &styles[styles.partition_point(|(span, _)| span.end <= range.start)..];
        let spans = (styles.iter().take_while(|(span, _)| span.start < range.end)).map(|(span, style)| {
            Span::styled(text[span.start.max(range.start)..span.end.min(range.end)].to_owned(), *style)
        });
        Line::from_iter(spans).style(line.style)
    };
    wrap_ranges(&text, width, wrap_mode).into_iter().map(render_row).collect()
}

/// Sanitizes `text` and wraps it into rows of at most `width` cells.
pub fn wrap_text(text: &str, style: Style, width: usize, wrap_mode: WrapMode) -> Vec<Line<'static>> {
    sanitize_text(text)
        .lines()
        .flat_map(|text| wrap_line(&Span::styled(text, style).into(), width, wrap_mode))
        .collect()
}

/// Puts `prefix` before the first row, and indents the others by its width.
pub fn add_hanging_indent(prefix: Span<'static>, mut rows: Vec<Line<'static>>) -> Vec<Line<'static>> {
    let indent = Span::raw(" ".repeat(measure_width(&prefix.content)));
    let mut prefix = Some(prefix);
    for row in &mut rows {
        row.spans.insert(0, prefix.take().unwrap_or_else(|| indent.clone()));
    }
    rows
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn wrap_to_strings(source: &str, width: usize) -> Vec<String> {
        wrap_text(source, Style::new(), width, WrapMode::Words).iter().map(Line::to_string).collect()
    }

    #[test]
    fn prose_breaks_at_spaces_and_long_words_anywhere() {
        assert_eq!(wrap_to_strings("one two three abcdefghij", 7), ["one two", "three", "abcdefg", "hij"]);
        assert_eq!(wrap_to_strings("日本語のテキスト", 7), ["日本語", "のテキ", "スト"]);
        assert_eq!(wrap_to_strings("a👩‍💻e\u{301}\u{202f}b", 3), ["a👩‍💻", "e\u{301}\u{202f}b"]);
    }

    proptest! {
        #[test]
        fn rows_fit_and_lose_nothing(source in "(a|bc| |日|👩‍💻|e\u{301}){0,40}", limit in 2..12usize) {
            let rows = wrap_to_strings(&source, limit);
            prop_assert!(rows.iter().all(|row| measure_width(row) <= limit), "{rows:?}");
            prop_assert_eq!(rows.concat().replace(' ', ""), source.replace(' ', ""));
        }
    }
}
