//! The Airflow version that a check targets, with the project's pins and options.

use anyhow::{Result, ensure};

use crate::dags::facts::{self, AirflowRelease, SymbolEntry, SymbolHistory, SymbolStatus};
use crate::project::{AIRFLOW, AirflowOptions, PackageVersion, PinSource, PythonInterpreter, VersionPins};
use crate::settings::Settings;

pub struct CheckTarget {
    pub version: PackageVersion,
    pub release: AirflowRelease,
    /// The version that the project uses, if it is pinned or installed.
    pub current_version: Option<PackageVersion>,
    pub pins: VersionPins,
    pub options: AirflowOptions,
    /// Top-level packages whose uses are recorded.
    pub watched_packages: Vec<String>,
}

impl CheckTarget {
    /// Targets `version`, else the project's version, else the newest release in the tables.
    pub fn new(settings: &Settings, version: Option<PackageVersion>) -> Result<Self> {
        let project = &settings.paths.project;
        let pins = VersionPins::read(project);
        let installed_version = || PythonInterpreter::find(settings)?.airflow?.parse().ok();
        let current_version = match pins.airflow_pin() {
            Some(pin) if pin.is_exact() => pin.version.clone(),
            // The installed version shows what the range resolved to.
            Some(range) => installed_version()
                .filter(|installed_release: &PackageVersion| installed_release.satisfies(&range.spec))
                .or(range.version.clone()),
            None => installed_version(),
        };
        let version = version.or(current_version.clone()).unwrap_or_else(|| AirflowRelease::newest().version().clone());
        ensure!(
            (2..=3).contains(&version.major()),
            "Otto knows Airflow 2 and 3, not {version}. Name one of those versions"
        );
        Ok(Self {
            release: AirflowRelease::nearest(&version),
            version,
            current_version,
            pins,
            options: AirflowOptions::read(project).with_environment(&settings.env),
            watched_packages: Vec::new(),
        })
    }

    pub fn is_airflow_3(&self) -> bool {
        self.version.major() >= 3
    }

    /// Whether the project installs `provider`, which Airflow does not bundle.
    pub(super) fn declares_provider(&self, provider: &str) -> bool {
        let extra = provider.trim_start_matches("apache-airflow-providers-");
        let is_upgrading = self
            .current_version
            .as_ref()
            .is_some_and(|current_version| current_version.series() != self.version.series());
        self.pins.as_slice().iter().any(|pin| match pin.source {
            // The reference image contains every provider that Airflow has ever bundled.
            PinSource::AirflowImage => !pin.spec.contains("slim"),
            PinSource::Installed | PinSource::Lock if is_upgrading => false,
            _ => {
                pin.package == provider
                    || pin.package == AIRFLOW && pin.extras.iter().any(|declared_extra| declared_extra == extra)
            }
        })
    }

    /// Returns the qualified name that `from module import *` binds to `name`, if the tables list it.
    pub(super) fn resolve_star_import(&self, module: &str, name: &str) -> Option<String> {
        let qualified_name = format!("{module}.{name}");
        (SymbolEntry::find(&qualified_name).is_some() || facts::find_provider_removal(&qualified_name).is_some())
            .then_some(qualified_name)
    }

    /// Whether `name` is an operator or a sensor, according to the tables or else to its suffix.
    pub(super) fn is_operator(&self, name: &str) -> bool {
        match SymbolEntry::find(name) {
            Some(entry) => entry.is_operator(),
            None => name.starts_with("airflow.") && (name.ends_with("Operator") || name.ends_with("Sensor")),
        }
    }

    /// Returns the entry for `name`, or for its successor if the target release lacks `name`.
    pub(super) fn find_available_entry(&self, name: &str) -> Option<SymbolEntry> {
        let entry = SymbolEntry::find(name)?;
        match entry.history.status_in(self.release) {
            SymbolStatus::Absent => SymbolEntry::find(self.find_successor(name)?)
                .filter(|successor_entry| successor_entry.history.status_in(self.release) != SymbolStatus::Absent),
            _ => Some(entry),
        }
    }

    /// Returns the history of `owner.member`, if it differs between releases.
    pub(super) fn get_member_history(&self, owner: &str, member: &str) -> Option<SymbolHistory> {
        let owner = if self.is_operator(owner) { "context.task" } else { owner };
        self.find_available_entry(owner)?.get_part_history(&format!(".{member}"))
    }

    /// Returns the history of `keyword` as a current or former argument of `callee`.
    pub(super) fn get_argument_history(&self, callee: &str, keyword: &str) -> Option<SymbolHistory> {
        if let Some(entry) = self.find_available_entry(callee) {
            return entry.get_part_history(&format!("({keyword}"));
        }
        if self.is_operator(callee) {
            // Another package's operator may define any argument itself, so only those in `notes.toml` are checked.
            let base = SymbolEntry::find("airflow.models.BaseOperator")
                .filter(|_| facts::get_notes().arguments.contains_key(keyword))?;
            return base.get_part_history(&format!("({keyword}"));
        }
        let (owner, member) = callee.rsplit_once('.')?;
        self.find_available_entry(owner)?.get_part_history(&format!(".{member}({keyword}"))
    }

    /// Returns the replacement for `name`, as spelled in the target release.
    pub(super) fn find_successor(&self, name: &str) -> Option<&'static str> {
        let noted_replacement = facts::get_notes().names.get(name).and_then(|note| note.replacement.as_deref());
        let newest_name = noted_replacement.or_else(|| SymbolEntry::find(name)?.successor).unwrap_or(name);
        facts::find_name_in_release(newest_name, self.release)
            .or(noted_replacement.filter(|noted_replacement| SymbolEntry::find(noted_replacement).is_none()))
            .or_else(|| {
                SymbolEntry::find(name)?.successor.filter(|successor_name| SymbolEntry::find(successor_name).is_none())
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::ChatFlags;

    #[test]
    fn options_include_the_environment() {
        let project = tempfile::tempdir().unwrap();
        let env = [("HOME", "home"), ("OTTO_HOME", "state"), ("AIRFLOW__OPERATORS__DEFAULT_DEFERRABLE", "True")];
        let settings =
            Settings::load(ChatFlags::default(), env.into_iter().collect(), project.path().to_owned()).unwrap();
        assert!(CheckTarget::new(&settings, None).unwrap().options.is_enabled("operators.default_deferrable"));
    }
}
