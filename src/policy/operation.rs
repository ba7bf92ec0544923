//! Operations: the units that the permission engine evaluates. An effect is one operation, or many if it is a shell
//! command.

use std::path::PathBuf;
use std::sync::Arc;

use reqwest::Url;

use super::context::PolicyContext;
use super::shell::{self, CommandInvocation};
use crate::protocol::{AirflowAccess, PermissionMode, ToolEffect};

#[derive(Clone, Debug)]
pub struct Operation {
    pub kind: OperationKind,
    pub subject: OperationSubject,
    /// A clause for the approval prompt, such as "`git push` needs your credentials". Empty for a file operation, whose
    /// description is formatted on demand.
    pub reason: String,
    /// The simple command that performs the operation, which a `Bash` rule may match.
    pub command: Option<Arc<CommandInvocation>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperationKind {
    Read,
    /// Reads files that it does not name, so the sandbox has to hide the secrets among them.
    ReadTree,
    ReadAirflow,
    /// A command that reads outside the working directories.
    ReadOutsideWorkspace,
    /// Syntax that the analyzer does not support. The commands within it are separate operations.
    Unanalyzable,
    /// Prints a secret that is not a file.
    SecretDisclosure,
    /// Requests to run outside the sandbox.
    SandboxEscape,
    Fetch,
    Import,
    Edit,
    RunProgram,
    /// Changes the repository, through git. With a file as its subject, git is predicted to replace that file.
    Git,
    HostAccess,
    Network,
    /// Runs a program outside the workspace, discards uncommitted work, or changes how a program name resolves.
    BroadImpact,
    /// `sudo` and the like, which cannot work in any sandbox.
    Privileged,
    Download,
    Mcp,
    ChangeAirflow,
    /// Requires approval in every permission mode.
    AlwaysAsk,
    /// Changes a locked path without naming it.
    ChangeLockedPath,
}

#[derive(Clone, Debug)]
pub enum OperationSubject {
    File(FileOperand),
    Url(Url),
    Instance(String),
    /// The operation's command, or else the whole tool call.
    Call,
}

#[derive(Clone, Debug)]
pub struct FileOperand {
    pub access: FileAccess,
    pub path: PathBuf,
    pub extent: PathExtent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileAccess {
    /// Reads names and metadata, or searches with secrets excluded.
    List,
    Read,
    Write,
    Delete,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PathExtent {
    Single,
    /// The path and all its descendants.
    Tree,
    /// The path receives a copy of this directory's descendants.
    CopyOf(PathBuf),
}

impl OperationKind {
    /// Whether plan mode and workers may perform it.
    pub fn is_read_only(self) -> bool {
        use OperationKind::*;
        matches!(
            self,
            Read | ReadTree
                | ReadAirflow
                | ReadOutsideWorkspace
                | Unanalyzable
                | SecretDisclosure
                | SandboxEscape
                | Fetch
        )
    }

    /// The strictest mode that allows it without approval. None if no mode does.
    pub fn get_minimum_mode(self) -> Option<PermissionMode> {
        use OperationKind::*;
        match self {
            Read | ReadTree | ReadAirflow | Import => Some(PermissionMode::Plan),
            Edit | RunProgram | Git => Some(PermissionMode::AcceptEdits),
            ReadOutsideWorkspace | Unanalyzable | Fetch | Network | BroadImpact | Privileged | Download | Mcp
            | ChangeAirflow => Some(PermissionMode::BypassPermissions),
            HostAccess | SecretDisclosure | SandboxEscape | AlwaysAsk | ChangeLockedPath => None,
        }
    }

    /// Whether it may have effects that the analyzer cannot predict.
    pub fn is_opaque(self) -> bool {
        use OperationKind::*;
        matches!(self, Unanalyzable | RunProgram | Git | Network | BroadImpact | Privileged)
    }

    pub fn uses_network(self) -> bool {
        use OperationKind::*;
        matches!(self, Fetch | Network | HostAccess | Download | Mcp)
    }

    /// Whether its result may contain text from a third party.
    pub fn reads_untrusted_content(self) -> bool {
        matches!(self, OperationKind::Fetch | OperationKind::Network | OperationKind::Mcp)
    }
}

impl FileAccess {
    pub fn is_mutation(self) -> bool {
        matches!(self, Self::Write | Self::Delete)
    }

    /// The third-person verb for messages, such as "reads".
    pub fn as_verb(self) -> &'static str {
        ["lists", "reads", "writes", "deletes"][self as usize]
    }
}

impl Operation {
    pub fn new(kind: OperationKind, reason: impl Into<String>) -> Self {
        Self { kind, subject: OperationSubject::Call, reason: reason.into(), command: None }
    }

