//! Slide layout. Text shrinks until it fits its slide, and content that does not fit at the smallest font size
//! continues on further slides. Lengths are in EMU.

use anyhow::Result;
use unicode_width::UnicodeWidthStr;

use super::blocks::{ComposedTable, InlineSpan, MarkdownBlock, concat_spans};
use super::picture::EmbeddedPicture;

pub const BODY_LEFT: i64 = 609_600;
pub const BODY_TOP: i64 = 1_400_000;
pub const BODY_WIDTH: i64 = 10_972_800;
pub const BODY_HEIGHT: i64 = 5_100_000;
pub const LIST_INDENT: i64 = 400_000;
/// Between shapes.
pub const SHAPE_GAP: i64 = 140_000;
const EMU_PER_POINT: i64 = 12_700;
const FONT_SIZES: [i64; 6] = [24, 20, 18, 16, 14, 12];
const CONTINUED_FONT_SIZE: i64 = 14;
const MAX_TABLE_FONT_SIZE: i64 = 18;
const MIN_PICTURE_HEIGHT: i64 = 2_400_000;
const CELL_PADDING: (i64, i64) = (182_880, 91_440);

#[derive(Default)]
pub struct SlideLayout<'a> {
    pub title: String,
    pub elements: Vec<SlideElement<'a>>,
    pub notes: Vec<String>,
    pub font_size: i64,
}

/// The smallest unit that can move to another slide.
pub enum SlideElement<'a> {
    /// A heading, paragraph, quotation or list item.
    Text(&'a MarkdownBlock, &'a [InlineSpan]),
    CodeLine(&'a str),
    Row(SlideTableRow<'a>),
    Picture(EmbeddedPicture, &'a str),
}

#[derive(Clone)]
pub struct SlideTableRow<'a> {
    pub table: &'a ComposedTable,
    pub index: usize,
    pub widths: std::rc::Rc<[i64]>,
}

/// Starts a slide at each heading of the highest level in use.
pub fn layout_slides(blocks: &[MarkdownBlock]) -> Result<Vec<SlideLayout<'_>>> {
    let get_heading_level =
        |block: &MarkdownBlock| if let MarkdownBlock::Heading { level, .. } = block { Some(*level) } else { None };
    let top_level = blocks.iter().filter_map(get_heading_level).min();
    let mut slides = Vec::new();
    for section in blocks.chunk_by(|_, next_block| top_level.is_none() || get_heading_level(next_block) != top_level) {
        let mut slide = SlideLayout::default();
        for block in section {
            match block {
                MarkdownBlock::Heading { level, spans } if Some(*level) == top_level => {
                    slide.title = concat_spans(spans)
                }
                _ => slide.add_block(block)?,
            }
        }
        slides.extend(slide.fit_to_slides());
    }
    Ok(slides)
}

impl<'a> SlideLayout<'a> {
    fn add_block(&mut self, block: &'a MarkdownBlock) -> Result<()> {
        match block {
            MarkdownBlock::Quote(spans) if !self.notes.is_empty() => self.notes.push(concat_spans(spans)),
            MarkdownBlock::Quote(spans) => match parse_speaker_notes(&concat_spans(spans)) {
                Some(notes) => self.notes.push(notes.to_owned()),
                None => self.elements.push(SlideElement::Text(block, spans)),
            },
            MarkdownBlock::Paragraph(spans)
            | MarkdownBlock::Heading { spans, .. }
            | MarkdownBlock::Item { spans, .. } => self.elements.push(SlideElement::Text(block, spans)),
            MarkdownBlock::Code(code) => self.elements.extend(code.lines().map(SlideElement::CodeLine)),
            MarkdownBlock::Table(table) => {
                let widths = table
                    .compute_column_fractions()
                    .iter()
                    .map(|fraction| (fraction * BODY_WIDTH as f64) as i64)
                    .collect();
                let header = SlideTableRow { table, index: 0, widths };
                self.elements.extend(
                    (0..table.rows.len()).map(|index| SlideElement::Row(SlideTableRow { index, ..header.clone() })),
                );
            }
            MarkdownBlock::Picture { path, description } => {
                self.elements.push(SlideElement::Picture(EmbeddedPicture::load(path)?, description))
            }
            MarkdownBlock::Rule => {}
        }
        Ok(())
    }

    fn fit_to_slides(self) -> Vec<Self> {
        match FONT_SIZES.into_iter().find(|size| measure_total_height(&self.elements, *size) <= BODY_HEIGHT) {
            Some(font_size) => vec![Self { font_size, ..self }],
            None => self.split_overflow(),
        }
    }

    fn split_overflow(mut self) -> Vec<Self> {
        let elements = std::mem::take(&mut self.elements);
        let title = format!("{} (continued)", self.title).trim_start().to_owned();
        let mut slides = Vec::new();
        let mut slide = Self { font_size: CONTINUED_FONT_SIZE, ..self };
        for element in elements {
            slide.elements.push(element);
            if slide.elements.len() == 1 || measure_total_height(&slide.elements, slide.font_size) <= BODY_HEIGHT {
                continue;
            }
            let mut overflow = slide.elements.split_off(slide.elements.len() - 1);
            if let SlideElement::Row(row @ SlideTableRow { index: 1.., .. }) = &overflow[0] {
                // The header is repeated, and never left behind alone.
                slide
                    .elements
                    .pop_if(|last_element| matches!(last_element, SlideElement::Row(SlideTableRow { index: 0, .. })));
                overflow.insert(0, SlideElement::Row(SlideTableRow { index: 0, ..row.clone() }));
            }
            let next_slide =
                Self { title: title.clone(), elements: overflow, notes: Vec::new(), font_size: slide.font_size };
            slides.push(std::mem::replace(&mut slide, next_slide));
        }
        slides.push(slide);
        slides
    }

