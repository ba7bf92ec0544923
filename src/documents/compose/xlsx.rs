//! Excel workbooks: a sheet for each table, with typed cells.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use jiff::civil::{DateTime, date};
use pulldown_cmark::Alignment;
use rust_xlsxwriter::utility::row_col_to_cell;
use rust_xlsxwriter::{Format, FormatAlign, FormatBorder, Image, Workbook, Worksheet};
use unicode_width::UnicodeWidthStr;

use super::blocks::{ComposedTable, InlineSpan, ListMarker, MarkdownBlock, concat_spans};
use super::picture::EmbeddedPicture;
use crate::documents::value::{CellValue, NumberNotation};

const MAX_SHEET_NAME_UTF16_UNITS: usize = 31;
const MAX_ROWS: usize = 1_048_576;
const MAX_COLUMNS: usize = 16_384;
const MAX_COLUMN_WIDTH: usize = 60;
const MAX_PICTURE_SIDE_EMU: i64 = 5_400_000;
const EMU_PER_PIXEL: i64 = 9525;
const EMU_PER_ROW: i64 = 20 * EMU_PER_PIXEL;

/// Returns `blocks` as the bytes of an `.xlsx` file. Fails if they contain no table.
pub fn write_xlsx(blocks: &[MarkdownBlock]) -> Result<Vec<u8>> {
    ensure!(
        blocks.iter().any(|block| matches!(block, MarkdownBlock::Table(_))),
        "A workbook needs a Markdown table: a header row such as | a | b |, then |---|---|, then the rows."
    );
    let mut workbook = Workbook::new();
    let mut sheet_names = SheetNames::default();
    let mut notes = NotesSheet::default();
    let mut heading = None;
    for block in blocks {
        match block {
            MarkdownBlock::Heading { spans, .. } => {
                heading = Some(concat_spans(spans));
                notes.heading.clone_from(&heading);
            }
            MarkdownBlock::Table(table) => {
                let name = sheet_names.allocate_name(heading.as_deref());
                let sheet = workbook.add_worksheet().set_name(&name)?;
                write_table(sheet, table).with_context(|| format!("cannot write the sheet {name:?}"))?;
            }
            MarkdownBlock::Picture { path, description } => notes.add_picture(path, description)?,
            MarkdownBlock::Paragraph(spans) | MarkdownBlock::Quote(spans) => notes.add_text(&concat_spans(spans))?,
            MarkdownBlock::Item { depth, marker, spans } => {
                notes.add_text(&(format_item_prefix(*depth, *marker) + &concat_spans(spans)))?
            }
            MarkdownBlock::Code(code) => notes.add_text(code)?,
            MarkdownBlock::Rule => {}
        }
    }
    if notes.next_row > 0 {
        notes.sheet.set_name(sheet_names.allocate_name(Some("Notes")))?.set_column_width(0, 82)?;
        workbook.push_worksheet(notes.sheet);
    }
    Ok(workbook.save_to_buffer()?)
}

fn format_item_prefix(depth: usize, marker: ListMarker) -> String {
    "    ".repeat(depth)
        + &match marker {
            ListMarker::Bullet => "• ".to_owned(),
            ListMarker::Number { value, .. } => format!("{value}. "),
            ListMarker::None => "   ".to_owned(),
        }
}

/// The names in use, in lower case, as Excel compares them.
#[derive(Default)]
struct SheetNames(HashSet<String>);

impl SheetNames {
    fn allocate_name(&mut self, heading: Option<&str>) -> String {
        let is_forbidden = |c: char| c.is_control() || c.is_whitespace() || "[]:*?/\\".contains(c);
        let words: Vec<_> = heading.unwrap_or_default().split(is_forbidden).filter(|word| !word.is_empty()).collect();
        let requested_name = words.join(" ");
        let fallback = format!("Sheet{}", self.0.len() + 1);
        let make_candidate = |attempt: usize| {
            let suffix = if attempt == 1 { String::new() } else { format!(" {attempt}") };
            let mut remaining_units = MAX_SHEET_NAME_UTF16_UNITS - suffix.len();
            let try_reserve = |c: &char| {
                remaining_units.checked_sub(c.len_utf16()).map(|remainder| remaining_units = remainder).is_some()
            };
            let truncated_name: String = requested_name.chars().take_while(try_reserve).collect();
            Some(truncated_name.trim_matches(['\'', ' ']))
                .filter(|truncated_name| !truncated_name.is_empty())
                .unwrap_or(&fallback)
                .to_owned()
                + &suffix
        };
        // Excel reserves the name "History".
        let try_claim = |name: &String| !name.eq_ignore_ascii_case("history") && self.0.insert(name.to_lowercase());
        (1..).map(make_candidate).find(try_claim).unwrap_or_default()
    }
}

