//! The fields of Airflow's API records that Otto uses, normalized across Airflow 2 and 3.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::airflow::report::format_field;
use crate::text::format_duration;

/// The state of a run or a task instance, as Airflow spells it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct ExecutionState(pub Option<String>);

impl ExecutionState {
    /// The state's name, or `none` if it is null.
    pub fn name(&self) -> &str {
        self.0.as_deref().unwrap_or("none")
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.name() == name
    }

    /// Whether the state is terminal.
    pub fn is_final(&self) -> bool {
        ["success", "failed", "upstream_failed", "skipped", "removed"].contains(&self.name())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Dag {
    pub dag_id: String,
    pub is_paused: Option<bool>,
    pub fileloc: String,
    pub relative_fileloc: Option<String>,
    pub file_token: String,
    #[serde(deserialize_with = "deserialize_time")]
    pub last_parsed_time: Option<Timestamp>,
    pub timetable_summary: Option<String>,
    pub schedule_interval: Value,
}

impl Dag {
    /// Formats the timetable summary, or else Airflow 2's `schedule_interval`.
    pub fn format_schedule(&self) -> String {
        self.timetable_summary.clone().unwrap_or_else(|| format_field("", &self.schedule_interval))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct DagRun {
    pub dag_id: String,
    pub dag_run_id: String,
    pub state: ExecutionState,
    #[serde(deserialize_with = "deserialize_time")]
    pub logical_date: Option<Timestamp>,
    #[serde(deserialize_with = "deserialize_time")]
    pub start_date: Option<Timestamp>,
    #[serde(deserialize_with = "deserialize_time")]
    pub end_date: Option<Timestamp>,
    pub conf: Value,
}

impl DagRun {
    /// Formats the run's duration. Returns `None` until it has ended.
    pub fn format_elapsed(&self) -> Option<String> {
        format_interval(self.start_date, self.end_date)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct DagTask {
    pub task_id: String,
    pub downstream_task_ids: Vec<String>,
    pub trigger_rule: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct TaskInstance {
    pub dag_id: String,
    pub dag_run_id: String,
    pub task_id: String,
    /// None unless the task is mapped.
    #[serde(deserialize_with = "deserialize_map_index")]
    pub map_index: Option<u32>,
    pub state: ExecutionState,
    /// The latest try. It is 0 until the task has started.
    pub try_number: u32,
    pub operator: Option<String>,
    /// The display name, such as `@task.bash`. Absent on Airflow 2.
    pub operator_name: Option<String>,
    #[serde(deserialize_with = "deserialize_time")]
    pub start_date: Option<Timestamp>,
    #[serde(deserialize_with = "deserialize_time")]
    pub end_date: Option<Timestamp>,
}

impl TaskInstance {
    /// `load`, or `load[2]` when mapped.
    pub fn display_name(&self) -> String {
        self.map_index.map_or_else(|| self.task_id.clone(), |index| format!("{}[{index}]", self.task_id))
    }

    /// Formats the latest try's duration. Returns `None` until it has ended.
    pub fn format_elapsed(&self) -> Option<String> {
        format_interval(self.start_date, self.end_date)
    }

    /// Whether its latest try failed, though another may follow.
    pub fn has_failed(&self) -> bool {
        self.state.has_name("failed") || self.state.has_name("up_for_retry")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct ImportError {
    /// Absolute on Airflow 2, and relative to the Dags directory on 3.
    pub filename: String,
    pub stack_trace: String,
    /// The file's path in the project, if it is there.
    #[serde(skip_deserializing)]
    pub file: String,
    /// The traceback in one line.
    #[serde(skip_deserializing)]
    pub cause: String,
    #[serde(deserialize_with = "deserialize_time")]
    pub timestamp: Option<Timestamp>,
    #[serde(skip_serializing)]
    pub file_token: Option<String>,
}

fn format_interval(start: Option<Timestamp>, end: Option<Timestamp>) -> Option<String> {
    Some(format_duration(end?.duration_since(start?).as_secs_f64()))
}

fn deserialize_time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Timestamp>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?.and_then(|text| text.parse().ok()))
}

fn deserialize_map_index<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u32>, D::Error> {
    Ok(Option::<i64>::deserialize(deserializer)?.and_then(|index| index.try_into().ok()))
}
