//! Whether a value is a credential, as opposed to a template, an identifier, a label or a well-known default.

use super::Syntax;
use super::names::{NameClass, is_credential_name, is_listed, split_words};
use super::templates::is_template;

/// Shorter values are flags, operators or minified identifiers.
const MIN_LITERAL_BYTES: usize = 4;

/// Keywords, type names and the words that follow `token:` in an error message.
const KEYWORDS: &str = "none null nil undefined true false yes no on off str string bytes int bool boolean any object \
    dict list float number text unknown void optional required expired invalid missing not empty unset hidden masked \
    redacted read write inherit include omit same origin auto enabled disabled passed failed success";
const COLUMN_TYPES: &str = "varchar nvarchar varchar2 char nchar varbinary binary bytea blob clob bigint smallint \
    integer numeric decimal uuid variant string text character";

/// A value made only of these words is an example or a vendor default, which documentation prints too.
const EXAMPLE_WORDS: &str = "password passwords passwd pass pwd passphrase secret secrets token key api apikey access auth \
    credential credentials private client bearer basic refresh session value name user username login id my your our \
    the a an some this here goes to me change changeme changeit replace insert enter example sample dummy fake mock \
    test testing demo placeholder default foo bar baz todo new old db database account app dev development local \
    airflow postgres postgresql mysql redis admin root guest minio minioadmin mypassword mypass mysecret mytoken \
    yourpassword repo option flag argument parameter is and or for with if in of from";

/// Whether `value`, known to be a literal and assigned to a name of `class`, is a credential.
pub(super) fn is_credential_literal(class: NameClass, value: &str, syntax: Syntax) -> bool {
    if is_template(value) || is_listed(KEYWORDS, value) || !value.contains(char::is_alphanumeric) {
        return false;
    }
    if syntax == Syntax::Log && class >= NameClass::Token {
        return true;
    }
    if value.len() < MIN_LITERAL_BYTES || is_example(value) || is_location(value) || is_column_type(value) {
        return false;
    }
    match class {
        NameClass::Reference => false,
        NameClass::Key if syntax == Syntax::Log && value.len() >= 8 && has_letter_and_digit(value) => true,
        NameClass::Key => is_random(value),
        NameClass::Token if value.contains(char::is_whitespace) || !value.is_ascii() => false,
        NameClass::Token if is_word_sequence(value) => {
            syntax == Syntax::Configuration && value.len() >= 8 && is_plain_word(value) && !is_credential_name(value)
        }
        NameClass::Token => is_random(value) || value.len() >= 8 && is_opaque_token(value),
        NameClass::Password if value.contains(char::is_whitespace) => is_passphrase(value, syntax),
        NameClass::Password => !is_credential_identifier(value),
    }
}

/// Whether `value` can be replaced wherever it occurs without altering ordinary text.
pub(super) fn is_distinctive(value: &str) -> bool {
    let is_short_word = value.len() < 11 && is_plain_word(value);
    let is_date = || value.contains('-') && jiff::fmt::temporal::Pieces::parse(value).is_ok();
    // `password2` is also an identifier.
    let is_numbered_example = is_example(value.strip_suffix(|last: char| last.is_ascii_digit()).unwrap_or(value));
    (value.len() >= 8 || value.len() >= 6 && has_letter_and_digit(value))
        && value.contains(char::is_alphanumeric)
        && !(is_short_word || is_template(value) || is_numbered_example || is_path(value) || is_date())
}

/// Whether `value` is one long run that keeps switching between letters and digits, or between cases, as keys do.
pub fn is_random(value: &str) -> bool {
    let get_class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let pairs = value.as_bytes().windows(2).filter(|pair| pair.iter().all(u8::is_ascii_alphanumeric));
    let switch_count = pairs.filter(|pair| get_class(pair[0]) != get_class(pair[1])).count();
    value.len() >= 16
        && switch_count * 3 >= value.len()
        && !value.contains(char::is_whitespace)
        && !value.contains("://")
        && !is_word_sequence(value)
}

/// Whether every run of letters and digits in `text` is a number, or words with at most a number after them.
pub(super) fn is_readable(text: &str) -> bool {
    text.split(|character: char| !character.is_ascii_alphanumeric()).all(|run| {
        let stem = run.trim_end_matches(|character: char| character.is_ascii_digit());
        let has_vowel = |word: &str| word.contains(|letter| "aeiouyAEIOUY".contains(letter));
        let is_camel_case =
            is_word_sequence(stem) && stem.len() > 4 && split_words(stem).filter(|word| !has_vowel(word)).count() <= 1;
        is_plain_word(stem) || is_camel_case || is_listed("k8s s3a", run)
    })
}

