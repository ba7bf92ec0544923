//! From a PDF page's placed glyphs to lines, headings and tables.
//!
//! Glyphs join into words, words into fragments, fragments into rows of cells, and rows whose cells line up into a
//! table. The order of drawing is kept, so a page with two columns reads one column after the other. Distances are
//! in font sizes.

use std::ops::Range;

use pdf_extract::{MediaBox, OutputDev, OutputError, Transform};

use super::table;

const WORD_GAP: f64 = 0.13;
const CELL_GAP: f64 = 1.2;
const LIST_GAP: f64 = 3.0;
const MAX_BASELINE_OFFSET: f64 = 0.5;
const MAX_LINE_SPACING: f64 = 1.6;
const MAX_ROW_SPACING: f64 = 3.5;
const MIN_HEADING_SCALE: f64 = 1.18;
/// Text that is taller than this is a column of the page, not a cell.
const MAX_CELL_LINES: usize = 8;
const LIGATURES: [(&str, &str); 5] = [("ﬀ", "ff"), ("ﬁ", "fi"), ("ﬂ", "fl"), ("ﬃ", "ffi"), ("ﬄ", "ffl")];

/// A word, then a run of words, then a cell of one or more lines. `y` grows upwards.
struct TextFragment {
    text: String,
    x: Range<f64>,
    y: f64,
    last_y: f64,
    size: f64,
    /// Whether a space was drawn before it.
    is_after_space: bool,
}

type FragmentRow = Vec<TextFragment>;

#[derive(Default)]
pub struct PageLayout {
    words: Vec<TextFragment>,
    is_after_space: bool,
}

type OutputResult = Result<(), OutputError>;

impl OutputDev for PageLayout {
    fn output_character(
        &mut self,
        transform: &Transform,
        width: f64,
        spacing: f64,
        font_size: f64,
        glyph: &str,
    ) -> OutputResult {
        let length = |x: f64, y: f64| (x * x + y * y).sqrt();
        let horizontal_scale = length(transform.m11, transform.m12);
        let size = (length(transform.m21, transform.m22) * font_size).abs();
        if !(horizontal_scale.is_normal() && size.is_normal()) {
            return Ok(());
        }
        // Measured along the text, so that a rotated page reads like an upright one.
        let (cos, sin) = (transform.m11 / horizontal_scale, transform.m12 / horizontal_scale);
        let (x, y) = (transform.m31 * cos + transform.m32 * sin, transform.m32 * cos - transform.m31 * sin);
        let is_upright = transform.m11 * transform.m22 >= transform.m12 * transform.m21;
        let end = x + (width * font_size + spacing.min(font_size / 2.0)) * horizontal_scale;
        self.add_glyph(glyph, x..end, if is_upright { y } else { -y }, size);
        Ok(())
    }

    fn end_line(&mut self) -> OutputResult {
        Ok(())
    }

    fn begin_page(&mut self, _: u32, _: &MediaBox, _: Option<(f64, f64, f64, f64)>) -> OutputResult {
        Ok(())
    }

    fn end_page(&mut self) -> OutputResult {
        Ok(())
    }

    fn begin_word(&mut self) -> OutputResult {
        Ok(())
    }

    fn end_word(&mut self) -> OutputResult {
        Ok(())
    }
}

impl PageLayout {
    fn add_glyph(&mut self, glyph: &str, x: Range<f64>, y: f64, size: f64) {
        if glyph.chars().all(|c| c.is_whitespace() || c.is_control()) {
            self.is_after_space |= !glyph.is_empty();
            return;
        }
        let glyph = LIGATURES.iter().find(|(ligature, _)| *ligature == glyph).map_or(glyph, |(_, letters)| letters);
        let is_after_space = std::mem::take(&mut self.is_after_space);
        let fragment = TextFragment { text: String::new(), x, y, last_y: y, size, is_after_space };
        match self.words.last_mut() {
            Some(word) if !is_after_space && word.measure_gap_to(&fragment).is_some_and(|gap| gap < WORD_GAP) => {
                word.text += glyph;
                word.x.end = word.x.end.max(fragment.x.end);
            }
            _ => self.words.push(TextFragment { text: glyph.to_owned(), ..fragment }),
        }
    }

