//! The `dags` tool, and the check that follows every edit.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use tokio::task::spawn_blocking;

use super::bash::{CommandGuard, GuardedProgram};
use super::{PreparedCall, ReadOnlyContext, Tool, ToolContext, ToolOutput, build_spec, parse_arguments};
use crate::dags::runtime::{PythonRunner, TestRun};
use crate::dags::upgrade::{self, ComparisonPlan, UpgradeMode, UpgradePlan};
use crate::dags::{self, CheckReport, Diagnostic};
use crate::platform::real_path;
use crate::project::PackageVersion;
use crate::protocol::{ToolEffect, ToolOutcome, ToolResultDisplay, ToolSpec};
use crate::settings::Settings;

/// Limits on the diagnostics returned by an explicit check, and by the check after an edit.
const MAX_DIAGNOSTICS: usize = 80;
const MAX_DIAGNOSTICS_AFTER_EDIT: usize = 15;
/// Bounds the delay after editing a module that every Dag imports.
const MAX_IMPORTS_AFTER_EDIT: usize = 20;

pub struct DagsTool;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DagsArguments {
    action: DagsAction,
    #[schemars(description = "Path, symbol or Dag id")]
    name: Option<String>,
    #[schemars(with = "Option<String>")]
    version: Option<PackageVersion>,
    package: Option<String>,
    #[schemars(with = "Option<String>")]
    from: Option<PackageVersion>,
    #[serde(default)]
    fix: bool,
    task: Option<String>,
    date: Option<String>,
    count: Option<usize>,
    #[schemars(with = "Option<Map<String, Value>>")]
    conf: Option<Value>,
    #[serde(default)]
    variables: BTreeMap<String, String>,
    #[serde(default)]
    connections: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum DagsAction {
    Check,
    Lookup,
    Upgrade,
    Graph,
    Schedule,
    Test,
}

#[async_trait]
impl Tool for DagsTool {
    fn name(&self) -> &str {
        "dags"
    }

    fn get_spec(&self) -> ToolSpec {
        let description = "Dag tools; no server needed. check: what breaks, and a real import (runs by itself after \
            edits). lookup: a symbol's signature and docs in Airflow or a library, any version. upgrade: plan moving \
            Airflow or a package to version; fix rewrites. graph, schedule, test: one Dag.";
        build_spec::<DagsArguments>(self.name(), description)
    }

    fn is_available_to_workers(&self) -> bool {
        true
    }

