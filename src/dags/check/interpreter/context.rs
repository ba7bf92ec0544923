//! Models the task context: its keys, its objects, and reads that depend on a logical date.

use super::AbstractInterpreter;
use crate::dags::check::diagnostic::FileRange;
use crate::dags::check::rules;
use crate::dags::check::semantic::{ExceptionKind, MissingValueCause, ReadSite, SemanticModel};
use crate::dags::check::value::{AbstractDict, AbstractValue, CallArguments};
use crate::dags::facts::{SymbolEntry, SymbolHistory, SymbolStatus, get_notes};

/// The method as a value, as in `pull = ti.xcom_pull`.
pub(super) const XCOM_PULL: &str = "context.ti.xcom_pull";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum KeyAccess {
    /// A missing key is an error.
    Required,
    /// A missing key yields `None`.
    Optional,
    /// A missing key yields a default that the code supplies.
    Defaulted,
    /// The key may come from somewhere other than the context.
    Uncertain,
}

impl KeyAccess {
    /// Returns `Uncertain` if `dict` may have unknown keys, and `self` otherwise.
    pub(super) fn adjust_for_dict(self, dict: &AbstractDict) -> Self {
        if dict.is_open { Self::Uncertain } else { self }
    }
}

fn get_key_history(key: &str) -> Option<SymbolHistory> {
    SymbolEntry::find("context")?.get_part_history(&format!(".{key}"))
}

fn is_listed(list: &[String], name: &str) -> bool {
    list.iter().any(|item| item == name)
}

/// Evaluates `key in context`. Returns `None` unless the target version determines the result.
pub(super) fn context_contains_key<'a>(
    model: &mut SemanticModel<'a>,
    dict: &AbstractDict<'a>,
    key: &str,
) -> Option<bool> {
    if is_listed(&get_notes().lists.dated_keys, key) {
        model.task_run_mut().set_date_checked(true);
        return (!model.lacks_logical_date()).then_some(true);
    }
    let history = get_key_history(key).filter(|_| !dict.is_open && dict.get_entry(key).is_none())?;
    Some(history.status_in(model.target().release) != SymbolStatus::Absent)
}

/// Returns the value of `key` in the task context, and checks that the target version has it.
pub(super) fn read_context_key<'a>(
    interpreter: &mut AbstractInterpreter<'a>,
    key: &str,
    location: FileRange,
    access: KeyAccess,
    site: ReadSite,
) -> AbstractValue<'a> {
    let object = match key {
        "ti" | "task_instance" => "context.ti",
        "dag_run" => "context.dag_run",
        "dag" => "context.dag",
        "task" => "context.task",
        "inlet_events" => "context.inlet_events",
        "outlet_events" => "context.outlet_events",
        _ if access == KeyAccess::Uncertain => return AbstractValue::Unknown,
        _ => "",
    };
    interpreter.model.task_run_mut().record_key_read(key);
    record_interval_dependency(&mut interpreter.model, key);
    match get_key_history(key) {
        Some(history)
            if access == KeyAccess::Required
                || history.status_in(interpreter.model.target().release) != SymbolStatus::Absent =>
        {
            rules::context_key::check_context_key(
                &interpreter.model,
                &mut interpreter.sink,
                key,
                history,
                location,
                site,
            );
        }
        // A key without a note is more likely an ordinary parameter than a context key of another release.
        Some(history) if get_notes().keys.contains_key(key) => {
            let cause = MissingValueCause::KeyRemoved(history);
            return interpreter.model.task_run_mut().add_missing_value(key, location, site, cause);
        }
        _ => {}
    }
    if is_listed(&get_notes().lists.dated_keys, key) {
        return read_logical_date(interpreter, key, location, access, site);
    }
    if object.is_empty() { AbstractValue::Unknown } else { AbstractValue::ContextObject(object) }
}

fn read_logical_date<'a>(
    interpreter: &mut AbstractInterpreter<'a>,
    key: &str,
    location: FileRange,
    access: KeyAccess,
    site: ReadSite,
) -> AbstractValue<'a> {
    let AbstractInterpreter { model, sink, .. } = interpreter;
    let is_airflow_3 = model.target().is_airflow_3();
    match (access, model.task_run().dag()) {
        // Every Airflow 2 run has a logical date, so a fallback for Airflow 3 is unreachable.
        _ if !is_airflow_3 && !key.starts_with("prev_") => return AbstractValue::StaticBool(true),
        _ if model.task_run().is_date_checked() || !is_airflow_3 => {}
        (KeyAccess::Required, _) if model.lacks_logical_date() => {
            rules::logical_date::report_required_date(model, sink, key, location);
        }
        (KeyAccess::Optional, _) if model.lacks_logical_date() => {
            return model.task_run_mut().add_missing_value(key, location, site, MissingValueCause::NoLogicalDate);
        }
        (KeyAccess::Required, Some(dag)) if !model.catches(ExceptionKind::Key) => {
            model.declarations_mut().record_logical_date_read(dag, key, location);
        }
        _ => {}
    }
    AbstractValue::Unknown
}

