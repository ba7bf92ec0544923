//! Renders diffs with line numbers and intra-line highlighting.

use std::ops::Range;

use ratatui::text::{Line, Span};

use super::pager::{PagerLine, split_long_line};
use super::wrap::WrapMode;
use crate::protocol::FileDiff;
use crate::text::escape_invisible;
use crate::tui::theme;

/// Renders the added and removed line counts, as in `+2 −1`.
pub fn render_line_counts(diff: &FileDiff) -> [Span<'static>; 2] {
    [
        Span::styled(format!("+{}", diff.added), theme::SUCCESS),
        Span::styled(format!(" −{}", diff.removed), theme::ERROR),
    ]
}

/// Renders the hunks of `diff` lazily, with line numbers in the gutter.
pub fn render_diff_lines(diff: &FileDiff) -> impl Iterator<Item = PagerLine> {
    let lines: Vec<&str> = diff.hunks.lines().collect();
    let last_hunk = lines.iter().rposition(|line| line.starts_with("@@"));
    let max_line_number = last_hunk.map_or(lines.len(), |line_index| {
        parse_hunk_starts(lines[line_index]).into_iter().max().unwrap_or(0) + lines.len() - line_index
    });
    let digit_count = max_line_number.to_string().len();
    let counterparts = pair_changed_lines(&lines);
    let [mut old_number, mut new_number] = [1, 1];
    (0..lines.len()).flat_map(move |index| {
        let (sign, text) = lines[index].split_at_checked(1).unwrap_or((" ", lines[index]));
        let render_annotation = |text: &str| {
            let (gutter, line) =
                (Span::raw(" ".repeat(digit_count + 1)), Line::styled(escape_invisible(text).into_owned(), theme::DIM));
            vec![PagerLine { gutter, line, wrap_mode: WrapMode::Words }]
        };
        let number = match sign {
            "@" => {
                [old_number, new_number] = parse_hunk_starts(lines[index]);
                return if index == 0 { Vec::new() } else { render_annotation("⋮") };
            }
            "\\" => return render_annotation(text),
            "-" => old_number,
            _ => new_number,
        };
        old_number += usize::from(sign != "+");
        new_number += usize::from(sign != "-");
        render_changed_line(
            format!("{number:>digit_count$} {sign} "),
            sign,
            text,
            counterparts[index].map(|line_index| &lines[line_index][1..]),
        )
    })
}

fn render_changed_line(mut gutter: String, sign: &str, text: &str, counterpart: Option<&str>) -> Vec<PagerLine> {
    let (style, word_style) = match sign {
        "+" => (theme::ADDED, theme::ADDED_WORDS),
        "-" => (theme::REMOVED, theme::REMOVED_WORDS),
        _ => (theme::PLAIN, theme::PLAIN),
    };
    let gutter_style = if sign == " " { theme::DIM } else { theme::PLAIN };
    let render_chunk = |chunk: &str| {
        let changed_range =
            counterpart.filter(|_| chunk.len() == text.len()).and_then(|other| find_changed_range(chunk, other));
        let render_span = |text: &str, style| Span::styled(escape_invisible(text).into_owned(), style);
        let spans = match changed_range {
            Some(Range { start, end }) => vec![
                render_span(&chunk[..start], theme::PLAIN),
                render_span(&chunk[start..end], word_style),
                render_span(&chunk[end..], theme::PLAIN),
            ],
            None => vec![render_span(chunk, theme::PLAIN)],
        };
        let blank_gutter = " ".repeat(gutter.len());
        let gutter = Span::styled(std::mem::replace(&mut gutter, blank_gutter), gutter_style);
        PagerLine { gutter, line: Line::from(spans).style(style), wrap_mode: WrapMode::Anywhere }
    };
    split_long_line(text).map(render_chunk).collect()
}

/// The first old and new line numbers in `@@ -3,7 +3,8 @@`.
fn parse_hunk_starts(header: &str) -> [usize; 2] {
    ['-', '+'].map(|sign| {
        let digits = header.split_once(sign).and_then(|(_, rest)| rest.split([',', ' ']).next());
        digits.and_then(|digits| digits.parse().ok()).unwrap_or(1)
    })
}

/// Returns the index of each line's counterpart, where removed lines are followed by as many added lines.
fn pair_changed_lines(lines: &[&str]) -> Vec<Option<usize>> {
    let mut counterparts = vec![None; lines.len()];
    let count_run = |start: usize, sign| lines[start..].iter().take_while(|line| line.starts_with(sign)).count();
    let mut line_index = 0;
    while line_index < lines.len() {
        let removed_count = count_run(line_index, '-');
        let added_count = count_run(line_index + removed_count, '+');
        for old_index in (line_index..line_index + removed_count).filter(|_| removed_count == added_count) {
            (counterparts[old_index], counterparts[old_index + removed_count]) =
                (Some(old_index + removed_count), Some(old_index));
        }
        line_index += (removed_count + added_count).max(1);
    }
    counterparts
}

/// The whole words of `text` that differ from `other`, unless the two have little in common.
fn find_changed_range(text: &str, other: &str) -> Option<Range<usize>> {
    fn measure_common_prefix(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
        a.zip(b).take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum()
    }
    let start =
        text[..measure_common_prefix(text.chars(), other.chars())].trim_end_matches(char::is_alphanumeric).len();
    let suffix_length = measure_common_prefix(text[start..].chars().rev(), other[start..].chars().rev());
    let suffix_length = text[text.len() - suffix_length..].trim_start_matches(char::is_alphanumeric).len();
    let changed_range = start..text.len() - suffix_length;
    (changed_range.len() * 4 <= text.trim().len() * 3).then_some(changed_range)
}
