//! Parses a command line into a flat list of simple commands and operators.
//!
//! tree-sitter finds the tokens, but it differs from bash in edge cases. So words are sliced from the source, and all
//! text between tokens must be whitespace. Any mismatch makes the line too complex to check.

use std::ops::{ControlFlow, Range};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::heredoc::{self, Heredoc};

/// The parser reports after every hundred steps. Ordinary text needs about one step a byte.
const MAX_PARSER_REPORTS: usize = 2_000;

const WORD_NODE_KINDS: &str = "word string raw_string ansi_c_string translated_string number concatenation expansion \
    simple_expansion command_substitution process_substitution arithmetic_expansion brace_expression \
    variable_assignment variable_name regex extglob_pattern test_operator file_descriptor";
const KEYWORDS: &str = "if then elif else fi while until do done case esac function ;; ;& ;;& ( ) (( ))";

#[derive(Debug, Default)]
pub struct ShellScript<'a> {
    pub items: Vec<ScriptItem<'a>>,
    /// The first construct that makes the script too complex to check.
    pub unsupported_construct: Option<&'static str>,
    /// Bash may parse the script differently.
    pub has_parse_mismatch: bool,
}

#[derive(Debug)]
pub enum ScriptItem<'a> {
    Command(SimpleCommand<'a>),
    Operator(ControlOperator),
    /// A subshell's start and end.
    SubshellStart,
    SubshellEnd,
    /// A keyword, brace or `!`, after which it is unknown which commands have run.
    ControlFlow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ControlOperator {
    And,
    Or,
    Pipe,
    Sequence,
    Background,
}

/// Words are unexpanded source text, including quotes.
#[derive(Debug, Default)]
pub struct SimpleCommand<'a> {
    pub words: Vec<&'a str>,
    pub redirects: Vec<(RedirectKind, &'a str)>,
    pub heredoc: Option<&'a str>,
    /// The text of each command substitution.
    pub substitutions: Vec<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RedirectKind {
    Read,
    Write,
    /// `>&`, whose target is a descriptor or a file.
    WriteOrDuplicate,
    /// `<&`
    DuplicateInput,
    /// `<<<`
    HereString,
}

/// None if parsing `text` exceeds `MAX_PARSER_REPORTS`.
pub fn parse_script(text: &str) -> Option<ShellScript<'_>> {
    let mut words = text.split(' ').filter(|word| !word.is_empty()).peekable();
    let is_keyword = |word: &&str| is_in_list(word, KEYWORDS);
    // Plain words need no parser, whose first use costs more than the rest of a decision.
    if text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" _-./:,+@".contains(&byte))
        && !words.peek().is_some_and(is_keyword)
    {
        let command = SimpleCommand { words: words.collect(), ..SimpleCommand::default() };
        return Some(ShellScript { items: vec![ScriptItem::Command(command)], ..ShellScript::default() });
    }
    let (heredocs, masked_text) = heredoc::extract_heredocs(text);
    let tree = parse_syntax_tree(&masked_text)?;
    let mut parser = ScriptParser { text, masked_text, heredocs, ..ScriptParser::default() };
    parser.script.has_parse_mismatch = tree.root_node().has_error() || text.contains('\0');
    visit_nodes(tree.root_node(), |node, parent| parser.visit_node(node, parent));
    Some(parser.finish())
}

fn is_in_list(word: &str, list: &str) -> bool {
    list.split(' ').any(|item| item == word)
}

fn parse_syntax_tree(text: &[u8]) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let mut report_count = 0;
    let mut check_progress = |state: &ParseState| {
        // A step of error recovery costs as much as many ordinary ones.
        report_count += if state.has_error() { 20 } else { 1 };
        if report_count > MAX_PARSER_REPORTS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let options = ParseOptions::new().progress_callback(&mut check_progress);
    parser.parse_with_options(&mut |offset, _| text.get(offset..).unwrap_or_default(), None, Some(options))
}

/// Visits nodes in source order, without recursion. `enter` gets a node and its parent's kind, and returns whether to
/// descend.
fn visit_nodes<'t>(root: Node<'t>, mut enter: impl FnMut(Node<'t>, &str) -> bool) {
    let (mut cursor, mut parents) = (root.walk(), Vec::new());
    loop {
        let node = cursor.node();
        if enter(node, parents.last().copied().unwrap_or_default()) && cursor.goto_first_child() {
            parents.push(node.kind());
            continue;
        }
        while !cursor.goto_next_sibling() {
            if parents.pop().is_none() || !cursor.goto_parent() {
                return;
            }
        }
    }
}

#[derive(Default)]
struct ScriptParser<'a> {
    text: &'a str,
    /// The parser's input: `text` with heredocs masked.
    masked_text: Vec<u8>,
    /// The heredocs whose operator has not been reached yet.
    heredocs: Vec<Heredoc>,
    script: ShellScript<'a>,
    /// Where the last token ended.
    offset: usize,
    /// A word may come as several tokens.
    word: Option<Range<usize>>,
    /// The redirection whose target is the next word.
    redirect: Option<RedirectKind>,
    /// The range of the last heredoc's masked operator.
    masked_operator: Range<usize>,
    /// The start of that heredoc's lines, which must be between tokens.
    pending_line_end: Option<usize>,
}

