//! `otto send`: passes a file or selection from an editor to the project's open chat.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::editors::{EditorRequest, deliver_request, split_line_range};
use crate::platform::real_path;
use crate::settings::Settings;

#[derive(Debug, clap::Args)]
#[group(required = true, multiple = true)]
pub struct SendArgs {
    /// A file, one line of it (etl.py:15) or a selection (etl.py:15-28)
    #[arg(value_name = "PATH[:FROM-TO]")]
    selection: Option<String>,
    /// Tell Otto which file the editor shows
    #[arg(long, value_name = "PATH")]
    open: Option<PathBuf>,
}

/// Delivers the `--open` path and the selection. A file whose name looks like `PATH:LINES` is sent whole.
pub async fn run(args: SendArgs, settings: Arc<Settings>) -> Result<ExitCode> {
    let paths = &settings.paths;
    if let Some(path) = args.open.map(|path| real_path(&paths.cwd.join(path))) {
        ensure!(path.is_file(), "{} is not a file. Check the path, or save it first", path.display());
        deliver_request(paths, &EditorRequest::Open { path })?;
    }
    if let Some(selection) = args.selection {
        let (name, lines) =
            if paths.cwd.join(&selection).exists() { (selection.as_str(), "") } else { split_line_range(&selection) };
        deliver_request(
            paths,
            &EditorRequest::Attach { path: real_path(&paths.cwd.join(name)), lines: lines.to_owned() },
        )?;
    }
    Ok(ExitCode::SUCCESS)
}
