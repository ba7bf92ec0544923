//! The engine, driven in this process as a front end would drive it.

use std::sync::Arc;
use std::time::Duration;

use otto::engine::{self, EngineHandle, InteractionMode, OpenMode};
use otto::protocol::{
    ApprovalPrompt, ChatStatus, EngineCommand, EngineEvent, PermissionMode, PromptId, PromptResponse, ToolResult,
    TranscriptEntry, TurnOutcome, UserMessage, UserPrompt,
};
use otto::settings::{ChatFlags, Settings};
use tokio::runtime::Runtime;

use super::scratch::ScratchEnvironment;

const TIMEOUT: Duration = Duration::from_secs(180);

pub struct TestChat {
    pub handle: EngineHandle,
    pub settings: Arc<Settings>,
    pub transcript: Vec<Arc<TranscriptEntry>>,
    pub status: ChatStatus,
    /// Every event so far.
    pub events: Vec<EngineEvent>,
    pub runtime: Runtime,
}

impl TestChat {
    /// Opens a new chat without a sandbox, since `cargo test` cannot assume that one is available.
    pub fn new(scratch: &ScratchEnvironment, mode: PermissionMode) -> Self {
        Self::open(
            scratch,
            ChatFlags { permission_mode: Some(mode), no_sandbox: true, ..ChatFlags::default() },
            OpenMode::New,
        )
    }

    pub fn open(scratch: &ScratchEnvironment, flags: ChatFlags, open_mode: OpenMode) -> Self {
        let settings = scratch.load_settings(flags);
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
        let handle = runtime
            .block_on(async { engine::open_chat(settings.clone(), open_mode, InteractionMode::Interactive) })
            .unwrap();
        let (transcript, status, events) = Default::default();
        let mut chat = Self { handle, settings, transcript, status, events, runtime };
        chat.drain_events();
        chat
    }

    pub fn send_command(&self, command: EngineCommand) {
        self.handle.commands.send(command).unwrap();
    }

    pub fn send(&self, message: impl Into<UserMessage>) {
        self.send_command(EngineCommand::Send(message.into()));
    }

    /// Receives events until `extract` returns `Some`, and returns its value.
    #[track_caller]
    pub fn wait_for_event<T>(&mut self, mut extract: impl FnMut(&EngineEvent) -> Option<T>) -> T {
        loop {
            let received =
                self.runtime.block_on(async { tokio::time::timeout(TIMEOUT, self.handle.events.recv()).await });
            let Ok(Some(event)) = received else {
                panic!(
                    "the event never came; the last were {:#?}",
                    &self.events[self.events.len().saturating_sub(6)..]
                );
            };
            let value = extract(&event);
            self.record_event(event);
            if let Some(value) = value {
                return value;
            }
        }
    }

    /// Receives the events that the commands sent so far have caused synchronously.
    pub fn drain_events(&mut self) {
        let acknowledgement = Arc::new(tokio::sync::Notify::new());
        self.send_command(EngineCommand::Acknowledge(acknowledgement.clone()));
        self.runtime.block_on(acknowledgement.notified());
        while let Ok(event) = self.handle.events.try_recv() {
            self.record_event(event);
        }
    }

    fn record_event(&mut self, event: EngineEvent) {
        match &event {
            EngineEvent::Transcript(entries) => self.transcript = entries.clone(),
            EngineEvent::EntryAppended(entry) => self.transcript.push(entry.clone()),
            EngineEvent::Status(status) => self.status = status.clone(),
            _ => {}
        }
        self.events.push(event);
    }

    /// Waits for the turn to end. Panics if a prompt arrives first.
    #[track_caller]
    pub fn wait_for_turn_end(&mut self) -> TurnOutcome {
        self.wait_for_event(|event| match event {
            EngineEvent::PromptOpened { prompt, .. } => panic!("an unexpected card: {prompt:#?}"),
            EngineEvent::TurnFinished { outcome: end, .. } => Some(end.clone()),
            _ => None,
        })
    }

    /// Sends `message`, and asserts that the turn ends with `TurnEnd::Done` without a prompt.
    #[track_caller]
    pub fn run_turn(&mut self, message: impl Into<UserMessage>) {
        self.send(message);
        assert_eq!(self.wait_for_turn_end(), TurnOutcome::Done);
    }

    /// Waits for a prompt. Panics if the turn ends first.
    #[track_caller]
    pub fn wait_for_prompt(&mut self) -> (PromptId, UserPrompt) {
        let prompt = self.wait_for_event(|event| match event {
            EngineEvent::PromptOpened { id, prompt } => Some(Some((*id, prompt.clone()))),
            EngineEvent::TurnFinished { .. } => Some(None),
            _ => None,
        });
        prompt.unwrap_or_else(|| panic!("the turn ended with no card: {:#?}", self.transcript))
    }

    /// Waits for an approval prompt, answers it and returns it.
    #[track_caller]
    pub fn answer_approval(&mut self, answer: PromptResponse) -> ApprovalPrompt {
        let (prompt_id, UserPrompt::Approval(approval)) = self.wait_for_prompt() else {
            panic!("a question, not an approval")
        };
        self.send_command(EngineCommand::AnswerPrompt { prompt_id, response: answer });
        approval
    }

    #[track_caller]
    pub fn allow_once(&mut self) -> ApprovalPrompt {
        self.answer_approval(PromptResponse::Allow(0))
    }

    pub fn list_results(&self) -> Vec<ToolResult> {
        let results = self.transcript.iter().filter_map(|entry| match &**entry {
            TranscriptEntry::ToolResult(result) => Some(result.clone()),
            _ => None,
        });
        results.collect()
    }

    #[track_caller]
    pub fn get_last_result(&self) -> ToolResult {
        self.list_results().pop().expect("no call has a result")
    }

    /// The notices so far, stored or not, one per line.
    pub fn format_notices(&self) -> String {
        let notices = self.events.iter().filter_map(|event| match event {
            EngineEvent::Notice(notice) => Some(notice),
            EngineEvent::EntryAppended(entry) => match &**entry {
                TranscriptEntry::Notice(notice) => Some(notice),
                _ => None,
            },
            _ => None,
        });
        notices.map(|notice| format!("{}\n", notice.text)).collect()
    }
}

impl Drop for TestChat {
    fn drop(&mut self) {
        let _ = self.handle.commands.send(EngineCommand::Close);
        let drain_future = async { while self.handle.events.recv().await.is_some() {} };
        let close_result = self.runtime.block_on(async { tokio::time::timeout(TIMEOUT, drain_future).await });
        assert!(close_result.is_ok() || std::thread::panicking(), "the engine did not close");
    }
}
