//! Protected paths: locked paths, secrets, and the settings of Otto and git.

use std::cell::RefCell;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use super::repository::GitRepository;
use crate::platform::real_path;
use crate::secrets;
pub use crate::secrets::{PUBLIC_NAMES, has_secret_name};
use crate::settings::{Paths, Settings};

/// Patterns for the names of secret files and of their backup copies.
pub static SECRET_NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let suffixes = [""].into_iter().chain(secrets::BACKUP_SUFFIXES);
    suffixes.flat_map(|suffix| secrets::SECRET_NAMES.iter().map(move |name| format!("{name}{suffix}"))).collect()
});

fn read_section(name: &str) -> impl Iterator<Item = &'static str> {
    let mut sections = include_str!("protected.txt").split("\n[");
    sections.find_map(|text| text.strip_prefix(name)?.strip_prefix(']')).unwrap_or_default().split_whitespace()
}

/// Whether a resolved path holds a secret. Cheap enough to call for every file of a walk.
pub fn is_secret(settings: &Settings, path: &Path) -> bool {
    thread_local!(static LAST: RefCell<Option<ProtectedPaths>> = const { RefCell::new(None) });
    LAST.with_borrow_mut(|cached_paths| {
        cached_paths.take_if(|cached_paths| !cached_paths.is_for(&settings.paths));
        cached_paths.get_or_insert_with(|| ProtectedPaths::new(&settings.paths)).is_secret(path)
    })
}

/// The protected paths for one user and project. Each list is resolved on first use, since start-up files are often
/// links.
pub struct ProtectedPaths {
    paths: Paths,
    locked_paths: OnceLock<Vec<PathBuf>>,
    settings_paths: OnceLock<Vec<PathBuf>>,
    secret_paths: OnceLock<Vec<PathBuf>>,
}

impl ProtectedPaths {
    pub fn new(paths: &Paths) -> Self {
        let create_cell = OnceLock::new;
        Self {
            paths: paths.clone(),
            locked_paths: create_cell(),
            settings_paths: create_cell(),
            secret_paths: create_cell(),
        }
    }

    fn is_for(&self, paths: &Paths) -> bool {
        let is_same =
            |get_field: fn(&Paths) -> &PathBuf| get_field(&self.paths).as_os_str() == get_field(paths).as_os_str();
        is_same(|paths| &paths.home) && is_same(|paths| &paths.project) && is_same(|paths| &paths.data)
    }

    fn resolve_section(&self, name: &'static str) -> impl Iterator<Item = PathBuf> {
        read_section(name).filter(|entry| entry.contains('/')).map(|entry| self.paths.resolve_path(entry))
    }

    /// The locked paths with a fixed location, including the project's git hooks.
    pub fn get_locked_paths(&self) -> &[PathBuf] {
        self.locked_paths.get_or_init(|| {
            let otto_paths = [&self.paths.data, &self.paths.keys, &self.paths.cache].map(PathBuf::clone);
            let hooks = GitRepository::discover(&self.paths.project)
                .map(|repository| repository.list_hook_directories(&self.paths));
            self.resolve_section("locked").chain(otto_paths).chain(hooks.unwrap_or_default()).collect()
        })
    }

    /// Otto's settings and the user's git configuration.
    pub fn get_settings_paths(&self) -> &[PathBuf] {
        self.settings_paths.get_or_init(|| {
            let directories = [&self.paths.user_config, &self.paths.project_config];
            let names = ["", "permissions.json", "permissions.local.json", "settings.json", "mcp.json"];
            let otto_paths =
                directories.into_iter().flat_map(|directory| names.map(|name| real_path(&directory.join(name))));
            let mut settings_paths: Vec<PathBuf> = otto_paths.chain(self.resolve_section("settings")).collect();
            settings_paths.sort();
            settings_paths.dedup_by(|descendant, ancestor| descendant.starts_with(ancestor));
            settings_paths
        })
    }

