//! Models the calls that declare Dags and tasks: classes, decorators, `partial` and `expand`.

use std::rc::Rc;

use super::AbstractInterpreter;
use crate::dags::check::diagnostic::FileRange;
use crate::dags::check::rules;
use crate::dags::check::semantic::{DagDeclaration, SemanticModel};
use crate::dags::check::value::{
    AbstractDict, AbstractValue, CallArguments, ConstructorKind, DagId, DictEntry, ExternalObject, PartialConstructor,
    get_unqualified_name,
};

const STANDARD_OPERATORS_PACKAGE: &str = "airflow.providers.standard.operators";
const MAX_EXPANSIONS: usize = 20;

/// Evaluates a call of `name` that declares a Dag or a task. Returns `None` for any other call.
pub(super) fn eval_authoring_call<'a>(
    interpreter: &mut AbstractInterpreter<'a>,
    name: &Rc<str>,
    arguments: &CallArguments<'a>,
    location: FileRange,
) -> Option<AbstractValue<'a>> {
    let Some(path) = name.strip_prefix("airflow.") else {
        return eval_third_party_call(interpreter, name, arguments, location);
    };
    let constructor_kind = match (parse_decorator_kind(path), get_unqualified_name(path)) {
        (Some(kind), _) => ConstructorKind::TaskFlow(get_decorator_operator(&interpreter.model, kind)),
        (_, "setup" | "teardown") if matches!(arguments.first_positional(), AbstractValue::Constructor(_)) => {
            return Some(arguments.first_positional());
        }
        (_, "setup" | "teardown") => ConstructorKind::TaskFlow(get_decorator_operator(&interpreter.model, "")),
        (_, "dag") => ConstructorKind::Dag,
        (_, "task_group") => ConstructorKind::TaskGroup,
        (_, "DAG") => return Some(AbstractValue::Dag(declare_dag(interpreter, arguments, location))),
        _ if interpreter.model.target().is_operator(name) || is_provider_operator(name, arguments) => {
            declare_task(interpreter, name, &arguments.keywords, None, location);
            return Some(AbstractValue::Object(Rc::new(ExternalObject {
                class: name.clone(),
                arguments: arguments.clone(),
            })));
        }
        _ => return None,
    };
    let constructor =
        PartialConstructor { kind: constructor_kind, arguments: CallArguments::default(), function: None, location };
    Some(call_constructor(interpreter, &constructor, arguments.clone(), location))
}

/// Models Cosmos's Dags and task groups, and operators from packages other than `airflow`.
fn eval_third_party_call<'a>(
    interpreter: &mut AbstractInterpreter<'a>,
    name: &Rc<str>,
    arguments: &CallArguments<'a>,
    location: FileRange,
) -> Option<AbstractValue<'a>> {
    let (class, keywords) = (get_unqualified_name(name), &arguments.keywords);
    let dag = (class == "DbtDag").then(|| AbstractValue::Dag(declare_dag(interpreter, arguments, location)));
    if matches!(class, "DbtDag" | "DbtTaskGroup") {
        let block_depth = interpreter.model.declarations().block_depth();
        if let Some(dag) = &dag {
            interpreter.model.declarations_mut().enter_with_block(dag);
        }
        declare_task(
            interpreter,
            name,
            &keywords.get("operator_args").map_or_default(AbstractValue::to_keywords),
            None,
            location,
        );
        interpreter.model.declarations_mut().exit_blocks(block_depth);
    } else if (class.ends_with("Operator") || class.ends_with("Sensor")) && keywords.get_entry("task_id").is_some() {
        declare_task(interpreter, name, keywords, None, location);
    }
    dag
}

fn is_provider_operator(name: &str, arguments: &CallArguments) -> bool {
    let is_class = get_unqualified_name(name).starts_with(char::is_uppercase);
    is_class && name.starts_with("airflow.providers.") && arguments.keywords.get_entry("task_id").is_some()
}

fn get_decorator_operator(model: &SemanticModel, decorator: &str) -> Rc<str> {
    let package = if model.target().is_airflow_3() { STANDARD_OPERATORS_PACKAGE } else { "airflow.operators" };
    match decorator {
        "" | "python" | "branch" | "short_circuit" => format!("{package}.python.PythonOperator"),
        "virtualenv" | "branch_virtualenv" => format!("{package}.python.PythonVirtualenvOperator"),
        "external_python" | "branch_external_python" => format!("{package}.python.ExternalPythonOperator"),
        "bash" => format!("{package}.bash.BashOperator"),
        "sensor" => format!("{}.python.PythonSensor", package.replace("operators", "sensors")),
        other => format!("airflow.providers.{other}.DecoratedOperator"),
    }
    .into()
}

