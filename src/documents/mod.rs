//! Documents to Markdown, and Markdown to Office files.
//!
//! [`read_document`] runs the parsers of `extract` in a child process and caches the result for paging; `scan` adds OCR
//! as pages are reached. An [`OfficeDraft`] converts in the other direction.

mod compose;
pub mod extract;
mod format;
pub mod image;
mod reader;
mod scan;
mod summary;
mod value;

use std::fs::Metadata;
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub use compose::{OfficeDraft, is_written_by_otto};
pub use format::DocumentKind;
pub use reader::{ConvertedDocument, DocumentRequest, convert_document, read_document};
pub use scan::check_ocr_programs;
pub use summary::summarize_tables;

/// Returns whether `read_document` supports the extension of `path`.
pub fn is_document(path: &Path) -> bool {
    DocumentKind::from_path(path).is_some()
}

/// Opening a FIFO or a device could block for ever, so this comes first.
fn check_file(path: &Path, max_bytes: u64) -> Result<Metadata> {
    let display_path = path.display();
    let metadata = path.metadata().with_context(|| format!("cannot read {display_path}"))?;
    ensure!(metadata.is_file(), "{display_path} is not an ordinary file, so it cannot be read");
    ensure!(metadata.len() > 0, "{display_path} is empty");
    ensure!(
        metadata.len() <= max_bytes,
        "{display_path} is over the limit of {} MB. Use a smaller copy",
        max_bytes >> 20
    );
    Ok(metadata)
}
