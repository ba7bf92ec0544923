//! Captures a command's output in bounded memory: its head and its tail, with the full output in a size-limited file.

use std::borrow::Cow;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use crate::secrets::{find_safe_end, find_safe_start};
use crate::text::{decode_utf16_runs, get_complete_utf8_length, is_binary_output, sanitize_text};

const MAX_HEAD_BYTES: usize = 8 * 1024;
const MAX_TAIL_BYTES: usize = 16 * 1024;
const MAX_LIVE_BYTES: usize = 4 * 1024;
const MAX_SPILL_BYTES: u64 = 32 * 1024 * 1024;

#[derive(Default)]
pub struct OutputCapture {
    head: Vec<u8>,
    /// The last `MAX_TAIL_BYTES` of what follows `head`.
    tail: Vec<u8>,
    total_bytes: u64,
    /// The latest bytes that `take_live_output` has not returned.
    live_buffer: Vec<u8>,
    spill_directory: Option<PathBuf>,
    spill: Option<SpillFile>,
}

struct SpillFile {
    file: File,
    path: PathBuf,
    size: u64,
}

impl OutputCapture {
    /// Output that exceeds the head and tail goes to a file in `spill_directory`.
    pub fn new(spill_directory: Option<PathBuf>) -> Self {
        Self { spill_directory, ..Self::default() }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let was_within_limit = self.total_bytes <= (MAX_HEAD_BYTES + MAX_TAIL_BYTES) as u64;
        self.total_bytes += bytes.len() as u64;
        if was_within_limit && self.total_bytes > (MAX_HEAD_BYTES + MAX_TAIL_BYTES) as u64 {
            self.spill = self.start_spill();
        }
        if let Some(spill) = &mut self.spill {
            spill.write(bytes);
        }
        let (head, rest) = bytes.split_at(bytes.len().min(MAX_HEAD_BYTES - self.head.len()));
        self.head.extend_from_slice(head);
        append_bounded(&mut self.tail, rest, MAX_TAIL_BYTES);
        append_bounded(&mut self.live_buffer, bytes, MAX_LIVE_BYTES);
    }

    /// The new output for the live view. An incomplete UTF-8 sequence is kept for the next call.
    pub fn take_live_output(&mut self) -> String {
        let incomplete_bytes = self.live_buffer.split_off(get_complete_utf8_length(&self.live_buffer));
        let bytes = std::mem::replace(&mut self.live_buffer, incomplete_bytes);
        if is_binary_output(&bytes) {
            String::new()
        } else {
            String::from_utf8_lossy(&decode_utf16_runs(&bytes)).into_owned()
        }
    }

    /// The output since the last call, as plain text.
    pub fn take_output(&mut self) -> String {
        let buffer = if self.tail.is_empty() { &mut self.head } else { &mut self.tail };
        let incomplete_bytes = buffer.split_off(get_complete_utf8_length(buffer));
        self.total_bytes -= incomplete_bytes.len() as u64;
        let previous_capture = std::mem::replace(self, Self::new(self.spill_directory.clone()));
        self.push(&incomplete_bytes);
        previous_capture.into_text()
    }

    fn into_text(self) -> String {
        let spill_note = match &self.spill {
            Some(spill) if spill.size < self.total_bytes => {
                format!(" The first {} bytes are in {}", spill.size, spill.path.display())
            }
            Some(spill) => format!(" All of it is in {}", spill.path.display()),
            None => String::new(),
        };
        if is_binary_output(&self.head) {
            return format!("[{} bytes of binary output.{spill_note}]", self.total_bytes);
        }
        if self.total_bytes == (self.head.len() + self.tail.len()) as u64 {
            return to_plain_text(&decode_utf16_runs(&[self.head, self.tail].concat()));
        }
        let (decoded_head, decoded_tail) = (decode_utf16_runs(&self.head), decode_utf16_runs(&self.tail));
        let (head, tail) = (trim_partial_last_line(&decoded_head), trim_partial_first_line(&decoded_tail));
        let trimmed_bytes = decoded_head.len() + decoded_tail.len() - head.len() - tail.len();
        let omitted_bytes = self.total_bytes - (self.head.len() + self.tail.len()) as u64 + trimmed_bytes as u64;
        format!(
            "{}\n[{omitted_bytes} of {} bytes omitted.{spill_note}]\n{}",
            to_plain_text(head),
            self.total_bytes,
            to_plain_text(tail)
        )
    }

    fn start_spill(&self) -> Option<SpillFile> {
        // A random name, since a sandboxed command can create links in this directory.
        let temp_file =
            tempfile::Builder::new().prefix("output-").suffix(".txt").tempfile_in(self.spill_directory.as_ref()?);
        let (file, path) = temp_file.ok()?.keep().ok()?;
        let mut spill = SpillFile { file, path, size: 0 };
        spill.write(&self.head);
        spill.write(&self.tail);
        Some(spill)
    }
}

impl SpillFile {
    fn write(&mut self, bytes: &[u8]) {
        let bytes = &bytes[..bytes.len().min((MAX_SPILL_BYTES - self.size) as usize)];
        if self.file.write_all(bytes).is_ok() {
            self.size += bytes.len() as u64;
        }
    }
}

