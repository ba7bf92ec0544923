//! Finds the versions of Airflow and other packages that a project pins.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::virtualenv::{self, InstalledPackage};
use super::{PackageRequirement, PackageVersion, get_min_version, list_relative_paths, normalise_package_name};
use crate::settings::file::read_text;

pub const AIRFLOW: &str = "apache-airflow";

/// Astro Runtime 4 to 13 ship Airflow 2.2 to 2.11, one series each. Later images are named for their Airflow series.
const RUNTIME_MAJORS: Range<u32> = 4..14;

/// In order of precedence: an image determines what runs, whatever other files say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PinSource {
    RuntimeImage,
    AirflowImage,
    Requirement,
    /// `name @ url`, which has no version.
    Url,
    Constraints,
    Lock,
    Installed,
}

#[derive(Clone, Debug, Serialize)]
pub struct VersionPin {
    /// The normalised name.
    pub package: String,
    /// The version that the pin names, or the lowest that it allows.
    pub version: Option<PackageVersion>,
    /// As written: `>=2.9,<3`, or an image with its tag.
    pub spec: String,
    pub extras: Vec<String>,
    pub source: PinSource,
    /// Relative to the project.
    pub file: PathBuf,
    pub line: usize,
    /// The byte range of `spec` in the file.
    #[serde(skip)]
    pub span: Range<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct VersionPins(Vec<VersionPin>);

impl VersionPins {
    /// Reads the top directory's Dockerfiles, Compose files, requirements, `pyproject.toml`, lock files and virtualenv.
    pub fn read(project: &Path) -> Self {
        let mut pins = Vec::new();
        for file in list_relative_paths(project, "").chain(list_relative_paths(project, "requirements")) {
            let Some(reader) = select_reader(&file) else { continue };
            if let Ok(Some(text)) = read_text(&project.join(&file)) {
                reader(&mut PinCollector { file: &file, text: &text, pins: &mut pins });
            }
        }
        pins.extend(find_installed_pins(project));
        pins.sort_by_cached_key(|pin| (pin.source, !pin.is_exact(), pin.file.as_os_str().len(), pin.file.clone()));
        Self(pins)
    }

    /// The pin that decides the project's Airflow version.
    pub fn airflow_pin(&self) -> Option<&VersionPin> {
        self.find_effective_pin(AIRFLOW)
    }

    /// Returns the pin that determines the version of `package`. An exact pin, such as a lock file's, takes precedence
    /// over a range.
    pub fn find_effective_pin<'a>(&'a self, package: &str) -> Option<&'a VersionPin> {
        let versioned_pins = || self.0.iter().filter(|pin| pin.package == package && pin.version.is_some());
        versioned_pins().find(|pin| pin.is_exact()).or_else(|| versioned_pins().next())
    }

    /// Sets every pin of `package` to `version`, in memory only.
    pub(crate) fn override_version(&mut self, package: &str, version: &PackageVersion) {
        for pin in self.0.iter_mut().filter(|pin| pin.package == package) {
            (pin.version, pin.spec) = (Some(version.clone()), version.to_requirement(""));
        }
    }

    /// Lists the normalised names of the packages that the project requires directly.
    pub fn list_declared_packages(&self) -> impl Iterator<Item = &str> {
        let requirements = self.0.iter().filter(|pin| matches!(pin.source, PinSource::Requirement | PinSource::Url));
        requirements.map(|pin| pin.package.as_str())
    }

    pub fn as_slice(&self) -> &[VersionPin] {
        &self.0
    }
}

impl VersionPin {
    /// Whether the pin names one version instead of a range.
    pub fn is_exact(&self) -> bool {
        self.source != PinSource::Requirement || self.spec.starts_with("==") || self.spec.starts_with(char::is_numeric)
    }
}

fn select_reader(file: &Path) -> Option<fn(&mut PinCollector)> {
    let name = file.to_str()?.to_ascii_lowercase();
    let is_compose = name.contains("compose") && (name.ends_with(".yml") || name.ends_with(".yaml"));
    let is_requirements_file = (name.contains("requirements") || name.starts_with("constraints"))
        && (name.ends_with(".txt") || name.ends_with(".in"));
    match name.as_str() {
        _ if name.contains("dockerfile") || name == "containerfile" || is_compose => Some(read_container_file),
        _ if is_requirements_file => Some(read_requirements_file),
        "pyproject.toml" | "pipfile" => Some(read_pyproject),
        "uv.lock" | "poetry.lock" => Some(read_lock_file),
        _ => None,
    }
}

struct PinCollector<'a> {
    file: &'a Path,
    text: &'a str,
    pins: &'a mut Vec<VersionPin>,
}

impl<'a> PinCollector<'a> {
    /// `spec` must be a slice of the text.
    fn add_pin(
        &mut self,
        package: &str,
        spec: &'a str,
        version: Option<PackageVersion>,
        source: PinSource,
    ) -> &mut VersionPin {
        let start = spec.as_ptr() as usize - self.text.as_ptr() as usize;
        self.pins.push_mut(VersionPin {
            package: normalise_package_name(package),
            version,
            spec: spec.to_owned(),
            extras: Vec::new(),
            source,
            file: self.file.to_owned(),
            line: 1 + memchr::memchr_iter(b'\n', &self.text.as_bytes()[..start]).count(),
            span: start..start + spec.len(),
        })
    }

