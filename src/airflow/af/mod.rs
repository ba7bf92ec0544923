//! The `af` commands. One definition serves `otto af` and the model's tool.

mod api;
mod assets;
mod config;
mod dags;
mod instance;
mod listing;
mod runs;
mod tasks;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use serde_json::json;

use super::client::ApiRequest;
use super::mask::AirflowRedactor;
use super::report::AfReport;
use super::{AirflowClient, AirflowInstance, AirflowOverview, AirflowSession};
use crate::protocol::AirflowAccess;

/// A callback that receives a status line while a command waits.
pub type ProgressCallback = Arc<dyn Fn(String) + Send + Sync>;

#[derive(Clone, Debug, Args)]
pub struct AfRequest {
    #[command(subcommand)]
    command: AfCommand,
    /// Use this instance in place of the current one
    #[arg(long, value_name = "NAME", global = true)]
    instance: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Clone, Debug, Subcommand)]
enum AfCommand {
    /// Airflow's version and health, its import errors and the last day's failed runs
    Health,
    /// List, read and pause Dags, and see import errors
    #[command(subcommand)]
    Dags(dags::AfDagsCommand),
    /// List, diagnose, trigger and clear runs
    #[command(subcommand)]
    Runs(runs::RunsCommand),
    /// Tasks, their logs, and clearing them
    #[command(subcommand)]
    Tasks(tasks::TasksCommand),
    /// Assets (datasets on Airflow 2) and their events
    #[command(subcommand)]
    Assets(assets::AssetsCommand),
    /// Connections, variables, pools, providers and settings, with secrets masked
    #[command(subcommand)]
    Config(config::ConfigCommand),
    /// Call any endpoint of the REST API
    Api(api::ApiArgs),
    /// See which Airflow is used, and switch
    #[command(subcommand)]
    Instance(instance::InstanceCommand),
}

#[derive(Parser)]
#[command(name = "af", about = "Work with a running Airflow", term_width = 120)]
struct AfCommandLine {
    #[command(flatten)]
    request: AfRequest,
}

/// The client, project root and progress callback that every subcommand uses.
struct AfContext {
    client: Arc<AirflowClient>,
    root: PathBuf,
    progress: ProgressCallback,
}

impl AfContext {
    async fn show_record(&self, request: &ApiRequest) -> Result<AfReport> {
        Ok(AfReport::from_record(self.client.fetch_json(request).await?, AirflowRedactor::default()))
    }
}

impl AfRequest {
    /// Parses the arguments after `af`. Also returns them with the subcommand names first, the order that permission
    /// rules match.
    pub fn parse_args(args: &[String]) -> Result<(Self, Vec<String>), clap::Error> {
        let argv = std::iter::once("af").chain(args.iter().map(String::as_str));
        let matches = AfCommandLine::command().try_get_matches_from(argv)?;
        let subcommands = std::iter::successors(matches.subcommand(), |(_, submatches)| submatches.subcommand());
        let (mut ordered_args, mut remaining_args) = (Vec::new(), args.to_vec());
        for (name, _) in subcommands {
            let is_name = |index: &usize| {
                remaining_args[*index] == name && (*index == 0 || remaining_args[index - 1] != "--instance")
            };
            ordered_args.extend((0..remaining_args.len()).find(is_name).map(|index| remaining_args.remove(index)));
        }
        ordered_args.extend(remaining_args);
        Ok((AfCommandLine::from_arg_matches(&matches)?.request, ordered_args))
    }

    /// The access level that the permission engine checks for this command.
    pub fn required_access(&self) -> AirflowAccess {
        match &self.command {
            AfCommand::Health | AfCommand::Assets(_) | AfCommand::Config(_) => AirflowAccess::Read,
            AfCommand::Dags(command) => command.required_access(),
            AfCommand::Runs(command) => command.required_access(),
            AfCommand::Tasks(command) => command.required_access(),
            AfCommand::Api(command) => command.required_access(),
            AfCommand::Instance(command) => command.required_access(),
        }
    }

