//! `sla` and `value`: an argument whose value Airflow 3 ignores or rejects.

use crate::dags::check::diagnostic::{Fix, RawDiagnostic, Severity};
use crate::dags::check::semantic::SemanticModel;
use crate::dags::check::sink::DiagnosticSink;
use crate::dags::check::value::{AbstractDict, AbstractValue};
use crate::dags::facts::get_notes;

/// Reports arguments that Airflow 3 accepts but whose values it rejects or ignores.
pub fn check_argument_values(model: &SemanticModel, sink: &mut DiagnosticSink, keywords: &AbstractDict) {
    for entry in keywords.entries.iter().filter(|entry| !matches!(entry.value, AbstractValue::None)) {
        if let Some(message) = get_notes().ignored_arguments.get(&*entry.key).filter(|_| model.target().is_airflow_3())
        {
            sink.report(RawDiagnostic::new(entry.location, Severity::Changes, "sla", message.clone()));
        }
        if entry.key == "trigger_rule" {
            check_trigger_rule(model, sink, &entry.value);
        }
    }
}

fn check_trigger_rule(model: &SemanticModel, sink: &mut DiagnosticSink, value: &AbstractValue) {
    let Some((rule, location)) = value.as_constant_key() else { return };
    let Some(note) = get_notes().trigger_rules.get(&*rule) else { return };
    let (severity, description) = match model.target().is_airflow_3() {
        true => (Severity::Breaks, "was removed in Airflow 3.0"),
        false => (Severity::Deprecated, "is deprecated, and gone in Airflow 3.0"),
    };
    let fix = note
        .replacement
        .as_ref()
        .filter(|_| model.get_source_text(location) == rule)
        .map(|replacement| Fix::replace(location, replacement));
    let message = format!("The `trigger_rule` \"{rule}\" {description}. {}", note.format_advice());
    sink.report(RawDiagnostic::new(location, severity, "value", message).with_fix(fix));
}
