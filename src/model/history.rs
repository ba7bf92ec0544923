//! Converts a chat's messages to the form that the target model accepts, mostly without copying.
//!
//! The result depends only on what came before each message, so a longer chat begins with the same bytes, and
//! prompt caches and signed reasoning stay valid.

use std::borrow::Cow;
use std::collections::{HashSet, VecDeque};

use serde_json::Value;
use serde_json::value::RawValue;

use super::ModelMessage;
use super::capabilities::ModelCapabilities;
use super::wire::WireFormat;
use crate::protocol::{AssistantReply, EncodedImage, ModelRef, ReplyBlock, StopReason, ToolCall};

const IMAGE_PLACEHOLDER: &str = "[An image is left out here, because this model cannot take it.]";

/// Roles alternate, and no turn is empty.
pub(super) enum HistoryTurn<'a> {
    User { results: Vec<HistoryToolResult<'a>>, parts: Vec<UserPart<'a>> },
    Assistant(Vec<AssistantPart<'a>>),
}

pub(super) struct HistoryToolResult<'a> {
    pub call_id: Cow<'a, str>,
    pub text: Cow<'a, str>,
    pub images: Vec<&'a EncodedImage>,
    pub is_error: bool,
}

pub(super) enum UserPart<'a> {
    Text(&'a str),
    Image(&'a EncodedImage),
}

/// `raw` is set only if the target model produced the block.
pub(super) enum AssistantPart<'a> {
    Text { text: &'a str, raw: Option<&'a Value> },
    Reasoning { text: &'a str, raw: &'a Value },
    Call { id: Cow<'a, str>, name: &'a str, arguments: &'a RawValue, raw: Option<&'a Value> },
}

/// Converts `messages` to alternating turns, dropping images and signed blocks that `model` cannot accept.
pub(super) fn adapt_history<'a>(
    messages: &'a [ModelMessage],
    model: &ModelRef,
    wire_format: WireFormat,
    capabilities: &ModelCapabilities,
) -> Vec<HistoryTurn<'a>> {
    let mut builder = HistoryBuilder {
        model,
        wire_format,
        capabilities,
        turns: Vec::new(),
        used_call_ids: HashSet::new(),
        pending_calls: VecDeque::new(),
    };
    for message in messages {
        match message {
            ModelMessage::User { text, images } => builder.push_user_message(text, images),
            ModelMessage::Assistant { reply, same_prefix } => builder.push_assistant_reply(reply, *same_prefix),
            ModelMessage::ToolResult { call, content, images, is_error } => {
                builder.push_tool_result(call, content, images, *is_error)
            }
        }
    }
    let is_paused = matches!(messages.last(), Some(ModelMessage::Assistant { reply, .. }) if reply.stop_reason == StopReason::Paused);
    // A request that ends with an assistant turn is a prefill, which newer models reject.
    if !is_paused && !matches!(builder.turns.last(), Some(HistoryTurn::User { .. })) {
        builder.push_user_message("Continue.", &[]);
    }
    builder.turns
}

struct HistoryBuilder<'a, 'b> {
    model: &'b ModelRef,
    wire_format: WireFormat,
    capabilities: &'b ModelCapabilities,
    turns: Vec<HistoryTurn<'a>>,
    used_call_ids: HashSet<Cow<'a, str>>,
    /// Calls that await their result: the id as stored, and as sent.
    pending_calls: VecDeque<(&'a str, Cow<'a, str>)>,
}

