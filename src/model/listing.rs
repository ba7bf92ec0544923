//! Fetches model lists and model metadata from servers.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::accounts::SavedProviders;
use super::capabilities::{ModelCapabilities, ServerQuirk};
use super::catalogue::{ModelSpec, ThinkingMode, normalize_model_id};
use super::error::{RequestError, RequestErrorKind};
use super::selection::build_model_ref;
use super::transport::ModelTransport;
use super::wire::WireFormat;
use super::{ModelEndpoint, ModelProvider};
use crate::protocol::ModelRef;
use crate::settings::Settings;

/// Substrings in the ids of models that do not support chat with tools.
const NON_CHAT_KEYWORDS: [&str; 16] = [
    "embed",
    "rerank",
    "whisper",
    "tts",
    "transcribe",
    "audio",
    "realtime",
    "-live",
    "image",
    "dall-e",
    "sora",
    "veo-",
    "moderation",
    "davinci",
    "babbage",
    "search-",
];

/// Lists the models of all configured providers. A provider that fails is skipped, unless all do.
pub async fn list_models(settings: &Arc<Settings>) -> Result<Vec<ModelRef>> {
    let saved_providers = SavedProviders::load(settings)?;
    let is_configured = |provider: &ModelProvider| {
        let names = [&settings.overrides.provider, &settings.defaults.provider].into_iter().flatten();
        saved_providers.providers.contains_key(provider.name)
            || names.flat_map(|name| ModelProvider::from_name(name)).any(|p| p == provider)
    };
    let mut transports = Vec::new();
    // Ollama has a default URL, so it is queried only if it is explicitly configured.
    for provider in
        ModelProvider::ALL.into_iter().filter(|provider| *provider != ModelProvider::OLLAMA || is_configured(provider))
    {
        transports.extend(
            ModelEndpoint::try_resolve(settings, provider)?
                .map(|endpoint| ModelTransport::new(endpoint, settings.clock.clone())),
        );
    }
    let (mut models, mut first_error) = (Vec::new(), None);
    for (transport, result) in transports.iter().zip(join_all(transports.iter().map(fetch_entries)).await) {
        match result {
            Ok(entries) => models
                .extend(filter_chat_models(&entries).iter().map(|id| build_model_ref(transport.endpoint.provider, id))),
            Err(error) => first_error = first_error.or(Some(anyhow!(error.format_with_advice(&transport.endpoint)))),
        }
    }
    let local_model_id =
        saved_providers.providers.get(ModelProvider::LOCAL.name).and_then(|account| account.model.as_deref());
    models.extend(local_model_id.map(|id| build_model_ref(ModelProvider::LOCAL, id)));
    match first_error {
        Some(first_error) if models.is_empty() => Err(first_error),
        None if models.is_empty() && transports.is_empty() => {
            bail!("no provider is set up. Run `otto` to set one up, or set a key such as ANTHROPIC_API_KEY")
        }
        _ => Ok(models),
    }
}

/// Returns the ids of the `entries` that support chat with tools and are not retired.
pub(super) fn filter_chat_models(entries: &[Value]) -> Vec<String> {
    let has_tools = |entry: &&Value| array_contains(&entry["supported_parameters"], "tools") != Some(false);
    let usable_entries = entries.iter().filter(has_tools).filter(|entry| entry["lifecycle"] != "retired");
    let is_chat_model = |id: &&str| !NON_CHAT_KEYWORDS.iter().any(|keyword| id.contains(keyword));
    usable_entries.filter_map(get_entry_id).filter(is_chat_model).map(str::to_owned).collect()
}

/// Like `fetch_entries`, but always fails for an invalid key.
pub(super) async fn fetch_entries_verifying_key(transport: &ModelTransport) -> Result<Vec<Value>, RequestError> {
    // OpenRouter lists its models without authentication.
    if transport.endpoint.provider == ModelProvider::OPENROUTER {
        transport.get_json(transport.endpoint.join_path("key")).await?;
    }
    fetch_entries(transport).await
}

/// Finds the entry for `id`, preferring an exact match to a normalized or `:latest` one.
pub(super) fn find_entry<'a>(entries: &'a [Value], id: &str) -> Option<&'a Value> {
    let tagged_id = format!("{id}:latest");
    let is_match = |listed_id: &str| listed_id == tagged_id || normalize_model_id(listed_id) == normalize_model_id(id);
    let exact_match = entries.iter().find(|entry| get_entry_id(entry) == Some(id));
    // llama-server serves its one model under any name.
    exact_match.or_else(|| {
        entries.iter().find(|entry| get_entry_id(entry).is_some_and(is_match) || entry["owned_by"] == "llamacpp")
    })
}

/// Self-hosted servers, each of which has its own endpoint for model metadata.
#[derive(Clone, Copy)]
pub(super) enum ServerSoftware {
    Ollama,
    LlamaCpp,
    LmStudio,
}

impl ServerSoftware {
    /// Identifies the server from `endpoint` and the `owned_by` field of a model `entry`.
    pub fn detect(endpoint: &ModelEndpoint, entry: Option<&Value>) -> Option<Self> {
        match entry.and_then(|entry| entry["owned_by"].as_str()) {
            _ if endpoint.is_ollama() => Some(Self::Ollama),
            Some("llamacpp") => Some(Self::LlamaCpp),
            Some("organization_owner") => Some(Self::LmStudio),
            _ => None,
        }
    }

    /// The product name for display.
    pub fn label(self) -> &'static str {
        ["Ollama", "llama.cpp", "LM Studio"][self as usize]
    }

    fn metadata_path(self, id: &str) -> String {
        match self {
            Self::Ollama => "api/ps".to_owned(),
            Self::LlamaCpp => "props".to_owned(),
            Self::LmStudio => format!("api/v0/models/{id}"),
        }
    }
}

