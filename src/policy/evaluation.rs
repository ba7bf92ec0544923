//! The order of evaluation. Each operation gets the decision of the first row that matches, and a call gets the
//! strictest decision of its operations.

use std::path::{Path, PathBuf};

use super::context::PolicyContext;
use super::link_local::is_link_local;
use super::operation::{FileAccess, FileOperand, Operation, OperationKind, OperationSubject, PathExtent};
use super::rules::{PatternAction, PermissionRule, RuleBehavior, RuleSet};
use super::shell::MatchResult;
use super::{ChatGrant, PermissionQuery, TurnExposure, tree};
use crate::process::{find_private_tmp_path, map_new_tmp_path};
use crate::protocol::{PermissionMode, ToolEffect};

/// One tool call with all the inputs of its decision. Evaluating it has no side effects.
pub struct CallEvaluation<'a> {
    pub context: &'a PolicyContext,
    pub rules: &'a RuleSet,
    pub turn: &'a TurnExposure,
    pub call: &'a PermissionQuery<'a>,
    /// For an MCP tool, the name that the server uses. The model and `/mcp` may use an alias, `call.tool`.
    pub tool: String,
    pub mode: PermissionMode,
    pub operations: Vec<Operation>,
    /// The first path, as the line names it, that the command creates in the sandbox's `/tmp`.
    pub new_tmp_path: Option<PathBuf>,
    /// Approval reasons for directories with too many entries to inspect.
    uninspected_reasons: Vec<String>,
}

/// What allowed an operation, which determines its sandbox mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AllowSource {
    Mode,
    Rule,
    /// A rule or a grant for the command line as a whole.
    CommandLine,
}

impl<'a> CallEvaluation<'a> {
    /// Analyzes the effects of `call`. This may read directories and run read-only git queries.
    pub fn new(
        context: &'a PolicyContext,
        rules: &'a RuleSet,
        turn: &'a TurnExposure,
        call: &'a PermissionQuery<'a>,
        mode: PermissionMode,
    ) -> Self {
        let operations = call.effects.iter().flat_map(|effect| Operation::from_effect(effect, context)).collect();
        let tool = match call.effects {
            [ToolEffect::Mcp { server, tool }, ..] => format!("mcp__{server}__{tool}"),
            _ => call.tool.to_owned(),
        };
        let mut evaluation = Self {
            context,
            rules,
            turn,
            call,
            tool,
            mode,
            operations,
            new_tmp_path: None,
            uninspected_reasons: Vec::new(),
        };
        evaluation.drop_ordinary_git_writes();
        evaluation.map_private_tmp_paths();
        evaluation.reclassify_unsandboxed_tree_reads();
        evaluation.add_descendant_operations();
        evaluation
    }

    /// Of the files that git will replace, only those that the sandbox protects need a separate decision.
    fn drop_ordinary_git_writes(&mut self) {
        let (protected_paths, rules) = (&self.context.protected_paths, self.rules);
        let is_protected = |path: &Path| {
            protected_paths.is_secret(path)
                || protected_paths.is_locked(path)
                || protected_paths.find_protected_area(path).is_some()
                || rules.restricts_path(FileAccess::Write, path)
        };
        self.operations.retain(|operation| {
            operation.kind != OperationKind::Git || operation.as_file().is_none_or(|file| is_protected(&file.path))
        });
    }

    /// A command that names a file which exists only in the sandbox's `/tmp` means that file, so it runs sandboxed.
    /// A line that the mode sandboxes anyway also creates its new files there.
    fn map_private_tmp_paths(&mut self) {
        use OperationKind::{ChangeAirflow, HostAccess, Privileged, ReadAirflow, SandboxEscape};
        if self.get_command_line().is_none()
            || self
                .has_kind(|kind| matches!(kind, HostAccess | ReadAirflow | ChangeAirflow | SandboxEscape | Privileged))
        {
            return;
        }
        let (workspace_roots, scratch) = (&self.context.workspace_roots, self.context.workspace_roots.scratch());
        let is_sandboxed =
            self.mode >= PermissionMode::AcceptEdits && self.has_kind(|kind| kind == OperationKind::RunProgram);
        let map_path = |path: &Path| {
            find_private_tmp_path(scratch, path).or_else(|| map_new_tmp_path(scratch, path).filter(|_| is_sandboxed))
        };
        for operation in &mut self.operations {
            if let OperationSubject::File(file) = &mut operation.subject
                && !workspace_roots.contains(&file.path)
                && let Some(path) = map_path(&file.path)
                && self.context.has_sandbox()
            {
                operation.kind =
                    if file.access.is_mutation() { OperationKind::RunProgram } else { OperationKind::ReadTree };
                if file.access == FileAccess::Write && !path.exists() {
                    self.new_tmp_path.get_or_insert_with(|| file.path.clone());
                }
                file.path = path;
            }
        }
    }

