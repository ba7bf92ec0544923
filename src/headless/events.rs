//! Translates engine events to the JSON events of Astronomer's Otto, where a "turn" is one reply with its results.
//!
//! An update carries only what is new, never the message so far, so the volume grows linearly with the answer.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Value, json};

use super::messages::{self, parse_call_arguments, serialize_content};
use crate::protocol::{
    AssistantReply, ChatStatus, EngineEvent, ReplyDelta, ToolCall, ToolOutcome, ToolResult, TranscriptEntry,
    TurnOutcome,
};
use crate::settings::Settings;

pub(super) struct EventTranslator {
    settings: Arc<Settings>,
    pub status: Option<ChatStatus>,
    pending_events: Vec<Value>,
    /// The messages since `agent_start`. None outside a run.
    run_messages: Option<Vec<Value>>,
    current_step: Option<ReplyStep>,
    /// The number of the retry that is under way.
    retry_attempt: Option<u32>,
    is_compacting: bool,
}

#[derive(Default)]
struct ReplyStep {
    is_streaming: bool,
    reply: Option<Value>,
    calls: Vec<ToolCall>,
    started_call_ids: HashSet<String>,
    results: Vec<Value>,
}

impl EventTranslator {
    pub fn new(settings: &Arc<Settings>) -> Self {
        let (status, pending_events, run_messages, current_step, retry_attempt, is_compacting) = Default::default();
        Self {
            settings: settings.clone(),
            status,
            pending_events,
            run_messages,
            current_step,
            retry_attempt,
            is_compacting,
        }
    }

    pub fn is_compacting(&self) -> bool {
        self.is_compacting
    }

    /// Returns the JSON events, possibly none, that correspond to `event`.
    pub fn translate_event(&mut self, event: &EngineEvent) -> Vec<Value> {
        match event {
            EngineEvent::Status(status) => self.handle_status(status),
            EngineEvent::EntryAppended(entry) => self.handle_entry(entry),
            EngineEvent::ReplyStarted => self.begin_reply(),
            EngineEvent::Delta(ReplyDelta::Text(delta)) => self.push_delta("text_delta", delta),
            EngineEvent::Delta(ReplyDelta::Reasoning(delta)) => self.push_delta("thinking_delta", delta),
            EngineEvent::Retrying { attempt, delay, cause } => {
                self.retry_attempt = Some(*attempt);
                self.push_event(
                    "auto_retry_start",
                    json!({"attempt": attempt, "delayMs": delay.as_millis(), "errorMessage": cause}),
                );
            }
            EngineEvent::Compacting => {
                self.is_compacting = true;
                self.push_event("compaction_start", json!({}));
            }
            EngineEvent::ToolStarted { call, .. } => self.start_tool(call),
            EngineEvent::Output { call_id: Some(id), text } => {
                if let Some(call) = self.find_call(id) {
                    let partial_result = json!({"content": serialize_content(text, [])});
                    self.push_event(
                        "tool_execution_update",
                        json!({"toolCallId": id, "toolName": call.name, "partialResult": partial_result}),
                    );
                }
            }
            EngineEvent::QueueChanged(queue) if self.run_messages.is_some() => {
                let texts: Vec<_> = queue.iter().map(|message| &message.text).collect();
                self.push_event("queue_update", json!({"steering": texts}));
            }
            EngineEvent::TurnFinished { outcome, unread_messages } => {
                let unread_messages: Vec<_> = unread_messages.iter().map(|message| &message.text).collect();
                self.finish_run(outcome, json!(unread_messages));
            }
            _ => {}
        }
        std::mem::take(&mut self.pending_events)
    }

    fn push_event(&mut self, kind: &str, fields: Value) {
        let mut json_event = json!({"type": kind});
        if let (Some(json_event), Value::Object(fields)) = (json_event.as_object_mut(), fields) {
            json_event.extend(fields);
        }
        self.pending_events.push(json_event);
    }

    fn handle_status(&mut self, status: &ChatStatus) {
        if self.status.replace(status.clone()).is_none() {
            let (now, cwd) = (self.settings.clock.now(), self.settings.paths.cwd.to_string_lossy());
            self.push_event("session", json!({"version": 3, "id": status.chat_id, "timestamp": now, "cwd": cwd}));
        }
    }

    fn handle_entry(&mut self, entry: &TranscriptEntry) {
        match (entry, messages::serialize_entry(entry)) {
            (TranscriptEntry::Reply(reply), Some(message)) => self.end_reply(message, reply),
            // Outside a run, these entries finalize work that a killed process left unfinished.
            (TranscriptEntry::ToolResult(_) | TranscriptEntry::Worker(_), _) if self.run_messages.is_none() => {}
            (TranscriptEntry::ToolResult(result), Some(message)) => self.end_tool(result, message),
            (TranscriptEntry::User { .. } | TranscriptEntry::Worker(_), Some(message)) => {
                self.begin_step();
                self.push_complete_message(message);
            }
            (TranscriptEntry::Compaction { summary, .. }, _) => {
                self.is_compacting = false;
                self.push_event("compaction_end", json!({"aborted": false, "result": {"summary": summary}}));
            }
            _ => {}
        }
    }

