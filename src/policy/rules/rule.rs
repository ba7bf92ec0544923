//! One rule, `Tool` or `Tool(content)`. Matching is strict for an allow rule, and loose for a deny or ask rule.

use std::fmt;

use anyhow::{Context, Result, ensure};

use super::path_pattern::PathPattern;
use crate::policy::operation::{FileAccess, Operation, OperationSubject};
use crate::policy::shell::{CommandPattern, MatchResult};
use crate::policy::wildcard;
use crate::settings::Paths;

/// Every tool that a chat can have, apart from MCP tools.
const TOOL_NAMES: &str = "read write edit bash grep find ls project_map locations mkdir delete versions af dags webfetch \
    skill remember ask_user subagent worker submit_final_answer";
/// Tools of other agents that have no counterpart in Otto, so a shared rule that restricts one holds already.
const ABSENT_TOOL_NAMES: &str = "websearch todoread todowrite";

pub struct PermissionRule {
    text: String,
    /// In lower case.
    tool: String,
    content: RuleContent,
}

enum RuleContent {
    Any,
    Command(CommandPattern),
    Path(Box<PathPattern>),
    Domain(String),
    UrlPattern(String),
}

impl PermissionRule {
    /// Fails with a usage message if `text` is malformed.
    pub fn parse(text: &str, paths: &Paths) -> Result<Self> {
        let text = text.trim();
        let format_error = || format!("`{text}` is not a rule. Write Tool or Tool(content), as in Bash(git log:*)");
        let (tool, content) = match text.split_once('(') {
            Some((tool, rest)) => (tool.trim(), rest.strip_suffix(')').with_context(format_error)?.trim()),
            None => (text, "*"),
        };
        let is_name = tool.chars().all(|c| c.is_alphanumeric() || "_-*.".contains(c));
        ensure!(is_name && !tool.is_empty() && !content.is_empty(), format_error());
        let tool = tool.to_lowercase();
        let parse_command = |text: &str| CommandPattern::parse(text, &paths.home).with_context(format_error);
        let content = match (tool.as_str(), content) {
            (_, "*" | ":*") => RuleContent::Any,
            ("bash", _) => RuleContent::Command(parse_command(content)?),
            ("af", _) => RuleContent::Command(parse_command(&format!("af {content}"))?),
            ("webfetch", _) => match content.strip_prefix("domain:") {
                Some(host) => RuleContent::Domain(host.trim().trim_end_matches('.').to_lowercase()),
                None => RuleContent::UrlPattern(content.to_owned()),
            },
            _ => RuleContent::Path(Box::new(PathPattern::parse(content, paths)?)),
        };
        Ok(Self { text: text.to_owned(), tool, content })
    }

    /// Fails if the rule names no tool, in which case it could not deny or ask anything.
    pub(super) fn check_tool_name(&self) -> Result<()> {
        let may_name_mcp_tool =
            self.tool.starts_with("mcp_") || self.tool.starts_with("mcp*") || self.tool.starts_with('*');
        let mut names = TOOL_NAMES.split_whitespace().chain(ABSENT_TOOL_NAMES.split_whitespace());
        ensure!(
            may_name_mcp_tool || names.any(|name| self.matches_tool(name)),
            "`{}` names no tool of Otto's, so it would have no effect. Use Bash(...) for commands, mcp__SERVER__TOOL, \
             or one of: {}",
            self.text,
            TOOL_NAMES.replace(' ', ", ")
        );
        Ok(())
    }

    /// `mcp__docs` names every tool of that server.
    fn matches_tool(&self, tool: &str) -> bool {
        let tool = tool.to_lowercase();
        let matches_server =
            self.tool.starts_with("mcp__") && tool.strip_prefix(&self.tool).is_some_and(|rest| rest.starts_with("__"));
        matches_server || wildcard::matches_pattern(&self.tool, &tool)
    }

