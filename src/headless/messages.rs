//! Transcript entries in the JSON shape of Astronomer's Otto.

use serde_json::{Value, json};

use crate::engine::format_message_text;
use crate::protocol::{
    AssistantReply, EncodedImage, MessageAttachment, ReplyBlock, StopReason, TokenUsage, ToolCall, ToolOutcome,
    ToolResult, ToolResultDisplay, TranscriptEntry,
};

/// Returns `None` for an entry that has no message form.
pub(super) fn serialize_entry(entry: &TranscriptEntry) -> Option<Value> {
    Some(match entry {
        TranscriptEntry::User { message, .. } => {
            let images = message.attachments.iter().filter_map(|attachment| match attachment {
                MessageAttachment::Image { image, .. } => Some(image),
                _ => None,
            });
            json!({"role": "user", "content": serialize_content(&format_message_text(message), images)})
        }
        TranscriptEntry::Reply(reply) => serialize_reply(reply),
        TranscriptEntry::ToolResult(result) => json!({
            "role": "toolResult",
            "toolCallId": result.call_id,
            "toolName": result.tool,
            "content": serialize_content(&result.content, &result.images),
            "isError": result.outcome != ToolOutcome::Done,
        }),
        TranscriptEntry::Shell(shell_run) => {
            json!({"role": "bashExecution", "command": shell_run.command, "output": shell_run.output})
        }
        TranscriptEntry::Worker(report) => json!({
            "role": "custom",
            "customType": "otto:worker-result",
            "content": report.content,
            "details": {"id": report.id, "task": report.task, "outcome": report.outcome},
            "usage": serialize_usage(&report.usage),
        }),
        TranscriptEntry::Context(_) | TranscriptEntry::Notice(_) | TranscriptEntry::Compaction { .. } => return None,
    })
}

/// Returns `reply` as a message with the role `assistant`.
pub(super) fn serialize_reply(reply: &AssistantReply) -> Value {
    let block = |block: &ReplyBlock| match block {
        ReplyBlock::Text { text, .. } => json!({"type": "text", "text": text}),
        ReplyBlock::Reasoning { text, .. } => json!({"type": "thinking", "thinking": text}),
        ReplyBlock::Call(call) => {
            json!({"type": "toolCall", "id": call.id, "name": call.name, "arguments": parse_call_arguments(call)})
        }
    };
    let stop_reason = match reply.stop_reason {
        StopReason::Stopped => "aborted",
        StopReason::Length => "length",
        _ if reply.iter_tool_calls().next().is_some() => "toolUse",
        StopReason::Complete | StopReason::Refusal | StopReason::Paused => "stop",
    };
    json!({
        "role": "assistant",
        "content": reply.blocks.iter().map(block).collect::<Vec<_>>(),
        "provider": reply.model.provider,
        "model": reply.model.id,
        "usage": serialize_usage(&reply.usage),
        "stopReason": stop_reason,
    })
}

/// `cost.total` is null where the model's prices are not known.
pub(super) fn serialize_usage(usage: &TokenUsage) -> Value {
    json!({
        "input": usage.input,
        "output": usage.output,
        "cacheRead": usage.cache_read,
        "cacheWrite": usage.cache_write,
        "totalTokens": usage.count_context_tokens(),
        "cost": {"total": usage.cost},
    })
}

/// Returns an empty object if the arguments are not valid JSON.
pub(super) fn parse_call_arguments(call: &ToolCall) -> Value {
    serde_json::from_str(&call.arguments).unwrap_or_else(|_| json!({}))
}

/// Returns the `result` field of a `tool_execution_end` event.
pub(super) fn serialize_tool_result(result: &ToolResult) -> Value {
    let mut details = json!({"outcome": result.outcome});
    if let Some(ToolResultDisplay::Diff(diff)) = &result.display {
        details["diff"] = diff.hunks.as_str().into();
    }
    json!({"content": serialize_content(&result.content, &result.images), "details": details})
}

/// Returns a content array: one text part, then a part for each image.
pub(super) fn serialize_content<'a>(text: &str, images: impl IntoIterator<Item = &'a EncodedImage>) -> Value {
    let images = images.into_iter().map(|i| json!({"type": "image", "data": i.base64, "mimeType": i.media_type}));
    std::iter::once(json!({"type": "text", "text": text})).chain(images).collect()
}
