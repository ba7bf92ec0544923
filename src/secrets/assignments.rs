//! Finds literals assigned to a credential's name, in code, YAML, INI, JSON, shell, connection strings and logs.
//!
//! A quoted value is a literal in every language. An unquoted one is a literal in configuration and an expression in
//! code, so it counts only if the surrounding text or its own form excludes code.

use std::ops::Range;

use super::Syntax;
use super::names::{NameClass, classify_name, is_conclusive_in_logs, is_credential_name};
use super::values::{
    has_letter_and_digit, is_credential_literal, is_plain_word, is_random, is_readable, is_word_sequence,
};

const MAX_NAME_BYTES: usize = 128;
const MAX_VALUE_BYTES: usize = 8192;
/// Bounds the look-behind within a line, which keeps the scan linear on minified text.
const MAX_PREFIX_BYTES: usize = 400;
const MAX_CONTEXT_LINES: usize = 40;
/// How "password" starts in the languages that write it in ASCII.
const PASSWORD_LABELS: [&str; 14] = [
    "Pass",
    "Kennwort",
    "Wachtwoord",
    "Senha",
    "Palavra",
    "Contrase",
    "Parol",
    "Haslo",
    "Heslo",
    "Geslo",
    "Lozinka",
    "Salasana",
    "Adgangskode",
    "Sandi",
];
/// Calls whose string argument is the assigned value.
const WRAPPERS: [&str; 10] = [
    "SecretStr(",
    "SecretBytes(",
    "Secret(",
    "Field(default=",
    "field(default=",
    "Field(",
    "quote_plus(",
    "quote(",
    "(\n",
    "(\r\n",
];

struct CredentialAssignment<'a> {
    text: &'a [u8],
    syntax: Syntax,
    class: NameClass,
    name: &'a str,
    name_start: usize,
    is_name_quoted: bool,
    separator: u8,
    has_space_before_separator: bool,
}

pub(super) fn find_assigned_literals(text: &[u8], syntax: Syntax, spans: &mut Vec<Range<usize>>) {
    for separator_index in memchr::memchr2_iter(b'=', b':', text) {
        if let Some(assignment) = CredentialAssignment::parse_name(text, separator_index, syntax) {
            spans.extend(assignment.find_value(separator_index + 1));
        }
    }
}

impl<'a> CredentialAssignment<'a> {
    fn parse_name(text: &'a [u8], separator_index: usize, syntax: Syntax) -> Option<Self> {
        let quote_end = skip_backward(text, separator_index, 40, is_blank);
        let name_end = skip_backward(text, quote_end, 9, |byte| b"\"'\\]".contains(&byte));
        let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
        let mut name_start = skip_backward(text, name_end, MAX_NAME_BYTES, is_name_byte);
        if !may_name_credential(&text[name_start..name_end]) {
            return None;
        }
        // The `n` of an escaped line feed.
        name_start += usize::from(text[..name_start].ends_with(b"\\") && b"nt".contains(&text[name_start]));
        let name = str::from_utf8(&text[name_start..name_end]).ok()?;
        Some(Self {
            class: classify_name(name).filter(|class| *class > NameClass::Reference)?,
            is_name_quoted: text[name_end..quote_end].iter().any(|byte| is_quote(*byte)),
            separator: text[separator_index],
            has_space_before_separator: quote_end < separator_index,
            text,
            syntax,
            name,
            name_start,
        })
    }

