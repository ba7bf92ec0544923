//! The semantic model: what is known about the program at the interpreter's current position.
//!
//! The interpreter writes it and the rules read it. It contains no diagnostics and evaluates no code.

mod dag;
mod declarations;
mod scopes;
mod task_run;

use std::collections::HashSet;

pub use dag::{DagDeclaration, ScheduleKind};
pub use declarations::{Declarations, TaskDeclaration};
pub use scopes::ScopeTable;
pub use task_run::{MissingValue, MissingValueCause, ReadSite, TaskRun};

use super::diagnostic::FileRange;
use super::value::{AbstractValue, CallArguments, ScopeId};
use super::{CallSite, CheckTarget, SymbolUse};
use crate::dags::code::{FileId, ProjectCode};
use crate::dags::python::ByteSpan;

/// The model of one entry file and of the modules and templates that it uses.
pub struct SemanticModel<'a> {
    code: &'a ProjectCode,
    target: &'a CheckTarget,
    entry_file: EntryFile,
    frame: CallFrame,
    phase: ExecutionPhase,
    guard: GuardState,
    scopes: ScopeTable<'a>,
    declarations: Declarations<'a>,
    task_run: TaskRun,
    uses: Vec<SymbolUse>,
    /// Every file that was imported or rendered.
    reached_files: HashSet<FileId>,
}

struct EntryFile {
    id: FileId,
    is_dag_file: bool,
    mentions_airflow_sdk: bool,
}

/// The file and the scope of the code that is being interpreted.
#[derive(Clone, Copy)]
pub struct CallFrame {
    pub file: FileId,
    pub scope: ScopeId,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ExecutionPhase {
    Import,
    /// In a task or a callback.
    Task,
    /// In code that nothing is known to call.
    Unreached,
}

/// The conditions that the enclosing `try` blocks and version tests handle.
#[derive(Clone, Copy, Default)]
pub struct GuardState {
    /// A bit set of the `ExceptionKind`s that are caught.
    pub caught_mask: u8,
    /// Whether a test of the Airflow version selected this code.
    pub is_version_gated: bool,
}

#[derive(Clone, Copy)]
pub enum ExceptionKind {
    Import = 1,
    Key = 2,
    Attribute = 4,
    Type = 8,
}

/// Queries.
impl<'a> SemanticModel<'a> {
    pub fn code(&self) -> &'a ProjectCode {
        self.code
    }

    pub fn target(&self) -> &'a CheckTarget {
        self.target
    }

    pub fn entry_file(&self) -> FileId {
        self.entry_file.id
    }

    pub fn frame(&self) -> CallFrame {
        self.frame
    }

    pub fn phase(&self) -> ExecutionPhase {
        self.phase
    }

    pub fn guard(&self) -> GuardState {
        self.guard
    }

    pub fn scopes(&self) -> &ScopeTable<'a> {
        &self.scopes
    }

    pub fn declarations(&self) -> &Declarations<'a> {
        &self.declarations
    }

    pub fn task_run(&self) -> &TaskRun {
        &self.task_run
    }

    /// Whether the entry file is in the Dags directory and mentions `airflow`, so that Airflow parses it.
    pub fn is_entry_dag_file(&self) -> bool {
        self.entry_file.is_dag_file
    }

    /// Whether the code was written for Airflow 2 and is checked for 3.
    pub fn is_migrating_to_airflow_3(&self) -> bool {
        let current_version = self.target.current_version.as_ref();
        self.target.is_airflow_3()
            && current_version.map_or(!self.entry_file.mentions_airflow_sdk, |version| version.major() < 3)
    }

    /// Whether an enclosing handler catches `exception`.
    pub fn catches(&self, exception: ExceptionKind) -> bool {
        self.guard.caught_mask & exception as u8 != 0
    }

    /// Returns the Dag of the task that is being interpreted.
    pub fn get_running_dag(&self) -> Option<&DagDeclaration<'a>> {
        self.task_run.dag().map(|dag| self.declarations.get_dag(dag))
    }

    /// Whether the runs of the task that is being interpreted have no logical date.
    pub fn lacks_logical_date(&self) -> bool {
        self.target.is_airflow_3()
            && self.get_running_dag().is_some_and(|dag| dag.get_schedule_kind() == ScheduleKind::Dateless)
    }

    /// Pairs `span` with the file of the current frame.
    pub fn to_file_range(&self, span: ByteSpan) -> FileRange {
        FileRange { file: self.frame.file, span }
    }

    pub fn get_source_text(&self, location: FileRange) -> &'a str {
        &self.code.get_file(location.file).text()[location.span.range()]
    }
}

