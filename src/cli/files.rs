//! `otto files`: versions, the trash and undo, from a shell.

use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use serde_json::{Value, json};

use super::{UsageError, output};
use crate::relocation;
use crate::settings::{Settings, WorkspaceRoots};
use crate::text::{format_size, format_time};
use crate::vault::describe;
use crate::vault::folding::{FoldedRow, fold_changes};
use crate::vault::listing::{ListingKind, ListingOrder, ListingRow};
use crate::vault::{ChangeDiff, ChangeOrigin, HistoryScope, PathChange, RestorePlan, Vault};

#[derive(Debug, clap::Args)]
pub struct FilesArgs {
    #[command(subcommand)]
    action: FilesAction,
}

#[derive(Debug, clap::Subcommand)]
enum FilesAction {
    /// List the working directories
    Locations {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// List the files that Otto has changed in this project
    Changes(ListingArgs),
    /// List the earlier states of a path, or of all changed files
    Versions {
        path: Option<PathBuf>,
        #[command(flatten)]
        view: ListingArgs,
    },
    /// List what was deleted in the last 30 days
    Trash(ListingArgs),
    /// Show what restoring a path would change
    Diff(VersionArgs),
    /// Bring back an earlier state of a file, or a deleted file or directory
    Restore(VersionArgs),
    /// Take back the last turn's changes in this project
    Undo {
        #[command(flatten)]
        consent: ConfirmationArgs,
        #[command(flatten)]
        unattributed: UnattributedChoice,
    },
    /// Take back the last undo
    Redo(ConfirmationArgs),
    /// Take over the chats and versions of a project that was copied here and removed, or list such projects
    Adopt {
        /// The project's earlier path
        path: Option<PathBuf>,
        #[command(flatten)]
        consent: ConfirmationArgs,
    },
    /// Rebuild a corrupt index of the versions and the trash, and keep the old one
    Repair,
    /// Free space by forgetting older versions and trash for good, in every project
    Prune {
        /// How many days to keep
        #[arg(long)]
        days: u16,
        #[command(flatten)]
        consent: ConfirmationArgs,
    },
}

#[derive(Debug, clap::Args)]
struct ListingArgs {
    /// Only paths that contain this
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// The order of the list
    #[arg(long, value_enum, default_value_t)]
    sort: ListingOrder,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Debug, clap::Args)]
struct VersionArgs {
    path: PathBuf,
    /// An id from `otto files versions` [default: the newest]
    #[arg(long, value_name = "ID")]
    version: Option<i64>,
}

#[derive(Debug, clap::Args)]
struct ConfirmationArgs {
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
}

/// What to do with changes that a scan found while a command ran, and that may be anyone's.
#[derive(Debug, Default, clap::Args)]
struct UnattributedChoice {
    /// Also revert the changes that Otto cannot attribute to its own commands
    #[arg(long)]
    include_unattributed: bool,
    /// Keep those changes, so that the next undo goes to the turn before
    #[arg(long, conflicts_with = "include_unattributed")]
    keep_unattributed: bool,
}

struct FilesSession {
    vault: Vault,
    settings: Arc<Settings>,
}

