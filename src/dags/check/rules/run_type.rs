//! `value`: a run type that Airflow 3 renamed.

use crate::dags::check::diagnostic::{Fix, RawDiagnostic, Severity};
use crate::dags::check::semantic::SemanticModel;
use crate::dags::check::sink::DiagnosticSink;
use crate::dags::check::value::AbstractValue;
use crate::dags::facts::get_notes;

/// Checks the `operand` of a comparison with `dag_run.run_type`.
pub fn check_run_type(model: &SemanticModel, sink: &mut DiagnosticSink, operand: &AbstractValue) {
    if let Some((run_type, location)) = operand.as_constant_key()
        && run_type == "dataset_triggered"
        && model.target().is_airflow_3()
    {
        let diagnostic =
            RawDiagnostic::new(location, Severity::Changes, "value", get_notes().format_behaviour("run-type", ""));
        sink.report(diagnostic.with_fix(Some(Fix::replace(location, "asset_triggered"))));
    }
}
