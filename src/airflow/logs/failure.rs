//! Extracts a short failure summary from a task log: the exception chain, the user's frames and the last lines.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use serde_json::{Value, json};

use super::LogLine;
use super::traceback::{self, TracebackChain, TracebackException, TracebackFrame};
use crate::airflow::mask::AirflowRedactor;
use crate::project::DEFAULT_DAGS_DIRECTORIES;
use crate::protocol::NoticeLevel;
use crate::settings::file;
use crate::text::{indent_lines, limit_total_bytes, truncate_end, truncate_middle};

const MAX_SUMMARY_BYTES: usize = 1500;
const MAX_TAIL_LINES: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct FailureSummary {
    /// The raised exception first, then its causes. Library frames are removed.
    exceptions: Vec<TracebackException>,
    /// The `file:line` of the innermost frame, if it is in a library.
    library_location: Option<String>,
    /// Whether the log continues after the traceback, so that the task may have handled the exception.
    may_be_handled: bool,
    tail_lines: Vec<String>,
}

impl FailureSummary {
    /// Reads a task's log in either version's format, or a bare traceback.
    pub fn from_log(log: &str, project_root: &Path) -> Self {
        Self::from_lines(&super::parse_log(log, &AirflowRedactor::default()), project_root)
    }

    /// Summarizes parsed log `lines`, rewriting frame paths relative to `project_root`.
    pub fn from_lines(lines: &[LogLine], project_root: &Path) -> Self {
        let marker_index = lines.iter().rposition(LogLine::is_failure_marker);
        let mut tracebacks = traceback::find_tracebacks(lines);
        let fatal_index = marker_index
            .and_then(|marker_index| tracebacks.iter().position(|candidate| candidate.lines.start > marker_index));
        let Some(TracebackChain { mut exceptions, lines: span }) =
            fatal_index.map(|index| tracebacks.swap_remove(index)).or_else(|| tracebacks.pop())
        else {
            return Self { tail_lines: summarize_tail(lines), ..Self::default() };
        };
        let may_be_handled = fatal_index.is_none() && lines[span.end..].iter().any(is_informative);
        let mut preceding_lines = &lines[..marker_index.filter(|_| fatal_index.is_some()).unwrap_or(span.start)];
        exceptions.reverse();
        // Where the user's code ran in a subprocess, Airflow's own exception says only that it failed.
        if !exceptions.iter().any(TracebackException::has_user_frame)
            && let Some(child) = tracebacks.into_iter().rfind(|candidate| candidate.lines.end <= preceding_lines.len())
            && preceding_lines[child.lines.end..].iter().filter(|line| is_informative(line)).count() <= 2
        {
            preceding_lines = &preceding_lines[..child.lines.start];
            exceptions.splice(..0, child.exceptions.into_iter().rev());
            exceptions
                .truncate(exceptions.iter().rposition(TracebackException::has_user_frame).unwrap_or_default() + 1);
        }
        let innermost_frame = exceptions[0].frames.last().filter(|frame| frame.is_library());
        let library_location = innermost_frame
            .and_then(|frame| Some(format!("{}:{}", frame.file.rsplit_once("-packages/")?.1, frame.line)));
        for exception in &mut exceptions {
            exception.frames.retain(|frame| !frame.is_library());
            exception.frames.dedup_by(|a, b| (&a.file, a.line) == (&b.file, b.line));
            exception.frames.drain(..exception.frames.len().saturating_sub(4));
            for frame in &mut exception.frames {
                resolve_frame(frame, project_root);
            }
        }
        if exceptions.len() > 3 {
            exceptions.drain(2..exceptions.len() - 1);
        }
        let tail_lines = match may_be_handled {
            true => summarize_tail(&lines[span.end..]),
            false if preceding_lines.iter().any(is_informative) => summarize_tail(preceding_lines),
            false => Vec::new(),
        };
        Self { exceptions, library_location, may_be_handled, tail_lines }
    }

    /// Whether the log ends with an exception that the task did not handle.
    pub fn has_fatal_exception(&self) -> bool {
        !self.exceptions.is_empty() && !self.may_be_handled
    }

    /// Whether the task called `sys.exit`, for which Airflow 3 logs no traceback.
    pub(in crate::airflow) fn has_called_exit(&self) -> bool {
        let mut codes = self.tail_lines.iter().filter_map(|line| line.strip_prefix("Task exited (exit code "));
        codes.any(|code| !code.starts_with('-'))
    }

