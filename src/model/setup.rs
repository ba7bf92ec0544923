//! Model setup: probes a key or a URL, discovers local servers, and saves the selection.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::future::join_all;
use reqwest::Url;

use super::accounts::{ProviderAccount, SavedProviders};
use super::endpoint::{ApiKey, parse_base_url, resolve_native_url};
use super::error::RequestErrorKind;
use super::listing::{self, ServerSoftware};
use super::selection::build_model_ref;
use super::transport::ModelTransport;
use super::{ModelEndpoint, ModelProvider};
use crate::protocol::ModelRef;
use crate::settings::Settings;

/// The default listen addresses of llama.cpp and LM Studio.
const DEFAULT_LOCAL_SERVERS: &str = "127.0.0.1:8080,127.0.0.1:1234";
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

/// An endpoint that responded to a probe, with its chat models.
#[derive(Clone)]
pub struct ProbedEndpoint {
    pub endpoint: ModelEndpoint,
    pub label: &'static str,
    pub models: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum EndpointProbeError {
    /// A server answered, but has no list of models there.
    #[error("{0}")]
    NoModelList(String),
    #[error("{0}")]
    Failed(String),
}

impl ModelEndpoint {
    /// A hosted provider, with a key that the user has entered.
    pub fn from_hosted_provider(settings: &Settings, provider: &'static ModelProvider, key: &str) -> Result<Self> {
        let url = resolve_native_url(settings, provider)?.context("the provider is not hosted")?;
        Ok(Self::from_url(provider, url).with_key(key))
    }

    /// An OpenAI-compatible server at `url`, without a key.
    pub fn from_compatible_url(url: &str) -> Result<Self> {
        Ok(Self::from_url(ModelProvider::COMPATIBLE, parse_base_url(url)?))
    }

    /// Sets the API key that the user entered.
    pub fn with_key(self, key: &str) -> Self {
        Self { key: ApiKey::new(key, "the key"), ..self }
    }

    fn from_url(provider: &'static ModelProvider, url: Url) -> Self {
        Self { provider, url, key: None }
    }

    /// Lists the endpoint's models, which is free and verifies the key.
    pub async fn probe_models(&self, settings: &Settings) -> Result<ProbedEndpoint, EndpointProbeError> {
        let transport = ModelTransport::new(self.clone(), settings.clock.clone());
        let entries = listing::fetch_entries_verifying_key(&transport).await.map_err(|error| match error.kind {
            RequestErrorKind::NotFound => EndpointProbeError::NoModelList(error.format_cause(self)),
            // Omit the advice for these errors, since it points to `/setup`.
            RequestErrorKind::Denied | RequestErrorKind::Unreachable => {
                EndpointProbeError::Failed(error.format_cause(self))
            }
            _ => EndpointProbeError::Failed(error.format_with_advice(self)),
        })?;
        let label = ServerSoftware::detect(self, entries.first()).map_or(self.provider.label, ServerSoftware::label);
        Ok(ProbedEndpoint { endpoint: self.clone(), label, models: listing::filter_chat_models(&entries) })
    }

    /// Saves this endpoint and the model `id` for new chats. Also returns a warning if another setting overrides the
    /// URL or key.
    pub fn save_as_default(&self, settings: &Settings, id: &str) -> Result<(ModelRef, Option<String>)> {
        let get_secret = |endpoint: &Self| endpoint.key.as_ref().map(|key| key.secret.clone());
        let account =
            ProviderAccount { url: Some(self.url.to_string()), key: get_secret(self), model: Some(id.to_owned()) };
        SavedProviders::save_account(settings, self.provider, account)?;
        let effective_endpoint = Self::resolve(settings, self.provider)?;
        let override_name = match &effective_endpoint.key {
            _ if effective_endpoint.url != self.url => Some("OTTO_BASE_URL or baseUrl"),
            Some(key) if get_secret(&effective_endpoint) != get_secret(self) => Some(key.source),
            _ => None,
        };
        let warning =
            override_name.map(|name| format!("{name} is set, and outranks what you entered. Unset it to use that."));
        Ok((build_model_ref(self.provider, id), warning))
    }
}

impl ProbedEndpoint {
    /// The model to select without prompting: the provider's default, or the only one.
    pub fn default_model(&self) -> Option<&str> {
        let default_id = self.endpoint.provider.default_model.filter(|id| self.models.iter().any(|model| model == id));
        default_id.or(if let [only_model] = self.models.as_slice() { Some(only_model) } else { None })
    }
}

/// Makes a model on this machine the one for new chats.
pub fn save_local_model(settings: &Settings, id: &str) -> Result<ModelRef> {
    SavedProviders::save_account(
        settings,
        ModelProvider::LOCAL,
        ProviderAccount { model: Some(id.to_owned()), ..ProviderAccount::default() },
    )?;
    Ok(build_model_ref(ModelProvider::LOCAL, id))
}

/// The Ollama, llama.cpp and LM Studio servers that answer. `OTTO_LOCAL_SERVERS` replaces the addresses to try.
pub async fn discover_local_servers(settings: &Settings) -> Vec<ProbedEndpoint> {
    let ollama_url = resolve_native_url(settings, ModelProvider::OLLAMA).ok().flatten();
    let parse_urls = |list: &str| list.split(',').filter_map(|url| parse_base_url(url).ok()).collect::<Vec<_>>();
    let urls = match settings.env.get("OTTO_LOCAL_SERVERS") {
        Some("none") => Vec::new(),
        Some(list) => parse_urls(list),
        None => ollama_url.iter().cloned().chain(parse_urls(DEFAULT_LOCAL_SERVERS)).collect(),
    };
    let probe = async |url: Url| {
        let provider =
            if ollama_url.as_ref() == Some(&url) { ModelProvider::OLLAMA } else { ModelProvider::COMPATIBLE };
        tokio::time::timeout(PROBE_TIMEOUT, ModelEndpoint::from_url(provider, url).probe_models(settings))
            .await
            .ok()?
            .ok()
    };
    join_all(urls.into_iter().map(probe)).await.into_iter().flatten().collect()
}

/// Verifies the model that a new chat would use, without generating a reply, and returns a description of it.
pub async fn check_model(settings: &Settings, last_used_model: Option<&ModelRef>) -> Result<String> {
    let Some(model) = super::select_model(settings, last_used_model)? else {
        bail!("no model is set up. Run `otto` to set one up, or set a key such as ANTHROPIC_API_KEY");
    };
    let Some(endpoint) = super::resolve_endpoint(settings, &model)? else {
        super::local::ModelSource::parse(settings, &model.id)?;
        let program = super::local::require_server_executable(settings)?;
        return Ok(format!("{model}, served by {}", settings.paths.display_path(&program)));
    };
    let address = endpoint.origin();
    let key = endpoint.key.as_ref().map(|key| format!(", with {}", key.source)).unwrap_or_default();
    let transport = ModelTransport::new(endpoint.clone(), settings.clock.clone());
    match listing::fetch_entries_verifying_key(&transport).await {
        Ok(entries) if listing::find_entry(&entries, &model.id).is_some() => Ok(format!("{model} at {address}{key}")),
        Ok(_) => bail!("{address} does not list {}. Pick one from `otto --list-models`", model.id),
        Err(error) => bail!(error.format_with_advice(&endpoint)),
    }
}
