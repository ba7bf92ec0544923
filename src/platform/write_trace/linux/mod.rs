//! Write tracing with seccomp user notifications.

mod decode;
mod filter;
mod listener;

use std::io;
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use anyhow::{Context, Result, ensure};

use super::{WriteObserver, WriteOperation};
use listener::ServeOutcome;

/// The first release whose listener reports that all traced processes have exited.
const MIN_KERNEL_VERSION: [u32; 2] = [5, 8];

/// The thread that answers the notifications of one process tree. Dropping it ends the trace.
pub struct Supervisor {
    /// The child sends its listener through this socket. Shutting it down stops the thread.
    socket: UnixStream,
    thread: Option<JoinHandle<()>>,
}

impl Supervisor {
    /// Makes `command` install the filter just before `exec`.
    pub fn attach(
        command: &mut Command,
        observer: Arc<dyn WriteObserver>,
        observes_connections: bool,
    ) -> io::Result<Self> {
        let (supervisor_socket, socket) = UnixStream::pair()?;
        let (child_socket, filter) = (socket.try_clone()?, filter::compile_filter(observes_connections));
        let install = move || listener::send_descriptor(child_socket.as_raw_fd(), listener::install_filter(&filter)?);
        // SAFETY: `install` makes only system calls, and allocates nothing.
        unsafe { command.pre_exec(install) };
        let thread = std::thread::Builder::new().name("write-trace".into());
        Ok(Self { socket, thread: Some(thread.spawn(move || supervise(&supervisor_socket, &*observer))?) })
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Write);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn supervise(socket: &UnixStream, observer: &dyn WriteObserver) {
    let Some(listener) = listener::receive_descriptor(socket.as_raw_fd()) else { return };
    listener::enable_synchronous_wake_up(listener.as_raw_fd());
    let cache = decode::DirectoryCache::default();
    let allow = |notification: &libc::seccomp_notif| {
        decode::decode_notification(notification, &cache)
            .is_none_or(|operation| observer.allow_write(notification.pid, operation))
    };
    let note_resumed = |thread_id| observer.note_resumed(thread_id);
    let outcome = listener::serve_notifications(listener.as_raw_fd(), socket.as_raw_fd(), allow, note_resumed);
    if outcome == ServeOutcome::Stopped {
        listener::detach_listener(listener.as_raw_fd());
    }
}

/// Traces one write, to find out whether the kernel, the container and the ptrace policy all permit it.
#[expect(clippy::disallowed_methods, reason = "`platform` is below `process`")]
pub fn probe() -> Result<()> {
    struct Probe(mpsc::Sender<WriteOperation>);
    impl WriteObserver for Probe {
        fn allow_write(&self, _thread_id: u32, operation: WriteOperation) -> bool {
            self.0.send(operation).is_ok()
        }
    }

    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").context("cannot read /proc")?;
    let version: Vec<u32> = release.split(['.', '-']).map_while(|number| number.parse().ok()).collect();
    ensure!(version[..] >= MIN_KERNEL_VERSION[..], "write tracing needs Linux 5.8, and this is {}", release.trim());
    let (sender, operations) = mpsc::channel();
    let mut command = Command::new("/bin/sh");
    command.args(["-c", ": >null"]).current_dir("/dev").env_clear().stdin(Stdio::null()).stderr(Stdio::null());
    let supervisor = Supervisor::attach(&mut command, Arc::new(Probe(sender)), false)?;
    let status = command.status().context("the kernel refuses a seccomp listener")?;
    drop(supervisor);
    let expected = WriteOperation::Modify("/dev/null".into());
    ensure!(
        status.success() && operations.try_iter().any(|operation| operation == expected),
        "the kernel does not let Otto read the system calls of its children"
    );
    Ok(())
}

/// Whether thread `thread_id` may still be inside its last traced call: it is runnable, or waiting for the disk.
pub fn is_thread_running(thread_id: u32) -> bool {
    let stat = std::fs::read(format!("/proc/{thread_id}/stat")).unwrap_or_default();
    memchr::memrchr(b')', &stat).is_some_and(|name_end| matches!(stat.get(name_end + 2), Some(b'R' | b'D')))
}
