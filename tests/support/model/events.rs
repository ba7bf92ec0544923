//! Encodes a scripted step as the stream events of each wire format.

use serde_json::{Value, json};

use super::step::{ModelStep, StreamEnd};
use super::{RecordedRequest, TestWireFormat};

/// Returns the content events and the events that end the reply.
pub(super) fn encode_step(
    step: &ModelStep,
    request: &RecordedRequest,
    request_index: usize,
) -> (Vec<Value>, Vec<Value>) {
    if let Some(events) = &step.events {
        return (events.clone(), Vec::new());
    }
    let output_bytes = step.text.len() + step.calls.iter().map(|call| call.arguments.len()).sum::<usize>();
    let (input_tokens, output_tokens) =
        step.usage.unwrap_or((request.body_bytes as u64 / 4, output_bytes as u64 / 4 + 1));
    let encoder = ReplyEncoder { step, request_index, input_tokens, output_tokens };
    let (content, final_events) = match request.wire_format {
        TestWireFormat::Chat => encoder.encode_chat(),
        TestWireFormat::Responses => encoder.encode_responses(),
        TestWireFormat::Messages => encoder.encode_messages(),
    };
    let final_events = match (&step.end, request.wire_format) {
        (StreamEnd::Drop | StreamEnd::Reset | StreamEnd::Eof, _) => Vec::new(),
        (StreamEnd::Error(error), TestWireFormat::Chat) => vec![json!({"error": error})],
        (StreamEnd::Error(error), TestWireFormat::Responses) => {
            vec![json!({"type": "response.failed", "response": {"error": error}})]
        }
        (StreamEnd::Error(error), TestWireFormat::Messages) => vec![json!({"type": "error", "error": error})],
        (StreamEnd::Finish | StreamEnd::Length | StreamEnd::Refusal, _) => final_events,
    };
    (content, final_events)
}

struct ReplyEncoder<'a> {
    step: &'a ModelStep,
    request_index: usize,
    input_tokens: u64,
    output_tokens: u64,
}

