//! The project's Python files and templates, each read and parsed at most once.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;
use rayon::prelude::*;
use regex::Regex;

use crate::dags::python::{self, PythonModule};
use crate::project::{AirflowIgnore, DagLayout};
use crate::settings::Settings;
use crate::settings::file::read_text;
use crate::{policy, walk};

const TEMPLATE_EXTENSIONS: [&str; 11] =
    ["sql", "hql", "sh", "bash", "j2", "jinja", "json", "yaml", "yml", "txt", "html"];

pub type FileId = usize;

pub struct ProjectCode {
    pub root: PathBuf,
    pub dags_directory: PathBuf,
    files: Vec<ProjectFile>,
    by_name: HashMap<OsString, Vec<FileId>>,
    import_roots: Vec<PathBuf>,
    ignore_rules: OnceLock<AirflowIgnore>,
}

pub struct ProjectFile {
    pub path: PathBuf,
    text: OnceLock<Result<String>>,
    module: OnceLock<PythonModule>,
    line_starts: OnceLock<Vec<usize>>,
}

pub fn is_python(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "py")
}

/// Whether a Dag could import or render a file of this name.
pub fn is_code(path: &Path) -> bool {
    is_python(path)
        || path.extension().is_some_and(|extension| {
            TEMPLATE_EXTENSIONS.iter().any(|template_extension| extension == *template_extension)
        })
}

impl ProjectCode {
    /// Lists the project's files, and those under `extra_paths` even if they are ignored or outside the project.
    pub fn discover(settings: &Settings, extra_paths: &[PathBuf]) -> Self {
        let layout = DagLayout::find(settings);
        let mut import_roots = layout.list_module_paths();
        let DagLayout { root, dags_directory, .. } = layout;
        // The home directory is not a project, and is too large to search.
        let project_root = (settings.paths.has_project).then_some(&root);
        let external_dags_directory = (dags_directory != root
            && !project_root.is_some_and(|root| dags_directory.starts_with(root)))
        .then_some(&dags_directory);
        let mut paths: Vec<_> = project_root
            .into_iter()
            .chain(external_dags_directory)
            .flat_map(|directory| walk::list_files(directory))
            .collect();
        for path in extra_paths {
            if path.is_file() {
                paths.push(path.clone());
            } else if path.is_dir() && !paths.iter().any(|listed_path| listed_path.starts_with(path)) {
                paths.extend(walk::list_files(path));
            }
        }
        paths.retain(|path| is_code(path) && !policy::is_secret(settings, path));
        paths.sort_unstable();
        paths.dedup();
        import_roots.retain(|directory| directory.is_dir());
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (id, path) in paths.iter().enumerate() {
            by_name.entry(path.file_name().unwrap_or_default().to_owned()).or_default().push(id);
        }
        Self {
            root,
            dags_directory,
            files: paths.into_iter().map(ProjectFile::new).collect(),
            by_name,
            import_roots,
            ignore_rules: OnceLock::new(),
        }
    }

    pub fn files(&self) -> impl Iterator<Item = (FileId, &ProjectFile)> {
        self.files.iter().enumerate()
    }

    pub fn get_file(&self, id: FileId) -> &ProjectFile {
        &self.files[id]
    }

    pub fn find_by_path(&self, path: &Path) -> Option<FileId> {
        self.find_by_name(path.file_name()?).iter().copied().find(|id| self.files[*id].path == path)
    }

    /// Returns the files whose last path component is `name`.
    pub fn find_by_name(&self, name: &OsStr) -> &[FileId] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// Returns `files` and every file that may use one of them, transitively. It searches only for their names, which
    /// is much faster than parsing.
    pub fn find_possible_dependents(&self, files: &HashSet<FileId>) -> HashSet<FileId> {
        let (mut dependents, mut frontier) = (files.clone(), Vec::from_iter(files.iter().copied()));
        let may_refer = |file: &ProjectFile| {
            !file.path.extension().is_some_and(|extension| extension == "json" || extension == "txt")
        };
        while !frontier.is_empty() {
            let names: HashSet<_> = frontier.iter().filter_map(|id| self.files[*id].reference_name()).collect();
            let pattern = Vec::from_iter(names.into_iter().map(regex::escape)).join("|");
            let names = Regex::new(&pattern).ok();
            let remaining_files =
                self.files.par_iter().enumerate().filter(|(id, file)| !dependents.contains(id) && may_refer(file));
            let mentions_name = |file: &ProjectFile| names.as_ref().is_none_or(|names| names.is_match(file.text()));
            frontier = remaining_files.filter(|(_, file)| mentions_name(file)).map(|(id, _)| id).collect();
            dependents.extend(&frontier);
        }
        dependents
    }

