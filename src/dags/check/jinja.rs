//! Finds the context variables that a Jinja template reads, skipping comments, raw blocks, strings and local variables.
//!
//! It uses no library because `minijinja` exposes its AST only as an unstable API.

use crate::dags::python::ByteSpan;

const KEYWORDS: [&str; 17] = [
    "and",
    "or",
    "not",
    "in",
    "is",
    "if",
    "else",
    "true",
    "false",
    "none",
    "True",
    "False",
    "None",
    "recursive",
    "as",
    "with",
    "context",
];

#[derive(Default)]
pub struct JinjaTemplate<'t> {
    pub reads: Vec<ContextRead<'t>>,
    /// The files that it includes, imports or extends.
    pub includes: Vec<&'t str>,
}

/// A variable and the attributes taken from it, such as `dag_run.conf["day"]`.
pub struct ContextRead<'t> {
    pub path: Vec<JinjaToken<'t>>,
    /// If the path is called, each argument's keyword (empty for none) and first token.
    pub arguments: Option<Vec<(&'t str, JinjaToken<'t>)>>,
    pub usage: ReadUsage,
    /// The filter that is applied to it directly.
    pub filter: Option<&'t str>,
    /// Whether it is part of a condition, where `None` is harmless.
    pub in_condition: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReadUsage {
    /// `is defined` or `| default`: the template expects that it may be missing.
    Guarded,
    /// A filter or an operator.
    Operand,
    Plain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JinjaToken<'t> {
    pub kind: JinjaTokenKind,
    /// For a string, without its quotes.
    pub text: &'t str,
    pub span: ByteSpan,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JinjaTokenKind {
    Identifier,
    StringLiteral,
    Punctuation,
}

impl JinjaToken<'_> {
    fn is_syntax(&self, text: &str) -> bool {
        self.kind != JinjaTokenKind::StringLiteral && self.text == text
    }
}

/// Returns the context reads and the includes of the template `text`.
pub fn scan_template(text: &str) -> JinjaTemplate<'_> {
    let mut scanner =
        JinjaScanner { template: JinjaTemplate::default(), scopes: vec![Vec::new()], aliases: Vec::new() };
    let (mut offset, mut in_raw_block) = (0, false);
    while let Some(open_offset) = text[offset..].find('{').map(|distance| offset + distance) {
        offset = match text.as_bytes().get(open_offset + 1) {
            Some(b'#') if !in_raw_block => {
                text[open_offset..].find("#}").map_or(text.len(), |length| open_offset + length)
            }
            Some(b'%') if in_raw_block => {
                in_raw_block =
                    !text[open_offset + 2..].trim_start_matches(['-', '+']).trim_start().starts_with("endraw");
                open_offset + 2
            }
            Some(delimiter @ (b'{' | b'%')) if !in_raw_block => {
                let (mut tokens, end) = tokenize(text, open_offset + 2, if *delimiter == b'{' { "}}" } else { "%}" });
                if tokens.first().is_some_and(|first| first.is_syntax("-") || first.is_syntax("+")) {
                    tokens.remove(0);
                }
                match (delimiter, &tokens[..]) {
                    (b'%', [tag, ..]) if tag.is_syntax("raw") => in_raw_block = true,
                    (b'%', [tag, rest @ ..]) => scanner.scan_statement(tag.text, rest),
                    _ => scanner.scan_expression(&tokens, false),
                }
                end
            }
            _ => open_offset + 1,
        };
    }
    scanner.template
}

/// Returns the tokens from `offset` up to `end_delimiter`, and the offset after it.
fn tokenize<'t>(text: &'t str, mut offset: usize, end_delimiter: &str) -> (Vec<JinjaToken<'t>>, usize) {
    let (mut tokens, mut brace_depth) = (Vec::new(), 0usize);
    let is_identifier_char = |c: char| c.is_alphanumeric() || c == '_' || super::value::PLACEHOLDER.contains(c);
    while let Some(first) = text[offset..].chars().next() {
        let rest = &text[offset..];
        if brace_depth == 0 && rest.starts_with(end_delimiter) {
            return (tokens, offset + end_delimiter.len());
        }
        let (kind, length) = match first {
            '"' | '\'' => (JinjaTokenKind::StringLiteral, get_string_length(rest, first)),
            _ if is_identifier_char(first) => {
                (JinjaTokenKind::Identifier, rest.find(|c| !is_identifier_char(c)).unwrap_or(rest.len()))
            }
            '=' | '!' | '<' | '>' if rest[1..].starts_with('=') => (JinjaTokenKind::Punctuation, 2),
            _ => (JinjaTokenKind::Punctuation, first.len_utf8()),
        };
        brace_depth = (brace_depth + usize::from(first == '{')).saturating_sub(usize::from(first == '}'));
        let span = match kind {
            JinjaTokenKind::StringLiteral => {
                offset + 1..offset + 1 + rest[1..length].strip_suffix(first).map_or(length - 1, str::len)
            }
            _ => offset..offset + length,
        };
        if !first.is_whitespace() {
            tokens.push(JinjaToken { kind, text: &text[span.clone()], span: span.into() });
        }
        offset += length;
    }
    (tokens, offset)
}

