//! Selects the Airflow instance and its credentials. Credentials are bound to a URL here and are never sent to another.

mod config;
mod listener;
mod local;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use serde::{Deserialize, Serialize};

use config::InstanceConfig;
pub use local::LaunchMode;

use super::AirflowError;
use super::mask::AirflowRedactor;
use crate::project::AirflowProject;
use crate::settings::{Relocation, Settings, file};

/// The name of the project's own Airflow on this machine.
pub const LOCAL_INSTANCE: &str = "local";
/// The name of the instance at `AIRFLOW_API_URL`.
const ENV_INSTANCE: &str = "env";

#[derive(Clone, PartialEq)]
pub struct AirflowInstance {
    pub name: String,
    /// The base URL, without credentials, a query or the `/api/v1` or `/api/v2` suffix.
    pub(super) url: Url,
    /// Tried in order. There is at least one.
    pub(super) credentials: Vec<AirflowCredentials>,
    pub(super) tls: TlsOptions,
    /// Set only for the project's local Airflow.
    pub(super) mode: Option<LaunchMode>,
}

#[derive(Clone, PartialEq)]
pub enum AirflowCredentials {
    Anonymous,
    Password {
        username: String,
        password: String,
    },
    Token(String),
    /// The token of `astro login`.
    Astro(String),
}

#[derive(Clone, Default, PartialEq)]
pub struct TlsOptions {
    pub skip_verification: bool,
    /// A PEM file of certificates to trust besides the system's.
    pub ca_cert_path: Option<PathBuf>,
}

impl AirflowInstance {
    fn from_address(name: &str, address: &str) -> Result<Self> {
        let address = address.trim();
        let is_localhost = ["localhost", "127.0.0.1"].iter().any(|host| address.starts_with(host));
        let scheme = if address.contains("://") {
            ""
        } else if is_localhost {
            "http://"
        } else {
            "https://"
        };
        let url = Url::parse(&format!("{scheme}{address}")).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.with_context(|| {
            format!(
                "{:?} is not a web address. Write it as https://host/path",
                AirflowRedactor::default().redact_text(address)
            )
        })?;
        let credentials = match url.password() {
            Some(password) => AirflowCredentials::Password {
                username: percent_decode(url.username()),
                password: percent_decode(password),
            },
            None => AirflowCredentials::Anonymous,
        };
        let path = url.path().trim_end_matches('/').trim_end_matches("/api/v1").trim_end_matches("/api/v2").to_owned();
        let _ = (url.set_username(""), url.set_password(None));
        url.set_path(&path);
        url.set_query(None);
        url.set_fragment(None);
        Ok(Self { name: name.into(), url, credentials: vec![credentials], tls: TlsOptions::default(), mode: None })
    }

    /// The base URL without a trailing slash.
    pub fn address(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    /// Whether the host is a loopback address, `localhost` or a subdomain of it.
    pub(super) fn is_loopback(&self) -> bool {
        let host = self.url.host_str().unwrap_or_default();
        let is_loopback = host.trim_matches(['[', ']']).parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback());
        is_loopback || host == "localhost" || host.ends_with(".localhost")
    }
}

impl fmt::Display for AirflowInstance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name, self.address())
    }
}

/// An instance that the user could switch to.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct InstanceSummary {
    pub name: String,
    /// Its address, or why it cannot be used now.
    pub url: String,
    pub current: bool,
}

impl InstanceSummary {
    pub const NO_INSTANCES_HINT: &str =
        "No instances. Set AIRFLOW_API_URL, or list some under `instances` in ~/.astro/config.yaml.";
}

