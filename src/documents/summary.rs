//! Column statistics for the large tables in a text, for a model that receives only the start of that text.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use super::value::CellValue;
use crate::text::truncate_first_line;

const MIN_ROWS: usize = 20;
const MAX_TABLES: usize = 4;
const MAX_COLUMNS: usize = 30;
const DELIMITERS: [u8; 3] = *b"\t;,";

type TableCells<'a> = Vec<Cow<'a, str>>;

/// A factual summary of the large tables in a text, computed and not interpreted. None if it has none.
pub fn summarize_tables(text: &str) -> Option<String> {
    let mut summaries = Vec::new();
    let (mut remaining_text, mut line_number) = (text.trim_start_matches('\u{feff}'), 1);
    while !remaining_text.is_empty() {
        let table = parse_markdown_table(remaining_text)
            .or_else(|| DELIMITERS.iter().find_map(|byte| parse_delimited_table(remaining_text, *byte)));
        let byte_length =
            table.as_ref().map_or_else(|| get_first_line(remaining_text).len(), |table| table.byte_length);
        summaries.extend(
            table.filter(|table| table.rows.len() > MIN_ROWS).map(|table| describe_table(&table.rows, line_number)),
        );
        line_number += remaining_text[..byte_length].matches('\n').count();
        remaining_text = &remaining_text[byte_length..];
    }
    if summaries.len() > MAX_TABLES {
        let omitted_count = summaries.split_off(MAX_TABLES).len();
        summaries.push(format!("{omitted_count} more large tables follow."));
    }
    (!summaries.is_empty()).then(|| summaries.join("\n\n"))
}

struct DetectedTable<'a> {
    /// The header first.
    rows: Vec<TableCells<'a>>,
    /// How many bytes of the text it takes.
    byte_length: usize,
}

fn get_first_line(text: &str) -> &str {
    text.split_inclusive('\n').next().unwrap_or_default()
}

/// The table that the text starts with.
fn parse_markdown_table(text: &str) -> Option<DetectedTable<'_>> {
    let mut lines = text.split_inclusive('\n').take_while(|line| line.contains('|'));
    let header = lines.next()?;
    let separator = lines
        .next()
        .filter(|separator| separator.contains('-') && separator.chars().all(|c| "|-: \t\r\n".contains(c)))?;
    let mut table =
        DetectedTable { rows: vec![split_markdown_cells(header)], byte_length: header.len() + separator.len() };
    for line in lines {
        table.rows.push(split_markdown_cells(line));
        table.byte_length += line.len();
    }
    Some(table)
}

fn split_markdown_cells(line: &str) -> TableCells<'_> {
    let line = line.trim();
    let mut previous_char = ' ';
    let is_cell_delimiter = move |c: char| std::mem::replace(&mut previous_char, c) != '\\' && c == '|';
    let cells = line.strip_prefix('|').unwrap_or(line).split_terminator(is_cell_delimiter);
    cells.map(|cell| Cow::Borrowed(cell.trim().trim_matches(['`', '*']))).collect()
}

/// The run of records, all as wide as the first, that the text starts with.
fn parse_delimited_table(text: &str, delimiter: u8) -> Option<DetectedTable<'_>> {
    // In prose a space follows a comma, and an unmatched quotation mark would consume the following lines.
    let header = get_first_line(text);
    let is_unspaced_delimiter = |pair: &[u8]| pair[0] == delimiter && !b" \r\n".contains(&pair[1]);
    if !header.as_bytes().windows(2).any(is_unspaced_delimiter) || header.matches('"').count() % 2 == 1 {
        return None;
    }
    let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).from_reader(text.as_bytes());
    let mut table = DetectedTable { rows: Vec::new(), byte_length: 0 };
    let mut record = csv::StringRecord::new();
    while matches!(reader.read_record(&mut record), Ok(true)) && record.len() > 1 {
        table.rows.push(record.iter().map(|cell| Cow::Owned(cell.trim().to_owned())).collect());
        table.byte_length = reader.position().byte() as usize;
    }
    (table.rows.len() > 1).then_some(table)
}

