//! The search roots, name patterns and bounded, sorted results that `grep` and `find` share.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context as _, Result, ensure};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use ignore::{DirEntry, WalkState};

use super::TargetPath;
use crate::process::ExecutionPolicy;
use crate::protocol::ToolEffect;
use crate::tools::{ReadOnlyContext, ToolContext};
use crate::walk;

/// The path that a call names, or else every working directory.
pub struct FileSearchScope {
    pub title: String,
    roots: Vec<TargetPath>,
}

impl FileSearchScope {
    /// Searches `path`, or every working directory if it is missing or empty. `pattern` is used only in the title.
    pub fn new(context: &ReadOnlyContext, pattern: &str, path: Option<&str>) -> Result<Self> {
        if let Some(path) = path.filter(|path| !path.is_empty()) {
            let root = TargetPath::new(context, path)?;
            return Ok(Self { title: format!("{pattern} in {}", root.display_path), roots: vec![root] });
        }
        let mut directories = context.list_added_roots();
        directories.push(context.paths().project.clone());
        directories.sort_unstable();
        directories.dedup_by(|path_after, path_before| path_after.starts_with(path_before));
        Ok(Self {
            title: pattern.to_owned(),
            roots: directories.into_iter().map(|directory| TargetPath::from_resolved(context, directory)).collect(),
        })
    }

    /// One `Effect::Search` for each root.
    pub fn get_effects(&self) -> Vec<ToolEffect> {
        self.roots.iter().map(|root| ToolEffect::Search(root.path.clone())).collect()
    }

    /// Calls `create_visitor` once per thread. A visitor gets each entry that is not withheld, and its path relative to
    /// the working directory or else to the root.
    pub fn visit_entries<V>(
        &self,
        context: &ToolContext,
        execution_policy: &ExecutionPolicy,
        create_visitor: impl Fn() -> V,
    ) -> Result<()>
    where
        V: FnMut(&DirEntry, &Path) + Send,
    {
        let directories = context.workspace.workspace_roots.list_all_roots();
        for root in &self.roots {
            root.read_metadata()?;
            let base_directory =
                directories.iter().find(|directory| root.path.starts_with(directory)).unwrap_or(&root.path);
            let prefix_length = base_directory.as_os_str().len() + usize::from(base_directory.parent().is_some());
            walk::visit_entries(&root.path, || {
                let mut visit_entry = create_visitor();
                move |entry: &DirEntry| {
                    if is_path_withheld(execution_policy, entry.path()) {
                        return WalkState::Skip;
                    }
                    let relative_path = entry.path().as_os_str().as_bytes().get(prefix_length..).map(OsStr::from_bytes);
                    visit_entry(entry, Path::new(relative_path.unwrap_or(entry.file_name())));
                    if context.cancel.is_cancelled() { WalkState::Quit } else { WalkState::Continue }
                }
            });
        }
        ensure!(!context.cancel.is_cancelled(), "Stopped.");
        Ok(())
    }
}

/// Whether `execution_policy` excludes `path` from search results.
pub fn is_path_withheld(execution_policy: &ExecutionPolicy, path: &Path) -> bool {
    execution_policy.denied_paths.iter().any(|withheld_path| path.starts_with(withheld_path))
}

/// A glob, a list of them with commas, or else a part of a name. It matches at any depth, and ignores case unless
/// it is a glob with a capital. After a `!`, it matches everything else.
pub struct NamePattern {
    globs: GlobSet,
    is_absolute: bool,
    is_negated: bool,
}

impl NamePattern {
    pub fn new(pattern: &str) -> Result<Self> {
        let (is_negated, pattern) = pattern.strip_prefix('!').map_or((false, pattern), |rest| (true, rest));
        let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
        let (is_glob, is_absolute) = (pattern.contains(['*', '?', '[', '{']), pattern.starts_with('/'));
        let depth_prefix = if is_absolute { "" } else { "**/" };
        // Brackets may be part of a name, as in `report [final].xlsx`.
        let literal = globset::escape(pattern);
        let mut glob_patterns = vec![if is_absolute { literal } else { format!("**/*{literal}*") }];
        if is_glob {
            let alternatives = pattern.split(|c| c == ',' && !pattern.contains(['[', '{']));
            glob_patterns.extend(alternatives.map(|glob| format!("{depth_prefix}{}", glob.trim())));
        }
        let mut globs = GlobSetBuilder::new();
        for glob_pattern in glob_patterns {
            let mut glob = GlobBuilder::new(&glob_pattern);
            glob.literal_separator(true).case_insensitive(!is_glob || !pattern.contains(char::is_uppercase));
            globs.add(glob.build().context("Use a glob such as `*.py` or `dags/**/*.sql`")?);
        }
        Ok(Self { globs: globs.build()?, is_absolute, is_negated })
    }

    /// Matches `relative_path`, or the entry's absolute path if the pattern is absolute.
    pub fn matches_entry(&self, entry: &DirEntry, relative_path: &Path) -> bool {
        self.globs.is_match(self.select_path(entry, relative_path)) != self.is_negated
    }

    /// Like `matches_entry`, but a matching directory also matches everything under it.
    pub fn matches_entry_or_ancestor(&self, entry: &DirEntry, relative_path: &Path) -> bool {
        self.select_path(entry, relative_path).ancestors().any(|path| self.globs.is_match(path)) != self.is_negated
    }

    fn select_path<'a>(&self, entry: &'a DirEntry, relative_path: &'a Path) -> &'a Path {
        if self.is_absolute { entry.path() } else { relative_path }
    }
}

/// Keeps the first `max_lines` lines in path order, regardless of insertion order, and counts all paths.
pub struct SearchResults {
    max_lines: usize,
    state: Mutex<SearchResultsState>,
}

#[derive(Default)]
struct SearchResultsState {
    lines_by_path: BTreeMap<PathBuf, Vec<String>>,
    line_count: usize,
    path_count: usize,
}

impl SearchResults {
    pub fn new(max_lines: usize) -> Self {
        Self { max_lines, state: Mutex::default() }
    }

    /// Whether lines for `path` could still be among the first `max_lines`.
    pub fn has_room_for(&self, path: &Path) -> bool {
        let state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.line_count < self.max_lines
            || state.lines_by_path.last_key_value().is_some_and(|(last_path, _)| path < last_path)
    }

    /// Adds the `lines` of `path`, and evicts the last paths that no longer fit.
    pub fn add_lines(&self, path: &Path, lines: Vec<String>) {
        let state = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.path_count += 1;
        state.line_count += lines.len();
        state.lines_by_path.insert(path.to_owned(), lines);
        while let Some(last_entry) = state.lines_by_path.last_entry()
            && state.line_count - last_entry.get().len() >= self.max_lines
        {
            state.line_count -= last_entry.remove().len();
        }
    }

    /// Returns `None` if nothing was added. `noun` names what was counted, in the truncation note.
    pub fn into_text(self, noun: &str) -> Option<String> {
        let SearchResultsState { lines_by_path, line_count, path_count } =
            self.state.into_inner().unwrap_or_else(PoisonError::into_inner);
        let is_truncated = line_count > self.max_lines || path_count > lines_by_path.len();
        let mut output_lines: Vec<_> = lines_by_path.into_values().flatten().take(self.max_lines).collect();
        if is_truncated {
            output_lines.push(format!(
                "[Cut at {} lines. Matching {noun}: {path_count}. Narrow the pattern or the path.]",
                self.max_lines
            ));
        }
        (path_count > 0).then(|| output_lines.join("\n"))
    }
}
