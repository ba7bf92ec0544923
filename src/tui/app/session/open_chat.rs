//! One open chat: the view's copy of its state, kept in step with the commands and events that change it.

use std::mem::discriminant;
use std::task::Waker;

use anyhow::Result;

use super::connection::EngineChannels;
use crate::protocol::{EngineCommand, EngineEvent, TranscriptEntry, UserMessage, WorkerId, WorkerStatus};
use crate::tui::overlays::ActiveChat;

pub struct OpenChat {
    state: ActiveChat,
    /// `None` while the engine restarts or shuts down.
    channels: Option<EngineChannels>,
    /// The last command of each kind that set this chat's mode, model or reasoning.
    config_commands: Vec<EngineCommand>,
}

impl OpenChat {
    pub fn new(state: ActiveChat, channels: EngineChannels) -> Self {
        Self { state, channels: Some(channels), config_commands: Vec::new() }
    }

    pub fn state(&self) -> &ActiveChat {
        &self.state
    }

    pub fn config_commands(&self) -> &[EngineCommand] {
        &self.config_commands
    }

    pub fn is_connected(&self) -> bool {
        self.channels.is_some()
    }

    /// Takes the channels. After that, commands are discarded and no events arrive.
    pub fn disconnect(&mut self) -> Option<EngineChannels> {
        self.channels.take()
    }

    pub fn send_command(&mut self, command: EngineCommand) {
        // Set optimistically, so that a second Ctrl+] cycles from this mode before the engine responds.
        if let EngineCommand::SetMode(mode) = &command {
            self.state.status.mode = *mode;
        }
        if matches!(command, EngineCommand::SetMode(_) | EngineCommand::SetModel(_) | EngineCommand::SetReasoning(_)) {
            self.config_commands.retain(|previous| discriminant(previous) != discriminant(&command));
            self.config_commands.push(command.clone());
        }
        if let Some(channels) = &self.channels {
            channels.send_command(command);
        }
    }

    /// Sends `message`, and marks the chat busy without waiting for the engine's event.
    pub fn send_message(&mut self, message: UserMessage) {
        self.send_command(EngineCommand::Send(message));
        self.state.is_busy = true;
    }

    pub fn finish_turn(&mut self) {
        self.state.is_busy = false;
    }

    /// Returns the pending events. If there are none, the next one wakes `waker`. Fails if the engine has exited.
    pub fn poll_events(&mut self, waker: &Waker) -> Result<Vec<EngineEvent>> {
        self.channels.as_mut().map_or(Ok(Vec::new()), |channels| channels.poll_events(waker))
    }

    /// Updates the transcript, the status and the workers for `event`.
    pub fn apply_event(&mut self, event: EngineEvent) {
        let state = &mut self.state;
        match event {
            EngineEvent::Transcript(entries) => {
                state.workers = entries.iter().filter_map(|entry| get_finished_worker_status(entry)).collect();
                state.transcript = entries;
            }
            EngineEvent::EntryAppended(entry) => {
                state.workers.extend(get_finished_worker_status(&entry));
                state.transcript.push(entry);
            }
            EngineEvent::Status(status) => state.status = status,
            EngineEvent::TurnStarted => state.is_busy = true,
            EngineEvent::Worker(status) => drop(state.workers.insert(status.id, status)),
            EngineEvent::WorkerAppended { .. } => state.worker_entry_count += 1,
            _ => {}
        }
    }
}

fn get_finished_worker_status(entry: &TranscriptEntry) -> Option<(WorkerId, WorkerStatus)> {
    let TranscriptEntry::Worker(report) = entry else { return None };
    let (id, task) = (report.id, report.task.clone());
    Some((id, WorkerStatus { id, task, step_count: 0, activity: String::new(), outcome: Some(report.outcome) }))
}
