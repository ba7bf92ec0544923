//! `af dags`: lists, shows and pauses Dags, and reports import errors.

use anyhow::Result;
use clap::{Args, Subcommand};
use reqwest::Method;
use serde_json::{Value, json};

use super::listing::{PagingArgs, render_records};
use super::{AfContext, parse_id, tasks};
use crate::airflow::client::ApiRequest;
use crate::airflow::report::AfReport;
use crate::airflow::{AirflowClient, Dag, FailureSummary, RecordPage};
use crate::protocol::AirflowAccess;
use crate::text::indent_lines;

#[derive(Clone, Debug, Subcommand)]
pub enum AfDagsCommand {
    /// List Dags
    List(DagFilter),
    /// Show a Dag's settings
    Get(DagArgs),
    /// Print the source that Airflow last parsed
    Source(DagArgs),
    /// Show a Dag's settings, tasks and source
    Explore(DagArgs),
    /// Count runs by state
    Stats {
        /// Only this Dag; may be repeated
        #[arg(short, long, value_parser = parse_id)]
        dag_id: Vec<String>,
    },
    /// Stop scheduling a Dag
    Pause(DagArgs),
    /// Let a Dag run
    Unpause(DagArgs),
    /// List the files that do not import, with the cause
    Errors(PagingArgs),
    /// List Airflow's warnings about Dags
    Warnings(PagingArgs),
}

#[derive(Clone, Debug, Args)]
pub struct DagArgs {
    #[arg(value_parser = parse_id)]
    pub dag: String,
}

#[derive(Clone, Debug, Args)]
pub struct DagFilter {
    /// Only those with one of these tags
    #[arg(short, long, value_delimiter = ',')]
    tags: Vec<String>,
    /// Only those whose id holds this
    #[arg(long, value_name = "TEXT")]
    dag_id_pattern: Option<String>,
    /// Only paused Dags
    #[arg(long, conflicts_with = "not_paused")]
    paused: bool,
    /// Only Dags that are not paused
    #[arg(long)]
    not_paused: bool,
    /// Also Dags whose file is gone
    #[arg(long, overrides_with = "only_active")]
    include_inactive: bool,
    #[arg(long, hide = true)]
    only_active: bool,
    /// A field to sort by; -FIELD reverses
    #[arg(long, value_name = "FIELD", default_value = "dag_id", allow_hyphen_values = true)]
    order_by: String,
    #[command(flatten)]
    paging: PagingArgs,
}

impl AfDagsCommand {
    /// Pausing and unpausing need write access; the other subcommands only read.
    pub fn required_access(&self) -> AirflowAccess {
        if matches!(self, Self::Pause(_) | Self::Unpause(_)) { AirflowAccess::Change } else { AirflowAccess::Read }
    }

    pub(super) async fn run(&self, session: &AfContext) -> Result<AfReport> {
        let client = &session.client;
        match self {
            Self::List(filter) => list_dags(session, filter).await,
            Self::Get(DagArgs { dag }) => session.show_record(&ApiRequest::get(&["dags", dag])).await,
            Self::Source(DagArgs { dag }) => show_source(client, dag).await,
            Self::Explore(DagArgs { dag }) => {
                let request = ApiRequest::get(&["dags", dag]);
                let (dag_info, tasks, source) = tokio::try_join!(
                    session.show_record(&request),
                    tasks::list_tasks(session, dag),
                    show_source(client, dag)
                )?;
                let json = json!({"dag_info": dag_info.json, "tasks": tasks.json["tasks"], "source": source.json});
                Ok(AfReport::new([dag_info.text, tasks.text, source.text].join("\n\n"), json))
            }
            Self::Stats { dag_id } => show_stats(client, dag_id).await,
            Self::Pause(DagArgs { dag }) | Self::Unpause(DagArgs { dag }) => {
                let is_pause = matches!(self, Self::Pause(_));
                let text = format!("{} {dag} on {}.", if is_pause { "Paused" } else { "Unpaused" }, client.instance);
                Ok(AfReport::new(text, client.fetch_json(&build_pause_request(dag, is_pause)).await?))
            }
            Self::Errors(paging) => list_import_errors(session, *paging).await,
            Self::Warnings(paging) => {
                session
                    .list_records(
                        &ApiRequest::get(&["dagWarnings"]),
                        "dag_warnings",
                        *paging,
                        "dag=dag_id type=warning_type message",
                    )
                    .await
            }
        }
    }
}

