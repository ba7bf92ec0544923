//! Finds a project's virtualenvs, and the packages installed in a Python environment.

use std::fs;
use std::path::{Path, PathBuf};

use super::{AIRFLOW, normalise_package_name};

/// In order of precedence.
const PROJECT_VIRTUALENVS: [&str; 4] = [".venv", "venv", "env", ".env"];

pub(super) struct InstalledPackage {
    /// The normalised name.
    pub name: String,
    pub version: String,
    /// Its `.dist-info` directory.
    pub path: PathBuf,
}

impl InstalledPackage {
    /// Whether its version is Airflow's. Airflow 3 can be installed without the `apache-airflow` package.
    pub fn is_airflow(&self) -> bool {
        self.name == AIRFLOW || self.name == "apache-airflow-core"
    }
}

/// Lists the directories under `root` that have a virtualenv's name, in order of precedence.
pub(super) fn list_project_virtualenvs(root: &Path) -> impl Iterator<Item = PathBuf> {
    PROJECT_VIRTUALENVS.into_iter().map(move |name| root.join(name)).filter(|directory| directory.is_dir())
}

/// Returns `3.11` for a `path` that ends in `python3.11`.
pub(super) fn parse_python_version(path: &Path) -> Option<String> {
    Some(path.file_name()?.to_str()?.strip_prefix("python").filter(|version| version.starts_with("3."))?.to_owned())
}

/// Returns the version of Python that the environment at `prefix` has a library directory for.
pub(super) fn find_python_version(prefix: &Path) -> Option<String> {
    list_directory(&prefix.join("lib")).find_map(|directory| parse_python_version(&directory))
}

/// Lists the existing package directories of the environment at `prefix`.
pub(super) fn list_site_packages(prefix: &Path, python_version: &str) -> Vec<PathBuf> {
    let directories = [
        format!("lib/python{python_version}/site-packages"),
        format!("local/lib/python{python_version}/dist-packages"),
    ];
    directories.into_iter().map(|directory| prefix.join(directory)).filter(|directory| directory.is_dir()).collect()
}

/// Lists the packages in the `site_packages` directories, by the names of their `.dist-info` directories.
pub(super) fn list_installed_packages(site_packages: &[PathBuf]) -> impl Iterator<Item = InstalledPackage> {
    site_packages.iter().flat_map(|directory| list_directory(directory)).filter_map(|path| {
        let (name, version) = path.file_name()?.to_str()?.strip_suffix(".dist-info")?.rsplit_once('-')?;
        let (name, version) = (normalise_package_name(name), version.to_owned());
        Some(InstalledPackage { name, version, path })
    })
}

fn list_directory(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}
