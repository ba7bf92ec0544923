//! Decodes keys and clicks from plain bytes, xterm's sequences and modifyOtherKeys, and kitty's CSI u.

use ratatui::layout::Position;

use crate::tui::input::InputEvent;

const SHIFT: u32 = 1;
const ALT: u32 = 2;
const CTRL: u32 = 4;
/// Super, hyper and meta, which belong to the desktop.
const DESKTOP_MODIFIERS: u32 = 8 | 16 | 32;
const WHEEL_ROWS: isize = 3;

/// The same keys in the Russian and the US layout, for terminals that do not report the base layout key.
const CYRILLIC_LAYOUT: (&str, &str) = ("йцукенгшщзъфывапролдячсмить", "qwertyuiop]asdfghjklzxcvbnm");

/// Decodes a character that is not part of an escape sequence.
pub fn decode_char(c: char) -> Option<InputEvent> {
    Some(match c {
        '\r' => InputEvent::Enter,
        '\n' => InputEvent::NewLine,
        '\t' => InputEvent::Tab,
        '\x1b' => InputEvent::Esc,
        '\x7f' | '\x08' => InputEvent::Backspace,
        '\0'..='\x1f' => InputEvent::Ctrl(char::from(c as u8 + b'@').to_ascii_lowercase()),
        _ if c.is_control() => return None,
        _ => InputEvent::Char(c),
    })
}

/// Decodes the byte after ESC. Returns `None` for an unbound key, which the caller treats as Esc followed by that key.
pub fn decode_alt_key(byte: u8) -> Option<InputEvent> {
    matches!(byte, b'\r' | b'\x7f' | b'b' | b'd' | b'f' | b'v').then(|| decode_modified_key(byte.into(), None, ALT))?
}

/// Decodes `ESC [ parameters final_byte` or `ESC O final_byte`.
pub fn decode_sequence(parameters: &str, final_byte: u8) -> Option<InputEvent> {
    let (is_mouse, parameters) = parameters.strip_prefix('<').map_or((false, parameters), |rest| (true, rest));
    let get_parameter =
        |field: usize, part: usize| parameters.split(';').nth(field)?.split(':').nth(part)?.parse::<u32>().ok();
    if is_mouse {
        return decode_mouse(get_parameter(0, 0)?, get_parameter(1, 0)?, get_parameter(2, 0)?)
            .filter(|_| final_byte == b'M');
    }
    let is_release = get_parameter(1, 1) == Some(3);
    let modifiers = get_parameter(1, 0).unwrap_or(1).saturating_sub(1);
    let has_word_modifier = modifiers & (ALT | CTRL) != 0;
    Some(match (final_byte, get_parameter(0, 0)) {
        _ if is_release => return None,
        (b'u', Some(code)) => {
            let shifted_code = get_parameter(0, 1).filter(|_| modifiers & SHIFT != 0);
            return decode_modified_key(shifted_code.unwrap_or(code), get_parameter(0, 2), modifiers);
        }
        (b'~', Some(27)) => return decode_modified_key(get_parameter(2, 0)?, None, modifiers),
        (b'A' | b'B', _) if modifiers & (SHIFT | CTRL) != 0 => {
            InputEvent::Wheel(if final_byte == b'A' { -1 } else { 1 })
        }
        (b'A', _) => InputEvent::Up,
        (b'B', _) => InputEvent::Down,
        (b'C', _) if has_word_modifier => InputEvent::WordRight,
        (b'D', _) if has_word_modifier => InputEvent::WordLeft,
        (b'C', _) => InputEvent::Right,
        (b'D', _) => InputEvent::Left,
        (b'H', _) | (b'~', Some(1 | 7)) if has_word_modifier => InputEvent::CtrlHome,
        (b'F', _) | (b'~', Some(4 | 8)) if has_word_modifier => InputEvent::CtrlEnd,
        (b'H', _) | (b'~', Some(1 | 7)) => InputEvent::Home,
        (b'F', _) | (b'~', Some(4 | 8)) => InputEvent::End,
        (b'M', None) => InputEvent::Enter,
        (b'Z', _) => InputEvent::BackTab,
        (b'~', Some(3)) if has_word_modifier => InputEvent::Alt('d'),
        (b'~', Some(3)) => InputEvent::Delete,
        (b'~', Some(5)) => InputEvent::PageUp,
        (b'~', Some(6)) => InputEvent::PageDown,
        _ => return None,
    })
}

/// Decodes an xterm mouse report. `column` and `row` start at 1.
pub fn decode_mouse(button: u32, column: u32, row: u32) -> Option<InputEvent> {
    let to_zero_based = |number: u32| u16::try_from(number.checked_sub(1)?).ok();
    match button & !(4 | 8 | 16) {
        0 => Some(InputEvent::Click(Position::new(to_zero_based(column)?, to_zero_based(row)?))),
        64 => Some(InputEvent::Wheel(-WHEEL_ROWS)),
        65 => Some(InputEvent::Wheel(WHEEL_ROWS)),
        _ => None,
    }
}

/// `base_layout_code` is the key at the same position in the US layout.
fn decode_modified_key(code: u32, base_layout_code: Option<u32>, modifiers: u32) -> Option<InputEvent> {
    const KEYPAD: [InputEvent; 13] = {
        use InputEvent::*;
        [Enter, Char('='), Char(','), Left, Right, Up, Down, PageUp, PageDown, Home, End, Esc, Delete]
    };
    let c = char::from_u32(code).filter(|_| modifiers & DESKTOP_MODIFIERS == 0)?;
    let get_latin_key = || {
        let layout_key =
            CYRILLIC_LAYOUT.0.chars().zip(CYRILLIC_LAYOUT.1.chars()).find(|(key, _)| *key == c).map(|(_, key)| key);
        let fallback_key = base_layout_code.and_then(char::from_u32).or(layout_key).filter(|_| !c.is_ascii());
        fallback_key.unwrap_or(c).to_ascii_lowercase()
    };
    match c {
        '\r' | '\u{e046}' if modifiers & (SHIFT | ALT | CTRL) != 0 => Some(InputEvent::NewLine),
        '\t' if modifiers & SHIFT != 0 => Some(InputEvent::BackTab),
        '\x7f' | '\x08' if modifiers & (ALT | CTRL) != 0 => Some(InputEvent::WordBackspace),
        '\u{e037}'..='\u{e045}' => "0123456789./*-+".chars().nth((code - 0xe037) as usize).map(InputEvent::Char),
        '\u{e046}'..='\u{e050}' | '\u{e052}' => Some(KEYPAD[(code - 0xe046) as usize].clone()),
        '\u{e000}'..='\u{f8ff}' => None,
        _ if c.is_control() => decode_char(c),
        _ if modifiers & CTRL != 0 => match get_latin_key() {
            key @ ('h' | 'i' | 'j' | 'm' | '[') => decode_char(char::from(key as u8 & 0x1f)),
            key => Some(InputEvent::Ctrl(key)),
        },
        _ if modifiers & ALT != 0 => Some(InputEvent::Alt(get_latin_key())),
        _ if modifiers & SHIFT != 0 => Some(InputEvent::Char(c.to_ascii_uppercase())),
        _ => Some(InputEvent::Char(c)),
    }
}
