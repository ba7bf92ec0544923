//! The permission engine: maps a call's effects, the mode and the rules to a decision with a reason.
//!
//! `operation` and `shell` convert effects to operations, `evaluation` applies the rules to them, `execution_policy`
//! determines how an allowed call runs, and `grant` builds the choices of an approval prompt. `authorization` binds a
//! decision to its call. Only [`PermissionEngine`] holds state.

mod authorization;
mod context;
mod dbt;
mod evaluation;
mod execution_policy;
mod grant;
mod link_local;
mod operation;
mod protected;
mod repository;
mod rules;
mod secret_hiding;
mod shell;
#[cfg(test)]
mod tests;
mod tree;
mod wildcard;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;

pub use authorization::{AuthorizedCall, CallDecision, CallEffects, CallOrigin, PendingCall};
pub use execution_policy::build_import_sandbox;
pub use link_local::is_link_local_address;
pub use protected::is_secret;
pub use repository::{GitRepository, find_git_index, format_masking_attributes};
pub use rules::{RuleBehavior, RuleEntry, RuleScope, add_rule, check_rule, list_rules, remove_rule};
pub use secret_hiding::hide_secrets;

use crate::process::{ExecutionPolicy, LazySandboxAvailability};
use crate::protocol::{PermissionMode, ToolEffect};
use crate::settings::{Settings, WorkspaceRoots};
use crate::text::truncate_list;
use crate::walk::SizeLimit;
use context::PolicyContext;
use evaluation::{AllowSource, CallEvaluation};
use execution_policy::SandboxMode;
use grant::{ApprovalChoice, ChatGrant};
use operation::OperationKind;
use rules::RuleSet;

/// An approval prompt lists at most this many reasons.
const MAX_REASON_COUNT: usize = 3;

/// One chat's mode, rules and grants. Shared by the chat and its workers.
pub struct PermissionEngine {
    context: PolicyContext,
    state: Mutex<PermissionState>,
}

#[derive(Clone)]
struct PermissionState {
    mode: PermissionMode,
    /// The load error if a rule file is invalid, in which case every call is denied.
    rules: Result<Arc<RuleSet>, String>,
    grants: Vec<Arc<ChatGrant>>,
    turn: TurnExposure,
}

#[derive(Clone, Default)]
struct TurnExposure {
    /// The secrets that the user attached. They persist across turns, since their content is in the chat already.
    attached_secrets: Vec<PathBuf>,
    has_read_untrusted_content: bool,
    has_read_secret: bool,
}

impl TurnExposure {
    fn may_leak_secret(&self) -> bool {
        self.has_read_untrusted_content && self.has_read_secret
    }
}

pub struct PermissionQuery<'a> {
    pub tool: &'a str,
    pub effects: &'a [ToolEffect],
    /// A hook's `allow`, which counts as an allow rule.
    pub is_allowed_by_hook: bool,
    /// A worker's call: anything that is not read-only is denied, whatever the mode.
    pub is_read_only: bool,
}

pub enum PermissionDecision {
    Allow(Authorization),
    Ask(ApprovalRequest),
    Deny { reason: String },
}

/// Why a call is allowed and how it must run. It cannot run a call by itself: that takes an [`AuthorizedCall`].
pub struct Authorization {
    execution_policy: Box<ExecutionPolicy>,
    reason: &'static str,
    reads_untrusted_content: bool,
    reads_secret: bool,
}

impl Authorization {
    fn new(evaluation: &CallEvaluation<'_>, sandbox_mode: SandboxMode, reason: &'static str) -> Self {
        let reads_secret = evaluation.operations.iter().any(|operation| evaluation.reads_secret(operation));
        Self {
            execution_policy: Box::new(evaluation.build_execution_policy(sandbox_mode)),
            reason,
            reads_untrusted_content: evaluation.has_kind(OperationKind::reads_untrusted_content),
            reads_secret,
        }
    }

    /// Whether the call's result is untrusted content.
    pub fn reads_untrusted_content(&self) -> bool {
        self.reads_untrusted_content
    }

    /// Whether the call reads a secret, which the user has then attached or approved.
    pub fn reads_secret(&self) -> bool {
        self.reads_secret
    }

    /// Why the call is allowed.
    pub fn reason(&self) -> &'static str {
        self.reason
    }

    /// The sandbox and the other conditions under which the call must run.
    pub fn into_execution_policy(self) -> ExecutionPolicy {
        *self.execution_policy
    }
}

/// A call that needs the user's approval.
pub struct ApprovalRequest {
    pub reason: String,
    /// What follows approval, if the reason and the preview do not show it.
    consequence: Option<&'static str>,
    /// The labels of the approval choices; the first allows the call once.
    pub choices: Vec<String>,
    /// The rule or mode that would allow the call, for non-interactive runs.
    pub remedy: String,
    choice_actions: Vec<ApprovalChoice>,
    authorization: Box<Authorization>,
}

