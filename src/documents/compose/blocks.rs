//! Parses Markdown into a flat list of blocks, which each Office writer lays out.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use pulldown_cmark::{Alignment, Event, LinkType, Options, Parser, Tag, TagEnd};

/// Office has no deeper lists.
const MAX_LIST_DEPTH: usize = 8;

#[derive(Debug, PartialEq)]
pub enum MarkdownBlock {
    Heading { level: usize, spans: Vec<InlineSpan> },
    Paragraph(Vec<InlineSpan>),
    Quote(Vec<InlineSpan>),
    Item { depth: usize, marker: ListMarker, spans: Vec<InlineSpan> },
    Code(String),
    Table(ComposedTable),
    Picture { path: PathBuf, description: String },
    Rule,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ListMarker {
    Bullet,
    /// `list_id` identifies the list, since each list is numbered from its own start.
    Number {
        list_id: usize,
        value: u64,
    },
    /// A further paragraph of an item.
    None,
}

#[derive(Debug, Default, PartialEq)]
pub struct ComposedTable {
    pub alignments: Vec<Alignment>,
    /// The header first. Every row has a cell for each alignment.
    pub rows: Vec<Vec<Vec<InlineSpan>>>,
}

#[derive(Debug, PartialEq)]
pub struct InlineSpan {
    /// A line feed is a line break.
    pub text: String,
    pub style: InlineStyle,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct InlineStyle {
    pub is_bold: bool,
    pub is_italic: bool,
    pub is_strikethrough: bool,
    pub is_code: bool,
    pub link: Option<Arc<str>>,
}

/// Returns the text of `spans` without styling.
pub fn concat_spans(spans: &[InlineSpan]) -> String {
    spans.iter().map(|span| span.text.as_str()).collect()
}

impl ComposedTable {
    /// Returns each column's fraction of the table width, weighted by its longest cell. The fractions sum to 1.
    pub fn compute_column_fractions(&self) -> Vec<f64> {
        let get_max_length =
            |column: usize| self.rows.iter().map(|row| concat_spans(&row[column]).chars().count()).max();
        let weights: Vec<_> =
            (0..self.alignments.len()).map(|c| get_max_length(c).unwrap_or(0).clamp(3, 40) + 4).collect();
        let total_weight: usize = weights.iter().sum();
        weights.iter().map(|weight| *weight as f64 / total_weight as f64).collect()
    }
}

/// `resolve_image` maps an image URL to a local file, or to `None` for a remote image.
pub fn parse_markdown(markdown: &str, resolve_image: &dyn Fn(&str) -> Option<PathBuf>) -> Result<Vec<MarkdownBlock>> {
    let source = markdown.trim_start_matches('\u{feff}');
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut builder = BlockBuilder { source, ..BlockBuilder::default() };
    for (event, range) in Parser::new_ext(source, options).into_offset_iter() {
        match event {
            Event::Start(Tag::Image { dest_url, .. }) => builder.start_image(&dest_url, resolve_image(&dest_url)),
            Event::Start(tag) => builder.start_tag(tag),
            Event::End(tag) => builder.end_tag(tag, range)?,
            Event::Text(text) | Event::InlineMath(text) | Event::DisplayMath(text) => builder.push_text(&text),
            Event::Code(text) => {
                let style = InlineStyle { is_code: true, ..builder.style.clone() };
                builder.spans.push(InlineSpan { text: text.into_string(), style });
            }
            Event::Html(html) | Event::InlineHtml(html) => builder.push_html(&html),
            Event::SoftBreak => builder.push_text(if builder.quote_depth > 0 { "\n" } else { " " }),
            Event::HardBreak => builder.push_text("\n"),
            Event::Rule => builder.blocks.push(MarkdownBlock::Rule),
            Event::TaskListMarker(is_checked) => builder.push_text(if is_checked { "☑ " } else { "☐ " }),
            Event::FootnoteReference(_) => {}
        }
    }
    Ok(builder.blocks)
}

#[derive(Default)]
struct BlockBuilder<'a> {
    source: &'a str,
    blocks: Vec<MarkdownBlock>,
    spans: Vec<InlineSpan>,
    style: InlineStyle,
    style_stack: Vec<InlineStyle>,
    quote_depth: usize,
    /// The next marker of each open list.
    list_stack: Vec<ListMarker>,
    list_count: usize,
    /// The marker of the item whose first paragraph has not ended yet.
    pending_marker: Option<ListMarker>,
    table: Option<ComposedTable>,
    cell_end: usize,
    /// The open images: each one's file, and where its description starts among the spans.
    open_images: Vec<(Option<PathBuf>, usize)>,
    /// Emitted after the block that contains them.
    pending_pictures: Vec<MarkdownBlock>,
}

impl BlockBuilder<'_> {
    fn push_text(&mut self, text: &str) {
        let can_merge = self.open_images.last().is_none_or(|(_, start)| self.spans.len() > *start);
        match self.spans.last_mut() {
            Some(last_span) if can_merge && last_span.style == self.style => last_span.text += text,
            _ => self.spans.push(InlineSpan { text: text.to_owned(), style: self.style.clone() }),
        }
    }

