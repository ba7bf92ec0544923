//! The effects of a tool call, which the permission engine evaluates.

use std::path::PathBuf;

/// Paths are absolute, with `~`, `..` and links resolved.
#[derive(Clone, Debug, PartialEq)]
pub enum ToolEffect {
    /// Reads the content of one file.
    Read(PathBuf),
    /// Lists or searches under a path, with a tool that itself excludes secrets.
    Search(PathBuf),
    /// Creating or changing a file or directory. `text` is what gets written, for content patterns.
    Write {
        path: PathBuf,
        text: Option<String>,
    },
    /// Deletes a file or a directory tree. A final symlink is not resolved, since the link itself is removed.
    Delete(PathBuf),
    Shell {
        command: String,
        is_unsandboxed: bool,
    },
    Fetch {
        url: String,
    },
    Mcp {
        server: String,
        tool: String,
    },
    /// `command` uses the syntax of `af`, such as `runs clear etl run_1`.
    Airflow {
        instance: String,
        command: String,
        access: AirflowAccess,
    },
    /// Importing Dags: the project's code runs, with the project read-only and no network.
    ImportDags,
    /// Running the project's code in some other way, such as a Dag test.
    RunProject {
        description: String,
    },
    /// Fetching a package from the user's package index.
    Download {
        package: String,
    },
    /// The tool requires approval in every permission mode, for example for a change that the vault cannot undo.
    Confirm {
        reason: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AirflowAccess {
    Read,
    Change,
    Destroy,
}
