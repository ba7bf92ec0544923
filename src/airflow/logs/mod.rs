//! Parses Airflow 3's JSON events and Airflow 2's text logs into the same redacted lines.

mod event;
mod failure;
mod traceback;

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

pub use failure::{FailureSummary, resolve_project_path};

use super::mask::{AirflowRedactor, REDACTED};
use crate::protocol::NoticeLevel;
use crate::text::sanitize_text;

/// The start of a record in a text log: `[2025-01-02T03:04:05.678+0000] {file.py:12} INFO - `.
static RECORD_PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^\[[0-9-]{10}[T, ]+([0-9:]{8})[^\]]*\] \{+([^:}]*)[^}]*\}+ ([A-Z]+) - ?";
    Regex::new(pattern).expect("the pattern is fixed")
});

const FAILURE_MARKER: &str = "Task failed with exception";

/// Airflow's source files whose messages are the same in every log.
const AIRFLOW_INTERNAL_FILES: [&str; 8] = [
    "taskinstance.py",
    "standard_task_runner.py",
    "task_command.py",
    "local_task_job.py",
    "local_task_job_runner.py",
    "task_runner.py",
    "dagbag.py",
    "manager.py",
];

#[derive(Clone, Debug, PartialEq)]
pub struct LogLine {
    /// `HH:MM:SS` on the first line of a record, and empty on the rest.
    pub time: String,
    pub level: NoticeLevel,
    pub text: String,
    /// Whether the line comes from Airflow's task runner rather than from the task.
    pub is_boilerplate: bool,
}

impl LogLine {
    /// Whether the exception that ended the task follows.
    fn is_failure_marker(&self) -> bool {
        self.level == NoticeLevel::Error && self.text == FAILURE_MARKER
    }
}

impl fmt::Display for LogLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.time.as_str(), self.level) {
            ("", _) => f.write_str(&self.text),
            (time, NoticeLevel::Info) => write!(f, "{time} {}", self.text),
            (time, NoticeLevel::Warning) => write!(f, "{time} WARNING {}", self.text),
            (time, NoticeLevel::Error) => write!(f, "{time} ERROR {}", self.text),
        }
    }
}

/// One message with its origin, before it is split into lines.
struct TaskLogRecord<'a> {
    time: &'a str,
    level: &'a str,
    file: &'a str,
    text: &'a str,
}

/// Parses `log` in either format, redacting secrets with `redactor`.
pub fn parse_log(log: &str, redactor: &AirflowRedactor) -> Vec<LogLine> {
    let mut parser = TaskLogParser {
        redactor,
        lines: Vec::new(),
        level: NoticeLevel::Info,
        is_boilerplate: false,
        in_private_key: false,
    };
    // Airflow 3 takes a task's output from a pipe, so the end of it can be logged after the exception.
    let mut failure_event = None;
    for line in log.lines() {
        if let Some(event) = event::TaskLogEvent::parse(line) {
            if event.has_message(FAILURE_MARKER) {
                failure_event.replace(event).inspect(|previous_event| parser.push_event(previous_event));
                continue;
            }
            failure_event
                .take_if(|_| event.level == "error" && !event.is_task_output())
                .inspect(|failure_event| parser.push_event(failure_event));
            parser.push_event(&event);
        } else if let Some((prefix, [time, file, level])) = RECORD_PREFIX.captures(line).map(|groups| groups.extract())
        {
            parser.push_record(&TaskLogRecord { time, level, file, text: &line[prefix.len()..] });
        } else {
            parser.push_record(&TaskLogRecord { time: "", level: "", file: "", text: line });
        }
    }
    failure_event.inspect(|failure_event| parser.push_event(failure_event));
    parser.lines
}

struct TaskLogParser<'a> {
    redactor: &'a AirflowRedactor,
    lines: Vec<LogLine>,
    /// The level of the last record, inherited by its continuation lines.
    level: NoticeLevel,
    is_boilerplate: bool,
    /// Set inside a private key that is logged one line per record, where no pattern can match the entire key.
    in_private_key: bool,
}