    /// Tags other than a line break are kept as text, since `List<int>` is far likelier than markup.
    fn push_html(&mut self, html: &str) {
        let is_break = ["<br>", "<br/>", "<br />"].iter().any(|tag| html.trim().eq_ignore_ascii_case(tag));
        self.push_text(if is_break { "\n" } else { html });
    }

    fn push_style(&mut self, update: impl FnOnce(&mut InlineStyle)) {
        self.style_stack.push(self.style.clone());
        update(&mut self.style);
    }

    fn start_image(&mut self, url: &str, path: Option<PathBuf>) {
        self.push_style(|style| style.link = parse_safe_link(url));
        self.open_images.push((path, self.spans.len()));
    }

    fn end_image(&mut self) {
        match self.open_images.pop() {
            Some((Some(path), start)) => {
                let description = concat_spans(&self.spans.split_off(start));
                self.pending_pictures.push(MarkdownBlock::Picture { path, description });
            }
            Some((None, start)) if start == self.spans.len() => self.push_text("[image]"),
            _ => {}
        }
        self.style = self.style_stack.pop().unwrap_or_default();
    }

    fn start_tag(&mut self, tag: Tag<'_>) {
        match tag {
            Tag::Strong => self.push_style(|style| style.is_bold = true),
            Tag::Emphasis => self.push_style(|style| style.is_italic = true),
            Tag::Strikethrough => self.push_style(|style| style.is_strikethrough = true),
            Tag::Link { link_type, dest_url, .. } => {
                let scheme = if link_type == LinkType::Email { "mailto:" } else { "" };
                self.push_style(|style| style.link = parse_safe_link(&format!("{scheme}{dest_url}")));
            }
            Tag::TableHead | Tag::TableRow => self.table.get_or_insert_default().rows.push(Vec::new()),
            Tag::TableCell => {}
            block => {
                // An item of a tight list has no paragraph to end its text.
                self.end_paragraph();
                self.start_block(block);
            }
        }
    }

    fn start_block(&mut self, tag: Tag<'_>) {
        match tag {
            Tag::BlockQuote(_) => self.quote_depth += 1,
            Tag::Table(alignments) => self.table = Some(ComposedTable { alignments, rows: Vec::new() }),
            Tag::List(start) => {
                self.list_count += 1;
                let list_id = self.list_count;
                self.list_stack.push(start.map_or(ListMarker::Bullet, |value| ListMarker::Number { list_id, value }));
            }
            Tag::Item => {
                self.pending_marker = self.list_stack.last().copied();
                if let Some(ListMarker::Number { value, .. }) = self.list_stack.last_mut() {
                    *value += 1;
                }
            }
            _ => {}
        }
    }

    fn end_tag(&mut self, tag: TagEnd, range: Range<usize>) -> Result<()> {
        match tag {
            TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough | TagEnd::Link => {
                self.style = self.style_stack.pop().unwrap_or_default();
            }
            TagEnd::Image => self.end_image(),
            TagEnd::Heading(level) => {
                let spans = std::mem::take(&mut self.spans);
                self.push_block(MarkdownBlock::Heading { level: level as usize, spans });
            }
            TagEnd::CodeBlock => {
                let code = concat_spans(&std::mem::take(&mut self.spans));
                self.push_block(MarkdownBlock::Code(code.trim_end().to_owned()));
            }
            TagEnd::TableCell => self.end_cell(range),
            TagEnd::TableRow => self.check_row(range)?,
            TagEnd::Table => {
                let table = self.table.take().unwrap_or_default();
                self.push_block(MarkdownBlock::Table(table));
            }
            TagEnd::BlockQuote(_) => self.quote_depth -= 1,
            TagEnd::List(_) => drop(self.list_stack.pop()),
            TagEnd::Paragraph | TagEnd::Item | TagEnd::HtmlBlock => self.end_paragraph(),
            _ => {}
        }
        Ok(())
    }

