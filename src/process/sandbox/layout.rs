//! A sandbox's paths as one ordered list, in which the deepest entry that covers a path decides.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::platform::real_path;
use crate::process::SandboxPolicy;

/// In order of strictness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MountAccess {
    Writable,
    ReadOnly,
    Hidden,
}

pub struct MountLayout {
    default_access: MountAccess,
    paths: BTreeMap<PathBuf, MountAccess>,
}

impl MountLayout {
    /// Resolves the paths of `sandbox`, and drops relative ones.
    pub fn from_sandbox(sandbox: &SandboxPolicy) -> Self {
        let default_access = if sandbox.is_confined { MountAccess::ReadOnly } else { MountAccess::Writable };
        let mut layout = Self { default_access, paths: BTreeMap::new() };
        let lists = [
            (std::slice::from_ref(&sandbox.scratch_directory), MountAccess::Writable),
            (&sandbox.writable_paths, MountAccess::Writable),
            (&sandbox.read_only_paths, MountAccess::ReadOnly),
            (&sandbox.reserved_paths, MountAccess::ReadOnly),
            (&sandbox.hidden_paths, MountAccess::Hidden),
        ];
        for (paths, access) in lists {
            for path in paths.iter().filter(|path| path.is_absolute()).map(|path| real_path(path)) {
                // A `.env` that links to `/dev/null` must not hide that device.
                if path.parent() != Some(Path::new("/dev")) || path.is_dir() {
                    layout.add_path(path, access);
                }
            }
        }
        layout
    }

    /// If `path` is listed already, the stricter access applies.
    pub fn add_path(&mut self, path: PathBuf, access: MountAccess) {
        let current_access = self.paths.entry(path).or_insert(access);
        *current_access = access.max(*current_access);
    }

    pub fn retain(&mut self, predicate: impl Fn(&Path) -> bool) {
        self.paths.retain(|path, _| predicate(path));
    }

    /// The listed paths that are not hidden.
    pub fn get_visible_paths(&self) -> impl Iterator<Item = &Path> {
        self.paths.iter().filter(|(_, access)| **access != MountAccess::Hidden).map(|(path, _)| path.as_path())
    }

    /// The access of the deepest entry that covers `path`.
    pub fn get_access(&self, path: &Path) -> MountAccess {
        path.ancestors().find_map(|directory| self.paths.get(directory).copied()).unwrap_or(self.default_access)
    }

    /// The access that `path` would have if it were not listed itself.
    pub fn get_parent_access(&self, path: &Path) -> MountAccess {
        path.parent().map_or(self.default_access, |parent| self.get_access(parent))
    }

    /// The entries whose access differs from their parent's, each before its descendants.
    pub fn iter_overrides(&self) -> impl Iterator<Item = (&Path, MountAccess)> {
        let entries = self.paths.iter().map(|(path, access)| (path.as_path(), *access));
        entries.filter(|(path, access)| *access != self.get_parent_access(path))
    }

    /// The writable ancestors of protected paths. Renaming one would move the path out of its protection.
    pub fn get_pinned_directories(&self) -> BTreeSet<&Path> {
        let protected_entries = self.iter_overrides().filter(|(_, access)| *access != MountAccess::Writable);
        let ancestors = protected_entries.flat_map(|(path, _)| path.ancestors().skip(1));
        let is_renamable = |directory: &&Path| {
            directory.parent().is_some() && self.get_parent_access(directory) == MountAccess::Writable
        };
        ancestors.filter(is_renamable).filter(|directory| self.get_access(directory) == MountAccess::Writable).collect()
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn create_sample_sandbox() -> SandboxPolicy {
        let paths = |paths: &[&str]| paths.iter().map(PathBuf::from).collect();
        SandboxPolicy {
            is_confined: true,
            writable_paths: paths(&["/w/project", "/w/project/.env"]),
            read_only_paths: paths(&["/w/home/.zshrc", "/w/state/cache"]),
            reserved_paths: paths(&["/w/project/.astro/otto"]),
            hidden_paths: paths(&["/w/state", "/w/state/keys", "/w/project/.env"]),
            scratch_directory: "/w/scratch".into(),
            ..SandboxPolicy::default()
        }
    }

    #[test]
    fn deepest_entry_applies_and_strictest_breaks_ties() {
        let layout = MountLayout::from_sandbox(&create_sample_sandbox());
        let overrides: Vec<_> =
            layout.iter_overrides().map(|(path, access)| (path.to_str().unwrap(), access)).collect();
        assert_eq!(
            overrides,
            [
                ("/w/project", MountAccess::Writable),
                ("/w/project/.astro/otto", MountAccess::ReadOnly),
                ("/w/project/.env", MountAccess::Hidden),
                ("/w/scratch", MountAccess::Writable),
                ("/w/state", MountAccess::Hidden),
                ("/w/state/cache", MountAccess::ReadOnly),
            ]
        );
    }

    #[test]
    fn only_directories_that_could_be_renamed_are_pinned() {
        assert_eq!(
            Vec::from_iter(MountLayout::from_sandbox(&create_sample_sandbox()).get_pinned_directories()),
            [Path::new("/w/project/.astro")]
        );
        let unconfined_layout =
            MountLayout::from_sandbox(&SandboxPolicy { is_confined: false, ..create_sample_sandbox() });
        assert!(
            unconfined_layout.get_pinned_directories().contains(Path::new("/w/home"))
                && !unconfined_layout.get_pinned_directories().contains(Path::new("/"))
        );
    }
}
