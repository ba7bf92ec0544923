//! `attribute`: a member of a class or a context object that the target release deprecates or lacks.

use super::status::{append_advice, describe_status};
use crate::dags::check::diagnostic::{FileRange, Fix, RawDiagnostic, Severity};
use crate::dags::check::semantic::{ExceptionKind, SemanticModel};
use crate::dags::check::sink::DiagnosticSink;
use crate::dags::check::value::get_unqualified_name;
use crate::dags::facts::get_notes;

/// Reports `owner.member` if the target release deprecates or lacks it.
pub fn check_member(model: &SemanticModel, sink: &mut DiagnosticSink, owner: &str, member: &str, location: FileRange) {
    let Some(history) = model.target().get_member_history(owner, member) else { return };
    let Some((severity, description)) = describe_status(model.target(), history) else { return };
    let note = get_notes().members.get(member);
    let (display_name, replacement) =
        (format!("{}.{member}", get_unqualified_name(owner)), note.and_then(|note| note.replacement.clone()));
    // `execution_date` was only renamed on a Dag run. A task instance has no equivalent.
    let replacement = replacement.or((display_name == "dag_run.execution_date").then(|| "logical_date".to_owned()));
    let mut message = format!("`{display_name}` {description}");
    if history.ever_opened_session() && severity == Severity::Breaks {
        message.push_str(", along with its session on the metadata database");
    }
    let diagnostic = RawDiagnostic::new(location, severity, "attribute", append_advice(message, note, history));
    sink.report_unless_caught(
        model,
        ExceptionKind::Attribute,
        diagnostic.with_fix(replacement.map(|text| Fix::replace(location, text))),
    );
}
