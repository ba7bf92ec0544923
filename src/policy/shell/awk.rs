//! Determines whether an awk program may do more than read its operands and print. Keywords with side effects, such as
//! `system`, are listed in the catalogue instead.

/// Whether `program` may redirect output, read another input, or load code.
pub fn may_have_side_effects(program: &str) -> bool {
    may_redirect(program) || may_read_other_input(program) || program.split('@').skip(1).any(is_directive_or_call)
}

/// The redirection targets in `program` that are string literals.
pub fn find_output_files(program: &str) -> impl Iterator<Item = &str> {
    let has_redirect = may_redirect(program);
    let targets = program.split('>').skip(1).filter(move |_| has_redirect);
    targets.filter_map(|rest| Some(rest.trim_start().strip_prefix('"')?.split_once('"')?.0))
}

/// With no `|` before it and no `<` after it, `getline` only takes the next line of the input.
fn may_read_other_input(program: &str) -> bool {
    program.match_indices("getline").any(|(index, _)| program[..index].contains('|') || program[index..].contains('<'))
}

/// gawk's `@include`, `@load` and `@name(…)`, as opposed to a decorator in a pattern such as `/@task/`.
fn is_directive_or_call(text: &str) -> bool {
    let is_blank = |c: char| c.is_whitespace() || c == '\\';
    let trimmed_text = text.trim_start_matches(is_blank);
    let rest = trimmed_text.trim_start_matches(|c: char| c.is_alphanumeric() || "_:".contains(c));
    let is_call = rest.len() < trimmed_text.len() && (rest.trim_start().starts_with('(') || rest.contains("\\\n"));
    is_call || ["include", "nsinclude", "load", "#"].iter().any(|directive| trimmed_text.starts_with(directive))
}

/// `>` and `|` redirect only within a `print` or `printf` statement.
fn may_redirect(program: &str) -> bool {
    program.match_indices("print").any(|(index, _)| statement_may_redirect(&program[index..]))
}

fn statement_may_redirect(statement: &str) -> bool {
    let (mut characters, mut is_in_string, mut previous_character) = (statement.chars(), false, ' ');
    while let Some(character) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '"' => is_in_string = !is_in_string,
            _ if is_in_string => {}
            '>' | '|' => return true,
            // After what may be a regex or a comment, quotes no longer show where strings are.
            '/' | '#' => return characters.as_str().contains(['>', '|']),
            ';' | '}' => return false,
            '\n' if previous_character.is_alphanumeric() || "\")]".contains(previous_character) => return false,
            _ => {}
        }
        previous_character = if character.is_whitespace() { previous_character } else { character };
    }
    false
}
