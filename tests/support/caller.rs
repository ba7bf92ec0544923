//! A chat whose scripted model makes the tool calls that a test specifies.

use otto::engine::OpenMode;
use otto::protocol::{PermissionMode, ToolOutcome, ToolResult};
use otto::settings::ChatFlags;
use serde_json::{Value, json};

use super::engine::TestChat;
use super::model::{FakeModel, ModelStep};
use super::scratch::ScratchEnvironment;

pub struct ToolCaller {
    pub chat: TestChat,
    pub model: FakeModel,
    pub scratch: ScratchEnvironment,
}

impl ToolCaller {
    pub fn new(mode: PermissionMode) -> Self {
        Self::open(ScratchEnvironment::new(), ChatFlags { permission_mode: Some(mode), ..ChatFlags::default() })
    }

    /// In bypass mode, unless the flags name another.
    pub fn open(scratch: ScratchEnvironment, flags: ChatFlags) -> Self {
        let model = FakeModel::new([]);
        let scratch = scratch.with_model(&model.url());
        let flags = ChatFlags { no_sandbox: true, skip_permissions: true, ..flags };
        Self { chat: TestChat::open(&scratch, flags, OpenMode::New), model, scratch }
    }

    /// Starts a turn of one call.
    pub fn start_call(&self, tool: &str, arguments: Value) {
        self.model.push_steps([ModelStep::call(tool, arguments), ModelStep::text("Done.")]);
        self.chat.send("Go on.");
    }

    /// Waits for the turn to end without a prompt, and asserts that the call has `outcome`.
    #[track_caller]
    pub fn finish_call(&mut self, outcome: ToolOutcome) -> ToolResult {
        self.chat.wait_for_turn_end();
        let result = self.chat.get_last_result();
        assert_eq!(result.outcome, outcome, "{}", result.content);
        result
    }

    #[track_caller]
    pub fn call_ok(&mut self, tool: &str, arguments: Value) -> String {
        self.start_call(tool, arguments);
        self.finish_call(ToolOutcome::Done).content
    }

    #[track_caller]
    pub fn call_failing(&mut self, tool: &str, arguments: Value) -> String {
        self.start_call(tool, arguments);
        self.finish_call(ToolOutcome::Failed).content
    }

    #[track_caller]
    pub fn read_file(&mut self, path: &str) -> String {
        self.call_ok("read", json!({"path": path}))
    }

    #[track_caller]
    pub fn write_file(&mut self, path: &str, content: &str) {
        self.call_ok("write", json!({"path": path, "content": content}));
    }
}

/// Asserts that `text` contains each of `substrings`, in order.
#[track_caller]
pub fn assert_contains_in_order(text: &str, substrings: &[&str]) {
    let mut remainder = text;
    for substring in substrings {
        remainder = remainder
            .split_once(substring)
            .unwrap_or_else(|| panic!("{substring:?} is missing or out of order in:\n{text}"))
            .1;
    }
}
