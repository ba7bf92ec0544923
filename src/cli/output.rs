//! Standard output for subcommands. A closed pipe is returned as an error, where `println!` would panic.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

use crate::text::sanitize_text;

/// Prints `text` and a newline, with terminal control sequences removed.
pub fn print_line(text: impl AsRef<str>) -> Result<()> {
    Ok(writeln!(io::stdout().lock(), "{}", sanitize_text(text.as_ref()))?)
}

/// Prints `value` as indented JSON.
pub fn print_json(value: &impl Serialize) -> Result<()> {
    Ok(writeln!(io::stdout().lock(), "{}", serde_json::to_string_pretty(value)?)?)
}
