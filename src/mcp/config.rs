//! Parses `mcp.json`: the configured servers and their transports.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::catalogue;
use crate::process;
use crate::settings::{ChatFlags, Environment, Settings, file, matches_tool_pattern};

const DEFAULT_CALL_TIMEOUT: Duration = Duration::from_secs(300);

pub struct McpServerConfig {
    pub name: String,
    /// The display path of the file that defines it.
    pub source: String,
    pub plan: ConnectionPlan,
}

pub enum ConnectionPlan {
    Connect(McpEndpoint),
    Disabled,
    /// The flags allow none of its tools.
    Excluded,
    Untrusted,
    Invalid(String),
}

pub struct McpEndpoint {
    pub transport: McpTransport,
    pub call_timeout: Duration,
}

pub enum McpTransport {
    Stdio { command: PathBuf, args: Vec<String>, env: BTreeMap<String, String>, cwd: PathBuf },
    Http { url: Url, headers: BTreeMap<String, String> },
}

#[derive(Deserialize)]
struct McpConfigFile {
    /// No other spelling, since the trust prompt shows only this one.
    #[serde(rename = "mcpServers")]
    servers: Option<Map<String, Value>>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct McpServerEntry {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    args: Option<Vec<Value>>,
    env: Option<BTreeMap<String, Value>>,
    cwd: Option<String>,
    url: Option<String>,
    headers: Option<BTreeMap<String, Value>>,
    disabled: Option<bool>,
    enabled: Option<bool>,
    /// Seconds.
    timeout: Option<Value>,
}

/// Loads the server configurations, sorted by name. `--mcp-config` overrides the project's file, which overrides the
/// user's. A file that cannot be parsed is an error; an invalid entry fails only its own server.
pub fn load_configs(settings: &Settings) -> Result<Vec<McpServerConfig>> {
    let paths = &settings.paths;
    let (user_path, project_path) = (paths.user_config.join("mcp.json"), paths.project_config.join("mcp.json"));
    let mut configs = BTreeMap::new();
    let mut add_entries = |path: &Path, entries: Map<String, Value>, plan: &dyn Fn(Value) -> ConnectionPlan| {
        for (name, entry) in entries {
            let plan = if is_server_allowed(&name, &settings.flags) { plan(entry) } else { ConnectionPlan::Excluded };
            configs.insert(name.clone(), McpServerConfig { name, source: paths.display_path(path), plan });
        }
    };
    let parse_trusted_entry =
        |entry| parse_plan(entry, settings).unwrap_or_else(|error| ConnectionPlan::Invalid(format!("{error:#}")));
    if !settings.trust.is_granted() {
        // Added first, so that an untrusted entry cannot shadow one of the user's.
        add_entries(&project_path, read_entries(&project_path).unwrap_or_default(), &|_| ConnectionPlan::Untrusted);
    }
    add_entries(&user_path, read_entries(&user_path)?, &parse_trusted_entry);
    if settings.trust.is_granted() {
        add_entries(&project_path, read_entries(&project_path)?, &parse_trusted_entry);
    }
    if let Some(flag_path) = &settings.flags.mcp_config {
        let path = paths.cwd.join(flag_path);
        ensure!(path.exists(), "--mcp-config names {}, which does not exist", flag_path.display());
        add_entries(&path, read_entries(&path)?, &parse_trusted_entry);
    }
    Ok(configs.into_values().collect())
}

fn is_server_allowed(server: &str, flags: &ChatFlags) -> bool {
    let prefix = catalogue::build_tool_prefix(server);
    let matches_server_tool = |pattern: &String| matches_tool_pattern(&format!("{prefix}*"), pattern.trim());
    flags.allows_tool(&prefix) || flags.allowed_tools.iter().flatten().any(matches_server_tool)
}

fn read_entries(path: &Path) -> Result<Map<String, Value>> {
    let Some(McpConfigFile { servers, rest }) = file::read_json(path)? else { return Ok(Map::new()) };
    let is_misplaced = servers.is_none() && rest.values().any(Value::is_object);
    ensure!(!is_misplaced, "{}: put the servers under the key \"mcpServers\"", path.display());
    Ok(servers.unwrap_or_default())
}

fn parse_plan(entry: Value, settings: &Settings) -> Result<ConnectionPlan> {
    let entry: McpServerEntry = serde_json::from_value(entry).context("its settings are invalid")?;
    if entry.disabled == Some(true) || entry.enabled == Some(false) {
        return Ok(ConnectionPlan::Disabled);
    }
    let timeout = entry.timeout.as_ref().map_or(Some(DEFAULT_CALL_TIMEOUT), parse_seconds);
    let call_timeout = timeout.context("`timeout` must be a number of seconds")?;
    Ok(ConnectionPlan::Connect(McpEndpoint { transport: parse_transport(entry, settings)?, call_timeout }))
}

fn parse_seconds(value: &Value) -> Option<Duration> {
    let seconds = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
    Duration::try_from_secs_f64(seconds).ok().filter(|timeout| !timeout.is_zero())
}

fn parse_transport(entry: McpServerEntry, settings: &Settings) -> Result<McpTransport> {
    let inherited_env = process::get_inherited_variables(&settings.env).into_iter().collect();
    let expand_text = |text: &str| expand_variables(text, &settings.env, &inherited_env);
    // Accept numbers and booleans as well as strings.
    let expand_value = |value: Value| value.as_str().map_or_else(|| Ok(value.to_string()), expand_text);
    let expand_map = |map: Option<BTreeMap<String, Value>>| {
        map.into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null())
            .map(|(name, value)| Ok((name, expand_value(value)?)))
            .collect::<Result<_>>()
    };
    ensure!(
        !entry.kind.is_some_and(|kind| kind.eq_ignore_ascii_case("sse")),
        "the retired SSE transport is not supported. Give the server's streamable HTTP address, which often ends in /mcp"
    );
    match (entry.command, entry.url) {
        (Some(command), None) => {
            let (command, paths) = (expand_text(command.trim())?, &settings.paths);
            Ok(McpTransport::Stdio {
                command: if command.contains('/') { paths.to_absolute(command) } else { command.into() },
                args: entry.args.into_iter().flatten().map(expand_value).collect::<Result<_>>()?,
                env: expand_map(entry.env)?,
                cwd: paths.to_absolute(expand_text(&entry.cwd.unwrap_or_default())?),
            })
        }
        (None, Some(url)) => {
            let url = Url::parse(&expand_text(&url)?).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
            let url = url.context("`url` must start with http:// or https://")?;
            Ok(McpTransport::Http { url, headers: expand_map(entry.headers)? })
        }
        _ => bail!("it needs either `command` or `url`"),
    }
}

/// Replaces each `${NAME}` or `${NAME:-DEFAULT}`. `inherited_env` is the subset of `env` that a server may receive.
fn expand_variables(text: &str, env: &Environment, inherited_env: &Environment) -> Result<String> {
    let Some((prefix, rest)) = text.split_once("${") else { return Ok(text.to_owned()) };
    let Some((reference, suffix)) = rest.split_once('}') else { return Ok(text.to_owned()) };
    let (name, default) = reference.split_once(":-").map_or((reference, None), |(name, default)| (name, Some(default)));
    ensure!(
        env.get(name) == inherited_env.get(name),
        "{name} holds a model provider's key, which goes only to that provider. Give the server a key of its own, \
         in another variable"
    );
    let value = env.get(name).or(default).with_context(|| format!("it needs the variable {name}, which is not set"))?;
    Ok(format!("{prefix}{value}{}", expand_variables(suffix, env, inherited_env)?))
}
