//! Grants that last for the rest of a chat, and the choices and remedy of an approval request.

use std::fmt;
use std::path::{Path, PathBuf};

use super::evaluation::CallEvaluation;
use super::operation::{FileAccess, Operation, OperationKind, OperationSubject};
use super::rules::PermissionRule;
use crate::process::SandboxAvailability;
use crate::protocol::PermissionMode;
use crate::text::truncate_first_line;

/// The most rules that one choice of an approval prompt may list.
const MAX_RULES_PER_CHOICE: usize = 4;

pub enum ChatGrant {
    /// Matches exactly this command line.
    CommandLine(String),
    /// A change in Airflow is granted for one instance.
    Rule { rule: Box<PermissionRule>, instance: Option<String> },
    /// Importing Dags where there is no sandbox.
    DagImports,
}

/// The effect of an approval choice, besides allowing the call.
pub enum ApprovalChoice {
    Once,
    Grant(Vec<ChatGrant>),
    AddDirectory(PathBuf),
}

impl ChatGrant {
    /// Whether this grant is for exactly `line`, ignoring surrounding whitespace.
    pub fn allows_command_line(&self, line: &str) -> bool {
        matches!(self, Self::CommandLine(granted_line) if granted_line.trim() == line.trim())
    }

    /// Whether this grant covers `operation` in a call of `tool`.
    pub fn allows_operation(&self, tool: &str, operation: &Operation) -> bool {
        match self {
            Self::CommandLine(_) => false,
            Self::DagImports => operation.kind == OperationKind::Import,
            Self::Rule { rule, instance } => {
                instance.as_deref() == get_instance_name(operation) && rule.allows_operation(tool, operation)
            }
        }
    }
}

impl fmt::Display for ChatGrant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CommandLine(line) => write!(f, "the command `{}`", truncate_first_line(line, 200)),
            Self::Rule { rule, instance: Some(instance) } => write!(f, "{rule} on {instance}"),
            Self::Rule { rule, instance: None } => write!(f, "{rule}"),
            Self::DagImports => f.write_str("importing Dags"),
        }
    }
}

fn get_instance_name(operation: &Operation) -> Option<&str> {
    if let OperationSubject::Instance(instance) = &operation.subject { Some(instance) } else { None }
}

