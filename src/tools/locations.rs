//! The `locations` tool: the chat's working directories.

use anyhow::Result;
use async_trait::async_trait;
use serde_json::Value;

use super::spec::NoArguments;
use super::{PreparedCall, ReadOnlyContext, Tool, build_spec};
use crate::protocol::ToolSpec;
use crate::vault::describe::list_working_directories;

pub struct LocationsTool;

#[async_trait]
impl Tool for LocationsTool {
    fn name(&self) -> &str {
        "locations"
    }

    fn get_spec(&self) -> ToolSpec {
        build_spec::<NoArguments>(self.name(), "List the working directories.")
    }

    fn is_available_to_workers(&self) -> bool {
        true
    }

    async fn prepare_call(&self, _arguments: Value, _: &ReadOnlyContext) -> Result<PreparedCall> {
        Ok(PreparedCall::new_blocking("working directories".into(), Vec::new(), |context, _| {
            let workspace = &context.workspace;
            let directories = list_working_directories(&workspace.workspace_roots).into_iter();
            let lines: String =
                directories.map(|(directory, role)| format!("{} ({role})\n", directory.display())).collect();
            let project_root = workspace.settings.paths.project.display();
            Ok(format!(
                "{lines}Relative paths start at {project_root}. The user adds or removes directories with /locations."
            )
            .into())
        }))
    }
}
