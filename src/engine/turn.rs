//! The agent loop: drain the inbox, request a reply and run its calls, until the model makes no more calls.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::calls::ToolBatchOutcome;
use super::thread::{AgentThread, TurnAbort};
use super::tools::FINAL_ANSWER_TOOL;
use super::{InteractionMode, history, title};
use crate::model::{LanguageModel, ModelError, ModelProgress, ModelRequest};
use crate::protocol::{
    AssistantReply, EngineEvent, MessageAttachment, NoticeLevel, ReplyBlock, ReplyDelta, StopReason, TranscriptEntry,
    TurnOutcome, UserMessage,
};
use crate::secrets::find_secret_link;
use crate::vault::resolve_parent;

/// The number of consecutive identical failures that ends the turn.
const MAX_REPEATED_FAILURES: usize = 4;
const MAX_TRUNCATED_CALLS: usize = 3;
const MAX_ANSWER_REMINDERS: usize = 3;

#[derive(Default)]
struct FailureCounters {
    last_failure: Option<String>,
    repeat_count: usize,
    truncated_count: usize,
    reminder_count: usize,
}

impl AgentThread {
    /// Runs the agent loop until the model finishes, fails or is stopped.
    pub(super) async fn run_turn(&mut self, model: &Arc<dyn LanguageModel>) -> TurnOutcome {
        match self.run_steps(model).await {
            Ok(outcome) => outcome,
            Err(abort) => self.abort_turn(abort),
        }
    }

    /// Converts `abort` to the turn's outcome, and appends an error notice for a failure.
    pub(super) fn abort_turn(&mut self, abort: TurnAbort) -> TurnOutcome {
        match abort {
            TurnAbort::Stopped => TurnOutcome::Stopped,
            TurnAbort::Failed(text) => {
                let text = self.session.services.workspace.redactor.redact(&text).into_owned();
                self.append_notice(NoticeLevel::Error, text.clone());
                TurnOutcome::Failed(text)
            }
        }
    }

    async fn run_steps(&mut self, model: &Arc<dyn LanguageModel>) -> Result<TurnOutcome, TurnAbort> {
        let mut counters = FailureCounters::default();
        let mut is_turn_start = true;
        loop {
            self.drain_inbox(is_turn_start);
            self.append_context_updates(is_turn_start).await?;
            let entry = self.request_reply(&**model).await?;
            let TranscriptEntry::Reply(reply) = &*entry else { unreachable!("request_reply appends a reply") };
            if std::mem::take(&mut is_turn_start) && !self.is_worker() {
                title::generate_title(&self.session, &self.entries, model);
            }
            let batch_outcome = self.run_calls(reply, model.current_limits().accepts_images).await?;
            let should_continue = match batch_outcome {
                ToolBatchOutcome::AnswerSubmitted => return Ok(TurnOutcome::Done),
                ToolBatchOutcome::AnswerRejected if counters.try_remind() => true,
                ToolBatchOutcome::AnswerRejected => return Ok(TurnOutcome::NoStructuredAnswer),
                ToolBatchOutcome::AwaitingUser => false,
                ToolBatchOutcome::NoCalls => self.handle_stop_reason(reply),
                ToolBatchOutcome::Executed { .. } if reply.stop_reason == StopReason::Refusal => {
                    self.handle_stop_reason(reply)
                }
                ToolBatchOutcome::Executed { failure_signature } => {
                    counters.record_step(reply.stop_reason, failure_signature).map(|()| true)?
                }
            };
            if should_continue || self.wait_for_input().await? {
                continue;
            }
            if self.is_worker() || self.session.prompt_config.schema.is_none() {
                return Ok(TurnOutcome::Done);
            }
            if !counters.try_remind() {
                return Ok(TurnOutcome::NoStructuredAnswer);
            }
            self.inbox.push_note(format!("You have not delivered the answer. Call {FINAL_ANSWER_TOOL} with it now."));
        }
    }

    /// Returns whether there is more input to answer. A non-interactive run waits here for its workers.
    async fn wait_for_input(&self) -> Result<bool, TurnAbort> {
        let waits_for_workers = !self.is_worker() && self.session.interaction_mode != InteractionMode::Interactive;
        loop {
            let has_pending_workers = waits_for_workers && self.session.workers.count_running() > 0;
            if self.inbox.needs_reply() {
                return Ok(true);
            }
            if !has_pending_workers {
                return Ok(false);
            }
            self.run_cancellable(self.inbox.wait_for_update()).await?;
        }
    }

