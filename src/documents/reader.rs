//! Reads a document: converts it in a child process, and caches the result so that paging does not convert it again.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use tokio_util::sync::CancellationToken;

use super::scan::ScanReader;
use super::{DocumentKind, check_file};
use crate::process::{ProcessExit, ProgramBuilder};
use crate::protocol::EncodedImage;
use crate::settings::Settings;
use crate::text::truncate_first_line;

const CONVERSION_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_OUTPUT_BYTES: usize = 80 << 20;
/// The newest conversion is kept whatever its size.
const MAX_CACHE_BYTES: usize = 32 << 20;
const MAX_OUTLINE_ENTRIES: usize = 40;

/// Newest last. It is in memory only, so that no plaintext copy of a document outlives the process.
static CACHE: Mutex<Vec<(DocumentCacheKey, Arc<String>)>> = Mutex::new(Vec::new());

/// The document and position to read, and whether the model accepts images.
pub struct DocumentRequest<'a> {
    pub path: &'a Path,
    /// The first requested line, 1-based. OCR starts at this line.
    pub start_line: usize,
    pub accepts_images: bool,
    pub cancel_token: &'a CancellationToken,
}

pub struct ConvertedDocument {
    /// The whole document, to be paged like any text.
    pub markdown: Arc<String>,
    /// Scanned pages that could not be recognised, for the model to look at.
    pub images: Vec<EncodedImage>,
    /// The lines at which sheets or chapters start. It is worth showing when a page is not the whole document.
    pub outline: Option<String>,
}

/// Converts the document in a child process, and caches the result until the file changes.
pub async fn read_document(settings: &Settings, request: DocumentRequest<'_>) -> Result<ConvertedDocument> {
    request.cancel_token.run_until_cancelled(load_document(settings, &request)).await.context("Reading was stopped.")?
}

async fn load_document(settings: &Settings, request: &DocumentRequest<'_>) -> Result<ConvertedDocument> {
    let display_path = settings.paths.display_path(request.path);
    let format = DocumentKind::from_path(request.path).with_context(|| format!("{display_path} is not a document"))?;
    let cache_key = DocumentCacheKey::from_metadata(&check_file(request.path, format.max_file_bytes())?);
    let mut markdown = match get_cached(cache_key) {
        Some(markdown) => markdown,
        None => Arc::new(
            convert_document(settings, request.path, format)
                .await
                .with_context(|| format!("cannot read {display_path}"))?,
        ),
    };
    let scan_reader = ScanReader::new(settings, request);
    if format == DocumentKind::Pdf {
        markdown = scan_reader.apply_ocr(markdown).await;
    }
    insert_cached(cache_key, markdown.clone());
    let (markdown, images) = if format == DocumentKind::Pdf {
        scan_reader.annotate_remaining_scans(markdown).await
    } else {
        (markdown, Vec::new())
    };
    Ok(ConvertedDocument { outline: build_outline(&markdown), markdown, images })
}

/// The file as Markdown, without OCR or the cache.
pub async fn convert_document(settings: &Settings, path: &Path, format: DocumentKind) -> Result<String> {
    Ok(String::from_utf8(run_extract(settings, path, format, &[]).await?)?)
}

/// Runs `otto extract` on `path` with `extra_arguments`, and returns its standard output.
pub(super) async fn run_extract(
    settings: &Settings,
    path: &Path,
    format: DocumentKind,
    extra_arguments: &[&str],
) -> Result<Vec<u8>> {
    let format = format.to_possible_value().context("the format has no name")?;
    let program = ProgramBuilder::current_executable(settings)?
        .args(["extract", "--format", format.get_name()])
        .args(extra_arguments)
        .arg(path);
    let output = program.timeout(CONVERSION_TIMEOUT).output_limit(MAX_OUTPUT_BYTES).run().await?;
    match output.exit {
        ProcessExit::Code(0) => Ok(output.stdout),
        ProcessExit::Code(1 | 2) => bail!("{}", output.stderr.trim().trim_start_matches("otto: ")),
        ProcessExit::TimedOut => {
            bail!("converting it took over {} seconds. Use a smaller copy", CONVERSION_TIMEOUT.as_secs())
        }
        _ => bail!("it is damaged, or too large to convert. Export it again, or use a smaller copy"),
    }
}

/// Changes whenever the file does. No program can set the change time back.
#[derive(Clone, Copy, PartialEq)]
struct DocumentCacheKey {
    file_id: (u64, u64),
    length: u64,
    change_time: (i64, i64),
}

impl DocumentCacheKey {
    fn from_metadata(metadata: &Metadata) -> Self {
        Self {
            file_id: (metadata.dev(), metadata.ino()),
            length: metadata.len(),
            change_time: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

fn get_cached(cache_key: DocumentCacheKey) -> Option<Arc<String>> {
    let cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    cache.iter().find(|(entry_key, _)| *entry_key == cache_key).map(|(_, markdown)| markdown.clone())
}

fn insert_cached(cache_key: DocumentCacheKey, markdown: Arc<String>) {
    let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    cache.retain(|(entry_key, _)| entry_key.file_id != cache_key.file_id);
    cache.push((cache_key, markdown));
    while cache.len() > 1 && cache.iter().map(|(_, markdown)| markdown.len()).sum::<usize>() > MAX_CACHE_BYTES {
        cache.remove(0);
    }
}

/// Lists the top-level headings with their line numbers, sampled evenly down to `MAX_OUTLINE_ENTRIES`.
fn build_outline(markdown: &str) -> Option<String> {
    let find_headings = |prefix: &str| -> Vec<_> {
        (1..)
            .zip(markdown.lines())
            .filter_map(|(line_number, line)| Some((line_number, line.strip_prefix(prefix)?)))
            .collect()
    };
    let headings = ["# ", "## "].into_iter().map(find_headings).find(|headings| headings.len() > 1)?;
    let sample = headings.iter().step_by(headings.len().div_ceil(MAX_OUTLINE_ENTRIES));
    let entries: Vec<_> = sample.map(|(line, title)| format!("{}: {line}", truncate_first_line(title, 60))).collect();
    Some(format!("Offsets of its parts: {}", entries.join("; ")))
}

#[cfg(test)]
mod tests {
    use super::build_outline;

    #[test]
    fn outline_lists_heading_lines() {
        assert_eq!(build_outline("# A\n\ntext\n## sub\n# B\n").unwrap(), "Offsets of its parts: A: 1; B: 5");
        assert_eq!(build_outline("# Title\n## A\n## B\n").unwrap(), "Offsets of its parts: A: 2; B: 3");
        assert_eq!(build_outline("# Only\ntext\n"), None);
    }

    #[test]
    fn outline_of_long_document_is_sampled() {
        let pages: String = (1..=5000).map(|page| format!("# Page {page}\n")).collect();
        assert_eq!(build_outline(&pages).unwrap().matches("Page").count(), 40);
    }
}
