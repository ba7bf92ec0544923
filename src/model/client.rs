//! The implementation of `Model`: sends requests, and is the only layer that retries them.

use std::slice;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use super::capabilities::{ModelCapabilities, RequestWorkaround, ServerQuirk};
use super::catalogue::ModelSpec;
use super::error::{RequestError, RequestErrorKind};
use super::local::ModelSource;
use super::transport::ModelTransport;
use super::wire::{self, EncodeContext, EncodedRequest};
use super::{
    LanguageModel, ModelEndpoint, ModelError, ModelLimits, ModelMessage, ModelProgress, ModelProvider, ModelRequest,
    history, listing,
};
use crate::protocol::{AssistantReply, ModelRef, ReplyDelta};
use crate::settings::Settings;

const MAX_RETRIES: u32 = 6;
/// Fewer retries, since a stopped server or a DNS failure seldom recovers within a minute.
const MAX_CONNECT_RETRIES: u32 = 2;
const MAX_WORKAROUNDS: usize = 8;
const INITIAL_RETRY_DELAY: Duration = Duration::from_millis(500);
const METADATA_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_RETRY_DELAY: Duration = Duration::from_mins(5);

pub(super) struct ModelClient {
    id: ModelRef,
    settings: Arc<Settings>,
    provider: &'static ModelProvider,
    /// None for a model that Otto serves itself, whose address is known once it has started.
    transport: Option<Arc<ModelTransport>>,
    capabilities: Arc<Mutex<ModelCapabilities>>,
    has_replied: AtomicBool,
    has_warned_of_truncation: AtomicBool,
}

#[async_trait]
impl LanguageModel for ModelClient {
    fn id(&self) -> &ModelRef {
        &self.id
    }

    fn current_limits(&self) -> ModelLimits {
        let capabilities = self.lock_capabilities();
        ModelLimits {
            context_window: capabilities.spec.context,
            accepts_images: !capabilities.has_quirk(ServerQuirk::NoImages),
        }
    }

    async fn confirm_context_window(&self) {
        let Some(transport) = self.transport.as_ref().filter(|_| self.lock_capabilities().is_window_estimated) else {
            return;
        };
        if let Ok(metadata) =
            tokio::time::timeout(METADATA_TIMEOUT, listing::fetch_metadata(transport, &self.id.id)).await
        {
            metadata.apply_to(&mut self.lock_capabilities());
        }
    }

    async fn generate_reply(
        &self,
        request: &ModelRequest<'_>,
        progress: &mut (dyn FnMut(ModelProgress) + Send),
    ) -> Result<AssistantReply, ModelError> {
        let (mut retry_count, mut workarounds) = (0, Vec::new());
        let mut may_be_stale = self.has_replied.load(Ordering::Relaxed);
        loop {
            progress(ModelProgress::Attempt);
            let transport =
                self.get_transport(progress).await.map_err(|error| ModelError::Failed(format!("{error:#}")))?;
            let endpoint = &transport.endpoint;
            let capabilities = self.lock_capabilities().with_workarounds(&workarounds, request);
            let mut emit = |delta| progress(ModelProgress::Delta(delta));
            let request_error =
                match wire::send_and_decode(&transport, self.encode_request(request, &capabilities), &mut emit).await {
                    Ok(reply) => {
                        self.commit_workarounds(&workarounds, request, progress);
                        return Ok(self.finalize_reply(&transport, reply, request, progress));
                    }
                    Err(request_error) => request_error,
                };
            tracing::warn!(model = %self.id, kind = ?request_error.kind, status = request_error.status, "a request failed");
            let to_model_error = || ModelError::Failed(request_error.format_with_advice(endpoint));
            match request_error.kind {
                // A pooled connection that the server has closed is retried once, immediately and silently.
                RequestErrorKind::Reset if std::mem::take(&mut may_be_stale) => {}
                RequestErrorKind::Rejected | RequestErrorKind::NotFound if workarounds.len() < MAX_WORKAROUNDS => {
                    workarounds
                        .push(self.find_workaround(&request_error, request, &capabilities).ok_or_else(to_model_error)?);
                }
                RequestErrorKind::Overflow => {
                    self.lock_capabilities().update_window_from_error(&request_error);
                    return Err(ModelError::Overflow(request_error.format_cause(endpoint)));
                }
                _ => {
                    retry_count += 1;
                    let delay = compute_retry_delay(retry_count, &request_error).ok_or_else(to_model_error)?;
                    let retry_at = self.settings.clock.now() + delay;
                    progress(ModelProgress::Retrying {
                        attempt: retry_count,
                        wait: delay,
                        cause: request_error.format_cause(endpoint),
                    });
                    self.settings.clock.sleep_until(retry_at).await;
                }
            }
        }
    }
}

