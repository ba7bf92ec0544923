//! A small shell process that kills Otto's children when Otto cannot, as after `kill -9`.
//!
//! It reads a pipe that only Otto holds open, so end of file means that Otto has exited.

use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::process::Pid;

use crate::platform::start_in_new_session;

static WATCHDOG: Mutex<Watchdog> = Mutex::new(Watchdog { process: None, sessions: Vec::new(), paths: Vec::new() });

struct Watchdog {
    process: Option<Child>,
    sessions: Vec<Pid>,
    /// Temporary files and mount placeholders, which are removed after the sessions have been killed.
    paths: Vec<PathBuf>,
}

/// Starts `command` as the leader of a new session, and watches that session.
pub fn spawn_watched(mut command: Command) -> io::Result<(tokio::process::Child, Pid)> {
    let mut watchdog = lock_watchdog();
    watchdog.sync_state();
    let pipe = watchdog.process.as_ref().and_then(|process| process.stdin.as_ref()).map(AsRawFd::as_raw_fd);
    // The child registers itself, since Otto could be killed before `spawn` returns the child's ID.
    start_in_new_session(&mut command, pipe);
    let process = tokio::process::Command::from(command).spawn().inspect_err(|_| watchdog.sync_state())?;
    let leader = process.id().and_then(|id| Pid::from_raw(id.cast_signed())).ok_or(io::ErrorKind::NotFound)?;
    watchdog.sessions.push(leader);
    Ok((process, leader))
}

/// Stops watching `session`, whose processes have exited or been killed.
pub fn unwatch_session(session: Pid) {
    update_watchdog(|watchdog| watchdog.sessions.retain(|watched_entry| *watched_entry != session));
}

/// Has the watchdog remove `path` if Otto is killed.
pub fn watch_path(path: &Path) {
    update_watchdog(|watchdog| watchdog.paths.push(path.to_owned()));
}

/// Cancels one `watch_path` call for `path`.
pub fn unwatch_path(path: &Path) {
    update_watchdog(|watchdog| {
        if let Some(index) = watchdog.paths.iter().rposition(|watched_entry| watched_entry == path) {
            watchdog.paths.remove(index);
        }
    });
}

/// Has the watchdog remove a temporary file, whose name starts with `.otto-`, if Otto dies while this exists.
pub struct RemoveOnExit(PathBuf);

impl RemoveOnExit {
    pub fn new(path: &Path) -> Self {
        watch_path(path);
        Self(path.to_owned())
    }
}

impl Drop for RemoveOnExit {
    fn drop(&mut self) {
        unwatch_path(&self.0);
    }
}

fn update_watchdog(change: impl FnOnce(&mut Watchdog)) {
    let mut watchdog = lock_watchdog();
    change(&mut watchdog);
    watchdog.sync_state();
}

fn lock_watchdog() -> MutexGuard<'static, Watchdog> {
    WATCHDOG.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Watchdog {
    fn sync_state(&mut self) {
        // The retry starts a new watchdog, in case the first was killed.
        if let Err(error) = self.send_state().or_else(|_| self.send_state()) {
            tracing::warn!("no watchdog, so children would survive a kill -9: {error}");
        }
    }

    /// Each line lists all sessions and all paths, and supersedes the previous lines.
    fn send_state(&mut self) -> io::Result<()> {
        let mut process = self.process.take().map_or_else(spawn_watchdog, Ok)?;
        let sessions: Vec<String> = self.sessions.iter().map(|session| session.as_raw_nonzero().to_string()).collect();
        let paths = self.paths.iter().rev().filter_map(|path| path.to_str());
        let paths: Vec<&str> = paths.filter(|path| !path.contains(['\t', '\n'])).collect();
        let input = process.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        input.write_all(format!("{}|{}\n", sessions.join(" "), paths.join("\t")).as_bytes())?;
        self.process = Some(process);
        Ok(())
    }
}

#[expect(clippy::disallowed_methods, reason = "`process` owns spawning")]
fn spawn_watchdog() -> io::Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", include_str!("watchdog.sh"), "otto-watchdog"])
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .current_dir("/")
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
}