/// The last sheet. It holds all content other than tables, so that the table sheets stay machine-readable.
#[derive(Default)]
struct NotesSheet {
    sheet: Worksheet,
    next_row: u32,
    /// Written only once something follows it here.
    heading: Option<String>,
}

impl NotesSheet {
    fn reserve_rows(&mut self, row_count: u32) -> Result<u32> {
        if let Some(heading) = self.heading.take() {
            self.sheet.write_string_with_format(self.next_row, 0, heading, &Format::new().set_bold())?;
            self.next_row += 1;
        }
        self.next_row += row_count;
        Ok(self.next_row - row_count)
    }

    fn add_text(&mut self, text: &str) -> Result<()> {
        let row = self.reserve_rows(1)?;
        self.sheet.write_string_with_format(row, 0, text, &Format::new().set_text_wrap())?;
        Ok(())
    }

    fn add_picture(&mut self, path: &Path, description: &str) -> Result<()> {
        let picture = EmbeddedPicture::load(path)?;
        let (width, height) = picture.scale_to_fit(MAX_PICTURE_SIDE_EMU, MAX_PICTURE_SIDE_EMU);
        let to_pixels = |emu: i64| (emu / EMU_PER_PIXEL).max(1) as u32;
        let image =
            Image::new_from_buffer(&picture.bytes)?.set_scale_to_size(to_pixels(width), to_pixels(height), true);
        let row = self.reserve_rows((height / EMU_PER_ROW) as u32 + 2)?;
        self.sheet.insert_image(row, 0, &image.set_alt_text(description))?;
        Ok(())
    }
}

