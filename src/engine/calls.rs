//! Executes a reply's tool calls: hook, prepare, authorize, run. Every call gets exactly one result, in order.

use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use tokio::task::JoinHandle;

use super::call_error::CallError;
use super::thread::{AgentThread, TurnAbort};
use super::tools::FINAL_ANSWER_TOOL;
use crate::policy::{AuthorizedCall, CallEffects};
use crate::protocol::{
    AirflowAccess, EngineEvent, HookDecision, StopReason, ToolEffect, ToolOutcome, ToolResultDisplay, TranscriptEntry,
};
use crate::protocol::{AssistantReply, QuestionOutcome, ToolCall, ToolResult};
use crate::secrets::find_placeholder;
use crate::settings::Extension;
use crate::text::truncate_first_line;
use crate::tools::{self, PreparedCall, ToolContext, ToolOutput};

const TRUNCATED_CALL_MESSAGE: &str =
    "Not run: your output limit cut this reply off. Send less at once: write a large file in parts.";
const MAX_CHAINED_CALLS: usize = 12;

pub(super) enum ToolBatchOutcome {
    NoCalls,
    /// `failure_signature` concatenates the calls and their results when all of them failed.
    Executed {
        failure_signature: Option<String>,
    },
    /// The user chose to discuss a question instead of answering it.
    AwaitingUser,
    AnswerSubmitted,
    AnswerRejected,
}

/// A call that is authorized and running, or that ended without running.
struct LaunchedCall {
    call: ToolCall,
    title: String,
    context: ToolContext,
    execution: Result<RunningCall, CallError>,
}

struct RunningCall {
    task: AbortOnDropTask<ToolOutput>,
    is_read_only: bool,
}

/// Each tool runs in its own task, so that one that blocks or panics does not affect the chat.
struct AbortOnDropTask<T>(JoinHandle<Result<T>>);

impl<T> Drop for AbortOnDropTask<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl<T: Send + 'static> AbortOnDropTask<T> {
    fn spawn(future: impl Future<Output = Result<T>> + Send + 'static) -> Self {
        Self(tokio::spawn(future))
    }

    async fn join(&mut self) -> Result<T, CallError> {
        let join_result = (&mut self.0).await.unwrap_or_else(|error| Err(anyhow::anyhow!("The tool crashed: {error}")));
        join_result.map_err(|error| CallError::new(ToolOutcome::Failed, format!("{error:#}")))
    }
}

impl AgentThread {
    /// Runs the calls in `reply` and appends one result for each. Consecutive read-only calls run concurrently.
    pub(super) async fn run_calls(
        &mut self,
        reply: &AssistantReply,
        accepts_images: bool,
    ) -> Result<ToolBatchOutcome, TurnAbort> {
        let first_result_index = self.entries.len();
        let mut pending_calls = Vec::new();
        for (index, call) in reply.iter_tool_calls().enumerate() {
            let mut launched_call = LaunchedCall {
                call: call.clone(),
                title: make_fallback_title(call),
                context: self.make_tool_context(Some(call.id.clone()), accepts_images),
                execution: Err(TurnAbort::Stopped.into()),
            };
            launched_call.execution = match self.check_skip_conditions(reply, index, first_result_index) {
                Some(error) => Err(error),
                None => self.launch_call(&mut launched_call, &mut pending_calls).await,
            };
            let is_concurrent = launched_call.execution.as_ref().is_ok_and(|running_call| running_call.is_read_only);
            pending_calls.push(launched_call);
            if !is_concurrent {
                self.finish_calls(&mut pending_calls).await;
            }
        }
        self.finish_calls(&mut pending_calls).await;
        self.publish_context_tokens();
        if self.cancel_token.is_cancelled() {
            return Err(TurnAbort::Stopped);
        }
        Ok(classify_results(reply, self.iter_results_from(first_result_index).collect()))
    }

    fn iter_results_from(&self, index: usize) -> impl Iterator<Item = &ToolResult> {
        self.entries[index..].iter().filter_map(|entry| match &**entry {
            TranscriptEntry::ToolResult(result) => Some(result),
            _ => None,
        })
    }

