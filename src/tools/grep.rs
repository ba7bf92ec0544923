//! The `grep` tool: ripgrep's search, in process.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use anyhow::{Context as _, Result};
use async_trait::async_trait;
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkMatch};
use ignore::DirEntry;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::files::{FileSearchScope, NamePattern, SearchResults};
use super::{PreparedCall, ReadOnlyContext, Tool, ToolContext, build_spec, parse_arguments};
use crate::policy::is_secret;
use crate::process::ExecutionPolicy;
use crate::protocol::ToolSpec;
use crate::secrets::{CONTEXT_BYTES, Redactor, Syntax};
use crate::text::{clip_line, decode_text, format_count};

const MAX_LINES: usize = 150;
const MAX_LINE_BYTES: usize = 128 << 20;

pub struct GrepTool;

#[derive(Deserialize, JsonSchema)]
struct GrepArguments {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
}

#[async_trait]
impl Tool for GrepTool {
    fn name(&self) -> &str {
        "grep"
    }

    fn get_spec(&self) -> ToolSpec {
        let description = "Search file contents by regex; (?i) ignores case. Skips git-ignored files.";
        build_spec::<GrepArguments>(self.name(), description)
    }

    fn is_available_to_workers(&self) -> bool {
        true
    }

    fn accepts_placeholders(&self) -> bool {
        true
    }

    async fn prepare_call(&self, arguments: Value, context: &ReadOnlyContext) -> Result<PreparedCall> {
        let GrepArguments { pattern, path, glob } = parse_arguments(arguments)?;
        let matcher =
            RegexMatcherBuilder::new().multi_line(true).crlf(true).line_terminator(Some(b'\n')).build(&pattern);
        let matcher = matcher.context("`pattern` is a regex for one line. Put \\ before a literal ( [ { * + or ?")?;
        let name_pattern = glob.filter(|glob| !glob.is_empty()).map(|glob| NamePattern::new(&glob)).transpose()?;
        let scope = FileSearchScope::new(context, &pattern, path.as_deref())?;
        Ok(PreparedCall::new_blocking(scope.title.clone(), scope.get_effects(), move |context, execution_policy| {
            Ok(search_contents(&scope, &matcher, name_pattern.as_ref(), &context, &execution_policy)?.into())
        }))
    }
}

fn search_contents(
    scope: &FileSearchScope,
    matcher: &RegexMatcher,
    name_pattern: Option<&NamePattern>,
    context: &ToolContext,
    execution_policy: &ExecutionPolicy,
) -> Result<String> {
    let settings = &context.workspace.settings;
    let (results, secret_count, unreadable_count) =
        (SearchResults::new(MAX_LINES), AtomicUsize::new(0), AtomicUsize::new(0));
    let has_matching_file = &AtomicBool::new(false);
    scope.visit_entries(context, execution_policy, || {
        let mut builder = SearcherBuilder::new();
        builder.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(MAX_LINE_BYTES));
        let (mut searcher, matcher, results, secret_count, unreadable_count) =
            (builder.build(), matcher.clone(), &results, &secret_count, &unreadable_count);
        move |entry: &DirEntry, relative_path: &Path| {
            let path = entry.path();
            if !entry.file_type().is_some_and(|kind| kind.is_file())
                || name_pattern
                    .is_some_and(|name_pattern| !name_pattern.matches_entry_or_ancestor(entry, relative_path))
            {
                return;
            }
            has_matching_file.store(true, Ordering::Relaxed);
            if is_secret(settings, path) {
                secret_count.fetch_add(1, Ordering::Relaxed);
                return;
            }
            match find_matching_lines(&mut searcher, &matcher, path, results, &context.workspace.redactor) {
                Ok(lines) if lines.is_empty() => {}
                Ok(lines) => {
                    let display_path = settings.paths.display_path(path);
                    results.add_lines(path, lines.iter().map(|line| format!("{display_path}:{line}")).collect());
                }
                Err(_) => drop(unreadable_count.fetch_add(1, Ordering::Relaxed)),
            }
        }
    })?;
    if name_pattern.is_some() && !has_matching_file.load(Ordering::Relaxed) {
        return Ok("No file's name matches `glob`, so nothing was searched. What git ignores is left out.".into());
    }
    let mut text = results.into_text("files").unwrap_or_else(|| "No matches.".into());
    for (file_count, noun) in
        [(secret_count.into_inner(), "secret file"), (unreadable_count.into_inner(), "unreadable file")]
    {
        if file_count > 0 {
            text += &format!("\n[Not searched: {}.]", format_count(file_count, noun));
        }
    }
    Ok(text)
}