    /// Reads `.airflowignore` on first use.
    pub fn ignore_rules(&self) -> &AirflowIgnore {
        self.ignore_rules.get_or_init(|| AirflowIgnore::read(&self.dags_directory))
    }

    /// Whether `.airflowignore` names the file.
    pub fn is_ignored(&self, id: FileId) -> bool {
        self.ignore_rules().is_ignored(&self.files[id].path)
    }

    /// Whether any listed file is under `directory`.
    pub fn contains_directory(&self, directory: &Path) -> bool {
        let first_index = self.files.partition_point(|file| file.path.as_path() < directory);
        self.files.get(first_index).is_some_and(|file| file.path.starts_with(directory))
    }

    /// The existing directories on Python's module path, in search order.
    pub fn import_roots(&self) -> Vec<PathBuf> {
        self.import_roots.clone()
    }

    /// Replaces the text of file `id`, in memory only.
    pub fn replace_text(&mut self, id: FileId, text: String) {
        self.files[id] =
            ProjectFile { text: OnceLock::from(Ok(text)), ..ProjectFile::new(self.files[id].path.clone()) };
    }
}

impl ProjectFile {
    fn new(path: PathBuf) -> Self {
        Self { path, text: OnceLock::new(), module: OnceLock::new(), line_starts: OnceLock::new() }
    }

    fn reference_name(&self) -> Option<&str> {
        let stem = self.path.file_stem()?;
        if stem == "__init__" { self.path.parent()?.file_name()? } else { stem }.to_str()
    }

    /// Reads the file on first use, and caches the text or the error.
    pub fn read_contents(&self) -> &Result<String> {
        self.text.get_or_init(|| read_text(&self.path).map(Option::unwrap_or_default))
    }

    /// Empty if the file cannot be read.
    pub fn text(&self) -> &str {
        self.read_contents().as_deref().unwrap_or_default()
    }

    /// Parses the file on first use.
    pub fn module(&self) -> &PythonModule {
        self.module.get_or_init(|| python::parse_module(self.text()))
    }

    /// Returns the 1-based number and the start offset of the line that contains `offset`.
    pub fn line_at(&self, offset: usize) -> (usize, usize) {
        let line_breaks = || memchr::memchr_iter(b'\n', self.text().as_bytes()).map(|position| position + 1);
        let line_starts = self.line_starts.get_or_init(|| [0].into_iter().chain(line_breaks()).collect());
        let line = line_starts.partition_point(|start| *start <= offset);
        (line, line_starts[line - 1])
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use crate::dags::list_candidate_files;
    use crate::settings::{ChatFlags, Settings};

    #[test]
    fn dag_files_come_from_the_configured_dags_directory() {
        let directory = tempfile::tempdir().unwrap();
        let project = directory.path().join("project");
        for name in [".git", "dags", "pipelines"] {
            fs::create_dir_all(project.join(name)).unwrap();
        }
        for name in ["dags/a.py", "pipelines/b.py"] {
            fs::write(project.join(name), "from airflow import DAG\n").unwrap();
        }
        let env = [("HOME", "../home"), ("OTTO_HOME", "../state"), ("AIRFLOW__CORE__DAGS_FOLDER", "pipelines")];
        let settings = Settings::load(ChatFlags::default(), env.into_iter().collect(), project).unwrap();
        assert_eq!(list_candidate_files(&settings), [settings.paths.project.join("pipelines/b.py")]);
    }
}
