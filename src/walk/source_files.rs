//! Walks a project's source files: includes dotfiles, and skips git-ignored paths, virtualenvs and caches.

use std::path::{Path, PathBuf};
use std::sync::mpsc;

use ignore::{DirEntry, WalkBuilder, WalkState};

use super::skip_lists::{VIRTUALENV_MARKER_NAME, has_generated_name};

/// Calls `create_visitor` once per thread. A visitor gets the entries under `root`, or `root` if it is a file. Symlinks
/// are not followed, and unreadable entries are skipped.
pub fn visit_entries<'a, V>(root: &Path, mut create_visitor: impl FnMut() -> V)
where
    V: FnMut(&DirEntry) -> WalkState + Send + 'a,
{
    let is_directory = |entry: &DirEntry| entry.file_type().is_some_and(|kind| kind.is_dir());
    let is_generated =
        |directory: &Path| has_generated_name(directory) || directory.join(VIRTUALENV_MARKER_NAME).exists();
    let mut builder = WalkBuilder::new(root);
    builder.hidden(false).require_git(false).current_dir(root);
    builder.filter_entry(move |entry| !(is_directory(entry) && is_generated(entry.path())));
    builder.build_parallel().run(|| {
        let mut visit_entry = create_visitor();
        Box::new(move |entry| match entry {
            Ok(entry) if entry.depth() > 0 || !is_directory(&entry) => visit_entry(&entry),
            _ => WalkState::Continue,
        })
    });
}

/// Every file and link under `root`, in order.
pub fn list_files(root: &Path) -> Vec<PathBuf> {
    let (sender, receiver) = mpsc::channel();
    visit_entries(root, || {
        |entry: &DirEntry| {
            if entry.file_type().is_some_and(|kind| !kind.is_dir()) {
                let _ = sender.send(entry.path().to_owned());
            }
            WalkState::Continue
        }
    });
    let mut files: Vec<_> = receiver.try_iter().collect();
    files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    files
}
