//! Converts files to Markdown. These parsers read untrusted bytes and may panic, hang or exhaust memory, so they run
//! only in the `otto extract` child process.

mod epub;
mod html;
mod office;
mod opendocument;
mod parquet;
mod pdf;
mod pdf_layout;
mod rtf;
mod sheet;
mod table;
mod xml;

use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use office_oxide::DocumentFormat;
use zip::ZipArchive;

pub use pdf::extract_page_image;

use super::DocumentKind;
use crate::text::decode_text;

const MAX_UNPACKED_BYTES: u128 = 2 << 30;
const MAX_MARKDOWN_BYTES: usize = 64 << 20;

/// An error that is already worded for the user. Any other means that the file is damaged.
#[derive(Debug, thiserror::Error)]
enum ExtractError {
    #[error("it is encrypted. Save a copy without the password, and read that")]
    Encrypted,
    #[error("it unpacks to over the limit of {} GB. Use a smaller copy", MAX_UNPACKED_BYTES >> 30)]
    TooLarge,
    #[error("it is compressed with Brotli or LZO, which Otto cannot read. Query it, with DuckDB say")]
    UnsupportedCodec,
}

/// Converts the file at `path`, and truncates the result to `MAX_MARKDOWN_BYTES`.
pub fn to_markdown(path: &Path, format: DocumentKind) -> Result<String> {
    let mut markdown = convert_by_format(path, format).map_err(|error| match error.downcast::<ExtractError>() {
        Ok(extract_error) => extract_error.into(),
        Err(error) => anyhow!("it is damaged, or not {} ({error}). Export it again", format.get_description()),
    })?;
    if markdown.len() > MAX_MARKDOWN_BYTES {
        let last_line_end = memchr::memrchr(b'\n', &markdown.as_bytes()[..MAX_MARKDOWN_BYTES]);
        markdown.truncate(last_line_end.unwrap_or(markdown.floor_char_boundary(MAX_MARKDOWN_BYTES)));
        markdown += &format!("\n\n[The rest is past the limit of {} MB of text.]", MAX_MARKDOWN_BYTES >> 20);
    }
    markdown.truncate(markdown.trim_end().len());
    Ok(markdown + "\n")
}

fn convert_by_format(path: &Path, format: DocumentKind) -> Result<String> {
    let mut magic_bytes = Vec::new();
    File::open(path)?.take(8).read_to_end(&mut magic_bytes)?;
    if magic_bytes.starts_with(b"PK") {
        check_package(path)?;
    }
    match format {
        DocumentKind::Pdf => pdf::convert_pdf(path),
        // Many programs save RTF under Word's extension.
        DocumentKind::Word if magic_bytes.starts_with(rtf::SIGNATURE) => rtf::convert_rtf(&fs::read(path)?),
        DocumentKind::Word => office::convert_office(path, DocumentFormat::Docx),
        DocumentKind::Slides => office::convert_office(path, DocumentFormat::Pptx),
        DocumentKind::Sheet => sheet::convert_workbook(path),
        DocumentKind::OpenDocument => opendocument::convert_opendocument(&mut PackageReader::open(path)?),
        DocumentKind::Rtf => rtf::convert_rtf(&fs::read(path)?),
        DocumentKind::Epub => epub::convert_epub(&mut PackageReader::open(path)?),
        DocumentKind::Parquet => parquet::convert_parquet(path),
        DocumentKind::Html => html::convert_web_page(&decode_text(&fs::read(path)?)),
    }
}

/// Rejects oversized and encrypted archives early, since parsing them is slow or fails with a misleading error.
fn check_package(path: &Path) -> Result<()> {
    let mut package = PackageReader::open(path)?;
    ensure!(package.0.decompressed_size().unwrap_or(0) <= MAX_UNPACKED_BYTES, ExtractError::TooLarge);
    let manifest = package.read_text("META-INF/manifest.xml").unwrap_or_default();
    ensure!(!manifest.contains(":encryption-data"), ExtractError::Encrypted);
    Ok(())
}

/// The zip archive that holds a document's parts.
struct PackageReader(ZipArchive<BufReader<File>>);

impl PackageReader {
    fn open(path: &Path) -> Result<Self> {
        Ok(Self(ZipArchive::new(BufReader::new(File::open(path)?))?))
    }

    fn read_text(&mut self, name: &str) -> Result<String> {
        let mut bytes = Vec::new();
        self.0.by_name(name).with_context(|| format!("it has no readable {name}"))?.read_to_end(&mut bytes)?;
        Ok(decode_text(&bytes).into_owned())
    }

    fn read_xml(&mut self, name: &str) -> Result<xml::XmlElement> {
        xml::parse_xml(&self.read_text(name)?)
    }
}
