//! The lifecycle of one MCP server in a chat: background connection, status and tool calls.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use rmcp::model::{CallToolRequestParams, CallToolResult};
use rmcp::service::{Peer, RoleClient, ServiceError};
use serde_json::{Map, Value};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::catalogue::{self, RemoteTool};
use super::config::{ConnectionPlan, McpEndpoint, McpServerConfig};
use super::connection::{McpConnection, StderrLog, describe_error};
use crate::settings::Settings;
use crate::text::truncate_first_line;

/// Long enough for `npx` or `uvx` to download a server.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_PAGES: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum McpServerState {
    Starting,
    Ready,
    /// Holds the error message.
    Failed(String),
    /// Holds the reason why the server is not started.
    Off(String),
}

#[derive(Clone)]
pub struct McpServerStatus {
    pub state: McpServerState,
    /// The tools that the flags allow. They are kept after a disconnect, since the next call reconnects.
    pub tools: Arc<[RemoteTool]>,
    /// The usage instructions that the server sent.
    pub instructions: Option<String>,
    peer: Option<Peer<RoleClient>>,
}

pub struct McpServer {
    pub(super) config: McpServerConfig,
    /// The prefix of its tool names.
    pub prefix: String,
    settings: Arc<Settings>,
    status: watch::Sender<McpServerStatus>,
    log: StderrLog,
    task: Mutex<Option<(CancellationToken, JoinHandle<()>)>>,
}

impl McpServer {
    pub(super) fn new(config: McpServerConfig, settings: Arc<Settings>) -> Self {
        let state = match &config.plan {
            ConnectionPlan::Connect(_) => McpServerState::Starting,
            ConnectionPlan::Disabled => McpServerState::Off("It is disabled in its settings.".into()),
            ConnectionPlan::Excluded => McpServerState::Off("None of its tools is among the allowed ones.".into()),
            ConnectionPlan::Untrusted => {
                McpServerState::Off("The project is not trusted. Accept it at start, or pass --trust-project.".into())
            }
            ConnectionPlan::Invalid(message) => McpServerState::Failed(message.clone()),
        };
        let status =
            watch::Sender::new(McpServerStatus { state, tools: Arc::default(), instructions: None, peer: None });
        Self {
            prefix: catalogue::build_tool_prefix(&config.name),
            config,
            settings,
            status,
            log: StderrLog::default(),
            task: Mutex::default(),
        }
    }

    pub fn name(&self) -> &str {
        &self.config.name
    }

    /// The display path of the file that defines it.
    pub fn source(&self) -> &str {
        &self.config.source
    }

    /// A snapshot of the current status.
    pub fn status(&self) -> McpServerStatus {
        self.status.borrow().clone()
    }

    /// Returns a receiver that is notified of each status change.
    pub fn subscribe_status(&self) -> watch::Receiver<McpServerStatus> {
        self.status.subscribe()
    }

    /// The tail of the server's stderr. It may hold secrets and must not be sent to the model.
    pub fn stderr_tail(&self) -> String {
        self.log.text()
    }

    /// Waits until the state is no longer `Starting` and returns the status.
    pub async fn wait_for_startup(&self) -> McpServerStatus {
        let _ = self.subscribe_status().wait_for(|status| status.state != McpServerState::Starting).await;
        self.status()
    }

    /// Connects in the background, after ending any earlier connection.
    pub fn start(self: &Arc<Self>) {
        if !matches!(self.config.plan, ConnectionPlan::Connect(_)) {
            return;
        }
        let mut task = self.task.lock().unwrap_or_else(PoisonError::into_inner);
        let previous_task = task.take().map(|(cancellation, task)| {
            cancellation.cancel();
            task
        });
        self.set_state(McpServerState::Starting);
        let (server, cancellation) = (self.clone(), CancellationToken::new());
        let server_future = {
            let cancellation = cancellation.clone();
            async move {
                if let Some(previous_task) = previous_task {
                    let _ = previous_task.await;
                }
                server.run(&cancellation).await;
            }
        };
        *task = Some((cancellation, tokio::spawn(server_future)));
    }

    /// Cancels the connection task and returns its handle, which completes once the server's processes have exited.
    pub(super) fn stop(&self) -> Option<JoinHandle<()>> {
        let (cancellation, task) = self.task.lock().unwrap_or_else(PoisonError::into_inner).take()?;
        cancellation.cancel();
        self.set_state(McpServerState::Off("The chat has ended.".into()));
        Some(task)
    }

    fn set_state(&self, state: McpServerState) {
        self.status.send_modify(|status| (status.state, status.peer) = (state, None));
    }

