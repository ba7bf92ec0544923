//! One client for the REST APIs of Airflow 2 and 3: version detection, authentication and pagination.

mod error;
mod queries;
mod records;
mod secrets;
mod task_log;

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::{Certificate, Method, RequestBuilder, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Mutex;

pub use error::AirflowError;
pub use queries::{NEWEST_FIRST, RECENT_RUN_COUNT};
pub use records::*;

use super::discovery::{AirflowCredentials, AirflowInstance};
use crate::protocol::AdjustableClock;

const PAGE_SIZE: usize = 100;
const MAX_CONCURRENT_REQUESTS: usize = 4;
/// A longer response keeps only its tail, which suits logs; a truncated JSON response is an error.
const MAX_BODY_BYTES: usize = 32 << 20;
/// Timeout for connecting, and for the version and health requests.
const PROBE_TIMEOUT: Duration = Duration::from_secs(8);
const READ_TIMEOUT: Duration = Duration::from_secs(45);

/// An authenticated connection to one Airflow instance.
pub struct AirflowClient {
    pub instance: AirflowInstance,
    pub version: String,
    api_version: ApiVersion,
    http: reqwest::Client,
    clock: AdjustableClock,
    /// The credentials that Airflow last accepted. The lock is held during login, so concurrent requests log in once.
    active_credentials: Mutex<Option<AirflowCredentials>>,
    secrets: Mutex<secrets::SecretCache>,
}

/// Airflow 2 serves `/api/v1`, and Airflow 3 `/api/v2`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ApiVersion {
    Airflow2,
    Airflow3,
}

#[derive(Clone)]
pub struct ApiRequest {
    method: Method,
    path: Vec<String>,
    query: Vec<(String, String)>,
    body: Option<Value>,
    accept: &'static str,
    is_redacted: bool,
    /// Whether `path` is relative to the server root instead of `/api/v1` or `/api/v2`.
    is_outside_api: bool,
}

impl ApiRequest {
    /// Creates a request for the segments of `path` below the API root. Segments are percent-encoded on sending.
    pub fn new(method: Method, path: &[&str]) -> Self {
        let path = path.iter().map(|&segment| segment.to_owned()).collect();
        Self {
            method,
            path,
            query: Vec::new(),
            body: None,
            accept: "application/json",
            is_redacted: true,
            is_outside_api: false,
        }
    }

    /// Creates a GET request.
    pub fn get(path: &[&str]) -> Self {
        Self::new(Method::GET, path)
    }

    /// Creates a POST request with a JSON `body`.
    pub fn post(path: &[&str], body: Value) -> Self {
        Self::new(Method::POST, path).with_body(body)
    }

    /// Sets the JSON body.
    pub fn with_body(self, body: Value) -> Self {
        Self { body: Some(body), ..self }
    }

    /// Disables redaction of the response, for requests that collect secret values.
    fn without_redaction(self) -> Self {
        Self { is_redacted: false, ..self }
    }

    /// Appends a query parameter.
    pub fn with_param(self, name: &str, value: impl ToString) -> Self {
        self.with_params(name, [value])
    }

    /// Appends the query parameter `name` once for each of `values`, which may be an `Option`.
    pub fn with_params(mut self, name: &str, values: impl IntoIterator<Item = impl ToString>) -> Self {
        self.query.extend(values.into_iter().map(|value| (name.to_owned(), value.to_string())));
        self
    }
}

pub struct ApiResponse {
    status: StatusCode,
    pub body: String,
    /// Whether the start of `body` was dropped to fit `MAX_BODY_BYTES`.
    is_truncated: bool,
}

impl ApiResponse {
    fn parse_version(&self) -> Option<String> {
        let body: Value = serde_json::from_str(&self.body).ok().filter(|_| self.status.is_success())?;
        Some(crate::text::truncate_end(body["version"].as_str()?, 40).into_owned())
    }

