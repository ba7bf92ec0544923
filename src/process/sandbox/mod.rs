//! The sandbox: bubblewrap on Linux, Seatbelt on macOS.

mod bubblewrap;
mod caches;
mod layout;
mod placeholders;
mod private_tmp;
mod search;
mod seatbelt;
mod sockets;
mod violation;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Result, anyhow, ensure};

use placeholders::MountPlaceholders;
use private_tmp::PrivateTmp;
pub use private_tmp::{find_private_tmp_path, map_new_tmp_path};
pub use search::{TreeSearchScope, search_tree};
pub use violation::SandboxViolation;

use super::lookup::ExecutableLookup;
use super::program::ProgramBuilder;
use super::variables::ChildVariables;
use crate::platform::{IS_MACOS, get_user_temporary_directory, is_restricted_by_apparmor};
use crate::process::SandboxPolicy;
use crate::settings::{Environment, Settings};

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";
/// Ubuntu 24.04 ships the profile in an optional package, and does not load it.
const APPARMOR_REMEDY: &str = "AppArmor on this system lets a program create user namespaces only if its profile \
allows that. On Ubuntu 24.04, these commands install bubblewrap and load its profile, with no reboot:
  sudo apt install bubblewrap apparmor-profiles
  sudo install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/
  sudo apparmor_parser --replace /etc/apparmor.d/bwrap-userns-restrict";

/// The resources that must outlive the sandboxed program.
#[derive(Default)]
pub struct SandboxGuard {
    _placeholders: MountPlaceholders,
    _private_tmp: Option<PrivateTmp>,
    _ssh_config_copy: Option<tempfile::TempDir>,
}

/// The program that a sandbox is built for.
pub struct LaunchSpec<'a> {
    pub path: &'a Path,
    pub arguments: &'a [OsString],
    /// The wrapper's environment. Variables that the wrapper passes on by other means are removed from it.
    pub variables: &'a mut ChildVariables,
    pub user_env: &'a Environment,
    pub cache_directory: &'a Path,
}

/// Builds the wrapper command. The arguments that the caller appends are the command to run in `sandbox`.
#[expect(clippy::disallowed_methods, reason = "`process` owns spawning")]
pub fn build_wrapper_command(
    sandbox: &SandboxPolicy,
    lookup: &ExecutableLookup,
    launch: LaunchSpec<'_>,
) -> Result<(Command, SandboxGuard)> {
    let mut command = Command::new(find_sandbox_executable(lookup)?);
    if IS_MACOS {
        caches::prepare_caches(launch.variables, sandbox, launch.user_env, |_| false);
        command.arg("-p").arg(seatbelt::build_profile(sandbox, get_user_temporary_directory().as_deref()));
        return Ok((command, SandboxGuard::default()));
    }
    let sandbox_guard = bubblewrap::configure_command(&mut command, sandbox, launch);
    Ok((command, sandbox_guard))
}

fn find_sandbox_executable(lookup: &ExecutableLookup) -> Result<PathBuf> {
    if IS_MACOS {
        return Ok(SANDBOX_EXEC.into());
    }
    lookup.find_executable("bwrap".as_ref()).map_err(|_| {
        let remedy = match is_restricted_by_apparmor() {
            true => APPARMOR_REMEDY,
            false => "Install it outside the working directories, as in `apt install bubblewrap`",
        };
        anyhow!("bubblewrap is not installed. {remedy}")
    })
}

/// Why no sandbox is available, then the remedy; None if one is. The probe's result is cached.
pub fn get_sandbox_error(settings: &Settings) -> Option<String> {
    static PROBE_RESULT: OnceLock<Option<String>> = OnceLock::new();
    match find_sandbox_executable(&ExecutableLookup::new(settings)) {
        Ok(_) => PROBE_RESULT.get_or_init(|| probe_sandbox(settings).err().map(|error| format!("{error:#}"))).clone(),
        Err(error) => Some(error.to_string()),
    }
}

/// One line on the sandbox, for `otto doctor`.
pub fn describe_sandbox(settings: &Settings) -> Result<String> {
    if let Some(sandbox_error) = get_sandbox_error(settings) {
        return Err(anyhow!(sandbox_error));
    }
    let name = if IS_MACOS { "Seatbelt" } else { "bubblewrap" };
    Ok(format!("{name} ({})", find_sandbox_executable(&ExecutableLookup::new(settings))?.display()))
}

fn probe_sandbox(settings: &Settings) -> Result<()> {
    let sandbox = SandboxPolicy { is_confined: true, ..SandboxPolicy::default() };
    let output = ProgramBuilder::sandboxed(settings, "/bin/sh", sandbox).args(["-c", ":"]).cwd("/").run_blocking()?;
    ensure!(output.exit.is_success(), describe_start_failure(output.stderr.trim(), is_restricted_by_apparmor()));
    Ok(())
}

fn describe_start_failure(stderr: &str, is_restricted_by_apparmor: bool) -> String {
    let remedy = match is_restricted_by_apparmor {
        true => APPARMOR_REMEDY,
        false if IS_MACOS => "Seatbelt cannot start inside another sandbox.",
        false => "bubblewrap needs unprivileged user namespaces.",
    };
    format!(
        "the sandbox does not start ({stderr}). {remedy}\nIn a container that is its own sandbox, pass --no-sandbox"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn apparmor_commands_are_printed_only_where_apparmor_restricts_user_namespaces() {
        let stderr = "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted";
        assert!(describe_start_failure(stderr, true).contains("\n  sudo apparmor_parser --replace /etc/apparmor.d/"));
        assert!(!describe_start_failure(stderr, false).contains("sudo"));
    }
}