    /// Returns the page's paragraphs, headings and tables as Markdown.
    pub fn into_markdown(self) -> String {
        let body_size = compute_median_size(&self.words);
        let rows = into_rows(into_fragments(self.words));
        let mut output = String::new();
        let mut previous_row: Option<&FragmentRow> = None;
        for group in group_rows(&rows) {
            let cells = (group.len() > 1).then(|| align_columns(group)).flatten();
            let first_row = &group[0];
            let is_heading = first_row[0].size > body_size * MIN_HEADING_SCALE && first_row.len() == 1;
            let continues_paragraph =
                previous_row.is_some_and(|row| (0.0..MAX_LINE_SPACING).contains(&measure_vertical_gap(row, first_row)));
            if cells.is_some() || is_heading || !continues_paragraph {
                end_paragraph(&mut output);
            }
            match cells {
                Some(cells) => table::write_table(&mut output, &cells),
                None if is_heading => output += &format!("## {}\n\n", first_row[0].text),
                None => output.extend(group.iter().map(render_line)),
            }
            previous_row = group.last();
        }
        end_paragraph(&mut output);
        output
    }
}

/// Runs of rows that may be a table each; any other row stands alone.
fn group_rows(rows: &[FragmentRow]) -> impl Iterator<Item = &[FragmentRow]> {
    let are_close = |a: &FragmentRow, b: &FragmentRow| (0.0..MAX_ROW_SPACING).contains(&measure_vertical_gap(a, b));
    let is_table_row = |index: usize| match rows.get(index.wrapping_sub(1)..index + 2) {
        // Within a table, a row may fill only its first cell.
        Some([upper_row, row, lower_row]) if row.len() == 1 => [upper_row, lower_row]
            .iter()
            .all(|neighbor| neighbor.get(1).is_some_and(|second| row[0].x.end < second.x.start)),
        _ => rows[index].len() > 1,
    };
    let continues_table = move |index: &usize| {
        is_table_row(index - 1) && is_table_row(*index) && are_close(&rows[index - 1], &rows[*index])
    };
    let mut start = 0;
    let ends = (1..=rows.len()).filter(move |index| *index == rows.len() || !continues_table(index));
    ends.map(move |end| &rows[std::mem::replace(&mut start, end)..end])
}

fn end_paragraph(output: &mut String) {
    if !output.is_empty() && !output.ends_with("\n\n") {
        output.push('\n');
    }
}

fn is_bullet(c: char) -> bool {
    // Symbol fonts put their bullets among the private characters.
    matches!(c, '•' | '◦' | '▪' | '●' | '‣' | '\u{e000}'..='\u{f8ff}')
}

fn is_list_marker(text: &str) -> bool {
    let is_number = |number: &str| !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit());
    text.len() <= 3 && (text.chars().all(is_bullet) || text.strip_suffix(['.', ')']).is_some_and(is_number))
}

fn render_line(row: &FragmentRow) -> String {
    let text = row.iter().map(|cell| cell.text.as_str()).collect::<Vec<_>>().join("  ");
    text.strip_prefix(is_bullet).map_or_else(|| format!("{text}\n"), |item| format!("- {}\n", item.trim_start()))
}

/// Returns the median font size, weighted by text length.
fn compute_median_size(fragments: &[TextFragment]) -> f64 {
    let mut sizes: Vec<_> = fragments.iter().map(|fragment| (fragment.size, fragment.text.len())).collect();
    sizes.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut remaining_bytes = sizes.iter().map(|(_, length)| length).sum::<usize>() / 2;
    let median = sizes
        .into_iter()
        .find(|(_, length)| remaining_bytes.checked_sub(*length).map(|rest| remaining_bytes = rest).is_none());
    median.map_or(0.0, |(size, _)| size)
}

/// Returns the distance from the last line of `upper_row` to the first of `lower_row`, in font sizes.
fn measure_vertical_gap(upper_row: &FragmentRow, lower_row: &FragmentRow) -> f64 {
    let bottom = upper_row.iter().map(|cell| cell.last_y).fold(f64::INFINITY, f64::min);
    let top = lower_row.iter().map(|cell| cell.y).fold(f64::NEG_INFINITY, f64::max);
    (bottom - top) / lower_row[0].size
}

/// Most programs draw space glyphs, so a gap without one separates two cells. TeX emits only gaps.
fn into_fragments(words: Vec<TextFragment>) -> Vec<TextFragment> {
    let unspaced_gaps = words
        .windows(2)
        .filter_map(|pair| Some(pair[0].measure_gap_to(&pair[1])? < CELL_GAP && !pair[1].is_after_space));
    let gaps_are_spaces = unspaced_gaps.map(|unspaced_gaps| if unspaced_gaps { 1 } else { -1 }).sum::<i64>() > 0;
    let mut fragments: Vec<TextFragment> = Vec::new();
    for word in words {
        let is_continuation = |last_fragment: &TextFragment| match last_fragment.measure_gap_to(&word) {
            Some(gap) if is_list_marker(&last_fragment.text) => gap < LIST_GAP,
            Some(gap) => gap < CELL_GAP && (word.is_after_space || gaps_are_spaces),
            None => false,
        };
        match fragments.last_mut() {
            Some(last_fragment) if is_continuation(last_fragment) => last_fragment.append_fragment(word),
            _ => fragments.push(word),
        }
    }
    fragments
}

