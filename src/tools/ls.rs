//! The `ls` tool: lists the entries of one directory.

use std::fs::{self, FileType};
use std::path::Path;

use anyhow::{Context as _, Result};
use async_trait::async_trait;
use serde_json::Value;

use super::files::{OptionalPathArgument, TargetPath, format_entry_name};
use super::{PreparedCall, ReadOnlyContext, Tool, build_spec, parse_arguments};
use crate::protocol::{ToolEffect, ToolSpec};
use crate::text::format_size;

const MAX_ENTRIES: usize = 500;

pub struct LsTool;

#[async_trait]
impl Tool for LsTool {
    fn name(&self) -> &str {
        "ls"
    }

    fn get_spec(&self) -> ToolSpec {
        build_spec::<OptionalPathArgument>(self.name(), "List a directory, with sizes.")
    }

    fn is_available_to_workers(&self) -> bool {
        true
    }

    async fn prepare_call(&self, arguments: Value, context: &ReadOnlyContext) -> Result<PreparedCall> {
        let OptionalPathArgument { path } = parse_arguments(arguments)?;
        let directory = TargetPath::new_or_project_root(context, path.as_deref())?;
        let effects = vec![ToolEffect::Search(directory.path.clone())];
        Ok(PreparedCall::new_blocking(directory.display_path.clone(), effects, move |_, _| {
            Ok(list_directory(&directory)?.into())
        }))
    }
}

fn list_directory(directory: &TargetPath) -> Result<String> {
    directory.ensure_directory()?;
    let entries = fs::read_dir(&directory.path).with_context(|| format!("Cannot list {}", directory.display_path))?;
    let mut entries: Vec<_> =
        entries.flatten().filter_map(|entry| Some((entry.file_name(), entry.file_type().ok()?))).collect();
    entries.sort_by_cached_key(|(name, file_type)| (!file_type.is_dir(), name.to_ascii_lowercase()));
    let mut lines: Vec<_> = entries
        .iter()
        .take(MAX_ENTRIES)
        .map(|(name, file_type)| format_entry(&directory.path, Path::new(name), *file_type))
        .collect();
    if entries.len() > MAX_ENTRIES {
        lines.push(format!("[{MAX_ENTRIES} of {} entries. Use `find` for the rest.]", entries.len()));
    }
    Ok(if lines.is_empty() { "(empty)".into() } else { lines.join("\n") })
}

fn format_entry(directory: &Path, name: &Path, file_type: FileType) -> String {
    let (path, name) = (directory.join(name), format_entry_name(name, file_type.is_dir()));
    if file_type.is_symlink() {
        format!("{name} -> {}", path.read_link().unwrap_or_default().display())
    } else if let Some(metadata) = path.metadata().ok().filter(|_| file_type.is_file()) {
        format!("{name} ({})", format_size(metadata.len()))
    } else {
        name
    }
}
