//! Which environment variables hold credentials.

use super::detection::{Syntax, find_credentials};
use super::names::{NameClass, classify_name, is_credential_name, is_reference_name};
use super::values::is_random;

/// The variables from which Otto reads a model provider's key.
pub const PROVIDER_KEY_VARIABLES: [&str; 5] =
    ["OTTO_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"];

const CREDENTIAL_PREFIXES: [&str; 3] = ["AIRFLOW_CONN_", "AIRFLOW_VAR_", "OP_SESSION_"];

/// Whether the environment variable `name` is a credential, whatever its value.
pub fn is_credential_variable(name: &str) -> bool {
    let uppercase_name = name.to_ascii_uppercase();
    // An agent's socket, a webhook's URL and the ID of a key grant access although their names only refer to it.
    let grants_access =
        ["_SOCK", "_ID"].iter().any(|suffix| uppercase_name.ends_with(suffix)) || uppercase_name.contains("WEBHOOK");
    let is_harmless = name == "PWD" || is_reference_name(name) && !grants_access;
    is_credential_name(name) && !is_harmless
        || CREDENTIAL_PREFIXES.iter().any(|prefix| uppercase_name.starts_with(prefix))
}

/// The value that a sandboxed program inherits, or `None` if the variable must be unset.
///
/// A URL keeps its host, since a package index or proxy that vanished would be replaced by the public one.
pub fn sanitize_variable(name: &str, value: &str) -> Option<String> {
    if is_credential_variable(name) || is_reference_name(name) && is_random(value) {
        return None;
    }
    let value = remove_url_userinfo(value);
    let has_credential_parameter = value.split([';', '&', '?', ' ']).any(|parameter| {
        parameter.split_once('=').is_some_and(|(name, _)| classify_name(name) >= Some(NameClass::Token))
    });
    let has_credential = has_credential_parameter || !find_credentials(value.as_bytes(), Syntax::Unknown).is_empty();
    (!has_credential).then_some(value)
}

fn remove_url_userinfo(text: &str) -> String {
    let mut parts = text.split("://");
    let mut sanitized = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let authority = part.split(['/', ' ', ';', '?']).next().unwrap_or(part);
        sanitized.push_str("://");
        sanitized.push_str(&part[authority.rfind('@').map_or(0, |index| index + 1)..]);
    }
    sanitized
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credential_variables_are_identified_by_name() {
        for name in ["PGPASSWORD", "AWS_ACCESS_KEY_ID", "GITHUB_TOKEN", "SSH_AUTH_SOCK", "AIRFLOW_CONN_DB", "db_pwd"] {
            assert!(is_credential_variable(name), "{name}");
        }
        for name in ["PATH", "PWD", "OLDPWD", "GIT_AUTHOR_NAME", "GIT_CONFIG_KEY_0", "TOKENIZERS_PARALLELISM"] {
            assert!(!is_credential_variable(name), "{name}");
        }
    }

    #[test]
    fn connection_strings_with_a_password_are_unset() {
        for value in [
            "jdbc:postgresql://dw/orders?user=etl&password=Zq81ab77",
            "jdbc:sqlserver://dw;user=etl;password=Zq81@ab77",
            "Server=dw;Pwd=Zq81ab77",
            "jdbc:oracle:thin:etl/Zq81ab77@dw",
            r#"{"login": "etl", "password": "Zq81ab77"}"#,
            "host=dw user=etl password=swordfish",
        ] {
            assert_eq!(sanitize_variable("WAREHOUSE", value), None, "{value}");
        }
    }

    #[test]
    fn reference_to_a_credential_is_inherited() {
        for (name, value) in [
            ("AIRFLOW__SECRETS__BACKEND", "airflow.secrets.local_filesystem.LocalFilesystemBackend"),
            ("AIRFLOW__SECRETS__BACKEND_KWARGS", r#"{"connections_prefix": "airflow/connections"}"#),
            ("SECRET_NAME", "prod/orders/warehouse"),
        ] {
            assert_eq!(sanitize_variable(name, value).as_deref(), Some(value), "{name}");
        }
    }

    #[test]
    fn reference_whose_value_is_a_credential_is_unset() {
        for (name, value) in [
            ("AIRFLOW__SECRETS__BACKEND_KWARGS", r#"{"token": "Zq81ab77Xk93"}"#),
            ("TOKEN_HEADER", "aB3dE5gH7jK9mN1pQ2"),
            ("ALERT_WEBHOOK_URL", "https://chat.example.test/hooks/abc"),
            ("PASSWORD_SNOWFLAKE", "swordfish"),
        ] {
            assert_eq!(sanitize_variable(name, value), None, "{name}");
        }
    }

    #[test]
    fn connection_strings_without_a_password_are_inherited() {
        for value in ["jdbc:postgresql://dw/orders?user=etl", "Server=dw;Trusted_Connection=yes", "/usr/bin:/bin"] {
            assert_eq!(sanitize_variable("WAREHOUSE", value).as_deref(), Some(value));
        }
    }
}
