//! Locates a project's Dags directory and the directories on its Python module path.

use std::path::{Path, PathBuf};

use super::AirflowOptions;
use crate::platform::real_path;
use crate::settings::Settings;

/// The Dags directories of a project that configures none, relative to its root and in order of precedence.
pub const DEFAULT_DAGS_DIRECTORIES: [&str; 3] = ["dags", "airflow/dags", "src/dags"];
/// Paths, relative to the project root, that may be its `AIRFLOW_HOME`.
pub(super) const AIRFLOW_HOME_CANDIDATES: [&str; 5] = [".astro/standalone", "", "airflow", "airflow_home", ".airflow"];
const DAGS_DIRECTORY_OPTION: &str = "core.dags_folder";

/// Where Airflow finds a project's Dags and the modules that they import. Static checks and imports share it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DagLayout {
    pub root: PathBuf,
    /// With links resolved. It equals `root` if the project has no Dags directory.
    pub dags_directory: PathBuf,
    /// The directory that contains `plugins`, `config` and `include`.
    pub airflow_home: PathBuf,
}

impl DagLayout {
    /// Follows Airflow's precedence: `AIRFLOW__CORE__DAGS_FOLDER` in the environment or `.env`, `dags_folder` in
    /// `airflow.cfg`, then the defaults. A configured path counts only if it is a directory in the project, since it
    /// often belongs to a container or to another project.
    pub fn find(settings: &Settings) -> Self {
        let root = &settings.paths.project;
        let user_home = UserAirflowHome::locate(settings);
        let project_config_files = AIRFLOW_HOME_CANDIDATES.map(|home| Path::new(home).join("airflow.cfg"));
        let files = [PathBuf::from(".env"), user_home.config_file].into_iter().chain(project_config_files);
        let options = AirflowOptions::read_files(root, files).with_environment(&settings.env);
        let configured_directories = options.list_paths(DAGS_DIRECTORY_OPTION, settings);
        let directory = (configured_directories.into_iter().chain([user_home.directory.join("dags")]))
            .map(|directory| real_path(&directory))
            .filter(|directory| directory.starts_with(root))
            .chain(DEFAULT_DAGS_DIRECTORIES.map(|name| root.join(name)))
            .find(|directory| directory.is_dir());
        Self::new(root, directory.as_deref().unwrap_or(root))
    }

    fn new(root: &Path, dags_directory: &Path) -> Self {
        let airflow_home = dags_directory.parent().filter(|_| dags_directory != root).unwrap_or(root);
        Self { root: root.to_owned(), dags_directory: real_path(dags_directory), airflow_home: real_path(airflow_home) }
    }

    /// Whether the Dags have a directory other than the root.
    pub fn has_dags_directory(&self) -> bool {
        self.dags_directory != self.root
    }

    /// Returns the layout in which to import `file`. Outside the Dags directory, as in a repository with several
    /// projects, that is the layout of the outermost directory called `dags` above `file`.
    pub fn select_for_file(&self, file: &Path) -> Self {
        if self.has_dags_directory() && file.starts_with(&self.dags_directory) {
            return self.clone();
        }
        let ancestors = file.ancestors().take_while(|directory| !self.root.starts_with(directory));
        match ancestors.filter(|directory| directory.ends_with("dags")).last() {
            Some(directory) if directory.starts_with(&self.root) => Self::new(&self.root, directory),
            Some(directory) => Self::new(directory.parent().unwrap_or(directory), directory),
            None => self.clone(),
        }
    }

    /// Returns the layout of a copy of the project at `copy_root`.
    pub fn relocate(&self, copy_root: &Path) -> Self {
        let relocate_path = |path: &Path| match path.strip_prefix(&self.root) {
            Ok(relative_path) => copy_root.components().chain(relative_path.components()).collect::<PathBuf>(),
            Err(_) => path.to_owned(),
        };
        Self {
            root: copy_root.to_owned(),
            dags_directory: relocate_path(&self.dags_directory),
            airflow_home: relocate_path(&self.airflow_home),
        }
    }

    /// Lists the module path in search order: the three directories that Airflow adds, then those that Astro or an
    /// editable install adds.
    pub fn list_module_paths(&self) -> Vec<PathBuf> {
        let Self { root, dags_directory, airflow_home: home } = self;
        let airflow_paths = [dags_directory.clone(), home.join("config"), home.join("plugins")];
        let mut paths = Vec::new();
        for path in airflow_paths.into_iter().chain([home.clone(), home.join("src"), root.clone()]) {
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
        paths
    }
}

/// The home and configuration file that `airflow` uses when it is started from the user's shell.
pub(super) struct UserAirflowHome {
    pub directory: PathBuf,
    pub config_file: PathBuf,
}

impl UserAirflowHome {
    pub fn locate(settings: &Settings) -> Self {
        let Settings { env, paths, .. } = settings;
        let directory = paths.resolve_path(env.get("AIRFLOW_HOME").unwrap_or("~/airflow"));
        let config_file = env.get_path("AIRFLOW_CONFIG").map(|path| paths.to_absolute(path));
        Self { config_file: config_file.unwrap_or_else(|| directory.join("airflow.cfg")), directory }
    }

    /// Returns its resolved Dags directory, or `None` if it has no configuration file.
    pub fn find_dags_directory(&self, settings: &Settings) -> Option<PathBuf> {
        let config_file = Some(self.config_file.clone()).filter(|file| file.is_file())?;
        let options = AirflowOptions::read_files(&self.directory, [config_file]).with_environment(&settings.env);
        let configured_directory = options.list_paths(DAGS_DIRECTORY_OPTION, settings).into_iter().next();
        Some(real_path(&configured_directory.unwrap_or_else(|| self.directory.join("dags"))))
    }
}
