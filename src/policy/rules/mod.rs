//! The active rules: the union of the three rule files, without the entries that the user has not trusted.

mod file;
mod misplaced;
mod path_pattern;
mod rule;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;
use regex::Regex;
use serde::{Deserialize, Serialize};

pub use file::{RuleScope, add_rule, remove_rule};
pub use rule::PermissionRule;

use super::operation::{FileAccess, Operation};
use crate::process::{TreeSearchScope, search_tree};
use crate::protocol::PermissionMode;
use crate::settings::Settings;
use crate::settings::trust::TrustItem;
use file::{PatternEntry, RuleFile};
use path_pattern::PathPattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum RuleBehavior {
    Allow,
    Ask,
    Deny,
}

impl RuleBehavior {
    pub fn as_str(self) -> &'static str {
        ["allow", "ask", "deny"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PatternAction {
    /// Accepted for compatibility with shared files, and ignored: a pattern never allows a call.
    Allow,
    Warn,
    Ask,
    Deny,
}

/// One entry of a rule file, for display.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RuleEntry {
    /// `allow`, `ask`, `deny` or `warn`.
    pub behavior: &'static str,
    /// `rules`, `pathDeny`, `commandPatterns` or `contentPatterns`.
    pub key: &'static str,
    pub rule: String,
    pub scope: RuleScope,
    pub file: PathBuf,
    /// False for an allow rule of a project that is not trusted yet.
    pub active: bool,
}

impl RuleEntry {
    /// A note for an entry that is inactive or is not under the `rules` key.
    pub fn get_note(&self) -> Option<&'static str> {
        match (self.key, self.active) {
            ("rules", true) => None,
            ("rules", false) => Some("off until you trust the project"),
            (_, false) => Some("ignored: a pattern cannot allow"),
            (key, true) => Some(key),
        }
    }
}

/// Every entry of the rule files.
pub fn list_rules(settings: &Settings) -> Result<Vec<RuleEntry>> {
    Ok(RuleSet::load(settings)?.entries)
}

/// Validates the syntax of `rule`.
pub fn check_rule(settings: &Settings, rule: &str) -> Result<()> {
    PermissionRule::parse(rule, &settings.paths)?.check_tool_name()
}

pub struct TextPattern {
    pub text: String,
    pub action: PatternAction,
    pub message: Option<String>,
    regex: Option<Regex>,
}

impl TextPattern {
    fn new(entry: PatternEntry) -> Result<Self> {
        let regex = entry.regex.then(|| Regex::new(&entry.pattern)).transpose()?;
        Ok(Self { text: entry.pattern, action: entry.behavior, message: entry.message, regex })
    }

    /// Whether `text` contains the pattern.
    pub fn is_match(&self, text: &str) -> bool {
        self.regex.as_ref().map_or_else(|| text.contains(&self.text), |regex| regex.is_match(text))
    }
}

#[derive(Default)]
pub struct RuleSet {
    pub default_mode: PermissionMode,
    /// `restrictToProjectDir`: reading outside the workspace roots needs approval too.
    pub restricts_to_workspace: bool,
    pub command_patterns: Vec<TextPattern>,
    pub content_patterns: Vec<TextPattern>,
    pub entries: Vec<RuleEntry>,
    rules: Vec<(RuleBehavior, PermissionRule)>,
    path_deny: Vec<PathPattern>,
}

impl RuleSet {
    /// Reads and merges the rule files. Fails on an invalid or misplaced entry.
    pub fn load(settings: &Settings) -> Result<Self> {
        let mut rules = Self::default();
        for scope in RuleScope::iter_all(&settings.paths) {
            let path = scope.get_path(&settings.paths);
            if scope != RuleScope::Local {
                misplaced::check_restriction_keys(&path.with_file_name("settings.json"), &path)?;
            }
            if let Some(file) = RuleFile::read(&path)? {
                misplaced::check_restriction_keys(&path, &path)?;
                rules
                    .merge_file(file, scope, settings)
                    .with_context(|| format!("{} has an invalid entry", path.display()))?;
            }
        }
        Ok(rules)
    }

