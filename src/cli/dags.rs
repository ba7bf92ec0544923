//! `otto dags`: checks, upgrades, inspects and tests the project's Dags.

use std::fmt::Display;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use super::{UsageError, output};
use crate::dags::runtime::{PythonRunner, TestRun};
use crate::dags::upgrade::{self, ComparisonPlan, UpgradeComparison, UpgradeMode, UpgradePlan, UpgradeRequest};
use crate::dags::{self, CheckReport, DagImporter, SymbolLookup};
use crate::platform::real_path;
use crate::process::SandboxPolicy;
use crate::project::{PackageVersion, PythonInterpreter};
use crate::settings::{Settings, WorkspaceRoots};
use crate::vault::{ChangeOrigin, Vault};
use crate::{policy, process};

#[derive(Debug, clap::Args)]
pub struct DagsArgs {
    #[command(subcommand)]
    command: DagsCliCommand,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    /// Download packages without asking
    #[arg(long, global = true)]
    yes: bool,
}

#[derive(Debug, clap::Subcommand)]
enum DagsCliCommand {
    /// Find what breaks, changes or is deprecated, then import the Dags. Exits with 1 if anything breaks
    Check {
        /// Files or directories, with whatever uses them [default: the whole project]
        paths: Vec<PathBuf>,
        /// The Airflow version to check for [default: the project's]
        #[arg(long, value_name = "VERSION")]
        airflow: Option<PackageVersion>,
        /// Run none of the project's code
        #[arg(long = "static")]
        only_static: bool,
    },
    /// Plan an upgrade of Airflow or of one library. Exits with 1 while anything breaks
    Upgrade(UpgradeArgs),
    /// Show a symbol's location, signature and docstring
    Lookup {
        /// Such as airflow.sdk.DAG, BashOperator or cosmos.RenderConfig
        symbol: String,
        /// The package that holds it [default: told from the name]
        #[arg(long)]
        package: Option<String>,
        /// The package's version, which is downloaded if need be [default: the installed or pinned one]
        #[arg(long, value_name = "VERSION")]
        at: Option<PackageVersion>,
    },
    /// Draw a Dag's tasks and edges
    Graph {
        /// A Dag's id, or its file
        dag: String,
    },
    /// List a Dag's next runs with their data intervals
    Schedule {
        /// A Dag's id, or its file
        dag: String,
        /// How many runs
        #[arg(short = 'n', long, default_value_t = 5)]
        count: usize,
        /// List runs from this date on [default: now]
        #[arg(long, value_name = "DATE")]
        from: Option<String>,
    },
    /// Run a Dag or one task on a scratch metadata database. Exits with 1 if it fails
    Test(TestArgs),
}

#[derive(Debug, clap::Args)]
struct UpgradeArgs {
    /// The version to move to
    #[arg(long, value_name = "VERSION")]
    to: PackageVersion,
    /// A provider or library to upgrade in place of Airflow. Both its wheels are downloaded
    #[arg(long)]
    package: Option<String>,
    /// The version in use now [default: the pinned or installed one]
    #[arg(long, value_name = "VERSION")]
    from: Option<PackageVersion>,
    /// Move the pins and apply the mechanical rewrites, then import the project on both versions
    #[arg(long)]
    fix: bool,
    /// Leave out those imports
    #[arg(long = "static")]
    only_static: bool,
    /// A virtualenv with either version, to use in place of downloading one. May be repeated
    #[arg(long, value_name = "PATH")]
    python: Vec<PathBuf>,
}

#[derive(Debug, clap::Args)]
struct TestArgs {
    /// A Dag's id, or its file
    dag: String,
    /// Only this task
    task: Option<String>,
    /// The logical date
    #[arg(long)]
    date: Option<String>,
    /// The run's configuration
    #[arg(long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Value>(text))]
    conf: Option<Value>,
    /// An Airflow variable. May be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_key_value)]
    var: Vec<(String, String)>,
    /// An Airflow connection, as a URI or JSON. May be repeated
    #[arg(long, value_name = "ID=URI", value_parser = parse_key_value)]
    conn: Vec<(String, String)>,
    /// Give up after this long
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u64>,
}

