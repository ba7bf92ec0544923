//! The files in `.git` that undo restores, and comparing indexes by what they stage.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::packs::BlobWriter;
use super::state::{FileStat, PathChange, PathState};
use super::store::{CommitDurability, VaultStore};

/// The files that determine the checked-out commit and the targets of branches, tags and the stash.
const REFERENCE_PATHS: [&str; 4] = ["HEAD", "packed-refs", "refs", "reftable"];
/// The rest of what a scan covers: the index, the stash's list, and the state of an unfinished merge or rebase.
const OTHER_STATE_PATHS: [&str; 9] = [
    "index",
    "logs/refs",
    "MERGE_HEAD",
    "MERGE_MODE",
    "MERGE_MSG",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-merge",
    "rebase-apply",
];
/// Left as they are unless they were removed. Objects and the reflog keep an undone commit reachable, and
/// remote-tracking references describe a remote that undo does not change.
const RETAINED_PATHS: [&str; 9] = [
    "objects",
    "lfs",
    "logs/HEAD",
    "refs/remotes",
    "logs/refs/remotes",
    "FETCH_HEAD",
    "ORIG_HEAD",
    "COMMIT_EDITMSG",
    "gc.log",
];

/// A path inside a git directory.
pub struct GitPath<'a> {
    /// The `.git` directory.
    pub directory: &'a Path,
    /// The same, or within it the directory of a linked work tree or a submodule.
    pub own_directory: &'a Path,
    /// Relative to `own_directory`.
    relative_path: &'a Path,
}

impl<'a> GitPath<'a> {
    /// Returns `None` unless `path` is under a `.git` directory.
    pub fn from_path(path: &'a Path) -> Option<Self> {
        let directory = path.ancestors().skip(1).filter(|ancestor| ancestor.ends_with(".git")).last()?;
        let mut relative_path = path.strip_prefix(directory).ok()?;
        while relative_path.starts_with("worktrees") || relative_path.starts_with("modules") {
            let mut components = relative_path.components();
            components.nth(1);
            relative_path = components.as_path();
        }
        let own_directory = path.ancestors().nth(relative_path.iter().count())?;
        Some(Self { directory, own_directory, relative_path })
    }

    pub fn is_index(&self) -> bool {
        self.relative_path == Path::new("index")
    }

    pub fn is_reference(&self) -> bool {
        self.starts_with_any(&REFERENCE_PATHS)
    }

    /// Whether undo ignores `change`, in a repository that exists both before and after the undo.
    pub fn is_retained(&self, change: &PathChange) -> bool {
        change.after.exists() && self.starts_with_any(&RETAINED_PATHS)
    }

    /// The user-facing name of the file, such as `branch main`. `None` for git's internal files.
    pub fn get_label(&self) -> Option<String> {
        let path = self.relative_path.to_str()?;
        let format_reference = |prefix, kind| Some(format!("{kind} {}", path.strip_prefix(prefix)?));
        match path {
            "HEAD" | "index" => Some(path.into()),
            "refs/stash" => Some("stash".into()),
            "packed-refs" => Some("references".into()),
            _ => format_reference("refs/heads/", "branch").or_else(|| format_reference("refs/tags/", "tag")),
        }
    }

    fn starts_with_any(&self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.relative_path.starts_with(prefix))
    }
}

/// Whether `path` is the index of a repository, linked work tree or submodule.
pub fn is_git_index(path: &Path) -> bool {
    path.ends_with("index") && GitPath::from_path(path).is_some_and(|git_path| git_path.is_index())
}

/// The paths to scan in `git_directory`, so that a command's references are restored together with its files.
pub fn list_state_paths(git_directory: &Path) -> impl Iterator<Item = PathBuf> {
    REFERENCE_PATHS.into_iter().chain(OTHER_STATE_PATHS).map(|name| git_directory.join(name))
}

/// `HEAD` and the file that holds the current branch, if `changed_paths` moved `HEAD` or that branch.
fn list_checkout_paths(git_path: (&Path, &Path), changed_paths: &HashSet<&Path>) -> Vec<PathBuf> {
    let (directory, own_directory) = git_path;
    let head_path = own_directory.join("HEAD");
    let head = fs::read_to_string(&head_path).unwrap_or_default();
    let reference_directory = if own_directory.join("commondir").exists() { directory } else { own_directory };
    let branch_path = head.strip_prefix("ref: ").map(|branch| reference_directory.join(branch.trim_end()));
    let mut paths: Vec<_> = branch_path.into_iter().chain([head_path]).collect();
    if !paths.iter().any(|path| changed_paths.contains(path.as_path())) {
        return Vec::new();
    }
    if !paths[0].exists() {
        paths.push(reference_directory.join("packed-refs"));
    }
    paths
}

