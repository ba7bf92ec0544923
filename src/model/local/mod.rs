//! A model on this machine: one `llama-server`, started on first use and stopped when Otto exits.

mod download;
mod install;

use std::collections::VecDeque;
use std::io::Read;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use download::DownloadMonitor;
pub use install::{InstallCommand, LLAMA_RELEASES_URL, SuggestedModel, find_server_executable};

use super::endpoint::{ApiKey, parse_base_url};
use super::transport::ModelTransport;
use super::{ModelEndpoint, ModelProvider};
use crate::process::{ChildProcess, ProgramBuilder};
use crate::settings::Settings;

/// Defaults for llama-server's environment variables that the user has not set.
const DEFAULT_SERVER_ENV: [(&str, &str); 2] = [("LLAMA_ARG_CTX_SIZE", "65536"), ("LLAMA_LOG_COLORS", "off")];
const POLL_INTERVAL: Duration = Duration::from_millis(100);

static RUNNING_SERVER: Mutex<Option<LlamaServer>> = Mutex::const_new(None);

struct LlamaServer {
    source: ModelSource,
    child: ChildProcess,
    transport: Arc<ModelTransport>,
}

/// Where a model's weights are.
#[derive(Clone, Debug, PartialEq)]
pub enum ModelSource {
    File(PathBuf),
    /// `owner/repository`, perhaps with `:quantisation`.
    Hub(String),
}

impl ModelSource {
    /// Parses `id` as a Hugging Face name or the path of a GGUF file, whose magic number is checked.
    pub fn parse(settings: &Settings, id: &str) -> Result<Self> {
        let id = id.trim().trim_matches(['"', '\'']);
        let path = settings.paths.to_absolute(id);
        let name = id.trim_start_matches("https://").trim_start_matches("huggingface.co/").trim_start_matches("hf.co/");
        let is_valid_segment = |segment: &str| {
            segment.starts_with(|c: char| c.is_ascii_alphanumeric())
                && segment.chars().all(|c| c.is_ascii_alphanumeric() || "._-:".contains(c))
        };
        let is_hub_name =
            name.split_once('/').is_some_and(|(owner, rest)| is_valid_segment(owner) && is_valid_segment(rest));
        if is_hub_name && !path.is_file() && !name.to_lowercase().ends_with(".gguf") {
            return Ok(Self::Hub(name.to_owned()));
        }
        ensure!(
            path.is_file(),
            "there is no file {id}. Give the path of a GGUF file, or a Hugging Face name such as {}",
            SuggestedModel::for_this_machine().id
        );
        let mut magic = [0; 4];
        let mut file = std::fs::File::open(&path).with_context(|| format!("cannot read {id}"))?;
        ensure!(file.read_exact(&mut magic).is_ok() && magic == *b"GGUF", "{id} is not a GGUF file. Pick another");
        Ok(Self::File(path))
    }

    /// The model's id, which names the same weights from any directory.
    pub fn model_id(&self) -> String {
        match self {
            Self::File(path) => path.to_string_lossy().into_owned(),
            Self::Hub(name) => name.clone(),
        }
    }

    /// Starts the server for this model unless it is running, passing progress to `report_status`. Dropping the future
    /// stops a server that is still starting; an interrupted download resumes later.
    pub async fn start_server(
        &self,
        settings: &Settings,
        report_status: &mut (dyn FnMut(String) + Send),
    ) -> Result<()> {
        self.ensure_server(settings, report_status).await.map(drop)
    }

    /// Like `start_server`, but returns the transport to the server.
    pub(super) async fn ensure_server(
        &self,
        settings: &Settings,
        report_status: &mut (dyn FnMut(String) + Send),
    ) -> Result<Arc<ModelTransport>> {
        let mut running_server = RUNNING_SERVER.lock().await;
        if let Some(server) = running_server.as_mut().filter(|server| server.source == *self)
            && server.child.try_wait().is_none()
        {
            return Ok(server.transport.clone());
        }
        // Two models seldom fit in memory.
        if let Some(mut previous_server) = running_server.take() {
            previous_server.child.terminate().await;
        }
        let mut server = LlamaServer::spawn(settings, self)?;
        server.wait_until_ready(settings, report_status).await?;
        Ok(running_server.insert(server).transport.clone())
    }
}