fn parse_key_value(text: &str) -> Result<(String, String)> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).context("expected NAME=VALUE")
}

struct DagsSession {
    settings: Arc<Settings>,
    workspace_roots: WorkspaceRoots,
    importer: DagImporter,
    is_json: bool,
    is_download_approved: bool,
}

/// Runs the subcommand in `args`. Exits with 1 if a check, upgrade or test does not pass.
pub async fn run(args: DagsArgs, settings: Arc<Settings>) -> Result<ExitCode> {
    let workspace_roots = WorkspaceRoots::new(&settings)?;
    let session = DagsSession {
        importer: DagImporter::new(settings.clone(), workspace_roots.clone()),
        settings,
        workspace_roots,
        is_json: args.json,
        is_download_approved: args.yes,
    };
    let has_passed = session.run(args.command).await;
    session.importer.close().await;
    Ok(if has_passed? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl DagsSession {
    async fn run(&self, command: DagsCliCommand) -> Result<bool> {
        let Self { settings, importer, .. } = self;
        match command {
            DagsCliCommand::Check { paths, airflow, only_static } => {
                let paths: Vec<_> = paths.iter().map(|path| real_path(&settings.paths.cwd.join(path))).collect();
                let mut report = CheckReport::check_paths(settings, &paths, airflow).map_err(UsageError)?;
                let import_summary = if only_static { None } else { self.import_dags(&mut report).await };
                self.print_report(&report, import_summary)?;
                return Ok(!report.has_breaking_diagnostics());
            }
            DagsCliCommand::Upgrade(args) => return self.run_upgrade(args).await,
            DagsCliCommand::Lookup { symbol, package, at } => {
                let lookup = SymbolLookup::new(settings, &symbol, package.as_deref(), at).map_err(UsageError)?;
                self.confirm_downloads(lookup.pending_download(settings))?;
                self.print_output(&lookup.run(settings).await?)?;
            }
            DagsCliCommand::Graph { dag } => {
                let width = crossterm::terminal::size().map_or(dags::GRAPH_WIDTH, |(columns, _)| columns.into());
                self.print_output(
                    &importer
                        .build_graph(&self.build_runner()?, &dags::list_candidate_files(settings), &dag, width)
                        .await?,
                )?;
            }
            DagsCliCommand::Schedule { dag, count, from } => {
                let (runner, files) = (self.build_runner()?, dags::list_candidate_files(settings));
                self.print_output(&importer.preview_schedule(&runner, &files, &dag, count, from.as_deref()).await?)?;
            }
            DagsCliCommand::Test(args) => return self.run_test(args).await,
        }
        Ok(true)
    }

    fn print_output(&self, report: &(impl Serialize + Display)) -> Result<()> {
        if self.is_json { output::print_json(report) } else { output::print_line(report.to_string()) }
    }

    fn print_report(&self, report: &CheckReport, import_summary: Option<String>) -> Result<()> {
        if self.is_json {
            if let Some(line) = &import_summary {
                eprintln!("{}", crate::text::sanitize_text(line));
            }
            return output::print_json(&report.diagnostics);
        }
        let lines: Vec<_> = report
            .diagnostics
            .iter()
            .map(ToString::to_string)
            .chain([report.format_summary()])
            .chain(import_summary)
            .collect();
        output::print_line(lines.join("\n"))
    }

    fn build_sandbox(&self) -> Result<Option<SandboxPolicy>> {
        if self.settings.flags.no_sandbox {
            return Ok(None);
        }
        if let Some(problem) = process::get_sandbox_error(&self.settings) {
            bail!("the project's code runs only in a sandbox, or with --no-sandbox: {problem}");
        }
        Ok(Some(policy::build_import_sandbox(&self.settings, &self.workspace_roots)))
    }

    fn build_runner(&self) -> Result<PythonRunner> {
        Ok(PythonRunner {
            interpreter: dags::find_airflow_interpreter(&self.settings)?,
            sandbox: self.build_sandbox()?,
        })
    }

    async fn import_dags(&self, report: &mut CheckReport) -> Option<String> {
        let airflow = crate::airflow::AirflowSession::without_chat(self.settings.clone());
        let runner = report
            .find_interpreter(&self.settings)
            .and_then(|interpreter| Ok(PythonRunner { interpreter, sandbox: self.build_sandbox()? }));
        report.verify_imports(runner, &self.importer, &airflow).await
    }

    async fn run_upgrade(&self, args: UpgradeArgs) -> Result<bool> {
        let settings = &self.settings;
        let interpreters = args.python.iter().map(|path| PythonInterpreter::from_path(&settings.paths.cwd.join(path)));
        let interpreters = interpreters.collect::<Result<_>>().map_err(UsageError)?;
        let upgrade_request =
            UpgradeRequest::new(settings, args.package.as_deref(), args.from, args.to).map_err(UsageError)?;
        self.confirm_downloads(upgrade_request.pending_downloads(settings))?;
        let plan = upgrade_request
            .create_plan(settings, if args.fix { UpgradeMode::Fix } else { UpgradeMode::Report })
            .await?;
        upgrade::apply_changes(&plan.changes, &Vault::new(settings.clone()), &ChangeOrigin::for_user_action(""))?;
        if !self.is_json {
            output::print_line(plan.to_string())?;
        }
        let comparison =
            if args.fix && !args.only_static { Some(self.compare_imports(&plan, interpreters).await) } else { None };
        let comparison = comparison.transpose().map_err(|error| format!("Not imported on both versions: {error:#}"));
        match &comparison {
            _ if self.is_json => {
                let mut plan_json = serde_json::to_value(&plan)?;
                plan_json["comparison"] =
                    comparison.as_ref().map_or_else(|error| json!({"error": error}), |result| json!(result));
                output::print_json(&plan_json)?;
            }
            Ok(Some(comparison)) => output::print_line(comparison.to_string())?,
            Ok(None) => {}
            Err(problem) => output::print_line(problem)?,
        }
        Ok(!plan.has_breaking_diagnostics()
            && !matches!(comparison, Ok(Some(result)) if !result.differences.is_empty()))
    }

    async fn compare_imports(
        &self,
        plan: &UpgradePlan,
        interpreters: Vec<PythonInterpreter>,
    ) -> Result<UpgradeComparison> {
        let (import_comparison, sandbox) =
            (ComparisonPlan::from_plan(&self.settings, plan, interpreters)?, self.build_sandbox()?);
        self.confirm_downloads(import_comparison.pending_downloads(&self.settings))?;
        import_comparison.run(&self.settings, &self.importer, self.workspace_roots.scratch(), sandbox).await
    }

    async fn run_test(&self, args: TestArgs) -> Result<bool> {
        let TestArgs { dag, task, date, conf, var, conn, timeout } = args;
        let (variables, connections) = (var.into_iter().collect(), conn.into_iter().collect());
        let test_run =
            TestRun { dag, task, date, conf, variables, connections, timeout: timeout.map(Duration::from_secs) };
        // No sandbox: a user who runs this command expects the tasks' side effects, as with `airflow dags test`.
        let runner = PythonRunner { interpreter: dags::find_airflow_interpreter(&self.settings)?, sandbox: None };
        let report =
            self.importer.run_test(&runner, &dags::list_candidate_files(&self.settings), &test_run, None).await?;
        self.print_output(&report)?;
        Ok(report.has_passed())
    }

    fn confirm_downloads(&self, downloads: impl IntoIterator<Item = String>) -> Result<()> {
        let package_list = Vec::from_iter(downloads).join(" and ");
        let package_list = crate::text::sanitize_text(&package_list);
        if package_list.is_empty() {
            return Ok(());
        }
        if !self.is_download_approved {
            ensure!(
                io::stdin().is_terminal(),
                UsageError(anyhow!("this needs to download {package_list}. Add --yes to allow that"))
            );
            eprint!("Download {package_list}? [y/N] ");
            let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
            ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "nothing was downloaded");
        }
        eprintln!("Downloading {package_list}");
        Ok(())
    }
}
