//! Shell variables: which values the analyzer can rely on, and which assignments reach later commands.
//!
//! `ShellAnalyzer::variables` holds every value that a variable may have. A variable in `ShellAnalyzer::constants` has
//! exactly that value at the current command. Expanding any other variable makes the line too complex to check.

use std::collections::HashMap;

use super::syntax::{ControlOperator, ScriptItem, SimpleCommand};
use super::words::{ArgumentKind, ShellWord};
use super::{ShellAnalyzer, catalogue};
use crate::policy::context::PolicyContext;

pub type ShellConstants = HashMap<String, ShellConstant>;

#[derive(Clone, Copy, Debug)]
pub struct ShellConstant {
    lifetime: ConstantLifetime,
    /// The value is a copy of `$?`: a number from 0 to 255, represented by `0`.
    pub is_exit_status: bool,
}

/// How long an assigned value stays certain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConstantLifetime {
    /// Set before bash starts.
    Process,
    Script,
    /// Assigned after `&&`, so certain only until that chain ends.
    AndChain,
}

/// The position in a script's control flow, which decides whether an assignment is certain to run in this shell.
#[derive(Default)]
pub struct ControlFlowState {
    follows_and: bool,
    follows_or: bool,
    follows_compound_command: bool,
}

impl ControlFlowState {
    /// Moves past `item`, and removes the constants that are no longer certain after it.
    pub fn advance(&mut self, item: &ScriptItem<'_>, constants: &mut ShellConstants) {
        match item {
            ScriptItem::Command(_) | ScriptItem::Operator(ControlOperator::Pipe) => {}
            ScriptItem::Operator(ControlOperator::And) => self.follows_and = true,
            ScriptItem::SubshellStart | ScriptItem::SubshellEnd | ScriptItem::ControlFlow => {
                self.follows_compound_command = true
            }
            ScriptItem::Operator(
                operator @ (ControlOperator::Or | ControlOperator::Sequence | ControlOperator::Background),
            ) => {
                (self.follows_and, self.follows_or) = (false, *operator == ControlOperator::Or);
                constants.retain(|_, constant| match constant.lifetime {
                    ConstantLifetime::Process => true,
                    // A background list runs in a subshell.
                    ConstantLifetime::Script => *operator != ControlOperator::Background,
                    ConstantLifetime::AndChain => false,
                });
            }
        }
    }

    /// None if an assignment at this position may be skipped.
    pub fn get_assignment_lifetime(&self) -> Option<ConstantLifetime> {
        let lifetime = if self.follows_and { ConstantLifetime::AndChain } else { ConstantLifetime::Script };
        (!self.follows_or && !self.follows_compound_command).then_some(lifetime)
    }
}

/// The values and constants that every command starts with. `WordExpander` computes `$HOME` and `$PWD`.
pub fn get_initial_variables(context: &PolicyContext) -> (HashMap<String, Vec<String>>, ShellConstants) {
    let scratch = context.workspace_roots.scratch().to_str();
    let variables = scratch.map(|path| ("TMPDIR".to_owned(), vec![path.to_owned()])).into_iter().collect();
    let names = [Some("PWD"), scratch.map(|_| "TMPDIR"), context.settings.env.get("HOME").map(|_| "HOME")];
    let constant = ShellConstant { lifetime: ConstantLifetime::Process, is_exit_status: false };
    (variables, names.into_iter().flatten().map(|name| (name.to_owned(), constant)).collect())
}

/// Whether bash stores the literal text in `name` with no other effect on the shell or on program lookup.
fn is_ordinary_variable(name: &str) -> bool {
    let is_listed = |list| catalogue::list_contains(list, name);
    let affects_execution = is_listed("+potent-variables") && !is_listed("+harmless-variables");
    !name.ends_with('+') && !affects_execution && !is_listed("+shell-variables")
}

impl ShellAnalyzer<'_> {
    /// Records `NAME=value`, alone or after `export`, and the values of a `for` loop.
    /// Returns whether `words` are assignments whose whole effect is known.
    pub(super) fn record_assignments(
        &mut self,
        command: &SimpleCommand<'_>,
        words: &[ShellWord],
        assignment_count: usize,
        lifetime: Option<ConstantLifetime>,
        uses_exit_status: bool,
    ) -> bool {
        let is_assignment_only = assignment_count > 0 && assignment_count == words.len();
        let is_export = command.words.first() == Some(&"export");
        let assignments: Vec<(&str, Vec<ShellWord>)> = match words {
            [keyword, name, _, values @ ..] if keyword.text == "for" => vec![(&name.text, values.to_vec())],
            [first, ..]
                if is_assignment_only || ["export", "declare", "local", "readonly"].contains(&first.text.as_str()) =>
            {
                let assignment_words = words.iter().filter_map(|word| Some((word, word.as_assignment()?)));
                assignment_words.map(|(word, (name, value))| (name, vec![word.with_text(value)])).collect()
            }
            _ => {
                // In POSIX mode, an assignment before a special builtin outlasts the command.
                for (name, _) in words[..assignment_count].iter().filter_map(ShellWord::as_assignment) {
                    self.constants.remove(name);
                }
                return false;
            }
        };
        let operands = &words[usize::from(is_export)..];
        let is_plain_assignment = |word: &ShellWord| {
            let is_plain = |(name, value): (&str, &str)| is_ordinary_variable(name) && !value.contains(":~");
            word.kind == ArgumentKind::Literal && word.as_assignment().is_some_and(is_plain)
        };
        // Words are expanded together, but bash assigns from left to right.
        let depends_on_order = operands.len() > 1 && command.words.iter().any(|raw_word| raw_word.contains('$'));
        let is_fully_known = (is_assignment_only || is_export)
            && words.len() == command.words.len()
            && command.redirects.is_empty()
            && !operands.is_empty()
            && !depends_on_order
            && operands.iter().all(is_plain_assignment);
        let lifetime = lifetime.filter(|_| is_fully_known);
        if lifetime.is_none() {
            self.report_unsupported("a variable");
        }
        for (name, values) in assignments {
            let literals =
                values.into_iter().filter(|value| value.kind == ArgumentKind::Literal).map(|value| value.text);
            self.variables.insert(name.to_owned(), literals.collect());
            self.constants.remove(name);
            if let Some(lifetime) = lifetime {
                self.constants.insert(name.to_owned(), ShellConstant { lifetime, is_exit_status: uses_exit_status });
            }
        }
        self.variables.retain(|_, values| !values.is_empty());
        if is_fully_known {
            for word in operands {
                self.record_export(word, is_export);
            }
        }
        lifetime.is_some()
    }

    /// An exported variable affects each later command as `NAME=value command` would.
    fn record_export(&mut self, assignment: &ShellWord, is_export: bool) {
        let Some((name, _)) = assignment.as_assignment() else { return };
        let has_same_name = |word: &ShellWord| word.as_assignment().is_some_and(|(other_name, _)| other_name == name);
        let is_inherited = self.context.settings.env.iter().any(|(inherited_name, _)| inherited_name == name);
        let is_exported = is_export || is_inherited || self.exports.iter().any(has_same_name);
        if is_exported && !self.exports.contains(assignment) {
            self.exports.push(assignment.clone());
        }
    }
}
