//! The message that asks Otto about a failure, with the evidence attached.

use anyhow::Result;

use super::{AirflowClient, AirflowSession, DagRun, ImportError, TaskInstance};
use crate::protocol::{MessageAttachment, UserMessage};
use crate::text::{limit_total_bytes, truncate_end};

const MAX_LOG_LINES: usize = 80;
const MAX_ATTACHMENT_BYTES: usize = 8000;

#[derive(Clone, Debug, PartialEq)]
pub enum FailureSubject {
    Run(DagRun),
    /// Refers to the try in the instance's `try_number`.
    Task(TaskInstance),
    Import(ImportError),
}

impl AirflowSession {
    /// Builds a user message that asks for a fix, with the traceback, diagnosis or log tail of `subject` attached.
    pub async fn build_failure_message(&self, subject: &FailureSubject) -> Result<UserMessage> {
        let (text, attachments) = match subject {
            FailureSubject::Import(error) => {
                let file = &error.file;
                let stack_trace = &error.stack_trace;
                let text = stack_trace
                    [stack_trace.ceil_char_boundary(stack_trace.len().saturating_sub(MAX_ATTACHMENT_BYTES))..]
                    .to_owned();
                (
                    format!("Airflow cannot import {file}."),
                    vec![MessageAttachment::Text { label: format!("Traceback of {file}"), text }],
                )
            }
            FailureSubject::Run(DagRun { dag_id, dag_run_id, .. }) => {
                let client = self.current_client().await?;
                let diagnosis = client.diagnose_run(dag_id, dag_run_id, &self.project_root()).await?;
                let mut attachments = vec![MessageAttachment::Text {
                    label: format!("Diagnosis of {dag_id}"),
                    text: diagnosis.report.text,
                }];
                if let Some(task) = &diagnosis.first_failure {
                    // The diagnosis already says why, if the log cannot be read.
                    attachments.extend(attach_log_tail(&client, task).await.ok());
                }
                (format!("Run {dag_run_id} of the Dag {dag_id} failed on {}.", client.instance.name), attachments)
            }
            FailureSubject::Task(task @ TaskInstance { dag_id, dag_run_id, .. }) => {
                let client = self.current_client().await?;
                let location = format!("in run {dag_run_id} of the Dag {dag_id} on {}", client.instance.name);
                (
                    format!("The task {} failed {location}.", task.display_name()),
                    vec![attach_log_tail(&client, task).await?],
                )
            }
        };
        Ok(UserMessage { text: text + " Find the cause and fix it.", attachments })
    }
}

async fn attach_log_tail(client: &AirflowClient, task: &TaskInstance) -> Result<MessageAttachment> {
    let log = client.fetch_log(task, task.try_number).await?;
    let mut fits_budget = limit_total_bytes(MAX_ATTACHMENT_BYTES);
    let lines = log
        .iter()
        .rev()
        .filter(|line| !line.is_boilerplate)
        .map(|line| truncate_end(&line.to_string(), 500).into_owned());
    let mut lines: Vec<_> = lines.take(MAX_LOG_LINES).take_while(|line| fits_budget(line)).collect();
    lines.reverse();
    Ok(MessageAttachment::Text {
        label: format!("End of the log of {}, try {}", task.display_name(), task.try_number),
        text: lines.join("\n"),
    })
}
