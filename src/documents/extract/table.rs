//! Markdown tables, with no padding.

/// Appends `rows` as a table whose first row is the header. Short rows are padded with empty cells.
pub fn write_table(output: &mut String, rows: &[Vec<String>]) {
    let column_count = rows.iter().map(Vec::len).max().unwrap_or(0);
    if column_count == 0 {
        return;
    }
    for (index, row) in rows.iter().enumerate() {
        write_row(output, (0..column_count).map(|column| row.get(column).map_or("", String::as_str)));
        if index == 0 {
            write_separator(output, column_count);
        }
    }
    output.push('\n');
}

/// Appends one row, escaping pipes and line breaks in `cells`.
pub fn write_row<'a>(output: &mut String, cells: impl IntoIterator<Item = &'a str>) {
    for cell in cells {
        output.push_str("| ");
        write_cell(output, cell.trim());
        output.push(' ');
    }
    output.push_str("|\n");
}

/// Appends the separator line that follows the header.
pub fn write_separator(output: &mut String, column_count: usize) {
    output.push_str(&"|---".repeat(column_count));
    output.push_str("|\n");
}

fn write_cell(output: &mut String, text: &str) {
    if memchr::memchr3(b'|', b'\n', b'\r', text.as_bytes()).is_none() {
        return output.push_str(text);
    }
    let lines: Vec<_> = text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty()).collect();
    output.push_str(&lines.join("<br>").replace('|', "\\|"));
}

#[cfg(test)]
mod tests {
    #[test]
    fn pipes_and_newlines_are_escaped() {
        let mut output = String::new();
        super::write_table(&mut output, &[vec!["a|b".into(), "c".into()], vec!["one\r\n\r\ntwo".into()]]);
        assert_eq!(output, "| a\\|b | c |\n|---|---|\n| one<br>two |  |\n\n");
    }
}
