//! `af api`: sends a request to any endpoint of Airflow's REST API.

use anyhow::{Result, ensure};
use clap::Args;
use reqwest::{Method, Url};
use serde_json::Value;

use super::AfContext;
use crate::airflow::client::ApiRequest;
use crate::airflow::discovery::percent_decode;
use crate::airflow::report::AfReport;
use crate::protocol::AirflowAccess;

#[derive(Clone, Debug, Args)]
pub struct ApiArgs {
    /// The path below /api/v1 or /api/v2, such as dags/etl/details; `ls` lists the endpoints
    #[arg(value_parser = ApiEndpoint::parse)]
    endpoint: ApiEndpoint,
    /// GET, POST, PATCH, PUT or DELETE
    #[arg(short = 'X', long, default_value = "GET", value_parser = parse_method)]
    method: Method,
    /// A parameter, in the query of a GET and otherwise in the body. A value that is JSON is sent as that
    #[arg(short = 'F', long, value_name = "KEY=VALUE", value_parser = parse_key_value)]
    field: Vec<(String, String)>,
    /// The same, but always a string
    #[arg(short = 'f', long, value_name = "KEY=VALUE", value_parser = parse_key_value)]
    raw_field: Vec<(String, String)>,
    /// The whole body
    #[arg(long, value_name = "JSON", conflicts_with_all = ["field", "raw_field"], value_parser = |text: &str| text.parse::<Value>())]
    body: Option<Value>,
}

/// The path and query, percent-decoded so that the permission check sees the same values as Airflow.
#[derive(Clone, Debug)]
struct ApiEndpoint {
    path: Vec<String>,
    query: Vec<(String, String)>,
}

impl ApiEndpoint {
    fn parse(text: &str) -> Result<Self> {
        let (path, query) = text.split_once('?').unwrap_or((text, ""));
        let path = path.trim_start_matches('/').trim_start_matches("api/v1/").trim_start_matches("api/v2/");
        ensure!(!path.contains("://"), "give a path, not a URL; --instance chooses another Airflow");
        let path: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).map(percent_decode).collect();
        ensure!(!path.is_empty() && !path.iter().any(|segment| segment == ".."), "give a path below the API's root");
        Ok(Self { path, query: Url::parse(&format!("http://x/?{query}"))?.query_pairs().into_owned().collect() })
    }
}

fn parse_method(text: &str) -> Result<Method, &'static str> {
    let supported_methods = [Method::GET, Method::POST, Method::PATCH, Method::PUT, Method::DELETE];
    supported_methods
        .into_iter()
        .find(|method| method.as_str().eq_ignore_ascii_case(text))
        .ok_or("use GET, POST, PATCH, PUT or DELETE")
}

fn parse_key_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("write it as KEY=VALUE")
}

impl ApiArgs {
    /// Classifies the request by its method. Clear endpoints and bulk deletes are destructive.
    pub fn required_access(&self) -> AirflowAccess {
        let path = self.endpoint.path.join("/");
        let is_clear = path.split('/').any(|segment| segment.starts_with("clear"));
        let is_bulk_delete = self.build_body().to_string().contains(r#""action":"delete""#);
        match self.method {
            Method::GET => AirflowAccess::Read,
            Method::DELETE => AirflowAccess::Destroy,
            _ if is_clear || is_bulk_delete => AirflowAccess::Destroy,
            _ => AirflowAccess::Change,
        }
    }

    fn build_body(&self) -> Value {
        let typed_fields =
            self.field.iter().map(|(key, text)| (key.clone(), text.parse().unwrap_or_else(|_| Value::from(&**text))));
        let raw_fields = self.raw_field.iter().map(|(key, text)| (key.clone(), Value::from(&**text)));
        self.body.clone().unwrap_or_else(|| typed_fields.chain(raw_fields).collect())
    }

    pub(super) async fn run(&self, session: &AfContext) -> Result<AfReport> {
        let ApiEndpoint { path, query } = &self.endpoint;
        if path == &["ls"] {
            return Ok(list_endpoints(&session.client.fetch_openapi().await?));
        }
        let mut request = ApiRequest::new(self.method.clone(), &path.iter().map(String::as_str).collect::<Vec<_>>());
        let is_get = self.method == Method::GET;
        for (name, value) in query.iter().chain(self.field.iter().chain(&self.raw_field).filter(|_| is_get)) {
            request = request.with_param(name, value);
        }
        if !is_get && self.method != Method::DELETE {
            request = request.with_body(self.build_body());
        }
        let body = session.client.send_checked(&request).await?.body;
        let mut redactor = session.client.get_log_redactor(&body).await;
        let mut json = body.parse().unwrap_or(Value::String(body));
        redactor.redact_json(&mut json);
        let text = match json.as_str() {
            Some("") => "Done.".to_owned(),
            Some(text) => text.to_owned(),
            None => json.to_string(),
        };
        Ok(AfReport::new(text, json))
    }
}

fn list_endpoints(openapi: &Value) -> AfReport {
    let mut lines = Vec::new();
    for (path, operations) in openapi["paths"].as_object().into_iter().flatten() {
        let methods = operations.as_object().into_iter().flatten().filter_map(|(name, _)| parse_method(name).ok());
        let path = path.trim_start_matches("/api/v2").trim_start_matches('/');
        lines.push(format!("{path} {}", methods.map(|method| method.to_string()).collect::<Vec<_>>().join(" ")));
    }
    AfReport::new(lines.join("\n"), lines.into())
}
