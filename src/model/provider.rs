//! The providers that Otto knows by name.

use anyhow::{Context, Result};

use super::wire::WireFormat;

#[derive(Debug, PartialEq)]
pub struct ModelProvider {
    pub name: &'static str,
    pub label: &'static str,
    /// Set for the hosted providers, which need a key.
    pub key_variable: Option<&'static str>,
    /// The prefix of its API keys.
    key_prefix: Option<&'static str>,
    pub(super) wire_format: WireFormat,
    pub(super) url: Option<&'static str>,
    /// The environment variable that overrides the base URL in the provider's own SDK.
    pub(super) url_variable: Option<&'static str>,
    pub(super) default_model: Option<&'static str>,
    /// The prefix of its own model ids.
    pub(super) model_prefix: Option<&'static str>,
}

impl ModelProvider {
    pub const ANTHROPIC: &Self = &Self {
        name: "anthropic",
        label: "Anthropic",
        key_variable: Some("ANTHROPIC_API_KEY"),
        key_prefix: Some("sk-ant-"),
        wire_format: WireFormat::Messages,
        url: Some("https://api.anthropic.com/v1"),
        url_variable: Some("ANTHROPIC_BASE_URL"),
        default_model: Some("claude-opus-5-6"),
        model_prefix: Some("claude-"),
    };
    pub const OPENAI: &Self = &Self {
        name: "openai",
        label: "OpenAI",
        key_variable: Some("OPENAI_API_KEY"),
        key_prefix: Some("sk-proj-"),
        wire_format: WireFormat::Responses,
        url: Some("https://api.openai.com/v1"),
        url_variable: Some("OPENAI_BASE_URL"),
        default_model: Some("gpt-6.2-sol"),
        model_prefix: Some("gpt-"),
    };
    pub const GEMINI: &Self = &Self {
        name: "gemini",
        label: "Google Gemini",
        key_variable: Some("GEMINI_API_KEY"),
        key_prefix: Some("AIza"),
        url: Some("https://generativelanguage.googleapis.com/v1beta/openai"),
        default_model: Some("gemini-4-neon"),
        model_prefix: Some("gemini-"),
        ..*Self::COMPATIBLE
    };
    pub const OPENROUTER: &Self = &Self {
        name: "openrouter",
        label: "OpenRouter",
        key_variable: Some("OPENROUTER_API_KEY"),
        key_prefix: Some("sk-or-"),
        url: Some("https://openrouter.ai/api/v1"),
        default_model: Some("anthropic/claude-opus-5.6"),
        ..*Self::COMPATIBLE
    };
    pub const OLLAMA: &Self = &Self {
        name: "ollama",
        label: "Ollama",
        url: Some("http://127.0.0.1:11434/v1"),
        url_variable: Some("OLLAMA_HOST"),
        ..*Self::COMPATIBLE
    };
    pub const LOCAL: &Self = &Self { name: "local", label: "llama-server", ..*Self::COMPATIBLE };
    pub const COMPATIBLE: &Self = &Self {
        name: "openai-compatible",
        label: "The model server",
        key_variable: None,
        key_prefix: None,
        wire_format: WireFormat::Chat,
        url: None,
        url_variable: None,
        default_model: None,
        model_prefix: None,
    };

    /// In the order in which keys are looked for.
    pub const ALL: [&Self; 7] =
        [Self::ANTHROPIC, Self::OPENAI, Self::GEMINI, Self::OPENROUTER, Self::OLLAMA, Self::LOCAL, Self::COMPATIBLE];

    /// Looks up a provider by `name`. Strips the `astronomer-` gateway prefix that settings shared with Astronomer's
    /// Otto use.
    pub fn from_name(name: &str) -> Result<&'static Self> {
        let lowercase_name = name.trim().to_lowercase();
        let vendor = lowercase_name.trim_start_matches("astronomer-");
        Self::ALL.into_iter().find(|provider| provider.name == vendor).with_context(|| {
            format!("{name:?} is not a provider. Use one of: {}", Self::ALL.map(|provider| provider.name).join(", "))
        })
    }

    /// Identifies the provider that issued `key` by its prefix.
    pub fn from_api_key(key: &str) -> Option<&'static Self> {
        let key = key.trim().trim_start_matches(['"', '\'']);
        Self::ALL.into_iter().find(|provider| provider.key_prefix.is_some_and(|prefix| key.starts_with(prefix)))
    }

    /// Whether the provider is a hosted service that requires an API key.
    pub fn is_hosted(&self) -> bool {
        self.key_variable.is_some()
    }
}
