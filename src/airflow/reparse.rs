//! Asks the project's running Airflow whether a file imports, for projects with no interpreter on this machine.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use jiff::Timestamp;
use reqwest::Method;

use super::client::ApiRequest;
use super::discovery::LOCAL_INSTANCE;
use super::logs::resolve_project_path;
use super::{AirflowClient, AirflowSession, Dag, FailureSummary};

const PARSE_TIMEOUT: Duration = Duration::from_secs(12);
const MAX_DAGS: usize = 5000;

#[derive(Debug, PartialEq)]
pub enum ReparseOutcome {
    Succeeded,
    /// The short form of the traceback.
    Failed(String),
    /// The reason why the result could not be determined.
    Unknown(String),
}

impl AirflowSession {
    /// Asks the project's local Airflow to parse `file` again. Only a parse newer than the file's modification time is
    /// used.
    pub async fn reparse_file(&self, file: &Path) -> ReparseOutcome {
        match tokio::time::timeout(PARSE_TIMEOUT, self.wait_for_parse(file)).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(error)) => ReparseOutcome::Unknown(format!("{error:#}")),
            Err(_) => {
                ReparseOutcome::Unknown("Airflow has not parsed the new content yet; `af dags errors` will tell".into())
            }
        }
    }

    async fn wait_for_parse(&self, file: &Path) -> Result<ReparseOutcome> {
        let instance = self.resolve_instance(Some(LOCAL_INSTANCE)).await?;
        if instance.mode.is_none() {
            bail!("this project's own Airflow is not running");
        }
        let (client, root) = (self.connect(instance).await?, self.project_root());
        let modified_at = Timestamp::try_from(file.metadata()?.modified()?)?;
        let is_target_file = |name: &str| resolve_project_path(name, &root).is_some_and(|path| root.join(path) == file);
        let (mut dag, mut has_requested_parse) = (None, false);
        loop {
            dag = find_dag_for_file(&client, dag, is_target_file).await?;
            let error = client
                .list_import_errors(0, MAX_DAGS, &root)
                .await?
                .items
                .into_iter()
                .find(|error| is_target_file(&error.filename));
            match (&error, &dag) {
                (Some(error), _) if error.timestamp > Some(modified_at) => {
                    return Ok(ReparseOutcome::Failed(FailureSummary::from_log(&error.stack_trace, &root).to_string()));
                }
                (None, Some(dag)) if dag.last_parsed_time > Some(modified_at) => return Ok(ReparseOutcome::Succeeded),
                _ => {}
            }
            let token =
                error.and_then(|error| error.file_token).or_else(|| dag.as_ref().map(|dag| dag.file_token.clone()));
            if let Some(token) = token.filter(|_| !std::mem::replace(&mut has_requested_parse, true)) {
                // The endpoint is absent before Airflow 2.10; there the loop waits for the next scheduled parse.
                let _ = client.send_checked(&ApiRequest::new(Method::PUT, &["parseDagFile", &token])).await;
            }
            tokio::time::sleep(Duration::from_millis(400)).await;
        }
    }
}

/// Fetches the current record of a Dag that the file defines or once defined.
async fn find_dag_for_file(
    client: &AirflowClient,
    known_dag: Option<Dag>,
    is_target_file: impl Fn(&str) -> bool,
) -> Result<Option<Dag>> {
    if let Some(dag) = known_dag {
        return client.fetch_json(&ApiRequest::get(&["dags", &dag.dag_id])).await;
    }
    let request =
        ApiRequest::get(&["dags"]).with_param(client.select_by_version("only_active", "exclude_stale"), false);
    let dags = client.fetch_records::<Dag>(&request, "dags", 0, MAX_DAGS).await?.items;
    Ok(dags.into_iter().filter(|dag| is_target_file(&dag.fileloc)).max_by_key(|dag| dag.last_parsed_time))
}
