//! Writes Word documents. Blocks use Word's built-in styles, so that its navigation pane and themes apply to them.

use std::collections::HashMap;

use anyhow::Result;
use pulldown_cmark::Alignment;

use super::blocks::{ComposedTable, InlineSpan, ListMarker, MarkdownBlock};
use super::package::{PackageWriter, PartRelationships, escape_xml};
use super::picture::EmbeddedPicture;

/// An A4 page within its margins, in twentieths of a point.
const TEXT_WIDTH_TWIPS: i64 = 9026;
const TEXT_HEIGHT_TWIPS: i64 = 13_000;
const EMU_PER_TWIP: i64 = 635;
const INDENT_TWIPS: usize = 420;
const BULLET_NUMBERING_ID: usize = 1;

/// Returns `blocks` as the bytes of a `.docx` file.
pub fn write_docx(blocks: &[MarkdownBlock]) -> Result<Vec<u8>> {
    let mut writer = DocxWriter {
        package: PackageWriter::new("word/document.xml")?,
        relationships: PartRelationships::from_targets([
            ("styles", "styles.xml"),
            ("numbering", "numbering.xml"),
            ("settings", "settings.xml"),
        ]),
        body: String::new(),
        numbering_xml: String::new(),
        numbering_ids: HashMap::new(),
    };
    for (index, block) in blocks.iter().enumerate() {
        writer.write_block(block, index + 1)?;
    }
    let DocxWriter { mut package, relationships, body, numbering_xml, .. } = writer;
    let bullet_levels = render_list_levels(|depth| ("bullet", ["•", "◦", "▪"][depth % 3].to_owned()));
    let number_levels = render_list_levels(|depth| ("decimal", format!("%{}.", depth + 1)));
    let numbering = format!(
        include_str!("templates/word-numbering.xml"),
        bullets = bullet_levels,
        numbers = number_levels,
        lists = numbering_xml
    );
    let document = format!(include_str!("templates/word-document.xml"), body = body);
    package.add_part("word/document.xml", "wordprocessingml.document.main", &document, &relationships)?;
    let styles = include_str!("templates/word-styles.xml");
    let settings = include_str!("templates/word-settings.xml");
    for (name, xml) in [("styles", styles), ("numbering", &numbering), ("settings", settings)] {
        package.add_part(
            &format!("word/{name}.xml"),
            &format!("wordprocessingml.{name}"),
            xml,
            &PartRelationships::default(),
        )?;
    }
    package.finish()
}

