//! Builds the environment of a child process.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::platform::{IS_MACOS, real_path};
use crate::process::SandboxPolicy;
use crate::secrets::{PROVIDER_KEY_VARIABLES, sanitize_variable};
use crate::settings::Environment;

pub type ChildVariables = BTreeMap<OsString, OsString>;

/// A shorter key is a dummy value, such as the `ollama` that local servers accept, and may be another variable's value.
const MIN_API_KEY_LENGTH: usize = 16;

/// All of `env` except the providers' keys, under their own names or any other.
pub fn get_inherited_variables(env: &Environment) -> ChildVariables {
    let keys: Vec<&str> = PROVIDER_KEY_VARIABLES
        .iter()
        .filter_map(|name| env.get(name))
        .filter(|key| key.len() >= MIN_API_KEY_LENGTH)
        .collect();
    env.iter()
        .filter(|(name, _)| !PROVIDER_KEY_VARIABLES.iter().any(|key| name == key))
        .filter(|(_, value)| !keys.iter().any(|key| value.to_string_lossy().contains(key)))
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect()
}

/// For a non-interactive command: disables pagers, editors, password prompts and output buffering.
pub const NON_INTERACTIVE_VARIABLES: [(&str, &str); 15] = [
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("AWS_PAGER", ""),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    // Accepts git's own message for a merge or rebase; a bare `git commit` has none, and fails.
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    // Otherwise `git status` rewrites the index, and may collide with the user's own git.
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("PIP_NO_INPUT", "1"),
    ("PYTHONUNBUFFERED", "1"),
];

/// Whether the variable `name` would make bash run extra code, or parse a command differently from the analyzer.
pub fn alters_bash(name: &OsStr) -> bool {
    ["BASH_ENV", "BASHOPTS", "SHELLOPTS", "CDPATH", "GLOBIGNORE", "POSIXLY_CORRECT"]
        .iter()
        .any(|known_name| name == *known_name)
        || name.as_encoded_bytes().starts_with(b"BASH_FUNC_")
}

/// The variables for tools' caches and state, each with its subdirectory of the scratch directory.
const SCRATCH_DIRECTORIES: [(&str, &str); 10] = [
    ("XDG_STATE_HOME", "state"),
    ("XDG_CACHE_HOME", "cache"),
    ("UV_CACHE_DIR", "cache/uv"),
    ("PIP_CACHE_DIR", "cache/pip"),
    ("RUFF_CACHE_DIR", "cache/ruff"),
    ("MYPY_CACHE_DIR", "cache/mypy"),
    ("MPLCONFIGDIR", "cache/matplotlib"),
    ("HYPOTHESIS_STORAGE_DIRECTORY", "cache/hypothesis"),
    ("npm_config_cache", "cache/npm"),
    ("AIRFLOW_HOME", "airflow"),
];

/// Removes credentials from a confined program's `variables`, and redirects its temporary files and caches to the
/// scratch directory.
pub fn apply_sandbox_variables(variables: &mut ChildVariables, sandbox: &SandboxPolicy) {
    if !sandbox.is_confined {
        return;
    }
    variables.retain(|name, value| {
        let text = value.to_string_lossy();
        let Some(sanitized_value) = sanitize_variable(&name.to_string_lossy(), &text) else { return false };
        if sanitized_value != text {
            *value = sanitized_value.into();
        }
        true
    });
    let is_writable =
        |home: &OsString| sandbox.writable_paths.iter().any(|directory| Path::new(home).starts_with(directory));
    let writable_airflow_home = variables.remove(OsStr::new("AIRFLOW_HOME")).filter(is_writable);
    let pytest_options = variables.remove(OsStr::new("PYTEST_ADDOPTS")).unwrap_or_default();
    let pytest_cache = format!("cache_dir={}/cache/pytest", sandbox.scratch_directory.display());
    let pytest_cache = shlex::try_quote(&pytest_cache).unwrap_or_default();

    let mut set = |name: &str, value: &dyn AsRef<OsStr>| variables.insert(name.into(), value.as_ref().to_owned());
    for (name, directory) in SCRATCH_DIRECTORIES {
        set(name, &sandbox.scratch_directory.join(directory));
    }
    if let Some(home) = writable_airflow_home {
        set("AIRFLOW_HOME", &home);
        // The real one is hidden, and Airflow will not start unless it can write a new one.
        set("AIRFLOW_CONFIG", &sandbox.scratch_directory.join("airflow.cfg"));
    }
    for name in ["TMPDIR", "TMP", "TEMP"] {
        set(name, &sandbox.scratch_directory);
    }
    // The scratch directory and the project are separate mounts, between which hard links fail with a warning.
    set("UV_LINK_MODE", &"copy");
    if !sandbox.allows_network {
        // Otherwise uv revalidates cached index pages, and dbt waits for its telemetry to fail.
        set("UV_OFFLINE", &"1");
        set("DBT_SEND_ANONYMOUS_USAGE_STATS", &"false");
    }
    if let Some(profiles_file) = &sandbox.dbt_profiles_file {
        // Filling the relation cache is an optimization that needs a connection to the warehouse.
        set("DBT_POPULATE_CACHE", &"false");
        // Seatbelt cannot mount the copy over the original.
        if IS_MACOS
            && let Some((_, copy)) = sandbox.substitutes.iter().find(|(path, _)| *path == real_path(profiles_file))
            && let Some(directory) = copy.parent()
        {
            set("DBT_PROFILES_DIR", &directory);
        }
    }
    // Moving the bytecode cache instead would recompile every library in every chat.
    set("PYTHONDONTWRITEBYTECODE", &"1");
    set("PYTEST_ADDOPTS", &format!("-o {pytest_cache} {}", pytest_options.display()));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_value<'a>(variables: &'a ChildVariables, name: &str) -> Option<&'a str> {
        variables.get(OsStr::new(name))?.to_str()
    }

    #[test]
    fn a_provider_key_is_withheld_under_any_name() {
        let key = "sk-0123456789abcdef";
        let header = format!("Bearer {key}");
        let env = [("OPENAI_API_KEY", key), ("HEADER", &header), ("OTTO_API_KEY", "ollama"), ("USER", "ollama")];
        assert_eq!(Vec::from_iter(get_inherited_variables(&env.into_iter().collect()).into_keys()), ["USER"]);
    }

    #[test]
    fn sandbox_removes_credentials_from_urls() {
        let indexes = "https://me:p@ss@one.test/simple https://two.test/a@b";
        let mut variables =
            get_inherited_variables(&[("PIP_EXTRA_INDEX_URL", indexes), ("AIRFLOW_HOME", "/a")].into_iter().collect());
        apply_sandbox_variables(
            &mut variables,
            &SandboxPolicy { is_confined: true, scratch_directory: "/s".into(), ..SandboxPolicy::default() },
        );
        assert_eq!(get_value(&variables, "PIP_EXTRA_INDEX_URL"), Some("https://one.test/simple https://two.test/a@b"));
        assert_eq!(get_value(&variables, "AIRFLOW_HOME"), Some("/s/airflow"));
    }
}