    fn find_value(mut self, mut index: usize) -> Option<Range<usize>> {
        let text = self.text;
        match (self.separator, *text.get(index)?) {
            (b'=', b'=' | b'~') | (b':', b':' | b'=' | b'/' | b'?' | b'+') if self.syntax != Syntax::Log => {
                let is_go_declaration = self.separator == b':' && text[index] == b'=';
                return is_go_declaration.then(|| self.find_quoted(skip_forward(text, index + 1, is_blank)))?;
            }
            (b'=', b'=') | (b':', b':') => return None,
            (b'=', b'>') => return self.find_quoted(skip_forward(text, index + 1, is_blank)),
            (b':', b'-') if self.get_prefix().ends_with(b"${") => {
                return self
                    .filter_credential(index + 1..skip_forward(text, index + 1, |byte| !b"}\r\n".contains(&byte)));
            }
            _ => {}
        }
        if self.separator == b':' && self.has_space_before_separator && self.get_prefix().contains(&b'?') {
            return None;
        }
        if let Some(default_index) = self.skip_type_annotation(index) {
            self.separator = b'=';
            return self.find_quoted(default_index);
        }
        let separator_end = index;
        index = self.skip_tuple_items(self.skip_yaml_properties(skip_forward(text, index, is_blank)))?;
        if let Some(default) = find_shell_default(text, index) {
            return self.filter_credential(default);
        }
        if self.separator == b':' && text.get(index).is_some_and(|byte| is_line_end(*byte)) {
            return self.find_next_line_scalar(index);
        }
        if find_opening_quote(text, index).is_some() {
            return self.find_quoted(index);
        }
        if self.separator == b':' && matches!(text.get(index), Some(b'|' | b'>')) {
            return self.find_block_scalar(index);
        }
        self.find_unquoted(index, index > separator_end)
    }

    /// Skips an anchor and a standard tag: `password: &shared !!str …`.
    fn skip_yaml_properties(&self, mut index: usize) -> usize {
        while self.separator == b':' && (self.text[index..].starts_with(b"&") || self.text[index..].starts_with(b"!!"))
        {
            let end = skip_forward(self.text, index, |byte| byte.is_ascii_alphanumeric() || b"&!_-".contains(&byte));
            let next_index = skip_forward(self.text, end, is_blank);
            if next_index == end || self.text.get(next_index).is_none_or(|byte| b"#=\r\n".contains(byte)) {
                break;
            }
            index = next_index;
        }
        index
    }