/// Whether `value` consists of words, in any identifier style: `access_token`, `X-Api-Key`, `getPassword`.
pub(super) fn is_word_sequence(value: &str) -> bool {
    if !value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./:".contains(&byte)) {
        return false;
    }
    let (mut word_count, mut previous_word) = (0, "");
    for word in split_words(value) {
        let is_word = word.len() < 16 && word.bytes().all(|byte| byte.is_ascii_alphabetic())
            || is_listed("s3 v1 v2 v3 v4 k8s", word)
            || is_listed("oauth1 oauth2 ec2 md5 sha1 sha256 sha512 base64 utf8", &format!("{previous_word}{word}"));
        if !is_word {
            return false;
        }
        (word_count, previous_word) = (word_count + 1, word);
    }
    word_count * 3 <= value.bytes().filter(u8::is_ascii_alphanumeric).count() + 2
}

/// Whether `value` is one word in lower, upper or title case.
pub(super) fn is_plain_word(value: &str) -> bool {
    value.chars().all(char::is_alphabetic)
        && (value.chars().skip(1).all(|letter| !letter.is_uppercase()) || !value.contains(char::is_lowercase))
}

pub(super) fn has_letter_and_digit(value: &str) -> bool {
    value.bytes().any(|byte| byte.is_ascii_digit()) && value.bytes().any(|byte| byte.is_ascii_alphabetic())
}

fn is_example(value: &str) -> bool {
    let is_directive = |word: &str| is_listed("your example placeholder dummy", word);
    value.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-. ".contains(&byte))
        && (split_words(value).all(|word| is_listed(EXAMPLE_WORDS, word)) || split_words(value).any(is_directive))
}

/// The name of a field or variable that holds the credential: `PASSWORD_VARIABLE = "DB_PASSWORD"`.
fn is_credential_identifier(value: &str) -> bool {
    let is_header_or_option = value.starts_with("--") || value.get(..2).is_some_and(|x| x.eq_ignore_ascii_case("x-"));
    is_word_sequence(value)
        && (is_header_or_option || is_credential_name(value) && (!value.contains('-') || value.contains(['_', '.'])))
        && (split_words(value).count() > 1 || is_header_or_option)
}

fn is_opaque_token(value: &str) -> bool {
    let is_token_alphabet = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.+/=~:!@#$%".contains(&byte));
    let is_generated = value.len() >= 12 && !is_readable(value) && !value.contains(['\\', '"', '\'']);
    is_generated || is_token_alphabet && (has_letter_and_digit(value) || value.len() >= 16)
}

/// `VARCHAR(255)`, in a schema with a `password` column.
fn is_column_type(value: &str) -> bool {
    let (type_name, size) = value.split_once(['(', ' ']).unwrap_or((value, ""));
    is_listed(COLUMN_TYPES, type_name) && is_readable(size)
}

/// Distinguishes a passphrase from a label, a description or a message.
fn is_passphrase(value: &str, syntax: Syntax) -> bool {
    let is_sentence = value.starts_with(|first: char| first.is_uppercase() || first.is_whitespace())
        || value.ends_with(['.', ':', ' ', '?'])
        || value.contains([',', '(', '|', '=']);
    let has_prose_word = split_words(value).any(|word| is_listed(EXAMPLE_WORDS, word) || is_listed(KEYWORDS, word));
    let has_password_word = value.split(' ').any(|word| word.len() >= 6 && has_letter_and_digit(word));
    value.is_ascii()
        && value.split(' ').count() <= 8
        && (!is_sentence && !has_prose_word
            || syntax == Syntax::Configuration && has_password_word && !is_credential_name(value))
}

/// A URL, an ARN or a path says where a credential is.
fn is_location(value: &str) -> bool {
    value.contains("://") || value.starts_with("arn:") || value.starts_with("urn:") || is_path(value)
}

fn is_path(value: &str) -> bool {
    const EXTENSIONS: &str = "json pem key txt yaml yml p8 p12 crt cfg py js html";
    ["/", "./", "../", "~/"].iter().any(|prefix| value.starts_with(prefix))
        && value.chars().all(|character| character.is_alphanumeric() || "/._-~ ".contains(character))
        && (is_readable(value) || value.matches('/').count() >= 3 && !is_random(value))
        || value.rsplit_once('.').is_some_and(|(_, extension)| is_listed(EXTENSIONS, extension))
}
