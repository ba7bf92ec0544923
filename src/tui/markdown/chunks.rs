//! Splits streaming Markdown into chunks that render independently.
//!
//! A finished chunk never changes, so the cost per frame does not grow with the answer. The chunk boundaries depend
//! only on the text, not on how it was streamed.

use crate::text::TextSanitizer;

/// A longer chunk is split at the next line where that does not affect rendering.
const TARGET_CHUNK_BYTES: usize = 4 << 10;
const MAX_LINE_BYTES: usize = 16 << 10;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct MarkdownChunk {
    pub text: String,
    /// Set for the inside of a fenced block.
    pub code: Option<CodeFence>,
    /// Whether it continues the block of the previous chunk.
    pub is_continuation: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CodeFence {
    pub language: String,
    pub is_closed: bool,
}

#[derive(Clone, Default)]
pub struct MarkdownSplitter {
    sanitizer: TextSanitizer,
    /// The last line, while it is incomplete.
    partial_line: String,
    chunk: MarkdownChunk,
    /// The delimiter that opened the current fenced block.
    open_fence: Option<String>,
}

impl MarkdownSplitter {
    /// Splits a complete `text`.
    pub fn split_all(text: &str) -> Vec<MarkdownChunk> {
        let mut splitter = Self::default();
        let mut chunks = splitter.push(text);
        chunks.extend(splitter.peek_remaining());
        chunks
    }

    /// Appends `text`, and returns the chunks that it completes.
    pub fn push(&mut self, text: &str) -> Vec<MarkdownChunk> {
        let (mut buffer, mut finished_chunks) = (std::mem::take(&mut self.partial_line), Vec::new());
        self.sanitizer.push(text, &mut buffer);
        let mut rest = buffer.as_str();
        loop {
            let head = &rest[..rest.floor_char_boundary(MAX_LINE_BYTES)];
            let find_forced_break =
                || (head.len() < rest.len()).then(|| head.rfind(' ').map_or(head.len(), |space| space + 1));
            let Some(end) = head.find('\n').map(|end| end + 1).or_else(find_forced_break) else { break };
            self.add_line(&rest[..end], &mut finished_chunks);
            rest = &rest[end..];
        }
        rest.clone_into(&mut self.partial_line);
        finished_chunks
    }

    /// Returns the chunks that would remain if the text ended here.
    pub fn peek_remaining(&self) -> Vec<MarkdownChunk> {
        let (mut splitter, mut chunks) = (self.clone(), Vec::new());
        if !self.partial_line.is_empty() {
            splitter.add_line(&self.partial_line, &mut chunks);
        }
        splitter.start_chunk(MarkdownChunk::default(), &mut chunks);
        chunks
    }

    fn add_line(&mut self, line: &str, finished_chunks: &mut Vec<MarkdownChunk>) {
        let (delimiter, info_string) = parse_fence(line);
        let is_unindented = !line.starts_with(char::is_whitespace);
        let follows_blank_line = self.chunk.text.trim_end_matches([' ', '\t', '\n']).len() < self.chunk.text.len()
            && self.chunk.text.lines().next_back().is_some_and(|last| last.trim().is_empty());
        let length = self.chunk.text.len();
        match (&self.open_fence, &mut self.chunk.code) {
            (Some(opening_delimiter), code)
                if delimiter.starts_with(opening_delimiter.as_str())
                    && info_string.is_empty()
                    && (code.is_none() || !line.starts_with("    ")) =>
            {
                self.open_fence = None;
                if let Some(code) = code {
                    code.is_closed = true;
                    return self.start_chunk(MarkdownChunk::default(), finished_chunks);
                }
            }
            // Highlighting restarts in each chunk, which is correct at the top level of nearly any language.
            (Some(_), Some(code))
                if (length > TARGET_CHUNK_BYTES && is_unindented && follows_blank_line)
                    || length > 4 * TARGET_CHUNK_BYTES =>
            {
                let code = Some(code.clone());
                self.start_chunk(
                    MarkdownChunk { code, is_continuation: true, ..MarkdownChunk::default() },
                    finished_chunks,
                );
            }
            (Some(_), _) => {}
            (None, _) if !delimiter.is_empty() => {
                self.open_fence = Some(delimiter.to_owned());
                if is_unindented {
                    let language = info_string.split_whitespace().next().unwrap_or_default().to_owned();
                    let code = Some(CodeFence { language, is_closed: false });
                    return self.start_chunk(MarkdownChunk { code, ..MarkdownChunk::default() }, finished_chunks);
                }
            }
            (None, _) if is_unindented && follows_blank_line => {
                self.start_chunk(MarkdownChunk::default(), finished_chunks)
            }
            (None, _) if is_unindented && length > TARGET_CHUNK_BYTES && !line.contains('|') => {
                self.start_chunk(MarkdownChunk { is_continuation: true, ..MarkdownChunk::default() }, finished_chunks);
            }
            (None, _) => {}
        }
        self.chunk.text.push_str(line);
    }

    fn start_chunk(&mut self, next_chunk: MarkdownChunk, finished_chunks: &mut Vec<MarkdownChunk>) {
        let chunk = std::mem::replace(&mut self.chunk, next_chunk);
        finished_chunks.extend(Some(chunk).filter(|chunk| chunk.code.is_some() || !chunk.text.trim().is_empty()));
    }
}

/// Returns the fence delimiter, which is empty if `line` is not a fence, and the text after it.
fn parse_fence(line: &str) -> (&str, &str) {
    let line = line.trim();
    let fence_char = if line.starts_with('~') { '~' } else { '`' };
    let rest = line.trim_start_matches(fence_char);
    let delimiter = &line[..line.len() - rest.len()];
    if delimiter.len() >= 3 && !rest.contains('`') { (delimiter, rest.trim()) } else { ("", line) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn blocks_end_at_blank_lines_but_never_inside_a_fence_or_an_item() {
        let chunks = MarkdownSplitter::split_all("a\n\n- b\n\n  ```\n  c\n\n  ```\n````md\n```\n\nd\n````\ne");
        let texts: Vec<_> = chunks.iter().map(|chunk| chunk.text.as_str()).collect();
        assert_eq!(texts, ["a\n\n", "- b\n\n  ```\n  c\n\n  ```\n", "```\n\nd\n", "e"]);
    }

    #[test]
    fn chunk_size_is_bounded() {
        for text in ["word ".repeat(40_000), "- item\n".repeat(20_000), format!("```\n{}", "x = 1\n".repeat(20_000))] {
            let chunks = MarkdownSplitter::split_all(&text);
            assert!(chunks.iter().all(|chunk| chunk.text.len() <= 2 * MAX_LINE_BYTES));
            assert_eq!(chunks.iter().map(|chunk| chunk.text.as_str()).collect::<String>(), text.replace("```\n", ""));
        }
    }

    proptest! {
        #[test]
        fn streamed_and_whole_text_divide_alike(chunks in prop::collection::vec("(a|\n|\r|```|  |- |\\|){0,5}", 0..20)) {
            let mut splitter = MarkdownSplitter::default();
            let mut streamed: Vec<_> = chunks.iter().flat_map(|chunk| splitter.push(chunk)).collect();
            streamed.extend(splitter.peek_remaining());
            prop_assert_eq!(streamed, MarkdownSplitter::split_all(&chunks.concat()));
        }
    }
}
