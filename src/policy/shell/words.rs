//! Expands a source word to arguments as bash does: quotes, variables, braces and `~`.

use std::collections::HashMap;
use std::iter::Peekable;
use std::path::{Path, PathBuf};
use std::str::Chars;

use super::glob;
use super::variables::ShellConstants;

/// One word may become this many arguments before its globs are matched.
const MAX_VARIANT_COUNT: usize = 1_000;
const MAX_BRACE_COUNT: usize = 16;

/// One argument.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ShellWord {
    pub text: String,
    pub kind: ArgumentKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ArgumentKind {
    #[default]
    Literal,
    /// The value is known only at run time. The text is the word without its quotes.
    Unknown,
    /// Files under the directory that the text names, as listed by `find`, selected by a pattern that matches no
    /// secret.
    FilteredDescendants,
    /// Files under the directory that the text names, possibly including secrets.
    AnyDescendants,
}

impl ShellWord {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), kind: ArgumentKind::Literal }
    }

    /// A word whose value is known only at run time.
    pub fn unknown(text: &str) -> Self {
        Self { text: text.replace(['"', '\''], ""), kind: ArgumentKind::Unknown }
    }

    /// A word of the same kind for `text`, a part of this word such as a flag's value.
    pub fn with_text(&self, text: &str) -> Self {
        Self { text: text.to_owned(), kind: self.kind }
    }

    /// Splits `NAME=value`.
    pub fn as_assignment(&self) -> Option<(&str, &str)> {
        self.text.split_once('=').filter(|(name, _)| is_variable_name(name.trim_end_matches('+')))
    }
}

/// Whether `text` is a valid shell variable name.
pub fn is_variable_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Whether `$` before this character begins an expansion.
pub fn starts_expansion(next: char) -> bool {
    next.is_alphanumeric() || "_{([@*#?!$-".contains(next)
}

/// A character, and whether it is unquoted and so keeps its special meaning.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WordChar {
    pub character: char,
    pub is_unquoted: bool,
}

const fn unquoted_char(character: char) -> WordChar {
    WordChar { character, is_unquoted: true }
}

/// The text of `chars`, without quoting information.
pub fn chars_to_string(chars: &[WordChar]) -> String {
    chars.iter().map(|word_char| word_char.character).collect()
}

pub struct WordExpander<'a> {
    pub home: &'a Path,
    pub cwd: &'a Path,
    /// The possible values of each variable that the line assigns.
    pub variables: &'a HashMap<String, Vec<String>>,
    /// The variables whose one value is certain.
    pub constants: &'a ShellConstants,
    /// Whether the word only prints, stores or compares its text, so that any value of `$?` is harmless.
    pub accepts_exit_status: bool,
    /// Set when a word contains `$?` or a copy of it.
    pub uses_exit_status: bool,
    /// Set when a word contains `$HOME`.
    pub uses_home: bool,
    /// What earlier commands of the line create, which a glob will match.
    pub written_paths: &'a [PathBuf],
    /// Set when a word is too complex to check.
    pub unsupported_construct: Option<&'static str>,
    /// Set when bash would not parse the text as one word.
    pub has_parse_mismatch: bool,
}

