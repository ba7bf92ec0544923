//! One scripted reply.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

/// Blocks replies until the test releases it. Clones share one state.
#[derive(Clone, Debug, Default)]
pub struct ReplyLatch(Arc<AtomicBool>);

impl ReplyLatch {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn release(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    pub(super) fn is_released(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}

#[derive(Clone, Debug)]
pub(super) struct ScriptedCall {
    pub id: Option<String>,
    pub name: String,
    pub arguments: String,
}

/// How the stream ends after the content.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum StreamEnd {
    #[default]
    Finish,
    Length,
    Refusal,
    Drop,
    /// The connection closes before any response.
    Reset,
    Eof,
    Error(Value),
}

#[derive(Clone, Debug, Default)]
pub struct ModelStep {
    pub(super) reasoning: String,
    pub(super) text: String,
    pub(super) calls: Vec<ScriptedCall>,
    pub(super) chunk_characters: Option<usize>,
    pub(super) frame_bytes: Option<usize>,
    pub(super) delay: Duration,
    pub(super) start_latch: Option<ReplyLatch>,
    pub(super) end_latch: Option<ReplyLatch>,
    pub(super) usage: Option<(u64, u64)>,
    pub(super) cached_tokens: u64,
    pub(super) end: StreamEnd,
    pub(super) has_noise: bool,
    pub(super) headers: Vec<(String, String)>,
    /// An HTTP status and a complete body, instead of a stream.
    pub(super) raw_response: Option<(u16, String)>,
    pub(super) events: Option<Vec<Value>>,
}

impl ModelStep {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn call(name: &str, arguments: Value) -> Self {
        Self::default().and_call(name, arguments)
    }

    /// An HTTP error.
    pub fn error(status: u16, message: &str) -> Self {
        Self::raw_response(status, json!({"error": {"type": "scripted_error", "message": message}}).to_string())
    }

    /// The 400 of a prompt that does not fit the context window.
    pub fn context_overflow() -> Self {
        Self::error(400, "prompt is too long: 300000 tokens > 200000 maximum")
    }

    /// Closes the connection without answering.
    pub fn connection_reset() -> Self {
        Self { end: StreamEnd::Reset, ..Self::default() }
    }

    /// Exactly this status and body.
    pub fn raw_response(status: u16, body: impl Into<String>) -> Self {
        Self { raw_response: Some((status, body.into())), ..Self::default() }
    }

    /// A stream of exactly these events.
    pub fn from_events(events: impl IntoIterator<Item = Value>) -> Self {
        Self { events: Some(events.into_iter().collect()), ..Self::default() }
    }

    pub fn and_call(self, name: &str, arguments: Value) -> Self {
        self.and_raw_call(name, &arguments.to_string())
    }

    /// The arguments need not be JSON.
    pub fn and_raw_call(mut self, name: &str, arguments: &str) -> Self {
        self.calls.push(ScriptedCall { id: None, name: name.to_owned(), arguments: arguments.to_owned() });
        self
    }

    /// Sets the id of the last call, which is otherwise unique.
    pub fn with_call_id(mut self, id: &str) -> Self {
        self.calls.last_mut().unwrap().id = Some(id.to_owned());
        self
    }

    /// Adds reasoning, which is signed or encrypted in the formats that support that.
    pub fn with_reasoning(self, text: impl Into<String>) -> Self {
        Self { reasoning: text.into(), ..self }
    }

    /// Streams `character_count` characters per event.
    pub fn with_chunk_size(self, character_count: usize) -> Self {
        Self { chunk_characters: Some(character_count), ..self }
    }

    /// Sends HTTP chunks of `byte_count` bytes, regardless of character and event boundaries.
    pub fn with_frame_size(self, byte_count: usize) -> Self {
        Self { frame_bytes: Some(byte_count), ..self }
    }

    /// Sleeps for `delay` before each content event.
    pub fn with_delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Sends nothing until `latch` is released.
    pub fn with_start_latch(self, latch: &ReplyLatch) -> Self {
        Self { start_latch: Some(latch.clone()), ..self }
    }

    /// Streams the content, and ends the reply once `latch` is released.
    pub fn with_end_latch(self, latch: &ReplyLatch) -> Self {
        Self { end_latch: Some(latch.clone()), ..self }
    }

    /// Streams the content, then sends nothing until the client disconnects.
    pub fn with_stall(self) -> Self {
        self.with_end_latch(&ReplyLatch::new())
    }

    /// Streams the content, then breaks the connection.
    pub fn with_dropped_connection(self) -> Self {
        Self { end: StreamEnd::Drop, ..self }
    }

    /// Streams the content, then terminates the HTTP body correctly but without a finish event.
    pub fn without_finish_event(self) -> Self {
        Self { end: StreamEnd::Eof, ..self }
    }

    /// Streams the content, then an error event.
    pub fn with_error_event(self, kind: &str, message: &str) -> Self {
        Self { end: StreamEnd::Error(json!({"type": kind, "code": kind, "message": message})), ..self }
    }

    /// Ends as if the output limit had been reached.
    pub fn with_length_stop(self) -> Self {
        Self { end: StreamEnd::Length, ..self }
    }

    pub fn with_refusal(self) -> Self {
        Self { end: StreamEnd::Refusal, ..self }
    }

    /// Adds comments, unknown fields and unknown events, and ends lines with CRLF.
    pub fn with_noise(self) -> Self {
        Self { has_noise: true, ..self }
    }

    /// Sets the token counts. They default to a quarter of the bytes of the request and of the content.
    pub fn with_usage(self, input_tokens: u64, output_tokens: u64) -> Self {
        Self { usage: Some((input_tokens, output_tokens)), ..self }
    }

    /// Sets the count of tokens read from the cache, in addition to the input tokens.
    pub fn with_cached_tokens(self, tokens: u64) -> Self {
        Self { cached_tokens: tokens, ..self }
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }
}