/// Runs the action in `args`. Exits with 1 if the user declines a confirmation.
pub async fn run(args: FilesArgs, settings: Arc<Settings>) -> Result<ExitCode> {
    let session = FilesSession { vault: Vault::new(settings.clone()), settings };
    let vault = &session.vault;
    match args.action {
        FilesAction::Locations { json } => session.print_locations(json)?,
        FilesAction::Changes(listing_args) => session.print_listing(
            vault.list_rows(ListingKind::Changed(HistoryScope::Project))?,
            &listing_args,
            "Nothing has been changed.",
        )?,
        FilesAction::Trash(listing_args) => {
            session.print_listing(vault.list_rows(ListingKind::Trash)?, &listing_args, "The trash is empty.")?
        }
        FilesAction::Versions { path, view: listing_args } => {
            let path = path.map(|path| session.settings.paths.cwd.join(path));
            session.print_listing(
                vault.list_rows(ListingKind::Versions(path.as_deref()))?,
                &listing_args,
                "No earlier states are kept.",
            )?;
        }
        FilesAction::Diff(version) => {
            session.plan_restore(&version)?.changes.iter().try_for_each(|change| session.print_diff(change))?
        }
        FilesAction::Restore(version) => session.restore_version(&version)?,
        FilesAction::Adopt { path, consent: confirmation } => return session.adopt_history(path, &confirmation),
        FilesAction::Repair => output::print_line(vault.repair_index()?)?,
        FilesAction::Undo { consent: confirmation, unattributed } => {
            return session.confirm_and_apply(
                "undo",
                vault.plan_undo(HistoryScope::Project)?,
                &confirmation,
                &unattributed,
            );
        }
        FilesAction::Redo(confirmation) => {
            return session.confirm_and_apply(
                "redo",
                vault.plan_redo(HistoryScope::Project)?,
                &confirmation,
                &UnattributedChoice::default(),
            );
        }
        FilesAction::Prune { days, consent: confirmation } => {
            if !confirmation.confirm(&format!("Forget for good all that is over {days} days old?"))? {
                return Ok(ExitCode::FAILURE);
            }
            output::print_line(format!("Freed {}.", format_size(vault.prune_history(days)?)))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

impl FilesSession {
    fn print_locations(&self, json: bool) -> Result<()> {
        let workspace_roots = WorkspaceRoots::new(&self.settings)?;
        let directories = describe::list_working_directories(&workspace_roots)
            .into_iter()
            .filter(|(directory, _)| directory != workspace_roots.scratch());
        if json {
            let to_json = |(directory, role): (PathBuf, _)| json!({"path": directory.to_string_lossy(), "role": role});
            return output::print_json(&directories.map(to_json).collect::<Value>());
        }
        { directories }
            .try_for_each(|(directory, role)| output::print_line(format!("{}  ({role})", directory.display())))
    }

    fn print_listing(&self, mut rows: Vec<ListingRow>, listing_args: &ListingArgs, empty_message: &str) -> Result<()> {
        listing_args.sort.filter_and_sort(&mut rows, listing_args.filter.as_deref().unwrap_or_default());
        if listing_args.json {
            return output::print_json(&rows);
        }
        if rows.is_empty() {
            return output::print_line(if listing_args.filter.is_some() { "Nothing matches." } else { empty_message });
        }
        output::print_line(format!("{:>6}  {:<19}  {:>9}  {:<16}  PATH", "ID", "TIME", "SIZE", "STATE"))?;
        for ListingRow { id, time: timestamp, size: bytes, state, path, .. } in &rows {
            output::print_line(format!(
                "{id:>6}  {}  {:>9}  {state:<16}  {path}",
                format_time(*timestamp),
                format_size(*bytes)
            ))?;
        }
        Ok(())
    }

    fn adopt_history(&self, old_path: Option<PathBuf>, confirmation: &ConfirmationArgs) -> Result<ExitCode> {
        let Some(old_path) = old_path else {
            let projects = relocation::list_orphaned_projects(&self.settings)?;
            output::print_line(match projects.is_empty() {
                true => "Every project with a history is still at its path.",
                false => "To add one of these histories to this project's, run:",
            })?;
            for project in projects {
                output::print_line(format!("  otto files adopt {}", shlex::try_quote(&project.to_string_lossy())?))?;
            }
            return Ok(ExitCode::SUCCESS);
        };
        let old_path = crate::vault::resolve_parent(&self.settings.paths.cwd.join(old_path));
        if !confirmation.confirm(&format!("Merge the history of {} into this project's?", old_path.display()))? {
            return Ok(ExitCode::FAILURE);
        }
        relocation::adopt_history(&self.settings, &old_path)?;
        output::print_line(format!("The history of {} is now this project's.", old_path.display()))
            .map(|()| ExitCode::SUCCESS)
    }

    fn plan_restore(&self, VersionArgs { path, version }: &VersionArgs) -> Result<RestorePlan> {
        self.vault.plan_restore(&self.vault.find_version(&self.settings.paths.cwd.join(path), *version)?)
    }

    fn print_diff(&self, change: &PathChange) -> Result<()> {
        let path = describe::format_path(&self.settings.paths, change);
        output::print_line(match self.vault.diff_change(change)? {
            ChangeDiff::Text(diff) => format!("--- {path}\n+++ {path}\n{}", diff.hunks.trim_end_matches('\n')),
            ChangeDiff::Summary(description) => format!("{path}: {description}"),
        })
    }

    fn restore_version(&self, version: &VersionArgs) -> Result<()> {
        let outcome = self.vault.apply_plan(&ChangeOrigin::for_user_action(""), self.plan_restore(version)?)?;
        let report = describe::format_outcome(&self.settings.paths, &outcome);
        if !(outcome.failures.is_empty() && outcome.conflicts.is_empty()) {
            bail!(report);
        }
        output::print_line(report)
    }

    fn confirm_and_apply(
        &self,
        verb: &str,
        plan: Option<RestorePlan>,
        confirmation: &ConfirmationArgs,
        choice: &UnattributedChoice,
    ) -> Result<ExitCode> {
        let Some(mut plan) = plan else {
            return output::print_line(format!("There is nothing to {verb} in this project."))
                .map(|()| ExitCode::SUCCESS);
        };
        let paths = &self.settings.paths;
        if choice.include_unattributed || choice.keep_unattributed {
            let changes = plan.unattributed.iter().filter(|_| choice.include_unattributed);
            let selected_paths = changes.map(|change| change.path.clone()).collect();
            plan = self.vault.select_unattributed(plan, &selected_paths)?;
        }
        for row in fold_changes(paths, &plan.changes) {
            output::print_line(format!("  {:<8}  {}", row.get_verb(), row.label))?;
        }
        for conflict in &plan.conflicts {
            output::print_line(format!("  conflict  {}", describe::format_conflict(paths, conflict)))?;
        }
        let unattributed_rows = fold_changes(paths, &plan.unattributed);
        if !unattributed_rows.is_empty() {
            output::print_line("Unattributed: these changed while a command ran, and may be someone else's work.")?;
        }
        for (number, row) in (1..).zip(&unattributed_rows) {
            output::print_line(format!("  {:<8}  {}  [{number}]", row.get_verb(), row.label))?;
        }
        if !confirmation.confirm(&format!("Go ahead with this {verb}?"))? {
            return Ok(ExitCode::FAILURE);
        }
        if !confirmation.yes
            && !unattributed_rows.is_empty()
            && let Some(selected_paths) = ask_for_selection(&unattributed_rows)?
        {
            plan = self.vault.select_unattributed(plan, &selected_paths)?;
        }
        let outcome = self.vault.apply_plan(&ChangeOrigin::for_user_action(""), plan)?;
        let mut report = describe::format_outcome(paths, &outcome);
        if outcome.undecided_count > 0 {
            report += " Run it again with --include-unattributed to revert them, or --keep-unattributed to keep them.";
        }
        if !outcome.failures.is_empty() || outcome.is_unfinished && outcome.applied_changes.is_empty() {
            bail!(report);
        }
        output::print_line(report).map(|()| ExitCode::SUCCESS)
    }
}

/// Returns the paths of the rows that the user selects, or `None` if standard input ends.
fn ask_for_selection(rows: &[FoldedRow]) -> Result<Option<HashSet<PathBuf>>> {
    loop {
        write!(io::stderr(), "Which unattributed changes do you want to revert? [all, none, or numbers] ")?;
        let mut answer = String::new();
        if io::stdin().read_line(&mut answer)? == 0 {
            return Ok(None);
        }
        let find_row = |number: &str| rows.get(number.parse::<usize>().ok()?.checked_sub(1)?);
        let selected_rows: Option<Vec<_>> = match &*answer.trim().to_lowercase() {
            "a" | "all" => Some(rows.iter().collect()),
            "n" | "none" => Some(Vec::new()),
            "" => None,
            numbers => numbers.split([' ', ',']).filter(|number| !number.is_empty()).map(find_row).collect(),
        };
        if let Some(selected_rows) = selected_rows {
            return Ok(Some(
                selected_rows.iter().flat_map(|row| &row.changes).map(|change| change.path.clone()).collect(),
            ));
        }
    }
}

impl ConfirmationArgs {
    fn confirm(&self, question: &str) -> Result<bool> {
        if self.yes {
            return Ok(true);
        }
        write!(io::stderr(), "{question} [y/N] ")?;
        let mut answer = String::new();
        if io::stdin().read_line(&mut answer)? == 0 && !io::stdin().is_terminal() {
            writeln!(io::stderr())?;
            return Err(UsageError(anyhow!("nobody answered, so nothing was changed. Add --yes to go ahead")).into());
        }
        let is_yes = matches!(&*answer.trim().to_lowercase(), "y" | "yes");
        if !is_yes {
            writeln!(io::stderr(), "Nothing was changed.")?;
        }
        Ok(is_yes)
    }
}