fn get_string_length(text: &str, quote: char) -> usize {
    let mut is_escaped = false;
    let is_closing_quote = |(_, c): &(usize, char)| {
        !std::mem::replace(&mut is_escaped, false) && {
            is_escaped = *c == '\\';
            *c == quote
        }
    };
    text.char_indices().skip(1).find(is_closing_quote).map_or(text.len(), |(end, _)| end + 1)
}

struct JinjaScanner<'t> {
    template: JinjaTemplate<'t>,
    /// The template's local variables, innermost scope last.
    scopes: Vec<Vec<&'t str>>,
    /// Local variables that alias a context variable.
    aliases: Vec<(&'t str, JinjaToken<'t>)>,
}

impl<'t> JinjaScanner<'t> {
    fn scan_statement(&mut self, tag: &str, rest: &[JinjaToken<'t>]) {
        let split_at_token =
            |delimiter| rest.split_at(rest.iter().position(|token| token.is_syntax(delimiter)).unwrap_or(rest.len()));
        let get_identifiers = |tokens: &[JinjaToken<'t>]| -> Vec<_> {
            tokens.iter().filter(|token| token.kind == JinjaTokenKind::Identifier).map(|token| token.text).collect()
        };
        match tag {
            "set" => {
                let (names, value) = split_at_token("=");
                self.scan_expression(value, false);
                self.aliases.retain(|(alias, _)| !get_identifiers(names).contains(alias));
                if let ([name], [_, source_token]) = (names, value)
                    && self.template.reads.last().is_some_and(|read| read.path == [*source_token])
                {
                    self.aliases.push((name.text, *source_token));
                }
                self.define_variables(get_identifiers(names));
            }
            "for" => {
                let (names, items) = split_at_token("in");
                self.scopes.push(get_identifiers(names));
                self.scan_expression(items, false);
            }
            "with" => {
                self.scan_expression(rest, false);
                self.scopes
                    .push(rest.windows(2).filter(|pair| pair[1].is_syntax("=")).map(|pair| pair[0].text).collect());
            }
            "macro" => {
                self.define_variables(get_identifiers(split_at_token("(").0));
                self.scopes.push(get_identifiers(rest));
            }
            "endfor" | "endwith" | "endmacro" if self.scopes.len() > 1 => drop(self.scopes.pop()),
            "include" | "extends" | "import" | "from" => {
                self.template.includes.extend(
                    rest.iter().filter(|token| token.kind == JinjaTokenKind::StringLiteral).map(|token| token.text),
                );
                self.define_variables(get_identifiers(rest));
            }
            "block" | "endblock" | "filter" => {}
            _ => self.scan_expression(rest, matches!(tag, "if" | "elif")),
        }
    }

    fn define_variables(&mut self, names: Vec<&'t str>) {
        if let Some(scope) = self.scopes.last_mut() {
            scope.extend(&names);
        }
    }

    fn scan_expression(&mut self, tokens: &[JinjaToken<'t>], is_condition: bool) {
        let in_condition = is_condition || tokens.iter().any(|token| token.is_syntax("if") || token.is_syntax("or"));
        for (index, token) in tokens.iter().enumerate().filter(|(_, token)| token.kind == JinjaTokenKind::Identifier) {
            let is_attribute_or_filter = match tokens[..index] {
                [.., previous] if previous.is_syntax(".") || previous.is_syntax("|") || previous.is_syntax("is") => {
                    true
                }
                [.., is_token, not_token] => is_token.is_syntax("is") && not_token.is_syntax("not"),
                _ => false,
            };
            let is_keyword =
                KEYWORDS.contains(&token.text) || tokens.get(index + 1).is_some_and(|next| next.is_syntax("="));
            let root = match self.scopes.iter().filter(|scope| scope.contains(&token.text)).count() {
                0 => Some(*token),
                1 => self.aliases.iter().find(|(alias, _)| *alias == token.text).map(|(_, original)| *original),
                _ => None,
            };
            if let Some(root) = root.filter(|_| !is_attribute_or_filter && !is_keyword) {
                self.template.reads.push(parse_read(root, &tokens[index + 1..], in_condition));
            }
        }
    }
}

fn parse_read<'t>(root: JinjaToken<'t>, mut rest: &[JinjaToken<'t>], in_condition: bool) -> ContextRead<'t> {
    let mut path = vec![root];
    loop {
        rest = match rest {
            [dot, name, remaining @ ..] if dot.is_syntax(".") => (path.push(*name), remaining).1,
            [open_token, name, close_token, remaining @ ..]
                if open_token.is_syntax("[")
                    && name.kind == JinjaTokenKind::StringLiteral
                    && close_token.is_syntax("]") =>
            {
                (path.push(*name), remaining).1
            }
            _ => break,
        };
    }
    let usage = match rest {
        [pipe, filter, ..] if pipe.is_syntax("|") && (filter.is_syntax("default") || filter.is_syntax("d")) => {
            ReadUsage::Guarded
        }
        [is_token, test @ ..]
            if is_token.is_syntax("is") && test.iter().take(2).any(|word| word.text.ends_with("defined")) =>
        {
            ReadUsage::Guarded
        }
        [delimiter, _, ..] if ["|", "+", "-"].iter().any(|operator| delimiter.is_syntax(operator)) => {
            ReadUsage::Operand
        }
        _ => ReadUsage::Plain,
    };
    let arguments = rest
        .split_first()
        .filter(|(open_token, _)| open_token.is_syntax("("))
        .map(|(_, argument_tokens)| parse_arguments(argument_tokens));
    let filter = rest.get(1).filter(|_| rest[0].is_syntax("|")).map(|name| name.text);
    ContextRead { path, arguments, usage, filter, in_condition }
}

fn parse_arguments<'t>(argument_tokens: &[JinjaToken<'t>]) -> Vec<(&'t str, JinjaToken<'t>)> {
    let (mut parsed_arguments, mut depth, mut is_argument_start) = (Vec::new(), 0usize, true);
    for (index, token) in argument_tokens.iter().enumerate() {
        if depth == 0 && token.is_syntax(")") {
            break;
        }
        if is_argument_start {
            parsed_arguments.push(match argument_tokens[index..] {
                [keyword, equals, value, ..] if equals.is_syntax("=") => (keyword.text, value),
                _ => ("", *token),
            });
        }
        depth += usize::from(["(", "[", "{"].iter().any(|bracket| token.is_syntax(bracket)));
        depth =
            depth.saturating_sub(usize::from([")", "]", "}"].iter().any(|close_token| token.is_syntax(close_token))));
        is_argument_start = depth == 0 && token.is_syntax(",");
    }
    parsed_arguments
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn get_read_paths(text: &str) -> Vec<String> {
        let path = |read: &ContextRead| read.path.iter().map(|token| token.text).collect::<Vec<_>>().join(".");
        scan_template(text).reads.iter().map(path).collect()
    }

    #[test]
    fn scan_reports_only_context_variables() {
        assert_eq!(get_read_paths("{{ a.b['c'] | d(e=f) }} {{- 'g }}' ~ h is not i -}}"), ["a.b.c", "f", "h"]);
        assert_eq!(get_read_paths("{# {{ a }} #}{% raw %}{{ b }}{% if c %}{%- endraw %}{{ {'x': {'y': d}} }}"), ["d"]);
        assert_eq!(
            get_read_paths("{% set a = b + 'x' %}{{ a }}{% for c in d %}{{ c }}{% endfor %}{{ c }}"),
            ["b", "d", "c"]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(7), ..Default::default() })]
        #[test]
        fn token_text_matches_span(text in r#"(\{\{|\}\}|\{%|%\}|\{#|#\}|raw|set|é|[a.'"\\(\[ =|,])*"#) {
            for token in scan_template(&text).reads.iter().flat_map(|read| &read.path) {
                prop_assert_eq!(&text[token.span.range()], token.text);
            }
        }
    }
}
