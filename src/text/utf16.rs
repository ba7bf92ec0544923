//! Decodes UTF-16 text within a command's output, which may lack a byte order mark and be mixed with UTF-8.

use std::borrow::Cow;

/// How many consecutive Latin-1 code units identify UTF-16. The output of `find -print0` has only lone NULs.
const MIN_LATIN_UNITS: usize = 6;
/// How many consecutive other code units a run may have.
const MAX_OTHER_UNITS: usize = 32;

/// `bytes` with each run of UTF-16 converted to UTF-8.
pub fn decode_utf16_runs(bytes: &[u8]) -> Cow<'_, [u8]> {
    if !bytes.contains(&0) {
        return Cow::Borrowed(bytes);
    }
    let (mut decoded, mut index) = (Vec::with_capacity(bytes.len()), 0);
    while index < bytes.len() {
        // Big-endian text without a mark reads as little-endian from its second byte.
        let (start, decode_unit): (_, fn([u8; 2]) -> u16) = match bytes[index..] {
            [0xFF, 0xFE, ..] => (index + 2, u16::from_le_bytes),
            [0xFE, 0xFF, ..] => (index + 2, u16::from_be_bytes),
            _ => (index, u16::from_le_bytes),
        };
        let units = || bytes[start..].as_chunks().0.iter().map(|pair| decode_unit(*pair));
        let starts_run = start > index || units().take(MIN_LATIN_UNITS).take_while(is_latin).count() == MIN_LATIN_UNITS;
        let unit_count = if starts_run { count_run_units(units()) } else { 0 };
        if unit_count == 0 {
            decoded.push(bytes[index]);
            index += 1;
        } else {
            decoded.extend(String::from_utf16_lossy(&units().take(unit_count).collect::<Vec<_>>()).bytes());
            index = start + 2 * unit_count;
        }
    }
    Cow::Owned(decoded)
}

/// A run ends with its last Latin-1 code unit.
fn count_run_units(units: impl Iterator<Item = u16>) -> usize {
    let mut unit_count = 0;
    for (index, unit) in units.enumerate() {
        if is_latin(&unit) {
            unit_count = index + 1;
        } else if index - unit_count >= MAX_OTHER_UNITS || unit.to_le_bytes()[0] == 0 && unit < 0x8000 && unit != 0x3000
        {
            // The second case is a Latin-1 unit at the other alignment, where another run starts.
            break;
        }
    }
    unit_count
}

fn is_latin(unit: &u16) -> bool {
    (0x09..=0xFF).contains(unit)
}
