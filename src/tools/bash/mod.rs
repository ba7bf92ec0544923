//! The `bash` tool: runs a shell command in the foreground or as a background job.

mod change_capture;
mod git;
mod guard;
mod sandbox;

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use async_trait::async_trait;
use futures_util::FutureExt;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub use guard::{CommandGuard, GuardedProgram};
use sandbox::explain_violation;

use super::{PreparedCall, ReadOnlyContext, Tool, ToolContext, ToolOutput, build_spec, parse_arguments};
use crate::process::{BackgroundJob, ExecutionPolicy, JobStatus, ProcessExit, ProgramBuilder, ShellJob};
use crate::protocol::{ToolEffect, ToolOutcome, ToolResultDisplay, ToolSpec};
use crate::text::truncate_first_line;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_TIMEOUT: Duration = Duration::from_secs(3600);
/// Long enough to detect a background job that fails immediately.
const BACKGROUND_STARTUP_WAIT: Duration = Duration::from_millis(250);
const LIVE_OUTPUT_INTERVAL: Duration = Duration::from_millis(100);
const MAX_SANDBOX_SETUP_RETRIES: u32 = 3;

pub struct BashTool;

#[derive(Deserialize, JsonSchema)]
struct BashArguments {
    command: Option<String>,
    timeout: Option<f64>,
    background: Option<bool>,
    unsandboxed: Option<bool>,
    job: Option<usize>,
    stop: Option<bool>,
}

#[async_trait]
impl Tool for BashTool {
    fn name(&self) -> &str {
        "bash"
    }

    fn get_spec(&self) -> ToolSpec {
        let description = "Run a command in a fresh shell in the project, with no input. timeout: seconds (120). \
            background: start a job, for servers. job (no command): read its new output, waiting up to timeout, \
            or stop it. unsandboxed: ask the user, once the sandbox has blocked it.";
        build_spec::<BashArguments>(self.name(), description)
    }

    fn is_available_to_workers(&self) -> bool {
        true
    }

    async fn prepare_call(&self, arguments: Value, context: &ReadOnlyContext) -> Result<PreparedCall> {
        let arguments: BashArguments = parse_arguments(arguments)?;
        let timeout = arguments.timeout.filter(|seconds| *seconds > 0.0);
        let timeout = timeout.map(|seconds| Duration::from_secs_f64(seconds.min(MAX_TIMEOUT.as_secs_f64())));
        match (arguments.command.filter(|command| !command.trim().is_empty()), arguments.job) {
            (Some(command), _) => {
                ensure!(!command.contains('\0'), "The command holds a NUL character, which bash cannot take.");
                let run_mode = match arguments.background {
                    Some(true) => RunMode::Background,
                    _ => RunMode::Foreground(timeout.unwrap_or(DEFAULT_TIMEOUT)),
                };
                let is_unsandboxed = arguments.unsandboxed.unwrap_or_default();
                let effects = vec![ToolEffect::Shell { command: command.clone(), is_unsandboxed }];
                let preview = ToolResultDisplay::Command(command.clone());
                let title = command.clone();
                let action = move |context: ToolContext, execution_policy| async move {
                    let guard =
                        CommandGuard::acquire(execution_policy, GuardedProgram::Command(command.clone()), &context)
                            .await?;
                    run_command(&command, run_mode, guard, &context).await
                };
                Ok(PreparedCall::new(title, effects, action).with_preview(preview))
            }
            (None, Some(id)) if arguments.stop == Some(true) => prepare_stop(id, context),
            (None, Some(id)) => prepare_read(id, timeout.unwrap_or_default(), context),
            (None, None) => bail!("Give `command`, or `job` to read or stop a background job. {}", list_jobs(context)),
        }
    }
}

