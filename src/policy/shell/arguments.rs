//! Parses a command's arguments with the catalogue, to find its subcommand and the role of each word.

use super::catalogue::{self, ArgumentEffect, ArgumentRole, ArgumentSpec, CatalogueEntry, CommandClass, CommandSwitch};
use super::words::{ArgumentKind, ShellWord};

#[derive(Debug, Default)]
pub struct ParsedArguments {
    pub classes: Vec<CommandClass>,
    switches: Vec<CommandSwitch>,
    /// Flag values, then operands.
    pub role_arguments: Vec<(ArgumentRole, ShellWord)>,
    /// How many of the arguments name the subcommand, the script or the module.
    pub subcommand_length: usize,
    /// The subcommands, for messages.
    pub subcommands: Vec<String>,
    /// The index of the argument at which the wrapped command starts.
    pub wrapped_command_index: Option<usize>,
    /// The commands of `find -exec`.
    pub exec_commands: Vec<Vec<ShellWord>>,
    pub unknown_flag: Option<String>,
    pub is_listed: bool,
    /// The program reads recursively and has no path operand.
    pub searches_cwd: bool,
}

impl ParsedArguments {
    /// Whether the catalogue entry or a flag sets `switch`.
    pub fn has_switch(&self, switch: CommandSwitch) -> bool {
        self.switches.contains(&switch)
    }

    /// The arguments that have `role`.
    pub fn iter_by_role(&self, role: ArgumentRole) -> impl Iterator<Item = &ShellWord> {
        self.role_arguments.iter().filter(move |(argument_role, _)| *argument_role == role).map(|(_, word)| word)
    }
}

/// Parses `arguments` with the catalogue entry of `program`. An unlisted program gets the class `Program`.
pub fn parse_arguments(program: &str, arguments: &[ShellWord]) -> ParsedArguments {
    // python3.12 is python.
    let unversioned_name = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let candidate_names =
        [program, unversioned_name].into_iter().filter(|name| !name.is_empty() && !name.starts_with('+'));
    let (name, entry) = match candidate_names.into_iter().find_map(|name| Some((name, catalogue::find_entry(&[name])?)))
    {
        Some((name, entry)) => (Some(name), entry),
        None => (
            None,
            CatalogueEntry {
                classes: vec![CommandClass::Program],
                switches: vec![CommandSwitch::AnyFlag],
                ..CatalogueEntry::default()
            },
        ),
    };
    let parsed = ParsedArguments { is_listed: name.is_some(), ..ParsedArguments::default() };
    let parser = ArgumentParser {
        arguments,
        index: 0,
        command_path: name.into_iter().collect(),
        entry,
        parsed,
        ..ArgumentParser::default()
    };
    parser.parse()
}

#[derive(Default)]
struct ArgumentParser<'a> {
    arguments: &'a [ShellWord],
    index: usize,
    command_path: Vec<&'a str>,
    entry: CatalogueEntry,
    parsed: ParsedArguments,
    /// With whether each came after `--`.
    operands: Vec<(ShellWord, bool)>,
    override_class: Option<CommandClass>,
    is_after_flags: bool,
    is_aliased: bool,
}

impl<'a> ArgumentParser<'a> {
    fn has_switch(&self, switch: CommandSwitch) -> bool {
        self.entry.switches.contains(&switch) || self.parsed.has_switch(switch)
    }

    fn parse(mut self) -> ParsedArguments {
        let is_harmless = self.entry.classes == [CommandClass::Known] && !self.has_switch(CommandSwitch::AnyFlag)
            || self.has_switch(CommandSwitch::Version);
        if is_harmless && matches!(self.arguments, [only] if ["--version", "--help"].contains(&only.text.as_str())) {
            return ParsedArguments { classes: vec![CommandClass::Known], ..self.parsed };
        }
        while let Some(word) = self.arguments.get(self.index).filter(|_| self.parsed.wrapped_command_index.is_none()) {
            self.index += 1;
            let is_flag = word.text.len() > 1 && word.text.starts_with('-') && !word.text.starts_with("-$");
            // If not all flags are listed, `--` may be the value of an unlisted one, so listed flags after it still
            // apply.
            let is_listed_flag = || {
                self.has_switch(CommandSwitch::AnyFlag)
                    && self.find_spec(word.text.split('=').next().unwrap_or_default()).is_some()
            };
            if word.text == "--" && !self.is_after_flags {
                // What follows it in `find` is still an expression.
                self.is_after_flags = !self.has_switch(CommandSwitch::WordFlags);
            } else if is_flag && (!self.is_after_flags || is_listed_flag()) {
                self.parse_flag(word);
            } else if self.index == 1 && self.has_switch(CommandSwitch::Dashless) {
                self.parse_short_flags(word, &word.text);
            } else {
                self.parse_operand(word);
            }
        }
        self.finish()
    }

