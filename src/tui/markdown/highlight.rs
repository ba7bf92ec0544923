//! Syntax highlighting with the terminal's palette. Grammars load on first use.

use std::cell::RefCell;
use std::sync::LazyLock;

use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use crate::tui::theme;

/// Grammars backtrack, so longer lines stay plain.
const MAX_LINE_BYTES: usize = 600;
const LANGUAGE_ALIASES: [(&str, &str); 6] = [
    ("shell", "sh"),
    ("console", "sh"),
    ("python3", "py"),
    ("jsonc", "json"),
    ("jinja", "j2"),
    ("docker", "dockerfile"),
];

static SYNTAX_SET: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

/// The innermost scope with one of these prefixes determines the style, and the first matching prefix wins.
static SCOPE_STYLES: LazyLock<Vec<(Scope, Style)>> = LazyLock::new(|| {
    let foreground = |color| Style::new().fg(color);
    let table = [
        ("comment", theme::DIM),
        ("keyword.operator.logical keyword.operator.word", foreground(Color::Magenta)),
        ("keyword.operator meta.interpolation", theme::PLAIN),
        ("keyword storage", foreground(Color::Magenta)),
        ("entity.name meta.annotation variable.annotation meta.mapping.key markup.heading", foreground(Color::Blue)),
        ("string markup.inserted", foreground(Color::Green)),
        ("constant", foreground(Color::Yellow)),
        (
            "support variable.language variable.function variable.other.readwrite.shell meta.diff.range",
            foreground(Color::Cyan),
        ),
        ("markup.deleted", foreground(Color::Red)),
    ];
    let expand_scopes =
        |(names, style): (&'static str, Style)| names.split(' ').flat_map(Scope::new).map(move |s| (s, style));
    table.into_iter().flat_map(expand_scopes).collect()
});

thread_local! {
    /// The most recently highlighted block, from which highlighting resumes while it streams.
    static LAST: RefCell<Option<HighlightedBlock>> = const { RefCell::new(None) };
}

struct HighlightedBlock {
    language: String,
    /// The complete lines highlighted so far.
    code: String,
    lines: Vec<Line<'static>>,
    state: (ParseState, ScopeStack),
}

/// Highlights `code`, or returns plain lines if `language` is unknown.
pub fn highlight_code(language: &str, code: &str) -> Vec<Line<'static>> {
    let cached_block = LAST.take().filter(|last| last.language == language && code.starts_with(&last.code));
    let Some(mut block) = cached_block.or_else(|| create_block(language)) else {
        return code.lines().map(|line| Line::raw(line.to_owned())).collect();
    };
    let (complete_lines, partial_line) = code.split_at(code.rfind('\n').map_or(0, |end| end + 1));
    for line in complete_lines[block.code.len()..].split_inclusive('\n') {
        block.lines.push(highlight_line(line, &mut block.state));
        block.code.push_str(line);
    }
    let mut lines = block.lines.clone();
    lines.extend((!partial_line.is_empty()).then(|| highlight_line(partial_line, &mut block.state.clone())));
    LAST.set(Some(block));
    lines
}

fn create_block(language: &str) -> Option<HighlightedBlock> {
    if matches!(language, "" | "text" | "txt") {
        return None;
    }
    let token = LANGUAGE_ALIASES.iter().find(|(alias, _)| *alias == language).map_or(language, |(_, token)| token);
    let state = (ParseState::new(SYNTAX_SET.find_syntax_by_token(token)?), ScopeStack::new());
    Some(HighlightedBlock { language: language.to_owned(), code: String::new(), lines: Vec::new(), state })
}

fn highlight_line(line: &str, (parser, scopes): &mut (ParseState, ScopeStack)) -> Line<'static> {
    let scope_operations = if line.len() > MAX_LINE_BYTES { None } else { parser.parse_line(line, &SYNTAX_SET).ok() };
    let (line, mut spans, mut offset) = (line.trim_end_matches('\n'), Vec::<Span>::new(), 0);
    let mut push_span = |end: usize, scopes: &ScopeStack| {
        let Some(text) = line.get(offset..end.min(line.len())).filter(|text| !text.is_empty()) else { return };
        offset += text.len();
        let find_style = |scope: &Scope| SCOPE_STYLES.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
        let style = scopes.as_slice().iter().rev().find_map(find_style).map_or(theme::PLAIN, |(_, style)| *style);
        match spans.last_mut() {
            Some(last) if last.style == style => last.content.to_mut().push_str(text),
            _ => spans.push(Span::styled(text.to_owned(), style)),
        }
    };
    for (position, operation) in scope_operations.unwrap_or_default() {
        push_span(position, scopes);
        // A grammar error only affects the colours.
        let _ = scopes.apply(&operation);
    }
    push_span(line.len(), scopes);
    spans.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn streamed_and_complete_code_highlight_identically() {
        let code = "def f():\n    \"\"\"Two\n    lines.\"\"\"\n    return 'x'  # why\n";
        let expected = highlight_code("python", code);
        highlight_code("sql", "select 1\n");
        let streamed: Vec<_> = (1..=code.len()).map(|end| highlight_code("python", &code[..end])).collect();
        assert_eq!(streamed.last(), Some(&expected));
        assert_eq!(expected[0].spans[0], Span::styled("def", Style::new().fg(Color::Magenta)));
        assert_eq!(expected[3].spans.last(), Some(&Span::styled("# why", theme::DIM)));
    }
}
