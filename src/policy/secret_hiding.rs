//! Finds the secrets that a sandbox must hide, just before its program starts.

use std::fs::FileType;
use std::path::{Path, PathBuf};

use super::dbt::{PROFILES_FILE_NAME, redact_profiles_file};
use super::is_secret;
use super::repository::GitRepository;
use crate::platform::{IS_MACOS, real_path};
use crate::process::{SandboxPolicy, TreeSearchScope, search_tree};
use crate::secrets::{KnownValues, Syntax};
use crate::settings::Settings;
use crate::settings::file::{read_text, write_private};
use crate::walk::SECRET_HIDING_SKIPPED_NAMES;

/// Each hidden file is a mount, and mounting slows with their number. A directory with more is hidden whole.
const MAX_HIDDEN_FILES_PER_DIRECTORY: usize = 100;
/// Deep enough for `~/projects/other/.env`.
const MAX_HOME_DEPTH: usize = 2;
const MAX_HOME_DIRECTORY_COUNT: usize = 1_000;
const MAX_REPOSITORY_DIRECTORY_COUNT: usize = 5_000;
/// Listing one of these makes macOS ask the user for access.
const MACOS_PRIVATE_DIRECTORIES: [&str; 8] =
    ["Library", "Desktop", "Documents", "Downloads", "Pictures", "Movies", "Music", ".Trash"];

/// Relative to home. Typed commands hold passwords in no recognizable format, and no tool needs them.
const HISTORY_FILES: &str = ".bash_history .zsh_history .zhistory .history .sh_history .python_history .psql_history \
    .mysql_history .sqlite_history .duckdb_history .node_repl_history .rediscli_history .viminfo \
    .local/share/fish/fish_history .local/share/atuin .ipython/profile_default/history.sqlite";
/// Relative to home. Login shells read these, so they are replaced only if they hold a credential.
const STARTUP_FILES: &str = ".bashrc .bash_profile .bash_login .bash_aliases .profile .zshrc .zshenv .zprofile .zlogin \
    .kshrc .cshrc .tcshrc .config/fish/config.fish .pam_environment";

/// Hides from a confined program the secrets in and around `working_directories`, except those that the user
/// attached. Returns each `.git` in `working_directories`. It blocks.
pub fn hide_secrets(sandbox: &mut SandboxPolicy, settings: &Settings, working_directories: &[PathBuf]) -> Vec<PathBuf> {
    let mut repositories = Vec::new();
    if !sandbox.is_confined {
        return repositories;
    }
    for scope in get_search_scopes(settings, working_directories) {
        let is_working_directory = working_directories.contains(&scope.root);
        let filter = |path: &Path, file_type: FileType| {
            let is_relevant_link = || {
                let target = real_path(path);
                is_secret(settings, &target) || is_working_directory && is_in_other_tmp_entry(&target, &scope.root)
            };
            // Whether a PEM file holds a key can change with no change to its directory.
            let is_pem =
                !file_type.is_dir() && path.extension().is_some_and(|suffix| suffix.eq_ignore_ascii_case("pem"));
            is_pem
                || is_working_directory && path.ends_with(".git")
                || is_secret(settings, path)
                || file_type.is_symlink() && is_relevant_link()
        };
        let result = search_tree(&scope, &filter);
        let mut secrets = if is_working_directory { result.unreadable_directories } else { Vec::new() };
        for path in result.matches {
            let target = if path.is_symlink() { real_path(&path) } else { path.clone() };
            if path.ends_with(".git") {
                repositories.push(path);
            } else if is_secret(settings, &path) || target != path && is_secret(settings, &target) {
                secrets.extend((!sandbox.disclosed_paths.contains(&target)).then_some(path));
            } else if target != path {
                sandbox.referenced_paths.push(target);
            }
        }
        sandbox.hidden_paths.extend(collapse_large_directories(secrets, &scope.root));
    }
    let home = &settings.paths.home;
    sandbox
        .hidden_paths
        .extend(HISTORY_FILES.split_whitespace().map(|name| home.join(name)).filter(|path| path.exists()));
    let profiles_file = sandbox.dbt_profiles_file.clone();
    sandbox
        .hidden_paths
        .extend(profiles_file.filter(|path| is_secret(settings, path) && !sandbox.disclosed_paths.contains(path)));
    sandbox.hidden_paths.sort();
    sandbox.hidden_paths.dedup();
    add_substitutes(sandbox, settings);
    repositories
}

fn is_in_other_tmp_entry(path: &Path, working_directory: &Path) -> bool {
    path.starts_with("/tmp") && !path.starts_with(working_directory)
}

