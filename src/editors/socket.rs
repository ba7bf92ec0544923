//! The socket through which `otto send` reaches an open chat.
//!
//! Each open chat listens in an owner-only directory, under a name that starts with a hash of its project's path. The
//! socket's modification time records when the chat was last used. A request can only add to the composer.

use std::convert::Infallible;
use std::fs;
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixListener;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::AbortHandle;

use super::create_file_attachment;
use crate::platform::open_socket_path;
use crate::protocol::MessageAttachment;
use crate::settings::{Paths, file};

const MAX_REQUEST_BYTES: u64 = 16 << 10;
const MIN_TOUCH_INTERVAL: Duration = Duration::from_millis(100);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// One line of JSON. The response is one line, which is empty on success and otherwise holds the error.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EditorRequest {
    /// `lines` is empty, or like `:15-28`.
    Attach {
        path: PathBuf,
        lines: String,
    },
    Open {
        path: PathBuf,
    },
}

/// A chat's socket server. Dropping it removes the socket.
pub struct EditorListener {
    socket_path: PathBuf,
    last_touch_time: Option<Instant>,
    receiver: UnboundedReceiver<Result<MessageAttachment>>,
    server_task: AbortHandle,
}

impl EditorListener {
    /// Binds the socket and serves it in a background task, which calls `wake` whenever `try_receive` has a new result.
    pub fn start(paths: &Paths, wake: impl Fn() + Send + Sync + 'static) -> Self {
        let socket_path =
            get_socket_directory(paths).join(format!("{}{}", get_socket_prefix(&paths.project), std::process::id()));
        let (sender, receiver) = unbounded_channel();
        let deliver = move |result: Result<MessageAttachment>| {
            if sender.send(result).is_ok() {
                wake();
            }
        };
        let server_path = socket_path.clone();
        let server_task = tokio::spawn(async move {
            let Err(error) = serve_requests(&server_path, &deliver).await;
            deliver(Err(error));
        });
        Self { socket_path, last_touch_time: None, receiver, server_task: server_task.abort_handle() }
    }

    /// Returns the next file, line range or open-file update, or the error that stopped the server. Does not block.
    pub fn try_receive(&mut self) -> Option<Result<MessageAttachment>> {
        self.receiver.try_recv().ok()
    }

    /// Updates the socket's modification time, at most once per `MIN_TOUCH_INTERVAL`.
    pub fn touch_socket(&mut self, time: Instant) {
        if self.last_touch_time.is_some_and(|last_touch_time| time - last_touch_time < MIN_TOUCH_INTERVAL) {
            return;
        }
        self.last_touch_time = Some(time);
        let (socket_path, now) = (self.socket_path.clone(), Timespec { tv_sec: 0, tv_nsec: UTIME_NOW });
        let times = Timestamps { last_access: now, last_modification: now };
        tokio::task::spawn_blocking(move || rustix::fs::utimensat(CWD, socket_path, &times, AtFlags::empty()));
    }
}

impl Drop for EditorListener {
    fn drop(&mut self) {
        self.server_task.abort();
        // The next `otto send` removes a stale socket.
        let _ = fs::remove_file(&self.socket_path);
    }
}

async fn serve_requests(
    socket_path: &Path,
    deliver: &(impl Fn(Result<MessageAttachment>) + Sync),
) -> Result<Infallible> {
    socket_path.parent().map(file::create_private_directory).transpose()?;
    let _ = fs::remove_file(socket_path);
    let listener =
        open_socket_path(socket_path, |path| UnixListener::bind(path)).context("`otto send` cannot reach this chat")?;
    fs::set_permissions(socket_path, fs::Permissions::from_mode(0o600))?;
    loop {
        let (mut stream, _) = listener.accept().await?;
        let response = match tokio::time::timeout(REQUEST_TIMEOUT, receive_request(&mut stream)).await {
            Ok(Ok(attachment)) => {
                deliver(Ok(attachment));
                String::new()
            }
            Ok(Err(error)) => format!("{error:#}").replace('\n', " "),
            Err(_) => continue,
        };
        // Ignore the error if the client has disconnected.
        let _ = stream.write_all(format!("{response}\n").as_bytes()).await;
    }
}

async fn receive_request(stream: &mut tokio::net::UnixStream) -> Result<MessageAttachment> {
    ensure!(stream.peer_cred()?.uid() == rustix::process::geteuid().as_raw(), "this chat belongs to another user");
    let mut line = String::new();
    tokio::io::BufReader::new(stream.take(MAX_REQUEST_BYTES)).read_line(&mut line).await?;
    match serde_json::from_str(&line).context("the chat does not know this request. Restart it")? {
        EditorRequest::Attach { path, lines } => {
            tokio::task::spawn_blocking(move || create_file_attachment(path, &lines)).await?
        }
        EditorRequest::Open { path } => Ok(MessageAttachment::OpenFile(path)),
    }
}

/// Sends `request` to the most recently used chat of this project or, if it has none, of the file's project. An `Open`
/// request goes to all chats of that project. Blocks.
pub fn deliver_request(paths: &Paths, request: &EditorRequest) -> Result<()> {
    let (EditorRequest::Attach { path, .. } | EditorRequest::Open { path }) = request;
    for project in [paths.project.as_path()].into_iter().chain(path.ancestors().skip(1)) {
        let mut connections =
            list_sockets(paths, project).into_iter().filter_map(|socket_path| connect_socket(&socket_path)).peekable();
        if connections.peek().is_some() {
            let recipient_count = if matches!(request, EditorRequest::Open { .. }) { usize::MAX } else { 1 };
            return connections.take(recipient_count).try_for_each(|stream| send_request(stream, request));
        }
    }
    bail!("no chat is open in {}. Start one there with `otto`", paths.project.display())
}

fn send_request(mut stream: UnixStream, request: &EditorRequest) -> Result<()> {
    let request = serde_json::to_string(request).context("the file's name is not UTF-8. Rename it")?;
    let mut response = String::new();
    stream.set_read_timeout(Some(REQUEST_TIMEOUT))?;
    let result = writeln!(stream, "{request}").and_then(|()| BufReader::new(stream).read_line(&mut response));
    ensure!(result.is_ok_and(|length| length > 0), "the chat does not answer. If it is suspended, resume it with `fg`");
    ensure!(response.trim().is_empty(), "{}", response.trim());
    Ok(())
}

/// Returns the sockets of `project`, most recently used first.
fn list_sockets(paths: &Paths, project: &Path) -> Vec<PathBuf> {
    let (prefix, entries) =
        (get_socket_prefix(project), fs::read_dir(get_socket_directory(paths)).into_iter().flatten().flatten());
    let project_entries = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix));
    let mut sockets_by_mtime: Vec<_> =
        project_entries.filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()))).collect();
    sockets_by_mtime.sort();
    sockets_by_mtime.into_iter().rev().map(|(_, socket_path)| socket_path).collect()
}

fn connect_socket(socket_path: &Path) -> Option<UnixStream> {
    let stream = open_socket_path(socket_path, |path| UnixStream::connect(path));
    if stream.as_ref().is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused) {
        let _ = fs::remove_file(socket_path);
    }
    stream.ok()
}

fn get_socket_directory(paths: &Paths) -> PathBuf {
    paths.data.join("sockets")
}

fn get_socket_prefix(project: &Path) -> String {
    format!("{}-", &blake3::hash(project.as_os_str().as_encoded_bytes()).to_hex()[..12])
}
