//! The three wire formats. Each encodes a request from borrowed history, and decodes a stream into a reply.

mod chat;
mod messages;
mod responses;

use std::fmt;
use std::time::{Duration, Instant};

use reqwest::Response;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use serde::{Serialize, Serializer};
use serde_json::Value;
use tokio::time::timeout;

use super::capabilities::{ModelCapabilities, ServerQuirk};
use super::catalogue::EffortLevel;
use super::error::{RequestError, RequestErrorKind};
use super::history::HistoryTurn;
use super::transport::{MAX_RESPONSE_BYTES, ModelTransport, read_body};
use super::{ModelProvider, ModelRequest, sse};
use crate::protocol::{AssistantReply, EncodedImage, ReplyBlock, ReplyDelta, TokenUsage};

/// Waking for each token costs more than decoding it, and exceeds the display's refresh rate. After this delay, a
/// reader with no buffered data sleeps for `COALESCE_INTERVAL` to batch tokens. Short replies, such as most tool calls,
/// never sleep.
const COALESCE_AFTER: Duration = Duration::from_millis(500);
const COALESCE_INTERVAL: Duration = Duration::from_millis(20);
/// A read that takes longer than this had to wait for the network.
const BUFFERED_READ_THRESHOLD: Duration = Duration::from_micros(200);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum WireFormat {
    Chat,
    Responses,
    Messages,
}

pub(super) struct EncodeContext<'a> {
    pub provider: &'static ModelProvider,
    pub model: &'a str,
    pub request: &'a ModelRequest<'a>,
    pub turns: &'a [HistoryTurn<'a>],
    pub capabilities: &'a ModelCapabilities,
}

pub(super) struct EncodedRequest {
    pub body: Vec<u8>,
    path: &'static str,
    headers: HeaderMap,
    decoder: Box<dyn StreamDecoder>,
}

type DeltaCallback<'a> = dyn FnMut(ReplyDelta) + Send + 'a;

trait StreamDecoder: Send {
    fn decode_event(&mut self, event: &Value, emit: &mut DeltaCallback) -> StreamState;

    fn finish(self: Box<Self>) -> AssistantReply;
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum StreamState {
    Open,
    /// The reply is complete, though token counts may follow.
    Complete,
    Closed,
}

impl WireFormat {
    /// Serializes the request in this format and pairs it with the matching stream decoder.
    pub fn encode_request(self, context: &EncodeContext) -> EncodedRequest {
        match self {
            Self::Chat => chat::encode_request(context),
            Self::Responses => responses::encode_request(context),
            Self::Messages => messages::encode_request(context),
        }
    }
}

impl EncodeContext<'_> {
    fn reasoning_effort(&self) -> Option<EffortLevel> {
        self.capabilities
            .spec
            .nearest_effort(self.request.reasoning)
            .filter(|_| !self.capabilities.has_quirk(ServerQuirk::NoReasoning))
    }

    fn system_prompt(&self) -> Option<&str> {
        Some(self.request.system).filter(|system| !system.trim().is_empty())
    }
}

impl EncodedRequest {
    fn new(path: &'static str, body: &impl Serialize, decoder: impl StreamDecoder + 'static) -> Self {
        let body = serde_json::to_vec(body).expect("a request has only string keys");
        Self { body, path, headers: HeaderMap::new(), decoder: Box::new(decoder) }
    }
}

/// Sends one request and decodes the complete reply, passing each delta to `emit`.
pub(super) async fn send_and_decode(
    transport: &ModelTransport,
    encoded_request: EncodedRequest,
    emit: &mut DeltaCallback<'_>,
) -> Result<AssistantReply, RequestError> {
    let EncodedRequest { body, path, headers, decoder } = encoded_request;
    let response = transport.with_idle_timeout(transport.post_streaming(path, headers, body)).await?;
    let content_type =
        response.headers().get(CONTENT_TYPE).and_then(|content_type| content_type.to_str().ok()).unwrap_or_default();
    let mut reader = ResponseReader { decoder, state: StreamState::Open };
    if content_type.starts_with("text/html") {
        return Err(RequestError::new(RequestErrorKind::UnexpectedResponse, "it sent a web page"));
    } else if content_type.starts_with("application/json") {
        // Some servers do not stream, and some stream under this type.
        let body = transport.with_idle_timeout(read_body(response, MAX_RESPONSE_BYTES)).await?;
        let mut parser = sse::SseParser::default();
        let streamed_events = [parser.push(&body), parser.finish()].concat();
        reader.process_events(if streamed_events.is_empty() { vec![body] } else { streamed_events }, emit)?;
    } else {
        reader.read_stream(transport, response, emit).await?;
    }
    match reader.state {
        StreamState::Open => {
            Err(RequestError::new(RequestErrorKind::Transient, "the stream ended before the reply did"))
        }
        StreamState::Complete | StreamState::Closed => Ok(normalize_reply(reader.decoder.finish())),
    }
}

struct ResponseReader {
    decoder: Box<dyn StreamDecoder>,
    state: StreamState,
}

