//! Compaction: replaces the older part of the model's context with a summary. The transcript keeps every entry.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Arc;

use super::history::{self, BYTES_PER_TOKEN};
use super::thread::{AgentThread, TurnAbort};
use crate::model::{LanguageModel, ModelError, ModelMessage, ModelProgress, ModelRequest};
use crate::protocol::{
    EngineEvent, NoticeLevel, ReasoningEffort, StopReason, ToolOutcome, ToolResultDisplay, TranscriptEntry,
};
use crate::text::truncate_middle_with_notice;

const MAX_KEPT_TOKENS: u64 = 20_000;
const MAX_RESERVED_TOKENS: u64 = 40_000;
const MIN_CHUNK_BYTES: usize = 1000;
const MAX_TOOL_TEXT_BYTES: usize = 2000;

impl AgentThread {
    /// Returns whether there is a reply that the latest summary does not cover.
    pub(super) fn can_compact(&self) -> bool {
        self.get_uncompacted_entries().iter().any(|entry| matches!(**entry, TranscriptEntry::Reply(_)))
    }

    fn get_uncompacted_entries(&self) -> &[Arc<TranscriptEntry>] {
        &self.entries[history::find_latest_summary(&self.entries).1..]
    }

    /// Returns whether compaction was attempted. If it fails, a warning is appended and the request can still be sent.
    pub(super) async fn compact_if_nearly_full(&mut self, model: &dyn LanguageModel) -> Result<bool, TurnAbort> {
        let used_tokens = self.estimate_context_tokens();
        let is_nearly_full = || {
            let context_window = model.current_limits().context_window;
            used_tokens > context_window - MAX_RESERVED_TOKENS.min(context_window / 5)
        };
        // Straight after a compaction, another would gain nothing.
        let recent_entries =
            self.entries.iter().rev().take_while(|entry| !matches!(***entry, TranscriptEntry::Compaction { .. }));
        if !is_nearly_full() || !recent_entries.into_iter().any(|entry| matches!(**entry, TranscriptEntry::Reply(_))) {
            return Ok(false);
        }
        // The context window may be an underestimate, which would compact a resumed chat unnecessarily.
        self.run_cancellable(model.confirm_context_window()).await?;
        if !is_nearly_full() {
            return Ok(false);
        }
        match self.compact_history(model, "").await {
            Ok(()) => self.append_context_updates(false).await?,
            Err(TurnAbort::Failed(cause)) => self.append_notice(NoticeLevel::Warning, cause),
            Err(TurnAbort::Stopped) => return Err(TurnAbort::Stopped),
        }
        Ok(true)
    }

    /// Appends a summary of the older entries, guided by `focus`. On failure the history is unchanged.
    pub(super) async fn compact_history(&mut self, model: &dyn LanguageModel, focus: &str) -> Result<(), TurnAbort> {
        self.emit_event(EngineEvent::Compacting);
        let context_window = model.current_limits().context_window;
        let (previous_summary, start_index) = history::find_latest_summary(&self.entries);
        let first_kept_index =
            start_index + find_split_index(self.get_uncompacted_entries(), MAX_KEPT_TOKENS.min(context_window / 8));
        let chunk_bytes = (context_window * BYTES_PER_TOKEN / 2) as usize;
        let transcript_text: String =
            self.entries[start_index..first_kept_index].iter().map(|entry| format_entry(entry, chunk_bytes)).collect();
        let summary_future = self.summarize_transcript(
            model,
            previous_summary.unwrap_or_default(),
            &transcript_text,
            chunk_bytes,
            focus,
        );
        let mut summary = (self.run_cancellable(summary_future).await?).map_err(|cause| {
            TurnAbort::Failed(format!("The chat could not be compacted, and is unchanged: {cause}"))
        })?;
        summary.push_str(&format_preserved_facts(&self.entries, first_kept_index, chunk_bytes / 4));
        self.append_entry(TranscriptEntry::Compaction { summary, first_kept_index });
        // A new prefix picks up the project's instructions as they are now.
        self.prefix = None;
        self.sent_context.clear();
        self.publish_context_tokens();
        Ok(())
    }

