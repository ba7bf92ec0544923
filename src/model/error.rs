//! Classifies failed model requests and formats their messages. The matched phrases are in `faults.toml`.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::LazyLock;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::ModelEndpoint;
use super::capabilities::ServerQuirk;

const MAX_MESSAGE_BYTES: usize = 600;

#[derive(Debug)]
pub(super) struct RequestError {
    pub kind: RequestErrorKind,
    /// The error message from the server or the network layer.
    pub message: String,
    /// The whole error in lower case, codes included.
    pub lowercase_body: String,
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RequestErrorKind {
    /// A retry may succeed.
    Transient,
    /// The connection was closed before any response.
    Reset,
    Unreachable,
    Certificate,
    Overflow,
    Quota,
    Denied,
    NotFound,
    /// The response did not come from a model API.
    UnexpectedResponse,
    Rejected,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ErrorPhrases {
    quota: Vec<String>,
    rate_limit: Vec<String>,
    overflow: Vec<String>,
    denied: Vec<String>,
    rejected: Vec<String>,
    lasting: Vec<String>,
    pub before_window: Vec<String>,
    pub stale_reasoning: Vec<String>,
    pub bad_image: Vec<String>,
    pub quirks: BTreeMap<ServerQuirk, Vec<String>>,
}

pub(super) static ERROR_PHRASES: LazyLock<ErrorPhrases> =
    LazyLock::new(|| toml::from_str(include_str!("faults.toml")).expect("the phrases are checked by tests"));

impl RequestError {
    pub fn new(kind: RequestErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), lowercase_body: String::new(), status: None, retry_after: None }
    }

    /// Parses and classifies an error `body`. `status` is `None` for an error event inside a stream.
    pub fn from_response(status: Option<u16>, body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let envelope = json.get(0).unwrap_or(&json);
        let error = envelope.get("error").filter(|error| !error.is_null()).unwrap_or(envelope);
        let code = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        let status = status.or(code.filter(|code| (400..600).contains(code)));
        let mut request_error = Self {
            lowercase_body: body.to_lowercase(),
            status,
            ..Self::new(RequestErrorKind::Rejected, extract_message(error, body))
        };
        request_error.kind = request_error.classify_kind();
        request_error
    }

    /// Classifies a transport-level `error` by its root cause.
    pub fn from_network_error(error: &reqwest::Error) -> Self {
        // The outermost error only repeats the URL, which may hold a password.
        let cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
        let message = cause.map_or_else(|| "the connection failed".to_owned(), ToString::to_string);
        let kind = match () {
            () if message.contains("certificate") => RequestErrorKind::Certificate,
            () if error.is_builder() => RequestErrorKind::Denied,
            () if error.is_connect() => RequestErrorKind::Unreachable,
            () if error.is_request() && !error.is_timeout() => RequestErrorKind::Reset,
            () => RequestErrorKind::Transient,
        };
        Self::new(kind, message)
    }

    /// Whether the lowercased body contains any of `phrases`.
    pub fn matches_any(&self, phrases: &[String]) -> bool {
        phrases.iter().any(|phrase| self.lowercase_body.contains(phrase))
    }

    fn classify_kind(&self) -> RequestErrorKind {
        match self.status {
            _ if self.matches_any(&ERROR_PHRASES.quota) => RequestErrorKind::Quota,
            Some(402) => RequestErrorKind::Quota,
            Some(429) => RequestErrorKind::Transient,
            _ if self.matches_any(&ERROR_PHRASES.rate_limit) => RequestErrorKind::Transient,
            _ if self.matches_any(&ERROR_PHRASES.overflow) => RequestErrorKind::Overflow,
            Some(413) => RequestErrorKind::Overflow,
            Some(401 | 403) => RequestErrorKind::Denied,
            _ if self.matches_any(&ERROR_PHRASES.denied) => RequestErrorKind::Denied,
            Some(404) => RequestErrorKind::NotFound,
            Some(300..=399 | 405) => RequestErrorKind::UnexpectedResponse,
            None if self.matches_any(&ERROR_PHRASES.rejected) => RequestErrorKind::Rejected,
            Some(500) if self.matches_any(&ERROR_PHRASES.lasting) => RequestErrorKind::Rejected,
            None | Some(408 | 409 | 425 | 500..) => RequestErrorKind::Transient,
            Some(_) => RequestErrorKind::Rejected,
        }
    }