    fn drain_inbox(&mut self, is_turn_start: bool) {
        // A worker's report alone continues the turn that started the worker.
        let mut is_new_turn = is_turn_start && self.inbox.has_steering() && !self.is_worker();
        if is_new_turn {
            self.turn_id = super::open::generate_id();
            self.session.services.permission_engine.begin_turn();
            self.session.services.workspace.redactor.invalidate_directories();
            self.session.has_asked_question.store(false, Ordering::Relaxed);
        }
        self.append_worker_reports();
        let messages = self.inbox.take_queue(|queues| &mut queues.steering);
        if !messages.is_empty() {
            self.emit_event(EngineEvent::QueueChanged(self.inbox.get_messages()));
        }
        for message in messages {
            if !self.is_worker() {
                self.record_attachment_consent(&message);
            }
            self.append_entry(TranscriptEntry::User {
                message,
                turn_id: std::mem::take(&mut is_new_turn).then(|| self.turn_id.clone()),
            });
        }
    }

    /// Moves the queued worker reports into the transcript.
    pub(super) fn append_worker_reports(&mut self) {
        for report in self.inbox.take_queue(|queues| &mut queues.reports) {
            if report.is_untrusted {
                self.session.services.permission_engine.record_untrusted_content();
            }
            self.append_entry(TranscriptEntry::Worker(report));
        }
    }

    /// Attaching a file, or mentioning it with `@`, is consent to read it even if it is a secret.
    fn record_attachment_consent(&self, message: &UserMessage) {
        let (paths, services) = (&self.session.get_settings().paths, &self.session.services);
        let allow_reading = |path: &Path| {
            services.permission_engine.record_attachment(paths.resolve_path(path));
            if let Some(link) = find_secret_link(&paths.to_absolute(path)) {
                services.permission_engine.record_attachment(resolve_parent(&link));
            }
        };
        let attach_file = |path: &Path| {
            allow_reading(path);
            services.workspace.mark_attached(paths.resolve_path(path));
        };
        for attachment in &message.attachments {
            match attachment {
                MessageAttachment::File(path) => attach_file(path),
                MessageAttachment::Lines { path, .. } => allow_reading(path),
                MessageAttachment::Image { .. } | MessageAttachment::Text { .. } | MessageAttachment::OpenFile(_) => {}
            }
        }
        // The chat view already converts typed mentions to attachments, and deliberately skips those in a collapsed
        // paste.
        if self.session.interaction_mode == InteractionMode::Interactive {
            return;
        }
        let mentions = message.text.split_whitespace().map(|word| word.trim_start_matches(['(', '`', '"', '\'']));
        for mention in mentions.filter_map(|word| word.strip_prefix('@')).take(200) {
            let name = mention.trim_end_matches(['.', ',', ';', ':', '?', '!', ')', '`', '"', '\'']);
            let matched_path = [paths.cwd.join(name), paths.to_absolute(name)].into_iter().find(|path| path.is_file());
            if let Some(path) = matched_path {
                attach_file(&path);
            }
        }
    }

    /// Appends and returns the model's reply. It compacts first if the chat is nearly full, or once after overflowing.
    async fn request_reply(&mut self, model: &dyn LanguageModel) -> Result<Arc<TranscriptEntry>, TurnAbort> {
        let mut has_compacted = self.compact_if_nearly_full(model).await?;
        loop {
            match self.stream_reply(model).await? {
                Ok(reply) => {
                    self.session.add_usage(reply.usage);
                    let entry = self.append_entry(TranscriptEntry::Reply(reply));
                    self.publish_context_tokens();
                    return Ok(entry);
                }
                Err(ModelError::Overflow(_)) if !has_compacted && self.can_compact() => {
                    self.compact_history(model, "").await?;
                    self.append_context_updates(false).await?;
                    has_compacted = true;
                }
                Err(ModelError::Overflow(cause)) => {
                    let advice = "Take a large message back with /rewind, start over with /new, or use a larger model.";
                    return Err(TurnAbort::Failed(format!(
                        "This does not fit the model's context. {advice} ({cause})"
                    )));
                }
                Err(ModelError::Failed(cause)) => return Err(TurnAbort::Failed(cause)),
            }
        }
    }

