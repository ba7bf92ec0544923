//! `provider`: an import from a provider that the target release does not bundle and the project does not install.

use crate::dags::check::diagnostic::{FileRange, Fix, RawDiagnostic, Severity};
use crate::dags::check::semantic::{ExceptionKind, SemanticModel};
use crate::dags::check::sink::DiagnosticSink;
use crate::dags::facts::{self, get_notes};

/// Reports an import of `qualified_name` if its provider is missing from the target environment.
pub(super) fn check_provider(
    model: &SemanticModel,
    sink: &mut DiagnosticSink,
    qualified_name: &str,
    location: FileRange,
) {
    let Some(provider) = facts::find_provider(qualified_name) else { return };
    let is_bundled = |release| facts::get_dependency(&provider, release).is_bundled;
    let current = model.target().current_version.clone().unwrap_or((2, 11).into());
    let note = match (is_bundled(facts::AirflowRelease::nearest(&current)), model.target().is_airflow_3()) {
        _ if is_bundled(model.target().release) || model.target().declares_provider(&provider) => return,
        (true, true) if model.is_migrating_to_airflow_3() => "unbundled",
        (_, false) if provider.ends_with("-standard") => "unbundled-yet",
        _ => return,
    };
    let diagnostic =
        RawDiagnostic::new(location, Severity::Breaks, "provider", get_notes().format_behaviour(note, &provider));
    sink.report_unless_caught(model, ExceptionKind::Import, diagnostic.with_fix(Some(Fix::AddRequirement(provider))));
}
