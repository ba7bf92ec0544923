//! The shell analyzer: converts a command line to the operations of every simple command in it.
//!
//! `syntax` finds the commands and `words` expands their arguments. `command` unwraps each and parses it with the
//! `catalogue`, and `operands` determines its file accesses. Unsupported syntax becomes an operation too.

mod arguments;
mod awk;
mod catalogue;
mod command;
mod git;
mod glob;
mod heredoc;
mod invocation;
mod operands;
mod requests;
mod sed;
mod syntax;
mod variables;
mod words;
mod working_directories;

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

pub use invocation::{CommandInvocation, CommandPattern, MatchResult};

use super::context::PolicyContext;
use super::operation::{FileAccess, Operation, OperationKind};
use crate::platform::real_path;
use syntax::{ControlOperator, RedirectKind, ScriptItem, SimpleCommand};
use variables::{ConstantLifetime, ControlFlowState, ShellConstants};
use words::{ArgumentKind, ShellWord, WordExpander};
use working_directories::WorkingDirectorySet;

pub const TOO_COMPLEX_REASON: &str = "the command is too complex to check";
/// Linux's limit on the length of one argument, and so of a command passed to bash.
const MAX_COMMAND_BYTES: usize = 128 << 10;
const MAX_NESTING_DEPTH: usize = 8;
const MAX_COMMAND_COUNT: usize = 2_000;
const MAX_ARGUMENT_COUNT: usize = 20_000;
/// The limit on a command's possible working directories, given the `cd`s before it.
const MAX_WORKING_DIRECTORY_COUNT: usize = 16;
/// Builtins that have the same effect on files for every value of `$?`.
const EXIT_STATUS_CONSUMERS: [&str; 6] = ["echo", "printf", "exit", "return", "test", "["];

/// The operations that `line` may perform when bash runs it in the project directory.
pub fn analyze_command_line(line: &str, context: &PolicyContext) -> Vec<Operation> {
    let (variables, constants) = variables::get_initial_variables(context);
    let mut analyzer = ShellAnalyzer {
        context,
        operations: Vec::new(),
        variables,
        constants,
        exports: Vec::new(),
        written_paths: Vec::new(),
        replaced_paths: Vec::new(),
        resolved_directories: HashMap::new(),
        depth: 0,
        command_count: 0,
        argument_count: 0,
        is_over_limit: line.len() > MAX_COMMAND_BYTES,
    };
    analyzer.analyze_script(line, &context.settings.paths.project);
    if analyzer.is_over_limit {
        analyzer
            .operations
            .push(Operation::new(OperationKind::AlwaysAsk, "the command is too long or too deeply nested to check"));
        analyzer.operations.push(Operation::new(OperationKind::RunProgram, "the command may do anything"));
    }
    analyzer.operations.push(Operation::new(OperationKind::Read, "this runs a command"));
    analyzer.operations
}

struct ShellAnalyzer<'a> {
    context: &'a PolicyContext,
    operations: Vec<Operation>,
    variables: HashMap<String, Vec<String>>,
    constants: ShellConstants,
    /// The `NAME=value` assignments that later commands inherit.
    exports: Vec<ShellWord>,
    /// The paths that the line has written so far.
    written_paths: Vec<PathBuf>,
    /// The paths at which the line has created directories or links, so that the file system no longer shows how they
    /// resolve.
    replaced_paths: Vec<PathBuf>,
    /// Caches the canonical path of each directory.
    resolved_directories: HashMap<PathBuf, PathBuf>,
    depth: usize,
    command_count: usize,
    argument_count: usize,
    /// A `MAX_*` limit was exceeded, so the rest of the line is not analyzed.
    is_over_limit: bool,
}

/// What a command gets on standard input.
#[derive(Clone, Debug, Default)]
enum StdinSource {
    #[default]
    None,
    Text(String),
    /// The names of files.
    FileNames(Vec<ShellWord>),
    Unknown,
}

