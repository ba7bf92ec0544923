//! Workbooks (Excel's formats and OpenDocument's): a table for each sheet.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::io::Cursor;
use std::path::Path;

use anyhow::{Result, bail};
use calamine::{Data, DataRef, ExcelDateTime, Ods, OdsError, Reader, Sheet, SheetType, SheetVisible, Sheets};
use calamine::{Xls, XlsError, Xlsx, XlsxError};
use jiff::SignedDuration;
use rayon::prelude::*;
use rust_xlsxwriter::utility::row_col_to_cell;

use super::{ExtractError, table};

type InMemoryWorkbook<'a> = Sheets<Cursor<&'a [u8]>>;

/// Returns each sheet as a Markdown heading and table.
pub fn convert_workbook(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path)?;
    let mut workbook = open_workbook(&bytes)?;
    let mut output = String::new();
    for sheet in workbook.sheets_metadata().to_vec() {
        let grid = if sheet.typ == SheetType::WorkSheet {
            read_sheet(&mut workbook, &sheet.name)?
        } else {
            SparseGrid::default()
        };
        grid.write_markdown(&sheet, &mut output);
    }
    Ok(output)
}

/// Detects the format from the content, since exports often have another workbook format's extension.
fn open_workbook(bytes: &[u8]) -> Result<InMemoryWorkbook<'_>> {
    let make_cursor = || Cursor::new(bytes);
    let xlsx_error = match Xlsx::new(make_cursor()) {
        Ok(workbook) => return Ok(Sheets::Xlsx(workbook)),
        Err(xlsx_error) => xlsx_error,
    };
    if let Ok(workbook) = calamine::open_workbook_auto_from_rs(make_cursor()) {
        return Ok(workbook);
    }
    if matches!(xlsx_error, XlsxError::Password)
        || matches!(Xls::new(make_cursor()), Err(XlsError::Password))
        || matches!(Ods::new(make_cursor()), Err(OdsError::Password))
    {
        bail!(ExtractError::Encrypted);
    }
    Err(xlsx_error.into())
}

fn read_sheet(workbook: &mut InMemoryWorkbook<'_>, name: &str) -> Result<SparseGrid> {
    let mut grid = SparseGrid::default();
    if let Sheets::Xlsx(workbook) = workbook {
        read_cells(workbook, name, &mut grid)?;
    } else {
        let range = workbook.worksheet_range(name)?;
        let (top, left) = range.start().unwrap_or_default();
        for (row, column, value) in range.used_cells() {
            grid.add_cell((top + row as u32, left + column as u32), |text| write_value(text, value));
        }
    }
    grid.cells.par_sort_by_key(|cell| (cell.row, cell.column));
    Ok(grid)
}

/// Streams the cells, so that one distant cell does not allocate a dense range.
fn read_cells(workbook: &mut Xlsx<Cursor<&[u8]>>, name: &str, grid: &mut SparseGrid) -> Result<()> {
    let mut cells = workbook.worksheet_cells_reader(name)?;
    let mut uncalculated_formulas = Vec::new();
    let mut is_calculated = false;
    while let Some(cell) = cells.next_cell_with_formula()? {
        let cell_count = grid.cells.len();
        match cell.value {
            DataRef::SharedString(shared_string) => grid.add_cell(cell.pos, |text| write_text(text, shared_string)),
            value => grid.add_cell(cell.pos, |text| write_value(text, &value.into())),
        }
        match cell.formula {
            Some(formula) if grid.cells.len() == cell_count => uncalculated_formulas.push((cell.pos, formula)),
            formula => is_calculated |= formula.is_some(),
        }
    }
    // A program wrote the sheet and no spreadsheet has saved it since, so its formulas are all there is to show.
    for (position, formula) in uncalculated_formulas.into_iter().filter(|_| !is_calculated) {
        grid.add_cell(position, |text| *text += &format!("`={formula}`"));
    }
    Ok(())
}

/// The non-empty cells. Their text shares one buffer, since there may be millions.
#[derive(Default)]
struct SparseGrid {
    text: String,
    cells: Vec<GridCell>,
    columns: BTreeSet<u32>,
}

struct GridCell {
    row: u32,
    column: u32,
    text: std::ops::Range<u32>,
}

