//! Applies changes to the user's files. Each change is journaled, with both of its states stored, before any file is
//! modified.

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions, Permissions};
use std::io::Seek;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::journal::{ChangeCause, ChangeSet};
use super::links::LinkIndex;
use super::packs::{BlobWriter, MAX_CHUNK_BYTES};
use super::staging::StagedFile;
use super::state::{FileStat, FileState, PathChange, PathState};
use super::store::{CommitDurability, VaultStore};
use super::{ensure_resolved, links};

/// A change to apply, and the stat that the path had when `change.before` was stored.
pub struct ChangeStep {
    pub change: PathChange,
    pub stat: Option<FileStat>,
}

pub type PathFailures = BTreeMap<PathBuf, anyhow::Error>;

/// Records `steps` as `change_set`, and then applies them. A failed step does not stop the others. Returns the change
/// set's id and the failures.
pub fn apply_steps(
    blob_writer: &BlobWriter,
    change_set: &ChangeSet,
    mut steps: Vec<ChangeStep>,
) -> Result<(i64, PathFailures)> {
    let store = &*blob_writer.store;
    steps.sort_unstable_by(|a, b| a.change.path.cmp(&b.change.path));
    let change_set_id = blob_writer.commit(CommitDurability::Synced, |index| {
        store.insert_change_set(index, change_set, steps.iter().map(|step| &step.change))
    })?;

    let link_index = LinkIndex::for_project(&store.settings.paths);
    let mut executor = StepExecutor { store, cause: change_set.cause, link_index, failures: PathFailures::new() };
    executor.run_pass(steps.iter(), StepExecutor::check_step);
    executor.run_pass(steps.iter().rev(), StepExecutor::remove_old_entry);
    executor.run_pass(steps.iter(), StepExecutor::write_new_entry);
    if change_set.cause != ChangeCause::Write {
        let restored_changes =
            steps.iter().map(|step| &step.change).filter(|change| !executor.failures.contains_key(&change.path));
        // The content is restored even if relinking fails.
        links::restore_hard_links(store, &restored_changes.collect::<Vec<_>>())
            .unwrap_or_else(|error| tracing::warn!("cannot restore hard links: {error:#}"));
        executor.run_pass(steps.iter().rev(), StepExecutor::set_directory_mode);
    }

    let corrections: Vec<_> = steps.iter().filter_map(|step| executor.find_correction(&step.change)).collect();
    if !corrections.is_empty() {
        let amend_result = store.commit(CommitDurability::Deferred, |index| {
            corrections.iter().try_for_each(|correction| store.amend_change(index, change_set_id, correction))
        });
        // The original record still holds every old state, so this does not fail the change set.
        amend_result.unwrap_or_else(|error| tracing::warn!("cannot correct the vault's journal: {error:#}"));
    }
    Ok((change_set_id, executor.failures))
}

struct StepExecutor<'a> {
    store: &'a VaultStore,
    cause: ChangeCause,
    link_index: LinkIndex,
    failures: PathFailures,
}