/// A file whose lines will not be shown is read only as far as its first match.
///
/// A line is redacted in the context of its file before it is clipped, and counts only if it still matches.
fn find_matching_lines(
    searcher: &mut Searcher,
    matcher: &RegexMatcher,
    path: &Path,
    results: &SearchResults,
    redactor: &Redactor,
) -> Result<Vec<String>> {
    let mut sink = MatchCollector { path, results, matches: Vec::new() };
    searcher.search_path(matcher, path, &mut sink)?;
    let mut lines = Vec::new();
    if sink.matches.is_empty() {
        return Ok(lines);
    }
    if !results.has_room_for(path) {
        return Ok(vec![String::new()]);
    }
    let (file, syntax) = (File::open(path)?, Syntax::from_file_name(&path.to_string_lossy()));
    let is_near = |previous_match: &LineMatch, next_match: &LineMatch| {
        next_match.offset - previous_match.offset <= 2 * CONTEXT_BYTES as u64
    };
    for group in sink.matches.chunk_by(is_near) {
        let redacted_lines = redact_lines(&file, group, redactor, syntax)?;
        for (LineMatch { line_number, .. }, line) in group.iter().zip(redacted_lines) {
            if let Some(first_match) = matcher.find(&line)? {
                let line = String::from_utf8_lossy(&line);
                lines.push(format!(
                    "{line_number}:{}",
                    clip_line(line.trim_end_matches(['\r', '\n']), first_match.start())
                ));
            }
        }
    }
    Ok(lines)
}

/// Redacts the lines of neighbouring `matches` in one pass over the part of `file` around them.
fn redact_lines(file: &File, matches: &[LineMatch], redactor: &Redactor, syntax: Syntax) -> Result<Vec<Vec<u8>>> {
    let (first_match, last_match) = (&matches[0], &matches[matches.len() - 1]);
    let context_start = first_match.offset.saturating_sub(CONTEXT_BYTES as u64);
    let (mut reader, mut context) = (file, Vec::new());
    reader.seek(SeekFrom::Start(context_start))?;
    let context_length = last_match.offset - context_start + (last_match.text.len() + CONTEXT_BYTES) as u64;
    reader.take(context_length).read_to_end(&mut context)?;
    let get_range = |line: &LineMatch| {
        let start = (line.offset - context_start) as usize;
        start..start + line.text.len()
    };
    // The offsets are those of the decoded text, which differ from the file's after a byte order mark.
    if matches.iter().all(|line| context.get(get_range(line)) == Some(&line.text)) {
        return Ok(redactor.redact_excerpts(&context, matches.iter().map(get_range), syntax));
    }
    context.clear();
    reader.rewind()?;
    reader.take(2 * (context_start + context_length) + 3).read_to_end(&mut context)?;
    redactor.learn_values(decode_text(&context).as_bytes(), syntax);
    Ok(matches.iter().map(|line| redactor.redact_file(&line.text, syntax).text.into_owned()).collect())
}

struct LineMatch {
    line_number: u64,
    offset: u64,
    text: Vec<u8>,
}

struct MatchCollector<'a> {
    path: &'a Path,
    results: &'a SearchResults,
    matches: Vec<LineMatch>,
}

impl Sink for MatchCollector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch<'_>) -> io::Result<bool> {
        let (line_number, offset) = (line.line_number().unwrap_or_default(), line.absolute_byte_offset());
        self.matches.push(LineMatch { line_number, offset, text: line.bytes().to_vec() });
        Ok(self.matches.len() <= MAX_LINES && self.results.has_room_for(self.path))
    }
}
