//! The path globs of rules and of `pathDeny`. As in `.gitignore`, a glob that matches a directory covers its
//! descendants.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use globset::{GlobBuilder, GlobMatcher};

use crate::policy::protected::is_under;
use crate::settings::Paths;
use crate::walk::walk_tree;

pub struct PathPattern {
    text: String,
    /// The leading directories that hold no wildcard, resolved. `/data` may also mean the project's `data`.
    bases: Vec<PathBuf>,
    /// The glob after the base. None if it matches every descendant.
    relative_glob: Option<String>,
    /// A bare name, or a glob that starts with `**`, also restricts paths outside the project.
    is_unanchored: bool,
    exact_matcher: OnceLock<Option<GlobMatcher>>,
    case_insensitive_matcher: OnceLock<Option<GlobMatcher>>,
}

impl PathPattern {
    /// Resolves relative paths against the project, and `~` against the home directory.
    pub fn parse(text: &str, paths: &Paths) -> Result<Self> {
        let glob = text.trim().trim_end_matches('/');
        GlobBuilder::new(glob).build().map_err(|error| anyhow!("`{text}` is not a path glob: {}", error.kind()))?;
        let is_bare_name = !glob.contains('/') && !["", ".", "~", "**"].contains(&glob);
        let glob = if is_bare_name { format!("**/{glob}") } else { glob.to_owned() };
        let wildcard_index = glob.find(['*', '?', '[', '{', '\\']);
        let (base, relative_glob) = glob
            .split_at(wildcard_index.map_or(glob.len(), |index| glob[..index].rfind('/').map_or(0, |index| index + 1)));
        let mut bases = vec![paths.resolve_path(if text.trim() == "/" { "/" } else { base })];
        bases.extend(base.strip_prefix('/').filter(|base| !base.starts_with('/')).map(|base| paths.resolve_path(base)));
        Ok(Self {
            text: text.to_owned(),
            bases,
            relative_glob: (!["", "**"].contains(&relative_glob))
                .then(|| relative_glob.trim_end_matches("/**").to_owned()),
            is_unanchored: glob.starts_with("**/"),
            exact_matcher: OnceLock::new(),
            case_insensitive_matcher: OnceLock::new(),
        })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Matching for an allow rule: case-sensitive, and only under the first base.
    pub fn allows_path(&self, path: &Path) -> bool {
        let matcher = || self.exact_matcher.get_or_init(|| self.compile_matcher(|builder| builder));
        path.strip_prefix(&self.bases[0])
            .is_ok_and(|relative_path| self.relative_glob.is_none() || matches_any_ancestor(matcher(), relative_path))
    }

    /// Matching for a deny or ask rule: case-insensitive, and under any base.
    pub fn restricts_path(&self, path: &Path) -> bool {
        let matcher = || {
            self.case_insensitive_matcher.get_or_init(|| self.compile_matcher(|builder| builder.case_insensitive(true)))
        };
        let matches_under = |base: &Path| {
            self.relative_glob.is_none()
                || matches_any_ancestor(matcher(), &path.iter().skip(base.iter().count()).collect::<PathBuf>())
        };
        let mut bases = self.bases.iter().filter(|base| is_under(path, base)).peekable();
        if bases.peek().is_none() {
            return self.is_unanchored && matches_under(Path::new("/"));
        }
        bases.any(|base| matches_under(base))
    }

    /// Equal for patterns that match the same paths.
    pub fn get_key(&self) -> (&str, &[PathBuf]) {
        (&self.text, &self.bases)
    }

    pub fn has_wildcard(&self) -> bool {
        self.relative_glob.is_some()
    }

    /// The topmost existing paths that the pattern restricts. No walk starts within `indexed_directories`.
    pub fn find_existing_paths(&self, directories: &[PathBuf], indexed_directories: &[PathBuf]) -> Vec<PathBuf> {
        if self.relative_glob.is_none() {
            return self.bases.iter().filter(|base| base.exists()).cloned().collect();
        }
        let mut matched_paths = Vec::new();
        for root in if self.is_unanchored { directories } else { &self.bases } {
            if indexed_directories.iter().any(|directory| root.starts_with(directory)) {
                continue;
            }
            let walk_result = walk_tree(root, |path| {
                let is_restricted = self.restricts_path(path);
                matched_paths.extend(is_restricted.then(|| path.to_owned()));
                !is_restricted && !path.ends_with(".git")
            });
            matched_paths.extend(walk_result.is_err().then(|| root.clone()));
        }
        matched_paths
    }

    fn compile_matcher(
        &self,
        configure: impl for<'a, 'b> Fn(&'a mut GlobBuilder<'b>) -> &'a mut GlobBuilder<'b>,
    ) -> Option<GlobMatcher> {
        let glob = configure(GlobBuilder::new(self.relative_glob.as_ref()?).literal_separator(true)).build().ok()?;
        Some(glob.compile_matcher())
    }
}

fn matches_any_ancestor(matcher: &Option<GlobMatcher>, path: &Path) -> bool {
    matcher.as_ref().is_some_and(|matcher| path.ancestors().any(|path| matcher.is_match(path)))
}
