//! Expands globs against the file system as bash does.

use std::path::{Path, PathBuf};

use super::words::{WordChar, chars_to_string};
use crate::platform::{IS_MACOS, matches_shell_pattern, real_path};

const MAX_MATCH_COUNT: usize = 10_000;

/// The paths that `word` matches, including `written_paths`, or `word` itself if it is no glob or matches nothing. None
/// if there are over `MAX_MATCH_COUNT` matches, or a name is not UTF-8.
pub fn expand_glob(word: &[WordChar], cwd: &Path, written_paths: &[PathBuf]) -> Option<Vec<String>> {
    if !is_glob(word) {
        return Some(vec![chars_to_string(word)]);
    }
    let mut paths = vec![String::new()];
    for (index, component) in word.split(|word_char| word_char.character == '/').enumerate() {
        if index > 0 {
            for path in &mut paths {
                path.push('/');
            }
        }
        if !is_glob(component) {
            for path in &mut paths {
                path.push_str(&chars_to_string(component));
            }
            continue;
        }
        let mut matched_paths = Vec::new();
        for prefix in &paths {
            matched_paths.extend(
                list_matching_names(component, &cwd.join(prefix), written_paths)?
                    .into_iter()
                    .map(|name| format!("{prefix}{name}")),
            );
            (matched_paths.len() <= MAX_MATCH_COUNT).then_some(())?;
        }
        paths = matched_paths;
    }
    if !word.rsplit(|word_char| word_char.character == '/').next().is_some_and(is_glob) {
        paths.retain(|path| cwd.join(path).symlink_metadata().is_ok());
    }
    Some(if paths.is_empty() { vec![chars_to_string(word)] } else { paths })
}

fn is_glob(word: &[WordChar]) -> bool {
    let has_unquoted = |characters: &str| {
        word.iter().any(|word_char| word_char.is_unquoted && characters.contains(word_char.character))
    };
    has_unquoted("*?") || has_unquoted("[") && has_unquoted("]")
}

fn list_matching_names(component: &[WordChar], directory: &Path, written_paths: &[PathBuf]) -> Option<Vec<String>> {
    let escape =
        |word_char: &WordChar| (!word_char.is_unquoted).then_some('\\').into_iter().chain([word_char.character]);
    let pattern: String = component.iter().flat_map(escape).collect();
    let mut names: Vec<_> =
        directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name()).collect();
    if !written_paths.is_empty() {
        let directory = real_path(directory);
        names.extend(
            written_paths.iter().filter_map(|path| Some(path.strip_prefix(&directory).ok()?.iter().next()?.to_owned())),
        );
    }
    // Before version 5.2, bash lets `.*` match the parent directory.
    names.extend(IS_MACOS.then(|| "..".into()));
    let matches_hidden = component.first().is_some_and(|word_char| word_char.character == '.');
    names.retain(|name| {
        let name = name.to_string_lossy();
        // The C library counts bytes where bash counts characters.
        let is_uncertain = !name.is_ascii() && pattern.contains(['?', '[']);
        (matches_hidden || !name.starts_with('.')) && (is_uncertain || matches_shell_pattern(&pattern, &name))
    });
    names.sort();
    names.dedup();
    names.into_iter().map(|name| name.into_string().ok()).collect()
}