impl ApprovalRequest {
    fn new(
        evaluation: &CallEvaluation<'_>,
        reasons: Vec<String>,
        extra_choices: Vec<(String, ApprovalChoice)>,
        remedy: &str,
    ) -> Self {
        let reasons = truncate_list(merge_reasons(reasons), MAX_REASON_COUNT);
        let (choices, choice_actions) = [evaluation.get_default_choice()].into_iter().chain(extra_choices).unzip();
        let authorization = Box::new(Authorization::new(
            evaluation,
            evaluation.select_approved_sandbox_mode(),
            "The user approved it.",
        ));
        let (reason, consequence) = (clause_to_sentence(&reasons.join("; ")), evaluation.describe_approval());
        Self { reason, consequence, choices, remedy: clause_to_sentence(remedy), choice_actions, authorization }
    }

    /// The text of the prompt: why approval is needed, then its consequence.
    pub fn format_explanation(&self) -> String {
        [self.reason.as_str()].into_iter().chain(self.consequence).collect::<Vec<_>>().join(" ")
    }
}

/// Drops repeated reasons, keeps one cause of complexity, and joins the reasons that start with the same command.
fn merge_reasons(reasons: Vec<String>) -> Vec<String> {
    let mut seen_reasons = std::collections::HashSet::new();
    let mut merged_reasons: Vec<String> = Vec::new();
    for reason in reasons {
        if !seen_reasons.insert(if reason.starts_with(shell::TOO_COMPLEX_REASON) {
            String::new()
        } else {
            reason.clone()
        }) {
            continue;
        }
        let subject_length = reason.find("` ").filter(|_| reason.starts_with('`')).map(|index| index + "` ".len());
        let parts = subject_length.map(|length| reason.split_at(length));
        let earlier_match = parts.and_then(|(subject, _)| {
            merged_reasons.iter_mut().find(|merged_reason| merged_reason.starts_with(subject))
        });
        match earlier_match.zip(parts) {
            Some((earlier_reason, (_, predicate))) => earlier_reason.push_str(&format!(", and {predicate}")),
            None => merged_reasons.push(reason),
        }
    }
    merged_reasons
}

impl PermissionEngine {
    /// Loads the rule files. If `mode` is None, their default mode applies. `storage_limit` is the vault's.
    pub fn open(
        settings: Arc<Settings>,
        workspace_roots: WorkspaceRoots,
        mode: Option<PermissionMode>,
        storage_limit: SizeLimit,
        sandbox_availability: LazySandboxAvailability,
    ) -> Result<Self> {
        let rules = RuleSet::load(&settings)?;
        let mode = mode.unwrap_or(rules.default_mode);
        let state =
            PermissionState { mode, rules: Ok(Arc::new(rules)), grants: Vec::new(), turn: TurnExposure::default() };
        let context = PolicyContext::new(settings, workspace_roots, storage_limit, sandbox_availability);
        Ok(Self { context, state: Mutex::new(state) })
    }

    fn lock_state(&self) -> MutexGuard<'_, PermissionState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get_mode(&self) -> PermissionMode {
        self.lock_state().mode
    }

    /// Applies from the next call on.
    pub fn set_mode(&self, mode: PermissionMode) {
        self.lock_state().mode = mode;
    }

    /// Reloads the rule files and returns their entries. After an error, every call is denied.
    pub fn reload_rules(&self) -> Result<Vec<RuleEntry>> {
        let rules = RuleSet::load(&self.context.settings).map(Arc::new);
        self.lock_state().rules = rules.as_ref().map(Arc::clone).map_err(|error| format!("{error:#}"));
        Ok(rules?.entries.clone())
    }

    /// A description of each grant that the user made in this chat.
    pub fn describe_grants(&self) -> Vec<String> {
        self.lock_state().grants.iter().map(ToString::to_string).collect()
    }

    /// Removes the grant that `describe_grants` lists as `grant`.
    pub fn revoke_grant(&self, grant: &str) {
        self.lock_state().grants.retain(|existing_grant| existing_grant.to_string() != grant);
    }

    /// Resets the flags for secrets and untrusted content, and reloads the rule files.
    pub fn begin_turn(&self) {
        if let Err(error) = self.reload_rules() {
            tracing::warn!("{error:#}");
        }
        let turn = &mut self.lock_state().turn;
        (turn.has_read_untrusted_content, turn.has_read_secret) = (false, false);
    }

    /// The user attached this resolved path, so it may be read even if it is a secret. Call it after `begin_turn`.
    pub fn record_attachment(&self, path: PathBuf) {
        let is_secret = self.context.protected_paths.is_secret(&path);
        let turn = &mut self.lock_state().turn;
        turn.has_read_secret |= is_secret;
        turn.attached_secrets.extend(is_secret.then_some(path));
    }

    /// Records untrusted content that did not come from an authorized call, such as a worker's result.
    pub fn record_untrusted_content(&self) {
        self.lock_state().turn.has_read_untrusted_content = true;
    }

    /// Returns the decision for `call`, and records an allowed call's reads in the turn. To run a call, use
    /// `authorize_call`.
    pub fn evaluate_call(&self, call: &PermissionQuery<'_>) -> PermissionDecision {
        let state = self.lock_state().clone();
        let rules = match &state.rules {
            Ok(rules) => rules,
            Err(load_error) => {
                return PermissionDecision::Deny {
                    reason: format!("No tool runs until the rules can be read: {load_error}"),
                };
            }
        };
        let grants: Vec<&ChatGrant> = state.grants.iter().map(Arc::as_ref).collect();
        match decide_permission(&CallEvaluation::new(&self.context, rules, &state.turn, call, state.mode), &grants) {
            PermissionDecision::Allow(authorization) => {
                PermissionDecision::Allow(self.record_authorization(authorization))
            }
            decision => decision,
        }
    }

    /// Applies the user's selection, `request.choices[choice_index]`, and authorizes the call.
    fn approve_request(&self, request: ApprovalRequest, choice_index: usize) -> Authorization {
        let mut authorization = *request.authorization;
        match request.choice_actions.into_iter().nth(choice_index) {
            Some(ApprovalChoice::Grant(grants)) => self.lock_state().grants.extend(grants.into_iter().map(Arc::new)),
            Some(ApprovalChoice::AddDirectory(directory)) => {
                authorization
                    .execution_policy
                    .warnings
                    .extend(self.context.workspace_roots.add_root(&directory).err().map(|error| format!("{error:#}")));
            }
            Some(ApprovalChoice::Once) | None => {}
        }
        self.record_authorization(authorization)
    }

    fn record_authorization(&self, authorization: Authorization) -> Authorization {
        let turn = &mut self.lock_state().turn;
        turn.has_read_untrusted_content |= authorization.reads_untrusted_content;
        turn.has_read_secret |= authorization.reads_secret;
        authorization
    }
}

