//! Finds heredocs with bash's delimiting rules, and masks them before the text is parsed.
//!
//! The parser ends a body at any line that starts with the delimiter, and fails on `<<END 2>&1 | tail`. This scan
//! ignores quotes and comments, so `syntax` confirms that each heredoc is at a valid operator position.

use std::ops::Range;

use super::words::starts_expansion;

#[derive(Debug)]
pub struct Heredoc {
    /// `<<` and the delimiter.
    pub operator: Range<usize>,
    /// From the line feed that ends the command to the end of the closing delimiter.
    pub lines: Range<usize>,
    pub body: Range<usize>,
    /// The delimiter is unquoted, so bash expands the body.
    pub is_expanded: bool,
}

/// Returns the heredocs, and `text` with each replaced by a plain redirection and spaces of the same length.
pub fn extract_heredocs(text: &str) -> (Vec<Heredoc>, Vec<u8>) {
    /// Each costs a search to the end of the text.
    const MAX_FALSE_MATCH_COUNT: usize = 64;
    let (mut heredocs, mut masked_text) = (Vec::new(), text.as_bytes().to_vec());
    let (mut search_offset, mut false_match_count) = (0, 0);
    while let Some(start) = text[search_offset..]
        .find("<<")
        .map(|index| search_offset + index)
        .filter(|_| false_match_count < MAX_FALSE_MATCH_COUNT)
    {
        let Some(heredoc) = parse_heredoc(text, start) else {
            search_offset = text.len() - text[start..].trim_start_matches('<').len();
            false_match_count += 1;
            continue;
        };
        masked_text[start + 1..heredoc.operator.end].fill(b'x');
        masked_text[heredoc.lines.start + 1..heredoc.lines.end].fill(b' ');
        search_offset = heredoc.lines.end;
        heredocs.push(heredoc);
    }
    (heredocs, masked_text)
}

fn parse_heredoc(text: &str, start: usize) -> Option<Heredoc> {
    let get_offset = |rest: &str| text.len() - rest.len();
    let after_operator = &text[start + 2..];
    let strips_tabs = after_operator.starts_with('-');
    let from_delimiter = after_operator[usize::from(strips_tabs)..].trim_start_matches([' ', '\t']);
    let (delimiter, after_delimiter) =
        from_delimiter.split_at(from_delimiter.find([' ', '\t', '\n', '>', '|', '&', ';'])?);
    let strip_quotes = |quote| delimiter.strip_prefix(quote)?.strip_suffix(quote);
    let name =
        strip_quotes('\'').or_else(|| strip_quotes('"')).or_else(|| delimiter.strip_prefix('\\')).unwrap_or(delimiter);
    let (rest_of_line, lines) = after_delimiter.split_once('\n')?;
    let is_plain = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    (is_plain && !rest_of_line.ends_with('\\')).then_some(())?;

    let is_terminator = |line: &str| name == if strips_tabs { line.trim_start_matches('\t') } else { line };
    let body =
        lines.get(..lines.split('\n').take_while(|line| !is_terminator(line)).map(|line| line.len() + 1).sum())?;
    let closing_line = lines[body.len()..].split('\n').next().filter(|line| is_terminator(line))?;
    let is_expanded = name == delimiter;
    // In a body that it expands, bash also joins continued lines before it looks for the delimiter.
    let has_ambiguous_end =
        is_expanded && (body.ends_with("\\\n") || body.replace("\\\n", "").split('\n').any(is_terminator));
    let body = get_offset(lines)..get_offset(lines) + body.len();
    let lines = body.start - 1..body.end + closing_line.len();
    (!has_ambiguous_end).then(|| Heredoc { operator: start..get_offset(after_delimiter), lines, body, is_expanded })
}

/// Whether `body` contains an unescaped variable or command substitution.
pub fn has_expansion(body: &str) -> bool {
    let mut characters = body.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '`' => return true,
            '$' if characters.peek().is_some_and(|next| starts_expansion(*next) || *next == '\\') => return true,
            _ => {}
        }
    }
    false
}
