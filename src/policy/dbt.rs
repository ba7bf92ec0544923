//! dbt profiles: which file and target a command uses, and a copy of a profile without its credentials.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value};

use crate::platform::real_path;
use crate::project::DbtProject;
use crate::secrets::{is_credential_name, is_credential_variable};
use crate::settings::Settings;
use crate::settings::file::read_text;

pub const PROFILES_FILE_NAME: &str = "profiles.yml";
const PLACEHOLDER: &str = "redacted";
/// A reserved name, so that dbt never sends placeholder credentials to the real warehouse.
const PLACEHOLDER_HOST: &str = "redacted.invalid";

/// The target fields that dbt validates against a fixed set, or that models read through `target`.
const PUBLIC_FIELDS: &str = "type schema database dbname dataset project execution_project catalog user username role \
    warehouse method authenticator auth_type authentication sslmode priority location region region_name port threads \
    driver http_scheme retries connect_retries connect_timeout timeout_seconds job_execution_timeout_seconds";

static ENV_VAR_CALL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"\{\{\s*env_var\(\s*['"](\w+)['"]\s*(?:,\s*['"]([^'"]*)['"]\s*)?\)\s*\}\}"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// One dbt command line.
pub struct DbtCommand<'a> {
    pub settings: &'a Settings,
    pub cwd: &'a Path,
    pub arguments: Vec<&'a str>,
    /// The `NAME=value` assignments before the command, in order.
    pub assignments: Vec<(&'a str, &'a str)>,
}

impl DbtCommand<'_> {
    /// The `profiles.yml` that dbt reads.
    pub fn find_profiles_file(&self) -> PathBuf {
        let default_directory = || match self.cwd.join(PROFILES_FILE_NAME).exists() {
            true => self.cwd.to_owned(),
            false => self.settings.paths.home.join(".dbt"),
        };
        let directory = self.get_option(&["--profiles-dir"], "PROFILES_DIR").map(|path| self.cwd.join(path));
        real_path(&directory.unwrap_or_else(default_directory)).join(PROFILES_FILE_NAME)
    }

    /// The database files of the selected target, if it is DuckDB and needs neither credentials nor the network.
    pub fn find_local_databases(&self) -> Option<Vec<PathBuf>> {
        let profiles = read_yaml(&self.find_profiles_file())?;
        let profile = &profiles[self.get_profile_name()?];
        let target_name = match self.get_option(&["--target", "-t"], "TARGET") {
            Some(name) => name.to_owned(),
            None => self.render(profile["target"].as_str().unwrap_or("default"))?,
        };
        let target = &profile["outputs"][target_name];
        let is_remote =
            ["remote", "secrets", "filesystems", "use_credential_provider"].iter().any(|key| !target[key].is_null());
        if target["type"] != "duckdb" || is_remote || redact_target(target) != *target {
            return None;
        }
        let attachments = target["attach"].as_array().into_iter().flatten();
        let mut databases = Vec::new();
        for path in [target].into_iter().chain(attachments).filter_map(|database| database["path"].as_str()) {
            match self.render(path)? {
                path if path == ":memory:" => {}
                path if path.contains(':') => return None,
                path if path.starts_with('~') => databases.push(self.settings.paths.resolve_path(path)),
                path => databases.push(real_path(&self.cwd.join(path))),
            }
        }
        Some(databases)
    }

    fn get_profile_name(&self) -> Option<String> {
        if let Some(name) = self.get_option(&["--profile"], "PROFILE") {
            return Some(name.to_owned());
        }
        let directory = self.cwd.join(self.get_option(&["--project-dir"], "PROJECT_DIR").unwrap_or_default());
        self.render(&DbtProject::find(&directory)?.profile?)
    }

    /// The last value given for one of `flags`, else `DBT_ENGINE_{variable_suffix}`, else `DBT_{variable_suffix}`.
    fn get_option(&self, flags: &[&str], variable_suffix: &str) -> Option<&str> {
        let from_flag =
            self.arguments.iter().enumerate().rev().find_map(|(index, argument)| match argument.split_once('=') {
                Some((flag, value)) => flags.contains(&flag).then_some(value),
                None => self.arguments.get(index + 1).copied().filter(|_| flags.contains(argument)),
            });
        let names = ["DBT_ENGINE", "DBT"].map(|prefix| format!("{prefix}_{variable_suffix}"));
        from_flag.or_else(|| names.iter().find_map(|name| self.get_variable(name)))
    }

    fn get_variable(&self, name: &str) -> Option<&str> {
        let assignment = self.assignments.iter().rfind(|(assigned_name, _)| *assigned_name == name);
        assignment.map(|(_, value)| *value).or_else(|| self.settings.env.get(name))
    }

    /// Evaluates `env_var` calls. None if `template` contains other Jinja, or a variable is unset.
    fn render(&self, template: &str) -> Option<String> {
        let text = ENV_VAR_CALL.replace_all(template, |call: &Captures<'_>| {
            let default = call.get(2).map(|default| default.as_str());
            self.get_variable(&call[1]).or(default).unwrap_or(&call[0]).to_owned()
        });
        (!text.contains("{{") && !text.contains("{%")).then(|| text.into_owned())
    }
}