    /// Long flags may be abbreviated. An abbreviation has the flag's effects, but counts as an unknown flag.
    fn find_spec(&self, name: &str) -> Option<&ArgumentSpec> {
        let is_abbreviation = |spec: &&ArgumentSpec| {
            name.len() > 2 && name.starts_with("--") && spec.iter_names().any(|spec_name| spec_name.starts_with(name))
        };
        self.entry.get_spec(name).or_else(|| {
            self.entry.specs.iter().filter(is_abbreviation).max_by_key(|spec| {
                (
                    spec.effects.iter().any(|effect| matches!(effect, ArgumentEffect::AddClass(_))),
                    spec.value_role.is_some_and(|role| role != ArgumentRole::Text),
                    spec.effects.len(),
                )
            })
        })
    }

    fn parse_flag(&mut self, word: &ShellWord) {
        let (name, attached_value) =
            word.text.split_once('=').map_or((word.text.as_str(), None), |(name, value)| (name, Some(value)));
        if word.text[1..].bytes().all(|byte| byte.is_ascii_digit()) && self.entry.get_spec("-NUM").is_some() {
            return;
        }
        if !name.starts_with("--") && !self.has_switch(CommandSwitch::WordFlags) {
            return self.parse_short_flags(word, &word.text[1..]);
        }
        let is_exact = self.entry.get_spec(name).is_some();
        if !is_exact {
            self.record_unknown_flag(name);
        }
        match self.find_spec(name).cloned() {
            // An unlisted flag that is only a prefix of a listed one must not consume the next word.
            Some(spec) if !is_exact && attached_value.is_none() && spec.value_role == Some(ArgumentRole::Text) => {
                self.apply_effects(&spec.effects)
            }
            Some(spec) => self.apply_spec(&spec, attached_value.map(|value| word.with_text(value))),
            None => self
                .parsed
                .role_arguments
                .extend(attached_value.map(|value| (ArgumentRole::Path, word.with_text(value)))),
        }
    }

    fn parse_short_flags(&mut self, word: &ShellWord, flag_characters: &str) {
        let is_dashless = !word.text.starts_with('-');
        for (index, character) in flag_characters.char_indices() {
            let rest = &flag_characters[index + character.len_utf8()..];
            let Some(spec) = self.entry.get_spec(&format!("-{character}")).cloned() else {
                self.record_unknown_flag(&format!("-{character}"));
                if !rest.is_empty() && !rest.starts_with(char::is_alphanumeric) {
                    return self.parsed.role_arguments.push((ArgumentRole::Path, word.with_text(rest)));
                }
                continue;
            };
            if (spec.value_role.is_some() || spec.is_value_optional) && !rest.is_empty() && !is_dashless {
                return self.apply_spec(&spec, Some(word.with_text(rest)));
            }
            self.apply_spec(&spec, None);
        }
    }

    fn record_unknown_flag(&mut self, flag: &str) {
        if !self.has_switch(CommandSwitch::AnyFlag) {
            self.parsed.unknown_flag.get_or_insert_with(|| flag.to_owned());
        }
    }

    fn apply_spec(&mut self, spec: &ArgumentSpec, attached_value: Option<ShellWord>) {
        self.apply_effects(&spec.effects);
        let Some(role) = spec.value_role else { return };
        self.index += usize::from(spec.effects.contains(&ArgumentEffect::EnableSwitch(CommandSwitch::NameValuePair)));
        let rest = self.arguments.get(self.index..).unwrap_or_default();
        match (role, attached_value) {
            (ArgumentRole::Exec, _) => {
                let is_terminator = |index: &usize| {
                    rest[*index].text == ";" || rest[*index].text == "+" && *index > 0 && rest[index - 1].text == "{}"
                };
                let length = (0..rest.len()).find(is_terminator).unwrap_or(rest.len());
                self.parsed.exec_commands.push(rest[..length].to_vec());
                self.index += length + 1;
            }
            (ArgumentRole::Module, None) => self.parsed.wrapped_command_index = Some(self.index),
            (_, Some(value)) => self.parsed.role_arguments.push((role, value)),
            // If not all flags are listed, this one may itself be the value of the previous flag.
            (_, None)
                if spec.is_value_optional
                    || self.has_switch(CommandSwitch::AnyFlag)
                        && rest.first().is_some_and(|next| next.text.starts_with('-')) => {}
            (_, None) => {
                self.parsed.role_arguments.extend(rest.first().map(|value| (role, value.clone())));
                self.index += 1;
            }
        }
    }