impl CallEvaluation<'_> {
    fn is_allowed_with(&self, mode: PermissionMode, grants: &[&ChatGrant]) -> bool {
        let allow_sources: Option<Vec<_>> = self.get_allow_sources(mode, grants).into_iter().collect();
        allow_sources.is_some_and(|allow_sources| self.select_sandbox_mode(mode, &allow_sources).is_ok())
    }

    /// The first choice of the prompt. An import follows every edit of a Dag, so with no sandbox one approval covers
    /// the chat.
    pub fn get_default_choice(&self) -> (String, ApprovalChoice) {
        if self.has_kind(|kind| kind == OperationKind::Import) && self.lacks_sandbox() {
            (
                "Allow, and import Dags unasked for the rest of the chat".into(),
                ApprovalChoice::Grant(vec![ChatGrant::DagImports]),
            )
        } else {
            ("Allow once".into(), ApprovalChoice::Once)
        }
    }

    fn lacks_sandbox(&self) -> bool {
        matches!(self.context.get_sandbox_availability(), SandboxAvailability::Unavailable(_))
    }

    /// The choices that add a grant, for a call that only the mode disallows. Each is verified to avoid the next
    /// prompt.
    pub fn list_grant_choices(&self, existing_grants: &[&ChatGrant]) -> Vec<(String, ApprovalChoice)> {
        let avoids_prompt = |grants: &[ChatGrant]| {
            self.is_allowed_with(self.mode, &[existing_grants, &grants.iter().collect::<Vec<_>>()].concat())
        };
        let mut choices = Vec::new();
        if let Some(line) = self.get_command_line() {
            choices.push((
                "Allow this command for the rest of the chat".to_owned(),
                vec![ChatGrant::CommandLine(line.to_owned())],
            ));
        }
        if let Some(grants) = self.find_minimal_grants(self.mode, existing_grants) {
            let label = match self.get_command_line() {
                Some(_) => format!("Allow similar commands for the rest of the chat: {}", format_grants(&grants)),
                None => format!("Allow for the rest of the chat: {}", format_grants(&grants)),
            };
            choices.push((label, grants));
        }
        choices.retain(|(_, grants)| avoids_prompt(grants));
        choices.into_iter().map(|(label, grants)| (label, ApprovalChoice::Grant(grants))).collect()
    }

    /// The choice that adds a workspace root, if all writes outside the workspace are under one directory.
    pub fn get_add_directory_choice(&self) -> Option<(String, ApprovalChoice)> {
        let outside_files = self
            .iter_files()
            .filter(|file| file.access.is_mutation() && !self.context.workspace_roots.contains(&file.path));
        let mut directories = outside_files.map(|file| {
            let is_target = |path: &&Path| path.is_dir() && (*path != file.path || file.access == FileAccess::Write);
            file.path.ancestors().find(is_target).filter(|directory| directory.parent().is_some())
        });
        let directory = directories.next()??;
        let protected_paths = &self.context.protected_paths;
        let is_unprotected = !protected_paths.is_secret(directory)
            && protected_paths.find_protected_area(directory).is_none()
            && !directory.starts_with("/dev");
        let avoids_prompt = !self.has_kind(|kind| kind == OperationKind::AlwaysAsk);
        (is_unprotected
            && avoids_prompt
            && directories.all(|other_directory| {
                other_directory.is_some_and(|other_directory| other_directory.starts_with(directory))
            }))
        .then(|| {
            let label = format!("Allow, and add {} to the working directories", self.context.display_path(directory));
            (label, ApprovalChoice::AddDirectory(directory.to_owned()))
        })
    }

    /// Names the rules or the mode that would allow a call that only the current mode disallows.
    pub fn describe_remedy(&self) -> String {
        let mode = if self.mode == PermissionMode::ConfirmEdits { PermissionMode::Default } else { self.mode };
        let grants = self
            .find_minimal_grants(mode, &[])
            .filter(|grants| self.is_allowed_with(mode, &grants.iter().collect::<Vec<_>>()));
        let rules: Vec<String> = (grants.iter().flatten())
            .filter_map(|grant| if let ChatGrant::Rule { rule, .. } = grant { Some(rule.to_string()) } else { None })
            .collect();
        let mode_suffix = if mode == self.mode { "" } else { " in default mode" };
        let rule_remedy = (!rules.is_empty()).then(|| format!("the allow rule {}{mode_suffix}", rules.join(" with ")));
        let permissive_mode =
            PermissionMode::ALL.into_iter().find(|mode| *mode > self.mode && self.is_allowed_with(*mode, &[]));
        let mode_remedy = permissive_mode.map(|mode| format!("--permission-mode {}", mode.as_str()));
        let is_allowed_by_mode = self.get_allow_sources(self.mode, &[]).iter().all(Option::is_some)
            && !self.has_kind(|kind| kind == OperationKind::HostAccess);
        let sandbox_remedy =
            (is_allowed_by_mode && self.lacks_sandbox()).then(|| "a working sandbox, or --no-sandbox".to_owned());
        let is_combination =
            self.get_allow_sources(self.mode, &[]).iter().all(Option::is_some) && !self.lacks_sandbox();
        let split_remedy = is_combination.then(|| "running each part in a call of its own".to_owned());
        let remedies: Vec<String> =
            [split_remedy, rule_remedy, mode_remedy, sandbox_remedy].into_iter().flatten().collect();
        match remedies.as_slice() {
            [] => "only the user can allow it, on a card in the chat".to_owned(),
            _ => format!("{} would allow it", remedies.join(" or ")),
        }
    }

    /// The narrowest grants that cover the operations that nothing allows yet.
    fn find_minimal_grants(&self, mode: PermissionMode, existing_grants: &[&ChatGrant]) -> Option<Vec<ChatGrant>> {
        let allow_sources = self.get_allow_sources(mode, existing_grants);
        let mut uncovered_operations: Vec<&Operation> = self
            .operations
            .iter()
            .zip(&allow_sources)
            .filter(|(_, allow_source)| allow_source.is_none())
            .map(|(operation, _)| operation)
            .collect();
        if uncovered_operations.is_empty() {
            // Approval is needed only because no sandbox is available.
            uncovered_operations = self
                .operations
                .iter()
                .filter(|operation| operation.kind.is_opaque() || operation.kind == OperationKind::Import)
                .collect();
        }
        // A rule for a program also covers the paths that it is given.
        uncovered_operations.sort_by_key(|operation| operation.kind == OperationKind::ReadOutsideWorkspace);
        let mut grants: Vec<ChatGrant> = Vec::new();
        for operation in uncovered_operations {
            if !grants.iter().any(|grant| grant.allows_operation(&self.tool, operation)) {
                grants.push(self.find_minimal_grant(operation).filter(|_| grants.len() < MAX_RULES_PER_CHOICE)?);
            }
        }
        (!grants.is_empty()).then_some(grants)
    }

    fn find_minimal_grant(&self, operation: &Operation) -> Option<ChatGrant> {
        let rule_text = match (&operation.command, &operation.subject) {
            _ if operation.kind == OperationKind::Import => return None,
            (_, OperationSubject::File(file)) if operation.kind == OperationKind::ReadOutsideWorkspace => {
                format!("Read({})", self.escape_path_glob(&file.path))
            }
            (Some(command), _) => format!("Bash({}:*)", command.format_rule_prefix()?),
            (None, OperationSubject::File(file)) => {
                let tool = if file.access == FileAccess::Delete { "Delete" } else { "Edit" };
                let directory = self.escape_path_glob(file.path.parent()?);
                format!("{tool}({}/**)", directory.trim_end_matches('/'))
            }
            (None, OperationSubject::Url(url)) => format!("WebFetch(domain:{})", url.host_str()?),
            _ if self.get_command_line().is_some() => return None,
            _ => self.tool.clone(),
        };
        let rule = Box::new(PermissionRule::parse(&rule_text, &self.context.settings.paths).ok()?);
        Some(ChatGrant::Rule { rule, instance: get_instance_name(operation).map(str::to_owned) })
    }

    fn escape_path_glob(&self, path: &Path) -> String {
        globset::escape(&self.context.display_path(path))
    }
}

fn format_grants(grants: &[ChatGrant]) -> String {
    grants.iter().map(ChatGrant::to_string).collect::<Vec<_>>().join(", ")
}
