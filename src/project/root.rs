//! Detects the Airflow project around the working directory, and its Airflow homes.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::VersionPins;
use super::dag_layout::{AIRFLOW_HOME_CANDIDATES, DEFAULT_DAGS_DIRECTORIES, UserAirflowHome};
use crate::platform::real_path;
use crate::settings::file::{read_text_or_empty, read_yaml, scalar_to_string};
use crate::settings::{Paths, Settings};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProjectLayout {
    /// `.astro/config.yaml`, run by `astro dev`.
    Astro1,
    /// `[tool.astro]` in `pyproject.toml`, run by `astro local`.
    Astro2,
    Plain,
}

#[derive(Clone, Debug)]
pub struct AirflowProject {
    pub root: PathBuf,
    pub layout: ProjectLayout,
}

impl AirflowProject {
    /// Finds the project that contains the working directory. Outside a project it costs a few `stat` calls.
    pub fn discover(settings: &Settings) -> Option<Self> {
        let Paths { project, cwd, home, has_project: in_project, .. } = &settings.paths;
        if !in_project {
            return None;
        }
        if Paths::is_astro_project(project) {
            let layout = if read_text_or_empty(&project.join("pyproject.toml")).contains("[tool.astro") {
                ProjectLayout::Astro2
            } else {
                ProjectLayout::Astro1
            };
            return Some(Self { root: project.clone(), layout });
        }
        // Above Otto's project root, a `dags` directory is a marker only if `cwd` is inside it or one of its usual
        // siblings.
        let is_root = |directory: &&Path| match directory.starts_with(project) {
            true => {
                ["airflow.cfg"].iter().chain(&DEFAULT_DAGS_DIRECTORIES).any(|marker| directory.join(marker).exists())
            }
            false => {
                let is_inside = ["dags", "plugins", "include", "tests"]
                    .iter()
                    .any(|subdirectory| cwd.starts_with(directory.join(subdirectory)));
                is_inside && directory.join("dags").is_dir() || directory.join("airflow.cfg").is_file()
            }
        };
        let marked_root =
            cwd.ancestors().take_while(|directory| directory != home && directory.parent().is_some()).find(is_root);
        let candidate = Self { root: marked_root.unwrap_or(project).to_owned(), layout: ProjectLayout::Plain };
        let is_airflow = marked_root.is_some()
            || candidate.find_user_airflow_home(settings).is_some()
            || VersionPins::read(project).airflow_pin().is_some();
        is_airflow.then_some(candidate)
    }

    /// Reads the name from Astro's configuration or `pyproject.toml`, falling back to the directory name.
    pub fn read_name(&self) -> String {
        let manifest = read_text_or_empty(&self.root.join("pyproject.toml")).parse::<toml::Table>().unwrap_or_default();
        let configured_name = self.read_astro_config().pointer("/project/name").map(scalar_to_string);
        let declared_name = || Some(manifest.get("project")?.get("name")?.as_str()?.to_owned());
        configured_name
            .or_else(declared_name)
            .unwrap_or_else(|| self.root.file_name().unwrap_or_default().display().to_string())
    }

    /// Reads `.astro/config.yaml`. Returns null if it is missing or invalid, which Astro reports at startup.
    pub fn read_astro_config(&self) -> Value {
        read_yaml(&self.root.join(".astro/config.yaml")).unwrap_or_default()
    }

    /// The directories that may be this project's `AIRFLOW_HOME`.
    pub fn list_airflow_homes(&self, settings: &Settings) -> Vec<PathBuf> {
        let project_homes =
            AIRFLOW_HOME_CANDIDATES.iter().map(|home| real_path(&self.root.join(home))).filter(|home| home.is_dir());
        project_homes.chain(self.find_user_airflow_home(settings)).collect()
    }

    /// The user's own Airflow home, if its Dags directory is in this project.
    fn find_user_airflow_home(&self, settings: &Settings) -> Option<PathBuf> {
        let home = UserAirflowHome::locate(settings);
        self.contains_path(&home.find_dags_directory(settings)?).then_some(home.directory)
    }

    /// Whether the path is in this project, and not in another one inside it.
    pub fn contains_path(&self, path: &Path) -> bool {
        let mut ancestors = path.ancestors().take_while(|directory| *directory != self.root);
        path.starts_with(&self.root) && !ancestors.any(Paths::is_astro_project)
    }

    /// The shell command that starts this project's Airflow.
    pub fn start_command(&self) -> &'static str {
        let has_compose =
            || ["docker-compose.yaml", "docker-compose.yml"].iter().any(|file_name| self.root.join(file_name).exists());
        match self.layout {
            ProjectLayout::Astro1 => "astro dev start",
            ProjectLayout::Astro2 => "astro local start",
            ProjectLayout::Plain if has_compose() => "docker compose up",
            ProjectLayout::Plain => "airflow standalone",
        }
    }
}

/// Finds Astro projects up to two levels below `directories`, visiting at most `MAX_ENTRIES` entries under each.
pub fn find_astro_projects(directories: &[PathBuf]) -> Vec<PathBuf> {
    const MAX_ENTRIES: usize = 300;
    let mut projects = Vec::new();
    for search_root in directories {
        let (mut queue, mut remaining_entries) = (VecDeque::from([(search_root.clone(), 0)]), MAX_ENTRIES);
        while let Some((directory, depth)) = queue.pop_front() {
            if Paths::is_astro_project(&directory) {
                projects.push(directory.clone());
            }
            let entries = (depth < 2).then(|| fs::read_dir(&directory).ok()).flatten().into_iter().flatten().flatten();
            for entry in entries.take(remaining_entries) {
                remaining_entries -= 1;
                if entry.file_type().is_ok_and(|kind| kind.is_dir())
                    && !entry.file_name().as_encoded_bytes().starts_with(b".")
                {
                    queue.push_back((entry.path(), depth + 1));
                }
            }
        }
    }
    projects.sort();
    projects.dedup();
    projects
}
