//! Write tracing: an observer sees each system call that would change a path, before the kernel runs it.
//!
//! On Linux a seccomp filter suspends the call and notifies Otto. The trace attributes changes to a command; it is not
//! a security boundary, since a program can alter a path argument after Otto has read it.

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
#[path = "linux/mod.rs"]
mod system;
#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
#[path = "unsupported.rs"]
mod system;

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};

pub use system::{is_thread_running, probe as probe_write_trace};

/// What a suspended system call is about to do. Paths are absolute, and their directories are resolved.
#[derive(Debug, PartialEq)]
pub enum WriteOperation {
    /// Opens a file for writing or truncates it, and may create it.
    Modify(PathBuf),
    /// Fails if the path exists.
    Create(PathBuf),
    Remove(PathBuf),
    /// `mode` is `None` for a change of extended attributes, which can carry a mode.
    SetMode {
        path: PathBuf,
        mode: Option<u32>,
    },
    Rename {
        source: PathBuf,
        destination: PathBuf,
        is_exchange: bool,
    },
    /// Creates this path as a hard link.
    Link(PathBuf),
    /// Connects to Docker or a similar daemon, whose writes no trace sees.
    ConnectToContainerEngine,
    /// The kernel did not let Otto read the call's arguments.
    Unreadable,
}

/// Receives the write operations of a traced command and of all its descendants.
pub trait WriteObserver: Send + Sync {
    /// Runs while thread `thread_id` is suspended. Returning `false` fails the call with `EPERM`.
    fn allow_write(&self, thread_id: u32, operation: WriteOperation) -> bool;

    /// Runs once the thread of the last `allow_write` is no longer suspended.
    fn note_resumed(&self, _thread_id: u32) {}
}

/// The trace of one command. Pass it to `Program::trace`, and [`close`](Self::close) it when
/// the command has ended.
#[derive(Clone)]
pub struct WriteTrace {
    observer: Arc<dyn WriteObserver>,
    observes_connections: bool,
    /// One for each start of the program.
    supervisors: Arc<Mutex<Vec<system::Supervisor>>>,
}

impl WriteTrace {
    /// With `observes_connections`, `observer` also gets [`WriteOperation::ConnectToContainerEngine`].
    pub fn new(observer: Arc<dyn WriteObserver>, observes_connections: bool) -> Self {
        Self { observer, observes_connections, supervisors: Arc::default() }
    }

    /// Makes `command` run under the trace.
    pub fn attach(&self, command: &mut Command) -> io::Result<()> {
        let supervisor = system::Supervisor::attach(command, self.observer.clone(), self.observes_connections)?;
        self.supervisors.lock().unwrap_or_else(PoisonError::into_inner).push(supervisor);
        Ok(())
    }

    /// Stops notifying the observer. A daemon that the command detached keeps working, also after Otto exits.
    pub fn close(&self) {
        self.supervisors.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }
}
