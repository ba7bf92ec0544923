//! The access that an MCP tool has to its server.

use std::sync::Arc;

use anyhow::Result;

use crate::mcp::{McpServer, McpServerState, McpServerStatus};
use crate::tools::ToolContext;

/// Exposes only a server's name and status until the call is authorized.
#[derive(Clone)]
pub(super) struct McpServerHandle(Arc<McpServer>);

impl McpServerHandle {
    pub fn new(server: Arc<McpServer>) -> Self {
        Self(server)
    }

    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// The prefix of the server's tool names.
    pub fn prefix(&self) -> &str {
        &self.0.prefix
    }

    pub fn get_status(&self) -> McpServerStatus {
        self.0.status()
    }

    /// Waits for a server that is still starting. Fails if it is unavailable and has no tools.
    pub async fn wait_for_startup(&self) -> Result<McpServerStatus> {
        let status = self.0.wait_for_startup().await;
        if status.state != McpServerState::Ready && status.tools.is_empty() {
            return Err(self.0.unavailable_error());
        }
        Ok(status)
    }

    /// Requires a `ToolContext`, which only an authorized action has.
    pub fn into_server(self, _: &ToolContext) -> Arc<McpServer> {
        self.0
    }
}
