//! The `delete` tool: moves a path to the vault's trash, never deleting it permanently.

use anyhow::{Context as _, Result, ensure};
use async_trait::async_trait;
use serde_json::Value;

use super::files::{RequiredPathArgument, TargetPath};
use super::{PreparedCall, ReadOnlyContext, Tool, build_spec, parse_arguments};
use crate::protocol::{ToolEffect, ToolResultDisplay, ToolSpec};
use crate::text::{format_count, format_size};
use crate::vault::{RETENTION_DAYS, measure_paths, resolve_parent};

pub struct DeleteTool;

#[async_trait]
impl Tool for DeleteTool {
    fn name(&self) -> &str {
        "delete"
    }

    fn get_spec(&self) -> ToolSpec {
        build_spec::<RequiredPathArgument>(self.name(), "Move a file or directory to Otto's trash.")
    }

    async fn prepare_call(&self, arguments: Value, context: &ReadOnlyContext) -> Result<PreparedCall> {
        let RequiredPathArgument { path } = parse_arguments(arguments)?;
        ensure!(!path.is_empty(), "`path` must name a file or directory.");
        let paths = context.paths();
        let target = TargetPath::from_resolved(context, resolve_parent(&paths.to_absolute(path)));
        let is_root =
            context.list_all_roots().iter().chain([&paths.home]).any(|directory| directory.starts_with(&target.path));
        ensure!(
            !is_root,
            "{} is or holds a working directory or the home directory. Delete things inside it.",
            target.display_path
        );
        tokio::task::spawn_blocking(|| prepare_deletion(target)).await?
    }
}

fn prepare_deletion(target: TargetPath) -> Result<PreparedCall> {
    let display_path = target.display_path.clone();
    if !target.path.is_symlink() {
        target.read_metadata()?;
    }
    let usage = measure_paths(std::slice::from_ref(&target.path))
        .with_context(|| format!("{display_path} cannot go to the trash"))?;
    let description =
        format!("{display_path} ({}, {})", format_count(usage.file_count, "file"), format_size(usage.bytes));
    let preview = ToolResultDisplay::Text(format!("{description} goes to Otto's trash for {RETENTION_DAYS} days."));
    let effects = vec![ToolEffect::Delete(target.path.clone())];
    let prepared_call = PreparedCall::new_blocking(display_path.clone(), effects, move |context, _| {
        context
            .workspace
            .vault
            .delete_path(&context.origin, &target.path)
            .with_context(|| format!("Cannot delete {display_path}"))?;
        Ok(format!("Moved {description} to the trash. `versions` can restore it for {RETENTION_DAYS} days.").into())
    });
    Ok(prepared_call.with_preview(preview))
}
