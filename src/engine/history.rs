//! Converts a transcript to model messages, and estimates their token count.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::Arc;

use crate::model::ModelMessage;
use crate::protocol::{
    AssistantReply, EncodedImage, MessageAttachment, ReplyBlock, StopReason, ToolOutcome, TranscriptEntry, UserMessage,
};
use crate::store::PromptPrefix;

pub(super) const INTERRUPTED_MESSAGE: &str = "Interrupted, outcome unknown. Check what it did before running it again.";

/// Conservative: code and logs take more tokens per byte than prose.
pub(super) const BYTES_PER_TOKEN: u64 = 3;
const TOKENS_PER_IMAGE: u64 = 1600;

/// Returns the latest summary, and the index of the first entry that it does not cover.
pub(super) fn find_latest_summary(entries: &[Arc<TranscriptEntry>]) -> (Option<&str>, usize) {
    let latest_summary = entries.iter().enumerate().rev().find_map(|(index, entry)| match &**entry {
        TranscriptEntry::Compaction { summary, first_kept_index } => {
            Some((Some(summary.as_str()), index.min(*first_kept_index)))
        }
        _ => None,
    });
    latest_summary.unwrap_or((None, 0))
}

/// Builds the messages of a request. Replies before `prefix_start_index` were generated with another prefix.
pub(super) fn build_messages(entries: &[Arc<TranscriptEntry>], prefix_start_index: usize) -> Vec<ModelMessage<'_>> {
    let (summary, first_kept_index) = find_latest_summary(entries);
    let mut messages = Vec::with_capacity(entries.len() - first_kept_index + 1);
    messages.extend(summary.map(|summary| make_user_message(wrap_in_tag("summary_of_earlier_chat", summary))));
    // Notes are stored after the user's message, so that it displays at once, but are sent to the model before it.
    let mut note_index = None;
    for (index, entry) in entries.iter().enumerate().skip(first_kept_index) {
        match &**entry {
            TranscriptEntry::User { message, .. } => {
                if index == first_kept_index || !matches!(*entries[index - 1], TranscriptEntry::User { .. }) {
                    note_index = Some(messages.len());
                }
                messages.push(ModelMessage::User {
                    text: format_message_text(message),
                    images: iter_images(message).collect(),
                });
            }
            TranscriptEntry::Context(note) => {
                messages.insert(note_index.unwrap_or(messages.len()), make_user_message(wrap_in_tag("context", note)));
                note_index = note_index.map(|position| position + 1);
            }
            TranscriptEntry::Reply(reply) if is_replayed(reply) => {
                note_index = None;
                messages.push(ModelMessage::Assistant { reply, same_prefix: index >= prefix_start_index });
                messages.extend(build_tool_results(reply, &entries[index + 1..]));
            }
            other => messages.extend(format_side_entry(other).map(make_user_message)),
        }
    }
    messages
}

fn is_replayed(reply: &AssistantReply) -> bool {
    let has_content = |block: &ReplyBlock| match block {
        ReplyBlock::Text { text, .. } => !text.trim().is_empty(),
        ReplyBlock::Call(_) => true,
        ReplyBlock::Reasoning { .. } => false,
    };
    reply.stop_reason != StopReason::Stopped && reply.blocks.iter().any(has_content)
}

/// One result for each call, from the entries up to the next reply.
fn build_tool_results<'a>(
    reply: &'a AssistantReply,
    later_entries: &'a [Arc<TranscriptEntry>],
) -> impl Iterator<Item = ModelMessage<'a>> {
    reply.iter_tool_calls().map(|call| {
        let until_next_reply = later_entries.iter().take_while(|entry| !matches!(***entry, TranscriptEntry::Reply(_)));
        let mut results = until_next_reply.filter_map(|entry| match &**entry {
            TranscriptEntry::ToolResult(result) => Some(result),
            _ => None,
        });
        match results.find(|result| result.call_id == call.id) {
            Some(result) => {
                let is_error = result.outcome != ToolOutcome::Done;
                ModelMessage::ToolResult { call, content: &result.content, images: &result.images, is_error }
            }
            None => ModelMessage::ToolResult { call, content: INTERRUPTED_MESSAGE, images: &[], is_error: true },
        }
    })
}

