//! Simulates rendering: the task arguments that Airflow renders, the files that they name, and the context keys that
//! they read.

use std::path::Path;

use super::context::KeyAccess;
use super::{AbstractInterpreter, context};
use crate::dags::check::diagnostic::FileRange;
use crate::dags::check::jinja::{self, ContextRead, JinjaToken, JinjaTokenKind, ReadUsage};
use crate::dags::check::rules;
use crate::dags::check::semantic::{ReadSite, SemanticModel, TaskDeclaration};
use crate::dags::check::value::{
    AbstractDict, AbstractString, AbstractValue, CallArguments, DictEntry, PLACEHOLDER, StringFragment,
};
use crate::dags::code::FileId;
use crate::dags::facts::get_notes;

const MAX_NESTING_DEPTH: usize = 8;
const SHELL_EXTENSIONS: [&str; 2] = [".sh", ".bash"];
const SQL_EXTENSIONS: [&str; 2] = [".sql", ".hql"];

/// Checks the templated fields of `task`.
pub(super) fn render_task<'a>(
    interpreter: &mut AbstractInterpreter<'a>,
    task: &TaskDeclaration<'a>,
    effective_arguments: &AbstractDict<'a>,
) {
    let entry = interpreter.model.target().find_available_entry(&task.operator);
    let (mut extensions, fields): (Vec<_>, Vec<_>) = entry
        .iter()
        .flat_map(|entry| entry.template_fields())
        .map(str::to_owned)
        .partition(|field| field.starts_with('.'));
    if entry.is_none() {
        extensions.extend(SHELL_EXTENSIONS.into_iter().chain(SQL_EXTENSIONS).map(str::to_owned));
    }
    extensions.extend(get_string_constants(effective_arguments.get("templates_exts")));
    let is_rendered = |key: &str| match entry {
        Some(_) => fields.iter().any(|field| field == key),
        None => {
            task.keywords.get_entry(key).is_some()
                && !get_notes().lists.never_rendered.iter().any(|excluded_key| excluded_key == key)
        }
    };
    let mut values: Vec<_> = effective_arguments
        .entries
        .iter()
        .filter(|entry| is_rendered(&entry.key))
        .map(|entry| entry.value.clone())
        .collect();
    if let Some((_, call_arguments)) = &task.taskflow_call {
        values.extend(
            call_arguments
                .positional
                .iter()
                .cloned()
                .chain([AbstractValue::from_dict(call_arguments.keywords.clone())]),
        );
    }
    if let Some(AbstractValue::Instance(class, _)) = &task.instance {
        extensions.extend(get_string_constants(
            interpreter.model.scopes().get_class_attribute(class, "template_ext").as_ref(),
        ));
    }
    values.extend(task.instance.iter().flat_map(|instance| get_template_field_values(&interpreter.model, instance)));
    for value in &values {
        render_value(interpreter, value, &extensions, 0);
    }
    if let Some(command) = effective_arguments.get("bash_command") {
        render_command(interpreter, command);
    }
}

/// The values of the `template_fields` of one of the project's classes.
fn get_template_field_values<'a>(model: &SemanticModel<'a>, instance: &AbstractValue<'a>) -> Vec<AbstractValue<'a>> {
    let AbstractValue::Instance(class, scope) = instance else { return Vec::new() };
    let fields = get_string_constants(model.scopes().get_class_attribute(class, "template_fields").as_ref());
    let value = |field: &String| {
        model.scopes().get_binding(*scope, field).cloned().or_else(|| model.scopes().get_class_attribute(class, field))
    };
    fields.iter().filter_map(value).collect()
}

/// Checks a Bash command as a template and for Airflow CLI calls.
pub(super) fn render_command<'a>(interpreter: &mut AbstractInterpreter<'a>, command: &AbstractValue<'a>) {
    render_value(interpreter, command, &SHELL_EXTENSIONS.map(str::to_owned), 0);
    if let AbstractValue::Text(text) = command {
        rules::database::check_shell_command(&interpreter.model, &mut interpreter.sink, text);
    }
}

/// Checks the templated fields of `notifier`.
pub(super) fn render_notifier<'a>(interpreter: &mut AbstractInterpreter<'a>, notifier: &AbstractValue<'a>) {
    let values = match notifier {
        AbstractValue::Object(object) if object.class.contains(".notifications.") => {
            vec![AbstractValue::from_dict(object.arguments.keywords.clone())]
        }
        other => get_template_field_values(&interpreter.model, other),
    };
    for value in &values {
        render_value(interpreter, value, &[], 0);
    }
}

