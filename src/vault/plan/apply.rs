//! Applies a plan, after checking that each path is still as the plan saw it.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::{CHANGED_SINCE_REASON, PlanPurpose, RestoreConflict, RestorePlan, read_current_stat};
use crate::vault::disk::{self, ChangeStep};
use crate::vault::journal::{ChangeCause, ChangeSet};
use crate::vault::packs::{BlobWriter, CorruptBlob};
use crate::vault::scan::MAX_STORED_BYTES;
use crate::vault::state::{PathChange, PathState};
use crate::vault::store::{CommitDurability, VaultStore};
use crate::vault::{ChangeOrigin, Vault};

/// The result of applying a `RestorePlan`.
#[derive(Debug, Default)]
pub struct RestoreOutcome {
    pub applied_changes: Vec<PathChange>,
    pub conflicts: Vec<RestoreConflict>,
    pub failures: Vec<RestoreConflict>,
    /// How many unattributed changes the user has not decided on.
    pub undecided_count: usize,
    /// How many the user chose to keep.
    pub kept_count: usize,
    /// Whether the next undo retries the same turn.
    pub is_unfinished: bool,
}

impl Vault {
    /// Applies `plan`. What it replaces is stored first, so that this can be reverted too.
    pub fn apply_plan(&self, origin: &ChangeOrigin, mut plan: RestorePlan) -> Result<RestoreOutcome> {
        let (store, _store_lock) = self.open_store()?;
        let _path_locks = store.lock_all_paths()?;
        let blob_writer = BlobWriter::new(&store)?;
        let steps = plan.check_changes(&blob_writer).context("nothing was changed")?;
        let RestorePlan { conflicts, unattributed, purpose, is_retryable, kept_count, .. } = plan;
        let mut outcome = RestoreOutcome {
            applied_changes: steps.iter().map(|step| step.change.clone()).collect(),
            conflicts,
            failures: Vec::new(),
            undecided_count: unattributed.len(),
            kept_count,
            is_unfinished: is_retryable || !unattributed.is_empty(),
        };
        if outcome.is_unfinished && steps.is_empty() {
            return Ok(outcome);
        }
        let cause = match purpose {
            PlanPurpose::Restore => ChangeCause::Restore,
            PlanPurpose::Undo { .. } => ChangeCause::Undo,
            PlanPurpose::Redo { .. } => ChangeCause::Redo,
        };
        let change_set = ChangeSet { project: &self.settings.paths.project, origin, cause };
        let (change_set_id, failures) =
            disk::apply_steps(&blob_writer, &change_set, steps).context("nothing was changed")?;
        outcome.applied_changes.retain(|change| !failures.contains_key(&change.path));
        store.record_git_preconditions(
            change_set_id,
            outcome.applied_changes.iter().map(|change| change.path.as_path()),
        );
        // After a failure the turn remains the next to undo, so that a retry finishes it and reverts no earlier turn. A
        // retry cannot repair a corrupt blob, so that failure must not block earlier turns.
        outcome.is_unfinished |= failures.values().any(|error| !error.is::<CorruptBlob>());
        if !outcome.is_unfinished {
            mark_as_undone(&store, &purpose, change_set_id)?;
        }
        outcome.failures =
            failures.into_iter().map(|(path, error)| RestoreConflict { path, reason: format!("{error:#}") }).collect();
        Ok(outcome)
    }
}

impl RestorePlan {
    /// Stores the current state of each path, and returns the steps that are still possible.
    fn check_changes(&mut self, blob_writer: &BlobWriter) -> Result<Vec<ChangeStep>> {
        let changes = std::mem::take(&mut self.changes);
        let results: Vec<_> =
            changes.into_par_iter().map(|change| self.check_change(blob_writer, change)).collect::<Result<_>>()?;
        let (mut steps, mut changed_paths) = (Vec::new(), HashSet::new());
        for result in results {
            match result {
                Ok(ChangeStep {
                    change: PathChange { path, before: PathState::Unstored { .. }, .. },
                    stat: Some(stat),
                }) if stat.file_type.is_file() => {
                    self.conflicts.push(RestoreConflict {
                        path,
                        reason: "it cannot be read, so it cannot be stored first".into(),
                    });
                }
                Ok(step) => steps.push(step),
                Err(path) => {
                    self.conflicts.push(RestoreConflict { path: path.clone(), reason: CHANGED_SINCE_REASON.into() });
                    changed_paths.insert(path);
                }
            }
        }
        for unit in &self.units {
            let is_member = |step: &ChangeStep| unit.paths.contains(&step.change.path);
            let usage_conflict = steps.iter().any(is_member).then(|| unit.check_usage()).flatten();
            if usage_conflict.is_some() || unit.paths.iter().any(|path| changed_paths.contains(path)) {
                steps.retain(|step| !is_member(step));
                self.conflicts.extend(usage_conflict);
                self.is_retryable = true;
            }
        }
        Ok(steps)
    }

    /// The step for `change`, or its path if that no longer holds what the plan saw.
    fn check_change(&self, blob_writer: &BlobWriter, change: PathChange) -> Result<Result<ChangeStep, PathBuf>> {
        let stat = read_current_stat(&change.path)?;
        let before = match stat {
            None => PathState::Absent,
            Some(stat) if stat.size > MAX_STORED_BYTES => stat.to_unstored_state(),
            Some(stat) => blob_writer.store_path(&change.path, &stat)?,
        };
        let has_same_staged_entries =
            |digest: &blake3::Hash| blob_writer.store.digest_index_state(&change.path, &before) == Some(*digest);
        let is_unchanged = before == change.before
            || stat.is_some_and(|stat| stat.to_unstored_state() == change.before)
            || self.index_digests.get(&change.path).is_some_and(has_same_staged_entries);
        Ok(if is_unchanged {
            Ok(ChangeStep { change: PathChange { before, ..change }, stat })
        } else {
            Err(change.path)
        })
    }
}

fn mark_as_undone(store: &VaultStore, purpose: &PlanPurpose, change_set_id: i64) -> Result<()> {
    store.commit(CommitDurability::Deferred, |index| {
        let mut mark_undone = index.prepare("UPDATE acts SET undone_by = ? WHERE id = ?")?;
        match purpose {
            PlanPurpose::Restore => {}
            PlanPurpose::Undo { change_set_ids } => {
                change_set_ids.iter().try_for_each(|id| mark_undone.execute((change_set_id, id)).map(drop))?
            }
            PlanPurpose::Redo { undo_id } => {
                index.execute("UPDATE acts SET undone_by = NULL WHERE undone_by = ?", [undo_id])?;
                mark_undone.execute((change_set_id, undo_id))?;
            }
        }
        Ok(())
    })
}
