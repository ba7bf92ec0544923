//! Which names denote credentials: variables, fields, options and settings.

/// How strongly a name implies that its value is a credential, in ascending order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum NameClass {
    /// Describes or locates a credential: `PASSWORD_FILE`, `secret_name`.
    Reference,
    /// Often holds something else: `cache_key`, `signature`.
    Key,
    /// Holds a generated value, but parsers and APIs use the word too: `token`, `secret`.
    Token,
    /// Any literal is a credential: `DB_PASS`, `client_secret`.
    Password,
}

/// Matched as suffixes of the last word, which covers `PGPASSWORD`.
const PASSWORD_SUFFIXES: [&str; 9] =
    ["password", "passwd", "passphrase", "passcode", "apikey", "secretkey", "accesskey", "authtoken", "sshpass"];
const TOKEN_SUFFIXES: [&str; 6] = ["token", "secret", "credential", "credentials", "privatekey", "authorization"];
/// Matched anywhere in a word.
const CREDENTIAL_STEMS: [&str; 9] =
    ["password", "passwd", "passphrase", "secret", "credential", "apikey", "privatekey", "webhook", "cookie"];
/// Trailing words that do not change what a name denotes: `SECRET_KEY_BASE`, `password_prod`.
const QUALIFIERS: &str = "value content contents json dict string str base b64 base64 hex pem data raw plain \
    prod production dev staging stage qa uat test old new";
const CREDENTIAL_KEY_TYPES: &str = "api access secret fernet license signing encryption auth shared";
/// These are also the names of columns in a warehouse.
const AMBIGUOUS_KEY_TYPES: &str = "account app master";
/// Words before `secret` that make the name that of a Kubernetes Secret.
const SECRET_REFERENCE_TYPES: &str = "existing tls key credentials password pull";
/// Words after a credential's noun that make the name describe it. Any other, as in `TOKEN_GITLAB`, says whose it is.
const REFERENCE_WORDS: &str = "name names id ids arn file files filename path dir directory url uri endpoint host port \
    field fields key keys ref env var variable header param parameter attr column label prompt message msg error text \
    type kind class format pattern regex re prefix suffix scheme method mode algorithm backend backends manager provider \
    kwargs cmd command helper length len size count limit min max ttl timeout time expiry expiration expires at days \
    seconds lifetime interval policy required enabled version region project scope issuer audience user username \
    mount namespace location source template usage check sock socket model hasher hashers address encoding cache hint \
    strength reset validators validator rules complexity placeholder input form link page button title help";
const CREDENTIAL_TOKEN_TYPES: &str = "api access auth bearer refresh client jwt bot app consumer webhook";
/// Words before `key`, `token` or `pass` that make the name an ordinary one.
const ORDINARY_KEY_TYPES: &str = "partition primary unique sort bucket s3 foreign public cache idempotency object row";
const ORDINARY_TOKEN_TYPES: &str = "file page next continuation pagination cursor sync idempotency";
const ORDINARY_PASS_TYPES: &str = "first second last single one two multi next must should will low high by";

/// Whether a variable, field or setting called `name` holds a credential or leads to one.
pub fn is_credential_name(name: &str) -> bool {
    classify_name(name).is_some()
}

pub(super) fn classify_name(name: &str) -> Option<NameClass> {
    let lowercase_words: Vec<String> = split_words(name).map(str::to_ascii_lowercase).collect();
    let words: Vec<&str> = lowercase_words.iter().map(String::as_str).collect();
    let is_qualifier = |word: &str| is_listed(QUALIFIERS, word) || word.bytes().all(|byte| byte.is_ascii_digit());
    let noun_index = words.iter().rposition(|word| !is_qualifier(word))?;
    let noun = words[noun_index];
    let modifier = noun_index.checked_sub(1).map_or("", |index| words[index]);
    let is_last_word = noun_index + 1 == words.len();
    match noun {
        "key" if is_listed(ORDINARY_KEY_TYPES, modifier) => None,
        "token" if is_listed(ORDINARY_TOKEN_TYPES, modifier) => None,
        "pass" if is_listed(ORDINARY_PASS_TYPES, modifier) => None,
        "manager" | "backends" if modifier == "auth" => None,
        "key" if is_listed(CREDENTIAL_KEY_TYPES, modifier) => Some(NameClass::Password),
        "key" if is_listed(AMBIGUOUS_KEY_TYPES, modifier) => Some(NameClass::Key),
        "secret" if is_listed(SECRET_REFERENCE_TYPES, modifier) => Some(NameClass::Reference),
        "key" if matches!(modifier, "private" | "service") => Some(NameClass::Token),
        "key" if is_last_word && !modifier.is_empty() => Some(NameClass::Key),
        "token" | "secret" if is_listed(CREDENTIAL_TOKEN_TYPES, modifier) => Some(NameClass::Password),
        "pass" | "pwd" | "pw" | "pswd" | "dbpass" | "pgpass" => Some(NameClass::Password),
        "creds" | "keyfile" | "jwt" => Some(NameClass::Token),
        "auth" | "cookie" | "pat" | "sas" | "sig" | "signature" | "salt" => Some(NameClass::Key),
        _ if PASSWORD_SUFFIXES.iter().any(|suffix| noun.ends_with(suffix)) => Some(NameClass::Password),
        _ if TOKEN_SUFFIXES.iter().any(|suffix| noun.ends_with(suffix)) => Some(NameClass::Token),
        _ if let Some(class) = classify_owned_name(&words) => Some(class),
        _ => mentions_credential(&words).then_some(NameClass::Reference),
    }
}

