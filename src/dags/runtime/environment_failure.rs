//! Distinguishes failures caused by the scratch environment from faults in the project's code.

use std::path::Path;

use super::PythonRunner;
use crate::process::SandboxViolation;
use crate::project::{VersionPins, normalise_package_name};

/// Substrings of an exception message, and the missing resource that they indicate.
const FAILURE_PATTERNS: [(&[&str], &str); 7] = [
    (&["Variable ", "does not exist"], MISSING_VARIABLE_REASON),
    (&["VARIABLE_NOT_FOUND"], MISSING_VARIABLE_REASON),
    (&["The conn_id", "isn't defined"], "it needs a connection, and the scratch Airflow has none"),
    (&["sqlalchemy", "no such table"], "it reads the metadata database, and the scratch Airflow has none"),
    (&["UnknownExecutorException"], "it names an executor that the scratch Airflow is not set up with"),
    (&["/usr/local/airflow"], CONTAINER_PATH_REASON),
    (&["/opt/airflow"], CONTAINER_PATH_REASON),
];
const MISSING_VARIABLE_REASON: &str = "it needs an Airflow Variable, and the scratch Airflow has none";
const CONTAINER_PATH_REASON: &str = "it uses a path that exists only in Airflow's container";

/// Returns the reason if the environment caused `traceback`. `unset_variables` are the missing environment variables
/// that the code read.
pub fn classify_environment_failure(
    traceback: &str,
    unset_variables: &[String],
    runner: &PythonRunner,
    root: &Path,
) -> Option<String> {
    // Indented lines quote source code, which may contain any text.
    let messages: Vec<&str> = traceback.lines().filter(|line| !line.starts_with(' ')).collect();
    let last_message = messages.iter().rfind(|line| !line.is_empty())?;
    if let Some(violation) =
        runner.sandbox.as_ref().and_then(|sandbox| SandboxViolation::detect(&messages.join("\n"), sandbox))
    {
        return Some(match violation {
            SandboxViolation::ReadOnly(_) => "it writes to a place that the sandbox keeps read-only".to_owned(),
            other => other.to_string(),
        });
    }
    let matched_pattern = FAILURE_PATTERNS.iter().find(|(substrings, _)| {
        messages.iter().any(|line| substrings.iter().all(|substring| line.contains(substring)))
    });
    if let Some((_, reason)) = matched_pattern {
        return Some((*reason).to_owned());
    }
    let mentioned_variable = unset_variables.iter().find(|name| last_message.contains(*name));
    if let Some(name) = mentioned_variable.or(unset_variables.last().filter(|_| last_message.contains("None"))) {
        return Some(format!("it reads the variable {name}, which is not set here"));
    }
    let package = find_missing_requirement(last_message, runner, root)?;
    Some(format!("the project requires {package}, which is not installed in {}", runner.interpreter.path.display()))
}

/// Returns the package that provides a missing module, if the project declares it and the interpreter lacks it.
fn find_missing_requirement(message: &str, runner: &PythonRunner, root: &Path) -> Option<String> {
    let module = message.strip_prefix("ModuleNotFoundError: No module named '")?.split('\'').next()?;
    let expected_package = normalise_package_name(&module.replace("airflow.providers.", "apache-airflow-providers-"));
    let provides_module = |package: &str| {
        format!("-{package}-").contains(&format!("-{expected_package}-")) && expected_package != "airflow"
    };
    let pins = VersionPins::read(root);
    let mut packages = pins.list_declared_packages();
    let package =
        packages.find(|package| provides_module(package) && runner.interpreter.get_package_version(package).is_none());
    package.map(str::to_owned)
}
