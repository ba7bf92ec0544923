//! Builds the execution policy of an allowed call, which depends on what allowed it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::clause_to_sentence;
use super::dbt::get_placeholder_variables;
use super::evaluation::{AllowSource, CallEvaluation};
use super::operation::{FileAccess, Operation, OperationKind, PathExtent};
use super::protected::ProtectedPaths;
use super::repository::GitRepository;
use super::rules::PatternAction;
use crate::process::{ExecutionPolicy, GitPolicy, SandboxAvailability, SandboxPolicy};
use crate::protocol::PermissionMode;
use crate::settings::{Paths, Settings, WorkspaceRoots};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SandboxMode {
    Direct,
    /// Sandboxed, and only the scratch directory is writable.
    ReadOnly,
    WorkspaceWrite,
    /// Like `WorkspaceWrite`, with network access.
    WorkspaceWriteWithNetwork,
    /// The user's own access, except that locked paths are read-only.
    FullAccess,
}

/// The sandbox for importing Dags: only the scratch directory is writable, secrets are hidden, and there is no network.
pub fn build_import_sandbox(settings: &Settings, workspace_roots: &WorkspaceRoots) -> SandboxPolicy {
    build_read_only_sandbox(&settings.paths, workspace_roots, &ProtectedPaths::new(&settings.paths))
}

fn build_read_only_sandbox(
    paths: &Paths,
    workspace_roots: &WorkspaceRoots,
    protected_paths: &ProtectedPaths,
) -> SandboxPolicy {
    SandboxPolicy {
        is_confined: true,
        writable_paths: vec![workspace_roots.scratch().to_owned()],
        read_only_paths: workspace_roots.list_user_roots().into_iter().chain([paths.cache.clone()]).collect(),
        hidden_paths: protected_paths.get_secret_paths().iter().chain([&paths.data]).cloned().collect(),
        scratch_directory: workspace_roots.scratch().to_owned(),
        ..SandboxPolicy::default()
    }
}

/// Whether `line` names uv, or a task runner or shell script that commonly calls it.
fn may_run_uv(line: &str) -> bool {
    const PROGRAMS: [&str; 10] = ["uv", "uvx", "make", "just", "task", "tox", "nox", "pre-commit", "prek", "commit"];
    let mut words = line.split(|character: char| !character.is_alphanumeric() && !"-_.".contains(character));
    words.any(|word| PROGRAMS.contains(&word) || word.ends_with(".sh"))
}

fn is_git_operation(operation: &Operation) -> bool {
    operation.command.as_ref().is_some_and(|command| command.is_git())
}

fn runs_other_program(operation: &Operation) -> bool {
    operation.kind.is_opaque() && operation.kind != OperationKind::Unanalyzable && !is_git_operation(operation)
}