impl TaskLogParser<'_> {
    fn push_event(&mut self, event: &event::TaskLogEvent) {
        self.push_record(&TaskLogRecord {
            time: event.time_of_day(),
            level: &event.level,
            file: &event.filename,
            text: &event.format_text(),
        });
    }

    fn push_record(&mut self, record: &TaskLogRecord) {
        let text = record.text;
        let is_source_header = text.ends_with("::group::Log message source details") || text.starts_with("*** ");
        if is_source_header && self.lines.len() <= 1 {
            // Airflow 2 starts with the name of the host.
            for line in &mut self.lines {
                line.is_boilerplate |= !line.text.contains(' ');
            }
            self.is_boilerplate = true;
        }
        if text.contains("::group::") || text.contains("::endgroup::") {
            self.is_boilerplate = is_source_header;
            return;
        }
        if !record.time.is_empty() {
            self.level = match record.level.to_ascii_lowercase().as_str() {
                "error" | "critical" | "exception" => NoticeLevel::Error,
                "warning" => NoticeLevel::Warning,
                _ => NoticeLevel::Info,
            };
            self.is_boilerplate = is_boilerplate_record(record, self.level);
        }
        let mut time = record.time;
        for line in self.redactor.redact_text(&sanitize_text(text)).split('\n') {
            let is_key_line = self.in_private_key && !line.contains([' ', '-']);
            self.in_private_key = is_key_line || line.contains("PRIVATE KEY-----") && !line.contains("-----END");
            let text = if is_key_line { REDACTED } else { line.trim_end() }.to_owned();
            let time = std::mem::take(&mut time).to_owned();
            self.lines.push(LogLine { time, level: self.level, text, is_boilerplate: self.is_boilerplate });
        }
    }
}

fn is_boilerplate_record(record: &TaskLogRecord, level: NoticeLevel) -> bool {
    let is_duplicate_failure = record.text.starts_with("Failed to execute job");
    let mentions_signal = record.text.contains("return code -") || record.text.contains("Negsignal");
    is_duplicate_failure
        || level == NoticeLevel::Info && AIRFLOW_INTERNAL_FILES.contains(&record.file) && !mentions_signal
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render_log(log: &str) -> Vec<String> {
        parse_log(log, &AirflowRedactor::default())
            .iter()
            .filter(|line| !line.is_boilerplate)
            .map(LogLine::to_string)
            .collect()
    }

    #[test]
    fn text_and_json_logs_parse_identically() {
        let text = "worker-1\n INFO - ::group::Log message source details\n*** Found local files:\n INFO - ::endgroup::\n\
            [2027-01-02T18:05:46.861+0000] {taskinstance.py:2632} INFO - Dependencies all met\r\n\
            [2027-01-02, 18:05:47 UTC] {etl.py:3} WARNING - slow\nindeed\n";
        let events = r#"{"timestamp":null,"event":"::group::Log message source details"}
{"timestamp":null,"event":"/logs/attempt=1.log"}
{"timestamp":null,"event":"::endgroup::"}
{"timestamp":"2027-01-02T18:05:46Z","event":"Filling up the DagBag","level":"info","filename":"dagbag.py"}
{"timestamp":"2027-01-02T18:05:47.1Z","event":"slow\nindeed","level":"warning","logger":"task.stdout"}"#;
        assert_eq!(render_log(text), ["18:05:47 WARNING slow", "indeed"]);
        assert_eq!(render_log(events), render_log(text));
    }

    #[test]
    fn output_that_arrives_after_the_exception_is_put_before_it() {
        let event = |level: &str, logger: &str, text: &str| {
            format!(r#"{{"timestamp":"2027-01-02T18:05:46Z","level":"{level}","logger":"{logger}","event":"{text}"}}"#)
        };
        let log = [
            event("error", "task", FAILURE_MARKER),
            event("error", "task.stderr", "late"),
            event("error", "task", "Failed to run callback"),
        ];
        let texts: Vec<_> =
            parse_log(&log.join("\n"), &AirflowRedactor::default()).into_iter().map(|line| line.text).collect();
        assert_eq!(texts, ["late", FAILURE_MARKER, "Failed to run callback"]);
    }

    #[test]
    fn private_key_split_across_lines_is_redacted() {
        let log = "-----BEGIN PRIVATE KEY-----\nMIIEvQ\nIBADAN\n-----END PRIVATE KEY-----\ndone";
        assert_eq!(render_log(log)[1..], ["***", "***", "-----END PRIVATE KEY-----", "done"]);
    }
}
