//! Upgrades Airflow or one library: the plan, the automatic rewrites, and their verification.

mod compare;
mod configuration;
mod library;
mod pinning;
mod plan;
mod rewrite;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use rayon::prelude::*;

pub use compare::{ComparisonPlan, UpgradeComparison};
use library::LibraryUpgrade;
use pinning::PinUpdate;
pub use plan::UpgradePlan;
use rewrite::ModuleVisibility;

use super::check::{self, CheckTarget, FileAnalysis, Fix, RawDiagnostic};
use super::code::{FileId, ProjectCode, is_python};
use super::facts::{self, AirflowRelease};
use crate::platform::real_path;
use crate::project::{AIRFLOW, PackageVersion, normalise_package_name};
use crate::settings::Settings;
use crate::vault::{ChangeOrigin, Vault};

/// One fix often uncovers the next, as when a moved class refuses an argument.
const MAX_PASSES: usize = 24;
const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UpgradeMode {
    Report,
    /// Also computes the rewrites, and reports the diagnostics that remain.
    Fix,
}

/// A file's text before and after the rewrites.
#[derive(Clone)]
pub struct FileChange {
    pub path: PathBuf,
    pub before: String,
    pub after: String,
}

impl FileChange {
    /// Returns the byte-order mark that precedes `before` on disk, or `""`. Returns `None` if the file differs in any
    /// other way.
    fn detect_byte_order_mark(&self) -> Option<&'static str> {
        let bytes = fs::read(&self.path).unwrap_or_default();
        ["", BYTE_ORDER_MARK]
            .into_iter()
            .find(|prefix| bytes.strip_prefix(prefix.as_bytes()) == Some(self.before.as_bytes()))
    }
}

pub struct UpgradeRequest(UpgradeSubject);

enum UpgradeSubject {
    Airflow(CheckTarget),
    Library(LibraryUpgrade),
}

impl UpgradeRequest {
    /// Upgrades Airflow, unless `package` names another package.
    pub fn new(
        settings: &Settings,
        package: Option<&str>,
        from: Option<PackageVersion>,
        to: PackageVersion,
    ) -> Result<Self> {
        if let Some(package) =
            package.filter(|package| ![AIRFLOW, "airflow"].contains(&&*normalise_package_name(package)))
        {
            return Ok(Self(UpgradeSubject::Library(LibraryUpgrade::new(settings, package, from, to)?)));
        }
        let mut target = CheckTarget::new(settings, Some(to))?;
        target.current_version = from.or(target.current_version);
        Ok(Self(UpgradeSubject::Airflow(target)))
    }

    /// Returns the requirements that `create_plan` would download.
    pub fn pending_downloads(&self, settings: &Settings) -> Vec<String> {
        if let UpgradeSubject::Library(library) = &self.0 { library.pending_downloads(settings) } else { Vec::new() }
    }

    /// Computes the plan without changing the project's files. `apply_changes` writes them.
    pub async fn create_plan(self, settings: &Arc<Settings>, mode: UpgradeMode) -> Result<UpgradePlan> {
        let settings = settings.clone();
        match self.0 {
            UpgradeSubject::Airflow(target) => {
                tokio::task::spawn_blocking(move || plan_airflow_upgrade(&settings, target, mode)).await?
            }
            UpgradeSubject::Library(library) => library.create_plan(settings, mode).await,
        }
    }
}

fn plan_airflow_upgrade(settings: &Settings, target: CheckTarget, mode: UpgradeMode) -> Result<UpgradePlan> {
    let (project, to) = (&settings.paths.project, target.version.clone());
    let mut code = ProjectCode::discover(settings, &[]);
    let mut analyses = check::analyse_files(&code, &target, |_| true)?;
    let dag_files = super::report::select_dag_files(&code, &analyses);
    let mut changes = Vec::new();
    if mode == UpgradeMode::Fix {
        changes = rewrite_all(&mut code, &target, &mut analyses)?;
    }
    let get_required_package = |diagnostic: &RawDiagnostic| {
        if let Some(Fix::AddRequirement(package)) = &diagnostic.fix { Some(package.clone()) } else { None }
    };
    let raw_diagnostics = || analyses.iter().flat_map(|analysis| &analysis.diagnostics);
    let added_packages: BTreeSet<_> = raw_diagnostics().filter_map(get_required_package).collect();
    let mut diagnostics = check::collect_diagnostics(
        &code,
        raw_diagnostics()
            .filter(|diagnostic| mode == UpgradeMode::Report || get_required_package(diagnostic).is_none()),
    );
    diagnostics.extend(configuration::check_configuration(&code, &target));
    let required_by = format!("Airflow {}", target.release.version());
    let bumps: Vec<_> = (target.pins.as_slice().iter())
        .filter_map(|pin| match pin.package.as_str() {
            AIRFLOW => {
                (!pin.spec.is_empty() && !PinUpdate::is_at_version(pin, &to)).then(|| PinUpdate::for_upgrade(pin, &to))
            }
            package => {
                PinUpdate::for_dependency(pin, facts::get_dependency(package, target.release).spec, &required_by)
            }
        })
        .collect();
    if mode == UpgradeMode::Fix {
        changes.extend(pinning::compute_pin_changes(project, &target.pins, &bumps, &added_packages)?);
    }
    let python = facts::get_dependency("python", target.release).spec.to_owned();
    let (upgrade_path, from) =
        (compute_upgrade_path(target.current_version.as_ref(), &to), target.current_version.clone());
    let plan = UpgradePlan {
        package: AIRFLOW.to_owned(),
        from,
        to,
        upgrade_path,
        python,
        pin_updates: bumps,
        added_packages,
        diagnostics,
        dag_files,
        ..UpgradePlan::empty_for_target(&target)
    };
    Ok(plan.with_changes(settings, changes))
}

