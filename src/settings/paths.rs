//! Locates the project, the shared settings and Otto's private state.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use directories::ProjectDirs;

use super::{Environment, file};
use crate::platform::real_path;

/// Every path is absolute, with links resolved. The directories need not exist yet.
#[derive(Clone, Debug)]
pub struct Paths {
    pub home: PathBuf,
    pub cwd: PathBuf,
    /// The nearest Astro project upwards, else the git root, else the current directory. Tools start here.
    pub project: PathBuf,
    /// False in the home directory and in `/`, which never become a working directory by themselves.
    pub has_project: bool,
    /// `~/.astro`
    pub astro_home: PathBuf,
    /// `~/.astro/otto`
    pub user_config: PathBuf,
    /// `.astro/otto` in the project
    pub project_config: PathBuf,
    /// Private: chats, the vault, logs and remembered choices.
    pub data: PathBuf,
    /// Private: provider keys and the vault's key.
    pub keys: PathBuf,
    /// Private: data that can be regenerated.
    pub cache: PathBuf,
}

impl Paths {
    /// Finds the project from `cwd`, and Otto's directories from `OTTO_HOME` or the platform's defaults.
    #[expect(clippy::disallowed_methods, reason = "`settings` owns the environment")]
    pub(super) fn discover(env: &Environment, cwd: PathBuf) -> Result<Self> {
        let cwd = real_path(&cwd);
        let resolve = |path: PathBuf| real_path(&cwd.join(path));
        let home =
            resolve(env.get_path("HOME").or_else(std::env::home_dir).context("there is no home directory. Set HOME")?);
        let (data, keys, cache) = match env.get_path("OTTO_HOME") {
            Some(root) => (root.clone(), root.join("keys"), root.join("cache")),
            None => {
                let project_directories =
                    ProjectDirs::from("", "", "otto").context("there is no home directory. Set OTTO_HOME")?;
                (
                    project_directories.data_dir().to_owned(),
                    project_directories.preference_dir().join("keys"),
                    project_directories.cache_dir().to_owned(),
                )
            }
        };
        let may_be_project = |directory: &&Path| *directory != home && directory.parent().is_some();
        let ancestors = || cwd.ancestors().take_while(may_be_project);
        let project = ancestors()
            .find(|directory| Self::is_astro_project(directory))
            .or_else(|| ancestors().find(|directory| directory.join(".git").exists()))
            .unwrap_or(&cwd);
        let astro_home = resolve(env.get_path("ASTRO_HOME").unwrap_or_else(|| home.clone()).join(".astro"));
        Ok(Self {
            has_project: may_be_project(&project),
            project_config: project.join(".astro/otto"),
            project: project.to_owned(),
            user_config: astro_home.join("otto"),
            astro_home,
            data: resolve(data),
            keys: resolve(keys),
            cache: resolve(cache),
            home,
            cwd,
        })
    }

    /// Astro's first layout has `.astro/config.yaml`; its second has `[tool.astro]` in `pyproject.toml`.
    pub fn is_astro_project(directory: &Path) -> bool {
        let declares_astro = |text: String| {
            text.contains("astro")
                && text
                    .parse::<toml::Table>()
                    .is_ok_and(|table| table.get("tool").is_some_and(|table| table.get("astro").is_some()))
        };
        directory.join(".astro/config.yaml").is_file()
            || file::read_text(&directory.join("pyproject.toml")).ok().flatten().is_some_and(declares_astro)
    }

    /// Makes `path` absolute, relative to the project and with `~` expanded. Links are not resolved.
    pub fn to_absolute(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        path.strip_prefix("~").map_or_else(|_| self.project.join(path), |relative_path| self.home.join(relative_path))
    }

    /// Like `to_absolute`, with links resolved.
    pub fn resolve_path(&self, path: impl AsRef<Path>) -> PathBuf {
        real_path(&self.to_absolute(path))
    }

    /// Formats `path` for display: relative to the project, or to `~`.
    pub fn display_path(&self, path: &Path) -> String {
        match (path.strip_prefix(&self.project), path.strip_prefix(&self.home)) {
            (Ok(relative_path), _) if relative_path.as_os_str().is_empty() => ".".to_owned(),
            (Ok(relative_path), _) => relative_path.display().to_string(),
            (_, Ok(relative_path)) => Path::new("~").join(relative_path).display().to_string(),
            _ => path.display().to_string(),
        }
    }
}
