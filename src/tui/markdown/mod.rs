//! Renders Markdown as rows of a given width.

mod chunks;
mod highlight;
mod table;

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

pub use chunks::{MarkdownChunk, MarkdownSplitter};

use self::table::MarkdownTable;
use super::theme;
use super::widgets::wrap::{self, WrapMode};
use crate::text::sanitize_text;

/// Deeper lists and quotes are not indented further.
const MAX_INDENT_DEPTH: usize = 12;

/// Renders `chunk` at `width`. Code is not indented, so that selecting it in the terminal copies no margin.
pub fn render_chunk(chunk: &MarkdownChunk, width: usize) -> Vec<Line<'static>> {
    let Some(code) = &chunk.code else { return render_prose(&chunk.text, width) };
    let render_rule = |label: String| {
        let bar = "─".repeat(width.min(60).saturating_sub(wrap::measure_width(&label)));
        Line::styled(label + &bar, theme::DIM)
    };
    let label = if code.language.is_empty() { String::new() } else { format!("── {} ", code.language) };
    let top_rule = (!chunk.is_continuation).then(|| render_rule(label));
    let bottom_rule = code.is_closed.then(|| render_rule(String::new()));
    top_rule.into_iter().chain(render_code(&code.language, &chunk.text, width)).chain(bottom_rule).collect()
}

/// Highlights `code` and wraps it at `width`.
pub fn render_code(language: &str, code: &str, width: usize) -> Vec<Line<'static>> {
    highlight::highlight_code(language, code)
        .iter()
        .flat_map(|line| wrap::wrap_line(line, width, WrapMode::Anywhere))
        .collect()
}

/// Each code block's language and source.
pub fn extract_code_blocks(markdown: &str) -> Vec<(String, String)> {
    let (mut blocks, mut current_block) = (Vec::new(), None);
    for event in Parser::new(markdown) {
        match (event, &mut current_block) {
            (Event::Start(Tag::CodeBlock(kind)), _) => current_block = Some((parse_language(&kind), String::new())),
            (Event::Text(text), Some((_, code))) => code.push_str(&text),
            (Event::End(TagEnd::CodeBlock), _) => blocks.extend(current_block.take()),
            _ => {}
        }
    }
    blocks
}

fn parse_language(kind: &CodeBlockKind<'_>) -> String {
    match kind {
        CodeBlockKind::Fenced(info) => info.split_whitespace().next().unwrap_or_default().to_owned(),
        CodeBlockKind::Indented => String::new(),
    }
}

fn render_prose(text: &str, width: usize) -> Vec<Line<'static>> {
    let parser =
        Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS);
    // A link may be defined in a different chunk from the one that uses it, so definitions are rendered too.
    let mut definitions: Vec<_> = parser.reference_definitions().iter().map(|(_, link)| link.span.clone()).collect();
    definitions.sort_by_key(|span| span.start);
    let mut renderer = MarkdownRenderer { width, ..MarkdownRenderer::default() };
    for (event, span) in parser.into_offset_iter() {
        let delimiter = find_literal_delimiter(&event, text, span.clone());
        renderer.handle_event(delimiter.map_or(event, |delimiter| Event::Text(delimiter.into())), &text[span]);
    }
    renderer.end_line();
    for span in definitions {
        renderer.add_rows(wrap::wrap_text(&text[span], theme::DIM, width, WrapMode::Words));
    }
    renderer.rows
}

/// The prefix of the first and the remaining rows of a list item or a quote.
struct LinePrefix {
    first: Option<Span<'static>>,
    rest: Span<'static>,
}

#[derive(Default)]
struct MarkdownRenderer {
    width: usize,
    rows: Vec<Line<'static>>,
    line: Vec<Span<'static>>,
    styles: Vec<Style>,
    prefixes: Vec<LinePrefix>,
    /// The next number of each open list; None for bullets.
    list_counters: Vec<Option<u64>>,
    /// The URL of each open link, and the index in `line` where its text starts.
    links: Vec<(String, usize)>,
    needs_blank_line: bool,
    code: Option<(String, String)>,
    table: Option<MarkdownTable>,
}

