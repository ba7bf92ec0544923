//! Looks up a symbol's location, signature and docstring in the installed release or in a requested one.

use std::fmt;

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use super::{PackageInstaller, PackageRequest, PythonSymbol, SymbolResolver};
use crate::dags::facts::{self, SymbolEntry};
use crate::project::{AIRFLOW, PackageVersion, PythonInterpreter, VersionPins, normalise_package_name};
use crate::settings::Settings;

/// The top-level names that a bare symbol is searched under, each with its package.
const DEFAULT_PACKAGES: [(&str, &str); 3] =
    [("airflow", AIRFLOW), ("cosmos", "astronomer-cosmos"), ("dagfactory", "dag-factory")];

pub struct SymbolLookup {
    symbol: String,
    origin: LookupSource,
}

enum LookupSource {
    Installed(PythonInterpreter),
    Wheel(PackageRequest),
}

#[derive(Serialize)]
pub struct LookupResult {
    /// The release or environment that was read.
    pub source: String,
    /// Set if the symbol is defined in another module than the requested one.
    pub note: Option<String>,
    pub symbol: PythonSymbol,
    /// Other symbols with the same unqualified name.
    #[serde(rename = "namesakes")]
    pub other_matches: Vec<String>,
}

impl SymbolLookup {
    /// Without a version it reads what is installed, or else the release that the project pins, or else the newest.
    pub fn new(
        settings: &Settings,
        symbol: &str,
        package: Option<&str>,
        version: Option<PackageVersion>,
    ) -> Result<Self> {
        let is_name = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || c == '_');
        ensure!(
            symbol.split('.').all(is_name),
            "{symbol:?} is not a Python name. Write it like airflow.sdk.DAG or BashOperator"
        );
        let top_level_name = symbol.split('.').next().unwrap_or_default();
        let default_package =
            DEFAULT_PACKAGES.iter().find(|(name, _)| *name == top_level_name).map_or(AIRFLOW, |(_, package)| package);
        let package = package
            .map(normalise_package_name)
            .or_else(|| facts::find_provider(symbol))
            .unwrap_or_else(|| default_package.to_owned());
        let installed_interpreter = PythonInterpreter::find(settings).filter(|python| {
            let installed_version = python
                .get_package_version(&package)
                .and_then(|installed_version| installed_version.parse::<PackageVersion>().ok());
            installed_version.is_some_and(|installed_version| {
                version.as_ref().is_none_or(|request| installed_version.satisfies(&request.to_requirement("")))
            })
        });
        let pinned_version =
            || VersionPins::read(&settings.paths.project).find_effective_pin(&package)?.version.clone();
        let origin = match installed_interpreter {
            Some(python) => LookupSource::Installed(python),
            None => LookupSource::Wheel(PackageRequest::new(&package, version.or_else(pinned_version))?),
        };
        Ok(Self { symbol: symbol.to_owned(), origin })
    }

    /// Returns the requirement that `run` would download, if any.
    pub fn pending_download(&self, settings: &Settings) -> Option<String> {
        if let LookupSource::Wheel(request) = &self.origin { request.pending_download(settings) } else { None }
    }

    /// Fetches the package if necessary and finds the symbol.
    pub async fn run(self, settings: &Settings) -> Result<LookupResult> {
        let (roots, source) = match &self.origin {
            LookupSource::Installed(python) => (python.site_packages.clone(), python.to_string()),
            LookupSource::Wheel(request) => {
                let version = request.version.as_ref().map_or("(newest)".to_owned(), PackageVersion::to_string);
                (PackageInstaller::fetch_unpacked(settings, request).await?, format!("{} {version}", request.package))
            }
        };
        tokio::task::spawn_blocking(move || self.find_symbol(&SymbolResolver::new(roots), source)).await?
    }

    fn find_symbol(&self, resolver: &SymbolResolver, source: String) -> Result<LookupResult> {
        let requested_name = &self.symbol;
        if let Some(symbol) = resolver.resolve_name(requested_name) {
            return Ok(LookupResult { source, note: None, symbol, other_matches: Vec::new() });
        }
        // Drops the module path from `a.b.Class.method`.
        let parts: Vec<_> = requested_name.split('.').collect();
        let (name, members) = match parts.iter().position(|part| part.starts_with(char::is_uppercase)) {
            Some(class_index) => (parts[class_index], &parts[class_index + 1..]),
            None => (parts[parts.len() - 1], &[][..]),
        };
        let packages: Vec<String> = match self.origin {
            LookupSource::Installed(_) => {
                DEFAULT_PACKAGES.iter().map(|(top_level_name, _)| (*top_level_name).to_owned()).collect()
            }
            LookupSource::Wheel(_) => resolver
                .top_level_packages()
                .into_iter()
                .filter(|top_level_name| top_level_name != "airflow")
                .chain(["airflow".to_owned()])
                .collect(),
        };
        let successor = SymbolEntry::find(requested_name).and_then(|entry| resolver.resolve_name(entry.successor?));
        let mut matches: Vec<_> = successor.into_iter().chain(resolver.find_definitions_in(&packages, name)).collect();
        matches.dedup_by(|a, b| a.name == b.name);
        let mut matches = matches
            .into_iter()
            .filter_map(|symbol| members.iter().try_fold(symbol, |owner, member| owner.find_member(member)));
        let Some(symbol) = matches.next() else {
            bail!(
                "`{requested_name}` is not in {source}. For a provider or another library, name its package or give the full dotted name"
            );
        };
        let note =
            (parts[0] != name).then(|| format!("`{requested_name}` is not defined there; this is where it lives."));
        Ok(LookupResult { source, note, symbol, other_matches: matches.map(|other| other.name).collect() })
    }
}

impl fmt::Display for LookupResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "In {}:", self.source)?;
        self.note.iter().try_for_each(|note| writeln!(f, "{note}"))?;
        write!(f, "{}", self.symbol)?;
        if self.other_matches.is_empty() {
            Ok(())
        } else {
            write!(f, "\n\nOf the same name: {}", self.other_matches.join(", "))
        }
    }
}
