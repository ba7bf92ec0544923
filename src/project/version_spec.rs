//! Version specifiers: those of PEP 440, and Poetry's, which are translated to them.

use pep440_rs::{Operator, Version, VersionSpecifier};

use super::PackageVersion;

const OPERATOR_CHARACTERS: [char; 6] = ['=', '<', '>', '!', '~', '^'];

/// A set of versions, such as `>=2.9,<3`, `~=1.4` or Poetry's `^2.1 || ~3.0`.
pub struct VersionSpec {
    /// A version must match every specifier of one alternative.
    alternatives: Vec<Vec<VersionSpecifier>>,
}

impl VersionSpec {
    /// Returns `None` if any clause of `text` is invalid. Empty text accepts every version.
    pub fn parse(text: &str) -> Option<Self> {
        Some(Self { alternatives: text.split("||").map(parse_clauses).collect::<Option<_>>()? })
    }

    /// Whether `version` is in the set.
    pub fn contains(&self, version: &PackageVersion) -> bool {
        let version = version.to_padded_pep440();
        self.alternatives.iter().any(|specifiers| specifiers.iter().all(|specifier| specifier.contains(&version)))
    }
}

/// Returns the lower bound of `spec`, or `None` if it has none or is invalid.
pub fn get_min_version(spec: &str) -> Option<PackageVersion> {
    let is_lower_bound = |specifier: &VersionSpecifier| {
        use Operator::{LessThan, LessThanEqual, NotEqual, NotEqualStar};
        !matches!(specifier.operator(), LessThan | LessThanEqual | NotEqual | NotEqualStar)
    };
    let lower_bounds = VersionSpec::parse(spec)?.alternatives.into_iter().map(|specifiers| {
        specifiers.into_iter().filter(is_lower_bound).map(|specifier| specifier.into_parts().1).max()
    });
    PackageVersion::from_pep440(lower_bounds.min()??)
}

/// Parses clauses that are separated by commas or, in Poetry, by spaces.
fn parse_clauses(text: &str) -> Option<Vec<VersionSpecifier>> {
    let mut specifiers = Vec::new();
    let mut words = text.split([',', ' ', '\t']).filter(|word| !word.is_empty());
    while let Some(word) = words.next() {
        let (operator, operand) = word.split_at(word.len() - word.trim_start_matches(OPERATOR_CHARACTERS).len());
        let operand = if operand.is_empty() { words.next()? } else { operand };
        // `PackageVersion` has no local label to compare with.
        let operand = operand.split('+').next()?;
        match operator {
            "" if operand == "*" => {}
            "" | "=" => specifiers.push(format!("=={operand}").parse::<VersionSpecifier>().ok()?),
            "^" | "~" => specifiers.extend(translate_poetry_range(operator, operand.parse().ok()?)?),
            _ => specifiers.push(format!("{operator}{operand}").parse::<VersionSpecifier>().ok()?),
        }
    }
    Some(specifiers)
}

/// `^` fixes the numbers up to the first that is not zero, and `~` fixes the major and minor numbers.
fn translate_poetry_range(operator: &str, lower_bound: Version) -> Option<[VersionSpecifier; 2]> {
    let release = lower_bound.release();
    let fixed_count = match operator {
        "^" => release.iter().position(|number| *number != 0).map_or(release.len(), |index| index + 1),
        _ => release.len().min(2),
    };
    let (last_number, leading_numbers) = release[..fixed_count].split_last()?;
    let upper_bound = Version::new(leading_numbers.iter().copied().chain([last_number.checked_add(1)?]));
    Some([VersionSpecifier::greater_than_equal_version(lower_bound), VersionSpecifier::less_than_version(upper_bound)])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_specs(version: &str, accepting_specs: &[&str], rejecting_specs: &[&str]) {
        let version: PackageVersion = version.parse().unwrap();
        for (specs, expected) in [(accepting_specs, true), (rejecting_specs, false)] {
            for spec in specs {
                assert_eq!(VersionSpec::parse(spec).map(|spec| spec.contains(&version)), Some(expected), "{spec}");
            }
        }
    }

    #[test]
    fn pep_440_specs_match_as_in_pip() {
        assert_specs(
            "2.10.5",
            &["", ">= 2.9, <3", "==2.10.*", "~=2.4", "!=2.10.4", "==2.10.5+astro.1"],
            &["<2.10", "==2.10", "~=2.4.1", "!=2.10.*", ">2.10.5"],
        );
        assert_specs("3", &["==3.0.*"], &["==3.1.*"]);
    }

    #[test]
    fn prerelease_is_older_than_its_release() {
        assert_specs("3.0.0rc1", &[">=3.0.0rc1", "==3.0.*"], &[">=3.0.0", "==3.0.0", ">=3.0.0rc2", "<3"]);
    }

    #[test]
    fn poetry_specs_match_as_in_poetry() {
        assert_specs(
            "2.10.5",
            &["*", "2.10.5", "2.*", "^2.1", "~2", "~2.10.1", ">=2 <3", "^1 || ^2"],
            &["^3.0", "^1.9", "~2.9", "^1 || ^3"],
        );
        assert_specs("0.3.0", &["^0", "^0.3"], &["^0.2.3", "^0.0"]);
    }

    #[test]
    fn invalid_spec_accepts_no_version() {
        let version: PackageVersion = "2.10.5".parse().unwrap();
        for spec in ["==${VERSION}", ">=2,<latest", "=>2", ">=", "~=2", "https://example.com/a.git"] {
            assert!(!version.satisfies(spec), "{spec}");
        }
    }

    #[test]
    fn min_version_is_the_lower_bound() {
        for (spec, expected) in [
            (">=2.4,!=2.11,>=2.9,<3", Some("2.9")),
            ("==3.1.*", Some("3.1")),
            ("^3.0 || ^2.10", Some("2.10")),
            ("<3", None),
        ] {
            assert_eq!(get_min_version(spec).map(|version| version.to_string()).as_deref(), expected, "{spec}");
        }
    }
}
