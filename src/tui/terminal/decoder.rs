//! Decodes the terminal's bytes into input events, independent of read boundaries. The caller supplies the time.
//!
//! No library is used, because `termina` rejects the modifyOtherKeys sequences that some terminals send.

use std::time::{Duration, Instant};

use super::burst::PasteDetector;
use super::keys;
use crate::text::sanitize_text;
use crate::tui::input::InputEvent;

const ESC: u8 = 0x1b;
/// How long to wait after ESC for the rest of a sequence, which a slow connection may delay.
const ESCAPE_TIMEOUT: Duration = Duration::from_millis(100);
/// The timeout for any other incomplete sequence, such as a paste without its terminator.
const SEQUENCE_TIMEOUT: Duration = Duration::from_secs(2);
const PASTE_END: &[u8] = b"\x1b[201~";

/// A status report from the terminal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TerminalReport {
    Background([u8; 3]),
    Focus(bool),
}

#[derive(Default)]
pub struct InputDecoder {
    buffer: Vec<u8>,
    last_read_time: Option<Instant>,
    /// During a bracketed paste, the length of the prefix of `buffer` that is known not to contain `PASTE_END`.
    paste_search_offset: Option<usize>,
    paste_detector: PasteDetector,
    inputs: Vec<InputEvent>,
    reports: Vec<TerminalReport>,
}

impl InputDecoder {
    /// Decodes `bytes`, and buffers any incomplete sequence at their end.
    pub fn feed(&mut self, bytes: &[u8], now: Instant) {
        // A terminal sends Alt and a letter together, so a letter that comes later is the user's next key.
        if self.paste_search_offset.is_none()
            && self.buffer == [ESC]
            && bytes.first().is_some_and(u8::is_ascii_lowercase)
        {
            self.flush_incomplete();
        }
        let mut buffer = std::mem::take(&mut self.buffer);
        buffer.extend_from_slice(bytes);
        let mut offset = 0;
        while let Some(length) = self.decode_next(&buffer[offset..], now) {
            offset += length;
        }
        self.buffer = if offset == 0 { buffer } else { buffer[offset..].to_vec() };
        self.last_read_time = Some(now);
    }

    /// Returns when buffered input times out, if there is any.
    pub fn next_deadline(&self) -> Option<Instant> {
        [self.get_buffer_deadline(), self.paste_detector.next_deadline()].into_iter().flatten().min()
    }

    fn get_buffer_deadline(&self) -> Option<Instant> {
        let timeout = match self.buffer.as_slice() {
            _ if self.paste_search_offset.is_some() => SEQUENCE_TIMEOUT,
            [] => return None,
            [ESC] | [ESC, _] => ESCAPE_TIMEOUT,
            _ => SEQUENCE_TIMEOUT,
        };
        Some(self.last_read_time? + timeout)
    }

    /// Returns the decoded events, after flushing buffered input that has timed out by `now`.
    pub fn take_events(&mut self, now: Instant) -> (Vec<InputEvent>, Vec<TerminalReport>) {
        if self.paste_detector.next_deadline().is_some_and(|deadline| deadline <= now) {
            self.paste_detector.flush(&mut self.inputs);
        }
        if self.get_buffer_deadline().is_some_and(|deadline| deadline <= now) {
            self.flush_incomplete();
        }
        (std::mem::take(&mut self.inputs), std::mem::take(&mut self.reports))
    }

    fn flush_incomplete(&mut self) {
        let buffer = std::mem::take(&mut self.buffer);
        if self.paste_search_offset.take().is_some() {
            self.emit_input(Some(decode_paste(&buffer)));
        } else if buffer == [ESC] {
            self.emit_input(Some(InputEvent::Esc));
        }
    }

    fn emit_input(&mut self, input: Option<InputEvent>) {
        self.paste_detector.flush(&mut self.inputs);
        self.inputs.extend(input);
    }