    /// Formats the error with the endpoint's API key redacted.
    pub fn format_cause(&self, endpoint: &ModelEndpoint) -> String {
        let key = endpoint.key.as_ref().map(|key| key.secret.as_str()).filter(|secret| secret.len() >= 8);
        let message = key.map_or_else(|| self.message.clone(), |secret| self.message.replace(secret, "[key]"));
        let message = message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].trim_end_matches(['.', ' ']);
        let label = endpoint.provider.label;
        match (self.kind, self.status) {
            (RequestErrorKind::Unreachable | RequestErrorKind::Certificate, _) => {
                format!("Cannot reach {}: {message}", endpoint.origin())
            }
            (_, Some(status)) if message.is_empty() => format!("{label} answered {status}"),
            (_, Some(status)) => format!("{label} answered {status}: {message}"),
            (_, None) => format!("{label} failed: {message}"),
        }
    }

    /// Formats the cause, followed by a suggested action.
    pub fn format_with_advice(&self, endpoint: &ModelEndpoint) -> String {
        let advice = match (self.kind, &endpoint.key) {
            (RequestErrorKind::Transient | RequestErrorKind::Reset, _) => {
                match self.retry_after.filter(|delay| delay.as_secs() > 60) {
                    Some(delay) => {
                        &format!("It asks for a wait of {} minutes. Try again then", delay.as_secs().div_ceil(60))
                    }
                    None => "Try again, or pick another model with /model",
                }
            }
            (RequestErrorKind::Unreachable, _) if endpoint.is_loopback() => {
                "Start the server, or pick another with /setup"
            }
            (RequestErrorKind::Unreachable, _) => "Check the network, and HTTPS_PROXY if you need a proxy",
            (RequestErrorKind::Certificate, _) => {
                "If your network inspects TLS, set SSL_CERT_FILE to its certificate bundle"
            }
            (RequestErrorKind::Overflow, _) => "Shorten the chat with /compact, or start another with /new",
            (RequestErrorKind::Quota, _) => {
                "The account's credit or quota is used up. Add to it, or pick another with /setup"
            }
            (RequestErrorKind::Denied, Some(key)) => &format!("Check {}, or paste another key in /setup", key.source),
            (RequestErrorKind::Denied, None) => "No key was sent. Set OTTO_API_KEY, or enter one in /setup",
            (RequestErrorKind::NotFound, _) => "Check the model's name with `otto --list-models`, and the base URL",
            (RequestErrorKind::UnexpectedResponse, _) => "Check the base URL, which usually ends in /v1",
            (RequestErrorKind::Rejected, _) => "Try another model with /model, or a fresh chat with /new",
        };
        format!("{}. {advice}.", self.format_cause(endpoint))
    }
}

/// Extracts the human-readable message of `error` as one line.
fn extract_message(error: &Value, body: &str) -> String {
    let message = [error, &error["message"], &error["detail"]].into_iter().find_map(Value::as_str);
    let is_unexplained = error["choices"][0]["finish_reason"] == "error";
    let message = message.or(is_unexplained.then_some("it ended the reply with an error, and gave no reason"));
    let message = message.unwrap_or(if body.trim_start().starts_with('<') { "" } else { body });
    // OpenRouter keeps the upstream provider's own error here.
    let upstream_message = error["metadata"]["raw"].as_str().unwrap_or_default();
    message.split_whitespace().chain(upstream_message.split_whitespace()).collect::<Vec<_>>().join(" ")
}