impl<'a> ScriptParser<'a> {
    fn get_source(&self, range: Range<usize>) -> &'a str {
        self.text.get(range).unwrap_or_default()
    }

    fn visit_node(&mut self, node: Node<'_>, parent: &str) -> bool {
        let (kind, source) = (node.kind(), self.get_source(node.byte_range()));
        let is_arithmetic = kind == "compound_statement" && source.starts_with("((");
        let is_label = ["case_statement", "case_item", "function_definition"].contains(&parent)
            && is_in_list(kind, WORD_NODE_KINDS);
        let is_loop_head = parent == "c_style_for_statement" && !["do_group", "compound_statement"].contains(&kind);
        match kind {
            _ if node.start_byte() == node.end_byte() || kind == "\n" => {}
            _ if self.masked_operator.contains(&node.start_byte()) => {
                self.script.has_parse_mismatch |= node.end_byte() != self.masked_operator.end
            }
            "heredoc_redirect" => self.script.has_parse_mismatch = true,
            "<" => match self.heredocs.iter().position(|heredoc| heredoc.operator.start == node.start_byte()) {
                Some(index) => {
                    let heredoc = self.heredocs.remove(index);
                    self.start_heredoc(node, &heredoc);
                }
                None => self.start_redirect(node, Some(RedirectKind::Read)),
            },
            "comment" => {
                self.script.has_parse_mismatch |= self.word.is_some() && self.skip_gap(node.start_byte());
                self.skip_token(node.byte_range());
            }
            _ if is_label || is_loop_head || is_arithmetic || kind == "test_command" && source.starts_with("[[") => {
                self.skip_token(node.byte_range());
                self.collect_substitutions(node);
                self.script.unsupported_construct.get_or_insert("control flow");
                self.script.items.push(ScriptItem::ControlFlow);
            }
            _ if is_in_list(kind, WORD_NODE_KINDS) && node.is_named() => self.add_to_word(node),
            _ if node.child_count() > 0 => return true,
            _ => self.parse_token(node, source, parent),
        }
        false
    }

    fn parse_token(&mut self, node: Node<'_>, source: &str, parent: &str) {
        let item = match (source, parent) {
            ("&&", _) => ScriptItem::Operator(ControlOperator::And),
            ("||", _) => ScriptItem::Operator(ControlOperator::Or),
            ("|" | "|&", _) => ScriptItem::Operator(ControlOperator::Pipe),
            (";", _) => ScriptItem::Operator(ControlOperator::Sequence),
            ("&", _) => ScriptItem::Operator(ControlOperator::Background),
            ("(", "subshell") => ScriptItem::SubshellStart,
            (")", "subshell") => ScriptItem::SubshellEnd,
            ("{" | "}", "compound_statement") | ("!", "negated_command") | ("in", "case_statement") => {
                ScriptItem::ControlFlow
            }
            (">" | ">>" | ">|" | "&>" | "&>>", _) => return self.start_redirect(node, Some(RedirectKind::Write)),
            (">&", _) => return self.start_redirect(node, Some(RedirectKind::WriteOrDuplicate)),
            ("<&", _) => return self.start_redirect(node, Some(RedirectKind::DuplicateInput)),
            ("<<<", _) => return self.start_redirect(node, Some(RedirectKind::HereString)),
            ("<&-" | ">&-", _) => return self.start_redirect(node, None),
            _ if is_in_list(source, KEYWORDS) => {
                self.script.unsupported_construct.get_or_insert("control flow");
                ScriptItem::ControlFlow
            }
            _ => return self.add_to_word(node),
        };
        self.skip_token(node.byte_range());
        self.script.has_parse_mismatch |= self.redirect.take().is_some();
        self.script.items.push(item);
    }

    /// Skips the text before the token at `start`. Returns whether that token is adjacent to the previous one.
    fn skip_gap(&mut self, start: usize) -> bool {
        let gap_bytes = self.masked_text.get(self.offset..start).unwrap_or_default();
        // The parser drops a lone dash before some redirections, as in `sort - 2>&1`.
        if let Some(dash_offset) =
            gap_bytes.iter().position(|byte| *byte == b'-').filter(|_| gap_bytes.trim_ascii() == b"-")
        {
            return self.recover_dropped_dash(self.offset + dash_offset, start);
        }
        let gap = String::from_utf8_lossy(gap_bytes).replace("\\\n", "");
        self.pending_line_end.take_if(|line_end| (self.offset..start).contains(line_end));
        self.script.has_parse_mismatch |= start < self.offset || gap.contains(|c| !matches!(c, ' ' | '\t' | '\n'));
        self.offset = start;
        if !gap.is_empty() {
            self.end_word();
        }
        if gap.contains('\n') {
            self.script.has_parse_mismatch |= self.redirect.take().is_some();
            if !matches!(self.script.items.last(), Some(ScriptItem::Operator(_))) {
                self.script.items.push(ScriptItem::Operator(ControlOperator::Sequence));
            }
        }
        gap.is_empty()
    }

    fn recover_dropped_dash(&mut self, dash_offset: usize, next_offset: usize) -> bool {
        self.extend_word(dash_offset..dash_offset + 1);
        self.skip_gap(next_offset)
    }

    fn skip_token(&mut self, token: Range<usize>) {
        self.skip_gap(token.start);
        self.end_word();
        self.offset = token.end;
    }

    fn get_current_command(&mut self) -> &mut SimpleCommand<'a> {
        if !matches!(self.script.items.last(), Some(ScriptItem::Command(_))) {
            self.script.items.push(ScriptItem::Command(SimpleCommand::default()));
        }
        match self.script.items.last_mut() {
            Some(ScriptItem::Command(command)) => command,
            _ => unreachable!("a command was just pushed"),
        }
    }

    fn add_to_word(&mut self, node: Node<'_>) {
        // A token may begin with the line break before it.
        let start = node.end_byte() - self.get_source(node.byte_range()).trim_start_matches([' ', '\t', '\n']).len();
        self.extend_word(start..node.end_byte());
        self.collect_substitutions(node);
    }

    fn extend_word(&mut self, token: Range<usize>) {
        self.skip_gap(token.start);
        self.word = Some(self.word.as_ref().map_or(token.start, |word| word.start)..token.end);
        self.offset = token.end;
    }

    fn end_word(&mut self) {
        let Some(word) = self.word.take().map(|range| self.get_source(range)) else { return };
        match self.redirect.take() {
            Some(redirect) => self.get_current_command().redirects.push((redirect, word)),
            None => self.get_current_command().words.push(word),
        }
    }

    fn start_redirect(&mut self, node: Node<'_>, redirect: Option<RedirectKind>) {
        if self.skip_gap(node.start_byte()) && !node.kind().starts_with('&') && self.redirect.is_none() {
            let adjacent_word = self.word.clone().map(|range| self.get_source(range)).unwrap_or_default();
            // `{name}>file` sets a variable.
            self.script.has_parse_mismatch |= adjacent_word.starts_with('{') && adjacent_word.ends_with('}');
            self.word.take_if(|_| adjacent_word.len() < 4 && adjacent_word.bytes().all(|byte| byte.is_ascii_digit()));
        }
        self.skip_token(node.byte_range());
        self.script.has_parse_mismatch |= std::mem::replace(&mut self.redirect, redirect).is_some();
    }

    fn collect_substitutions(&mut self, node: Node<'_>) {
        let mut substitutions = Vec::new();
        visit_nodes(node, |node, _| {
            let is_substitution = ["command_substitution", "process_substitution"].contains(&node.kind());
            let source = self.get_source(node.byte_range()).trim_start().trim_start_matches(['$', '<', '>']);
            substitutions.extend(source.get(1..source.len().saturating_sub(1)).filter(|_| is_substitution));
            if is_substitution {
                // The substitution is parsed separately, including its heredocs.
                let contains_offset = |offset: usize| node.byte_range().contains(&offset);
                self.heredocs
                    .retain(|heredoc| !(contains_offset(heredoc.operator.start) && contains_offset(heredoc.lines.end)));
            }
            !is_substitution
        });
        if !substitutions.is_empty() {
            self.script.unsupported_construct.get_or_insert("a substitution");
            self.get_current_command().substitutions.extend(substitutions);
        }
    }

    /// Attaches `heredoc`, whose operator is `node`, to the current command.
    fn start_heredoc(&mut self, node: Node<'_>, heredoc: &Heredoc) {
        self.start_redirect(node, None);
        self.masked_operator = heredoc.operator.clone();
        self.offset = heredoc.operator.end;
        self.script.has_parse_mismatch |= self.pending_line_end.replace(heredoc.lines.start).is_some();
        let body = self.get_source(heredoc.body.clone());
        if heredoc.is_expanded && heredoc::has_expansion(body) {
            self.script.unsupported_construct.get_or_insert("a variable or substitution in a here document");
            self.script.has_parse_mismatch |= body.contains('`') || body.contains("$(");
        }
        self.get_current_command().heredoc = Some(body);
    }

    fn finish(mut self) -> ShellScript<'a> {
        self.skip_token(self.text.len()..self.text.len());
        self.script.has_parse_mismatch |=
            self.redirect.is_some() || self.pending_line_end.is_some() || !self.heredocs.is_empty();
        if self.script.has_parse_mismatch {
            // Split the text at every separator, so that its commands are still evaluated.
            for fragment in
                self.text.split(['\n', ';', '&', '|', '(', ')', '`']).filter(|fragment| !fragment.trim().is_empty())
            {
                let command =
                    SimpleCommand { words: fragment.split_whitespace().collect(), ..SimpleCommand::default() };
                self.script.items.extend([ScriptItem::ControlFlow, ScriptItem::Command(command)]);
            }
        }
        self.script
    }
}
