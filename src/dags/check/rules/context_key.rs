//! `context-key`: a key of the task context that the target release deprecates or lacks.

use super::status::{append_advice, describe_status};
use crate::dags::check::diagnostic::{FileRange, Fix, RawDiagnostic, Severity};
use crate::dags::check::semantic::{ExceptionKind, MissingValue, ReadSite, SemanticModel};
use crate::dags::check::sink::DiagnosticSink;
use crate::dags::facts::{SymbolHistory, get_notes};

/// Reports a read of `key` that warns or raises `KeyError`.
pub fn check_context_key(
    model: &SemanticModel,
    sink: &mut DiagnosticSink,
    key: &str,
    history: SymbolHistory,
    location: FileRange,
    site: ReadSite,
) {
    let Some((severity, description)) = describe_status(model.target(), history) else { return };
    let diagnostic = RawDiagnostic::new(location, severity, "context-key", format_message(key, &description, history));
    sink.report_unless_caught(model, ExceptionKind::Key, diagnostic.with_fix(get_fix(model, key, location, site)));
}

/// Reports a read of a removed key that yields a default.
pub(super) fn check_defaulted_key(
    model: &SemanticModel,
    sink: &mut DiagnosticSink,
    value: &MissingValue,
    history: SymbolHistory,
) {
    let MissingValue { key, location, site, .. } = value;
    // Code that also reads the successor works on both versions.
    let successor = get_notes().keys.get(key).and_then(|note| note.replacement.as_deref());
    if !value.is_used || successor.is_some_and(|successor| model.task_run().has_read_key(successor)) {
        return;
    }
    let Some((_, description)) = describe_status(model.target(), history) else { return };
    let message = format_message(key, &format!("{description}, so this silently gets its default"), history);
    let severity = if value.is_dereferenced { Severity::Breaks } else { Severity::Changes };
    let fix = get_fix(model, key, *location, *site);
    sink.report(RawDiagnostic::new(*location, severity, "context-key", message).with_fix(fix));
}

fn format_message(key: &str, description: &str, history: SymbolHistory) -> String {
    append_advice(format!("The context key `{key}` {description}"), get_notes().keys.get(key), history)
}

fn get_fix(model: &SemanticModel, key: &str, location: FileRange, site: ReadSite) -> Option<Fix> {
    let note = get_notes().keys.get(key)?;
    match site {
        ReadSite::Expression => Some(Fix::replace(location, note.replacement.as_ref()?)),
        ReadSite::Parameter(function) => Some(Fix::RenameParameter { function, new_name: note.replacement.clone()? }),
        ReadSite::Template => {
            let text = note.jinja.as_ref().or(note.replacement.as_ref())?;
            // A key that is concatenated from several string fragments has no contiguous range.
            (model.get_source_text(location) == key).then(|| Fix::replace(location, text))
        }
    }
}
