//! `otto af`: runs one request against a running Airflow and prints its report.

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};

use super::{UsageError, output};
pub use crate::airflow::AfRequest as Args;
use crate::airflow::{AirflowInstance, AirflowSession};
use crate::settings::Settings;
use crate::text::sanitize_text;

/// Runs `request`. An irreversible one needs `--yes` or a confirmation on the terminal.
pub async fn run(request: Args, settings: Arc<Settings>) -> Result<ExitCode> {
    let airflow = AirflowSession::without_chat(settings);
    let target = request.resolve_target(&airflow).await?;
    if let Some(instance) = target.as_ref().filter(|_| request.needs_confirmation()) {
        confirm_irreversible_request(instance)?;
    }
    let report_progress = |line: String| {
        if io::stderr().is_terminal() {
            eprintln!("{}", sanitize_text(&line));
        }
    };
    let is_json = request.json;
    let report = request.run(&airflow, target, Arc::new(report_progress)).await?;
    if is_json { output::print_json(&report.json) } else { output::print_line(&report.text) }?;
    Ok(if report.is_failure { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn confirm_irreversible_request(instance: &AirflowInstance) -> Result<()> {
    let warning = format!("This cannot be undone, and acts on {instance}.");
    ensure!(io::stdin().is_terminal(), UsageError(anyhow!("{warning} Add --yes to go on")));
    eprint!("{} Go on? [y/N] ", sanitize_text(&warning));
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "nothing was changed");
    Ok(())
}