/// Returns the path of `llama-server`, or an error with installation advice.
pub(super) fn require_server_executable(settings: &Settings) -> Result<PathBuf> {
    find_server_executable(settings)
        .with_context(|| format!("llama-server is not installed. Install it from /setup, or from {LLAMA_RELEASES_URL}"))
}

/// Stops the local model server, if Otto started one.
pub async fn stop_local_server() {
    // One that is still starting holds the lock, and is killed when its task is dropped.
    if let Some(mut server) = RUNNING_SERVER.try_lock().ok().and_then(|mut running_server| running_server.take()) {
        server.child.terminate().await;
    }
}

impl LlamaServer {
    fn spawn(settings: &Settings, source: &ModelSource) -> Result<Self> {
        let program = require_server_executable(settings)?;
        let port =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr())?.port().to_string();
        // Without a key, any web page or other user could use the server.
        let mut random_bytes = [0; 32];
        getrandom::fill(&mut random_bytes).map_err(|error| anyhow::anyhow!("cannot make a key: {error}"))?;
        let key = blake3::Hash::from_bytes(random_bytes).to_hex();
        let flag = if matches!(source, ModelSource::File(_)) { "-m" } else { "-hf" };
        let mut program = ProgramBuilder::trusted(settings, program)?
            .cwd(&settings.paths.project)
            .args([flag, &source.model_id(), "--host", "127.0.0.1", "--port", &port, "--jinja"])
            .env("LLAMA_API_KEY", key.as_str());
        for (name, value) in DEFAULT_SERVER_ENV.into_iter().filter(|(name, _)| settings.env.get(name).is_none()) {
            program = program.env(name, value);
        }
        let url = parse_base_url(&format!("127.0.0.1:{port}"))?;
        let endpoint =
            ModelEndpoint { provider: ModelProvider::LOCAL, url, key: ApiKey::new(&key, "llama-server's own key") };
        let transport = Arc::new(ModelTransport::new(endpoint, settings.clock.clone()));
        Ok(Self { source: source.clone(), child: program.spawn()?, transport })
    }

    async fn wait_until_ready(
        &mut self,
        settings: &Settings,
        report_status: &mut (dyn FnMut(String) + Send),
    ) -> Result<()> {
        let (_, log) = (capture_tail(self.child.stdout.take()), capture_tail(self.child.stderr.take()));
        let id = self.source.model_id();
        let name = Path::new(&id).file_name().unwrap_or_default().display();
        let mut download = matches!(self.source, ModelSource::Hub(_)).then(|| DownloadMonitor::new(settings, &id));
        let (health_url, mut last_status) = (self.transport.endpoint.url.join("/health")?, String::new());
        while self.transport.get_json(health_url.clone()).await.is_err() {
            let progress = if let Some(download) = &mut download { download.poll_progress().await } else { None };
            let status = progress.map_or_else(
                || format!("Loading {name}"),
                |progress_text| format!("Downloading {name}: {progress_text}"),
            );
            if status != last_status {
                report_status(status.clone());
                last_status = status;
            }
            if let Ok(exit) = tokio::time::timeout(POLL_INTERVAL, self.child.wait()).await {
                self.child.terminate().await;
                let log = Vec::from(log.await.unwrap_or_default()).join("\n");
                bail!(
                    "llama-server could not start {name} ({exit}). Check the name, or pick another in /setup.\n{log}"
                );
            }
        }
        Ok(())
    }
}

/// Drains `pipe` until it closes and returns its last lines.
fn capture_tail(pipe: Option<impl AsyncRead + Send + Unpin + 'static>) -> JoinHandle<VecDeque<String>> {
    const MAX_TAIL_LINES: usize = 6;
    tokio::spawn(async {
        let mut tail = VecDeque::new();
        let Some(mut lines) = pipe.map(|pipe| BufReader::new(pipe).split(b'\n')) else { return tail };
        while let Ok(Some(line)) = lines.next_segment().await {
            tail.drain(..tail.len().saturating_sub(MAX_TAIL_LINES - 1));
            tail.push_back(String::from_utf8_lossy(&line).into_owned());
        }
        tail
    })
}