    fn check_skip_conditions(
        &self,
        reply: &AssistantReply,
        index: usize,
        first_result_index: usize,
    ) -> Option<CallError> {
        let blocks_later_calls = |result: &ToolResult| {
            result.outcome == ToolOutcome::Declined && !self.tool_registry.is_independent(&result.tool)
        };
        if self.cancel_token.is_cancelled() {
            Some(TurnAbort::Stopped.into())
        } else if reply.stop_reason == StopReason::Length {
            Some(CallError::new(ToolOutcome::Failed, TRUNCATED_CALL_MESSAGE))
        } else if reply.stop_reason == StopReason::Refusal {
            Some(CallError::new(ToolOutcome::Stopped, "Not run: the provider broke this reply off."))
        } else if index > 0 && self.inbox.has_steering() {
            Some(CallError::new(
                ToolOutcome::Stopped,
                "Not run: a new message came first. Call it again if it is still wanted.",
            ))
        } else if self.iter_results_from(first_result_index).any(|r| blocks_later_calls(r) || is_discussion_request(r))
        {
            Some(CallError::new(
                ToolOutcome::Stopped,
                "Not run, since it may depend on the call that the user did not accept.",
            ))
        } else {
            None
        }
    }

    /// `pending_calls` are earlier read-only calls. They finish before a call that is not read-only is authorized.
    async fn launch_call(
        &mut self,
        launched_call: &mut LaunchedCall,
        pending_calls: &mut Vec<LaunchedCall>,
    ) -> Result<RunningCall, CallError> {
        let mut arguments = parse_arguments(&launched_call.call)
            .map_err(|error_message| CallError::new(ToolOutcome::Failed, error_message))?;
        if let Some((name, inner_arguments)) = tools::mcp::unwrap_gateway_call(&launched_call.call.name, &arguments) {
            (launched_call.call.name, launched_call.call.arguments, arguments) =
                (name, inner_arguments.to_string(), inner_arguments);
        }
        let tool = self.run_cancellable(self.tool_registry.find_tool(&launched_call.call.name)).await??;
        let is_hook_allowed = self.run_hook(&mut launched_call.call, &mut arguments).await?;
        if !tool.accepts_placeholders() {
            reject_placeholders(&launched_call.call)?;
        }
        let context = launched_call.context.to_read_only();
        let mut prepare_task = AbortOnDropTask::spawn(async move { tool.prepare_call(arguments, &context).await });
        let prepared_call = self.run_cancellable(prepare_task.join()).await??;
        launched_call.title.clone_from(&prepared_call.title);
        if !is_read_only(prepared_call.effects()) {
            self.finish_calls(pending_calls).await;
        }
        let authorized_call = self.authorize_call(&launched_call.call.name, prepared_call, is_hook_allowed).await?;
        self.emit_event(EngineEvent::ToolStarted {
            call: launched_call.call.clone(),
            title: launched_call.title.clone(),
        });
        launched_call.context.is_disclosed = self.is_disclosed(&authorized_call);
        Ok(RunningCall::start(authorized_call, &launched_call.context))
    }

    /// Whether the user has attached or approved the secret that a call reads. Approving a change discloses nothing.
    fn is_disclosed(&self, authorized_call: &AuthorizedCall<PreparedCall>) -> bool {
        let (workspace, effects) = (&self.session.services.workspace, authorized_call.call().effects());
        let reads_attached_file = matches!(effects, [ToolEffect::Read(path)] if workspace.is_attached(path));
        let has_write = effects.iter().any(|effect| matches!(effect, ToolEffect::Write { .. }));
        reads_attached_file || authorized_call.authorization().reads_secret() && !has_write
    }

