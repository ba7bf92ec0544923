//! Runs one turn and exits. Standard output contains only the answer, or only JSON events.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;

use super::events::EventTranslator;
use super::{INTERRUPTED_EXIT_CODE, TerminationSignals, close_engine, escape_unsafe_json, write_json_lines};
use crate::engine::{EngineHandle, FINAL_ANSWER_TOOL};
use crate::protocol::{
    ChatNotice, EngineCommand, EngineEvent, NoticeLevel, ReplyDelta, StopReason, ToolOutcome, TranscriptEntry,
    TurnOutcome, UserMessage,
};
use crate::text::{TextSanitizer, sanitize_text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeadlessFormat {
    /// The final answer, once it is complete.
    Answer,
    /// All of the model's text, as it arrives.
    Stream,
    Json,
}

/// Runs one turn for `message` and closes the chat. The exit code is 0 on success, 1 on failure, 4 if no answer matched
/// the schema, and 130 if interrupted.
pub async fn run_once(mut handle: EngineHandle, message: UserMessage, format: HeadlessFormat) -> Result<ExitCode> {
    let outcome = run_turn(&mut handle, message, format).await;
    close_engine(&mut handle).await;
    Ok(ExitCode::from(match outcome? {
        TurnOutcome::Done => 0,
        TurnOutcome::Failed(_) => 1,
        TurnOutcome::NoStructuredAnswer => {
            eprintln!("otto: the model gave no answer that meets the schema. Try a stronger model or a simpler schema");
            4
        }
        TurnOutcome::Stopped => INTERRUPTED_EXIT_CODE,
    }))
}

async fn run_turn(handle: &mut EngineHandle, message: UserMessage, format: HeadlessFormat) -> Result<TurnOutcome> {
    let settings = &handle.services.workspace.settings;
    let mut translator = EventTranslator::new(settings);
    let is_structured = settings.flags.requires_structured_answer();
    let mut printer =
        TextPrinter { is_streaming: format == HeadlessFormat::Stream && !is_structured, ..TextPrinter::default() };
    if !settings.trust.describe_unaccepted_items().is_empty() {
        eprintln!("otto: this project's allow rules, servers and endpoints are off until you pass --trust-project");
    }
    let mut signals = TerminationSignals::register()?;
    handle.commands.send(EngineCommand::Send(message))?;
    loop {
        let event = tokio::select! {
            event = handle.events.recv() => event.ok_or_else(|| anyhow::anyhow!("the engine ended unexpectedly"))?,
            () = signals.recv() => {
                handle.commands.send(EngineCommand::Stop)?;
                continue;
            }
        };
        print_diagnostics(&event);
        match format {
            HeadlessFormat::Json => write_json_lines(&translator.translate_event(&event))?,
            HeadlessFormat::Answer | HeadlessFormat::Stream => printer.handle_event(&event)?,
        }
        if let EngineEvent::TurnFinished { outcome, .. } = event {
            return Ok(outcome);
        }
    }
}

/// Writes notices, retries and progress messages to standard error.
pub(super) fn print_diagnostics(event: &EngineEvent) {
    let print_line = |text: &str| {
        let _ = writeln!(io::stderr(), "otto: {}", sanitize_text(text));
    };
    match event {
        EngineEvent::Notice(notice) => print_line(&notice.text),
        EngineEvent::EntryAppended(entry) => {
            if let TranscriptEntry::Notice(ChatNotice { level: NoticeLevel::Warning | NoticeLevel::Error, text }) =
                &**entry
            {
                print_line(text);
            }
        }
        EngineEvent::Retrying { delay, cause, .. } => {
            print_line(&format!("{cause} (trying again in {} s)", delay.as_secs()))
        }
        EngineEvent::Delta(ReplyDelta::Waiting(description)) if io::stderr().is_terminal() => print_line(description),
        _ => {}
    }
}

#[derive(Default)]
struct TextPrinter {
    is_streaming: bool,
    sanitizer: TextSanitizer,
    /// Whether the streamed text so far lacks a final line feed.
    is_mid_line: bool,
    answer: String,
}

impl TextPrinter {
    fn handle_event(&mut self, event: &EngineEvent) -> io::Result<()> {
        let mut stdout = io::stdout().lock();
        match event {
            EngineEvent::Delta(ReplyDelta::Text(delta_text)) if self.is_streaming => {
                let mut sanitized_text = String::new();
                self.sanitizer.push(delta_text, &mut sanitized_text);
                self.is_mid_line =
                    sanitized_text.chars().next_back().map_or(self.is_mid_line, |last_char| last_char != '\n');
                stdout.write_all(sanitized_text.as_bytes())?;
                return stdout.flush();
            }
            EngineEvent::EntryAppended(entry) => match &**entry {
                TranscriptEntry::Reply(reply) if reply.stop_reason != StopReason::Stopped => {
                    self.answer = reply.get_text()
                }
                TranscriptEntry::ToolResult(result)
                    if result.tool == FINAL_ANSWER_TOOL && result.outcome == ToolOutcome::Done =>
                {
                    self.answer = escape_unsafe_json(result.content.clone());
                }
                _ => {}
            },
            EngineEvent::TurnFinished { outcome: TurnOutcome::Done, .. } if !self.is_streaming => {
                writeln!(stdout, "{}", sanitize_text(self.answer.trim_end()))?;
            }
            EngineEvent::Retrying { .. } => {}
            _ => return Ok(()),
        }
        if std::mem::take(&mut self.is_mid_line) { writeln!(stdout) } else { Ok(()) }
    }
}
