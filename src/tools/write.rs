//! The `write` tool: a whole file, or an Office file from Markdown.

use std::slice;

use anyhow::{Context as _, Result, bail, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::files::{TargetPath, TextFile, WriteConflict, run_blocking};
use super::{PreparedCall, ReadOnlyContext, Tool, ToolContext, ToolOutput, build_spec, parse_arguments};
use crate::documents::{self, OfficeDraft};
use crate::protocol::{FileVersion, ToolEffect, ToolResultDisplay, ToolSpec};
use crate::secrets::find_placeholder;
use crate::text::{clip_line, format_count, format_size};
use crate::vault::{self, describe};

/// The most lines of a diff in the refusal to overwrite a changed file.
const MAX_CONFLICT_LINES: usize = 60;

pub struct WriteTool;

#[derive(Deserialize, JsonSchema)]
struct WriteArguments {
    path: String,
    content: String,
}

#[async_trait]
impl Tool for WriteTool {
    fn name(&self) -> &str {
        "write"
    }

    fn get_spec(&self) -> ToolSpec {
        let description = "Create or replace a file, with its directories. Prefer `edit` for part of a file. \
            .docx, .xlsx and .pptx take Markdown: a sheet per table (a formula as `=A1+B1`, in backticks), \
            a slide per # heading.";
        build_spec::<WriteArguments>(self.name(), description)
    }

    fn accepts_placeholders(&self) -> bool {
        true
    }

    async fn prepare_call(&self, arguments: Value, context: &ReadOnlyContext) -> Result<PreparedCall> {
        let WriteArguments { path, content } = parse_arguments(arguments)?;
        ensure!(!path.ends_with('/'), "{path} names a directory. Give a file's path, or use `mkdir`.");
        let target = TargetPath::new(context, &path)?;
        run_blocking(context, |context| prepare_write(target, content, &context)).await
    }
}

fn prepare_write(target: TargetPath, content: String, context: &ReadOnlyContext) -> Result<PreparedCall> {
    if target.path.is_file() {
        vault::measure_paths(slice::from_ref(&target.path))
            .with_context(|| format!("{} was not changed", target.display_path))?;
    }
    let version = context.observed_files().load_version(&target)?;
    if let Some(version) = &version
        && let Some(conflict) = context.observed_files().find_conflict(version)
    {
        return prepare_refusal(target, version.clone(), conflict, context);
    }
    match OfficeDraft::new(context.paths(), &target.path, &content)? {
        Some(draft) => prepare_document(target, version, content, draft),
        None => prepare_text(target, version, &content, context),
    }
}

/// The refusal quotes the file, so it is authorized as a read.
fn prepare_refusal(
    target: TargetPath,
    version: FileVersion,
    conflict: WriteConflict,
    context: &ReadOnlyContext,
) -> Result<PreparedCall> {
    let message = format!(
        "{} has changed since you last read or wrote it, so nothing was written. Read it again and keep that \
         change, or use `edit`.",
        target.display_path
    );
    if target.is_secret(context) {
        context.observed_files().mark_conflict_reported(&version);
        bail!(message);
    }
    Ok(PreparedCall::new_blocking(target.display_path.clone(), target.get_read_effects(), move |context, _| {
        context.workspace.observed_files.mark_conflict_reported(&version);
        bail!("{message}{}", describe_conflict(&target, &conflict, &context).unwrap_or_default())
    }))
}

fn describe_conflict(target: &TargetPath, conflict: &WriteConflict, context: &ToolContext) -> Option<String> {
    let before = TextFile::from_bytes(target, conflict.observed_content.as_ref()?.to_vec()).ok()?;
    let diff = target.create_redacted_diff(context, &before.body, &TextFile::from_target(target).ok()?.body);
    let lines: Vec<_> = diff.hunks.lines().take(MAX_CONFLICT_LINES).map(|line| clip_line(line, 0)).collect();
    let truncation_note = if diff.hunks.lines().count() > lines.len() { "\n[The diff is truncated.]" } else { "" };
    let summary = format!(" The change (+{} -{}):\n{}{truncation_note}", diff.added, diff.removed, lines.join("\n"));
    (!lines.is_empty()).then_some(summary)
}

/// Returns the written version. `expected_version` is the one that the approval card was made from.
fn write_unless_changed(
    target: &TargetPath,
    expected_version: Option<&FileVersion>,
    bytes: &[u8],
    context: &ToolContext,
) -> Result<Vec<FileVersion>> {
    let (observed_files, display_path) = (&context.workspace.observed_files, &target.display_path);
    context.workspace.vault.write_file_with(&context.origin, &target.path, || {
        let is_unchanged = observed_files.load_version(target)?.as_ref() == expected_version;
        ensure!(is_unchanged, "Someone changed {display_path} meanwhile, so nothing was written. Read it again.");
        Ok(bytes)
    })?;
    Ok(Vec::from_iter(observed_files.get_written_version(target, bytes)))
}

fn prepare_text(
    target: TargetPath,
    version: Option<FileVersion>,
    content: &str,
    context: &ReadOnlyContext,
) -> Result<PreparedCall> {
    let effects = target.get_write_effects(content);
    let old_file = version.as_ref().and_then(|_| TextFile::from_target(&target).ok());
    ensure!(
        !content.contains(char::REPLACEMENT_CHARACTER)
            || old_file.as_ref().is_none_or(|old_file| str::from_utf8(&old_file.body).is_ok()),
        "{} has bytes that are not UTF-8 (shown as \u{fffd}), which a rewrite would lose. Use `edit` around them.",
        target.display_path
    );
    // `read` shows no carriage returns, so a rewrite would silently drop them. A script with a shebang cannot run with
    // them.
    let keeps_crlf =
        old_file.as_ref().is_some_and(TextFile::is_crlf) && !content.contains('\r') && !content.starts_with("#!");
    let body = if keeps_crlf { content.replace('\n', "\r\n") } else { content.to_owned() };
    let old_body = old_file.as_ref().map_or(&[][..], |old_file| &old_file.body);
    let restored_body = match find_placeholder(&body) {
        Some(_) => context.redactor().redact_file(old_body, target.get_syntax()).restore(body.as_bytes()),
        None => Ok(body.clone().into_bytes()),
    };
    let restored_body = restored_body.with_context(|| format!("{} was not written", target.display_path))?;
    let preview = match (&old_file, &version) {
        (None, Some(_)) => ToolResultDisplay::Text(format!("Replaces a binary or very large file with:\n{body}")),
        _ => ToolResultDisplay::Diff(describe::diff_contents(&target.display_path, old_body, &restored_body)),
    };
    let verb = if version.is_some() { "Replaced" } else { "Created" };
    let line_ending_note = if keeps_crlf { ", still with CRLF endings" } else { "" };
    let report =
        format!("{verb} {} ({}{line_ending_note}).", target.display_path, format_count(body.lines().count(), "line"));
    let prepared_call = PreparedCall::new_blocking(target.display_path.clone(), effects, move |context, _| {
        let bytes =
            old_file.as_ref().map_or_else(|| restored_body.clone(), |old_file| old_file.encode_body(&restored_body));
        let file_versions = write_unless_changed(&target, version.as_ref(), &bytes, &context)?;
        context.workspace.redactor.mark_disclosed(&body, target.get_syntax());
        let diff = target.create_redacted_diff(
            &context,
            old_file.as_ref().map_or(&[], |old_file| &old_file.body),
            &restored_body,
        );
        Ok(ToolOutput { file_versions, ..target.build_change_output(&context, report, Some(diff)) })
    });
    Ok(prepared_call.with_preview(preview))
}

fn prepare_document(
    target: TargetPath,
    version: Option<FileVersion>,
    markdown: String,
    draft: OfficeDraft,
) -> Result<PreparedCall> {
    if let Some(placeholder) = find_placeholder(&markdown) {
        bail!(
            "{} was not written: {placeholder} stands for a credential, which cannot be restored in a document. \
             Write a new document without it, or ask the user to make the change.",
            target.display_path
        );
    }
    let mut effects = target.get_write_effects(&markdown);
    effects.extend(draft.list_image_paths().into_iter().map(ToolEffect::Read));
    if version.is_some() && !documents::is_written_by_otto(&target.path) {
        let reason = format!("Otto did not write {}, and replacing it loses its formatting", target.display_path);
        effects.push(ToolEffect::Confirm { reason });
    }
    let prepared_call = PreparedCall::new_blocking(target.display_path.clone(), effects, move |context, _| {
        let bytes = draft.render()?;
        let file_versions = write_unless_changed(&target, version.as_ref(), &bytes, &context)?;
        let report = format!("Wrote {} ({}).", target.display_path, format_size(bytes.len() as u64));
        Ok(ToolOutput { file_versions, ..target.build_change_output(&context, report, None) })
    });
    Ok(prepared_call.with_preview(ToolResultDisplay::Text(markdown)))
}
