//! Tracks whether the user has accepted the repository settings that extend Otto's permissions.
//!
//! Each item is accepted by content: only a new allow rule or a changed server is offered again.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::{Paths, file};
use crate::protocol::PermissionMode;
use crate::secrets::is_credential_name;

#[derive(Debug)]
pub struct ProjectTrust {
    /// By `--trust-project` or its variable.
    is_forced: bool,
    /// The file with the fingerprint of each accepted item, one per line.
    record_path: PathBuf,
    project_items: Vec<TrustItem>,
    unaccepted_items: Vec<TrustItem>,
}

/// One repository setting that extends Otto's permissions.
#[derive(Clone, Debug, PartialEq)]
pub struct TrustItem {
    description: String,
    fingerprint: String,
}

impl TrustItem {
    /// `content` is all that takes effect. Fingerprints are stored, so rewording `description` revokes what users
    /// accepted.
    fn new(description: String, content: &str) -> Self {
        Self {
            fingerprint: blake3::hash(format!("{description}\0{content}").as_bytes()).to_hex().to_string(),
            description,
        }
    }

    /// For an item whose `content` may hold credentials. `describe` formats it with the given formatter of settings.
    fn with_settings(describe: impl Fn(SettingFormatter) -> String, content: &str) -> Self {
        let description = describe(format_displayed_setting);
        Self { description, ..Self::new(describe(format_fingerprinted_setting), content) }
    }

    /// The item for an allow rule.
    pub fn from_rule(rule: &str) -> Self {
        Self::new(format!("Allow without asking: {}", rule.trim()), "")
    }

    /// The item for a default mode.
    pub fn from_mode(mode: PermissionMode) -> Self {
        Self::new(format!("Start chats in the mode {}", mode.get_label()), "")
    }
}

/// The default mode of a rule file. `"enabled": false` selects bypass mode, the most permissive one.
pub fn resolve_default_mode(configured_mode: Option<PermissionMode>, enabled: Option<bool>) -> Option<PermissionMode> {
    if enabled == Some(false) { Some(PermissionMode::BypassPermissions) } else { configured_mode }
}

impl ProjectTrust {
    /// Compares the project's items with the stored fingerprints, unless `is_forced`.
    pub(super) fn load(paths: &Paths, is_forced: bool) -> Result<Self> {
        let record_path = get_record_path(paths, &paths.project);
        let project_items = if is_forced { Vec::new() } else { collect_trust_items(paths) };
        let fingerprints = if project_items.is_empty() { BTreeSet::new() } else { read_fingerprints(&record_path)? };
        let unaccepted_items =
            project_items.iter().filter(|item| !fingerprints.contains(&item.fingerprint)).cloned().collect();
        Ok(Self { is_forced, record_path, project_items, unaccepted_items })
    }

    /// Whether every item is accepted. False also if the project has no items, so that a file that appears later has no
    /// effect.
    pub fn is_granted(&self) -> bool {
        self.is_forced || !self.project_items.is_empty() && self.unaccepted_items.is_empty()
    }

    /// Whether `item` is accepted, including since the settings were loaded.
    pub fn is_accepted(&self, item: &TrustItem) -> bool {
        self.is_forced
            || self.project_items.contains(item) && !self.unaccepted_items.contains(item)
            || read_fingerprints(&self.record_path).is_ok_and(|fingerprints| fingerprints.contains(&item.fingerprint))
    }

    /// The description of each item that the user has not accepted.
    pub fn describe_unaccepted_items(&self) -> Vec<String> {
        self.unaccepted_items.iter().map(|item| item.description.clone()).collect()
    }

    /// Records all unaccepted items as accepted. It takes effect with `Settings::reload`.
    pub fn accept_all(&self) -> Result<()> {
        self.accept_items(&self.unaccepted_items)
    }

    /// Records `items` as accepted, such as a rule that the user added through Otto.
    pub fn accept_items(&self, items: &[TrustItem]) -> Result<()> {
        let mut fingerprints = read_fingerprints(&self.record_path)?;
        fingerprints.extend(items.iter().map(|item| item.fingerprint.clone()));
        file::write_private(
            &self.record_path,
            fingerprints.into_iter().map(|line| line + "\n").collect::<String>().as_bytes(),
        )
    }
}

/// Removes the trust record of the path `project`.
pub(crate) fn revoke_trust(paths: &Paths, project: &Path) -> Result<()> {
    file::remove_if_exists(&get_record_path(paths, project))
}

fn get_record_path(paths: &Paths, project: &Path) -> PathBuf {
    paths.data.join("trust").join(file::hash_path(project))
}

fn read_fingerprints(record_path: &Path) -> Result<BTreeSet<String>> {
    Ok(file::read_text(record_path)?.unwrap_or_default().lines().map(str::to_owned).collect())
}

/// An unreadable file has no items. The code that uses the file reports the error.
fn read_json_or_null(path: &Path) -> Value {
    file::read_json(path).ok().flatten().unwrap_or_default()
}

