//! `top-level`: slow code that runs each time Airflow parses a Dag file.

use crate::dags::check::diagnostic::{FileRange, RawDiagnostic, Severity};
use crate::dags::check::semantic::{ExecutionPhase, SemanticModel};
use crate::dags::check::sink::DiagnosticSink;
use crate::dags::facts::get_notes;
use crate::dags::python::Identifier;

/// Reports an import of `module` if `notes.toml` lists its package in `slow_imports`.
pub fn check_slow_import(model: &SemanticModel, sink: &mut DiagnosticSink, module: &Identifier) {
    let top_level_name = module.text.split('.').next().unwrap_or_default();
    if is_parsing_dag_file(model)
        && get_notes().lists.slow_imports.iter().any(|slow_module| slow_module == top_level_name)
    {
        let message = get_notes().format_behaviour("slow-import", top_level_name);
        sink.report(RawDiagnostic::new(model.to_file_range(module.span), Severity::Advice, "top-level", message));
    }
}

/// Reports a call of `callee` if `notes.toml` lists it in `slow_calls`.
pub(super) fn check_slow_call(model: &SemanticModel, sink: &mut DiagnosticSink, callee: &str, location: FileRange) {
    if is_parsing_dag_file(model) && get_notes().lists.slow_calls.iter().any(|slow_call| callee.ends_with(slow_call)) {
        let display_name = callee.rmatch_indices('.').nth(1).map_or(callee, |(dot, _)| &callee[dot + 1..]);
        let message = get_notes().format_behaviour("slow-call", display_name);
        sink.report(RawDiagnostic::new(location, Severity::Advice, "top-level", message));
    }
}

fn is_parsing_dag_file(model: &SemanticModel) -> bool {
    model.phase() == ExecutionPhase::Import && model.is_entry_dag_file()
}
