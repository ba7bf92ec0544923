//! Verifies an upgrade by comparing the old files on the old Airflow with the new files on the new one.

use std::collections::BTreeMap;
use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use super::{FileChange, UpgradePlan};
use crate::dags::packages::PackageInstaller;
use crate::dags::runtime::{DagImporter, DagStructure, ImportOutcome, ImportReport, PythonRunner};
use crate::process::SandboxPolicy;
use crate::project::{AIRFLOW, DagLayout, PackageVersion, PinSource, PythonInterpreter, VersionPins};
use crate::settings::Settings;
use crate::{policy, walk};

/// Larger files are data, which importing a Dag should not need.
const MAX_COPIED_BYTES: u64 = 1 << 20;

/// The environments and files of a comparison.
pub struct ComparisonPlan {
    before: EnvironmentSource,
    after: EnvironmentSource,
    changes: Vec<FileChange>,
    dag_files: Vec<PathBuf>,
}

enum EnvironmentSource {
    Installed(PythonInterpreter),
    /// Requirements to install: Airflow, then the project's other packages.
    Requested(Vec<String>),
}

#[derive(Default, Serialize)]
pub struct UpgradeComparison {
    pub before: String,
    pub after: String,
    /// How many Dags have the same tasks, edges, schedule and catchup on both.
    #[serde(rename = "same")]
    pub unchanged_count: usize,
    pub differences: Vec<String>,
    /// Dags whose runs no longer cover an interval. That matters only to tasks that read dates, which get a diagnostic.
    pub without_intervals: Vec<String>,
    /// What could not be compared, and why.
    pub unverified: Vec<String>,
}

impl ComparisonPlan {
    /// Call it after the changes of `plan` are written. `preferred_interpreters` are tried before the project's
    /// interpreter.
    pub fn from_plan(
        settings: &Settings,
        plan: &UpgradePlan,
        preferred_interpreters: Vec<PythonInterpreter>,
    ) -> Result<Self> {
        let from =
            plan.from.as_ref().context("no file pins the current version, so there is nothing to compare with")?;
        let interpreters: Vec<_> =
            preferred_interpreters.into_iter().chain(PythonInterpreter::find(settings)).collect();
        let select_environment = |version: &PackageVersion, pins: &VersionPins| {
            let has_version = |python: &&PythonInterpreter| {
                let installed_version = python
                    .get_package_version(&plan.package)
                    .and_then(|installed_version| installed_version.parse::<PackageVersion>().ok());
                installed_version.is_some_and(|installed_version| installed_version.series() == version.series())
            };
            match interpreters.iter().find(has_version) {
                Some(python) => Ok(EnvironmentSource::Installed(python.clone())),
                None => build_requirements(&plan.package, version, pins).map(EnvironmentSource::Requested),
            }
        };
        let (before, after) = (
            select_environment(from, &plan.pins)?,
            select_environment(&plan.to, &VersionPins::read(&settings.paths.project))?,
        );
        Ok(Self { before, after, changes: plan.changes.clone(), dag_files: plan.dag_files.clone() })
    }

    /// Returns the requirements that `run` would download.
    pub fn pending_downloads(&self, settings: &Settings) -> Vec<String> {
        let missing_environments =
            [&self.before, &self.after].into_iter().filter_map(|environment| match environment {
                EnvironmentSource::Requested(requirements)
                    if !PackageInstaller::has_environment(settings, requirements) =>
                {
                    Some(requirements.join(" "))
                }
                _ => None,
            });
        missing_environments.collect()
    }

    /// Imports the Dag files before and after the upgrade, installing environments as needed, and compares their
    /// structure.
    pub async fn run(
        self,
        settings: &Settings,
        importer: &DagImporter,
        scratch_directory: &Path,
        sandbox: Option<SandboxPolicy>,
    ) -> Result<UpgradeComparison> {
        let mut comparison = UpgradeComparison::default();
        let copy_directory = tempfile::Builder::new().prefix("before-").tempdir_in(scratch_directory)?;
        let old_files = tokio::task::block_in_place(|| self.copy_original_project(settings, copy_directory.path()))?;
        let mut imports = Vec::new();
        let layout = DagLayout::find(settings);
        let old_layout = layout.relocate(copy_directory.path());
        for (environment, layout, files) in
            [(self.before, old_layout, &old_files), (self.after, layout, &self.dag_files)]
        {
            let interpreter = match environment {
                EnvironmentSource::Installed(interpreter) => interpreter,
                EnvironmentSource::Requested(requirements) => {
                    let (interpreter, warning) =
                        PackageInstaller::find(settings)?.ensure_environment(&requirements).await?;
                    comparison.unverified.extend(warning);
                    interpreter
                }
            };
            let runner = PythonRunner { interpreter, sandbox: sandbox.clone() };
            imports.push(importer.import_files_in_layout(&runner, &layout, files).await?);
        }
        comparison.add_imports(&imports[0], &imports[1]);
        Ok(comparison)
    }