    /// If no sandbox will hide the secrets in a tree, reading the tree counts as reading them.
    fn reclassify_unsandboxed_tree_reads(&mut self) {
        let needs_host_access = self.has_kind(|kind| {
            matches!(kind, OperationKind::HostAccess | OperationKind::ReadAirflow | OperationKind::ChangeAirflow)
        });
        if self.has_kind(|kind| kind == OperationKind::ReadTree) && (needs_host_access || !self.context.has_sandbox()) {
            for operation in self.operations.iter_mut().filter(|operation| operation.kind == OperationKind::ReadTree) {
                match &mut operation.subject {
                    OperationSubject::File(file) => {
                        (operation.kind, file.extent) = (OperationKind::Read, PathExtent::Tree)
                    }
                    _ => operation.kind = OperationKind::RunProgram,
                }
            }
        }
    }

    /// Adds an operation for each protected or restricted path under a directory operand.
    fn add_descendant_operations(&mut self) {
        let mut descendant_operations = Vec::new();
        for (operation, file) in self.operations.iter().filter_map(|operation| Some((operation, operation.as_file()?)))
        {
            match tree::find_protected_descendants(file, &self.context.protected_paths, |path| {
                self.rules.restricts_path(file.access, path)
            }) {
                Ok(paths) => descendant_operations.extend(paths.into_iter().map(|path| Operation {
                    subject: OperationSubject::File(FileOperand {
                        access: file.access,
                        path,
                        extent: PathExtent::Single,
                    }),
                    ..operation.clone()
                })),
                Err(_) => self.uninspected_reasons.push(self.describe_file(file, "holds too many files to check")),
            }
        }
        self.operations.extend(descendant_operations);
    }

    /// Whether the kind of any operation satisfies `predicate`.
    pub fn has_kind(&self, predicate: impl Fn(OperationKind) -> bool) -> bool {
        self.operations.iter().any(|operation| predicate(operation.kind))
    }

    /// The operands of the file operations.
    pub fn iter_files(&self) -> impl Iterator<Item = &FileOperand> {
        self.operations.iter().filter_map(Operation::as_file)
    }