impl MarkdownRenderer {
    fn handle_event(&mut self, event: Event<'_>, source: &str) {
        match event {
            Event::Start(tag) => self.start_tag(tag),
            Event::End(tag) => self.end_tag(tag),
            Event::Text(text) => match &mut self.code {
                Some((_, code)) => code.push_str(&text),
                None => self.add_text(&text, theme::PLAIN),
            },
            Event::Code(code) => self.add_text(&code, theme::ACCENT),
            Event::Html(html) => {
                self.add_text(html.trim_end(), theme::PLAIN);
                self.end_line();
            }
            Event::InlineHtml(html) if html.starts_with("<br") && self.table.is_some() => {
                self.add_text(" ", theme::PLAIN)
            }
            // Soft breaks are preserved, since models emit line breaks deliberately.
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Rule => {
                self.end_line();
                self.add_rows(vec![Line::styled("─".repeat(self.get_available_width().min(60)), theme::DIM)]);
                self.needs_blank_line = true;
            }
            Event::TaskListMarker(is_checked) => self.add_text(if is_checked { "[x] " } else { "[ ] " }, theme::PLAIN),
            _ => self.add_text(source, theme::PLAIN),
        }
    }

    fn start_tag(&mut self, tag: Tag<'_>) {
        match tag {
            Tag::Heading { level, .. } => {
                self.end_line();
                self.needs_blank_line = true;
                self.push_style(if level <= HeadingLevel::H2 { theme::SELECTED } else { theme::BOLD });
            }
            Tag::BlockQuote(_) => {
                self.end_line();
                self.add_rows(Vec::new());
                self.prefixes.push(LinePrefix { first: None, rest: Span::styled("│ ", theme::DIM) });
            }
            Tag::CodeBlock(kind) => {
                self.end_line();
                self.code = Some((parse_language(&kind), String::new()));
            }
            Tag::List(start_number) => {
                self.end_line();
                self.list_counters.push(start_number);
            }
            Tag::Item => self.start_item(),
            Tag::Table(alignments) => {
                self.end_line();
                self.table = Some(MarkdownTable { alignments, rows: Vec::new() });
            }
            Tag::TableHead | Tag::TableRow => {
                if let Some(table) = &mut self.table {
                    table.rows.push(Vec::new());
                }
                self.push_style(if tag == Tag::TableHead { theme::BOLD } else { theme::PLAIN });
            }
            Tag::Strong => self.push_style(theme::BOLD),
            Tag::Emphasis => self.push_style(theme::PLAIN.italic()),
            Tag::Strikethrough => self.push_style(theme::PLAIN.crossed_out()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((dest_url.into_string(), self.line.len()));
                self.push_style(theme::PLAIN.underlined());
            }
            _ => {}
        }
    }

    fn start_item(&mut self) {
        self.add_rows(Vec::new());
        let marker = match self.list_counters.last_mut() {
            Some(Some(number)) => format!("{}. ", std::mem::replace(number, *number + 1)),
            _ => "• ".to_owned(),
        };
        let rest = " ".repeat(wrap::measure_width(&marker)).into();
        self.prefixes.push(LinePrefix { first: Some(Span::styled(marker, theme::ACCENT)), rest });
    }

