//! Describes the status of a name in the target release, for the rules that look names up in the tables.

use crate::dags::check::CheckTarget;
use crate::dags::check::diagnostic::Severity;
use crate::dags::facts::{self, MigrationNote, SymbolHistory, SymbolStatus};
use crate::project::PackageVersion;

/// Returns the severity and description for a name with `history`, or `None` if the target release supports it.
pub(super) fn describe_status(target: &CheckTarget, history: SymbolHistory) -> Option<(Severity, String)> {
    let release = target.release;
    let removal = history.removed_in().map(|release| release.series());
    Some(match (history.status_in(release), history.added_after(release), removal) {
        (SymbolStatus::Absent, Some(added_in), _) => (Severity::Breaks, format!("needs Airflow {}", added_in.series())),
        (SymbolStatus::Absent, _, Some(removed_in)) if removed_in <= release.series() => {
            (Severity::Breaks, format!("was removed in Airflow {removed_in}"))
        }
        (SymbolStatus::Absent, ..) => (Severity::Breaks, format!("is not in Airflow {}", release.series())),
        (SymbolStatus::Deprecated, _, Some(removed_in)) => {
            (Severity::Deprecated, format!("is deprecated, and gone in Airflow {removed_in}"))
        }
        (SymbolStatus::Deprecated, ..) => (Severity::Deprecated, "is deprecated".to_owned()),
        _ => return None,
    })
}

/// An unpinned provider is assumed to be recent on Airflow 3 and old on Airflow 2.
pub(super) fn describe_provider_status(target: &CheckTarget, provider: &str, removed_in: u32) -> (Severity, String) {
    let pin = target.pins.find_effective_pin(provider).and_then(|pin| Some((pin.version.as_ref()?.major(), pin)));
    let min_version = facts::get_dependency(provider, target.release).spec.trim_start_matches(">=").parse();
    let is_removed = min_version.is_ok_and(|min_version: PackageVersion| min_version.major() >= removed_in)
        || match pin {
            Some((major, pin)) if pin.is_exact() || pin.spec.contains(['<', '~', '^']) => major >= removed_in,
            other => target.is_airflow_3() || other.is_some_and(|(major, _)| major >= removed_in),
        };
    if is_removed {
        (Severity::Breaks, format!("was removed in {provider} {removed_in}.0"))
    } else {
        (Severity::Deprecated, format!("is gone in {provider} {removed_in}.0"))
    }
}

/// Appends the advice of `note` if `history` has a removal. Advice does not apply to a name that a later release adds.
pub(super) fn append_advice(message: String, note: Option<&MigrationNote>, history: SymbolHistory) -> String {
    match note.filter(|_| history.removed_in().is_some()) {
        Some(note) => format!("{message}. {}", note.format_advice()),
        None => message,
    }
}