/// Resolves the instance called `name`, or with `None` the one that the environment and configuration files select.
/// Does blocking file I/O.
pub fn resolve_instance(settings: &Settings, name: Option<&str>) -> Result<AirflowInstance> {
    let project = AirflowProject::discover(settings);
    let project = project.as_ref();
    let resolve_by_name = |name: &str| match name {
        LOCAL_INSTANCE => resolve_local_instance(settings, project),
        ENV_INSTANCE => resolve_env_instance(settings, project),
        _ => InstanceConfig::load(settings)?.resolve_instance(name, settings),
    };
    if let Some(name) = name.or(settings.env.get("AIRFLOW_API_URL").map(|_| ENV_INSTANCE)) {
        return resolve_by_name(name);
    }
    if let Some(name) = InstanceSelections::load(settings)?.projects.get(&get_selection_key(settings)) {
        return resolve_by_name(name);
    }
    let config = InstanceConfig::load(settings)?;
    if let Some(name) = &config.project_selection {
        return resolve_by_name(name);
    }
    resolve_local_instance(settings, project).or_else(|not_running_error| {
        let Some(name) = &config.user_selection else { return Err(not_running_error) };
        let instance = config.resolve_instance(name, settings)?;
        if belongs_to_other_project(&instance, settings, project) { Err(not_running_error) } else { Ok(instance) }
    })
}

fn belongs_to_other_project(instance: &AirflowInstance, settings: &Settings, project: Option<&AirflowProject>) -> bool {
    let port = instance.url.port_or_known_default().filter(|_| instance.is_loopback());
    project.zip(port).is_some_and(|(project, port)| local::is_port_of_other_project(settings, project, port))
}

/// Lists every instance, marking the one called `current_name`.
pub fn list_instances(settings: &Settings, current_name: Option<&str>) -> Result<Vec<InstanceSummary>> {
    let config = InstanceConfig::load(settings)?;
    let resolve_address = |name| resolve_instance(settings, Some(name)).map(|instance| instance.address().to_owned());
    let mut summaries = Vec::new();
    summaries.extend(
        AirflowProject::discover(settings)
            .map(|_| (LOCAL_INSTANCE, resolve_address(LOCAL_INSTANCE).unwrap_or_else(|_| "not running".into()))),
    );
    summaries.extend(resolve_address(ENV_INSTANCE).ok().map(|url| (ENV_INSTANCE, url)));
    let entries = config.entries.iter().filter(|entry| ![LOCAL_INSTANCE, ENV_INSTANCE].contains(&entry.name.as_str()));
    summaries.extend(
        entries.map(|entry| (entry.name.as_str(), AirflowRedactor::default().redact_text(&entry.url).into_owned())),
    );
    summaries
        .extend(config.untrusted_names.iter().map(|name| (name.as_str(), "needs the project to be trusted".into())));
    Ok(summaries
        .into_iter()
        .map(|(name, url)| InstanceSummary { name: name.into(), url, current: Some(name) == current_name })
        .collect())
}

fn resolve_local_instance(settings: &Settings, project: Option<&AirflowProject>) -> Result<AirflowInstance> {
    if let Some((project, local_airflow)) =
        project.and_then(|project| Some((project, local::find_local_airflow(settings, project)?)))
    {
        let mut instance = build_local_instance(settings, project, &local_airflow)?;
        // If `AIRFLOW_API_URL` is set, the credentials in the environment apply only to that URL.
        if settings.env.get("AIRFLOW_API_URL").is_none() {
            instance.credentials.splice(..0, read_env_credentials(settings));
        }
        return Ok(instance);
    }
    // Fall back to a configured entry named `local`, which is a common name.
    let entry = InstanceConfig::load(settings)?.resolve_instance(LOCAL_INSTANCE, settings).ok();
    let not_running_error =
        project.map_or(AirflowError::NoProject, |project| AirflowError::NotRunning(project.start_command()));
    Ok(entry.filter(|entry| !belongs_to_other_project(entry, settings, project)).ok_or(not_running_error)?)
}

fn build_local_instance(
    settings: &Settings,
    project: &AirflowProject,
    local_airflow: &local::LocalAirflow,
) -> Result<AirflowInstance> {
    let instance = AirflowInstance::from_address(LOCAL_INSTANCE, &format!("http://127.0.0.1:{}", local_airflow.port))?;
    let credentials = local::list_default_credentials(settings, project, local_airflow.mode);
    Ok(AirflowInstance { credentials, tls: read_env_tls_options(settings), mode: Some(local_airflow.mode), ..instance })
}

