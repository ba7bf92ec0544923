//! Finds Python's tracebacks among log lines.

use std::ops::Range;

use super::LogLine;

const CHAIN_MARKERS: [&str; 2] = ["The above exception was the direct cause", "During handling of the above exception"];

/// Exceptions chained together, with the root cause first.
pub struct TracebackChain {
    pub exceptions: Vec<TracebackException>,
    pub lines: Range<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct TracebackException {
    /// As Python prints it: `KeyError: 'amount'`.
    pub message: String,
    /// The outermost call comes first.
    pub frames: Vec<TracebackFrame>,
}

#[derive(Clone, Debug)]
pub struct TracebackFrame {
    pub file: String,
    pub line: usize,
    pub function: Option<String>,
    pub source: Option<String>,
}

impl TracebackException {
    /// Whether any frame is outside libraries.
    pub fn has_user_frame(&self) -> bool {
        !self.frames.iter().all(TracebackFrame::is_library)
    }
}

impl TracebackFrame {
    /// Whether it is in the script that Airflow writes to run a function in another interpreter.
    pub fn is_in_generated_script(&self) -> bool {
        self.file.contains("/venv-call")
    }

    /// Whether the frame is in a function rather than at module level.
    pub fn is_in_function(&self) -> bool {
        self.function.as_deref() != Some("<module>")
    }

    /// Parses a `File "…", line N, in NAME` line.
    pub fn parse(text: &str) -> Option<Self> {
        let (file, rest) = text.trim_start().strip_prefix("File \"")?.rsplit_once("\", line ")?;
        let (line, function) = rest.split_once(", in ").map_or((rest, None), |(line, name)| (line, Some(name)));
        Some(Self { file: file.into(), line: line.parse().ok()?, function: function.map(Into::into), source: None })
    }

    /// Whether the file is in the standard library, an installed package or a pseudo-file such as `<string>`.
    pub fn is_library(&self) -> bool {
        self.file.starts_with('<')
            || ["-packages/", "/lib/python", "/lib64/python"].iter().any(|pattern| self.file.contains(pattern))
    }
}

/// Finds every traceback in `lines`, merging chained exceptions into one.
pub fn find_tracebacks(lines: &[LogLine]) -> Vec<TracebackChain> {
    let mut tracebacks: Vec<TracebackChain> = Vec::new();
    let mut index = 0;
    while index < lines.len() {
        let Some((exception, end)) = parse_exception(lines, index) else {
            index += 1;
            continue;
        };
        let is_chained = |previous: &&mut TracebackChain| {
            let mut gap_lines =
                lines[previous.lines.end..index].iter().map(strip_group_prefix).filter(|text| !text.is_empty());
            gap_lines.next().is_some_and(is_chain_marker) && gap_lines.next().is_none()
        };
        match tracebacks.last_mut().filter(is_chained) {
            Some(previous) => {
                previous.exceptions.push(exception);
                previous.lines.end = end;
            }
            None => tracebacks.push(TracebackChain { exceptions: vec![exception], lines: index..end }),
        }
        index = end;
    }
    tracebacks
}

/// Parses the traceback at index `start` and returns its exception and end index. A syntax error has no heading and
/// starts with a frame.
fn parse_exception(lines: &[LogLine], start: usize) -> Option<(TracebackException, usize)> {
    let first_line = strip_group_prefix(&lines[start]);
    let mut exception = TracebackException {
        frames: TracebackFrame::parse(first_line).into_iter().collect(),
        ..TracebackException::default()
    };
    if exception.frames.is_empty() && !is_heading(first_line) {
        return None;
    }
    let mut index = start + 1;
    while let Some(text) = lines.get(index).map(strip_group_prefix).filter(|text| text.starts_with(' ')) {
        if let Some(frame) = TracebackFrame::parse(text) {
            exception.frames.push(frame);
        } else if let Some(frame) = exception.frames.last_mut() {
            frame.source.get_or_insert_with(|| text.trim().to_owned());
        }
        index += 1;
    }
    let continuation_lines =
        lines.iter().skip(index + 1).take_while(|line| line.time.is_empty()).map(strip_group_prefix);
    let continuation_lines = continuation_lines.take_while(|text| !is_chain_marker(text) && !is_heading(text));
    let message: Vec<_> = lines.get(index).map(strip_group_prefix).into_iter().chain(continuation_lines).collect();
    exception.message = message.join("\n").trim_end().trim_end_matches(':').to_owned();
    Some((exception, index + message.len()))
}

/// Returns the line's text without the `|` prefix that Python prints for an exception group.
fn strip_group_prefix(line: &LogLine) -> &str {
    line.text.strip_prefix("  | ").unwrap_or(&line.text)
}

fn is_heading(text: &str) -> bool {
    text.ends_with("Traceback (most recent call last):") && !text.starts_with("    |")
}

fn is_chain_marker(text: &str) -> bool {
    CHAIN_MARKERS.iter().any(|marker| text.starts_with(marker))
}
