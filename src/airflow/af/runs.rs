//! `af runs`: lists, diagnoses, triggers, waits for, clears and deletes Dag runs.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::{Args, Subcommand};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use reqwest::{Method, StatusCode};
use serde_json::{Map, Value, json};
use tokio::time::Instant;

use super::listing::PagingArgs;
use super::tasks::{RerunOptions, TASK_INSTANCE_COLUMNS, build_clear_report};
use super::{AfContext, dags, parse_id};
use crate::airflow::client::{ApiRequest, NEWEST_FIRST};
use crate::airflow::report::AfReport;
use crate::airflow::{AirflowClient, AirflowError, Dag, DagRun};
use crate::protocol::AirflowAccess;

#[derive(Clone, Debug, Subcommand)]
pub enum RunsCommand {
    /// List runs, newest first
    List(RunFilter),
    /// Show a run and its tasks
    Get(RunArgs),
    /// Say why a run failed: the first failures, their exceptions, your code's lines and the end of the log
    Diagnose {
        /// Without one, the Dag that failed last
        #[arg(value_parser = parse_id)]
        dag: Option<String>,
        /// Without one, the Dag's latest failed run
        #[arg(value_parser = parse_id)]
        run: Option<String>,
    },
    /// Start a run
    Trigger(TriggerArgs),
    /// Start a run, wait for its end, and diagnose it if it fails
    TriggerWait {
        #[command(flatten)]
        trigger: TriggerArgs,
        #[command(flatten)]
        wait_options: WaitOptions,
    },
    /// Wait for a run's end, and diagnose it if it fails
    Wait {
        #[command(flatten)]
        run: RunArgs,
        #[command(flatten)]
        wait_options: WaitOptions,
    },
    /// Run all of a run's tasks again
    Clear {
        #[command(flatten)]
        run: RunArgs,
        /// Only list what would be cleared
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        rerun: RerunOptions,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
    },
    /// Delete a run and its history
    Delete {
        #[command(flatten)]
        run: RunArgs,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
    },
}

#[derive(Clone, Debug, Args)]
pub struct RunArgs {
    #[arg(value_parser = parse_id)]
    pub dag: String,
    #[arg(value_parser = parse_id)]
    pub run: String,
}

#[derive(Clone, Debug, Args)]
pub struct RunFilter {
    /// Only this Dag's
    dag: Option<String>,
    /// The same as DAG
    #[arg(short, long, conflicts_with = "dag")]
    dag_id: Option<String>,
    /// Only those in these states
    #[arg(short, long, value_delimiter = ',', value_parser = ["queued", "running", "success", "failed"])]
    state: Vec<String>,
    /// Started at or after this date or time (UTC unless it has an offset)
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    start_date_gte: Option<Timestamp>,
    /// Started at or before it
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    start_date_lte: Option<Timestamp>,
    /// Ended at or after it
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    end_date_gte: Option<Timestamp>,
    /// Ended at or before it
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    end_date_lte: Option<Timestamp>,
    /// A field to sort by; -FIELD reverses
    #[arg(long, value_name = "FIELD", default_value = NEWEST_FIRST, allow_hyphen_values = true)]
    order_by: String,
    #[command(flatten)]
    paging: PagingArgs,
}

#[derive(Clone, Debug, Args)]
pub struct TriggerArgs {
    #[arg(value_parser = parse_id)]
    dag: String,
    /// A JSON object for the run's conf
    #[arg(short, long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Map<String, Value>>(text))]
    conf: Option<Map<String, Value>>,
    /// The run's id, in place of a generated one
    #[arg(short, long, value_parser = parse_id)]
    run_id: Option<String>,
    /// The run's logical date. Airflow 3 gives it none otherwise
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    logical_date: Option<Timestamp>,
    /// Fail if the Dag is paused, in place of unpausing it
    #[arg(long, overrides_with = "auto_unpause")]
    no_auto_unpause: bool,
    #[arg(long, hide = true)]
    auto_unpause: bool,
}

#[derive(Clone, Debug, Args)]
pub struct WaitOptions {
    /// Stop waiting after this long; the run goes on
    #[arg(short, long, value_name = "SECONDS", default_value = "3600", value_parser = parse_seconds)]
    timeout: Duration,
    /// The longest pause between two looks
    #[arg(short, long, value_name = "SECONDS", default_value = "5", value_parser = parse_seconds)]
    poll_interval: Duration,
}

fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    let parse_as_utc = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    text.parse().ok().or_else(parse_as_utc).ok_or("write it as 2027-01-31 or 2027-01-31T09:00:00Z")
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.01..=1e7).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("give a positive number of seconds")
}

