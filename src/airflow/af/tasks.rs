//! `af tasks`: shows tasks and task instances, prints their logs and clears them.

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use regex::{Regex, RegexBuilder};
use reqwest::StatusCode;
use serde_json::{Value, json};

use super::dags::DagArgs;
use super::runs::RunArgs;
use super::{AfContext, parse_id};
use crate::airflow::client::ApiRequest;
use crate::airflow::report::AfReport;
use crate::airflow::{AirflowClient, AirflowError, LogLine, TaskInstance};
use crate::protocol::AirflowAccess;
use crate::text::{format_count, join_truncated, limit_total_bytes, truncate_end};

pub const TASK_INSTANCE_COLUMNS: &str = "task=task_id index=map_index state try=try_number started=start_date duration";
/// Output limits for a log when neither `--lines` nor `--full` is given.
const DEFAULT_LOG_LINES: usize = 100;
const DEFAULT_LOG_BYTES: usize = 12_000;

#[derive(Clone, Debug, Subcommand)]
pub enum TasksCommand {
    /// List a Dag's tasks and what follows each
    List(DagArgs),
    /// Show a task's definition
    Get {
        #[command(flatten)]
        dag: DagArgs,
        #[arg(value_parser = parse_id)]
        task: String,
    },
    /// Show a task in one run, with its rendered templates
    Instance(TaskArgs),
    /// Print the end of a task's log, or the lines that match
    Logs(TaskLogsArgs),
    /// Run some of a run's tasks again. It only lists them, unless given --no-dry-run
    Clear(ClearTasksArgs),
}

#[derive(Clone, Debug, Args)]
pub struct TaskArgs {
    #[command(flatten)]
    run: RunArgs,
    #[arg(value_parser = parse_id)]
    task: String,
    /// Which one of a mapped task; by default the first that failed
    #[arg(short, long, value_name = "N", allow_negative_numbers = true)]
    map_index: Option<i32>,
}

#[derive(Clone, Debug, Args)]
pub struct TaskLogsArgs {
    #[command(flatten)]
    task: TaskArgs,
    /// Which try; by default the latest
    #[arg(short = 't', long = "try", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    attempt: Option<u32>,
    /// How many lines to print [default: 100]
    #[arg(short = 'n', long, value_name = "N", visible_alias = "tail")]
    lines: Option<usize>,
    /// Start at this line, in place of showing the end
    #[arg(long, value_name = "LINE")]
    from: Option<usize>,
    /// Only the lines that match this regular expression, in any letter case
    #[arg(short, long, value_name = "PATTERN", value_parser = |text: &str| RegexBuilder::new(text).case_insensitive(true).build())]
    grep: Option<Regex>,
    /// Every line, Airflow's own bookkeeping too
    #[arg(long, conflicts_with = "lines")]
    full: bool,
}

#[derive(Clone, Debug, Args)]
pub struct ClearTasksArgs {
    #[command(flatten)]
    run: RunArgs,
    /// Task ids, with commas between
    #[arg(required = true, value_delimiter = ',', value_parser = parse_id)]
    tasks: Vec<String>,
    /// Only this one of each mapped task; Airflow 3 only
    #[arg(short, long, value_name = "N")]
    map_index: Option<u32>,
    /// Really clear them
    #[arg(short = 'D', long, conflicts_with = "dry_run")]
    no_dry_run: bool,
    #[arg(short, long, hide = true)]
    dry_run: bool,
    /// Leave alone those that did not fail
    #[arg(short = 'f', long)]
    only_failed: bool,
    /// Also the tasks that follow them
    #[arg(long)]
    downstream: bool,
    #[command(flatten)]
    rerun: RerunOptions,
}

#[derive(Clone, Debug, Args)]
pub struct RerunOptions {
    /// With a versioned Dag bundle, use the latest code in place of the run's own
    #[arg(long)]
    latest: bool,
}

impl RerunOptions {
    /// Adds `run_on_latest_version` to a clear request's `body` if `--latest` was given on Airflow 3.
    pub fn apply_to_body(&self, mut body: Value, client: &AirflowClient) -> Value {
        // Airflow 2 has only the latest code.
        if client.select_by_version(false, self.latest) {
            body["run_on_latest_version"] = json!(true);
        }
        body
    }
}

