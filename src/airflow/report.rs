//! The result type of an `af` command, and the text form of Airflow's records.

use serde_json::Value;

use super::mask::AirflowRedactor;
use crate::text::{format_duration, format_timestamp, truncate_end};

/// Fields that are omitted from text output.
const OMITTED_FIELDS: [&str; 9] = [
    "file_token",
    "ui_color",
    "ui_fgcolor",
    "dag_display_name",
    "task_display_name",
    "dag_version",
    "dag_versions",
    "latest_dag_version",
    "unixname",
];

/// Name suffixes of Airflow's timestamp fields.
const TIMESTAMP_SUFFIXES: [&str; 10] =
    ["timestamp", "_date", "_time", "_at", "_when", "_after", "_start", "_end", "_decision", "next_dagrun"];

#[derive(Debug, Default)]
pub struct AfReport {
    pub text: String,
    pub json: Value,
    /// Whether the awaited run did not succeed, or there was no task to clear.
    pub is_failure: bool,
}

impl AfReport {
    pub(super) fn new(text: impl Into<String>, json: Value) -> Self {
        Self { text: text.into(), json, is_failure: false }
    }

    /// Redacts `record` and formats it one field per line.
    pub(super) fn from_record(mut record: Value, mut redactor: AirflowRedactor) -> Self {
        redactor.redact_json(&mut record);
        Self::new(format_record(&record), record)
    }
}

/// Formats `value` for display, using the field's `name` to recognize timestamps and durations. Null gives an empty
/// string.
pub fn format_field(name: &str, value: &Value) -> String {
    let is_time = TIMESTAMP_SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
    match value {
        Value::Null => String::new(),
        Value::String(text) if is_time => text.parse().map_or_else(|_| text.clone(), format_timestamp),
        Value::String(text) => text.clone(),
        Value::Number(number) if name == "duration" => format_duration(number.as_f64().unwrap_or_default()),
        Value::Number(number) if name == "map_index" && number.as_i64() == Some(-1) => String::new(),
        Value::Array(items) => {
            let format_item =
                |item: &Value| format_field("", item.get("name").or_else(|| item.get("dag_id")).unwrap_or(item));
            items.iter().map(format_item).collect::<Vec<_>>().join(",")
        }
        Value::Object(fields) if fields.is_empty() => String::new(),
        Value::Object(_) => match (&value["__type"], value["days"].as_f64().zip(value["seconds"].as_f64())) {
            (Value::String(_), Some((days, seconds))) => format_duration(days * 86400.0 + seconds),
            (Value::String(_), None) if value["value"].is_string() => format_field(name, &value["value"]),
            _ => value.to_string(),
        },
        Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

/// Formats `record` one field per line, omitting empty fields.
fn format_record(record: &Value) -> String {
    let fields = record.as_object().into_iter().flatten().filter(|(name, _)| !OMITTED_FIELDS.contains(&name.as_str()));
    let non_empty_fields =
        fields.map(|(name, value)| (name, format_field(name, value))).filter(|(_, value)| !value.is_empty());
    non_empty_fields
        .map(|(name, value)| format!("{name}: {}", truncate_end(&value, 2000)))
        .collect::<Vec<_>>()
        .join("\n")
}
