//! Typed API queries shared by the `af` commands, the chat context and the Airflow view.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::{
    AirflowClient, AirflowError, ApiRequest, Dag, DagRun, DagTask, ImportError, PAGE_SIZE, RecordPage, TaskInstance,
};
use crate::airflow::logs::{FailureSummary, resolve_project_path};
use crate::text::format_timestamp;

/// The number of recent runs shown for each Dag.
pub const RECENT_RUN_COUNT: usize = 10;
/// Newest first. Unlike the dates, ids are never null and never tie, so pages neither overlap nor leave gaps.
pub const NEWEST_FIRST: &str = "-id";

impl AirflowClient {
    /// Returns the name and health of each component, omitting a triggerer that has never run.
    pub async fn fetch_health(&self) -> Result<Vec<(String, bool)>> {
        let request = ApiRequest::get(self.select_by_version(&["health"][..], &["monitor", "health"]));
        let response = self.send_public(&request).await?;
        ensure!(
            response.status.is_success(),
            AirflowError::from_status(response.status, &response.body, &self.instance)
        );
        let components: serde_json::Map<_, _> =
            serde_json::from_str(&response.body).ok().with_context(|| self.format_unexpected_response(&request))?;
        let components = components.into_iter().filter_map(|(name, component)| {
            let is_unused_triggerer = name == "triggerer" && component["latest_triggerer_heartbeat"].is_null();
            Some((name, component["status"].as_str().filter(|_| !is_unused_triggerer)? == "healthy"))
        });
        Ok(components.collect())
    }

    /// Fetches the OpenAPI document.
    pub async fn fetch_openapi(&self) -> Result<Value> {
        self.fetch_json(&ApiRequest {
            is_outside_api: self.select_by_version(false, true),
            ..ApiRequest::get(&["openapi.json"]).without_redaction()
        })
        .await
    }

    /// Lists Dags in `dag_id` order.
    pub async fn list_dags(&self, offset: usize, limit: usize) -> Result<RecordPage<Dag>> {
        self.fetch_records(&ApiRequest::get(&["dags"]).with_param("order_by", "dag_id"), "dags", offset, limit).await
    }

    /// Fetches the source code that Airflow last parsed for `dag`.
    pub async fn fetch_source(&self, dag: &Dag) -> Result<String> {
        let body: Value = self
            .fetch_json(&ApiRequest::get(&["dagSources", self.select_by_version(&dag.file_token, &dag.dag_id)]))
            .await?;
        Ok(body["content"].as_str().unwrap_or_default().to_owned())
    }

    /// Lists the task definitions of `dag`.
    pub async fn list_tasks(&self, dag: &str) -> Result<Vec<DagTask>> {
        let mut body: Value = self.fetch_json(&ApiRequest::get(&["dags", dag, "tasks"])).await?;
        Ok(serde_json::from_value(body.get_mut("tasks").map(Value::take).unwrap_or_default())?)
    }

    /// Lists import errors, filling in each one's path relative to `root` and a one-line cause.
    pub async fn list_import_errors(
        &self,
        offset: usize,
        limit: usize,
        root: &Path,
    ) -> Result<RecordPage<ImportError>> {
        let mut errors = self
            .fetch_records::<ImportError>(&ApiRequest::get(&["importErrors"]), "import_errors", offset, limit)
            .await?;
        for error in &mut errors.items {
            error.file = resolve_project_path(&error.filename, root)
                .unwrap_or_else(|| error.filename.clone().into())
                .display()
                .to_string();
            error.cause = FailureSummary::from_log(&error.stack_trace, root).format_headline();
        }
        Ok(errors)
    }

    /// Fetches one Dag run by its Dag id and run id.
    pub async fn fetch_run(&self, dag: &str, run: &str) -> Result<DagRun> {
        self.fetch_json(&ApiRequest::get(&["dags", dag, "dagRuns", run])).await
    }

    /// Lists up to `limit` runs of `dag`, newest first.
    pub async fn list_runs(&self, dag: &str, limit: usize) -> Result<RecordPage<DagRun>> {
        self.fetch_records(
            &ApiRequest::get(&["dags", dag, "dagRuns"]).with_param("order_by", NEWEST_FIRST),
            "dag_runs",
            0,
            limit,
        )
        .await
    }

    /// Builds a request for the failed runs of `dag`, latest first. `~` matches all Dags.
    pub fn build_failed_runs_request(dag: &str) -> ApiRequest {
        ApiRequest::get(&["dags", dag, "dagRuns"]).with_param("state", "failed").with_param("order_by", "-end_date")
    }

    /// Lists up to `limit` runs of any Dag that failed in the last 24 hours.
    pub async fn list_recent_failed_runs(&self, limit: usize) -> Result<RecordPage<DagRun>> {
        let start_time = format_timestamp(self.clock.now() - SignedDuration::from_hours(24));
        self.fetch_records(
            &Self::build_failed_runs_request("~").with_param("end_date_gte", start_time),
            "dag_runs",
            0,
            limit,
        )
        .await
    }

    /// Fetches the latest `RECENT_RUN_COUNT` runs of each of `dags`, newest first, with batched requests.
    pub async fn fetch_recent_runs(&self, dags: &[String]) -> Result<HashMap<String, Vec<DagRun>>> {
        let batches =
            try_join_all(dags.chunks(PAGE_SIZE / RECENT_RUN_COUNT).map(|batch| self.fetch_recent_runs_batch(batch)))
                .await?;
        Ok(batches.into_iter().flatten().collect())
    }