/// Runs the user's `!` command, without a permission check or a sandbox. Its output has the tool's size limit.
pub async fn run_user_command(command: &str, context: &ToolContext) -> Result<ToolOutput> {
    let execution_policy = ExecutionPolicy { has_unknown_writes: true, ..ExecutionPolicy::default() };
    let guard =
        match CommandGuard::acquire(execution_policy, GuardedProgram::UserCommand(command.to_owned()), context).await {
            Err(error) if context.cancel.is_cancelled() => return Err(error),
            // A full vault must not block the command that would free space.
            guard_result => guard_result.unwrap_or_default(),
        };
    run_command(command, RunMode::UserCommand, guard, context).await
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum RunMode {
    Foreground(Duration),
    Background,
    /// No timeout. The output may be private, so it is not spilled to a file that the model could read.
    UserCommand,
}

async fn run_command(
    command: &str,
    run_mode: RunMode,
    guard: CommandGuard,
    context: &ToolContext,
) -> Result<ToolOutput> {
    let workspace = &context.workspace;
    let sandbox = guard.sandbox();
    let spill_directory = (run_mode != RunMode::UserCommand).then(|| workspace.workspace_roots.scratch().to_owned());
    let program = ProgramBuilder::shell(&workspace.settings, command, sandbox.clone());
    let program = guard.variables().iter().fold(program, |program, (name, value)| program.env(name, value));
    let program = program.trace(guard.get_trace());
    let wait_timeout = match run_mode {
        RunMode::Foreground(timeout) => timeout,
        RunMode::Background => BACKGROUND_STARTUP_WAIT,
        RunMode::UserCommand => Duration::MAX,
    };
    let mut retries = if sandbox.is_some() { 0..MAX_SANDBOX_SETUP_RETRIES } else { 0..0 };
    let (job, outcome, mut note, text) = loop {
        let job = ShellJob::start(&program, spill_directory.clone())?;
        stream_live_output(&job, job.wait_for_exit(), wait_timeout, context).await;
        let (outcome, note) = resolve_outcome(&job, run_mode, context).await;
        let text = job.take_output();
        if !has_sandbox_setup_failed(&job, &text) || retries.next().is_none() {
            break (job, outcome, note, text);
        }
    };
    let violation_note =
        sandbox.and_then(|sandbox| explain_violation(&text, outcome, &sandbox, guard.irreversible_paths()));
    let guard = match job.get_status() {
        JobStatus::Ended(_) => guard,
        JobStatus::Running | JobStatus::DescendantsRunning(_) => {
            let (title, job) = if run_mode == RunMode::UserCommand {
                ("the user's command", job.without_output())
            } else {
                (command, job)
            };
            note += &format!(" job {}.", workspace.jobs.add_job(create_background_job(title, job, guard)));
            CommandGuard::default()
        }
    };
    let mut output = ToolOutput { outcome, ..join_paragraphs([text, note, violation_note.unwrap_or_default()]) };
    guard.finish(&mut output).await;
    Ok(output)
}

/// bubblewrap exits before running the command if a path to hide, such as a short-lived socket, has just been removed.
fn has_sandbox_setup_failed(job: &ShellJob, output: &str) -> bool {
    job.get_status() == JobStatus::Ended(ProcessExit::Code(1))
        && output.starts_with("bwrap: Can't ")
        && !output.contains('\n')
}

/// Stops `job` if it was cancelled or timed out. If it keeps running, the caller appends the job id to the returned
/// note.
async fn resolve_outcome(job: &ShellJob, run_mode: RunMode, context: &ToolContext) -> (ToolOutcome, String) {
    let to_outcome = |exit: ProcessExit| if exit.is_success() { ToolOutcome::Done } else { ToolOutcome::Failed };
    let stop_result = match (job.get_status(), run_mode) {
        (JobStatus::Ended(exit), _) if exit.is_success() => return (ToolOutcome::Done, String::new()),
        (JobStatus::Ended(exit), _) => return (ToolOutcome::Failed, format!("The command {exit}.")),
        _ if context.cancel.is_cancelled() => (ToolOutcome::Stopped, "Stopped by the user.".into()),
        (JobStatus::DescendantsRunning(exit), _) => {
            return (to_outcome(exit), format!("The command {exit}. What it left running is"));
        }
        (JobStatus::Running, RunMode::Background | RunMode::UserCommand) => {
            return (ToolOutcome::Done, "Running as".into());
        }
        (JobStatus::Running, RunMode::Foreground(timeout)) => {
            let seconds = timeout.as_secs_f64();
            (ToolOutcome::Failed, format!("Timed out after {seconds} s. Give a longer `timeout`, or use `background`."))
        }
    };
    job.stop().await;
    stop_result
}

fn create_background_job(title: &str, job: ShellJob, guard: CommandGuard) -> BackgroundJob {
    let (sandbox, watched_job) = (guard.sandbox(), job.clone());
    let guard = guard.into_background();
    let cleanup = async move {
        watched_job.wait_for_descendants().await;
        let mut output = ToolOutput::default();
        guard.finish(&mut output).await;
        output.content.trim().to_owned()
    };
    BackgroundJob { title: truncate_first_line(title, 60), job, sandbox, cleanup: cleanup.boxed().shared() }
}

/// Streams the output of `job` until `completion` resolves, the call is cancelled, or `wait_timeout` elapses.
async fn stream_live_output(
    job: &ShellJob,
    completion: impl Future<Output = ()>,
    wait_timeout: Duration,
    context: &ToolContext,
) {
    let forward_output = async {
        loop {
            tokio::time::sleep(LIVE_OUTPUT_INTERVAL).await;
            let text = job.take_live_output();
            if !text.is_empty() {
                (context.emit_live_output)(text);
            }
        }
    };
    tokio::select! {
        _ = tokio::time::timeout(wait_timeout, completion) => {}
        () = context.cancel.cancelled() => {}
        () = forward_output => {}
    }
}

fn join_paragraphs(parts: impl IntoIterator<Item = String>) -> ToolOutput {
    let parts: Vec<String> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    ToolOutput::from(if parts.is_empty() { "(no output)".to_owned() } else { parts.join("\n\n") })
}

fn prepare_read(id: usize, wait_timeout: Duration, context: &ReadOnlyContext) -> Result<PreparedCall> {
    let title = format!("read job {id}: {}", get_job_title(id, context)?);
    Ok(PreparedCall::new(title, Vec::new(), move |context, _| async move {
        let background_job = find_job(id, &context)?;
        stream_live_output(&background_job.job, background_job.job.wait_for_descendants(), wait_timeout, &context)
            .await;
        let note = format!("Job {id} {}.", describe_progress(background_job.job.get_status()));
        Ok(report_job(background_job, note).await)
    }))
}

fn prepare_stop(id: usize, context: &ReadOnlyContext) -> Result<PreparedCall> {
    let title = format!("stop job {id}: {}", get_job_title(id, context)?);
    Ok(PreparedCall::new(title, Vec::new(), move |context, _| async move {
        let background_job = find_job(id, &context)?;
        let note = match background_job.job.get_status() {
            JobStatus::Ended(exit) => format!("Job {id} had already ended: it {exit}."),
            JobStatus::Running | JobStatus::DescendantsRunning(_) => format!("Job {id} is stopped."),
        };
        background_job.job.stop().await;
        Ok(report_job(background_job, note).await)
    }))
}

async fn report_job(background_job: BackgroundJob, note: String) -> ToolOutput {
    let cleanup_notes = match background_job.job.get_status() {
        JobStatus::Ended(_) => background_job.cleanup.await,
        JobStatus::Running | JobStatus::DescendantsRunning(_) => String::new(),
    };
    let text = background_job.job.take_output();
    let has_failed = matches!(background_job.job.get_status(), JobStatus::Ended(exit) if !exit.is_success());
    let outcome = if has_failed { ToolOutcome::Failed } else { ToolOutcome::Done };
    let violation_note = background_job.sandbox.and_then(|sandbox| explain_violation(&text, outcome, &sandbox, &[]));
    join_paragraphs([text, note, violation_note.unwrap_or_default(), cleanup_notes])
}

fn find_job(id: usize, context: &ToolContext) -> Result<BackgroundJob> {
    let job = context.workspace.jobs.list_jobs().into_iter().nth(id.wrapping_sub(1));
    job.ok_or_else(|| anyhow!("There is no job {id}."))
}

fn get_job_title(id: usize, context: &ReadOnlyContext) -> Result<String> {
    let job = context.list_jobs().into_iter().nth(id.wrapping_sub(1));
    job.map(|(title, _)| title).ok_or_else(|| anyhow!("There is no job {id}. {}", list_jobs(context)))
}

fn list_jobs(context: &ReadOnlyContext) -> String {
    let jobs = context.list_jobs();
    if jobs.is_empty() {
        return "This chat has no jobs; they end when Otto exits.".into();
    }
    let format_job = |(id, (title, status))| format!("Job {id} ({title}) {}.", describe_progress(status));
    (1..).zip(jobs).map(format_job).collect::<Vec<_>>().join(" ")
}

fn describe_progress(progress: JobStatus) -> String {
    match progress {
        JobStatus::Running | JobStatus::DescendantsRunning(_) => "is still running".into(),
        JobStatus::Ended(exit) => exit.to_string(),
    }
}
