//! Checks the project or some of its files: static diagnostics first, then the failures of an import in Python.

use std::cell::LazyCell;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::check::{self, CheckTarget, Diagnostic, FileAnalysis, Severity};
use super::code::{self, ProjectCode, is_code, is_python};
use super::runtime::{DagImporter, ImportOutcome, ImportReport, PythonRunner};
use crate::airflow::{AirflowSession, ReparseOutcome};
use crate::platform::real_path;
use crate::process::{TreeSearchScope, search_tree};
use crate::project::{DagLayout, PackageVersion, PythonInterpreter, VersionPins};
use crate::settings::Settings;
use crate::settings::file::read_text;
use crate::text::format_count;
use crate::walk;

/// Limits queries to a running Airflow to about the files of one edit, not a whole project.
const MAX_LIVE_PARSE_FILES: usize = 20;

pub struct CheckReport {
    project: PathBuf,
    pub airflow: PackageVersion,
    pub diagnostics: Vec<Diagnostic>,
    /// How many files were analysed.
    pub checked_count: usize,
    /// The analysed files that Airflow would import.
    pub dag_files: Vec<PathBuf>,
    /// Whether the caller specified the version, in which case an import must use the same series.
    is_version_explicit: bool,
}

/// Removes the data files, such as a script's output, that no Dag code names. Only the directories that Airflow imports
/// from are searched, so that such a step does not cost a walk of the whole project.
fn remove_unused_data_files(layout: &DagLayout, paths: &mut Vec<PathBuf>) {
    let DagLayout { dags_directory, airflow_home, .. } = layout;
    let read_source = |path: &Path| read_text(path).ok().flatten().unwrap_or_default();
    let sources = LazyCell::new(|| {
        let directories = [dags_directory.clone(), airflow_home.join("plugins"), airflow_home.join("include")];
        let files: Vec<_> = directories.iter().flat_map(|directory| list_source_files(directory)).collect();
        files.par_iter().map(|path| read_source(path)).collect::<Vec<_>>()
    });
    let is_template = |source: String| source.contains("{{") || source.contains("{%");
    let (mut used_paths, mut data_paths): (Vec<_>, Vec<_>) = std::mem::take(paths)
        .into_par_iter()
        .partition(|path| is_python(path) || is_yaml(path) || is_template(read_source(path)));
    let is_named = |stem: &str| sources.iter().any(|source| source.contains(stem));
    data_paths.retain(|path| path.file_stem().and_then(OsStr::to_str).is_some_and(is_named));
    used_paths.append(&mut data_paths);
    *paths = used_paths;
}

/// The Python and YAML files under `directory`. The search is incremental, so its other files cost nothing after the first.
fn list_source_files(directory: &Path) -> Vec<PathBuf> {
    let scope = TreeSearchScope {
        root: real_path(directory),
        max_depth: usize::MAX,
        excluded_names: &walk::PACKAGE_DIRECTORY_NAMES,
        filter_key: "Dag sources".into(),
        ..TreeSearchScope::default()
    };
    search_tree(&scope, &|path, file_type| file_type.is_file() && (is_python(path) || is_yaml(path))).matches
}

/// A YAML file may define Dags by itself.
fn is_yaml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml")
}

impl CheckReport {
    /// Checks `paths` and their dependents, or the whole project if `paths` is empty. Paths must be resolved.
    pub fn check_paths(settings: &Settings, paths: &[PathBuf], airflow: Option<PackageVersion>) -> Result<Self> {
        for path in paths {
            ensure!(path.exists(), "there is no {}. Name a Dag file or a directory", settings.paths.display_path(path));
        }
        let is_version_explicit = airflow.is_some();
        let (target, code) = (CheckTarget::new(settings, airflow)?, ProjectCode::discover(settings, paths));
        let analyses = match paths {
            [] => check::analyse_files(&code, &target, |id| !code.is_ignored(id))?,
            _ => check::analyse_with_dependents(&code, &target, paths)?,
        };
        let diagnostics = check::collect_diagnostics(&code, analyses.iter().flat_map(|analysis| &analysis.diagnostics));
        let dag_files = select_dag_files(&code, &analyses);
        Ok(Self {
            project: code.root,
            airflow: target.version,
            diagnostics,
            checked_count: analyses.len(),
            dag_files,
            is_version_explicit,
        })
    }