    /// The command line, if this is a shell call.
    pub fn get_command_line(&self) -> Option<&'a str> {
        self.call.effects.iter().find_map(|effect| match effect {
            ToolEffect::Shell { command, .. } => Some(command.as_str()),
            _ => None,
        })
    }

    /// A clause that says what `operation` does.
    pub fn describe_operation(&self, operation: &Operation) -> String {
        let Some(file) = operation.as_file() else { return operation.reason.clone() };
        let location_suffix =
            if self.context.workspace_roots.contains(&file.path) { "" } else { " outside the working directories" };
        format!("this {} {}{location_suffix}", file.access.as_verb(), self.context.display_path(&file.path))
    }

    fn describe_file(&self, file: &FileOperand, predicate: &str) -> String {
        format!("this {} {}, which {predicate}", file.access.as_verb(), self.context.display_path(&file.path))
    }

    /// Whether `operation` reads a secret file or prints a secret.
    pub fn reads_secret(&self, operation: &Operation) -> bool {
        let is_secret =
            |file: &FileOperand| file.access == FileAccess::Read && self.context.protected_paths.is_secret(&file.path);
        operation.kind == OperationKind::SecretDisclosure || operation.as_file().is_some_and(is_secret)
    }

    fn reads_unattached_secret(&self, operation: &Operation) -> bool {
        self.reads_secret(operation)
            && !operation.as_file().is_some_and(|file| self.turn.attached_secrets.contains(&file.path))
    }

    /// Rows 1 to 4: the reason to deny the call, if there is one.
    pub fn find_denial_reason(&self) -> Option<String> {
        let find_reason = |check: fn(&Self, &Operation) -> Option<String>| {
            self.operations.iter().find_map(|operation| check(self, operation))
        };
        find_reason(Self::check_locked_path)
            .or_else(|| find_reason(Self::check_deny_rules))
            .or_else(|| {
                self.describe_pattern_matches(PatternAction::Deny)
                    .next()
                    .map(|reason| format!("{reason}. Only the user can change that"))
            })
            .or_else(|| find_reason(Self::check_secret_after_untrusted_content))
            .or_else(|| find_reason(Self::check_read_only))
    }

    fn check_locked_path(&self, operation: &Operation) -> Option<String> {
        let description = match operation.as_file() {
            Some(file) if file.access.is_mutation() && self.context.protected_paths.is_locked(&file.path) => {
                self.describe_file(file, "is locked")
            }
            _ if operation.kind == OperationKind::ChangeLockedPath => operation.reason.clone(),
            _ => return None,
        };
        Some(format!("{description}. No mode, rule or approval lets Otto change it; the user can do that by hand"))
    }

    fn check_deny_rules(&self, operation: &Operation) -> Option<String> {
        let rule = match self.rules.find_path_deny_entry(operation) {
            Some(pattern) => format!("the pathDeny entry {pattern}"),
            None => format!(
                "the deny rule {}",
                self.find_restricting_rule(RuleBehavior::Deny, MatchResult::Match, operation)?
            ),
        };
        let description =
            operation.as_file().map(|_| format!("{}, and ", self.describe_operation(operation))).unwrap_or_default();
        Some(format!("{description}{rule} forbids it. Only the user can remove that, with /permissions"))
    }

    fn find_restricting_rule(
        &self,
        behavior: RuleBehavior,
        minimum_match: MatchResult,
        operation: &Operation,
    ) -> Option<String> {
        let is_match = |rule: &&PermissionRule| {
            self.iter_tool_names()
                .any(|tool| rule.match_restriction(tool, self.get_command_line(), operation) >= minimum_match)
        };
        self.rules.iter_by_behavior(behavior).find(is_match).map(ToString::to_string)
    }

    /// Each name by which a rule may match the tool.
    fn iter_tool_names(&self) -> impl Iterator<Item = &str> {
        [self.tool.as_str()].into_iter().chain(Some(self.call.tool).filter(|alias| *alias != self.tool))
    }

    fn check_secret_after_untrusted_content(&self, operation: &Operation) -> Option<String> {
        (self.turn.has_read_untrusted_content && self.reads_unattached_secret(operation)).then(|| {
            let description = operation.as_file().map_or(operation.reason.clone(), |file| self.describe_file(file, "holds a secret"));
            format!(
                "{description}, and this turn has read foreign content. The user can attach it with @, or ask for it in a \
                 new turn"
            )
        })
    }

    fn check_read_only(&self, operation: &Operation) -> Option<String> {
        let restriction = match self.mode {
            _ if operation.kind.is_read_only() => return None,
            _ if self.call.is_read_only => "a worker may only read. Report what should be done instead",
            PermissionMode::Plan => {
                "plan mode only reads. The user can change the mode with Ctrl+] or --permission-mode"
            }
            _ => return None,
        };
        Some(format!("{}, and {restriction}", self.describe_operation(operation)))
    }

    /// A clause for each command or content pattern that has `action` and matches the call.
    pub fn describe_pattern_matches(&self, action: PatternAction) -> impl Iterator<Item = String> {
        let written_texts = self.call.effects.iter().filter_map(|effect| match effect {
            ToolEffect::Write { text, .. } => text.as_deref(),
            // If the text that a command writes is known at all, it is part of the command line.
            ToolEffect::Shell { command, .. } => {
                self.iter_files().any(|file| file.access == FileAccess::Write).then_some(command.as_str())
            }
            _ => None,
        });
        let commands = self.get_command_line().into_iter().map(|line| ("command", &self.rules.command_patterns, line));
        let texts = commands.chain(written_texts.map(|text| ("text", &self.rules.content_patterns, text)));
        texts.flat_map(move |(input_name, patterns, text)| {
            patterns.iter().filter(move |pattern| pattern.action == action && pattern.is_match(text)).map(
                move |pattern| {
                    let message_suffix =
                        pattern.message.as_ref().map(|message| format!(" ({message})")).unwrap_or_default();
                    format!(
                        "the {input_name} fits the pattern `{}` in the permission files{message_suffix}",
                        pattern.text
                    )
                },
            )
        })
    }

    /// Row 5: the reasons that require approval regardless of mode, rules and grants.
    pub fn list_always_ask_reasons(&self) -> Vec<String> {
        let mut reasons: Vec<String> =
            self.operations.iter().filter_map(|operation| self.find_always_ask_reason(operation)).collect();
        reasons
            .extend(self.uninspected_reasons.iter().cloned().chain(self.describe_pattern_matches(PatternAction::Ask)));
        if self.turn.may_leak_secret() && self.has_kind(OperationKind::uses_network) {
            reasons.push("this uses the network in a turn that has read both a secret and foreign content".into());
        }
        if self.get_command_line().is_some()
            && reasons.is_empty()
            && self.context.storage_limit.measure_paths(&self.list_changed_paths()).is_none()
        {
            reasons.push("this changes more than Otto can keep, so it could not be undone".into());
        }
        reasons
    }

    fn find_always_ask_reason(&self, operation: &Operation) -> Option<String> {
        match &operation.subject {
            OperationSubject::File(file) if file.access.is_mutation() => {
                if self.context.protected_paths.is_secret(&file.path) {
                    Some(self.describe_file(file, "holds a secret"))
                } else if let Some(protected_area) = self.context.protected_paths.find_protected_area(&file.path) {
                    Some(self.describe_file(file, &format!("is part of {protected_area}")))
                } else {
                    (!self.context.workspace_roots.contains(&file.path)).then(|| self.describe_operation(operation))
                }
            }
            OperationSubject::File(file) => {
                let lists_secret = operation.kind == OperationKind::ReadOutsideWorkspace
                    && self.context.protected_paths.is_secret(&file.path);
                let is_unattached = !self.turn.attached_secrets.contains(&file.path);
                if is_unattached && (lists_secret || self.reads_secret(operation)) {
                    return Some(self.describe_file(file, "holds a secret"));
                }
                let is_outside_workspace =
                    self.rules.restricts_to_workspace && !self.context.workspace_roots.contains(&file.path);
                is_outside_workspace
                    .then(|| format!("{}, and restrictToProjectDir is set", self.describe_operation(operation)))
            }
            OperationSubject::Url(url) if is_link_local(url) => {
                Some(format!("{}, a link-local address", operation.reason))
            }
            _ if matches!(
                operation.kind,
                OperationKind::AlwaysAsk | OperationKind::SecretDisclosure | OperationKind::SandboxEscape
            ) =>
            {
                Some(operation.reason.clone())
            }
            _ => {
                let rule = self.find_restricting_rule(RuleBehavior::Deny, MatchResult::Possible, operation)?;
                Some(format!("once expanded, the command might be one that the deny rule {rule} forbids"))
            }
        }
    }

    /// Row 6: the first ask rule that may match an operation.
    pub fn find_ask_rule(&self) -> Option<String> {
        self.operations
            .iter()
            .find_map(|operation| self.find_restricting_rule(RuleBehavior::Ask, MatchResult::Possible, operation))
    }

    /// Rows 6 to 8 under `mode` and `grants`: for each operation, what allows it, or None.
    pub fn get_allow_sources(&self, mode: PermissionMode, grants: &[&ChatGrant]) -> Vec<Option<AllowSource>> {
        let allow_rules = || self.rules.iter_by_behavior(RuleBehavior::Allow);
        let is_line_allowed = self.get_command_line().is_some_and(|line| {
            allow_rules().any(|rule| rule.allows_command_line(line))
                || grants.iter().any(|grant| grant.allows_command_line(line))
        });
        let is_allowed_by_rule = |operation: &Operation| {
            self.call.is_allowed_by_hook
                || allow_rules().any(|rule| self.iter_tool_names().any(|tool| rule.allows_operation(tool, operation)))
                || grants.iter().any(|grant| grant.allows_operation(&self.tool, operation))
        };
        let get_allow_source = |operation: &Operation| match operation.kind.get_minimum_mode() {
            _ if mode == PermissionMode::ConfirmEdits
                && !operation.kind.is_read_only()
                && operation.kind != OperationKind::Import =>
            {
                None
            }
            _ if is_line_allowed => Some(AllowSource::CommandLine),
            _ if is_allowed_by_rule(operation) => Some(AllowSource::Rule),
            minimum_mode => minimum_mode.filter(|minimum_mode| *minimum_mode <= mode).map(|_| AllowSource::Mode),
        };
        self.operations.iter().map(get_allow_source).collect()
    }
}
