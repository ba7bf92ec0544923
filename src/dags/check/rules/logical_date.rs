//! `logical-date`: a read of the logical date, which an Airflow 3 run may lack.

use crate::dags::check::diagnostic::{FileRange, RawDiagnostic, Severity};
use crate::dags::check::semantic::{DagDeclaration, ExceptionKind, MissingValue, SemanticModel};
use crate::dags::check::sink::DiagnosticSink;
use crate::dags::facts::get_notes;

/// Reports a read of `key` that raises `KeyError` because the Dag's runs have no logical date.
pub fn report_required_date(model: &SemanticModel, sink: &mut DiagnosticSink, key: &str, location: FileRange) {
    sink.report_unless_caught(
        model,
        ExceptionKind::Key,
        create_diagnostic(location, Severity::Breaks, "dateless", key),
    );
}

/// Reports a read that yields `None`, unless the code handles that.
pub(super) fn check_optional_date(model: &SemanticModel, sink: &mut DiagnosticSink, value: &MissingValue) {
    if value.is_used && !value.is_tested && !model.task_run().is_date_checked() {
        let severity = if value.is_dereferenced { Severity::Breaks } else { Severity::Changes };
        sink.report(create_diagnostic(value.location, severity, "dateless-none", &value.key));
    }
}

/// Reports the first read of the logical date in `dag` as advice, since a manually triggered run may lack one.
pub(super) fn check_scheduled_dag(sink: &mut DiagnosticSink, dag: &DagDeclaration) {
    if let Some((key, location)) = &dag.logical_date_read {
        sink.report(create_diagnostic(*location, Severity::Advice, "dateless-advice", key));
    }
}

fn create_diagnostic(location: FileRange, severity: Severity, note: &str, key: &str) -> RawDiagnostic {
    RawDiagnostic::new(location, severity, "logical-date", get_notes().format_behaviour(note, key))
}
