//! Static checks. The project's code is never executed.
//!
//! For each entry file, the `interpreter` walks the code on abstract values and records what it finds in the `semantic`
//! model. At each import, call and declaration it runs the `rules`, which read the model and report to the `sink`.

mod diagnostic;
mod interpreter;
mod jinja;
mod rules;
mod semantic;
mod sink;
mod target;
mod value;

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use rayon::prelude::*;

pub use diagnostic::{Diagnostic, Fix, RawDiagnostic, Severity};
pub use target::CheckTarget;

use super::code::{FileId, ProjectCode, ProjectFile};

/// Following calls and imports recurses deeply, although the depth is bounded.
const STACK_BYTES: usize = 128 << 20;

/// One file's analysis, which covers the modules and templates that it uses.
pub struct FileAnalysis {
    pub entry_file: FileId,
    pub diagnostics: Vec<RawDiagnostic>,
    pub uses: Vec<SymbolUse>,
    pub reached_files: HashSet<FileId>,
    pub declares_dags: bool,
}

/// A reference to, or a call of, a name in a watched package.
pub struct SymbolUse {
    pub name: String,
    pub location: diagnostic::FileRange,
    pub call: Option<CallSite>,
}

pub struct CallSite {
    pub positional_count: usize,
    pub keywords: Vec<(String, diagnostic::FileRange)>,
    /// Whether there may be more arguments than these.
    pub is_open: bool,
}

/// Whether `file` is analysed on its own, not only when another file imports or renders it.
fn is_entry_file(code: &ProjectCode, file: &ProjectFile) -> bool {
    match file.path.extension().and_then(|extension| extension.to_str()) {
        Some("py") => {
            file.path.starts_with(&code.dags_directory) && code.dags_directory != code.root
                || ["airflow", "cosmos", "dagfactory"].iter().any(|package| file.text().contains(package))
        }
        Some("yml" | "yaml") => interpreter::factory::declares_dags(file.text()),
        _ => false,
    }
}

/// Analyses, in parallel, each entry file for which `should_analyse` returns true.
pub fn analyse_files(
    code: &ProjectCode,
    target: &CheckTarget,
    should_analyse: impl Fn(FileId) -> bool + Sync,
) -> Result<Vec<FileAnalysis>> {
    let files: Vec<_> = code.files().filter(|(id, _)| should_analyse(*id)).collect();
    let thread_count = std::thread::available_parallelism().map_or(1, usize::from).min(files.len()).max(1);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).stack_size(STACK_BYTES).build()?;
    let analyse_file = |(entry_file, _)| interpreter::analyse_file(code, target, entry_file);
    Ok(pool.install(|| files.into_par_iter().filter(|(_, file)| is_entry_file(code, file)).map(analyse_file).collect()))
}

/// Analyses the files under `paths`, and those that import or render any of them.
pub fn analyse_with_dependents(
    code: &ProjectCode,
    target: &CheckTarget,
    paths: &[PathBuf],
) -> Result<Vec<FileAnalysis>> {
    let requested_files: HashSet<_> = code
        .files()
        .filter(|(_, file)| paths.iter().any(|path| file.path.starts_with(path)))
        .map(|(id, _)| id)
        .collect();
    let candidates = code.find_possible_dependents(&requested_files);
    let mut analyses = analyse_files(code, target, |id| candidates.contains(&id))?;
    analyses.retain(|analysis| !analysis.reached_files.is_disjoint(&requested_files));
    Ok(analyses)
}

/// Resolves `raw_diagnostics`, sorted by file and line and without duplicates.
pub fn collect_diagnostics<'r>(
    code: &ProjectCode,
    raw_diagnostics: impl Iterator<Item = &'r RawDiagnostic>,
) -> Vec<Diagnostic> {
    let mut raw_diagnostics: Vec<_> = raw_diagnostics.collect();
    raw_diagnostics.sort_by_key(|diagnostic| {
        (diagnostic.location, diagnostic.severity, diagnostic.fix.is_none(), &diagnostic.message)
    });
    // A module analysed on its own gets advice at a location where analysis from a task reports a failure.
    raw_diagnostics.dedup_by(|current, previous| {
        (current.location, current.code) == (previous.location, previous.code)
            && (current.message == previous.message || current.severity == Severity::Advice)
    });
    let mut diagnostics: Vec<_> =
        raw_diagnostics.into_iter().map(|diagnostic| diagnostic.to_diagnostic(code)).collect();
    diagnostics.dedup_by(|current, previous| {
        let is_duplicate =
            (&current.file, current.line, &current.message) == (&previous.file, previous.line, &previous.message);
        previous.fixable |= is_duplicate && current.fixable;
        is_duplicate
    });
    diagnostics
}
