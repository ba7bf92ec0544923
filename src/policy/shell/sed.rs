//! Finds the side effects of a sed script, beyond editing its input.

use crate::policy::operation::FileAccess;

/// The files that `script` reads and writes. None if it runs a command, or cannot be parsed.
pub fn find_file_accesses(script: &str) -> Option<Vec<(FileAccess, &str)>> {
    let (mut rest, mut files) = (script, Vec::new());
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\n', ';', '}']);
        if rest.is_empty() {
            return Some(files);
        }
        rest = skip_address(rest)?;
        if let Some(second_address) = rest.strip_prefix(',') {
            rest = skip_address(second_address.trim_start())?;
        }
        let (command, after_command) = rest.trim_start_matches([' ', '!']).split_at_checked(1)?;
        let (line, next_lines) = after_command.split_once('\n').unwrap_or((after_command, ""));
        rest = match command {
            "s" => {
                let flags = skip_fields(after_command, SedFieldKind::Regex)?;
                // A final `w` flag is parsed as the `w` command, which has the same effect.
                flags.trim_start_matches(|c: char| "gpiImM".contains(c) || c.is_ascii_digit())
            }
            "y" => skip_fields(after_command, SedFieldKind::Text)?,
            "r" | "R" | "w" | "W" => {
                files.push((
                    if "rR".contains(command) { FileAccess::Read } else { FileAccess::Write },
                    line.trim_start(),
                ));
                next_lines
            }
            "#" => next_lines,
            "a" | "i" | "c" => skip_text_argument(after_command),
            ":" | "b" | "t" | "T" => {
                after_command.trim_start_matches(' ').trim_start_matches(|c: char| c.is_alphanumeric() || c == '_')
            }
            "q" | "Q" | "l" => after_command.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit()),
            _ if "{=dDgGhHnNpPxzF".contains(command) => after_command,
            _ => return None,
        };
    }
}

#[derive(Clone, Copy, PartialEq)]
enum SedFieldKind {
    Regex,
    Text,
}

fn skip_address(text: &str) -> Option<&str> {
    let rest = match text.strip_prefix('/') {
        Some(regex) => skip_to_delimiter(regex, '/', SedFieldKind::Regex)?.trim_start_matches(['I', 'M']),
        None => text.trim_start_matches(|c: char| c.is_ascii_digit() || "$~+".contains(c)),
    };
    Some(rest.trim_start_matches(' '))
}

/// Skips `/first/second/`, with any delimiter.
fn skip_fields(text: &str, first_kind: SedFieldKind) -> Option<&str> {
    let delimiter = text.chars().next().filter(|c| c.is_ascii_punctuation() && !"\\[]".contains(*c))?;
    skip_to_delimiter(skip_to_delimiter(&text[1..], delimiter, first_kind)?, delimiter, SedFieldKind::Text)
}

fn skip_to_delimiter(mut text: &str, delimiter: char, field_kind: SedFieldKind) -> Option<&str> {
    loop {
        let mut characters = text.chars();
        match characters.next()? {
            '\\' => text = characters.next().map(|_| characters.as_str())?,
            '[' if field_kind == SedFieldKind::Regex => text = skip_bracket_expression(characters.as_str())?,
            character if character == delimiter => return Some(characters.as_str()),
            _ => text = characters.as_str(),
        }
    }
}

/// Within brackets, neither the delimiter nor a backslash is special.
fn skip_bracket_expression(text: &str) -> Option<&str> {
    let text = text.strip_prefix('^').unwrap_or(text);
    let mut rest = text.strip_prefix(']').unwrap_or(text);
    loop {
        rest = &rest[rest.find(['[', ']'])?..];
        rest = match rest.get(..2) {
            _ if rest.starts_with(']') => return Some(&rest[1..]),
            Some("[:") => {
                rest.split_once(":]").filter(|(name, _)| name[1..].chars().skip(1).all(char::is_alphabetic))?.1
            }
            Some("[." | "[=") => return None,
            _ => &rest[1..],
        };
    }
}

/// The text of `a`, `i` and `c` runs to the first line end that is not escaped.
fn skip_text_argument(text: &str) -> &str {
    let mut characters = text.chars();
    while let Some(character) = characters.next().filter(|character| *character != '\n') {
        if character == '\\' {
            characters.next();
        }
    }
    characters.as_str()
}
