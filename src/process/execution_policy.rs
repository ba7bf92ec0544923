//! The constraints under which a child process runs. `policy` computes them, and this module enforces the sandbox.

use std::path::PathBuf;

/// The constraints under which an allowed call runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ExecutionPolicy {
    /// `None` runs the command without a sandbox.
    pub sandbox: Option<SandboxPolicy>,
    /// Paths that the command is known to modify, which the vault saves first.
    pub modified_paths: Vec<PathBuf>,
    /// Whether the command may also modify other files, which requires a checkpoint.
    pub has_unknown_writes: bool,
    /// Paths that a rule denies reading. Searches exclude them, like secrets.
    pub denied_paths: Vec<PathBuf>,
    pub git_policy: GitPolicy,
    /// Environment variables to set for a command, in the sandbox or outside it.
    pub variables: Vec<(String, String)>,
    /// Appended to the tool result for the model.
    pub warnings: Vec<String>,
}

/// What git may do with secrets and repositories in a command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GitPolicy {
    /// Git treats secret files as binary, so it prints only their names.
    pub masks_secrets: bool,
    /// `.git` is writable, except for hooks and configuration.
    pub writes_repository: bool,
    /// Git can read secrets that are already in its index. If hidden, they would appear modified and break `git commit
    /// -a`.
    pub can_read_tracked_secrets: bool,
    /// The command may sign a commit or a tag.
    pub may_sign: bool,
}

/// The filesystem and network access of a child process.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SandboxPolicy {
    /// False for a command that the user approved: it has the user's full access, except for `read_only_paths`.
    pub is_confined: bool,
    pub writable_paths: Vec<PathBuf>,
    pub read_only_paths: Vec<PathBuf>,
    /// Read-only directories that may not exist yet. An empty placeholder is mounted there while the command runs.
    pub reserved_paths: Vec<PathBuf>,
    pub hidden_paths: Vec<PathBuf>,
    /// Secrets that the user attached, which are not to be hidden.
    pub disclosed_paths: Vec<PathBuf>,
    /// The hidden paths that a deny rule covers. These get no substitute.
    pub denied_paths: Vec<PathBuf>,
    /// Hidden files, each with a copy without credentials that the program reads instead.
    pub substitutes: Vec<(PathBuf, PathBuf)>,
    /// Paths outside the working directories that the command names. Those under `/tmp` stay visible.
    pub referenced_paths: Vec<PathBuf>,
    /// The `profiles.yml` of the line's dbt command.
    pub dbt_profiles_file: Option<PathBuf>,
    /// Without overlay mounts, whether to mirror uv's cache. It is too large to mirror for every command.
    pub may_run_uv: bool,
    pub allows_network: bool,
    /// Where temporary files and caches go. On Linux it is also a confined program's `/tmp`.
    pub scratch_directory: PathBuf,
}
