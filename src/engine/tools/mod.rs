//! The tools available to a thread, and the tools that operate on the chat itself.

mod ask_user;
mod final_answer;
mod session_handle;
mod subagent;
#[cfg(test)]
mod tests;
mod worker;

use std::sync::Arc;

pub use final_answer::FINAL_ANSWER_TOOL;

use super::call_error::CallError;
use super::session::ChatSession;
use crate::protocol::{NoticeLevel, ToolOutcome, ToolSpec};
use crate::settings::{Extension, matches_tool_pattern};
use crate::tools::{self, Tool};
use session_handle::SessionHandle;

pub(super) struct ToolRegistry {
    tools: Vec<Arc<dyn Tool>>,
    /// None for a worker, which gets no MCP tools.
    session: Option<Arc<ChatSession>>,
}

impl ToolRegistry {
    /// Returns the main thread's tools, filtered by the enabled extensions and `--allowed-tools`.
    pub fn for_chat(session: &Arc<ChatSession>) -> Self {
        let mut tools = tools::create_builtin_tools(&session.services.workspace);
        let session_handle = SessionHandle::new(session.clone());
        if session.get_settings().has_extension(Extension::AskUser) {
            tools.push(Arc::new(ask_user::AskUserTool(session_handle.clone())));
        }
        if session.get_settings().has_extension(Extension::Subagent) {
            tools.push(Arc::new(subagent::SubagentTool(session_handle.clone())));
            tools.push(Arc::new(worker::WorkerTool(session_handle)));
        }
        warn_about_unknown_tools(session, &tools);
        let mut tools = filter_allowed_tools(session, tools);
        if let Some(schema) = &session.prompt_config.schema {
            tools.push(Arc::new(final_answer::FinalAnswerTool(schema.clone())));
        }
        Self { tools, session: Some(session.clone()) }
    }

    /// Returns the built-in tools that workers may use.
    pub fn for_worker(session: &ChatSession) -> Self {
        let mut tools = tools::create_builtin_tools(&session.services.workspace);
        tools.retain(|tool| tool.is_available_to_workers());
        Self { tools: filter_allowed_tools(session, tools), session: None }
    }

    /// Returns the specs to send to the model, including those of MCP tools.
    pub async fn list_specs(&self) -> Vec<ToolSpec> {
        let mut specs: Vec<_> = self.tools.iter().map(|tool| tool.get_spec()).collect();
        if let Some(session) = &self.session {
            specs.extend(
                tools::mcp::list_initial_tools(&session.services.workspace).await.iter().map(|tool| tool.get_spec()),
            );
        }
        specs
    }

    /// Returns whether later calls in a reply still run after the user declines a call to the tool `name`.
    pub fn is_independent(&self, name: &str) -> bool {
        self.tools.iter().any(|tool| tool.name() == name && tool.is_independent())
    }

    /// Looks up a built-in or MCP tool.
    pub async fn find_tool(&self, name: &str) -> Result<Arc<dyn Tool>, CallError> {
        if let Some(tool) = self.tools.iter().find(|tool| tool.name() == name) {
            return Ok(tool.clone());
        }
        if let Some(session) = &self.session
            && let Some(tool) = tools::mcp::find_tool(&session.services.workspace, name).await
        {
            return Ok(tool);
        }
        let names: Vec<_> = self.tools.iter().map(|tool| tool.name()).collect();
        Err(CallError::new(
            ToolOutcome::Failed,
            format!("There is no tool called {name:?}. You have: {}.", names.join(", ")),
        ))
    }
}

/// A warning, not an error, since a script written for another agent may name tools that Otto lacks.
fn warn_about_unknown_tools(session: &ChatSession, tools: &[Arc<dyn Tool>]) {
    let Some(patterns) = &session.get_settings().flags.allowed_tools else { return };
    let names: Vec<_> = tools.iter().map(|tool| tool.name()).collect();
    for pattern in patterns.iter().map(|pattern| pattern.trim()) {
        let is_known = names.iter().copied().chain([FINAL_ANSWER_TOOL]).any(|name| matches_tool_pattern(pattern, name));
        if !is_known && !pattern.is_empty() && !matches_tool_pattern("mcp_*", pattern) {
            let text = format!("--allowed-tools names {pattern:?}, which is no tool. There are: {}.", names.join(", "));
            session.emit_notice(NoticeLevel::Warning, text);
        }
    }
}

fn filter_allowed_tools(session: &ChatSession, tools: Vec<Arc<dyn Tool>>) -> Vec<Arc<dyn Tool>> {
    tools.into_iter().filter(|tool| session.get_settings().flags.allows_tool(tool.name())).collect()
}
