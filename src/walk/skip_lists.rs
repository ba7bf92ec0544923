//! The directories that each kind of walk skips. The lists differ because a wrong entry has a different cost in each,
//! so a name that is added to one does not belong in the others by default.

use std::ffi::OsStr;
use std::path::Path;

/// Directories that tools can regenerate, and version control directories. Searches and checkpoints skip them, so
/// a name that could hold a user's work, such as `build` or `venv`, must not be listed.
const GENERATED_DIRECTORY_NAMES: [&str; 15] = [
    ".git",
    ".hg",
    ".svn",
    ".jj",
    "__pycache__",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".hypothesis",
    ".tox",
    ".nox",
    ".cache",
    ".terraform",
    "node_modules",
    "site-packages",
];

/// Names that usually hold build output. They only fold the rows of a list of changes, so a wrong match loses nothing.
pub const BUILD_DIRECTORY_NAMES: [&str; 9] =
    ["target", "build", "dist", "htmlcov", "dbt_packages", ".venv", "venv", ".eggs", ".ipynb_checkpoints"];

/// Where libraries are installed. They ship sample keys, so a file in one is not a secret because of its name.
pub const PACKAGE_DIRECTORY_NAMES: [&str; 2] = ["site-packages", "node_modules"];

/// Skipped by the search for files that a sandbox must hide. A secret in one stays readable, so the list is short: it
/// omits `.terraform`, which holds state. Marker files do not count, since a command could create one anywhere.
pub const SECRET_HIDING_SKIPPED_NAMES: &[&str] =
    &["node_modules", "site-packages", "__pycache__", ".mypy_cache", ".cache", ".git"];

/// Skipped by the redactor's search for credential values. That search has a small budget of directories, which these
/// would use up before it reached the user's files.
pub const CREDENTIAL_SEARCH_SKIPPED_NAMES: &[&str] = &[
    ".git",
    ".venv",
    "venv",
    "node_modules",
    "site-packages",
    "__pycache__",
    "logs",
    "target",
    "dbt_packages",
    ".tox",
    ".mypy_cache",
    ".ruff_cache",
    ".pytest_cache",
    ".terraform",
];

/// Caches that Python's tools rebuild by themselves. The write trace does not record changes in them.
const PYTHON_CACHE_NAMES: [&str; 4] = ["__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"];

pub(super) const VIRTUALENV_MARKER_NAME: &str = "pyvenv.cfg";
/// An entry that marks its directory as a virtualenv or a conda environment.
const ENVIRONMENT_MARKER_NAMES: [&str; 2] = [VIRTUALENV_MARKER_NAME, "conda-meta"];
const CACHE_MARKER_NAME: &str = "CACHEDIR.TAG";

/// Whether the last component is one of `GENERATED_DIRECTORY_NAMES`.
pub fn has_generated_name(directory: &Path) -> bool {
    directory
        .file_name()
        .is_some_and(|name| GENERATED_DIRECTORY_NAMES.iter().any(|generated_name| name == *generated_name))
}

/// Whether `directory` has a generated name that denotes a cache, such as `.mypy_cache`.
pub fn is_cache_directory(directory: &Path) -> bool {
    has_generated_name(directory) && directory.file_name().is_some_and(|name| name.to_string_lossy().contains("cache"))
}

/// Whether `relative_path` is or lies in one of `PYTHON_CACHE_NAMES`.
pub fn is_in_python_cache(relative_path: &Path) -> bool {
    relative_path.iter().any(|name| PYTHON_CACHE_NAMES.iter().any(|cache_name| name == *cache_name))
}

/// Whether an entry called `name` marks its directory as generated.
pub fn is_generated_marker(name: &OsStr) -> bool {
    name == CACHE_MARKER_NAME || ENVIRONMENT_MARKER_NAMES.iter().any(|marker| name == *marker)
}

/// Whether `directory` is a virtualenv or a conda environment.
pub fn is_virtualenv(directory: &Path) -> bool {
    ENVIRONMENT_MARKER_NAMES.iter().any(|marker| directory.join(marker).exists())
}
