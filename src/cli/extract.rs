//! `otto extract`: converts one document in a separate process, which isolates parser crashes and memory exhaustion.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::documents::{DocumentKind, extract};
use crate::platform::limit_own_memory;
use crate::settings::Settings;

const MAX_MEMORY_BYTES: u64 = 3 << 30;

#[derive(Debug, clap::Args)]
pub struct ExtractArgs {
    file: PathBuf,
    /// The file's format, if its name does not tell
    #[arg(long)]
    format: Option<DocumentKind>,
    /// Print the picture on this page of a PDF, in place of the text
    #[arg(long, value_name = "PAGE")]
    image: Option<u32>,
}

/// Limits memory to `MAX_MEMORY_BYTES`, then writes the Markdown or the page image to standard output.
pub async fn run(args: ExtractArgs, _settings: Arc<Settings>) -> Result<ExitCode> {
    limit_own_memory(MAX_MEMORY_BYTES);
    // A parser's panic is an expected way for a damaged file to fail.
    std::panic::set_hook(Box::new(|_| {}));
    let format =
        args.format.or_else(|| DocumentKind::from_path(&args.file)).context("the format is unknown. Give --format")?;
    let bytes = match args.image {
        Some(page) => extract::extract_page_image(&args.file, page)?,
        None => extract::to_markdown(&args.file, format)?.into_bytes(),
    };
    std::io::stdout().lock().write_all(&bytes)?;
    Ok(ExitCode::SUCCESS)
}
