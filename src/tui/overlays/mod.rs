//! Screens that open over the chat. Each takes input and returns actions; none changes the view itself.
//!
//! Every method runs on the UI thread, so all disk and network I/O must run in a `UiJob`.

pub mod airflow;
pub mod changes;
pub mod chats;
pub mod choices;
pub mod copy;
pub mod files;
pub mod locations;
pub mod mcp;
pub mod permissions;
mod reader;
pub mod rewind;
pub mod setup;
pub mod skills;
pub mod trust;
pub mod undo;
pub mod workers;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use ratatui::layout::Rect;

pub use reader::PagerOverlay;

use super::canvas::Canvas;
use super::input::InputEvent;
use super::job::UiWaker;
use crate::engine::{EngineServices, OpenMode};
use crate::protocol::{
    ChatNotice, ChatStatus, EngineCommand, NoticeLevel, TranscriptEntry, UserMessage, WorkerId, WorkerStatus,
};
use crate::settings::Settings;

/// What nearly every overlay needs.
pub mod prelude {
    pub use ratatui::layout::Rect;
    pub use ratatui::text::{Line, Span};

    pub use super::{ActiveChat, Overlay, PagerOverlay, UiAction};
    pub use crate::tui::canvas::{Canvas, take_bottom, take_left, take_top};
    pub use crate::tui::input::InputEvent;
    pub use crate::tui::job::UiJob;
    pub(in crate::tui) use crate::tui::theme;
    pub use crate::tui::widgets::{ListResponse, SelectItem, SelectList, TextField, TextPager, draw_frame};
}

/// A screen or panel above the chat. Only the topmost one receives input.
pub trait Overlay {
    /// `area` may be tiny, or empty.
    fn draw(&mut self, canvas: &mut Canvas, area: Rect);

    /// Receives all input except Ctrl+C, which closes the overlay, Ctrl+Z and Ctrl+].
    fn handle_input(&mut self, input: &InputEvent, chat: &ActiveChat) -> Vec<UiAction>;

    /// Polls background jobs. Called after input, a wake or a change in the chat, and before the next frame.
    fn update(&mut self, _chat: &ActiveChat) -> Vec<UiAction> {
        Vec::new()
    }

    /// Returns the rows needed below the transcript, including the border, or `None` for the full screen.
    fn measure_height(&self, _width: u16) -> Option<u16> {
        None
    }
}

/// The open chat, as overlays see it.
pub struct ActiveChat {
    pub settings: Arc<Settings>,
    pub services: EngineServices,
    pub status: ChatStatus,
    pub transcript: Vec<Arc<TranscriptEntry>>,
    /// Whether a turn, a `!` command or a compaction is running.
    pub is_busy: bool,
    /// Every worker of the chat, running or not.
    pub workers: BTreeMap<WorkerId, WorkerStatus>,
    /// Incremented whenever a worker's transcript grows.
    pub worker_entry_count: usize,
    /// Starts jobs.
    pub waker: UiWaker,
}

/// An effect that an overlay or a slash command requests from the view.
pub enum UiAction {
    /// Closes the topmost overlay.
    Close,
    /// Opens another overlay above this one.
    Open(Box<dyn Overlay>),
    Command(EngineCommand),
    /// Adds text and attachments to the composer without sending them.
    InsertDraft(UserMessage),
    /// Sends a message in this chat if it is empty, and in a new one if not. Every overlay closes.
    SendInNewChat(UserMessage),
    Notice(ChatNotice),
    Copy(String),
    /// Reads the settings again and reopens this chat with them. Every overlay closes.
    ReopenChat,
    /// Leaves this chat for another. Every overlay closes.
    SwitchChat(OpenMode),
    /// Runs the function with the terminal's original modes restored. An error becomes a notice.
    RunInTerminal(Box<dyn FnOnce() -> Result<()>>),
}

impl UiAction {
    /// Shows a notice that expires.
    pub fn info(text: impl Into<String>) -> Self {
        Self::Notice(ChatNotice { level: NoticeLevel::Info, text: text.into() })
    }

    /// Shows a warning until the user dismisses it.
    pub fn warning(text: impl Into<String>) -> Self {
        Self::Notice(ChatNotice { level: NoticeLevel::Warning, text: text.into() })
    }

    /// Shows `error` and its causes until the user dismisses it.
    pub fn error(error: &anyhow::Error) -> Self {
        Self::Notice(ChatNotice { level: NoticeLevel::Error, text: format!("{error:#}") })
    }
}
