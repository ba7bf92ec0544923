//! Reads and edits the three rule files. They are shared with Astronomer's Otto, so a write preserves unknown keys.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{PatternAction, PermissionRule, RuleBehavior};
use crate::platform::real_path;
use crate::protocol::PermissionMode;
use crate::settings::file::{read_json, read_text};
use crate::settings::trust::{TrustItem, resolve_default_mode};
use crate::settings::{Paths, Settings};

const LOCAL_FILE_NAME: &str = "permissions.local.json";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum RuleScope {
    /// ~/.astro/otto/permissions.json, for all your projects
    User,
    /// .astro/otto/permissions.json, to commit
    Project,
    /// .astro/otto/permissions.local.json, for you in this project
    Local,
}

impl RuleScope {
    /// The scopes in load order. In the home directory `Project` is omitted, since its file is the user's.
    pub fn iter_all(paths: &Paths) -> impl Iterator<Item = Self> + use<> {
        let has_project_file = paths.project_config != paths.user_config;
        [Self::User, Self::Project, Self::Local]
            .into_iter()
            .filter(move |scope| has_project_file || *scope != Self::Project)
    }

    /// The path of this scope's rule file.
    pub fn get_path(self, paths: &Paths) -> PathBuf {
        match self {
            Self::User => paths.user_config.join("permissions.json"),
            Self::Project => paths.project_config.join("permissions.json"),
            Self::Local => paths.project_config.join(LOCAL_FILE_NAME),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct RuleFile {
    enabled: Option<bool>,
    default_mode: Option<PermissionMode>,
    pub restrict_to_project_dir: Option<bool>,
    pub rules: RuleLists,
    pub path_deny: Vec<String>,
    pub command_patterns: Vec<PatternEntry>,
    pub content_patterns: Vec<PatternEntry>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object with the lists allow, ask and deny")]
pub struct RuleLists {
    pub allow: Vec<String>,
    pub ask: Vec<String>,
    pub deny: Vec<String>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with a pattern and a behavior")]
pub struct PatternEntry {
    pub pattern: String,
    pub behavior: PatternAction,
    #[serde(default)]
    pub regex: bool,
    #[serde(alias = "reason")]
    pub message: Option<String>,
}

impl RuleFile {
    /// None if the file is missing or blank.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        read_json(path)
    }

    /// The default mode that `defaultMode` and `enabled` select.
    pub fn get_default_mode(&self) -> Option<PermissionMode> {
        resolve_default_mode(self.default_mode, self.enabled)
    }
}

/// Adds `rule` to the file of `scope`, and trusts it. Returns false if the file had the rule already.
pub fn add_rule(settings: &Settings, scope: RuleScope, behavior: RuleBehavior, rule: &str) -> Result<bool> {
    let rule = rule.trim();
    PermissionRule::parse(rule, &settings.paths)?.check_tool_name()?;
    let is_added = edit_rule_file(&scope.get_path(&settings.paths), |file| {
        let lists = file.entry("rules").or_insert_with(|| json!({})).as_object_mut()?;
        let list = lists.entry(behavior.as_str()).or_insert_with(|| json!([])).as_array_mut()?;
        (!list.iter().any(|entry| entry == rule)).then(|| list.push(rule.into()))
    })?;
    if scope != RuleScope::User && behavior == RuleBehavior::Allow {
        settings.trust.accept_items(&[TrustItem::from_rule(rule)])?;
    }
    if scope == RuleScope::Local {
        add_to_gitignore(&settings.paths.project_config)?;
    }
    Ok(is_added)
}

/// Removes a rule, a `pathDeny` entry or a pattern from the lists of `behavior`, or from all lists if that is None.
/// Returns false if it was not there.
pub fn remove_rule(settings: &Settings, scope: RuleScope, behavior: Option<&str>, rule: &str) -> Result<bool> {
    let matches_behavior = |list_behavior: &str| behavior.is_none_or(|behavior| behavior == list_behavior);
    edit_rule_file(&scope.get_path(&settings.paths), |file| {
        let mut is_removed = false;
        let mut remove_entries = |list: Option<&mut Value>, should_remove: &dyn Fn(&Value) -> bool| {
            if let Some(list) = list.and_then(Value::as_array_mut) {
                is_removed |= list.extract_if(.., |entry| should_remove(entry)).count() > 0;
            }
        };
        for list_behavior in ["allow", "ask", "deny"] {
            remove_entries(file.get_mut("rules").and_then(|lists| lists.get_mut(list_behavior)), &|entry| {
                entry == rule && matches_behavior(list_behavior)
            });
        }
        remove_entries(file.get_mut("pathDeny"), &|entry| entry == rule && matches_behavior("deny"));
        for key in ["commandPatterns", "contentPatterns"] {
            remove_entries(file.get_mut(key), &|entry| {
                entry["pattern"] == rule && entry["behavior"].as_str().is_some_and(matches_behavior)
            });
        }
        is_removed.then_some(())
    })
}

/// Rewrites the file if `edit` returns `Some`. An invalid file is an error, and is not modified.
fn edit_rule_file(path: &Path, edit: impl FnOnce(&mut Map<String, Value>) -> Option<()>) -> Result<bool> {
    RuleFile::read(path)?;
    let mut file = read_json(path)?.unwrap_or_default();
    if edit(&mut file).is_none() {
        return Ok(false);
    }
    replace_file(path, &format!("{:#}\n", Value::Object(file)))?;
    Ok(true)
}

fn add_to_gitignore(directory: &Path) -> Result<()> {
    let path = directory.join(".gitignore");
    let text = read_text(&path)?.unwrap_or_default();
    if text.lines().any(|line| line.trim() == LOCAL_FILE_NAME) {
        return Ok(());
    }
    replace_file(&path, format!("{}\n{LOCAL_FILE_NAME}\n", text.trim_end()).trim_start())
}

/// Replaces the file atomically, following links and preserving its mode.
fn replace_file(path: &Path, text: &str) -> Result<()> {
    let path = real_path(path);
    let directory = path.parent().unwrap_or(&path);
    let write = || -> std::io::Result<()> {
        fs::create_dir_all(directory)?;
        let mode = fs::metadata(&path).map_or(PermissionsExt::from_mode(0o644), |metadata| metadata.permissions());
        let mut file = tempfile::Builder::new().permissions(mode).tempfile_in(directory)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
