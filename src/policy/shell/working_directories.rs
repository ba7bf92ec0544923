//! Tracks the directories that a command may run in, given the `cd`s before it and whether they could have failed.

use std::collections::BTreeSet;
use std::mem::take;
use std::path::PathBuf;

use super::syntax::ControlOperator;

/// Logical paths, as in bash: links are not resolved.
pub type DirectorySet = BTreeSet<PathBuf>;

#[derive(Clone, Default)]
pub struct WorkingDirectorySet {
    /// The possible working directories of the next command.
    pub current: DirectorySet,
    /// The possible working directories if the list so far succeeds, and if it fails.
    on_success: DirectorySet,
    on_failure: DirectorySet,
    list_start: DirectorySet,
    /// After control flow, any `cd` may or may not have run.
    is_uncertain: bool,
}

impl WorkingDirectorySet {
    pub fn new(cwd: PathBuf) -> Self {
        let current = DirectorySet::from([cwd]);
        Self { list_start: current.clone(), current, ..Self::default() }
    }

    /// Records a command that ran in `cwd` and did not change directory.
    pub fn record_unchanged(&mut self, cwd: PathBuf) {
        self.on_success.insert(cwd.clone());
        self.on_failure.insert(cwd);
    }

    /// Records a `cd` from `cwd` to `target` that may fail.
    pub fn record_fallible_cd(&mut self, cwd: PathBuf, target: PathBuf) {
        self.on_failure.insert(cwd.clone());
        self.record_cd(cwd, target);
    }

    /// Records a `cd` from `cwd` to `target` that cannot fail.
    pub fn record_cd(&mut self, cwd: PathBuf, target: PathBuf) {
        if self.is_uncertain {
            self.record_unchanged(cwd);
            self.record_unchanged(target);
        } else {
            self.on_success.insert(target);
        }
    }

    /// Records control flow, after which every earlier directory remains possible.
    pub fn mark_uncertain(&mut self) {
        self.is_uncertain = true;
        self.current.extend(take(&mut self.on_success).into_iter().chain(take(&mut self.on_failure)));
    }

    /// Selects the directories in which the command after `operator` can run.
    pub fn apply_operator(&mut self, operator: ControlOperator) {
        let next_directories = match operator {
            ControlOperator::Pipe => return,
            ControlOperator::And => take(&mut self.on_success),
            ControlOperator::Or => take(&mut self.on_failure),
            ControlOperator::Sequence => {
                take(&mut self.on_success).into_iter().chain(take(&mut self.on_failure)).collect()
            }
            ControlOperator::Background if self.is_uncertain => return self.mark_uncertain(),
            ControlOperator::Background => {
                (self.on_success, self.on_failure) = Default::default();
                self.list_start.clone()
            }
        };
        // An unreachable command is still evaluated.
        if !next_directories.is_empty() {
            self.current = next_directories;
        } else if operator == ControlOperator::Or && !self.on_success.is_empty() {
            self.current = self.on_success.clone();
        }
        if operator == ControlOperator::Sequence {
            self.list_start = self.current.clone();
        }
    }

    /// Starts a subshell, and returns the state to restore after it.
    pub fn enter_subshell(&mut self) -> Self {
        let inner_state = Self { current: self.current.clone(), list_start: self.current.clone(), ..Self::default() };
        let mut outer_state = std::mem::replace(self, inner_state);
        for cwd in outer_state.current.clone() {
            outer_state.record_unchanged(cwd);
        }
        outer_state
    }
}
