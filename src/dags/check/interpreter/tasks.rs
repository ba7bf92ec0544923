//! Simulates task runs: renders each task's templates, then calls its callable and callbacks with a task context.

use std::rc::Rc;

use super::{AbstractInterpreter, templates};
use crate::dags::check::diagnostic::FileRange;
use crate::dags::check::rules;
use crate::dags::check::semantic::{ExecutionPhase, GuardState, TaskDeclaration, TaskRun};
use crate::dags::check::value::{AbstractDict, AbstractValue, CallArguments, ClassValue, DagId, DictEntry};

/// The methods that Airflow calls with the context.
const ENTRY_POINTS: [&str; 7] =
    ["pre_execute", "execute", "poke", "choose_branch", "execute_complete", "post_execute", "notify"];

/// Interprets each queued task, then the callbacks of each new Dag.
pub(super) fn run_tasks(interpreter: &mut AbstractInterpreter) {
    for mut task in interpreter.model.declarations_mut().take_queued_tasks() {
        // A task may join its Dag later, by `>>` or `add_task`.
        task.dag = task.dag.or((interpreter.model.declarations().dags().len() == 1).then_some(0));
        with_task_context(interpreter, task.dag, |interpreter| run_task(interpreter, &task));
    }
    for dag in interpreter.model.declarations_mut().take_new_dags() {
        let arguments = interpreter.model.declarations().get_dag(dag).arguments.clone();
        with_task_context(interpreter, Some(dag), |interpreter| run_callbacks(interpreter, &arguments));
    }
    // An operator created inside a task is not a task of the Dag.
    interpreter.model.declarations_mut().take_queued_tasks();
}

/// Checks the current task run and resets its state.
pub(super) fn finish_task_run(interpreter: &mut AbstractInterpreter) {
    rules::check_task_run(&interpreter.model, &mut interpreter.sink);
    *interpreter.model.task_run_mut() = TaskRun::default();
}

fn with_task_context<'a>(
    interpreter: &mut AbstractInterpreter<'a>,
    dag: Option<DagId>,
    body: impl FnOnce(&mut AbstractInterpreter<'a>),
) {
    finish_task_run(interpreter);
    *interpreter.model.task_run_mut() = TaskRun::new(dag);
    let saved_phase = interpreter.model.replace_phase(ExecutionPhase::Task);
    interpreter.model.replace_guard(GuardState::default());
    interpreter.sink.replace_raised_mask(0);
    body(interpreter);
    finish_task_run(interpreter);
    interpreter.model.replace_phase(saved_phase);
}

fn run_task<'a>(interpreter: &mut AbstractInterpreter<'a>, task: &TaskDeclaration<'a>) {
    let effective_arguments = interpreter.model.declarations().get_effective_arguments(task);
    let mut inherited_arguments = effective_arguments.clone();
    inherited_arguments.entries.retain(|entry| task.keywords.get_entry(&entry.key).is_none());
    rules::argument::check_default_args(
        &interpreter.model,
        &mut interpreter.sink,
        &task.operator,
        &inherited_arguments,
    );
    templates::render_task(interpreter, task, &effective_arguments);
    if let Some((function, mut arguments)) =
        task.taskflow_call.clone().or_else(|| get_python_callable(&effective_arguments))
    {
        arguments.keywords.has_context = true;
        let return_value = interpreter.call(&function, arguments, FileRange::default());
        if task.operator.ends_with("BashOperator") {
            templates::render_command(interpreter, &return_value);
        }
    }
    if let Some(instance) = &task.instance {
        run_entry_points(interpreter, instance);
    }
    run_callbacks(interpreter, &effective_arguments);
}

fn run_entry_points<'a>(interpreter: &mut AbstractInterpreter<'a>, instance: &AbstractValue<'a>) {
    let AbstractValue::Instance(class, _) = instance else { return };
    for name in ENTRY_POINTS {
        if let Some(AbstractValue::Function(method)) = interpreter.model.scopes().get_class_attribute(class, name) {
            interpreter.call_function(
                &method,
                CallArguments::from_positional(vec![instance.clone(), AbstractValue::task_context()]),
            );
        }
    }
}

fn run_callbacks<'a>(interpreter: &mut AbstractInterpreter<'a>, keywords: &AbstractDict<'a>) {
    for DictEntry { key, value, location, .. } in &keywords.entries {
        let arguments = match &**key {
            "pre_execute" | "post_execute" => CallArguments::from_positional(vec![AbstractValue::task_context()]),
            _ if key.starts_with("on_") && key.ends_with("_callback") => {
                CallArguments::from_positional(vec![AbstractValue::task_context()])
            }
            "execution_date_fn" | "response_check" | "response_filter" => CallArguments {
                positional: vec![AbstractValue::Unknown],
                keywords: AbstractDict { has_context: true, ..AbstractDict::default() },
            },
            _ => continue,
        };
        for callback in value.to_elements() {
            templates::render_notifier(interpreter, &callback);
            run_entry_points(interpreter, &callback);
            interpreter.call(&callback, arguments.clone(), *location);
        }
    }
}

/// Interprets an operator or notifier class of the entry file that has unvisited entry points.
pub(super) fn visit_class<'a>(interpreter: &mut AbstractInterpreter<'a>, class: &Rc<ClassValue<'a>>) {
    let runs_in_task = |base: &str| interpreter.model.target().is_operator(base) || base.ends_with("Notifier");
    if !class.external_base.as_deref().is_some_and(runs_in_task) {
        return;
    }
    let is_unvisited = |name: &&str| match interpreter.model.scopes().get_class_attribute(class, name) {
        Some(AbstractValue::Function(method)) => !interpreter.worklist.is_visited(method.definition),
        _ => false,
    };
    if ENTRY_POINTS.iter().any(is_unvisited) {
        let instance = AbstractValue::Instance(class.clone(), interpreter.model.scopes_mut().create_scope(None));
        with_task_context(interpreter, None, |interpreter| run_entry_points(interpreter, &instance));
    }
}

/// `python_callable`, with `op_args` and `op_kwargs`.
fn get_python_callable<'a>(keywords: &AbstractDict<'a>) -> Option<(AbstractValue<'a>, CallArguments<'a>)> {
    let mut arguments = CallArguments::default();
    match keywords.get("op_args") {
        Some(AbstractValue::List(items)) => arguments.positional = items.borrow().clone(),
        Some(AbstractValue::None) | None => {}
        Some(_) => arguments.keywords.is_open = true,
    }
    if let Some(op_kwargs) = keywords.get("op_kwargs") {
        arguments.keywords.unpack_from(op_kwargs);
    }
    Some((keywords.get("python_callable")?.clone(), arguments))
}