impl WordExpander<'_> {
    /// Expands `raw_word` to arguments. If that fails, returns one `Unknown` word and sets `unsupported_construct`.
    pub fn expand_word(&mut self, raw_word: &str) -> Vec<ShellWord> {
        self.try_expand(raw_word).unwrap_or_else(|| {
            self.unsupported_construct.get_or_insert("an expansion that only bash can work out");
            vec![ShellWord::unknown(raw_word)]
        })
    }

    /// Expands an assignment before a command, which stays one word.
    pub fn expand_assignment(&mut self, raw_word: &str) -> ShellWord {
        let single_variant =
            self.remove_quotes(raw_word).filter(|variants| variants.len() == 1).and_then(|mut variants| variants.pop());
        single_variant
            .and_then(|chars| self.expand_tilde(chars))
            .map(|chars| ShellWord::new(chars_to_string(&chars)))
            .unwrap_or_else(|| {
                self.unsupported_construct.get_or_insert("a variable");
                ShellWord::unknown(raw_word)
            })
    }

    fn try_expand(&mut self, raw_word: &str) -> Option<Vec<ShellWord>> {
        let mut variants = Vec::new();
        for chars in self.remove_quotes(raw_word)? {
            (chars.iter().filter(|word_char| **word_char == unquoted_char('{')).count() <= MAX_BRACE_COUNT)
                .then_some(())?;
            expand_braces(chars, &mut variants)?;
        }
        let mut words = Vec::new();
        for chars in variants {
            let is_removed = chars.is_empty() && !raw_word.contains(['"', '\'']);
            for field in
                self.expand_tilde(chars)?.split(|word_char| *word_char == unquoted_char(' ')).filter(|_| !is_removed)
            {
                words.extend(glob::expand_glob(field, self.cwd, self.written_paths)?.into_iter().map(ShellWord::new));
            }
        }
        Some(words)
    }

    /// Removes quotes and substitutes variables, once for each combination of their values.
    fn remove_quotes(&mut self, raw_word: &str) -> Option<Vec<Vec<WordChar>>> {
        let (mut variants, mut rest, mut is_in_double_quotes) = (vec![Vec::new()], raw_word.chars().peekable(), false);
        while let Some(character) = rest.next() {
            let (text, is_unquoted) = match (character, rest.peek().copied()) {
                ('"', _) => {
                    is_in_double_quotes = !is_in_double_quotes;
                    continue;
                }
                ('\\', Some('\n')) => (rest.next().map(|_| String::new())?, false),
                ('\\', Some(next)) if !is_in_double_quotes || "$`\"\\".contains(next) => {
                    (rest.next()?.to_string(), false)
                }
                ('\'', _) if !is_in_double_quotes => {
                    (self.flag_mismatch_if_none(read_single_quoted(&mut rest))?, false)
                }
                ('$', Some('\'')) if !is_in_double_quotes => {
                    (self.flag_mismatch_if_none(read_ansi_c_quoted(&mut rest))?, false)
                }
                ('$', Some('"')) if !is_in_double_quotes => return None,
                ('$', Some('\\')) if rest.clone().nth(1) == Some('\n') => return self.flag_mismatch_if_none(None),
                ('`', _) => return None,
                ('$', Some(next)) if starts_expansion(next) => {
                    let name =
                        if rest.next_if_eq(&'?').is_some() { Some("?".into()) } else { read_variable_name(&mut rest) };
                    let values = name.as_deref().and_then(|name| self.get_variable_values(name));
                    let is_certain = name.zip(values.as_deref()).is_some_and(|(name, values)| {
                        self.record_use(&name)
                            && values.iter().all(|value| expands_predictably(raw_word, value, is_in_double_quotes))
                    });
                    if !is_certain {
                        self.unsupported_construct.get_or_insert("a variable");
                    }
                    let values = values?;
                    (values.len() * variants.len() <= MAX_VARIANT_COUNT).then_some(())?;
                    let append_value = |prefix: &Vec<WordChar>, value: &str| {
                        prefix.iter().copied().chain(to_word_chars(value, !is_in_double_quotes)).collect()
                    };
                    variants = variants
                        .iter()
                        .flat_map(|prefix| values.iter().map(|value| append_value(prefix, value)))
                        .collect();
                    continue;
                }
                ('<' | '>' | '=', Some('(')) if !is_in_double_quotes => return None,
                _ if !is_in_double_quotes && " \t\n;&|<>()".contains(character) => {
                    return self.flag_mismatch_if_none(None);
                }
                _ => {
                    for variant in &mut variants {
                        variant.push(WordChar { character, is_unquoted: !is_in_double_quotes });
                    }
                    continue;
                }
            };
            for variant in &mut variants {
                variant.extend(to_word_chars(&text, is_unquoted));
            }
        }
        self.flag_mismatch_if_none((!is_in_double_quotes).then_some(variants))
    }

    fn flag_mismatch_if_none<T>(&mut self, value: Option<T>) -> Option<T> {
        self.has_parse_mismatch |= value.is_none();
        value
    }

    fn get_variable_values(&self, name: &str) -> Option<Vec<String>> {
        let to_values = |path: &Path| Some(vec![path.to_str()?.to_owned()]);
        self.variables.get(name).cloned().or_else(|| match name {
            "?" => Some(vec!["0".into()]),
            "HOME" => to_values(self.home),
            "PWD" => to_values(self.cwd),
            _ => None,
        })
    }

    /// Records that a word expands `name`, and returns whether its value can be relied on there.
    fn record_use(&mut self, name: &str) -> bool {
        let constant = self.constants.get(name);
        self.uses_home |= name == "HOME";
        if name == "?" || constant.is_some_and(|constant| constant.is_exit_status) {
            self.uses_exit_status = true;
            return self.accepts_exit_status;
        }
        constant.is_some()
    }

    fn guess_home_directory(&mut self, user: &str) -> Option<PathBuf> {
        self.unsupported_construct.get_or_insert("a user's home directory");
        is_variable_name(user).then(|| if user == "root" { "/root".into() } else { self.home.with_file_name(user) })
    }

    /// Expands `~` at the start, or after the `=` of what looks like an assignment.
    fn expand_tilde(&mut self, mut word: Vec<WordChar>) -> Option<Vec<WordChar>> {
        let equals_index = word.iter().position(|word_char| *word_char == unquoted_char('='));
        let start = equals_index
            .filter(|index| is_variable_name(&chars_to_string(&word[..*index])))
            .map_or(0, |index| index + 1);
        let end = word[start..]
            .iter()
            .position(|word_char| *word_char == unquoted_char('/'))
            .map_or(word.len(), |index| start + index);
        if word.get(start) == Some(&unquoted_char('~'))
            && word[start..end].iter().all(|word_char| word_char.is_unquoted)
        {
            let user = chars_to_string(&word[start + 1..end]);
            let home = if user.is_empty() { self.home.to_owned() } else { self.guess_home_directory(&user)? };
            word.splice(start..end, to_word_chars(home.to_str()?, false));
        }
        Some(word)
    }
}

