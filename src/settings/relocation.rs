//! A change of paths, which every store that is keyed by path applies to its own data.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Maps stored paths to new ones. A stored format; paths are `OsString`s because they need not be UTF-8.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Relocation {
    /// A store records it in the transaction that applies the relocation, so that a retry is a no-op.
    pub id: i64,
    /// `(old, new)` directory paths. The longest matching `old` applies, so `(path, path)` exempts a subdirectory.
    pub prefixes: Vec<(OsString, OsString)>,
    /// Whether the records of projects that did not move are updated too, where they refer to a moved path.
    pub updates_other_projects: bool,
}

impl Relocation {
    /// Returns the new path, or None if `path` is unaffected.
    pub fn map_path(&self, path: &Path) -> Option<PathBuf> {
        let matches = self.prefixes.iter().filter_map(|(old, new)| Some((path.strip_prefix(old).ok()?, new)));
        let (suffix, new_prefix) = matches.min_by_key(|(suffix, _)| suffix.as_os_str().len())?;
        let new_path: PathBuf = Path::new(new_prefix).components().chain(suffix.components()).collect();
        (new_path != path).then_some(new_path)
    }

    /// Applies `map_path` in place.
    pub fn update_path(&self, path: &mut PathBuf) {
        if let Some(new_path) = self.map_path(path) {
            *path = new_path;
        }
    }

    /// Like `map_path`, for a path that was stored through `to_string_lossy`.
    pub fn map_lossy_path(&self, path: &str) -> Option<String> {
        let to_lossy = |path: &OsString| OsString::from(path.to_string_lossy().into_owned());
        let prefixes = self.prefixes.iter().map(|(old, new)| (to_lossy(old), to_lossy(new))).collect();
        Some(Self { prefixes, ..*self }.map_path(Path::new(path))?.to_string_lossy().into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn longest_prefix_applies_on_component_boundaries() {
        let prefixes = [("/p", "/q"), ("/p/a", "/q/b"), ("/p/a/mount", "/p/a/mount")];
        let prefixes = prefixes.map(|(old, new)| (old.into(), new.into())).into();
        let relocation = Relocation { id: 1, prefixes, updates_other_projects: true };
        let cases = [
            ("/p/a", Some("/q/b")),
            ("/p/a/x.py", Some("/q/b/x.py")),
            ("/p/ab", Some("/q/ab")),
            ("/p/a/mount/x.py", None),
            ("/pp/a", None),
        ];
        for (path, expected) in cases {
            assert_eq!(relocation.map_lossy_path(path).as_deref(), expected, "{path}");
        }
    }
}
