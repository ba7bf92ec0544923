//! Finding `llama-server`, installing it, and which model to suggest. The data is `local.toml`.

use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::platform::get_physical_memory_bytes;
use crate::process::{ProgramBuilder, find_trusted_executable};
use crate::settings::Settings;

pub const LLAMA_RELEASES_URL: &str = "https://github.com/ggml-org/llama.cpp/releases";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LocalModelConfig {
    models: Vec<SuggestedModel>,
    installers: Vec<InstallerConfig>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SuggestedModel {
    pub id: String,
    pub name: String,
    pub download_gb: u64,
    pub memory_gb: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct InstallerConfig {
    command: String,
    check: Option<String>,
    #[serde(default)]
    as_root: bool,
}

static LOCAL_MODEL_CONFIG: LazyLock<LocalModelConfig> =
    LazyLock::new(|| toml::from_str(include_str!("local.toml")).expect("the table is checked by a test"));

impl SuggestedModel {
    /// The suggested models, best first.
    pub fn all() -> &'static [Self] {
        &LOCAL_MODEL_CONFIG.models
    }

    /// The best suggested model that fits in physical memory, or else the smallest.
    pub fn for_this_machine() -> &'static Self {
        Self::for_memory(get_physical_memory_bytes())
    }

    /// `memory_gb` is in decimal gigabytes, which allows for the memory that the system reserves.
    fn for_memory(bytes: u64) -> &'static Self {
        let models = Self::all();
        models.iter().find(|model| model.memory_gb * 1_000_000_000 <= bytes).unwrap_or(&models[models.len() - 1])
    }
}

/// Where `llama-server` is: on the `PATH`, or where one of the installers puts it.
pub fn find_server_executable(settings: &Settings) -> Option<PathBuf> {
    let directories =
        [get_install_prefix(settings), settings.paths.home.join(".pixi"), settings.paths.home.join(".nix-profile")];
    let mut candidates =
        ["llama-server".into()].into_iter().chain(directories.map(|directory| directory.join("bin/llama-server")));
    candidates.find_map(|name| find_trusted_executable(settings, name).ok())
}

fn get_install_prefix(settings: &Settings) -> PathBuf {
    settings.paths.data.join("llama.cpp")
}

/// A package manager's command that installs `llama-server`.
#[derive(Clone)]
pub struct InstallCommand(pub Vec<String>);

impl InstallCommand {
    /// Returns the first installer whose package manager exists and whose check passes, with `sudo` if needed.
    pub async fn find_available(settings: &Settings) -> Option<Self> {
        for installer_config in &LOCAL_MODEL_CONFIG.installers {
            let install_command = Self::from_template(&installer_config.command, settings);
            if install_command.build_program(settings).is_err() {
                continue;
            }
            if let Some(check) = &installer_config.check
                && !Self::from_template(check, settings).run_check(settings).await
            {
                continue;
            }
            let sudo = (installer_config.as_root && !rustix::process::geteuid().is_root()).then(|| "sudo".to_owned());
            return Some(Self(sudo.into_iter().chain(install_command.0).collect()));
        }
        None
    }

    /// The command line, quoted for a shell.
    pub fn to_shell_string(&self) -> String {
        shlex::try_join(self.0.iter().map(String::as_str)).unwrap_or_default()
    }

    /// Runs the command in the user's terminal, where it may prompt for input.
    pub fn run(&self, settings: &Settings) -> Result<()> {
        let exit = self.build_program(settings)?.run_in_terminal()?;
        ensure!(
            exit.is_success(),
            "`{}` failed ({exit}). Run it yourself to see why, or see {LLAMA_RELEASES_URL}",
            self.to_shell_string()
        );
        Ok(())
    }

    fn from_template(command: &str, settings: &Settings) -> Self {
        Self(
            command
                .split(' ')
                .map(|word| word.replace("{prefix}", &get_install_prefix(settings).to_string_lossy()))
                .collect(),
        )
    }

    async fn run_check(&self, settings: &Settings) -> bool {
        let Ok(program) = self.build_program(settings) else { return false };
        program.run().await.is_ok_and(|output| output.exit.is_success())
    }

    fn build_program(&self, settings: &Settings) -> Result<ProgramBuilder> {
        let (name, arguments) = self.0.split_first().context("the command is empty")?;
        Ok(ProgramBuilder::trusted(settings, name)?.args(arguments))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_is_the_best_model_that_fits() {
        // What machines sold with 4, 16, 24 and 32 GB report.
        let names =
            [3.8, 15.3, 23.4, 31.1].map(|gib| &SuggestedModel::for_memory((gib * f64::from(1 << 30)) as u64).name);
        assert_eq!(names, ["Qwen3.5 4B", "Qwen3.5 9B", "Qwen3.5 9B", "Qwen3.6 35B-A3B"]);
    }
}
