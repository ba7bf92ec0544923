//! A prepared call and its output. The action is private to this module, so [`run_call`] is the only way to run it.

use std::path::PathBuf;

use anyhow::Result;
use futures_util::future::BoxFuture;

use super::{ToolContext, files};
use crate::policy::{AuthorizedCall, CallEffects};
use crate::process::ExecutionPolicy;
use crate::protocol::{EncodedImage, FileVersion, ToolEffect, ToolOutcome, ToolResultDisplay};

type ToolAction = Box<dyn FnOnce(ToolContext, ExecutionPolicy) -> BoxFuture<'static, Result<ToolOutput>> + Send>;

/// A call's declared effects, and the action that performs them once it is authorized.
pub struct PreparedCall {
    /// What the card shows after the tool's name: a path, a command, a pattern.
    pub title: String,
    /// What an approval card shows.
    pub preview: Option<ToolResultDisplay>,
    effects: Vec<ToolEffect>,
    action: ToolAction,
}

impl PreparedCall {
    /// On cancellation, `action` has a short grace period to return partial output, and is then dropped.
    pub fn new<F>(
        title: String,
        effects: Vec<ToolEffect>,
        action: impl FnOnce(ToolContext, ExecutionPolicy) -> F + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Result<ToolOutput>> + Send + 'static,
    {
        let action: ToolAction = Box::new(|context, execution_policy| Box::pin(action(context, execution_policy)));
        Self { title, preview: None, effects, action }
    }

    /// For an action that blocks its thread.
    pub fn new_blocking(
        title: String,
        effects: Vec<ToolEffect>,
        action: impl FnOnce(ToolContext, ExecutionPolicy) -> Result<ToolOutput> + Send + 'static,
    ) -> Self {
        Self::new(title, effects, |context, execution_policy| async {
            tokio::task::spawn_blocking(|| action(context, execution_policy)).await?
        })
    }

    /// Sets what the approval card shows.
    pub fn with_preview(self, preview: ToolResultDisplay) -> Self {
        Self { preview: Some(preview), ..self }
    }
}

impl CallEffects for PreparedCall {
    fn effects(&self) -> &[ToolEffect] {
        &self.effects
    }
}

/// Runs the action of `authorized_call` under its execution policy, and appends that policy's warnings to the output.
pub async fn run_call(authorized_call: AuthorizedCall<PreparedCall>, context: ToolContext) -> Result<ToolOutput> {
    let (PreparedCall { effects, action, .. }, execution_policy) = authorized_call.into_parts();
    let warnings = execution_policy.warnings.clone();
    // The model knows the effect of a command such as `sed -i` or `mv`, but not that of an opaque program.
    let is_transparent_command =
        !execution_policy.has_unknown_writes && matches!(effects[..], [ToolEffect::Shell { .. }]);
    let changed_paths = if is_transparent_command { &execution_policy.modified_paths[..] } else { &[] };
    let current_files = files::list_current_files(&context, changed_paths).await?;
    let mut output = action(context.clone(), execution_policy).await?;
    output.file_versions.extend(files::load_versions(&context, current_files).await?);
    output.content.extend(warnings.iter().map(|warning| format!("\n\n{warning}")));
    Ok(output)
}

#[derive(Default)]
pub struct ToolOutput {
    /// What the model reads. Tools keep it bounded.
    pub content: String,
    pub images: Vec<EncodedImage>,
    pub outcome: ToolOutcome,
    pub detail: Option<ToolResultDisplay>,
    /// The user's files that the call created or changed, so that Dags among them get checked.
    pub changed_paths: Vec<PathBuf>,
    /// The versions of the files that the model has now read or written.
    pub file_versions: Vec<FileVersion>,
    /// A further call, such as a redirect to another host. It is authorized separately, and its output is appended to
    /// this one.
    pub follow_up: Option<PreparedCall>,
}

impl From<String> for ToolOutput {
    fn from(content: String) -> Self {
        Self { content, ..Self::default() }
    }
}
