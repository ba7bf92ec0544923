//! Migration notes that the generated tables cannot express: replacements and behaviour changes. See `notes.toml`.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MigrationNotes {
    pub names: HashMap<String, MigrationNote>,
    pub arguments: HashMap<String, MigrationNote>,
    pub ignored_arguments: HashMap<String, String>,
    pub trigger_rules: HashMap<String, MigrationNote>,
    pub members: HashMap<String, MigrationNote>,
    pub keys: HashMap<String, MigrationNote>,
    pub plugin_fields: HashMap<String, String>,
    pub phrases: Vec<PhraseRule>,
    pub lists: NameLists,
    behaviour: HashMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MigrationNote {
    /// A drop-in replacement.
    #[serde(rename = "use")]
    pub replacement: Option<String>,
    /// A drop-in replacement in templates only.
    pub jinja: Option<String>,
    /// Whether it can be removed without a replacement.
    #[serde(default)]
    #[serde(rename = "drop")]
    pub is_removable: bool,
    #[serde(rename = "say")]
    pub message: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PhraseRule {
    #[serde(rename = "any")]
    pub patterns: Vec<String>,
    pub code: String,
    #[serde(rename = "say")]
    pub message: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NameLists {
    pub dated_keys: Vec<String>,
    pub dated_members: Vec<String>,
    pub shifted_keys: Vec<String>,
    pub database: Vec<String>,
    pub database_commands: Vec<String>,
    pub slow_calls: Vec<String>,
    pub slow_imports: Vec<String>,
    pub never_rendered: Vec<String>,
}

/// Returns the embedded `notes.toml`, parsed on first use.
pub fn get_notes() -> &'static MigrationNotes {
    static NOTES: LazyLock<MigrationNotes> =
        LazyLock::new(|| toml::from_str(include_str!("notes.toml")).expect("valid notes"));
    &NOTES
}

impl MigrationNotes {
    /// The note on a behaviour, with `subject` in place of `{}`.
    pub fn format_behaviour(&self, behaviour: &str, subject: &str) -> String {
        self.behaviour[behaviour].replacen("{}", subject, 1)
    }

    /// Returns the note for `owner.argument`, or else for any argument of that name.
    pub fn get_argument_note(&self, owner: &str, argument: &str) -> Option<&MigrationNote> {
        self.arguments.get(&format!("{owner}.{argument}")).or_else(|| self.arguments.get(argument))
    }
}

impl MigrationNote {
    /// Returns `message`, or else advice to use the replacement or to remove the name.
    pub fn format_advice(&self) -> String {
        match (&self.message, self.replacement.as_ref().or(self.jinja.as_ref())) {
            (Some(message), _) => message.clone(),
            (None, Some(replacement)) => format!("Use `{replacement}`"),
            (None, None) => "Remove it".to_owned(),
        }
    }
}
