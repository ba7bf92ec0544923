//! The command line: definitions, and one short function per subcommand.

mod af;
mod args;
mod chat;
mod chats;
mod dags;
mod doctor;
mod extract;
mod files;
mod link_astro;
pub mod output;
mod permissions;
mod send;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};
use tokio::signal::unix::{SignalKind, signal};

pub use args::Cli;
use args::CliCommand;

use crate::protocol::ChatNotice;
use crate::settings::{ChatFlags, Environment, Settings};
use crate::text::sanitize_text;

/// Marks an error as bad usage or settings, which exits with 2. Any other error exits with 1.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct UsageError(pub anyhow::Error);

/// Parses the process's arguments, runs the command, and maps any error to an exit code.
pub fn main() -> ExitCode {
    let env = Environment::from_process();
    let cli = match link_astro::resolve_arguments(std::env::args_os().collect(), &env) {
        Ok(arguments) => Cli::parse_from(arguments),
        Err(code) => return code,
    };
    run(cli, env).unwrap_or_else(|error| {
        let io_error = error.downcast_ref::<std::io::Error>();
        if io_error.is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        eprintln!("otto: {}", sanitize_text(&format!("{error:#}")));
        ExitCode::from(if error.is::<UsageError>() { 2 } else { 1 })
    })
}

fn run(cli: Cli, env: Environment) -> Result<ExitCode> {
    let mut settings = load_settings(cli.flags, env).map_err(|error| cli.chat.report_startup_failure(error))?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let runtime_guard = runtime.enter();
    // With a SIGXFSZ handler, exceeding the file size limit fails the write, which can be rolled back, instead of
    // killing the process.
    let _sigxfsz_listener = signal(SignalKind::from_raw(libc::SIGXFSZ))?;
    let notices = match cli.subcommand {
        Some(CliCommand::Completions { .. } | CliCommand::LinkAstro(_) | CliCommand::Extract(_)) => Vec::new(),
        _ => follow_project(&mut settings).map_err(|error| cli.chat.report_startup_failure(error))?,
    };
    let result = match cli.subcommand {
        Some(subcommand) => {
            print_notices(&notices);
            runtime.block_on(run_subcommand(subcommand, settings))
        }
        None => chat::run(&cli.chat, settings, notices, &runtime),
    };
    runtime.block_on(crate::model::stop_local_server());
    drop(runtime_guard);
    // A thread may be stuck reading standard input; nothing else is left to wait for.
    runtime.shutdown_background();
    result
}

fn load_settings(flags: ChatFlags, env: Environment) -> Result<Arc<Settings>> {
    let cwd = std::env::current_dir().context("the current directory does not exist. Change to another")?;
    let settings = Settings::load(flags, env, cwd)?;
    crate::logging::init_logging(&settings)?;
    Ok(settings)
}

/// Otto also runs where its data directory is read-only, such as in its own sandbox, so a failure is only logged.
fn follow_project(settings: &mut Arc<Settings>) -> Result<Vec<ChatNotice>> {
    let notices = crate::relocation::follow_project(settings)
        .inspect_err(|error| tracing::warn!("cannot check whether the project has moved: {error:#}"))
        .unwrap_or_default();
    if !notices.is_empty() {
        // Trust may have been revoked.
        *settings = settings.reload()?;
    }
    Ok(notices)
}

fn print_notices(notices: &[ChatNotice]) {
    for notice in notices {
        eprintln!("otto: {}", sanitize_text(&notice.text));
    }
}

async fn run_subcommand(subcommand: CliCommand, settings: Arc<Settings>) -> Result<ExitCode> {
    match subcommand {
        CliCommand::Permissions(args) => permissions::run(args, settings).await,
        CliCommand::Files(args) => files::run(args, settings).await,
        CliCommand::Chats(args) => chats::run(args, &settings),
        CliCommand::Completions { shell } => {
            output::print_line(generate_completions(shell).trim_end()).map(|()| ExitCode::SUCCESS)
        }
        CliCommand::Af(args) => af::run(args, settings).await,
        CliCommand::Dags(args) => dags::run(args, settings).await,
        CliCommand::Send(args) => send::run(args, settings).await,
        CliCommand::LinkAstro(args) => link_astro::run(args, settings).await,
        CliCommand::Doctor(args) => doctor::run(args, settings).await,
        CliCommand::Extract(args) => extract::run(args, settings).await,
    }
}

/// Returns the completion script for `shell`.
pub fn generate_completions(shell: clap_complete::Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "otto", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}
