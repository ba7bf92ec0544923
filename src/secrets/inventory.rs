//! Collects credential values from environment variables and the project's secret files.
//!
//! After the first search, a refresh costs one `stat` for the project directory and one for each secret file.

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::detection::Syntax;
use super::files::has_secret_name;
use super::known_values::KnownValues;
use super::names::{NameClass, classify_name, is_listed, split_words};
use super::values::{is_credential_literal, is_random};
use crate::text::decode_text;
use crate::walk::CREDENTIAL_SEARCH_SKIPPED_NAMES;

/// The search is breadth-first, so these limits leave out the deepest directories of a large project.
const MAX_DIRECTORIES: usize = 128;
const MAX_ENTRIES: usize = 4096;
const MAX_ENTRIES_PER_DIRECTORY: usize = 1024;
const MAX_FILE_BYTES: u64 = 1 << 20;
/// The last words of names whose values look random and are public.
const IDENTIFIER_WORDS: &str = "id uuid guid name host account bucket sha commit version tag image project url path";

/// Where a `Redactor` finds credential values.
#[derive(Default)]
pub struct CredentialSources {
    pub variables: Vec<(String, String)>,
    /// Searched for secret files, as are its parents up to the repository root.
    pub project_directory: Option<PathBuf>,
    /// Further files, such as the one with the saved provider keys.
    pub files: Vec<PathBuf>,
}

/// The inode, size and change time.
type SecretFileStat = (u64, u64, i64, i64);

pub(super) struct CredentialInventory {
    variables: Vec<(String, String)>,
    project_directory: Option<PathBuf>,
    /// `None` when the directories must be searched again.
    project_stat: Option<SecretFileStat>,
    file_stats: BTreeMap<PathBuf, Option<SecretFileStat>>,
}

impl CredentialInventory {
    pub(super) fn new(CredentialSources { variables, project_directory, files }: CredentialSources) -> Self {
        let file_stats = files.into_iter().map(|path| (path, None)).collect();
        Self { variables, project_directory, project_stat: None, file_stats }
    }

    pub(super) fn invalidate_directories(&mut self) {
        self.project_stat = None;
    }

    /// Adds the values that are new since the last call. Old values stay, since old logs contain them.
    pub(super) fn refresh(&mut self, known_values: &mut KnownValues) {
        for (name, value) in self.variables.drain(..) {
            if is_credential_setting(&name, &value) {
                known_values.insert(&value);
            }
            if value.contains(['@', '=', '{', '\n']) || value.contains("hooks") {
                known_values.insert_detected(value.as_bytes(), Syntax::Unknown);
            }
        }
        if let Some(directory) = &self.project_directory {
            let stat = fs::metadata(directory).ok().as_ref().map(get_file_stat);
            let previous_stat = std::mem::replace(&mut self.project_stat, stat);
            if previous_stat != stat {
                let max_directories = if previous_stat.is_none() { MAX_DIRECTORIES } else { 1 };
                for path in find_secret_files(directory, max_directories) {
                    self.file_stats.entry(path).or_default();
                }
            }
        }
        for (path, previous_stat) in &mut self.file_stats {
            let metadata = fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= MAX_FILE_BYTES);
            let stat = metadata.as_ref().map(get_file_stat);
            if std::mem::replace(previous_stat, stat) != stat
                && stat.is_some()
                && let Ok(bytes) = fs::read(path)
            {
                insert_file_values(path, &decode_text(&bytes), known_values);
            }
        }
    }
}

/// In the environment or a secret file, even an ambiguous name such as `VENDOR_KEY` usually holds a credential.
fn is_credential_setting(name: &str, value: &str) -> bool {
    classify_name(name).is_some_and(|class| {
        let syntax =
            if class == NameClass::Key && !value.contains(['/', '.']) { Syntax::Log } else { Syntax::Configuration };
        is_credential_literal(class, value, syntax)
    })
}

fn get_file_stat(metadata: &fs::Metadata) -> SecretFileStat {
    (metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec())
}

fn find_secret_files(project_directory: &Path, max_directories: usize) -> Vec<PathBuf> {
    let repository_depth = project_directory.ancestors().position(|directory| directory.join(".git").exists());
    let parents = project_directory.ancestors().skip(1).take(repository_depth.unwrap_or_default());
    let mut paths: Vec<_> = parents.map(|parent| parent.join(".env")).collect();
    let (mut queue, mut entry_count) = (VecDeque::from([project_directory.to_owned()]), 0);
    for _ in 0..max_directories {
        let Some(directory) = queue.pop_front().filter(|_| entry_count < MAX_ENTRIES) else { break };
        let max_entries = if entry_count == 0 { MAX_ENTRIES } else { MAX_ENTRIES_PER_DIRECTORY };
        for entry in fs::read_dir(directory).into_iter().flatten().flatten().take(max_entries) {
            entry_count += 1;
            let name = entry.file_name();
            let name = name.to_string_lossy();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                queue.extend((!CREDENTIAL_SEARCH_SKIPPED_NAMES.contains(&&*name)).then(|| entry.path()));
            } else if has_secret_name(&entry.path()) {
                paths.push(entry.path());
            }
        }
    }
    paths
}

fn insert_file_values(path: &Path, text: &str, known_values: &mut KnownValues) {
    known_values.insert_detected(text.as_bytes(), Syntax::Configuration);
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if file_name.starts_with(".pgpass") {
            known_values.insert(line.splitn(5, ':').nth(4).unwrap_or_default());
        } else if let Some((name, value)) = line.split_once(['=', ':']) {
            let value = value.trim_matches([' ', '"', '\'', ',', '}']);
            let last_word = split_words(name).last().unwrap_or_default();
            let is_key = last_word.eq_ignore_ascii_case("key") && file_name == "providers.json";
            if is_key
                || is_credential_setting(name, value)
                || file_name.contains("password")
                || is_random(value) && !is_listed(IDENTIFIER_WORDS, last_word)
            {
                known_values.insert(value);
            }
        } else if line == text.trim() {
            known_values.insert(line);
        }
    }
}