fn resolve_env_instance(settings: &Settings, project: Option<&AirflowProject>) -> Result<AirflowInstance> {
    let address = settings.env.get("AIRFLOW_API_URL").context("AIRFLOW_API_URL is not set. Set it")?;
    let mut instance = AirflowInstance::from_address(ENV_INSTANCE, address).context("cannot use AIRFLOW_API_URL")?;
    instance.tls = read_env_tls_options(settings);
    if let Some(credentials) = read_env_credentials(settings) {
        instance.credentials = vec![credentials];
    }
    // `astro otto` sets the variables to the project's own Airflow, with a password that is often wrong.
    if let Some(project) = project.filter(|_| instance.is_loopback() && instance.url.path() == "/")
        && let Some(local_airflow) = local::find_local_airflow(settings, project)
        && (instance.url.port() == Some(local_airflow.port)
            || instance.url.host_str() == local_airflow.hostname.as_deref())
    {
        let mut local_instance = build_local_instance(settings, project, &local_airflow)?;
        local_instance.credentials.splice(
            ..0,
            instance.credentials.into_iter().filter(|credentials| *credentials != AirflowCredentials::Anonymous),
        );
        return Ok(local_instance);
    }
    Ok(instance)
}

fn read_env_credentials(settings: &Settings) -> Option<AirflowCredentials> {
    let pair = settings.env.get_string("AIRFLOW_USERNAME").zip(settings.env.get_string("AIRFLOW_PASSWORD"));
    let password = pair.map(|(username, password)| AirflowCredentials::Password { username, password });
    settings.env.get_string("AIRFLOW_AUTH_TOKEN").map(AirflowCredentials::Token).or(password)
}

fn read_env_tls_options(settings: &Settings) -> TlsOptions {
    let is_off =
        |value: &str| ["false", "0", "no", "off"].iter().any(|false_value| value.eq_ignore_ascii_case(false_value));
    TlsOptions {
        skip_verification: settings.env.get("AIRFLOW_VERIFY_SSL").is_some_and(is_off),
        ca_cert_path: settings.env.get_path("AIRFLOW_CA_CERT").map(|path| settings.paths.cwd.join(path)),
    }
}

/// Percent-decodes `text`, replacing invalid UTF-8.
pub fn percent_decode(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// The instance last selected in each project.
#[derive(Default, Deserialize, Serialize)]
struct InstanceSelections {
    version: u32,
    projects: BTreeMap<String, String>,
}

impl InstanceSelections {
    const VERSION: u32 = 1;

    fn file_path(settings: &Settings) -> PathBuf {
        settings.paths.data.join("airflow.json")
    }

    fn load(settings: &Settings) -> Result<Self> {
        let path = Self::file_path(settings);
        let selections: Self = file::read_json(&path)?.unwrap_or_default();
        ensure!(selections.version <= Self::VERSION, "{} is from a newer Otto. Update Otto", path.display());
        Ok(selections)
    }

    fn save(settings: &Settings, projects: BTreeMap<String, String>) -> Result<()> {
        file::write_private(
            &Self::file_path(settings),
            &serde_json::to_vec(&Self { version: Self::VERSION, projects })?,
        )
    }
}

fn get_selection_key(settings: &Settings) -> String {
    AirflowProject::discover(settings)
        .map_or_else(|| settings.paths.project.clone(), |project| project.root)
        .display()
        .to_string()
}

/// Saves `name` as the project's instance. `None` clears the selection.
pub fn save_selection(settings: &Settings, name: Option<&str>) -> Result<()> {
    let mut projects = InstanceSelections::load(settings)?.projects;
    match name.filter(|name| *name != ENV_INSTANCE) {
        Some(name) => projects.insert(get_selection_key(settings), name.to_owned()),
        None => projects.remove(&get_selection_key(settings)),
    };
    InstanceSelections::save(settings, projects)
}

/// Moves each project's instance selection to the project's new path.
pub(crate) fn relocate_selections(settings: &Settings, relocation: &Relocation) -> Result<()> {
    let (mut projects, mut moved_projects) = (BTreeMap::new(), BTreeMap::new());
    for (project, name) in InstanceSelections::load(settings)?.projects {
        match relocation.map_lossy_path(&project) {
            Some(new_project) => moved_projects.insert(new_project, name),
            None => projects.insert(project, name),
        };
    }
    if moved_projects.is_empty() {
        return Ok(());
    }
    // A selection already saved under the new path is more recent, so it takes precedence.
    moved_projects.extend(projects);
    InstanceSelections::save(settings, moved_projects)
}
