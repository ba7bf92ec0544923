//! Finds the project's Python and its installed packages without running it.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::normalise_package_name;
use super::virtualenv::{self, InstalledPackage};
use crate::platform::real_path;
use crate::settings::Settings;
use crate::settings::file::read_text;

const ACTIVE_ENVIRONMENTS: [&str; 3] = ["UV_PROJECT_ENVIRONMENT", "VIRTUAL_ENV", "CONDA_PREFIX"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PythonInterpreter {
    /// With links unresolved, since Python finds its virtualenv from the path that it is started by.
    pub path: PathBuf,
    pub site_packages: Vec<PathBuf>,
    /// Such as `3.11`.
    pub python: Option<String>,
    /// The version of Airflow installed in it.
    pub airflow: Option<String>,
}

impl PythonInterpreter {
    /// Searches the project's virtualenvs, the active one and `PATH`. Returns the first Python that has Airflow, or
    /// else the first.
    pub fn find(settings: &Settings) -> Option<Self> {
        let Settings { env, paths, .. } = settings;
        let project_environments = virtualenv::list_project_virtualenvs(&paths.project);
        let active_environments =
            ACTIVE_ENVIRONMENTS.iter().filter_map(|name| Some(paths.project.join(env.get_path(name)?)));
        let path_pythons = ["python3", "python"].into_iter().flat_map(|name| env.find_executables(name));
        let airflow_pythons =
            env.find_executables("airflow").map(|airflow| real_path(&airflow).with_file_name("python"));
        let candidates = project_environments
            .chain(active_environments)
            .filter(|directory| directory.is_dir())
            .chain(path_pythons)
            .chain(airflow_pythons);
        let mut fallback = None;
        for candidate in candidates.filter_map(|path| Self::from_path(&resolve_pyenv_shim(path, settings)).ok()) {
            let candidate = candidate.with_user_packages(&paths.home);
            if candidate.airflow.is_some() {
                return Some(candidate);
            }
            fallback.get_or_insert(candidate);
        }
        fallback
    }

    /// `path` is an environment's directory, or its `python`.
    pub fn from_path(path: &Path) -> Result<Self> {
        let path = if path.is_dir() { path.join("bin/python") } else { path.to_owned() };
        ensure!(path.is_file(), "there is no Python at {}. Name a virtualenv or its python", path.display());
        let resolved_path = real_path(&path);
        let venv_prefix = path.ancestors().nth(2).filter(|prefix| prefix.join("pyvenv.cfg").is_file());
        let prefix = venv_prefix.or(resolved_path.ancestors().nth(2)).unwrap_or(&resolved_path);
        let python = virtualenv::parse_python_version(&resolved_path)
            .filter(|version| prefix.join(format!("lib/python{version}")).is_dir())
            .or_else(|| virtualenv::find_python_version(prefix));
        let site_packages = python.iter().flat_map(|version| virtualenv::list_site_packages(prefix, version)).collect();
        Ok(Self { site_packages, python, airflow: None, path }.with_airflow_version())
    }

    /// One line for `otto doctor`.
    pub fn describe_status(settings: &Settings) -> Result<String> {
        const HINT: &str = "so Dags get static checks only. Make a virtualenv with Airflow at .venv in the project";
        let interpreter = Self::find(settings).with_context(|| format!("there is no Python, {HINT}"))?;
        ensure!(interpreter.airflow.is_some(), "{} has no Airflow, {HINT}", interpreter.path.display());
        Ok(interpreter.to_string())
    }

    /// The installed version of a package, by its name on an index.
    pub fn get_package_version(&self, package: &str) -> Option<String> {
        let name = normalise_package_name(package);
        Some(virtualenv::list_installed_packages(&self.site_packages).find(|package| package.name == name)?.version)
    }

    fn with_airflow_version(self) -> Self {
        let package = virtualenv::list_installed_packages(&self.site_packages).find(InstalledPackage::is_airflow);
        let airflow = package.map(|package| package.version);
        Self { airflow, ..self }
    }

    /// `pip install --user`, which a virtualenv does not see.
    fn with_user_packages(mut self, home: &Path) -> Self {
        let is_virtualenv = self.path.ancestors().nth(2).is_some_and(|prefix| prefix.join("pyvenv.cfg").is_file());
        // Framework builds on macOS use the second.
        let list_candidates = |version| {
            [
                format!(".local/lib/python{version}/site-packages"),
                format!("Library/Python/{version}/lib/python/site-packages"),
            ]
        };
        match self
            .python
            .iter()
            .flat_map(list_candidates)
            .map(|path| home.join(path))
            .find(|directory| !is_virtualenv && directory.is_dir())
        {
            Some(directory) => {
                self.site_packages.insert(0, directory);
                self.with_airflow_version()
            }
            None => self,
        }
    }
}

impl fmt::Display for PythonInterpreter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let python = self.python.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
        let airflow = self.airflow.as_ref().map_or("no Airflow".to_owned(), |version| format!("Airflow {version}"));
        write!(f, "{} (Python{python}, {airflow})", self.path.display())
    }
}

/// Returns the environment that the pyenv shim at `path` selects, or else `path`.
fn resolve_pyenv_shim(path: PathBuf, settings: &Settings) -> PathBuf {
    let find_selected_version = || {
        let root = path.parent().filter(|directory| directory.ends_with("shims"))?.parent()?;
        let files = [settings.paths.project.join(".python-version"), root.join("version")];
        let names = settings
            .env
            .get_string("PYENV_VERSION")
            .or_else(|| files.iter().find_map(|file| read_text(file).ok()?))?;
        Some(root.join("versions").join(names.split_whitespace().next()?)).filter(|directory| directory.is_dir())
    };
    find_selected_version().unwrap_or(path)
}