    /// Airflow 3 returns 403 for an invalid token, and Airflow 2 for missing credentials. Other 403s have a specific
    /// `detail`.
    fn is_auth_failure(&self) -> bool {
        let is_auth_detail = |detail: String| detail == "Forbidden" || detail.to_lowercase().contains("token");
        self.status == StatusCode::UNAUTHORIZED
            || self.status == StatusCode::FORBIDDEN
                && error::extract_error_detail(&self.body).is_none_or(is_auth_detail)
    }
}

/// One page of records, with the total number on the server.
#[derive(Clone, Debug, PartialEq)]
pub struct RecordPage<T> {
    pub items: Vec<T>,
    pub total: usize,
}

impl AirflowClient {
    /// Detects the API version of `instance`. No password is sent until the server identifies itself as Airflow or
    /// returns 401.
    pub async fn connect(instance: AirflowInstance, clock: AdjustableClock) -> Result<Self> {
        let (http, active_credentials, secrets) = (build_http_client(&instance)?, Mutex::default(), Mutex::default());
        let mut client = Self {
            instance,
            version: String::new(),
            api_version: ApiVersion::Airflow3,
            http,
            clock,
            active_credentials,
            secrets,
        };
        for api_version in [ApiVersion::Airflow3, ApiVersion::Airflow2] {
            client.api_version = api_version;
            let response = client.send_public(&ApiRequest::get(&["version"])).await?;
            if let Some(version) = response.parse_version() {
                client.version = version;
                return Ok(client);
            }
            if response.is_auth_failure() && api_version == ApiVersion::Airflow2 {
                bail!(AirflowError::from_rejected_login(&client.instance, false));
            }
            if response.status.is_server_error()
                || response.status.is_redirection() && api_version == ApiVersion::Airflow2
            {
                bail!(AirflowError::from_status(response.status, &response.body, &client.instance));
            }
        }
        bail!(AirflowError::Unreachable(format!(
            "There is no Airflow 2 or 3 API at {}. Check the address",
            client.instance
        )))
    }

    /// Whether the server still reports the version that `connect` detected.
    pub async fn is_same_version(&self) -> Result<bool> {
        Ok(self.send_public(&ApiRequest::get(&["version"])).await?.parse_version().as_ref() == Some(&self.version))
    }

    /// Returns `airflow_2_value` on Airflow 2 and `airflow_3_value` on Airflow 3.
    pub fn select_by_version<T>(&self, airflow_2_value: T, airflow_3_value: T) -> T {
        if self.api_version == ApiVersion::Airflow2 { airflow_2_value } else { airflow_3_value }
    }

    /// Sends a request to an endpoint that needs no authentication. Retries with the password on 401, which a gateway
    /// may return.
    async fn send_public(&self, api_request: &ApiRequest) -> Result<ApiResponse> {
        let credentials = &self.instance.credentials[0];
        let is_password = matches!(credentials, AirflowCredentials::Password { .. });
        let response = self
            .send_raw(
                self.build_request(api_request, if is_password { &AirflowCredentials::Anonymous } else { credentials })
                    .timeout(PROBE_TIMEOUT),
            )
            .await?;
        match is_password && response.status == StatusCode::UNAUTHORIZED {
            true => self.send_raw(self.build_request(api_request, credentials).timeout(PROBE_TIMEOUT)).await,
            false => Ok(response),
        }
    }

    /// Sends an authenticated request and fails on an unsuccessful status. The body is not redacted.
    pub async fn send_checked(&self, api_request: &ApiRequest) -> Result<ApiResponse> {
        let response = self.send_authenticated(api_request).await?;
        ensure!(
            response.status.is_success(),
            AirflowError::from_status(response.status, &response.body, &self.instance)
        );
        Ok(response)
    }

