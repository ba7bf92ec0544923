//! `database`: access to the metadata database, which Airflow 3 denies to tasks and Dag files.

use crate::dags::check::diagnostic::{FileRange, RawDiagnostic, Severity};
use crate::dags::check::semantic::{ExecutionPhase, SemanticModel};
use crate::dags::check::sink::DiagnosticSink;
use crate::dags::check::value::{AbstractString, AbstractValue, CallArguments};
use crate::dags::facts::{SymbolEntry, SymbolStatus, get_notes};

/// Reports a call that accesses the metadata database through `callee` or one of `arguments`.
pub(super) fn check_database_access(
    model: &SemanticModel,
    sink: &mut DiagnosticSink,
    callee: &str,
    arguments: &CallArguments,
    location: FileRange,
) {
    let is_database_api = |name: &str| {
        let is_under =
            |root: &String| name.strip_prefix(root).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        get_notes().lists.database.iter().any(is_under)
    };
    let member = callee.rsplit_once('.').and_then(|(owner, member)| model.target().get_member_history(owner, member));
    let history = SymbolEntry::find(callee).map(|entry| entry.history).or(member);
    if is_database_api(callee)
        || history.is_some_and(|history| history.status_in(model.target().release) == SymbolStatus::OpensSession)
    {
        return report_database_access(model, sink, callee, location);
    }
    for value in arguments.values() {
        match value {
            AbstractValue::ExternalName(name) if is_database_api(name) => {
                report_database_access(model, sink, name, location)
            }
            AbstractValue::Text(_)
                if callee.starts_with("airflow.configuration.")
                    && value.as_constant().is_some_and(|option| option.eq_ignore_ascii_case("sql_alchemy_conn")) =>
            {
                report_database_access(model, sink, "sql_alchemy_conn", location);
            }
            _ => {}
        }
    }
}

/// Reports Airflow CLI commands in `command` that need the metadata database, which a task's shell cannot reach.
pub fn check_shell_command(model: &SemanticModel, sink: &mut DiagnosticSink, command: &AbstractString) {
    let joined_text = command.join_fragments();
    let starts_command = |start: &usize| {
        let prefix = joined_text[..*start].trim_end_matches([' ', '\t']);
        prefix.is_empty() || prefix.ends_with(['\n', ';', '&', '|', '('])
    };
    for pattern in &get_notes().lists.database_commands {
        let start = joined_text.match_indices(pattern).map(|(start, _)| start).find(starts_command);
        if let Some(location) = start.and_then(|start| command.locate_span((start..start + pattern.len()).into())) {
            report_database_access(model, sink, pattern.trim_end(), location);
        }
    }
}

/// Reports database access on Airflow 3. Plugins and scripts may still use the database, so code that no task calls
/// gets only advice.
pub fn report_database_access(model: &SemanticModel, sink: &mut DiagnosticSink, api_name: &str, location: FileRange) {
    let severity = match model.phase() {
        _ if !model.target().is_airflow_3() => return,
        ExecutionPhase::Task => Severity::Breaks,
        ExecutionPhase::Import if model.is_entry_dag_file() => Severity::Breaks,
        ExecutionPhase::Unreached if model.is_entry_dag_file() => Severity::Advice,
        _ => return,
    };
    sink.report(RawDiagnostic::new(location, severity, "database", get_notes().format_behaviour("database", api_name)));
}