    fn apply_effects(&mut self, effects: &[ArgumentEffect]) {
        for effect in effects {
            match *effect {
                ArgumentEffect::AddClass(class) => self.parsed.classes.push(class),
                ArgumentEffect::ReplaceClass(class) => self.override_class = Some(class),
                ArgumentEffect::EnableSwitch(switch) => self.parsed.switches.push(switch),
            }
        }
    }

    fn parse_operand(&mut self, word: &'a ShellWord) {
        if word.kind != ArgumentKind::Literal
            && self.operands.is_empty()
            && self.has_switch(CommandSwitch::DistrustsDynamicSubcommand)
        {
            self.parsed.classes.push(CommandClass::Destroy);
        }
        let (key, value) =
            word.text.split_once('=').map_or((word.text.as_str(), None), |(key, value)| (key, Some(value)));
        if let Some(spec) = self.entry.get_spec(&format!("@{key}")).cloned() {
            self.apply_effects(&spec.effects);
            if let (Some(role), Some(value)) = (spec.value_role, value) {
                return self.parsed.role_arguments.push((role, word.with_text(value)));
            }
        }
        // kubectl's `secret/NAME` and `secrets,pods`.
        if self.entry.classes.contains(&CommandClass::Host) && word.text.contains(['/', ',']) {
            let kinds = word.text.split(',').filter_map(|resource| resource.split('/').next());
            let specs = kinds
                .filter(|kind| kind.starts_with("secret"))
                .filter_map(|kind| self.entry.get_spec(&format!("@{kind}")));
            let effects: Vec<_> = specs.flat_map(|spec| spec.effects.clone()).collect();
            self.apply_effects(&effects);
        }
        // An unknown flag may have taken the word before this one as its value.
        let follows_value = self.operands.len() == 1
            && self.index >= 3
            && self.arguments[self.index - 3].text.starts_with('-')
            && self.parsed.unknown_flag.is_some();
        if (self.operands.is_empty() || follows_value) && self.enter_subcommand(&word.text) {
            return;
        }
        match self.get_operand_role(self.operands.len()) {
            ArgumentRole::Command => self.parsed.wrapped_command_index = Some(self.index - 1),
            ArgumentRole::Rest => self.parse_script_arguments(),
            ArgumentRole::Script => {
                self.parsed
                    .role_arguments
                    .extend(self.arguments[self.index - 1..].iter().map(|word| (ArgumentRole::Script, word.clone())));
                self.index = self.arguments.len();
            }
            _ => self.operands.push((word.clone(), self.is_after_flags)),
        }
    }

    /// Consumes a script's path, or with `-c` its text, and the script's arguments.
    fn parse_script_arguments(&mut self) {
        let first_role = if self.has_switch(CommandSwitch::Shell) && self.has_switch(CommandSwitch::Inline) {
            ArgumentRole::Script
        } else {
            ArgumentRole::Rest
        };
        let roles = [first_role].into_iter().chain(std::iter::repeat(ArgumentRole::Path));
        self.parsed.role_arguments.extend(roles.zip(self.arguments[self.index - 1..].iter().cloned()));
        self.parsed.subcommand_length = self.index;
        self.index = self.arguments.len();
    }

    fn enter_subcommand(&mut self, subcommand: &'a str) -> bool {
        let command_path = [self.command_path.as_slice(), &[subcommand]].concat();
        let Some(mut child) = catalogue::find_entry(&command_path).filter(|_| !self.command_path.is_empty()) else {
            return false;
        };
        self.command_path = command_path;
        self.parsed.role_arguments.extend(self.operands.drain(..).map(|(word, _)| (ArgumentRole::Path, word)));
        if let Some((alias, entry)) = child.alias.and_then(|alias| Some((alias, catalogue::find_entry(&[alias])?))) {
            self.parsed.classes.append(&mut child.classes);
            (self.command_path, self.entry, self.is_aliased) = (vec![alias], entry, true);
        } else {
            if child.classes.is_empty() {
                child.classes = self.entry.classes.clone();
            }
            if self.entry.switches.contains(&CommandSwitch::Inherit) {
                child.specs.append(&mut self.entry.specs);
                child.switches.extend(
                    self.entry
                        .switches
                        .iter()
                        .filter(|switch| matches!(switch, CommandSwitch::Inherit | CommandSwitch::Help)),
                );
            }
            self.entry = child;
        }
        (self.override_class, self.is_after_flags, self.parsed.subcommand_length) = (None, false, self.index);
        self.parsed.subcommands.push(subcommand.to_owned());
        true
    }

