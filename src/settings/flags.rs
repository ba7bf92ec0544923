//! The command-line flags that configure a chat.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use crate::protocol::{PermissionMode, ReasoningEffort};

#[derive(Args, Clone, Debug, Default)]
pub struct ChatFlags {
    /// anthropic, openai, gemini, openrouter, ollama, local or openai-compatible
    #[arg(long, value_name = "NAME", help_heading = "Model")]
    pub provider: Option<String>,
    /// The model's id
    #[arg(long, value_name = "ID", help_heading = "Model")]
    pub model: Option<String>,
    /// How hard the model reasons
    #[arg(long, value_name = "LEVEL", ignore_case = true, help_heading = "Model")]
    pub thinking: Option<ReasoningEffort>,

    /// What Otto may do without asking
    #[arg(long, value_name = "MODE", ignore_case = true, global = true, help_heading = "Permissions")]
    pub permission_mode: Option<PermissionMode>,
    /// The same as --permission-mode bypassPermissions; the safety checks remain
    #[arg(long, help_heading = "Permissions")]
    pub skip_permissions: bool,
    /// Offer only these tools; a name may end in *
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = "Permissions")]
    pub allowed_tools: Option<Vec<String>>,
    /// Offer only these skills; an empty list means none
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = "Permissions")]
    pub allowed_skills: Option<Vec<String>>,
    /// Add a working directory; may be repeated
    #[arg(long, value_name = "DIR", global = true, help_heading = "Permissions")]
    pub add_dir: Vec<PathBuf>,
    /// Accept this project's allow rules, default mode, MCP servers and endpoints for this run
    #[arg(long, global = true, help_heading = "Permissions")]
    pub trust_project: bool,
    /// Run commands unconfined, in a container that is its own sandbox
    #[arg(long, global = true, help_heading = "Permissions")]
    pub no_sandbox: bool,

    /// Store no chat; file versions are still kept
    #[arg(long, help_heading = "Chats")]
    pub no_session: bool,

    /// A JSON Schema, or @FILE, that the final answer must meet
    #[arg(long, value_name = "SCHEMA", help_heading = "Scripts")]
    pub output_schema: Option<String>,
    /// Replace the whole system prompt with this file
    #[arg(long, value_name = "FILE", help_heading = "Behaviour")]
    pub system_prompt: Option<PathBuf>,
    /// Add this text to the system prompt
    #[arg(long, value_name = "TEXT", help_heading = "Behaviour")]
    pub append_system_prompt: Option<String>,
    /// Also use the MCP servers in this file
    #[arg(long, value_name = "FILE", help_heading = "Behaviour")]
    pub mcp_config: Option<PathBuf>,
    /// A preset of prompt, mode, tools and output schema
    #[arg(long, value_name = "NAME", help_heading = "Behaviour")]
    pub persona: Option<Persona>,
    /// Turn on ask-user, dag-validation, memory, skills or subagent; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', help_heading = "Behaviour")]
    pub extension: Vec<String>,
    /// Turn one of those off; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', help_heading = "Behaviour")]
    pub no_extension: Vec<String>,

    /// Print the chat line by line, for screen readers
    #[arg(long, help_heading = "Terminal")]
    pub plain: bool,
    /// Leave the mouse to the terminal
    #[arg(long, help_heading = "Terminal")]
    pub no_mouse: bool,
}

impl ChatFlags {
    /// Whether the final answer must match a JSON Schema.
    pub fn requires_structured_answer(&self) -> bool {
        self.output_schema.is_some() || self.persona.is_some()
    }

    /// Whether `--allowed-tools`, or else the persona, includes `tool`.
    pub fn allows_tool(&self, tool: &str) -> bool {
        match (&self.allowed_tools, self.persona) {
            (Some(patterns), _) => patterns.iter().any(|pattern| matches_tool_pattern(pattern, tool)),
            (None, Some(Persona::Reviewer)) => ["read", "grep", "find", "ls", "bash"].contains(&tool),
            (None, None) => true,
        }
    }
}

/// Whether `pattern`, which may end in `*`, matches `tool`, ignoring case.
pub fn matches_tool_pattern(pattern: &str, tool: &str) -> bool {
    match pattern.trim().strip_suffix('*') {
        Some(prefix) => tool.get(..prefix.len()).is_some_and(|tool_prefix| tool_prefix.eq_ignore_ascii_case(prefix)),
        None => tool.eq_ignore_ascii_case(pattern.trim()),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Persona {
    Reviewer,
}