impl TasksCommand {
    /// Only `clear --no-dry-run` is destructive; the other subcommands read.
    pub fn required_access(&self) -> AirflowAccess {
        if matches!(self, Self::Clear(ClearTasksArgs { no_dry_run: true, .. })) {
            AirflowAccess::Destroy
        } else {
            AirflowAccess::Read
        }
    }

    pub(super) async fn run(&self, session: &AfContext) -> Result<AfReport> {
        let client = &session.client;
        match self {
            Self::List(DagArgs { dag }) => list_tasks(session, dag).await,
            Self::Get { dag: DagArgs { dag }, task } => {
                session.show_record(&ApiRequest::get(&["dags", dag, "tasks", task])).await
            }
            Self::Instance(task) => {
                let (record, redactor) = tokio::join!(task.fetch_record(client), client.get_redactor());
                Ok(AfReport::from_record(record?, redactor))
            }
            Self::Logs(logs) => logs.run(client).await,
            Self::Clear(clear) => clear.run(client).await,
        }
    }
}

/// Lists the tasks of `dag` with their operators, trigger rules and downstream tasks.
pub(super) async fn list_tasks(session: &AfContext, dag: &str) -> Result<AfReport> {
    let columns = "task=task_id operator=operator_name rule=trigger_rule downstream=downstream_task_ids";
    session.list_unpaged(&ApiRequest::get(&["dags", dag, "tasks"]), "tasks", columns).await
}

impl TaskArgs {
    async fn fetch_record(&self, client: &AirflowClient) -> Result<Value> {
        let Self { run: RunArgs { dag, run }, task, .. } = self;
        let index = self.map_index.and_then(|index| index.try_into().ok());
        let error = match client.fetch_json(&AirflowClient::build_task_instance_request(dag, run, task, index)).await {
            Err(error) if index.is_none() && AirflowError::has_status(&error, StatusCode::NOT_FOUND) => error,
            record => return record,
        };
        let mapped_request = ApiRequest::get(&["dags", dag, "dagRuns", run, "taskInstances", task, "listMapped"]);
        for request in [mapped_request.clone().with_param("state", "failed"), mapped_request] {
            if let Some(record) =
                client.fetch_records(&request, "task_instances", 0, 1).await.ok().and_then(|mut page| page.items.pop())
            {
                return Ok(record);
            }
        }
        Err(error)
    }
}

impl TaskLogsArgs {
    async fn run(&self, client: &AirflowClient) -> Result<AfReport> {
        let task: TaskInstance = serde_json::from_value(self.task.fetch_record(client).await?)?;
        let (label, latest_attempt) = (task.display_name(), task.try_number);
        ensure!(latest_attempt > 0, "{label} has no log, since it has not started: its state is {}", task.state.name());
        let attempt = self.attempt.unwrap_or(latest_attempt);
        ensure!(attempt <= latest_attempt, "{label} has no try {attempt}. Its latest is {latest_attempt}");
        let log = client.fetch_log(&task, attempt).await?;
        let (selected_lines, match_count) = self.select_lines(&log);
        let mut heading = format!(
            "{label}, try {attempt} of {latest_attempt} ({}), {}",
            task.state.name(),
            format_count(log.len(), "line")
        );
        if self.grep.is_some() {
            heading += &format!(", {match_count} matching");
        }
        if let (Some((first, _)), Some((last, _)), true) =
            (selected_lines.first(), selected_lines.last(), selected_lines.len() < match_count)
        {
            heading += &format!("; here {first}-{last}. --grep PATTERN, --from LINE or --lines N show others");
        }
        let format_line = |(number, text): &(usize, String)| {
            if self.grep.is_some() { format!("{number}: {text}") } else { text.clone() }
        };
        let content = selected_lines.iter().map(format_line).collect::<Vec<_>>().join("\n");
        let json = json!({"task_id": task.task_id, "map_index": task.map_index, "try_number": attempt, "total_lines": log.len(), "content": content});
        Ok(AfReport::new(format!("{heading}.\n{content}"), json))
    }