/// The working directories in full. Their repositories, their parents and the home directory within limits.
fn get_search_scopes(settings: &Settings, working_directories: &[PathBuf]) -> Vec<TreeSearchScope> {
    let home = &settings.paths.home;
    let create_scope = |root: &Path, max_depth, max_directory_count: Option<usize>| {
        let mut excluded_directories = Vec::new();
        if max_directory_count.is_some() {
            let private_directories = MACOS_PRIVATE_DIRECTORIES.iter().filter(|_| IS_MACOS);
            excluded_directories.extend(private_directories.map(|name| home.join(name)));
            excluded_directories.extend_from_slice(working_directories);
        }
        TreeSearchScope {
            root: root.to_owned(),
            max_depth,
            max_directory_count,
            excluded_directories,
            excluded_names: SECRET_HIDING_SKIPPED_NAMES,
            filter_key: "secrets".into(),
        }
    };
    let mut scopes = vec![create_scope(home, MAX_HOME_DEPTH, Some(MAX_HOME_DIRECTORY_COUNT))];
    for directory in working_directories {
        let repository_root = GitRepository::discover(directory).map(|repository| repository.root);
        let repository_root = repository_root.filter(|root| !home.starts_with(root));
        scopes.extend(
            repository_root.iter().map(|root| create_scope(root, usize::MAX, Some(MAX_REPOSITORY_DIRECTORY_COUNT))),
        );
        // Libraries such as python-dotenv search each parent directory.
        let is_searched = |parent: &&Path| repository_root.iter().chain([home]).any(|root| parent.starts_with(root));
        let parents = directory.ancestors().skip(1).take_while(is_searched).filter(|parent| parent != home);
        scopes.extend(parents.map(|parent| create_scope(parent, 0, Some(1))));
    }
    let configured_directories =
        ["AIRFLOW_HOME", "DBT_PROFILES_DIR"].iter().filter_map(|name| settings.env.get_path(name));
    scopes.extend(configured_directories.map(|path| create_scope(&settings.paths.resolve_path(path), 0, Some(1))));
    scopes.retain(|scope| !working_directories.iter().any(|directory| scope.root.starts_with(directory)));
    scopes.extend(working_directories.iter().map(|directory| create_scope(directory, usize::MAX, None)));
    scopes
}

fn collapse_large_directories(mut secrets: Vec<PathBuf>, root: &Path) -> Vec<PathBuf> {
    secrets.sort_by(|left, right| left.parent().cmp(&right.parent()));
    let mut paths = Vec::new();
    for siblings in secrets.chunk_by(|left, right| left.parent() == right.parent()) {
        match siblings[0].parent().filter(|parent| siblings.len() > MAX_HIDDEN_FILES_PER_DIRECTORY && *parent != root) {
            Some(parent) => paths.push(parent.to_owned()),
            None => paths.extend_from_slice(siblings),
        }
    }
    paths
}

/// Replaces hidden dbt profiles, and start-up files that hold credentials, with redacted copies.
fn add_substitutes(sandbox: &mut SandboxPolicy, settings: &Settings) {
    let home = &settings.paths.home;
    // The default file may be a link to a file of another name.
    let default_profiles_file = real_path(&home.join(".dbt").join(PROFILES_FILE_NAME));
    let profiles_files = sandbox
        .hidden_paths
        .iter()
        .filter(|path| path.ends_with(PROFILES_FILE_NAME) || **path == default_profiles_file);
    let mut copies: Vec<(PathBuf, &str, String)> = profiles_files
        .filter_map(|path| Some((real_path(path), PROFILES_FILE_NAME, redact_profiles_file(path)?)))
        .collect();
    for path in STARTUP_FILES.split_whitespace().map(|name| home.join(name)) {
        let Ok(Some(text)) = read_text(&path) else { continue };
        let redacted_text = KnownValues::default().mask(&text, Syntax::Configuration, "redacted").to_string();
        if redacted_text != text {
            sandbox.hidden_paths.push(real_path(&path));
            copies.push((real_path(&path), "startup", redacted_text));
        }
    }
    for (path, file_name, text) in copies {
        let digest = blake3::hash(text.as_bytes()).to_hex();
        let copy_path = settings.paths.cache.join("substitutes").join(&digest[..32]).join(file_name);
        let is_withheld = sandbox.denied_paths.iter().any(|withheld_path| path.starts_with(withheld_path));
        // Without a copy, the file stays hidden.
        if !is_withheld && (copy_path.exists() || write_private(&copy_path, text.as_bytes()).is_ok()) {
            sandbox.substitutes.push((path, copy_path));
        }
    }
}