    async fn run(&self, cancellation: &CancellationToken) {
        let ConnectionPlan::Connect(endpoint) = &self.config.plan else { return };
        let mut connection = None;
        if let Some(Err(error)) =
            cancellation.run_until_cancelled(self.serve_connection(endpoint, &mut connection)).await
        {
            self.set_state(McpServerState::Failed(truncate_first_line(
                &describe_error(&error, &endpoint.transport),
                300,
            )));
        }
        if let Some(connection) = connection {
            connection.close().await;
        }
    }

    /// Connects and keeps the tool list current. Returns only on error, leaving the connection in `slot` for the caller
    /// to close.
    async fn serve_connection(&self, endpoint: &McpEndpoint, slot: &mut Option<McpConnection>) -> Result<()> {
        let connection = slot.insert(
            self.with_startup_timeout(McpConnection::open(&self.settings, &endpoint.transport, &self.log)).await?,
        );
        let tools_changed = connection.service.service().tools_changed.clone();
        loop {
            self.with_startup_timeout(self.list_tools(connection.service.peer())).await?;
            tokio::select! {
                () = tools_changed.notified() => {}
                cause = connection.wait_for_exit() => bail!(cause),
            }
        }
    }

    async fn with_startup_timeout<T>(&self, future: impl Future<Output = Result<T>>) -> Result<T> {
        let clock = &self.settings.clock;
        tokio::select! {
            result = future => result,
            () = clock.sleep_until(clock.now() + STARTUP_TIMEOUT) => bail!("it did not answer within {} seconds", STARTUP_TIMEOUT.as_secs()),
        }
    }

    async fn list_tools(&self, peer: &Peer<RoleClient>) -> Result<()> {
        let info = peer.peer_info();
        let tools = match peer.list_all_tools_with_max_pages(MAX_PAGES).await {
            // A server of resources or prompts alone has no such list.
            Err(ServiceError::McpError(_)) if info.as_ref().is_some_and(|info| info.capabilities.tools.is_none()) => {
                Vec::new()
            }
            result => result?.items,
        };
        let mut tools = catalogue::build_catalogue(&self.prefix, tools);
        let is_allowed = |name: &str| self.settings.flags.allows_tool(name);
        tools.retain(|tool| is_allowed(&tool.spec.name) || is_allowed(&format!("{}{}", self.prefix, tool.name)));
        self.status.send_replace(McpServerStatus {
            state: McpServerState::Ready,
            tools: tools.into(),
            instructions: info.and_then(|info| info.instructions.clone()),
            peer: Some(peer.clone()),
        });
        Ok(())
    }

    /// Calls `tool`, reconnecting first if necessary. A call is never retried. Dropping the future tells the server to
    /// cancel it.
    pub async fn call_tool(self: &Arc<Self>, tool: &str, arguments: Map<String, Value>) -> Result<CallToolResult> {
        let ConnectionPlan::Connect(endpoint) = &self.config.plan else { return Err(self.unavailable_error()) };
        let McpServerStatus { state, peer, .. } = self.status();
        if matches!(state, McpServerState::Failed(_)) || peer.is_some_and(|peer| peer.is_transport_closed()) {
            self.start();
        }
        let peer = self.wait_for_startup().await.peer.ok_or_else(|| self.unavailable_error())?;
        let request = peer.call_tool(CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments));
        let failure = match tokio::time::timeout(endpoint.call_timeout, request).await {
            Ok(Ok(result)) => return Ok(result),
            Ok(Err(ServiceError::McpError(error))) => {
                bail!("The server refused the call: {}", truncate_first_line(&error.message, 2000))
            }
            Ok(Err(ServiceError::TransportClosed | ServiceError::TransportSend(_))) => {
                "the connection was lost".to_owned()
            }
            Ok(Err(error)) => truncate_first_line(&describe_error(&error.into(), &endpoint.transport), 300),
            Err(_) => format!("it took over {:?}", endpoint.call_timeout),
        };
        bail!(
            "No result came from {}: {failure}. The outcome is unknown, so check before repeating the call.",
            self.name()
        )
    }

    /// Builds the error that explains why the server cannot accept calls in its current state.
    pub fn unavailable_error(&self) -> anyhow::Error {
        match self.status().state {
            McpServerState::Failed(cause) => anyhow!("The MCP server {} failed: {cause}.", self.name()),
            McpServerState::Off(reason) => anyhow!("The MCP server {} is off. {reason}", self.name()),
            McpServerState::Starting | McpServerState::Ready => {
                anyhow!("The MCP server {} is not ready yet.", self.name())
            }
        }
    }
}
