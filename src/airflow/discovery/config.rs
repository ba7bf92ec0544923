//! The instances in `af`'s configuration files.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;

use super::{AirflowCredentials, AirflowInstance, TlsOptions};
use crate::process;
use crate::settings::Settings;
use crate::settings::file::read_yaml;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct AfConfigFile {
    instances: Option<Vec<InstanceEntry>>,
    current_instance: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct InstanceEntry {
    pub name: String,
    pub url: String,
    auth: Option<AuthConfig>,
    #[serde(alias = "verify_ssl")]
    verify_ssl: Option<bool>,
    #[serde(alias = "ca_cert")]
    ca_cert: Option<String>,
}

#[derive(Deserialize)]
struct AuthConfig {
    kind: Option<String>,
    username: Option<String>,
    password: Option<String>,
    token: Option<String>,
    context: Option<String>,
}

#[derive(Default)]
pub struct InstanceConfig {
    /// Project entries come first and shadow user entries of the same name.
    pub entries: Vec<InstanceEntry>,
    /// The names of instances that an untrusted project defines.
    pub untrusted_names: Vec<String>,
    /// `current-instance`, in a file of the project or the one that `AF_CONFIG` names.
    pub project_selection: Option<String>,
    /// `current-instance` in the user's global file.
    pub user_selection: Option<String>,
}

impl InstanceConfig {
    /// Loads the file that `AF_CONFIG` names, or else merges the project's and the user's files.
    pub fn load(settings: &Settings) -> Result<Self> {
        let paths = &settings.paths;
        let mut config = Self::default();
        // `astro otto` points AF_CONFIG at the null device whenever local Airflow is down, which hides a team's instances.
        let is_from_launcher =
            |path: &PathBuf| path == Path::new("/dev/null") && settings.env.is_enabled("ASTRONOMER_NO_BROWSER");
        if let Some(path) = settings.env.get_path("AF_CONFIG").filter(|path| !is_from_launcher(path)) {
            if path.is_file() {
                config.project_selection = config.merge_file(read_yaml(&path)?);
            }
            return Ok(config);
        }
        for name in ["config.local.yaml", "config.yaml"].iter().filter(|_| paths.has_project) {
            let file: AfConfigFile = read_yaml(&paths.project.join(".astro").join(name))?;
            if file.instances.is_none() && file.current_instance.is_none() {
                continue;
            }
            // Re-evaluate trust, since the files may have changed while the chat was open.
            if settings.reload()?.trust.is_granted() {
                let selection = config.merge_file(file);
                config.project_selection = config.project_selection.or(selection);
            } else {
                config.untrusted_names.extend(file.instances.into_iter().flatten().map(|entry| entry.name));
            }
        }
        for path in [paths.astro_home.join("config.yaml"), paths.home.join(".af/config.yaml")] {
            let selection = config.merge_file(read_yaml(&path)?);
            config.user_selection = config.user_selection.or(selection);
        }
        Ok(config)
    }

    /// Adds the entries of `file` whose names are new, and returns its `current-instance`.
    fn merge_file(&mut self, file: AfConfigFile) -> Option<String> {
        for entry in file.instances.into_iter().flatten() {
            if self.entries.iter().all(|existing_entry| existing_entry.name != entry.name) {
                self.entries.push(entry);
            }
        }
        file.current_instance
    }

    /// Resolves the entry called `name`. Fails if it is unknown or comes from an untrusted project.
    pub fn resolve_instance(&self, name: &str, settings: &Settings) -> Result<AirflowInstance> {
        let Some(entry) = self.entries.iter().find(|entry| entry.name == name) else {
            ensure!(
                !self.untrusted_names.iter().any(|untrusted_name| untrusted_name == name),
                "the instance {name:?} comes from this project, which you have not trusted. Open `otto` here to \
                 accept it, or pass --trust-project"
            );
            bail!("there is no Airflow instance called {name:?}. `af instance list` names them");
        };
        entry.to_instance(settings).with_context(|| format!("cannot use the instance {name:?}"))
    }
}

impl InstanceEntry {
    fn to_instance(&self, settings: &Settings) -> Result<AirflowInstance> {
        let expand = |text: &String| expand_variables(text, settings);
        let mut instance = AirflowInstance::from_address(&self.name, &expand(&self.url)?)?;
        instance.tls = TlsOptions {
            skip_verification: self.verify_ssl == Some(false),
            ca_cert_path: self.ca_cert.as_ref().map(expand).transpose()?.map(|path| settings.paths.to_absolute(path)),
        };
        let credentials = match &self.auth {
            None => return Ok(instance),
            Some(AuthConfig { token: Some(token), .. }) => AirflowCredentials::Token(expand(token)?),
            Some(AuthConfig { username: Some(username), password: Some(password), .. }) => {
                AirflowCredentials::Password { username: expand(username)?, password: expand(password)? }
            }
            Some(AuthConfig { kind, context, .. }) if kind.as_deref() == Some("astro_pat") || context.is_some() => {
                load_astro_credentials(context.as_deref(), &instance.url, settings)?
            }
            Some(_) => bail!("its `auth` needs a token, a username and password, or `kind: astro_pat`"),
        };
        instance.credentials = vec![credentials];
        Ok(instance)
    }
}

/// Loads the token of `astro login`. It grants access to every Deployment of an organization, so `url` must be an Astro
/// host.
fn load_astro_credentials(context: Option<&str>, url: &Url, settings: &Settings) -> Result<AirflowCredentials> {
    let config: Value = read_yaml(&settings.paths.astro_home.join("config.yaml"))?;
    let domain = context.or(config["context"].as_str()).unwrap_or("astronomer.io");
    let stored_token = config["contexts"][domain.replace('.', "_")]["token"].as_str();
    let is_known_domain = stored_token.is_some() || domain == "astronomer.io";
    let is_subdomain_of = |domain: &str| url.host_str().is_some_and(|host| host.ends_with(&format!(".{domain}")));
    let deployment_domain = domain.strip_suffix(".io").map(|name| format!("{name}.run"));
    ensure!(
        is_known_domain
            && url.scheme() == "https"
            && (is_subdomain_of(domain) || deployment_domain.is_some_and(|domain| is_subdomain_of(&domain))),
        "your login for {domain} is not for {url}. Give the instance a token of its own"
    );
    let token =
        settings.env.get("ASTRO_API_TOKEN").or(stored_token).map(|token| token.trim_start_matches("Bearer ").trim());
    let token = token.filter(|token| !token.is_empty()).context("you are not logged in to Astro. Run `astro login`")?;
    Ok(AirflowCredentials::Astro(token.to_owned()))
}

/// Replaces each `${NAME}` with that variable.
fn expand_variables(text: &str, settings: &Settings) -> Result<String> {
    let Some((prefix, (name, suffix))) =
        text.split_once("${").and_then(|(prefix, rest)| Some((prefix, rest.split_once('}')?)))
    else {
        return Ok(text.to_owned());
    };
    let value = settings.env.get(name).with_context(|| format!("it needs the variable {name}. Set it"))?;
    let is_inherited =
        process::get_inherited_variables(&settings.env).iter().any(|(inherited_name, _)| inherited_name == name);
    ensure!(is_inherited, "{name} holds a model provider's key, which is never sent to Airflow. Use another variable");
    Ok(format!("{prefix}{value}{}", expand_variables(suffix, settings)?))
}