    /// One Dag with many runs can fill the page, so Dags with too few results are requested again without it.
    async fn fetch_recent_runs_batch(&self, dags: &[String]) -> Result<HashMap<String, Vec<DagRun>>> {
        let (mut runs_by_dag, mut pending_dags) = (HashMap::new(), dags.to_vec());
        while !pending_dags.is_empty() {
            let filter = json!({"dag_ids": pending_dags, "order_by": NEWEST_FIRST, "page_limit": PAGE_SIZE});
            let mut body: Value = self.fetch_json(&ApiRequest::post(&["dags", "~", "dagRuns", "list"], filter)).await?;
            let runs: Vec<DagRun> =
                serde_json::from_value(body.get_mut("dag_runs").map(Value::take).unwrap_or_default())?;
            for dag in &pending_dags {
                let recent_runs: Vec<_> =
                    runs.iter().filter(|run| run.dag_id == *dag).take(RECENT_RUN_COUNT).cloned().collect();
                runs_by_dag.insert(dag.clone(), recent_runs);
            }
            let requested_count = pending_dags.len();
            pending_dags.retain(|dag| runs_by_dag[dag].len() < RECENT_RUN_COUNT);
            if pending_dags.len() == requested_count || body["total_entries"].as_u64() <= Some(runs.len() as u64) {
                break;
            }
        }
        Ok(runs_by_dag)
    }

    /// Lists up to `limit` task instances of a run, optionally only those in `state`.
    pub async fn list_task_instances(
        &self,
        dag: &str,
        run: &str,
        state: Option<&str>,
        limit: usize,
    ) -> Result<RecordPage<TaskInstance>> {
        let request = ApiRequest::get(&["dags", dag, "dagRuns", run, "taskInstances"]).with_params("state", state);
        self.fetch_records(&request, "task_instances", 0, limit).await
    }

    /// Builds the request for one task instance. `map_index` selects an index of a mapped task.
    pub fn build_task_instance_request(dag: &str, run: &str, task: &str, map_index: Option<u32>) -> ApiRequest {
        let mut request = ApiRequest::get(&["dags", dag, "dagRuns", run, "taskInstances", task]);
        request.path.extend(map_index.map(|index| index.to_string()));
        request
    }

    /// Finds the latest success of `task` in another run. Airflow 2 cannot sort task instances, so there only the
    /// latest `PAGE_SIZE` runs are searched.
    pub async fn find_last_success(&self, task: &TaskInstance) -> Result<Option<TaskInstance>> {
        let TaskInstance { dag_id, task_id, .. } = task;
        let request = if self.select_by_version(true, false) {
            let runs: Vec<_> =
                self.list_runs(dag_id, PAGE_SIZE).await?.items.into_iter().map(|run| run.dag_run_id).collect();
            let runs: Vec<_> = runs.iter().filter(|run| task.map_index.is_none() || **run != task.dag_run_id).collect();
            if runs.is_empty() {
                return Ok(None);
            }
            let filter = json!({"dag_ids": [dag_id], "dag_run_ids": runs, "task_ids": [task_id], "state": ["success"]});
            ApiRequest::post(&["dags", "~", "dagRuns", "~", "taskInstances", "list"], filter)
        } else {
            let request =
                ApiRequest::get(&["dags", dag_id, "dagRuns", "~", "taskInstances"]).with_param("task_id", task_id);
            let limit = if task.map_index.is_some() { PAGE_SIZE } else { 1 };
            request.with_param("state", "success").with_param("order_by", "-end_date").with_param("limit", limit)
        };
        let mut body: Value = self.fetch_json(&request).await?;
        let candidates: Vec<TaskInstance> =
            serde_json::from_value(body.get_mut("task_instances").map(Value::take).unwrap_or_default())?;
        let is_other_run =
            |candidate: &TaskInstance| candidate.task_id == *task_id && candidate.dag_run_id != task.dag_run_id;
        Ok(candidates
            .into_iter()
            .filter(|candidate| is_other_run(candidate) && candidate.state.has_name("success"))
            .max_by_key(|candidate| candidate.end_date))
    }

    /// Finds the scheduler's event log message for a try that it terminated or that never started.
    pub async fn find_scheduler_message(&self, task: &TaskInstance) -> Result<Option<String>> {
        let request =
            ApiRequest::get(&["eventLogs"]).with_param("dag_id", &task.dag_id).with_param("run_id", &task.dag_run_id);
        let request = request.with_param("task_id", &task.task_id).with_param("order_by", "-when");
        let events = self.fetch_records::<Value>(&request, "event_logs", 0, 20).await?.items;
        let is_same_attempt = |event: &&Value| {
            let field_matches =
                |field: &str, expected: i64| event[field].as_i64().is_none_or(|actual| actual == expected);
            field_matches("try_number", task.try_number.into())
                && field_matches("map_index", task.map_index.map_or(-1, i64::from))
        };
        Ok(events.iter().filter(is_same_attempt).find_map(|event| {
            let message = event["extra"].as_str().filter(|extra| !extra.starts_with(['{', '[']))?;
            Some(format!("{}: {message}", event["event"].as_str()?))
        }))
    }
}