    /// Checks `changed_paths` after an edit. Returns `None` if they affect no Dag, which their names usually show.
    pub fn after_change(settings: &Settings, changed_paths: &[PathBuf]) -> Option<Self> {
        let project = &settings.paths.project;
        let mut paths: Vec<_> = changed_paths
            .iter()
            .filter(|path| path.starts_with(project) && is_code(path) && path.is_file())
            .cloned()
            .collect();
        if paths.is_empty() {
            return None;
        }
        let layout = DagLayout::find(settings);
        let mentions_airflow =
            |path: &PathBuf| read_text(path).ok().flatten().is_some_and(|text| text.contains("airflow"));
        if !layout.has_dags_directory() && VersionPins::read(project).airflow_pin().is_none() {
            paths.retain(mentions_airflow);
        }
        remove_unused_data_files(&layout, &mut paths);
        let mut report = Self::check_paths(settings, Some(&paths).filter(|paths| !paths.is_empty())?, None).ok()?;
        let display_paths: Vec<_> = paths.iter().map(|path| settings.paths.display_path(path)).collect();
        report
            .diagnostics
            .retain(|diagnostic| diagnostic.severity <= Severity::Changes || display_paths.contains(&diagnostic.file));
        report.dag_files.sort_by_key(|file| !paths.contains(file));
        (!report.diagnostics.is_empty() || !report.dag_files.is_empty()).then_some(report)
    }

    /// Returns the project's interpreter, or an error if its Airflow version does not match the checked one.
    pub fn find_interpreter(&self, settings: &Settings) -> Result<PythonInterpreter> {
        let python = find_airflow_interpreter(settings)?;
        let installed_version: PackageVersion = python.airflow.as_deref().unwrap_or_default().parse()?;
        let is_compatible = if self.is_version_explicit {
            installed_version.series() == self.airflow.series()
        } else {
            installed_version.major() == self.airflow.major()
        };
        ensure!(is_compatible, "{} has Airflow {installed_version}, not {}", python.path.display(), self.airflow);
        Ok(python)
    }

    /// Imports the Dag files with `runner`, falling back to `live_airflow`. Adds failures as diagnostics and returns a
    /// one-line summary, or `None` if there are no Dag files.
    pub async fn verify_imports(
        &mut self,
        runner: Result<PythonRunner>,
        importer: &DagImporter,
        live_airflow: &AirflowSession,
    ) -> Option<String> {
        self.dag_files.first()?;
        let reason = match async { importer.import_files(&runner?, &self.dag_files).await }.await {
            Ok(imports) => return Some(self.add_imports(&imports)),
            Err(reason) => reason,
        };
        let can_query = !self.is_version_explicit && self.dag_files.len() <= MAX_LIVE_PARSE_FILES;
        let summary_line = if can_query { self.query_live_airflow(live_airflow).await } else { None };
        Some(summary_line.unwrap_or_else(|| format!("Only static checks ran: {reason:#}.")))
    }

    fn add_imports(&mut self, imports: &ImportReport) -> String {
        let (mut imported_count, mut dag_count) = (0, 0);
        for import in &imports.files {
            match &import.outcome {
                ImportOutcome::Imported { dags: file_dags } => {
                    (imported_count, dag_count) = (imported_count + 1, dag_count + file_dags.len())
                }
                ImportOutcome::Failed { message, location, .. } => {
                    let (file, line) = location.as_ref().map_or((&import.file, 1), |(file, line)| (file, *line));
                    self.add_import_diagnostic(
                        file,
                        line,
                        Severity::Breaks,
                        format!("Import fails on Airflow {}: {message}", imports.airflow),
                    );
                }
                ImportOutcome::Unverified { reason } => {
                    self.add_import_diagnostic(
                        &import.file,
                        1,
                        Severity::Advice,
                        format!("Could not verify: {reason}"),
                    );
                }
            }
        }
        format!(
            "Imported {imported_count} of {} on Airflow {}: {}.",
            format_count(imports.files.len(), "file"),
            imports.airflow,
            format_count(dag_count, "Dag")
        )
    }

    /// Returns `None` if the parse status of every file is unknown.
    async fn query_live_airflow(&mut self, airflow: &AirflowSession) -> Option<String> {
        let files = self.dag_files.clone();
        let parses = futures_util::future::join_all(files.iter().map(|file| airflow.reparse_file(file))).await;
        parses.iter().find(|parse| !matches!(parse, ReparseOutcome::Unknown(_)))?;
        let clean_count = parses.iter().filter(|parse| matches!(parse, ReparseOutcome::Succeeded)).count();
        for (file, parse) in files.iter().zip(parses) {
            match parse {
                ReparseOutcome::Succeeded => {}
                ReparseOutcome::Failed(error) => self.add_import_diagnostic(
                    file,
                    1,
                    Severity::Breaks,
                    format!("Import fails on the running Airflow: {error}"),
                ),
                ReparseOutcome::Unknown(reason) => {
                    self.add_import_diagnostic(file, 1, Severity::Advice, format!("Could not verify: {reason}"))
                }
            }
        }
        Some(format!("The running Airflow imported {clean_count} of {}.", format_count(files.len(), "file")))
    }

