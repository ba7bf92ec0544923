//! The `worker` tool: pages through a worker's result, asks it a follow-up, or cancels it.

use anyhow::{Context as _, Result};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::session_handle::SessionHandle;
use crate::engine::session::ChatSession;
use crate::engine::workers::paginate_result;
use crate::protocol::{ToolSpec, WorkerId};
use crate::tools::{PreparedCall, ReadOnlyContext, Tool, build_spec, parse_arguments};

pub(super) struct WorkerTool(pub SessionHandle);

/// Models write an id as a number or as text.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct WorkerIdArgument(pub WorkerId);

impl TryFrom<Value> for WorkerIdArgument {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        value.to_string().trim_matches('"').parse().map(Self).map_err(|_| format!("{value} is not a worker's number"))
    }
}

#[derive(Deserialize, JsonSchema)]
struct WorkerArguments {
    #[schemars(with = "WorkerId")]
    id: WorkerIdArgument,
    action: WorkerAction,
    question: Option<String>,
    offset: Option<usize>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum WorkerAction {
    Result,
    Ask,
    Cancel,
}

#[async_trait]
impl Tool for WorkerTool {
    fn name(&self) -> &str {
        "worker"
    }

    fn get_spec(&self) -> ToolSpec {
        let description = "Page through a worker's result, ask a running one a follow-up, or cancel it.";
        build_spec::<WorkerArguments>(self.name(), description)
    }

    fn accepts_placeholders(&self) -> bool {
        true
    }

    async fn prepare_call(&self, arguments: Value, _: &ReadOnlyContext) -> Result<PreparedCall> {
        let arguments: WorkerArguments = parse_arguments(arguments)?;
        let session = self.0.clone();
        let verb = match arguments.action {
            WorkerAction::Result => "result",
            WorkerAction::Ask => "ask",
            WorkerAction::Cancel => "cancel",
        };
        let title = format!("{verb} {}", arguments.id.0);
        Ok(PreparedCall::new_blocking(title, Vec::new(), move |context, _| {
            Ok(run_action(&session.into_session(&context), arguments)?.into())
        }))
    }
}

fn run_action(
    session: &ChatSession,
    WorkerArguments { id: WorkerIdArgument(id), action, question, offset }: WorkerArguments,
) -> Result<String> {
    let workers = &session.workers;
    match action {
        WorkerAction::Result => {
            let finished_worker = workers.load_finished_worker(session, id)?;
            if finished_worker.is_untrusted {
                session.services.permission_engine.record_untrusted_content();
            }
            Ok(paginate_result(id, &finished_worker.result, offset.unwrap_or(0)))
        }
        WorkerAction::Ask => {
            workers.send_follow_up(id, &question.context("Give the `question`.")?)?;
            Ok(format!("Worker {id} will answer that in its result."))
        }
        WorkerAction::Cancel => workers.cancel_worker(id).map(|()| format!("Worker {id} is cancelled.")),
    }
}
