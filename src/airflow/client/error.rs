//! Errors from Airflow discovery and requests. Each message is one line that ends with a suggested action.

use std::error::Error;

use reqwest::StatusCode;
use serde_json::Value;

use crate::airflow::discovery::{AirflowCredentials, AirflowInstance};
use crate::airflow::mask::AirflowRedactor;
use crate::airflow::report::format_field;
use crate::text::truncate_end;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum AirflowError {
    #[error("This directory is not an Airflow project. Change to one, or set AIRFLOW_API_URL")]
    NoProject,
    #[error("This project's Airflow is not running. Start it with `{0}`")]
    NotRunning(&'static str),
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    Timeout(String),
    /// Airflow rejected all credentials.
    #[error("{0}")]
    Unauthorized(String),
    #[error("{message}")]
    Status { status: StatusCode, message: String },
}

impl AirflowError {
    /// Classifies a network `error` as a timeout, an untrusted certificate or an unreachable server.
    pub(super) fn from_transport_error(error: &reqwest::Error, instance: &AirflowInstance) -> Self {
        let causes = std::iter::successors(Some(error as &dyn Error), |error| (*error).source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        let next_step = match instance.mode {
            Some(_) => "If it is still starting, wait; otherwise restart it",
            None => "Check that it is up and that the address is right",
        };
        if error.is_timeout() {
            Self::Timeout(format!("Airflow {instance} is too slow to answer. {next_step}"))
        } else if cause.contains("certificate") {
            let next_step = "Name its authority's PEM file in AIRFLOW_CA_CERT, or in the instance's `ca-cert`";
            Self::Unreachable(format!(
                "Airflow {instance} has a certificate that is not trusted ({cause}). {next_step}"
            ))
        } else {
            Self::Unreachable(format!("Airflow {instance} does not answer ({cause}). {next_step}"))
        }
    }

    /// Builds an `Unauthorized` error that names where the credentials of `instance` are configured.
    pub(super) fn from_rejected_login(instance: &AirflowInstance, is_airflow_2: bool) -> Self {
        let next_step = match (&instance.credentials[0], instance.mode.is_some() || instance.name == "env") {
            (AirflowCredentials::Astro(_), _) => "Run `astro login`",
            (AirflowCredentials::Token(_), true) => "Set AIRFLOW_AUTH_TOKEN to a fresh token",
            (_, true) => "Set AIRFLOW_USERNAME and AIRFLOW_PASSWORD to a user who may do this",
            (_, false) => "Check the instance's `auth` in af's configuration",
        };
        let backend_hint = if is_airflow_2 { "; Airflow 2 also needs basic_auth in [api] auth_backends" } else { "" };
        Self::Unauthorized(format!("Airflow {instance} refused the login. {next_step}{backend_hint}"))
    }

    /// Builds an error from an unsuccessful `status` and the redacted detail in `body`.
    pub(super) fn from_status(status: StatusCode, body: &str, instance: &AirflowInstance) -> Self {
        let detail =
            extract_error_detail(body).map(|detail| format!(": {}", truncate_end(detail.trim_end_matches('.'), 400)));
        let next_step = match status.as_u16() {
            300..400 => ". Use the address that it redirects to, or a token if that is a login page",
            404 => ". Check the ids with `af dags list`, `af runs list` or `af tasks list`",
            500.. => ". Look at its server's log",
            _ => "",
        };
        let message = format!("Airflow {instance} answered {status}{}{next_step}", detail.unwrap_or_default());
        Self::Status { status, message }
    }

    /// Whether a retry may succeed.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Timeout(_))
            || matches!(self, Self::Status { status, .. } if status.is_server_error())
    }

    /// Whether `error` is an HTTP error with `expected_status`.
    pub fn has_status(error: &anyhow::Error, expected_status: StatusCode) -> bool {
        matches!(error.downcast_ref(), Some(Self::Status { status, .. }) if *status == expected_status)
    }
}

/// Extracts the `detail` of an error `body` as one line. Omits the input that a validation error echoes.
pub(super) fn extract_error_detail(body: &str) -> Option<String> {
    let mut body: Value = serde_json::from_str(body).ok()?;
    AirflowRedactor::default().redact_json(&mut body);
    let format_problem =
        |item: &Value| format!("{}: {}", format_field("", &item["loc"]), format_field("", &item["msg"]));
    let text = match &body["detail"] {
        Value::Array(problems) => problems.iter().map(format_problem).collect::<Vec<_>>().join("; "),
        other => format_field("", other.get("reason").or(other.get("message")).unwrap_or(other)),
    };
    Some(text.split_whitespace().collect::<Vec<_>>().join(" ")).filter(|text| !text.is_empty())
}