    /// Whether a rule for this tool applies to `access`, whichever tool performs it.
    fn applies_to_access(&self, access: FileAccess) -> bool {
        match self.tool.as_str() {
            "read" => !access.is_mutation(),
            "edit" | "write" => access == FileAccess::Write,
            "delete" => access == FileAccess::Delete,
            _ => false,
        }
    }

    /// Like `applies_to_access`, but a restriction on writing also restricts deleting.
    fn restricts_access(&self, access: FileAccess) -> bool {
        self.applies_to_access(access) || access == FileAccess::Delete && self.applies_to_access(FileAccess::Write)
    }

    /// The path pattern of this deny or ask rule, if it restricts `access`.
    pub(super) fn get_path_pattern(&self, access: FileAccess) -> Option<&PathPattern> {
        if let RuleContent::Path(pattern) = &self.content {
            self.restricts_access(access).then_some(pattern.as_ref())
        } else {
            None
        }
    }

    /// Whether the rule allows the whole command `line`, regardless of its operations.
    pub fn allows_command_line(&self, line: &str) -> bool {
        match &self.content {
            RuleContent::Any => self.matches_tool("bash"),
            RuleContent::Command(pattern) => pattern.equals_command_line(line),
            _ => false,
        }
    }

    /// Matches as an allow rule.
    pub fn allows_operation(&self, tool: &str, operation: &Operation) -> bool {
        match (&self.content, &operation.subject) {
            (RuleContent::Any, OperationSubject::File(file)) if tool == "bash" => self.applies_to_access(file.access),
            (RuleContent::Any, _) => self.matches_tool(tool),
            (RuleContent::Command(pattern), _) => {
                operation.command.as_ref().is_some_and(|command| pattern.allows_invocation(command))
            }
            (RuleContent::Path(pattern), OperationSubject::File(file)) => {
                (self.matches_tool(tool) || self.applies_to_access(file.access)) && pattern.allows_path(&file.path)
            }
            (RuleContent::Domain(host), OperationSubject::Url(url)) => {
                url.host_str().is_some_and(|url_host| wildcard::matches_pattern(host, url_host))
            }
            (RuleContent::UrlPattern(url_pattern), OperationSubject::Url(url)) => {
                wildcard::matches_pattern(url_pattern, url.as_str())
            }
            _ => false,
        }
    }

    /// Matches as a deny or ask rule. `line` is the command line of a shell call.
    pub fn match_restriction(&self, tool: &str, line: Option<&str>, operation: &Operation) -> MatchResult {
        let is_match = match (&self.content, &operation.subject) {
            (RuleContent::Any, OperationSubject::File(file)) if tool == "bash" && file.access != FileAccess::List => {
                self.matches_tool(tool) || self.applies_to_access(file.access)
            }
            (RuleContent::Any, _) => self.matches_tool(tool),
            (RuleContent::Command(pattern), _) if line.is_some_and(|line| pattern.equals_command_line(line)) => true,
            (RuleContent::Command(pattern), _) => {
                return operation
                    .command
                    .as_ref()
                    .map_or(MatchResult::NoMatch, |command| pattern.match_restriction(command));
            }
            (RuleContent::Path(pattern), OperationSubject::File(file)) => {
                (self.matches_tool(tool) || self.restricts_access(file.access)) && pattern.restricts_path(&file.path)
            }
            (RuleContent::Domain(host), OperationSubject::Url(url)) => {
                let url_host = url.host_str().unwrap_or_default().trim_end_matches('.');
                wildcard::matches_pattern(host, url_host) || wildcard::matches_pattern(&format!("*.{host}"), url_host)
            }
            (RuleContent::UrlPattern(url_pattern), OperationSubject::Url(url)) => {
                wildcard::matches_pattern(&format!("{url_pattern}*"), url.as_str())
            }
            _ => false,
        };
        if is_match { MatchResult::Match } else { MatchResult::NoMatch }
    }
}

impl fmt::Display for PermissionRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