impl ResponseReader {
    async fn read_stream(
        &mut self,
        transport: &ModelTransport,
        mut response: Response,
        emit: &mut DeltaCallback<'_>,
    ) -> Result<(), RequestError> {
        let (mut parser, mut total_bytes, started_at) = (sse::SseParser::default(), 0, Instant::now());
        loop {
            let read_started_at = Instant::now();
            let next_chunk = async { response.chunk().await.map_err(|error| RequestError::from_network_error(&error)) };
            // Errors after the reply is complete are ignored. Reading to the end lets the connection be reused.
            let chunk = match self.state {
                StreamState::Open => transport.with_idle_timeout(next_chunk).await?,
                StreamState::Complete => {
                    timeout(Duration::from_secs(2), next_chunk).await.ok().and_then(Result::ok).flatten()
                }
                StreamState::Closed => {
                    timeout(Duration::from_millis(20), next_chunk).await.ok().and_then(Result::ok).flatten()
                }
            };
            let Some(chunk) = chunk else { return self.process_events(parser.finish(), emit) };
            let should_coalesce = (BUFFERED_READ_THRESHOLD..COALESCE_INTERVAL).contains(&read_started_at.elapsed())
                && read_started_at - started_at > COALESCE_AFTER;
            total_bytes += chunk.len();
            if total_bytes > MAX_RESPONSE_BYTES {
                return Err(RequestError::new(
                    RequestErrorKind::Rejected,
                    format!("the reply exceeded {} MB", MAX_RESPONSE_BYTES >> 20),
                ));
            }
            self.process_events(parser.push(&chunk), emit)?;
            if should_coalesce && self.state == StreamState::Open {
                tokio::time::sleep(COALESCE_INTERVAL).await;
            }
        }
    }

    fn process_events(&mut self, events: Vec<Vec<u8>>, emit: &mut DeltaCallback) -> Result<(), RequestError> {
        for data in events {
            let data = String::from_utf8_lossy(&data);
            let state = match serde_json::from_str::<Value>(&data) {
                _ if self.state == StreamState::Closed || data == "[DONE]" => StreamState::Closed,
                Ok(event) => match find_stream_error(&event) {
                    Some(error) => return Err(RequestError::from_response(None, &error.to_string())),
                    None => self.decoder.decode_event(&event, emit),
                },
                // Skipping a malformed event would silently lose part of the reply.
                Err(_) if data.starts_with('{') && self.state == StreamState::Open => {
                    return Err(RequestError::new(RequestErrorKind::Transient, "it sent a malformed event"));
                }
                Err(_) => StreamState::Open,
            };
            self.state = self.state.max(state);
        }
        Ok(())
    }
}

fn find_stream_error(event: &Value) -> Option<&Value> {
    let choice = &event["choices"][0];
    let error_fields = [&event["error"], &event[0]["error"], &event["response"]["error"], &choice["error"]];
    let is_error_event =
        event["type"] == "error" || event["type"] == "response.failed" || choice["finish_reason"] == "error";
    error_fields.into_iter().find(|error| !error.is_null()).or(is_error_event.then_some(event))
}

/// Drops empty blocks, and gives every tool call a name, arguments and a unique id.
fn normalize_reply(mut reply: AssistantReply) -> AssistantReply {
    let mut seen_ids = std::collections::HashSet::new();
    reply.blocks.retain_mut(|block| match block {
        ReplyBlock::Text { text, .. } => !text.is_empty(),
        ReplyBlock::Reasoning { text, raw } => !text.is_empty() || raw.is_some(),
        ReplyBlock::Call(call) => {
            while call.id.is_empty() || !seen_ids.insert(call.id.clone()) {
                call.id = std::iter::repeat_with(fastrand::alphanumeric).take(9).collect();
            }
            if call.arguments.trim().is_empty() {
                "{}".clone_into(&mut call.arguments);
            }
            if call.name.is_empty() {
                "unnamed".clone_into(&mut call.name);
            }
            true
        }
    });
    reply
}

/// Returns the string in `value`, or an empty string for any other type.
fn str_or_empty(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Returns the array in `value`, or an empty slice for any other type.
fn array_or_empty(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Parses a token count, clamped to `u32::MAX` so that sums cannot overflow.
fn parse_token_count(value: &Value) -> Option<u64> {
    value.as_u64().map(|count| count.min(u32::MAX.into()))
}

/// Appends a non-empty `chunk` to `buffer` and emits it as a delta.
fn append_and_emit(buffer: &mut String, chunk: &str, delta: fn(String) -> ReplyDelta, emit: &mut DeltaCallback) {
    if !chunk.is_empty() {
        buffer.push_str(chunk);
        emit(delta(chunk.to_owned()));
    }
}

/// Both of OpenAI's formats count cached tokens as part of the input.
fn parse_openai_usage(input: &Value, details: &Value, output: u64) -> TokenUsage {
    let [input, cache_read, cache_write] = [input, &details["cached_tokens"], &details["cache_write_tokens"]]
        .map(|tokens| parse_token_count(tokens).unwrap_or(0));
    TokenUsage { input: input.saturating_sub(cache_read + cache_write), cache_read, cache_write, output, cost: None }
}

/// An image as a `data:` URL, written without a copy.
struct DataUrl<'a>(&'a EncodedImage);

impl fmt::Display for DataUrl<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "data:{};base64,{}", self.0.media_type, self.0.base64)
    }
}

impl Serialize for DataUrl<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Marks the end of a prefix that Claude should cache.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
struct CacheMark {}