    /// Merges `transcript_text` into the summary in chunks, since all of it may not fit in one request.
    async fn summarize_transcript(
        &self,
        model: &dyn LanguageModel,
        previous_summary: &str,
        mut transcript_text: &str,
        mut chunk_bytes: usize,
        focus: &str,
    ) -> Result<String, String> {
        let mut summary = previous_summary.to_owned();
        while !transcript_text.is_empty() {
            let (chunk, rest) =
                transcript_text.split_at(transcript_text.floor_char_boundary(chunk_bytes.max(MIN_CHUNK_BYTES)));
            let mut text = format!("<summary_so_far>\n{summary}\n</summary_so_far>\n\n<record>\n{chunk}\n</record>");
            let _ = write!(text, "\n\nWrite the new summary. {focus}");
            let request = ModelRequest {
                system: include_str!("prompts/compaction.md"),
                tools: &[],
                messages: &[ModelMessage::User { text: text.into(), images: Vec::new() }],
                reasoning: ReasoningEffort::Default,
                cache_key: &self.session.id,
            };
            let mut on_progress = |progress| {
                if let ModelProgress::Retrying { attempt, wait: delay, cause } = progress {
                    self.emit_event(EngineEvent::Retrying { attempt, delay, cause });
                }
            };
            match model.generate_reply(&request, &mut on_progress).await {
                Ok(reply) => {
                    self.session.add_usage(reply.usage);
                    (summary, transcript_text) = (reply.get_text().trim().to_owned(), rest);
                    if summary.is_empty() || reply.stop_reason == StopReason::Refusal {
                        return Err("the model wrote no summary".into());
                    }
                }
                Err(ModelError::Overflow(_)) if chunk.len() > MIN_CHUNK_BYTES => chunk_bytes = chunk.len() / 2,
                Err(error) => return Err(error.to_string()),
            }
        }
        Ok(summary)
    }
}

/// Returns the index of the first entry to keep: within `token_budget` and half the chat, and never between a call and
/// its result. A message that has no reply yet is always kept.
fn find_split_index(entries: &[Arc<TranscriptEntry>], token_budget: u64) -> usize {
    let token_budget =
        token_budget.min(entries.iter().map(|entry| history::estimate_entry_tokens(entry)).sum::<u64>() / 2);
    let last_reply_index =
        entries.iter().rposition(|entry| matches!(**entry, TranscriptEntry::Reply(_) | TranscriptEntry::ToolResult(_)));
    let mut split_index = last_reply_index.map_or(0, |index| index + 1);
    let mut kept_tokens = 0;
    for (index, entry) in entries[..split_index].iter().enumerate().rev() {
        kept_tokens += history::estimate_entry_tokens(entry);
        if kept_tokens > token_budget {
            break;
        }
        if matches!(**entry, TranscriptEntry::User { .. } | TranscriptEntry::Reply(_)) {
            split_index = index;
        }
    }
    split_index
}

/// Formats one entry for the summarization request.
fn format_entry(entry: &TranscriptEntry, max_bytes: usize) -> String {
    match entry {
        TranscriptEntry::User { message, .. } => {
            format!("User: {}\n\n", get_excerpt(&history::format_message_text(message), max_bytes))
        }
        TranscriptEntry::Reply(reply) if reply.stop_reason != StopReason::Stopped => {
            let calls = reply
                .iter_tool_calls()
                .map(|c| format!("Call: {} {}\n", c.name, get_excerpt(&c.arguments, MAX_TOOL_TEXT_BYTES)));
            format!("Otto: {}\n{}\n", reply.get_text(), calls.collect::<String>())
        }
        TranscriptEntry::ToolResult(result) => {
            format!("Result ({:?}): {}\n\n", result.outcome, get_excerpt(&result.content, MAX_TOOL_TEXT_BYTES))
        }
        other => history::format_side_entry(other)
            .map_or_else(String::new, |text| format!("{}\n\n", get_excerpt(&text, max_bytes))),
    }
}

/// Formats what is preserved verbatim after the summary: edited files, workers and the latest request.
fn format_preserved_facts(entries: &[Arc<TranscriptEntry>], first_kept_index: usize, max_bytes: usize) -> String {
    let (mut changed_paths, mut workers) = (BTreeSet::new(), Vec::new());
    for entry in &entries[..first_kept_index] {
        match &**entry {
            TranscriptEntry::ToolResult(result) if result.outcome == ToolOutcome::Done => match &result.display {
                Some(ToolResultDisplay::Diff(diff)) => drop(changed_paths.insert(diff.path.as_str())),
                Some(ToolResultDisplay::Worker(id)) => workers.push(format!("{id} ({})", result.title)),
                _ => {}
            },
            _ => {}
        }
    }
    let mut text = String::new();
    for (label, list) in [("Files edited", Vec::from_iter(changed_paths).join(", ")), ("Workers", workers.join(", "))] {
        if !list.is_empty() {
            let _ = write!(text, "\n\n{label}: {}", get_excerpt(&list, max_bytes));
        }
    }
    let turn_start =
        entries.iter().rposition(|entry| matches!(**entry, TranscriptEntry::User { turn_id: Some(_), .. }));
    for entry in entries.get(turn_start.unwrap_or(0)..first_kept_index).unwrap_or_default() {
        if let TranscriptEntry::User { message, .. } = &**entry {
            let _ = write!(
                text,
                "\n\nThe user's latest request:\n{}",
                get_excerpt(&history::format_message_text(message), max_bytes)
            );
        }
    }
    text
}

/// Returns the start and the end of `text` if it is longer than `max_bytes`.
fn get_excerpt(text: &str, max_bytes: usize) -> Cow<'_, str> {
    truncate_middle_with_notice(text, max_bytes, |omitted_bytes| format!("\n[{omitted_bytes} bytes left out]\n"))
}