    /// The secrets with a fixed location.
    pub fn get_secret_paths(&self) -> &[PathBuf] {
        self.secret_paths.get_or_init(|| {
            let otto_paths = [self.paths.keys.clone(), real_path(&self.paths.astro_home.join("config.yaml"))];
            // Some people call their virtualenv `.env`.
            let is_virtualenv = |path: &PathBuf| path.ends_with(".env") && path.is_dir();
            let listed_paths = secrets::list_secret_paths().map(|entry| self.paths.resolve_path(entry));
            listed_paths.filter(|path| !is_virtualenv(path)).chain(otto_paths).chain(self.find_link_targets()).collect()
        })
    }

    /// The targets of the links in the project directory that have a secret's name, such as `.env.local`.
    fn find_link_targets(&self) -> impl Iterator<Item = PathBuf> {
        let entries = self.paths.project.read_dir().into_iter().flatten().flatten();
        let links = entries.filter(|entry| entry.file_type().is_ok_and(|file_type| file_type.is_symlink()));
        let targets = links.filter(|link| has_secret_name(&link.path())).map(|link| real_path(&link.path()));
        targets.filter(|target| target.is_file())
    }

    /// Whether no mode, rule or approval may allow a change to `path`.
    pub fn is_locked(&self, path: &Path) -> bool {
        strip_git_directory(path).is_some_and(is_hook)
            || self.get_locked_paths().iter().any(|locked_path| is_under(path, locked_path))
    }

    /// The name of the protected area that contains `path`, if changing it requires approval in every mode.
    pub fn find_protected_area(&self, path: &Path) -> Option<&'static str> {
        let is_settings_directory = |directory: &Path| directory.ends_with(".astro/otto");
        if strip_git_directory(path).is_some() {
            Some("git's own directory")
        } else if path.ancestors().any(is_settings_directory)
            || self.get_settings_paths().iter().any(|settings_path| is_under(path, settings_path))
        {
            Some("the settings of Otto or git")
        } else {
            None
        }
    }

    /// Whether the resolved `path` is a secret by location or by name.
    pub fn is_secret(&self, path: &Path) -> bool {
        // Stored chats quote the secrets that were shared in them.
        let is_stored_state = is_under(path, &self.paths.data) && !is_under(path, &self.paths.cache);
        is_stored_state || self.get_secret_paths().iter().any(|secret| is_under(path, secret)) || has_secret_name(path)
    }
}

/// Whether the file name `pattern`, which `matches` applies, could match a secret or `.git`.
pub fn may_name_protected(pattern: &str, matches: impl Fn(&str) -> bool) -> bool {
    let mut samples = secrets::SECRET_NAMES.iter().chain(&[".git", "credentials", "profiles.yml"]);
    has_secret_name(Path::new(pattern)) || samples.any(|name| matches(&name.replace('*', "x")))
}

/// Whether `path` is `directory` or a descendant of it. The comparison ignores case, as macOS does.
pub fn is_under(path: &Path, directory: &Path) -> bool {
    let (path, directory) = (path.as_os_str().as_bytes(), directory.as_os_str().as_bytes());
    path.split_at_checked(directory.len()).is_some_and(|(prefix, rest)| {
        (rest.first().is_none_or(|next_byte| *next_byte == b'/') || directory == b"/")
            && prefix.eq_ignore_ascii_case(directory)
    })
}

/// The part of `path` below a `.git` directory.
fn strip_git_directory(path: &Path) -> Option<&Path> {
    let git_directory = path
        .ancestors()
        .find(|directory| directory.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git")))?;
    path.strip_prefix(git_directory).ok()
}

/// A submodule keeps its hooks under `modules`.
fn is_hook(relative_path: &Path) -> bool {
    let is_hooks_name = |name: &std::ffi::OsStr| name.eq_ignore_ascii_case("hooks");
    relative_path.iter().next().is_some_and(is_hooks_name)
        || relative_path.starts_with("modules") && relative_path.iter().any(is_hooks_name)
}
