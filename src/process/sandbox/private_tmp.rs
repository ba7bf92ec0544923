//! A confined program's `/tmp` on Linux: the chat's scratch directory, plus the entries of the host's `/tmp` that the
//! program needs. Each such entry is mounted on a placeholder in the scratch directory.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::layout::{MountAccess, MountLayout};
use crate::platform::{IS_LINUX, real_path};
use crate::process::SandboxPolicy;

pub const TMP_DIRECTORY: &str = "/tmp";

/// The number of running sandboxes that use each placeholder. Removing one would detach the mount in all of them.
static REFERENCE_COUNTS: Mutex<BTreeMap<PathBuf, usize>> = Mutex::new(BTreeMap::new());

fn lock_reference_counts() -> MutexGuard<'static, BTreeMap<PathBuf, usize>> {
    REFERENCE_COUNTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Holds the placeholders of one sandbox, and releases them when dropped.
pub struct PrivateTmp {
    scratch: PathBuf,
    placeholders: Vec<PathBuf>,
}

/// The path in `scratch` that confined programs mean by `path`, if they have created its top-level entry in `/tmp`.
pub fn find_private_tmp_path(scratch: &Path, path: &Path) -> Option<PathBuf> {
    let relative_path = path.strip_prefix(TMP_DIRECTORY).ok().filter(|_| IS_LINUX)?;
    let entry = scratch.join(relative_path.iter().next()?);
    let is_private = !lock_reference_counts().contains_key(&entry) && entry.symlink_metadata().is_ok();
    is_private.then(|| real_path(&scratch.join(relative_path)))
}

/// The path in `scratch` that confined programs would create as `path`, if the host's `/tmp` lacks its top-level entry.
pub fn map_new_tmp_path(scratch: &Path, path: &Path) -> Option<PathBuf> {
    let entry = get_top_level_entry(path).filter(|_| IS_LINUX)?;
    let relative_path = path.strip_prefix(TMP_DIRECTORY).ok()?;
    entry.symlink_metadata().is_err().then(|| real_path(&scratch.join(relative_path)))
}

/// The paths under `/tmp` that appear in `text`.
pub fn find_tmp_paths(text: &str) -> impl Iterator<Item = &Path> {
    let words = text.split(|character: char| character.is_whitespace() || "'\"`‘’:;,=()<>|&".contains(character));
    words.filter(|word| word.starts_with("/tmp/")).map(Path::new)
}

/// Whether `sandbox` replaces `/tmp`. It does not if `/tmp` is itself in a working directory.
pub fn has_private_tmp(sandbox: &SandboxPolicy) -> bool {
    let tmp = Path::new(TMP_DIRECTORY);
    let is_listed =
        sandbox.writable_paths.iter().chain(&sandbox.read_only_paths).any(|directory| tmp.starts_with(directory));
    IS_LINUX && sandbox.is_confined && sandbox.scratch_directory.is_absolute() && !is_listed && !tmp.is_symlink()
}

fn get_top_level_entry(path: &Path) -> Option<PathBuf> {
    let name = path.strip_prefix(TMP_DIRECTORY).ok()?.iter().next().filter(|name| *name != "..")?;
    Some(Path::new(TMP_DIRECTORY).join(name))
}

impl PrivateTmp {
    /// Hides the host's `/tmp` in `layout`, except for the top-level entries that contain a visible path of `layout`
    /// or one of `used_paths`. A private entry takes precedence over the host's for `used_paths`.
    pub fn create(layout: &mut MountLayout, sandbox: &SandboxPolicy, used_paths: &[PathBuf]) -> Self {
        let visible_paths = layout.get_visible_paths();
        let required_entries: BTreeSet<PathBuf> = visible_paths.filter_map(get_top_level_entry).collect();
        let used_paths = used_paths.iter().filter(|path| path.starts_with(TMP_DIRECTORY));
        // A virtualenv's `python` is a link to an installation that may be in another entry.
        let used_paths = used_paths.flat_map(|path| [path.clone(), real_path(&path.join("python"))]);
        let mut entries: BTreeSet<PathBuf> = used_paths.filter_map(|path| get_top_level_entry(&path)).collect();
        entries.extend(required_entries.iter().cloned());

        let mut private_tmp = Self { scratch: sandbox.scratch_directory.clone(), placeholders: Vec::new() };
        for entry in entries {
            if private_tmp.reserve_placeholder(&entry, required_entries.contains(&entry)) && !entry.is_symlink() {
                let access = layout.get_access(&entry);
                layout.add_path(entry, access);
            }
        }
        layout.add_path(TMP_DIRECTORY.into(), MountAccess::Hidden);
        private_tmp
    }

    pub fn get_source(&self) -> &Path {
        &self.scratch
    }

    /// Returns whether the scratch directory now has an entry on which the host's `entry` can appear.
    fn reserve_placeholder(&mut self, entry: &Path, is_required: bool) -> bool {
        let Ok(metadata) = entry.symlink_metadata() else { return false };
        let placeholder = self.scratch.join(entry.file_name().unwrap_or_default());
        let mut reference_counts = lock_reference_counts();
        if !reference_counts.contains_key(&placeholder) {
            if is_required && placeholder.is_symlink() {
                // bubblewrap would follow a link that a command left there.
                let _ = fs::remove_file(&placeholder);
            }
            let creation = match metadata.file_type() {
                // Mounting a link would show its target at a second path, without the mounts that hide its secrets.
                file_type if file_type.is_symlink() => symlink(real_path(entry), &placeholder),
                file_type if file_type.is_dir() => fs::create_dir(&placeholder),
                file_type if file_type.is_file() => File::create_new(&placeholder).map(drop),
                _ => return false,
            };
            if creation.is_err() {
                return is_required;
            }
        }
        *reference_counts.entry(placeholder.clone()).or_default() += 1;
        self.placeholders.push(placeholder);
        true
    }
}

impl Drop for PrivateTmp {
    fn drop(&mut self) {
        let mut reference_counts = lock_reference_counts();
        for placeholder in &self.placeholders {
            let Some(count) = reference_counts.get_mut(placeholder) else { continue };
            *count -= 1;
            if *count == 0 {
                reference_counts.remove(placeholder);
                // A placeholder that was given content through `$TMPDIR` is a private entry now.
                let has_content = placeholder.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
                if fs::remove_dir(placeholder).is_err() && !has_content {
                    let _ = fs::remove_file(placeholder);
                }
            }
        }
    }
}
