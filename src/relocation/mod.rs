//! Keeps a project's history with its directory when that is renamed, moved or replaced.
//!
//! Every store is keyed by path. At start-up, the directory at the project's path is compared with the registry.
//! A difference becomes a `Relocation`, which is queued durably and then applied to each store, so that a kill or a
//! store that does not open only delays it.

mod identity;
mod registry;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use self::registry::{ProjectRecord, ProjectRegistry, is_canonical};
use crate::protocol::{ChatNotice, NoticeLevel};
use crate::settings::{Relocation, Settings, file, trust};
use crate::store::{ChatStore, drafts};
use crate::text::format_time;
use crate::vault::Vault;
use crate::{airflow, knowledge};

/// A store that holds project paths. A stored format.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum RelocationTarget {
    Registry,
    Trust,
    Chats,
    Vault,
    Drafts,
    Memory,
    AirflowChoices,
}

impl RelocationTarget {
    const ALL: [Self; 7] =
        [Self::Registry, Self::Trust, Self::Chats, Self::Vault, Self::Drafts, Self::Memory, Self::AirflowChoices];
}

/// A stored format.
#[derive(Serialize, Deserialize)]
struct QueuedRelocation {
    relocation: Relocation,
    /// The old path of each affected project.
    projects: BTreeSet<OsString>,
    /// Each affected record, before and after.
    records: Vec<(ProjectRecord, ProjectRecord)>,
    remaining_targets: Vec<RelocationTarget>,
}

/// Moves the history of the project's directory to its present path, and sets aside the history of any other
/// directory that was at that path. Returns what to tell the user; if there is anything, reload `settings`.
pub fn follow_project(settings: &Arc<Settings>) -> Result<Vec<ChatNotice>> {
    let paths = &settings.paths;
    if !paths.has_project {
        return Ok(Vec::new());
    }
    let registry = ProjectRegistry::open(paths)?;
    let current_record = registry.inspect_project(&paths.project)?;
    if registry.contains(&current_record) && !registry.get_queue_path().exists() {
        return Ok(Vec::new());
    }
    let _lock = registry.lock_exclusive()?;
    let mut relocator = ProjectRelocator::load_queue(settings, &registry)?;
    let mut notices = Vec::new();
    let mut is_registered = false;
    for record in registry.find_by_path(current_record.path()) {
        if record.identity.is_replaced_by(&current_record.identity) && record.registry == current_record.registry {
            notices.push(relocator.detach_history(&record)?);
            continue;
        }
        is_registered = true;
        if record.identity.inode != current_record.identity.inode {
            registry.remove(&record)?;
        }
    }
    // A bind mount or a snapshot has the identity of a directory that is still at its own path.
    let has_moved_here = |record: &ProjectRecord| {
        record.identity.is_same_directory(&current_record.identity) && !record.is_at_recorded_path()
    };
    if !is_registered
        && let Some(record) = registry.find_by_inode(current_record.identity.inode).into_iter().find(has_moved_here)
    {
        relocator.enqueue_relocation(record.list_moved_directories(&current_record), true)?;
        let text =
            format!("This project was at {}. Its chats and file versions moved with it.", record.path().display());
        notices.push(ChatNotice { level: NoticeLevel::Warning, text });
    }
    registry.insert(&current_record)?;
    if let Some(error) = relocator.failure {
        let text = format!(
            "Part of a project's history is still under its old path, and Otto retries at each start: {error:#}"
        );
        notices.push(ChatNotice { level: NoticeLevel::Warning, text });
    }
    Ok(notices)
}

/// Lists the project paths that have chats or file versions, and at which there is no directory.
pub fn list_orphaned_projects(settings: &Arc<Settings>) -> Result<BTreeSet<PathBuf>> {
    let mut projects = BTreeSet::from_iter(ChatStore::open(settings)?.list_projects()?);
    projects.extend(Vault::new(settings.clone()).list_projects()?);
    projects.retain(|project| !project.as_os_str().is_empty() && !is_canonical(project));
    Ok(projects)
}

/// Adds the history under `old_path` to this project's, for a move that changed the directory's identity.
pub fn adopt_history(settings: &Arc<Settings>, old_path: &Path) -> Result<()> {
    let paths = &settings.paths;
    ensure!(paths.has_project, "{} is not a project. Change to the project's directory", paths.project.display());
    let registry = ProjectRegistry::open(paths)?;
    let _lock = registry.lock_exclusive()?;
    let old_records = registry.find_by_path(old_path);
    let is_orphaned = old_records.iter().any(|record| !record.is_at_recorded_path())
        || list_orphaned_projects(settings)?.contains(old_path);
    ensure!(
        is_orphaned,
        "{} {}. `otto files adopt` lists the paths that can be adopted",
        old_path.display(),
        if is_canonical(old_path) { "still exists, and keeps its history" } else { "has no history" }
    );
    let mut relocator = ProjectRelocator::load_queue(settings, &registry)?;
    for record in &old_records {
        registry.remove(record)?;
    }
    relocator.enqueue_relocation(vec![(old_path.into(), paths.project.clone().into())], true)?;
    relocator.failure.map_or(Ok(()), Err).context("part of the history has not moved yet; Otto retries at each start")
}