    /// Decodes the first sequence or text in `bytes` and returns its length, or `None` if it is incomplete.
    fn decode_next(&mut self, bytes: &[u8], now: Instant) -> Option<usize> {
        if let Some(search_offset) = self.paste_search_offset {
            self.paste_search_offset = Some(bytes.len().saturating_sub(PASTE_END.len()));
            let end = search_offset + memchr::memmem::find(&bytes[search_offset..], PASTE_END)?;
            self.paste_search_offset = None;
            self.emit_input(Some(decode_paste(&bytes[..end])));
            return Some(end + PASTE_END.len());
        }
        let is_text = |byte: &u8| !byte.is_ascii_control() || matches!(byte, b'\r' | b'\n' | b'\t');
        let (input, length) = match *bytes {
            [] | [ESC] | [ESC, b'O' | b']'] => return None,
            [ESC, b'[', b'M', button, x, y, ..] => {
                let [button, x, y] = [button, x, y].map(|byte| u32::from(byte.saturating_sub(32)));
                (keys::decode_mouse(button, x, y), 6)
            }
            [ESC, b'[', b'M', ..] => return None,
            [ESC, b'[', ..] => return self.decode_csi(&bytes[2..]).map(|length| length + 2),
            [ESC, b']', b'0'..=b'9', ..] => return self.decode_osc(&bytes[2..]).map(|length| length + 2),
            [ESC, b'O', final_byte @ b'A'..=b'Z', ..] => (keys::decode_sequence("", final_byte), 3),
            [ESC, next, ..] => keys::decode_alt_key(next).map_or((Some(InputEvent::Esc), 1), |input| (Some(input), 2)),
            [first, ..] if !is_text(&first) => (keys::decode_char(first.into()), 1),
            _ => {
                let text_length = bytes.iter().position(|byte| !is_text(byte)).unwrap_or(bytes.len());
                return match std::str::from_utf8(&bytes[..text_length]) {
                    Err(error) if error.valid_up_to() == 0 => {
                        error.error_len().or((text_length < bytes.len()).then_some(text_length))
                    }
                    _ => {
                        let text = bytes[..text_length].utf8_chunks().next()?.valid();
                        self.paste_detector.push(text, now, &mut self.inputs);
                        Some(text.len())
                    }
                };
            }
        };
        self.emit_input(input);
        Some(length)
    }

    fn decode_csi(&mut self, bytes: &[u8]) -> Option<usize> {
        let end = bytes.iter().position(|byte| !(b' '..=b'?').contains(byte))?;
        match (&*String::from_utf8_lossy(&bytes[..end]), bytes[end]) {
            (_, final_byte) if !final_byte.is_ascii_graphic() => return Some(end),
            ("200", b'~') => self.paste_search_offset = Some(0),
            ("", final_byte @ (b'I' | b'O')) => self.reports.push(TerminalReport::Focus(final_byte == b'I')),
            (parameters, final_byte) => self.emit_input(keys::decode_sequence(parameters, final_byte)),
        }
        Some(end + 1)
    }

    /// An operating-system command, which ends in BEL or `ESC \`.
    fn decode_osc(&mut self, bytes: &[u8]) -> Option<usize> {
        let end = bytes.iter().position(u8::is_ascii_control)?;
        let length = match bytes[end..] {
            [ESC] => return None,
            [ESC, b'\\', ..] => end + 2,
            [0x07, ..] => end + 1,
            _ => end,
        };
        self.reports.extend(parse_background(&String::from_utf8_lossy(&bytes[..end])).map(TerminalReport::Background));
        Some(length)
    }
}

fn decode_paste(bytes: &[u8]) -> InputEvent {
    InputEvent::Paste(sanitize_text(&String::from_utf8_lossy(bytes)).into_owned())
}

