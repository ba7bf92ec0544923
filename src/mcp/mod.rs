//! MCP servers: their settings, connections and state.
//!
//! A chat's tool list is fixed by its first request. A server that is ready by then, with few enough tools, has them
//! listed individually. Any other gets a single gateway tool that searches and calls its tools.

mod catalogue;
mod config;
mod connection;
mod server;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use tokio::time::Instant;

pub use catalogue::{GATEWAY_TOOL_NAME, RemoteTool};
pub use server::{McpServer, McpServerState, McpServerStatus};

use crate::settings::Settings;
use config::ConnectionPlan;

/// How long after opening a chat its first request may wait for servers.
const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_NAMED_TOOLS: usize = 30;

pub struct McpServers {
    servers: Vec<Arc<McpServer>>,
    started_at: OnceLock<Instant>,
    /// The tools of each server as last reported to the model.
    announced_tools: Mutex<HashMap<String, Arc<[RemoteTool]>>>,
    /// The failure state of each server as last reported to the user.
    reported_states: Mutex<HashMap<String, McpServerState>>,
}

impl McpServers {
    /// Loads the configuration without connecting to any server.
    pub fn new(settings: Arc<Settings>) -> Result<Self> {
        let configs = config::load_configs(&settings)?.into_iter();
        let servers = configs.map(|config| Arc::new(McpServer::new(config, settings.clone()))).collect();
        Ok(Self {
            servers,
            started_at: OnceLock::new(),
            announced_tools: Mutex::default(),
            reported_states: Mutex::default(),
        })
    }

    /// The servers, sorted by name.
    pub fn as_slice(&self) -> &[Arc<McpServer>] {
        &self.servers
    }

    /// Connects in the background, once.
    pub fn start_all(&self) {
        self.started_at.get_or_init(|| {
            for server in &self.servers {
                server.start();
            }
            Instant::now()
        });
    }

    /// Returns each server's status once all have finished starting or `FIRST_REQUEST_TIMEOUT` has elapsed, and marks
    /// their tools as announced to the model.
    pub async fn wait_for_initial_statuses(&self) -> Vec<(Arc<McpServer>, McpServerStatus)> {
        self.start_all();
        let deadline =
            self.started_at.get().map_or_else(Instant::now, |started_at| *started_at + FIRST_REQUEST_TIMEOUT);
        let _ =
            tokio::time::timeout_at(deadline, join_all(self.servers.iter().map(|server| server.wait_for_startup())))
                .await;
        let statuses: Vec<_> = self.servers.iter().map(|server| (server.clone(), server.status())).collect();
        *self.announced_tools.lock().unwrap_or_else(PoisonError::into_inner) =
            statuses.iter().map(|(server, status)| (server.name().to_owned(), status.tools.clone())).collect();
        statuses
    }

    /// Describes tool list changes not yet reported to the model, such as those of a server that started late.
    pub fn take_context_update(&self) -> Option<String> {
        let mut announced_tools = self.announced_tools.lock().unwrap_or_else(PoisonError::into_inner);
        let mut lines = Vec::new();
        for server in &self.servers {
            let tools = server.status().tools;
            if announced_tools.insert(server.name().to_owned(), tools.clone()).unwrap_or_default() != tools {
                let (name, prefix) = (server.name(), &server.prefix);
                lines.push(format!(
                    "The MCP server {name} now has {}. Reach any that your list lacks through {prefix}{GATEWAY_TOOL_NAME}.",
                    format_tool_names(prefix, &tools)
                ));
            }
        }
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    /// Returns messages not yet shown to the user about servers that failed or were skipped as untrusted.
    pub fn take_new_problems(&self) -> Vec<String> {
        let mut reported_states = self.reported_states.lock().unwrap_or_else(PoisonError::into_inner);
        let is_new_problem = |server: &&Arc<McpServer>| {
            let state = server.status().state;
            let is_problem =
                matches!(state, McpServerState::Failed(_)) || matches!(server.config.plan, ConnectionPlan::Untrusted);
            is_problem && reported_states.insert(server.name().to_owned(), state.clone()) != Some(state)
        };
        self.servers.iter().filter(is_new_problem).map(|server| server.unavailable_error().to_string()).collect()
    }

    /// Stops every server and waits for its processes to exit.
    pub async fn close_all(&self) {
        join_all(self.servers.iter().filter_map(|server| server.stop())).await;
    }
}

impl Drop for McpServers {
    fn drop(&mut self) {
        for server in &self.servers {
            server.stop();
        }
    }
}

/// Formats the tool count and the first `MAX_NAMED_TOOLS` names without `prefix`.
pub fn format_tool_names(prefix: &str, tools: &[RemoteTool]) -> String {
    let names: Vec<_> = tools.iter().take(MAX_NAMED_TOOLS).map(|tool| &tool.spec.name[prefix.len()..]).collect();
    let ellipsis = if tools.len() > MAX_NAMED_TOOLS { ", …" } else { "" };
    format!("{} ({}{ellipsis})", crate::text::format_count(tools.len(), "tool"), names.join(", "))
}
