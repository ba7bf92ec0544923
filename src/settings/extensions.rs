//! Resolves which optional features are enabled.

use anyhow::{Result, bail};
use serde_json::{Map, Value};

use super::{ChatFlags, Environment, Paths, file};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extension {
    AskUser,
    DagValidation,
    Memory,
    Skills,
    Subagent,
}

const EXTENSION_NAMES: [(Extension, &str); 5] = [
    (Extension::AskUser, "ask-user"),
    (Extension::DagValidation, "dag-validation"),
    (Extension::Memory, "memory"),
    (Extension::Skills, "skills"),
    (Extension::Subagent, "subagent"),
];

/// Names that scripts for Astronomer's Otto pass. They are accepted and ignored.
const IGNORED_NAMES: [&str; 3] = ["spinner-verbs", "commit-attribution", "tasks"];

/// The first layer that names an extension applies, and within a layer disabling takes precedence.
pub(super) fn get_enabled_extensions(flags: &ChatFlags, env: &Environment, paths: &Paths) -> Result<Vec<Extension>> {
    let known_names = EXTENSION_NAMES.map(|(_, name)| name);
    let is_unknown = |name: &&String| {
        !known_names.iter().chain(&IGNORED_NAMES).any(|known_name| known_name.eq_ignore_ascii_case(name))
    };
    if let Some(name) = flags.extension.iter().chain(&flags.no_extension).find(is_unknown) {
        bail!("there is no extension called {name:?}. Use one of: {}", known_names.join(", "));
    }
    let read_names = |variable| env.get(variable).unwrap_or_default().split(',').map(|name| name.trim().to_owned());
    let mut overrides: Vec<(String, bool)> = Vec::new();
    overrides.extend(flags.no_extension.iter().map(|name| (name.clone(), false)));
    overrides.extend(flags.extension.iter().map(|name| (name.clone(), true)));
    overrides.extend(read_names("OTTO_DISABLED_EXTENSIONS").map(|name| (name, false)));
    overrides.extend(read_names("OTTO_EXTENSIONS").map(|name| (name, true)));
    for directory in [&paths.project_config, &paths.user_config] {
        let path = directory.join("extensions.json");
        for (name, entry) in file::read_json::<Map<String, Value>>(&path)?.unwrap_or_default() {
            match entry.get("enabled").unwrap_or(&entry) {
                Value::Bool(is_enabled) => overrides.push((name, *is_enabled)),
                Value::Object(_) => overrides.push((name, true)),
                _ if is_unknown(&&name) => {}
                invalid_value => bail!("{}: {name:?} is set to {invalid_value}. Write true or false", path.display()),
            }
        }
    }
    let is_extension_enabled = |name: &str| {
        overrides
            .iter()
            .find(|(override_name, _)| override_name.eq_ignore_ascii_case(name))
            .is_none_or(|(_, is_enabled)| *is_enabled)
    };
    Ok(EXTENSION_NAMES
        .into_iter()
        .filter(|(_, name)| is_extension_enabled(name))
        .map(|(extension, _)| extension)
        .collect())
}