fn write_table(sheet: &mut Worksheet, table: &ComposedTable) -> Result<()> {
    let (row_count, column_count) = (table.rows.len(), table.alignments.len());
    ensure!(
        row_count <= MAX_ROWS && column_count <= MAX_COLUMNS,
        "Excel holds {MAX_ROWS} rows of {MAX_COLUMNS} columns. Split the table"
    );
    // With no cached result, a formula is calculated on opening instead of reading as 0.
    sheet.set_formula_result_default("");
    let mut writer = CellWriter { sheet, formats: HashMap::new() };
    let mut widths = vec![0; column_count];
    for (row, cells) in (0..).zip(&table.rows) {
        for ((column, cell), alignment) in (0..).zip(cells).zip(&table.alignments) {
            let width = writer.write_cell(row, column, cell, *alignment);
            let width = width.with_context(|| format!("cannot write cell {}", row_col_to_cell(row, column)))?;
            widths[usize::from(column)] = width.max(widths[usize::from(column)]);
        }
    }
    for (column, width) in (0..).zip(widths) {
        sheet.set_column_width(column, (width + 2).clamp(8, MAX_COLUMN_WIDTH) as f64)?;
    }
    // Printed, all of a row stays on one page.
    sheet.set_print_fit_to_pages(1, 0).set_freeze_panes(1, 0)?.autofilter(
        0,
        0,
        row_count as u32 - 1,
        column_count as u16 - 1,
    )?;
    Ok(())
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct CellFormatKey {
    number_format: NumberFormat,
    is_header: bool,
    is_bold: bool,
    is_italic: bool,
    is_wrapped: bool,
    alignment: Option<FormatAlign>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
enum NumberFormat {
    #[default]
    General,
    Number(NumberNotation),
    Pattern(&'static str),
}

struct CellWriter<'a> {
    sheet: &'a mut Worksheet,
    formats: HashMap<CellFormatKey, Format>,
}

impl CellWriter<'_> {
    /// Returns the cell's preferred width in characters.
    fn write_cell(&mut self, row: u32, column: u16, spans: &[InlineSpan], alignment: Alignment) -> Result<usize> {
        let Some(first_span) = spans.first() else { return Ok(0) };
        let text = concat_spans(spans);
        let is_code = spans.iter().all(|span| span.style.is_code);
        let is_formula = is_code && text.len() > 1 && text.starts_with('=');
        let value = if is_code || row == 0 { CellValue::Text } else { CellValue::infer_from(&text) };
        let number = as_number(value);
        let format_key = CellFormatKey {
            number_format: match number {
                Some((_, number_format)) => number_format,
                // Formatted as text, it stays text even after someone edits the cell.
                None if !is_formula && text.starts_with(['=', '+', '-', '@', '0']) => NumberFormat::Pattern("@"),
                None => NumberFormat::General,
            },
            is_header: row == 0,
            is_bold: spans.iter().all(|span| span.style.is_bold),
            is_italic: spans.iter().all(|span| span.style.is_italic),
            is_wrapped: text.contains('\n') || text.len() > MAX_COLUMN_WIDTH,
            alignment: convert_alignment(alignment),
        };
        let format = self.formats.entry(format_key).or_insert_with(|| format_key.to_format());
        match (number, value, &first_span.style.link) {
            (Some((number, _)), ..) => self.sheet.write_number_with_format(row, column, number, format)?,
            (_, CellValue::Boolean(boolean), _) => {
                self.sheet.write_boolean_with_format(row, column, boolean, format)?
            }
            _ if is_formula => self.sheet.write_formula_with_format(row, column, text.as_str(), format)?,
            (.., Some(url)) if self.sheet.write_url_with_text(row, column, &**url, &text).is_ok() => self.sheet,
            _ => self.sheet.write_string_with_format(row, column, &text, format)?,
        };
        let width = text.lines().map(UnicodeWidthStr::width).max().unwrap_or(0);
        Ok(match value {
            _ if is_formula => 10,
            CellValue::DateTime(_) => 19,
            // The header shares its cell with the filter's button.
            _ => width + if row == 0 { 2 } else { 0 },
        })
    }
}

fn convert_alignment(alignment: Alignment) -> Option<FormatAlign> {
    match alignment {
        Alignment::Center => Some(FormatAlign::Center),
        Alignment::Right => Some(FormatAlign::Right),
        Alignment::Left | Alignment::None => None,
    }
}

/// Dates are numbers too: days since the end of 1899. Programs disagree on those before March 1900.
fn as_number(value: CellValue) -> Option<(f64, NumberFormat)> {
    const SECONDS_PER_DAY: f64 = 86_400.0;
    let to_serial_days = |datetime: DateTime, pattern| {
        let day_count = datetime.duration_since(date(1899, 12, 30).into()).as_secs_f64() / SECONDS_PER_DAY;
        (datetime.date() >= date(1900, 3, 1)).then_some((day_count, NumberFormat::Pattern(pattern)))
    };
    match value {
        CellValue::Number(number, notation) => Some((number, NumberFormat::Number(notation))),
        CellValue::Date(date_value) => to_serial_days(date_value.into(), "yyyy-mm-dd"),
        CellValue::DateTime(datetime) => to_serial_days(datetime, "yyyy-mm-dd hh:mm:ss"),
        CellValue::Time(time) => Some((
            time.duration_since(Default::default()).as_secs_f64() / SECONDS_PER_DAY,
            NumberFormat::Pattern("hh:mm:ss"),
        )),
        CellValue::Empty | CellValue::Boolean(_) | CellValue::Text => None,
    }
}

impl CellFormatKey {
    fn to_format(self) -> Format {
        let mut format = match self.number_format {
            NumberFormat::General => Format::new(),
            NumberFormat::Number(notation) => Format::new().set_num_format(build_number_pattern(notation)),
            NumberFormat::Pattern(pattern) => Format::new().set_num_format(pattern),
        };
        if self.is_header {
            format = format.set_background_color(0x00DD_E6F2).set_border_bottom(FormatBorder::Thin);
        }
        if self.is_header || self.is_bold {
            format = format.set_bold();
        }
        if self.is_italic {
            format = format.set_italic();
        }
        if self.is_wrapped {
            format = format.set_text_wrap();
        }
        self.alignment.into_iter().fold(format, Format::set_align)
    }
}

fn build_number_pattern(NumberNotation { decimal_places, is_grouped, is_percent, currency }: NumberNotation) -> String {
    let currency = currency.map(|symbol| format!("\"{symbol}\"")).unwrap_or_default();
    let fraction = if decimal_places == 0 { String::new() } else { format!(".{}", "0".repeat(decimal_places.min(30))) };
    format!("{currency}{}{fraction}{}", if is_grouped { "#,##0" } else { "0" }, if is_percent { "%" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::SheetNames;

    #[test]
    fn sheet_names_are_valid_and_unique() {
        let long_heading = "Runs by day, owner and final state";
        let headings = [
            None,
            Some("P/L: [2024]"),
            Some("p l 2024"),
            Some(long_heading),
            Some(long_heading),
            Some("History"),
            Some("'*'"),
        ];
        let mut sheet_names = SheetNames::default();
        let expected = [
            "Sheet1",
            "P L 2024",
            "p l 2024 2",
            "Runs by day, owner and final st",
            "Runs by day, owner and final 2",
            "History 2",
            "Sheet7",
        ];
        assert_eq!(headings.map(|heading| sheet_names.allocate_name(heading)), expected);
    }
}
