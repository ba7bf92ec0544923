//! Finds the cells of a credential column in CSV, TSV and the tables that database clients print.

use std::ops::Range;

use super::Syntax;
use super::names::{NameClass, classify_name};
use super::values::{is_credential_literal, is_word_sequence};

const DELIMITERS: [u8; 4] = *b",|\t;";
const MAX_HEADER_BYTES: usize = 2048;

struct Header {
    delimiter: u8,
    /// The class of each column that holds credentials.
    classes: Vec<Option<NameClass>>,
}

pub(super) fn find_credential_cells(text: &[u8], spans: &mut Vec<Range<usize>>) {
    let (mut header, mut line_start) = (None::<Header>, 0);
    for line_end in memchr::memchr_iter(b'\n', text).chain([text.len()]) {
        let line = text[line_start..line_end].trim_ascii_end();
        let is_rule = !line.is_empty() && line.iter().all(|byte| b"-=+|: ".contains(byte));
        let row = header.as_ref().map(|header| (header, split_cells(line, header.delimiter)));
        match row.filter(|(header, cells)| cells.len() == header.classes.len()) {
            _ if is_rule => {}
            Some((header, cells)) => {
                let cells = cells
                    .into_iter()
                    .enumerate()
                    .filter(|(index, cell)| header.is_credential(*index, &line[cell.clone()]));
                spans.extend(cells.map(|(_, cell)| line_start + cell.start..line_start + cell.end));
            }
            None => header = Header::parse(line),
        }
        line_start = line_end + 1;
    }
}

impl Header {
    fn parse(line: &[u8]) -> Option<Self> {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let is_header_byte = |byte: &u8| byte.is_ascii_alphanumeric() || b"_- \",|\t;".contains(byte);
        if line.len() > MAX_HEADER_BYTES || !line.iter().all(is_header_byte) {
            return None;
        }
        let delimiter = DELIMITERS.into_iter().find(|delimiter| line.contains(delimiter))?;
        // An argument list is indented, has a space after each comma, or ends in one.
        let is_code = line.first()?.is_ascii_whitespace()
            || line.ends_with(&[delimiter])
            || line.windows(2).any(|pair| pair == [delimiter, b' ']);
        if is_code && delimiter != b'|' {
            return None;
        }
        let classify_cell = |cell: Range<usize>| {
            let name = str::from_utf8(&line[cell]).ok().filter(|name| name.split(' ').count() <= 3)?;
            classify_name(name).filter(|class| *class >= NameClass::Token)
        };
        let classes: Vec<_> = split_cells(line, delimiter).into_iter().map(classify_cell).collect();
        classes.iter().any(Option::is_some).then_some(Self { delimiter, classes })
    }

    fn is_credential(&self, column_index: usize, cell: &[u8]) -> bool {
        let Some(class) = self.classes[column_index] else { return false };
        let value = String::from_utf8_lossy(cell);
        // A table with `|` may be documentation, whose cells are words.
        let is_description = self.delimiter == b'|' && (is_word_sequence(&value) || value.contains(' '));
        !is_description && is_credential_literal(class, &value, Syntax::Unknown)
    }
}

/// The range of each cell in `line`, without its padding and quotes.
fn split_cells(line: &[u8], delimiter: u8) -> Vec<Range<usize>> {
    let (mut cells, mut cell_start, mut is_quoted) = (Vec::new(), 0, false);
    let mut is_delimiter = |byte: &u8| {
        is_quoted ^= *byte == b'"' && delimiter != b'|';
        *byte == delimiter && !is_quoted
    };
    for cell in line.split(&mut is_delimiter) {
        let start = cell_start + cell.len() - cell.trim_ascii_start().len();
        let content = cell.trim_ascii();
        let quote_length = usize::from(content.len() >= 2 && content.starts_with(b"\"") && content.ends_with(b"\""));
        cells.push(start + quote_length..start + content.len() - quote_length);
        cell_start += cell.len() + 1;
    }
    cells
}
