//! The abstract interpreter. It executes a file much as Python would, on values that may be unknown: first the top
//! level, then each task's callable with a task context, then every unvisited function.
//!
//! It updates the `SemanticModel` and runs the rules, and creates no diagnostic itself. Its methods implement Python's
//! semantics. The models of libraries (`stdlib`, `strings`) and of Airflow (`authoring`, `tasks`, `context`,
//! `templates`, `factory`) are functions in their own modules.

mod attributes;
mod authoring;
mod calls;
mod context;
mod expressions;
pub mod factory;
mod imports;
mod statements;
mod stdlib;
mod strings;
mod tasks;
mod templates;
mod worklist;

use worklist::Worklist;

use super::semantic::{CallFrame, ExecutionPhase, SemanticModel};
use super::sink::DiagnosticSink;
use super::value::{AbstractDict, AbstractValue, CallArguments, ScopeId};
use super::{CheckTarget, FileAnalysis, rules};
use crate::dags::code::{FileId, ProjectCode, is_python};
use crate::dags::python;

/// The initial fuel: expressions to evaluate per file. Once it is exhausted, no function is entered again and loops run
/// once.
const MAX_EVALUATIONS: usize = 200_000;

struct AbstractInterpreter<'a> {
    model: SemanticModel<'a>,
    sink: DiagnosticSink,
    worklist: Worklist<'a>,
    /// The functions being run, innermost last.
    call_stack: Vec<&'a python::FunctionDef>,
    /// What the current frame has returned or yielded so far.
    return_value: AbstractValue<'a>,
    fuel: usize,
    loop_depth: usize,
    import_depth: usize,
}

/// Analyses `entry_file` as Python or as dag-factory YAML, according to its extension.
pub fn analyse_file(code: &ProjectCode, target: &CheckTarget, entry_file: FileId) -> FileAnalysis {
    let mut interpreter = AbstractInterpreter {
        model: SemanticModel::new(code, target, entry_file),
        sink: DiagnosticSink::default(),
        worklist: Worklist::new(entry_file),
        call_stack: Vec::new(),
        return_value: AbstractValue::Unknown,
        fuel: MAX_EVALUATIONS,
        loop_depth: 0,
        import_depth: 0,
    };
    let mut declares_dags = false;
    if is_python(&code.get_file(entry_file).path) {
        interpreter.load_module(entry_file);
        declares_dags = !interpreter.model.declarations().dags().is_empty();
        tasks::run_tasks(&mut interpreter);
        interpreter.visit_unreached_code();
        tasks::finish_task_run(&mut interpreter);
        rules::check_dags(&interpreter.model, &mut interpreter.sink);
    } else {
        factory::visit_yaml(&mut interpreter);
    }
    let (uses, reached_files) = interpreter.model.into_references();
    FileAnalysis { entry_file, diagnostics: interpreter.sink.into_diagnostics(), uses, reached_files, declares_dags }
}

impl AbstractInterpreter<'_> {
    fn visit_unreached_code(&mut self) {
        for class in self.worklist.take_classes() {
            tasks::visit_class(self, &class);
        }
        self.model.replace_phase(ExecutionPhase::Unreached);
        while let Some(function) = self.worklist.pop_unvisited_function() {
            let arguments = CallArguments { positional: Vec::new(), keywords: AbstractDict::unknown() };
            match self.worklist.find_uncalled_constructor(function.definition) {
                Some(constructor) => authoring::call_constructor(self, &constructor, arguments, constructor.location),
                None => self.call_function(&function, arguments),
            };
            tasks::run_tasks(self);
        }
    }

    /// Runs `body` in a frame for `file` and `scope`, then restores the current frame.
    fn with_frame<T>(&mut self, file: FileId, scope: ScopeId, body: impl FnOnce(&mut Self) -> T) -> T {
        let saved_frame = self.model.replace_frame(CallFrame { file, scope });
        let saved_return_value = std::mem::take(&mut self.return_value);
        let result = body(self);
        self.model.replace_frame(saved_frame);
        self.return_value = saved_return_value;
        result
    }
}
