//! Calls the `bash` tool through the engine, and detects when the processes that it started have exited.

use std::fs::File;
use std::io::Read;
use std::sync::mpsc;

use otto::engine::OpenMode;
use otto::protocol::{PermissionMode, ToolResult};
use otto::settings::ChatFlags;
use serde_json::{Value, json};

use crate::support::engine::TestChat;
use crate::support::model::{FakeModel, ModelStep};
use crate::support::scratch::ScratchEnvironment;
use crate::support::wait::TIMEOUT;

pub struct ShellCaller {
    pub chat: TestChat,
    pub model: FakeModel,
    pub scratch: ScratchEnvironment,
}

impl ShellCaller {
    pub fn open(scratch: ScratchEnvironment, mode: PermissionMode, flags: ChatFlags) -> Self {
        let model = FakeModel::new([]);
        let scratch = scratch.with_model(&model.url());
        let chat = TestChat::open(&scratch, ChatFlags { permission_mode: Some(mode), ..flags }, OpenMode::New);
        Self { chat, model, scratch }
    }

    /// Starts a turn that makes this one call.
    pub fn start_call(&self, arguments: Value) {
        self.model.push_steps([ModelStep::call("bash", arguments), ModelStep::text("Done.")]);
        self.chat.send("Go.");
    }

    #[track_caller]
    pub fn finish_call(&mut self) -> ToolResult {
        self.chat.wait_for_turn_end();
        self.chat.get_last_result()
    }

    #[track_caller]
    pub fn call_bash(&mut self, arguments: Value) -> ToolResult {
        self.start_call(arguments);
        self.finish_call()
    }

    /// Runs `text` as a script file, which the permission engine cannot analyze.
    #[track_caller]
    pub fn run_script(&mut self, text: &str) -> ToolResult {
        self.scratch.write("script.sh", text);
        self.call_bash(json!({"command": "bash script.sh"}))
    }
}

/// A FIFO called `alive` in the project. Commands open it with `exec 9>alive`, and their children inherit it.
pub struct LivenessProbe(mpsc::Receiver<()>);

impl LivenessProbe {
    pub fn new(scratch: &ScratchEnvironment) -> Self {
        assert!(scratch.create_command("mkfifo").arg("alive").status().unwrap().success());
        let (path, (sender, receiver)) = (scratch.project.join("alive"), mpsc::channel());
        std::thread::spawn(move || {
            let mut fifo = File::open(path).unwrap();
            let _ = sender.send(());
            fifo.read_to_end(&mut Vec::new()).unwrap();
            let _ = sender.send(());
        });
        Self(receiver)
    }

    #[track_caller]
    pub fn wait_for_start(&self) {
        self.0.recv_timeout(TIMEOUT).expect("no process opened the FIFO");
    }

    #[track_caller]
    pub fn wait_for_exit(&self) {
        self.0.recv_timeout(TIMEOUT).expect("a process still holds the FIFO");
    }

    pub fn is_alive(&self) -> bool {
        self.0.try_recv().is_err()
    }
}
