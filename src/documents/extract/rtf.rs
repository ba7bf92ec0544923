//! Rich Text Format: paragraphs, headings, lists and tables.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use encoding_rs::{Encoding, WINDOWS_1252};

use super::table;

pub const SIGNATURE: &[u8] = b"{\\rtf";

/// Groups that hold no body text, besides those that `\*` marks.
const SKIPPED_GROUPS: &str = "fonttbl colortbl stylesheet info pict objdata fldinst nonshppict deleted nonesttables \
    header headerl headerr headerf footer footerl footerr footerf";
const SPECIAL_CHARACTERS: [(&str, char); 10] = [
    ("tab", '\t'),
    ("line", '\n'),
    ("nestcell", '\n'),
    ("emdash", '—'),
    ("endash", '–'),
    ("bullet", '•'),
    ("lquote", '‘'),
    ("rquote", '’'),
    ("ldblquote", '“'),
    ("rdblquote", '”'),
];
/// A font's `\fcharset`, the document's `\ansicpg`, and the encoding that both name.
const ENCODINGS: [(i32, i32, &str); 14] = [
    (77, 10000, "macintosh"),
    (128, 932, "shift_jis"),
    (129, 949, "euc-kr"),
    (134, 936, "gbk"),
    (136, 950, "big5"),
    (161, 1253, "windows-1253"),
    (162, 1254, "windows-1254"),
    (163, 1258, "windows-1258"),
    (177, 1255, "windows-1255"),
    (178, 1256, "windows-1256"),
    (186, 1257, "windows-1257"),
    (204, 1251, "windows-1251"),
    (222, 874, "windows-874"),
    (238, 1250, "windows-1250"),
];

/// Returns the document as Markdown. Fails if the signature is missing or a group is not closed.
pub fn convert_rtf(bytes: &[u8]) -> Result<String> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_start();
    ensure!(bytes.starts_with(SIGNATURE), "the RTF signature is missing");
    let mut parser = RtfParser { remaining_input: bytes, ..RtfParser::default() };
    while let Some(byte) = parser.read_byte() {
        match byte {
            b'{' | b'}' => parser.handle_brace(byte),
            b'\\' => parser.parse_control_word(),
            b'\r' | b'\n' | 0 => {}
            _ => parser.push_byte(byte),
        }
    }
    ensure!(parser.group_stack.is_empty(), "unexpected end of file in an RTF group");
    parser.flush_bytes();
    parser.is_in_table = false;
    parser.end_paragraph();
    Ok(parser.output)
}

/// What a group inherits and its end restores.
#[derive(Clone, Copy, Default)]
struct RtfGroupState {
    is_skipped: bool,
    is_list_marker: bool,
    font: i32,
    /// How many characters follow each `\u` for readers that lack Unicode.
    fallback_length: Option<usize>,
}

#[derive(Default)]
struct RtfParser<'a> {
    remaining_input: &'a [u8],
    group: RtfGroupState,
    group_stack: Vec<RtfGroupState>,
    encoding: Option<&'static Encoding>,
    font_encodings: HashMap<i32, &'static Encoding>,
    /// Text not yet decoded, since one character may take several bytes.
    pending_bytes: Vec<u8>,
    fallback_remaining: usize,
    /// UTF-16, since `\u` gives the halves of a pair one by one.
    text: Vec<u16>,
    marker: String,
    heading_level: Option<usize>,
    list_level: usize,
    is_in_table: bool,
    row: Vec<String>,
    rows: Vec<Vec<String>>,
    output: String,
}

impl<'a> RtfParser<'a> {
    fn read_byte(&mut self) -> Option<u8> {
        self.remaining_input.split_off_first().copied()
    }

