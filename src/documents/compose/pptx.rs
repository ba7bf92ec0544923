//! Writes PowerPoint presentations from the layout that `slides` computes.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use pulldown_cmark::Alignment;

use super::blocks::{InlineSpan, InlineStyle, ListMarker, MarkdownBlock};
use super::package::{PackageWriter, PartRelationships, escape_xml};
use super::picture::EmbeddedPicture;
use super::slides::{
    self, BODY_HEIGHT, BODY_LEFT, BODY_TOP, BODY_WIDTH, LIST_INDENT, SHAPE_GAP, SlideElement, SlideLayout,
    SlideTableRow,
};

const NAMESPACES: &str = include_str!("templates/slide-namespaces.txt");
const COVER_LAYOUT_PATH: &str = "../slideLayouts/slideLayout1.xml";
const CONTENT_LAYOUT_PATH: &str = "../slideLayouts/slideLayout2.xml";
const NOTES_MASTER_PATH: &str = "../notesMasters/notesMaster1.xml";
const MASTER_TARGETS: [(&str, &str); 1] = [("slideMaster", "../slideMasters/slideMaster1.xml")];
/// PowerPoint takes no slide id below this.
const FIRST_SLIDE_ID: usize = 256;

/// Returns `blocks` as the bytes of a `.pptx` file.
pub fn write_pptx(blocks: &[MarkdownBlock]) -> Result<Vec<u8>> {
    let slides = slides::layout_slides(blocks)?;
    ensure!(!slides.is_empty(), "A presentation needs at least one slide. Start each with a # heading.");
    let mut package = PackageWriter::new("ppt/presentation.xml")?;
    let mut relationships = PartRelationships::from_targets([
        ("slideMaster", "slideMasters/slideMaster1.xml"),
        ("notesMaster", "notesMasters/notesMaster1.xml"),
        ("theme", "theme/theme1.xml"),
    ]);
    let mut slide_ids_xml = String::new();
    for (slide_number, slide) in (1..).zip(&slides) {
        add_slide(&mut package, slide, slide_number)?;
        let relationship_id = relationships.add_target("slide", &format!("slides/slide{slide_number}.xml"));
        slide_ids_xml += &format!(r#"<p:sldId id="{}" r:id="{relationship_id}"/>"#, FIRST_SLIDE_ID + slide_number);
    }
    let presentation =
        format!(include_str!("templates/presentation.xml"), namespaces = NAMESPACES, slides = slide_ids_xml);
    package.add_part("ppt/presentation.xml", "presentationml.presentation.main", &presentation, &relationships)?;
    add_masters_and_themes(&mut package)?;
    package.finish()
}

fn add_masters_and_themes(package: &mut PackageWriter) -> Result<()> {
    let master_targets =
        [("slideLayout", COVER_LAYOUT_PATH), ("slideLayout", CONTENT_LAYOUT_PATH), ("theme", "../theme/theme1.xml")];
    let parts = [
        ("slideMaster", 1, include_str!("templates/slide-master.xml"), PartRelationships::from_targets(master_targets)),
        (
            "slideLayout",
            1,
            include_str!("templates/slide-layout-cover.xml"),
            PartRelationships::from_targets(MASTER_TARGETS),
        ),
        (
            "slideLayout",
            2,
            include_str!("templates/slide-layout-content.xml"),
            PartRelationships::from_targets(MASTER_TARGETS),
        ),
        (
            "notesMaster",
            1,
            include_str!("templates/notes-master.xml"),
            PartRelationships::from_targets([("theme", "../theme/theme2.xml")]),
        ),
    ];
    for (kind, number, xml, relationships) in parts {
        add_part(package, kind, number, &xml.replace("{namespaces}", NAMESPACES), &relationships)?;
    }
    // Each master needs a theme of its own.
    for name in ["ppt/theme/theme1.xml", "ppt/theme/theme2.xml"] {
        package.add_part(name, "theme", include_str!("templates/theme.xml"), &PartRelationships::default())?;
    }
    Ok(())
}

fn add_part(
    package: &mut PackageWriter,
    kind: &str,
    number: usize,
    xml: &str,
    relationships: &PartRelationships,
) -> Result<()> {
    package.add_part(&format!("ppt/{kind}s/{kind}{number}.xml"), &format!("presentationml.{kind}"), xml, relationships)
}

fn add_slide(package: &mut PackageWriter, slide: &SlideLayout<'_>, slide_number: usize) -> Result<()> {
    let is_cover = slide_number == 1 && slide.is_cover();
    let relationships = PartRelationships::from_targets([(
        "slideLayout",
        if is_cover { COVER_LAYOUT_PATH } else { CONTENT_LAYOUT_PATH },
    )]);
    let mut writer = SlideWriter {
        package,
        relationships,
        font_size: slide.font_size,
        shapes: Vec::new(),
        has_body: false,
        list_starts: HashMap::new(),
    };
    if is_cover {
        writer.write_cover(slide);
    } else {
        writer.write_content(slide)?;
    }
    let SlideWriter { mut relationships, shapes, .. } = writer;
    if !slide.notes.is_empty() {
        relationships.add_target("notesSlide", &format!("../notesSlides/notesSlide{slide_number}.xml"));
        let paragraphs: String =
            slide.notes.iter().flat_map(|note| note.split('\n')).map(render_plain_paragraph).collect();
        let xml = format!(include_str!("templates/notes.xml"), namespaces = NAMESPACES, paragraphs = paragraphs);
        let notes_relationships = PartRelationships::from_targets([
            ("notesMaster", NOTES_MASTER_PATH),
            ("slide", &format!("../slides/slide{slide_number}.xml")),
        ]);
        add_part(package, "notesSlide", slide_number, &xml, &notes_relationships)?;
    }
    let xml = format!(include_str!("templates/slide.xml"), namespaces = NAMESPACES, shapes = shapes.concat());
    add_part(package, "slide", slide_number, &xml, &relationships)
}

fn render_plain_paragraph(text: &str) -> String {
    format!("<a:p><a:r><a:t>{}</a:t></a:r></a:p>", escape_xml(text))
}

fn render_bounds(left: i64, top: i64, width: i64, height: i64) -> String {
    format!(r#"<a:off x="{left}" y="{top}"/><a:ext cx="{width}" cy="{height}"/>"#)
}

struct SlideWriter<'a> {
    package: &'a mut PackageWriter,
    relationships: PartRelationships,
    font_size: i64,
    shapes: Vec<String>,
    has_body: bool,
    /// The start number of each list within the current shape.
    list_starts: HashMap<usize, u64>,
}

impl SlideWriter<'_> {
    fn write_cover(&mut self, slide: &SlideLayout<'_>) {
        self.write_text_shape(r#"<p:ph type="ctrTitle"/>"#, "", &render_plain_paragraph(&slide.title));
        if !slide.elements.is_empty() {
            let paragraphs: String = slide.elements.iter().map(|element| self.render_paragraph(element)).collect();
            self.write_text_shape(r#"<p:ph type="subTitle" idx="1"/>"#, "", &paragraphs);
        }
    }

    fn write_content(&mut self, slide: &SlideLayout<'_>) -> Result<()> {
        if !slide.title.is_empty() {
            self.write_text_shape(r#"<p:ph type="title"/>"#, "", &render_plain_paragraph(&slide.title));
        }
        let picture_count =
            slide.elements.iter().filter(|element| matches!(element, SlideElement::Picture(..))).count();
        let extra_picture_height = (BODY_HEIGHT - slides::measure_total_height(&slide.elements, self.font_size)).max(0)
            / picture_count.max(1) as i64;
        let mut top = BODY_TOP;
        for elements in slides::group_into_shapes(&slide.elements) {
            let mut height = slides::measure_total_height(elements, self.font_size);
            match &elements[0] {
                SlideElement::Picture(picture, description) => {
                    height = self.write_picture(picture, description, top, height + extra_picture_height)?
                }
                SlideElement::Row(first_row) => {
                    self.write_table(first_row, elements, &render_bounds(BODY_LEFT, top, BODY_WIDTH, height))
                }
                SlideElement::Text(..) | SlideElement::CodeLine(_) => {
                    // The last shape takes the rest of the slide, which leaves room to type more.
                    let is_last = elements.as_ptr_range().end == slide.elements.as_ptr_range().end;
                    self.write_body(
                        elements,
                        &render_bounds(
                            BODY_LEFT,
                            top,
                            BODY_WIDTH,
                            if is_last { BODY_TOP + BODY_HEIGHT - top } else { height },
                        ),
                    );
                }
            }
            top += height + SHAPE_GAP;
        }
        Ok(())
    }

    fn next_id(&self) -> usize {
        self.shapes.len() + 2
    }

    fn write_body(&mut self, elements: &[SlideElement<'_>], bounds: &str) {
        self.list_starts.clear();
        let placeholder = if std::mem::replace(&mut self.has_body, true) { "" } else { r#"<p:ph idx="1"/>"# };
        let paragraphs: String = elements.iter().map(|element| self.render_paragraph(element)).collect();
        let geometry = format!(r#"<a:xfrm>{bounds}</a:xfrm><a:prstGeom prst="rect"><a:avLst/></a:prstGeom>"#);
        self.write_text_shape(placeholder, &geometry, &paragraphs);
    }

    fn write_text_shape(&mut self, placeholder: &str, geometry: &str, paragraphs: &str) {
        self.shapes.push(format!(
            include_str!("templates/slide-text.xml"),
            id = self.next_id(),
            is_box = u8::from(placeholder.is_empty()),
            placeholder = placeholder,
            geometry = geometry,
            paragraphs = paragraphs
        ));
    }

    fn render_paragraph(&mut self, element: &SlideElement<'_>) -> String {
        let font_size = element.get_font_size(self.font_size);
        let (properties, runs) = match element {
            SlideElement::Text(block, spans) => {
                let (is_bold, is_italic) =
                    (matches!(block, MarkdownBlock::Heading { .. }), matches!(block, MarkdownBlock::Quote(_)));
                (
                    self.render_paragraph_properties(Some(block), font_size * 40),
                    self.render_runs(spans, font_size, &InlineStyle { is_bold, is_italic, ..InlineStyle::default() }),
                )
            }
            SlideElement::CodeLine(line) => {
                let span = InlineSpan {
                    text: (*line).to_owned(),
                    style: InlineStyle { is_code: true, ..InlineStyle::default() },
                };
                (
                    self.render_paragraph_properties(None, 0),
                    self.render_runs(&[span], font_size, &InlineStyle::default()),
                )
            }
            SlideElement::Row(_) | SlideElement::Picture(..) => return String::new(),
        };
        format!("<a:p>{properties}{runs}</a:p>")
    }

    /// `space_before` is in hundredths of a point.
    fn render_paragraph_properties(&mut self, block: Option<&MarkdownBlock>, space_before: i64) -> String {
        let (left, level, marker) = match block {
            Some(MarkdownBlock::Item { depth, marker, .. }) => ((*depth as i64 + 1) * LIST_INDENT, *depth, *marker),
            _ => (0, 0, ListMarker::None),
        };
        let (hanging_indent, bullet) = match marker {
            ListMarker::Bullet => (-LIST_INDENT, r#"<a:buFont typeface="Arial"/><a:buChar char="•"/>"#.to_owned()),
            ListMarker::Number { list_id, value } => {
                let start = self.list_starts.entry(list_id).or_insert(value.clamp(1, 32_767));
                (-LIST_INDENT, format!(r#"<a:buAutoNum type="arabicPeriod" startAt="{start}"/>"#))
            }
            ListMarker::None => (0, "<a:buNone/>".to_owned()),
        };
        // PowerPoint restarts numbering after any other paragraph at the list's level or above.
        if level == 0 && !matches!(marker, ListMarker::Number { .. }) {
            self.list_starts.clear();
        }
        let spacing = format!(r#"<a:spcBef><a:spcPts val="{space_before}"/></a:spcBef>"#);
        format!(r#"<a:pPr marL="{left}" lvl="{level}" indent="{hanging_indent}">{spacing}{bullet}</a:pPr>"#)
    }

    fn render_runs(&mut self, spans: &[InlineSpan], font_size: i64, base_style: &InlineStyle) -> String {
        let mut output = String::new();
        for InlineSpan { text, style } in spans {
            let flags = [
                (style.is_bold || base_style.is_bold, r#" b="1""#),
                (style.is_italic || base_style.is_italic, r#" i="1""#),
                (style.is_strikethrough, r#" strike="sngStrike""#),
            ];
            let flags: String = flags.iter().filter(|(is_enabled, _)| *is_enabled).map(|(_, flag)| *flag).collect();
            let font = format!(r#"<a:latin typeface="{}"/>"#, if style.is_code { "Courier New" } else { "+mn-lt" });
            let link = style.link.as_ref().map(|url| self.relationships.add_target("hyperlink", url));
            let link = link.map(|id| format!(r#"<a:hlinkClick r:id="{id}"/>"#)).unwrap_or_default();
            let render_run = |line| {
                format!(
                    r#"<a:r><a:rPr sz="{font_size}00"{flags}>{font}{link}</a:rPr><a:t>{}</a:t></a:r>"#,
                    escape_xml(line)
                )
            };
            output += &text.split('\n').map(render_run).collect::<Vec<_>>().join("<a:br/>");
        }
        output + &format!(r#"<a:endParaRPr sz="{font_size}00"/>"#)
    }

    fn write_table(&mut self, first_row: &SlideTableRow<'_>, elements: &[SlideElement<'_>], bounds: &str) {
        let grid: String = first_row.widths.iter().map(|width| format!(r#"<a:gridCol w="{width}"/>"#)).collect();
        let mut rows = String::new();
        for element in elements {
            if let SlideElement::Row(row) = element {
                let cells = self.render_cells(row, element.get_font_size(self.font_size));
                rows += &format!(r#"<a:tr h="{}">{cells}</a:tr>"#, element.measure_height(self.font_size));
            }
        }
        let id = self.next_id();
        self.shapes.push(format!(
            include_str!("templates/slide-table.xml"),
            id = id,
            bounds = bounds,
            grid = grid,
            rows = rows
        ));
    }

    fn render_cells(&mut self, row: &SlideTableRow<'_>, font_size: i64) -> String {
        let base_style = InlineStyle { is_bold: row.index == 0, ..InlineStyle::default() };
        let fill =
            if row.index == 0 { r#"<a:solidFill><a:schemeClr val="bg2"/></a:solidFill>"# } else { "<a:noFill/>" };
        let render_cell = |(spans, alignment): (&Vec<InlineSpan>, &Alignment)| {
            let alignment = match alignment {
                Alignment::Right => "r",
                Alignment::Center => "ctr",
                Alignment::Left | Alignment::None => "l",
            };
            let runs = self.render_runs(spans, font_size, &base_style);
            format!(include_str!("templates/slide-cell.xml"), alignment = alignment, runs = runs, fill = fill)
        };
        row.table.rows[row.index].iter().zip(&row.table.alignments).map(render_cell).collect()
    }

    /// Returns the height of the picture in EMU.
    fn write_picture(
        &mut self,
        picture: &EmbeddedPicture,
        description: &str,
        top: i64,
        max_height: i64,
    ) -> Result<i64> {
        let relationship_id =
            self.relationships.add_target("image", &format!("../{}", self.package.add_picture("ppt", picture)?));
        let (width, height) = picture.scale_to_fit(BODY_WIDTH, max_height);
        self.shapes.push(format!(
            include_str!("templates/slide-picture.xml"),
            id = self.next_id(),
            description = escape_xml(description),
            relation = relationship_id,
            bounds = render_bounds(BODY_LEFT + (BODY_WIDTH - width) / 2, top, width, height)
        ));
        Ok(height)
    }
}