/// Requires the registry's lock.
struct ProjectRelocator<'a> {
    settings: &'a Arc<Settings>,
    registry: &'a ProjectRegistry,
    queue: Vec<QueuedRelocation>,
    /// The first error of the last pass over the queue.
    failure: Option<anyhow::Error>,
}

impl<'a> ProjectRelocator<'a> {
    /// Also applies what an earlier process left in the queue.
    fn load_queue(settings: &'a Arc<Settings>, registry: &'a ProjectRegistry) -> Result<Self> {
        let queue = file::read_json(&registry.get_queue_path())?.unwrap_or_default();
        let mut relocator = Self { settings, registry, queue, failure: None };
        relocator.drain_queue()?;
        Ok(relocator)
    }

    /// Moves the history of a directory that is no longer at its path to an unused path. It moves on from there if
    /// the directory is opened again.
    fn detach_history(&mut self, record: &ProjectRecord) -> Result<ChatNotice> {
        let time = format_time(self.settings.clock.now());
        let mut detached_path = OsString::from(record.path());
        detached_path.push(format!(" (replaced {time})"));
        while !self.registry.find_by_path(Path::new(&detached_path)).is_empty() {
            detached_path.push("+");
        }
        self.enqueue_relocation(vec![(record.path().into(), detached_path)], false)?;
        let text = format!(
            "Another directory was at {} before, and its chats and file versions stay with it. If this is the same \
             project, `otto files adopt` brings them here.",
            record.path().display()
        );
        Ok(ChatNotice { level: NoticeLevel::Warning, text })
    }

    fn enqueue_relocation(&mut self, prefixes: Vec<(OsString, OsString)>, updates_other_projects: bool) -> Result<()> {
        let old_path = prefixes[0].0.clone();
        let mut relocation = Relocation { id: fastrand::i64(..), prefixes, updates_other_projects };
        let all_records = self.registry.list_records();
        // Another project under a moved directory is exempt if it is still there, or if its new path is taken.
        for record in all_records.iter().filter(|record| record.path() != old_path) {
            if let Some(new_path) = relocation.map_path(record.path())
                && (record.is_at_recorded_path() || all_records.iter().any(|other| other.path() == new_path))
            {
                relocation.prefixes.push((record.path().into(), record.path().into()));
            }
        }
        let records: Vec<_> =
            all_records.into_iter().filter_map(|old| old.relocate(&relocation).map(|new| (old, new))).collect();
        let projects = records.iter().map(|(old, _)| old.path().into()).chain([old_path]).collect();
        self.queue.push(QueuedRelocation {
            relocation,
            projects,
            records,
            remaining_targets: RelocationTarget::ALL.into(),
        });
        self.save_queue()?;
        self.drain_queue()
    }

    /// Each target gets the relocations in order, so one that fails is skipped for the rest of the queue.
    fn drain_queue(&mut self) -> Result<()> {
        self.failure = None;
        let mut failed_targets = Vec::new();
        for index in 0..self.queue.len() {
            for target in self.queue[index].remaining_targets.clone() {
                if failed_targets.contains(&target) {
                    continue;
                }
                match self.apply_relocation(&self.queue[index], target) {
                    Ok(()) => {
                        self.queue[index].remaining_targets.retain(|remaining_target| *remaining_target != target)
                    }
                    Err(error) => {
                        failed_targets.push(target);
                        self.failure.get_or_insert(error);
                    }
                }
            }
            self.save_queue()?;
        }
        self.queue.retain(|queued_relocation| !queued_relocation.remaining_targets.is_empty());
        self.save_queue()
    }

    fn save_queue(&self) -> Result<()> {
        let path = self.registry.get_queue_path();
        match self.queue.is_empty() {
            true => file::remove_if_exists(&path),
            false => file::write_private(&path, &serde_json::to_vec(&self.queue)?),
        }
    }

    fn apply_relocation(&self, queued_relocation: &QueuedRelocation, target: RelocationTarget) -> Result<()> {
        let (settings, paths, relocation) = (self.settings, &self.settings.paths, &queued_relocation.relocation);
        let mut projects =
            queued_relocation.projects.iter().map(Path::new).filter_map(|old| Some((old, relocation.map_path(old)?)));
        match target {
            RelocationTarget::Registry => queued_relocation.records.iter().try_for_each(|(old, new)| {
                self.registry.insert(new)?;
                self.registry.remove(old)
            }),
            // Accepted rules and server commands can hold relative paths, which name other files after a move.
            RelocationTarget::Trust => projects.try_for_each(|(old, _)| trust::revoke_trust(paths, old)),
            RelocationTarget::Chats => ChatStore::open(settings)?.apply_relocation(relocation),
            RelocationTarget::Vault => Vault::new(settings.clone()).apply_relocation(relocation),
            RelocationTarget::Drafts => {
                projects.try_for_each(|(old, _)| drafts::relocate_drafts(paths, old, relocation))
            }
            RelocationTarget::Memory => {
                projects.try_for_each(|(old, new)| knowledge::move_project_memory(paths, old, &new))
            }
            RelocationTarget::AirflowChoices => airflow::relocate_selections(settings, relocation),
        }
    }
}
