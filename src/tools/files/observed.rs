//! The version of each file that the model last read or wrote, so that `write` can detect a later change.
//!
//! Checksums are stored with tool results, so they survive compaction and resume and follow a rewind.

use std::collections::HashMap;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::{TargetPath, run_blocking};
use crate::protocol::{FileVersion, TranscriptEntry};
use crate::tools::ToolContext;

/// A larger file is identified by its size and modification time, so that reading one page stays cheap.
const MAX_HASHED_BYTES: u64 = 8 << 20;
/// The content of a version is cached only to describe a later change.
const MAX_CACHED_FILE_BYTES: usize = 1 << 20;
const MAX_CACHED_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct ObservedFiles(Mutex<ObservedState>);

#[derive(Default)]
struct ObservedState {
    observations: HashMap<PathBuf, FileObservation>,
    contents_by_checksum: HashMap<String, Arc<[u8]>>,
    cached_bytes: usize,
}

struct FileObservation {
    checksum: String,
    /// Whether the model has been told that the file changed.
    is_conflict_reported: bool,
}

/// A file differs from the version that the model observed.
pub struct WriteConflict {
    /// The observed version's bytes, if they are still cached.
    pub observed_content: Option<Arc<[u8]>>,
}

impl ObservedFiles {
    /// The current version of `target`, or `None` if it does not exist.
    pub fn load_version(&self, target: &TargetPath) -> Result<Option<FileVersion>> {
        if !target.path.exists() {
            return Ok(None);
        }
        let file = target.open_file()?;
        let metadata = file.metadata()?;
        if metadata.len() > MAX_HASHED_BYTES {
            let checksum = format!("{}@{}.{}", metadata.len(), metadata.mtime(), metadata.mtime_nsec());
            return Ok(Some(FileVersion { path: target.path.to_string_lossy().into_owned(), checksum }));
        }
        let mut content = Vec::with_capacity(metadata.len() as usize);
        file.take(MAX_HASHED_BYTES).read_to_end(&mut content)?;
        Ok(Some(self.create_version(&target.path, &content)))
    }

    /// The version of `target` that has just been written with `content`.
    pub fn get_written_version(&self, target: &TargetPath, content: &[u8]) -> Option<FileVersion> {
        if content.len() as u64 > MAX_HASHED_BYTES {
            return self.load_version(target).ok().flatten();
        }
        Some(self.create_version(&target.path, content))
    }

    fn create_version(&self, path: &Path, content: &[u8]) -> FileVersion {
        let checksum = compute_checksum(content);
        self.lock_state().cache_content(&checksum, content);
        FileVersion { path: path.to_string_lossy().into_owned(), checksum }
    }

    /// `None` if the model has observed `current_version`, or no version of that file.
    pub fn find_conflict(&self, current_version: &FileVersion) -> Option<WriteConflict> {
        let state = self.lock_state();
        let observation = state.observations.get(Path::new(&current_version.path))?;
        (observation.checksum != current_version.checksum)
            .then(|| WriteConflict { observed_content: state.contents_by_checksum.get(&observation.checksum).cloned() })
    }

    /// Records that the model has been told that the file of `version` changed.
    pub fn mark_conflict_reported(&self, version: &FileVersion) {
        if let Some(observation) = self.lock_state().observations.get_mut(Path::new(&version.path)) {
            observation.is_conflict_reported = true;
        }
    }

    /// Whether `current_version` has a change that the model has not been told of.
    pub fn has_unreported_conflict(&self, current_version: &FileVersion) -> bool {
        let state = self.lock_state();
        let observation = state.observations.get(Path::new(&current_version.path));
        observation.is_some_and(|recorded_observation| {
            recorded_observation.checksum != current_version.checksum && !recorded_observation.is_conflict_reported
        })
    }

    /// The observed files at or below `paths`.
    fn list_files_under(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        let state = self.lock_state();
        state.observations.keys().filter(|file| paths.iter().any(|path| file.starts_with(path))).cloned().collect()
    }

    /// Records the versions in an entry of the main transcript.
    pub fn record_entry(&self, entry: &TranscriptEntry) {
        let TranscriptEntry::ToolResult(result) = entry else { return };
        for FileVersion { path, checksum } in &result.file_versions {
            let observation = FileObservation { checksum: checksum.clone(), is_conflict_reported: false };
            self.lock_state().observations.insert(path.into(), observation);
        }
    }

    /// Replaces the observations with those of a resumed or rewound transcript.
    pub fn load_transcript(&self, entries: &[Arc<TranscriptEntry>]) {
        self.lock_state().observations.clear();
        for entry in entries {
            self.record_entry(entry);
        }
        self.cache_transcript_contents(entries);
    }

    /// Recovers the content of an observed version from a result that showed the whole file unchanged.
    fn cache_transcript_contents(&self, entries: &[Arc<TranscriptEntry>]) {
        let state = &mut *self.lock_state();
        for entry in entries {
            if let TranscriptEntry::ToolResult(result) = &**entry
                && let [FileVersion { path, checksum }] = &result.file_versions[..]
                && state.observations.get(Path::new(path)).is_some_and(|observation| observation.checksum == *checksum)
                && compute_checksum(result.content.as_bytes()) == *checksum
            {
                state.cache_content(checksum, result.content.as_bytes());
            }
        }
    }

    fn lock_state(&self) -> MutexGuard<'_, ObservedState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ObservedState {
    fn cache_content(&mut self, checksum: &str, content: &[u8]) {
        if content.len() > MAX_CACHED_FILE_BYTES || self.contents_by_checksum.contains_key(checksum) {
            return;
        }
        if self.cached_bytes + content.len() > MAX_CACHED_BYTES {
            let mut kept_bytes = 0;
            self.contents_by_checksum.retain(|checksum, content| {
                let is_observed = self.observations.values().any(|observation| observation.checksum == *checksum);
                let is_kept = is_observed && kept_bytes + content.len() <= MAX_CACHED_BYTES / 2;
                kept_bytes += if is_kept { content.len() } else { 0 };
                is_kept
            });
            self.cached_bytes = kept_bytes;
        }
        self.cached_bytes += content.len();
        self.contents_by_checksum.insert(checksum.to_owned(), content.into());
    }
}

/// The observed files at or below `paths` that have not changed since.
pub async fn list_current_files(context: &ToolContext, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let observed_files = &context.workspace.observed_files;
    let mut versions = load_versions(context, observed_files.list_files_under(paths)).await?;
    versions.retain(|version| observed_files.find_conflict(version).is_none());
    Ok(versions.into_iter().map(|version| version.path.into()).collect())
}

/// The current versions of those of `paths` that are readable files.
pub async fn load_versions(context: &ToolContext, paths: Vec<PathBuf>) -> Result<Vec<FileVersion>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    run_blocking(&context.to_read_only(), |context| {
        let load_version =
            |path| context.observed_files().load_version(&TargetPath::from_resolved(&context, path)).ok()?;
        Ok(paths.into_iter().filter_map(load_version).collect())
    })
    .await
}

fn compute_checksum(content: &[u8]) -> String {
    blake3::hash(content).to_hex()[..32].to_owned()
}
