//! `af assets`: lists assets (datasets on Airflow 2) and their events.

use anyhow::Result;
use clap::Subcommand;

use super::AfContext;
use super::listing::PagingArgs;
use super::runs::RunArgs;
use crate::airflow::client::ApiRequest;
use crate::airflow::report::AfReport;

const EVENT_COLUMNS: &str =
    "time=timestamp asset=uri|dataset_uri dag=source_dag_id run=source_run_id task=source_task_id";

#[derive(Clone, Debug, Subcommand)]
pub enum AssetsCommand {
    /// List assets, with the Dags that make and use them
    List {
        /// Only those whose URI holds this
        #[arg(long, value_name = "TEXT")]
        uri_pattern: Option<String>,
        /// A field to sort by; -FIELD reverses
        #[arg(long, value_name = "FIELD", allow_hyphen_values = true)]
        order_by: Option<String>,
        #[command(flatten)]
        paging: PagingArgs,
    },
    /// List updates to assets, newest first
    Events {
        /// Only those made by this Dag
        #[arg(short, long)]
        dag_id: Option<String>,
        /// Only those made by this run
        #[arg(short, long)]
        run_id: Option<String>,
        /// Only those made by this task
        #[arg(short, long)]
        task_id: Option<String>,
        #[command(flatten)]
        paging: PagingArgs,
    },
    /// List the updates that started a run
    Triggers(RunArgs),
}

impl AssetsCommand {
    pub(super) async fn run(&self, session: &AfContext) -> Result<AfReport> {
        let client = &session.client;
        let (assets_key, events_key) =
            client.select_by_version(("datasets", "dataset_events"), ("assets", "asset_events"));
        let mut report = match self {
            Self::List { uri_pattern, order_by, paging } => {
                let request = ApiRequest::get(&[assets_key])
                    .with_params("uri_pattern", uri_pattern)
                    .with_params("order_by", order_by);
                session
                    .list_records(
                        &request,
                        assets_key,
                        *paging,
                        "uri made_by=producing_tasks starts=scheduled_dags|consuming_dags",
                    )
                    .await?
            }
            Self::Events { dag_id, run_id, task_id, paging } => {
                let request = ApiRequest::get(&[assets_key, "events"])
                    .with_param("order_by", "-timestamp")
                    .with_params("source_dag_id", dag_id)
                    .with_params("source_run_id", run_id)
                    .with_params("source_task_id", task_id);
                session.list_records(&request, events_key, *paging, EVENT_COLUMNS).await?
            }
            Self::Triggers(RunArgs { dag, run }) => {
                let request = ApiRequest::get(&[
                    "dags",
                    dag,
                    "dagRuns",
                    run,
                    client.select_by_version("upstreamDatasetEvents", "upstreamAssetEvents"),
                ]);
                session.list_unpaged(&request, events_key, EVENT_COLUMNS).await?
            }
        };
        // Normalize the JSON keys so that they are the same on Airflow 2 and 3.
        if let Some(fields) = report.json.as_object_mut() {
            *fields = std::mem::take(fields)
                .into_iter()
                .map(|(key, value)| (key.replace("dataset", "asset"), value))
                .collect();
        }
        Ok(report)
    }
}
