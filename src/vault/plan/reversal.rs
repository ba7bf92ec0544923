//! Plans the reversal of recorded changes, leaving alone each path that someone else has changed.

use anyhow::Result;
use rayon::prelude::*;

use super::{CHANGED_SINCE_REASON, PlanPurpose, RestorePlan, read_current_stat};
use crate::vault::git_state::is_git_index;
use crate::vault::history::merge_records;
use crate::vault::journal::{ChangeCause, ChangeRecord};
use crate::vault::state::{PathChange, PathState, UnknownState};
use crate::vault::store::VaultStore;

const STILL_WRITING_REASON: &str = "a running command is still writing it. Stop the command, and undo again";

struct PathReversal {
    change: PathChange,
    conflict: Option<&'static str>,
    is_unattributed: bool,
}

/// Plans reverting `records`, keeping databases, moves and git state consistent.
pub fn plan_reversal(store: &VaultStore, records: &[ChangeRecord], purpose: PlanPurpose) -> Result<RestorePlan> {
    let runs = merge_records(records);
    let runs_by_path = runs.par_chunk_by(|a, b| a.change.path == b.change.path);
    let reversals: Vec<_> = runs_by_path.map(|runs| reverse_path(store, runs)).collect::<Result<_>>()?;
    let mut plan = RestorePlan { purpose, ..RestorePlan::default() };
    for PathReversal { change, conflict, is_unattributed } in reversals {
        if is_git_index(&change.path) {
            plan.index_digests.extend(
                store.digest_index_state(&change.path, &change.before).map(|digest| (change.path.clone(), digest)),
            );
        }
        plan.is_retryable |= conflict == Some(STILL_WRITING_REASON);
        match conflict {
            Some(reason) => plan.add_conflict(change.path, reason),
            None if change.before == change.after => {}
            None if is_unattributed => plan.unattributed.push(change),
            None => plan.requested_changes.push(change),
        }
    }
    plan.enforce_database_units();
    if plan.enforce_moves(&store.settings.paths, records) {
        plan.enforce_database_units();
    }
    plan.enforce_git_unit(store, records, &runs);
    plan.resolve_directories(store)
}

/// `runs` are the changes of one path, with someone else's change between each two.
fn reverse_path(store: &VaultStore, runs: &[ChangeRecord]) -> Result<PathReversal> {
    let (first_change, last_change) = (&runs[0].change, &runs[runs.len() - 1].change);
    let path = &first_change.path;
    let is_unchanged = read_current_stat(path)?.is_some_and(|stat| stat.to_unstored_state() == last_change.after);
    let current_state = match last_change.after {
        PathState::Unknown(UnknownState::Pending | UnknownState::Shared) => last_change.after.clone(),
        _ if is_unchanged => last_change.after.clone(),
        _ => store.read_current_state(path)?,
    };
    let is_same = |first_change: &PathState, second_state: &PathState| {
        store.are_states_equivalent(path, first_change, second_state)
    };
    let find_unknown_state =
        |run: &ChangeRecord| if let PathState::Unknown(state) = run.change.after { Some(state) } else { None };
    let conflict = match runs.iter().rev().find_map(find_unknown_state) {
        _ if current_state == first_change.before => None,
        Some(UnknownState::Pending) => Some(STILL_WRITING_REASON),
        Some(UnknownState::Shared) => Some("another process used it while the command did"),
        Some(UnknownState::Untraced) => Some("Otto could not trace every write to it"),
        None if !is_same(&current_state, &last_change.after) => Some(CHANGED_SINCE_REASON),
        None if runs.windows(2).all(|pair| is_same(&pair[0].change.after, &pair[1].change.before)) => None,
        None => Some("someone changed it between Otto's changes"),
    };
    let is_unattributed = runs.iter().any(|run| run.cause == ChangeCause::Unattributed);
    Ok(PathReversal {
        change: PathChange { path: path.clone(), before: current_state, after: first_change.before.clone() },
        conflict,
        is_unattributed,
    })
}