    fn content_lines(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.text.lines().map(|line| line.split('#').next().unwrap_or_default().trim())
    }

    /// Adds a pin for `text`, a requirement or the URL of an Airflow constraints file.
    fn add_requirement(&mut self, text: &'a str) {
        if let Some((_, rest)) = text.split_once("/constraints-") {
            let spec = rest.split('/').next().unwrap_or_default();
            if let (Ok(version), true) = (spec.parse(), rest.contains('/')) {
                self.add_pin(AIRFLOW, spec, Some(version), PinSource::Constraints);
            }
            return;
        }
        if let Some(PackageRequirement { name, extras, spec, has_url }) = PackageRequirement::parse(text) {
            let source = if has_url { PinSource::Url } else { PinSource::Requirement };
            let pin = self.add_pin(name, spec, get_min_version(spec), source);
            pin.extras = extras
                .split(',')
                .map(|extra| normalise_package_name(extra.trim()))
                .filter(|extra_name| !extra_name.is_empty())
                .collect();
        }
    }
}

fn read_requirements_file(collector: &mut PinCollector) {
    for line in collector.content_lines() {
        collector.add_requirement(line);
    }
}

fn read_container_file(collector: &mut PinCollector) {
    let mut in_pip_install = false;
    for line in collector.content_lines() {
        in_pip_install |= line.contains("pip") && line.contains(" install");
        for word in line.split_whitespace().map(|word| word.trim_matches(['"', '\''])) {
            read_image(collector, word);
            if in_pip_install && (word.contains("airflow") || word.contains("==")) {
                collector.add_requirement(word);
            }
        }
        in_pip_install &= line.ends_with('\\');
    }
}

fn read_image<'a>(collector: &mut PinCollector<'a>, word: &'a str) {
    // The image may be a variable's value or default: `IMAGE=…` or `${IMAGE:-…}`.
    let image = match word.split_once(":-").filter(|(variable, _)| !variable.contains(':')) {
        Some((_, default)) => default.trim_end_matches('}'),
        None => word.rsplit('=').next().unwrap_or(word).trim_matches(['"', '\'']),
    };
    let Some((name, tag)) = image.split('@').next().and_then(|image| image.split_once(':')) else { return };
    let source = match name.rsplit('/').next() {
        Some("astro-runtime") => PinSource::RuntimeImage,
        Some("runtime") if name.contains("astro") => PinSource::RuntimeImage,
        Some("airflow") if name.contains('/') => PinSource::AirflowImage,
        _ => return,
    };
    // Where the tag is a build argument, its default is what pins the version.
    let (spec, tag) = match tag.strip_prefix('$') {
        Some(variable) => match find_build_arg_default(collector, variable.trim_start_matches('{')) {
            Some(default) => (default, default),
            None => return,
        },
        None => (image, tag),
    };
    let version = tag.trim_start_matches("slim-").parse::<PackageVersion>().ok().map(|version| match version.major() {
        major if source == PinSource::RuntimeImage && RUNTIME_MAJORS.contains(&major) => (2, major - 2).into(),
        _ => version,
    });
    collector.add_pin(AIRFLOW, spec, version, source);
}

fn find_build_arg_default<'a>(collector: &PinCollector<'a>, variable: &'a str) -> Option<&'a str> {
    let variable = variable.split('}').next()?;
    if let Some((_, default)) = variable.split_once(":-") {
        return Some(default);
    }
    let value = collector
        .content_lines()
        .find_map(|line| line.strip_prefix("ARG ")?.trim().strip_prefix(variable)?.strip_prefix('='));
    value.map(|value| value.trim_matches(['"', '\'']))
}

fn read_pyproject(collector: &mut PinCollector) {
    static QUOTED_STRING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""[^"]*"|'[^']*'"#).expect("a valid pattern"));
    let find_quoted_strings =
        |text| QUOTED_STRING.find_iter(text).map(|string_match| &string_match.as_str()[1..string_match.len() - 1]);
    let (mut table, mut key) = ("", "");
    for line in collector.content_lines() {
        if let Some(header) = line.strip_prefix('[') {
            table = header.trim_matches(['[', ']']);
            continue;
        }
        let assignment = line.split_once('=').filter(|_| !line.starts_with(['"', '\'']));
        let value = assignment.map_or(line, |(_, value)| value);
        key = assignment.map_or(key, |(name, _)| name.trim());
        let is_keyed_by_package =
            table.ends_with("packages") || table.contains("poetry") && table.ends_with("dependencies");
        if is_keyed_by_package || (table, key) == ("tool.astro", "airflow") {
            let version = value.split_once("version").map_or(value, |(_, rest)| rest);
            if let Some(spec) = find_quoted_strings(version).next().filter(|_| assignment.is_some()) {
                collector.add_pin(
                    if is_keyed_by_package { key } else { AIRFLOW },
                    spec,
                    get_min_version(spec),
                    PinSource::Requirement,
                );
            }
        } else if (table, key) == ("project", "requires-python") {
            for spec in find_quoted_strings(value) {
                collector.add_pin("python", spec, get_min_version(spec), PinSource::Requirement);
            }
        } else if key.ends_with("dependencies") || table.contains("dependenc") {
            for requirement in find_quoted_strings(value) {
                collector.add_requirement(requirement);
            }
        }
    }
}

