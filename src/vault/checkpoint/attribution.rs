//! Attributes each change that a scan found to the command, to another process, or to neither with certainty.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::scope::CheckpointScope;
use crate::platform::is_file_in_use;
use crate::vault::database::DatabaseFile;
use crate::vault::git_state::GitPath;
use crate::vault::heartbeat::HeartbeatDeadline;
use crate::vault::journal::ChangeCause;
use crate::vault::state::{PathChange, PathState, UnknownState};

/// On macOS, checking whether a file is open takes milliseconds.
const MAX_USAGE_CHECKS: usize = 200;

pub struct ChangeAttributor<'a> {
    pub scope: &'a CheckpointScope,
    pub denied_paths: &'a [PathBuf],
    /// Set if the Otto process that ran the command was killed.
    pub deadline: Option<HeartbeatDeadline>,
}

impl ChangeAttributor<'_> {
    /// Pairs each change with `Command` for a known target, `Unknown` if it cannot be the command's, or `Unattributed`.
    pub fn classify_changes(&self, changes: Vec<PathChange>) -> Vec<(PathChange, ChangeCause)> {
        let (mut databases_in_use, mut usage_check_count) = (HashMap::new(), 0);
        let mut is_in_use = |change: &PathChange| match DatabaseFile::from_path(&change.path) {
            Some(database) => *databases_in_use.entry(database).or_insert_with_key(DatabaseFile::is_in_use),
            None if matches!(change.after, PathState::File(_)) => {
                usage_check_count += 1;
                usage_check_count <= MAX_USAGE_CHECKS && is_file_in_use(&change.path)
            }
            None => false,
        };
        let mut classify_change = |mut change: PathChange| {
            let path = &change.path;
            let is_git_state =
                GitPath::from_path(path).is_some_and(|git_path| !self.scope.is_target(git_path.directory));
            let cause = if self.deadline.is_some_and(|deadline| !deadline.covers_path(path)) {
                ChangeCause::Unknown
            } else if self.scope.is_target(path) && !is_git_state {
                ChangeCause::Command
            } else if self.denied_paths.iter().any(|denied_path| path.starts_with(denied_path))
                // Airflow does not remove its own files, and a command that did must be undoable.
                || change.after.exists() && (is_airflow_runtime_file(path) || is_in_use(&change))
            {
                ChangeCause::Unknown
            } else {
                ChangeCause::Unattributed
            };
            // Airflow may connect only briefly, so a closed database may hold its writes, the command's, or both.
            let is_airflow_database =
                || DatabaseFile::from_path(path).is_some_and(|database| database.main_path().ends_with("airflow.db"));
            if cause == ChangeCause::Unattributed && change.after.exists() && is_airflow_database() {
                change.after = PathState::Unknown(UnknownState::Untraced);
            }
            (change, cause)
        };
        changes.into_iter().map(&mut classify_change).collect()
    }
}

/// Whether a running Airflow writes `path` by itself: its logs and process files.
fn is_airflow_runtime_file(path: &Path) -> bool {
    let is_airflow_home = |directory: &Path| {
        directory.ends_with(".astro/standalone")
            || ["airflow.cfg", "airflow.db"].iter().any(|name| directory.join(name).exists())
    };
    path.ancestors().any(|ancestor| {
        let (Some(name), Some(parent)) = (ancestor.file_name().and_then(|name| name.to_str()), ancestor.parent())
        else {
            return false;
        };
        let is_log_directory =
            ["dag_id=", "dag_processor"].iter().any(|prefix| name.starts_with(prefix)) || name == "scheduler";
        let is_process_file = name.starts_with("airflow-")
            && [".pid", ".log", ".out", ".err"].iter().any(|suffix| name.ends_with(suffix));
        let is_home_entry = name == "logs" || name.ends_with(".generated") || name == "standalone_admin_password.txt";
        is_log_directory && parent.ends_with("logs") || (is_process_file || is_home_entry) && is_airflow_home(parent)
    })
}
