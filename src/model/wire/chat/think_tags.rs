//! Separates a leading `<think>…</think>` block from the answer, for servers without a reasoning parser.

pub const OPEN_TAG: &str = "<think>";
pub const CLOSE_TAG: &str = "</think>";

#[derive(Default)]
pub struct ThinkTagParser {
    state: ThinkTagState,
    /// Buffered text that may be the start of a tag.
    buffer: String,
}

#[derive(Default, PartialEq)]
enum ThinkTagState {
    #[default]
    Start,
    Inside,
    JustClosed,
    Answer,
}

#[derive(Default)]
pub struct SplitContent {
    pub reasoning: String,
    pub answer: String,
}

impl ThinkTagParser {
    /// Consumes `chunk` and returns the text that can now be classified as reasoning or answer.
    pub fn split_chunk(&mut self, chunk: &str) -> SplitContent {
        let mut parts = SplitContent::default();
        self.buffer.push_str(chunk);
        if self.state == ThinkTagState::Start {
            match self.buffer.trim_start().strip_prefix(OPEN_TAG) {
                Some(rest) => (self.state, self.buffer) = (ThinkTagState::Inside, rest.to_owned()),
                None if OPEN_TAG.starts_with(self.buffer.trim_start()) => {}
                None => self.state = ThinkTagState::Answer,
            }
        }
        if self.state == ThinkTagState::Inside {
            let find_partial_close_tag =
                || self.buffer.rfind('<').filter(|index| CLOSE_TAG.starts_with(&self.buffer[*index..]));
            let end = self.buffer.find(CLOSE_TAG).or_else(find_partial_close_tag).unwrap_or(self.buffer.len());
            parts.reasoning = self.buffer.drain(..end).collect();
            if let Some(rest) = self.buffer.strip_prefix(CLOSE_TAG) {
                (self.state, self.buffer) = (ThinkTagState::JustClosed, rest.to_owned());
            }
        }
        if self.state == ThinkTagState::JustClosed && !self.buffer.trim_start().is_empty() {
            (self.state, self.buffer) = (ThinkTagState::Answer, self.buffer.trim_start().to_owned());
        }
        if self.state == ThinkTagState::Answer {
            parts.answer = std::mem::take(&mut self.buffer);
        }
        parts
    }

    /// Flushes the text that is still buffered at the end of the stream.
    pub fn finish(self) -> SplitContent {
        match self.state {
            ThinkTagState::Inside => SplitContent { reasoning: self.buffer, ..SplitContent::default() },
            ThinkTagState::JustClosed => SplitContent::default(),
            ThinkTagState::Start | ThinkTagState::Answer => {
                SplitContent { answer: self.buffer, ..SplitContent::default() }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn result_is_independent_of_chunk_boundaries() {
        let cases = [
            ("\n<think>a < b, é</think>\n\nYes </think>", "a < b, é", "Yes </think>"),
            ("Write <think>so</think>", "", "Write <think>so</think>"),
            ("<think>cut off </thi", "cut off </thi", ""),
            (" <thin", "", " <thin"),
        ];
        for (content, reasoning, answer) in cases {
            for chunk_size in 1..content.len() {
                let (mut parser, characters) = (ThinkTagParser::default(), Vec::from_iter(content.chars()));
                let mut parts: Vec<_> =
                    characters.chunks(chunk_size).map(|chunk| parser.split_chunk(&String::from_iter(chunk))).collect();
                parts.push(parser.finish());
                assert_eq!(String::from_iter(parts.iter().map(|part| &*part.reasoning)), reasoning);
                assert_eq!(String::from_iter(parts.iter().map(|part| &*part.answer)), answer);
            }
        }
    }
}