/// Updates, for the interpreter. A rule has only a shared reference.
impl<'a> SemanticModel<'a> {
    pub fn new(code: &'a ProjectCode, target: &'a CheckTarget, entry_file: FileId) -> Self {
        let file = code.get_file(entry_file);
        Self {
            code,
            target,
            entry_file: EntryFile {
                id: entry_file,
                is_dag_file: file.path.starts_with(&code.dags_directory) && file.text().contains("airflow"),
                mentions_airflow_sdk: file.text().contains("airflow.sdk"),
            },
            frame: CallFrame { file: entry_file, scope: 0 },
            phase: ExecutionPhase::Import,
            guard: GuardState::default(),
            scopes: ScopeTable::default(),
            declarations: Declarations::default(),
            task_run: TaskRun::default(),
            uses: Vec::new(),
            reached_files: HashSet::new(),
        }
    }

    pub fn scopes_mut(&mut self) -> &mut ScopeTable<'a> {
        &mut self.scopes
    }

    pub fn declarations_mut(&mut self) -> &mut Declarations<'a> {
        &mut self.declarations
    }

    pub fn task_run_mut(&mut self) -> &mut TaskRun {
        &mut self.task_run
    }

    pub fn replace_frame(&mut self, frame: CallFrame) -> CallFrame {
        std::mem::replace(&mut self.frame, frame)
    }

    pub fn replace_phase(&mut self, phase: ExecutionPhase) -> ExecutionPhase {
        std::mem::replace(&mut self.phase, phase)
    }

    pub fn replace_guard(&mut self, guard: GuardState) -> GuardState {
        std::mem::replace(&mut self.guard, guard)
    }

    pub fn replace_version_gate(&mut self, is_version_gated: bool) -> bool {
        std::mem::replace(&mut self.guard.is_version_gated, is_version_gated)
    }

    pub fn set_caught_mask(&mut self, caught_mask: u8) {
        self.guard.caught_mask = caught_mask;
    }

    /// Adds the `ExceptionKind`s in `handler_mask` to those that are caught.
    pub fn add_handlers(&mut self, handler_mask: u8) {
        self.guard.caught_mask |= handler_mask;
    }

    /// Binds `name` in the current scope.
    pub fn bind_name(&mut self, name: &'a str, value: AbstractValue<'a>) {
        self.scopes.bind_name(self.frame.scope, name, value);
    }

    /// Records that the code uses `value` in a way that raises on `None`.
    pub fn mark_dereferenced(&mut self, value: &AbstractValue) {
        let is_caught = self.catches(ExceptionKind::Attribute);
        self.task_run.mark_dereferenced(value, is_caught, self.entry_file.mentions_airflow_sdk);
    }

    pub fn record_reached_file(&mut self, file: FileId) {
        self.reached_files.insert(file);
    }

    /// Records a use of `name` if it is in a watched package and no `ImportError` handler guards it.
    pub fn record_use(&mut self, name: &str, arguments: Option<&CallArguments>, location: FileRange) {
        let is_in_package = |package: &String| name.split('.').next() == Some(package);
        if self.catches(ExceptionKind::Import) || !self.target.watched_packages.iter().any(is_in_package) {
            return;
        }
        let call = arguments.map(|CallArguments { positional, keywords }| CallSite {
            positional_count: positional.len(),
            keywords: keywords.entries.iter().map(|entry| (entry.key.to_string(), entry.location)).collect(),
            is_open: keywords.is_open || self.declarations.has_enclosing_default_args(),
        });
        self.uses.push(SymbolUse { name: name.to_owned(), location, call });
    }

    /// Returns the recorded uses and the reached files.
    pub fn into_references(self) -> (Vec<SymbolUse>, HashSet<FileId>) {
        (self.uses, self.reached_files)
    }
}