/// Checks `arguments` and registers a Dag declared at `location`.
fn declare_dag<'a>(
    interpreter: &mut AbstractInterpreter<'a>,
    arguments: &CallArguments<'a>,
    location: FileRange,
) -> DagId {
    let has_unique_call_site = interpreter.call_stack.is_empty() && interpreter.loop_depth == 0;
    let dag = DagDeclaration::new(arguments, location, has_unique_call_site);
    rules::check_dag_arguments(&interpreter.model, &mut interpreter.sink, &dag, arguments);
    interpreter.model.declarations_mut().add_dag(dag)
}

/// Checks `keywords` and queues a task for `tasks::run_tasks`.
fn declare_task<'a>(
    interpreter: &mut AbstractInterpreter<'a>,
    operator: &Rc<str>,
    keywords: &AbstractDict<'a>,
    taskflow_call: Option<(AbstractValue<'a>, CallArguments<'a>)>,
    location: FileRange,
) {
    rules::argument::check_arguments(&interpreter.model, &mut interpreter.sink, operator, keywords);
    rules::argument_value::check_argument_values(&interpreter.model, &mut interpreter.sink, keywords);
    let task = interpreter.model.declarations().create_task(operator, keywords, taskflow_call);
    rules::sensor::check_sensor(&interpreter.model, &mut interpreter.sink, &task, location);
    interpreter.model.declarations_mut().queue_task(task);
}

/// Checks and evaluates `dag.name`.
pub(super) fn get_dag_attribute<'a>(
    interpreter: &mut AbstractInterpreter<'a>,
    dag: DagId,
    name: &str,
    location: FileRange,
) -> AbstractValue<'a> {
    rules::attribute::check_member(&interpreter.model, &mut interpreter.sink, "context.dag", name, location);
    match name {
        "task" => AbstractValue::ExternalName("airflow.sdk.task".into()),
        _ => interpreter.model.declarations().get_dag(dag).arguments.get(name).cloned().unwrap_or_default(),
    }
}

/// Applies the assignment `dag.key = value`.
pub(super) fn set_dag_attribute<'a>(interpreter: &mut AbstractInterpreter<'a>, dag: DagId, entry: DictEntry<'a>) {
    let assigned_arguments = AbstractDict { entries: vec![entry], ..AbstractDict::default() };
    rules::argument_value::check_argument_values(&interpreter.model, &mut interpreter.sink, &assigned_arguments);
    interpreter.model.declarations_mut().update_dag_arguments(dag, &assigned_arguments);
}

/// Applies `task.name = value` to the latest task that was declared with `declared_keywords`.
pub(super) fn set_task_attribute<'a>(
    interpreter: &mut AbstractInterpreter<'a>,
    declared_keywords: &AbstractDict<'a>,
    entry: DictEntry<'a>,
) {
    let assigned_arguments = AbstractDict { entries: vec![entry], ..AbstractDict::default() };
    rules::argument_value::check_argument_values(&interpreter.model, &mut interpreter.sink, &assigned_arguments);
    interpreter.model.declarations_mut().update_task_arguments(declared_keywords, &assigned_arguments);
}

/// Calls `constructor`. A decorator that has no function yet binds one; otherwise the Dag, task group or task is
/// declared.
pub(super) fn call_constructor<'a>(
    interpreter: &mut AbstractInterpreter<'a>,
    constructor: &PartialConstructor<'a>,
    arguments: CallArguments<'a>,
    location: FileRange,
) -> AbstractValue<'a> {
    match (&constructor.kind, &constructor.function) {
        (ConstructorKind::Instance(class), _) => {
            interpreter.call(class, constructor.arguments.extended_with(&arguments), location)
        }
        (_, None) => {
            let function =
                Some(arguments.first_positional()).filter(|first| matches!(first, AbstractValue::Function(_)));
            let positional = if function.is_some() { Vec::new() } else { arguments.positional };
            let arguments =
                constructor.arguments.extended_with(&CallArguments { positional, keywords: arguments.keywords });
            let function = function.map(|function| (function, CallArguments::default()));
            let result = Rc::new(PartialConstructor { arguments, function, ..constructor.clone() });
            interpreter.worklist.add_constructor(&result);
            AbstractValue::Constructor(result)
        }
        (constructor_kind, Some((function, bound_arguments))) => {
            let bound_arguments = bound_arguments.extended_with(&arguments);
            if let AbstractValue::Function(function) = function {
                interpreter.worklist.remove_constructors(function.definition);
            }
            let (block_depth, mut result) = (interpreter.model.declarations().block_depth(), AbstractValue::Unknown);
            match constructor_kind {
                ConstructorKind::TaskFlow(operator) => {
                    declare_task(
                        interpreter,
                        operator,
                        &constructor.arguments.keywords,
                        Some((function.clone(), bound_arguments)),
                        constructor.location,
                    );
                    return result;
                }
                ConstructorKind::Dag => {
                    result = AbstractValue::Dag(declare_dag(interpreter, &constructor.arguments, constructor.location));
                    interpreter.model.declarations_mut().enter_with_block(&result);
                }
                _ => interpreter.model.declarations_mut().enter_task_group(&constructor.arguments.keywords),
            }
            interpreter.call(function, bound_arguments, location);
            interpreter.model.declarations_mut().exit_blocks(block_depth);
            result
        }
    }
}