    /// What streamed before a stop or a failure is appended as a stopped reply.
    async fn stream_reply(
        &mut self,
        model: &dyn LanguageModel,
    ) -> Result<Result<AssistantReply, ModelError>, TurnAbort> {
        let prefix = self.prefix.as_ref().expect("append_context_updates sets the prefix");
        let request = ModelRequest {
            system: &prefix.system,
            tools: &prefix.tools,
            messages: &history::build_messages(&self.entries, prefix.start_index),
            reasoning: self.session.get_reasoning(),
            cache_key: &format!("{}-{}", self.session.id, self.id),
        };
        let mut partial_blocks = Vec::new();
        let mut on_progress = |progress| match progress {
            ModelProgress::Attempt => {
                partial_blocks.clear();
                self.emit_event(EngineEvent::ReplyStarted);
            }
            ModelProgress::Delta(delta) => {
                apply_delta(&mut partial_blocks, &delta);
                self.emit_event(EngineEvent::Delta(delta));
            }
            ModelProgress::Retrying { attempt, wait: delay, cause } => {
                self.emit_event(EngineEvent::Retrying { attempt, delay, cause })
            }
            ModelProgress::Warning(text) => self.session.emit_notice(NoticeLevel::Warning, text),
        };
        let result = self.run_cancellable(model.generate_reply(&request, &mut on_progress)).await;
        if !matches!(result, Ok(Ok(_))) && !partial_blocks.is_empty() {
            let stopped_reply = AssistantReply {
                blocks: partial_blocks,
                model: model.id().clone(),
                stop_reason: StopReason::Stopped,
                ..AssistantReply::default()
            };
            self.append_entry(TranscriptEntry::Reply(stopped_reply));
        }
        result
    }

    /// Appends a warning for an abnormal stop reason of a reply that ran no calls. Returns whether to request another
    /// reply.
    fn handle_stop_reason(&mut self, reply: &AssistantReply) -> bool {
        let notice = match reply.stop_reason {
            StopReason::Paused => return true,
            StopReason::Length => "The answer was cut off at the model's output limit. Say \"continue\" for the rest.",
            StopReason::Refusal => "The model declined to answer. Rephrase the request, or try another model.",
            StopReason::Complete if reply.get_text().trim().is_empty() => "The model's answer was empty.",
            StopReason::Complete | StopReason::Stopped => return false,
        };
        self.append_notice(NoticeLevel::Warning, notice);
        false
    }
}

impl FailureCounters {
    /// `failure_signature` identifies a step in which every call failed. Fails once a limit is reached.
    fn record_step(&mut self, stop_reason: StopReason, failure_signature: Option<String>) -> Result<(), TurnAbort> {
        self.truncated_count = if stop_reason == StopReason::Length { self.truncated_count + 1 } else { 0 };
        self.repeat_count = if failure_signature.is_some() && failure_signature == self.last_failure {
            self.repeat_count + 1
        } else {
            1
        };
        self.last_failure = failure_signature;
        let message = if self.truncated_count >= MAX_TRUNCATED_CALLS {
            format!("The model's output limit cut off {MAX_TRUNCATED_CALLS} calls in a row. Ask for smaller steps.")
        } else if self.repeat_count >= MAX_REPEATED_FAILURES {
            format!("Paused: the same call failed {MAX_REPEATED_FAILURES} times in a row. Say how Otto should go on.")
        } else {
            return Ok(());
        };
        Err(TurnAbort::Failed(message))
    }

    /// Counts a reminder, and returns whether the model may be asked again for its structured answer.
    fn try_remind(&mut self) -> bool {
        self.reminder_count += 1;
        self.reminder_count <= MAX_ANSWER_REMINDERS
    }
}

fn apply_delta(blocks: &mut Vec<ReplyBlock>, delta: &ReplyDelta) {
    match (blocks.last_mut(), delta) {
        (Some(ReplyBlock::Text { text, .. }), ReplyDelta::Text(delta_text))
        | (Some(ReplyBlock::Reasoning { text, .. }), ReplyDelta::Reasoning(delta_text)) => text.push_str(delta_text),
        (_, ReplyDelta::Text(text)) => blocks.push(ReplyBlock::Text { text: text.clone(), raw: None }),
        (_, ReplyDelta::Reasoning(text)) => blocks.push(ReplyBlock::Reasoning { text: text.clone(), raw: None }),
        (_, ReplyDelta::CallStarted(_) | ReplyDelta::Waiting(_)) => {}
    }
}
