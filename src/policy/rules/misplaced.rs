//! Finds restrictions at a key that Otto does not read. Unknown keys are otherwise ignored, which would drop them.

use std::path::Path;

use anyhow::{Result, bail};
use serde_json::Value;

use crate::settings::file::read_json;

/// Key names, lowercase and without separators, and the one location at which each is read.
const RESTRICTION_KEYS: [(&[&str], &str); 7] = [
    (&["deny", "denied", "denylist", "denyrules", "deniedtools", "disallowedtools"], "rules.deny"),
    (&["ask", "asklist", "askrules"], "rules.ask"),
    (&["pathdeny", "denypaths", "deniedpaths"], "pathDeny"),
    (&["commandpatterns"], "commandPatterns"),
    (&["contentpatterns"], "contentPatterns"),
    (&["restricttoprojectdir"], "restrictToProjectDir"),
    (&["defaultmode"], "defaultMode"),
];

/// Fails if the JSON file at `path` has a restriction anywhere but at its documented key in `rule_file`.
pub fn check_restriction_keys(path: &Path, rule_file: &Path) -> Result<()> {
    let document: Value = read_json(path)?.unwrap_or_default();
    let is_rule_file = path == rule_file;
    if let Some((location, expected_location)) = find_misplaced_key(&document, "", is_rule_file) {
        let destination = if is_rule_file { String::new() } else { format!(" in {}", rule_file.display()) };
        bail!(
            "{}: `{location}` is not a key that Otto reads, so it would have no effect. Move its value to \
             `{expected_location}`{destination}",
            path.display()
        );
    }
    Ok(())
}

fn find_misplaced_key(value: &Value, location: &str, is_rule_file: bool) -> Option<(String, &'static str)> {
    if let Value::Array(items) = value {
        let mut items = items.iter().enumerate();
        return items.find_map(|(index, item)| find_misplaced_key(item, &format!("{location}[{index}]"), is_rule_file));
    }
    value.as_object()?.iter().find_map(|(key, child)| {
        // Quoting keeps the single key "rules.deny" distinct from the nested one.
        let segment = if key.contains('.') { format!("{key:?}") } else { key.clone() };
        let location = if location.is_empty() { segment } else { format!("{location}.{segment}") };
        let name = key.rsplit('.').next().unwrap_or_default().to_lowercase().replace(['_', '-', ' '], "");
        match RESTRICTION_KEYS.iter().find(|(names, _)| names.contains(&name.as_str())) {
            Some((_, expected_location)) if is_rule_file && location == *expected_location => None,
            Some((_, expected_location)) if is_restrictive(&name, child) => Some((location, *expected_location)),
            _ => find_misplaced_key(child, &location, is_rule_file),
        }
    })
}

fn is_restrictive(key_name: &str, value: &Value) -> bool {
    match value {
        Value::String(mode) if key_name == "defaultmode" => ["plan", "confirmEdits"].contains(&mode.as_str()),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        Value::Bool(is_enabled) => *is_enabled && key_name == "restricttoprojectdir",
        Value::Null | Value::Number(_) => false,
    }
}