impl SparseGrid {
    fn add_cell(&mut self, (row, column): (u32, u32), write_content: impl FnOnce(&mut String)) {
        let start = self.text.len();
        write_content(&mut self.text);
        if self.text.len() > start {
            self.cells.push(GridCell { row, column, text: start as u32..self.text.len() as u32 });
            self.columns.insert(column);
        }
    }

    fn get_cell_text(&self, cell: &GridCell) -> &str {
        &self.text[cell.text.start as usize..cell.text.end as usize]
    }

    /// Empty rows and columns are left out.
    fn write_markdown(&self, sheet: &Sheet, output: &mut String) {
        let hidden_label = if sheet.visible == SheetVisible::Visible { "" } else { "hidden, " };
        *output +=
            &format!("# {} ({hidden_label}{})\n\n", sheet.name, self.format_range().as_deref().unwrap_or("empty"));
        let iter_rows = || self.cells.chunk_by(|a, b| a.row == b.row);
        let title_row_count = self.count_title_rows();
        for row in iter_rows().take(title_row_count) {
            *output += &format!("{}\n\n", self.get_cell_text(&row[0]));
        }
        for (index, row) in iter_rows().skip(title_row_count).enumerate() {
            let mut cells = row.iter().peekable();
            let get_column_text =
                |column: &u32| cells.next_if(|cell| cell.column == *column).map_or("", |c| self.get_cell_text(c));
            table::write_row(output, self.columns.iter().map(get_column_text));
            if index == 0 {
                table::write_separator(output, self.columns.len());
            }
        }
        output.push('\n');
    }

    /// Returns the number of single-cell rows above the header.
    fn count_title_rows(&self) -> usize {
        const MAX_TITLE_ROWS: usize = 8;
        self.cells.chunk_by(|a, b| a.row == b.row).take(MAX_TITLE_ROWS).position(|row| row.len() > 1).unwrap_or(0)
    }

    fn format_range(&self) -> Option<String> {
        let format_address =
            |cell: &GridCell, column: &u32| Some(row_col_to_cell(cell.row, u16::try_from(*column).ok()?));
        let first_address = format_address(self.cells.first()?, self.columns.first()?)?;
        Some(format!("{first_address}:{}", format_address(self.cells.last()?, self.columns.last()?)?))
    }
}

fn write_text(output: &mut String, text: &str) {
    // Text must not come back as a formula when this Markdown is written to a workbook.
    if text.trim_start().starts_with("`=") {
        *output += &text.trim().replace('`', "\\`");
    } else {
        *output += text.trim();
    }
}

fn write_value(output: &mut String, value: &Data) {
    // Writing to a string cannot fail.
    let _ = match value {
        Data::String(text) => return write_text(output, text),
        Data::Float(number) => return write_number(output, *number),
        Data::DateTime(datetime) => return write_datetime(output, datetime),
        Data::DateTimeIso(datetime) => output.write_str(&datetime.trim_end_matches("T00:00:00").replacen('T', " ", 1)),
        Data::DurationIso(text) => match text.parse::<SignedDuration>() {
            Ok(duration) => return write_duration(output, duration.as_secs()),
            Err(_) => output.write_str(text),
        },
        other => write!(output, "{other}"),
    };
}

/// To the fifteen digits that a spreadsheet shows, so that 0.1 + 0.2 reads as 0.3.
fn write_number(output: &mut String, number: f64) {
    let start = output.len();
    let _ = write!(output, "{number}");
    if output.len() - start > 16 && number.fract() != 0.0 {
        output.truncate(start);
        let _ = write!(output, "{}", format!("{number:.14e}").parse().unwrap_or(number));
    }
}

fn write_datetime(output: &mut String, datetime: &ExcelDateTime) {
    const SECONDS_PER_DAY: f64 = 86_400.0;
    if datetime.is_duration() || datetime.as_f64() < 1.0 {
        return write_duration(output, (datetime.as_f64() * SECONDS_PER_DAY).round() as i64);
    }
    let (year, month, day, hour, minute, second, millisecond) = datetime.to_ymd_hms_milli();
    let _ = match (hour, minute, second, millisecond) {
        (0, 0, 0, 0) => write!(output, "{year:04}-{month:02}-{day:02}"),
        (.., 0) => write!(output, "{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}"),
        _ => write!(output, "{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{millisecond:03}"),
    };
}

fn write_duration(output: &mut String, seconds: i64) {
    let (sign, seconds) = (if seconds < 0 { "-" } else { "" }, seconds.unsigned_abs());
    let _ = write!(output, "{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}