    /// Returns the lines to print with their line numbers, and the number of lines that passed the filter.
    fn select_lines(&self, log: &[LogLine]) -> (Vec<(usize, String)>, usize) {
        let includes_boilerplate = self.full || log.iter().all(|line| line.is_boilerplate || line.text.is_empty());
        let is_match = |line: &LogLine| match &self.grep {
            Some(pattern) => pattern.is_match(&line.to_string()),
            None => includes_boilerplate || !line.is_boilerplate,
        };
        let mut matching_lines: Vec<_> = (1..).zip(log).filter(|(_, line)| is_match(line)).collect();
        let total = matching_lines.len();
        match self.from {
            Some(from) => matching_lines.retain(|(number, _)| *number >= from),
            None => matching_lines.reverse(),
        }
        let (max_lines, max_bytes, max_line_bytes) = match (self.full, self.lines) {
            (true, _) => (usize::MAX, usize::MAX, usize::MAX),
            (false, Some(max_lines)) => (max_lines, usize::MAX, 1000),
            (false, None) => (DEFAULT_LOG_LINES, DEFAULT_LOG_BYTES, 1000),
        };
        let texts = matching_lines
            .into_iter()
            .take(max_lines)
            .map(|(number, line)| (number, truncate_end(&line.to_string(), max_line_bytes).into_owned()));
        let mut fits_budget = limit_total_bytes(max_bytes);
        let mut selected_lines: Vec<_> = texts.take_while(|(_, text)| fits_budget(text)).collect();
        selected_lines.sort_by_key(|(number, _)| *number);
        (selected_lines, total)
    }
}

impl ClearTasksArgs {
    async fn run(&self, client: &AirflowClient) -> Result<AfReport> {
        ensure!(
            client.select_by_version(self.map_index.is_none(), true),
            "Airflow 2 cannot clear one index through its API. --only-failed leaves alone those that succeeded"
        );
        let task_selector = |task: &String| self.map_index.map_or_else(|| json!(task), |index| json!([task, index]));
        let body = json!({
            "dag_run_id": self.run.run,
            "task_ids": Value::from_iter(self.tasks.iter().map(task_selector)),
            "dry_run": !self.no_dry_run,
            "only_failed": self.only_failed,
            "include_downstream": self.downstream,
            // Without it, Airflow 2 leaves the run failed and nothing runs.
            "reset_dag_runs": true,
        });
        let request =
            ApiRequest::post(&["dags", &self.run.dag, "clearTaskInstances"], self.rerun.apply_to_body(body, client));
        let mut report = build_clear_report(
            client,
            &self.run,
            client.fetch_json(&request).await?,
            (!self.no_dry_run).then_some("Add --no-dry-run"),
        );
        // Airflow silently ignores an unknown task id.
        let cleared_tasks = report.json["task_instances"].as_array().map(Vec::as_slice).unwrap_or_default();
        let unmatched_ids: Vec<_> =
            self.tasks.iter().filter(|id| cleared_tasks.iter().all(|task| task["task_id"] != **id)).collect();
        if !cleared_tasks.is_empty() && !unmatched_ids.is_empty() {
            report.text += &format!("\nNo task matches {}.", join_truncated(&unmatched_ids, 30, unmatched_ids.len()));
        }
        Ok(report)
    }
}

/// Reports the tasks in a clear `response`. `dry_run_hint` is set after a dry run and names the flag change that
/// applies it.
pub fn build_clear_report(
    client: &AirflowClient,
    RunArgs { dag, run }: &RunArgs,
    response: Value,
    dry_run_hint: Option<&str>,
) -> AfReport {
    let tasks = serde_json::from_value::<Vec<TaskInstance>>(response["task_instances"].clone()).ok();
    let labels = tasks.as_ref().map_or("every task".into(), |tasks| {
        join_truncated(tasks.iter().map(TaskInstance::display_name), 30, tasks.len())
    });
    let text = match dry_run_hint {
        _ if labels.is_empty() => format!("No task of {dag} {run} matches. `af runs get {dag} {run}` lists them."),
        Some(hint) => format!("Nothing was changed. This would clear {labels} in {dag} {run}. {hint} to do so."),
        None => format!(
            "Cleared {labels} in {dag} {run} on {}. `af runs wait {dag} {run}` waits for the outcome.",
            client.instance
        ),
    };
    AfReport { is_failure: labels.is_empty(), ..AfReport::new(text, response) }
}