impl ModelClient {
    /// `endpoint` is `None` for a local model that Otto serves itself.
    pub fn new(settings: Arc<Settings>, id: ModelRef, endpoint: Option<ModelEndpoint>) -> Self {
        let provider = endpoint.as_ref().map_or(ModelProvider::LOCAL, |endpoint| endpoint.provider);
        Self {
            capabilities: Arc::new(Mutex::new(ModelCapabilities::new(provider, &id.id))),
            transport: endpoint.map(|endpoint| Arc::new(ModelTransport::new(endpoint, settings.clock.clone()))),
            provider,
            has_replied: AtomicBool::new(false),
            has_warned_of_truncation: AtomicBool::new(false),
            id,
            settings,
        }
    }

    fn lock_capabilities(&self) -> MutexGuard<'_, ModelCapabilities> {
        self.capabilities.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn get_transport(
        &self,
        progress: &mut (dyn FnMut(ModelProgress) + Send),
    ) -> anyhow::Result<Arc<ModelTransport>> {
        if let Some(transport) = &self.transport {
            return Ok(transport.clone());
        }
        let mut report_status = |state| progress(ModelProgress::Delta(ReplyDelta::Waiting(state)));
        ModelSource::parse(&self.settings, &self.id.id)?.ensure_server(&self.settings, &mut report_status).await
    }

    fn encode_request(&self, request: &ModelRequest, capabilities: &ModelCapabilities) -> EncodedRequest {
        let provider = self.provider;
        let turns = history::adapt_history(request.messages, &self.id, provider.wire_format, capabilities);
        provider.wire_format.encode_request(&EncodeContext {
            provider,
            model: &self.id.id,
            request,
            turns: &turns,
            capabilities,
        })
    }

    /// Returns the first workaround for `request_error` that changes the encoded request.
    fn find_workaround(
        &self,
        request_error: &RequestError,
        request: &ModelRequest,
        capabilities: &ModelCapabilities,
    ) -> Option<RequestWorkaround> {
        let rejected_body = self.encode_request(request, capabilities).body;
        let mut workarounds = RequestWorkaround::from_error(request_error).into_iter();
        workarounds.find(|workaround| {
            self.encode_request(request, &capabilities.with_workarounds(slice::from_ref(workaround), request)).body
                != rejected_body
        })
    }

    /// Persists `workarounds`. Called only after they succeed, since an error may mention a feature that is not its
    /// cause.
    fn commit_workarounds(
        &self,
        workarounds: &[RequestWorkaround],
        request: &ModelRequest,
        progress: &mut dyn FnMut(ModelProgress),
    ) {
        for warning in workarounds.iter().filter_map(RequestWorkaround::user_warning) {
            progress(ModelProgress::Warning(warning.to_owned()));
        }
        for workaround in workarounds {
            self.lock_capabilities().apply_workaround(workaround, request);
        }
    }

