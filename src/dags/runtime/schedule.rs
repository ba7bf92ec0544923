//! Previews a Dag's next runs and their data intervals.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::imports::format_failure_detail;
use super::{DagImporter, PythonRunner};

const MAX_RUN_COUNT: usize = 1000;

#[derive(Debug, Serialize)]
pub struct SchedulePreview {
    dag: String,
    airflow: String,
    schedule: String,
    catchup: bool,
    #[serde(flatten)]
    runs: UpcomingRuns,
}

#[derive(Debug, Serialize, Deserialize)]
struct UpcomingRuns {
    timezone: String,
    runs: Vec<ScheduledRun>,
    /// The runs that are due already, which a Dag with no history would start as soon as it is unpaused.
    backlog: Option<RunBacklog>,
}

#[derive(Debug, Serialize, Deserialize)]
struct ScheduledRun {
    run_after: String,
    interval: Option<(String, String)>,
}

#[derive(Debug, Serialize, Deserialize)]
struct RunBacklog {
    first: ScheduledRun,
    count: usize,
    /// Whether counting stopped before the end.
    #[serde(rename = "more")]
    is_truncated: bool,
}

impl DagImporter {
    /// Returns the next `count` runs, from now or from `start_date` in the Dag's time zone.
    pub async fn preview_schedule(
        &self,
        runner: &PythonRunner,
        files: &[PathBuf],
        dag: &str,
        count: usize,
        start_date: Option<&str>,
    ) -> Result<SchedulePreview> {
        ensure!((1..=MAX_RUN_COUNT).contains(&count), "the number of runs must be from 1 to {MAX_RUN_COUNT}");
        start_date.map(validate_date).transpose()?;
        let (file, dag) = self.locate_dag(runner, files, dag).await?;
        let config = self.build_server_config(runner, self.find_layout(&file)).await?;
        let now = self.settings.clock.now().strftime("%Y-%m-%dT%H:%M:%S+00:00").to_string();
        let file = file.to_string_lossy();
        let job =
            json!({"job": "schedule", "file": file, "dag": dag.id, "count": count, "from": start_date, "now": now});
        let mut response = self.run_jobs(&config, &[job]).await?;
        let result = response.results.pop().context("Python gave no result")?;
        if let Some(error) = result.error {
            bail!("the timetable of {} failed:\n{}", dag.id, format_failure_detail(&error, config.report_root()));
        }
        ensure!(!result.timed_out, "the timetable of {} did not answer in time. Look for an endless loop", dag.id);
        let runs = serde_json::from_value(result.value)?;
        Ok(SchedulePreview {
            dag: dag.id,
            airflow: response.airflow,
            schedule: dag.schedule,
            catchup: dag.catchup,
            runs,
        })
    }
}

/// Fails unless `text` is an ISO 8601 date, date-time or timestamp.
pub(super) fn validate_date(text: &str) -> Result<()> {
    let is_date = text.parse::<jiff::Timestamp>().is_ok() || text.parse::<jiff::civil::DateTime>().is_ok();
    ensure!(is_date, "{text:?} is not a date. Write it as 2025-03-30 or 2025-03-30T02:00");
    Ok(())
}

/// `2025-03-30T02:00:00+01:00` as `2025-03-30 02:00 +01:00`, with seconds only if there are any and no offset for UTC.
fn format_timestamp(time: &str) -> String {
    let Some((local, offset)) = time.split_at_checked(19) else { return time.to_owned() };
    let local = local.strip_suffix(":00").unwrap_or(local).replace('T', " ");
    if offset == "+00:00" { local } else { format!("{local} {offset}") }
}

impl fmt::Display for ScheduledRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let date = self.run_after.get(..10).and_then(|date| date.parse::<jiff::civil::Date>().ok());
        let weekday = date.map(|date| date.strftime("%a ").to_string()).unwrap_or_default();
        write!(f, "{weekday}{}", format_timestamp(&self.run_after))?;
        match &self.interval {
            Some((start, end)) if start == end => write!(f, "  data interval: the instant {}", format_timestamp(start)),
            Some((start, end)) => write!(f, "  data interval: {} → {}", format_timestamp(start), format_timestamp(end)),
            None => write!(f, "  no data interval"),
        }
    }
}

impl fmt::Display for SchedulePreview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { dag, airflow, schedule, runs: UpcomingRuns { timezone, runs, backlog }, .. } = self;
        let catchup = if self.catchup { "on" } else { "off" };
        write!(f, "{dag} on Airflow {airflow}: schedule {schedule}, catchup {catchup}, times in {timezone}")?;
        runs.iter().try_for_each(|run| write!(f, "\n  {run}"))?;
        if runs.is_empty() {
            write!(f, "\n  The clock starts no further runs.")?;
        }
        let Some(RunBacklog { first, count, is_truncated }) = backlog else { return Ok(()) };
        let due_runs = match (count, is_truncated) {
            (1, _) => "this run".to_owned(),
            (_, false) => format!("{count} runs, the first being"),
            (_, true) => format!("at least {count} runs, the first being"),
        };
        write!(f, "\nIf it has never run, unpausing it starts {due_runs}:\n  {first}")
    }
}