impl<'a> HistoryBuilder<'a, '_> {
    fn push_user_message(&mut self, text: &'a str, images: &[&'a EncodedImage]) {
        let image = |image| {
            if self.capabilities.accepts_image(image) {
                UserPart::Image(image)
            } else {
                UserPart::Text(IMAGE_PLACEHOLDER)
            }
        };
        let text = (!text.trim().is_empty()).then_some(UserPart::Text(text));
        let new_parts: Vec<_> = images.iter().copied().map(image).chain(text).collect();
        match self.turns.last_mut() {
            Some(HistoryTurn::User { parts, .. }) => parts.extend(new_parts),
            _ if new_parts.is_empty() => {}
            _ => self.turns.push(HistoryTurn::User { results: Vec::new(), parts: new_parts }),
        }
    }

    fn push_tool_result(&mut self, call: &ToolCall, content: &'a str, all_images: &'a [EncodedImage], is_error: bool) {
        let pending_index = self.pending_calls.iter().position(|(stored_id, _)| *stored_id == call.id);
        let Some((_, call_id)) = pending_index.and_then(|index| self.pending_calls.remove(index)) else { return };
        let images: Vec<_> = all_images.iter().filter(|image| self.capabilities.accepts_image(image)).collect();
        let text = match content.trim() {
            _ if images.len() < all_images.len() => format!("{content}\n{IMAGE_PLACEHOLDER}").into(),
            "" => "(no output)".into(),
            _ => content.into(),
        };
        let output = HistoryToolResult { call_id, text, images, is_error };
        match self.turns.last_mut() {
            Some(HistoryTurn::User { results, .. }) => results.push(output),
            _ => self.turns.push(HistoryTurn::User { results: vec![output], parts: Vec::new() }),
        }
    }

    fn push_assistant_reply(&mut self, reply: &'a AssistantReply, same_prefix: bool) {
        if reply.stop_reason == StopReason::Stopped {
            return;
        }
        let is_same_model = reply.model == *self.model;
        // Only Claude's signatures cover what came before them, wherever it is served.
        let is_prefix_bound = self.wire_format == WireFormat::Messages || self.model.id.contains("claude");
        let capabilities = self.capabilities;
        let filter_raw =
            |raw: &'a Option<Value>| raw.as_ref().filter(|raw| is_same_model && capabilities.accepts_raw_block(raw));
        let mut new_parts = Vec::with_capacity(reply.blocks.len());
        for block in &reply.blocks {
            new_parts.extend(match block {
                ReplyBlock::Text { text, .. } if text.trim().is_empty() => None,
                ReplyBlock::Text { text, raw } => Some(AssistantPart::Text { text, raw: filter_raw(raw) }),
                ReplyBlock::Reasoning { .. } if is_prefix_bound && !same_prefix => None,
                ReplyBlock::Reasoning { text, raw } => {
                    filter_raw(raw).map(|raw| AssistantPart::Reasoning { text, raw })
                }
                ReplyBlock::Call(call) => Some(AssistantPart::Call {
                    id: self.assign_call_id(&call.id, is_same_model.then_some(&call.id)),
                    name: &call.name,
                    arguments: parse_arguments_or_empty(&call.arguments),
                    raw: filter_raw(&call.raw),
                }),
            });
        }
        // Servers reject a trailing reasoning block.
        while new_parts.pop_if(|part| matches!(part, AssistantPart::Reasoning { .. })).is_some() {}
        match self.turns.last_mut() {
            Some(HistoryTurn::Assistant(parts)) => parts.extend(new_parts),
            _ if new_parts.is_empty() => {}
            _ => self.turns.push(HistoryTurn::Assistant(new_parts)),
        }
    }

    /// Keeps `original_id` if it is unused. Otherwise generates nine alphanumeric characters, which all servers accept.
    fn assign_call_id(&mut self, stored_id: &'a str, original_id: Option<&'a str>) -> Cow<'a, str> {
        let generated_ids = (self.used_call_ids.len()..).map(|number| Cow::Owned(format!("c{number:08}")));
        let mut candidates =
            original_id.filter(|id| !id.is_empty()).map(Cow::Borrowed).into_iter().chain(generated_ids);
        let id = candidates.find(|id| self.used_call_ids.insert(id.clone())).unwrap_or_default();
        self.pending_calls.push_back((stored_id, id.clone()));
        id
    }
}

/// Servers parse the arguments of past calls, so one broken call would fail every later request.
fn parse_arguments_or_empty(arguments: &str) -> &RawValue {
    let object = serde_json::from_str::<&RawValue>(arguments).ok().filter(|raw| raw.get().starts_with('{'));
    object.unwrap_or_else(|| serde_json::from_str("{}").expect("a literal"))
}
