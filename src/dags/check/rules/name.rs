//! `name`: a module, class or function that the target release deprecates or lacks.

use super::status::{describe_provider_status, describe_status};
use crate::dags::check::CheckTarget;
use crate::dags::check::diagnostic::{FileRange, Fix, RawDiagnostic};
use crate::dags::check::semantic::{ExceptionKind, SemanticModel};
use crate::dags::check::sink::DiagnosticSink;
use crate::dags::check::value::{AbstractValue, CallArguments, get_unqualified_name};
use crate::dags::facts::{self, SymbolEntry, get_notes};

/// The syntax that imports a name, which determines the fix for it.
#[derive(Clone, Copy)]
pub enum ImportSite {
    /// A name after `from … import`.
    FromImport,
    /// A qualified name in dag-factory YAML.
    YamlValue,
    /// Any other, where no fix applies.
    Other,
}

/// Reports an import of `qualified_name`, with the fix that `site` allows.
pub(super) fn check_import(
    model: &SemanticModel,
    sink: &mut DiagnosticSink,
    qualified_name: &str,
    location: FileRange,
    site: ImportSite,
) {
    let Some(mut diagnostic) = diagnose_name(model.target(), qualified_name, location) else { return };
    let fix = match (site, diagnostic.fix.take()) {
        (ImportSite::FromImport, fix) => fix,
        (ImportSite::YamlValue, Some(Fix::MoveImport(new_name))) => Some(Fix::replace(location, new_name)),
        _ => None,
    };
    sink.report_unless_caught(model, ExceptionKind::Import, diagnostic.with_fix(fix));
}

/// Checks `qualified_name`, an attribute of a module, if the tables list it.
pub(super) fn check_module_attribute(
    model: &SemanticModel,
    sink: &mut DiagnosticSink,
    qualified_name: &str,
    location: FileRange,
) {
    if (SymbolEntry::find(qualified_name).is_some() || facts::find_provider_removal(qualified_name).is_some())
        && let Some(diagnostic) = diagnose_name(model.target(), qualified_name, location)
    {
        sink.report_unless_caught(model, ExceptionKind::Attribute, diagnostic.with_fix(None));
    }
}

/// Reports a call of `apply_defaults` or `days_ago`, whose fix rewrites the call instead of the import.
pub fn check_rewritable_call(
    model: &SemanticModel,
    sink: &mut DiagnosticSink,
    callee: &str,
    arguments: &CallArguments,
    location: FileRange,
) {
    if !callee.starts_with("airflow.") || model.guard().is_version_gated {
        return;
    }
    let fix = match get_unqualified_name(callee) {
        "apply_defaults" => Fix::Remove(location.span),
        "days_ago" if arguments.values().count() == 1 => {
            let Some(AbstractValue::Int(days)) = arguments.get(0, "n") else { return };
            let text = format!("pendulum.today(\"UTC\").subtract(days={days})");
            Fix::Replace { span: location.span, text, import: Some("pendulum") }
        }
        _ => return,
    };
    if let Some(diagnostic) = diagnose_name(model.target(), callee, location) {
        sink.report_unless_caught(model, ExceptionKind::Import, diagnostic.with_fix(Some(fix)));
    }
}

fn diagnose_name(target: &CheckTarget, qualified_name: &str, location: FileRange) -> Option<RawDiagnostic> {
    let prefixes = || std::iter::successors(Some(qualified_name), |name| Some(name.rsplit_once('.')?.0));
    let note =
        qualified_name.starts_with("airflow.").then(|| prefixes().find_map(|name| get_notes().names.get(name)))?;
    let (severity, description, successor) = match facts::find_provider(qualified_name) {
        Some(provider) if !is_provider_in_tables(target, &provider) => {
            let (major, successor) = facts::find_provider_removal(qualified_name)?;
            let (severity, description) = describe_provider_status(target, &provider, major);
            (severity, description, successor)
        }
        _ if qualified_name.starts_with("airflow.providers.")
            && !qualified_name.starts_with("airflow.providers.standard") =>
        {
            return None;
        }
        _ => {
            let (severity, description) = describe_status(target, prefixes().find_map(SymbolEntry::find)?.history)?;
            (severity, description, target.find_successor(qualified_name))
        }
    };
    let is_drop_in =
        note.is_some_and(|note| note.replacement.is_some()) || !qualified_name.starts_with("airflow.providers.");
    let (advice, fix) = match (note.filter(|note| note.message.is_some()), successor) {
        (Some(note), _) if successor.is_none() || get_notes().names.contains_key(qualified_name) => (
            format!(". {}", note.format_advice()),
            (note.is_removable || get_unqualified_name(qualified_name) == "days_ago").then_some(Fix::RemoveImport),
        ),
        (_, Some(new_name)) => {
            (format!(". Use `{new_name}`"), is_drop_in.then(|| Fix::MoveImport(new_name.to_owned())))
        }
        _ => (String::new(), None),
    };
    Some(
        RawDiagnostic::new(location, severity, "name", format!("`{qualified_name}` {description}{advice}"))
            .with_fix(fix),
    )
}

/// The tables include the standard provider's names for the releases that bundle it.
fn is_provider_in_tables(target: &CheckTarget, provider: &str) -> bool {
    provider.ends_with("-standard") && facts::get_dependency(provider, target.release).is_bundled
}
