//! The `af` tool: the command line of `otto af`, subject to the permission engine.

use std::sync::{Arc, OnceLock};

use anyhow::{Context as _, Result, bail};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{PreparedCall, ReadOnlyContext, Tool, ToolContext, ToolOutput, build_spec, parse_arguments};
use crate::airflow::{AfRequest, AirflowInstance};
use crate::protocol::{AirflowAccess, ToolEffect, ToolOutcome, ToolResultDisplay, ToolSpec};
use crate::text::truncate_middle_with_notice;

const MAX_OUTPUT_BYTES: usize = 16_000;

const DESCRIPTION: &str = "The running Airflow (2 or 3), secrets masked. D, R, T are Dag, run and task ids.
health
dags list|errors, dags get|source|pause|unpause D
runs diagnose [D [R]]: why it failed; start here
runs list [D] [-s STATE], runs get|wait|clear|delete D R
runs trigger|trigger-wait D [-c JSON]
tasks list D, tasks instance|logs D R T [--grep RE]
tasks clear D R T,T [--downstream] --no-dry-run
assets list|events
config connections|variables|pools|providers
instance list|use NAME
api PATH [-X METHOD] [-F k=v]
Add --help for options.";

pub struct AfTool;

#[derive(Deserialize, JsonSchema)]
struct AfArguments {
    command: String,
}

#[async_trait]
impl Tool for AfTool {
    fn name(&self) -> &str {
        "af"
    }

    fn get_spec(&self) -> ToolSpec {
        build_spec::<AfArguments>(self.name(), DESCRIPTION)
    }

    fn is_available_to_workers(&self) -> bool {
        true
    }

    async fn prepare_call(&self, arguments: Value, context: &ReadOnlyContext) -> Result<PreparedCall> {
        let AfArguments { command } = parse_arguments(arguments)?;
        let (request, words) = match AfRequest::parse_args(&split_command(&command)?) {
            Ok(parsed_request) => parsed_request,
            Err(help) if !help.use_stderr() => {
                return Ok(PreparedCall::new(command, Vec::new(), |_, _| async move { Ok(help.to_string().into()) }));
            }
            Err(error) => bail!("{}", error.to_string().trim_start_matches("error: ").trim_end()),
        };
        let command = words.iter().map(|word| quote_word(word)).collect::<Vec<_>>().join(" ");
        let target = context.resolve_airflow_target(&request).await?;
        let instance = target.as_ref().map_or_else(|| "Otto's choice of instance".to_owned(), ToString::to_string);
        let access = request.required_access();
        let preview = format!("af {command}\non {instance}\n{}", request.side_effect().unwrap_or_default());
        let title = match &target {
            Some(target) if access != AirflowAccess::Read => format!("{command} on {}", target.name),
            _ => command.clone(),
        };
        let effects = vec![ToolEffect::Airflow { instance, command, access }];
        let prepared_call = PreparedCall::new(title, effects, |context, _| run_request(request, target, context));
        Ok(prepared_call.with_preview(ToolResultDisplay::Text(preview.trim_end().to_owned())))
    }
}

fn split_command(command: &str) -> Result<Vec<String>> {
    let words = shlex::split(command).context("The command has an unclosed quote.")?;
    if words.iter().any(|word| ["|", "||", "&&", ";", ">", "2>&1"].contains(&word.as_str())) {
        bail!("This is not a shell: give one af command. Narrow its output with --limit, or a log's with --grep.");
    }
    Ok(words.into_iter().skip_while(|word| word == "otto" || word == "af").collect())
}

/// Run ids hold `:` and `+`, which need no quotes.
fn quote_word(word: &str) -> String {
    let is_bare = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-.:+,/=@%~".contains(c));
    if is_bare { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

async fn run_request(request: AfRequest, target: Option<AirflowInstance>, context: ToolContext) -> Result<ToolOutput> {
    let (airflow, is_json, access) = (&context.workspace.airflow, request.json, request.required_access());
    // A cancelled wait must still tell the model which run it started.
    let first_progress = Arc::new(OnceLock::new());
    let (first_progress_writer, emit_live_output) = (first_progress.clone(), context.emit_live_output.clone());
    let report_progress = Arc::new(move |line: String| {
        emit_live_output(format!("{line}\n"));
        first_progress_writer.get_or_init(|| line);
    });
    let Some(report) = context.cancel.run_until_cancelled(request.run(airflow, target, report_progress)).await else {
        let content = match first_progress.get() {
            Some(line) => format!("{line}\nThe wait was stopped; the run goes on."),
            None if access == AirflowAccess::Read => "Stopped.".into(),
            None => "Stopped. Airflow may have made the change already.".into(),
        };
        return Ok(ToolOutput { content, outcome: ToolOutcome::Stopped, ..ToolOutput::default() });
    };
    let report = report?;
    if access != AirflowAccess::Read || first_progress.get().is_some() {
        let airflow = airflow.clone();
        tokio::spawn(async move { airflow.refresh_status().await });
    }
    let outcome = if report.is_failure { ToolOutcome::Failed } else { ToolOutcome::Done };
    Ok(ToolOutput {
        content: truncate_output(&if is_json { report.json.to_string() } else { report.text }),
        outcome,
        ..ToolOutput::default()
    })
}

/// Limits `text` to `MAX_OUTPUT_BYTES`, keeping its head and tail, which hold a listing's or log's heading and last
/// lines.
fn truncate_output(text: &str) -> String {
    let hint = "Ask for less with a filter, --limit or --grep.";
    let format_notice = |omitted_bytes: usize| format!("…\n[{omitted_bytes} bytes are left out here. {hint}]\n…");
    truncate_middle_with_notice(text, MAX_OUTPUT_BYTES, format_notice).into_owned()
}
