//! Finds the protected paths that a recursive operation on a directory would affect.

use std::path::{Path, PathBuf};

use super::operation::{FileOperand, PathExtent};
use super::protected::{ProtectedPaths, has_secret_name, is_under};
use crate::walk::{PACKAGE_DIRECTORY_NAMES, TreeTooLarge, walk_tree};

/// The descendants of `file` that need a separate decision: protected paths, and those for which `is_restricted` is
/// true.
pub fn find_protected_descendants(
    file: &FileOperand,
    protected_paths: &ProtectedPaths,
    is_restricted: impl Fn(&Path) -> bool,
) -> Result<Vec<PathBuf>, TreeTooLarge> {
    let source = match &file.extent {
        PathExtent::Single => return Ok(Vec::new()),
        PathExtent::Tree => &file.path,
        PathExtent::CopyOf(source) => source,
    };
    if !source.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
        return Ok(Vec::new());
    }
    let guarded_paths = file
        .access
        .is_mutation()
        .then(|| protected_paths.get_locked_paths().iter().chain(protected_paths.get_settings_paths()));
    // Removing a whole repository installs no hook, so it needs approval instead of being denied.
    let is_removed_hook = |path: &Path| file.extent == PathExtent::Tree && path.ends_with(".git/hooks");
    let known_paths =
        protected_paths.get_secret_paths().iter().chain(guarded_paths.into_iter().flatten()).filter(|path| {
            let exists = |relative_path: &Path| source.join(relative_path).symlink_metadata().is_ok();
            is_under(path, &file.path) && path.strip_prefix(&file.path).is_ok_and(exists) && !is_removed_hook(path)
        });
    let mut descendants: Vec<PathBuf> = known_paths.cloned().collect();
    if descendants.iter().any(|path| protected_paths.is_locked(path)) {
        return Ok(descendants);
    }
    let walk_result = walk_tree(source, |entry| {
        let target = file.path.join(entry.strip_prefix(source).unwrap_or(entry));
        let name = entry.file_name().unwrap_or_default();
        let is_excluded =
            name == ".git" || PACKAGE_DIRECTORY_NAMES.iter().any(|package_directory| name == *package_directory);
        let is_protected =
            name == ".git" || target.ends_with(".astro/otto") || has_secret_name(entry) || is_restricted(&target);
        descendants.extend(is_protected.then_some(target));
        !is_excluded && !is_protected
    });
    // One such path determines the decision, so an incomplete walk does not matter.
    let is_decided = descendants.iter().any(|path| protected_paths.is_secret(path) || protected_paths.is_locked(path));
    if is_decided { Ok(descendants) } else { walk_result.map(|()| descendants) }
}