/// Formats a `!` command or a worker's report for the model. Returns `None` for other entries.
pub(super) fn format_side_entry(entry: &TranscriptEntry) -> Option<String> {
    match entry {
        TranscriptEntry::Shell(shell_run) if !shell_run.is_private => {
            Some(wrap_in_tag("user_ran_command", &format!("$ {}\n{}", shell_run.command, shell_run.output)))
        }
        TranscriptEntry::Worker(report) => {
            Some(wrap_in_tag("worker_result", &format!("Worker {}:\n{}", report.id, report.content)))
        }
        _ => None,
    }
}

/// A message's text with its attachments, as the model reads it.
pub fn format_message_text(message: &UserMessage) -> Cow<'_, str> {
    let mut full_text = Cow::Borrowed(message.text.as_str());
    for attachment in &message.attachments {
        let part = match attachment {
            MessageAttachment::File(path) => wrap_in_tag("attached_file", &path.to_string_lossy()),
            MessageAttachment::OpenFile(path) => wrap_in_tag("open_in_editor", &path.to_string_lossy()),
            MessageAttachment::Lines { path, start_line, end_line, text } => {
                let mut numbered_lines = format!("{}:{start_line}-{end_line}", path.display());
                for (line_number, line) in (*start_line..).zip(text.lines()) {
                    let _ = write!(numbered_lines, "\n{line_number}\t{line}");
                }
                wrap_in_tag("attached_lines", &numbered_lines)
            }
            MessageAttachment::Text { label, text } => wrap_in_tag("attachment", &format!("{label}:\n{text}")),
            MessageAttachment::Image { .. } => continue,
        };
        let _ = write!(full_text.to_mut(), "\n\n{part}");
    }
    full_text
}

fn iter_images(message: &UserMessage) -> impl Iterator<Item = &EncodedImage> {
    message.attachments.iter().filter_map(|attachment| match attachment {
        MessageAttachment::Image { image, .. } => Some(image),
        _ => None,
    })
}

/// Escapes the closing tag in `text`, so that the text cannot pose as the user's message.
fn wrap_in_tag(tag: &str, text: &str) -> String {
    let closing_tag = format!("</{tag}>");
    format!("<{tag}>\n{}\n{closing_tag}", text.replace(&closing_tag, &format!("<\\/{tag}>")))
}

fn make_user_message<'a>(text: String) -> ModelMessage<'a> {
    ModelMessage::User { text: text.into(), images: Vec::new() }
}

/// Estimates the next request's tokens: the provider's last count, plus an estimate for the entries after it.
pub(super) fn estimate_request_tokens(entries: &[Arc<TranscriptEntry>], prefix: Option<&PromptPrefix>) -> u64 {
    let mut uncounted_tokens = 0;
    for entry in entries.iter().rev() {
        match &**entry {
            TranscriptEntry::Reply(reply) if reply.usage.count_context_tokens() > 0 => {
                return reply.usage.count_context_tokens() + uncounted_tokens;
            }
            TranscriptEntry::Compaction { .. } => break,
            other => uncounted_tokens += estimate_entry_tokens(other),
        }
    }
    let (summary, first_kept_index) = find_latest_summary(entries);
    let prefix_bytes = prefix.map_or(0, |prefix| serde_json::to_vec(prefix).map_or(0, |bytes| bytes.len()));
    let fixed_tokens = (prefix_bytes + summary.map_or(0, str::len)) as u64 / BYTES_PER_TOKEN;
    fixed_tokens + entries[first_kept_index..].iter().map(|entry| estimate_entry_tokens(entry)).sum::<u64>()
}

/// Estimates the tokens that `entry` adds to a request.
pub(super) fn estimate_entry_tokens(entry: &TranscriptEntry) -> u64 {
    let count_block_bytes = |block: &ReplyBlock| match block {
        ReplyBlock::Text { text, .. } | ReplyBlock::Reasoning { text, .. } => text.len(),
        ReplyBlock::Call(call) => call.name.len() + call.arguments.len(),
    };
    let (byte_count, image_count) = match entry {
        TranscriptEntry::User { message, .. } => (format_message_text(message).len(), iter_images(message).count()),
        TranscriptEntry::Reply(reply) if is_replayed(reply) => (reply.blocks.iter().map(count_block_bytes).sum(), 0),
        TranscriptEntry::ToolResult(result) => (result.content.len(), result.images.len()),
        TranscriptEntry::Context(note) => (note.len(), 0),
        other => (format_side_entry(other).map_or(0, |text| text.len()), 0),
    };
    byte_count as u64 / BYTES_PER_TOKEN + image_count as u64 * TOKENS_PER_IMAGE
}
