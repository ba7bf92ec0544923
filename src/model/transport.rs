//! The HTTP transport to one model endpoint: authentication, timeouts and size limits.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, Url};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::ModelEndpoint;
use super::error::{RequestError, RequestErrorKind};
use super::wire::WireFormat;
use crate::protocol::AdjustableClock;

/// Far more than any reply or list of models, so that a broken server cannot fill the memory.
pub(super) const MAX_RESPONSE_BYTES: usize = 256 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct ModelTransport {
    pub endpoint: ModelEndpoint,
    clock: AdjustableClock,
    /// Built on first use, since loading certificates takes milliseconds.
    http: OnceCell<reqwest::Client>,
}

impl ModelTransport {
    pub fn new(endpoint: ModelEndpoint, clock: AdjustableClock) -> Self {
        Self { endpoint, clock, http: OnceCell::new() }
    }

    /// Posts `body` and returns once the headers of a successful response arrive.
    pub async fn post_streaming(
        &self,
        path: &str,
        headers: HeaderMap,
        body: Vec<u8>,
    ) -> Result<Response, RequestError> {
        let request = self.build_request(Method::POST, self.endpoint.join_path(path)).await?;
        self.send_request(request.header(CONTENT_TYPE, "application/json").headers(headers).body(body)).await
    }

    /// Sends a GET request and parses the JSON response, within `FETCH_TIMEOUT`.
    pub async fn get_json(&self, url: Url) -> Result<Value, RequestError> {
        self.fetch_json(self.build_request(Method::GET, url).await?).await
    }

    /// Posts `body` as JSON and parses the JSON response, within `FETCH_TIMEOUT`.
    pub async fn post_json(&self, url: Url, body: &Value) -> Result<Value, RequestError> {
        self.fetch_json(self.build_request(Method::POST, url).await?.json(body)).await
    }

    async fn fetch_json(&self, request: RequestBuilder) -> Result<Value, RequestError> {
        let request = request.timeout(FETCH_TIMEOUT);
        // llama-server closes a connection after a stream without `Connection: close`, so retry once on a reset.
        let response = match (request.try_clone(), self.send_request(request).await) {
            (Some(retry_request), Err(error)) if error.kind == RequestErrorKind::Reset => {
                self.send_request(retry_request).await?
            }
            (_, outcome) => outcome?,
        };
        let body = read_body(response, MAX_RESPONSE_BYTES).await?;
        serde_json::from_slice(&body)
            .map_err(|_| RequestError::new(RequestErrorKind::UnexpectedResponse, "its answer is not JSON"))
    }

    /// Fails with a transient error if `future` exceeds the idle timeout, as after a system suspend.
    pub async fn with_idle_timeout<T>(
        &self,
        future: impl Future<Output = Result<T, RequestError>>,
    ) -> Result<T, RequestError> {
        // A self-hosted server may take much longer to process a long prompt.
        let minutes = if self.endpoint.provider.is_hosted() { 5 } else { 30 };
        tokio::select! {
            biased;
            result = future => result,
            () = self.clock.sleep_until(self.clock.now() + Duration::from_mins(minutes)) => {
                Err(RequestError::new(RequestErrorKind::Transient, format!("it sent nothing for {minutes} minutes")))
            }
        }
    }

    async fn build_request(&self, method: Method, url: Url) -> Result<RequestBuilder, RequestError> {
        let http = self.http.get_or_try_init(async || self.build_client()).await?;
        let mut request = http.request(method, url);
        let is_messages = self.endpoint.provider.wire_format == WireFormat::Messages;
        if is_messages {
            request = request.header("anthropic-version", "2023-06-01");
        }
        let Some(key) = &self.endpoint.key else { return Ok(request) };
        let mut secret =
            HeaderValue::from_str(&key.secret).ok().filter(|_| key.secret.is_ascii()).ok_or_else(|| {
                RequestError::new(RequestErrorKind::Denied, "the key contains a non-ASCII or control character")
            })?;
        secret.set_sensitive(true);
        Ok(if is_messages { request.header("x-api-key", secret) } else { request.bearer_auth(&key.secret) })
    }

    fn build_client(&self) -> Result<reqwest::Client, RequestError> {
        let mut builder = crate::http::client_builder();
        if self.endpoint.url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        if self.endpoint.is_loopback() {
            builder = builder.no_proxy();
        }
        builder.build().map_err(|error| RequestError {
            kind: RequestErrorKind::Certificate,
            ..RequestError::from_network_error(&error)
        })
    }

    async fn send_request(&self, request: RequestBuilder) -> Result<Response, RequestError> {
        let response = request.send().await.map_err(|error| RequestError::from_network_error(&error))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, retry_after) =
            (response.status().as_u16(), parse_retry_after(response.headers(), self.clock.now()));
        let body = read_body(response, MAX_ERROR_BYTES).await.unwrap_or_default();
        Err(RequestError { retry_after, ..RequestError::from_response(Some(status), &String::from_utf8_lossy(&body)) })
    }
}

/// Reads the body, stopping after the chunk that reaches `max_bytes`.
pub(super) async fn read_body(mut response: Response, max_bytes: usize) -> Result<Vec<u8>, RequestError> {
    let mut body = Vec::new();
    while body.len() < max_bytes
        && let Some(chunk) = response.chunk().await.map_err(|error| RequestError::from_network_error(&error))?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

fn parse_retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let get_header = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let parse_duration =
        |name, unit: f64| Duration::try_from_secs_f64(get_header(name)?.parse::<f64>().ok()? * unit).ok();
    parse_duration("retry-after-ms", 0.001).or(parse_duration("retry-after", 1.0)).or_else(|| {
        let retry_at = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(get_header("retry-after")?).ok()?;
        Some(retry_at.duration_since(now).try_into().unwrap_or_default())
    })
}