    /// Inserts a diagnostic in order. A failure is omitted if a more specific static diagnostic is on the same line.
    fn add_import_diagnostic(&mut self, file: &Path, line: usize, severity: Severity, message: String) {
        let file = file.strip_prefix(&self.project).unwrap_or(file).display().to_string();
        let index = self
            .diagnostics
            .partition_point(|existing| (Path::new(&existing.file), existing.line) < (Path::new(&file), line));
        let mut same_line =
            self.diagnostics[index..].iter().take_while(|existing| existing.file == file && existing.line == line);
        if severity != Severity::Breaks
            || !same_line.any(|existing| existing.severity == Severity::Breaks && existing.code != "syntax")
        {
            self.diagnostics
                .insert(index, Diagnostic::without_excerpt(file, line, severity, Diagnostic::IMPORT_CODE, message));
        }
    }

    pub fn has_breaking_diagnostics(&self) -> bool {
        self.diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Breaks)
    }

    /// Returns one line with the file count, the version and the diagnostic counts.
    pub fn format_summary(&self) -> String {
        format!(
            "Checked {} for Airflow {}: {}.",
            format_count(self.checked_count, "file"),
            self.airflow,
            format_severity_counts(&self.diagnostics)
        )
    }
}

/// Returns the project's interpreter, or an error if none has Airflow.
pub fn find_airflow_interpreter(settings: &Settings) -> Result<PythonInterpreter> {
    let interpreter = PythonInterpreter::find(settings).filter(|python| python.airflow.is_some());
    interpreter.ok_or_else(|| {
        anyhow::anyhow!("no Python with Airflow was found. Make a virtualenv with Airflow at .venv in the project")
    })
}

/// The files that may define a Dag, without analysing any.
pub fn list_candidate_files(settings: &Settings) -> Vec<PathBuf> {
    let code = ProjectCode::discover(settings, &[]);
    code.files().filter(|(id, _)| airflow_would_import(&code, *id)).map(|(_, file)| file.path.clone()).collect()
}

/// Returns the sorted paths of the analysed files that declare a Dag or that Airflow would import.
pub(super) fn select_dag_files(code: &ProjectCode, analyses: &[FileAnalysis]) -> Vec<PathBuf> {
    let is_dag = |analysis: &&FileAnalysis| {
        (analysis.declares_dags && !is_test(&code.get_file(analysis.entry_file).path))
            || (code.dags_directory != code.root && airflow_would_import(code, analysis.entry_file))
    };
    let mut files: Vec<_> =
        analyses.iter().filter(is_dag).map(|analysis| code.get_file(analysis.entry_file).path.clone()).collect();
    files.sort();
    files
}

fn is_test(path: &Path) -> bool {
    path.parent().is_some_and(|directory| directory.ends_with("tests") || directory.ends_with("tests/dags"))
}

/// Airflow imports the files in its Dags directory that contain `airflow` and either `dag` or `asset`.
fn airflow_would_import(code: &ProjectCode, id: code::FileId) -> bool {
    let file = code.get_file(id);
    is_python(&file.path) && file.path.starts_with(&code.dags_directory) && !code.is_ignored(id) && {
        let text = file.text().to_ascii_lowercase();
        text.contains("airflow") && (text.contains("dag") || text.contains("asset"))
    }
}

/// Formats the number of diagnostics per severity, such as `2 breaks, 1 advice`.
pub fn format_severity_counts(diagnostics: &[Diagnostic]) -> String {
    let counts = [Severity::Breaks, Severity::Changes, Severity::Deprecated, Severity::Advice]
        .map(|severity| (diagnostics.iter().filter(|diagnostic| diagnostic.severity == severity).count(), severity));
    let parts: Vec<_> = counts
        .iter()
        .filter(|(diagnostic_count, _)| *diagnostic_count > 0)
        .map(|(diagnostic_count, severity)| format!("{diagnostic_count} {severity}"))
        .collect();
    if parts.is_empty() { "no findings".to_owned() } else { parts.join(", ") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_templates_and_named_data_files_are_checked_after_a_change() {
        let project = tempfile::tempdir().unwrap();
        let root = project.path().canonicalize().unwrap();
        let files = [
            ("dags/etl.py", "load('regions.json')"),
            ("regions.json", "{}"),
            ("query.sql", "select {{ ds }}"),
            ("factory.yml", ""),
            ("output.txt", "x"),
        ];
        std::fs::create_dir(root.join("dags")).unwrap();
        for (name, content) in files {
            std::fs::write(root.join(name), content).unwrap();
        }
        let mut paths = files.map(|(name, _)| root.join(name)).to_vec();
        let mut expected = paths[..4].to_vec();
        let layout = DagLayout { dags_directory: root.join("dags"), airflow_home: root.clone(), root };
        remove_unused_data_files(&layout, &mut paths);
        paths.sort();
        expected.sort();
        assert_eq!(paths, expected);
    }
}