    /// The index of the name's own item in `user, password = "…", "…"`, or `None` if the tuple has no such item.
    fn skip_tuple_items(&self, mut index: usize) -> Option<usize> {
        let prefix = self.get_prefix();
        let is_target_list = self.separator == b'='
            && self.has_space_before_separator
            && prefix.ends_with(b", ")
            && prefix
                .split(|byte| *byte == b',')
                .all(|name| name.trim_ascii().iter().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(byte)));
        for _ in memchr::memchr_iter(b',', if is_target_list { prefix } else { &[] }) {
            let item_end = skip_forward(self.text, index, |byte| !b",(\r\n".contains(&byte));
            index =
                (self.text.get(item_end) == Some(&b',')).then(|| skip_forward(self.text, item_end + 1, is_blank))?;
        }
        Some(index)
    }

    /// A YAML value on the line after its key. It must not be a word, which a docstring would have there.
    fn find_next_line_scalar(&self, line_end: usize) -> Option<Range<usize>> {
        let start = skip_forward(self.text, line_end, |byte| byte.is_ascii_whitespace());
        let end = skip_forward(self.text, start, |byte| !is_line_end(byte));
        let line = String::from_utf8_lossy(self.text[start..end].trim_ascii_end());
        let is_scalar = self.is_at_line_start() && !line.contains([' ', '(', '[', '=']) && !line.ends_with([':', ',']);
        if !is_scalar || self.syntax == Syntax::Unknown && !has_letter_and_digit(&line) {
            return None;
        }
        if line.starts_with(['"', '\'']) {
            self.find_quoted(start)
        } else {
            self.filter_credential(start..start + self.text[start..end].trim_ascii_end().len())
        }
    }

    /// The index of the default value in `password: str = "…"`.
    fn skip_type_annotation(&self, index: usize) -> Option<usize> {
        let is_annotation_byte = |byte: u8| byte.is_ascii_alphanumeric() || b" _.|&[]".contains(&byte);
        let end = skip_forward(self.text, index, is_annotation_byte);
        (self.separator == b':' && self.text[end - 1..].starts_with(b" = ")).then_some(end + 2)
    }

    fn find_quoted(&self, index: usize) -> Option<Range<usize>> {
        let text = self.text;
        let (delimiter, start) = find_opening_quote(text, index)?;
        // In `"password: " + value`, the quote ends the string that holds the name.
        let quote_count = self.get_prefix().iter().filter(|byte| Some(*byte) == delimiter.last()).count();
        let is_inside_string = (quote_count + usize::from(self.is_name_quoted)) % 2 == 1;
        if is_inside_string && text.get(start).is_none_or(|byte| b" +,.;)]}%\r\n".contains(byte)) {
            return None;
        }
        let limit = text.len().min(start + MAX_VALUE_BYTES);
        let mut end = start;
        // YAML and SQL escape a single quote by doubling it.
        let is_doubled_quote = |index: usize| {
            delimiter == b"'" && index + 2 < limit && text[index..].starts_with(b"''") && !is_line_end(text[index + 2])
        };
        while end < limit && (!text[end..].starts_with(delimiter) || is_doubled_quote(end)) && !is_line_end(text[end]) {
            let is_escape = text[end] == b'\\' && delimiter[0] != b'\\' && end + 1 < limit;
            end += 1 + usize::from(is_doubled_quote(end) || is_escape && !is_line_end(text[end + 1]));
        }
        let value = String::from_utf8_lossy(&text[start..end]);
        // Without its closing quote, it is a value that was truncated, or no string at all.
        let is_closed = text[end..].starts_with(delimiter);
        if !is_closed && self.syntax != Syntax::Log && value.contains([' ', ')', ',', ';']) {
            return None;
        }
        // A translation or a form label: `"password": "Passwort"`.
        let is_label = self.separator == b':'
            && self.syntax == Syntax::Unknown
            && (!value.is_ascii() && !value.contains(|character: char| character.is_ascii_digit())
                || is_readable(&value)
                    && !has_letter_and_digit(&value)
                    && value.len() <= 13
                    && PASSWORD_LABELS.iter().any(|label| value.starts_with(label)));
        // `{"pass": "green", "fail": "red"}`
        let is_outcome =
            self.name == "pass" && self.syntax == Syntax::Unknown && self.is_name_quoted && is_plain_word(&value);
        if is_label || is_outcome { None } else { self.filter_credential(start..end) }
    }

    /// The first line of a YAML block scalar. A private key in one is found by its format.
    fn find_block_scalar(&self, index: usize) -> Option<Range<usize>> {
        let header_end = skip_forward(self.text, index + 1, |byte| b"+- ".contains(&byte));
        let start = skip_forward(self.text, header_end, |byte| byte.is_ascii_whitespace());
        let range = start..skip_forward(self.text, start, |byte| !is_line_end(byte));
        let is_one_word = !self.text[range.clone()].contains(&b' ') && !self.text[range.clone()].ends_with(b":");
        (is_line_end(*self.text.get(header_end)?) && is_one_word).then(|| self.filter_credential(range))?
    }

    fn find_unquoted(mut self, start: usize, has_space_after_separator: bool) -> Option<Range<usize>> {
        let text = self.text;
        let is_compact = !self.has_space_before_separator && !has_space_after_separator;
        let is_uppercase_name = !self.name.contains(|character: char| character.is_ascii_lowercase());
        // `PASSWORD= command` assigns nothing, and `secret:name` is part of a resource name.
        let is_empty = self.separator == b'=' && has_space_after_separator && !self.has_space_before_separator;
        if (is_empty || self.separator == b':' && is_compact && !self.is_name_quoted) && self.syntax != Syntax::Log {
            return None;
        }
        let range = self.find_unquoted_range(start, is_compact);
        let value = String::from_utf8_lossy(&text[range.clone()]);
        // dbt counts its tests as `PASS=12`.
        let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
        // In configuration, a generated password may start like a call.
        let is_generated =
            self.syntax == Syntax::Configuration && !is_readable(&value) && !value.contains(['"', '\'', ' ']);
        if is_expression(&value) && !is_generated
            || self.name == "PASS" && is_number
            || self.name == "PWD" && value.starts_with('/')
        {
            return None;
        }
        if self.syntax != Syntax::Unknown {
            return self.filter_credential(range);
        }
        let prefix = self.get_prefix();
        let is_argument = matches!(text.get(range.end), Some(b',' | b')' | b'}' | b']'));
        let is_variable = is_uppercase_name && !is_argument && !prefix.ends_with(b"(");
        let is_parameter = self.name.starts_with("--") || is_parameter_prefix(prefix) && !is_argument;
        let is_entry = self.is_whole_line(range.end) && self.has_configuration_context();
        if self.separator == b'=' && is_compact && (is_variable || is_parameter) || is_entry {
            self.syntax = if is_entry || is_variable { Syntax::Configuration } else { Syntax::Unknown };
            return self.filter_credential(range);
        }
        let is_identifier = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte));
        let is_code_position = is_argument || self.separator == b'=' && !is_compact;
        let is_literal = match is_identifier {
            true if is_number || value.starts_with("0x") || is_credential_name(&value) => false,
            true if is_code_position => is_random(&value) || is_mixed_case_with_digits(&value),
            true => has_letter_and_digit(&value) && !is_word_sequence(&value) && !value.contains('.'),
            false => has_letter_and_digit(&value) && !value.contains(['(', '[', '{', '<', ' ', '|', '`']),
        };
        is_literal.then(|| self.filter_credential(range))?
    }

    fn find_unquoted_range(&self, start: usize, is_compact: bool) -> Range<usize> {
        let text = self.text;
        let word_end = skip_forward(text, start, |byte| !byte.is_ascii_whitespace() && !b"\"'`\\".contains(&byte));
        let word = &text[start..word_end];
        // `;`, `&` and `,` belong to the value unless they end it or another `name=` follows.
        let starts_parameter = |rest: &[u8]| {
            let name_length = skip_forward(rest, 0, |byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
            rest.is_empty() || rest.get(name_length).is_some_and(|byte| b"=:&".contains(byte))
        };
        let is_terminator = |index: &usize| b";&,".contains(&word[*index]) && starts_parameter(&word[index + 1..]);
        let mut end = start + (0..word.len()).find(is_terminator).unwrap_or(word.len());
        if self.is_at_line_start() && !is_compact && self.syntax != Syntax::Unknown {
            let line = &text[start..skip_forward(text, start, |byte| !is_line_end(byte))];
            let line = line[..memchr::memmem::find(line, b" #").unwrap_or(line.len())].trim_ascii_end();
            let is_message = self.syntax == Syntax::Log && (self.class < NameClass::Password || line.contains(&b'='));
            if !is_message && !line.ends_with(b",") {
                return start..start + line.len();
            }
        }
        let has_opening_bracket = word.iter().any(|byte| b"([{".contains(byte));
        while !has_opening_bracket && end > start && b")]},;".contains(&text[end - 1]) {
            end -= 1;
        }
        start..end
    }

    fn filter_credential(&self, range: Range<usize>) -> Option<Range<usize>> {
        let value = String::from_utf8_lossy(&self.text[range.clone()]);
        let is_conclusive =
            self.class == NameClass::Key && self.syntax == Syntax::Log && is_conclusive_in_logs(self.name);
        // In a Helm chart, `secretKey` names a key of a Kubernetes Secret.
        let is_key_name = self.name == "secretKey" && is_word_sequence(&value);
        let class = match self.class {
            _ if is_key_name => NameClass::Reference,
            _ if is_conclusive => NameClass::Token,
            class => class,
        };
        is_credential_literal(class, &value, self.syntax).then_some(range)
    }

    /// The text of the line before the name.
    fn get_prefix(&self) -> &'a [u8] {
        let start = skip_backward(self.text, self.name_start, MAX_PREFIX_BYTES, |byte| byte != b'\n');
        &self.text[start..self.name_start]
    }

    /// Whether only indentation, a list or diff marker, a comment sign or a line number precedes the name.
    fn is_at_line_start(&self) -> bool {
        let prefix = self.get_prefix();
        let prefix = &prefix[find_search_prefix(prefix).map_or(0, |(_, length)| length)..];
        prefix.iter().all(|byte| b" \t-+#:".contains(byte) || byte.is_ascii_digit())
    }

    fn is_whole_line(&self, value_end: usize) -> bool {
        let next_byte = self.text.get(skip_forward(self.text, value_end, is_blank));
        self.is_at_line_start() && next_byte.is_none_or(|byte| is_line_end(*byte) || *byte == b'#')
    }

    /// Whether the line is in a YAML mapping or an INI section, or is a search hit in a configuration file.
    fn has_configuration_context(&self) -> bool {
        let prefix = self.get_prefix();
        if let Some((path, _)) = find_search_prefix(prefix) {
            return Syntax::from_file_name(path) != Syntax::Unknown;
        }
        let earlier_text = &self.text[..self.name_start - prefix.len()];
        let lines = earlier_text.rsplit(|byte| *byte == b'\n').take(MAX_CONTEXT_LINES).map(String::from_utf8_lossy);
        for line in lines {
            let line = line.trim_start_matches(|first: char| " \t-+".contains(first) || first.is_ascii_digit());
            let line = line.trim_end();
            let is_key = |key: &str| key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
            match line.split_once(char::from(self.separator)) {
                _ if line.is_empty() || line.starts_with(['#', ';']) => {}
                _ if line.starts_with('[') && line.ends_with(']') && !line.contains(',') => return true,
                // A docstring section is capitalized: `Args:`.
                Some((key, "")) if self.separator == b':' && is_key(key) => {
                    return !key.starts_with(char::is_uppercase) && !matches!(key, "else" | "try" | "finally");
                }
                Some((key, value)) if is_key(key.trim_end()) && !value.ends_with([',', ';', '(', '{']) => {}
                _ => return false,
            }
        }
        // Source code does not start with `password: word`, but the output of `grep` and a flat YAML file do.
        self.separator == b':' && self.class == NameClass::Password
    }
}