fn decide_permission(evaluation: &CallEvaluation<'_>, grants: &[&ChatGrant]) -> PermissionDecision {
    if let Some(reason) = evaluation.find_denial_reason() {
        return PermissionDecision::Deny { reason: clause_to_sentence(&reason) };
    }
    let always_ask_reasons = evaluation.list_always_ask_reasons();
    if !always_ask_reasons.is_empty() {
        let directory_choice = evaluation.get_add_directory_choice();
        let remedy = match &directory_choice {
            Some((_, ApprovalChoice::AddDirectory(path))) => {
                format!("no mode or rule allows it; --add-dir {} makes that a working directory", path.display())
            }
            _ if evaluation
                .iter_files()
                .any(|file| !file.access.is_mutation() && evaluation.context.protected_paths.is_secret(&file.path)) =>
            {
                "no mode or rule allows it; the user can share a secret by attaching it with @PATH".to_owned()
            }
            _ => "no mode or rule allows it; only the user can, on a card in the chat".to_owned(),
        };
        return PermissionDecision::Ask(ApprovalRequest::new(
            evaluation,
            always_ask_reasons,
            directory_choice.into_iter().collect(),
            &remedy,
        ));
    }
    if let Some(rule) = evaluation.find_ask_rule() {
        let remedy = format!("removing the ask rule {rule} would leave it to the mode");
        return PermissionDecision::Ask(ApprovalRequest::new(
            evaluation,
            vec![format!("the ask rule {rule} covers it")],
            Vec::new(),
            &remedy,
        ));
    }
    let allow_sources = evaluation.get_allow_sources(evaluation.mode, grants);
    let reasons = match allow_sources.iter().copied().collect::<Option<Vec<AllowSource>>>() {
        Some(allow_sources) => match evaluation.select_sandbox_mode(evaluation.mode, &allow_sources) {
            Ok(sandbox_mode) => {
                return PermissionDecision::Allow(Authorization::new(
                    evaluation,
                    sandbox_mode,
                    describe_allow_source(evaluation, &allow_sources),
                ));
            }
            Err(approval_reason) => vec![approval_reason],
        },
        None => evaluation
            .operations
            .iter()
            .zip(allow_sources)
            .filter(|(_, allow_source)| allow_source.is_none())
            .map(|(operation, _)| evaluation.describe_operation(operation))
            .collect(),
    };
    PermissionDecision::Ask(ApprovalRequest::new(
        evaluation,
        reasons,
        evaluation.list_grant_choices(grants),
        &evaluation.describe_remedy(),
    ))
}

fn describe_allow_source(evaluation: &CallEvaluation<'_>, allow_sources: &[AllowSource]) -> &'static str {
    let needs_permission = |kind: OperationKind| kind.get_minimum_mode() != Some(PermissionMode::Plan);
    let is_allowed_by_rule = evaluation
        .operations
        .iter()
        .zip(allow_sources)
        .any(|(operation, allow_source)| needs_permission(operation.kind) && *allow_source != AllowSource::Mode);
    match evaluation.has_kind(needs_permission) {
        false => "It only reads.",
        true if is_allowed_by_rule => "An allow rule covers it.",
        true => "The mode allows it.",
    }
}

/// Capitalizes `clause` and adds a period. A clause starts with a path or a command only in backticks, so neither is
/// altered.
fn clause_to_sentence(clause: &str) -> String {
    let mut characters = clause.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).chain(['.']).collect()
}
