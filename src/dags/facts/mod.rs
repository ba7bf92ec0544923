//! Lookup tables of each Airflow release's API. `generate.py` writes them from real releases and documents their
//! format.

mod notes;

use std::cmp::Ordering;
use std::sync::LazyLock;

pub use notes::{MigrationNote, get_notes};

use crate::project::PackageVersion;

const NAMES: &str = include_str!("names.tsv");
const DETAILS: &str = include_str!("details.tsv");
const PACKAGES: &str = include_str!("packages.tsv");
const OPTIONS: &str = include_str!("options.tsv");
const PROVIDERS: &str = include_str!("providers.tsv");

static RELEASES: LazyLock<Vec<PackageVersion>> = LazyLock::new(|| {
    include_str!("releases.txt").split_whitespace().map(|number| number.parse().expect("a version")).collect()
});

/// An Airflow release, as a column index into the tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AirflowRelease(usize);

impl AirflowRelease {
    /// Returns the release in the series of `version`, else the latest earlier one, else the oldest.
    pub fn nearest(version: &PackageVersion) -> Self {
        Self(RELEASES.iter().rposition(|release| release.series() <= version.series()).unwrap_or(0))
    }

    pub fn newest() -> Self {
        Self(RELEASES.len() - 1)
    }

    pub fn version(self) -> &'static PackageVersion {
        &RELEASES[self.0]
    }

    pub fn series(self) -> PackageVersion {
        self.version().series().into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolStatus {
    Available,
    Deprecated,
    OpensSession,
    Absent,
}

/// One name's status in every release, one byte per release.
#[derive(Clone, Copy)]
pub struct SymbolHistory(&'static [u8]);

impl SymbolHistory {
    pub fn status_in(self, release: AirflowRelease) -> SymbolStatus {
        match self.0[release.0] {
            b'd' => SymbolStatus::Deprecated,
            b's' => SymbolStatus::OpensSession,
            b'-' => SymbolStatus::Absent,
            _ => SymbolStatus::Available,
        }
    }

    /// Returns the release that added the name, if it is later than `release`.
    pub fn added_after(self, release: AirflowRelease) -> Option<AirflowRelease> {
        self.0
            .iter()
            .position(|state| !b"-?".contains(state))
            .filter(|first_index| *first_index > release.0)
            .map(AirflowRelease)
    }

    /// Returns the first release after the last one that has the name.
    pub fn removed_in(self) -> Option<AirflowRelease> {
        let last_index = self.0.iter().rposition(|state| !b"-?".contains(state))?;
        (self.0.get(last_index + 1) == Some(&b'-')).then_some(AirflowRelease(last_index + 1))
    }

    /// Whether it opens a session on the metadata database in any release.
    pub fn ever_opened_session(self) -> bool {
        self.0.contains(&b's')
    }
}

/// A table row for a module or for a name in one.
#[derive(Clone, Copy)]
pub struct SymbolEntry {
    pub history: SymbolHistory,
    kind: &'static str,
    details: &'static str,
    pub successor: Option<&'static str>,
}

impl SymbolEntry {
    /// Looks up the qualified `name`. A name that is identical in every release may have no entry.
    pub fn find(name: &str) -> Option<Self> {
        let mut fields = find_row(NAMES, name)?;
        Some(Self {
            history: SymbolHistory(fields.next()?.as_bytes()),
            kind: fields.next()?,
            details: fields.next().unwrap_or_default(),
            successor: fields.next(),
        })
    }

    pub fn is_module(self) -> bool {
        self.kind == "m"
    }

    pub fn is_operator(self) -> bool {
        self.kind == "o"
    }

    fn get_details(self) -> &'static str {
        // These rows are too long to search in place. They are numbered from 1.
        static ROWS: LazyLock<Vec<&str>> =
            LazyLock::new(|| DETAILS.lines().filter_map(|row| Some(row.split_once('\t')?.1)).collect());
        self.details.parse::<usize>().map_or("", |number| ROWS[number - 1])
    }

    /// The history of `(argument`, `.member` or `.member(argument`, if it differs between releases.
    pub fn get_part_history(self, part: &str) -> Option<SymbolHistory> {
        search_records(self.get_details(), b' ', '=', part).map(|states| SymbolHistory(states.as_bytes()))
    }

    /// The arguments that an operator renders, and the `.extensions` that make them name a template file.
    pub fn template_fields(self) -> impl Iterator<Item = &'static str> {
        self.get_details().rsplit(' ').map_while(|field| field.strip_prefix('{'))
    }
}