/// A cheap superset of the names that `classify_name` accepts.
fn may_name_credential(name: &[u8]) -> bool {
    let has_stem = name.windows(3).any(|window| {
        let stem = [window[0] | 0x20, window[1] | 0x20, window[2] | 0x20];
        matches!(&stem, b"pas" | b"psw" | b"cre" | b"tok" | b"key" | b"aut" | b"coo" | b"jwt")
            || matches!(&stem, b"sig" | b"sal" | b"pat" | b"sas")
    });
    has_stem || name.windows(2).any(|window| window.eq_ignore_ascii_case(b"pw"))
}

/// The delimiter of the string literal at `index` and the start of its content. A delimiter may be escaped, once for
/// each time that the text was wrapped in JSON or Python's `repr`.
fn find_opening_quote(text: &[u8], mut index: usize) -> Option<(&[u8], usize)> {
    for module in ["urllib.", "parse.", "pydantic."] {
        index += if text[index..].starts_with(module.as_bytes()) { module.len() } else { 0 };
    }
    for wrapper in WRAPPERS {
        if text[index..].starts_with(wrapper.as_bytes()) {
            index = skip_forward(text, index + wrapper.len(), is_blank);
        }
    }
    index += usize::from(text.get(index).is_some_and(|byte| b"bfruN".contains(byte)));
    let quote_index = skip_forward(text, index, |byte| byte == b'\\');
    let quote = *text.get(quote_index).filter(|byte| is_quote(**byte))?;
    let end = quote_index + if text[index..].starts_with(&[quote; 3]) { 3 } else { 1 };
    Some((&text[index..end], end))
}