    fn merge_file(&mut self, file: RuleFile, scope: RuleScope, settings: &Settings) -> Result<()> {
        let is_trusted = |trust_item: TrustItem| scope == RuleScope::User || settings.trust.is_accepted(&trust_item);
        let mut add_entry = |behavior, key, rule: &str, is_active| {
            let file = scope.get_path(&settings.paths);
            self.entries.push(RuleEntry { behavior, key, rule: rule.to_owned(), scope, file, active: is_active });
        };
        if let Some(mode) = file.get_default_mode()
            && (mode <= self.default_mode || is_trusted(TrustItem::from_mode(mode)))
        {
            self.default_mode = mode;
        }
        self.restricts_to_workspace |= file.restrict_to_project_dir.unwrap_or_default();
        let lists = [
            (RuleBehavior::Deny, file.rules.deny),
            (RuleBehavior::Ask, file.rules.ask),
            (RuleBehavior::Allow, file.rules.allow),
        ];
        for (behavior, texts) in lists {
            for text in texts {
                let rule = PermissionRule::parse(&text, &settings.paths)?;
                if behavior != RuleBehavior::Allow {
                    rule.check_tool_name()?;
                }
                let is_active = behavior != RuleBehavior::Allow || is_trusted(TrustItem::from_rule(&text));
                add_entry(behavior.as_str(), "rules", &text, is_active);
                self.rules.extend(is_active.then_some((behavior, rule)));
            }
        }
        for text in file.path_deny {
            self.path_deny.push(PathPattern::parse(&text, &settings.paths)?);
            add_entry("deny", "pathDeny", &text, true);
        }
        for (key, entries, patterns) in [
            ("commandPatterns", file.command_patterns, &mut self.command_patterns),
            ("contentPatterns", file.content_patterns, &mut self.content_patterns),
        ] {
            for entry in entries {
                let behavior = ["allow", "warn", "ask", "deny"][entry.behavior as usize];
                add_entry(behavior, key, &entry.pattern, entry.behavior != PatternAction::Allow);
                patterns.push(TextPattern::new(entry)?);
            }
        }
        Ok(())
    }

    /// The active rules that have `behavior`.
    pub fn iter_by_behavior(&self, behavior: RuleBehavior) -> impl Iterator<Item = &PermissionRule> {
        self.rules.iter().filter(move |(rule_behavior, _)| *rule_behavior == behavior).map(|(_, rule)| rule)
    }

    fn iter_restricting_rules(&self) -> impl Iterator<Item = &PermissionRule> {
        self.iter_by_behavior(RuleBehavior::Deny).chain(self.iter_by_behavior(RuleBehavior::Ask))
    }

    /// The `pathDeny` entry that forbids `operation`.
    pub fn find_path_deny_entry(&self, operation: &Operation) -> Option<&str> {
        let path = &operation.as_file().filter(|file| file.access.is_mutation())?.path;
        self.path_deny.iter().find(|pattern| pattern.restricts_path(path)).map(PathPattern::text)
    }

    /// Whether a deny rule, an ask rule or a `pathDeny` entry covers `access` to `path`.
    pub fn restricts_path(&self, access: FileAccess, path: &Path) -> bool {
        let rule_patterns = self.iter_restricting_rules().filter_map(|rule| rule.get_path_pattern(access));
        rule_patterns
            .chain(self.path_deny.iter().filter(|_| access.is_mutation()))
            .any(|pattern| pattern.restricts_path(path))
    }

    /// The existing paths in `directories` for which a deny or ask rule restricts `access`. Those of `directories` that
    /// are in `working_directories` are searched incrementally, since each sandboxed command needs the result.
    pub fn find_restricted_paths(
        &self,
        access: FileAccess,
        directories: &[PathBuf],
        working_directories: &[PathBuf],
    ) -> Vec<PathBuf> {
        let rule_patterns = self.iter_restricting_rules().filter_map(|rule| rule.get_path_pattern(access));
        let mut patterns: Vec<&PathPattern> =
            rule_patterns.chain(self.path_deny.iter().filter(|_| access.is_mutation())).collect();
        let indexed_directories: Vec<PathBuf> =
            directories.iter().filter(|directory| working_directories.contains(directory)).cloned().collect();
        let mut paths: Vec<PathBuf> = patterns
            .iter()
            .flat_map(|pattern| pattern.find_existing_paths(directories, &indexed_directories))
            .collect();
        patterns.retain(|pattern| pattern.has_wildcard());
        for root in indexed_directories.into_iter().filter(|_| !patterns.is_empty()) {
            let filter_key = format!("{:?}", Vec::from_iter(patterns.iter().map(|pattern| pattern.get_key())));
            let scope = TreeSearchScope {
                root,
                max_depth: usize::MAX,
                excluded_names: &[".git"],
                filter_key,
                ..TreeSearchScope::default()
            };
            paths.extend(
                search_tree(&scope, &|path, _| patterns.iter().any(|pattern| pattern.restricts_path(path))).matches,
            );
        }
        paths
    }
}
