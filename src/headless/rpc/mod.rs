//! `--rpc`: requests on standard input, and responses among the events on standard output.

mod dialogs;
mod requests;

use std::collections::HashMap;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::Notify;

use super::events::EventTranslator;
use super::once::print_diagnostics;
use super::{INTERRUPTED_EXIT_CODE, TerminationSignals, close_engine, messages, write_json_lines};
use crate::engine::EngineHandle;
use crate::protocol::{
    EngineCommand, EngineEvent, HookDecision, NoticeLevel, PromptId, PromptResponse, ToolOutcome, TranscriptEntry,
    TurnOutcome, UserPrompt,
};

struct RpcServer {
    handle: EngineHandle,
    translator: EventTranslator,
    transcript: Vec<Arc<TranscriptEntry>>,
    is_busy: bool,
    queued_count: usize,
    open_prompts: HashMap<PromptId, UserPrompt>,
    pending_hooks: Vec<PromptId>,
    /// The `bash` or `compact` request that is answered when its work ends.
    pending_request: Option<Value>,
    /// Registered again after `new_session`.
    hooked_tools: Vec<String>,
}

/// Serves requests until standard input closes and the current turn ends, or until a termination signal.
pub async fn serve_rpc(handle: EngineHandle) -> Result<ExitCode> {
    let mut server = RpcServer::new(handle);
    let result = server.run().await;
    close_engine(&mut server.handle).await;
    result
}

impl RpcServer {
    fn new(handle: EngineHandle) -> Self {
        let translator = EventTranslator::new(&handle.services.workspace.settings);
        let (transcript, is_busy, queued_count, open_prompts, pending_hooks, pending_request, hooked_tools) =
            Default::default();
        Self {
            handle,
            translator,
            transcript,
            is_busy,
            queued_count,
            open_prompts,
            pending_hooks,
            pending_request,
            hooked_tools,
        }
    }

    async fn run(&mut self) -> Result<ExitCode> {
        let mut signals = TerminationSignals::register()?;
        let mut input = BufReader::new(tokio::io::stdin()).split(b'\n');
        let mut is_input_open = true;
        self.drain_events().await?;
        // When the input ends, the current turn still runs to completion.
        while is_input_open || self.is_busy {
            tokio::select! {
                line = input.next_segment(), if is_input_open => match line? {
                    Some(line) => self.handle_line(&line).await?,
                    None => is_input_open = false,
                },
                event = self.handle.events.recv() => self.handle_event(event.context("the engine ended unexpectedly")?)?,
                () = signals.recv() => return Ok(INTERRUPTED_EXIT_CODE.into()),
            }
            if !is_input_open {
                self.deny_pending_requests()?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn handle_line(&mut self, line: &[u8]) -> Result<()> {
        if line.trim_ascii().is_empty() {
            return Ok(());
        }
        let request = match serde_json::from_slice::<Value>(line) {
            Ok(request) => request,
            Err(error) => {
                return write_response(&json!({"type": "parse"}), Err(anyhow!("That line is not JSON: {error}")));
            }
        };
        match self.handle_request(&request).await.transpose() {
            Some(result) => write_response(&request, result),
            None => Ok(()),
        }
    }

    /// Sends a command, and fails if the engine refuses it.
    async fn send_command(&mut self, command: EngineCommand) -> Result<()> {
        if let EngineCommand::RegisterHooks(tools) = &command {
            self.hooked_tools.clone_from(tools);
        }
        self.handle.commands.send(command)?;
        self.drain_events().await?.map_or(Ok(()), |error_message| Err(anyhow!(error_message)))
    }

    /// Handles the events of all commands sent so far. Returns the last error notice among them.
    async fn drain_events(&mut self) -> Result<Option<String>> {
        let acknowledgement = Arc::new(Notify::new());
        self.handle.commands.send(EngineCommand::Acknowledge(acknowledgement.clone()))?;
        acknowledgement.notified().await;
        let mut error_message = None;
        while let Ok(event) = self.handle.events.try_recv() {
            match &event {
                EngineEvent::Notice(notice) if notice.level == NoticeLevel::Error => {
                    error_message = Some(notice.text.clone())
                }
                _ => {}
            }
            self.handle_event(event)?;
        }
        Ok(error_message)
    }

    fn handle_event(&mut self, event: EngineEvent) -> Result<()> {
        print_diagnostics(&event);
        let mut lines = self.translator.translate_event(&event);
        // The SDK would hand this to its caller as the first event of a turn; `get_state` has the id.
        lines.retain(|line| line["type"] != "session");
        match event {
            EngineEvent::Transcript(entries) => self.transcript = entries,
            EngineEvent::EntryAppended(entry) => self.transcript.push(entry),
            EngineEvent::TurnStarted => self.is_busy = true,
            EngineEvent::QueueChanged(queue) => self.queued_count = queue.len(),
            EngineEvent::PromptOpened { id, prompt } => {
                lines.push(dialogs::serialize_prompt(id, &prompt));
                self.open_prompts.insert(id, prompt);
            }
            EngineEvent::PromptClosed(id) => drop(self.open_prompts.remove(&id)),
            EngineEvent::HookRequested { id, call } => {
                self.pending_hooks.push(id);
                lines.push(json!({
                    "type": "pre_tool_use_request",
                    "id": id.to_string(),
                    "toolName": call.name,
                    "toolInput": messages::parse_call_arguments(&call),
                    "toolUseId": call.id,
                    "sessionId": self.get_status().chat_id,
                }));
            }
            EngineEvent::TurnFinished { outcome, .. } => {
                self.is_busy = false;
                if let Some(request) = self.pending_request.take() {
                    write_response(&request, self.build_work_response(outcome))?;
                }
            }
            _ => {}
        }
        Ok(write_json_lines(&lines)?)
    }

    fn build_work_response(&self, outcome: TurnOutcome) -> Result<Value> {
        match (outcome, self.transcript.last().map(|entry| &**entry)) {
            (TurnOutcome::Failed(cause), _) => Err(anyhow!(cause)),
            (_, Some(TranscriptEntry::Shell(shell_run))) => Ok(
                json!({"output": shell_run.output, "outcome": shell_run.outcome, "cancelled": shell_run.outcome == ToolOutcome::Stopped}),
            ),
            (_, Some(TranscriptEntry::Compaction { summary, .. })) => Ok(json!({"summary": summary})),
            _ => Err(anyhow!("Nothing was compacted.")),
        }
    }

    fn deny_pending_requests(&mut self) -> Result<()> {
        for (prompt_id, _) in self.open_prompts.drain() {
            self.handle
                .commands
                .send(EngineCommand::AnswerPrompt { prompt_id, response: PromptResponse::Decline { note: None } })?;
        }
        for id in self.pending_hooks.drain(..) {
            let decision = HookDecision::Deny("the program that runs it has gone".into());
            self.handle.commands.send(EngineCommand::AnswerHook { id, decision })?;
        }
        Ok(())
    }

    fn get_status(&self) -> crate::protocol::ChatStatus {
        self.translator.status.clone().unwrap_or_default()
    }
}

fn write_response(request: &Value, result: Result<Value>) -> Result<()> {
    let mut response =
        json!({"id": request["id"], "type": "response", "command": request["type"], "success": result.is_ok()});
    match result {
        Ok(Value::Null) => {}
        Ok(data) => response["data"] = data,
        Err(error) => response["error"] = format!("{error:#}").into(),
    }
    Ok(write_json_lines(&[response])?)
}
