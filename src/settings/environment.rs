//! The process's environment variables, as a value that tests can construct.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Clone, Default)]
pub struct Environment(Arc<BTreeMap<OsString, OsString>>);

impl Environment {
    /// A snapshot of the current process's variables.
    #[expect(clippy::disallowed_methods, reason = "`settings` owns the environment")]
    pub fn from_process() -> Self {
        std::env::vars_os().collect()
    }

    /// An empty variable counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(OsStr::new(name))?.to_str().filter(|value| !value.is_empty())
    }

    /// Like `get`, but returns an owned string.
    pub fn get_string(&self, name: &str) -> Option<String> {
        self.get(name).map(str::to_owned)
    }

    /// Like `get`, but the value need not be UTF-8.
    pub fn get_path(&self, name: &str) -> Option<PathBuf> {
        self.0.get(OsStr::new(name)).filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    /// Whether the variable is `1`, `true`, `yes` or `on`, ignoring case.
    pub fn is_enabled(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| {
            ["1", "true", "yes", "on"].iter().any(|true_value| value.eq_ignore_ascii_case(true_value))
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.0.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str()))
    }

    /// The directories on `PATH`, in order.
    pub fn get_search_path(&self) -> Vec<PathBuf> {
        self.get_path("PATH").map(|path| std::env::split_paths(&path).collect()).unwrap_or_default()
    }

    /// Every executable `name` on `PATH`, in order, trusted or not. To run one, use `ProgramBuilder::trusted`.
    pub fn find_executables(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        let directories = self.get_search_path().into_iter().filter(|directory| directory.is_absolute());
        directories.map(move |directory| directory.join(name)).filter(|path| is_executable(path))
    }
}

/// Whether `path` is a file that this user may execute.
pub fn is_executable(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

impl<N: Into<OsString>, V: Into<OsString>> FromIterator<(N, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        Self(Arc::new(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect()))
    }
}

/// Names only, since values hold keys.
impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}
