//! The plan of an upgrade, and its text format.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::FileChange;
use super::pinning::PinUpdate;
use crate::dags::check::{CheckTarget, Diagnostic, Severity};
use crate::dags::report::format_severity_counts;
use crate::project::{PackageVersion, VersionPins};
use crate::protocol::FileDiff;
use crate::settings::Settings;

#[derive(Serialize)]
pub struct UpgradePlan {
    pub package: String,
    pub from: Option<PackageVersion>,
    pub to: PackageVersion,
    /// Each version to run on the way, from first to last.
    #[serde(rename = "route")]
    pub upgrade_path: Vec<PackageVersion>,
    /// The Python versions that the new release accepts.
    pub python: String,
    #[serde(rename = "bumps")]
    pub pin_updates: Vec<PinUpdate>,
    /// Packages that the project must add to its requirements.
    #[serde(rename = "added")]
    pub added_packages: BTreeSet<String>,
    /// With `UpgradeMode::Fix`, the diagnostics that remain.
    #[serde(rename = "findings")]
    pub diagnostics: Vec<Diagnostic>,
    #[serde(rename = "rewritten")]
    pub diffs: Vec<FileDiff>,
    #[serde(skip)]
    pub changes: Vec<FileChange>,
    #[serde(skip)]
    pub dag_files: Vec<PathBuf>,
    /// As they were before any change.
    #[serde(skip)]
    pub pins: VersionPins,
}

impl UpgradePlan {
    pub(super) fn empty_for_target(target: &CheckTarget) -> Self {
        Self {
            package: String::new(),
            from: None,
            to: target.version.clone(),
            upgrade_path: Vec::new(),
            python: String::new(),
            pin_updates: Vec::new(),
            added_packages: BTreeSet::new(),
            diagnostics: Vec::new(),
            diffs: Vec::new(),
            changes: Vec::new(),
            dag_files: Vec::new(),
            pins: target.pins.clone(),
        }
    }

    /// Stores the `changes` that alter a file, with their diffs.
    pub(super) fn with_changes(self, settings: &Settings, mut changes: Vec<FileChange>) -> Self {
        changes.retain(|change| change.before != change.after);
        let diff = |change: &FileChange| {
            FileDiff::from_texts(settings.paths.display_path(&change.path), &change.before, &change.after)
        };
        Self { diffs: changes.iter().map(diff).collect(), changes, ..self }
    }

    pub fn has_breaking_diagnostics(&self) -> bool {
        self.diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Breaks)
    }

    /// Formats everything except the diagnostics.
    pub fn format_outline(&self) -> String {
        let upgrade_path: Vec<_> = self.upgrade_path.iter().map(PackageVersion::to_string).collect();
        let mut lines = vec![format!("{}: {}", self.package, upgrade_path.join(" → "))];
        if self.from.is_none() {
            lines.push("No file pins the current version.".to_owned());
        }
        if self.upgrade_path.len() > 2 {
            lines.push(format!(
                "Run {} first: migrate the database there, and clear its deprecation warnings.",
                upgrade_path[1]
            ));
        }
        lines.extend((!self.python.is_empty()).then(|| format!("Python: {}", self.python)));
        lines.extend((!self.pin_updates.is_empty() || !self.added_packages.is_empty()).then(|| "\nPins:".to_owned()));
        for PinUpdate { pin, to, reason } in &self.pin_updates {
            let to = to.as_ref().map(|to| format!(" → {to}")).unwrap_or_default();
            let reason = if reason.is_empty() { String::new() } else { format!(" ({reason})") };
            lines.push(format!("  {}:{}: {} {}{to}{reason}", pin.file.display(), pin.line, pin.package, pin.spec));
        }
        lines.extend(
            self.added_packages.iter().map(|package| format!("  add {package} (imported, and no longer bundled)")),
        );
        lines.extend((!self.diffs.is_empty()).then(|| "\nRewritten:".to_owned()));
        lines.extend(self.diffs.iter().map(|diff| format!("  {} (+{} -{})", diff.path, diff.added, diff.removed)));
        lines.join("\n")
    }

    /// Returns one line with the diagnostic counts and how many are fixable.
    pub fn format_summary(&self) -> String {
        let fixable_count = self.diagnostics.iter().filter(|diagnostic| diagnostic.fixable).count();
        match (self.diffs.is_empty(), fixable_count) {
            (false, _) => format!("Left to do by hand: {}.", format_severity_counts(&self.diagnostics)),
            (true, 0) => format!("Found: {}.", format_severity_counts(&self.diagnostics)),
            (true, _) => format!(
                "Found: {}. A fix rewrites {fixable_count} of these.",
                format_severity_counts(&self.diagnostics)
            ),
        }
    }
}

impl fmt::Display for UpgradePlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n", self.format_outline())?;
        self.diagnostics.iter().try_for_each(|diagnostic| writeln!(f, "{diagnostic}"))?;
        f.write_str(&self.format_summary())
    }
}
