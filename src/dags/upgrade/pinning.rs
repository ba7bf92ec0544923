//! Computes the minimal pin updates that an upgrade requires.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::FileChange;
use super::rewrite::{EditBatch, detect_line_ending};
use crate::dags::facts::AirflowRelease;
use crate::project::{AIRFLOW, PackageVersion, PinSource, VersionPin, VersionPins, VersionSpec, get_min_version};
use crate::settings::file::read_text;

const RUNTIME_IMAGE_2: &str = "quay.io/astronomer/astro-runtime";
const RUNTIME_IMAGE_3: &str = "astrocrpublic.azurecr.io/runtime";

#[derive(Serialize)]
pub struct PinUpdate {
    #[serde(flatten)]
    pub pin: VersionPin,
    /// The replacement for the pin's `spec`. `None` if the file is generated or the replacement is unknown.
    pub to: Option<String>,
    #[serde(rename = "why")]
    pub reason: String,
}

impl PinUpdate {
    /// Whether `pin` matches `version` in all the parts that both have. A pre-release matches only itself, or a
    /// pin of its series.
    pub fn is_at_version(pin: &VersionPin, version: &PackageVersion) -> bool {
        pin.version.as_ref().is_some_and(|pinned| {
            if pinned.is_prerelease() || version.is_prerelease() && pinned.parts().len() >= 3 {
                return pinned == version;
            }
            pinned.parts().iter().zip(version.parts()).all(|(pinned, requested_part)| pinned == requested_part)
        })
    }

    /// Updates a pin of the package being upgraded.
    pub fn for_upgrade(pin: &VersionPin, version: &PackageVersion) -> Self {
        let newest = AirflowRelease::nearest(version).version();
        let is_series = pin.package == AIRFLOW && version.parts().len() < 3 && newest.series() == version.series();
        let exact_version = if is_series { newest } else { version };
        let (to, reason) = match pin.source {
            PinSource::RuntimeImage => {
                (get_runtime_image(&pin.spec, version), "the first image of that series; raise it to the newest build")
            }
            PinSource::AirflowImage => {
                (pin.version.as_ref().map(|old| pin.spec.replacen(&old.to_string(), &exact_version.to_string(), 1)), "")
            }
            PinSource::Constraints => (Some(exact_version.to_string()), ""),
            PinSource::Requirement => (Some(rewrite_spec(pin, exact_version)), ""),
            PinSource::Url => (None, "it comes from a URL; change that"),
            PinSource::Lock => (None, "lock again afterwards"),
            PinSource::Installed => (None, "install again afterwards"),
        };
        Self { pin: pin.clone(), to, reason: reason.to_owned() }
    }

    /// Returns the smallest update if `pin` excludes every version that `required_spec` accepts. Returns `None` if either
    /// spec is invalid.
    pub fn for_dependency(pin: &VersionPin, required_spec: &str, required_by: &str) -> Option<Self> {
        let (pinned_versions, required_versions) = (VersionSpec::parse(&pin.spec)?, VersionSpec::parse(required_spec)?);
        // A bound such as `>=2.0.0.dev0` admits pre-releases, but need not name one that exists.
        let min_version = get_min_version(required_spec).map(|bound| {
            Some(bound.to_final_release()).filter(|release| required_versions.contains(release)).unwrap_or(bound)
        });
        let satisfies_both =
            |version: &PackageVersion| pinned_versions.contains(version) && required_versions.contains(version);
        if pin.source != PinSource::Requirement
            || required_spec.is_empty()
            || pin.version.iter().chain(&min_version).any(satisfies_both)
        {
            return None;
        }
        let raised_version =
            min_version.filter(|min_version| pin.version.as_ref().is_none_or(|pinned| pinned < min_version));
        (raised_version.is_some() || pin.is_exact()).then(|| Self {
            pin: pin.clone(),
            to: raised_version.map(|min_version| rewrite_spec(pin, &min_version)),
            reason: format!("{required_by} needs {required_spec}"),
        })
    }

    /// Reports an image whose Airflow is too old for a library. Updating the image is a separate upgrade.
    pub fn for_outdated_image(pin: &VersionPin, required_spec: &str, required_by: &str) -> Option<Self> {
        let is_image = matches!(pin.source, PinSource::RuntimeImage | PinSource::AirflowImage);
        let is_too_old = is_image && pin.version.as_ref()?.series() < get_min_version(required_spec)?.series();
        is_too_old.then(|| Self {
            pin: pin.clone(),
            to: None,
            reason: format!("{required_by} needs {required_spec}: upgrade Airflow first"),
        })
    }
}

