//! Models the operations that build strings and paths, preserving the source location of each fragment.

use super::context::KeyAccess;
use super::{AbstractInterpreter, templates};
use crate::dags::check::semantic::SemanticModel;
use crate::dags::check::value::{AbstractString, AbstractValue, CallArguments, ExternalObject, StringFragment};
use crate::dags::python::ByteSpan;

const MAX_REPLACEMENTS: usize = 200;

/// Evaluates the `str` or `Path` method `name` on `text`.
pub(super) fn eval_string_method<'a>(
    interpreter: &mut AbstractInterpreter<'a>,
    text: &AbstractString<'a>,
    name: &str,
    arguments: &CallArguments<'a>,
) -> AbstractValue<'a> {
    let location = interpreter.model.to_file_range(ByteSpan::default());
    match name {
        "strip" | "lstrip" | "rstrip" | "as_posix" | "resolve" => AbstractValue::Text(text.clone()),
        "replace" => eval_replace(&interpreter.model, text, arguments).unwrap_or_default(),
        // The parts are usually joined again, so the template is not split.
        "split" | "splitlines"
            if arguments.positional.is_empty() && AbstractValue::Text(text.clone()).is_template() =>
        {
            AbstractValue::from_items(vec![AbstractValue::Text(text.clone())])
        }
        "read_text" => read_file_text(&mut interpreter.model, &AbstractValue::Text(text.clone())),
        "format" => eval_str_format(interpreter, text, arguments),
        "format_map" => {
            let keywords = arguments.first_positional().to_keywords();
            eval_str_format(interpreter, text, &CallArguments { positional: Vec::new(), keywords })
        }
        "join" => {
            let parts: Vec<_> =
                arguments.first_positional().to_elements().iter().map(|part| part.to_fragments(location)).collect();
            AbstractValue::from_fragments(parts.join(text.fragments()))
        }
        _ => AbstractValue::Unknown,
    }
}

fn eval_replace<'a>(
    model: &SemanticModel<'a>,
    text: &AbstractString<'a>,
    arguments: &CallArguments<'a>,
) -> Option<AbstractValue<'a>> {
    let [pattern, replacement] = &arguments.positional[..] else { return None };
    let pattern = pattern.as_constant().filter(|pattern| !pattern.is_empty())?;
    let (replacement, mut fragments, mut count) =
        (replacement.to_fragments(model.to_file_range(ByteSpan::default())), Vec::new(), 0);
    for &fragment in text.fragments() {
        let mut rest = fragment;
        while let Some(start) = rest.text.find(&*pattern).filter(|_| count < MAX_REPLACEMENTS) {
            fragments.push(rest.slice(0, start));
            fragments.extend(&replacement);
            (rest, count) = (rest.slice(start + pattern.len(), rest.text.len()), count + 1);
        }
        fragments.push(rest);
    }
    // A match that spans two fragments was not replaced, so the result is then unknown.
    (count == text.join_fragments().matches(&*pattern).count()).then(|| AbstractValue::from_fragments(fragments))
}

fn eval_str_format<'a>(
    interpreter: &mut AbstractInterpreter<'a>,
    text: &AbstractString<'a>,
    arguments: &CallArguments<'a>,
) -> AbstractValue<'a> {
    let (mut fragments, mut next_position) = (Vec::new(), 0);
    for &fragment in text.fragments() {
        let mut rest = fragment;
        while let Some(brace_offset) = rest.text.find(['{', '}']) {
            let is_escaped = rest.text[brace_offset + 1..].starts_with(&rest.text[brace_offset..=brace_offset]);
            let close_offset =
                rest.text[brace_offset..].find('}').map_or(rest.text.len(), |length| brace_offset + length);
            fragments.push(rest.slice(0, brace_offset + usize::from(is_escaped)));
            if !is_escaped {
                let field = rest.slice((brace_offset + 1).min(close_offset), close_offset);
                let field = field.slice(0, field.text.find(['.', '[', ':', '!']).unwrap_or(field.text.len()));
                let position = if field.text.is_empty() { Some(next_position) } else { field.text.parse().ok() };
                next_position += 1;
                let value = match position {
                    Some(position) => arguments.positional.get(position).cloned(),
                    None => interpreter.lookup_key(
                        &arguments.keywords,
                        &AbstractValue::from_fragments(vec![field]),
                        KeyAccess::Required,
                    ),
                };
                fragments.extend(value.unwrap_or_default().to_fragments(field.to_file_range()));
            }
            rest = rest.slice(
                if is_escaped { brace_offset + 2 } else { close_offset + 1 }.min(rest.text.len()),
                rest.text.len(),
            );
        }
        fragments.push(rest);
    }
    AbstractValue::from_fragments(fragments)
}

