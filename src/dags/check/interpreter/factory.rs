//! Checks dag-factory YAML, which declares Dags and operators without Python.
//!
//! The file is parsed line by line, since diagnostics need positions and only keys and one-line values matter.

use super::{AbstractInterpreter, templates};
use crate::dags::check::diagnostic::FileRange;
use crate::dags::check::rules;
use crate::dags::check::rules::name::ImportSite;
use crate::dags::check::value::{AbstractDict, AbstractString, AbstractValue, DictEntry, StringFragment};

/// Whether a YAML file declares Dags.
pub fn declares_dags(text: &str) -> bool {
    text.contains("tasks:")
        && (text.contains("operator: airflow")
            || text.contains("decorator: airflow")
            || text.contains("operator: \"airflow"))
}

/// Checks the entry file as dag-factory YAML.
pub(super) fn visit_yaml(interpreter: &mut AbstractInterpreter) {
    let file = interpreter.model.entry_file();
    let file_fragment = StringFragment { text: interpreter.model.code().get_file(file).text(), file, offset: 0 };
    interpreter.model.record_reached_file(file);
    // The mappings that are open, outermost first, each with its indent.
    let mut open_mappings: Vec<(usize, AbstractDict)> = Vec::new();
    let mut start = 0;
    for line in file_fragment.text.split_inclusive('\n') {
        let content = line.split(" #").next().unwrap_or_default().trim_end();
        let indent = content.len() - content.trim_start_matches([' ', '-']).len();
        let content = file_fragment.slice(start + indent, start + content.len());
        start += line.len();
        if content.text.starts_with('#') || content.text.is_empty() {
            continue;
        }
        templates::render_text(interpreter, &AbstractString::from_fragment(content), 0);
        let Some(entry) = parse_entry(content) else { continue };
        let is_item = line.trim_start().starts_with('-');
        while let Some((_, mapping)) = open_mappings
            .pop_if(|(mapping_indent, _)| *mapping_indent > indent || (is_item && *mapping_indent == indent))
        {
            check_mapping(interpreter, &mapping);
        }
        match open_mappings.last_mut() {
            Some((mapping_indent, mapping)) if *mapping_indent == indent => mapping.set(entry),
            _ => open_mappings.push((indent, AbstractDict { entries: vec![entry], ..AbstractDict::default() })),
        }
    }
    for (_, mapping) in &open_mappings {
        check_mapping(interpreter, mapping);
    }
}

fn check_mapping<'a>(interpreter: &mut AbstractInterpreter<'a>, mapping: &AbstractDict<'a>) {
    rules::argument_value::check_argument_values(&interpreter.model, &mut interpreter.sink, mapping);
    if let Some((operator, location)) = mapping.get("operator").and_then(AbstractValue::as_constant_key) {
        interpreter.import_external_name(operator.to_string(), location, ImportSite::YamlValue);
        rules::argument::check_arguments(&interpreter.model, &mut interpreter.sink, &operator, mapping);
    }
    rules::argument::check_factory_schedule(&interpreter.model, &mut interpreter.sink, mapping);
}

fn parse_entry(line: StringFragment<'_>) -> Option<DictEntry<'_>> {
    let (key, rest) = line.text.split_once(':').filter(|(key, _)| !key.contains(' '))?;
    let value = rest.trim_start_matches([' ', '"', '\'']);
    let start = line.text.len() - value.len();
    let value = AbstractValue::Text(AbstractString::from_fragment(
        line.slice(start, start + value.trim_end_matches(['"', '\'']).len()),
    ));
    let location: FileRange = line.slice(0, key.len()).to_file_range();
    Some(DictEntry { key: key.into(), value, location, source_spans: None })
}