/// Returns a spec for `version` in the style of the existing one.
fn rewrite_spec(pin: &VersionPin, version: &PackageVersion) -> String {
    match pin.spec.chars().next() {
        Some('^') => format!("^{version}"),
        Some('0'..='9') => version.to_string(),
        Some('=') => version.to_requirement(""),
        _ if pin.package == AIRFLOW => format!(">={version},<{}.{}", version.series().0, version.series().1 + 1),
        _ => format!(">={version}"),
    }
}

fn get_runtime_image(old: &str, version: &PackageVersion) -> Option<String> {
    let (_, tag) = old.split_once(':')?;
    let variant = tag.match_indices('-').find(|(offset, _)| tag[offset + 1..].starts_with(char::is_alphabetic));
    let variant = variant.map_or("", |(offset, _)| &tag[offset..]);
    Some(match version.series() {
        (2, minor) => format!("{RUNTIME_IMAGE_2}:{}.0.0{variant}", minor + 2),
        (major, minor) => format!("{RUNTIME_IMAGE_3}:{major}.{minor}-1{variant}"),
    })
}

/// Returns the file changes that apply `updates` and add `added_packages`.
pub fn compute_pin_changes(
    project: &Path,
    pins: &VersionPins,
    updates: &[PinUpdate],
    added_packages: &BTreeSet<String>,
) -> Result<Vec<FileChange>> {
    let mut batches: BTreeMap<PathBuf, EditBatch> = BTreeMap::new();
    for (pin, to) in updates.iter().filter_map(|update| Some((&update.pin, update.to.clone()?))) {
        batches.entry(pin.file.clone()).or_default().try_add(vec![(pin.span.clone(), to)]);
    }
    let requirements_file = PathBuf::from("requirements.txt");
    let is_in_pyproject = |pin: &&VersionPin| {
        pin.package == AIRFLOW && pin.file.ends_with("pyproject.toml") && pin.spec.starts_with(['=', '>', '~'])
    };
    let pyproject_pin =
        pins.as_slice().iter().find(is_in_pyproject).filter(|_| !project.join(&requirements_file).exists());
    let target_file = pyproject_pin.map_or(requirements_file, |pin| pin.file.clone());
    if !added_packages.is_empty() {
        batches.entry(target_file.clone()).or_default();
    }
    let change = |(file, mut batch): (PathBuf, EditBatch)| {
        let path = project.join(&file);
        let before = read_text(&path)?.unwrap_or_default();
        let line_ending = detect_line_ending(&before);
        if let Some(pin) = pyproject_pin.filter(|_| file == target_file) {
            let quote_offset = before[..pin.span.start].rfind(['"', '\'']).unwrap_or_default();
            let indent = &before[before[..quote_offset].rfind('\n').map_or(0, |offset| offset + 1)..quote_offset];
            let separator = if indent.trim().is_empty() { format!("{line_ending}{indent}") } else { " ".to_owned() };
            batch.try_add(vec![(
                quote_offset..quote_offset,
                added_packages.iter().map(|package| format!("\"{package}\",{separator}")).collect(),
            )]);
        }
        let mut after = batch.apply_to(&before);
        if file == target_file && pyproject_pin.is_none() {
            for package in added_packages {
                after.extend([
                    if after.is_empty() || after.ends_with('\n') { "" } else { line_ending },
                    package,
                    line_ending,
                ]);
            }
        }
        Ok(FileChange { path, before, after })
    };
    batches.into_iter().map(change).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_pin(spec: &str) -> VersionPin {
        VersionPin {
            package: "duckdb".to_owned(),
            version: get_min_version(spec),
            spec: spec.to_owned(),
            extras: Vec::new(),
            source: PinSource::Requirement,
            file: "requirements.txt".into(),
            line: 1,
            span: 0..0,
        }
    }

    #[test]
    fn prerelease_pin_is_not_at_its_final_release() {
        let version: PackageVersion = "1.2.0".parse().unwrap();
        let matches = ["==1.2.0rc1", "==1.2.0"].map(|spec| PinUpdate::is_at_version(&create_pin(spec), &version));
        assert_eq!(matches, [false, true]);
    }

    #[test]
    fn dependency_is_raised_to_a_final_release() {
        let update = PinUpdate::for_dependency(&create_pin("==1.0.0"), ">=1.2.0.dev0", "Airflow").unwrap();
        assert_eq!(update.to.as_deref(), Some("==1.2.0"));
    }

    #[test]
    fn pin_with_an_invalid_spec_is_not_updated() {
        assert!(PinUpdate::for_dependency(&create_pin("==${VERSION}"), ">=1.2.0", "Airflow").is_none());
    }
}
