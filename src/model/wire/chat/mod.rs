//! Encodes Chat Completions requests, with minimal fields because servers differ in which optional ones they accept.

mod stream;
mod think_tags;

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use super::{CacheMark, DataUrl, EncodeContext, EncodedRequest};
use crate::model::ModelProvider;
use crate::model::capabilities::ServerQuirk;
use crate::model::catalogue::EffortLevel;
use crate::model::history::{AssistantPart, HistoryToolResult, HistoryTurn, UserPart};
use crate::protocol::{EncodedImage, ToolSpec};

#[derive(Serialize)]
struct CompletionsBody<'a> {
    model: &'a str,
    stream: bool,
    #[serde(flatten)]
    options: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<CompletionsTool<'a>>,
    messages: Vec<CompletionsMessage<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct CompletionsTool<'a> {
    function: &'a ToolSpec,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum CompletionsMessage<'a> {
    System { content: CompletionsContent<'a> },
    User { content: CompletionsContent<'a> },
    Assistant(CompletionsAssistantMessage<'a>),
    Tool { tool_call_id: &'a str, content: CompletionsContent<'a> },
}

#[derive(Default, Serialize)]
struct CompletionsAssistantMessage<'a> {
    content: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_details: Option<&'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<CompletionsToolCall<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct CompletionsToolCall<'a> {
    id: &'a str,
    function: CompletionsFunction<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Cow<'a, Value>>,
}

#[derive(Serialize)]
struct CompletionsFunction<'a> {
    name: &'a str,
    arguments: &'a str,
}

#[derive(Serialize)]
#[serde(untagged)]
enum CompletionsContent<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<ContentPart<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ContentPart<'a> {
    Text {
        text: Cow<'a, str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<CacheMark>,
    },
    ImageUrl {
        image_url: ImageUrl<'a>,
    },
}

#[derive(Serialize)]
struct ImageUrl<'a> {
    url: DataUrl<'a>,
}

/// Encodes a streaming request for `chat/completions`.
pub(super) fn encode_request(context: &EncodeContext) -> EncodedRequest {
    let mut messages = Vec::with_capacity(context.turns.len() + 1);
    messages.extend(
        context
            .system_prompt()
            .map(|system| CompletionsMessage::System { content: CompletionsContent::Text(system.into()) }),
    );
    for turn in context.turns {
        match turn {
            HistoryTurn::User { results, parts } => push_user_turn(&mut messages, results, parts, context),
            HistoryTurn::Assistant(assistant_parts) => {
                messages.push(CompletionsMessage::Assistant(encode_assistant_turn(assistant_parts, context)))
            }
        }
    }
    let is_routed_claude = context.provider == ModelProvider::OPENROUTER && context.model.contains("claude");
    if is_routed_claude && !context.capabilities.has_quirk(ServerQuirk::NoCacheHints) {
        mark_for_caching(&mut messages);
    }
    let tools = context.request.tools.iter().map(|function| CompletionsTool { function }).collect();
    let body = CompletionsBody { model: context.model, stream: true, options: build_options(context), tools, messages };
    EncodedRequest::new("chat/completions", &body, stream::CompletionsDecoder::default())
}

fn build_options(context: &EncodeContext) -> Value {
    let mut options = json!({});
    if !context.capabilities.has_quirk(ServerQuirk::NoStreamOptions) {
        options["stream_options"] = json!({"include_usage": true});
    }
    let Some(effort) = context.reasoning_effort() else { return options };
    if context.provider == ModelProvider::OPENROUTER {
        options["reasoning"] = json!({"effort": effort});
    } else {
        options["reasoning_effort"] = json!(effort);
    }
    // llama.cpp and vLLM leave thinking to the chat template.
    if !context.provider.is_hosted() && !context.capabilities.has_quirk(ServerQuirk::NoTemplateArguments) {
        options["chat_template_kwargs"] = json!({"enable_thinking": effort != EffortLevel::None});
    }
    options
}

