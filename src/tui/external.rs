//! Edits a message in `$VISUAL` or `$EDITOR`.

use std::fs;

use anyhow::{Context, Result, ensure};

use crate::process::{ProgramBuilder, find_trusted_executable};
use crate::settings::{Settings, file};
use crate::text::decode_text;

/// Returns `text` after editing. Blocks while the editor uses the terminal.
pub fn edit_text(settings: &Settings, text: &str) -> Result<String> {
    let env = &settings.env;
    let find_default_editor =
        || ["nano", "vi"].into_iter().find(|name| find_trusted_executable(settings, name).is_ok());
    let editor = env
        .get("VISUAL")
        .or(env.get("EDITOR"))
        .or_else(find_default_editor)
        .context("There is no editor. Set $EDITOR")?;
    file::create_private_directory(&settings.paths.cache)?;
    let temp_file = tempfile::Builder::new().prefix("message-").suffix(".md").tempfile_in(&settings.paths.cache)?;
    fs::write(&temp_file, text).context("cannot write the message to a file")?;
    // Through a shell, as git does, since the variable may hold arguments.
    let shell = ProgramBuilder::trusted(settings, "/bin/sh")?.cwd(&settings.paths.project);
    let program = shell.args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(temp_file.path());
    let exit_status = program.run_in_terminal()?;
    ensure!(exit_status.is_success(), "`{editor}` ended with {exit_status}, so the message is as it was");
    let edited_bytes = fs::read(&temp_file).context("cannot read the edited message")?;
    Ok(decode_text(&edited_bytes).trim_end().to_owned())
}
