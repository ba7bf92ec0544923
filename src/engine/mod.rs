//! The engine of one chat.
//!
//! `dispatch` handles the front end's commands. An `AgentThread` is a transcript with the loop that extends it
//! (`turn`): the chat has one, and so has each worker. Tool calls run only through `calls`, which consults the
//! permission engine. The threads share one `ChatSession`.

mod approval;
mod call_error;
mod calls;
mod compaction;
mod context_updates;
mod dispatch;
mod history;
mod inbox;
mod open;
mod prompt_broker;
mod prompt_config;
mod redaction;
mod session;
mod thread;
mod title;
mod tools;
mod turn;
mod workers;

use std::sync::Arc;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

pub use history::format_message_text;
pub use open::{ConfigPrecedence, open_chat, open_chat_with};
pub use session::remembered;
pub use title::normalize_title;
pub use tools::FINAL_ANSWER_TOOL;
pub use workers::extract_worker_result;

use crate::policy::PermissionEngine;
use crate::protocol::{EngineCommand, EngineEvent};
use crate::store::ChatStore;
use crate::tools::Workspace;

#[derive(Clone, Debug, PartialEq)]
pub enum OpenMode {
    /// Flags and environment variables override the project's last-used configuration.
    New,
    /// `/new`: the project's last-used configuration takes precedence.
    NewFromChat,
    /// The project's last-used chat, or a new one if it has none.
    Latest,
    /// By id, or by its first eight or more characters.
    Resume(String),
    /// A copy of that chat.
    Fork(String),
}

/// Who responds to prompts. Unless it is `Interactive`, a turn also waits for its workers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InteractionMode {
    Interactive,
    /// A program responds to prompts over RPC.
    Rpc,
    Unattended,
}

/// A front end's connection to one open chat. Dropping `commands` is the same as `EngineCommand::Close`.
pub struct EngineHandle {
    pub commands: UnboundedSender<EngineCommand>,
    pub events: UnboundedReceiver<EngineEvent>,
    pub services: EngineServices,
}

/// The services that views share with tools. Their methods may block.
#[derive(Clone)]
pub struct EngineServices {
    pub permission_engine: Arc<PermissionEngine>,
    pub workspace: Arc<Workspace>,
    pub store: Arc<ChatStore>,
}
