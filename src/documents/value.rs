//! Infers the type of a table cell from its text. Only unambiguous forms are typed; the rest is text.

use jiff::civil::{Date, DateTime, Time};

/// A spreadsheet keeps no more, so a longer run of digits is an identifier.
const MAX_DIGITS: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CellValue {
    Empty,
    Number(f64, NumberNotation),
    Date(Date),
    DateTime(DateTime),
    Time(Time),
    Boolean(bool),
    Text,
}

/// How a number was written, so that it can be shown the same way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct NumberNotation {
    pub decimal_places: usize,
    pub is_grouped: bool,
    pub is_percent: bool,
    pub currency: Option<char>,
}

impl CellValue {
    /// Infers the value of the cell `text`, ignoring surrounding whitespace.
    pub fn infer_from(text: &str) -> Self {
        match text.trim() {
            "" => Self::Empty,
            "true" | "True" | "TRUE" => Self::Boolean(true),
            "false" | "False" | "FALSE" => Self::Boolean(false),
            text => parse_number(text).or_else(|| parse_datetime(text)).unwrap_or(Self::Text),
        }
    }
}

fn parse_number(text: &str) -> Option<CellValue> {
    let unsigned_text = text.strip_prefix(['-', '−']).unwrap_or(text);
    let currency = unsigned_text.chars().next().filter(|symbol| "$€£¥".contains(*symbol));
    let amount = &unsigned_text[currency.map_or(0, char::len_utf8)..];
    let digits = amount.strip_suffix('%').filter(|_| currency.is_none()).unwrap_or(amount);
    let (integer_part, fraction) =
        digits.split_once('.').map_or((digits, None), |(integer_part, rest)| (integer_part, Some(rest)));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_grouped = integer_part.contains(',');
    let is_group = |(index, part): (usize, &str)| {
        is_digits(part) && (!is_grouped || part.len() == 3 || index == 0 && part.len() < 3)
    };
    let has_leading_zero = integer_part.len() > 1 && integer_part.starts_with('0');
    if !integer_part.split(',').enumerate().all(is_group) || has_leading_zero || !fraction.is_none_or(is_digits) {
        return None;
    }
    if integer_part.bytes().filter(u8::is_ascii_digit).count() > MAX_DIGITS {
        return None;
    }
    let notation = NumberNotation {
        decimal_places: fraction.map_or(0, str::len),
        is_grouped,
        is_percent: digits != amount,
        currency,
    };
    let magnitude: f64 = match notation {
        NumberNotation { is_grouped: false, is_percent: false, .. } => digits.parse().ok()?,
        _ => format!("{}e{}", digits.replace(',', ""), if notation.is_percent { -2 } else { 0 }).parse().ok()?,
    };
    Some(CellValue::Number(if unsigned_text.len() < text.len() { -magnitude } else { magnitude }, notation))
}

/// Parses ISO 8601 without a time zone, since a spreadsheet cannot store one.
fn parse_datetime(text: &str) -> Option<CellValue> {
    let is_time = |part: &str| {
        part.as_bytes().get(2) == Some(&b':') && part.bytes().all(|byte| byte.is_ascii_digit() || b":.".contains(&byte))
    };
    if is_time(text) {
        // Two fields alone could be minutes and seconds, or a score.
        return text.parse().ok().filter(|_| text.len() >= 8).map(CellValue::Time);
    }
    match text.as_bytes() {
        [_, _, _, _, b'-', _, _, b'-', _, _] => text.parse().ok().map(CellValue::Date),
        [_, _, _, _, b'-', _, _, b'-', _, _, b' ' | b'T', ..] if is_time(&text[11..]) => {
            text.parse().ok().map(CellValue::DateTime)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse_as_number(text: &str) -> Option<f64> {
        if let CellValue::Number(number, _) = CellValue::infer_from(text) { Some(number) } else { None }
    }

    #[test]
    fn common_number_notations_are_parsed() {
        let cases = [("0", 0.0), ("-3.50", -3.5), ("1,234,567.5", 1_234_567.5), ("7.1%", 0.071), ("-$1,200", -1200.0)];
        for (text, expected) in cases {
            assert_eq!(parse_as_number(text), Some(expected), "{text}");
        }
    }

    #[test]
    fn identifiers_and_ambiguous_forms_stay_text() {
        let cases = "01234 +4930123 1234567890123456 12E3 1,5 1.2.3 1. NaN inf 01/02/2024 2024-02-30 10:30 =1+1 \
            2024-01-01T10:00:00Z 2024-01-01T10:00+02:00 $5% - 0,123";
        for text in cases.split(' ') {
            assert_eq!(CellValue::infer_from(text), CellValue::Text, "{text}");
        }
    }

    #[test]
    fn iso_dates_and_times_are_typed() {
        let date = jiff::civil::date(2024, 2, 29);
        assert_eq!(CellValue::infer_from("2024-02-29"), CellValue::Date(date));
        assert_eq!(CellValue::infer_from("2024-02-29 13:05"), CellValue::DateTime(date.at(13, 5, 0, 0)));
        assert_eq!(CellValue::infer_from("13:05:09"), CellValue::Time(jiff::civil::time(13, 5, 9, 0)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(4), ..Default::default() })]
        #[test]
        fn a_printed_number_reads_back_the_same(number in -1e14..1e14f64) {
            prop_assert_eq!(parse_as_number(&number.to_string()), Some(number));
        }
    }
}
