//! The `remember` tool: one note for later chats, which the user approves first.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::files::{TargetPath, TextFile, run_blocking};
use super::{PreparedCall, ReadOnlyContext, Tool, build_spec, parse_arguments};
use crate::knowledge::MemoryScope;
use crate::protocol::{FileDiff, ToolEffect, ToolResultDisplay, ToolSpec};
use crate::vault::describe;

const MAX_NOTE_CHARS: usize = 1000;

pub struct RememberTool;

#[derive(Deserialize, JsonSchema)]
struct RememberArguments {
    note: String,
    scope: Option<MemoryScope>,
}

#[async_trait]
impl Tool for RememberTool {
    fn name(&self) -> &str {
        "remember"
    }

    fn get_spec(&self) -> ToolSpec {
        let description = "Propose one lasting note. Scope: team (committed), project (private), user (all projects).";
        build_spec::<RememberArguments>(self.name(), description)
    }

    fn is_independent(&self) -> bool {
        true
    }

    async fn prepare_call(&self, arguments: Value, context: &ReadOnlyContext) -> Result<PreparedCall> {
        let RememberArguments { note, scope } = parse_arguments(arguments)?;
        let note = note.trim().trim_start_matches("- ").split_whitespace().collect::<Vec<_>>().join(" ");
        ensure!((1..=MAX_NOTE_CHARS).contains(&note.chars().count()), "A note has 1 to {MAX_NOTE_CHARS} characters.");
        run_blocking(context, move |context| prepare_note(note, scope.unwrap_or_default(), &context)).await
    }
}

fn prepare_note(note: String, scope: MemoryScope, context: &ReadOnlyContext) -> Result<PreparedCall> {
    let target = TargetPath::from_resolved(context, context.knowledge().resolve_memory_file(scope)?);
    let (_, preview) = append_note(&target, &note)?;
    // A note affects every later chat, so it requires approval regardless of mode and rules.
    let effects = vec![
        ToolEffect::Write { path: target.path.clone(), text: Some(note.clone()) },
        ToolEffect::Confirm { reason: format!("This note will guide later chats of {}.", scope.describe_audience()) },
    ];
    let prepared_call = PreparedCall::new_blocking(note.clone(), effects, move |context, _| {
        let mut applied_diff = None;
        // Read again, since another note may have been approved meanwhile.
        context.workspace.vault.write_file_with(&context.origin, &target.path, || {
            let (bytes, diff) = append_note(&target, &note)?;
            applied_diff = Some(diff);
            Ok(bytes)
        })?;
        Ok(target.build_change_output(&context, format!("Noted in {}.", target.display_path), applied_diff))
    });
    Ok(prepared_call.with_preview(ToolResultDisplay::Diff(preview)))
}

/// Returns the file's content with `note` appended, in its own encoding and line endings, and the diff.
fn append_note(target: &TargetPath, note: &str) -> Result<(Vec<u8>, FileDiff)> {
    let file = target.path.exists().then(|| TextFile::from_target(target)).transpose()?;
    let before = file.as_ref().map_or(&[][..], |file| &file.body);
    let item = format!("- {note}");
    let is_duplicate = before.split(|byte| *byte == b'\n').any(|line| line.trim_ascii() == item.as_bytes());
    ensure!(!is_duplicate, "{} has this note already.", target.display_path);
    let line_ending = if file.as_ref().is_some_and(TextFile::is_crlf) { "\r\n" } else { "\n" };
    let separator = if before.is_empty() || before.ends_with(b"\n") { "" } else { line_ending };
    let after = [before, format!("{separator}{item}{line_ending}").as_bytes()].concat();
    let diff = describe::diff_contents(&target.display_path, before, &after);
    Ok((file.as_ref().map_or_else(|| after.clone(), |file| file.encode_body(&after)), diff))
}
