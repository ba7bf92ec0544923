//! Chooses how a command's changes reach the vault: by a trace of its writes, or else by a scan.

use anyhow::Result;

use super::guard::GuardedProgram;
use crate::platform::WriteTrace;
use crate::policy::GitRepository;
use crate::process::{ExecutionPolicy, check_write_tracing, names_privileged_program};
use crate::tools::Workspace;
use crate::vault::{ChangeOrigin, Checkpoint, CheckpointRequest, CommandChanges, CommandRecording, UnstoredWrites};

pub enum ChangeCapture {
    /// The command changes no file of the user's.
    None,
    Traced(CommandRecording, WriteTrace),
    Scanned(Box<Checkpoint>),
}

impl ChangeCapture {
    /// Call this just before the program starts. It blocks.
    pub fn start(
        execution_policy: &ExecutionPolicy,
        program: &GuardedProgram,
        workspace: &Workspace,
        origin: &ChangeOrigin,
    ) -> Result<Self> {
        let (settings, mut directories) = (&workspace.settings, workspace.workspace_roots.list_user_roots());
        if execution_policy.modified_paths.is_empty()
            && (!execution_policy.has_unknown_writes || directories.is_empty())
        {
            return Ok(Self::None);
        }
        let is_confined = execution_policy.sandbox.as_ref().is_some_and(|sandbox| sandbox.is_confined);
        let repositories: Vec<_> =
            directories.iter().filter_map(|directory| GitRepository::discover(directory)).collect();
        // Undoing a checkout takes the whole work tree, unless that is a repository of dotfiles.
        let work_trees = repositories.iter().map(|repository| repository.root.clone());
        let work_trees = work_trees.filter(|root| !is_confined && !settings.paths.home.starts_with(root));
        let git_directories = repositories
            .iter()
            .flat_map(|repository| [repository.common_directory.clone(), repository.git_directory.clone()]);
        let needs_privileges = match program {
            GuardedProgram::Command(line) | GuardedProgram::UserCommand(line) => {
                execution_policy.sandbox.is_none() && names_privileged_program(&settings.env, line)
            }
            GuardedProgram::DagTest => false,
        };
        if needs_privileges || check_write_tracing(&settings.env).is_err() {
            let mut request =
                CheckpointRequest { targets: execution_policy.modified_paths.clone(), ..CheckpointRequest::default() };
            if execution_policy.has_unknown_writes {
                directories.extend(work_trees.filter(|_| execution_policy.git_policy.writes_repository));
                (request.directories, request.git_directories) = (directories, git_directories.collect());
            }
            return Ok(Self::Scanned(workspace.vault.begin_checkpoint(origin, request)?.into()));
        }
        let unstored_writes = match program {
            GuardedProgram::UserCommand(_) => UnstoredWrites::AllowAll,
            _ if is_confined => UnstoredWrites::Refuse,
            _ => UnstoredWrites::AllowOversized,
        };
        let extra_roots: Vec<_> =
            work_trees.chain(git_directories).chain(execution_policy.modified_paths.iter().cloned()).collect();
        let recording = workspace.vault.start_recording(origin, &directories, &extra_roots, unstored_writes)?;
        // A confined command cannot reach a container engine.
        let trace = WriteTrace::new(recording.get_observer(), !is_confined);
        Ok(Self::Traced(recording, trace))
    }

    /// Records the changes of the command, which must have ended. It blocks.
    pub fn finish(self) -> Result<CommandChanges> {
        match self {
            Self::None => Ok(CommandChanges::default()),
            Self::Traced(recording, trace) => {
                trace.close();
                recording.finish()
            }
            Self::Scanned(checkpoint) => {
                Ok(CommandChanges { written_files: checkpoint.finish()?, problems: Vec::new() })
            }
        }
    }
}