    fn read_up_to(&mut self, length: usize) -> &'a str {
        let (head, remaining_input) = self.remaining_input.split_at(length.min(self.remaining_input.len()));
        self.remaining_input = remaining_input;
        str::from_utf8(head).unwrap_or_default()
    }

    fn read_while(&mut self, predicate: impl Fn(&u8) -> bool) -> &'a str {
        self.read_up_to(self.remaining_input.iter().take_while(|byte| predicate(byte)).count())
    }

    fn handle_brace(&mut self, brace: u8) {
        self.flush_bytes();
        self.fallback_remaining = 0;
        match brace {
            b'{' => self.group_stack.push(self.group),
            _ => self.group = self.group_stack.pop().unwrap_or_default(),
        }
    }

    fn parse_control_word(&mut self) {
        let word = self.read_while(u8::is_ascii_alphabetic);
        if word.is_empty() {
            return self.parse_control_symbol();
        }
        let digits_offset = usize::from(self.remaining_input.starts_with(b"-"));
        let digit_count = self.remaining_input[digits_offset..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let number = self.read_up_to(if digit_count == 0 { 0 } else { digits_offset + digit_count }).parse().ok();
        self.remaining_input = self.remaining_input.strip_prefix(b" ").unwrap_or(self.remaining_input);
        self.flush_bytes();
        self.apply_state_word(word, number);
        if !self.group.is_skipped {
            self.apply_content_word(word, number.unwrap_or(0));
        }
    }

    fn parse_control_symbol(&mut self) {
        match self.read_byte() {
            Some(b'\'') => {
                if let Ok(byte) = u8::from_str_radix(self.read_up_to(2), 16) {
                    self.push_byte(byte);
                }
            }
            Some(b'*') => self.group.is_skipped = true,
            Some(b'~') => self.push_byte(b' '),
            Some(b'_') => self.push_byte(b'-'),
            Some(byte @ (b'\\' | b'{' | b'}')) => self.push_byte(byte),
            Some(b'\n' | b'\r') if !self.group.is_skipped => {
                self.flush_bytes();
                self.end_paragraph();
            }
            _ => {}
        }
    }

    /// Applies the control words that take effect even in a skipped group.
    fn apply_state_word(&mut self, word: &str, number: Option<i32>) {
        let encoding = |(_, _, label): &(i32, i32, &str)| Encoding::for_label(label.as_bytes());
        let value = number.unwrap_or(0);
        match word {
            "ansicpg" => {
                self.encoding = ENCODINGS.iter().find(|encoding_entry| encoding_entry.1 == value).and_then(encoding)
            }
            "fcharset" => {
                let font_encoding =
                    ENCODINGS.iter().find(|encoding_entry| encoding_entry.0 == value).and_then(encoding);
                self.font_encodings.extend(font_encoding.map(|encoding| (self.group.font, encoding)));
            }
            "f" => self.group.font = value,
            "uc" => self.group.fallback_length = value.try_into().ok(),
            "bin" => drop(self.read_up_to(value.try_into().unwrap_or(0))),
            "listtext" | "pntext" => self.group.is_list_marker = true,
            _ if word.len() > 3 && number != Some(0) => {
                self.group.is_skipped |= SKIPPED_GROUPS.split(' ').any(|s| s == word)
            }
            _ => {}
        }
    }

    fn apply_content_word(&mut self, word: &str, number: i32) {
        match word {
            "u" => {
                // A negative number stands for the upper half of the range.
                self.push_text(&[number as u16]);
                self.fallback_remaining = self.group.fallback_length.unwrap_or(1);
            }
            "par" | "sect" | "page" => self.end_paragraph(),
            "pard" if !self.group.is_list_marker => {
                (self.heading_level, self.list_level, self.is_in_table) = (None, 0, false)
            }
            "outlinelevel" => {
                self.heading_level = usize::try_from(number + 1).ok().filter(|level| (1..=6).contains(level))
            }
            "ilvl" => self.list_level = number.clamp(0, 8) as usize,
            "intbl" => self.is_in_table = true,
            "cell" => {
                let text = self.take_text();
                self.row.push(text);
            }
            "row" => self.rows.push(std::mem::take(&mut self.row)),
            _ => {
                if let Some((_, character)) = SPECIAL_CHARACTERS.iter().find(|(name, _)| *name == word) {
                    self.push_text(character.encode_utf16(&mut [0; 2]));
                }
            }
        }
    }

    fn push_byte(&mut self, byte: u8) {
        if self.fallback_remaining > 0 {
            self.fallback_remaining -= 1;
        } else if !self.group.is_skipped {
            self.pending_bytes.push(byte);
        }
    }

    fn flush_bytes(&mut self) {
        if self.pending_bytes.is_empty() {
            return;
        }
        let encoding = self.font_encodings.get(&self.group.font).copied().or(self.encoding).unwrap_or(WINDOWS_1252);
        let units: Vec<u16> = encoding.decode_without_bom_handling(&self.pending_bytes).0.encode_utf16().collect();
        self.pending_bytes.clear();
        self.push_text(&units);
    }

    fn push_text(&mut self, units: &[u16]) {
        if self.group.is_list_marker {
            self.marker += &String::from_utf16_lossy(units);
        } else {
            self.text.extend(units);
        }
    }

    fn take_text(&mut self) -> String {
        let text = String::from_utf16_lossy(&std::mem::take(&mut self.text));
        let indent = "   ".repeat(self.list_level);
        match std::mem::take(&mut self.marker).trim() {
            "" => text,
            marker if marker.ends_with(['.', ')']) || self.heading_level.is_some() => {
                format!("{indent}{marker} {text}")
            }
            _ => format!("{indent}- {text}"),
        }
    }

    fn end_paragraph(&mut self) {
        if self.is_in_table {
            return self.text.push(b'\n'.into());
        }
        table::write_table(&mut self.output, &std::mem::take(&mut self.rows));
        let text = self.take_text();
        if !text.trim().is_empty() {
            let heading_prefix = self.heading_level.map(|level| "#".repeat(level) + " ").unwrap_or_default();
            self.output += &format!("{heading_prefix}{}\n\n", text.trim_end());
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::convert_rtf;

    fn convert_to_text(rtf: &str) -> String {
        convert_rtf(rtf.as_bytes()).unwrap().trim_end().to_owned()
    }

    #[test]
    fn text_is_decoded_by_code_page_font_and_unicode_escape() {
        let rtf =
            r"{\rtf1\ansicpg1251{\fonttbl{\f1\fcharset128 Gothic;}}\'c4\'e0 {\f1\'93\'fa} \u233?t\u-10179?\u-8704?}";
        assert_eq!(convert_to_text(rtf), "Да 日 ét😀");
    }

    #[test]
    fn headings_lists_and_tables_are_preserved() {
        let rtf = r"{\rtf1{\*\generator x}\pard\outlinelevel0 Title\par\pard{\listtext\pard\bullet\tab}one\par
\pard\intbl a\cell b\cell\row\intbl 1\par 2\cell 3\cell\row\pard end}";
        assert_eq!(convert_to_text(rtf), "# Title\n\n- one\n\n| a | b |\n|---|---|\n| 1<br>2 | 3 |\n\nend");
    }

    #[test]
    fn truncated_file_is_rejected() {
        assert!(convert_rtf(br"{\rtf1 half of{\b it").is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(4), ..Default::default() })]
        #[test]
        fn plain_words_survive_any_grouping(words in prop::collection::vec(("[a-z]{1,8}", 0..4usize), 1..20)) {
            let nest = |(word, depth): &(String, usize)| format!("{}{word}{}", r"{\b ".repeat(*depth), "}".repeat(*depth));
            let body: String = words.iter().map(nest).collect();
            let expected: String = words.iter().map(|(word, _)| word.as_str()).collect();
            prop_assert_eq!(convert_to_text(&format!(r"{{\rtf1 {body}}}")), expected);
        }
    }
}