    /// Starts the run if need be, and a new step unless one is still waiting for its reply.
    fn begin_step(&mut self) -> &mut ReplyStep {
        if self.run_messages.is_none() {
            self.run_messages = Some(Vec::new());
            self.push_event("agent_start", json!({}));
        }
        if self.current_step.as_ref().is_none_or(|step| step.reply.is_some()) {
            self.end_step();
            self.push_event("turn_start", json!({}));
        }
        self.current_step.get_or_insert_default()
    }

    fn end_step(&mut self) {
        if let Some(step) = self.current_step.take() {
            self.push_event("turn_end", json!({"message": step.reply, "toolResults": step.results}));
        }
    }

    fn begin_reply(&mut self) {
        self.abort_compaction();
        if !std::mem::replace(&mut self.begin_step().is_streaming, true) {
            self.push_event("message_start", json!({"message": {"role": "assistant", "content": []}}));
        }
    }

    fn push_delta(&mut self, kind: &str, delta: &str) {
        let (message, event) = (json!({"role": "assistant", "content": []}), json!({"type": kind, "delta": delta}));
        self.push_event("message_update", json!({"message": message, "assistantMessageEvent": event}));
    }

    fn end_reply(&mut self, message: Value, reply: &AssistantReply) {
        self.begin_reply();
        if let Some(attempt) = self.retry_attempt.take() {
            let is_success = reply.stop_reason != crate::protocol::StopReason::Stopped;
            self.push_event("auto_retry_end", json!({"success": is_success, "attempt": attempt}));
        }
        self.current_step = Some(ReplyStep {
            reply: Some(message.clone()),
            calls: reply.iter_tool_calls().cloned().collect(),
            ..ReplyStep::default()
        });
        self.end_message(message);
    }

    fn push_complete_message(&mut self, message: Value) {
        self.push_event("message_start", json!({"message": message}));
        self.end_message(message);
    }

    fn end_message(&mut self, message: Value) {
        self.push_event("message_end", json!({"message": message}));
        self.run_messages.get_or_insert_default().push(message);
    }

    fn find_call(&self, id: &str) -> Option<&ToolCall> {
        self.current_step.as_ref()?.calls.iter().find(|call| call.id == id)
    }

    fn start_tool(&mut self, call: &ToolCall) {
        if self.current_step.as_mut().is_some_and(|step| step.started_call_ids.insert(call.id.clone())) {
            self.push_event(
                "tool_execution_start",
                json!({"toolCallId": call.id, "toolName": call.name, "args": parse_call_arguments(call)}),
            );
        }
    }

    fn end_tool(&mut self, result: &ToolResult, message: Value) {
        // A call that never ran still needs a start event before its end event.
        if let Some(call) = self.find_call(&result.call_id).cloned() {
            self.start_tool(&call);
        }
        let fields = json!({
            "toolCallId": result.call_id,
            "toolName": result.tool,
            "result": messages::serialize_tool_result(result),
            "isError": result.outcome != ToolOutcome::Done,
        });
        self.push_event("tool_execution_end", fields);
        if let Some(step) = &mut self.current_step {
            step.results.push(message.clone());
        }
        self.push_complete_message(message);
    }

    fn abort_compaction(&mut self) {
        if std::mem::take(&mut self.is_compacting) {
            self.push_event("compaction_end", json!({"aborted": true}));
        }
    }

    fn finish_run(&mut self, outcome: &TurnOutcome, unread_messages: Value) {
        self.abort_compaction();
        let awaits_reply = self.current_step.as_ref().is_some_and(|step| step.reply.is_none());
        let has_unread = unread_messages != json!([]);
        let empty_reply =
            AssistantReply { stop_reason: crate::protocol::StopReason::Stopped, ..AssistantReply::default() };
        let mut aborted_message = messages::serialize_reply(&empty_reply);
        match outcome {
            TurnOutcome::Failed(cause) if self.run_messages.is_some() || has_unread => {
                (aborted_message["stopReason"], aborted_message["errorMessage"]) =
                    ("error".into(), cause.as_str().into());
                self.end_reply(aborted_message, &empty_reply);
            }
            TurnOutcome::Stopped if awaits_reply || (self.run_messages.is_none() && has_unread) => {
                self.end_reply(aborted_message, &empty_reply)
            }
            TurnOutcome::NoStructuredAnswer => self.push_complete_message(json!({
                "role": "custom",
                "customType": "otto:structured-output-missing",
                "content": [],
                "details": {"reason": "The model was asked again and gave no answer that meets the schema."},
            })),
            TurnOutcome::Done | TurnOutcome::Failed(_) | TurnOutcome::Stopped => {}
        }
        self.end_step();
        if let Some(messages) = self.run_messages.take() {
            self.push_event("agent_end", json!({"messages": messages, "willRetry": false}));
            let total = self.status.as_ref().map(|status| messages::serialize_usage(&status.total_usage));
            self.push_event("agent_settled", json!({"usage": total, "unread": unread_messages}));
        }
    }
}