fn read_yaml(path: &Path) -> Option<Value> {
    serde_saphyr::from_str(&read_text(path).ok()??).ok()
}

/// The profiles in `path` as YAML, with placeholders for all that could be a credential. None if they cannot be parsed.
pub fn redact_profiles_file(path: &Path) -> Option<String> {
    let mut redacted_profiles = Map::new();
    for (name, profile) in read_yaml(path)?.as_object()? {
        let Some(outputs) = profile["outputs"].as_object() else { continue };
        let outputs = outputs.iter().map(|(target_name, target)| (target_name.clone(), redact_target(target)));
        let mut redacted_profile = Map::from_iter([("outputs".to_owned(), Value::Object(outputs.collect()))]);
        redacted_profile.extend(profile.get("target").map(|target| ("target".to_owned(), target.clone())));
        redacted_profiles.insert(name.clone(), redacted_profile.into());
    }
    // JSON is a subset of YAML.
    Some(format!("{:#}\n", Value::Object(redacted_profiles)))
}

/// Placeholders for the user's credential variables that the profiles in `path` mention. The sandbox removes those
/// variables, and dbt refuses to load a profile that reads an unset one.
pub fn get_placeholder_variables(path: &Path, settings: &Settings) -> Vec<(String, String)> {
    let text = read_text(path).ok().flatten().unwrap_or_default();
    let names = settings.env.iter().filter_map(|(name, _)| name.to_str());
    let names = names.filter(|name| is_credential_variable(name) && text.contains(name));
    names.map(|name| (name.to_owned(), PLACEHOLDER.to_owned())).collect()
}

fn redact_target(target: &Value) -> Value {
    redact_value("", target, target["type"] == "duckdb")
}

/// A DuckDB target needs its settings to run, so it keeps every string that does not look like a credential. Other
/// targets only have to pass validation, so they keep `PUBLIC_FIELDS` alone.
fn redact_value(key: &str, value: &Value, keeps_unlisted_fields: bool) -> Value {
    let is_listed = PUBLIC_FIELDS.split_whitespace().any(|field| field == key);
    let is_secret_key = !is_listed && (is_credential_name(key) || ["pass", "pwd", "key", "key_id"].contains(&key));
    let keeps_children = keeps_unlisted_fields && !is_secret_key;
    match value {
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, field)| (key.clone(), redact_value(key, field, keeps_children)));
            Value::Object(fields.collect())
        }
        Value::Array(items) => items.iter().map(|item| redact_value(key, item, keeps_children)).collect(),
        Value::String(text) if (is_listed || keeps_children) && !may_embed_credential(text) => value.clone(),
        Value::String(_) if ["host", "server"].contains(&key) => PLACEHOLDER_HOST.into(),
        Value::String(text) if !is_secret_key && text.contains("as_bool") => false.into(),
        Value::String(text)
            if key == "port" || !is_secret_key && (text.contains("as_number") || text.contains("| int")) =>
        {
            1.into()
        }
        Value::String(_) => PLACEHOLDER.into(),
        Value::Number(_) if is_secret_key => PLACEHOLDER.into(),
        Value::Number(_) | Value::Bool(_) | Value::Null => value.clone(),
    }
}

/// Whether `text` is a connection string, or reads a variable that the sandbox removes.
fn may_embed_credential(text: &str) -> bool {
    let mut words = text.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
    let reads_credential = text.contains("env_var") && words.any(is_credential_name);
    reads_credential || text.contains('=') && !text.contains("{{") || text.contains("://") && text.contains(['@', '?'])
}
