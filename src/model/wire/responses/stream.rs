//! Decodes OpenAI Responses streams. Deltas are for display; the completed item is authoritative.

use serde_json::{Map, Value};

use crate::model::wire::{
    DeltaCallback, StreamDecoder, StreamState, append_and_emit, array_or_empty, parse_openai_usage, parse_token_count,
    str_or_empty,
};
use crate::protocol::{AssistantReply, ReplyBlock, ReplyDelta, StopReason, TokenUsage, ToolCall};

#[derive(Default)]
pub(super) struct ResponsesDecoder {
    items: Vec<ResponsesOutputItem>,
    usage: TokenUsage,
    stop_reason: StopReason,
}

struct ResponsesOutputItem {
    index: Option<u64>,
    /// The item's JSON from its latest event.
    json: Value,
    streamed_text: String,
    is_done: bool,
}

impl StreamDecoder for ResponsesDecoder {
    fn decode_event(&mut self, event: &Value, emit: &mut DeltaCallback) -> StreamState {
        let delta = str_or_empty(&event["delta"]);
        match str_or_empty(&event["type"]).trim_start_matches("response.") {
            "output_item.added" => drop(self.add_item(event["output_index"].as_u64(), &event["item"], emit)),
            "output_item.done" => self.complete_item(event["output_index"].as_u64(), &event["item"], emit),
            "output_text.delta" | "refusal.delta" => {
                append_and_emit(self.get_item_buffer(event, "message"), delta, ReplyDelta::Text, emit)
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                append_and_emit(self.get_item_buffer(event, "reasoning"), delta, ReplyDelta::Reasoning, emit);
            }
            "reasoning_summary_part.added" if event["summary_index"].as_u64() > Some(0) => {
                append_and_emit(self.get_item_buffer(event, "reasoning"), "\n\n", ReplyDelta::Reasoning, emit);
            }
            "function_call_arguments.delta" => self.get_item_buffer(event, "function_call").push_str(delta),
            "function_call_arguments.done" if event["arguments"].is_string() => {
                str_or_empty(&event["arguments"]).clone_into(self.get_item_buffer(event, "function_call"));
            }
            "completed" | "incomplete" | "done" => return self.complete_response(&event["response"], emit),
            _ => {}
        }
        StreamState::Open
    }

    fn finish(self: Box<Self>) -> AssistantReply {
        let is_refusal = |item: &ResponsesOutputItem| {
            array_or_empty(&item.json["content"]).iter().any(|part| part["type"] == "refusal")
        };
        let stop_reason = if self.items.iter().any(is_refusal) { StopReason::Refusal } else { self.stop_reason };
        let blocks = self.items.into_iter().filter_map(ResponsesOutputItem::into_block).collect();
        AssistantReply { blocks, usage: self.usage, stop_reason, ..AssistantReply::default() }
    }
}

impl ResponsesDecoder {
    fn add_item(&mut self, index: Option<u64>, json: &Value, emit: &mut DeltaCallback) -> usize {
        if json["type"] == "function_call" {
            emit(ReplyDelta::CallStarted(str_or_empty(&json["name"]).to_owned()));
        }
        self.items.push(ResponsesOutputItem {
            index,
            json: json.clone(),
            streamed_text: String::new(),
            is_done: false,
        });
        self.items.len() - 1
    }

    /// Finds the incomplete item of `item_type` that an event refers to. llama.cpp sends no index, and some gateways
    /// change ids.
    fn find_open_item(&self, index: Option<u64>, id: &Value, item_type: &str) -> Option<usize> {
        let open_items =
            || self.items.iter().enumerate().filter(|(_, item)| !item.is_done && item.json["type"] == item_type);
        let id_match =
            open_items().find(|(_, item)| id.is_string() && (item.json["id"] == *id || item.json["call_id"] == *id));
        id_match
            .or_else(|| open_items().rfind(|(_, item)| index.is_none() || item.index == index))
            .map(|(item_index, _)| item_index)
    }

    fn get_item_buffer(&mut self, event: &Value, item_type: &str) -> &mut String {
        let index = event["output_index"].as_u64();
        let existing_index = self.find_open_item(index, &event["item_id"], item_type);
        let item_index =
            existing_index.unwrap_or_else(|| self.add_item(index, &serde_json::json!({"type": item_type}), &mut drop));
        &mut self.items[item_index].streamed_text
    }

    fn complete_item(&mut self, index: Option<u64>, json: &Value, emit: &mut DeltaCallback) {
        let existing_index =
            self.find_open_item(index, json.get("call_id").unwrap_or(&json["id"]), str_or_empty(&json["type"]));
        let item_index = existing_index.unwrap_or_else(|| self.add_item(index, json, emit));
        let item = &mut self.items[item_index];
        (item.json, item.is_done) = (json.clone(), true);
        if item.streamed_text.is_empty() && json["type"] == "message" {
            append_and_emit(&mut item.streamed_text, &join_text_parts(&json["content"], ""), ReplyDelta::Text, emit);
        }
    }

    fn complete_response(&mut self, response: &Value, emit: &mut DeltaCallback) -> StreamState {
        if self.items.is_empty() {
            array_or_empty(&response["output"]).iter().for_each(|item| self.complete_item(None, item, emit));
        }
        let usage = &response["usage"];
        let output = parse_token_count(&usage["output_tokens"]).unwrap_or(0);
        self.usage = parse_openai_usage(&usage["input_tokens"], &usage["input_tokens_details"], output);
        self.stop_reason = match response["incomplete_details"]["reason"].as_str() {
            Some("content_filter") => StopReason::Refusal,
            None if response["status"] != "incomplete" => StopReason::Complete,
            _ => StopReason::Length,
        };
        StreamState::Closed
    }
}

impl ResponsesOutputItem {
    fn into_block(self) -> Option<ReplyBlock> {
        let Self { json, streamed_text, is_done, .. } = self;
        let select_text = |final_value: String| {
            if streamed_text.is_empty() || is_done && !final_value.is_empty() { final_value } else { streamed_text }
        };
        let fields = |names: &[&str]| {
            let present_names = names.iter().filter(|name| !json[name].is_null());
            let fields: Map<_, _> = present_names.map(|&name| (name.to_owned(), json[name].clone())).collect();
            (is_done && !fields.is_empty()).then_some(Value::Object(fields))
        };
        Some(match str_or_empty(&json["type"]) {
            "message" => ReplyBlock::Text {
                text: select_text(join_text_parts(&json["content"], "")),
                raw: fields(&["id", "status", "phase"]),
            },
            "reasoning" => {
                // With neither, the item is only a pointer to something that the provider has not stored.
                let is_replayable = !str_or_empty(&json["encrypted_content"]).is_empty()
                    || !array_or_empty(&json["content"]).is_empty();
                let raw = fields(&["type", "id", "summary", "content", "encrypted_content"]).filter(|_| is_replayable);
                ReplyBlock::Reasoning { text: select_text(join_text_parts(&json["summary"], "\n\n")), raw }
            }
            "function_call" => ReplyBlock::Call(ToolCall {
                id: str_or_empty(&json["call_id"]).to_owned(),
                name: str_or_empty(&json["name"]).to_owned(),
                arguments: select_text(str_or_empty(&json["arguments"]).to_owned()),
                raw: fields(&["id"]),
            }),
            _ => return None,
        })
    }
}

fn join_text_parts(parts: &Value, separator: &str) -> String {
    array_or_empty(parts)
        .iter()
        .map(|part| str_or_empty(part.get("text").unwrap_or(&part["refusal"])))
        .collect::<Vec<_>>()
        .join(separator)
}
