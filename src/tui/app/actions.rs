//! The effects that components return to `App`, and that `App` queues for the event loop.

use anyhow::Result;

use crate::protocol::{EngineCommand, UserMessage};
use crate::store::ChatStore;
use crate::tui::overlays::UiAction;

/// An operation that the event loop performs on the terminal for `App`.
pub enum TerminalRequest {
    Quit,
    Suspend,
    Repaint,
    Copy(String),
    /// Sent while the terminal is unfocused. If the focus is unknown, it is sent only if `is_urgent`.
    Notify {
        text: String,
        is_urgent: bool,
    },
    ToggleMouse,
    RunInTerminal(Box<dyn FnOnce() -> Result<()>>),
    /// Calls `App::edit_externally` with the terminal released.
    EditExternally,
}

/// A non-essential write to the chat store.
pub type StoreWrite = Box<dyn FnOnce(&ChatStore) -> Result<()> + Send>;

/// An effect outside the component that returns it. Overlays and slash commands are limited to `UiAction`.
pub enum AppAction {
    Ui(UiAction),
    Terminal(TerminalRequest),
    /// Sends the message to the engine, and marks the chat busy.
    SendMessage(UserMessage),
    /// Updates the focus and the scroll position for a submitted message or `!` command.
    RecordSubmission,
    WriteStore(StoreWrite),
    /// Moves the focus from the visible card to the composer.
    FocusComposer,
    ScrollToEnd,
    /// Opens the transcript search with this query.
    StartSearch(String),
}

impl From<UiAction> for AppAction {
    fn from(action: UiAction) -> Self {
        Self::Ui(action)
    }
}

impl From<EngineCommand> for AppAction {
    fn from(command: EngineCommand) -> Self {
        Self::Ui(UiAction::Command(command))
    }
}

impl From<TerminalRequest> for AppAction {
    fn from(request: TerminalRequest) -> Self {
        Self::Terminal(request)
    }
}