    /// Returns whether a hook allowed the call. The hook may also replace `arguments`.
    async fn run_hook(&self, call: &mut ToolCall, arguments: &mut Value) -> Result<bool, CallError> {
        if !self.session.prompt_broker.is_hooked(&call.name) {
            return Ok(false);
        }
        let timeout_ms =
            self.session.get_settings().env.get("OTTO_PRE_TOOL_USE_TIMEOUT_MS").and_then(|ms| ms.parse().ok());
        let decision_future = tokio::time::timeout(
            timeout_ms.map_or(Duration::MAX, Duration::from_millis),
            self.session.prompt_broker.request_hook_decision(call),
        );
        match self.run_cancellable(decision_future).await?.unwrap_or_else(|_| HookDecision::Deny("it timed out".into()))
        {
            HookDecision::Deny(reason) => {
                Err(CallError::new(ToolOutcome::Refused, format!("A hook refused this call: {reason}")))
            }
            HookDecision::Proceed { is_allowed, arguments: new_arguments } => {
                if let Some(new_arguments) = new_arguments {
                    (call.arguments, *arguments) = (new_arguments.to_string(), new_arguments);
                }
                Ok(is_allowed)
            }
        }
    }

    async fn finish_calls(&mut self, launched_calls: &mut Vec<LaunchedCall>) {
        for LaunchedCall { call, title, context, execution } in launched_calls.drain(..) {
            let output = match execution {
                Ok(running_call) => self.complete_call(&call, running_call, &context).await,
                Err(error) => error.into(),
            };
            let ToolOutput { mut content, images, outcome, detail: display, file_versions, .. } = output;
            if content.is_empty() {
                content.push_str("(no output)");
            }
            tracing::debug!(tool = call.name, ?outcome, "call ended");
            let (call_id, tool, is_disclosed) = (call.id, call.name, context.is_disclosed);
            let result =
                ToolResult { call_id, tool, title, content, images, outcome, display, is_disclosed, file_versions };
            self.append_entry(TranscriptEntry::ToolResult(result));
        }
    }

    /// Returns the call's output, merged with that of its chained calls and of the check of the Dags that it changed.
    async fn complete_call(&mut self, call: &ToolCall, running_call: RunningCall, context: &ToolContext) -> ToolOutput {
        let mut output = self.join_call(running_call).await;
        if let Some(chained_outcome) = self.run_chained_calls(&call.name, &mut output, context).await {
            output.outcome = chained_outcome;
        }
        let checks_dags = self.session.get_settings().has_extension(Extension::DagValidation);
        if checks_dags && !output.changed_paths.is_empty() {
            let (changed_paths, check_context) = (std::mem::take(&mut output.changed_paths), context.clone());
            let mut check_task = AbortOnDropTask::spawn(async move {
                Ok(tools::dags::check_changed_files(&changed_paths, &check_context).await)
            });
            if let Ok(Ok(Some(check_output))) = self.run_cancellable(check_task.join()).await {
                merge_output(&mut output, check_output);
                self.run_chained_calls("dags", &mut output, context).await;
            }
        }
        output
    }

    /// Runs the calls chained to `output`, and returns the outcome of the last one.
    async fn run_chained_calls(
        &mut self,
        tool: &str,
        output: &mut ToolOutput,
        context: &ToolContext,
    ) -> Option<ToolOutcome> {
        let mut last_outcome = None;
        for _ in 0..MAX_CHAINED_CALLS {
            let Some(next_call) = output.follow_up.take() else { break };
            let title = next_call.title.clone();
            let next_output = match self.authorize_call(tool, next_call, false).await {
                Ok(authorized_call) => self.join_call(RunningCall::start(authorized_call, context)).await,
                Err(error) => CallError::new(error.outcome, format!("{title}: {}", error.message)).into(),
            };
            last_outcome = Some(next_output.outcome);
            merge_output(output, next_output);
        }
        last_outcome
    }

    async fn join_call(&self, mut running_call: RunningCall) -> ToolOutput {
        if let Ok(join_result) = self.run_cancellable(running_call.task.join()).await {
            return join_result.unwrap_or_else(ToolOutput::from);
        }
        // A command needs time to exit and have its changes recorded, and a write needs time to finish.
        let grace_period = if running_call.is_read_only { Duration::ZERO } else { Duration::from_secs(3) };
        match tokio::time::timeout(grace_period, running_call.task.join()).await {
            Ok(join_result) => {
                join_result.unwrap_or_else(|error| CallError { outcome: ToolOutcome::Stopped, ..error }.into())
            }
            Err(_) => CallError::new(ToolOutcome::Stopped, super::history::INTERRUPTED_MESSAGE).into(),
        }
    }
}