impl ReplyEncoder<'_> {
    fn split_chunks(&self, text: &str) -> Vec<String> {
        let characters: Vec<char> = text.chars().collect();
        characters.chunks(self.step.chunk_characters.unwrap_or(usize::MAX)).map(String::from_iter).collect()
    }

    fn get_call_id(&self, index: usize) -> String {
        self.step.calls[index].id.clone().unwrap_or_else(|| format!("call_{}_{index}", self.request_index))
    }

    /// Selects from `reasons`, which are for the output limit, a refusal, tool calls and a normal stop, in this order.
    fn select_stop_reason(&self, reasons: [&'static str; 4]) -> &'static str {
        match self.step.end {
            StreamEnd::Length => reasons[0],
            StreamEnd::Refusal => reasons[1],
            _ if !self.step.calls.is_empty() => reasons[2],
            _ => reasons[3],
        }
    }

    fn encode_chat(&self) -> (Vec<Value>, Vec<Value>) {
        let delta = |delta: Value| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]});
        let mut events = vec![delta(json!({"role": "assistant", "content": null}))];
        events.extend(
            self.split_chunks(&self.step.reasoning).iter().map(|chunk| delta(json!({"reasoning_content": chunk}))),
        );
        events.extend(self.split_chunks(&self.step.text).iter().map(|chunk| delta(json!({"content": chunk}))));
        for (index, call) in self.step.calls.iter().enumerate() {
            let function = json!({"name": call.name, "arguments": ""});
            let start =
                json!({"index": index, "id": self.get_call_id(index), "type": "function", "function": function});
            events.push(delta(json!({"tool_calls": [start]})));
            for chunk in self.split_chunks(&call.arguments) {
                events.push(delta(json!({"tool_calls": [{"index": index, "function": {"arguments": chunk}}]})));
            }
        }
        let reason = self.select_stop_reason(["length", "content_filter", "tool_calls", "stop"]);
        let usage = json!({
            "prompt_tokens": self.input_tokens + self.step.cached_tokens,
            "completion_tokens": self.output_tokens,
            "prompt_tokens_details": {"cached_tokens": self.step.cached_tokens},
        });
        let finish_event = json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]});
        (events, vec![finish_event, json!({"choices": [], "usage": usage}), json!("[DONE]")])
    }

    fn encode_responses(&self) -> (Vec<Value>, Vec<Value>) {
        let (step, request_index) = (self.step, self.request_index);
        let mut items = Vec::new();
        if !step.reasoning.is_empty() {
            let initial_item = json!({"type": "reasoning", "id": format!("rs_{request_index}"), "summary": []});
            let summary = json!([{"type": "summary_text", "text": step.reasoning}]);
            let final_fields = json!({"summary": summary, "encrypted_content": format!("sealed-{request_index}")});
            items.push((initial_item, "response.reasoning_summary_text.delta", &step.reasoning, final_fields));
        }
        if !step.text.is_empty() {
            let initial_item =
                json!({"type": "message", "id": format!("msg_{request_index}"), "role": "assistant", "content": []});
            let phase = if step.calls.is_empty() { "final_answer" } else { "commentary" };
            let final_fields = json!({"phase": phase, "content": [{"type": "output_text", "text": step.text}]});
            items.push((initial_item, "response.output_text.delta", &step.text, final_fields));
        }
        for (index, call) in step.calls.iter().enumerate() {
            let (id, call_id) = (format!("fc_{request_index}_{index}"), self.get_call_id(index));
            let initial_item = json!({"type": "function_call", "id": id, "call_id": call_id, "name": call.name});
            let final_fields = json!({"arguments": call.arguments});
            items.push((initial_item, "response.function_call_arguments.delta", &call.arguments, final_fields));
        }
        let mut events = vec![json!({"type": "response.created", "response": {"status": "in_progress"}})];
        for (index, (mut item, kind, text, final_fields)) in items.into_iter().enumerate() {
            events.push(json!({"type": "response.output_item.added", "output_index": index, "item": item}));
            for chunk in self.split_chunks(text) {
                events.push(json!({"type": kind, "output_index": index, "item_id": item["id"], "delta": chunk}));
            }
            item.as_object_mut().unwrap().extend(final_fields.as_object().unwrap().clone());
            events.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
        }
        let usage = json!({
            "input_tokens": self.input_tokens + step.cached_tokens,
            "output_tokens": self.output_tokens,
            "input_tokens_details": {"cached_tokens": step.cached_tokens},
        });
        let end_event = match self.select_stop_reason(["max_output_tokens", "content_filter", "", ""]) {
            "" => json!({"type": "response.completed", "response": {"status": "completed", "usage": usage}}),
            reason => json!({
                "type": "response.incomplete",
                "response": {"status": "incomplete", "incomplete_details": {"reason": reason}, "usage": usage},
            }),
        };
        (events, vec![end_event])
    }

    fn encode_messages(&self) -> (Vec<Value>, Vec<Value>) {
        let step = self.step;
        let deltas = |kind: &str, field: &str, text: &str| -> Vec<Value> {
            self.split_chunks(text).iter().map(|chunk| json!({"type": kind, field: chunk})).collect()
        };
        let mut blocks = Vec::new();
        if !step.reasoning.is_empty() {
            let mut thinking = deltas("thinking_delta", "thinking", &step.reasoning);
            thinking.push(json!({"type": "signature_delta", "signature": format!("sealed-{}", self.request_index)}));
            blocks.push((json!({"type": "thinking", "thinking": "", "signature": ""}), thinking));
        }
        if !step.text.is_empty() {
            blocks.push((json!({"type": "text", "text": ""}), deltas("text_delta", "text", &step.text)));
        }
        for (index, call) in step.calls.iter().enumerate() {
            let start = json!({"type": "tool_use", "id": self.get_call_id(index), "name": call.name, "input": {}});
            blocks.push((start, deltas("input_json_delta", "partial_json", &call.arguments)));
        }
        let usage = json!({"input_tokens": self.input_tokens, "cache_read_input_tokens": step.cached_tokens, "output_tokens": 1});
        let mut events = vec![json!({"type": "message_start", "message": {"role": "assistant", "usage": usage}})];
        for (index, (block, deltas)) in blocks.into_iter().enumerate() {
            events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
            events.extend(
                deltas
                    .iter()
                    .map(|block_delta| json!({"type": "content_block_delta", "index": index, "delta": block_delta})),
            );
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        let delta = json!({"stop_reason": self.select_stop_reason(["max_tokens", "refusal", "tool_use", "end_turn"])});
        let end_event =
            json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": self.output_tokens}});
        (events, vec![end_event, json!({"type": "message_stop"})])
    }
}
