//! `start-date`: a `start_date` that changes each time the file is parsed.

use crate::dags::check::diagnostic::{RawDiagnostic, Severity};
use crate::dags::check::semantic::DagDeclaration;
use crate::dags::check::sink::DiagnosticSink;
use crate::dags::check::value::{AbstractValue, DictEntry, get_unqualified_name};
use crate::dags::facts::get_notes;

pub(super) fn check_start_date(sink: &mut DiagnosticSink, dag: &DagDeclaration) {
    if let Some(DictEntry { value: AbstractValue::Object(date), location, .. }) = dag.get_start_date()
        && matches!(get_unqualified_name(&date.class), "now" | "utcnow" | "today" | "yesterday" | "days_ago")
    {
        let message = get_notes().format_behaviour("moving-start", &format!("{}()", get_unqualified_name(&date.class)));
        sink.report(RawDiagnostic::new(location, Severity::Advice, "start-date", message));
    }
}
