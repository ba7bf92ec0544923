//! The guard around a program that may change the user's files: its sandbox, and the recording of its changes.

use std::path::PathBuf;
use std::sync::{Arc, Weak};

use anyhow::{Result, bail};

use super::change_capture::ChangeCapture;
use super::sandbox::{CompletedSandbox, complete_sandbox};
use crate::platform::{IS_LINUX, WriteTrace};
use crate::process::{ExecutionPolicy, SandboxPolicy};
use crate::tools::{ToolContext, ToolOutput, Workspace};
use crate::vault::ChangeOrigin;

/// The program that a [`CommandGuard`] applies to.
#[derive(Clone)]
pub enum GuardedProgram {
    /// A command line from the model.
    Command(String),
    /// A `!` command line.
    UserCommand(String),
    /// Python, running a Dag's tasks.
    DagTest,
}

#[derive(Default)]
pub struct CommandGuard {
    sandbox: Option<SandboxPolicy>,
    irreversible_paths: Vec<PathBuf>,
    variables: Vec<(String, String)>,
    cleanup: Option<CommandCleanup>,
}

struct CommandCleanup {
    workspace: Weak<Workspace>,
    origin: ChangeOrigin,
    capture: ChangeCapture,
    /// Protected files that the program could create: bubblewrap can protect only what exists.
    missing_protected_paths: Vec<PathBuf>,
}

impl CommandGuard {
    /// Completes the sandbox and starts capturing changes. On an error, the program must not run.
    pub async fn acquire(
        execution_policy: ExecutionPolicy,
        program: GuardedProgram,
        context: &ToolContext,
    ) -> Result<Self> {
        if execution_policy.sandbox.is_none()
            && execution_policy.modified_paths.is_empty()
            && !execution_policy.has_unknown_writes
            && !execution_policy.git_policy.masks_secrets
            && execution_policy.variables.is_empty()
        {
            return Ok(Self::default());
        }
        let (workspace, origin) = (context.workspace.clone(), context.origin.clone());
        let prepare_task = tokio::task::spawn_blocking(move || {
            Self::prepare_blocking(&execution_policy, &program, &workspace, origin)
        });
        match context.cancel.run_until_cancelled(prepare_task).await {
            Some(result) => result?,
            None => bail!("Stopped by the user before the command ran."),
        }
    }

    fn prepare_blocking(
        execution_policy: &ExecutionPolicy,
        program: &GuardedProgram,
        workspace: &Arc<Workspace>,
        origin: ChangeOrigin,
    ) -> Result<Self> {
        let CompletedSandbox { mut sandbox, variables } = complete_sandbox(execution_policy, workspace)?;
        let mut capture = ChangeCapture::start(execution_policy, program, workspace, &origin)?;
        let mut missing_protected_paths = sandbox.as_ref().map(list_missing_protected_paths).unwrap_or_default();
        // Otto may create its own directories at any time.
        let paths = &workspace.settings.paths;
        missing_protected_paths.retain(|path| ![&paths.data, &paths.keys, &paths.cache].contains(&path));
        let mut irreversible_paths = Vec::new();
        if let (Some(sandbox @ SandboxPolicy { is_confined: true, .. }), ChangeCapture::Scanned(checkpoint)) =
            (&mut sandbox, &mut capture)
        {
            irreversible_paths =
                if execution_policy.has_unknown_writes { checkpoint.irreversible_paths.clone() } else { Vec::new() };
            // A read-only mount inside a hidden directory would make the path visible.
            irreversible_paths
                .retain(|path| !sandbox.hidden_paths.iter().any(|hidden_path| path.starts_with(hidden_path)));
            sandbox.read_only_paths.extend(irreversible_paths.iter().cloned());
            let denied_paths =
                sandbox.read_only_paths.iter().chain(&sandbox.reserved_paths).chain(&sandbox.hidden_paths);
            let has_writable_part = |path: &PathBuf| {
                sandbox
                    .writable_paths
                    .iter()
                    .any(|writable_path| writable_path != path && writable_path.starts_with(path))
            };
            checkpoint.denied_paths = denied_paths.filter(|path| !has_writable_part(path)).cloned().collect();
        }
        let needs_cleanup = !matches!(capture, ChangeCapture::None) || !missing_protected_paths.is_empty();
        let cleanup = needs_cleanup.then(|| CommandCleanup {
            workspace: Arc::downgrade(workspace),
            origin,
            capture,
            missing_protected_paths,
        });
        Ok(Self { sandbox, irreversible_paths, variables, cleanup })
    }