impl RunsCommand {
    /// Triggering needs write access; deleting, and clearing without `--dry-run`, are destructive.
    pub fn required_access(&self) -> AirflowAccess {
        match self {
            Self::Trigger(_) | Self::TriggerWait { .. } => AirflowAccess::Change,
            Self::Clear { dry_run: false, .. } | Self::Delete { .. } => AirflowAccess::Destroy,
            Self::List(_) | Self::Get(_) | Self::Diagnose { .. } | Self::Wait { .. } | Self::Clear { .. } => {
                AirflowAccess::Read
            }
        }
    }

    /// Whether the command unpauses a paused Dag as a side effect.
    pub fn may_unpause(&self) -> bool {
        matches!(self, Self::Trigger(trigger) | Self::TriggerWait { trigger, .. } if !trigger.no_auto_unpause)
    }

    /// Whether the command is destructive and `--yes` is absent.
    pub fn needs_confirmation(&self) -> bool {
        matches!(self, Self::Clear { dry_run: false, yes: false, .. } | Self::Delete { yes: false, .. })
    }

    pub(super) async fn run(&self, session: &AfContext) -> Result<AfReport> {
        let client = &session.client;
        match self {
            Self::List(filter) => list_runs(session, filter).await,
            Self::Get(run) => show_run(session, run).await,
            Self::Diagnose { dag: Some(dag), run: Some(run) } => diagnose_run(session, dag, run).await,
            Self::Diagnose { dag, .. } => diagnose_latest_failure(session, dag.as_deref()).await,
            Self::Trigger(trigger) => Ok(trigger.trigger_run(client).await?.1),
            Self::TriggerWait { trigger, wait_options } => {
                let (run, trigger_report) = trigger.trigger_run(client).await?;
                (session.progress)(trigger_report.text.clone());
                let wait_report = wait_for_run(session, &run, wait_options).await?;
                Ok(AfReport { text: format!("{}\n{}", trigger_report.text, wait_report.text), ..wait_report })
            }
            Self::Wait { run, wait_options } => wait_for_run(session, run, wait_options).await,
            Self::Clear { run, dry_run, rerun, .. } => {
                let body = rerun.apply_to_body(json!({"dry_run": dry_run}), client);
                let response = client
                    .fetch_json(&ApiRequest::post(&["dags", &run.dag, "dagRuns", &run.run, "clear"], body))
                    .await?;
                Ok(build_clear_report(client, run, response, dry_run.then_some("Leave out --dry-run")))
            }
            Self::Delete { run: RunArgs { dag, run }, .. } => {
                client.send_checked(&ApiRequest::new(Method::DELETE, &["dags", dag, "dagRuns", run])).await?;
                let json = json!({"dag_id": dag, "dag_run_id": run, "deleted": true});
                Ok(AfReport::new(format!("Deleted {dag} {run} on {}.", client.instance), json))
            }
        }
    }
}

async fn list_runs(session: &AfContext, filter: &RunFilter) -> Result<AfReport> {
    let dag = filter.dag.as_ref().or(filter.dag_id.as_ref()).map_or("~", String::as_str);
    let request = ApiRequest::get(&["dags", dag, "dagRuns"])
        .with_param("order_by", &filter.order_by)
        .with_params("state", &filter.state)
        .with_params("start_date_gte", filter.start_date_gte)
        .with_params("start_date_lte", filter.start_date_lte)
        .with_params("end_date_gte", filter.end_date_gte)
        .with_params("end_date_lte", filter.end_date_lte);
    session
        .list_records(
            &request,
            "dag_runs",
            filter.paging,
            "dag=dag_id run=dag_run_id state started=start_date ended=end_date",
        )
        .await
}

async fn show_run(session: &AfContext, RunArgs { dag, run }: &RunArgs) -> Result<AfReport> {
    let [run_request, tasks_request] =
        [&["dags", dag, "dagRuns", run][..], &["dags", dag, "dagRuns", run, "taskInstances"]].map(ApiRequest::get);
    let tasks = session.list_records(&tasks_request, "task_instances", PagingArgs::ALL, TASK_INSTANCE_COLUMNS);
    let (mut report, mut tasks) = tokio::try_join!(session.show_record(&run_request), tasks)?;
    report.text = format!("{}\n\n{}", report.text, tasks.text);
    // A task's executor settings and its trigger's arguments may hold the values of variables.
    session.client.get_redactor().await.redact_json(&mut tasks.json);
    if let Some(fields) = report.json.as_object_mut() {
        fields.insert("task_instances".into(), tasks.json["task_instances"].take());
    }
    Ok(report)
}

