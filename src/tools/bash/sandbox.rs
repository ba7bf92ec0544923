//! Completes a command's sandbox just before it starts, and explains what the sandbox blocked.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::git;
use crate::policy;
use crate::process::{ExecutionPolicy, SandboxPolicy, SandboxViolation};
use crate::protocol::ToolOutcome;
use crate::tools::Workspace;

pub struct CompletedSandbox {
    pub sandbox: Option<SandboxPolicy>,
    /// Environment variables to add to the command's.
    pub variables: Vec<(String, String)>,
}

/// Returns the sandbox and the extra environment variables of a command that runs under `execution_policy`. It blocks.
pub fn complete_sandbox(execution_policy: &ExecutionPolicy, workspace: &Workspace) -> Result<CompletedSandbox> {
    let settings = &workspace.settings;
    let mut variables = execution_policy.variables.clone();
    if execution_policy.git_policy.masks_secrets {
        variables.extend(git::build_masking_variables(settings)?);
    }
    let mut sandbox = execution_policy.sandbox.clone();
    match &mut sandbox {
        Some(sandbox) if sandbox.is_confined => {
            let repositories = policy::hide_secrets(sandbox, settings, &workspace.workspace_roots.list_user_roots());
            git::apply_git_policy(sandbox, execution_policy.git_policy, repositories, settings);
        }
        Some(_) if execution_policy.git_policy.may_sign => git::start_signing_agent(settings),
        Some(_) | None => {}
    }
    Ok(CompletedSandbox { sandbox, variables })
}

/// A note for the model on what `output` shows that the sandbox blocked.
pub fn explain_violation(
    output: &str,
    outcome: ToolOutcome,
    sandbox: &SandboxPolicy,
    irreversible_paths: &[PathBuf],
) -> Option<String> {
    const UNSANDBOXED_HINT: &str =
        "If the command needs that, call again with `unsandboxed: true`, which asks the user.";
    let is_read_only =
        sandbox.is_confined && sandbox.writable_paths.iter().all(|directory| *directory == sandbox.scratch_directory);
    let Some(violation) = SandboxViolation::detect(output, sandbox) else {
        let may_need_secrets = outcome == ToolOutcome::Failed && sandbox.is_confined && !is_read_only;
        return may_need_secrets
            .then(|| describe_hidden_configuration(sandbox))
            .flatten()
            .map(|note| format!("{note} {UNSANDBOXED_HINT}"));
    };
    Some(match violation {
        SandboxViolation::Secret(_) if is_read_only => "Secret files were left out; the rest was read.".to_owned(),
        // A search may print error messages from logs and code, which are not its own errors.
        _ if is_read_only => return None,
        violation if !sandbox.is_confined => format!("Blocked: {violation}. Only the user can change it."),
        SandboxViolation::ReadOnly(Some(path))
            if irreversible_paths.iter().any(|irreversible_path| path.starts_with(irreversible_path)) =>
        {
            format!(
                "Blocked: {} is read-only, since undo could not take back a change to it. {UNSANDBOXED_HINT}",
                path.display()
            )
        }
        violation => format!("Blocked: {violation}. {UNSANDBOXED_HINT}"),
    })
}

/// Names the hidden files that programs load implicitly. Libraries skip an unreadable `.env` without an error, so the
/// output cannot show whether one caused a failure.
fn describe_hidden_configuration(sandbox: &SandboxPolicy) -> Option<String> {
    const MAX_NAMED_FILES: usize = 3;
    let is_dotenv = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        (name.starts_with(".env") || name.ends_with(".env")) && path.is_file()
    };
    let is_near_project = |path: &Path| {
        let parent = path.parent().unwrap_or(path);
        let mut directories =
            sandbox.writable_paths.iter().filter(|directory| **directory != sandbox.scratch_directory);
        directories.any(|directory| path.starts_with(directory) || directory.starts_with(parent))
    };
    let mut dotenv_files: Vec<&PathBuf> =
        sandbox.hidden_paths.iter().filter(|path| is_dotenv(path) && is_near_project(path)).collect();
    dotenv_files.sort_by_key(|path| path.as_os_str().len());
    let mut descriptions: Vec<String> =
        dotenv_files.iter().take(MAX_NAMED_FILES).map(|path| path.display().to_string()).collect();
    let profiles_file = sandbox.dbt_profiles_file.as_ref().filter(|path| sandbox.hidden_paths.contains(path));
    descriptions.extend(profiles_file.map(|path| format!("the credentials in {}", path.display())));
    (!descriptions.is_empty()).then(|| format!("The sandbox hid {} from this command.", descriptions.join(", ")))
}
