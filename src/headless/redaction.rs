//! Redaction of a stored transcript for export, including what the user disclosed and what predates redaction.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use crate::protocol::{MessageAttachment, ReplyBlock, ToolOutcome, ToolResultDisplay, TranscriptEntry, WorkerId};
use crate::secrets::{Redactor, Syntax, has_secret_name};
use crate::store::ChatStore;

/// The entries of `thread`, with every text that an export shows redacted.
pub(super) fn load_redacted_entries(
    store: &ChatStore,
    chat_id: &str,
    thread_id: WorkerId,
    redactor: &Redactor,
) -> Result<Vec<Arc<TranscriptEntry>>> {
    let mut entries = store.load_entries(chat_id, thread_id)?;
    // The second pass redacts a value that is quoted before the entry that identifies it as a credential.
    for _ in 0..2 {
        for entry in &mut entries {
            redact_entry(Arc::make_mut(entry), redactor);
        }
    }
    Ok(entries)
}

/// A title may be a truncated message, whose last word is then part of a credential that no rule can recognize.
pub(super) fn redact_title(title: &str, redactor: &Redactor) -> String {
    match title.strip_suffix('…').and_then(|title| title.rsplit_once(' ')) {
        Some((complete_words, _)) => format!("{}…", redactor.redact(complete_words)),
        None => redactor.redact(title).into_owned(),
    }
}

fn redact_entry(entry: &mut TranscriptEntry, redactor: &Redactor) {
    let redact = |text: &mut String| *text = redactor.redact(text).into_owned();
    let redact_file = |path: &Path, text: &mut String| {
        *text = if has_secret_name(path) {
            redactor.redact_all_values(text)
        } else {
            let syntax = Syntax::from_file_name(&path.to_string_lossy());
            String::from_utf8_lossy(&redactor.redact_file(text.as_bytes(), syntax).text).into_owned()
        };
    };
    match entry {
        TranscriptEntry::User { message, .. } => {
            redact(&mut message.text);
            for attachment in &mut message.attachments {
                match attachment {
                    MessageAttachment::Lines { path, text, .. } => redact_file(path, text),
                    MessageAttachment::Text { text, .. } => redact(text),
                    MessageAttachment::File(_) | MessageAttachment::OpenFile(_) | MessageAttachment::Image { .. } => {}
                }
            }
        }
        TranscriptEntry::Reply(reply) => {
            for block in &mut reply.blocks {
                if let ReplyBlock::Text { text, .. } | ReplyBlock::Reasoning { text, .. } = block {
                    redact(text);
                }
            }
        }
        TranscriptEntry::ToolResult(result) => {
            let (path, is_read) =
                (Path::new(&result.title), result.tool == "read" && result.outcome == ToolOutcome::Done);
            // An ordinary file in the project is disclosed only by being attached, and its code stays readable.
            let is_project_file = is_read && path.is_relative() && !path.starts_with("~");
            if result.is_disclosed && !is_project_file {
                result.content = redactor.redact_all_values(&result.content);
            } else if is_read {
                redact_file(path, &mut result.content);
            } else {
                redact(&mut result.content);
            }
            redact(&mut result.title);
            match &mut result.display {
                Some(ToolResultDisplay::Diff(diff)) => redact(&mut diff.hunks),
                Some(ToolResultDisplay::Command(text) | ToolResultDisplay::Text(text)) => redact(text),
                Some(ToolResultDisplay::Question { question, .. }) => {
                    for text in question.options.iter_mut().chain([&mut question.question]) {
                        redact(text);
                    }
                }
                Some(ToolResultDisplay::Worker(_)) | None => {}
            }
        }
        TranscriptEntry::Shell(shell_run) => {
            redact(&mut shell_run.command);
            redact(&mut shell_run.output);
        }
        TranscriptEntry::Worker(report) => redact(&mut report.task),
        TranscriptEntry::Compaction { summary, .. } => redact(summary),
        TranscriptEntry::Notice(notice) => redact(&mut notice.text),
        TranscriptEntry::Context(_) => {}
    }
}
