//! Applies a command's `GitPolicy` to its sandbox and environment.

use std::path::{Path, PathBuf};

use anyhow::Result;
use memchr::memmem;

use crate::policy;
use crate::process::{GitPolicy, ProgramBuilder, SandboxPolicy};
use crate::settings::Settings;
use crate::settings::file::write_private;

/// The variables that keep the content of secrets out of git's diffs and searches, wherever its output goes.
pub fn build_masking_variables(settings: &Settings) -> Result<Vec<(String, String)>> {
    let attributes = policy::format_masking_attributes(settings);
    let attributes_path =
        settings.paths.cache.join("git-attributes").join(blake3::hash(attributes.as_bytes()).to_hex().as_str());
    if !attributes_path.exists() {
        write_private(&attributes_path, attributes.as_bytes())?;
    }
    let config_count: u16 =
        settings.env.get("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or_default();
    Ok(vec![
        (format!("GIT_CONFIG_KEY_{config_count}"), "core.attributesFile".into()),
        (format!("GIT_CONFIG_VALUE_{config_count}"), attributes_path.display().to_string()),
        ("GIT_CONFIG_COUNT".into(), config_count.saturating_add(1).to_string()),
    ])
}

/// Makes git's files read-only in `sandbox` as `git_policy` requires. `repositories` are the `.git` entries in the
/// working directories, at any depth; no checkpoint covers them.
pub fn apply_git_policy(
    sandbox: &mut SandboxPolicy,
    git_policy: GitPolicy,
    repositories: Vec<PathBuf>,
    settings: &Settings,
) {
    for git_directory in repositories {
        // A read-only mount inside a hidden directory would make the path visible.
        if sandbox.hidden_paths.iter().any(|hidden_path| git_directory.starts_with(hidden_path)) {
            continue;
        }
        match git_policy.writes_repository {
            true => sandbox.read_only_paths.extend(["config", "hooks"].map(|name| git_directory.join(name))),
            false => sandbox.read_only_paths.push(git_directory),
        }
    }
    if git_policy.writes_repository {
        // Git would commit the redacted copy as a change.
        sandbox.substitutes.retain(|(path, _)| policy::find_git_index(path).is_none());
    }
    if git_policy.can_read_tracked_secrets {
        let is_writable = |index: PathBuf| sandbox.writable_paths.iter().any(|directory| index.starts_with(directory));
        let is_revealed = |path: &Path| {
            policy::is_secret(settings, path)
                && policy::find_git_index(path).is_some_and(is_writable)
                && is_in_index(path, settings)
        };
        sandbox.hidden_paths.retain(|path| !is_revealed(path));
    }
}

/// Starts GnuPG's daemons for an approved command. It cannot start them itself, since they create their sockets in
/// `~/.gnupg`, which is locked. If this fails, gpg reports the missing agent.
pub fn start_signing_agent(settings: &Settings) {
    let gnupg_home = settings.env.get_path("GNUPGHOME").unwrap_or_else(|| settings.paths.home.join(".gnupg"));
    for (daemon, key_directory) in [("gpg-agent", "private-keys-v1.d"), ("keyboxd", "public-keys.d")] {
        if gnupg_home.join(key_directory).read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            let gpgconf = ProgramBuilder::trusted(settings, "gpgconf");
            if let Err(error) = gpgconf.and_then(|gpgconf| gpgconf.args(["--launch", daemon]).run_blocking()) {
                tracing::debug!("cannot start {daemon}: {error:#}");
            }
        }
    }
}

/// Whether the git index already has the exact content of `path`, so that hiding the file would conceal nothing from
/// git.
fn is_in_index(path: &Path, settings: &Settings) -> bool {
    let find_object_id = || {
        let index = std::fs::read(policy::find_git_index(path).filter(|_| path.is_file())?).ok()?;
        memmem::find(&index, path.file_name()?.as_encoded_bytes())?;
        let git = ProgramBuilder::trusted(settings, "git").ok()?;
        let hash_output =
            git.args(["hash-object", "--no-filters", "--"]).arg(path).cwd(path.parent()?).run_blocking().ok()?;
        let hex_digits = hash_output.stdout_text();
        let id_bytes = (0..hex_digits.trim_end().len())
            .step_by(2)
            .map(|offset| u8::from_str_radix(hex_digits.get(offset..offset + 2)?, 16).ok());
        let object_id = id_bytes.collect::<Option<Vec<u8>>>().filter(|object_id| !object_id.is_empty())?;
        memmem::find(&index, &object_id)
    };
    find_object_id().is_some()
}
