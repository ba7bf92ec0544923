//! Flags, variables and files, resolved once into plain values. Nothing else reads the environment.
//!
//! Precedence, from highest: flag, variable, the project's file, the user's file, the default.

mod environment;
mod extensions;
pub mod file;
mod flags;
mod paths;
mod redaction;
mod relocation;
mod scratch;
pub mod trust;
mod workspace_roots;
mod writable;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::Deserialize;

pub use environment::{Environment, is_executable};
pub use extensions::Extension;
pub use flags::{ChatFlags, Persona, matches_tool_pattern};
pub use paths::Paths;
pub use relocation::Relocation;
pub use workspace_roots::WorkspaceRoots;
pub use writable::WritableDirectories;

use crate::platform::real_path;
use crate::protocol::{AdjustableClock, PermissionMode, ReasoningEffort};

#[derive(Debug)]
pub struct Settings {
    pub flags: ChatFlags,
    pub env: Environment,
    pub paths: Paths,
    pub trust: trust::ProjectTrust,
    pub clock: AdjustableClock,
    /// From flags and variables. These override the last selection made in the project.
    pub overrides: ChatPreferences,
    /// From the settings files. The last selection made in the project overrides these.
    pub defaults: ChatPreferences,
    /// A model id for workers, in place of the chat's own.
    pub worker_model: Option<String>,
    /// Whether the chat view captures the mouse.
    pub captures_mouse: bool,
    /// No executable from these runs outside the sandbox without approval.
    pub writable_directories: WritableDirectories,
    extensions: Vec<Extension>,
}

#[derive(Clone, Debug, Default)]
pub struct ChatPreferences {
    pub provider: Option<String>,
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub reasoning: Option<ReasoningEffort>,
    pub mode: Option<PermissionMode>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SettingsFile {
    default_provider: Option<String>,
    default_model: Option<String>,
    default_thinking_level: Option<ReasoningEffort>,
    base_url: Option<String>,
    worker_model: Option<String>,
    mouse: Option<bool>,
}

impl Settings {
    /// Locates the project from `cwd`, and reads the settings files and the trust record.
    pub fn load(flags: ChatFlags, env: Environment, cwd: PathBuf) -> Result<Arc<Self>> {
        Self::load_with_directories(flags, env, cwd, WritableDirectories::default())
    }

    fn load_with_directories(
        flags: ChatFlags,
        env: Environment,
        cwd: PathBuf,
        writable_directories: WritableDirectories,
    ) -> Result<Arc<Self>> {
        let paths = Paths::discover(&env, cwd)?;
        let added_directories = flags.add_dir.iter().map(|directory| real_path(&paths.cwd.join(directory)));
        for directory in added_directories.chain(paths.has_project.then(|| paths.project.clone())) {
            writable_directories.insert(directory);
        }
        let is_trusted = flags.trust_project || env.is_enabled("OTTO_TRUST_PROJECT");
        let trust = trust::ProjectTrust::load(&paths, is_trusted)?;
        let read_settings = |directory: &PathBuf| file::read_json::<SettingsFile>(&directory.join("settings.json"));
        let user_settings = read_settings(&paths.user_config)?.unwrap_or_default();
        let mut project_settings = read_settings(&paths.project_config)?.unwrap_or_default();
        if !trust.is_granted() {
            project_settings.base_url = None;
        }
        let defaults = ChatPreferences {
            provider: project_settings.default_provider.or(user_settings.default_provider),
            model: project_settings.default_model.or(user_settings.default_model),
            base_url: project_settings.base_url.or(user_settings.base_url),
            reasoning: project_settings.default_thinking_level.or(user_settings.default_thinking_level),
            mode: None,
        };
        Ok(Arc::new(Self {
            overrides: read_overrides(&flags, &env)?,
            defaults,
            worker_model: env
                .get_string("OTTO_WORKER_MODEL")
                .or(project_settings.worker_model)
                .or(user_settings.worker_model),
            captures_mouse: !flags.no_mouse && project_settings.mouse.or(user_settings.mouse).unwrap_or(true),
            extensions: extensions::get_enabled_extensions(&flags, &env, &paths)?,
            clock: AdjustableClock::default(),
            writable_directories,
            flags,
            env,
            paths,
            trust,
        }))
    }

    /// Reads the files again, with the same flags and variables.
    pub fn reload(&self) -> Result<Arc<Self>> {
        Self::load_with_directories(
            self.flags.clone(),
            self.env.clone(),
            self.paths.cwd.clone(),
            self.writable_directories.clone(),
        )
    }

    /// Whether `extension` is enabled.
    pub fn has_extension(&self, extension: Extension) -> bool {
        self.extensions.contains(&extension)
    }
}

fn read_overrides(flags: &ChatFlags, env: &Environment) -> Result<ChatPreferences> {
    let mode_variable = env.get("OTTO_PERMISSION_MODE").map(|name| {
        let names = PermissionMode::ALL.map(PermissionMode::as_str).join(", ");
        let mode = PermissionMode::from_str(name, true).ok();
        mode.with_context(|| format!("OTTO_PERMISSION_MODE is {name:?}, which is not a mode. Use one of: {names}"))
    });
    Ok(ChatPreferences {
        provider: flags.provider.clone().or_else(|| env.get_string("OTTO_PROVIDER")),
        model: flags.model.clone().or_else(|| env.get_string("OTTO_MODEL")),
        base_url: env.get_string("OTTO_BASE_URL"),
        reasoning: flags.thinking,
        mode: flags
            .permission_mode
            .or(flags.skip_permissions.then_some(PermissionMode::BypassPermissions))
            .or(flags.persona.map(|Persona::Reviewer| PermissionMode::Plan))
            .or(mode_variable.transpose()?),
    })
}