async fn diagnose_run(session: &AfContext, dag: &str, run: &str) -> Result<AfReport> {
    Ok(session.client.diagnose_run(dag, run, &session.root).await?.report)
}

async fn diagnose_latest_failure(session: &AfContext, dag: Option<&str>) -> Result<AfReport> {
    // Filter on `end_date` because some databases sort nulls first.
    let request =
        AirflowClient::build_failed_runs_request(dag.unwrap_or("~")).with_param("end_date_gte", Timestamp::UNIX_EPOCH);
    match session.client.fetch_records::<DagRun>(&request, "dag_runs", 0, 1).await?.items.first() {
        Some(run) => diagnose_run(session, &run.dag_id, &run.dag_run_id).await,
        None => Ok(AfReport::new(
            format!("{} has no failed run.", dag.unwrap_or("Airflow")),
            json!({"run": null, "failures": []}),
        )),
    }
}

impl TriggerArgs {
    async fn trigger_run(&self, client: &AirflowClient) -> Result<(RunArgs, AfReport)> {
        let dag = &self.dag;
        let is_paused = client.fetch_json::<Dag>(&ApiRequest::get(&["dags", dag])).await?.is_paused == Some(true);
        ensure!(
            !(is_paused && self.no_auto_unpause),
            "{dag} is paused, so its run would never start. Run `af dags unpause {dag}`"
        );
        let mut body = json!({"conf": self.conf.clone().unwrap_or_default()});
        // Airflow 3 requires the `logical_date` key, and Airflow 2 rejects a null value.
        if self.logical_date.is_some() || client.select_by_version(false, true) {
            body["logical_date"] = json!(self.logical_date);
        }
        if let Some(id) = &self.run_id {
            body["dag_run_id"] = json!(id);
        }
        // Create the run before unpausing, so that a rejected request leaves the Dag paused.
        let json: Value = match client.fetch_json(&ApiRequest::post(&["dags", dag, "dagRuns"], body)).await {
            Err(error) if AirflowError::has_status(&error, StatusCode::CONFLICT) => {
                bail!("{dag} already has a run with that id or logical date. Choose another, or clear that run")
            }
            result => result?,
        };
        let run = RunArgs { dag: dag.clone(), run: json["dag_run_id"].as_str().unwrap_or_default().to_owned() };
        let mut text = format!("Triggered {dag} {} on {}.", run.run, client.instance);
        if is_paused {
            text += &match client.send_checked(&dags::build_pause_request(dag, false)).await {
                Ok(_) => " The Dag was paused, and is now unpaused.".to_owned(),
                Err(error) => format!(" It stays queued, since the Dag could not be unpaused: {error:#}."),
            };
        }
        Ok((run, AfReport::new(text, json)))
    }
}

async fn wait_for_run(session: &AfContext, RunArgs { dag, run }: &RunArgs, options: &WaitOptions) -> Result<AfReport> {
    let deadline = Instant::now() + options.timeout;
    let (mut delay, mut last_state) = (Duration::from_millis(250), String::new());
    let run = loop {
        let is_timed_out = Instant::now() >= deadline;
        match session.client.fetch_run(dag, run).await {
            Ok(run) if run.state.is_final() || is_timed_out => break run,
            Ok(run) if run.state.has_name(&last_state) => {}
            Ok(run) => {
                last_state = run.state.name().to_owned();
                (session.progress)(format!("The run is {last_state}."));
            }
            // Tolerate transient errors: the API server may restart during a long run.
            Err(error)
                if !is_timed_out
                    && !last_state.is_empty()
                    && error.downcast_ref().is_some_and(AirflowError::is_transient) => {}
            Err(error) => return Err(error),
        }
        tokio::time::sleep_until(deadline.min(Instant::now() + delay.min(options.poll_interval))).await;
        delay = delay.mul_f32(1.3).min(options.poll_interval);
    };
    if run.state.has_name("success") {
        let duration = run.format_elapsed().map(|duration| format!(" after {duration}")).unwrap_or_default();
        return Ok(AfReport::new(
            format!("{dag} {}: success{duration}.", run.dag_run_id),
            json!({"run": run, "failures": []}),
        ));
    }
    let mut report = diagnose_run(session, dag, &run.dag_run_id).await?;
    if !run.state.is_final() {
        report.text +=
            &format!("\nThe wait timed out; the run goes on. `af runs wait {dag} {}` waits again.", run.dag_run_id);
    }
    Ok(AfReport { is_failure: true, ..report })
}