    fn end_tag(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Paragraph | TagEnd::HtmlBlock => self.end_block(),
            TagEnd::Heading(_) => {
                self.styles.pop();
                self.end_block();
            }
            TagEnd::BlockQuote(_) | TagEnd::Item => {
                self.end_line();
                if self.prefixes.last().is_some_and(|prefix| prefix.first.is_some()) {
                    self.add_rows(vec![Line::default()]);
                }
                self.prefixes.pop();
            }
            TagEnd::CodeBlock => {
                let (language, code) = self.code.take().unwrap_or_default();
                self.add_rows(render_code(&language, &code, self.get_available_width()));
                self.needs_blank_line = self.list_counters.is_empty();
            }
            TagEnd::List(_) => {
                self.list_counters.pop();
                self.needs_blank_line |= self.list_counters.is_empty();
            }
            TagEnd::TableCell => {
                let cell = Line::from(std::mem::take(&mut self.line));
                if let Some(row) = self.table.as_mut().and_then(|table| table.rows.last_mut()) {
                    row.push(cell);
                }
            }
            TagEnd::Table => {
                let rows = self.table.take().map(|table| table.render(self.get_available_width()));
                self.add_rows(rows.unwrap_or_default());
                self.needs_blank_line = true;
            }
            TagEnd::TableHead | TagEnd::TableRow | TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough => {
                self.styles.pop();
            }
            TagEnd::Link | TagEnd::Image => {
                self.styles.pop();
                let (url, start) = self.links.pop().unwrap_or_default();
                if self.line.iter().skip(start).map(|span| &*span.content).collect::<String>() != url {
                    self.add_text(&format!(" ({url})"), theme::DIM);
                }
            }
            _ => {}
        }
    }

    fn push_style(&mut self, style: Style) {
        self.styles.push(self.get_current_style().patch(style));
    }

    fn get_current_style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    /// Sanitized again, since an entity such as `&#27;` turns into a control character only now.
    fn add_text(&mut self, text: &str, style: Style) {
        self.line.push(Span::styled(sanitize_text(text).replace('\n', " "), self.get_current_style().patch(style)));
    }

    fn get_available_width(&self) -> usize {
        let prefixes =
            self.prefixes.iter().take(MAX_INDENT_DEPTH).map(|prefix| wrap::measure_width(&prefix.rest.content));
        self.width.saturating_sub(prefixes.sum()).max(2)
    }

    fn end_line(&mut self) {
        if !self.line.is_empty() {
            let line = Line::from(std::mem::take(&mut self.line));
            self.add_rows(wrap::wrap_line(&line, self.get_available_width(), WrapMode::Words));
        }
    }

    fn end_block(&mut self) {
        self.end_line();
        self.needs_blank_line = true;
    }

    fn add_rows(&mut self, rows: Vec<Line<'static>>) {
        if std::mem::take(&mut self.needs_blank_line) && !self.rows.is_empty() {
            self.rows.push(self.prefixes.iter().take(MAX_INDENT_DEPTH).map(|prefix| prefix.rest.clone()).collect());
        }
        for mut row in rows {
            let prefixes = self.prefixes.iter_mut().take(MAX_INDENT_DEPTH);
            row.spans.splice(..0, prefixes.map(|prefix| prefix.first.take().unwrap_or_else(|| prefix.rest.clone())));
            self.rows.push(row);
        }
    }
}

/// Returns the delimiter of an emphasis that is probably literal code: `__init__`, `24*60*60`, or the asterisks of two
/// `count(*)` or two `dags/*.py` in a paragraph.
fn find_literal_delimiter<'a>(event: &Event<'_>, text: &'a str, span: Range<usize>) -> Option<&'a str> {
    let length = match event {
        Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => 1,
        Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => 2,
        _ => return None,
    };
    let (delimiter, content) = text.get(span.start..span.end - length)?.split_at_checked(length)?;
    let is_word_char = |c: char| c.is_ascii_alphanumeric();
    let is_intraword = text[..span.start].ends_with(is_word_char) && content.starts_with(is_word_char);
    let follows_path = text[..span.start].ends_with(['/', '.', '_']) && content.starts_with(['.', '/', ',']);
    let ends_in_path =
        content.ends_with('/') && content.starts_with(['.', '/']) && text[span.end..].starts_with(['.', '/']);
    let is_dunder = delimiter == "__" && !content.contains(' ');
    (is_dunder || is_intraword || follows_path || ends_in_path || content.starts_with(')')).then_some(delimiter)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn any_markdown_lays_out_without_control_characters(
            text in "(a|日| |\n|\n\n|> |- |1\\. |\\||\\|-\\||\\*\\*|__|`|```|\\[|\\]\\(x\\)|\\]: y|<br>|&#27;|#|\t){0,40}",
            width in 0..30usize,
        ) {
            let rows: Vec<_> = MarkdownSplitter::split_all(&text).iter().flat_map(|piece| render_chunk(piece, width)).collect();
            prop_assert!(rows.iter().all(|row| !row.to_string().contains(char::is_control)), "{rows:?}");
        }
    }
}
