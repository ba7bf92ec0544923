//! OpenDocument text and slides. Its spreadsheets are read with the other workbooks.

use std::collections::HashSet;

use anyhow::{Context, Result};

use super::xml::{XmlElement, XmlNode};
use super::{PackageReader, table};

/// Deleted text, and what a page repeats around its content.
const SKIPPED_ELEMENTS: [&str; 4] = ["tracked-changes", "note-citation", "page-thumbnail", "forms"];
const MAX_REPEATS: usize = 200;

/// Returns the body of `content.xml` as Markdown.
pub fn convert_opendocument(package: &mut PackageReader) -> Result<String> {
    let content = package.read_xml("content.xml")?;
    let shared_styles = package.read_xml("styles.xml").unwrap_or_default();
    let list_styles = [content.find_all("list-style"), shared_styles.find_all("list-style")].concat();
    let mut renderer = OpenDocumentRenderer {
        numbered_levels: list_styles.into_iter().flat_map(iter_numbered_levels).collect(),
        slide_count: 0,
    };
    Ok(renderer.render_blocks(content.find_first("body").context("it has no body")?))
}

fn iter_numbered_levels(style: &XmlElement) -> impl Iterator<Item = (&str, usize)> {
    let levels = style.iter_elements().filter(|level| level.name == "list-level-style-number");
    levels.filter_map(|level| style.get_attribute("name").zip(parse_number_attribute(level, "level")))
}

fn parse_number_attribute(element: &XmlElement, attribute: &str) -> Option<usize> {
    element.get_attribute(attribute)?.parse().ok()
}

struct OpenDocumentRenderer<'a> {
    /// The `(list style, level)` pairs whose items are numbered.
    numbered_levels: HashSet<(&'a str, usize)>,
    slide_count: usize,
}

impl OpenDocumentRenderer<'_> {
    fn render_blocks(&mut self, parent: &XmlElement) -> String {
        let blocks = parent.iter_elements().map(|element| self.render_block(element));
        blocks.filter(|block| !block.trim().is_empty()).collect::<Vec<_>>().join("\n\n")
    }

    fn render_block(&mut self, element: &XmlElement) -> String {
        match element.name.as_str() {
            name if SKIPPED_ELEMENTS.contains(&name) => String::new(),
            "p" => self.render_inline(element).trim_end().to_owned(),
            "h" => render_heading(
                parse_number_attribute(element, "outline-level").unwrap_or(1),
                &self.render_inline(element),
            ),
            "frame" if element.get_attribute("class") == Some("title") => {
                render_heading(2, &self.render_blocks(element))
            }
            "list" => self.render_list(element, "", 1).trim_end().to_owned(),
            "table" => self.render_table(element),
            "page" => {
                self.slide_count += 1;
                let heading = format!("# Slide {}\n\n", self.slide_count);
                (heading + &self.render_blocks(element)).trim_end().to_owned()
            }
            "notes" => match self.render_blocks(element) {
                notes if notes.is_empty() => notes,
                notes => format!("> **Notes:**\n> {}", notes.replace("\n\n", "\n").replace('\n', "\n> ")),
            },
            "desc" | "title" => format!("[Image: {}]", self.render_inline(element)),
            _ => self.render_blocks(element),
        }
    }

    fn render_inline(&mut self, parent: &XmlElement) -> String {
        let mut output = String::new();
        for node in &parent.children {
            match node {
                // Line ends in the XML are only its layout.
                XmlNode::Text(text) => output += &text.replace('\n', " "),
                XmlNode::Element(element) => output += &self.render_span(element),
            }
        }
        output
    }

    fn render_span(&mut self, element: &XmlElement) -> String {
        match element.name.as_str() {
            "s" => " ".repeat(parse_number_attribute(element, "c").unwrap_or(1).min(MAX_REPEATS)),
            "tab" => "\t".to_owned(),
            "line-break" => "\n".to_owned(),
            "a" => match element.get_attribute("href").filter(|href| !href.starts_with('#')) {
                Some(href) => format!("[{}]({href})", self.render_inline(element)),
                None => self.render_inline(element),
            },
            "note" => format!(" [Note: {}]", self.render_blocks(element)),
            "annotation" => format!("[Comment: {}] ", self.render_blocks(element)),
            "frame" | "custom-shape" | "g" => self.render_blocks(element),
            _ => self.render_inline(element),
        }
    }

    fn render_list(&mut self, list: &XmlElement, outer_style: &str, level: usize) -> String {
        let style = list.get_attribute("style-name").unwrap_or(outer_style);
        let is_numbered = self.numbered_levels.iter().any(|numbered_level| *numbered_level == (style, level));
        let indent = "   ".repeat(level - 1);
        let mut output = String::new();
        for (index, item) in list.iter_elements().enumerate() {
            let mut marker = if is_numbered { format!("{}. ", index + 1) } else { "- ".to_owned() };
            for part in item.iter_elements() {
                match part.name.as_str() {
                    "list" => output += &self.render_list(part, style, level + 1),
                    // Numbered chapters are lists too.
                    "h" => output += &format!("{}\n\n", self.render_block(part)),
                    _ => {
                        let text = self.render_block(part);
                        if !text.is_empty() {
                            output += &format!("{indent}{marker}{text}\n");
                            marker = " ".repeat(marker.len());
                        }
                    }
                }
            }
        }
        output
    }

    fn render_table(&mut self, element: &XmlElement) -> String {
        let get_repeat_count = |part, attribute| parse_number_attribute(part, attribute).unwrap_or(1).min(MAX_REPEATS);
        let mut rows = Vec::new();
        for row in element.find_all("table-row") {
            let cells = row
                .iter_elements()
                .map(|cell| vec![self.render_blocks(cell); get_repeat_count(cell, "number-columns-repeated")]);
            rows.extend(vec![cells.flatten().collect(); get_repeat_count(row, "number-rows-repeated")]);
        }
        let mut output = String::new();
        table::write_table(&mut output, &rows);
        output.trim_end().to_owned()
    }
}

fn render_heading(level: usize, text: &str) -> String {
    let words: Vec<_> = text.split_whitespace().collect();
    if words.is_empty() { String::new() } else { format!("{} {}", "#".repeat(level.clamp(1, 6)), words.join(" ")) }
}
