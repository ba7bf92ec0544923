//! What a project's files declare: its root, Dags directory, Airflow options, version pins, Python and dbt projects.
//! Nothing here runs the project's code.

mod airflowignore;
mod dag_layout;
mod dbt;
mod interpreter;
mod options;
mod pins;
mod requirement;
mod root;
#[cfg(test)]
mod tests;
mod version;
mod version_spec;
mod virtualenv;

pub use airflowignore::AirflowIgnore;
pub use dag_layout::{DEFAULT_DAGS_DIRECTORIES, DagLayout};
pub use dbt::DbtProject;
pub use interpreter::PythonInterpreter;
pub use options::{AirflowOptions, OptionAssignment, format_option_variable};
pub use pins::{AIRFLOW, PinSource, VersionPin, VersionPins};
pub use requirement::{PackageRequirement, normalise_package_name};
pub use root::{AirflowProject, ProjectLayout, find_astro_projects};
pub use version::PackageVersion;
pub use version_spec::{VersionSpec, get_min_version};

use std::fs;
use std::path::{Path, PathBuf};

/// Lists `directory` under `root`, with paths relative to `root`. Empty if it cannot be read.
fn list_relative_paths(root: &Path, directory: &str) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(root.join(directory)).into_iter().flatten().flatten();
    entries.map(move |entry| Path::new(directory).join(entry.file_name()))
}
