//! The `mkdir` tool: creates a directory and its parents through the vault, so that undo covers them.

use anyhow::Result;
use async_trait::async_trait;
use serde_json::Value;

use super::files::{RequiredPathArgument, TargetPath};
use super::{PreparedCall, ReadOnlyContext, Tool, build_spec, parse_arguments};
use crate::protocol::{ToolEffect, ToolSpec};

pub struct MkdirTool;

#[async_trait]
impl Tool for MkdirTool {
    fn name(&self) -> &str {
        "mkdir"
    }

    fn get_spec(&self) -> ToolSpec {
        build_spec::<RequiredPathArgument>(self.name(), "Create a directory and its parents.")
    }

    async fn prepare_call(&self, arguments: Value, context: &ReadOnlyContext) -> Result<PreparedCall> {
        let RequiredPathArgument { path } = parse_arguments(arguments)?;
        let directory = TargetPath::new(context, &path)?;
        let effects = vec![ToolEffect::Write { path: directory.path.clone(), text: None }];
        Ok(PreparedCall::new_blocking(directory.display_path.clone(), effects, move |context, _| {
            if directory.path.is_dir() {
                return Ok(format!("{} already exists.", directory.display_path).into());
            }
            context.workspace.vault.create_directory(&context.origin, &directory.path)?;
            Ok(format!("Created {}/.", directory.display_path).into())
        }))
    }
}