    /// Whether it has no more than a title and a line or two under that.
    pub fn is_cover(&self) -> bool {
        let is_subtitle = |element: &SlideElement<'_>| matches!(element, SlideElement::Text(MarkdownBlock::Paragraph(_) | MarkdownBlock::Heading { .. }, spans) if concat_spans(spans).width() < 120);
        !self.title.is_empty() && self.elements.len() <= 2 && self.elements.iter().all(is_subtitle)
    }
}

fn parse_speaker_notes(text: &str) -> Option<&str> {
    let (label, notes) = text.split_once(':')?;
    ["notes", "speaker notes"].contains(&label.trim().to_lowercase().as_str()).then(|| notes.trim())
}

/// Returns the runs of `elements` that form one shape each.
pub fn group_into_shapes<'s, 'a>(elements: &'s [SlideElement<'a>]) -> impl Iterator<Item = &'s [SlideElement<'a>]> {
    elements.chunk_by(|a, b| match (a, b) {
        (SlideElement::Row(_), SlideElement::Row(next_row)) => next_row.index > 0,
        (SlideElement::Text(..) | SlideElement::CodeLine(_), SlideElement::Text(..) | SlideElement::CodeLine(_)) => {
            true
        }
        _ => false,
    })
}

/// Returns the height of `elements` and the gaps between their shapes, with every picture at its minimum size.
pub fn measure_total_height(elements: &[SlideElement<'_>], font_size: i64) -> i64 {
    let gap_height = group_into_shapes(elements).count().saturating_sub(1) as i64 * SHAPE_GAP;
    gap_height + elements.iter().map(|element| element.measure_height(font_size)).sum::<i64>()
}

impl SlideElement<'_> {
    /// Returns the size in points. Tables and code are smaller than `slide_font_size`.
    pub fn get_font_size(&self, slide_font_size: i64) -> i64 {
        match self {
            Self::Row(_) | Self::CodeLine(_) => (slide_font_size - 2).min(MAX_TABLE_FONT_SIZE),
            Self::Text(..) | Self::Picture(..) => slide_font_size,
        }
    }

    /// Returns the estimated height in EMU.
    pub fn measure_height(&self, slide_font_size: i64) -> i64 {
        let size = self.get_font_size(slide_font_size);
        match self {
            Self::Text(block, spans) => {
                let indent =
                    if let MarkdownBlock::Item { depth, .. } = block { (*depth as i64 + 1) * LIST_INDENT } else { 0 };
                estimate_text_height(&concat_spans(spans), size, BODY_WIDTH - indent) + size * EMU_PER_POINT * 2 / 5
            }
            Self::CodeLine(line) => estimate_text_height(line, size, BODY_WIDTH * 5 / 6),
            Self::Row(row) => {
                let cells = row.table.rows[row.index].iter().zip(row.widths.iter());
                let heights =
                    cells.map(|(cell, width)| estimate_text_height(&concat_spans(cell), size, width - CELL_PADDING.0));
                heights.max().unwrap_or(0) + CELL_PADDING.1
            }
            Self::Picture(picture, _) => picture.scale_to_fit(BODY_WIDTH, MIN_PICTURE_HEIGHT).1,
        }
    }
}

/// Overestimates: the width of a character is assumed to be 52% of `font_size`.
fn estimate_text_height(text: &str, font_size: i64, width: i64) -> i64 {
    let chars_per_line = (width * 100 / (font_size * EMU_PER_POINT * 52)).max(1) as usize;
    let line_count: usize = text.split('\n').map(|line| line.width().div_ceil(chars_per_line).max(1)).sum();
    line_count as i64 * font_size * EMU_PER_POINT * 122 / 100
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::blocks::parse_markdown;
    use super::*;

    #[test]
    fn each_top_level_heading_starts_a_slide() {
        let blocks = parse_markdown("intro\n## One\n### Sub\ntext\n\n> Notes: say this\n## Two", &|_| None).unwrap();
        let slides = layout_slides(&blocks).unwrap();
        let outline: Vec<_> = slides.iter().map(|s| (s.title.as_str(), s.elements.len(), s.notes.concat())).collect();
        assert_eq!(outline, [("", 1, String::new()), ("One", 2, "say this".to_owned()), ("Two", 0, String::new())]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(4), cases: 40, ..Default::default() })]
        #[test]
        fn every_row_and_item_lands_once_on_a_slide_that_holds_it(items in 0..70usize, rows in 0..70usize) {
            let markdown = format!("# T\n{}\n|a|b|\n|-|-|\n{}", "- item\n".repeat(items), "|1|2|\n".repeat(rows));
            let blocks = parse_markdown(&markdown, &|_| None).unwrap();
            let slides = layout_slides(&blocks).unwrap();
            prop_assert!(slides.iter().all(|slide| measure_total_height(&slide.elements, slide.font_size) <= BODY_HEIGHT));
            let pieces = slides.iter().flat_map(|slide| &slide.elements);
            prop_assert_eq!(pieces.filter(|piece| !matches!(piece, SlideElement::Row(SlideTableRow { index: 0, .. }))).count(), items + rows);
        }
    }
}
