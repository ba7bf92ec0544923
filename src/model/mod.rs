//! Language model clients: one trait over three wire formats.
//!
//! `selection` selects a model and `endpoint` resolves its URL and key. `client` sends and retries requests: `history`
//! adapts the chat to the model, `wire` encodes it and decodes the stream, and `error` classifies failures.

mod accounts;
mod capabilities;
mod catalogue;
mod client;
mod endpoint;
mod error;
mod history;
mod listing;
pub mod local;
mod provider;
mod selection;
pub mod setup;
mod sse;
mod transport;
mod wire;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;

pub use endpoint::ModelEndpoint;
pub use listing::{accepts_images, list_models};
pub use local::stop_local_server;
pub use provider::ModelProvider;
pub use selection::select_model;

use crate::protocol::{AssistantReply, EncodedImage, ModelRef, ReasoningEffort, ReplyDelta, ToolCall, ToolSpec};
use crate::settings::Settings;

#[async_trait]
pub trait LanguageModel: Send + Sync {
    fn id(&self) -> &ModelRef;

    /// Returns the limits known so far, without blocking. They may be updated from the server's responses.
    fn current_limits(&self) -> ModelLimits;

    /// Queries the server for the context window size, if it is still an estimate.
    async fn confirm_context_window(&self);

    /// Generates one complete reply, retrying transient failures. Dropping the future closes the connection.
    async fn generate_reply(
        &self,
        request: &ModelRequest<'_>,
        progress: &mut (dyn FnMut(ModelProgress) + Send),
    ) -> Result<AssistantReply, ModelError>;
}

pub struct ModelRequest<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    /// Each call is followed by exactly one result. User messages may follow results and each other.
    pub messages: &'a [ModelMessage<'a>],
    pub reasoning: ReasoningEffort,
    /// The same for every request of a chat.
    pub cache_key: &'a str,
}

#[derive(Clone, Debug)]
pub enum ModelMessage<'a> {
    User {
        text: Cow<'a, str>,
        images: Vec<&'a EncodedImage>,
    },
    /// `same_prefix` is false once compaction has changed the messages before the reply, which invalidates signed
    /// reasoning.
    Assistant {
        reply: &'a AssistantReply,
        same_prefix: bool,
    },
    ToolResult {
        call: &'a ToolCall,
        content: &'a str,
        images: &'a [EncodedImage],
        is_error: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum ModelProgress {
    /// An attempt begins; output streamed by an earlier attempt must be discarded.
    Attempt,
    Delta(ReplyDelta),
    Retrying {
        attempt: u32,
        wait: Duration,
        cause: String,
    },
    /// A warning for the user, such as a server that truncates the prompt.
    Warning(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ModelLimits {
    pub context_window: u64,
    pub accepts_images: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    /// The request does not fit the context window.
    #[error("{0}")]
    Overflow(String),
    /// Names the cause and the next step.
    #[error("{0}")]
    Failed(String),
}

/// Creates a client for `model` without network I/O. Fails if the provider is unknown or has no key.
pub fn create_client(settings: &Arc<Settings>, model: &ModelRef) -> Result<Arc<dyn LanguageModel>> {
    Ok(Arc::new(client::ModelClient::new(settings.clone(), model.clone(), resolve_endpoint(settings, model)?)))
}

/// None for a model that Otto serves itself.
fn resolve_endpoint(settings: &Settings, model: &ModelRef) -> Result<Option<ModelEndpoint>> {
    match ModelProvider::from_name(&model.provider)? {
        local_provider if local_provider == ModelProvider::LOCAL => {
            ModelEndpoint::try_resolve(settings, local_provider)
        }
        provider => ModelEndpoint::resolve(settings, provider).map(Some),
    }
}