    /// The exception's first line and the user's line that led to it, or else the log's last line.
    pub fn format_headline(&self) -> String {
        let Some(exception) = self.exceptions.first().filter(|_| !self.may_be_handled) else {
            return self.tail_lines.last().cloned().unwrap_or_default();
        };
        let location = exception.frames.last().map(|frame| format!(" ({}:{})", frame.file, frame.line));
        format!(
            "{}{}",
            truncate_end(exception.message.lines().next().unwrap_or_default(), 200),
            location.unwrap_or_default()
        )
    }

    /// Whether a frame lacks its source line, as in early Airflow 3 releases, or points into a generated script.
    pub(in crate::airflow) fn lacks_source(&self) -> bool {
        self.exceptions
            .iter()
            .flat_map(|exception| &exception.frames)
            .any(|frame| frame.source.is_none() || frame.is_in_generated_script())
    }

    /// Takes the missing source lines of the file at `path` from its `content`.
    pub(in crate::airflow) fn add_source(&mut self, path: &str, content: &str, project_root: &Path) {
        for exception in &mut self.exceptions {
            exception.frames.retain_mut(|frame| {
                if frame.is_in_generated_script() {
                    let Some(line) = find_original_line(frame, content) else { return frame.is_in_function() };
                    (frame.file, frame.line) = (path.to_owned(), line);
                    resolve_frame(frame, project_root);
                } else if frame.source.is_none() && Path::new(path).ends_with(&frame.file) {
                    frame.source = get_source_line(content, frame.line);
                }
                true
            });
        }
    }

    /// Serializes the exceptions and the log tail for `--json`.
    pub(in crate::airflow) fn to_json(&self) -> Value {
        let frame =
            |f: &TracebackFrame| json!({"file": f.file, "line": f.line, "function": f.function, "source": f.source});
        let exception = |e: &TracebackException| json!({"message": truncate_middle(&e.message, 500), "frames": Value::from_iter(e.frames.iter().map(frame))});
        json!({"exceptions": Value::from_iter(self.exceptions.iter().map(exception)), "last_lines": self.tail_lines})
    }

    fn format_exceptions(&self) -> String {
        let mut lines = Vec::new();
        for (index, exception) in self.exceptions.iter().enumerate() {
            lines.push(match index {
                0 if self.may_be_handled => {
                    format!("Earlier, and perhaps handled: {}", truncate_end(&exception.message, 160))
                }
                0 => truncate_middle(&exception.message, 500).into_owned(),
                _ => format!("caused by {}", truncate_end(&exception.message, 200)),
            });
            let first_frame_index = if index == 0 { 0 } else { exception.frames.len().saturating_sub(1) };
            for TracebackFrame { file, line, function, source } in &exception.frames[first_frame_index..] {
                let function = function.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
                let source =
                    source.as_ref().map(|source| format!(": {}", truncate_end(source, 120))).unwrap_or_default();
                lines.push(format!("  {file}:{line}{function}{source}"));
            }
            lines.extend(
                self.library_location.iter().filter(|_| index == 0).map(|location| format!("  raised in {location}")),
            );
        }
        truncate_end(&lines.join("\n"), MAX_SUMMARY_BYTES - 300).into_owned()
    }
}

impl fmt::Display for FailureSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::from_iter(Some(self.format_exceptions()).filter(|text| !text.is_empty()));
        // Reserve 50 bytes for the heading and indentation.
        let mut fits_budget = limit_total_bytes(MAX_SUMMARY_BYTES - 50 - parts.concat().len());
        let line_count = self.tail_lines.iter().rev().take_while(|line| fits_budget(line)).count();
        if line_count > 0 {
            let tail = self.tail_lines[self.tail_lines.len() - line_count..].join("\n");
            parts.push(format!("Last log lines:\n{}", indent_lines(&tail)));
        }
        f.write_str(&parts.join("\n"))
    }
}

fn is_informative(line: &LogLine) -> bool {
    !line.is_boilerplate && line.text.contains(char::is_alphanumeric)
}

/// Returns the last `MAX_TAIL_LINES` informative lines, collapsing lines that differ only in digits. Earlier errors
/// come first, each with its indented continuation lines. If no line is informative, Airflow's boilerplate is used,
/// since it says why the log could not be read.
fn summarize_tail(lines: &[LogLine]) -> Vec<String> {
    let mut informative_lines: Vec<_> = skip_library_frames(lines).filter(|line| is_informative(line)).collect();
    if informative_lines.is_empty() {
        informative_lines = lines.iter().filter(|line| !line.text.is_empty()).collect();
    }
    let is_similar = |a: &&LogLine, b: &&LogLine| {
        let [a, b] = [a, b].map(|line| line.text.bytes().filter(|byte| !byte.is_ascii_digit()));
        a.eq(b)
    };
    let groups: Vec<_> = informative_lines.chunk_by(is_similar).collect();
    let (earlier_groups, tail) = groups.split_at(groups.len().saturating_sub(MAX_TAIL_LINES));
    let paragraphs = earlier_groups.chunk_by(|_, next| next[0].text.starts_with(' '));
    let find_error = |lines: &[&[&LogLine]]| lines.iter().position(|group| is_error_line(group[0]));
    let errors: Vec<_> = paragraphs.filter_map(|lines| Some(lines[find_error(lines)?..].iter().take(3))).collect();
    let selected_groups = errors[errors.len().saturating_sub(3)..].iter().cloned().flatten().chain(tail);
    let format_group = |group: &&[&LogLine]| match (truncate_end(&group[group.len() - 1].text, 220), group.len()) {
        (text, 1) => text.into_owned(),
        (text, count) => format!("{text} (after {} like it)", count - 1),
    };
    selected_groups.map(format_group).collect()
}

