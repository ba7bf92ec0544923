//! The catalogue of programs and their flags. `programs/README.md` describes the notation of the tables.

use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

const TABLES: [&str; 7] = [
    include_str!("programs/shell.txt"),
    include_str!("programs/text.txt"),
    include_str!("programs/files.txt"),
    include_str!("programs/git.txt"),
    include_str!("programs/development.txt"),
    include_str!("programs/airflow.txt"),
    include_str!("programs/hosts.txt"),
];

/// Each entry's heading and body. Only the entries that a command needs are parsed.
static ENTRIES: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    let mut entries = Vec::new();
    for table in TABLES {
        let line_ends =
            memchr::memchr_iter(b'\n', table.as_bytes()).filter(|index| !table[index + 1..].starts_with(' '));
        let mut start = 0;
        for end in line_ends {
            entries.extend(table[start..end].split_once(": ").filter(|(heading, _)| !heading.starts_with('#')));
            start = end + 1;
        }
    }
    entries
});

/// What a command does, beyond what it does to the files that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CommandClass {
    Known,
    Complex,
    Program,
    Git,
    Discard,
    Reconfigure,
    Net,
    Host,
    Sudo,
    ReadAirflow,
    ChangeAirflow,
    Destroy,
    Reveal,
    Settings,
    Locked,
}

/// What an operand or a flag's value is to the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum ArgumentRole {
    Text,
    List,
    Entry,
    Read,
    Tree,
    Write,
    Alter,
    Delete,
    Path,
    Copy,
    Target,
    Archive,
    Dir,
    Revision,
    Restore,
    Code,
    Sed,
    Awk,
    Url,
    Endpoint,
    Method,
    Name,
    #[serde(rename = "MARK")]
    Placeholder,
    Script,
    Exec,
    Command,
    Module,
    Rest,
}

/// A property of an entry, or one that a flag turns on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CommandSwitch {
    #[serde(rename = "any")]
    AnyFlag,
    #[serde(rename = "words")]
    WordFlags,
    Inherit,
    Dashless,
    Version,
    Help,
    #[serde(rename = "wary")]
    DistrustsDynamicSubcommand,
    #[serde(rename = "first")]
    FirstRoleFilled,
    #[serde(rename = "pair")]
    NameValuePair,
    Tree,
    #[serde(rename = "follows")]
    FollowsLinks,
    #[serde(rename = "names")]
    NamesOnly,
    Inplace,
    Moves,
    Exact,
    Packs,
    Unpacks,
    Posts,
    Worktree,
    Shell,
    Inline,
    #[serde(rename = "fed")]
    ArgumentsFromStdin,
    Finds,
    Deletes,
    Lists,
    All,
    Filters,
    Echoes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentEffect {
    AddClass(CommandClass),
    /// Replaces the entry's classes, unless an unknown flag is given.
    ReplaceClass(CommandClass),
    EnableSwitch(CommandSwitch),
}

/// A flag, a significant operand (`@delete`), or significant text in a `CODE` operand (`~system`, `^env`).
#[derive(Clone, Debug)]
pub struct ArgumentSpec {
    names: &'static str,
    pub value_role: Option<ArgumentRole>,
    /// It takes a value only if that is attached, as in `-i.bak`.
    pub is_value_optional: bool,
    pub effects: Vec<ArgumentEffect>,
}

impl ArgumentSpec {
    /// The alternative spellings, such as `-o` and `--output`.
    pub fn iter_names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names.split('|')
    }
}

#[derive(Clone, Debug, Default)]
pub struct CatalogueEntry {
    pub classes: Vec<CommandClass>,
    pub switches: Vec<CommandSwitch>,
    /// The role of each operand by position. The last role repeats.
    pub roles: Vec<ArgumentRole>,
    pub last_role: Option<ArgumentRole>,
    pub specs: Vec<ArgumentSpec>,
    /// With at most this many operands, the command has this class instead.
    pub class_override: Option<(usize, CommandClass)>,
    /// The remaining words are parsed as arguments of this program.
    pub alias: Option<&'static str>,
}

/// The entry for a program and its subcommands.
pub fn find_entry(path: &[&str]) -> Option<CatalogueEntry> {
    let body = find_entry_body(path)?;
    let mut entry = CatalogueEntry::default();
    // A test parses every entry, so this cannot fail at run time.
    entry.parse_tokens(body).ok().map(|()| entry)
}

/// Whether an item of `list`, such as `+harmless-variables`, matches `word`. Items may contain `*`.
pub fn list_contains(list: &str, word: &str) -> bool {
    find_entry_body(&[list])
        .is_some_and(|body| body.split_whitespace().any(|item| crate::policy::wildcard::matches_pattern(item, word)))
}

