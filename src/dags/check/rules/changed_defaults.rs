//! `schedule` and `catchup`: arguments whose defaults differ in Airflow 3.

use crate::dags::check::diagnostic::{Fix, RawDiagnostic, Severity};
use crate::dags::check::semantic::{DagDeclaration, ScheduleKind, SemanticModel};
use crate::dags::facts::get_notes;

/// Returns a diagnostic if `dag` relies on one of these defaults and is being migrated from Airflow 2.
pub(super) fn diagnose_changed_defaults(model: &SemanticModel, dag: &DagDeclaration) -> Option<RawDiagnostic> {
    if !model.is_migrating_to_airflow_3() || dag.arguments.is_open {
        return None;
    }
    let (code, note, text, import) = match dag.get_schedule_kind() {
        // Airflow 2 runs a Dag without a `schedule` daily.
        _ if dag.get_schedule_entry().is_none() && dag.is_declared_with_start_date => {
            ("schedule", "default-schedule", "schedule=timedelta(days=1)", Some("datetime.timedelta"))
        }
        _ if dag.arguments.get_entry("catchup").is_some()
            || model.target().options.is_set("scheduler.catchup_by_default") =>
        {
            return None;
        }
        ScheduleKind::Cron | ScheduleKind::Delta | ScheduleKind::Timetable => {
            ("catchup", "catchup", "catchup=True", None)
        }
        _ => return None,
    };
    let is_safe = dag.has_unique_call_site
        && dag.get_start_date().is_some()
        && model.get_source_text(dag.location).ends_with(')');
    let fix = is_safe.then(|| Fix::AppendArgument { call: dag.location.span, text: text.to_owned(), import });
    Some(
        RawDiagnostic::new(dag.location, Severity::Changes, code, get_notes().format_behaviour(note, "")).with_fix(fix),
    )
}
