//! The `.airflowignore` file of a Dags directory.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use regex::Regex;

use crate::settings::file::read_text_or_empty;

/// Airflow 2 reads the file as regular expressions and Airflow 3 as globs, so a match in either syntax counts.
pub struct AirflowIgnore {
    pub file: PathBuf,
    /// The 1-based number of the first line that makes sense only as a regular expression.
    pub first_regex_line: Option<usize>,
    dags_directory: PathBuf,
    globs: Gitignore,
    regexes: Vec<Regex>,
}

impl AirflowIgnore {
    /// Reads the file at the top of `dags_directory`. Like Airflow, it skips invalid patterns.
    pub fn read(dags_directory: &Path) -> Self {
        let file = dags_directory.join(".airflowignore");
        let text = read_text_or_empty(&file);
        let (mut globs, mut regexes, mut first_regex_line) = (GitignoreBuilder::new(dags_directory), Vec::new(), None);
        for (line_number, line) in (1..).zip(text.lines()) {
            let pattern = line.split('#').next().unwrap_or_default().trim();
            let _ = globs.add_line(None, pattern);
            if pattern.contains(['\\', '^', '$', '|', '(', '+']) || pattern.contains(".*") {
                first_regex_line.get_or_insert(line_number);
                regexes.extend(Regex::new(pattern).ok());
            }
        }
        let globs = globs.build().unwrap_or_else(|_| Gitignore::empty());
        Self { file, first_regex_line, dags_directory: dags_directory.to_owned(), globs, regexes }
    }

    /// Whether the file at the absolute `path` is in the Dags directory and matches a pattern.
    pub fn is_ignored(&self, path: &Path) -> bool {
        path.strip_prefix(&self.dags_directory).is_ok_and(|path| {
            self.globs.matched_path_or_any_parents(path, false).is_ignore()
                || self.regexes.iter().any(|regex| regex.is_match(&path.to_string_lossy()))
        })
    }
}
