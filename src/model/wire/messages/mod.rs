//! Anthropic Messages requests.

mod stream;

use reqwest::header::HeaderValue;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{CacheMark, EncodeContext, EncodedRequest};
use crate::model::capabilities::ServerQuirk;
use crate::model::catalogue::{EffortLevel, ThinkingMode};
use crate::model::history::{AssistantPart, HistoryToolResult, HistoryTurn, UserPart};
use crate::protocol::EncodedImage;

const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";

#[derive(Serialize)]
struct AnthropicBody<'a> {
    model: &'a str,
    stream: bool,
    max_tokens: u64,
    #[serde(flatten)]
    options: &'a Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<AnthropicTool<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<CacheableBlock<'a>>,
    messages: Vec<AnthropicMessage<'a>>,
}

#[derive(Serialize)]
struct AnthropicTool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
}

#[derive(Serialize)]
struct AnthropicMessage<'a> {
    role: &'static str,
    content: Vec<CacheableBlock<'a>>,
}

#[derive(Serialize)]
struct CacheableBlock<'a> {
    #[serde(flatten)]
    block: AnthropicContent<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheMark>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum AnthropicContent<'a> {
    Text { text: &'a str },
    Image { source: AnthropicImageSource<'a> },
    Thinking { thinking: &'a str, signature: &'a Value },
    RedactedThinking { data: &'a Value },
    ToolUse { id: &'a str, name: &'a str, input: &'a RawValue },
    ToolResult { tool_use_id: &'a str, content: Vec<AnthropicContent<'a>>, is_error: bool },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct AnthropicImageSource<'a> {
    media_type: &'a str,
    data: &'a str,
}

/// Encodes a streaming request for `messages`, with cache marks on the system prompt and the last two user turns.
pub(super) fn encode_request(context: &EncodeContext) -> EncodedRequest {
    let mut system: Vec<_> =
        context.system_prompt().map(|text| AnthropicContent::Text { text }.into()).into_iter().collect();
    let mut messages: Vec<_> = context.turns.iter().map(encode_turn).collect();
    if !context.capabilities.has_quirk(ServerQuirk::NoCacheHints) {
        // The turn before last is where the previous request ended, however many blocks have come since.
        let turns = messages.iter_mut().rev().filter(|message| message.role == "user").take(2);
        let last_blocks = turns.filter_map(|message| message.content.last_mut()).chain(&mut system);
        for block in last_blocks {
            block.cache_control = Some(CacheMark {});
        }
    }
    let tools = (context.request.tools.iter())
        .map(|tool| AnthropicTool { name: &tool.name, description: &tool.description, input_schema: &tool.parameters })
        .collect();
    let (options, max_tokens) = (&build_thinking_options(context), context.capabilities.spec.output);
    let body = AnthropicBody { model: context.model, stream: true, max_tokens, options, tools, system, messages };
    let mut encoded_request = EncodedRequest::new("messages", &body, stream::AnthropicDecoder::default());
    if options["thinking"].get("block_binding").is_some() {
        encoded_request.headers.insert("anthropic-beta", HeaderValue::from_static(BINDING_BETA));
    }
    encoded_request
}

fn build_thinking_options(context: &EncodeContext) -> Value {
    let capabilities = context.capabilities;
    let thinking_mode = if capabilities.has_quirk(ServerQuirk::BudgetThinking) {
        ThinkingMode::Budget
    } else {
        capabilities.spec.thinking
    };
    match (thinking_mode, context.reasoning_effort()) {
        _ if capabilities.has_quirk(ServerQuirk::NoReasoning) => json!({}),
        (ThinkingMode::Budget, None | Some(EffortLevel::None)) => json!({}),
        (ThinkingMode::Budget, Some(effort)) => {
            // Thinking counts against the output limit, and must leave room for the answer.
            let budget = (512 << effort as u32).min(capabilities.spec.output * 3 / 4).max(1024);
            json!({"thinking": {"type": "enabled", "budget_tokens": budget}})
        }
        (_, Some(EffortLevel::None)) => json!({"thinking": {"type": "disabled"}}),
        (_, effort) => {
            let mut options = json!({"thinking": {"type": "adaptive"}});
            if !capabilities.has_quirk(ServerQuirk::NoSummary) {
                options["thinking"]["display"] = json!("summarized");
            }
            if thinking_mode == ThinkingMode::Bound && !capabilities.has_quirk(ServerQuirk::NoBinding) {
                options["thinking"]["block_binding"] = json!({"prefix_mismatch_behavior": "drop_block"});
            }
            if let Some(effort) = effort {
                options["output_config"] = json!({"effort": effort});
            }
            options
        }
    }
}

fn encode_turn<'a>(turn: &'a HistoryTurn) -> AnthropicMessage<'a> {
    match turn {
        HistoryTurn::User { results, parts } => {
            let parts = parts.iter().map(|part| match part {
                UserPart::Text(text) => AnthropicContent::Text { text },
                UserPart::Image(image_data) => encode_image(image_data),
            });
            AnthropicMessage {
                role: "user",
                content: results.iter().map(encode_tool_result).chain(parts).map(CacheableBlock::from).collect(),
            }
        }
        HistoryTurn::Assistant(assistant_parts) => AnthropicMessage {
            role: "assistant",
            content: assistant_parts.iter().map(encode_assistant_part).map(CacheableBlock::from).collect(),
        },
    }
}

fn encode_tool_result<'a>(output: &'a HistoryToolResult) -> AnthropicContent<'a> {
    let content = [AnthropicContent::Text { text: &output.text }]
        .into_iter()
        .chain(output.images.iter().copied().map(encode_image));
    AnthropicContent::ToolResult { tool_use_id: &output.call_id, content: content.collect(), is_error: output.is_error }
}

fn encode_image(image: &EncodedImage) -> AnthropicContent<'_> {
    AnthropicContent::Image { source: AnthropicImageSource { media_type: &image.media_type, data: &image.base64 } }
}

fn encode_assistant_part<'a>(part: &'a AssistantPart) -> AnthropicContent<'a> {
    match part {
        AssistantPart::Text { text, .. } => AnthropicContent::Text { text },
        AssistantPart::Reasoning { text, raw } => match raw.get("data") {
            Some(data) => AnthropicContent::RedactedThinking { data },
            None => AnthropicContent::Thinking { thinking: text, signature: &raw["signature"] },
        },
        AssistantPart::Call { id, name, arguments, .. } => AnthropicContent::ToolUse { id, name, input: arguments },
    }
}

impl<'a> From<AnthropicContent<'a>> for CacheableBlock<'a> {
    fn from(block: AnthropicContent<'a>) -> Self {
        Self { block, cache_control: None }
    }
}