/// Skips the library frames of a subprocess's traceback, which would displace the user's frames and output.
fn skip_library_frames(lines: &[LogLine]) -> impl Iterator<Item = &LogLine> {
    let mut in_library = false;
    lines.iter().filter(move |line| {
        in_library = TracebackFrame::parse(&line.text)
            .map_or(in_library && line.text.starts_with("    "), |frame| frame.is_library());
        !in_library
    })
}

/// A subprocess's errors are logged at level `INFO`, so the text is matched as well as the level.
fn is_error_line(line: &LogLine) -> bool {
    let is_error_record = line.level == NoticeLevel::Error && !line.time.is_empty();
    let error_markers = ["Error:", "Error in", "ERROR", "error:", "Exception:", "FATAL", "Failure in"];
    !line.text.contains("ERROR=0") && (is_error_record || error_markers.iter().any(|marker| line.text.contains(marker)))
}

/// Rewrites a path on Airflow's host or container relative to `project_root`, and fills in a missing source line.
fn resolve_frame(frame: &mut TracebackFrame, project_root: &Path) {
    let Some(relative_path) = resolve_project_path(&frame.file, project_root) else { return };
    if frame.source.is_none() && relative_path.extension().is_some_and(|extension| extension == "py") {
        let content = file::read_text(&project_root.join(&relative_path)).ok().flatten();
        frame.source = content.and_then(|content| get_source_line(&content, frame.line));
    }
    frame.file = relative_path.display().to_string();
}

/// Returns the longest suffix of `path` that names a file in `project_root`. A bare file name matches only if it is the
/// entire `path`, which is how Airflow 3 names a file in the Dags directory.
pub fn resolve_project_path(path: &str, project_root: &Path) -> Option<PathBuf> {
    let path = Path::new(path);
    if path.components().any(|part| part == Component::ParentDir) {
        return None;
    }
    if let Ok(relative_path) = path.strip_prefix(project_root) {
        return Some(relative_path.to_owned());
    }
    let parts: Vec<_> = path.components().filter(|part| matches!(part, Component::Normal(_))).collect();
    let suffixes = (0..parts.len().saturating_sub(1)).map(|start| PathBuf::from_iter(&parts[start..]));
    let dags_paths =
        DEFAULT_DAGS_DIRECTORIES.iter().filter(|_| path.is_relative()).map(|name| Path::new(name).join(path));
    dags_paths.chain(suffixes).find(|relative_path| project_root.join(relative_path).is_file())
}

/// Maps a frame of a generated script to its line number in the original file's `content`.
fn find_original_line(frame: &TracebackFrame, content: &str) -> Option<usize> {
    let definition = format!("def {}(", frame.function.as_ref()?);
    let mut body = (1..).zip(content.lines().map(str::trim)).skip_while(|(_, line)| !line.starts_with(&definition));
    body.find(|(_, line)| Some(*line) == frame.source.as_deref()).map(|(line_number, _)| line_number)
}