    fn push_block(&mut self, block: MarkdownBlock) {
        self.blocks.push(block);
        self.blocks.append(&mut self.pending_pictures);
    }

    fn end_paragraph(&mut self) {
        let spans = std::mem::take(&mut self.spans);
        if spans.iter().all(|span| span.text.trim().is_empty()) {
            return self.blocks.append(&mut self.pending_pictures);
        }
        let block = match self.list_stack.len().checked_sub(1) {
            Some(depth) => MarkdownBlock::Item {
                depth: depth.min(MAX_LIST_DEPTH),
                marker: self.pending_marker.take().unwrap_or(ListMarker::None),
                spans,
            },
            None if self.quote_depth > 0 => MarkdownBlock::Quote(spans),
            None => MarkdownBlock::Paragraph(spans),
        };
        self.push_block(block);
    }

    fn end_cell(&mut self, range: Range<usize>) {
        self.cell_end = self.cell_end.max(range.end);
        let source_text = self.source[range].trim();
        // The asterisks of `=A1*B1*C1` are not emphasis.
        if source_text.starts_with('=') {
            self.spans.clear();
            self.push_text(&source_text.replace("\\|", "|"));
        }
        let mut cell = std::mem::take(&mut self.spans);
        cell.shrink_to_fit();
        if let Some(row) = self.table.as_mut().and_then(|table| table.rows.last_mut()) {
            row.push(cell);
        }
    }

    /// The parser drops the cells that the header has no column for.
    fn check_row(&self, row: Range<usize>) -> Result<()> {
        let dropped_text = self.source.get(self.cell_end..row.end).unwrap_or_default();
        ensure!(
            dropped_text.chars().all(|c| c == '|' || c.is_whitespace()),
            "Line {} has more cells than its table's header. Add a column, or write a | within a cell as \\|.",
            self.source[..row.start].matches('\n').count() + 1
        );
        Ok(())
    }
}

/// Accepts only HTTP, HTTPS and mailto URLs, since other schemes can start a program when clicked.
fn parse_safe_link(destination: &str) -> Option<Arc<str>> {
    let url = reqwest::Url::parse(destination).ok()?;
    ["http", "https", "mailto"].contains(&url.scheme()).then(|| url.as_str().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_blocks(markdown: &str) -> Result<Vec<MarkdownBlock>> {
        parse_markdown(markdown, &|url| (!url.starts_with("http")).then(|| url.into()))
    }

    fn make_spans(text: &str) -> Vec<InlineSpan> {
        vec![InlineSpan { text: text.to_owned(), style: InlineStyle::default() }]
    }

    #[test]
    fn nested_lists_preserve_depth_and_numbering() {
        let make_number_marker = |value| ListMarker::Number { list_id: 1, value };
        let expected = [(0, make_number_marker(3), "a"), (1, ListMarker::Bullet, "b"), (0, make_number_marker(4), "c")];
        let expected = expected.map(|(depth, marker, item_text)| MarkdownBlock::Item {
            depth,
            marker,
            spans: make_spans(item_text),
        });
        assert_eq!(parse_blocks("3. a\n   - b\n4. c").unwrap(), expected);
    }

    #[test]
    fn picture_follows_enclosing_paragraph() {
        let picture = MarkdownBlock::Picture { path: "a.png".into(), description: "The graph".into() };
        assert_eq!(
            parse_blocks("See ![The graph](a.png)here").unwrap(),
            [MarkdownBlock::Paragraph(make_spans("See here")), picture]
        );
    }

    #[test]
    fn tags_and_formulas_are_preserved() {
        let [MarkdownBlock::Table(table)] = &parse_blocks("|a|b|\n|-|-|\n|List<int>|=A1*B1*C1|").unwrap()[..] else {
            panic!()
        };
        assert_eq!(table.rows[1], [make_spans("List<int>"), make_spans("=A1*B1*C1")]);
    }

    #[test]
    fn row_with_extra_cells_is_rejected() {
        assert!(parse_blocks("|a|b|\n|-|-|\n|1|\n|1|2|  |\n").is_ok());
        assert!(
            parse_blocks("|a|b|\n|-|-|\n|1|2|\n|1|2|3|").unwrap_err().to_string().starts_with("Line 4 has more cells")
        );
    }

    #[test]
    fn unsafe_link_scheme_is_removed() {
        assert_eq!(parse_blocks("[x](file:///bin/sh)").unwrap(), [MarkdownBlock::Paragraph(make_spans("x"))]);
    }
}
