//! Parses one JSON event of an Airflow 3 log and formats it as Python would have printed it.

use std::fmt::Write;

use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
pub struct TaskLogEvent {
    event: Value,
    timestamp: Option<String>,
    #[serde(default)]
    pub level: String,
    #[serde(default)]
    pub filename: String,
    #[serde(default)]
    logger: String,
    signal_name: Option<String>,
    exit_code: Option<i64>,
    /// The exception that was raised comes first, and then what caused it.
    error_detail: Option<Vec<ExceptionStack>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ExceptionStack {
    exc_type: String,
    exc_value: String,
    exc_notes: Vec<String>,
    frames: Vec<EventFrame>,
    /// The members of an exception group.
    exceptions: Vec<Vec<ExceptionStack>>,
}

#[derive(Deserialize)]
struct EventFrame {
    filename: String,
    lineno: u32,
    name: String,
    line: Option<String>,
}

impl TaskLogEvent {
    /// Returns `None` if `line` is not a JSON event.
    pub fn parse(line: &str) -> Option<Self> {
        line.starts_with('{').then(|| serde_json::from_str(line).ok())?
    }

    pub fn has_message(&self, message: &str) -> bool {
        self.event == message
    }

    /// Whether the event came from the task's stdout or stderr.
    pub fn is_task_output(&self) -> bool {
        self.logger.ends_with("stdout") || self.logger.ends_with("stderr")
    }

    /// The `HH:MM:SS` part of the timestamp, or an empty string.
    pub fn time_of_day(&self) -> &str {
        self.timestamp.as_deref().and_then(|timestamp| timestamp.get(11..19)).unwrap_or_default()
    }

    /// Formats the message, followed by its chained tracebacks, root cause first.
    pub fn format_text(&self) -> String {
        let mut text = self.signal_name.as_ref().map(|signal| format!("{signal}: ")).unwrap_or_default();
        text.push_str(&self.event.as_str().map_or_else(|| self.event.to_string(), str::to_owned));
        text.extend(self.exit_code.map(|code| format!(" (exit code {code})")));
        let mut stacks = Vec::new();
        flatten_stacks(self.error_detail.as_deref().unwrap_or_default(), &mut stacks);
        for (index, stack) in stacks.iter().rev().enumerate() {
            if index > 0 {
                text.push_str("\n\nThe above exception was the direct cause of the following exception:\n");
            }
            stack.write_traceback(&mut text);
        }
        text
    }
}

fn flatten_stacks<'a>(stacks: &'a [ExceptionStack], flattened: &mut Vec<&'a ExceptionStack>) {
    for stack in stacks {
        flattened.push(stack);
        for member in &stack.exceptions {
            flatten_stacks(member, flattened);
        }
    }
}

impl ExceptionStack {
    fn write_traceback(&self, text: &mut String) {
        text.push_str("\nTraceback (most recent call last):");
        for EventFrame { filename, lineno, name, line } in &self.frames {
            let _ = write!(text, "\n  File \"{filename}\", line {lineno}, in {name}");
            text.extend(line.iter().filter(|line| !line.is_empty()).map(|line| format!("\n    {line}")));
        }
        let _ = write!(text, "\n{}: {}", self.exc_type, self.exc_value);
        text.extend(self.exc_notes.iter().map(|note| format!("\n{note}")));
    }
}
