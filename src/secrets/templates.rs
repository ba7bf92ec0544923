//! Distinguishes a template, which is substituted later, from a generated password that has the same punctuation.

use super::values::is_readable;

/// Delimiters that enclose an expression. A generated password rarely has both of a pair.
const FIELD_DELIMITERS: [(&str, &str); 6] =
    [("{{", "}}"), ("{%", "%}"), ("<%", "%>"), ("${", "}"), ("$(", ")"), ("%(", ")s")];
/// Each also occurs in generated passwords, so it counts only in readable text.
const MARKERS: [&str; 13] = ["{{", "{%", "${", "$(", "%(", "%s", "<%", "`", "...", "…", "***", "xxxxx", "XXXXX"];
/// A template has few of these outside its fields.
const PASSWORD_SYMBOLS: [char; 10] = ['!', '@', '#', '^', '&', '*', '+', '=', '?', '~'];

/// Whether `value` is substituted later, is a collection, or has been masked already.
pub(super) fn is_template(value: &str) -> bool {
    let has_field = |opening: char, closing: char| {
        let mut fields = value.split(opening).skip(1).filter_map(|rest| rest.split_once(closing));
        fields.any(|(field, _)| {
            field.chars().all(|character| character.is_alphanumeric() || " _-.:!|()[]'\"".contains(character))
        })
    };
    // An unquoted value ends at a space, so its first field may be unclosed.
    let has_marker = MARKERS.iter().any(|marker| value.contains(marker))
        || has_field('{', '}')
        || has_field('<', '>')
        || value.starts_with('{')
        || value.starts_with('[') && (value.ends_with(']') || value.len() == 1);
    let is_collection = value.strip_prefix(['{', '[']).is_some_and(|rest| rest.starts_with(['"', '\'', '\\', ' ']));
    has_marker && is_template_text(&remove_fields(value))
        || is_collection
        || is_variable_reference(value)
        || value.bytes().all(|byte| byte.eq_ignore_ascii_case(&b'x'))
}

/// Whether `text`, the part of a value outside its fields, is words with orderly punctuation.
fn is_template_text(text: &str) -> bool {
    let symbol_count = PASSWORD_SYMBOLS.iter().filter(|symbol| text.contains(**symbol)).count();
    let is_unbalanced = |pair: &&[char; 2]| text.matches(pair[0]).count() != text.matches(pair[1]).count();
    let unbalanced_count = [['(', ')'], ['[', ']'], ['{', '}'], ['<', '>']].iter().filter(is_unbalanced).count();
    symbol_count + 2 * unbalanced_count < 3 && is_readable(text)
}

fn remove_fields(value: &str) -> String {
    let mut remainder = value.to_owned();
    for (opening, closing) in FIELD_DELIMITERS {
        while let Some((before, rest)) = remainder.split_once(opening)
            && let Some((_, after)) = rest.split_once(closing).filter(|(field, _)| !field.contains(['@', '^', '&']))
        {
            remainder = format!("{before} {after}");
        }
    }
    remainder
}

/// `$NAME`, `%NAME%` or `{name}`. `$ummer2024` is a password: a variable's name rarely ends in a long number.
fn is_variable_reference(value: &str) -> bool {
    let strip_pair = |opening, closing| value.strip_prefix(opening)?.strip_suffix(closing);
    let name = value.trim_start_matches('\\').strip_prefix('$').or(strip_pair('%', '%')).or(strip_pair('{', '}'));
    name.is_some_and(|name| {
        let has_long_number = name.as_bytes().windows(3).any(|digits| digits.iter().all(u8::is_ascii_digit));
        name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_:.".contains(&byte))
            && (name.contains('_') && !name.contains(char::is_lowercase) || is_readable(name) && !has_long_number)
    })
}
