//! Which files hold credentials. The lists are in `files.txt`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::walk::PACKAGE_DIRECTORY_NAMES;

/// Enough for any bundle of certificates.
const MAX_PEM_BYTES: u64 = 1 << 20;
const MAX_LINK_DEPTH: usize = 40;

/// What editors, `patch`, `sed -i` and people append to the name of a copy.
pub const BACKUP_SUFFIXES: [&str; 10] =
    ["~", ".bak", ".backup", ".old", ".orig", ".save", ".tmp", ".copy", ".swp", ".swo"];

/// Patterns for the names of secret files, in lower case.
pub static SECRET_NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| get_section("names").collect());
/// Patterns for the exceptions to `SECRET_NAMES`.
pub static PUBLIC_NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| get_section("public names").collect());

/// The secret files and directories with a fixed location, starting with `~/`, `./` or `/`.
pub fn list_secret_paths() -> impl Iterator<Item = &'static str> {
    get_section("paths")
}

fn get_section(name: &str) -> impl Iterator<Item = &'static str> {
    let mut sections = include_str!("files.txt").split("\n[");
    sections.find_map(|text| text.strip_prefix(name)?.strip_prefix(']')).unwrap_or_default().split_whitespace()
}

/// Whether the last component of `path` names a secret file or a copy of one. Links are not followed.
pub fn has_secret_name(path: &Path) -> bool {
    let Some(name) = path.file_name().map(|name| name.to_string_lossy().to_ascii_lowercase()) else { return false };
    if name == "environ" {
        return path.starts_with("/proc");
    }
    let original_name = strip_backup_affixes(&name);
    // Vim's swap file for `airflow.cfg` is `.airflow.cfg.swp`, and for `.env` it is `.env.swp`.
    let swapped_name = original_name.strip_prefix('.').filter(|_| name.ends_with(".swp") || name.ends_with(".swo"));
    let matches_any = |patterns: &[&str]| {
        let mut names = [original_name].into_iter().chain(swapped_name);
        names.any(|name| patterns.iter().any(|pattern| matches_pattern(pattern, name)))
    };
    let is_installed = || path.iter().any(|component| PACKAGE_DIRECTORY_NAMES.iter().any(|name| component == *name));
    let is_public = || {
        matches_any(&PUBLIC_NAMES)
            || is_installed()
            || path.is_dir()
            || original_name.ends_with(".pem") && is_certificate(path)
    };
    matches_any(&SECRET_NAMES) && !is_public()
}

/// The first symbolic link with a secret's name on the way from `path` to the file that it leads to.
pub fn find_secret_link(path: &Path) -> Option<PathBuf> {
    let follow_link = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    let mut links = std::iter::successors(Some(path.to_owned()), follow_link).take(MAX_LINK_DEPTH);
    links.find(|link| has_secret_name(link) && link.is_symlink())
}

/// The name of the original for `airflow.cfg.bak`, `.env~`, `#.env#`, `airflow.cfg.1` or `airflow.cfg.bak-20270104`.
pub(super) fn strip_backup_affixes(mut name: &str) -> &str {
    name = name.trim_matches('#');
    loop {
        let unnumbered =
            name.trim_end_matches(|character: char| character.is_ascii_digit() || "-_".contains(character));
        let original = BACKUP_SUFFIXES.iter().find_map(|suffix| unnumbered.strip_suffix(suffix));
        match original.or_else(|| unnumbered.strip_suffix('.')) {
            Some(original) if !original.is_empty() => name = original,
            _ => return name,
        }
    }
}

fn matches_pattern(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((prefix, suffix)) => name.strip_prefix(prefix).is_some_and(|rest| rest.ends_with(suffix)),
        None => pattern == name,
    }
}

/// Hiding certificates would break every TLS client in a virtualenv.
fn is_certificate(path: &Path) -> bool {
    let mut text = Vec::new();
    let contains = |text: &[u8], marker: &str| memchr::memmem::find(text, marker.as_bytes()).is_some();
    path.is_file()
        && File::open(path).and_then(|file| file.take(MAX_PEM_BYTES).read_to_end(&mut text)).is_ok()
        && contains(&text, "-----BEGIN ")
        && !contains(&text, "PRIVATE KEY")
}
