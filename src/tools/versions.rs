//! The `versions` tool: lists a path's earlier versions, and restores one.

use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::files::{TargetPath, run_blocking};
use super::{PreparedCall, ReadOnlyContext, Tool, ToolOutput, build_spec, parse_arguments};
use crate::protocol::{ToolEffect, ToolOutcome, ToolResultDisplay, ToolSpec};
use crate::text::format_count;
use crate::vault::{ChangeDiff, PathChange, PathState, RETENTION_DAYS, describe, resolve_parent};

const MAX_LISTED_VERSIONS: usize = 50;

pub struct VersionsTool;

#[derive(Deserialize, JsonSchema)]
struct VersionsArguments {
    path: String,
    #[schemars(with = "Option<String>", description = "A listed id, or latest")]
    restore: Option<Value>,
}

#[async_trait]
impl Tool for VersionsTool {
    fn name(&self) -> &str {
        "versions"
    }

    fn get_spec(&self) -> ToolSpec {
        let description = "List or restore the earlier states of a changed or deleted path.";
        build_spec::<VersionsArguments>(self.name(), description)
    }

    fn is_available_to_workers(&self) -> bool {
        true
    }

    async fn prepare_call(&self, arguments: Value, context: &ReadOnlyContext) -> Result<PreparedCall> {
        let VersionsArguments { path, restore } = parse_arguments(arguments)?;
        let target = TargetPath::from_resolved(context, resolve_parent(&context.paths().to_absolute(path)));
        let requested_version = restore.map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        let id = match requested_version.as_deref() {
            None | Some("" | "false") => return Ok(prepare_list(target)),
            Some("latest" | "true") => None,
            Some(id) => Some(id.parse().ok().context("`restore` is an id from the list, or \"latest\".")?),
        };
        run_blocking(context, move |context| prepare_restore(&target.path, id, &context)).await
    }
}

fn prepare_list(target: TargetPath) -> PreparedCall {
    let effects = vec![ToolEffect::Search(target.path.clone())];
    PreparedCall::new_blocking(target.display_path.clone(), effects, move |context, _| {
        let versions = context.workspace.vault.list_versions(&target.path)?;
        let mut lines = vec![match versions.len() {
            0 => format!("No earlier state of {} is kept. States last {RETENTION_DAYS} days.", target.display_path),
            version_count => format!(
                "{} of {}, newest first, by id:",
                format_count(version_count, "earlier state"),
                target.display_path
            ),
        }];
        lines.extend(versions.iter().take(MAX_LISTED_VERSIONS).map(describe::format_version));
        lines.extend(
            versions
                .last()
                .filter(|_| versions.len() > MAX_LISTED_VERSIONS)
                .map(|oldest_version| format!("…\n{}", describe::format_version(oldest_version))),
        );
        Ok(lines.join("\n").into())
    })
}

fn prepare_restore(path: &Path, id: Option<i64>, context: &ReadOnlyContext) -> Result<PreparedCall> {
    let version = context.find_version(path, id)?;
    let target = TargetPath::from_resolved(context, version.change.path.clone());
    let plan = context.plan_restore(&version)?;
    ensure!(!plan.is_empty(), "{} is already in that state.", target.display_path);
    let to_effect = |change: &PathChange| match change.after {
        PathState::Absent => ToolEffect::Delete(change.path.clone()),
        _ => ToolEffect::Write { path: change.path.clone(), text: None },
    };
    let effects = plan.changes.iter().map(to_effect).collect();
    let diff = match &plan.changes[..] {
        [only_change] if let ChangeDiff::Text(diff) = context.diff_change(only_change)? => Some(diff),
        _ => None,
    };
    let format_change = |change: &PathChange| {
        format!("{} {}\n", describe::get_verb(change), describe::format_path(context.paths(), change))
    };
    let preview = diff.clone().map_or_else(
        || ToolResultDisplay::Text(plan.changes.iter().map(format_change).collect()),
        ToolResultDisplay::Diff,
    );
    let title = format!("restore {}", target.display_path);
    let prepared_call = PreparedCall::new_blocking(title, effects, move |context, _| {
        let observed_files = &context.workspace.observed_files;
        let version = observed_files.load_version(&target).ok().flatten();
        let is_current = version.is_none_or(|version| observed_files.find_conflict(&version).is_none());
        let outcome = context.workspace.vault.apply_plan(&context.origin, plan)?;
        let is_complete = outcome.failures.is_empty() && outcome.conflicts.is_empty();
        let report = describe::format_outcome(&context.workspace.settings.paths, &outcome);
        let load_version = || observed_files.load_version(&target).ok().flatten();
        let file_versions = Vec::from_iter(is_current.then(load_version).flatten());
        let files = outcome.applied_changes.into_iter().filter(|change| matches!(change.after, PathState::File(_)));
        Ok(ToolOutput {
            outcome: if is_complete { ToolOutcome::Done } else { ToolOutcome::Failed },
            changed_paths: files.map(|change| change.path).collect(),
            file_versions,
            ..target.build_change_output(&context, report, diff.filter(|_| is_complete))
        })
    });
    Ok(prepared_call.with_preview(preview))
}
