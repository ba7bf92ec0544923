//! Fetches wheels and builds virtualenvs in Otto's cache, with the user's uv or pip and so from the user's index.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::SymbolResolver;
use crate::process::{ProgramBuilder, find_trusted_executable};
use crate::project::{AIRFLOW, PackageVersion, PythonInterpreter};
use crate::settings::Settings;
use crate::settings::file::create_private_directory;

const INSTALL_TIMEOUT: Duration = Duration::from_secs(900);
/// The wheels that contain Airflow 3's code. The `apache-airflow` wheel only depends on them.
const AIRFLOW_COMPONENT_PACKAGES: [&str; 3] =
    ["apache-airflow-core", "apache-airflow-task-sdk", "apache-airflow-providers-standard"];
const COMPLETION_MARKER: &str = ".complete";

/// A release of a package. Without a version, the newest.
pub struct PackageRequest {
    pub package: String,
    pub version: Option<PackageVersion>,
}

impl PackageRequest {
    /// Fails unless `package` is a normalised package name.
    pub fn new(package: &str, version: Option<PackageVersion>) -> Result<Self> {
        let is_valid = package.starts_with(char::is_alphanumeric)
            && package.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        ensure!(is_valid, "{package:?} is not a package's name. Write it like apache-airflow-providers-amazon");
        Ok(Self { package: package.to_owned(), version })
    }

    fn to_requirement(&self) -> String {
        self.version.as_ref().map_or_else(|| self.package.clone(), |version| version.to_requirement(&self.package))
    }

    fn get_cache_directory(&self, settings: &Settings) -> PathBuf {
        let version = self
            .version
            .as_ref()
            .map_or_else(|| settings.clock.now().strftime("%F").to_string(), PackageVersion::to_string);
        settings.paths.cache.join("wheels").join(format!("{}-{version}", self.package))
    }

    /// Returns the requirement to download, or `None` if it is cached.
    pub fn pending_download(&self, settings: &Settings) -> Option<String> {
        (!self.get_cache_directory(settings).is_dir()).then(|| self.to_requirement())
    }
}

pub struct PackageInstaller<'a> {
    settings: &'a Settings,
    uv: Option<PathBuf>,
    python: Option<PathBuf>,
}

impl<'a> PackageInstaller<'a> {
    /// Finds uv or Python. They run outside the sandbox, so the project must not supply or configure them.
    pub fn find(settings: &'a Settings) -> Result<Self> {
        let [uv, python] = ["uv", "python3"].map(|name| find_trusted_executable(settings, name).ok());
        ensure!(
            uv.is_some() || python.is_some(),
            "fetching a package takes uv, or Python with pip. Install one of them"
        );
        create_private_directory(&settings.paths.cache)?;
        Ok(Self { settings, uv, python })
    }

    /// Downloads `request` unless it is cached. Returns the unpacked directories, with that of its own wheel first.
    pub async fn fetch_unpacked(settings: &'a Settings, request: &PackageRequest) -> Result<Vec<PathBuf>> {
        let directory = request.get_cache_directory(settings);
        if !directory.is_dir() {
            let installer = Self::find(settings)?;
            let wheels_directory = directory.parent().context("a cache directory")?;
            create_private_directory(wheels_directory)?;
            let staging_directory = tempfile::tempdir_in(wheels_directory)?;
            installer.unpack_wheel(&request.to_requirement(), &staging_directory.path().join("0")).await?;
            if request.package == AIRFLOW {
                let (_, dependencies) =
                    SymbolResolver::new(vec![staging_directory.path().join("0")]).read_requirements();
                for (component, spec) in
                    dependencies.iter().filter(|(name, _)| AIRFLOW_COMPONENT_PACKAGES.contains(&name.as_str()))
                {
                    installer
                        .unpack_wheel(&format!("{component}{spec}"), &staging_directory.path().join(component))
                        .await?;
                }
            }
            // Another process may have created the directory concurrently.
            fs::rename(staging_directory.path(), &directory)
                .or_else(|error| if directory.is_dir() { Ok(()) } else { Err(error) })?;
        }
        let mut roots: Vec<_> = fs::read_dir(&directory)?.flatten().map(|entry| entry.path()).collect();
        roots.sort();
        Ok(roots)
    }

