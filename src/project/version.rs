//! Versions of Airflow and of other Python packages, as PEP 440 defines them.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result};
use pep440_rs::Version;
use serde::{Deserialize, Serialize, Serializer};

use super::VersionSpec;

/// A version without its local label, such as `+astro.2`, which indexes do not have. It keeps the precision that it was
/// written with, so `3.1` sorts before `3.1.0`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct PackageVersion {
    version: Version,
    /// The release numbers of `version`.
    parts: Vec<u32>,
}

impl PackageVersion {
    /// Returns `None` if a release number exceeds `u32::MAX`.
    pub(super) fn from_pep440(version: Version) -> Option<Self> {
        let parts = version.release().iter().map(|part| u32::try_from(*part).ok()).collect::<Option<_>>()?;
        Some(Self { version: version.without_local(), parts })
    }

    /// Pads the release to three numbers, since `pep440_rs` lets `3` match `==3.1.*`.
    pub(super) fn to_padded_pep440(&self) -> Version {
        let numbers = self.version.release().iter().copied().chain([0, 0]);
        self.version.clone().with_release(numbers.take(self.parts.len().max(3)))
    }

    /// Returns the first number, which every version has.
    pub fn major(&self) -> u32 {
        self.parts[0]
    }

    /// Major and minor: the releases of a series share their API.
    pub fn series(&self) -> (u32, u32) {
        (self.major(), self.parts.get(1).copied().unwrap_or(0))
    }

    /// The release numbers, without a suffix such as `rc1`.
    pub fn parts(&self) -> &[u32] {
        &self.parts
    }

    /// Whether it is an alpha, beta, candidate or development release.
    pub fn is_prerelease(&self) -> bool {
        self.version.any_prerelease()
    }

    /// Drops the suffix: returns `3.1.0` for `3.1.0rc1` or `3.1.0.dev0`.
    pub fn to_final_release(&self) -> Self {
        Self { version: self.version.only_release(), parts: self.parts.clone() }
    }

    /// Whether `spec` is a valid [`VersionSpec`] that accepts this version.
    pub fn satisfies(&self, spec: &str) -> bool {
        VersionSpec::parse(spec).is_some_and(|spec| spec.contains(self))
    }

    /// A pip requirement for this release, or for the newest that starts with these numbers.
    pub fn to_requirement(&self, package: &str) -> String {
        let is_prefix = self.parts.len() < 3 && !self.is_prerelease() && !self.version.is_post();
        format!("{package}=={self}{}", if is_prefix { ".*" } else { "" })
    }
}

impl From<(u32, u32)> for PackageVersion {
    fn from((major, minor): (u32, u32)) -> Self {
        Self { version: Version::new([u64::from(major), u64::from(minor)]), parts: vec![major, minor] }
    }
}

impl FromStr for PackageVersion {
    type Err = Error;

    /// Also accepts text that starts with a version, such as `3.1.*` or the image tag `2.9.3-python3.11`.
    fn from_str(text: &str) -> Result<Self> {
        let full_text = text.trim().trim_start_matches(['v', 'V']);
        let (first_segment, suffix) = full_text.split_once('-').unwrap_or((full_text, ""));
        // PEP 440 reads the Astro Runtime tag `3.1-12` as a post-release, but 12 is the image's build number.
        let has_build_number = suffix.starts_with(|c: char| c.is_ascii_digit());
        let numbers = full_text.split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap_or_default();
        let candidates = [full_text, first_segment, numbers.trim_end_matches('.')];
        (candidates.into_iter().skip(usize::from(has_build_number)))
            .find_map(|candidate| Self::from_pep440(candidate.parse().ok()?))
            .with_context(|| format!("{text:?} is not a version. Write it like 3.1.8"))
    }
}

impl TryFrom<String> for PackageVersion {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for PackageVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.version, f)
    }
}

impl Serialize for PackageVersion {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_version(text: &str) -> PackageVersion {
        text.parse().unwrap()
    }

    #[test]
    fn parsing_keeps_prereleases_and_drops_labels() {
        for (text, expected) in [
            ("3.1.0rc1", "3.1.0rc1"),
            ("3.1.0-RC1", "3.1.0rc1"),
            ("3.1.0rc1-python3.12", "3.1.0rc1"),
            ("v2.10.5+astro.1", "2.10.5"),
            ("2.9.3-python3.11", "2.9.3"),
            ("3.1-12", "3.1"),
            ("3.1.*", "3.1"),
        ] {
            assert_eq!(parse_version(text).to_string(), expected, "{text}");
        }
    }

    #[test]
    fn text_without_a_version_is_an_error() {
        for text in ["", "latest", "3..1", "99999999999"] {
            assert!(text.parse::<PackageVersion>().is_err(), "{text}");
        }
    }

    #[test]
    fn versions_sort_by_pep_440_then_by_precision() {
        let versions = ["2.9.3", "2.10.0.dev0", "2.10.0rc1", "2.10", "2.10.0", "2.10.0.post1"].map(parse_version);
        assert!(versions.is_sorted_by(|left, right| left < right));
    }

    #[test]
    fn requirement_has_a_wildcard_only_for_a_prefix() {
        for (text, expected) in [("3.1", "a==3.1.*"), ("3.1.8", "a==3.1.8"), ("3.1rc1", "a==3.1rc1")] {
            assert_eq!(parse_version(text).to_requirement("a"), expected);
        }
    }
}
