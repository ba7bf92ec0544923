//! Lays out plain text: tables, indentation and file labels.

use std::path::Path;

use unicode_width::UnicodeWidthStr;

use super::truncate::{MAX_ITEM_BYTES, truncate_end};

/// Renders `rows` as aligned columns under `headings`, omitting empty columns.
pub fn render_table(headings: &[&str], rows: &[Vec<String>]) -> String {
    const MAX_PADDED_WIDTH: usize = 48;
    let format_cell = |text: &str| truncate_end(text, MAX_ITEM_BYTES).replace(['\n', '\t'], " ");
    let non_empty_columns = (0..headings.len()).filter(|column| rows.iter().any(|row| !row[*column].is_empty()));
    let width = |column: usize| rows.iter().map(|row| row[column].width()).chain([headings[column].len()]).max();
    let columns: Vec<_> =
        non_empty_columns.map(|column| (column, width(column).unwrap_or(0).min(MAX_PADDED_WIDTH))).collect();
    let heading_row = headings.iter().map(|heading| heading.to_uppercase()).collect();
    let format_row = |row: &Vec<String>| {
        let cells = columns.iter().map(|&(column, width)| {
            let text = if row[column].is_empty() { "-".to_owned() } else { format_cell(&row[column]) };
            let padding = " ".repeat(width.saturating_sub(text.width()) + 2);
            text + &padding
        });
        cells.collect::<String>().trim_end().to_owned()
    };
    [&heading_row].into_iter().chain(rows).map(format_row).collect::<Vec<_>>().join("\n")
}

/// Indents each line by two spaces.
pub fn indent_lines(text: &str) -> String {
    text.lines().map(|line| format!("  {line}")).collect::<Vec<_>>().join("\n")
}

/// Returns the last component of `path`, or all of it if it has no file name.
pub fn format_file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn table_aligns_by_display_width_and_omits_empty_columns() {
        let rows = [["日本", "", "x"], ["a", "", ""]].map(|row| row.map(String::from).to_vec());
        assert_eq!(render_table(&["id", "tag", "note"], &rows), "ID    NOTE\n日本  x\na     -");
    }
}