impl ShellAnalyzer<'_> {
    fn report_unsupported(&mut self, construct: &str) {
        self.operations
            .push(Operation::new(OperationKind::Unanalyzable, format!("{TOO_COMPLEX_REASON}: it has {construct}")));
    }

    fn report_parse_mismatch(&mut self) {
        self.report_unsupported("syntax that Otto cannot follow");
        self.operations.push(Operation::new(OperationKind::RunProgram, "the command may do anything"));
    }

    fn analyze_script(&mut self, text: &str, cwd: &Path) {
        self.is_over_limit |= self.depth >= MAX_NESTING_DEPTH;
        let Some(script) = (!self.is_over_limit).then(|| syntax::parse_script(text)).flatten() else {
            self.is_over_limit = true;
            return;
        };
        if script.has_parse_mismatch {
            self.report_parse_mismatch();
        }
        if let Some(construct) = script.unsupported_construct {
            self.report_unsupported(construct);
        }
        // A nested shell inherits only exported variables, and a wrapper may have changed those.
        let outer_scope = (self.depth > 0).then(|| (std::mem::take(&mut self.constants), self.variables.clone()));
        self.depth += 1;
        self.analyze_items(&script.items, cwd);
        self.depth -= 1;
        if let Some((mut constants, variables)) = outer_scope {
            constants.retain(|name, _| variables.get(name) == self.variables.get(name));
            self.constants = constants;
        }
    }

    fn analyze_items(&mut self, items: &[ScriptItem<'_>], cwd: &Path) {
        let (mut working_directories, mut outer_scopes, mut output) =
            (WorkingDirectorySet::new(cwd.to_owned()), Vec::new(), StdinSource::None);
        let is_pipe = |index: Option<usize>| {
            matches!(index.and_then(|index| items.get(index)), Some(ScriptItem::Operator(ControlOperator::Pipe)))
        };
        let mut control_flow = ControlFlowState::default();
        for (index, item) in items.iter().enumerate() {
            control_flow.advance(item, &mut self.constants);
            self.is_over_limit |= self.command_count > MAX_COMMAND_COUNT
                || self.argument_count > MAX_ARGUMENT_COUNT
                || working_directories.current.len() > MAX_WORKING_DIRECTORY_COUNT;
            match item {
                _ if self.is_over_limit => return,
                ScriptItem::Operator(operator) => working_directories.apply_operator(*operator),
                ScriptItem::SubshellStart => outer_scopes.push(working_directories.enter_subshell()),
                ScriptItem::SubshellEnd => {
                    (working_directories, output) =
                        (outer_scopes.pop().unwrap_or(working_directories), StdinSource::Unknown)
                }
                ScriptItem::ControlFlow => {
                    working_directories.mark_uncertain();
                    output = StdinSource::Unknown;
                }
                ScriptItem::Command(command) => {
                    let stdin = if is_pipe(index.checked_sub(1)) { output.clone() } else { StdinSource::None };
                    let is_in_pipeline = is_pipe(index.checked_sub(1)) || is_pipe(Some(index + 1));
                    let varies_by_directory = working_directories.current.len() > 1
                        && command.words.iter().any(|raw_word| raw_word.contains('$'));
                    let lifetime =
                        control_flow.get_assignment_lifetime().filter(|_| !is_in_pipeline && !varies_by_directory);
                    for cwd in working_directories.current.clone() {
                        let (new_cwd, command_output) =
                            self.analyze_simple_command(command, &cwd, stdin.clone(), lifetime);
                        output = command_output;
                        self.update_working_directories(
                            &mut working_directories,
                            cwd,
                            new_cwd.filter(|_| !is_in_pipeline),
                            command,
                        );
                    }
                }
            }
        }
    }

    fn update_working_directories(
        &self,
        working_directories: &mut WorkingDirectorySet,
        cwd: PathBuf,
        new_cwd: Option<PathBuf>,
        command: &SimpleCommand<'_>,
    ) {
        let Some(target) = new_cwd else { return working_directories.record_unchanged(cwd) };
        let logical_path = normalize_lexically(&target);
        let can_enter = logical_path.is_dir() && rustix::fs::access(&target, rustix::fs::Access::EXEC_OK).is_ok();
        let is_unmodified = self.operations.iter().all(|operation| operation.kind.is_read_only());
        if can_enter && is_unmodified && command.redirects.is_empty() {
            working_directories.record_cd(cwd, logical_path);
        } else {
            // If the logical path does not exist, bash uses the physical path instead.
            working_directories.record_fallible_cd(cwd.clone(), real_path(&target));
            working_directories.record_fallible_cd(cwd, logical_path);
        }
    }

    /// Returns the directory that the command changes to, and its output. `lifetime` applies to its assignments.
    fn analyze_simple_command(
        &mut self,
        command: &SimpleCommand<'_>,
        cwd: &Path,
        mut stdin: StdinSource,
        lifetime: Option<ConstantLifetime>,
    ) -> (Option<PathBuf>, StdinSource) {
        self.command_count += 1;
        for text in &command.substitutions {
            self.analyze_script(text, cwd);
        }
        let is_assignment = |raw_word: &&&str| ShellWord::new(**raw_word).as_assignment().is_some();
        let assignment_count = command.words.iter().take_while(is_assignment).count();
        let program = command.words.get(assignment_count).copied();
        let (words, targets, uses_exit_status, uses_home) = self.run_expander(cwd, |expander| {
            expander.accepts_exit_status = program.is_none_or(|name| EXIT_STATUS_CONSUMERS.contains(&name));
            let mut words: Vec<ShellWord> =
                command.words[..assignment_count].iter().map(|raw_word| expander.expand_assignment(raw_word)).collect();
            for raw_word in &command.words[assignment_count..] {
                if program == Some("export") && is_assignment(&raw_word) && !raw_word.replace("${", "").contains('{') {
                    words.push(expander.expand_assignment(raw_word));
                } else if words.len() <= MAX_ARGUMENT_COUNT {
                    words.extend(expander.expand_word(raw_word));
                }
            }
            expander.accepts_exit_status = false;
            let targets: Vec<_> =
                command.redirects.iter().map(|(_, raw_word)| expander.expand_word(raw_word)).collect();
            (words, targets, expander.uses_exit_status, expander.uses_home)
        });
        self.argument_count += words.len() + targets.iter().map(Vec::len).sum::<usize>();
        if self.argument_count > MAX_ARGUMENT_COUNT {
            self.is_over_limit = true;
            return (None, StdinSource::Unknown);
        }
        stdin = command.heredoc.map_or(stdin, |body| StdinSource::Text(body.to_owned()));
        for ((redirect, _), targets) in command.redirects.iter().zip(targets) {
            for target in &targets {
                self.analyze_redirect(*redirect, target, cwd, &mut stdin);
            }
        }
        let home = ShellWord::new(self.context.settings.paths.home.to_string_lossy());
        // An argument that is `$HOME` alone names that directory, whatever the program.
        if uses_home && words.contains(&home) {
            let operations = self.analyze_file_access(FileAccess::List, &home, cwd);
            self.operations.extend(operations);
        }
        let is_known_assignment =
            self.record_assignments(command, &words, assignment_count, lifetime, uses_exit_status);
        match words.split_first() {
            Some((name, operands)) if ["cd", "pushd"].contains(&name.text.as_str()) => {
                (self.analyze_cd(&words, operands, cwd), StdinSource::None)
            }
            Some(_) if is_known_assignment && assignment_count == 0 => {
                // Rules still see `export`, but it is not too complex to check.
                let first_index = self.operations.len();
                self.analyze_command(&words, 0, cwd, stdin);
                self.operations
                    .extract_if(first_index.., |operation| operation.kind == OperationKind::Unanalyzable)
                    .count();
                (None, StdinSource::None)
            }
            Some(_) if assignment_count < words.len() => {
                let words = [self.exports.as_slice(), &words].concat();
                (None, self.analyze_command(&words, self.exports.len() + assignment_count, cwd, stdin))
            }
            _ => (None, StdinSource::None),
        }
    }

    fn run_expander<T>(&mut self, cwd: &Path, expand: impl FnOnce(&mut WordExpander<'_>) -> T) -> T {
        let home = &self.context.settings.paths.home;
        let mut expander = WordExpander {
            home,
            cwd,
            variables: &self.variables,
            constants: &self.constants,
            accepts_exit_status: false,
            uses_exit_status: false,
            uses_home: false,
            written_paths: &self.written_paths,
            unsupported_construct: None,
            has_parse_mismatch: false,
        };
        let result = expand(&mut expander);
        match (expander.has_parse_mismatch, expander.unsupported_construct) {
            (true, _) => self.report_parse_mismatch(),
            (_, Some(construct)) => self.report_unsupported(construct),
            _ => {}
        }
        result
    }

    fn analyze_redirect(&mut self, redirect: RedirectKind, target: &ShellWord, cwd: &Path, stdin: &mut StdinSource) {
        let is_descriptor = target.text.trim_end_matches('-').bytes().all(|byte| byte.is_ascii_digit());
        let access = match redirect {
            RedirectKind::HereString => return *stdin = StdinSource::Text(target.text.clone()),
            RedirectKind::DuplicateInput if is_descriptor => return *stdin = StdinSource::None,
            RedirectKind::WriteOrDuplicate if is_descriptor => return,
            RedirectKind::Read | RedirectKind::DuplicateInput => FileAccess::Read,
            RedirectKind::Write | RedirectKind::WriteOrDuplicate => FileAccess::Write,
        };
        if access == FileAccess::Read {
            *stdin = StdinSource::None;
        }
        if ["/dev/tcp/", "/dev/udp/"].iter().any(|device| target.text.starts_with(device)) {
            self.operations
                .push(Operation::new(OperationKind::Network, format!("{} is a network connection", target.text)));
        }
        let operations = self.analyze_file_access(access, target, cwd);
        self.operations.extend(operations);
    }

    fn analyze_cd(&mut self, words: &[ShellWord], operands: &[ShellWord], cwd: &Path) -> Option<PathBuf> {
        if words[0].text == "pushd" {
            self.report_unsupported("a stack of directories");
        }
        let home = ShellWord::new(self.context.settings.paths.home.to_string_lossy());
        let target = match operands {
            [] => &home,
            [target] if target.kind == ArgumentKind::Literal && !target.text.starts_with('-') => target,
            [separator, target]
                if separator.text == "--" && target.kind == ArgumentKind::Literal && target.text != "-" =>
            {
                target
            }
            _ => {
                self.analyze_command(words, 0, cwd, StdinSource::None);
                return operands.last().map(|target| cwd.join(&target.text));
            }
        };
        let path = cwd.join(&target.text);
        let operations = self.analyze_file_access(
            FileAccess::List,
            &ShellWord::new(normalize_lexically(&path).to_string_lossy()),
            cwd,
        );
        self.operations.extend(operations);
        Some(path)
    }
}

/// Normalizes `path` as bash's `cd` does: `..` removes the previous component, even if that is a link.
fn normalize_lexically(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut normalized_path, component| {
        if component == Component::ParentDir {
            normalized_path.pop();
        } else {
            normalized_path.push(component);
        }
        normalized_path
    })
}