fn into_rows(fragments: Vec<TextFragment>) -> Vec<FragmentRow> {
    let mut rows: Vec<FragmentRow> = Vec::new();
    for fragment in fragments {
        join_wrapped_first_cell(&mut rows, &fragment);
        match rows.last_mut() {
            Some(row) if is_next_cell(row, &fragment) => row.push(fragment),
            Some(row) if wraps_last_cell(row, &fragment) => {
                if let Some(cell) = row.last_mut() {
                    cell.append_fragment(fragment);
                }
            }
            _ => rows.push(vec![fragment]),
        }
    }
    rows
}

fn is_next_cell(row: &FragmentRow, next_fragment: &TextFragment) -> bool {
    let tolerance = MAX_BASELINE_OFFSET * next_fragment.size;
    let top = row.iter().map(|cell| cell.y).fold(f64::NEG_INFINITY, f64::max) + tolerance + 2.0 * next_fragment.size;
    let bottom = row.iter().map(|cell| cell.last_y).fold(f64::INFINITY, f64::min) - tolerance;
    row.last().is_some_and(|last_fragment| next_fragment.x.start >= last_fragment.x.end - tolerance)
        && (bottom..top).contains(&next_fragment.y)
}

fn wraps_last_cell(row: &FragmentRow, next_fragment: &TextFragment) -> bool {
    let [.., previous_cell, last_fragment] = row.as_slice() else { return false };
    next_fragment.x.start > previous_cell.x.end
        && last_fragment.is_just_above(next_fragment)
        && last_fragment.y - next_fragment.y < MAX_CELL_LINES as f64 * next_fragment.size * 1.3
}

/// A first cell's lines look like rows of their own, until the next cell starts beside them.
fn join_wrapped_first_cell(rows: &mut Vec<FragmentRow>, next_fragment: &TextFragment) {
    let is_left = |row: &&FragmentRow| matches!(row.as_slice(), [line] if line.x.end < next_fragment.x.start);
    let (earlier_rows, lines) =
        rows.split_at(rows.len() - rows.iter().rev().take(MAX_CELL_LINES + 1).take_while(is_left).count());
    let adjacent_count =
        lines.iter().filter(|row| row[0].y < next_fragment.y + MAX_BASELINE_OFFSET * next_fragment.size).count();
    // Under a table's row, lines that sit closer together than rows do are one cell, however the next is aligned.
    let line_count = match (earlier_rows.last(), lines) {
        (Some(upper_row), [first_line, second_line, ..])
            if upper_row.len() > 1
                && adjacent_count > 0
                && measure_vertical_gap(first_line, second_line)
                    < 0.9 * measure_vertical_gap(upper_row, first_line) =>
        {
            lines.len()
        }
        _ => adjacent_count,
    };
    let first_index = rows.len() - line_count;
    if (2..=MAX_CELL_LINES).contains(&line_count)
        && rows[first_index..].windows(2).all(|line_pair| line_pair[0][0].is_just_above(&line_pair[1][0]))
    {
        for line in rows.split_off(first_index + 1).into_iter().flatten() {
            rows[first_index][0].append_fragment(line);
        }
    }
}

impl TextFragment {
    /// None if `next` does not follow on the same line.
    fn measure_gap_to(&self, next_fragment: &Self) -> Option<f64> {
        let em = self.size.max(next_fragment.size);
        Some((next_fragment.x.start - self.x.end) / em)
            .filter(|gap| *gap > -1.0 && (next_fragment.y - self.y).abs() < MAX_BASELINE_OFFSET * em)
    }

    fn is_just_above(&self, next_fragment: &Self) -> bool {
        (MAX_BASELINE_OFFSET..MAX_LINE_SPACING).contains(&((self.last_y - next_fragment.y) / next_fragment.size))
            && next_fragment.x.start < self.x.end
            && self.x.start < next_fragment.x.end
    }

    fn append_fragment(&mut self, next_fragment: Self) {
        self.text.extend([" ", &next_fragment.text]);
        self.x = self.x.start.min(next_fragment.x.start)..self.x.end.max(next_fragment.x.end);
        self.last_y = next_fragment.y;
    }
}

