//! A connection to one MCP server, over stdio or HTTP.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, NotificationContext, RunningService};
use rmcp::service::{RoleClient, serve_client_with_lifecycle};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;
use tokio::sync::Notify;

use super::config::McpTransport;
use crate::process::{ChildProcess, ProgramBuilder};
use crate::settings::Settings;

const MAX_MESSAGE_BYTES: usize = 64 << 20;
const MAX_LOG_BYTES: usize = 16 << 10;
/// How long a server may take to exit before it is signalled.
const SHUTDOWN_GRACE_PERIOD: Duration = Duration::from_millis(300);

/// The tail of a server's stderr. It may hold secrets, so it is shown only to the user.
#[derive(Clone, Default)]
pub struct StderrLog(Arc<Mutex<VecDeque<u8>>>);

impl StderrLog {
    /// The captured bytes as lossy UTF-8.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.0.lock().unwrap_or_else(PoisonError::into_inner).make_contiguous()).into_owned()
    }

    async fn capture_stderr(self, mut stderr: ChildStderr) {
        let mut buffer = vec![0; MAX_LOG_BYTES];
        while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
            let mut log = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            log.extend(&buffer[..length]);
            let excess_bytes = log.len().saturating_sub(MAX_LOG_BYTES);
            log.drain(..excess_bytes);
        }
    }
}

pub struct McpClientHandler {
    pub tools_changed: Arc<Notify>,
}

impl rmcp::ClientHandler for McpClientHandler {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(ClientCapabilities::default(), Implementation::new("otto", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_changed.notify_one();
    }
}

pub struct McpConnection {
    pub service: RunningService<RoleClient, McpClientHandler>,
    child: Option<ChildProcess>,
}

impl McpConnection {
    /// Tries the `initialize` handshake before `server/discover`: a newer server rejects the handshake with an error,
    /// whereas an older one may hang or crash on `server/discover`.
    pub async fn open(settings: &Settings, transport: &McpTransport, log: &StderrLog) -> Result<Self> {
        let handshake_error =
            match Self::open_with_mode(ClientLifecycleMode::Initialize, settings, transport, log).await {
                Err(error) if error.downcast_ref().is_some_and(may_require_discovery) => error,
                result => return result,
            };
        let discover_mode = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
        Self::open_with_mode(discover_mode, settings, transport, log).await.map_err(|_| handshake_error)
    }

    async fn open_with_mode(
        mode: ClientLifecycleMode,
        settings: &Settings,
        transport: &McpTransport,
        log: &StderrLog,
    ) -> Result<Self> {
        let client = McpClientHandler { tools_changed: Arc::default() };
        match transport {
            McpTransport::Stdio { command, args, env, cwd } => {
                let program = ProgramBuilder::user_approved(settings, command).args(args).cwd(cwd);
                let mut child = env.iter().fold(program, |program, (name, value)| program.env(name, value)).spawn()?;
                tokio::spawn(log.clone().capture_stderr(child.stderr.take().context("it has no standard error")?));
                let (stdout, stdin) = child.stdout.take().zip(child.stdin.take()).context("it has no pipes")?;
                let stdio_transport =
                    AsyncRwTransport::new_client(stdout, stdin).with_max_line_length(MAX_MESSAGE_BYTES);
                match serve_client_with_lifecycle(client, stdio_transport, mode).await {
                    Ok(service) => Ok(Self { service, child: Some(child) }),
                    Err(
                        error @ (ClientInitializeError::ConnectionClosed(_)
                        | ClientInitializeError::TransportError { .. }),
                    ) => {
                        let exit = tokio::time::timeout(SHUTDOWN_GRACE_PERIOD, child.wait()).await;
                        Err(exit.map_or_else(|_| error.into(), |exit| anyhow!("it {exit}")))
                    }
                    Err(error) => Err(error.into()),
                }
            }
            McpTransport::Http { url, headers } => {
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .custom_headers(headers.iter().map(parse_header).collect::<Result<HashMap<_, _>>>()?);
                let http_transport =
                    StreamableHttpClientTransport::with_client(crate::http::client_builder().build()?, config);
                Ok(Self { service: serve_client_with_lifecycle(client, http_transport, mode).await?, child: None })
            }
        }
    }

    /// Waits for the server's process to exit and describes its exit status. Never returns for an HTTP server.
    pub async fn wait_for_exit(&mut self) -> String {
        match &mut self.child {
            Some(child) => format!("it {}", child.wait().await),
            None => std::future::pending().await,
        }
    }

    /// Closes the session and stops the server's process, if any.
    pub async fn close(mut self) {
        // Closing ends the server's input, or its HTTP session.
        let _ = self.service.close_with_timeout(SHUTDOWN_GRACE_PERIOD).await;
        if let Some(mut child) = self.child {
            child.terminate().await;
        }
    }
}

fn may_require_discovery(error: &ClientInitializeError) -> bool {
    !matches!(error, ClientInitializeError::ConnectionClosed(_)) && !error.is_authorization_required()
}

fn parse_header((name, value): (&String, &String)) -> Result<(HeaderName, HeaderValue)> {
    let error_context = || format!("the header {name:?} is not valid");
    let mut value = HeaderValue::from_str(value.trim()).with_context(error_context)?;
    value.set_sensitive(true);
    Ok((name.parse().with_context(error_context)?, value))
}

/// Describes `error` briefly, reducing the server's URL to its origin because the rest may hold a key.
pub fn describe_error(error: &anyhow::Error, transport: &McpTransport) -> String {
    if error.downcast_ref().is_some_and(ClientInitializeError::is_authorization_required) {
        return "it requires credentials. Put a token in its `headers`".to_owned();
    }
    let text = match error.downcast_ref() {
        Some(ClientInitializeError::TransportError { error, .. }) => {
            let causes = std::iter::successors(Some(&*error.error as &dyn std::error::Error), |error| error.source());
            causes.last().map(ToString::to_string).unwrap_or_default()
        }
        _ => format!("{error:#}"),
    };
    match transport {
        McpTransport::Http { url, .. } => text.replace(url.as_str(), &url.origin().ascii_serialization()),
        McpTransport::Stdio { .. } => text,
    }
}