    /// Describes a side effect that the command line does not show.
    pub fn side_effect(&self) -> Option<&'static str> {
        matches!(&self.command, AfCommand::Runs(command) if command.may_unpause())
            .then_some("The Dag is unpaused if it is paused.")
    }

    /// Whether the command needs interactive confirmation because `--yes` is absent.
    pub fn needs_confirmation(&self) -> bool {
        matches!(&self.command, AfCommand::Runs(command) if command.needs_confirmation())
    }

    /// Resolves the instance that the command acts on or switches to. Returns `None` for the other `instance`
    /// subcommands.
    pub async fn resolve_target(&self, airflow: &AirflowSession) -> Result<Option<AirflowInstance>> {
        match &self.command {
            AfCommand::Instance(instance::InstanceCommand::Use { name }) => {
                Ok(airflow.resolve_instance(Some(name)).await.ok())
            }
            AfCommand::Instance(_) => Ok(None),
            _ => airflow.resolve_instance(self.instance.as_deref()).await.map(Some),
        }
    }

    /// `target` is the one that was approved: the command acts on it even if discovery would now choose another.
    pub async fn run(
        self,
        airflow: &AirflowSession,
        target: Option<AirflowInstance>,
        progress: ProgressCallback,
    ) -> Result<AfReport> {
        let connect = async || {
            let is_allowed =
                self.required_access() == AirflowAccess::Read || !airflow.settings.env.is_enabled("AF_READ_ONLY");
            ensure!(is_allowed, "AF_READ_ONLY is set, so nothing in Airflow may be changed. Unset it to go on");
            let client = airflow.connect(target.ok_or_else(|| anyhow!("no instance was chosen"))?).await?;
            Ok(AfContext { client, root: airflow.project_root(), progress })
        };
        let mut report = match &self.command {
            AfCommand::Instance(command) => command.run(airflow).await?,
            AfCommand::Health => report_health(&connect().await?, airflow).await?,
            AfCommand::Dags(command) => command.run(&connect().await?).await?,
            AfCommand::Runs(command) => command.run(&connect().await?).await?,
            AfCommand::Tasks(command) => command.run(&connect().await?).await?,
            AfCommand::Assets(command) => command.run(&connect().await?).await?,
            AfCommand::Config(command) => command.run(&connect().await?).await?,
            AfCommand::Api(command) => command.run(&connect().await?).await?,
        };
        // Text is redacted as it is built. JSON is redacted here, and only if `--json` was given.
        match self.json {
            true => AirflowRedactor::default().redact_json(&mut report.json),
            false => report.json = json!(null),
        }
        Ok(report)
    }
}

async fn report_health(session: &AfContext, airflow: &AirflowSession) -> Result<AfReport> {
    let overview =
        AirflowOverview::fetch(&session.client, &session.root, Some(Vec::new()), airflow.settings.clock.now()).await?;
    let healthy_components: Vec<_> =
        overview.components.iter().filter(|(_, is_healthy)| *is_healthy).map(|(name, _)| name.as_str()).collect();
    let mut text = overview.format_summary();
    if !healthy_components.is_empty() {
        text = text.replacen('\n', &format!("\nHealthy: {}.\n", healthy_components.join(", ")), 1);
    }
    let json = json!({
        "instance": overview.name,
        "url": overview.address,
        "version": overview.version,
        "healthy": healthy_components,
        "unhealthy": overview.unhealthy_components(),
        "total_import_errors": overview.import_errors.as_ref().map(|errors| errors.total),
        "import_errors": overview.import_errors.as_ref().map(|errors| &errors.items),
        "total_failed_runs": overview.failed_runs.as_ref().map(|runs| runs.total),
        "failed_runs": overview.failed_runs.as_ref().map(|runs| &runs.items),
    });
    Ok(AfReport::new(text, json))
}

/// Rejects ids that have a special meaning as a URL path segment: `~` is Airflow's wildcard.
fn parse_id(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" | "." | ".." | "~" => Err("give one id"),
        id => Ok(id.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_line(line: &str) -> (AfRequest, Vec<String>) {
        AfRequest::parse_args(&shlex::split(line).unwrap()).unwrap()
    }

    #[test]
    fn clap_definition_is_valid() {
        AfCommandLine::command().debug_assert();
    }

    #[test]
    fn options_cannot_hide_a_commands_name_from_rules() {
        assert_eq!(
            parse_line("--instance runs runs --json delete a b").1.join(" "),
            "runs delete --instance runs --json a b"
        );
    }

    #[test]
    fn each_command_declares_its_required_access() {
        use AirflowAccess::{Change, Destroy, Read};
        for (line, access) in [
            ("runs diagnose", Read),
            ("runs clear a b --dry-run", Read),
            ("tasks clear a b c", Read),
            ("api dags -F limit=1", Read),
            ("dags pause a", Change),
            ("runs trigger-wait a", Change),
            ("instance use prod", Change),
            ("api variables -X post -f key=a -f value=b", Change),
            ("runs clear a b", Destroy),
            ("runs delete a b", Destroy),
            ("tasks clear a b c --no-dry-run", Destroy),
            ("api variables/a -X delete", Destroy),
            ("api dags/a/clearTaskInstances -X POST", Destroy),
            ("api dags/a/dagRuns/b/%63lear -X POST", Destroy),
            (r#"api variables -X PATCH --body '{"actions": [{"action": "\u0064elete"}]}'"#, Destroy),
        ] {
            assert_eq!(parse_line(line).0.required_access(), access, "{line}");
        }
    }
}