fn record_interval_dependency(model: &mut SemanticModel, key: &str) {
    if let Some(dag) = model.task_run().dag().filter(|_| is_listed(&get_notes().lists.shifted_keys, key)) {
        model.declarations_mut().record_interval_key(dag, key);
    }
}

/// Checks and evaluates attribute `name` of the context object `object`.
pub(super) fn get_runtime_attribute<'a>(
    interpreter: &mut AbstractInterpreter<'a>,
    object: &'static str,
    name: &str,
    location: FileRange,
) -> AbstractValue<'a> {
    rules::attribute::check_member(&interpreter.model, &mut interpreter.sink, object, name, location);
    if matches!(object, "context.dag_run" | "context.ti") {
        record_interval_dependency(&mut interpreter.model, name);
    }
    match (object, name) {
        ("context.ti", "xcom_pull") => AbstractValue::ContextObject(XCOM_PULL),
        ("context.ti", "task") => AbstractValue::ContextObject("context.task"),
        ("context.task", "dag") => AbstractValue::ContextObject("context.dag"),
        ("context.dag_run", "run_type") => AbstractValue::ContextObject("context.run_type"),
        ("context.ti", "dag_run") => AbstractValue::ContextObject("context.dag_run"),
        ("context.dag_run", _) if is_listed(&get_notes().lists.dated_members, name) => {
            interpreter.model.task_run_mut().record_key_read(name);
            read_logical_date(
                interpreter,
                &format!("dag_run.{name}"),
                location,
                KeyAccess::Optional,
                ReadSite::Expression,
            )
        }
        _ => AbstractValue::Unknown,
    }
}

/// Evaluates a comparison of `run_type` with `operand`.
pub(super) fn eval_run_type_comparison<'a>(interpreter: &mut AbstractInterpreter<'a>, operand: &AbstractValue<'a>) {
    let is_scheduled = match operand {
        AbstractValue::ExternalName(name) => name.ends_with(".SCHEDULED"),
        other => other.as_constant().is_some_and(|run_type| run_type == "scheduled"),
    };
    // Scheduled runs always have a date.
    if is_scheduled {
        interpreter.model.task_run_mut().set_date_checked(true);
    }
    rules::run_type::check_run_type(&interpreter.model, &mut interpreter.sink, operand);
}

/// Checks a call of method `name` on the context object `object`, and tracks XCom keys.
pub(super) fn eval_runtime_call<'a>(
    interpreter: &mut AbstractInterpreter<'a>,
    object: &str,
    name: &str,
    arguments: &CallArguments<'a>,
    location: FileRange,
) {
    rules::check_call(&interpreter.model, &mut interpreter.sink, &format!("{object}.{name}"), arguments, location);
    match (object, name) {
        ("context.ti", "xcom_pull") => record_xcom_pull(&mut interpreter.model, arguments, location),
        ("context.ti", "xcom_push") => {
            let key = arguments.get(0, "key").and_then(AbstractValue::as_constant).unwrap_or_default();
            interpreter.model.task_run_mut().record_xcom_push(key.into_owned());
        }
        _ => {}
    }
}

/// Records an `xcom_pull` if it has no `task_ids`.
pub(super) fn record_xcom_pull<'a>(model: &mut SemanticModel<'a>, arguments: &CallArguments<'a>, location: FileRange) {
    let has_task_ids = arguments.get(0, "task_ids").is_some_and(|ids| !matches!(ids, AbstractValue::None));
    let key = arguments.get(2, "key");
    let reads_prior_runs = key.is_none() && arguments.keywords.get("include_prior_dates").is_some();
    if !has_task_ids && !reads_prior_runs && !arguments.keywords.is_open {
        let key = key.map_or(Some("return_value".into()), AbstractValue::as_constant);
        model.task_run_mut().record_unscoped_pull(key.map(String::from), location);
    }
}