async fn fetch_entries(transport: &ModelTransport) -> Result<Vec<Value>, RequestError> {
    let mut url = transport.endpoint.join_path("models");
    if transport.endpoint.provider.wire_format == WireFormat::Messages {
        url.query_pairs_mut().append_pair("limit", "1000");
    }
    let mut response = transport.get_json(url).await?;
    match (response.get_mut("data").map(Value::take), response) {
        (Some(Value::Array(entries)), _) | (None, Value::Array(entries)) => Ok(entries),
        // Ollama, with no model pulled.
        (Some(Value::Null), _) => Ok(Vec::new()),
        _ => Err(RequestError::new(RequestErrorKind::UnexpectedResponse, "its answer is not a list of models")),
    }
}

fn get_entry_id(entry: &Value) -> Option<&str> {
    // Gemini puts this before each id.
    entry["id"].as_str().map(|id| id.trim_start_matches("models/"))
}

fn array_contains(list: &Value, item: &str) -> Option<bool> {
    Some(list.as_array()?.iter().any(|element| element == item))
}

/// A server's JSON metadata for one model. Field names differ between servers.
pub(super) struct ModelMetadata(Value);

/// Fetches the list entry for `id` and any server-specific metadata. Failed requests are ignored.
pub(super) async fn fetch_metadata(transport: &ModelTransport, id: &str) -> ModelMetadata {
    let entries = fetch_entries(transport).await.unwrap_or_default();
    let mut entry = find_entry(&entries, id).cloned().unwrap_or_else(|| json!({}));
    if let Some(software) = ServerSoftware::detect(&transport.endpoint, Some(&entry))
        && let Ok(url) = transport.endpoint.url.join(&software.metadata_path(id))
        && let Ok(response) = transport.get_json(url).await
    {
        let is_match =
            |loaded_model: &&Value| loaded_model["name"] == id || loaded_model["name"] == format!("{id}:latest");
        entry["own"] = response["models"]
            .as_array()
            .and_then(|loaded_model| loaded_model.iter().find(is_match))
            .unwrap_or(&response)
            .clone();
    }
    if transport.endpoint.is_ollama() {
        entry["shown"] = fetch_ollama_details(transport, id).await.unwrap_or_default();
    }
    ModelMetadata(entry)
}

/// Ollama returns a model's capabilities only from `POST /api/show`.
async fn fetch_ollama_details(transport: &ModelTransport, id: &str) -> Option<Value> {
    transport.post_json(transport.endpoint.url.join("api/show").ok()?, &json!({"model": id})).await.ok()
}

/// Whether `model` accepts images according to its server, defaulting to true. For use before the first reply.
pub async fn accepts_images(settings: &Settings, model: &ModelRef) -> bool {
    let Ok(Some(endpoint)) = super::resolve_endpoint(settings, model) else { return true };
    if ModelSpec::from_catalogue(endpoint.provider, &model.id).is_some() {
        return true;
    }
    let transport = ModelTransport::new(endpoint, settings.clock.clone());
    let metadata = tokio::time::timeout(Duration::from_secs(2), fetch_metadata(&transport, &model.id)).await;
    !metadata.is_ok_and(|metadata| metadata.lacks_image_input())
}

impl ModelMetadata {
    fn lacks_image_input(&self) -> bool {
        let entry = &self.0;
        let supports_images = (entry["capabilities"]["image_input"]["supported"].as_bool())
            .or(array_contains(&entry["architecture"]["input_modalities"], "image"))
            .or(entry["own"]["modalities"]["vision"].as_bool())
            .or(entry["own"]["type"].as_str().map(|kind| kind == "vlm"))
            .or(array_contains(&entry["shown"]["capabilities"], "vision"));
        supports_images == Some(false)
    }

    /// Copies the token limits, image support and reasoning efforts into `model_capabilities`.
    pub fn apply_to(&self, model_capabilities: &mut ModelCapabilities) {
        const CONTEXT_WINDOW_POINTERS: [&str; 8] = [
            "/own/default_generation_settings/n_ctx",
            "/own/loaded_context_length",
            "/own/context_length",
            "/max_input_tokens",
            "/context_length",
            "/context_window",
            "/max_context_length",
            "/max_model_len",
        ];
        let entry = &self.0;
        let get_size = |pointer: &str| entry.pointer(pointer)?.as_u64().filter(|tokens| *tokens > 0);
        model_capabilities.set_context_window(CONTEXT_WINDOW_POINTERS.into_iter().find_map(get_size));
        model_capabilities.spec.output = get_size("/max_tokens").unwrap_or(model_capabilities.spec.output);
        let capabilities = &entry["capabilities"];
        model_capabilities.quirks.extend(self.lacks_image_input().then_some(ServerQuirk::NoImages));
        let Some(efforts) = capabilities["effort"].as_object() else { return };
        let supports_thinking = |mode: &str| capabilities["thinking"]["types"][mode]["supported"] == true;
        if supports_thinking("adaptive") {
            let names = efforts.iter().filter(|(_, effort)| effort["supported"] == true).map(|(name, _)| name.as_str());
            let names = names.chain(supports_thinking("disabled").then_some("none"));
            model_capabilities.spec.efforts =
                names.filter_map(|name| serde_json::from_value(name.into()).ok()).collect();
            model_capabilities.spec.efforts.sort();
        } else if supports_thinking("enabled") {
            model_capabilities.spec.thinking = ThinkingMode::Budget;
        }
    }
}
