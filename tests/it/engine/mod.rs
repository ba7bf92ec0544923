//! The engine, through its commands and events.

mod chats;
mod compaction;
mod questions;
mod turns;
mod workers;

use otto::protocol::{EngineEvent, PermissionMode, ReplyDelta};

use crate::support::engine::TestChat;
use crate::support::model::{FakeModel, TestWireFormat};
use crate::support::scratch::ScratchEnvironment;

fn open_chat(model: &FakeModel, mode: PermissionMode) -> (ScratchEnvironment, TestChat) {
    let scratch = model.create_scratch(TestWireFormat::Chat);
    let chat = TestChat::new(&scratch, mode);
    (scratch, chat)
}

fn wait_for_text(chat: &mut TestChat) {
    chat.wait_for_event(|event| matches!(event, EngineEvent::Delta(ReplyDelta::Text(_))).then_some(()));
}