/// Returns `name` if it is `Available` in `release`, or else an earlier name of the same symbol that is.
pub fn find_name_in_release(name: &str, release: AirflowRelease) -> Option<&'static str> {
    let suffix = format!(".{}\t", name.rsplit('.').next()?);
    let same_name_keys = memchr::memmem::find_iter(NAMES.as_bytes(), &suffix)
        .map(|offset| &NAMES[NAMES[..offset].rfind('\n').map_or(0, |end| end + 1)..offset + suffix.len() - 1]);
    let is_available = |candidate: &&str| {
        let is_same_symbol = |entry: SymbolEntry| {
            *candidate == name || entry.successor == Some(name) || name.starts_with("airflow.sdk.")
        };
        SymbolEntry::find(candidate)
            .is_some_and(|entry| entry.history.status_in(release) == SymbolStatus::Available && is_same_symbol(entry))
    };
    same_name_keys.filter(is_available).min_by_key(|candidate| (*candidate != name, candidate.len()))
}

/// How a release depends on another package.
pub struct ReleaseDependency {
    pub is_bundled: bool,
    /// The versions that it accepts, such as `>=9.0.0`. May be empty.
    pub spec: &'static str,
}

/// Returns whether `release` bundles `package`, and which versions it accepts.
pub fn get_dependency(package: &str, release: AirflowRelease) -> ReleaseDependency {
    let field = find_row(PACKAGES, package).and_then(|mut fields| fields.nth(release.0)).unwrap_or_default();
    ReleaseDependency { is_bundled: field.starts_with('*'), spec: field.trim_start_matches('*') }
}

/// Returns the provider package that contains `name`, a name under `airflow.providers`.
pub fn find_provider(name: &str) -> Option<String> {
    let mut parts = name.strip_prefix("airflow.providers.")?.split('.');
    let short_name = format!("apache-airflow-providers-{}", parts.next()?);
    let long_name = parts.next().map(|second_part| format!("{short_name}-{second_part}"));
    [long_name, Some(short_name)].into_iter().flatten().find(|package| find_row(PACKAGES, package).is_some())
}

/// Returns the provider's major version that removed a class or `class(argument`, and the successor.
pub fn find_provider_removal(name: &str) -> Option<(u32, Option<&'static str>)> {
    let mut fields = find_row(PROVIDERS, name)?;
    Some((fields.next()?.parse().ok()?, fields.next()))
}

pub enum OptionChange {
    Renamed(&'static str),
    /// With Airflow's advice, which may be empty.
    Removed(&'static str),
}

/// Returns the release that renamed or removed `option`, written `section.option`, and the change.
pub fn find_option_change(option: &str) -> Option<(AirflowRelease, OptionChange)> {
    let mut fields = find_row(OPTIONS, option)?;
    let since = AirflowRelease::nearest(&fields.next()?.parse().ok()?);
    let advice = fields.next().unwrap_or_default();
    Some((since, advice.strip_prefix('=').map_or(OptionChange::Removed(advice), OptionChange::Renamed)))
}

fn find_row(table: &'static str, key: &str) -> Option<impl Iterator<Item = &'static str> + use<>> {
    search_records(table, b'\n', '\t', key).map(|rest| rest.split('\t'))
}

/// Binary search in `records`, which are sorted by key. Returns the text after `key`.
fn search_records(mut records: &'static str, separator: u8, key_end: char, key: &str) -> Option<&'static str> {
    while !records.is_empty() {
        let bytes = records.as_bytes();
        let middle = (bytes.len() - 1) / 2;
        let start = memchr::memrchr(separator, &bytes[..middle]).map_or(0, |offset| offset + 1);
        let end = memchr::memchr(separator, &bytes[middle..]).map_or(bytes.len(), |offset| middle + offset);
        let (record_key, rest) = records[start..end].split_once(key_end).unwrap_or((&records[start..end], ""));
        records = match key.cmp(record_key) {
            Ordering::Equal => return Some(rest),
            Ordering::Less => &records[..start],
            Ordering::Greater => records.get(end + 1..).unwrap_or_default(),
        };
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn search_finds_every_row_by_key() {
        for table in [NAMES, DETAILS, PACKAGES, OPTIONS, PROVIDERS] {
            for (key, rest) in table.lines().map(|line| line.split_once('\t').unwrap()) {
                assert_eq!(search_records(table, b'\n', '\t', key), Some(rest), "{key}");
                assert_eq!(search_records(table, b'\n', '\t', &format!("{key}!")), None);
            }
        }
    }

    #[test]
    fn every_part_has_one_status_per_release() {
        for details in DETAILS.lines().map(|line| line.split_once('\t').unwrap().1) {
            for (part, states) in details.split(' ').filter_map(|field| field.split_once('=')) {
                assert_eq!(search_records(details, b' ', '=', part), Some(states), "{part}");
                assert_eq!(states.len(), RELEASES.len());
            }
        }
    }

    #[test]
    fn recommended_names_exist_in_newest_release() {
        let replacements = get_notes().names.values().filter_map(|note| note.replacement.as_deref());
        for name in replacements.filter(|name| name.starts_with("airflow.") && find_provider(name).is_none()) {
            assert!(
                SymbolEntry::find(name)
                    .is_none_or(|entry| entry.history.status_in(AirflowRelease::newest()) != SymbolStatus::Absent),
                "{name}"
            );
        }
    }
}
