//! Finds credentials by the patterns in `formats.txt`. A pattern is compiled when a text first contains its trigger.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use memchr::memmem::Finder;
use regex::bytes::{Captures, Regex, RegexBuilder};

use super::Syntax;
use super::names::{NameClass, classify_name};
use super::templates::is_template;
use super::values::{is_credential_literal, is_random, is_word_sequence};

const GAP: &str = r#"(?: |\\*["'], ?\\*["'])"#;
const QUOTE: &str = r#"(?:\\*["'])"#;
const STRING: &str = r#"(?:\\+"([^\n]*?)\\+"|\\+'([^\n]*?)\\+'|"([^"\n]*)"|'([^'\n]*)')"#;
const SCALAR: &str = r#"([^\s"',(]+?)(?: +#.*| *\})?(?m:\r?$)"#;

static FORMATS: LazyLock<Vec<CredentialFormat>> = LazyLock::new(|| {
    let lines = include_str!("formats.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(CredentialFormat::parse).collect()
});

#[derive(Clone, Copy, PartialEq)]
enum FormatKind {
    Issued,
    Literal(NameClass),
    Named,
    Paired,
    Log,
}

struct CredentialFormat {
    kind: FormatKind,
    /// The pattern can match only if all the substrings of one alternative occur.
    triggers: Vec<Vec<Finder<'static>>>,
    pattern: &'static str,
    regex: OnceLock<Regex>,
}

pub(super) fn find_formatted_credentials(text: &[u8], syntax: Syntax, spans: &mut Vec<Range<usize>>) {
    let lowercase_text = text.to_ascii_lowercase();
    let is_triggered = |finders: &Vec<Finder>| finders.iter().all(|finder| finder.find(&lowercase_text).is_some());
    for format in FORMATS.iter().filter(|format| format.kind != FormatKind::Log || syntax == Syntax::Log) {
        if format.triggers.iter().any(is_triggered) {
            spans.extend(
                format
                    .get_regex()
                    .captures_iter(text)
                    .filter_map(|groups| format.find_credential_range(&groups, syntax)),
            );
        }
    }
}

impl CredentialFormat {
    fn parse(line: &'static str) -> Self {
        let mut fields = line.splitn(3, ' ');
        let [kind, triggers, pattern] = [(); 3].map(|()| fields.next().expect("formats.txt has three fields a line"));
        let kind = match kind {
            "issued" => FormatKind::Issued,
            "password" => FormatKind::Literal(NameClass::Password),
            "token" => FormatKind::Literal(NameClass::Token),
            "named" => FormatKind::Named,
            "paired" => FormatKind::Paired,
            "log" => FormatKind::Log,
            _ => unreachable!("formats.txt has the unknown kind {kind}"),
        };
        let triggers =
            triggers.split(',').map(|alternative| alternative.split('+').map(Finder::new).collect()).collect();
        Self { kind, triggers, pattern, regex: OnceLock::new() }
    }

    fn get_regex(&self) -> &Regex {
        self.regex.get_or_init(|| {
            let pattern = self
                .pattern
                .replace("GAP", GAP)
                .replace("STRING", STRING)
                .replace("SCALAR", SCALAR)
                .replace("QUOTE", QUOTE);
            RegexBuilder::new(&pattern).unicode(false).build().expect("the patterns in formats.txt are valid")
        })
    }

    /// The range of the matched value, if it is a credential.
    fn find_credential_range(&self, groups: &Captures, syntax: Syntax) -> Option<Range<usize>> {
        let name = groups.name("name");
        let value_match = groups.iter().skip(1).flatten().find(|group| Some(*group) != name)?;
        let value = String::from_utf8_lossy(value_match.as_bytes());
        let is_credential = match self.kind {
            FormatKind::Issued => syntax == Syntax::Log || is_generated(&value),
            FormatKind::Literal(class) => is_credential_literal(class, &value, syntax),
            FormatKind::Log => is_credential_literal(NameClass::Password, &value, syntax),
            FormatKind::Paired if syntax != Syntax::Log && is_word_sequence(&value) => false,
            FormatKind::Named | FormatKind::Paired => {
                is_credential_literal(classify_name(str::from_utf8(name?.as_bytes()).ok()?)?, &value, syntax)
            }
        };
        is_credential.then(|| value_match.range())
    }
}

/// Unlike `sk-ecdsa-sha2-nistp256`, or the access key ID in Amazon's examples.
fn is_generated(token: &str) -> bool {
    let has_long_run = token.split(['-', '_', '/', '.']).any(|part| part.len() >= 12);
    (has_long_run || is_random(token)) && !is_template(token) && !is_word_sequence(token) && !token.ends_with("EXAMPLE")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles_and_captures_a_value() {
        for format in FORMATS.iter() {
            assert!(format.get_regex().captures_len() > 1, "{}", format.pattern);
        }
    }
}