impl RunningCall {
    fn start(authorized_call: AuthorizedCall<PreparedCall>, context: &ToolContext) -> Self {
        Self {
            is_read_only: is_read_only(authorized_call.call().effects()),
            task: AbortOnDropTask::spawn(tools::run_call(authorized_call, context.clone())),
        }
    }
}

/// A call with no effects operates on the chat itself, so it is not read-only and runs in order.
fn is_read_only(effects: &[ToolEffect]) -> bool {
    let is_read = |effect: &ToolEffect| {
        use ToolEffect::{Airflow, Fetch, Read, Search};
        matches!(effect, Read(_) | Search(_) | Fetch { .. } | Airflow { access: AirflowAccess::Read, .. })
    };
    !effects.is_empty() && effects.iter().all(is_read)
}

fn merge_output(output: &mut ToolOutput, next_output: ToolOutput) {
    if !output.content.is_empty() && !next_output.content.is_empty() {
        output.content.push_str("\n\n");
    }
    output.content.push_str(&next_output.content);
    output.images.extend(next_output.images);
    output.changed_paths.extend(next_output.changed_paths);
    output.file_versions.extend(next_output.file_versions);
    output.detail = output.detail.take().or(next_output.detail);
    output.follow_up = next_output.follow_up;
}

fn reject_placeholders(call: &ToolCall) -> Result<(), CallError> {
    let Some(placeholder) = find_placeholder(&call.arguments) else { return Ok(()) };
    let message = format!(
        "Not run: {placeholder} stands for a credential, and `{}` would use that text in place of the value. Only \
         `edit` and `write` restore it, in the file that it came from. Have the code read the value where it is \
         configured, or ask the user.",
        call.name
    );
    Err(CallError::new(ToolOutcome::Failed, message))
}

fn parse_arguments(call: &ToolCall) -> Result<Value, String> {
    let error_message = match serde_json::from_str(&call.arguments) {
        Ok(object @ Value::Object(_)) => return Ok(object),
        Ok(Value::Null) => return Ok(Value::Object(Default::default())),
        Err(_) if call.arguments.trim().is_empty() => return Ok(Value::Object(Default::default())),
        Ok(_) => "they are not an object".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(format!("The arguments are not valid: {error_message}. Call again with one JSON object."))
}

/// Returns a title for a call that was never prepared: its `path`, or else its first string argument.
pub(super) fn make_fallback_title(call: &ToolCall) -> String {
    let arguments = serde_json::from_str::<serde_json::Map<String, Value>>(&call.arguments).unwrap_or_default();
    let first_string = arguments.get("path").into_iter().chain(arguments.values()).find_map(Value::as_str);
    truncate_first_line(first_string.unwrap_or_default(), 200)
}

fn is_discussion_request(result: &ToolResult) -> bool {
    matches!(result.display, Some(ToolResultDisplay::Question { outcome: QuestionOutcome::Discuss, .. }))
}

fn classify_results(reply: &AssistantReply, results: Vec<&ToolResult>) -> ToolBatchOutcome {
    let iter_final_answers = || results.iter().filter(|result| result.tool == FINAL_ANSWER_TOOL);
    if results.is_empty() {
        ToolBatchOutcome::NoCalls
    } else if iter_final_answers().any(|answer| answer.outcome == ToolOutcome::Done) {
        ToolBatchOutcome::AnswerSubmitted
    } else if iter_final_answers().any(|answer| answer.outcome == ToolOutcome::Failed) {
        ToolBatchOutcome::AnswerRejected
    } else if results.iter().any(|result| is_discussion_request(result)) {
        ToolBatchOutcome::AwaitingUser
    } else {
        let all_failed =
            results.iter().all(|result| matches!(result.outcome, ToolOutcome::Failed | ToolOutcome::Refused));
        let signature_parts = reply
            .iter_tool_calls()
            .zip(&results)
            .flat_map(|(call, result)| [&*call.name, &call.arguments, &result.content]);
        ToolBatchOutcome::Executed { failure_signature: all_failed.then(|| signature_parts.collect()) }
    }
}
