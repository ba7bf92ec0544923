//! Detects that another process writes to a file while the traced command has it open. Their writes cannot be told
//! apart, so undo leaves the file alone.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::platform::WriteCloseCounter;
use crate::vault::database::DatabaseFile;

/// A file that was closed more often than the command opened it has had another writer.
struct MonitoredFile {
    watch_descriptor: i32,
    traced_open_count: usize,
}

#[derive(Default)]
pub struct SharingMonitor {
    close_counter: WriteCloseCounter,
    open_files: HashMap<PathBuf, MonitoredFile>,
    open_databases: HashSet<DatabaseFile>,
    shared_paths: HashSet<PathBuf>,
}

impl SharingMonitor {
    /// Call this before the command's first write to `database`, when any process that has it open is another's.
    pub fn monitor_database(&mut self, database: DatabaseFile) {
        if self.open_databases.insert(database.clone()) {
            self.monitor_file(database.main_path(), 0);
            if database.is_in_use() {
                self.shared_paths.extend(database.list_paths());
            }
        }
    }

    /// Starts counting the closes of `path`, which the command has opened `traced_open_count` times so far.
    pub fn monitor_file(&mut self, path: &Path, traced_open_count: usize) {
        if !self.open_files.contains_key(path)
            && let Some(watch_descriptor) = self.close_counter.add_watch(path)
        {
            // A renamed file keeps its watch, whose count has just restarted.
            self.open_files.retain(|_, file| file.watch_descriptor != watch_descriptor);
            self.open_files.insert(path.to_owned(), MonitoredFile { watch_descriptor, traced_open_count });
        }
    }

    /// Counts an open of `path` for writing by the command.
    pub fn count_open(&mut self, path: &Path) {
        if let Some(file) = self.open_files.get_mut(path) {
            file.traced_open_count += 1;
        }
    }

    /// Records that another process has written to `path`.
    pub fn mark_shared(&mut self, path: &Path) {
        self.shared_paths.insert(path.to_owned());
    }

    pub fn is_shared(&self, path: &Path) -> bool {
        self.shared_paths.contains(path)
    }

    /// Updates which files are shared. Once the command has ended, any process with a database open is another's.
    pub fn detect_sharing(&mut self, has_command_ended: bool) {
        for (path, file) in &self.open_files {
            if self.close_counter.read_count(file.watch_descriptor) > file.traced_open_count {
                self.shared_paths.insert(path.clone());
            }
        }
        for database in &self.open_databases {
            if self.shared_paths.contains(database.main_path()) || has_command_ended && database.is_in_use() {
                self.shared_paths.extend(database.list_paths());
            }
        }
    }

    /// Stops monitoring what has no pending change.
    pub fn retain_pending(&mut self, is_pending: impl Fn(&Path) -> bool) {
        self.open_databases.retain(|database| database.list_paths().any(|path| is_pending(&path)));
        let is_open_database = |path: &Path| self.open_databases.iter().any(|database| database.main_path() == path);
        for (_, file) in self.open_files.extract_if(|path, _| !is_pending(path) && !is_open_database(path)) {
            self.close_counter.remove_watch(file.watch_descriptor);
        }
    }
}
