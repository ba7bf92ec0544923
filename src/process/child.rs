//! A running child process and its exit status.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::Duration;
use std::{fmt, io};

use rustix::process::Signal;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

use super::sandbox::SandboxGuard;
use super::session::ProcessSession;

/// How long a program has between SIGTERM and SIGKILL.
const TERMINATION_GRACE_PERIOD: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProcessExit {
    Code(i32),
    Signal(i32),
    TimedOut,
}

impl ProcessExit {
    /// Whether the exit code is 0.
    pub fn is_success(self) -> bool {
        self == Self::Code(0)
    }
}

impl From<ExitStatus> for ProcessExit {
    fn from(status: ExitStatus) -> Self {
        status.code().map_or_else(|| Self::Signal(status.signal().unwrap_or_default()), Self::Code)
    }
}

impl fmt::Display for ProcessExit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with code {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut => write!(f, "timed out"),
        }
    }
}

/// Dropping it kills the program and all its descendants.
pub struct ChildProcess {
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<ChildStdout>,
    /// Keep reading it, or the program blocks once the pipe is full.
    pub stderr: Option<ChildStderr>,
    pub(super) session: ProcessSession,
    process: tokio::process::Child,
    /// Last, so that it is dropped after the session has been killed.
    _sandbox_guard: SandboxGuard,
}

impl ChildProcess {
    /// Spawns `command` in a new session, and holds `sandbox_guard` until the child is dropped.
    pub(super) fn spawn(command: Command, sandbox_guard: SandboxGuard) -> io::Result<Self> {
        let (session, mut process) = ProcessSession::spawn(command)?;
        Ok(Self {
            stdin: process.stdin.take(),
            stdout: process.stdout.take(),
            stderr: process.stderr.take(),
            session,
            process,
            _sandbox_guard: sandbox_guard,
        })
    }

    /// Waits for the program itself, not for its descendants. Safe to cancel and to call again.
    pub async fn wait(&mut self) -> ProcessExit {
        self.process.wait().await.map_or(ProcessExit::Code(-1), ProcessExit::from)
    }

    /// The exit status, if the program has exited.
    pub fn try_wait(&mut self) -> Option<ProcessExit> {
        self.process.try_wait().ok().flatten().map(ProcessExit::from)
    }

    /// Sends SIGTERM to the program and its descendants, then SIGKILL after `TERMINATION_GRACE_PERIOD`.
    pub async fn terminate(&mut self) -> ProcessExit {
        for signal in [Signal::TERM, Signal::KILL] {
            self.session.send_signal(signal);
            let termination = async { tokio::join!(self.process.wait(), self.session.wait_for_exit()) };
            if tokio::time::timeout(TERMINATION_GRACE_PERIOD, termination).await.is_ok() {
                break;
            }
        }
        self.try_wait().unwrap_or(ProcessExit::Signal(Signal::KILL.as_raw()))
    }
}