    /// Only wheels, since building a source package would run its code.
    async fn unpack_wheel(&self, requirement: &str, directory: &Path) -> Result<()> {
        let pip_flags = self.uv.is_none().then_some(["--ignore-requires-python", "--no-compile"]);
        let command = self.pip_install(self.python.as_deref())?.args(pip_flags.into_iter().flatten());
        let command = command.args(["--no-deps", "--only-binary", ":all:", "--target"]).arg(directory).arg(requirement);
        self.run_installer(command, requirement).await
    }

    fn get_environment_directory(settings: &Settings, requirements: &[String]) -> PathBuf {
        let digest = blake3::hash(requirements.join("\n").as_bytes()).to_hex();
        settings.paths.cache.join("environments").join(&digest[..16])
    }

    /// Whether a complete virtualenv for `requirements` is cached.
    pub fn has_environment(settings: &Settings, requirements: &[String]) -> bool {
        Self::get_environment_directory(settings, requirements).join(COMPLETION_MARKER).exists()
    }

    /// Returns a cached or new virtualenv for `requirements`, of which the first is Airflow. The others are installed
    /// only from wheels; if that fails, the error message is returned with the interpreter.
    pub async fn ensure_environment(&self, requirements: &[String]) -> Result<(PythonInterpreter, Option<String>)> {
        let directory = Self::get_environment_directory(self.settings, requirements);
        let (python, mut warning) = (directory.join("bin/python"), None);
        if !Self::has_environment(self.settings, requirements) {
            let create_command = match (&self.uv, &self.python) {
                (Some(uv), _) => {
                    ProgramBuilder::trusted(self.settings, uv)?.args(["venv", "-q", "--clear", "--no-python-downloads"])
                }
                (None, python) => ProgramBuilder::trusted(self.settings, python.clone().unwrap_or_default())?
                    .args(["-Im", "venv", "--clear"]),
            };
            self.run_installer(create_command.arg(&directory), "a virtualenv").await?;
            self.run_installer(self.pip_install(Some(&python))?.args(&requirements[..1]), &requirements[0]).await?;
            let install_command = self.pip_install(Some(&python))?.args(["--only-binary", ":all:"]).args(requirements);
            match self.run_installer(install_command, "the project's packages").await {
                Ok(()) => fs::write(directory.join(COMPLETION_MARKER), "")?,
                Err(error) => warning = Some(format!("{error:#}")),
            }
        }
        Ok((PythonInterpreter::from_path(&directory)?, warning))
    }

    fn pip_install(&self, python: Option<&Path>) -> Result<ProgramBuilder> {
        Ok(match &self.uv {
            Some(uv) => {
                let python = python.into_iter().flat_map(|python| [Path::new("--python"), python]);
                ProgramBuilder::trusted(self.settings, uv)?
                    .args(["pip", "install", "-q", "--no-python-downloads"])
                    .args(python)
            }
            None => {
                let pip = ProgramBuilder::trusted(self.settings, python.unwrap_or(Path::new("python3")))?;
                pip.args(["-Im", "pip", "install", "-q", "--no-input", "--disable-pip-version-check"])
            }
        })
    }

    async fn run_installer(&self, program: ProgramBuilder, description: &str) -> Result<()> {
        let output = program.cwd(&self.settings.paths.cache).timeout(INSTALL_TIMEOUT).run().await?;
        let stderr_summary: Vec<_> = output.stderr.split_whitespace().collect();
        let stderr_summary = crate::text::truncate_first_line(&stderr_summary.join(" "), 600);
        ensure!(output.exit.is_success(), "cannot install {description}: {stderr_summary}");
        Ok(())
    }
}
