//! Tracks a child and its descendants by their session ID.

use std::io;
use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::watchdog;
use crate::platform::{get_parent_id, get_session_id, list_processes};

/// Dropping it kills the remaining processes.
pub struct ProcessSession {
    leader: Pid,
    /// The sessions that descendants created, as found when a signal was last sent.
    descendant_sessions: Vec<Pid>,
    has_exited: bool,
}

impl ProcessSession {
    /// Spawns `command` as the leader of a new session, which the watchdog monitors.
    pub fn spawn(command: Command) -> io::Result<(Self, tokio::process::Child)> {
        let (process, leader) = watchdog::spawn_watched(command)?;
        Ok((Self { leader, descendant_sessions: Vec::new(), has_exited: false }, process))
    }

    /// Whether every process of the session has exited.
    pub fn poll_exited(&mut self) -> bool {
        // The ID of an empty session can be reused, so the result is cached.
        self.has_exited = self.has_exited || self.iter_members().next().is_none();
        self.has_exited
    }

    /// Waits for the last process to exit, polling with exponential backoff.
    pub async fn wait_for_exit(&mut self) {
        let mut poll_interval = Duration::from_millis(1);
        while !self.poll_exited() {
            tokio::time::sleep(poll_interval).await;
            poll_interval = (poll_interval + poll_interval / 2).min(Duration::from_secs(1));
        }
    }

    /// Sends `signal` to every process of the session and of its descendants' sessions.
    pub fn send_signal(&mut self, signal: Signal) {
        if self.has_exited {
            return;
        }
        self.find_descendant_sessions();
        // These fail only for a process that has just exited, or that runs as another user through `sudo`.
        let _ = kill_process_group(self.leader, signal);
        for member in self.iter_members().filter(|member| rustix::process::getpgid(Some(*member)) != Ok(self.leader)) {
            let _ = kill_process(member, signal);
        }
    }

    fn contains_process(&self, process: Pid) -> bool {
        get_session_id(process)
            .is_some_and(|session| session == self.leader || self.descendant_sessions.contains(&session))
    }

    fn iter_members(&self) -> impl Iterator<Item = Pid> {
        list_processes()
            .into_iter()
            .filter(|&process| self.contains_process(process) && get_parent_id(process).is_some())
    }

    fn find_descendant_sessions(&mut self) {
        let parent_pairs: Vec<(Pid, Pid)> =
            list_processes().into_iter().filter_map(|process| Some((process, get_parent_id(process)?))).collect();
        loop {
            let mut detached_processes = parent_pairs
                .iter()
                .filter(|(process, parent)| self.contains_process(*parent) && !self.contains_process(*process));
            let Some(session_id) = detached_processes.find_map(|(process, _)| get_session_id(*process)) else { return };
            self.descendant_sessions.push(session_id);
        }
    }
}

impl Drop for ProcessSession {
    fn drop(&mut self) {
        self.send_signal(Signal::KILL);
        watchdog::unwatch_session(self.leader);
    }
}