fn append_bounded(buffer: &mut Vec<u8>, bytes: &[u8], limit: usize) {
    let bytes = &bytes[bytes.len().saturating_sub(limit)..];
    buffer.drain(..(buffer.len() + bytes.len()).saturating_sub(limit));
    buffer.extend_from_slice(bytes);
}

/// Output is truncated at a line boundary unless that would drop more than this.
const MAX_DROPPED_LINE_BYTES: usize = 1024;

fn trim_partial_last_line(bytes: &[u8]) -> &[u8] {
    let line_end = memchr::memrchr(b'\n', bytes).filter(|index| bytes.len() - index <= MAX_DROPPED_LINE_BYTES);
    &bytes[..line_end.map_or_else(|| find_safe_end(bytes, get_complete_utf8_length(bytes)), |index| index + 1)]
}

fn trim_partial_first_line(bytes: &[u8]) -> &[u8] {
    let line_end = memchr::memchr(b'\n', bytes).filter(|index| *index < MAX_DROPPED_LINE_BYTES);
    // The start of a long line serves as context, so that no credential is shown without its name.
    let start =
        line_end.map_or_else(|| find_safe_start(bytes, MAX_DROPPED_LINE_BYTES.min(bytes.len())), |index| index + 1);
    let continuation_bytes = bytes[start..].iter().take(3).take_while(|byte| **byte & 0xC0 == 0x80).count();
    &bytes[start + continuation_bytes..]
}

/// Removes escape sequences, and keeps only the last state of a line that a progress bar has redrawn.
fn to_plain_text(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let lines = text.split(['\n', '\0']).map(|line| line.trim_end_matches('\r').rsplit('\r').next().unwrap_or(line));
    lines.map(sanitize_text).collect::<Vec<Cow<str>>>().join("\n").trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn capture_bytes(bytes: &[u8]) -> String {
        let mut capture = OutputCapture::default();
        capture.push(bytes);
        capture.take_output()
    }

    #[test]
    fn long_output_keeps_whole_lines_at_both_ends_and_is_saved() {
        let directory = tempfile::tempdir().unwrap();
        let mut capture = OutputCapture::new(Some(directory.path().to_owned()));
        let full_output: String = (1..=50_000).map(|number| format!("line {number}\n")).collect();
        for chunk in full_output.as_bytes().chunks(1000) {
            capture.push(chunk);
        }
        let text = capture.take_output();
        assert!(text.len() < MAX_HEAD_BYTES + MAX_TAIL_BYTES + 200);
        let (notes, retained_lines): (Vec<_>, Vec<_>) = text.lines().partition(|line| line.starts_with('['));
        assert!(retained_lines.iter().all(|line| line.starts_with("line ")));
        assert_eq!((retained_lines[0], retained_lines[retained_lines.len() - 1]), ("line 1", "line 50000"));
        let omitted_bytes = full_output.len() - retained_lines.iter().map(|line| line.len() + 1).sum::<usize>();
        assert!(
            notes[0].starts_with(&format!("[{omitted_bytes} of {} bytes omitted.", full_output.len())),
            "{notes:?}"
        );
        let spill_path = notes[0].trim_end_matches(']').rsplit(' ').next().unwrap();
        assert_eq!(std::fs::read_to_string(spill_path).unwrap(), full_output);
    }

    #[test]
    fn binary_output_is_summarised_but_odd_text_is_not() {
        assert_eq!(capture_bytes(b"\x7fELF\x02\x01\x01\0\0\0\0\0"), "[12 bytes of binary output.]");
        assert_eq!(capture_bytes(b"caf\xe9 noir\r\n"), "caf\u{fffd} noir");
        assert_eq!(capture_bytes(b"./a\0./b\0"), "./a\n./b");
    }

    #[test]
    fn utf16_output_is_decoded() {
        let encode = |text: &str, to_bytes: fn(u16) -> [u8; 2]| Vec::from_iter(text.encode_utf16().flat_map(to_bytes));
        for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_eq!(capture_bytes(&encode("\u{feff}é pg://etl:密码1@db\r\n", to_bytes)), "é pg://etl:密码1@db");
            // `tail` drops the byte order mark, and may start in the middle of a code unit.
            for start in [2, 3] {
                assert_eq!(
                    capture_bytes(&encode("\npassword=abc\n", to_bytes)[start..]).trim_start().trim_start_matches('p'),
                    "assword=abc"
                );
            }
        }
    }

    #[test]
    fn utf16_output_is_decoded_between_utf8_output() {
        let utf16_text: Vec<u8> = "password=abc\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(capture_bytes(&[b"==> a\n", &utf16_text[..], b"done\n"].concat()), "==> a\npassword=abc\ndone");
    }

    #[test]
    fn colours_and_redrawn_lines_are_dropped() {
        assert_eq!(capture_bytes(b"\x1b[31mred\x1b[0m\n 10%\r 50%\r100%\ndone\n"), "red\n100%\ndone");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_character_is_broken_wherever_reads_fall(text in "[aé€😀]{0,40}", size in 1..8usize) {
            let mut capture = OutputCapture::default();
            let (mut live, mut read) = (String::new(), String::new());
            for chunk in text.as_bytes().chunks(size) {
                capture.push(chunk);
                live += &capture.take_live_output();
                read += &capture.take_output();
            }
            prop_assert_eq!(&live, &text);
            prop_assert_eq!(&read, &text);
        }
    }
}