fn find_entry_body(path: &[&str]) -> Option<&'static str> {
    let matches_path = |heading: &str| {
        let mut levels = heading.split(' ');
        path.iter().all(|word| levels.next().is_some_and(|level| level.split('|').any(|name| name == *word)))
            && levels.next().is_none()
    };
    ENTRIES.iter().find(|(heading, _)| heading.contains(path[0]) && matches_path(heading)).map(|(_, body)| *body)
}

fn parse_variant<'a, T: Deserialize<'a>>(name: &'a str) -> Result<T, Error> {
    T::deserialize(StrDeserializer::new(name))
}

impl CatalogueEntry {
    fn parse_tokens(&mut self, text: &'static str) -> Result<(), Error> {
        for token in text.split_whitespace() {
            match token.split_once('=') {
                _ if token.starts_with(['-', '@', '~', '^']) => self.specs.push(parse_spec(token)?),
                _ if token.starts_with('+') => {
                    self.parse_tokens(find_entry_body(&[token]).ok_or_else(|| serde::de::Error::custom(token))?)?
                }
                _ if token.starts_with(char::is_uppercase) => self.roles.push(parse_variant(token)?),
                Some(("as", program)) => self.alias = Some(program),
                Some(("last", role)) => self.last_role = Some(parse_variant(role)?),
                Some(("bare", class)) => self.class_override = Some((0, parse_variant(class)?)),
                Some(("single", class)) => self.class_override = Some((1, parse_variant(class)?)),
                _ => match parse_effect(token)? {
                    ArgumentEffect::AddClass(class) | ArgumentEffect::ReplaceClass(class) => self.classes.push(class),
                    ArgumentEffect::EnableSwitch(switch) => self.switches.push(switch),
                },
            }
        }
        Ok(())
    }

    /// The spec that has exactly `name` as one of its spellings.
    pub fn get_spec(&self, name: &str) -> Option<&ArgumentSpec> {
        self.specs.iter().find(|spec| spec.iter_names().any(|spec_name| spec_name == name))
    }
}

fn parse_spec(token: &'static str) -> Result<ArgumentSpec, Error> {
    let mut parts = token.split(':');
    let head = parts.next().unwrap_or_default();
    let (names, value_role) = match head.split_once('=') {
        Some((names, "")) => (names, Some(ArgumentRole::Text)),
        Some((names, role)) => (names, Some(parse_variant(role)?)),
        None => (head, None),
    };
    let effects = parts.map(parse_effect).collect::<Result<_, _>>()?;
    Ok(ArgumentSpec {
        names: names.trim_end_matches('?'),
        value_role,
        is_value_optional: names.ends_with('?'),
        effects,
    })
}

fn parse_effect(word: &str) -> Result<ArgumentEffect, Error> {
    match word.strip_prefix('!') {
        Some(class) => parse_variant(class).map(ArgumentEffect::ReplaceClass),
        None => parse_variant(word)
            .map(ArgumentEffect::AddClass)
            .or_else(|_| parse_variant(word).map(ArgumentEffect::EnableSwitch)),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn expand_heading(heading: &'static str) -> Vec<Vec<&'static str>> {
        heading.split(' ').fold(vec![Vec::new()], |prefixes, level| {
            prefixes
                .iter()
                .flat_map(|prefix| level.split('|').map(move |name| [prefix.as_slice(), &[name]].concat()))
                .collect()
        })
    }

    #[test]
    fn every_entry_parses_has_a_parent_and_is_the_only_one_of_its_name() {
        let mut seen_paths = HashSet::new();
        for (heading, text) in ENTRIES.iter().filter(|(heading, _)| !heading.ends_with("-variables")) {
            let mut parsed_entry = CatalogueEntry::default();
            parsed_entry.parse_tokens(text).unwrap_or_else(|error| panic!("{heading}: {error}"));
            assert!(
                parsed_entry.alias.is_none_or(|alias| find_entry(&[alias]).is_some()),
                "{heading} is an alias of nothing"
            );
            for path in expand_heading(heading) {
                assert!(
                    path.len() == 1 || find_entry_body(&path[..path.len() - 1]).is_some(),
                    "{path:?} has no parent"
                );
                assert!(
                    path.len() > 1 || path[0].starts_with('+') || !parsed_entry.classes.is_empty(),
                    "{path:?} has no class"
                );
                assert!(seen_paths.insert(path.clone()), "{path:?} is listed twice");
            }
        }
    }

    #[test]
    fn every_line_of_a_table_belongs_to_an_entry() {
        for line in TABLES.iter().flat_map(|table| table.lines()) {
            assert!(line.is_empty() || line.starts_with(['#', ' ']) || line.contains(": "), "{line}");
        }
    }
}