fn render_value<'a>(
    interpreter: &mut AbstractInterpreter<'a>,
    value: &AbstractValue<'a>,
    extensions: &[String],
    depth: usize,
) {
    interpreter.fuel = interpreter.fuel.saturating_sub(1);
    let children = match value {
        _ if depth > MAX_NESTING_DEPTH || (interpreter.fuel == 0 && depth > 1) => return,
        AbstractValue::Text(text) => {
            let joined_text = text.join_fragments();
            return match extensions.iter().any(|extension| joined_text.ends_with(extension)) {
                true if !joined_text.contains("{{") => render_file(interpreter, &joined_text, depth),
                _ => render_text(interpreter, text, depth),
            };
        }
        AbstractValue::List(items) => items.borrow().clone(),
        AbstractValue::Dict(dict) => dict.borrow().entries.iter().map(|entry| entry.value.clone()).collect(),
        other => get_template_field_values(&interpreter.model, other),
    };
    for value in &children {
        render_value(interpreter, value, extensions, depth + 1);
    }
}

fn render_file(interpreter: &mut AbstractInterpreter, name: &str, depth: usize) {
    if let Some(file) = find_template(&mut interpreter.model, name).filter(|_| depth <= MAX_NESTING_DEPTH) {
        let text = AbstractString::from_file(interpreter.model.code().get_file(file).text(), file);
        render_text(interpreter, &text, depth + 1);
    }
}

/// Finds the template `name` next to the Dag file, or else the file whose path shares the longest suffix with a
/// search path joined with `name`. Search paths are usually computed or name a directory in a container, so they
/// cannot be resolved exactly.
pub(super) fn find_template(model: &mut SemanticModel, name: &str) -> Option<FileId> {
    let get_known_suffix =
        |path: &str| path.rsplit(PLACEHOLDER).next().unwrap_or_default().trim_start_matches(['/', '.']).to_owned();
    let name = get_known_suffix(name);
    let dag = model.get_running_dag();
    let find_sibling =
        |file: FileId| model.code().find_by_path(&model.code().get_file(file).path.parent()?.join(&name));
    let search_path = dag
        .and_then(|dag| dag.arguments.get("template_searchpath"))
        .map(AbstractValue::to_elements)
        .unwrap_or_default();
    let search_directories = search_path.iter().filter_map(|directory| {
        if let AbstractValue::Text(text) = directory { Some(get_known_suffix(&text.join_fragments())) } else { None }
    });
    let candidate_paths: Vec<_> =
        search_directories.map(|directory| Path::new(&directory).join(&name)).chain([name.clone().into()]).collect();
    let match_length = |file: &FileId| {
        let count_shared_components = |path: &Path| {
            path.iter().rev().zip(model.code().get_file(*file).path.iter().rev()).take_while(|(a, b)| a == b).count()
        };
        candidate_paths.iter().map(|path| count_shared_components(path)).max()
    };
    let template_file = find_sibling(dag.map_or(model.frame().file, |dag| dag.location.file))
        .or_else(|| find_sibling(model.entry_file()));
    let template_file = template_file.or_else(|| {
        model.code().find_by_name(Path::new(&name).file_name()?).iter().copied().max_by_key(match_length)
    })?;
    model.record_reached_file(template_file);
    Some(template_file)
}

/// Checks the context reads, macro calls and includes of the Jinja template `text`.
pub(super) fn render_text<'a>(interpreter: &mut AbstractInterpreter<'a>, text: &AbstractString<'a>, depth: usize) {
    rules::phrase::check_phrases(&interpreter.model, &mut interpreter.sink, &AbstractValue::Text(text.clone()));
    let joined_text = text.join_fragments();
    let template = jinja::scan_template(&joined_text);
    let [macros, filters] = ["user_defined_macros", "user_defined_filters"].map(|name| {
        interpreter
            .model
            .get_running_dag()
            .and_then(|dag| dag.arguments.get(name))
            .map_or_default(AbstractValue::to_keywords)
    });
    let guarded_names: Vec<_> = template
        .reads
        .iter()
        .filter(|read| read.usage == ReadUsage::Guarded)
        .map(|read| read.path[read.path.len() - 1].text)
        .collect();
    let was_date_checked = interpreter.model.task_run().is_date_checked();
    let guards_date =
        guarded_names.iter().any(|key| get_notes().lists.dated_keys.iter().any(|dated_key| dated_key == key));
    interpreter.model.task_run_mut().set_date_checked(was_date_checked || guards_date);
    for read in &template.reads {
        if macros.get_entry(read.path[0].text).is_none()
            && !read.path.iter().any(|token| guarded_names.contains(&token.text))
        {
            check_context_read(interpreter, text, read, KeyAccess::Required.adjust_for_dict(&macros));
        }
        if let (Some(callee), [_], Some(argument_tokens)) =
            (macros.get(read.path[0].text), &read.path[..], &read.arguments)
        {
            let arguments = eval_macro_arguments(interpreter, text, argument_tokens, &template.reads);
            interpreter.call(callee, arguments, text.locate_span(read.path[0].span).unwrap_or_default());
        }
        if let Some(callee) = read.filter.and_then(|name| filters.get(name)) {
            let arguments = eval_macro_arguments(interpreter, text, &[("", read.path[0])], &template.reads);
            interpreter.call(callee, arguments, text.locate_span(read.path[0].span).unwrap_or_default());
        }
    }
    interpreter.model.task_run_mut().set_date_checked(was_date_checked);
    for name in &template.includes {
        render_file(interpreter, name, depth + 1);
    }
}

