//! Server-sent events. Only `data` matters, since every format names its events there too.
//!
//! No library is used, because a parser for that one field is too small to justify a dependency.

/// An incremental parser. It skips unknown lines, as the standard requires.
#[derive(Default)]
pub(super) struct SseParser {
    line: Vec<u8>,
    data: Vec<u8>,
    is_after_cr: bool,
}

impl SseParser {
    /// The data of each event that these bytes complete.
    pub fn push(&mut self, mut bytes: &[u8]) -> Vec<Vec<u8>> {
        let mut events = Vec::new();
        while let Some(end) = memchr::memchr2(b'\n', b'\r', bytes) {
            let is_crlf_end = self.is_after_cr && end == 0 && bytes[0] == b'\n';
            if !is_crlf_end {
                self.line.extend_from_slice(&bytes[..end]);
                events.extend(self.finish_line());
            }
            self.is_after_cr = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
        }
        self.is_after_cr &= bytes.is_empty();
        self.line.extend_from_slice(bytes);
        events
    }

    /// The event that the stream ended in, if any.
    pub fn finish(&mut self) -> Vec<Vec<u8>> {
        self.push(b"\r\r")
    }

    fn finish_line(&mut self) -> Option<Vec<u8>> {
        if self.line.is_empty() {
            return Some(std::mem::take(&mut self.data)).filter(|data| !data.is_empty());
        }
        let line = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line);
        if let Some(data) = line.strip_prefix(b"data:") {
            if !self.data.is_empty() {
                self.data.push(b'\n');
            }
            self.data.extend_from_slice(data.trim_ascii());
        }
        self.line.clear();
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn events_survive_any_line_ending_and_any_split(
            data in prop::collection::vec("[a-zé語:]{1,8}(\n[a-z]{1,4})?", 1..6),
            ending in "\n|\r\n|\r",
            size in 1..20usize,
        ) {
            let events = data.iter().map(|data| format!("data: {}\n: note\nodd\n", data.replace('\n', "\ndata:")));
            let stream = format!("\u{feff}{}", events.collect::<Vec<_>>().join("\n")).replace('\n', &ending);
            let mut parser = SseParser::default();
            let mut found: Vec<_> = stream.as_bytes().chunks(size).flat_map(|chunk| parser.push(chunk)).collect();
            found.extend(parser.finish());
            prop_assert_eq!(found, data.into_iter().map(String::into_bytes).collect::<Vec<_>>());
        }
    }
}