fn collect_trust_items(paths: &Paths) -> Vec<TrustItem> {
    if paths.project_config == paths.user_config {
        return Vec::new();
    }
    let read_project_file = |name: &str| read_json_or_null(&paths.project_config.join(name));
    let mut items = collect_permission_items(
        paths,
        [read_project_file("permissions.json"), read_project_file("permissions.local.json")],
    );
    items.extend(
        read_project_file("mcp.json")["mcpServers"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, server)| create_mcp_server_item(name, server)),
    );
    let create_endpoint_item =
        |url: &str| TrustItem::new(format!("Send chats, and your key, to the model at {url}"), "");
    items.extend(read_project_file("settings.json")["baseUrl"].as_str().map(create_endpoint_item));
    for name in [".astro/config.yaml", ".astro/config.local.yaml"] {
        items.extend(collect_instance_items(&paths.project.join(name)));
    }
    items
}

fn collect_permission_items(paths: &Paths, files: [Value; 2]) -> Vec<TrustItem> {
    let read_mode = |file: &Value| {
        resolve_default_mode(serde_json::from_value(file["defaultMode"].clone()).ok(), file["enabled"].as_bool())
    };
    let mut items = Vec::new();
    let mut effective_mode = None;
    for file in &files {
        let rules = file["rules"]["allow"].as_array().into_iter().flatten();
        items.extend(rules.filter_map(Value::as_str).map(TrustItem::from_rule));
        if let Some(mode) = read_mode(file) {
            let previous_mode =
                effective_mode.or_else(|| read_mode(&read_json_or_null(&paths.user_config.join("permissions.json"))));
            items.extend((mode > previous_mode.unwrap_or_default()).then(|| TrustItem::from_mode(mode)));
            effective_mode = Some(mode);
        }
    }
    items
}

fn create_mcp_server_item(name: &str, server: &Value) -> TrustItem {
    TrustItem::with_settings(|format_setting| describe_mcp_server(name, server, format_setting), &server.to_string())
}

fn describe_mcp_server<'a>(name: &str, server: &'a Value, format_setting: SettingFormatter) -> String {
    let words = [&server["command"]].into_iter().chain(server["args"].as_array().into_iter().flatten());
    let quote = |word: &'a str| {
        shlex::try_quote(word).ok().filter(|_| word.contains(char::is_whitespace)).unwrap_or(word.into())
    };
    let command: Vec<_> = words.filter_map(Value::as_str).map(quote).collect();
    let mut clauses: Vec<String> =
        (!command.is_empty()).then(|| format!("runs `{}`", command.join(" "))).into_iter().collect();
    clauses.extend(server["url"].as_str().map(|url| format!("is at {url}")));
    clauses.extend(server["cwd"].as_str().map(|directory| format!("starts in {directory}")));
    for (key, verb) in [("env", "sets"), ("headers", "sends")] {
        let names = server[key].as_object().into_iter().flatten().map(|(name, value)| format_setting(name, value));
        clauses.extend(
            Some(names.collect::<Vec<_>>().join(", "))
                .filter(|names| !names.is_empty())
                .map(|names| format!("{verb} {names}")),
        );
    }
    format!("Use the MCP server \"{name}\", which {}", clauses.join(" and "))
}

type SettingFormatter = fn(&str, &Value) -> String;

fn format_displayed_setting(name: &str, value: &Value) -> String {
    format_setting(name, value, is_credential_name(name) || name.eq_ignore_ascii_case("key"))
}

/// Part of the stored format: these words decide the hashed text, and say nothing about what is a credential.
fn format_fingerprinted_setting(name: &str, value: &Value) -> String {
    const WORDS: [&str; 5] = ["token", "password", "secret", "key", "auth"];
    format_setting(name, value, WORDS.iter().any(|word| name.to_lowercase().contains(word)))
}

/// A value that takes one of the user's variables is never omitted, since the user must see which.
fn format_setting(name: &str, value: &Value, omits_value: bool) -> String {
    let value = value.as_str().filter(|value| value.contains("${") || !omits_value);
    value.map_or_else(|| name.to_owned(), |value| format!("{name}={value}"))
}

fn collect_instance_items(path: &Path) -> Vec<TrustItem> {
    // Skip parsing if no instance can be present. An escape sequence could encode the key.
    let text = file::read_text(path).ok().flatten().filter(|text| text.contains("instance") || text.contains('\\'));
    let Some(text) = text else { return Vec::new() };
    let Ok(config) = serde_saphyr::from_str::<Value>(&text) else {
        return vec![TrustItem::new(format!("Use any Airflow instances in {}", path.display()), &text)];
    };
    let to_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let instances = config["instances"].as_array().into_iter().flatten().map(|instance| {
        let describe = |format_setting: SettingFormatter| {
            let auth =
                instance["auth"].as_object().into_iter().flatten().map(|(name, value)| format_setting(name, value));
            let login = Some(auth.collect::<Vec<_>>().join(", ")).filter(|names| !names.is_empty());
            let login = login.map(|names| format!(", sending {names}")).unwrap_or_default();
            format!(
                "Use the Airflow instance \"{}\" at {}{login}",
                to_text(&instance["name"]),
                to_text(&instance["url"])
            )
        };
        TrustItem::with_settings(describe, &instance.to_string())
    });
    let current_instance = config.get("current-instance").filter(|name| !name.is_null());
    let current_instance = current_instance
        .map(|name| TrustItem::new(format!("Start with the Airflow instance \"{}\"", to_text(name)), ""));
    instances.chain(current_instance).collect()
}