fn check_context_read<'a>(
    interpreter: &mut AbstractInterpreter<'a>,
    text: &AbstractString<'a>,
    read: &ContextRead,
    access: KeyAccess,
) -> Option<()> {
    let (root, location) = (read.path[0].text, text.locate_span(read.path[0].span)?);
    let mut value = context::read_context_key(interpreter, root, location, access, ReadSite::Template);
    for (index, token) in read.path.iter().enumerate().skip(1) {
        let is_fallback = read.in_condition && token.text == "run_after";
        let location = text.locate_span(token.span).filter(|_| !is_fallback)?;
        let AbstractValue::ContextObject(object) = value else {
            interpreter.model.mark_dereferenced(&value);
            return None;
        };
        if let Some(arguments) = read.arguments.as_ref().filter(|_| index + 1 == read.path.len()) {
            let arguments = eval_template_arguments(&interpreter.model, text, arguments);
            context::eval_runtime_call(interpreter, object, token.text, &arguments, location);
        }
        value = context::get_runtime_attribute(interpreter, object, token.text, location);
    }
    if read.in_condition {
        interpreter.model.task_run_mut().mark_tested(&value);
    } else if read.usage == ReadUsage::Operand {
        interpreter.model.mark_dereferenced(&value);
    }
    Some(())
}

/// Evaluates the arguments of a user-defined macro or filter, resolving bare names to context objects.
fn eval_macro_arguments<'a>(
    interpreter: &mut AbstractInterpreter<'a>,
    text: &AbstractString<'a>,
    argument_tokens: &[(&str, JinjaToken)],
    reads: &[ContextRead],
) -> CallArguments<'a> {
    let mut arguments = eval_template_arguments(&interpreter.model, text, argument_tokens);
    let (positional, keyword_entries) = (arguments.positional.iter_mut(), arguments.keywords.entries.iter_mut());
    for (value, (_, token)) in positional.chain(keyword_entries.map(|entry| &mut entry.value)).zip(argument_tokens) {
        if reads.iter().any(|read| read.path == [*token]) {
            *value = context::read_context_key(
                interpreter,
                token.text,
                text.locate_span(token.span).unwrap_or_default(),
                KeyAccess::Uncertain,
                ReadSite::Expression,
            );
        }
    }
    arguments
}

fn eval_template_arguments<'a>(
    model: &SemanticModel<'a>,
    text: &AbstractString<'a>,
    argument_tokens: &[(&str, JinjaToken)],
) -> CallArguments<'a> {
    let mut arguments = CallArguments::default();
    for (keyword, token) in argument_tokens {
        let location: FileRange = text.locate_span(token.span).unwrap_or_default();
        let value = match token.kind {
            JinjaTokenKind::StringLiteral => AbstractValue::from_fragments(vec![StringFragment {
                text: model.get_source_text(location),
                file: location.file,
                offset: location.span.start,
            }]),
            _ if token.text.eq_ignore_ascii_case("none") => AbstractValue::None,
            _ => AbstractValue::Unknown,
        };
        match *keyword {
            "" => arguments.positional.push(value),
            key => {
                arguments.keywords.set(DictEntry { key: key.to_owned().into(), value, location, source_spans: None })
            }
        }
    }
    arguments
}

fn get_string_constants(value: Option<&AbstractValue>) -> Vec<String> {
    value
        .map(AbstractValue::to_elements)
        .iter()
        .flatten()
        .filter_map(AbstractValue::as_constant)
        .map(String::from)
        .collect()
}