    /// Sends the request with `active_credentials`, and logs in again if they are rejected.
    async fn send_authenticated(&self, api_request: &ApiRequest) -> Result<ApiResponse> {
        let mut rejected_credentials = None;
        let mut active_credentials = loop {
            let active_credentials = self.active_credentials.lock().await;
            let Some(credentials) =
                active_credentials.clone().filter(|credentials| Some(credentials) != rejected_credentials.as_ref())
            else {
                break active_credentials;
            };
            drop(active_credentials);
            let response = self.send_raw(self.build_request(api_request, &credentials)).await?;
            if !response.is_auth_failure() {
                return Ok(response);
            }
            if rejected_credentials.replace(credentials).is_some() {
                bail!(AirflowError::from_rejected_login(&self.instance, self.api_version == ApiVersion::Airflow2));
            }
        };
        for credentials in &self.instance.credentials {
            let Some(credentials) = self.exchange_credentials(credentials).await? else { continue };
            let response = self.send_raw(self.build_request(api_request, &credentials)).await?;
            if !response.is_auth_failure() {
                *active_credentials = Some(credentials);
                return Ok(response);
            }
        }
        bail!(AirflowError::from_rejected_login(&self.instance, self.api_version == ApiVersion::Airflow2))
    }

    /// Exchanges `credentials` for a token on Airflow 3, anonymously if all users are admins. Returns `None` if they
    /// are rejected.
    async fn exchange_credentials(&self, credentials: &AirflowCredentials) -> Result<Option<AirflowCredentials>> {
        let url = self.build_url(["auth", "token"]);
        let request = match (self.api_version, credentials) {
            (ApiVersion::Airflow3, AirflowCredentials::Anonymous) => self.http.get(url),
            (ApiVersion::Airflow3, AirflowCredentials::Password { username, password }) => {
                self.http.post(url).json(&json!({"username": username, "password": password}))
            }
            _ => return Ok(Some(credentials.clone())),
        };
        let response = self.send_raw(request).await?;
        let body = serde_json::from_str::<Value>(&response.body).unwrap_or_default();
        Ok(match (body["access_token"].as_str(), response.status.as_u16()) {
            (Some(token), _) => Some(AirflowCredentials::Token(token.to_owned())),
            (None, 500..) => bail!(AirflowError::from_status(response.status, &response.body, &self.instance)),
            // The auth manager has no token endpoint, so the credentials may be for a gateway.
            (None, 404 | 405) => Some(credentials.clone()),
            (None, _) => None,
        })
    }

