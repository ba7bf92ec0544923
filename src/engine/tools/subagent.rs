//! The `subagent` tool: starts a worker.

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::session_handle::SessionHandle;
use super::worker::WorkerIdArgument;
use crate::engine::workers::WorkerAssignment;
use crate::protocol::{ToolResultDisplay, ToolSpec, WorkerId};
use crate::text::truncate_first_line;
use crate::tools::{PreparedCall, ReadOnlyContext, Tool, ToolOutput, build_spec, parse_arguments};

pub(super) struct SubagentTool(pub SessionHandle);

#[derive(Deserialize, JsonSchema)]
struct SubagentArguments {
    task: Option<String>,
    #[schemars(with = "Option<WorkerId>")]
    from: Option<WorkerIdArgument>,
}

#[async_trait]
impl Tool for SubagentTool {
    fn name(&self) -> &str {
        "subagent"
    }

    fn get_spec(&self) -> ToolSpec {
        let description = "Start a read-only background worker. It sees only `task` and the full result of worker \
            `from`. Its result comes to you when it ends.";
        build_spec::<SubagentArguments>(self.name(), description)
    }

    fn accepts_placeholders(&self) -> bool {
        true
    }

    async fn prepare_call(&self, arguments: Value, _: &ReadOnlyContext) -> Result<PreparedCall> {
        let SubagentArguments { task, from: source_id } = parse_arguments(arguments)?;
        let session = self.0.clone();
        let assignment = match (task.filter(|task| !task.trim().is_empty()), source_id) {
            (None, None) => bail!("Give `task`, a brief that stands on its own, or `from`, a finished worker's id."),
            (Some(task), None) => {
                WorkerAssignment { title: truncate_first_line(&task, 200), prompt: task, is_untrusted: false }
            }
            (task, Some(WorkerIdArgument(source_id))) => {
                let source_worker = session.load_finished_worker(source_id)?;
                ensure!(!source_worker.result.trim().is_empty(), "Worker {source_id} left no result to hand on.");
                let title = task
                    .as_ref()
                    .map_or_else(|| format!("Go on from worker {source_id}"), |t| truncate_first_line(t, 200));
                let prompt = task.map(|task| task + "\n\n").unwrap_or_default() + &source_worker.result;
                WorkerAssignment { title, prompt, is_untrusted: source_worker.is_untrusted }
            }
        };
        Ok(PreparedCall::new(assignment.title.clone(), Vec::new(), |context, _| async move {
            let session = session.into_session(&context);
            let id = session.workers.spawn_worker(&session, assignment)?;
            let content = format!("Worker {id} started. Do other work or end your turn; its result will come to you.");
            Ok(ToolOutput { detail: Some(ToolResultDisplay::Worker(id)), ..content.into() })
        }))
    }
}