/// Parses an OSC 11 response such as `11;rgb:1e1e/1e1e/2e2e`.
fn parse_background(response: &str) -> Option<[u8; 3]> {
    let mut parts = response.strip_prefix("11;rgb")?.split_once(':')?.1.split('/');
    let mut next_channel = || u8::from_str_radix(parts.next()?.repeat(2).get(..2)?, 16).ok();
    Some([next_channel()?, next_channel()?, next_channel()?])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use ratatui::layout::Position;

    use super::*;
    use InputEvent::*;

    /// Feeds `reads` to a decoder, `interval_ms` apart.
    fn decode_reads(reads: &[&[u8]], interval_ms: u64) -> (Vec<InputEvent>, Vec<TerminalReport>) {
        let (mut decoder, mut now) = (InputDecoder::default(), Instant::now());
        let mut batches = Vec::new();
        for read in reads {
            decoder.feed(read, now);
            now += Duration::from_millis(interval_ms);
            batches.push(decoder.take_events(now));
        }
        batches.push(decoder.take_events(now + SEQUENCE_TIMEOUT));
        let (inputs, reports): (Vec<_>, Vec<_>) = batches.into_iter().unzip();
        (inputs.concat(), reports.concat())
    }

    #[test]
    fn decodes_every_key_encoding() {
        for (codes, input) in [
            (&["\n", "\x1b\r", "\x1b[13;2u", "\x1b[27;2;13~", "\x1b[106;5u", "\x1b[27;5;106~"][..], NewLine),
            (&["\r", "\x1b[13u", "\x1bOM", "\x1b[57414u", "\x1b[13;129u"], Enter),
            (&["\x03", "\x1b[99;5u", "\x1b[27;5;99~", "\x1b[1089::99;5u", "\x1b[1089;5u", "\x1b[99;69u"], Ctrl('c')),
            (&["\x1d", "\x1b[93;5u", "\x1b[27;5;93~"], Ctrl(']')),
            (&["\x1b", "\x1b[27u", "\x1b[27;1:1u\x1b[27;1:3u", "\x1b[91;5u"], Esc),
            (&["\x1b[A", "\x1bOA", "\x1b[57419u"], Up),
            (&["\x1b[3~", "\x1b[57426u"], Delete),
            (&["\x1b[Z", "\x1b[9;2u"], BackTab),
            (&["\x1b\x7f", "\x1b[127;5u"], WordBackspace),
            (&["A", "\x1b[27;2;65~", "\x1b[97:65;2u"], Char('A')),
            (&["\x1b[<0;5;3M\x1b[<0;5;3m", "\x1b[M %#"], Click(Position::new(4, 2))),
            (&["\x1b[<64;1;1M"], Wheel(-3)),
        ] {
            for code in codes {
                assert_eq!(decode_reads(&[code.as_bytes()], 0).0, std::slice::from_ref(&input), "{code:?}");
            }
        }
    }

    #[test]
    fn escape_combines_with_return_until_timeout() {
        assert_eq!(decode_reads(&[b"\x1b", b"\r"], 20).0, [NewLine]);
        assert_eq!(decode_reads(&[b"\x1b", b"\r"], 150).0, [Esc, Enter]);
        assert_eq!(decode_reads(&[b"\x1b", b"d"], 20).0, [Esc, Char('d')]);
        assert_eq!(decode_reads(&[b"\x1b\x1b/"], 0).0, [Esc, Esc, Char('/')]);
    }

    #[test]
    fn enter_in_unbracketed_paste_inserts_newline() {
        assert_eq!(decode_reads(&[b"one\rtwo\r"], 0).0, [Paste("one\ntwo\n".into())]);
        assert_eq!(decode_reads(&[b"a", b"\r", b"b", b"\r"], 2).0, [Char('a'), Paste("\nb\n".into())]);
        assert_eq!(decode_reads(&[b"a", b"\r", b"b"], 60).0, [Char('a'), Enter, Char('b')]);
        assert_eq!(decode_reads(&[b"ok\r"], 0).0, [Char('o'), Char('k'), Enter]);
    }

    #[test]
    fn decodes_single_byte_reads() {
        let bytes = "é\x1b[200~a\r\n\x1b[31m日\x1b[201~\x1b]11;rgb:ffff/8080/0000\x1b\\\x1b[O\x1b[1;5D".as_bytes();
        let (inputs, reports) = decode_reads(&bytes.chunks(1).collect::<Vec<_>>(), 1);
        assert_eq!(inputs, [Char('é'), Paste("a\n日".into()), WordLeft]);
        assert_eq!(reports, [TerminalReport::Background([255, 128, 0]), TerminalReport::Focus(false)]);
    }

    proptest! {
        #[test]
        fn decoder_recovers_from_random_bytes(noise in prop::collection::vec(prop_oneof![any::<u8>(), prop::sample::select(&b"\x1b[]200~;:<uMO\r"[..])], 0..60)) {
            let (inputs, _) = decode_reads(&[&noise, b"\x03"], 3000);
            prop_assert_eq!(inputs.last(), Some(&Ctrl('c')));
        }
    }
}