    /// An `Edit` if `access` is a mutation, and otherwise a `Read`.
    pub fn from_file(access: FileAccess, path: PathBuf, extent: PathExtent) -> Self {
        let kind = if access.is_mutation() { OperationKind::Edit } else { OperationKind::Read };
        Self { subject: OperationSubject::File(FileOperand { access, path, extent }), ..Self::new(kind, "") }
    }

    pub fn as_file(&self) -> Option<&FileOperand> {
        if let OperationSubject::File(file) = &self.subject { Some(file) } else { None }
    }

    /// The operations that `effect` consists of. A shell command is parsed and analyzed.
    pub fn from_effect(effect: &ToolEffect, context: &PolicyContext) -> Vec<Self> {
        vec![match effect {
            ToolEffect::Read(path) => Self::from_file(FileAccess::Read, path.clone(), PathExtent::Single),
            ToolEffect::Search(path) => Self::from_file(FileAccess::List, path.clone(), PathExtent::Single),
            ToolEffect::Write { path, .. } => Self::from_file(FileAccess::Write, path.clone(), PathExtent::Single),
            ToolEffect::Delete(path) => Self::from_file(FileAccess::Delete, path.clone(), PathExtent::Tree),
            ToolEffect::Shell { command, is_unsandboxed: unsandboxed } => {
                let mut operations = shell::analyze_command_line(command, context);
                operations.extend(
                    unsandboxed
                        .then(|| Self::new(OperationKind::SandboxEscape, "Otto asks to run this outside the sandbox")),
                );
                return operations;
            }
            ToolEffect::Fetch { url } => match Url::parse(url) {
                Ok(url) => Self::from_url(OperationKind::Fetch, url),
                Err(_) => Self::new(OperationKind::AlwaysAsk, format!("`{url}` is not an address that Otto can check")),
            },
            ToolEffect::Mcp { server, tool } => {
                Self::new(OperationKind::Mcp, format!("`{tool}` runs on the MCP server {server}"))
            }
            ToolEffect::Airflow { instance, command, access } => Self::from_airflow_command(instance, command, *access),
            ToolEffect::ImportDags => Self::new(OperationKind::Import, "importing Dags runs the project's code"),
            ToolEffect::RunProject { description: what } => {
                Self::new(OperationKind::RunProgram, format!("this runs the project's code ({what})"))
            }
            ToolEffect::Download { package } => Self::new(OperationKind::Download, format!("this downloads {package}")),
            ToolEffect::Confirm { reason } => Self::new(OperationKind::AlwaysAsk, sentence_to_clause(reason)),
        }]
    }

    /// An operation that contacts the host of `url`.
    pub fn from_url(kind: OperationKind, url: Url) -> Self {
        let reason = format!("this contacts {}", url.host_str().unwrap_or(url.as_str()));
        Self { subject: OperationSubject::Url(url), ..Self::new(kind, reason) }
    }

    fn from_airflow_command(instance: &str, command: &str, access: AirflowAccess) -> Self {
        let (kind, verb) = match access {
            AirflowAccess::Read => (OperationKind::ReadAirflow, "reads from"),
            AirflowAccess::Change => (OperationKind::ChangeAirflow, "changes"),
            AirflowAccess::Destroy => (OperationKind::AlwaysAsk, "deletes or clears state in"),
        };
        Self {
            kind,
            subject: OperationSubject::Instance(instance.to_owned()),
            reason: format!("`af {command}` {verb} the Airflow instance {instance}"),
            command: Some(Arc::new(CommandInvocation::from_af_command(command))),
        }
    }
}

/// Removes the final period of `sentence` and lowercases its first word, unless that may be a name.
fn sentence_to_clause(sentence: &str) -> String {
    let sentence = sentence.trim_end_matches('.');
    match sentence.split_once(' ') {
        Some((first_word @ ("This" | "The" | "It" | "A"), rest)) => format!("{} {rest}", first_word.to_lowercase()),
        _ => sentence.to_owned(),
    }
}
