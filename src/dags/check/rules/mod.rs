//! The rules, one module for each diagnostic code or family of codes.
//!
//! A rule reads the `SemanticModel` and reports to the `DiagnosticSink`. It cannot evaluate code or change the model.
//! The functions here run the rules for the constructs that have several.

pub mod argument;
pub mod argument_value;
pub mod asset_key;
pub mod attribute;
mod changed_defaults;
pub mod context_key;
mod data_interval;
pub mod database;
pub mod logical_date;
pub mod name;
pub mod phrase;
pub mod plugin;
mod provider;
pub mod run_type;
pub mod sensor;
pub mod source;
mod start_date;
mod status;
pub mod top_level;
mod xcom_pull;

use super::diagnostic::FileRange;
use super::semantic::{DagDeclaration, MissingValueCause, SemanticModel};
use super::sink::DiagnosticSink;
use super::value::CallArguments;
use crate::dags::facts::SymbolEntry;

/// Checks an import of the external name `qualified_name`.
pub fn check_import(
    model: &SemanticModel,
    sink: &mut DiagnosticSink,
    qualified_name: &str,
    location: FileRange,
    site: name::ImportSite,
) {
    provider::check_provider(model, sink, qualified_name, location);
    name::check_import(model, sink, qualified_name, location, site);
}

/// Checks attribute `name` of the external name `parent`.
pub fn check_external_attribute(
    model: &SemanticModel,
    sink: &mut DiagnosticSink,
    parent: &str,
    name: &str,
    location: FileRange,
) {
    if parent.split('.').next() != Some("airflow") {
        return;
    }
    if SymbolEntry::find(parent).is_some_and(|entry| !entry.is_module()) {
        attribute::check_member(model, sink, parent, name, location);
    } else {
        name::check_module_attribute(model, sink, &format!("{parent}.{name}"), location);
    }
}

/// Checks a call of an external function, class or method.
pub fn check_call(
    model: &SemanticModel,
    sink: &mut DiagnosticSink,
    callee: &str,
    arguments: &CallArguments,
    location: FileRange,
) {
    database::check_database_access(model, sink, callee, arguments, location);
    top_level::check_slow_call(model, sink, callee, location);
    if !callee.starts_with("builtins.") && !callee.starts_with("logging.") {
        for value in arguments.values() {
            phrase::check_phrases(model, sink, value);
        }
    }
    if callee.starts_with("airflow.") || callee.starts_with("context.") {
        argument::check_arguments(model, sink, callee, &arguments.keywords);
    }
}

/// Checks the `arguments` of the call that declares `dag`.
pub fn check_dag_arguments(
    model: &SemanticModel,
    sink: &mut DiagnosticSink,
    dag: &DagDeclaration,
    arguments: &CallArguments,
) {
    argument::check_arguments(model, sink, "airflow.DAG", &arguments.keywords);
    argument_value::check_argument_values(model, sink, &arguments.keywords);
    argument::check_positional_dag_arguments(model, sink, arguments, dag.location);
    argument::check_default_args(model, sink, "airflow.models.BaseOperator", &dag.get_default_args());
}

/// Checks the model's task run once it has ended, since later code may handle a missing value.
pub fn check_task_run(model: &SemanticModel, sink: &mut DiagnosticSink) {
    for value in model.task_run().missing_values() {
        match value.cause {
            MissingValueCause::NoLogicalDate => logical_date::check_optional_date(model, sink, value),
            MissingValueCause::KeyRemoved(history) => context_key::check_defaulted_key(model, sink, value, history),
        }
    }
    xcom_pull::check_unscoped_pulls(model, sink);
}

/// Checks every Dag. This runs last because it depends on what the tasks read.
pub fn check_dags(model: &SemanticModel, sink: &mut DiagnosticSink) {
    for dag in model.declarations().dags() {
        start_date::check_start_date(sink, dag);
        if let Some(diagnostic) = data_interval::diagnose_data_interval(model, dag) {
            sink.report(diagnostic);
        }
        if let Some(diagnostic) = changed_defaults::diagnose_changed_defaults(model, dag) {
            sink.report(diagnostic);
        }
        logical_date::check_scheduled_dag(sink, dag);
    }
}
