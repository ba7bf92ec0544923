//! `asset-key`: a string key for inlet or outlet events, which Airflow 3 rejects.

use crate::dags::check::diagnostic::{FileRange, RawDiagnostic, Severity};
use crate::dags::check::semantic::{ExceptionKind, SemanticModel};
use crate::dags::check::sink::DiagnosticSink;
use crate::dags::check::value::{AbstractValue, get_unqualified_name};
use crate::dags::facts::get_notes;

/// Checks `object[key]`, where `object` is from the task context.
pub fn check_event_key(
    model: &SemanticModel,
    sink: &mut DiagnosticSink,
    object: &str,
    key: &AbstractValue,
    location: FileRange,
) {
    if object.ends_with("_events") && matches!(key, AbstractValue::Text(_)) && model.target().is_airflow_3() {
        let message = get_notes().format_behaviour("event-key", get_unqualified_name(object));
        let diagnostic = RawDiagnostic::new(location, Severity::Breaks, "asset-key", message);
        sink.report_unless_caught(model, ExceptionKind::Type, diagnostic);
    }
}
