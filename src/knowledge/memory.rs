//! The three memory scopes. Each scope's `MEMORY.md` is included in the prompt; its other notes are only listed by
//! name.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::source::{SourceLoader, is_markdown, list_directory};
use crate::settings::Paths;

const INDEX_FILE_NAME: &str = "MEMORY.md";
const MAX_LISTED_NOTES: usize = 100;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MemoryScope {
    User,
    Team,
    #[default]
    Project,
}

impl MemoryScope {
    /// Returns who the notes of this scope apply to, as a phrase for prompts.
    pub fn describe_audience(self) -> &'static str {
        match self {
            Self::User => "the user, in every project",
            Self::Team => "the whole team",
            Self::Project => "the user, in this project",
        }
    }

    fn get_directory(self, paths: &Paths) -> PathBuf {
        match self {
            Self::User => paths.astro_home.join("memory"),
            Self::Team => paths.project.join(".astro/memory"),
            Self::Project => get_project_directory(paths, &paths.project),
        }
    }

    /// Returns the path of this scope's `MEMORY.md`, which may not exist.
    pub(super) fn get_index_path(self, paths: &Paths) -> PathBuf {
        self.get_directory(paths).join(INDEX_FILE_NAME)
    }
}

fn get_project_directory(paths: &Paths, project: &Path) -> PathBuf {
    let slug = project.to_string_lossy().replace(|c: char| !c.is_alphanumeric(), "-");
    MemoryScope::User.get_directory(paths).join(slug.trim_start_matches('-'))
}

/// Moves the user's notes on a project to its new path. A note whose name is taken there gets a numbered name.
pub(crate) fn move_project_memory(paths: &Paths, old_project: &Path, new_project: &Path) -> Result<()> {
    let [source, destination] = [old_project, new_project].map(|project| get_project_directory(paths, project));
    if source == destination || !source.is_dir() {
        return Ok(());
    }
    let move_notes = || {
        if fs::rename(&source, &destination).is_ok() {
            return Ok(());
        }
        for entry in fs::read_dir(&source)? {
            let name = entry?.file_name();
            let (mut path, mut suffix_number) = (destination.join(&name), 1);
            while path.exists() {
                suffix_number += 1;
                path = destination.join(format!("{suffix_number}-{}", name.display()));
            }
            fs::rename(source.join(name), path)?;
        }
        fs::remove_dir(&source)
    };
    move_notes().with_context(|| format!("cannot move {} to {}", source.display(), destination.display()))
}

/// Returns a system prompt section for each scope that has notes.
pub(super) fn build_prompt_sections(sources: &mut SourceLoader<'_>) -> Vec<String> {
    [MemoryScope::User, MemoryScope::Team, MemoryScope::Project]
        .into_iter()
        .filter_map(|scope| build_scope_section(sources, scope))
        .collect()
}

fn build_scope_section(sources: &mut SourceLoader<'_>, scope: MemoryScope) -> Option<String> {
    let paths = &sources.settings.paths;
    let directory = scope.get_directory(paths);
    // In the home directory, the team scope and the user scope are the same directory.
    if !sources.mark_visited(&directory) {
        return None;
    }
    let notes = list_directory(&directory).into_iter().filter(|path| is_markdown(path));
    let is_index = |path: &PathBuf| path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(INDEX_FILE_NAME));
    let (index_paths, note_paths): (Vec<_>, Vec<_>) = notes.partition(is_index);
    let mut parts: Vec<_> = index_paths.iter().filter_map(|path| sources.read_for_prompt(path)).collect();
    if !note_paths.is_empty() {
        let names: Vec<_> =
            note_paths.iter().filter_map(|path| path.file_name()?.to_str()).take(MAX_LISTED_NOTES).collect();
        let overflow_suffix = if note_paths.len() > MAX_LISTED_NOTES { " and more" } else { "" };
        parts.push(format!(
            "Other notes there, to read when they bear on the task: {}{overflow_suffix}",
            names.join(", ")
        ));
    }
    let heading = format!("# Memory of {}, from {}", scope.describe_audience(), paths.display_path(&directory));
    (!parts.is_empty()).then(|| format!("{heading}\n\n{}", parts.join("\n\n")))
}