    /// Copies the project to `copy_directory` with the changes reverted. Returns the Dag files of the copy.
    fn copy_original_project(&self, settings: &Settings, copy_directory: &Path) -> Result<Vec<PathBuf>> {
        let project = &settings.paths.project;
        let copy_path = |path: &Path| Some(copy_directory.join(path.strip_prefix(project).ok()?));
        let original_texts: BTreeMap<_, _> = self.changes.iter().map(|change| (&change.path, &change.before)).collect();
        for path in walk::list_files(project) {
            let is_small =
                fs::symlink_metadata(&path).is_ok_and(|file| file.is_file() && file.len() <= MAX_COPIED_BYTES);
            let Some(copy_path) = copy_path(&path).filter(|_| is_small && !policy::is_secret(settings, &path)) else {
                continue;
            };
            fs::create_dir_all(copy_path.parent().unwrap_or(copy_directory))?;
            match original_texts.get(&path) {
                Some(text) => fs::write(copy_path, text)?,
                None => drop(fs::copy(&path, copy_path)?),
            }
        }
        Ok(self.dag_files.iter().filter_map(|file| copy_path(file)).collect())
    }
}

fn build_requirements(package: &str, version: &PackageVersion, pins: &VersionPins) -> Result<Vec<String>> {
    let airflow =
        if package == AIRFLOW { Some(version) } else { pins.airflow_pin().and_then(|pin| pin.version.as_ref()) };
    let mut requirement_list =
        vec![airflow.context("no file pins Airflow, so there is nothing to import with")?.to_requirement(AIRFLOW)];
    requirement_list.extend((package != AIRFLOW).then(|| version.to_requirement(package)));
    for pin in pins.as_slice().iter().filter(|pin| pin.source == PinSource::Requirement && pin.package != "python") {
        if pin.package == AIRFLOW {
            requirement_list.extend((!pin.extras.is_empty()).then(|| format!("{AIRFLOW}[{}]", pin.extras.join(","))));
        } else if pin.package != package {
            requirement_list.push(format!(
                "{}{}",
                pin.package,
                if pin.spec.starts_with(['=', '<', '>']) { &pin.spec } else { "" }
            ));
        }
    }
    Ok(requirement_list)
}

impl UpgradeComparison {
    fn add_imports(&mut self, before: &ImportReport, after: &ImportReport) {
        (self.before, self.after) = (before.airflow.clone(), after.airflow.clone());
        for (old, new) in before.files.iter().zip(&after.files) {
            match (&old.outcome, &new.outcome) {
                (_, ImportOutcome::Failed { message, .. }) => {
                    self.differences.push(format!("{}: does not import: {message}", new.file.display()))
                }
                (_, ImportOutcome::Unverified { reason }) => {
                    self.unverified.push(format!("{}: {reason}", new.file.display()))
                }
                (
                    ImportOutcome::Failed { message: previous_error, .. }
                    | ImportOutcome::Unverified { reason: previous_error },
                    _,
                ) => {
                    self.unverified
                        .push(format!("{}: imports now, but did not before: {previous_error}", new.file.display()));
                }
                (ImportOutcome::Imported { dags: old }, ImportOutcome::Imported { dags: new }) => {
                    self.add_dags(old, new)
                }
            }
        }
    }

    fn add_dags(&mut self, old: &[DagStructure], new: &[DagStructure]) {
        for dag in old {
            let Some(mut counterpart) = new.iter().find(|counterpart| counterpart.id == dag.id).cloned() else {
                self.differences.push(format!("{}: is gone", dag.id));
                continue;
            };
            if dag.data_intervals && !counterpart.data_intervals {
                self.without_intervals.push(dag.id.clone());
                counterpart.data_intervals = true;
            }
            // `catchup` has an effect only on time-based schedules.
            if dag.schedule == "None" || (dag.schedule.starts_with("assets ") && !dag.schedule.contains(" or ")) {
                counterpart.catchup = dag.catchup;
            }
            let differences = dag.list_differences(&counterpart);
            self.unchanged_count += usize::from(differences.is_empty());
            self.differences.extend(differences.into_iter().map(|difference| format!("{}: {difference}", dag.id)));
        }
        let added_dags = new.iter().filter(|dag| old.iter().all(|counterpart| counterpart.id != dag.id));
        self.differences.extend(added_dags.map(|dag| format!("{}: is new", dag.id)));
    }
}

impl fmt::Display for UpgradeComparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { before, after, unchanged_count, .. } = self;
        write!(f, "Imported before (Airflow {before}) and after (Airflow {after}). ")?;
        write!(f, "Dags with the same tasks, edges, schedule and catchup: {unchanged_count}.")?;
        self.differences.iter().try_for_each(|line| write!(f, "\n  differs: {line}"))?;
        if !self.without_intervals.is_empty() {
            let dags = self.without_intervals.join(", ");
            write!(f, "\n  runs now cover an instant, which matters only to tasks that read dates: {dags}")?;
        }
        self.unverified.iter().try_for_each(|line| write!(f, "\n  could not verify: {line}"))
    }
}