/// The default in `${NAME:-default}`, which may be quoted.
fn find_shell_default(text: &[u8], index: usize) -> Option<Range<usize>> {
    let index = index + usize::from(text.get(index).is_some_and(|byte| is_quote(*byte)));
    let name_start = text[index..].starts_with(b"${").then_some(index + 2)?;
    let name_end = skip_forward(text, name_start, |byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let operator = [":-", ":=", "-"].into_iter().find(|operator| text[name_end..].starts_with(operator.as_bytes()))?;
    let start = name_end + operator.len();
    Some(start..skip_forward(text, start, |byte| !b"}\r\n".contains(&byte)))
}

/// A call, subscript, attribute, YAML tag or alias, or the name of a variable that holds the credential.
fn is_expression(value: &str) -> bool {
    let is_path_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"_.:?".contains(&byte);
    let (path, rest) = value.split_at(skip_forward(value.as_bytes(), 0, is_path_byte));
    let path = path.trim_end_matches(':');
    let is_words = is_word_sequence(&path.replace('?', ""));
    let is_call = rest.starts_with(['(', '[', '<']) && (is_words || path.contains(['.', '_']));
    let is_operand = is_words && path.contains('.') && rest.starts_with(['=', '|', '&', '+', ',']);
    let is_reference = is_words && rest.is_empty() && path.contains(['.', '_']) && is_credential_name(path);
    let is_yaml_node = value.strip_prefix(['!', '*', '&']).is_some_and(|rest| {
        is_word_sequence(rest.split([' ', '(', '[']).next().unwrap_or_default().trim_start_matches(['!', '*']))
    });
    is_call
        || is_operand
        || is_reference
        || is_yaml_node
        || ["self.", "this.", "str)"].iter().any(|start| value.starts_with(start))
}

/// Whether `prefix` ends where a parameter of a URL, an ODBC string or a libpq string starts.
fn is_parameter_prefix(prefix: &[u8]) -> bool {
    let previous_word = prefix.trim_ascii_end().rsplit(|byte| *byte == b' ').next().unwrap_or_default();
    match prefix.last() {
        Some(b'?' | b'&') => previous_word.contains(&b'/') && !previous_word.ends_with(b"&&"),
        Some(b';' | b' ') => previous_word.contains(&b'=') && !previous_word.ends_with(b",") && previous_word.len() > 3,
        _ => false,
    }
}

/// The path and the length of a `path:line:` or `path:` prefix, as `grep` prints it.
fn find_search_prefix(prefix: &[u8]) -> Option<(&str, usize)> {
    let path = str::from_utf8(&prefix[..memchr::memchr(b':', prefix)?]).ok()?;
    (path.contains('.') && !path.contains(' ')).then_some((path, path.len() + 1))
}

/// Unlike an identifier, which has at most a numeric suffix.
fn is_mixed_case_with_digits(value: &str) -> bool {
    let stem = value.trim_end_matches(|character: char| character.is_ascii_digit());
    has_letter_and_digit(stem)
        && stem.contains(char::is_uppercase)
        && stem.contains(char::is_lowercase)
        && !value.contains(['.', '_'])
        && !is_word_sequence(stem)
}

fn skip_forward(text: &[u8], start: usize, predicate: impl Fn(u8) -> bool) -> usize {
    start + text[start..].iter().take(MAX_VALUE_BYTES).take_while(|byte| predicate(**byte)).count()
}

fn skip_backward(text: &[u8], end: usize, max_bytes: usize, predicate: impl Fn(u8) -> bool) -> usize {
    end - text[..end].iter().rev().take(max_bytes).take_while(|byte| predicate(**byte)).count()
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'')
}

fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}