/// Evaluates `partial`, `expand`, `expand_kwargs` or `override`. Returns `None` for any other method.
pub(super) fn eval_constructor_method<'a>(
    interpreter: &mut AbstractInterpreter<'a>,
    receiver: &AbstractValue<'a>,
    name: &str,
    arguments: &CallArguments<'a>,
    location: FileRange,
) -> Option<AbstractValue<'a>> {
    let constructor = match receiver {
        AbstractValue::Constructor(constructor) => constructor,
        AbstractValue::ExternalName(class) if name == "partial" && class.starts_with("airflow.") => {
            &create_partial_constructor(receiver, location)
        }
        AbstractValue::Class(class) if name == "partial" && class.external_base.is_some() => {
            &create_partial_constructor(receiver, location)
        }
        _ => return None,
    };
    let mut updated = PartialConstructor::clone(constructor);
    let keyword_sets = match (name, &mut updated.function) {
        ("partial", Some((_, bound_arguments))) => {
            *bound_arguments = bound_arguments.extended_with(arguments);
            return Some(AbstractValue::Constructor(updated.into()));
        }
        ("partial" | "override", _) => {
            updated.arguments = updated.arguments.extended_with(arguments);
            return Some(AbstractValue::Constructor(updated.into()));
        }
        ("expand", _) => expand_mapped_arguments(&arguments.keywords),
        ("expand_kwargs", _) => {
            arguments.first_positional().to_elements().iter().map(AbstractValue::to_keywords).collect()
        }
        _ => return None,
    };
    for keywords in keyword_sets.into_iter().take(MAX_EXPANSIONS) {
        call_constructor(interpreter, constructor, CallArguments { positional: Vec::new(), keywords }, location);
    }
    Some(AbstractValue::Unknown)
}

fn create_partial_constructor<'a>(class: &AbstractValue<'a>, location: FileRange) -> Rc<PartialConstructor<'a>> {
    Rc::new(PartialConstructor {
        kind: ConstructorKind::Instance(class.clone()),
        arguments: CallArguments::default(),
        function: None,
        location,
    })
}

/// Returns keyword sets that together cover the elements passed to `expand`, up to `MAX_EXPANSIONS`.
fn expand_mapped_arguments<'a>(mapped_arguments: &AbstractDict<'a>) -> Vec<AbstractDict<'a>> {
    let get_elements = |value: &AbstractValue<'a>| {
        if let AbstractValue::List(items) = value { items.borrow().clone() } else { Vec::new() }
    };
    let max_length = mapped_arguments.entries.iter().map(|entry| get_elements(&entry.value).len()).max().unwrap_or(0);
    let build_keyword_set = |index| {
        let mut keywords = mapped_arguments.clone();
        for entry in &mut keywords.entries {
            entry.value = get_elements(&entry.value).into_iter().nth(index).unwrap_or_default();
        }
        keywords
    };
    (0..max_length.clamp(1, MAX_EXPANSIONS)).map(build_keyword_set).collect()
}

/// Returns `"bash"` for `task.bash`, `""` for plain `task`, and `None` if `path` is not a task decorator.
fn parse_decorator_kind(path: &str) -> Option<&str> {
    let suffix =
        ["decorators.task", "sdk.task", "operators.python.task"].iter().find_map(|task| path.strip_prefix(task))?;
    if suffix.is_empty() { Some("") } else { suffix.strip_prefix('.').filter(|kind| !kind.ends_with("_if")) }
}
