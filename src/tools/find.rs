//! The `find` tool: files and directories by name.

use std::path::Path;

use anyhow::Result;
use async_trait::async_trait;
use ignore::DirEntry;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::files::{FileSearchScope, NamePattern, SearchResults, format_entry_name};
use super::{PreparedCall, ReadOnlyContext, Tool, ToolContext, build_spec, parse_arguments};
use crate::process::ExecutionPolicy;
use crate::protocol::ToolSpec;

const MAX_PATHS: usize = 300;

pub struct FindTool;

#[derive(Deserialize, JsonSchema)]
struct FindArguments {
    pattern: String,
    path: Option<String>,
}

#[async_trait]
impl Tool for FindTool {
    fn name(&self) -> &str {
        "find"
    }

    fn get_spec(&self) -> ToolSpec {
        let description = "Find files by glob or part of a name, in all working directories by default.";
        build_spec::<FindArguments>(self.name(), description)
    }

    fn is_available_to_workers(&self) -> bool {
        true
    }

    async fn prepare_call(&self, arguments: Value, context: &ReadOnlyContext) -> Result<PreparedCall> {
        let FindArguments { pattern, path } = parse_arguments(arguments)?;
        let name_pattern = NamePattern::new(&pattern)?;
        let scope = FileSearchScope::new(context, &pattern, path.as_deref())?;
        Ok(PreparedCall::new_blocking(scope.title.clone(), scope.get_effects(), move |context, execution_policy| {
            Ok(find_paths(&scope, &name_pattern, &context, &execution_policy)?.into())
        }))
    }
}

fn find_paths(
    scope: &FileSearchScope,
    name_pattern: &NamePattern,
    context: &ToolContext,
    execution_policy: &ExecutionPolicy,
) -> Result<String> {
    let results = SearchResults::new(MAX_PATHS);
    scope.visit_entries(context, execution_policy, || {
        |entry: &DirEntry, relative_path: &Path| {
            if name_pattern.matches_entry(entry, relative_path) {
                let display_path = context.workspace.settings.paths.display_path(entry.path());
                results.add_lines(
                    entry.path(),
                    vec![format_entry_name(display_path, entry.file_type().is_some_and(|kind| kind.is_dir()))],
                );
            }
        }
    })?;
    Ok(results.into_text("paths").unwrap_or_else(|| "No matches. What git ignores is left out; `ls` shows it.".into()))
}