/// Airflow 3 migrates only recent databases, and the last series of 2 warns of all that 3 removes.
fn compute_upgrade_path(from: Option<&PackageVersion>, to: &PackageVersion) -> Vec<PackageVersion> {
    let last_airflow_2 = AirflowRelease::nearest(&(2, u32::MAX).into()).version();
    let needs_intermediate_step = to.major() >= 3 && from.is_some_and(|from| from.series() < last_airflow_2.series());
    from.into_iter().chain(needs_intermediate_step.then_some(last_airflow_2)).chain([to]).cloned().collect()
}

/// Rewrites `code` in memory until no fix is left, and updates `analyses` to match.
fn rewrite_all(
    code: &mut ProjectCode,
    target: &CheckTarget,
    analyses: &mut Vec<FileAnalysis>,
) -> Result<Vec<FileChange>> {
    let mut changes: BTreeMap<FileId, FileChange> = BTreeMap::new();
    for _ in 0..MAX_PASSES {
        let rewritten_files = rewrite_once(code, analyses);
        let changed_files: BTreeSet<_> = rewritten_files.iter().map(|(id, _)| *id).collect();
        if changed_files.is_empty() {
            break;
        }
        for (id, after) in rewritten_files {
            let file = code.get_file(id);
            let create_change =
                || FileChange { path: file.path.clone(), before: file.text().to_owned(), after: String::new() };
            changes.entry(id).or_insert_with(create_change).after.clone_from(&after);
            code.replace_text(id, after);
        }
        let stale_files =
            analyses.extract_if(.., |analysis| analysis.reached_files.iter().any(|id| changed_files.contains(id)));
        let stale_files: BTreeSet<_> = stale_files.map(|analysis| analysis.entry_file).collect();
        analyses.extend(check::analyse_files(code, target, |id| stale_files.contains(&id))?);
    }
    Ok(changes.into_values().collect())
}

fn rewrite_once(code: &ProjectCode, analyses: &[FileAnalysis]) -> Vec<(FileId, String)> {
    let mut by_file: BTreeMap<FileId, Vec<&RawDiagnostic>> = BTreeMap::new();
    for diagnostic in
        analyses.iter().flat_map(|analysis| &analysis.diagnostics).filter(|diagnostic| diagnostic.fix.is_some())
    {
        by_file.entry(diagnostic.location.file).or_default().push(diagnostic);
    }
    let shared_files: BTreeSet<_> = analyses
        .iter()
        .flat_map(|file_analysis| file_analysis.reached_files.iter().filter(|id| **id != file_analysis.entry_file))
        .collect();
    let rewrite = |(id, mut raw_diagnostics): (FileId, Vec<&RawDiagnostic>)| {
        raw_diagnostics.sort_by_key(|diagnostic| diagnostic.location);
        let (file, visibility) = (
            code.get_file(id),
            if shared_files.contains(&id) { ModuleVisibility::Shared } else { ModuleVisibility::Private },
        );
        let after = match is_python(&file.path) {
            true => rewrite::rewrite_python(file.text(), &raw_diagnostics, visibility),
            false => rewrite::rewrite_plain_text(file.text(), &raw_diagnostics),
        };
        // Bytes that are not UTF-8 would be lost, so such a file is not rewritten.
        (after != file.text() && !after.contains(char::REPLACEMENT_CHARACTER)).then_some((id, after))
    };
    by_file.into_par_iter().filter_map(rewrite).collect()
}

/// Writes the changes through the vault: all of them, or none if a file is no longer as it was read.
pub fn apply_changes(changes: &[FileChange], vault: &Vault, origin: &ChangeOrigin) -> Result<()> {
    let byte_order_marks: Vec<_> = changes.iter().map(FileChange::detect_byte_order_mark).collect();
    for (change, byte_order_mark) in changes.iter().zip(&byte_order_marks) {
        ensure!(
            byte_order_mark.is_some(),
            "{} has changed meanwhile, or is not UTF-8. Nothing was written",
            change.path.display()
        );
    }
    let mut writes = changes.iter().zip(byte_order_marks.into_iter().flatten());
    writes.try_for_each(|(change, byte_order_mark)| {
        vault.write_file(origin, &real_path(&change.path), format!("{byte_order_mark}{}", change.after))
    })
}
