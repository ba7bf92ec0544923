//! Reports configuration that the target Airflow renames, interprets differently, or ignores.

use crate::dags::check::{CheckTarget, Diagnostic, Severity};
use crate::dags::code::ProjectCode;
use crate::dags::facts::{self, OptionChange};
use crate::project::{OptionAssignment, format_option_variable};

/// Checks the project's Airflow options and `.airflowignore` against `target`.
pub fn check_configuration(code: &ProjectCode, target: &CheckTarget) -> Vec<Diagnostic> {
    target
        .options
        .list_file_assignments()
        .filter_map(|assignment| check_option(assignment, target))
        .chain(check_ignore_file(code, target))
        .collect()
}

fn check_option(assignment: &OptionAssignment, target: &CheckTarget) -> Option<Diagnostic> {
    let (_, change) = facts::find_option_change(&assignment.option).filter(|(since, _)| *since <= target.release)?;
    let format_option = |option: &str| match assignment.is_env_variable {
        true => format!("`{}`", format_option_variable(option)),
        false => format!("`[{}`", option.replacen('.', "] ", 1)),
    };
    let (severity, message) = match change {
        OptionChange::Renamed(new_name) => {
            (Severity::Deprecated, format!("{} is now {}.", format_option(&assignment.option), format_option(new_name)))
        }
        OptionChange::Removed(advice) => {
            (Severity::Changes, format!("{} is no longer read. {advice}", format_option(&assignment.option)))
        }
    };
    Some(Diagnostic::without_excerpt(
        assignment.file.display().to_string(),
        assignment.line,
        severity,
        "option",
        message.trim_end().to_owned(),
    ))
}

fn check_ignore_file(code: &ProjectCode, target: &CheckTarget) -> Option<Diagnostic> {
    let is_migrating_to_airflow_3 =
        target.is_airflow_3() && target.current_version.as_ref().is_some_and(|current| current.major() < 3);
    if !is_migrating_to_airflow_3 || target.options.is_set("core.dag_ignore_file_syntax") {
        return None;
    }
    let rules = code.ignore_rules();
    let line = rules.first_regex_line?;
    let file = rules.file.strip_prefix(&code.root).unwrap_or(&rules.file).display().to_string();
    Some(Diagnostic::without_excerpt(
        file,
        line,
        Severity::Changes,
        "option",
        facts::get_notes().format_behaviour("ignore-syntax", ""),
    ))
}
