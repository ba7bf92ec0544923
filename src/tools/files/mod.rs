//! Types and helpers shared by the file tools.

mod observed;
mod page;
mod replace;
mod search;
mod text;

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

pub use observed::{ObservedFiles, WriteConflict, list_current_files, load_versions};
pub use page::{PageRequest, TextPage};
pub use replace::{TextReplacement, apply_replacements};
pub use search::{FileSearchScope, NamePattern, SearchResults, is_path_withheld};
pub use text::TextFile;

use super::{ReadOnlyContext, ToolContext, ToolOutput};
use crate::protocol::{FileDiff, ToolEffect, ToolResultDisplay};
use crate::secrets::{Syntax, find_secret_link};
use crate::vault::{describe, resolve_parent};

#[derive(Deserialize, JsonSchema)]
pub struct RequiredPathArgument {
    pub path: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct OptionalPathArgument {
    pub path: Option<String>,
}

/// The path that a call names.
#[derive(Clone)]
pub struct TargetPath {
    pub path: PathBuf,
    pub display_path: String,
    /// The link with a secret's name through which the call reached `path`.
    secret_link: Option<PathBuf>,
}

impl TargetPath {
    /// Resolves a tool's `path` argument, following symlinks.
    pub fn new(context: &ReadOnlyContext, path: &str) -> Result<Self> {
        ensure!(!path.is_empty() && !path.contains('\0'), "`path` must name a file or directory.");
        let paths = context.paths();
        let resolved_path = paths.resolve_path(path);
        let private_path = context.find_private_tmp_path(&resolved_path);
        let target = Self::from_resolved(context, private_path.unwrap_or(resolved_path));
        let secret_link = find_secret_link(&paths.to_absolute(path)).filter(|_| !target.is_secret(context));
        Ok(Self { secret_link: secret_link.map(|link| resolve_parent(&link)), ..target })
    }

    /// Like `new`, but a missing or empty `path` means the project root.
    pub fn new_or_project_root(context: &ReadOnlyContext, path: Option<&str>) -> Result<Self> {
        Self::new(context, path.filter(|path| !path.is_empty()).unwrap_or("."))
    }

    /// Uses `path` as given, without resolving it.
    pub fn from_resolved(context: &ReadOnlyContext, path: PathBuf) -> Self {
        Self { display_path: context.paths().display_path(&path), path, secret_link: None }
    }

    /// Whether the file is a secret, by its own name or by that of a link to it.
    pub fn is_secret(&self, context: &ReadOnlyContext) -> bool {
        self.secret_link.is_some() || context.is_secret(&self.path)
    }

    /// The syntax for redaction, inferred from the file name.
    pub fn get_syntax(&self) -> Syntax {
        Syntax::from_file_name(&self.display_path)
    }

    /// The effects of reading the file. A link with a secret's name is evaluated too.
    pub fn get_read_effects(&self) -> Vec<ToolEffect> {
        [&self.path].into_iter().chain(&self.secret_link).cloned().map(ToolEffect::Read).collect()
    }

    /// The effects of writing `text` to the file.
    pub fn get_write_effects(&self, text: &str) -> Vec<ToolEffect> {
        let paths = [&self.path].into_iter().chain(&self.secret_link);
        paths.map(|path| ToolEffect::Write { path: path.clone(), text: Some(text.to_owned()) }).collect()
    }

    /// The diff for the transcript. Whole versions are redacted, since a hunk may lack the context to find a credential.
    pub fn create_redacted_diff(&self, context: &ToolContext, before: &[u8], after: &[u8]) -> FileDiff {
        let [before, after] =
            [before, after].map(|body| context.workspace.redactor.redact_file(body, self.get_syntax()));
        describe::diff_contents(&self.display_path, &before.text, &after.text)
    }

    /// Stats the path. The error message is written for the model.
    pub fn read_metadata(&self) -> Result<Metadata> {
        fs::metadata(&self.path).map_err(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => {
                anyhow!("{} does not exist. Look for it with `find`.", self.display_path)
            }
            _ => anyhow!("Cannot read {}: {error}", self.display_path),
        })
    }

    /// Fails unless the path is a directory.
    pub fn ensure_directory(&self) -> Result<()> {
        ensure!(self.read_metadata()?.is_dir(), "{} is not a directory. Use `read` for a file.", self.display_path);
        Ok(())
    }

    /// Opens a regular file. Anything else is an error, since a FIFO or a device could block forever.
    pub fn open_file(&self) -> Result<File> {
        let metadata = self.read_metadata()?;
        ensure!(!metadata.is_dir(), "{} is a directory. List it with `ls`.", self.display_path);
        ensure!(metadata.is_file(), "{} is a FIFO, socket or device, not an ordinary file.", self.display_path);
        let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW).open(&self.path);
        file.map_err(|error| anyhow!("Cannot read {}: {error}", self.display_path))
    }

    /// The result of a call that changed this file.
    pub fn build_change_output(
        &self,
        context: &ToolContext,
        content: String,
        mut diff: Option<FileDiff>,
    ) -> ToolOutput {
        // The transcript is stored and exported, so for a secret file it records only the line counts.
        if self.is_secret(&context.to_read_only())
            && let Some(diff) = &mut diff
        {
            diff.hunks.clear();
        }
        ToolOutput {
            content,
            detail: diff.map(ToolResultDisplay::Diff),
            changed_paths: vec![self.path.clone()],
            ..ToolOutput::default()
        }
    }
}

/// Runs `task` on the blocking thread pool, with a clone of `context`.
pub async fn run_blocking<C: Clone + Send + 'static, T: Send + 'static>(
    context: &C,
    task: impl FnOnce(C) -> Result<T> + Send + 'static,
) -> Result<T> {
    let context = context.clone();
    tokio::task::spawn_blocking(|| task(context)).await?
}

/// Formats `name`, with a trailing `/` for a directory.
pub fn format_entry_name(name: impl AsRef<Path>, is_directory: bool) -> String {
    format!("{}{}", name.as_ref().display(), if is_directory { "/" } else { "" })
}