/// Whether `name` describes a credential by its last word, as `SECRET_NAME` and `PASSWORD_FILE` do.
pub(super) fn is_reference_name(name: &str) -> bool {
    classify_name(name) == Some(NameClass::Reference)
        && split_words(name).last().is_some_and(|word| is_listed(REFERENCE_WORDS, word))
}

/// Whether `name`, of class `Key`, is as conclusive as `token` when it occurs in a log.
pub(super) fn is_conclusive_in_logs(name: &str) -> bool {
    match split_words(name).collect::<Vec<_>>()[..] {
        [.., modifier, noun] if noun.eq_ignore_ascii_case("key") => is_listed(AMBIGUOUS_KEY_TYPES, modifier),
        [.., noun] => is_listed("sig signature pat sas salt", noun),
        [] => false,
    }
}

/// Classifies a name whose last words say whose credential it is: `PASSWORD_SNOWFLAKE`, `API_KEY_STRIPE`.
fn classify_owned_name(words: &[&str]) -> Option<NameClass> {
    let classify_noun = |index: usize| {
        let follows = |list: &str| words[..index].last().is_some_and(|word| is_listed(list, word));
        match words[index] {
            "password" | "passwd" | "passphrase" if words.len() == index + 2 => Some(NameClass::Password),
            "pass" if index == 0 || follows(ORDINARY_PASS_TYPES) => None,
            "password" | "passwd" | "passphrase" | "pass" | "pwd" | "token" | "secret" | "apikey" => {
                Some(NameClass::Token)
            }
            "key" if follows(CREDENTIAL_KEY_TYPES) => Some(NameClass::Token),
            _ => None,
        }
    };
    let (noun_index, class) = (0..words.len()).rev().find_map(|index| Some((index, classify_noun(index)?)))?;
    words[noun_index + 1..].iter().all(|word| !is_listed(REFERENCE_WORDS, word)).then_some(class)
}

fn mentions_credential(words: &[&str]) -> bool {
    let is_credential_word = |word: &&str| {
        is_listed("token pwd pass dsn auth authorization jwt sas", word)
            || CREDENTIAL_STEMS.iter().any(|stem| word.contains(stem))
    };
    let is_credential_pair = |pair: &[&str]| {
        matches!(
            pair,
            ["api" | "access" | "private", "key" | "keys"]
                | ["service", "account"]
                | ["conn" | "connection", "str" | "string"]
        )
    };
    words.iter().any(is_credential_word) || words.windows(2).any(is_credential_pair)
}

/// Whether `word` is in the whitespace-separated `list`, ignoring case.
pub(super) fn is_listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry.eq_ignore_ascii_case(word))
}

/// Splits snake, kebab, dotted and camel case. A trailing number is its own word unless one letter precedes it (`s3`).
pub(super) fn split_words(name: &str) -> impl Iterator<Item = &str> {
    let mut remainder = name;
    std::iter::from_fn(move || {
        remainder = remainder.trim_start_matches(|character: char| !character.is_ascii_alphanumeric());
        let bytes = remainder.as_bytes();
        let is_boundary = |index: &usize| {
            let (previous, current) = (bytes[index - 1], bytes[*index]);
            let starts_capitalized_word = bytes.get(index + 1).is_some_and(u8::is_ascii_lowercase);
            !current.is_ascii_alphanumeric()
                || current.is_ascii_uppercase() && (!previous.is_ascii_uppercase() || starts_capitalized_word)
                || current.is_ascii_digit() && previous.is_ascii_alphabetic() && *index > 1
        };
        let word;
        (word, remainder) = remainder.split_at((1..bytes.len()).find(is_boundary).unwrap_or(bytes.len()));
        Some(word).filter(|word| !word.is_empty())
    })
}