    fn get_operand_role(&self, index: usize) -> ArgumentRole {
        let index = index + usize::from(self.has_switch(CommandSwitch::FirstRoleFilled));
        self.entry.roles.get(index).or(self.entry.roles.last()).copied().unwrap_or(ArgumentRole::Path)
    }

    fn is_help_request(&self) -> bool {
        let Some((last_argument, leading_arguments)) = self.arguments.split_last() else { return false };
        let is_plain = leading_arguments.len() <= 3
            && leading_arguments.iter().all(|word| word.text.starts_with(char::is_alphabetic));
        let is_direct = !self.is_aliased || self.parsed.classes.is_empty();
        self.has_switch(CommandSwitch::Help)
            && is_plain
            && is_direct
            && ["--help", "-h"].contains(&last_argument.text.as_str())
    }

    fn finish(mut self) -> ParsedArguments {
        if self.is_help_request() {
            return ParsedArguments {
                classes: vec![CommandClass::Known],
                is_listed: true,
                ..ParsedArguments::default()
            };
        }
        let mut operands = std::mem::take(&mut self.operands);
        // The `-i` of macOS's sed takes a suffix, which is nearly always empty.
        if self.has_switch(CommandSwitch::Inplace) && operands.len() > 1 && operands[0].0.text.is_empty() {
            operands.remove(0);
        }
        let operand_count = operands.len();
        for (index, (word, follows_separator)) in operands.into_iter().enumerate() {
            let has_target = self.parsed.iter_by_role(ArgumentRole::Target).next().is_some();
            let role = self
                .entry
                .last_role
                .filter(|_| index + 1 == operand_count && operand_count > 1 && !has_target)
                .unwrap_or(self.get_operand_role(index));
            self.parsed
                .classes
                .extend((role == ArgumentRole::Restore && follows_separator).then_some(CommandClass::Discard));
            self.parsed.role_arguments.push((role, word));
        }
        self.scan_code();
        let applicable_override = self.entry.class_override.filter(|(max_operand_count, _)| {
            operand_count <= *max_operand_count && self.parsed.wrapped_command_index.is_none()
        });
        let entry_classes = match self.override_class.or(applicable_override.map(|(_, class)| class)) {
            Some(class) if self.parsed.unknown_flag.is_none() || class == CommandClass::Reveal => vec![class],
            _ => self.entry.classes.clone(),
        };
        if self.parsed.unknown_flag.is_some()
            && entry_classes.iter().all(|class| matches!(class, CommandClass::Known | CommandClass::Reveal))
        {
            self.parsed.classes.push(CommandClass::Program);
        }
        let reads_trees = match self.entry.roles.last() {
            Some(ArgumentRole::Read) => self.has_switch(CommandSwitch::Tree),
            role => role == Some(&ArgumentRole::Tree),
        };
        let non_path_operand_count =
            self.entry.roles.len().saturating_sub(1 + usize::from(self.has_switch(CommandSwitch::FirstRoleFilled)));
        self.parsed.searches_cwd = reads_trees && operand_count <= non_path_operand_count;
        self.parsed.classes.extend(entry_classes);
        self.parsed.switches.extend(&self.entry.switches);
        self.parsed
    }

    fn scan_code(&mut self) {
        let code: Vec<&str> = self
            .parsed
            .role_arguments
            .iter()
            .filter(|(role, _)| matches!(role, ArgumentRole::Code | ArgumentRole::Awk))
            .map(|(_, word)| word.text.as_str())
            .collect();
        let matches_code = |name: &str, code: &str| match name.split_at(1) {
            ("~", text) => code.contains(text),
            ("^", word) => code.match_indices(word).any(|(index, _)| {
                let is_letter = |c: char| c.is_alphabetic() || c == '_';
                let (prefix, suffix) = (&code[..index], &code[index + word.len()..]);
                let is_key = prefix.trim_end().ends_with(['{', ',']) && suffix.trim_start().starts_with(':');
                let is_string = prefix.ends_with('"') && suffix.starts_with('"');
                !prefix.ends_with(|c| is_letter(c) || c == '.')
                    && !suffix.starts_with(is_letter)
                    && !is_key
                    && !is_string
            }),
            _ => false,
        };
        let matched_specs = self
            .entry
            .specs
            .iter()
            .filter(|spec| spec.iter_names().any(|name| code.iter().any(|code| matches_code(name, code))));
        let effects: Vec<ArgumentEffect> = matched_specs.flat_map(|spec| spec.effects.clone()).collect();
        self.apply_effects(&effects);
    }
}
