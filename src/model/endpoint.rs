//! Resolves a provider's base URL and the API key that may be sent to it.
//!
//! A key is sent only to the origin that it was configured with. `OTTO_BASE_URL` therefore gets `OTTO_API_KEY`, and
//! never a key from a provider's own environment variable.

use std::net::IpAddr;

use anyhow::{Context, Result, ensure};
use reqwest::Url;

use super::ModelProvider;
use super::accounts::SavedProviders;
use crate::settings::Settings;

#[derive(Clone)]
pub struct ModelEndpoint {
    pub provider: &'static ModelProvider,
    pub(super) url: Url,
    pub(super) key: Option<ApiKey>,
}

#[derive(Clone)]
pub(super) struct ApiKey {
    pub secret: String,
    /// Where it came from, for messages.
    pub source: &'static str,
}

impl ModelEndpoint {
    /// Like `try_resolve`, but fails if `provider` is not configured.
    pub fn resolve(settings: &Settings, provider: &'static ModelProvider) -> Result<Self> {
        Self::try_resolve(settings, provider)?.with_context(|| match provider.key_variable {
            Some(variable) => format!("there is no key for {}. Set {variable}, or paste one in /setup", provider.label),
            None => format!("{} has no address. Set OTTO_BASE_URL, or enter one in /setup", provider.name),
        })
    }

    /// Resolves the URL and key of `provider`. Returns `None` if it has no URL or lacks a required key.
    pub(super) fn try_resolve(settings: &Settings, provider: &'static ModelProvider) -> Result<Option<Self>> {
        let account = SavedProviders::load(settings)?.providers.remove(provider.name).unwrap_or_default();
        let saved_url = account.url.as_deref().map(parse_base_url).transpose()?;
        let override_url = get_url_override(settings, provider).map(parse_base_url).transpose()?;
        let native_url = resolve_native_url(settings, provider)?;
        let override_key = settings.env.get("OTTO_API_KEY").filter(|_| {
            provider_for_env(settings) == Some(provider)
                && (override_url.is_some() || settings.overrides.provider.is_some())
        });
        let native_key = provider.key_variable.and_then(|variable| ApiKey::new(settings.env.get(variable)?, variable));
        let has_url_variable = provider.url_variable.is_some_and(|variable| settings.env.get(variable).is_some());
        let preferred_url = saved_url.clone().filter(|_| !has_url_variable);
        let Some(url) = override_url.clone().or(preferred_url).or(native_url.clone()) else { return Ok(None) };
        let is_same_origin =
            |other_url: &Option<Url>| other_url.as_ref().is_some_and(|other_url| other_url.origin() == url.origin());
        let key = (override_key.and_then(|key| ApiKey::new(key, "OTTO_API_KEY")))
            .or(native_key.filter(|_| is_same_origin(&native_url)))
            .or(account.key.filter(|_| is_same_origin(&saved_url)).and_then(|key| ApiKey::new(&key, "the saved key")));
        let needs_key = provider.is_hosted() && is_same_origin(&native_url);
        Ok((key.is_some() || !needs_key).then_some(Self { provider, url, key }))
    }

    /// The scheme, host and port: never a password that the URL may hold.
    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// Whether the host is `localhost`, a loopback address or the unspecified address.
    pub(super) fn is_loopback(&self) -> bool {
        let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified())
    }

    /// Whether the provider is Ollama or the URL has Ollama's default port.
    pub(super) fn is_ollama(&self) -> bool {
        self.provider == ModelProvider::OLLAMA || self.url.port() == Some(OLLAMA_PORT)
    }

    /// Appends `path` to the base URL, preserving its query.
    pub(super) fn join_path(&self, path: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{path}", self.url.path().trim_end_matches('/')));
        url
    }
}

impl ApiKey {
    /// Trims whitespace and quotes from `text`. Returns `None` if nothing remains.
    pub fn new(text: &str, source: &'static str) -> Option<Self> {
        let secret = text.trim().trim_matches(['"', '\'']).to_owned();
        (!secret.is_empty()).then_some(Self { secret, source })
    }
}