fn render_list_levels(get_level_format: impl Fn(usize) -> (&'static str, String)) -> String {
    let render_level = |depth: usize| {
        let ((format, text), left_indent) = (get_level_format(depth), (depth + 1) * INDENT_TWIPS);
        format!(
            include_str!("templates/word-list-level.xml"),
            depth = depth,
            format = format,
            text = text,
            left = left_indent
        )
    };
    (0..9).map(render_level).collect()
}

fn render_style(name: &str) -> String {
    format!(r#"<w:pStyle w:val="{name}"/>"#)
}

struct DocxWriter {
    package: PackageWriter,
    relationships: PartRelationships,
    body: String,
    numbering_xml: String,
    numbering_ids: HashMap<usize, usize>,
}

impl DocxWriter {
    fn write_block(&mut self, block: &MarkdownBlock, id: usize) -> Result<()> {
        match block {
            MarkdownBlock::Heading { level, spans } => {
                self.write_paragraph(&render_style(&format!("Heading{level}")), spans)
            }
            MarkdownBlock::Paragraph(spans) => self.write_paragraph("", spans),
            MarkdownBlock::Quote(spans) => self.write_paragraph(&render_style("Quote"), spans),
            MarkdownBlock::Item { depth, marker, spans } => {
                let properties = render_style("ListParagraph") + &self.render_list_properties(*depth, *marker);
                self.write_paragraph(&properties, spans);
            }
            MarkdownBlock::Code(code) => self.write_paragraph(
                &render_style("Code"),
                &[InlineSpan { text: code.clone(), style: Default::default() }],
            ),
            MarkdownBlock::Rule => self.write_paragraph(&render_style("Rule"), &[]),
            MarkdownBlock::Table(table) => self.write_table(table),
            MarkdownBlock::Picture { path, description } => {
                self.write_picture(&EmbeddedPicture::load(path)?, description, id)?
            }
        }
        Ok(())
    }

    fn render_list_properties(&mut self, depth: usize, marker: ListMarker) -> String {
        let id = match marker {
            ListMarker::None => return format!(r#"<w:ind w:left="{}"/>"#, (depth + 1) * INDENT_TWIPS),
            ListMarker::Bullet => BULLET_NUMBERING_ID,
            ListMarker::Number { list_id, value } => {
                let id = self.numbering_ids.len() + BULLET_NUMBERING_ID + 1;
                *self.numbering_ids.entry(list_id).or_insert_with(|| {
                    self.numbering_xml +=
                        &format!(include_str!("templates/word-list.xml"), id = id, depth = depth, start = value);
                    id
                })
            }
        };
        format!(r#"<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{id}"/></w:numPr>"#)
    }

    fn write_paragraph(&mut self, properties: &str, spans: &[InlineSpan]) {
        self.body += &format!("<w:p><w:pPr>{properties}</w:pPr>");
        for span in spans {
            let run_xml = render_run(span);
            self.body += &match &span.style.link {
                Some(url) => {
                    format!(
                        r#"<w:hyperlink r:id="{}">{run_xml}</w:hyperlink>"#,
                        self.relationships.add_target("hyperlink", url)
                    )
                }
                None => run_xml,
            };
        }
        self.body += "</w:p>";
    }

    fn write_table(&mut self, table: &ComposedTable) {
        let widths: Vec<_> = table
            .compute_column_fractions()
            .iter()
            .map(|fraction| (fraction * TEXT_WIDTH_TWIPS as f64) as i64)
            .collect();
        let grid: String = widths.iter().map(|width| format!(r#"<w:gridCol w:w="{width}"/>"#)).collect();
        self.body += &format!(include_str!("templates/word-table-start.xml"), grid = grid);
        for (index, row) in table.rows.iter().enumerate() {
            self.body += if index == 0 { "<w:tr><w:trPr><w:tblHeader/></w:trPr>" } else { "<w:tr>" };
            for ((cell, width), alignment) in row.iter().zip(&widths).zip(&table.alignments) {
                let alignment = match alignment {
                    Alignment::Right => r#"<w:jc w:val="right"/>"#,
                    Alignment::Center => r#"<w:jc w:val="center"/>"#,
                    Alignment::Left | Alignment::None => "",
                };
                self.body += &format!(r#"<w:tc><w:tcPr><w:tcW w:w="{width}" w:type="dxa"/></w:tcPr>"#);
                self.write_paragraph(&(render_style("TableText") + alignment), cell);
                self.body += "</w:tc>";
            }
            self.body += "</w:tr>";
        }
        self.body += "</w:tbl>";
        // Without a paragraph between them, Word joins two tables into one.
        self.write_paragraph(&render_style("TableText"), &[]);
    }

    fn write_picture(&mut self, picture: &EmbeddedPicture, description: &str, id: usize) -> Result<()> {
        let relationship_id = self.relationships.add_target("image", &self.package.add_picture("word", picture)?);
        let (width, height) = picture.scale_to_fit(TEXT_WIDTH_TWIPS * EMU_PER_TWIP, TEXT_HEIGHT_TWIPS * EMU_PER_TWIP);
        self.body += &format!(
            include_str!("templates/word-picture.xml"),
            id = id,
            relation = relationship_id,
            description = escape_xml(description),
            width = width,
            height = height
        );
        Ok(())
    }
}

fn render_run(InlineSpan { text, style }: &InlineSpan) -> String {
    const TEXT_START_TAG: &str = r#"<w:t xml:space="preserve">"#;
    let properties = [
        (style.link.is_some(), r#"<w:rStyle w:val="Hyperlink"/>"#),
        (style.is_code && style.link.is_none(), r#"<w:rStyle w:val="InlineCode"/>"#),
        (style.is_bold, "<w:b/>"),
        (style.is_italic, "<w:i/>"),
        (style.is_strikethrough, "<w:strike/>"),
    ];
    let properties: String = properties.iter().filter(|(is_enabled, _)| *is_enabled).map(|(_, xml)| *xml).collect();
    let mut text = escape_xml(text);
    for (character, element) in [('\n', "<w:br/>"), ('\t', "<w:tab/>")] {
        if text.contains(character) {
            text = text.replace(character, &format!("</w:t>{element}{TEXT_START_TAG}")).into();
        }
    }
    format!("<w:r><w:rPr>{properties}</w:rPr>{TEXT_START_TAG}{text}</w:t></w:r>")
}
