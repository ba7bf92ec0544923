//! Fetches a task's log and redacts the instance's secrets in it.

use anyhow::Result;
use reqwest::StatusCode;
use serde_json::Value;

use super::{AirflowClient, AirflowError, ApiRequest, ApiResponse, MAX_BODY_BYTES, TaskInstance};
use crate::airflow::logs::{self, LogLine};

impl AirflowClient {
    /// Fetches and parses the log of try `attempt`. Try 0 means that the task has not started, and has no lines.
    pub async fn fetch_log(&self, task: &TaskInstance, attempt: u32) -> Result<Vec<LogLine>> {
        if attempt == 0 {
            return Ok(Vec::new());
        }
        let (response, _) = tokio::join!(self.fetch_raw_log(task, attempt), self.get_redactor());
        let text = extract_log_text(response?);
        let redactor = self.get_log_redactor(&text).await;
        Ok(tokio::task::spawn_blocking(move || logs::parse_log(&text, &redactor)).await?)
    }

    async fn fetch_raw_log(&self, task: &TaskInstance, attempt: u32) -> Result<ApiResponse> {
        let TaskInstance { dag_id, dag_run_id, task_id, .. } = task;
        let path = ["dags", dag_id, "dagRuns", dag_run_id, "taskInstances", task_id, "logs", &attempt.to_string()];
        let request = ApiRequest::get(&path).with_param("full_content", true).with_params("map_index", task.map_index);
        match self
            .send_checked(&ApiRequest {
                accept: self.select_by_version("text/plain", "application/x-ndjson"),
                ..request.clone()
            })
            .await
        {
            // Airflow 3.0 cannot stream.
            Err(error) if AirflowError::has_status(&error, StatusCode::NOT_ACCEPTABLE) => {
                self.send_checked(&request).await
            }
            response => response,
        }
    }
}

/// Normalizes any response format to one event or text line per line.
fn extract_log_text(response: ApiResponse) -> String {
    if response.is_truncated {
        let rest = response.body.split_once('\n').unwrap_or_default().1;
        return format!("[Only the last {} MB of this log were kept.]\n{rest}", MAX_BODY_BYTES >> 20);
    }
    let format_line = |event: &Value| event.as_str().map_or_else(|| event.to_string(), str::to_owned) + "\n";
    match serde_json::from_str::<Value>(&response.body).ok().as_ref().and_then(|json| json.get("content")) {
        Some(Value::Array(events)) => events.iter().map(format_line).collect(),
        Some(text) => format_line(text),
        None => response.body,
    }
}