    async fn prepare_call(&self, arguments: Value, context: &ReadOnlyContext) -> Result<PreparedCall> {
        let arguments: DagsArguments = parse_arguments(arguments)?;
        match arguments.action {
            DagsAction::Check => Ok(prepare_check(arguments, context)),
            DagsAction::Lookup => prepare_lookup(&arguments, context),
            DagsAction::Upgrade => prepare_upgrade(arguments, context),
            DagsAction::Graph | DagsAction::Schedule => prepare_graph_or_schedule(arguments, context),
            DagsAction::Test => prepare_test(arguments, context),
        }
    }
}

/// Returns the static diagnostics for the Dags that depend on `changed_paths`, with the real import as the output's
/// `follow_up`. `None` if no Dag depends on them.
pub async fn check_changed_files(changed_paths: &[PathBuf], context: &ToolContext) -> Option<ToolOutput> {
    let changed_paths: Vec<_> = changed_paths.iter().filter(|path| dags::is_code(path)).cloned().collect();
    if changed_paths.is_empty() {
        return None;
    }
    let settings = context.workspace.settings.clone();
    let mut report = spawn_blocking(move || CheckReport::after_change(&settings, &changed_paths)).await.ok()??;
    let skipped_count = report.dag_files.len().saturating_sub(MAX_IMPORTS_AFTER_EDIT);
    report.dag_files.truncate(MAX_IMPORTS_AFTER_EDIT);
    let mut output = build_check_output(report, MAX_DIAGNOSTICS_AFTER_EDIT, &context.workspace.settings);
    if skipped_count > 0 {
        output.content +=
            &format!(" {skipped_count} more files that use it are not imported; `dags check` imports all.");
    }
    Some(output)
}

/// Formats the `max_count` most severe diagnostics, in their original order.
fn format_diagnostics(diagnostics: &[Diagnostic], max_count: usize) -> String {
    let mut selected_diagnostics: Vec<_> = diagnostics.iter().enumerate().collect();
    selected_diagnostics.sort_by_key(|(_, diagnostic)| diagnostic.severity);
    selected_diagnostics.truncate(max_count);
    selected_diagnostics.sort_by_key(|(index, _)| *index);
    let overflow_note = (diagnostics.len() > max_count)
        .then(|| format!("… and {} more. Check one file or directory at a time.\n", diagnostics.len() - max_count));
    selected_diagnostics.into_iter().map(|(_, diagnostic)| format!("{diagnostic}\n")).chain(overflow_note).collect()
}

fn build_check_output(mut report: CheckReport, max_count: usize, settings: &Settings) -> ToolOutput {
    let content = format!("{}{}", format_diagnostics(&report.diagnostics, max_count), report.format_summary());
    if report.dag_files.is_empty() {
        return content.into();
    }
    let interpreter = report.find_interpreter(settings);
    // Without an interpreter no code runs locally, so there is no effect to authorize.
    let effects = interpreter.iter().map(|_| ToolEffect::ImportDags).collect();
    let import_call =
        PreparedCall::new("Importing the Dags".to_owned(), effects, move |context, execution_policy| async move {
            let (workspace, runner) = (
                &context.workspace,
                interpreter.map(|interpreter| PythonRunner { interpreter, sandbox: execution_policy.sandbox }),
            );
            let import_summary =
                report.verify_imports(runner, &workspace.importer, &workspace.airflow).await.unwrap_or_default();
            report.diagnostics.retain(Diagnostic::is_from_import);
            Ok(format!("{}{import_summary}", format_diagnostics(&report.diagnostics, max_count)).into())
        });
    ToolOutput { follow_up: Some(import_call), ..content.into() }
}

fn prepare_check(arguments: DagsArguments, context: &ReadOnlyContext) -> PreparedCall {
    let paths: Vec<_> = arguments.name.iter().map(|path| context.paths().resolve_path(path)).collect();
    let search_root = paths.first().unwrap_or(&context.paths().project);
    let title = format!("check {}", context.paths().display_path(search_root));
    let effects = vec![ToolEffect::Search(search_root.clone())];
    PreparedCall::new_blocking(title, effects, move |context, _| {
        let settings = &context.workspace.settings;
        let report = CheckReport::check_paths(settings, &paths, arguments.version)?;
        Ok(build_check_output(report, MAX_DIAGNOSTICS, settings))
    })
}

fn to_download_effects(packages: impl IntoIterator<Item = String>) -> Vec<ToolEffect> {
    packages.into_iter().map(|package| ToolEffect::Download { package }).collect()
}

fn prepare_lookup(arguments: &DagsArguments, context: &ReadOnlyContext) -> Result<PreparedCall> {
    let symbol = arguments.name.as_deref().context("lookup needs `name`, such as airflow.sdk.DAG or BashOperator.")?;
    let (lookup, pending_download) =
        context.plan_lookup(symbol, arguments.package.as_deref(), arguments.version.clone())?;
    Ok(PreparedCall::new(format!("lookup {symbol}"), to_download_effects(pending_download), |context, _| async move {
        Ok(lookup.run(&context.workspace.settings).await?.to_string().into())
    }))
}

fn prepare_upgrade(arguments: DagsArguments, context: &ReadOnlyContext) -> Result<PreparedCall> {
    let target_version = arguments.version.context("upgrade needs `version`, the one to move to.")?;
    let title = format!("upgrade {} to {target_version}", arguments.package.as_deref().unwrap_or("Airflow"));
    let (upgrade, pending_downloads) =
        context.plan_upgrade(arguments.package.as_deref(), arguments.from, target_version)?;
    let mut effects = to_download_effects(pending_downloads);
    effects.push(ToolEffect::Search(context.paths().project.clone()));
    Ok(PreparedCall::new(title, effects, move |context, _| async move {
        let settings = &context.workspace.settings;
        let plan =
            upgrade.create_plan(settings, if arguments.fix { UpgradeMode::Fix } else { UpgradeMode::Report }).await?;
        if arguments.fix && !plan.changes.is_empty() {
            return Ok(ToolOutput { follow_up: Some(prepare_rewrite(plan)), ..ToolOutput::default() });
        }
        Ok(ToolOutput {
            follow_up: arguments.fix.then(|| prepare_comparison(&plan, settings).ok()).flatten(),
            ..format_plan(&plan).into()
        })
    }))
}

fn format_plan(plan: &UpgradePlan) -> String {
    format!(
        "{}\n\n{}{}",
        plan.format_outline(),
        format_diagnostics(&plan.diagnostics, MAX_DIAGNOSTICS),
        plan.format_summary()
    )
}

fn prepare_rewrite(plan: UpgradePlan) -> PreparedCall {
    let to_write_effect = |change: &upgrade::FileChange| ToolEffect::Write {
        path: real_path(&change.path),
        text: Some(change.after.clone()),
    };
    let effects = plan.changes.iter().map(to_write_effect).collect();
    let diffs: String = plan.diffs.iter().map(|diff| format!("{}\n{}\n", diff.path, diff.hunks)).collect();
    let title =
        format!("Rewriting {} for {} {}", crate::text::format_count(plan.changes.len(), "file"), plan.package, plan.to);
    let preview = ToolResultDisplay::Text(diffs.clone());
    let prepared_call = PreparedCall::new_blocking(title, effects, move |context, _| {
        upgrade::apply_changes(&plan.changes, &context.workspace.vault, &context.origin)?;
        let mut output = ToolOutput { detail: Some(ToolResultDisplay::Text(diffs)), ..format_plan(&plan).into() };
        match prepare_comparison(&plan, &context.workspace.settings) {
            Ok(comparison) => output.follow_up = Some(comparison),
            Err(error) => output.content += &format!("\nNot imported on both versions: {error:#}."),
        }
        Ok(output)
    });
    prepared_call.with_preview(preview)
}

fn prepare_comparison(plan: &UpgradePlan, settings: &Settings) -> Result<PreparedCall> {
    let import_comparison = ComparisonPlan::from_plan(settings, plan, Vec::new())?;
    let mut effects = to_download_effects(import_comparison.pending_downloads(settings));
    effects.push(ToolEffect::ImportDags);
    Ok(PreparedCall::new("Importing on both versions".to_owned(), effects, |context, execution_policy| async move {
        let workspace = &context.workspace;
        let run_future = import_comparison.run(
            &workspace.settings,
            &workspace.importer,
            workspace.workspace_roots.scratch(),
            execution_policy.sandbox,
        );
        Ok(run_future
            .await
            .map_or_else(
                |error| format!("Not imported on both versions: {error:#}."),
                |comparison| comparison.to_string(),
            )
            .into())
    }))
}

async fn list_candidate_files(context: &ToolContext) -> Result<Vec<PathBuf>> {
    let settings = context.workspace.settings.clone();
    Ok(spawn_blocking(move || dags::list_candidate_files(&settings)).await?)
}

fn get_dag_name(arguments: &DagsArguments) -> Result<String> {
    match &arguments.name {
        Some(dag) => Ok(dag.clone()),
        None => bail!("This action needs `name`: a Dag's id, or its file."),
    }
}

fn prepare_graph_or_schedule(arguments: DagsArguments, context: &ReadOnlyContext) -> Result<PreparedCall> {
    let (dag, interpreter) = (get_dag_name(&arguments)?, context.find_airflow_interpreter()?);
    let is_graph = matches!(arguments.action, DagsAction::Graph);
    let title = format!("{} {dag}", if is_graph { "graph" } else { "schedule" });
    Ok(PreparedCall::new(title, vec![ToolEffect::ImportDags], move |context, execution_policy| async move {
        let (importer, files) = (&context.workspace.importer, list_candidate_files(&context).await?);
        let runner = PythonRunner { interpreter, sandbox: execution_policy.sandbox };
        Ok(ToolOutput::from(match is_graph {
            true => importer.build_graph(&runner, &files, &dag, dags::GRAPH_WIDTH).await?.to_string(),
            false => importer
                .preview_schedule(&runner, &files, &dag, arguments.count.unwrap_or(5), arguments.date.as_deref())
                .await?
                .to_string(),
        }))
    }))
}

fn prepare_test(arguments: DagsArguments, context: &ReadOnlyContext) -> Result<PreparedCall> {
    let (dag, interpreter) = (get_dag_name(&arguments)?, context.find_airflow_interpreter()?);
    let DagsArguments { task, date, conf, variables, connections, .. } = arguments;
    let title = format!("test {dag} {}", task.as_deref().unwrap_or_default()).trim_end().to_owned();
    let effects = vec![ToolEffect::RunProject { description: format!("the tasks of {dag}") }];
    let test_run = TestRun { dag, task, date, conf, variables, connections, timeout: None };
    Ok(PreparedCall::new(title, effects, move |context, execution_policy| async move {
        let (files, guard) = (
            list_candidate_files(&context).await?,
            CommandGuard::acquire(execution_policy, GuardedProgram::DagTest, &context).await?,
        );
        let runner = PythonRunner { interpreter, sandbox: guard.sandbox() };
        let run_future = context.cancel.run_until_cancelled(context.workspace.importer.run_test(
            &runner,
            &files,
            &test_run,
            guard.get_trace(),
        ));
        let (content, outcome) = match run_future.await {
            Some(Ok(report)) => (report.to_string(), ToolOutcome::Done),
            Some(Err(error)) => (format!("{error:#}"), ToolOutcome::Failed),
            None => ("Stopped.".to_owned(), ToolOutcome::Stopped),
        };
        let mut output = ToolOutput { outcome, ..content.into() };
        guard.finish(&mut output).await;
        Ok(output)
    }))
}
