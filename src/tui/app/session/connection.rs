//! Starts a chat's engine, and exchanges commands and events with it.

use std::sync::Arc;
use std::task::{self, Poll, Waker};

use anyhow::{Context, Result, bail};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use crate::engine::{self, ConfigPrecedence, EngineHandle, EngineServices, InteractionMode, OpenMode};
use crate::protocol::{EngineCommand, EngineEvent};
use crate::settings::Settings;
use crate::store::drafts::{DraftSlot, MessageDraft};
use crate::tui::terminal::get_last_panic;

/// The store key for whether the project shares the editor's open file.
pub const SHARE_OPEN_FILE_KEY: &str = "share_open_file";
/// Bounds the events applied per frame, so that a continuous stream cannot starve input.
const MAX_EVENTS_PER_FRAME: usize = 20_000;

/// The channels to and from a chat's engine.
pub struct EngineChannels {
    commands: UnboundedSender<EngineCommand>,
    events: UnboundedReceiver<EngineEvent>,
}

impl EngineChannels {
    pub fn send_command(&self, command: EngineCommand) {
        // A closed channel is detected in `poll_events`.
        let _ = self.commands.send(command);
    }

    /// Returns the pending events. If there are none, the next one wakes `waker`. Fails if the engine has exited.
    pub fn poll_events(&mut self, waker: &Waker) -> Result<Vec<EngineEvent>> {
        let first_event = match self.events.poll_recv(&mut task::Context::from_waker(waker)) {
            Poll::Ready(Some(event)) => event,
            Poll::Ready(None) => {
                bail!("the chat stopped: {}", get_last_panic().as_deref().unwrap_or("see the log for the cause"))
            }
            Poll::Pending => return Ok(Vec::new()),
        };
        let remaining_events = std::iter::from_fn(|| self.events.try_recv().ok()).take(MAX_EVENTS_PER_FRAME);
        Ok([first_event].into_iter().chain(remaining_events).collect())
    }

    /// Drops the command channel and waits until the engine's processes have exited.
    pub async fn close(mut self) {
        drop(self.commands);
        while self.events.recv().await.is_some() {}
    }
}

/// The result of `start_engine`.
pub struct StartedEngine {
    pub settings: Arc<Settings>,
    pub channels: EngineChannels,
    pub services: EngineServices,
    /// The events up to the first status.
    pub initial_events: Vec<EngineEvent>,
    pub shares_editor_file: bool,
    pub abandoned_draft: Option<(DraftSlot, MessageDraft)>,
}

impl StartedEngine {
    /// Claims the draft of an exited process, if there is one. Blocks.
    pub fn claim_draft(self) -> Self {
        let abandoned_draft =
            DraftSlot::claim_abandoned(&self.settings.paths, &self.services.store, self.get_chat_id());
        Self { abandoned_draft, ..self }
    }

    fn get_chat_id(&self) -> &str {
        if let Some(EngineEvent::Status(status)) = self.initial_events.last() { &status.chat_id } else { "" }
    }
}

/// Starts an engine and blocks until its first status event.
pub fn start_engine(
    settings: Arc<Settings>,
    open_mode: OpenMode,
    precedence: ConfigPrecedence,
) -> Result<StartedEngine> {
    let is_resumed = matches!(open_mode, OpenMode::Resume(_) | OpenMode::Latest);
    let EngineHandle { commands, mut events, services } =
        engine::open_chat_with(settings.clone(), open_mode, InteractionMode::Interactive, precedence)?;
    let mut initial_events = Vec::new();
    while !matches!(initial_events.last(), Some(EngineEvent::Status(_))) {
        initial_events.push(events.blocking_recv().context("the engine exited before it sent the chat's status")?);
    }
    let shares_editor_file = services.store.load_value(SHARE_OPEN_FILE_KEY)?.unwrap_or(true);
    let started_engine = StartedEngine {
        settings,
        channels: EngineChannels { commands, events },
        services,
        initial_events,
        shares_editor_file,
        abandoned_draft: None,
    };
    // The engine returns the chat's queued messages to the composer, after which the draft stores them.
    if is_resumed && let Err(error) = started_engine.services.store.clear_queue(started_engine.get_chat_id()) {
        tracing::warn!("{error:#}");
    }
    Ok(started_engine)
}
