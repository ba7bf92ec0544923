//! `otto permissions`: lists, adds and removes rules, and evaluates a command against them.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use serde::Serialize;

use super::{UsageError, output};
use crate::policy::{self, PermissionDecision, PermissionEngine, PermissionQuery, RuleBehavior, RuleScope};
use crate::process::{ExecutionPolicy, SandboxAvailability};
use crate::protocol::ToolEffect;
use crate::settings::{Settings, WorkspaceRoots};
use crate::vault::STORAGE_LIMIT;

#[derive(Debug, clap::Args)]
pub struct PermissionsArgs {
    #[command(subcommand)]
    action: PermissionsAction,
}

#[derive(Debug, clap::Subcommand)]
enum PermissionsAction {
    /// Show every rule, with the file that it comes from
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Add a rule
    Add {
        /// What the rule does
        #[arg(ignore_case = true)]
        behavior: RuleBehavior,
        /// Such as 'Bash(pytest:*)', 'Edit(dags/**)', 'WebFetch(domain:airflow.apache.org)' or Delete
        rule: String,
        /// The file to add it to
        #[arg(long, default_value = "local", ignore_case = true)]
        scope: RuleScope,
    },
    /// Remove a rule, a pathDeny entry or a pattern
    #[command(allow_missing_positional = true)]
    Remove {
        /// Remove it only where it does this
        #[arg(ignore_case = true)]
        behavior: Option<RuleBehavior>,
        /// As `list` shows it
        rule: String,
        /// Remove it only from this file
        #[arg(long, ignore_case = true)]
        scope: Option<RuleScope>,
    },
    /// Give the verdict on a shell command and the reason for it, without running it
    Check {
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// The command line, as one argument or as several words
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<String>,
    },
}

#[derive(Serialize)]
struct PermissionCheck {
    verdict: &'static str,
    sandboxed: bool,
    reason: String,
    /// How the command would run, or how to avoid the approval prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
    mode: &'static str,
}

/// Runs the action in `args`. `check` evaluates its command without running it.
pub async fn run(args: PermissionsArgs, settings: Arc<Settings>) -> Result<ExitCode> {
    match args.action {
        PermissionsAction::List { json } => print_rules(&settings, json),
        PermissionsAction::Add { behavior, rule, scope } => add_rule(&settings, scope, behavior, &rule),
        PermissionsAction::Remove { behavior, rule, scope } => remove_rule(&settings, scope, behavior, &rule),
        PermissionsAction::Check { json: true, command } => output::print_json(&check_command(settings, &command)?),
        PermissionsAction::Check { json: false, command } => {
            let PermissionCheck { verdict, reason, detail, mode, .. } = check_command(settings, &command)?;
            output::print_line(
                format!("{verdict} (in {mode} mode): {reason} {}", detail.unwrap_or_default()).trim_end(),
            )
        }
    }?;
    Ok(ExitCode::SUCCESS)
}

fn print_rules(settings: &Settings, json: bool) -> Result<()> {
    let rules = policy::list_rules(settings).map_err(UsageError)?;
    if json {
        return output::print_json(&rules);
    }
    if rules.is_empty() {
        return output::print_line("There are no rules. Add one with: otto permissions add allow 'Bash(pytest:*)'");
    }
    for entries in rules.chunk_by(|a, b| a.file == b.file) {
        output::print_line(settings.paths.display_path(&entries[0].file))?;
        for entry in entries {
            let annotation = entry.get_note().map(|annotation| format!("  ({annotation})")).unwrap_or_default();
            output::print_line(format!("  {:<5}  {}{annotation}", entry.behavior, entry.rule))?;
        }
    }
    Ok(())
}

fn add_rule(settings: &Settings, scope: RuleScope, behavior: RuleBehavior, rule: &str) -> Result<()> {
    policy::list_rules(settings).and_then(|_| policy::check_rule(settings, rule)).map_err(UsageError)?;
    let file = settings.paths.display_path(&scope.get_path(&settings.paths));
    output::print_line(match policy::add_rule(settings, scope, behavior, rule)? {
        true => format!("Added the {} rule {rule} to {file}.", behavior.as_str()),
        false => format!("{file} has that rule already."),
    })
}

fn remove_rule(
    settings: &Settings,
    scope_filter: Option<RuleScope>,
    behavior: Option<RuleBehavior>,
    rule: &str,
) -> Result<()> {
    let mut is_found = false;
    for scope in RuleScope::iter_all(&settings.paths)
        .filter(|scope| scope_filter.is_none_or(|scope_filter| scope_filter == *scope))
    {
        if policy::remove_rule(settings, scope, behavior.map(RuleBehavior::as_str), rule)? {
            is_found = true;
            output::print_line(format!(
                "Removed {rule} from {}.",
                settings.paths.display_path(&scope.get_path(&settings.paths))
            ))?;
        }
    }
    ensure!(is_found, "there is no such rule as {rule}. `otto permissions list` shows the rules");
    Ok(())
}

fn check_command(settings: Arc<Settings>, words: &[String]) -> Result<PermissionCheck> {
    let command = match words {
        [line] => line.clone(),
        _ => shlex::try_join(words.iter().map(String::as_str)).map_err(|error| UsageError(anyhow!(error)))?,
    };
    let workspace_roots = WorkspaceRoots::new(&settings).map_err(UsageError)?;
    let permission_engine = PermissionEngine::open(
        settings.clone(),
        workspace_roots,
        settings.overrides.mode,
        STORAGE_LIMIT,
        SandboxAvailability::probe_lazily(settings.clone()),
    )
    .map_err(UsageError)?;
    let effects = [ToolEffect::Shell { command, is_unsandboxed: false }];
    let mode = permission_engine.get_mode().as_str();
    Ok(
        match permission_engine.evaluate_call(&PermissionQuery {
            tool: "bash",
            effects: &effects,
            is_allowed_by_hook: false,
            is_read_only: false,
        }) {
            PermissionDecision::Allow(authorization) => {
                let (reason, execution_policy) =
                    (authorization.reason().to_owned(), authorization.into_execution_policy());
                let is_sandboxed = execution_policy.sandbox.as_ref().is_some_and(|sandbox| sandbox.is_confined);
                PermissionCheck {
                    verdict: "allow",
                    sandboxed: is_sandboxed,
                    reason,
                    detail: Some(describe_execution(&execution_policy).to_owned()),
                    mode,
                }
            }
            PermissionDecision::Ask(request) => PermissionCheck {
                verdict: "ask",
                sandboxed: false,
                reason: request.reason,
                detail: Some(request.remedy),
                mode,
            },
            PermissionDecision::Deny { reason } => {
                PermissionCheck { verdict: "deny", sandboxed: false, reason, detail: None, mode }
            }
        },
    )
}

fn describe_execution(execution_policy: &ExecutionPolicy) -> &'static str {
    match &execution_policy.sandbox {
        None => "It runs directly.",
        Some(sandbox) if !sandbox.is_confined => {
            "It runs with your own reach, except that locked paths stay read-only."
        }
        Some(sandbox) if sandbox.allows_network => "It runs confined, with the network.",
        Some(_) => "It runs confined, with no network.",
    }
}