/// Evaluates `text % values`.
pub(super) fn eval_percent_format<'a>(
    interpreter: &mut AbstractInterpreter<'a>,
    text: &AbstractString<'a>,
    values: &AbstractValue<'a>,
) -> AbstractValue<'a> {
    let (mut fragments, mut positional) = (Vec::new(), values.to_elements().into_iter());
    for &fragment in text.fragments() {
        let mut rest = fragment;
        while let Some(percent_offset) =
            rest.text.find('%').filter(|position| rest.text[position + 1..].starts_with(|c: char| c.is_ascii()))
        {
            let key = rest.text[percent_offset + 1..].strip_prefix('(').and_then(|suffix| suffix.find(')'));
            let end = rest.text.ceil_char_boundary(percent_offset + key.map_or(2, |length| length + 4));
            let is_escaped = rest.text[percent_offset..].starts_with("%%");
            fragments.push(rest.slice(0, percent_offset + usize::from(is_escaped)));
            if !is_escaped {
                let position = rest.slice(percent_offset, end).to_file_range();
                let key = key.map(|length| {
                    AbstractValue::from_fragments(vec![rest.slice(percent_offset + 2, percent_offset + 2 + length)])
                });
                let value = key.map_or_else(
                    || positional.next().unwrap_or_default(),
                    |key| interpreter.eval_subscript(values, &key, position),
                );
                fragments.extend(value.to_fragments(position));
            }
            rest = rest.slice(end, rest.text.len());
        }
        fragments.push(rest);
    }
    AbstractValue::from_fragments(fragments)
}

/// Joins `parts` with `/`.
pub(super) fn join_path<'a>(model: &SemanticModel<'a>, parts: &[AbstractValue<'a>]) -> AbstractValue<'a> {
    let location = model.to_file_range(ByteSpan::default());
    let parts: Vec<_> = parts.iter().map(|part| part.to_fragments(location)).collect();
    AbstractValue::from_fragments(parts.join(&StringFragment { text: "/", file: location.file, offset: 0 }))
}

/// Evaluates `open(…).read()` and `Template.substitute`. Returns `None` for any other method.
pub(super) fn eval_text_returning_method<'a>(
    model: &mut SemanticModel<'a>,
    object: &ExternalObject<'a>,
    method: &str,
) -> Option<AbstractValue<'a>> {
    match (&*object.class, method) {
        ("builtins.open", "read") => Some(read_file_text(model, &object.arguments.first_positional())),
        ("string.Template", "substitute" | "safe_substitute") => Some(object.arguments.first_positional()),
        _ => None,
    }
}

fn read_file_text<'a>(model: &mut SemanticModel<'a>, path: &AbstractValue<'a>) -> AbstractValue<'a> {
    let AbstractValue::Text(path) = path else { return AbstractValue::Unknown };
    let file_id = templates::find_template(model, &path.join_fragments());
    file_id.map_or(AbstractValue::Unknown, |file| {
        AbstractValue::Text(AbstractString::from_file(model.code().get_file(file).text(), file))
    })
}
