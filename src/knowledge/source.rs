//! Reads the files that are sent to the model without a permission check.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::platform::real_path;
use crate::policy::is_secret;
use crate::settings::{Settings, file};

/// The limit for each file, since every request includes it.
const MAX_PROMPT_BYTES: usize = 40_000;

/// One pass over the files. An unusable file is skipped with a warning.
pub struct SourceLoader<'a> {
    pub settings: &'a Settings,
    pub warnings: Vec<String>,
    visited_paths: HashSet<PathBuf>,
}

impl<'a> SourceLoader<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self { settings, warnings: Vec::new(), visited_paths: HashSet::new() }
    }

    /// Returns false if this pass has already visited `resolved_path`.
    pub fn mark_visited(&mut self, resolved_path: &Path) -> bool {
        self.visited_paths.insert(resolved_path.to_owned())
    }

    /// Returns the resolved path and the text with LF line endings, or `None` if the file is missing, already read or
    /// unusable.
    pub fn read_file(&mut self, path: &Path) -> Option<(PathBuf, String)> {
        if !path.exists() {
            return None;
        }
        let resolved_path = self.ok_or_warn(path, resolve_safe_path(self.settings, path))?;
        if !self.mark_visited(&resolved_path) {
            return None;
        }
        let text = self.ok_or_warn(path, file::read_text(&resolved_path))??;
        Some((resolved_path, text.replace("\r\n", "\n").replace('\r', "\n")))
    }

    /// Returns the text truncated to `MAX_PROMPT_BYTES`, or `None` if `read_file` does or the file is blank.
    pub fn read_for_prompt(&mut self, path: &Path) -> Option<String> {
        let (_, text) = self.read_file(path)?;
        if text.len() <= MAX_PROMPT_BYTES {
            return Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        }
        let truncated_text = &text[..text.floor_char_boundary(MAX_PROMPT_BYTES)];
        let display_path = self.settings.paths.display_path(path);
        self.warnings.push(format!(
            "Only the first {} KB of {display_path} are in the prompt. Shorten it.",
            MAX_PROMPT_BYTES / 1000
        ));
        Some(format!(
            "{truncated_text}\n[Cut short. Read on in {display_path} from line {}.]",
            truncated_text.lines().count()
        ))
    }

    /// Converts an error in `result` to a warning about `path`.
    pub fn ok_or_warn<T>(&mut self, path: &Path, result: Result<T>) -> Option<T> {
        let record_warning =
            |error| self.warnings.push(format!("Skipped {}: {error:#}.", self.settings.paths.display_path(path)));
        result.map_err(record_warning).ok()
    }
}

/// Resolves symlinks. A cloned repository controls their targets, so a target must be Markdown or inside the project,
/// and not a secret.
pub fn resolve_safe_path(settings: &Settings, path: &Path) -> Result<PathBuf> {
    let resolved_path = real_path(path);
    if resolved_path != path {
        ensure!(!is_secret(settings, &resolved_path), "it is a link to a secret. Replace the link with a file");
        let is_in_project = settings.paths.has_project && resolved_path.starts_with(&settings.paths.project);
        let is_in_git = resolved_path.iter().any(|part| part == ".git");
        ensure!(
            is_markdown(&resolved_path) || is_in_project && !is_in_git,
            "it is a link to {}, which is not Markdown. Replace the link with a file",
            settings.paths.display_path(&resolved_path)
        );
    }
    Ok(resolved_path)
}

/// Returns whether the extension is `md`, `markdown` or `mdc`, in any letter case.
pub fn is_markdown(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| ["md", "markdown", "mdc"].iter().any(|e| extension.eq_ignore_ascii_case(e)))
}

/// Returns the entries of `directory` except hidden files, sorted so that the prompt is deterministic.
pub fn list_directory(directory: &Path) -> Vec<PathBuf> {
    let entries = directory.read_dir().into_iter().flatten().flatten();
    let visible_entries = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<_> = visible_entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
