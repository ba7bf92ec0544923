//! `data-interval`: a schedule whose data interval is empty on Airflow 3.

use crate::dags::check::diagnostic::{FileRange, Fix, RawDiagnostic, Severity};
use crate::dags::check::semantic::{DagDeclaration, ScheduleKind, SemanticModel};
use crate::dags::check::value::get_unqualified_name;
use crate::dags::facts::get_notes;
use crate::dags::python::ByteSpan;

/// Returns a diagnostic if the tasks of `dag` read such an interval. For code written for Airflow 3, only
/// `data_interval_start` counts.
pub(super) fn diagnose_data_interval(model: &SemanticModel, dag: &DagDeclaration) -> Option<RawDiagnostic> {
    if !model.target().is_airflow_3() {
        return None;
    }
    let key = dag
        .interval_keys
        .get("data_interval_start")
        .or(dag.interval_keys.first().filter(|_| model.is_migrating_to_airflow_3()))?;
    let entry = dag.get_schedule_entry()?;
    let (note, option, class, zone) = match dag.get_schedule_kind() {
        ScheduleKind::Cron => (
            "cron-interval",
            "scheduler.create_cron_data_intervals",
            "airflow.timetables.interval.CronDataIntervalTimetable",
            dag.get_time_zone()
                .filter(|_| !model.target().options.is_set("core.default_timezone"))
                .map(|zone| format!(", timezone=\"{zone}\"")),
        ),
        ScheduleKind::Delta => (
            "delta-interval",
            "scheduler.create_delta_data_intervals",
            "airflow.timetables.interval.DeltaDataIntervalTimetable",
            Some(String::new()),
        ),
        _ => return None,
    };
    // Airflow reads the cron option for delta schedules too, so either option suffices.
    if model.target().options.is_enabled(option)
        || model.target().options.is_enabled("scheduler.create_cron_data_intervals")
    {
        return None;
    }
    let is_in_call =
        |span: &ByteSpan| entry.location.file == dag.location.file && dag.location.span.range().contains(&span.start);
    let value_span =
        entry.source_spans.map(|(_, value)| value).filter(|value| dag.has_unique_call_site && is_in_call(value));
    let fix = value_span.zip(zone).and_then(|(span, zone)| {
        let value = model.get_source_text(FileRange { span, ..entry.location });
        let is_simple = !value.contains(" if ") && !value.contains(" or ");
        is_simple.then(|| Fix::Replace {
            span,
            text: format!("{}({value}{zone})", get_unqualified_name(class)),
            import: Some(class),
        })
    });
    Some(
        RawDiagnostic::new(entry.location, Severity::Changes, "data-interval", get_notes().format_behaviour(note, key))
            .with_fix(fix),
    )
}