fn describe_table(rows: &[TableCells<'_>], line_number: usize) -> String {
    let (header, body) = (&rows[0], &rows[1..]);
    let mut output = format!("Table at line {line_number}: {} rows, {} columns.", body.len(), header.len());
    for (index, name) in header.iter().enumerate().take(MAX_COLUMNS) {
        let cells = body.iter().map(|row| row.get(index).map_or("", |cell| cell));
        output += &format!("\n- {}: {}", truncate_first_line(name, 40), describe_column(cells));
    }
    if header.len() > MAX_COLUMNS {
        output += &format!("\n- and {} more columns", header.len() - MAX_COLUMNS);
    }
    output
}

/// The cells of one type in a column. The ends of the range keep their text, to be quoted as written.
#[derive(Default)]
struct ColumnStats<'a> {
    count: usize,
    range: Option<[(f64, &'a str); 2]>,
    distinct_values: HashSet<&'a str>,
}

fn describe_column<'a>(cells: impl Iterator<Item = &'a str>) -> String {
    let mut stats_by_kind: BTreeMap<&str, ColumnStats<'_>> = BTreeMap::new();
    let mut empty_count = 0;
    for text in cells {
        let Some((kind, sort_key)) = classify_cell(text) else {
            empty_count += 1;
            continue;
        };
        let stats = stats_by_kind.entry(kind).or_default();
        stats.count += 1;
        match sort_key.map(|sort_key| (sort_key, text)) {
            None => drop(stats.distinct_values.insert(text)),
            Some(cell) => {
                let [minimum, maximum] = stats.range.get_or_insert([cell; 2]);
                *minimum = if cell.0 < minimum.0 { cell } else { *minimum };
                *maximum = if cell.0 > maximum.0 { cell } else { *maximum };
            }
        }
    }
    let descriptions = stats_by_kind.iter().map(|(kind, stats)| {
        let kind =
            if stats_by_kind.len() > 1 { format!("{kind} in {} cells", stats.count) } else { (*kind).to_owned() };
        match stats.range {
            Some([(_, minimum), (_, maximum)]) => {
                format!("{kind}, {} to {}", truncate_first_line(minimum, 40), truncate_first_line(maximum, 40))
            }
            None => format!("{kind}, {} distinct", stats.distinct_values.len()),
        }
    });
    descriptions.chain([format!("{empty_count} empty")]).collect::<Vec<_>>().join("; ")
}

/// Returns the cell's type and, for an ordered type, its sort key. Returns `None` for an empty cell.
fn classify_cell(text: &str) -> Option<(&'static str, Option<f64>)> {
    let to_seconds = |datetime: jiff::civil::DateTime| Some(datetime.duration_since(Default::default()).as_secs_f64());
    Some(match CellValue::infer_from(text) {
        CellValue::Empty => return None,
        CellValue::Number(number, _) => ("number", Some(number)),
        CellValue::Date(date) => ("date", to_seconds(date.into())),
        CellValue::DateTime(datetime) => ("date and time", to_seconds(datetime)),
        CellValue::Time(time) => ("time", Some(time.duration_since(Default::default()).as_secs_f64())),
        CellValue::Boolean(_) => ("boolean", None),
        CellValue::Text => match text.parse::<jiff::Timestamp>() {
            Ok(datetime) => ("date and time", to_seconds(jiff::tz::Offset::UTC.to_datetime(datetime))),
            Err(_) => ("text", None),
        },
    })
}

#[cfg(test)]
mod tests {
    use super::summarize_tables;

    const EXPECTED_SUMMARY: &str = "25 rows, 4 columns.
- id: number, 1 to 25; 0 empty
- day: date, 2024-03-01 to 2024-03-25; 0 empty
- state: text, 2 distinct; 5 empty
- cost: number in 24 cells, -4.5 to 19.5; text in 1 cells, 1 distinct; 0 empty";

    fn make_table_text(format_row: impl Fn([String; 4]) -> String) -> String {
        let row = |id: i32| {
            let state = ["", "ok", "ok", "failed", "ok"][id as usize % 5].to_owned();
            let cost = if id == 9 { "n/a".to_owned() } else { format!("{}", f64::from(id) - 5.5) };
            [id.to_string(), format!("2024-03-{id:02}"), state, cost]
        };
        [["id", "day", "state", "cost"].map(String::from)]
            .into_iter()
            .chain((1..=25).map(row))
            .map(format_row)
            .collect()
    }

    #[test]
    fn markdown_table_summary_reports_line() {
        let table =
            make_table_text(|row| format!("| {} |\n", row.join(" | "))).replacen('\n', "\n|---|:-:|---|--:|\n", 1);
        let summary = summarize_tables(&format!("The runs, in order:\n\n{table}\nThat is all."));
        assert_eq!(summary.unwrap(), format!("Table at line 3: {EXPECTED_SUMMARY}"));
    }

    #[test]
    fn delimited_text_has_same_summary() {
        for (delimiter, line_ending) in [(",", "\n"), (";", "\r\n"), ("\t", "\n")] {
            let table =
                make_table_text(|row| row.join(delimiter).replace("failed", "\"failed,\nagain\"") + line_ending);
            let summary = summarize_tables(&format!("```csv\n{table}```\n"));
            assert_eq!(summary.unwrap(), format!("Table at line 2: {EXPECTED_SUMMARY}"), "{delimiter:?}");
        }
    }

    #[test]
    fn zoned_timestamps_are_ordered_by_instant() {
        let table = format!("at,n\n2024-01-01T09:00:00+05:00,1\n{}", "2024-01-01T06:00:00Z,1\n".repeat(30));
        assert!(summarize_tables(&table).unwrap().contains("2024-01-01T09:00:00+05:00 to 2024-01-01T06:00:00Z"));
    }

    #[test]
    fn prose_and_small_tables_get_no_summary() {
        assert_eq!(summarize_tables(&"First this, then that.\n".repeat(100)), None);
        assert_eq!(summarize_tables("| a | b |\n|---|---|\n| 1 | 2 |\n"), None);
    }
}
