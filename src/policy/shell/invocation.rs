//! A simple command in the form that rules match, and the `Bash(…)` patterns. Both compare whole words.

use std::path::{Path, PathBuf};

use super::words::{ArgumentKind, ShellWord};
use crate::policy::wildcard;

#[derive(Debug, Default)]
pub struct CommandInvocation {
    /// The command as written, then again from within each wrapper.
    pub(super) layers: Vec<WrapperLayer>,
    /// The leading words that identify the program and its subcommand, if a prefix rule is safe to offer.
    pub(super) rule_prefix: Option<Vec<String>>,
    pub(super) is_git: bool,
    /// For dbt, the `profiles.yml` that it reads.
    pub dbt_profiles_file: Option<PathBuf>,
    /// For dbt, whether the subcommand may open a connection to the target.
    pub may_connect_to_warehouse: bool,
}

#[derive(Debug)]
pub(super) struct WrapperLayer {
    pub words: Vec<ShellWord>,
    /// An allow rule must contain this many words, so that one for `env` does not cover every wrapped command. None if
    /// a wrapper has changed the meaning of the words, in which case only deny and ask rules match them.
    pub min_word_count: Option<usize>,
}

impl CommandInvocation {
    /// For a call of the `af` tool, so that rules for the `af` program apply to it too.
    pub fn from_af_command(command: &str) -> Self {
        let arguments = shlex::split(command).unwrap_or_default();
        let words: Vec<String> = ["af".to_owned()].into_iter().chain(arguments).collect();
        let rule_prefix = words.iter().take(3).take_while(|word| !word.starts_with('-')).cloned().collect();
        let layer = WrapperLayer { words: words.into_iter().map(ShellWord::new).collect(), min_word_count: Some(1) };
        Self { layers: vec![layer], rule_prefix: Some(rule_prefix), ..Self::default() }
    }

    /// The shell-quoted prefix for a rule that allows similar commands. None if it would contain a wildcard.
    pub fn format_rule_prefix(&self) -> Option<String> {
        let words = self.rule_prefix.as_ref().filter(|words| !words.iter().any(|word| word.contains('*')))?;
        let is_plain =
            |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-./:=+@,".contains(c));
        let quoted_words =
            words.iter().map(|word| if is_plain(word) { Some(word.into()) } else { shlex::try_quote(word).ok() });
        Some(quoted_words.collect::<Option<Vec<_>>>()?.join(" "))
    }

    /// Whether the program is the system's git, not started through a runner.
    pub fn is_git(&self) -> bool {
        self.is_git
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MatchResult {
    NoMatch,
    /// The result depends on the value of a variable or substitution.
    Possible,
    Match,
}

pub struct CommandPattern {
    text: String,
    words: Vec<String>,
    /// It ends in `:*` or `*`, so more words may follow.
    is_prefix: bool,
}

impl CommandPattern {
    /// Expands a leading `~/` in each word to `home`. None if `text` is empty or has unbalanced quotes.
    pub fn parse(text: &str, home: &Path) -> Option<Self> {
        // A rule pasted from a web page may have no-break spaces.
        let normalized_text = text.replace(|c: char| c.is_whitespace() && !c.is_ascii(), " ");
        let prefix = normalized_text.strip_suffix(":*").or_else(|| normalized_text.strip_suffix(" *"));
        let expand_home =
            |word: String| word.strip_prefix("~/").map_or(word.clone(), |rest| home.join(rest).display().to_string());
        let words: Vec<String> =
            shlex::split(prefix.unwrap_or(&normalized_text))?.into_iter().map(expand_home).collect();
        (!words.is_empty()).then(|| Self { text: text.to_owned(), words, is_prefix: text.ends_with('*') })
    }

    /// Whether the pattern's text equals the whole command `line`.
    pub fn equals_command_line(&self, line: &str) -> bool {
        self.text == line.trim()
    }

    /// Matches as an allow rule: literal words only, in order.
    pub fn allows_invocation(&self, command: &CommandInvocation) -> bool {
        command.layers.iter().any(|WrapperLayer { words, min_word_count }| {
            let is_match = |(pattern_word, word): (&String, &ShellWord)| {
                word.kind == ArgumentKind::Literal && wildcard::matches_pattern(pattern_word, &word.text)
            };
            min_word_count.is_some_and(|min_word_count| min_word_count <= self.words.len())
                && (words.len() == self.words.len() || self.is_prefix && words.len() > self.words.len())
                && self.words.iter().zip(words).all(is_match)
        })
    }

    /// Matches as a deny or ask rule, ignoring wrappers, the program's path, options before a subcommand, and flag
    /// order.
    pub fn match_restriction(&self, command: &CommandInvocation) -> MatchResult {
        command.layers.iter().map(|layer| self.match_words(&layer.words)).max().unwrap_or(MatchResult::NoMatch)
    }

    fn match_words(&self, words: &[ShellWord]) -> MatchResult {
        let (Some((pattern_name, pattern_arguments)), Some((name, arguments))) =
            (self.words.split_first(), words.split_first())
        else {
            return MatchResult::NoMatch;
        };
        let get_program_name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_lowercase();
        if name.kind != ArgumentKind::Literal {
            return MatchResult::Possible;
        }
        if !wildcard::matches_pattern(&get_program_name(pattern_name), &get_program_name(&name.text)) {
            return MatchResult::NoMatch;
        }
        let (flags, operands): (Vec<&str>, Vec<&str>) =
            pattern_arguments.iter().map(String::as_str).partition(|word| word.starts_with('-'));
        let flags = flags.into_iter().map(|flag| match_flag(arguments, flag));
        flags.chain([match_leading_operands(arguments, &operands)]).min().unwrap_or(MatchResult::Match)
    }
}

fn match_flag(arguments: &[ShellWord], flag: &str) -> MatchResult {
    let argument_texts = || arguments.iter().map(|word| word.text.as_str());
    let clusters = || argument_texts().filter(|word| word.starts_with('-') && !word.starts_with("--"));
    let is_in_clusters =
        !flag.starts_with("--") && flag.chars().all(|character| clusters().any(|cluster| cluster.contains(character)));
    let is_named =
        argument_texts().any(|word| wildcard::matches_pattern(flag, word) || word.split('=').next() == Some(flag));
    match arguments.iter().any(|word| word.kind == ArgumentKind::Unknown) {
        _ if is_named || is_in_clusters => MatchResult::Match,
        true => MatchResult::Possible,
        false => MatchResult::NoMatch,
    }
}

/// A word that follows a flag may be that flag's value, so it is skipped if it does not match.
fn match_leading_operands(arguments: &[ShellWord], mut expected_operands: &[&str]) -> MatchResult {
    let mut may_be_value = false;
    for word in arguments {
        let Some((expected_operand, rest)) = expected_operands.split_first() else { break };
        let is_flag = word.text.starts_with('-');
        let is_same_path = word.text.trim_start_matches("./").trim_end_matches('/')
            == expected_operand.trim_start_matches("./").trim_end_matches('/');
        match word.kind {
            ArgumentKind::Literal if is_same_path || wildcard::matches_pattern(expected_operand, &word.text) => {
                expected_operands = rest
            }
            _ if is_flag || may_be_value => {}
            ArgumentKind::Literal => return MatchResult::NoMatch,
            _ => return MatchResult::Possible,
        }
        may_be_value = is_flag && !word.text.contains('=');
    }
    if expected_operands.is_empty() { MatchResult::Match } else { MatchResult::NoMatch }
}