    fn build_url<'a>(&self, path: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.instance.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        url
    }

    fn build_request(&self, api_request: &ApiRequest, credentials: &AirflowCredentials) -> RequestBuilder {
        let api_prefix =
            ["api", self.select_by_version("v1", "v2")].into_iter().filter(|_| !api_request.is_outside_api);
        let url = self.build_url(api_prefix.chain(api_request.path.iter().map(String::as_str)));
        let mut request = self
            .http
            .request(api_request.method.clone(), url)
            .query(&api_request.query)
            .header("accept", api_request.accept);
        if let Some(body) = &api_request.body {
            request = request.json(body);
        }
        match credentials {
            AirflowCredentials::Anonymous => request,
            AirflowCredentials::Password { username, password } => request.basic_auth(username, Some(password)),
            AirflowCredentials::Token(token) | AirflowCredentials::Astro(token) => {
                request.bearer_auth(token.trim().trim_start_matches("Bearer "))
            }
        }
    }

    async fn send_raw(&self, request: RequestBuilder) -> Result<ApiResponse> {
        let map_error = |error| AirflowError::from_transport_error(&error, &self.instance);
        let mut response = request.send().await.map_err(map_error)?;
        let (mut body, mut is_truncated) = (VecDeque::new(), false);
        while let Some(chunk) = response.chunk().await.map_err(map_error)? {
            let excess_bytes = (body.len() + chunk.len()).saturating_sub(MAX_BODY_BYTES).min(body.len());
            body.drain(..excess_bytes);
            body.extend(&chunk[..]);
            is_truncated |= excess_bytes > 0;
        }
        let body =
            String::from_utf8(body.into()).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
        Ok(ApiResponse { status: response.status(), body, is_truncated })
    }

    /// Sends the request and deserializes the response. Free-text fields, such as a run's conf or a traceback, are
    /// redacted.
    pub async fn fetch_json<T: DeserializeOwned>(&self, api_request: &ApiRequest) -> Result<T> {
        let response = self.send_checked(api_request).await?;
        ensure!(
            !response.is_truncated,
            "Airflow's response exceeds {} MB. Request fewer records",
            MAX_BODY_BYTES >> 20
        );
        let body = serde_json::from_str(if response.body.trim().is_empty() { "null" } else { &response.body });
        // The parser's message could quote a secret.
        let mut body: Value = body.ok().with_context(|| self.format_unexpected_response(api_request))?;
        if api_request.is_redacted {
            self.redact_free_text(&mut body).await;
        }
        serde_json::from_value(body).ok().with_context(|| self.format_unexpected_response(api_request))
    }

    fn format_unexpected_response(&self, api_request: &ApiRequest) -> String {
        format!(
            "{} returned an unexpected response for /{}. Check the address",
            self.instance,
            api_request.path.join("/")
        )
    }

    /// Fetches up to `limit` records under `key` from `offset`, whatever page size the server enforces.
    pub async fn fetch_records<T: DeserializeOwned>(
        &self,
        api_request: &ApiRequest,
        key: &str,
        offset: usize,
        limit: usize,
    ) -> Result<RecordPage<T>> {
        let fetch_page = async |offset: usize, limit: usize| -> Result<RecordPage<T>> {
            let mut body: Value =
                self.fetch_json(&api_request.clone().with_param("limit", limit).with_param("offset", offset)).await?;
            let items = body.get_mut(key).and_then(|items| serde_json::from_value::<Vec<T>>(items.take()).ok());
            let items = items.with_context(|| self.format_unexpected_response(api_request))?;
            Ok(RecordPage {
                total: body["total_entries"].as_u64().map_or(offset + items.len(), |total| total as usize),
                items,
            })
        };
        let mut first_page = fetch_page(offset, limit.min(PAGE_SIZE)).await?;
        let (page_size, end) = (first_page.items.len(), first_page.total.min(offset.saturating_add(limit)));
        if page_size > 0 {
            let pages: Vec<_> = (offset + page_size..end)
                .step_by(page_size)
                .map(|page_offset| fetch_page(page_offset, page_size.min(end - page_offset)))
                .collect();
            let pages: Vec<_> = stream::iter(pages).buffered(MAX_CONCURRENT_REQUESTS).try_collect().await?;
            first_page.items.extend(pages.into_iter().flat_map(|next_page| next_page.items));
        }
        first_page.items.truncate(limit);
        Ok(first_page)
    }
}

fn build_http_client(instance: &AirflowInstance) -> Result<reqwest::Client> {
    let mut builder = crate::http::client_builder().connect_timeout(PROBE_TIMEOUT).read_timeout(READ_TIMEOUT);
    // Airflow's servers drop an idle connection after two to five seconds.
    builder = builder.pool_idle_timeout(Duration::from_secs(1));
    if instance.is_loopback() {
        builder = builder.no_proxy();
    }
    if let Some(host) = instance.url.host_str().filter(|host| host.ends_with(".localhost")) {
        builder = builder.resolve(host, ([127, 0, 0, 1], 0).into());
    }
    if instance.url.scheme() == "http" {
        // Loading the system's certificates takes longer than a call to a local Airflow.
        builder = builder.tls_certs_only([]);
    } else if let Some(path) = &instance.tls.ca_cert_path {
        let error_context = || format!("cannot read certificates from {}. Name a PEM file", path.display());
        let certificates = Certificate::from_pem_bundle(&std::fs::read(path).with_context(error_context)?).ok();
        builder =
            builder.tls_certs_merge(certificates.filter(|bundle| !bundle.is_empty()).with_context(error_context)?);
    }
    Ok(builder.tls_danger_accept_invalid_certs(instance.tls.skip_verification).build()?)
}
