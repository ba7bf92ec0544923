//! Redacts secrets in Airflow's responses. Airflow's own masking misses URLs, many extras and most of version 2.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::secrets::{KnownValues, Syntax, is_credential_name, is_random};

pub const REDACTED: &str = "***";

/// Redacts by pattern and by field name, and redacts every later occurrence of a value that it has recorded.
#[derive(Clone, Default)]
pub struct AirflowRedactor {
    known_values: KnownValues,
}

impl AirflowRedactor {
    /// Records `secret`, so that later occurrences are redacted.
    pub fn add_secret(&mut self, secret: &str) {
        self.known_values.insert(secret);
    }

    /// Replaces recorded secrets and credential patterns in `text` with `REDACTED`.
    pub fn redact_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.known_values.mask(text, Syntax::Log, REDACTED)
    }

    /// Redacts `value` in place and records the secrets that it held.
    pub fn redact_json(&mut self, value: &mut Value) {
        match value {
            Value::Object(fields) => self.redact_object(fields),
            Value::Array(items) => {
                for item in items {
                    self.redact_json(item);
                }
            }
            Value::String(text) => match parse_nested_json(text) {
                Some(mut nested_value) => {
                    self.redact_json(&mut nested_value);
                    *text = nested_value.to_string();
                }
                None => {
                    self.known_values.insert_detected(text.as_bytes(), Syntax::Log);
                    if let Cow::Owned(redacted_text) = self.redact_text(text) {
                        *text = redacted_text;
                    }
                }
            },
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    fn redact_object(&mut self, fields: &mut Map<String, Value>) {
        let is_connection = fields.contains_key("conn_type");
        // Variables, XComs and configuration options all pair a `key` with a `value`, and a pod's variables a `name`.
        let is_secret_pair = fields.get("key").or(fields.get("name")).and_then(Value::as_str).map(is_credential_name);
        for (name, value) in fields {
            match (name.as_str(), is_secret_pair) {
                ("extra", _) if is_connection => self.redact_extra(value),
                ("value", Some(true)) => self.redact_secret(value),
                ("value", Some(false)) if value.as_str().is_some_and(is_random) => self.redact_secret(value),
                _ if is_credential_name(name) => self.redact_secret(value),
                _ => self.redact_json(value),
            }
        }
    }

    /// Providers use arbitrary names for secrets, so only the extras in `plain_extras.txt` are shown.
    fn redact_extra(&mut self, extra: &mut Value) {
        let Value::Object(mut fields) = extra.as_str().and_then(parse_nested_json).unwrap_or_else(|| extra.clone())
        else {
            return self.redact_secret(extra);
        };
        self.redact_secret_fields(&mut fields);
        *extra = Value::String(Value::Object(fields).to_string());
    }

    fn redact_secret_fields(&mut self, fields: &mut Map<String, Value>) {
        for (name, value) in fields {
            let name = name.rsplit("__").next().unwrap_or_default();
            if include_str!("plain_extras.txt")
                .split_whitespace()
                .any(|allowed_name| allowed_name.eq_ignore_ascii_case(name))
            {
                self.redact_json(value);
            } else if value.as_str().is_some_and(is_identifier) && !is_credential_name(name) {
                // Probably a queue or table name, so it is not recorded and stays visible in logs.
                *value = REDACTED.into();
            } else {
                self.redact_secret(value);
            }
        }
    }

    /// Replaces `value` and records it and its nested values, which a task may print separately.
    fn redact_secret(&mut self, value: &mut Value) {
        match value {
            Value::Null | Value::Bool(_) => return,
            Value::String(text) if text.is_empty() => return,
            Value::String(text) => {
                self.add_secret(text);
                match parse_nested_json(text) {
                    Some(mut nested_value) => self.redact_secret(&mut nested_value),
                    None => self.redact_json(value),
                }
            }
            Value::Object(fields) => self.redact_secret_fields(fields),
            Value::Array(items) => {
                for item in items {
                    self.redact_secret(item);
                }
            }
            Value::Number(_) => {}
        }
        *value = REDACTED.into();
    }
}

fn parse_nested_json(text: &str) -> Option<Value> {
    text.trim_start().starts_with(['{', '[']).then(|| serde_json::from_str(text).ok())?
}

fn is_identifier(text: &str) -> bool {
    let is_single_case = |is_case: fn(&u8) -> bool| text.bytes().all(|byte| is_case(&byte) || b"_./".contains(&byte));
    is_single_case(u8::is_ascii_lowercase) || is_single_case(u8::is_ascii_uppercase)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    const SECRET_TEMPLATES: [&str; 46] = [
        "\n  passphrase: correct horse §\n",
        "url=postgres%3A%2F%2Fu%3A§%40db",
        "app:§@tcp(db:3306)/x",
        "host=app:§@db.example/x",
        "Cookie: a=b; session=§",
        "Namespace(db_password=SecretStr('§'))",
        "SECRET_KEY_BASE=§",
        "STRIPE_KEY=a1bcdefgh§",
        "pwd=ab&§",
        "UID=a;PWD={1;§};",
        "[('X-Api-Key', '§')]",
        "{'name': 'DB_PASSWORD', 'value': '§'}",
        "auth=('me', '§')",
        "{'tokens': ['a', '§']}",
        "<password>§</password>",
        "machine h login me password §",
        "docker login -u me -p § registry",
        "sqlplus -s scott/§@db",
        "postgresql+psycopg2://app:§@db:5432/x",
        "redis://:§@cache",
        "mysql://me@corp:p@/§@db/x",
        "jdbc:sqlserver://db;user=a;password=§;x=1",
        "jdbc:oracle:thin:scott/§@db",
        "https://x.blob.core.windows.net/c?sv=1&sig=§&se=2",
        "AccountName=a;AccountKey=§==;Suffix=b",
        "{'aws_secret_access_key': 'a b §'}",
        r#"{"private_key_content": "a\"§"}"#,
        r#""{\"api_key\": \"§\"}""#,
        r"[('host', '{\'password\': \'§\'}')]",
        "export DB_PASS=§",
        "PGPASSWORD=§ psql",
        "dbt run --client-secret §",
        "curl -s -u me:§ https://x",
        "mysql -u root -p§ shop",
        "mysql -u root -p'§' shop",
        "sshpass -p '§' ssh host",
        "['sshpass', '-p', '§', 'ssh']",
        "Command '['load', '--password', '§']' returned non-zero exit status 1",
        r#"["curl", "-s", "-u", "me:§"]"#,
        "['mysql', '-u', 'root', '-p§']",
        "['docker', 'login', '-u', 'me', '-p', '§']",
        "['sqlplus', '-s', 'scott/§@db']",
        "{'Authorization': 'Basic §'}",
        "CREATE USER a PASSWORD '§'",
        "-----BEGIN RSA PRIVATE KEY-----\nabc\n§\n-----END RSA PRIVATE KEY-----",
        "https://hooks.slack.com/services/T0/B0/§",
    ];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(6), ..ProptestConfig::with_cases(40) })]

        #[test]
        fn secret_is_redacted_in_every_template(secret in "Z[a-zA-Z0-9_]{7,30}", around in "[a-zé☃ ]{0,9}") {
            for setting in SECRET_TEMPLATES {
                let text = format!("{around} {} {around}", setting.replace('§', &secret));
                let masked = AirflowRedactor::default().redact_text(&text);
                prop_assert!(!masked.contains(&secret), "{masked}");
                prop_assert!(masked.starts_with(&around), "{masked}");
            }
        }
    }

    #[test]
    fn ordinary_text_and_code_are_not_redacted() {
        for text in [
            "http://host:8080/users?mail=a@b.io",
            "abfss://a-long-container-name-here@account.dfs.core.windows.net",
            "max_tokens=100 tests passed: 3 bypass=1",
            "Done. PASS=12 WARN=0 ERROR=1",
            "mysql error in shop-prod",
            "invalid token: expired; secret: not found",
            "def connect(password: str):",
            "mailto:me@example.com python:3.12@sha256:12ab34",
            "PARTITION_KEY=customer_id",
            "f'UID={user};PWD={conn.password}'",
            "connect(password=conn.password)",
            "token = Variable.get('token')",
            "if token == expected:",
            "password='{{ var.value.pw }}'",
            "password authentication failed for user app",
            "task-runner-with-a-long-name password=None",
        ] {
            assert_eq!(AirflowRedactor::default().redact_text(text), text);
        }
    }

    #[test]
    fn non_secret_response_fields_are_preserved() {
        let mut response = json!([
            {"conn_type": "wasb", "password": 1234, "extra": r#"{"odd": "x", "region": "eu", "tls": true}"#},
            {"conn_type": "ftp", "password": null, "extra": "not json"},
            {"key": "stripeApiKey", "value": "x"},
            {"key": "opaque", "value": "aB3dE5gH7jK9mN1pQ2"},
            {"key": "settings", "value": r#"{"db": {"password": "x", "port": 1}}"#},
            {"key": "bucket", "value": "analytics-prod-eu-west-1"},
        ]);
        AirflowRedactor::default().redact_json(&mut response);
        let expected = json!([
            {"conn_type": "wasb", "password": "***", "extra": r#"{"odd":"***","region":"eu","tls":true}"#},
            {"conn_type": "ftp", "password": null, "extra": "***"},
            {"key": "stripeApiKey", "value": "***"},
            {"key": "opaque", "value": "***"},
            {"key": "settings", "value": r#"{"db":{"password":"***","port":1}}"#},
            {"key": "bucket", "value": "analytics-prod-eu-west-1"},
        ]);
        assert_eq!(response, expected);
    }

    #[test]
    fn nested_values_and_encodings_of_a_secret_are_redacted() {
        let mut redactor = AirflowRedactor::default();
        redactor.redact_json(&mut json!([
            {"key": "vendor_creds", "value": r#"{"k": ["Zq81-ab77"], "region": "eu-west-1", "kind": "service_account"}"#},
            {"key": "sftp_passcode", "value": "p@ss/w \"rd"},
            {"name": "SIGNING_KEY", "value": "MIIEvQIBADAN\nBgkqhkiG9w0B"},
        ]));
        let text = r#"Zq81-ab77 eu-west-1 service_account p%40ss%2Fw+%22rd p@ss/w \"rd BgkqhkiG9w0B"#;
        assert_eq!(redactor.redact_text(text), "*** eu-west-1 service_account *** *** ***");
    }

    #[test]
    fn known_secret_is_redacted_without_context() {
        let mut redactor = AirflowRedactor::default();
        redactor.redact_json(&mut json!({"url": "pg://a:hunter2-x@db", "password": "postgres"}));
        redactor.redact_json(&mut json!({"conn_type": "x", "extra": {"queue": "sales_nightly", "odd": "Zq81-ab77"}}));
        redactor.redact_json(&mut json!({"key": "partition_date_key", "value": "2027-01-04"}));
        assert_eq!(
            redactor.redact_text("postgres: sales_nightly hunter2-x Zq81-ab77"),
            "postgres: sales_nightly *** ***"
        );
        assert_eq!(redactor.redact_text("2027-01-04T12:00:00Z"), "2027-01-04T12:00:00Z");
    }
}
