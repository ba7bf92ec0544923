//! `otto doctor`: checks each dependency and store, and prints one line for each with the fix for any problem.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::output;
use crate::airflow::{self, AirflowProbe};
use crate::engine::remembered;
use crate::knowledge::KnowledgeBase;
use crate::mcp::{McpServerState, McpServers};
use crate::project::PythonInterpreter;
use crate::settings::Settings;
use crate::store::ChatStore;
use crate::text::format_count;
use crate::vault::Vault;
use crate::{documents, logging, model, policy, process, tui};

#[derive(Debug, clap::Args)]
pub struct DoctorArgs {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct DoctorCheck {
    name: &'static str,
    status: DoctorStatus,
    detail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum DoctorStatus {
    Ok,
    /// Something optional is missing.
    Note,
    Problem,
}

/// Prints every check. The exit code is 0 even if some report a problem.
pub async fn run(args: DoctorArgs, settings: Arc<Settings>) -> Result<ExitCode> {
    let checks = run_checks(&settings).await?;
    if args.json {
        output::print_json(&checks)?;
    } else {
        print_checks(&checks)?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn run_checks(settings: &Arc<Settings>) -> Result<Vec<DoctorCheck>> {
    let thread_settings = settings.clone();
    let local_checks = tokio::task::spawn_blocking(move || run_local_checks(&thread_settings));
    // An error from opening the store is reported by the `chats` check.
    let last_model = ChatStore::open(settings).and_then(|store| store.load_value(remembered::MODEL)).ok().flatten();
    let (model, airflow) =
        tokio::join!(model::setup::check_model(settings, last_model.as_ref()), airflow::probe_airflow(settings));
    let (status, detail) = match airflow {
        AirflowProbe::Running(line) => (DoctorStatus::Ok, line),
        AirflowProbe::Absent(line) => (DoctorStatus::Note, line),
        AirflowProbe::Unhealthy(line) => (DoctorStatus::Problem, line),
    };
    let remote_checks = [
        DoctorCheck::from_result("model", model, DoctorStatus::Problem),
        DoctorCheck { name: "airflow", status, detail },
    ];
    Ok(remote_checks.into_iter().chain(local_checks.await?).collect())
}

fn run_local_checks(settings: &Arc<Settings>) -> [DoctorCheck; 9] {
    [
        DoctorCheck::from_result("settings", check_settings(settings), DoctorStatus::Problem),
        DoctorCheck::from_result("interpreter", PythonInterpreter::describe_status(settings), DoctorStatus::Note),
        DoctorCheck::from_result("sandbox", process::describe_sandbox(settings), DoctorStatus::Problem),
        DoctorCheck::from_result("ocr", documents::check_ocr_programs(settings), DoctorStatus::Note),
        DoctorCheck::from_result("terminal", Ok(tui::describe_keys(&settings.env)), DoctorStatus::Note),
        DoctorCheck::from_result("chats", ChatStore::check_health(settings), DoctorStatus::Problem),
        DoctorCheck::from_result("versions", Vault::new(settings.clone()).check_health(), DoctorStatus::Problem),
        DoctorCheck::from_result("undo", describe_undo(settings), DoctorStatus::Note),
        DoctorCheck::from_result("log", Ok(logging::get_log_path(settings).display().to_string()), DoctorStatus::Note),
    ]
}

fn describe_undo(settings: &Settings) -> Result<String> {
    match process::check_write_tracing(&settings.env) {
        Ok(()) => Ok("commands' writes are traced".into()),
        Err(reason) => Err(anyhow::anyhow!("{reason}, so you select which of a script's changes to undo")),
    }
}

/// Validates the configuration files that are otherwise read only when a chat opens. Starts no MCP server.
fn check_settings(settings: &Arc<Settings>) -> Result<String> {
    let (rules, servers) = (policy::list_rules(settings)?, McpServers::new(settings.clone())?);
    let failed_servers =
        servers.as_slice().iter().filter(|server| matches!(server.status().state, McpServerState::Failed(_)));
    let mut problems = KnowledgeBase::new(settings.clone()).collect_warnings();
    problems.extend(failed_servers.map(|server| format!("{} See {}.", server.unavailable_error(), server.source())));
    ensure!(problems.is_empty(), "{}", problems.join("\n"));
    Ok(format!(
        "{}, {}",
        format_count(rules.len(), "permission rule"),
        format_count(servers.as_slice().len(), "MCP server")
    ))
}

impl DoctorCheck {
    fn from_result(name: &'static str, result: Result<String>, failure_status: DoctorStatus) -> Self {
        match result {
            Ok(detail) => Self { name, status: DoctorStatus::Ok, detail },
            Err(error) => Self { name, status: failure_status, detail: format!("{error:#}") },
        }
    }
}

fn print_checks(checks: &[DoctorCheck]) -> Result<()> {
    for DoctorCheck { name, status, detail } in checks {
        let prefix = format!("{:<9}{name:<13}", ["ok", "note", "PROBLEM"][*status as usize]);
        output::print_line(format!("{prefix}{}", detail.replace('\n', &format!("\n{}", " ".repeat(prefix.len())))))?;
    }
    output::print_line(match checks.iter().filter(|check| check.status == DoctorStatus::Problem).count() {
        0 => "\nNo problems.".to_owned(),
        problem_count => format!("\n{}.", format_count(problem_count, "problem")),
    })
}