    /// The completed sandbox to run the program in, if it has one.
    pub fn sandbox(&self) -> Option<SandboxPolicy> {
        self.sandbox.clone()
    }

    /// The trace that the program must run under, if its writes are traced.
    pub fn get_trace(&self) -> Option<WriteTrace> {
        match &self.cleanup.as_ref()?.capture {
            ChangeCapture::Traced(_, trace) => Some(trace.clone()),
            ChangeCapture::Scanned(_) | ChangeCapture::None => None,
        }
    }

    /// Environment variables to add to the program's.
    pub(super) fn variables(&self) -> &[(String, String)] {
        &self.variables
    }

    /// The paths that are read-only because undo could not revert a change to them.
    pub(super) fn irreversible_paths(&self) -> &[PathBuf] {
        &self.irreversible_paths
    }

    /// Stops checking for new protected files if the job is unconfined. Over a long job, the user more likely created
    /// them.
    pub(super) fn into_background(mut self) -> Self {
        if let (Some(SandboxPolicy { is_confined: false, .. }), Some(cleanup)) = (&self.sandbox, &mut self.cleanup) {
            cleanup.missing_protected_paths.clear();
        }
        self
    }

    /// Once the program has ended, adds to `output` what it changed.
    pub async fn finish(mut self, output: &mut ToolOutput) {
        let Some(cleanup) = self.cleanup.take() else { return };
        let (changed_paths, notes) = tokio::task::spawn_blocking(|| cleanup.run()).await.unwrap_or_default();
        output.changed_paths.extend(changed_paths);
        output.content.extend(notes.iter().map(|note| format!("\n\n{note}")));
    }
}

/// Records the changes even if the call's future is dropped.
impl Drop for CommandGuard {
    fn drop(&mut self) {
        if let Some(cleanup) = self.cleanup.take() {
            std::thread::spawn(|| cleanup.run());
        }
    }
}

impl CommandCleanup {
    /// Discards new protected files and finishes the capture. Returns the changed files, and notes for the model.
    fn run(self) -> (Vec<PathBuf>, Vec<String>) {
        let mut notes = Vec::new();
        if let Some(workspace) = self.workspace.upgrade() {
            for path in self.missing_protected_paths.iter().filter(|path| path.symlink_metadata().is_ok()) {
                let disposition = match workspace.vault.discard_path(&self.origin, path) {
                    Ok(()) => "so it was moved to the trash".to_owned(),
                    Err(error) => format!("and it could not be removed ({error:#}). Tell the user"),
                };
                notes.push(format!("The command created {}. That path is protected, {disposition}.", path.display()));
            }
        }
        match self.capture.finish() {
            Ok(changes) => (changes.written_files, [notes, changes.problems].concat()),
            Err(error) => {
                notes.push(format!("Undo may not cover this command: {error:#}."));
                (Vec::new(), notes)
            }
        }
    }
}

fn list_missing_protected_paths(sandbox: &SandboxPolicy) -> Vec<PathBuf> {
    let is_within =
        |path: &PathBuf, directories: &[PathBuf]| directories.iter().any(|directory| path.starts_with(directory));
    let is_reachable = |path: &&PathBuf| !sandbox.is_confined || is_within(path, &sandbox.writable_paths);
    let candidates =
        sandbox.read_only_paths.iter().filter(is_reachable).filter(|path| !is_within(path, &sandbox.reserved_paths));
    candidates.filter(|path| IS_LINUX && path.symlink_metadata().is_err()).cloned().collect()
}
