//! Markdown to Word, Excel and PowerPoint files.

mod blocks;
mod docx;
mod package;
mod picture;
mod pptx;
mod slides;
mod xlsx;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

pub use package::is_written_by_otto;

use super::format::get_lowercase_extension;
use super::is_document;
use crate::settings::Paths;
use blocks::MarkdownBlock;

/// Parsed Markdown, and the serializer for its target Office format.
pub struct OfficeDraft {
    blocks: Vec<MarkdownBlock>,
    serialize: fn(&[MarkdownBlock]) -> Result<Vec<u8>>,
}

impl OfficeDraft {
    /// None if `path` names an ordinary file; an error if it names a document that Otto cannot write. Reads nothing.
    pub fn new(paths: &Paths, path: &Path, markdown: &str) -> Result<Option<Self>> {
        let serialize = match get_lowercase_extension(path).as_deref() {
            Some("docx") => docx::write_docx,
            Some("xlsx") => xlsx::write_xlsx,
            Some("pptx") => pptx::write_pptx,
            Some(other_extension) if is_document(path) => {
                bail!(
                    "Otto cannot write .{other_extension} files. Write Markdown to a .docx, .xlsx or .pptx file instead."
                )
            }
            _ => return Ok(None),
        };
        let blocks = blocks::parse_markdown(markdown, &|url| picture::resolve_image_path(paths, path, url))?;
        Ok(Some(Self { blocks, serialize }))
    }

    /// The resolved paths of the images that `render` will read.
    pub fn list_image_paths(&self) -> Vec<PathBuf> {
        let image_paths = self.blocks.iter().filter_map(|block| match block {
            MarkdownBlock::Picture { path, .. } => Some(path.clone()),
            _ => None,
        });
        image_paths.collect()
    }

    /// Returns the file's bytes. Blocks while it reads images.
    pub fn render(&self) -> Result<Vec<u8>> {
        package::append_checksum((self.serialize)(&self.blocks)?)
    }
}