const OLLAMA_PORT: u16 = 11434;

/// The provider that `OTTO_BASE_URL` and `OTTO_API_KEY` are meant for.
pub(super) fn provider_for_env(settings: &Settings) -> Option<&'static ModelProvider> {
    let provider_name = settings.env.get("OTTO_PROVIDER").or(settings.overrides.provider.as_deref());
    match provider_name {
        Some(name) => ModelProvider::from_name(name).ok(),
        None if settings.overrides.base_url.is_some() => Some(ModelProvider::COMPATIBLE),
        None => provider_for_settings(settings),
    }
}

/// The provider that `baseUrl` in a settings file is meant for.
fn provider_for_settings(settings: &Settings) -> Option<&'static ModelProvider> {
    settings
        .defaults
        .provider
        .as_deref()
        .map_or(Some(ModelProvider::COMPATIBLE), |name| ModelProvider::from_name(name).ok())
}

fn get_url_override<'a>(settings: &'a Settings, provider: &ModelProvider) -> Option<&'a str> {
    let variable = settings.overrides.base_url.as_deref().filter(|_| provider_for_env(settings) == Some(provider));
    variable.or(settings.defaults.base_url.as_deref().filter(|_| provider_for_settings(settings) == Some(provider)))
}

/// Returns the base URL that the provider's own SDK would use: its URL variable, or else its default.
pub(super) fn resolve_native_url(settings: &Settings, provider: &ModelProvider) -> Result<Option<Url>> {
    let Some((variable, text)) = provider.url_variable.and_then(|name| Some((name, settings.env.get(name)?))) else {
        return provider.url.map(parse_base_url).transpose();
    };
    let mut url = parse_base_url(text).with_context(|| format!("{variable} is invalid"))?;
    if provider == ModelProvider::OLLAMA && !text.contains("://") {
        url = parse_base_url(&format!("http://{text}"))?;
        let _ = url.set_port(url.port().or(Some(OLLAMA_PORT)));
    }
    // Anthropic's SDKs append `/v1` to the base URL.
    if provider == ModelProvider::ANTHROPIC && !url.path().ends_with("/v1") {
        url.set_path(&format!("{}/v1", url.path()));
    }
    Ok(Some(url))
}

/// Parses a base URL that may lack a scheme or `/v1`, or may include a request path.
pub(super) fn parse_base_url(text: &str) -> Result<Url> {
    const INVALID_URL_MESSAGE: &str = "the base URL is not a web address. Write it as in http://localhost:8080/v1";
    let text = text.trim();
    let mut url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("http://{text}") })
        .ok()
        .context(INVALID_URL_MESSAGE)?;
    ensure!(matches!(url.scheme(), "http" | "https"), INVALID_URL_MESSAGE);
    // Default to HTTPS for a public host name, so that no key is sent in plaintext by accident.
    if !text.contains("://") && url.port().is_none() && url.domain().is_some_and(|name| name.contains('.')) {
        let _ = url.set_scheme("https");
    }
    let path = url.path().trim_end_matches('/');
    let request_paths = ["/chat/completions", "/responses", "/messages", "/models"];
    let path = request_paths.iter().find_map(|request_path| path.strip_suffix(request_path)).unwrap_or(path).to_owned();
    url.set_path(if path.is_empty() { "/v1" } else { &path });
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn base_urls_are_normalized() {
        for (input, expected) in [
            ("http://localhost:8080/v1", "http://localhost:8080/v1"),
            (" localhost:8080\n", "http://localhost:8080/v1"),
            ("http://[::1]:1234/v1/", "http://[::1]:1234/v1"),
            ("llm.example.com", "https://llm.example.com/v1"),
            ("https://example.com/ai/v1/chat/completions?version=2", "https://example.com/ai/v1?version=2"),
        ] {
            assert_eq!(parse_base_url(input).unwrap().as_str(), expected);
        }
        for invalid_url in ["", "file:///etc/passwd", "http://", "not a url"] {
            assert!(parse_base_url(invalid_url).is_err(), "{invalid_url}");
        }
    }
}