fn push_user_turn<'a>(
    messages: &mut Vec<CompletionsMessage<'a>>,
    results: &'a [HistoryToolResult],
    parts: &[UserPart<'a>],
    context: &EncodeContext,
) {
    // A tool message accepts only text, so its images are sent in the following user message.
    let mut content_parts = Vec::new();
    for HistoryToolResult { call_id, text, images, .. } in results {
        messages.push(CompletionsMessage::Tool {
            tool_call_id: call_id,
            content: CompletionsContent::Text(Cow::Borrowed(text)),
        });
        if !images.is_empty() {
            content_parts.push(ContentPart::from_text(format!("Images from the result of {call_id}:").into()));
            content_parts.extend(images.iter().copied().map(ContentPart::from_image));
        }
    }
    content_parts.extend(parts.iter().map(|part| match *part {
        UserPart::Text(text) => ContentPart::from_text(text.into()),
        UserPart::Image(image) => ContentPart::from_image(image),
    }));
    if content_parts.is_empty() {
        return;
    }
    if !results.is_empty() && context.capabilities.has_quirk(ServerQuirk::NeedsReplyAfterResults) {
        messages.push(CompletionsMessage::Assistant(CompletionsAssistantMessage {
            content: "I have the results.".into(),
            ..CompletionsAssistantMessage::default()
        }));
    }
    let texts = content_parts.iter().try_fold(Cow::Borrowed(""), |joined_text, part| match part {
        ContentPart::Text { text, .. } => Some(join_paragraphs(joined_text, text.clone())),
        ContentPart::ImageUrl { .. } => None,
    });
    messages.push(CompletionsMessage::User {
        content: texts.map_or(CompletionsContent::Parts(content_parts), CompletionsContent::Text),
    });
}

fn encode_assistant_turn<'a>(
    assistant_parts: &'a [AssistantPart],
    context: &EncodeContext,
) -> CompletionsAssistantMessage<'a> {
    let mut message = CompletionsAssistantMessage::default();
    for part in assistant_parts {
        match part {
            AssistantPart::Text { text, .. } => message.content = join_paragraphs(message.content, Cow::Borrowed(text)),
            AssistantPart::Reasoning { text, raw } if raw.as_str() == Some(think_tags::OPEN_TAG) => {
                message.content = join_paragraphs(
                    message.content,
                    [think_tags::OPEN_TAG, text, think_tags::CLOSE_TAG].concat().into(),
                );
            }
            AssistantPart::Reasoning { .. } if context.capabilities.has_quirk(ServerQuirk::NoReasoningField) => {}
            // Send reasoning back in the field that it was received in.
            AssistantPart::Reasoning { text, raw } => match raw.as_str() {
                Some("reasoning") => message.reasoning = Some(text),
                Some(_) => message.reasoning_content = Some(text),
                None => message.reasoning_details = Some(raw),
            },
            AssistantPart::Call { id, name, arguments, raw } => {
                // Gemini requires a signature on each step's first call, and documents this placeholder for other
                // models' calls.
                let is_unsigned = context.provider == ModelProvider::GEMINI && message.tool_calls.is_empty();
                let placeholder_signature =
                    || json!({"google": {"thought_signature": "skip_thought_signature_validator"}});
                let extra_content =
                    raw.map(Cow::Borrowed).or_else(|| is_unsigned.then(|| Cow::Owned(placeholder_signature())));
                let function = CompletionsFunction { name, arguments: arguments.get() };
                message.tool_calls.push(CompletionsToolCall { id, function, extra_content });
            }
        }
    }
    if context.capabilities.has_quirk(ServerQuirk::NeedsReasoningField) {
        message.reasoning_content.get_or_insert("");
    }
    message
}

fn join_paragraphs<'a>(first: Cow<'a, str>, second: Cow<'a, str>) -> Cow<'a, str> {
    if first.is_empty() { second } else { first + "\n\n" + second }
}

/// Marks the system prompt, and the ends of the last two turns of the user.
fn mark_for_caching(messages: &mut [CompletionsMessage]) {
    let mut turns = messages.split_mut(|message| matches!(message, CompletionsMessage::Assistant(_))).rev();
    for message in turns.by_ref().take(2).filter_map(<[_]>::last_mut) {
        message.add_cache_mark();
    }
    if let Some(message) = messages.first_mut() {
        message.add_cache_mark();
    }
}

impl CompletionsMessage<'_> {
    fn add_cache_mark(&mut self) {
        let (Self::System { content } | Self::User { content } | Self::Tool { content, .. }) = self else { return };
        if let CompletionsContent::Text(text) = content {
            *content = CompletionsContent::Parts(vec![ContentPart::from_text(std::mem::take(text))]);
        }
        if let CompletionsContent::Parts(parts) = content
            && let Some(ContentPart::Text { cache_control, .. }) = parts.last_mut()
        {
            *cache_control = Some(CacheMark {});
        }
    }
}

impl<'a> ContentPart<'a> {
    fn from_text(text: Cow<'a, str>) -> Self {
        Self::Text { text, cache_control: None }
    }

    fn from_image(image: &'a EncodedImage) -> Self {
        Self::ImageUrl { image_url: ImageUrl { url: DataUrl(image) } }
    }
}
