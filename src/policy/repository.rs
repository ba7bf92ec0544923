//! Locates the git repository of a directory, and its configuration and hooks.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use super::protected::{PUBLIC_NAMES, SECRET_NAMES};
use crate::platform::real_path;
use crate::settings::file::read_text;
use crate::settings::{Paths, Settings};

pub struct GitRepository {
    /// The root of the work tree, which may be an ancestor of the project.
    pub root: PathBuf,
    /// For a linked work tree, its subdirectory of `common_directory`.
    pub git_directory: PathBuf,
    pub common_directory: PathBuf,
}

impl GitRepository {
    /// Finds the repository that contains `directory`, without running git.
    pub fn discover(directory: &Path) -> Option<Self> {
        let (root, git_directory) = directory.ancestors().find_map(|root| {
            let dot_git = root.join(".git");
            let git_directory =
                if dot_git.is_dir() { real_path(&dot_git) } else { read_pointer_file(&dot_git, "gitdir:")? };
            git_directory.join("HEAD").exists().then_some((root.to_owned(), git_directory))
        })?;
        Some(Self {
            common_directory: read_pointer_file(&git_directory.join("commondir"), "")
                .unwrap_or_else(|| git_directory.clone()),
            root,
            git_directory,
        })
    }

    /// The default hooks directory, and the one that `core.hooksPath` names.
    pub fn list_hook_directories(&self, paths: &Paths) -> Vec<PathBuf> {
        let configured_paths = read_config_paths(&self.common_directory.join("config"), "hooksPath", &self.root, paths);
        let directories = configured_paths
            .into_iter()
            .chain([self.common_directory.join("hooks")])
            .map(|directory| real_path(&directory));
        directories.filter(|directory| !directory.starts_with("/dev") && !self.root.starts_with(directory)).collect()
    }

    /// The files that can make git run a program.
    pub fn list_config_paths(&self) -> Vec<PathBuf> {
        let submodules = self.common_directory.join("modules").read_dir().into_iter().flatten().flatten();
        let submodule_paths = submodules.flat_map(|module| ["config", "hooks"].map(|name| module.path().join(name)));
        let worktree_paths = ["config.worktree", "commondir"].map(|name| self.git_directory.join(name));
        submodule_paths.chain(worktree_paths).chain([self.common_directory.join("config")]).collect()
    }
}

/// The user's git attributes, followed by attributes that make git treat secrets as binary files.
pub fn format_masking_attributes(settings: &Settings) -> String {
    let paths = &settings.paths;
    let user_config_directory =
        settings.env.get_path("XDG_CONFIG_HOME").unwrap_or_else(|| paths.home.join(".config")).join("git");
    let project_config =
        GitRepository::discover(&paths.project).map(|repository| repository.common_directory.join("config"));
    let config_files =
        [user_config_directory.join("config"), paths.home.join(".gitconfig")].into_iter().chain(project_config);
    let configured_paths =
        config_files.flat_map(|file| read_config_paths(&file, "attributesFile", &paths.project, paths));
    let user_attributes =
        read_text(&configured_paths.last().unwrap_or_else(|| user_config_directory.join("attributes"))).ok().flatten();
    let to_case_insensitive = |name: &str| -> String {
        let to_character_class =
            |c: char| if c.is_alphabetic() { format!("[{c}{}]", c.to_ascii_uppercase()) } else { c.into() };
        name.chars().map(to_character_class).collect()
    };
    let secret_attributes = SECRET_NAMES.iter().map(|name| format!("\n{} -diff", to_case_insensitive(name)));
    let public_attributes = PUBLIC_NAMES.iter().map(|name| format!("\n{} !diff", to_case_insensitive(name)));
    user_attributes.into_iter().chain(secret_attributes).chain(public_attributes).collect()
}

/// The path of the index of the repository that contains `path`.
pub fn find_git_index(path: &Path) -> Option<PathBuf> {
    Some(GitRepository::discover(path.parent()?)?.git_directory.join("index"))
}

/// The values of `key` in the git configuration `file`, as paths relative to `root`.
fn read_config_paths(file: &Path, key: &str, root: &Path, paths: &Paths) -> Vec<PathBuf> {
    let config_text = read_text(file).ok().flatten().unwrap_or_default();
    let entries = config_text.lines().filter_map(|line| line.split_once('='));
    let values = entries.filter(|(entry_key, _)| entry_key.trim().eq_ignore_ascii_case(key));
    let values = values.map(|(_, value)| value.trim().trim_matches('"'));
    values.map(|value| if value.starts_with('~') { paths.to_absolute(value) } else { root.join(value) }).collect()
}

/// Caches whether an index lists a submodule, since a large index takes a millisecond to read.
#[derive(Default)]
pub struct SubmoduleCache(Mutex<Option<(PathBuf, SystemTime, bool)>>);

impl SubmoduleCache {
    /// A submodule's mode as encoded in an index. A false match only causes a command to be sandboxed.
    const GITLINK_MODE: [u8; 4] = 0o160_000_u32.to_be_bytes();

    /// Whether the index of `repository` may list a submodule.
    pub fn may_have_submodules(&self, repository: &GitRepository) -> bool {
        let index = repository.git_directory.join("index");
        let Ok(modified_time) = index.metadata().and_then(|metadata| metadata.modified()) else { return false };
        let mut cached_entry = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        cached_entry.take_if(|(path, time, _)| *path != index || *time != modified_time);
        let scan_index =
            || std::fs::read(&index).is_ok_and(|bytes| memchr::memmem::find(&bytes, &Self::GITLINK_MODE).is_some());
        cached_entry.get_or_insert_with(|| (index.clone(), modified_time, scan_index())).2
    }
}

fn read_pointer_file(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = read_text(file).ok()??;
    Some(real_path(&file.parent()?.join(text.strip_prefix(prefix)?.trim())))
}