fn get_source_line(content: &str, line_number: usize) -> Option<String> {
    Some(AirflowRedactor::default().redact_text(content.lines().nth(line_number.checked_sub(1)?)?.trim()).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_record(level: &str, text: &str) -> String {
        format!("[2027-01-02T18:05:47.435+0000] {{etl.py:1}} {level} - {text}\n")
    }

    fn format_traceback(file: &str, message: &str) -> String {
        format!("Traceback (most recent call last):\n  File \"{file}\", line 2, in f\n    go()\n    ^^^^\n{message}")
    }

    fn summarize_log(log: &str) -> String {
        FailureSummary::from_log(log, Path::new("/shop")).to_string()
    }

    #[test]
    fn fatal_exception_takes_precedence_over_handled_and_callback_exceptions() {
        let log = [
            format_record(
                "ERROR",
                &format!("Task failed with exception\n{}", format_traceback("/shop/dags/a.py", "KeyError: 'x'")),
            ),
            format_record(
                "ERROR",
                &format!("Error in callback\n{}", format_traceback("/shop/dags/b.py", "OSError: no mail")),
            ),
        ];
        assert_eq!(summarize_log(&log.concat()), "KeyError: 'x'\n  dags/a.py:2 in f: go()");
    }

    #[test]
    fn traceback_followed_by_output_is_not_reported_as_fatal() {
        let log = format_record("ERROR", &format_traceback("/shop/a.py", "OSError: retry"))
            + &format_record("INFO", "reading");
        assert!(!FailureSummary::from_log(&log, Path::new("/shop")).has_fatal_exception());
        assert!(summarize_log(&log).starts_with("Earlier, and perhaps handled: OSError: retry"));
    }

    #[test]
    fn causes_and_library_frames_are_named() {
        let cause = format_traceback("/shop/a.py", "KeyError: 1");
        let outer_traceback = format_traceback("/v/site-packages/pg/db.py", "pg.Error: bad\nLINE 1: selec");
        let log = format!(
            "{cause}\n\nDuring handling of the above exception, another exception occurred:\n\n{outer_traceback}"
        );
        let expected =
            "pg.Error: bad\nLINE 1: selec\n  raised in pg/db.py:2\ncaused by KeyError: 1\n  a.py:2 in f: go()";
        assert_eq!(summarize_log(&log), expected);
    }

    #[test]
    fn a_syntax_error_needs_no_heading() {
        let log = "  File \"/shop/dags/a.py\", line 9\n    def f(\n         ^\nSyntaxError: '(' was never closed";
        assert_eq!(summarize_log(log), "SyntaxError: '(' was never closed\n  dags/a.py:9: def f(");
    }

    #[test]
    fn a_containers_frame_gets_the_projects_path_and_source() {
        let project = tempfile::tempdir().unwrap();
        std::fs::create_dir(project.path().join("dags")).unwrap();
        std::fs::write(project.path().join("dags/a.py"), "def f():\n    1 / 0\n").unwrap();
        let frames = json!([{"filename": "/usr/local/airflow/dags/a.py", "lineno": 2, "name": "f"}]);
        let event = json!({"event": "x", "error_detail": [{"exc_type": "E", "exc_value": "v", "frames": frames}]});
        let text = FailureSummary::from_log(&event.to_string(), project.path()).to_string();
        assert!(text.starts_with("E: v\n  dags/a.py:2 in f: 1 / 0"), "{text}");
    }

    #[test]
    fn an_errors_indented_reason_and_the_end_of_a_long_message_are_kept() {
        let output_lines = ["Database Error in model orders", "  column amt does not exist"].map(String::from);
        let output_lines = output_lines.into_iter().chain((1..12).map(|length| "ok ".repeat(length)));
        let message = format!("pg.Error: select {} DETAIL: no such column", "a, ".repeat(900));
        let log = String::from_iter(output_lines.map(|line| format_record("INFO", &line)));
        let text = summarize_log(&(log + &format_record("ERROR", &format_traceback("/shop/a.py", &message))));
        assert!(
            text.contains("orders\n    column amt does not exist") && text.contains("DETAIL: no such column"),
            "{text}"
        );
    }

    #[test]
    fn a_function_that_ran_in_another_python_is_found_in_its_dag() {
        let child = format_traceback("/tmp/venv-call1a/script.py", "KeyError: 'x'");
        let airflow_traceback =
            format_traceback("/v/site-packages/airflow/python.py", "AirflowException: Process returned 1");
        let log = String::from_iter(child.lines().map(|line| format_record("INFO", line)))
            + &format_record("ERROR", &format!("Task failed with exception\n{airflow_traceback}"));
        let mut failure = FailureSummary::from_log(&log, Path::new("/shop"));
        failure.add_source("/shop/dags/a.py", "go()\n@task.external_python\ndef f():\n    go()\n", Path::new("/shop"));
        assert_eq!(failure.to_string(), "KeyError: 'x'\n  dags/a.py:4 in f: go()");
    }

    #[test]
    fn early_error_is_kept_within_the_size_limit() {
        let noise: String = (0..500).map(|n| format_record("INFO", &"é".repeat(n % 7 + 1))).collect();
        let long_traceback = format_traceback("/shop/a.py", &"E".repeat(9000));
        let log =
            format_record("INFO", "Database Error in model orders") + &noise + &format_record("ERROR", &long_traceback);
        let text = summarize_log(&log);
        assert!(text.contains("Database Error in model orders") && text.len() <= MAX_SUMMARY_BYTES, "{text}");
    }
}