impl VaultStore {
    /// Adds to `change_set_id` a no-op row for each part of the checkout that it did not write. Undo requires those
    /// states too, so that it never moves a branch after a later commit or checkout.
    pub fn record_git_preconditions<'a>(
        self: &Arc<Self>,
        change_set_id: i64,
        changed_paths: impl Iterator<Item = &'a Path>,
    ) {
        let changed_paths: HashSet<_> = changed_paths.filter(|path| GitPath::from_path(path).is_some()).collect();
        let git_paths = changed_paths.iter().filter_map(|path| GitPath::from_path(path));
        let directories: BTreeSet<_> = git_paths.map(|git_path| (git_path.directory, git_path.own_directory)).collect();
        let mut paths: Vec<_> =
            directories.into_iter().flat_map(|pair| list_checkout_paths(pair, &changed_paths)).collect();
        paths.retain(|path| !changed_paths.contains(path.as_path()));
        let record_states = || -> Result<()> {
            let (_store_lock, blob_writer, mut changes) =
                (self.acquire_shared_lock()?, BlobWriter::new(self)?, Vec::new());
            for path in &paths {
                let state = FileStat::from_path(path)?
                    .map_or(Ok(PathState::Absent), |stat| blob_writer.store_path(path, &stat))?;
                changes.push(PathChange { path: path.clone(), before: state.clone(), after: state });
            }
            blob_writer.commit(CommitDurability::Synced, |index| {
                changes.iter().try_for_each(|change| self.insert_change(index, change_set_id, change).map(drop))
            })
        };
        if !paths.is_empty()
            && let Err(error) = record_states()
        {
            tracing::warn!("cannot record the state of the git checkout: {error:#}");
        }
    }

    /// Whether two states of `path` are the same to the user. `git status` rewrites an index only to refresh its times.
    pub fn are_states_equivalent(&self, path: &Path, first_state: &PathState, second_state: &PathState) -> bool {
        first_state == second_state
            || is_git_index(path)
                && self
                    .digest_index_state(path, first_state)
                    .is_some_and(|digest| self.digest_index_state(path, second_state) == Some(digest))
    }

    /// A digest of what the index at `path` stages in `state`, which is stored or is the current one.
    pub fn digest_index_state(&self, path: &Path, state: &PathState) -> Option<blake3::Hash> {
        let (blob, mut content) = (state.get_blob()?, Vec::new());
        if self.read_blob(&blob, &mut content).is_err() {
            content =
                fs::read(path).ok().filter(|content| self.cipher.new_hasher().update(content).finalize() == blob)?;
        }
        [20, 32].into_iter().find_map(|object_id_bytes| digest_index_entries(&content, object_id_bytes))
    }
}

/// Hashes each entry's mode, object id, flags and path. The format is described in `gitformat-index(5)`.
fn digest_index_entries(content: &[u8], object_id_bytes: usize) -> Option<blake3::Hash> {
    const STAT_BYTES: usize = 40;
    const MODE_OFFSET: usize = 24;
    const EXTENDED_FLAG: u16 = 0x4000;
    const NAME_LENGTH_MASK: u16 = 0xFFF;
    let read_u32 = |offset: usize| Some(u32::from_be_bytes(*content.get(offset..)?.first_chunk()?));
    let (version, entry_count) = (read_u32(4)?, read_u32(8)?);
    let (mut remainder, mut hasher) = (content.strip_prefix(b"DIRC")?.get(8..)?, blake3::Hasher::new());
    for _ in 0..entry_count {
        let flags = u16::from_be_bytes(*remainder.get(STAT_BYTES + object_id_bytes..)?.first_chunk()?);
        let mut name_offset = STAT_BYTES + object_id_bytes + if flags & EXTENDED_FLAG == 0 { 2 } else { 4 };
        if version == 4 {
            // A variable-length integer says how much of the previous path to drop.
            name_offset += remainder.get(name_offset..)?.iter().position(|byte| byte & 0x80 == 0)? + 1;
        }
        let name_length = memchr::memchr(0, remainder.get(name_offset..)?)?;
        if version != 4 && usize::from(flags & NAME_LENGTH_MASK) != name_length.min(NAME_LENGTH_MASK.into()) {
            return None;
        }
        let entry_bytes = name_offset + name_length + 1;
        hasher.update(&remainder[MODE_OFFSET..][..4]).update(&remainder[STAT_BYTES..entry_bytes]);
        remainder = remainder.get(if version == 4 { entry_bytes } else { entry_bytes.next_multiple_of(8) }..)?;
    }
    // A split index has most of its entries in another file, which this extension names.
    if remainder.starts_with(b"link") {
        hasher.update(remainder);
    }
    Some(hasher.finalize())
}
