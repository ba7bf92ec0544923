//! Decodes Anthropic Messages streams.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::model::wire::{DeltaCallback, StreamDecoder, StreamState, append_and_emit, parse_token_count, str_or_empty};
use crate::protocol::{AssistantReply, ReplyBlock, ReplyDelta, StopReason, TokenUsage, ToolCall};

#[derive(Default)]
pub(super) struct AnthropicDecoder {
    /// The blocks by index, each with the JSON from its `content_block_start` event.
    blocks: BTreeMap<u64, (ReplyBlock, Value)>,
    usage: TokenUsage,
    stop_reason: StopReason,
}

impl StreamDecoder for AnthropicDecoder {
    fn decode_event(&mut self, event: &Value, emit: &mut DeltaCallback) -> StreamState {
        let index = event["index"].as_u64().unwrap_or(0);
        match str_or_empty(&event["type"]) {
            "message_start" => self.update_usage(&event["message"]["usage"]),
            "content_block_start" => self.start_block(index, &event["content_block"], emit),
            "content_block_delta" => self.append_delta(index, &event["delta"], emit),
            "message_delta" => {
                self.update_usage(&event["usage"]);
                self.stop_reason = match str_or_empty(&event["delta"]["stop_reason"]) {
                    "" => return StreamState::Open,
                    "max_tokens" | "model_context_window_exceeded" => StopReason::Length,
                    "refusal" => StopReason::Refusal,
                    "pause_turn" => StopReason::Paused,
                    _ => StopReason::Complete,
                };
                return StreamState::Complete;
            }
            "message_stop" => return StreamState::Closed,
            _ => {}
        }
        StreamState::Open
    }

    fn finish(self: Box<Self>) -> AssistantReply {
        let blocks = self.blocks.into_values().map(|(block, initial_block)| match block {
            ReplyBlock::Call(call) if call.arguments.is_empty() && initial_block["input"].is_object() => {
                ReplyBlock::Call(ToolCall { arguments: initial_block["input"].to_string(), ..call })
            }
            ReplyBlock::Reasoning { text, raw } => {
                ReplyBlock::Reasoning { text, raw: raw.filter(|raw| raw["signature"] != "") }
            }
            other => other,
        });
        AssistantReply {
            blocks: blocks.collect(),
            usage: self.usage,
            stop_reason: self.stop_reason,
            ..AssistantReply::default()
        }
    }
}

impl AnthropicDecoder {
    fn start_block(&mut self, index: u64, initial_block: &Value, emit: &mut DeltaCallback) {
        let block = match str_or_empty(&initial_block["type"]) {
            "text" => ReplyBlock::Text { text: String::new(), raw: None },
            "thinking" => ReplyBlock::Reasoning { text: String::new(), raw: Some(json!({"signature": ""})) },
            "redacted_thinking" => {
                ReplyBlock::Reasoning { text: String::new(), raw: Some(json!({"data": initial_block["data"]})) }
            }
            "tool_use" => {
                let (id, name) =
                    (str_or_empty(&initial_block["id"]).to_owned(), str_or_empty(&initial_block["name"]).to_owned());
                emit(ReplyDelta::CallStarted(name.clone()));
                ReplyBlock::Call(ToolCall { id, name, ..ToolCall::default() })
            }
            _ => return,
        };
        self.blocks.insert(index, (block, initial_block.clone()));
        // The start event may already hold content, under the same keys as a delta.
        self.append_delta(index, initial_block, emit);
    }

    fn append_delta(&mut self, index: u64, delta: &Value, emit: &mut DeltaCallback) {
        match self.blocks.get_mut(&index).map(|(block, _)| block) {
            Some(ReplyBlock::Text { text: buffer, .. }) => {
                append_and_emit(buffer, str_or_empty(&delta["text"]), ReplyDelta::Text, emit)
            }
            Some(ReplyBlock::Reasoning { text: buffer, raw }) => {
                append_and_emit(buffer, str_or_empty(&delta["thinking"]), ReplyDelta::Reasoning, emit);
                if let Some(Value::String(signature)) = raw.as_mut().and_then(|raw| raw.get_mut("signature")) {
                    signature.push_str(str_or_empty(&delta["signature"]));
                }
            }
            Some(ReplyBlock::Call(call)) => call.arguments.push_str(str_or_empty(&delta["partial_json"])),
            None => {}
        }
    }

    /// A count that is absent keeps its earlier value.
    fn update_usage(&mut self, usage: &Value) {
        let TokenUsage { input, cache_read, cache_write, output, .. } = &mut self.usage;
        for (tokens, name) in [
            (input, "input_tokens"),
            (cache_read, "cache_read_input_tokens"),
            (cache_write, "cache_creation_input_tokens"),
            (output, "output_tokens"),
        ] {
            *tokens = parse_token_count(&usage[name]).unwrap_or(*tokens);
        }
    }
}
