//! Redaction of transcript entries. `AgentThread::append_entry` applies it to every entry, so no tool can skip it.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use super::FINAL_ANSWER_TOOL;
use super::approval::DECLINED_PREFIX;
use super::session::lock;
use super::thread::AgentThread;
use crate::protocol::{MessageAttachment, ToolOutcome, ToolResult, ToolResultDisplay, TranscriptEntry};
use crate::secrets::{Redactor, Syntax, find_placeholder};
use crate::tools::Workspace;

const PLACEHOLDER_NOTE: &str = "\n\n[Each [REDACTED:…] stands for a credential; the original is intact. Copy it \
    unchanged in `edit` or `write` on the file that it came from, and Otto restores the value. It works nowhere else.]";

/// An unterminated line of live output is held back until it is this long.
const MAX_PENDING_BYTES: usize = 4096;

impl AgentThread {
    /// Redacts the parts of `entry` that neither the user nor the model wrote.
    pub(super) fn redact_entry(&self, entry: &mut TranscriptEntry) {
        let redactor = &self.session.services.workspace.redactor;
        match entry {
            TranscriptEntry::ToolResult(result) => redact_result(redactor, result),
            // The output of `!!` is for the user alone.
            TranscriptEntry::Shell(shell_run) if shell_run.is_private => {}
            TranscriptEntry::Shell(shell_run) => redact_with_note(redactor, &mut shell_run.output),
            TranscriptEntry::Worker(report) => redact_with_note(redactor, &mut report.content),
            TranscriptEntry::Context(note) => redact_with_note(redactor, note),
            TranscriptEntry::Notice(notice) => redact_in_place(redactor, &mut notice.text),
            TranscriptEntry::User { message, .. } => {
                redactor.mark_disclosed(&message.text, Syntax::Unknown);
                for attachment in &mut message.attachments {
                    match attachment {
                        MessageAttachment::Text { text, .. } => redact_with_note(redactor, text),
                        MessageAttachment::Lines { path, text, .. } => {
                            redactor.mark_disclosed(text, Syntax::from_file_name(&path.to_string_lossy()));
                        }
                        MessageAttachment::File(_)
                        | MessageAttachment::OpenFile(_)
                        | MessageAttachment::Image { .. } => {}
                    }
                }
            }
            TranscriptEntry::Reply(_) | TranscriptEntry::Compaction { .. } => {}
        }
    }
}

fn redact_result(redactor: &Redactor, result: &mut ToolResult) {
    // These results repeat what the user or the model wrote, and a structured answer must remain JSON.
    let is_authored = matches!(result.display, Some(ToolResultDisplay::Question { .. }))
        || result.tool == FINAL_ANSWER_TOOL && result.outcome == ToolOutcome::Done
        || result.outcome == ToolOutcome::Declined && result.content.starts_with(DECLINED_PREFIX);
    if result.is_disclosed || is_authored {
        redactor.mark_disclosed(&result.content, Syntax::Configuration);
    } else {
        redact_with_note(redactor, &mut result.content);
    }
    redact_in_place(redactor, &mut result.title);
    match &mut result.display {
        Some(ToolResultDisplay::Diff(diff)) => redact_in_place(redactor, &mut diff.hunks),
        Some(ToolResultDisplay::Command(text) | ToolResultDisplay::Text(text)) => redact_in_place(redactor, text),
        Some(ToolResultDisplay::Question { .. } | ToolResultDisplay::Worker(_)) | None => {}
    }
}

fn redact_in_place(redactor: &Redactor, text: &mut String) {
    if let Cow::Owned(redacted_text) = redactor.redact(text) {
        *text = redacted_text;
    }
}

/// Also explains the placeholders, including those that a tool put there before truncating its output.
pub(super) fn redact_with_note(redactor: &Redactor, text: &mut String) {
    redact_in_place(redactor, text);
    if find_placeholder(text).is_some() && !text.ends_with(PLACEHOLDER_NOTE) {
        text.push_str(PLACEHOLDER_NOTE);
    }
}

/// Redacts a command's live output for a program that may log it. Chunks can split a credential, so it yields whole
/// lines, and keeps the previous lines as context for a private key.
pub(super) struct LiveOutputRedactor {
    workspace: Arc<Workspace>,
    /// The recent output, and how many of its bytes have been yielded.
    buffer: Mutex<(String, usize)>,
}

impl LiveOutputRedactor {
    pub(super) fn new(workspace: Arc<Workspace>) -> Self {
        Self { workspace, buffer: Mutex::default() }
    }

    /// Buffers `chunk`, and returns the redacted lines that it completes.
    pub(super) fn redact_chunk(&self, chunk: &str) -> String {
        let (text, yielded_end) = &mut *lock(&self.buffer);
        text.push_str(chunk);
        let line_end = text.rfind(['\n', '\r']).map_or(0, |index| index + 1).max(*yielded_end);
        let end = if text.len() - line_end > MAX_PENDING_BYTES { text.len() } else { line_end };
        let redacted_text = self.workspace.redactor.redact_excerpt(text.as_bytes(), *yielded_end..end, Syntax::Unknown);
        let discarded_bytes = text.floor_char_boundary(end.saturating_sub(MAX_PENDING_BYTES));
        text.drain(..discarded_bytes);
        *yielded_end = end - discarded_bytes;
        String::from_utf8_lossy(&redacted_text).into_owned()
    }
}