impl StepExecutor<'_> {
    fn run_pass<'s>(
        &mut self,
        steps: impl Iterator<Item = &'s ChangeStep>,
        operation: fn(&mut Self, &ChangeStep) -> Result<()>,
    ) {
        for step in steps {
            if !self.failures.contains_key(&step.change.path)
                && let Err(error) = operation(self, step)
            {
                self.failures.insert(step.change.path.clone(), error);
            }
        }
    }

    /// Rejects a step that could not be completed, before it removes anything.
    fn check_step(&mut self, ChangeStep { change, stat }: &ChangeStep) -> Result<()> {
        // A FIFO or a socket has no content to lose.
        let is_unstored_file =
            matches!(change.before, PathState::Unstored { .. }) && stat.is_none_or(|stat| stat.file_type.is_file());
        ensure!(!is_unstored_file, "its current content cannot be stored first");
        match (&change.before, &change.after) {
            (_, PathState::Unstored { .. } | PathState::Unknown(_)) => {
                bail!("that state was too large to keep, or unreadable")
            }
            (PathState::Directory { mode }, _) if mode & 0o700 != 0o700 => set_mode(&change.path, mode | 0o700),
            (before, PathState::File(file)) if before.exists() => self.store.verify_blob(&file.blob),
            _ => Ok(()),
        }
    }

    /// Removes an entry that is deleted, or replaced by one of another file type.
    fn remove_old_entry(&mut self, step: &ChangeStep) -> Result<()> {
        let PathChange { path, before, after } = &step.change;
        match (before, after) {
            (PathState::Absent, _)
            | (PathState::Directory { .. }, PathState::Directory { .. })
            | (PathState::File(_), PathState::File(_)) => Ok(()),
            (PathState::Directory { .. }, _) => Ok(fs::remove_dir(path)?),
            _ => ensure_unchanged(step).and_then(|()| Ok(fs::remove_file(path)?)),
        }
    }

    fn write_new_entry(&mut self, step: &ChangeStep) -> Result<()> {
        let PathChange { path, before, after } = &step.change;
        if after.exists() {
            path.parent().map_or(Ok(()), ensure_resolved)?;
        }
        match (before, after) {
            (_, PathState::Absent | PathState::Unstored { .. } | PathState::Unknown(_))
            | (PathState::Directory { .. }, PathState::Directory { .. }) => Ok(()),
            (_, PathState::Directory { .. }) => match fs::create_dir(path) {
                // Another write may have needed the same directory.
                Err(_) if fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir()) => Ok(()),
                result => Ok(result?),
            },
            (_, PathState::Link { target }) => Ok(symlink(target, path)?),
            (PathState::File(old_file), PathState::File(new_file)) => {
                ensure_unchanged(step).and_then(|()| self.update_file(path, old_file, new_file))
            }
            (_, PathState::File(new_file)) => self.create_file(path, new_file),
        }
    }

    /// Runs last, since a directory's mode may forbid creating its entries.
    fn set_directory_mode(&mut self, ChangeStep { change, .. }: &ChangeStep) -> Result<()> {
        match change.after {
            PathState::Directory { mode } => set_mode(&change.path, mode),
            _ => Ok(()),
        }
    }

    fn update_file(&self, path: &Path, old_file: &FileState, new_file: &FileState) -> Result<()> {
        // Writing in place preserves hard links, extended attributes and a container's bind mount of the file. Renaming
        // is atomic, which matters once a file takes more than one write.
        let is_in_place = match FileStat::from_path(path)?.filter(FileStat::is_hard_linked) {
            Some(stat) => {
                old_file.identity == new_file.identity && self.link_index.find_all_names(path, &stat).is_some()
            }
            None => new_file.size <= MAX_CHUNK_BYTES as u64,
        };
        if is_in_place && old_file.blob == new_file.blob {
            return set_mode(path, new_file.mode);
        }
        match OpenOptions::new().write(true).custom_flags(libc::O_NOFOLLOW).open(path) {
            Ok(mut file) if is_in_place => {
                if let Err(error) = self.overwrite_file(&mut file, new_file) {
                    let describe_partial_write =
                        || format!("{error:#}, and it is half written. `otto files restore` brings it back");
                    self.overwrite_file(&mut file, old_file).with_context(describe_partial_write)?;
                    return Err(error);
                }
                set_mode(path, new_file.mode)
            }
            Err(error) if self.cause == ChangeCause::Write => Err(error.into()),
            _ => {
                let staged_file = self.stage_file(path, new_file, 0o600)?;
                let metadata = fs::metadata(path)?;
                // Only root can change a file's owner. Otherwise the file gets a new owner, as when an editor saves it.
                let _ = fchown(&staged_file.file, Some(metadata.uid()), Some(metadata.gid()));
                staged_file.file.set_permissions(Permissions::from_mode(new_file.mode))?;
                staged_file.file.sync_data()?;
                staged_file.persist_overwrite()
            }
        }
    }

    fn overwrite_file(&self, file: &mut File, content: &FileState) -> Result<()> {
        file.rewind()?;
        self.store.read_blob(&content.blob, file)?;
        Ok(file.set_len(content.size)?)
    }

    fn create_file(&self, path: &Path, new_file: &FileState) -> Result<()> {
        let staged_file =
            self.stage_file(path, new_file, if self.cause == ChangeCause::Write { 0o666 } else { 0o600 })?;
        if self.cause != ChangeCause::Write {
            staged_file.file.set_permissions(Permissions::from_mode(new_file.mode))?;
        }
        staged_file.persist_new()
    }

    fn stage_file(&self, destination: &Path, content: &FileState, mode: u32) -> Result<StagedFile> {
        let mut staged_file = StagedFile::create(destination, mode)?;
        self.store.read_blob(&content.blob, &mut staged_file.file)?;
        Ok(staged_file)
    }

    /// The change that actually happened, if it differs from the recorded `change`.
    fn find_correction(&self, change: &PathChange) -> Option<PathChange> {
        let mut after = change.after.clone();
        if self.failures.contains_key(&change.path) {
            let is_removed = FileStat::from_path(&change.path).is_ok_and(|stat| stat.is_none());
            after = if is_removed { PathState::Absent } else { change.before.clone() };
            // A partially written file keeps its record, which is needed to restore it.
            let is_intact = is_removed || self.store.read_current_state(&change.path).is_ok_and(|state| state == after);
            return is_intact.then(|| PathChange { after, ..change.clone() });
        }
        // The umask and the file system determine the final mode.
        if let PathState::Directory { mode } | PathState::File(FileState { mode, .. }) = &mut after {
            *mode = FileStat::from_path(&change.path).ok()??.mode;
        }
        (after != change.after).then(|| PathChange { after, ..change.clone() })
    }
}

/// Fails if the file has changed since its content was stored.
fn ensure_unchanged(step: &ChangeStep) -> Result<()> {
    // A step on one name of a hard-linked file changes the times of the others.
    let is_same = |(current_stat, expected_stat): (FileStat, FileStat)| {
        current_stat == expected_stat || (expected_stat.is_hard_linked() && current_stat.inode == expected_stat.inode)
    };
    ensure!(
        FileStat::from_path(&step.change.path)?.zip(step.stat).is_some_and(is_same),
        "it changed just now. Try again"
    );
    Ok(())
}

fn set_mode(path: &Path, mode: u32) -> Result<()> {
    if FileStat::from_path(path)?.is_some_and(|stat| stat.mode != mode) {
        fs::set_permissions(path, Permissions::from_mode(mode))?;
    }
    Ok(())
}
