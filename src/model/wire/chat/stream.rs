//! Decodes Chat Completions streams, tolerating the deviations of compatible servers.

use serde_json::Value;

use super::think_tags::{self, SplitContent, ThinkTagParser};
use crate::model::wire::{
    DeltaCallback, StreamDecoder, StreamState, append_and_emit, array_or_empty, parse_openai_usage, parse_token_count,
    str_or_empty,
};
use crate::protocol::{AssistantReply, ReplyBlock, ReplyDelta, StopReason, TokenUsage, ToolCall};

#[derive(Default)]
pub(super) struct CompletionsDecoder {
    text: String,
    reasoning: String,
    reasoning_field: Option<&'static str>,
    tag_parser: ThinkTagParser,
    /// OpenRouter's signed reasoning.
    reasoning_details: Vec<Value>,
    /// Each with the index that the server gave it, if any.
    calls: Vec<(Option<u64>, ToolCall)>,
    usage: TokenUsage,
    stop_reason: StopReason,
}

impl StreamDecoder for CompletionsDecoder {
    fn decode_event(&mut self, event: &Value, emit: &mut DeltaCallback) -> StreamState {
        let choice = &event["choices"][0];
        let delta = choice.get("delta").unwrap_or(&choice["message"]);
        self.append_reasoning(delta, emit);
        let parts = self.tag_parser.split_chunk(str_or_empty(&delta["content"]));
        self.append_content(&parts, emit);
        // Mistral sends a list of parts.
        for part in array_or_empty(&delta["content"]) {
            append_and_emit(&mut self.text, str_or_empty(&part["text"]), ReplyDelta::Text, emit);
        }
        if !str_or_empty(&delta["refusal"]).is_empty() {
            append_and_emit(&mut self.text, str_or_empty(&delta["refusal"]), ReplyDelta::Text, emit);
            self.stop_reason = StopReason::Refusal;
        }
        for fragment in array_or_empty(&delta["tool_calls"]) {
            self.append_tool_call(fragment, emit);
        }
        if let Some(usage) = [&event["usage"], &choice["usage"]].into_iter().find(|usage| usage.is_object()) {
            self.usage = parse_usage(usage);
        }
        match str_or_empty(&choice["finish_reason"]) {
            "" => return StreamState::Open,
            "length" | "max_tokens" | "model_length" => self.stop_reason = StopReason::Length,
            reason if reason.starts_with("content_filter") => self.stop_reason = StopReason::Refusal,
            _ => {}
        }
        StreamState::Complete
    }

    fn finish(mut self: Box<Self>) -> AssistantReply {
        let rest = std::mem::take(&mut self.tag_parser).finish();
        self.append_content(&rest, &mut drop);
        let raw = if self.reasoning_details.is_empty() {
            self.reasoning_field.map(Value::from)
        } else {
            Some(self.reasoning_details.into())
        };
        let content_blocks =
            [ReplyBlock::Reasoning { text: self.reasoning, raw }, ReplyBlock::Text { text: self.text, raw: None }];
        let blocks =
            content_blocks.into_iter().chain(self.calls.into_iter().map(|(_, call)| ReplyBlock::Call(call))).collect();
        AssistantReply { blocks, usage: self.usage, stop_reason: self.stop_reason, ..AssistantReply::default() }
    }
}

impl CompletionsDecoder {
    fn append_content(&mut self, parts: &SplitContent, emit: &mut DeltaCallback) {
        if !parts.reasoning.is_empty() {
            self.reasoning_field = Some(think_tags::OPEN_TAG);
        }
        append_and_emit(&mut self.reasoning, &parts.reasoning, ReplyDelta::Reasoning, emit);
        append_and_emit(&mut self.text, &parts.answer, ReplyDelta::Text, emit);
    }

    fn append_reasoning(&mut self, delta: &Value, emit: &mut DeltaCallback) {
        // Some servers send the same text in both fields.
        if let Some(field) =
            ["reasoning_content", "reasoning"].into_iter().find(|f| !str_or_empty(&delta[f]).is_empty())
        {
            self.reasoning_field = Some(field);
            append_and_emit(&mut self.reasoning, str_or_empty(&delta[field]), ReplyDelta::Reasoning, emit);
        }
        for fragment in array_or_empty(&delta["reasoning_details"]).iter().filter_map(Value::as_object) {
            let is_continuation = |last_detail: &&mut Value| {
                last_detail["type"] != "reasoning.encrypted"
                    && ["type", "index"].iter().all(|&k| last_detail.get(k) == fragment.get(k))
            };
            let Some(last_detail) = self.reasoning_details.last_mut().filter(is_continuation) else {
                self.reasoning_details.push(fragment.clone().into());
                continue;
            };
            for (key, value) in fragment.iter().filter(|(_, value)| !value.is_null() && *value != "") {
                match &mut last_detail[key] {
                    Value::String(buffer) if key == "text" || key == "summary" => buffer.push_str(str_or_empty(value)),
                    field => *field = value.clone(),
                }
            }
        }
    }

    fn append_tool_call(&mut self, fragment: &Value, emit: &mut DeltaCallback) {
        let (index, id, name) =
            (fragment["index"].as_u64(), str_or_empty(&fragment["id"]), str_or_empty(&fragment["function"]["name"]));
        let call_index = self.find_continued_call(index, id, name).unwrap_or_else(|| {
            self.calls.push((index, ToolCall::default()));
            self.calls.len() - 1
        });
        let call = &mut self.calls[call_index].1;
        if call.id.is_empty() {
            id.clone_into(&mut call.id);
        }
        if call.name.is_empty() {
            append_and_emit(&mut call.name, name, ReplyDelta::CallStarted, emit);
        }
        match &fragment["function"]["arguments"] {
            Value::Null => {}
            Value::String(chunk) => call.arguments.push_str(chunk),
            arguments => call.arguments = arguments.to_string(),
        }
        call.raw = fragment.get("extra_content").filter(|extra| !extra.is_null()).cloned().or(call.raw.take());
    }

    /// Returns the index of the call that a fragment continues, or `None` if it starts a new one. `index` may be
    /// missing or always zero, `id` may be missing or change with each fragment, and `name` may be repeated.
    fn find_continued_call(&self, index: Option<u64>, id: &str, name: &str) -> Option<usize> {
        let has_matching_index = |(call_index, _): &(Option<u64>, ToolCall)| index.is_none() || *call_index == index;
        let id_match =
            self.calls.iter().rposition(|entry| !id.is_empty() && entry.1.id == id && has_matching_index(entry));
        if id_match.is_some() {
            return id_match;
        }
        let call_index = self.calls.iter().rposition(has_matching_index)?;
        let call = &self.calls[call_index].1;
        let is_complete = || serde_json::from_str::<serde::de::IgnoredAny>(&call.arguments).is_ok();
        let is_new_call =
            !name.is_empty() && !call.name.is_empty() && (!id.is_empty() || name != call.name || is_complete());
        (!is_new_call).then_some(call_index)
    }
}

fn parse_usage(usage: &Value) -> TokenUsage {
    let [input, output, total] =
        ["prompt_tokens", "completion_tokens", "total_tokens"].map(|name| parse_token_count(&usage[name]).unwrap_or(0));
    // Gemini counts thinking in the total alone.
    let output = output.max(total.saturating_sub(input));
    let token_usage = parse_openai_usage(&usage["prompt_tokens"], &usage["prompt_tokens_details"], output);
    TokenUsage { cost: usage["cost"].as_f64(), ..token_usage }
}