/// Builds the PATCH request that sets `is_paused` on `dag`.
pub fn build_pause_request(dag: &str, is_paused: bool) -> ApiRequest {
    ApiRequest::new(Method::PATCH, &["dags", dag])
        .with_param("update_mask", "is_paused")
        .with_body(json!({"is_paused": is_paused}))
}

async fn list_dags(session: &AfContext, filter: &DagFilter) -> Result<AfReport> {
    let request = ApiRequest::get(&["dags"])
        .with_param("order_by", &filter.order_by)
        .with_params("tags", &filter.tags)
        .with_params("dag_id_pattern", &filter.dag_id_pattern)
        .with_params("paused", (filter.paused || filter.not_paused).then_some(filter.paused))
        .with_params(
            session.client.select_by_version("only_active", "exclude_stale"),
            filter.include_inactive.then_some(false),
        );
    let columns = "dag=dag_id paused=is_paused schedule=timetable_summary|schedule_interval \
        next=next_dagrun_run_after|next_dagrun file=relative_fileloc|fileloc tags";
    session.list_records(&request, "dags", filter.paging, columns).await
}

async fn show_source(client: &AirflowClient, dag: &str) -> Result<AfReport> {
    let source = client.fetch_source(&client.fetch_json::<Dag>(&ApiRequest::get(&["dags", dag])).await?).await?;
    Ok(AfReport::new(source.trim_end(), json!({"dag_id": dag, "content": source})))
}

async fn show_stats(client: &AirflowClient, dags: &[String]) -> Result<AfReport> {
    // Airflow 2 requires `dag_ids`, as one comma-separated value.
    let dag_page = if dags.is_empty() {
        client.list_dags(0, 100).await?
    } else {
        RecordPage { items: Vec::new(), total: dags.len() }
    };
    let ids: Vec<_> = dags.iter().cloned().chain(dag_page.items.into_iter().map(|dag| dag.dag_id)).collect();
    let request = ApiRequest::get(&["dagStats"])
        .with_params("dag_ids", client.select_by_version(vec![ids.join(",")], ids.clone()));
    let body: Value = if ids.is_empty() { json!({"dags": []}) } else { client.fetch_json(&request).await? };
    let flatten_stats = |dag: &Value| {
        let counts = dag["stats"].as_array().into_iter().flatten();
        let counts = counts.filter_map(|stat| Some((stat["state"].as_str()?, stat["count"].clone())));
        Value::from_iter(counts.chain([("dag_id", dag["dag_id"].clone())]))
    };
    let rows: Vec<_> = body["dags"].as_array().into_iter().flatten().map(flatten_stats).collect();
    // Airflow ignores an unknown id, so request each missing Dag to get its 404 error.
    for dag in dags.iter().filter(|dag| rows.iter().all(|row| row["dag_id"] != **dag)) {
        client.send_checked(&ApiRequest::get(&["dags", dag])).await?;
    }
    let mut text = if rows.is_empty() {
        "No runs.".into()
    } else {
        render_records(&rows, "dag=dag_id queued running success failed")
    };
    if dag_page.total > ids.len() {
        text += &format!("\nThese are the first {} of {} Dags; --dag-id names others.", ids.len(), dag_page.total);
    }
    Ok(AfReport::new(text, body))
}

async fn list_import_errors(session: &AfContext, paging: PagingArgs) -> Result<AfReport> {
    let RecordPage { items, total } =
        session.client.list_import_errors(paging.offset(), paging.limit(), &session.root).await?;
    let root = &session.root;
    let blocks: Vec<_> = items
        .iter()
        .map(|error| {
            format!("{}\n{}", error.file, indent_lines(&FailureSummary::from_log(&error.stack_trace, root).to_string()))
        })
        .collect();
    Ok(paging.build_report(
        "import_errors",
        blocks.join("\n"),
        RecordPage { items: items.iter().map(|error| json!(error)).collect(), total },
    ))
}