fn read_lock_file(collector: &mut PinCollector) {
    let mut package = "";
    for line in collector.content_lines() {
        if let Some(name) = line.strip_prefix("name = ") {
            package = name.trim_matches('"');
        } else if let Some(spec) = line.strip_prefix("version = ").filter(|_| is_airflow_related(package)) {
            let spec = spec.trim_matches('"');
            collector.add_pin(package, spec, spec.parse().ok(), PinSource::Lock);
        }
    }
}

fn is_airflow_related(package: &str) -> bool {
    let package = normalise_package_name(package);
    package.contains("airflow") || ["astronomer-cosmos", "dag-factory"].contains(&package.as_str())
}

/// Reads the virtualenv that `PythonInterpreter::find` prefers: the first that has Airflow, or else the first.
fn find_installed_pins(project: &Path) -> Vec<VersionPin> {
    let environments = virtualenv::list_project_virtualenvs(project).filter_map(|prefix| {
        let site_packages = virtualenv::list_site_packages(&prefix, &virtualenv::find_python_version(&prefix)?);
        let packages = virtualenv::list_installed_packages(&site_packages);
        Some(Vec::from_iter(packages.filter(|package| is_airflow_related(&package.name))))
    });
    let packages = environments.min_by_key(|packages| !packages.iter().any(InstalledPackage::is_airflow));
    let to_pin = |InstalledPackage { name, version, path }: InstalledPackage| VersionPin {
        package: name,
        version: version.parse().ok(),
        spec: version,
        extras: Vec::new(),
        source: PinSource::Installed,
        file: path.strip_prefix(project).unwrap_or(&path).to_owned(),
        line: 1,
        span: 0..0,
    };
    packages.into_iter().flatten().map(to_pin).collect()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn read_airflow_pin(files: &[(&str, &str)]) -> Option<(String, String)> {
        let directory = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs::write(directory.path().join(name), text).unwrap();
        }
        let pins = VersionPins::read(directory.path());
        let pin = pins.airflow_pin()?;
        Some((pin.version.as_ref()?.to_string(), format!("{}:{}", pin.file.display(), pin.line)))
    }

    #[test]
    fn every_pin_source_yields_version_and_line() {
        let cases = [
            ("Dockerfile", "# FROM apache/airflow:2.1.0\nFROM quay.io/astronomer/astro-runtime:12.7.1\n", "2.10", 2),
            ("Dockerfile", "\u{feff}FROM astrocrpublic.azurecr.io/runtime:3.1-12-python-3.12\r\n", "3.1", 1),
            ("Dockerfile", "ARG TAG=2.9.3\nFROM apache/airflow:${TAG}-python3.11\n", "2.9.3", 1),
            ("Dockerfile", "FROM python:3.12\nRUN pip install \\\n  'apache-airflow[http]==3.0.6'\n", "3.0.6", 3),
            ("docker-compose.yaml", "x:\n  image: ${NAME:-apache/airflow:2.8.4}\n", "2.8.4", 2),
            ("requirements.txt", "pandas\nApache_Airflow[celery] >=2.9, <3 ; os_name=='posix' # why\n", "2.9", 2),
            ("requirements.txt", "-c https://example.com/constraints-2.7.3/constraints-3.11.txt\n", "2.7.3", 1),
            ("pyproject.toml", "[project]\ndependencies = [\n  \"apache-airflow==3.2.2\",\n]\n", "3.2.2", 3),
            ("pyproject.toml", "[tool.poetry.dependencies]\napache-airflow = {version = \"^2.10\"}\n", "2.10", 2),
        ];
        for (name, text, version, line) in cases {
            assert_eq!(read_airflow_pin(&[(name, text)]), Some((version.into(), format!("{name}:{line}"))), "{text}");
        }
    }

    #[test]
    fn image_overrides_requirements_and_lock_overrides_range() {
        let range = ("requirements.txt", "apache-airflow>=2.4\napache-airflow-providers-http==4.0.0\n");
        let lock = ("uv.lock", "[[package]]\nname = \"apache-airflow\"\nversion = \"2.11.2\"\n");
        let image = ("Dockerfile", "FROM quay.io/astronomer/astro-runtime:11.0.0\n");
        assert_eq!(read_airflow_pin(&[range, lock]).unwrap().0, "2.11.2");
        assert_eq!(read_airflow_pin(&[range, lock, image]).unwrap().0, "2.9");
        assert_eq!(read_airflow_pin(&[("requirements.txt", "apache-airflow-providers-http==4.0.0\n")]), None);
    }
}