/// Whether substituting `value` into `raw_word` first gives bash's result. Bash expands braces and `~` before
/// variables, and splits unquoted values at any run of whitespace.
fn expands_predictably(raw_word: &str, value: &str, is_quoted: bool) -> bool {
    let is_plain_field = |field: &str| {
        !field.is_empty()
            && field.chars().all(|character| character.is_alphanumeric() || "_-./:=+@,%*?".contains(character))
    };
    let has_brace_expansion = raw_word.matches('{').count() > raw_word.matches("${").count();
    let has_later_tilde = raw_word.rfind('~') > raw_word.find('$');
    !has_brace_expansion && !has_later_tilde && (is_quoted || value.split(' ').all(is_plain_field))
}

fn to_word_chars(text: &str, is_unquoted: bool) -> impl Iterator<Item = WordChar> {
    text.chars().map(move |character| WordChar { character, is_unquoted })
}

fn read_single_quoted(rest: &mut Peekable<Chars<'_>>) -> Option<String> {
    let text = std::iter::from_fn(|| rest.next_if(|c| *c != '\'')).collect();
    rest.next().map(|_| text)
}

/// `$NAME` or `${NAME}`, after the dollar.
fn read_variable_name(rest: &mut Peekable<Chars<'_>>) -> Option<String> {
    let is_braced = rest.next_if_eq(&'{').is_some();
    let name: String = std::iter::from_fn(|| rest.next_if(|c| c.is_ascii_alphanumeric() || *c == '_')).collect();
    (is_variable_name(&name) && (!is_braced || rest.next() == Some('}'))).then_some(name)
}