/// Returns the rows' text by column, or `None` if they are not aligned. The rows with the most cells define the
/// columns.
fn align_columns(rows: &[FragmentRow]) -> Option<Vec<Vec<String>>> {
    let column_count = rows.iter().map(Vec::len).max()?;
    let iter_full_rows = || rows.iter().filter(|row| row.len() == column_count);
    let get_column_extent = |column: usize| {
        iter_full_rows().map(|row| row[column].x.clone()).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    };
    let columns: Vec<Range<f64>> = (0..column_count).filter_map(get_column_extent).collect();
    if columns.windows(2).any(|pair| pair[0].end > pair[1].start + rows[0][0].size) {
        return None;
    }
    let assign_cells = |row: &FragmentRow| {
        let mut cells = vec![String::new(); column_count];
        for cell in row {
            let measure_overlap =
                |index: &usize| columns[*index].end.min(cell.x.end) - columns[*index].start.max(cell.x.start);
            let best_column =
                (0..column_count).max_by(|a, b| measure_overlap(a).total_cmp(&measure_overlap(b))).unwrap_or(0);
            cells[best_column] = format!("{} {}", cells[best_column], cell.text);
        }
        cells
    };
    Some(rows.iter().map(assign_cells).collect())
}

#[cfg(test)]
mod tests {
    use super::PageLayout;

    /// Draws each text at (x, y) in a fixed-width font of size 10.
    fn render_texts(texts: &[(&str, f64, f64)]) -> String {
        let mut page = PageLayout::default();
        for (text, x, y) in texts {
            for (index, glyph) in text.chars().enumerate() {
                let start = x + 5.0 * index as f64;
                page.add_glyph(&glyph.to_string(), start..start + 5.0, *y, 10.0);
            }
        }
        page.into_markdown().trim_end().to_owned()
    }

    #[test]
    fn aligned_cells_form_table_with_wrapped_and_empty_cells() {
        let texts = [
            ("dag", 0.0, 100.0),
            ("owner", 100.0, 100.0),
            ("runs", 200.0, 100.0),
            ("daily", 0.0, 85.0),
            ("sales", 0.0, 73.0),
            ("data", 100.0, 85.0),
            ("team", 100.0, 73.0),
            ("31", 210.0, 85.0),
            ("hourly", 0.0, 58.0),
            ("744", 205.0, 58.0),
        ];
        let expected = "| dag | owner | runs |\n|---|---|---|\n| daily sales | data team | 31 |\n| hourly |  | 744 |";
        assert_eq!(render_texts(&texts), expected);
    }

    #[test]
    fn table_continues_through_bottom_aligned_and_sparse_rows() {
        let texts = [
            ("dag", 0.0, 100.0),
            ("runs", 100.0, 100.0),
            ("daily", 0.0, 82.0),
            ("sales", 0.0, 70.0),
            ("31", 100.0, 70.0),
            ("paused", 0.0, 52.0),
            ("hourly", 0.0, 34.0),
            ("744", 100.0, 34.0),
        ];
        let expected = "| dag | runs |\n|---|---|\n| daily sales | 31 |\n| paused |  |\n| hourly | 744 |";
        assert_eq!(render_texts(&texts), expected);
    }

    #[test]
    fn text_columns_are_read_sequentially() {
        let column = |text, x| (0..12).map(move |line| (text, x, 200.0 - 12.0 * f64::from(line)));
        let texts: Vec<_> = column("left", 0.0).chain(column("right", 100.0)).collect();
        assert_eq!(render_texts(&texts), format!("{}\n{}", "left\n".repeat(12), "right\n".repeat(12).trim_end()));
    }

    #[test]
    fn narrow_gap_separates_cells_unless_gaps_are_word_spaces() {
        let row = |y| [("a b", 0.0, y), ("12", 100.0, y), ("ok", 112.0, y)];
        assert_eq!(
            render_texts(&[row(50.0), row(38.0)].concat()),
            "| a b | 12 | ok |\n|---|---|---|\n| a b | 12 | ok |"
        );
        let line = |y| [("so", 0.0, y), ("it", 13.0, y), ("is", 26.0, y)];
        assert_eq!(render_texts(&[line(50.0), line(38.0)].concat()), "so it is\nso it is");
    }

    #[test]
    fn a_list_is_not_a_table() {
        let texts = [("•", 0.0, 50.0), ("ﬁrst", 20.0, 50.0), ("•", 0.0, 38.0), ("second", 20.0, 38.0)];
        assert_eq!(render_texts(&texts), "- first\n- second");
    }
}
