//! `argument`: an argument that the target release deprecates or lacks.

use super::status::{describe_provider_status, describe_status};
use crate::dags::check::diagnostic::{FileRange, Fix, RawDiagnostic, Severity};
use crate::dags::check::semantic::{ExceptionKind, SemanticModel};
use crate::dags::check::sink::DiagnosticSink;
use crate::dags::check::value::{AbstractDict, CallArguments, DictEntry, get_unqualified_name};
use crate::dags::facts::{self, MigrationNote, SymbolStatus, get_notes};

/// Reports each of `keywords` that the target release deprecates or lacks for `callee`.
pub fn check_arguments(model: &SemanticModel, sink: &mut DiagnosticSink, callee: &str, keywords: &AbstractDict) {
    for keyword in &keywords.entries {
        let note = get_notes().get_argument_note(get_unqualified_name(callee), &keyword.key);
        let history = model.target().get_argument_history(callee, &keyword.key);
        let provider_status = || {
            let (major, _) = facts::find_provider_removal(&format!("{callee}({}", keyword.key))?;
            Some(describe_provider_status(model.target(), &facts::find_provider(callee)?, major))
        };
        let Some((severity, description)) =
            history.and_then(|history| describe_status(model.target(), history)).or_else(provider_status)
        else {
            continue;
        };
        let note = note.filter(|_| history.is_none_or(|history| history.added_after(model.target().release).is_none()));
        let advice = note.map_or_default(|note| format!(". {}", note.format_advice()));
        let message =
            format!("`{}`, an argument of `{}`, {description}{advice}", keyword.key, get_unqualified_name(callee));
        let fix = note.and_then(|note| get_argument_fix(note, keyword, keywords));
        sink.report_unless_caught(
            model,
            ExceptionKind::Type,
            RawDiagnostic::new(keyword.location, severity, "argument", message).with_fix(fix),
        );
    }
}

/// Reports removed arguments in `default_args`. An operator ignores unknown keys there, so they fail silently.
pub fn check_default_args(model: &SemanticModel, sink: &mut DiagnosticSink, operator: &str, defaults: &AbstractDict) {
    super::argument_value::check_argument_values(model, sink, defaults);
    for entry in &defaults.entries {
        let Some(note) = get_notes().get_argument_note(get_unqualified_name(operator), &entry.key) else {
            continue;
        };
        let history = model.target().get_argument_history(operator, &entry.key);
        if history.is_some_and(|history| {
            history.status_in(model.target().release) == SymbolStatus::Absent && history.removed_in().is_some()
        }) {
            let severity = if note.is_removable { Severity::Deprecated } else { Severity::Changes };
            let message =
                format!("`{}` in `default_args` is ignored on Airflow 3. {}", entry.key, note.format_advice());
            let fix = get_argument_fix(note, entry, defaults);
            sink.report(RawDiagnostic::new(entry.location, severity, "argument", message).with_fix(fix));
        }
    }
}

/// Reports positional arguments of a Dag after its `dag_id`, on Airflow 3.
pub(super) fn check_positional_dag_arguments(
    model: &SemanticModel,
    sink: &mut DiagnosticSink,
    arguments: &CallArguments,
    location: FileRange,
) {
    if arguments.positional.len() > 1 && !arguments.keywords.is_open && model.target().is_airflow_3() {
        let message = get_notes().format_behaviour("positional", "");
        let diagnostic = RawDiagnostic::new(location, Severity::Breaks, "argument", message);
        sink.report_unless_caught(model, ExceptionKind::Type, diagnostic);
    }
}

/// Reports `schedule_interval` in a `mapping` of dag-factory YAML.
pub fn check_factory_schedule(model: &SemanticModel, sink: &mut DiagnosticSink, mapping: &AbstractDict) {
    let target = model.target();
    let factory_version = target.pins.find_effective_pin("dag-factory").and_then(|pin| pin.version.as_ref());
    if let Some(entry) = mapping.get_entry("schedule_interval")
        && factory_version.map_or(target.is_airflow_3(), |version| version.major() >= 1)
    {
        let message = "`schedule_interval` is refused from dag-factory 1.0 on. Use `schedule`".to_owned();
        let diagnostic = RawDiagnostic::new(entry.location, Severity::Breaks, "argument", message);
        sink.report(diagnostic.with_fix(Some(Fix::replace(entry.location, "schedule"))));
    }
}

/// Returns the fix that renames or removes `keyword`, if `note` has one and the new name is not in `keywords`.
fn get_argument_fix(note: &MigrationNote, keyword: &DictEntry, keywords: &AbstractDict) -> Option<Fix> {
    let (item_span, _) = keyword.source_spans?;
    match &note.replacement {
        Some(replacement) => {
            keywords.get_entry(replacement).is_none().then(|| Fix::replace(keyword.location, replacement))
        }
        None => note.is_removable.then_some(Fix::Remove(item_span)),
    }
}