    fn finalize_reply(
        &self,
        transport: &Arc<ModelTransport>,
        mut reply: AssistantReply,
        request: &ModelRequest,
        progress: &mut dyn FnMut(ModelProgress),
    ) -> AssistantReply {
        reply.model = self.id.clone();
        reply.usage.cost = reply.usage.cost.or_else(|| self.lock_capabilities().spec.compute_cost(&reply.usage));
        if !self.has_replied.swap(true, Ordering::Relaxed) {
            self.spawn_metadata_fetch(transport.clone());
        }
        if has_tool_call_in_text(&reply, request) {
            progress(ModelProgress::Warning(TEXT_TOOL_CALL_WARNING.to_owned()));
        }
        if transport.endpoint.is_ollama()
            && is_prompt_truncated(&reply, request)
            && !self.has_warned_of_truncation.swap(true, Ordering::Relaxed)
        {
            progress(ModelProgress::Warning(TRUNCATED_PROMPT_WARNING.to_owned()));
        }
        reply
    }

    /// Fetches metadata for an uncatalogued model in the background. After the first reply a local server has loaded
    /// the model and knows its context window.
    fn spawn_metadata_fetch(&self, transport: Arc<ModelTransport>) {
        if ModelSpec::from_catalogue(self.provider, &self.id.id).is_some() {
            return;
        }
        let (capabilities, id) = (self.capabilities.clone(), self.id.id.clone());
        tokio::spawn(async move {
            let metadata = listing::fetch_metadata(&transport, &id).await;
            metadata.apply_to(&mut capabilities.lock().unwrap_or_else(PoisonError::into_inner));
        });
    }
}

const TEXT_TOOL_CALL_WARNING: &str = "The model wrote a tool call as text, so nothing was run. Check that the server parses \
    tool calls for this model: its chat template in llama-server, --tool-call-parser in vLLM.";
const TRUNCATED_PROMPT_WARNING: &str = "Ollama dropped part of the prompt to fit its context window, so the model has not seen all \
    of this chat. Restart Ollama with OLLAMA_CONTEXT_LENGTH=65536 or more.";

/// Returns the delay before the 1-based `retry_number`, or `None` if the request must not be retried.
fn compute_retry_delay(retry_number: u32, request_error: &RequestError) -> Option<Duration> {
    let max_retries = match request_error.kind {
        RequestErrorKind::Transient | RequestErrorKind::Reset => MAX_RETRIES,
        RequestErrorKind::Unreachable => MAX_CONNECT_RETRIES,
        _ => 0,
    };
    let backoff = || (INITIAL_RETRY_DELAY * 2u32.pow(retry_number - 1)).mul_f64(0.75 + fastrand::f64() / 2.0);
    (retry_number <= max_retries)
        .then(|| request_error.retry_after.unwrap_or_else(backoff))
        .filter(|delay| *delay <= MAX_RETRY_DELAY)
}

fn has_tool_call_in_text(reply: &AssistantReply, request: &ModelRequest) -> bool {
    if request.tools.is_empty() || reply.iter_tool_calls().next().is_some() {
        return false;
    }
    let text = reply.get_text();
    let markers = ["<tool_call>", "<function=", "[TOOL_CALLS]", "<|tool_call"];
    let unfenced_text = text.trim().trim_start_matches("```json").trim_matches('`');
    let has_tool_name = |json: Value| request.tools.iter().any(|tool| json["name"] == tool.name.as_str());
    text.lines().any(|line| markers.iter().any(|marker| line.starts_with(marker)))
        || serde_json::from_str(unfenced_text).is_ok_and(has_tool_name)
}

/// Whether the server counted far fewer tokens than the text can hold.
fn is_prompt_truncated(reply: &AssistantReply, request: &ModelRequest) -> bool {
    const MAX_BYTES_PER_TOKEN: u64 = 6;
    let sizes = request.messages.iter().map(|message| match message {
        ModelMessage::User { text, .. } => text.len(),
        ModelMessage::Assistant { reply, .. } => reply.iter_tool_calls().map(|call| call.arguments.len()).sum(),
        ModelMessage::ToolResult { content, .. } => content.len(),
    });
    let input_tokens = reply.usage.count_context_tokens() - reply.usage.output;
    input_tokens > 0 && input_tokens * MAX_BYTES_PER_TOKEN < (request.system.len() + sizes.sum::<usize>()) as u64
}
