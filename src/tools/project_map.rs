//! The `project_map` tool: renders a directory tree, expanded up to a line limit.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsStr;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use async_trait::async_trait;
use ignore::{DirEntry, WalkState};
use serde_json::Value;

use super::files::{OptionalPathArgument, TargetPath, format_entry_name, is_path_withheld};
use super::{PreparedCall, ReadOnlyContext, Tool, ToolContext, build_spec, parse_arguments};
use crate::process::ExecutionPolicy;
use crate::protocol::{ToolEffect, ToolSpec};
use crate::text::format_count;
use crate::walk;

const MAX_LINES: usize = 300;
/// How many of a directory's entries are shown when the whole tree does not fit.
const MAX_ENTRIES_PER_DIRECTORY: usize = 40;
const MAX_WALKED_ENTRIES: usize = 200_000;

pub struct ProjectMapTool;

#[async_trait]
impl Tool for ProjectMapTool {
    fn name(&self) -> &str {
        "project_map"
    }

    fn get_spec(&self) -> ToolSpec {
        build_spec::<OptionalPathArgument>(self.name(), "Show the project or a directory as a tree.")
    }

    fn is_available_to_workers(&self) -> bool {
        true
    }

    async fn prepare_call(&self, arguments: Value, context: &ReadOnlyContext) -> Result<PreparedCall> {
        let OptionalPathArgument { path } = parse_arguments(arguments)?;
        let root = TargetPath::new_or_project_root(context, path.as_deref())?;
        let effects = vec![ToolEffect::Search(root.path.clone())];
        Ok(PreparedCall::new_blocking(root.display_path.clone(), effects, move |context, execution_policy| {
            Ok(render_tree(&root, &context, &execution_policy)?.into())
        }))
    }
}

#[derive(Default)]
struct DirectoryNode {
    /// By whether they are files, and then by name.
    children: BTreeMap<(bool, Box<OsStr>), DirectoryNode>,
    file_count: usize,
    /// How many children are listed.
    visible_count: usize,
}

impl DirectoryNode {
    fn insert_path(&mut self, path: &Path, is_file: bool) {
        let mut node = self;
        let mut names = path.iter().peekable();
        while let Some(name) = names.next() {
            node.file_count += usize::from(is_file);
            node = node.children.entry((is_file && names.peek().is_none(), name.into())).or_default();
        }
    }

    /// Expands directories breadth-first within `MAX_LINES`, showing at most `max_entries` of each.
    fn expand_directories(&mut self, max_entries: usize) {
        let (mut queue, mut remaining_lines) = (VecDeque::from([self]), MAX_LINES);
        while let Some(node) = queue.pop_front() {
            let entry_count = node.children.len().min(max_entries);
            if entry_count <= remaining_lines {
                remaining_lines -= entry_count;
                node.visible_count = entry_count;
                queue.extend(node.children.values_mut().take(entry_count));
            }
        }
    }

    fn render_lines(&self, indent: &str, lines: &mut Vec<String>) {
        for ((is_file, name), child) in self.children.iter().take(self.visible_count) {
            let is_collapsed = child.visible_count == 0 && !child.children.is_empty();
            let count_suffix =
                if is_collapsed { format!(" ({})", format_count(child.file_count, "file")) } else { String::new() };
            lines.push(format!("{indent}{}{count_suffix}", format_entry_name(&**name, !is_file)));
            child.render_lines(&format!("{indent}  "), lines);
        }
        if (1..self.children.len()).contains(&self.visible_count) {
            lines.push(format!("{indent}… {} more", self.children.len() - self.visible_count));
        }
    }
}

fn render_tree(root: &TargetPath, context: &ToolContext, execution_policy: &ExecutionPolicy) -> Result<String> {
    root.ensure_directory()?;
    let walk_state = Mutex::new((DirectoryNode::default(), 0));
    walk::visit_entries(&root.path, || {
        |entry: &DirEntry| {
            if is_path_withheld(execution_policy, entry.path()) {
                return WalkState::Skip;
            }
            let (tree, entry_count) = &mut *walk_state.lock().unwrap_or_else(PoisonError::into_inner);
            let path = entry.path().strip_prefix(&root.path).unwrap_or(entry.path());
            tree.insert_path(path, !entry.file_type().is_some_and(|kind| kind.is_dir()));
            *entry_count += 1;
            if *entry_count >= MAX_WALKED_ENTRIES || context.cancel.is_cancelled() {
                WalkState::Quit
            } else {
                WalkState::Continue
            }
        }
    });
    let (mut tree, entry_count) = walk_state.into_inner().unwrap_or_else(PoisonError::into_inner);
    tree.expand_directories(if entry_count <= MAX_LINES { MAX_LINES } else { MAX_ENTRIES_PER_DIRECTORY });
    let count_prefix = if entry_count >= MAX_WALKED_ENTRIES { "over " } else { "" };
    let mut lines = vec![format!(
        "{} ({count_prefix}{})",
        format_entry_name(&root.display_path, true),
        format_count(tree.file_count, "file")
    )];
    tree.render_lines("  ", &mut lines);
    if entry_count > MAX_LINES {
        lines.push("[There is too much to show it all. Map a subdirectory for more.]".into());
    }
    Ok(lines.join("\n"))
}
