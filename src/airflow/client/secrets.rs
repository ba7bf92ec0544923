//! Collects the instance's secret values, so that they can be redacted wherever a Dag or a task has written them.

use std::collections::HashSet;

use futures_util::future::{BoxFuture, join_all};
use futures_util::{FutureExt, StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{AirflowClient, ApiRequest, MAX_CONCURRENT_REQUESTS};
use crate::airflow::discovery::AirflowCredentials;
use crate::airflow::mask::AirflowRedactor;

const SECRET_CACHE_TTL: SignedDuration = SignedDuration::from_secs(20);
const MAX_SECRET_RECORDS: usize = 500;
/// Airflow 2 lists connections without `extra`, so each one needs a separate request.
const MAX_CONNECTION_FETCHES: usize = 100;

/// The fields of Airflow's records that hold arbitrary text from a Dag, a task or a user.
const FREE_TEXT_FIELDS: [&str; 9] =
    ["conf", "content", "extra", "message", "note", "params", "rendered_fields", "rendered_map_index", "stack_trace"];

#[derive(Default)]
pub struct SecretCache {
    /// Values are never removed, since old logs contain old secrets.
    redactor: AirflowRedactor,
    read_at: Option<Timestamp>,
    /// The connections that were listed without their extras.
    partial_connection_ids: Vec<String>,
    fetched_connection_ids: HashSet<String>,
    /// Checksums of texts that were received before the last refresh. Polling them again triggers no refresh.
    redacted_checksums: HashSet<blake3::Hash>,
}

impl AirflowClient {
    /// Returns a redactor for the client's credentials and for the variables and connections that it may read.
    pub async fn get_redactor(&self) -> AirflowRedactor {
        let mut cache = self.secrets.lock().await;
        self.refresh_secrets(&mut cache).await;
        cache.redactor.clone()
    }

    /// Redacts the free-text fields of `response`. Secrets are fetched only if there are such fields.
    pub(super) async fn redact_free_text(&self, response: &mut Value) {
        let mut texts = Vec::new();
        collect_free_text(response, &mut texts);
        if texts.is_empty() {
            return;
        }
        let checksums: Vec<_> = texts.iter().map(|text| blake3::hash(text.to_string().as_bytes())).collect();
        let mut cache = self.secrets.lock().await;
        if !checksums.iter().all(|checksum| cache.redacted_checksums.contains(checksum))
            && self.refresh_secrets(&mut cache).await
        {
            cache.redacted_checksums.extend(checksums);
        }
        let mut redactor = cache.redactor.clone();
        for text in texts {
            redactor.redact_json(text);
        }
    }

    /// Refreshes a stale `cache` and returns whether it did. The future is boxed because `fetch_json` and
    /// `redact_free_text` are mutually recursive.
    fn refresh_secrets<'a>(&'a self, cache: &'a mut SecretCache) -> BoxFuture<'a, bool> {
        let now = self.clock.now();
        let is_fresh = cache.read_at.is_some_and(|read_at| now.duration_since(read_at) < SECRET_CACHE_TTL);
        async move {
            if !is_fresh {
                self.collect_secrets(cache).await;
                cache.read_at = Some(now);
            }
            !is_fresh
        }
        .boxed()
    }

    async fn collect_secrets(
        &self,
        SecretCache { redactor, partial_connection_ids, fetched_connection_ids, .. }: &mut SecretCache,
    ) {
        for credentials in &self.instance.credentials {
            if let AirflowCredentials::Password { password: secret, .. }
            | AirflowCredentials::Token(secret)
            | AirflowCredentials::Astro(secret) = credentials
            {
                redactor.add_secret(secret);
            }
        }
        let (variables, connections) =
            tokio::join!(self.list_unredacted("variables"), self.list_unredacted("connections"));
        let partial_connections = connections.iter().filter(|connection| connection.get("extra").is_none());
        *partial_connection_ids = partial_connections
            .filter_map(|connection| Some(connection["connection_id"].as_str()?.to_owned()))
            .collect();
        let unfetched_ids = partial_connection_ids
            .iter()
            .take(MAX_CONNECTION_FETCHES)
            .filter(|id| !fetched_connection_ids.contains(*id));
        let requests: Vec<_> = unfetched_ids.map(|id| self.fetch_connection(id)).collect();
        let full_connections: Vec<_> = stream::iter(requests).buffer_unordered(MAX_CONCURRENT_REQUESTS).collect().await;
        fetched_connection_ids.extend(
            full_connections.iter().filter_map(|connection| Some(connection["connection_id"].as_str()?.into())),
        );
        redactor.redact_json(&mut variables.into_iter().chain(connections).chain(full_connections).collect());
    }

    /// Like `get_redactor`, plus the current extras of the connections that `log` mentions.
    pub async fn get_log_redactor(&self, log: &str) -> AirflowRedactor {
        let mut redactor = self.get_redactor().await;
        let partial_connection_ids = self.secrets.lock().await.partial_connection_ids.clone();
        let referenced_ids = partial_connection_ids
            .iter()
            .filter(|id| log.contains(&format!("'{id}'")) || log.contains(&format!("'{id}\\")));
        let requests: Vec<_> = referenced_ids.take(10).map(|id| self.fetch_connection(id)).collect();
        redactor.redact_json(&mut join_all(requests).await.into());
        redactor
    }

    async fn list_unredacted(&self, key: &str) -> Vec<Value> {
        let result = self.fetch_records(&ApiRequest::get(&[key]).without_redaction(), key, 0, MAX_SECRET_RECORDS).await;
        result.map(|page| page.items).unwrap_or_default()
    }

    async fn fetch_connection(&self, id: &str) -> Value {
        self.fetch_json(&ApiRequest::get(&["connections", id]).without_redaction()).await.unwrap_or_default()
    }
}

fn collect_free_text<'a>(value: &'a mut Value, texts: &mut Vec<&'a mut Value>) {
    match value {
        Value::Array(items) => {
            for item in items {
                collect_free_text(item, texts);
            }
        }
        // A connection's extras are redacted by field name instead.
        Value::Object(fields) if !fields.contains_key("conn_type") => {
            for (name, field) in fields {
                match FREE_TEXT_FIELDS.contains(&name.as_str()) {
                    true => texts.extend(Some(field).filter(|field| contains_text(field))),
                    false => collect_free_text(field, texts),
                }
            }
        }
        _ => {}
    }
}

fn contains_text(value: &Value) -> bool {
    match value {
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => items.iter().any(contains_text),
        Value::Object(fields) => fields.values().any(contains_text),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}