/// `$'…'`, after the dollar. None for escapes beyond ASCII.
fn read_ansi_c_quoted(rest: &mut Peekable<Chars<'_>>) -> Option<String> {
    fn read_numeric_escape(rest: &mut Peekable<Chars<'_>>, radix: u32, max_digit_count: usize) -> Option<char> {
        let digits: String = std::iter::from_fn(|| rest.next_if(|c| c.is_digit(radix))).take(max_digit_count).collect();
        u8::from_str_radix(&digits, radix).ok().filter(|byte| (1..128).contains(byte)).map(char::from)
    }
    rest.next();
    let mut text = String::new();
    loop {
        text.push(match rest.next()? {
            '\'' => return Some(text),
            '\\' if rest.peek()?.is_digit(8) => read_numeric_escape(rest, 8, 3)?,
            '\\' => match rest.next()? {
                'x' => read_numeric_escape(rest, 16, 2)?,
                'u' => read_numeric_escape(rest, 16, 4)?,
                escaped => "\x07\x08\x1b\x0c\n\r\t\x0b\\'\"?".chars().nth("abefnrtv\\'\"?".find(escaped)?)?,
            },
            literal => literal,
        });
    }
}

fn expand_braces(word: Vec<WordChar>, variants: &mut Vec<Vec<WordChar>>) -> Option<()> {
    for open_index in (0..word.len()).filter(|index| word[*index] == unquoted_char('{')) {
        if let Some((alternatives, close_index)) = parse_brace_expression(&word, open_index) {
            let expand_alternative = |alternative: &Vec<WordChar>| {
                expand_braces([&word[..open_index], alternative, &word[close_index + 1..]].concat(), variants)
            };
            return alternatives.iter().try_for_each(expand_alternative);
        }
    }
    // Bash's pairing of unbalanced braces is not modelled.
    let masked_text: String =
        word.iter().map(|word_char| if word_char.is_unquoted { word_char.character } else { 'x' }).collect();
    let content = masked_text.split_once('{').and_then(|(_, rest)| rest.rsplit_once('}'));
    let is_plain = !content.is_some_and(|(content, _)| content.contains(',') || content.contains(".."));
    (is_plain && variants.len() < MAX_VARIANT_COUNT).then(|| variants.push(word))
}

/// The alternatives of the brace expression at `open_index`, and the index of its closing brace.
fn parse_brace_expression(word: &[WordChar], open_index: usize) -> Option<(Vec<Vec<WordChar>>, usize)> {
    let (mut alternatives, mut depth) = (vec![Vec::new()], 0);
    for (index, word_char) in word.iter().enumerate().skip(open_index + 1) {
        match word_char.is_unquoted.then_some(word_char.character) {
            Some('}') if depth == 0 && alternatives.len() > 1 => return Some((alternatives, index)),
            Some('}') if depth == 0 => return Some((expand_sequence(&alternatives[0])?, index)),
            Some(',') if depth == 0 => alternatives.push(Vec::new()),
            unquoted_character => {
                depth += i32::from(unquoted_character == Some('{')) - i32::from(unquoted_character == Some('}'));
                alternatives.last_mut()?.push(*word_char);
            }
        }
    }
    None
}

/// `{1..3}`, `{01..12}` or `{a..e}`.
fn expand_sequence(content: &[WordChar]) -> Option<Vec<Vec<WordChar>>> {
    let text = chars_to_string(content);
    let (first, last) = text.split_once("..").filter(|_| content.iter().all(|word_char| word_char.is_unquoted))?;
    let items: Vec<String> = match (first.as_bytes(), last.as_bytes()) {
        ([first @ b'a'..=b'z'], [last @ b'a'..=b'z']) | ([first @ b'A'..=b'Z'], [last @ b'A'..=b'Z']) => {
            (*first..=*last).map(|byte| char::from(byte).to_string()).collect()
        }
        _ => {
            let is_padded = [first, last].iter().any(|end| end.len() > 1 && end.starts_with('0'));
            let width = if is_padded { first.len().max(last.len()) } else { 0 };
            (first.parse::<u32>().ok()?..=last.parse().ok()?)
                .take(MAX_VARIANT_COUNT + 1)
                .map(|number| format!("{number:0width$}"))
                .collect()
        }
    };
    (!items.is_empty()).then(|| items.iter().map(|item| to_word_chars(item, false).collect()).collect())
}