impl CallEvaluation<'_> {
    /// The sandbox mode for operations allowed by `allow_sources`, or the reason that the call still needs approval.
    pub fn select_sandbox_mode(
        &self,
        mode: PermissionMode,
        allow_sources: &[AllowSource],
    ) -> Result<SandboxMode, String> {
        let operations = || self.operations.iter().zip(allow_sources.iter().copied());
        let needs_sandbox = |operation: &Operation| {
            operation.kind.is_opaque()
                || matches!(operation.kind, OperationKind::ReadOutsideWorkspace | OperationKind::Import)
        };
        if self.get_command_line().is_some()
            && self.has_kind(|kind| matches!(kind, OperationKind::HostAccess | OperationKind::ChangeAirflow))
        {
            let opaque_operation = operations().find(|(operation, allow_source)| {
                operation.kind.is_opaque()
                    && *allow_source != AllowSource::CommandLine
                    && !self.is_part_of_host_command(operation)
            });
            match opaque_operation {
                None => return Ok(SandboxMode::FullAccess),
                Some((operation, _)) if self.has_kind(|kind| kind == OperationKind::HostAccess) => {
                    let host_operation = self
                        .operations
                        .iter()
                        .find(|host_operation| host_operation.kind == OperationKind::HostAccess)
                        .unwrap_or(operation);
                    return Err(format!(
                        "{}, and {} in the same command",
                        host_operation.reason,
                        self.describe_operation(operation)
                    ));
                }
                Some(_) => {}
            }
        }
        if !self.operations.iter().any(needs_sandbox) {
            return Ok(if self.has_kind(|kind| kind == OperationKind::ReadTree) {
                self.select_read_sandbox_mode()
            } else {
                SandboxMode::Direct
            });
        }
        let mode_allowed_operation = operations()
            .find(|(operation, allow_source)| needs_sandbox(operation) && *allow_source == AllowSource::Mode)
            .map(|(operation, _)| operation);
        if let (Some(operation), SandboxAvailability::Unavailable(sandbox_error)) =
            (mode_allowed_operation, self.context.get_sandbox_availability())
        {
            let cause = sandbox_error.split(". ").next().unwrap_or_default();
            return Err(format!(
                "{}, and there is no sandbox: {cause} (see `otto doctor`)",
                self.describe_operation(operation)
            ));
        }
        if mode != PermissionMode::BypassPermissions && self.changes_repository() && self.context.has_sandbox() {
            let mut other_operations = operations().filter(|(operation, allow_source)| {
                runs_other_program(operation) && *allow_source == AllowSource::Mode
            });
            if let Some((operation, _)) = other_operations.next() {
                return Err(format!(
                    "git needs to write to .git, and {} in the same command",
                    self.describe_operation(operation)
                ));
            }
        }
        match mode_allowed_operation {
            _ if self.call.is_read_only || mode == PermissionMode::Plan || !self.has_kind(OperationKind::is_opaque) => {
                Ok(self.select_read_sandbox_mode())
            }
            _ if self.turn.may_leak_secret() => Ok(SandboxMode::WorkspaceWrite),
            Some(operation)
                if mode != PermissionMode::BypassPermissions
                    && self.has_kind(|kind| kind == OperationKind::Network) =>
            {
                Err(format!(
                    "one part needs the network, and {} in the same command",
                    self.describe_operation(operation)
                ))
            }
            Some(_) if mode != PermissionMode::BypassPermissions => Ok(SandboxMode::WorkspaceWrite),
            _ => Ok(SandboxMode::WorkspaceWriteWithNetwork),
        }
    }

    /// For a call that runs no project code, or none that may modify the project.
    fn select_read_sandbox_mode(&self) -> SandboxMode {
        let command_has_kind =
            |expected_kind| self.get_command_line().is_some() && self.has_kind(|kind| kind == expected_kind);
        if command_has_kind(OperationKind::ReadAirflow) && !self.has_kind(OperationKind::is_opaque) {
            SandboxMode::Direct
        } else if command_has_kind(OperationKind::Edit) {
            SandboxMode::WorkspaceWrite
        } else {
            SandboxMode::ReadOnly
        }
    }

    fn is_part_of_host_command(&self, operation: &Operation) -> bool {
        let mut host_commands = self
            .operations
            .iter()
            .filter(|host| host.kind == OperationKind::HostAccess)
            .filter_map(|host| host.command.as_ref());
        operation.command.as_ref().is_some_and(|command| host_commands.any(|host| Arc::ptr_eq(host, command)))
    }

    /// The sandbox mode once the user has approved the call.
    pub fn select_approved_sandbox_mode(&self) -> SandboxMode {
        let is_read_only = !self.has_kind(|kind| !kind.is_read_only());
        let exposes_secrets = self.has_kind(|kind| kind == OperationKind::SandboxEscape)
            || self.operations.iter().any(|operation| self.reads_secret(operation));
        let requires_read_only = self.call.is_read_only || self.mode == PermissionMode::Plan;
        match self.get_command_line() {
            None if self.has_kind(|kind| kind == OperationKind::RunProgram) => SandboxMode::FullAccess,
            None if self.has_kind(|kind| kind == OperationKind::Import) => SandboxMode::ReadOnly,
            None => SandboxMode::Direct,
            _ if self.has_kind(|kind| kind == OperationKind::Privileged) => SandboxMode::Direct,
            _ if !is_read_only => SandboxMode::FullAccess,
            _ if !exposes_secrets
                && self.has_kind(|kind| {
                    kind == OperationKind::ReadTree || kind == OperationKind::Unanalyzable && requires_read_only
                }) =>
            {
                SandboxMode::ReadOnly
            }
            _ if self.has_kind(OperationKind::is_opaque) => SandboxMode::FullAccess,
            _ => SandboxMode::Direct,
        }
    }

    /// What follows approval, if the reason and the preview do not show it.
    pub fn describe_approval(&self) -> Option<&'static str> {
        let sandbox_mode = self.select_approved_sandbox_mode();
        if self.operations.iter().any(|operation| self.reads_secret(operation))
            && !self.has_kind(|kind| !kind.is_read_only())
        {
            return Some("If you approve, the model sees the secret.");
        }
        match sandbox_mode {
            SandboxMode::ReadOnly if self.context.has_sandbox() => {
                Some("If you approve, it runs read-only, with secrets hidden.")
            }
            SandboxMode::FullAccess | SandboxMode::ReadOnly => Some(
                "If you approve, it runs with your files, credentials and network. Undo covers only the working directories.",
            ),
            SandboxMode::Direct if self.has_kind(|kind| kind == OperationKind::Privileged) => {
                Some("If you approve, it runs with no sandbox. Undo covers only the working directories.")
            }
            SandboxMode::Direct | SandboxMode::WorkspaceWrite | SandboxMode::WorkspaceWriteWithNetwork => None,
        }
    }

    /// The sandbox, the predicted changes and the warnings for running the call in `sandbox_mode`.
    pub fn build_execution_policy(&self, sandbox_mode: SandboxMode) -> ExecutionPolicy {
        let has_opaque_effects = self.has_kind(|kind| {
            kind.is_opaque() || kind == OperationKind::HostAccess && self.get_command_line().is_some()
        });
        let search_roots: Vec<PathBuf> =
            self.iter_files().filter(|file| file.access == FileAccess::List).map(|file| file.path.clone()).collect();
        let is_search = self.get_command_line().is_none() && !search_roots.is_empty();
        let mut warnings: Vec<String> =
            self.describe_pattern_matches(PatternAction::Warn).map(|reason| format!("Warning: {reason}.")).collect();
        let sandbox = (sandbox_mode != SandboxMode::Direct && self.context.has_sandbox())
            .then(|| self.build_sandbox(sandbox_mode));
        warnings
            .extend(sandbox.as_ref().and_then(|sandbox| self.predict_sandbox_failure(sandbox)).map(clause_to_sentence));
        if let Some(SandboxPolicy { is_confined: true, scratch_directory: scratch, .. }) = &sandbox
            && let Some(path) = &self.new_tmp_path
        {
            warnings.push(format!(
                "{} is in the sandbox's own /tmp, which is {} and is removed when the chat closes.",
                path.display(),
                scratch.display()
            ));
        }
        let variables = self.get_variables(sandbox.as_ref());
        ExecutionPolicy {
            sandbox,
            modified_paths: if self.get_command_line().is_some() { self.list_changed_paths() } else { Vec::new() },
            has_unknown_writes: has_opaque_effects && sandbox_mode != SandboxMode::ReadOnly,
            denied_paths: if is_search { self.find_withheld_paths(&search_roots) } else { Vec::new() },
            git_policy: self.build_git_policy(),
            variables,
            warnings,
        }
    }

    fn get_variables(&self, sandbox: Option<&SandboxPolicy>) -> Vec<(String, String)> {
        let mut variables = Vec::new();
        // The checker expands `$TMPDIR` to the scratch directory, so that must be its value outside the sandbox too.
        if self.get_command_line().is_some_and(|line| line.contains("TMPDIR")) {
            variables.push(("TMPDIR".to_owned(), self.context.workspace_roots.scratch().display().to_string()));
        }
        // Logging in to the real warehouse with a placeholder could lock the account.
        let mut commands = self.operations.iter().filter_map(|act| act.command.as_ref());
        if let Some(SandboxPolicy { allows_network: network, dbt_profiles_file: Some(path), .. }) = sandbox
            && !(*network && commands.any(|command| command.may_connect_to_warehouse))
        {
            variables.extend(get_placeholder_variables(path, &self.context.settings));
        }
        variables
    }

    fn build_git_policy(&self) -> GitPolicy {
        let may_run_git =
            self.operations.iter().any(|operation| operation.kind.is_opaque() || is_git_operation(operation));
        let writes_repository = self.may_write_repository();
        let is_search = self
            .operations
            .iter()
            .any(|operation| operation.kind == OperationKind::ReadTree && !is_git_operation(operation));
        GitPolicy {
            masks_secrets: may_run_git && !self.operations.iter().any(|operation| self.reads_secret(operation)),
            writes_repository,
            can_read_tracked_secrets: writes_repository && !is_search,
            may_sign: self.has_kind(|kind| matches!(kind, OperationKind::Git | OperationKind::RunProgram)),
        }
    }

    /// The paths in `directories` that Read rules restrict, except those that the call names, which were evaluated
    /// separately.
    fn find_withheld_paths(&self, directories: &[PathBuf]) -> Vec<PathBuf> {
        let mut paths = self.rules.find_restricted_paths(
            FileAccess::Read,
            directories,
            &self.context.workspace_roots.list_user_roots(),
        );
        paths.retain(|path| !self.iter_files().any(|file| file.path.starts_with(path)));
        paths
    }

    fn predict_sandbox_failure(&self, sandbox: &SandboxPolicy) -> Option<&'static str> {
        if !sandbox.allows_network
            && self.get_command_line().is_some()
            && self.has_kind(|kind| kind == OperationKind::ReadAirflow)
        {
            Some("this ran with no network, since it runs other programs too. Reach Airflow with the af tool")
        } else {
            None
        }
    }

    fn changes_repository(&self) -> bool {
        self.operations.iter().any(|operation| {
            operation.kind == OperationKind::Git
                || operation.kind == OperationKind::BroadImpact && is_git_operation(operation)
        })
    }

    /// Whether `.git` is writable. `select_sandbox_mode` requires approval if only the mode allows another program in
    /// the same line.
    fn may_write_repository(&self) -> bool {
        let runs_git =
            self.operations.iter().any(|operation| operation.kind.is_opaque() && is_git_operation(operation));
        self.changes_repository() || runs_git && !self.operations.iter().any(runs_other_program)
    }

    /// The paths that a command is known to change. For a new path, this is its topmost missing ancestor.
    pub fn list_changed_paths(&self) -> Vec<PathBuf> {
        let edits = self
            .operations
            .iter()
            .filter(|operation| operation.kind == OperationKind::Edit)
            .filter_map(Operation::as_file);
        let is_directory = |path: &Path| path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
        let changed_files = edits.filter(|file| {
            file.access == FileAccess::Delete || file.extent != PathExtent::Single || !is_directory(&file.path)
        });
        let find_topmost_missing = |path: &Path| {
            path.ancestors().take_while(|path| path.symlink_metadata().is_err()).last().unwrap_or(path).to_owned()
        };
        let mut paths: Vec<PathBuf> = changed_files.map(|file| find_topmost_missing(&file.path)).collect();
        paths.retain(|path| !path.starts_with(self.context.workspace_roots.scratch()));
        paths.sort();
        paths.dedup_by(|descendant, ancestor| descendant.starts_with(ancestor));
        paths
    }

    fn build_sandbox(&self, sandbox_mode: SandboxMode) -> SandboxPolicy {
        let (paths, workspace_roots, protected_paths) =
            (&self.context.settings.paths, &self.context.workspace_roots, &self.context.protected_paths);
        if sandbox_mode == SandboxMode::FullAccess {
            let (read_only_paths, scratch) =
                (protected_paths.get_locked_paths().to_vec(), workspace_roots.scratch().to_owned());
            return SandboxPolicy {
                read_only_paths,
                allows_network: true,
                scratch_directory: scratch,
                ..SandboxPolicy::default()
            };
        }
        let mut sandbox = build_read_only_sandbox(paths, workspace_roots, protected_paths);
        sandbox.disclosed_paths = self
            .iter_files()
            .map(|file| file.path.clone())
            .filter(|attached_path| self.turn.attached_secrets.contains(attached_path))
            .collect();
        let commands = self.operations.iter().filter_map(|operation| operation.command.as_ref());
        sandbox.dbt_profiles_file = commands.filter_map(|command| command.dbt_profiles_file.clone()).next();
        sandbox.hidden_paths.retain(|path| !sandbox.disclosed_paths.contains(path));
        sandbox.denied_paths = self.find_withheld_paths(&workspace_roots.list_user_roots());
        sandbox.hidden_paths.extend(sandbox.denied_paths.iter().cloned());
        let outside_paths = self.iter_files().map(|file| &file.path).filter(|path| !workspace_roots.contains(path));
        sandbox.referenced_paths = outside_paths.chain(&sandbox.dbt_profiles_file).cloned().collect();
        sandbox.may_run_uv = self.get_command_line().is_some_and(may_run_uv);
        if sandbox_mode != SandboxMode::ReadOnly {
            sandbox.allows_network = sandbox_mode == SandboxMode::WorkspaceWriteWithNetwork;
            self.grant_write_access(&mut sandbox);
        }
        sandbox
    }

    fn grant_write_access(&self, sandbox: &mut SandboxPolicy) {
        let (paths, workspace_roots, protected_paths) =
            (&self.context.settings.paths, &self.context.workspace_roots, &self.context.protected_paths);
        let otto_directories = [&paths.project_config, &paths.user_config, &paths.data, &paths.keys, &paths.cache];
        let guarded_paths = protected_paths
            .get_locked_paths()
            .iter()
            .chain(protected_paths.get_settings_paths())
            .filter(|path| workspace_roots.contains(path));
        (sandbox.reserved_paths, sandbox.read_only_paths) =
            guarded_paths.cloned().partition(|path| otto_directories.contains(&path));
        sandbox.read_only_paths.push(paths.cache.clone());
        sandbox.read_only_paths.extend(self.rules.find_restricted_paths(
            FileAccess::Write,
            &workspace_roots.list_user_roots(),
            &workspace_roots.list_user_roots(),
        ));
        sandbox.writable_paths = workspace_roots.list_all_roots();
        for directory in workspace_roots.list_user_roots() {
            match GitRepository::discover(&directory).filter(|_| self.may_write_repository()) {
                Some(repository) => {
                    sandbox.reserved_paths.push(repository.common_directory.join("hooks"));
                    sandbox.read_only_paths.extend(repository.list_config_paths());
                    sandbox.read_only_paths.extend(Some(directory.join(".git")).filter(|git_file| git_file.is_file()));
                    sandbox.writable_paths.push(repository.common_directory);
                }
                None if directory.join(".git").exists() => sandbox.read_only_paths.push(directory.join(".git")),
                None => sandbox.reserved_paths.push(directory.join(".git")),
            }
        }
    }
}
