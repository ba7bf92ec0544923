//! OpenAI Responses requests. Nothing is stored at the provider, so reasoning travels encrypted with the history.

mod stream;

use serde::Serialize;
use serde_json::{Value, json};

use super::{DataUrl, EncodeContext, EncodedRequest};
use crate::model::capabilities::ServerQuirk;
use crate::model::catalogue::EffortLevel;
use crate::model::history::{AssistantPart, HistoryToolResult, HistoryTurn, UserPart};
use crate::protocol::{EncodedImage, ToolSpec};

#[derive(Serialize)]
struct ResponsesBody<'a> {
    model: &'a str,
    stream: bool,
    store: bool,
    #[serde(flatten)]
    options: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<ResponsesTool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<&'a str>,
    input: Vec<ResponsesInputItem<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ResponsesTool<'a> {
    #[serde(flatten)]
    spec: &'a ToolSpec,
    /// If omitted, the API defaults to strict mode, which makes every optional parameter required.
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ResponsesInputItem<'a> {
    Message {
        role: &'static str,
        content: Vec<ResponsesContent<'a>>,
        /// The id, status and phase.
        #[serde(flatten)]
        raw: Option<&'a Value>,
    },
    FunctionCall {
        call_id: &'a str,
        name: &'a str,
        arguments: &'a str,
        /// The id.
        #[serde(flatten)]
        raw: Option<&'a Value>,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: ResponsesToolOutput<'a>,
    },
    #[serde(untagged)]
    Verbatim(&'a Value),
}

#[derive(Serialize)]
#[serde(untagged)]
enum ResponsesToolOutput<'a> {
    Text(&'a str),
    Parts(Vec<ResponsesContent<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ResponsesContent<'a> {
    InputText { text: &'a str },
    InputImage { image_url: DataUrl<'a>, detail: &'static str },
    OutputText { text: &'a str, annotations: [(); 0] },
}

/// Encodes a streaming request for `responses` with `store` disabled.
pub(super) fn encode_request(context: &EncodeContext) -> EncodedRequest {
    let mut input = Vec::with_capacity(context.turns.len());
    for turn in context.turns {
        match turn {
            HistoryTurn::User { results, parts } => {
                input.extend(
                    results
                        .iter()
                        .map(encode_tool_result)
                        .chain((!parts.is_empty()).then(|| encode_user_message(parts))),
                );
            }
            HistoryTurn::Assistant(assistant_parts) => input.extend(assistant_parts.iter().map(encode_assistant_part)),
        }
    }
    let body = ResponsesBody {
        model: context.model,
        stream: true,
        store: false,
        options: build_options(context),
        tools: context.request.tools.iter().map(|spec| ResponsesTool { spec, strict: false }).collect(),
        instructions: context.system_prompt(),
        input,
    };
    EncodedRequest::new("responses", &body, stream::ResponsesDecoder::default())
}

fn build_options(context: &EncodeContext) -> Value {
    let (capabilities, cache_key) = (context.capabilities, context.request.cache_key);
    let mut options = json!({});
    if !cache_key.is_empty() && !capabilities.has_quirk(ServerQuirk::NoCacheHints) {
        options["prompt_cache_key"] = json!(cache_key[..cache_key.floor_char_boundary(64)]);
    }
    if capabilities.spec.efforts.is_empty() || capabilities.has_quirk(ServerQuirk::NoReasoning) {
        return options;
    }
    options["include"] = json!(["reasoning.encrypted_content"]);
    if let Some(effort) = context.reasoning_effort() {
        options["reasoning"]["effort"] = json!(effort);
    }
    if context.reasoning_effort() != Some(EffortLevel::None) && !capabilities.has_quirk(ServerQuirk::NoSummary) {
        options["reasoning"]["summary"] = json!("auto");
    }
    options
}

fn encode_user_message<'a>(parts: &[UserPart<'a>]) -> ResponsesInputItem<'a> {
    let content = parts.iter().map(|part| match *part {
        UserPart::Text(text) => ResponsesContent::InputText { text },
        UserPart::Image(image_data) => encode_image(image_data),
    });
    ResponsesInputItem::Message { role: "user", content: content.collect(), raw: None }
}

fn encode_tool_result<'a>(
    HistoryToolResult { call_id, text, images, .. }: &'a HistoryToolResult,
) -> ResponsesInputItem<'a> {
    let parts =
        || [ResponsesContent::InputText { text }].into_iter().chain(images.iter().copied().map(encode_image)).collect();
    let output = if images.is_empty() { ResponsesToolOutput::Text(text) } else { ResponsesToolOutput::Parts(parts()) };
    ResponsesInputItem::FunctionCallOutput { call_id, output }
}

fn encode_image(image: &EncodedImage) -> ResponsesContent<'_> {
    ResponsesContent::InputImage { image_url: DataUrl(image), detail: "auto" }
}

fn encode_assistant_part<'a>(part: &'a AssistantPart) -> ResponsesInputItem<'a> {
    let filter_object = |raw: &Option<&'a Value>| raw.filter(|raw| raw.is_object());
    match part {
        AssistantPart::Text { text, raw } => {
            let content = vec![ResponsesContent::OutputText { text, annotations: [] }];
            ResponsesInputItem::Message { role: "assistant", content, raw: filter_object(raw) }
        }
        AssistantPart::Reasoning { raw, .. } => ResponsesInputItem::Verbatim(raw),
        AssistantPart::Call { id, name, arguments, raw } => {
            ResponsesInputItem::FunctionCall { call_id: id, name, arguments: arguments.get(), raw: filter_object(raw) }
        }
    }
}
