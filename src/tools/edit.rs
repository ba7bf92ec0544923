//! The `edit` tool: exact replacements in a text file.

use std::borrow::Cow;

use anyhow::{Context as _, Result, anyhow, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::files::{TargetPath, TextFile, TextReplacement, apply_replacements, run_blocking};
use super::{PreparedCall, ReadOnlyContext, Tool, ToolContext, ToolOutput, build_spec, parse_arguments};
use crate::documents::is_document;
use crate::protocol::{FileDiff, ToolResultDisplay, ToolSpec};
use crate::vault::describe;

pub struct EditTool;

#[derive(Deserialize, JsonSchema)]
struct EditArguments {
    path: String,
    #[serde(default)]
    #[schemars(!default)]
    edits: Vec<TextReplacement>,
    /// Models often give a single edit without the list.
    #[serde(flatten)]
    #[schemars(skip)]
    single: Option<TextReplacement>,
}

#[async_trait]
impl Tool for EditTool {
    fn name(&self) -> &str {
        "edit"
    }

    fn get_spec(&self) -> ToolSpec {
        let description = "Replace text in a file. Each oldText must match the original exactly and only once; \
            edits must not overlap. All apply or none.";
        build_spec::<EditArguments>(self.name(), description)
    }

    fn accepts_placeholders(&self) -> bool {
        true
    }

    async fn prepare_call(&self, arguments: Value, context: &ReadOnlyContext) -> Result<PreparedCall> {
        let EditArguments { path, mut edits, single: single_edit } = parse_arguments(arguments)?;
        edits.extend(single_edit);
        ensure!(!edits.is_empty(), "`edits` needs at least one {{oldText, newText}}.");
        let target = TargetPath::new(context, &path)?;
        ensure!(
            !is_document(&target.path),
            "{} is a document. Read it, then `write` it whole as Markdown.",
            target.display_path
        );
        run_blocking(context, |context| Ok(prepare_edit(target, edits, &context))).await
    }
}

fn prepare_edit(target: TargetPath, edits: Vec<TextReplacement>, context: &ReadOnlyContext) -> PreparedCall {
    let (title, mut effects) = (target.display_path.clone(), target.get_read_effects());
    // A failed match quotes the file, so the error is authorized as a read. For a secret file, the permission decision
    // must not reveal even that the match failed.
    let preview = match apply_edits(&target, &edits, context) {
        Err(error) if !target.is_secret(context) => {
            return PreparedCall::new_blocking(title, effects, |_, _| Err(error));
        }
        result => result.ok().map(|(file, body)| {
            ToolResultDisplay::Diff(describe::diff_contents(&target.display_path, &file.body, &body))
        }),
    };
    let text = edits.iter().map(|edit| edit.new_text.as_str()).collect::<Vec<_>>().join("\n");
    effects.extend(target.get_write_effects(&text));
    let mut prepared_call =
        PreparedCall::new_blocking(title, effects, move |context, _| write_edits(&target, &edits, &context));
    prepared_call.preview = preview;
    prepared_call
}

/// Matches `edits` again, to preserve changes that the user saved while the approval was pending.
fn write_edits(target: &TargetPath, edits: &[TextReplacement], context: &ToolContext) -> Result<ToolOutput> {
    let workspace = &context.workspace;
    let (mut diff, mut content, mut is_current) = (FileDiff::default(), Vec::new(), false);
    workspace.vault.write_file_with(&context.origin, &target.path, || {
        let version = workspace.observed_files.load_version(target)?;
        is_current = version.is_some_and(|version| workspace.observed_files.find_conflict(&version).is_none());
        let (file, body) = apply_edits(target, edits, &context.to_read_only())?;
        diff = target.create_redacted_diff(context, &file.body, &body);
        content = file.encode_body(&body);
        Ok(&content)
    })?;
    for edit in edits {
        workspace.redactor.mark_disclosed(&edit.new_text, target.get_syntax());
    }
    // An edit does not show the model an external change, so an existing conflict remains.
    let version = is_current.then(|| workspace.observed_files.get_written_version(target, &content)).flatten();
    let report = format!("Edited {} (+{} -{}).", target.display_path, diff.added, diff.removed);
    Ok(ToolOutput { file_versions: Vec::from_iter(version), ..target.build_change_output(context, report, Some(diff)) })
}

/// The file and its edited body. Edits are matched against redacted text, so that neither a match nor a hint depends
/// on a credential that the model does not have.
fn apply_edits(
    target: &TargetPath,
    edits: &[TextReplacement],
    context: &ReadOnlyContext,
) -> Result<(TextFile, Vec<u8>)> {
    let (file, redactor) = (TextFile::from_target(target)?, context.redactor());
    let redaction = redactor.redact_file(&file.body, target.get_syntax());
    let edited_text = apply_replacements(&redaction.text, edits).or_else(|error| {
        let disclosed_text = match target.is_secret(context) || context.is_attached(&target.path) {
            true => Cow::Borrowed(&file.body[..]),
            false => redactor.redact_undisclosed(&file.body, target.get_syntax()).text,
        };
        if disclosed_text == redaction.text {
            Err(error)
        } else {
            apply_replacements(&disclosed_text, edits).map_err(|_| error)
        }
    });
    // A hint quotes the file, and any value in a secret file may be a credential.
    let edited_text = edited_text.map_err(|error| match target.is_secret(context) {
        true if let Some((cause, _)) = format!("{error:#}").split_once(" The nearest text") => anyhow!("{cause}"),
        _ => error,
    });
    let body = edited_text.and_then(|text| Ok(redaction.restore(&text)?));
    let body = body.with_context(|| format!("{} was not changed", target.display_path))?;
    Ok((file, body))
}
