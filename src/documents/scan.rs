//! OCR of scanned PDF pages. The converter leaves a marker for each, and a few are recognized per read, since OCR takes
//! seconds per page.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use futures_util::future::join_all;

use super::reader::{DocumentRequest, run_extract};
use super::{DocumentKind, image};
use crate::process::{ProgramBuilder, find_trusted_executable};
use crate::protocol::EncodedImage;
use crate::settings::Settings;
use crate::text::truncate_first_line;

const MARKER_AFFIXES: (&str, &str) = ("[Page ", " is a scan or a picture, not yet read.]");
const MAX_PAGES_PER_READ: usize = 5;
/// About as much as one `read` shows.
const WINDOW_BYTES: usize = 50_000;
const INSTALL_HINT: &str =
    "Install them with `apt install tesseract-ocr poppler-utils` or `brew install tesseract poppler`";

/// Returns the marker that stands for the scanned page `page` in converted Markdown.
pub(super) fn format_marker(page: u32) -> String {
    format!("{}{page}{}", MARKER_AFFIXES.0, MARKER_AFFIXES.1)
}

/// Returns the paths of the OCR programs, or an error that says what to install.
pub fn check_ocr_programs(settings: &Settings) -> Result<String> {
    match ["tesseract", "pdftoppm"].map(|name| find_trusted_executable(settings, name).ok()) {
        [Some(tesseract), Some(pdftoppm)] => Ok(format!("{} and {}", tesseract.display(), pdftoppm.display())),
        _ => bail!("Reading scans needs tesseract and pdftoppm, outside the working directories. {INSTALL_HINT}"),
    }
}

struct ScanMarker {
    page: u32,
    line: usize,
    byte_range: Range<usize>,
}

pub(super) struct ScanReader<'a> {
    settings: &'a Settings,
    request: &'a DocumentRequest<'a>,
}

impl<'a> ScanReader<'a> {
    pub fn new(settings: &'a Settings, request: &'a DocumentRequest<'a>) -> Self {
        Self { settings, request }
    }

    /// Replaces the next `MAX_PAGES_PER_READ` markers with their OCR text. The result can be cached.
    pub async fn apply_ocr(&self, markdown: Arc<String>) -> Arc<String> {
        let markers = self.find_markers_in_window(&markdown);
        if markers.is_empty() || check_ocr_programs(self.settings).is_err() {
            return markdown;
        }
        let languages = self.detect_languages().await;
        let texts = join_all(
            markers.iter().take(MAX_PAGES_PER_READ).map(|marker| self.recognize_page(marker.page, &languages)),
        )
        .await;
        let texts = texts.into_iter().map(|text| text.unwrap_or_else(|error| format!("[OCR failed: {error}]")));
        Arc::new(replace_markers(&markdown, markers.iter().zip(texts)))
    }

    /// Replaces each remaining marker in the window with a hint or an attached image. The result must not be cached.
    pub async fn annotate_remaining_scans(&self, markdown: Arc<String>) -> (Arc<String>, Vec<EncodedImage>) {
        let mut images = Vec::new();
        let mut notes = Vec::new();
        let markers = self.find_markers_in_window(&markdown);
        if markers.is_empty() {
            return (markdown, images);
        }
        let ocr_error = check_ocr_programs(self.settings).err();
        for (index, ScanMarker { page, line, .. }) in markers.iter().enumerate() {
            let deferred_note = format!("[Page {page} is a scan, not yet read: read with offset={line}.]");
            notes.push(match &ocr_error {
                None => deferred_note,
                Some(_) if images.len() == MAX_PAGES_PER_READ => deferred_note,
                Some(error) => match self.load_page_image(*page, index).await {
                    Ok(image) => {
                        images.push(image);
                        format!("[Page {page} is a scan, shown as image {}.]", images.len())
                    }
                    Err(_) if index == 0 => format!("[Page {page} is a scan. {error}.]"),
                    Err(_) => format!("[Page {page} is a scan.]"),
                },
            });
        }
        (Arc::new(replace_markers(&markdown, markers.iter().zip(notes))), images)
    }

    fn find_markers_in_window(&self, markdown: &str) -> Vec<ScanMarker> {
        let mut markers = Vec::new();
        let (mut line_offset, mut window_bytes) = (0, 0);
        for (line, text) in (1..).zip(markdown.split('\n')) {
            if line >= self.request.start_line {
                let page = text
                    .strip_prefix(MARKER_AFFIXES.0)
                    .and_then(|rest| rest.strip_suffix(MARKER_AFFIXES.1)?.parse().ok());
                markers.extend(page.map(|page| ScanMarker {
                    page,
                    line,
                    byte_range: line_offset..line_offset + text.len(),
                }));
                window_bytes += text.len() + 1;
            }
            if window_bytes > WINDOW_BYTES {
                break;
            }
            line_offset += text.len() + 1;
        }
        markers
    }

    /// Returns the installed Tesseract languages, or `eng` if there are more than 4, since trying all would be slow.
    async fn detect_languages(&self) -> String {
        let listing = async {
            self.capture_stdout(ProgramBuilder::trusted(self.settings, "tesseract")?.arg("--list-langs")).await
        }
        .await;
        let listing = String::from_utf8(listing.unwrap_or_default()).unwrap_or_default();
        let names: Vec<_> = listing.lines().skip(1).filter(|name| !["osd", "snum"].contains(name)).collect();
        if (1..=4).contains(&names.len()) { names.join("+") } else { "eng".to_owned() }
    }

    async fn recognize_page(&self, page: u32, languages: &str) -> Result<String> {
        let page_image = self.render_page(page, &["-gray", "-scale-to", "2600"]).await?;
        // Its threads slow it down when several pages run at once. Mode 1 turns a sideways page upright.
        let tesseract =
            ProgramBuilder::trusted(self.settings, "tesseract")?.env("OMP_THREAD_LIMIT", "1").input(page_image);
        let text = self
            .capture_stdout(tesseract.args(["stdin", "stdout", "--dpi", "240", "--psm", "1", "-l", languages]))
            .await?;
        Ok(match String::from_utf8_lossy(&text).trim() {
            "" => "[OCR found no text.]".to_owned(),
            text => format!("[Read by OCR]\n{text}"),
        })
    }

    /// `index` counts the scans before this one, so that a file of unusable pictures is not opened for every page.
    async fn load_page_image(&self, page: u32, index: usize) -> Result<EncodedImage> {
        ensure!(self.request.accepts_images && index < 2 * MAX_PAGES_PER_READ, "no image can be shown");
        let bytes = match find_trusted_executable(self.settings, "pdftoppm").ok() {
            Some(_) => self.render_page(page, &["-jpeg", "-scale-to", "1800"]).await?,
            None => {
                run_extract(self.settings, self.request.path, DocumentKind::Pdf, &["--image", &page.to_string()])
                    .await?
            }
        };
        tokio::task::spawn_blocking(move || image::from_bytes(&bytes)).await?
    }

    async fn render_page(&self, page: u32, options: &[&str]) -> Result<Vec<u8>> {
        let page = page.to_string();
        let pdftoppm =
            ProgramBuilder::trusted(self.settings, "pdftoppm")?.args(["-f", &page, "-l", &page]).args(options);
        self.capture_stdout(pdftoppm.arg(self.request.path)).await
    }

    async fn capture_stdout(&self, program: ProgramBuilder) -> Result<Vec<u8>> {
        let process_output = program.run().await?;
        ensure!(
            process_output.exit.is_success(),
            "{}: {}",
            process_output.exit,
            truncate_first_line(&process_output.stderr, 200)
        );
        Ok(process_output.stdout)
    }
}

/// `replacements` must be sorted by offset.
fn replace_markers<'a>(markdown: &str, replacements: impl Iterator<Item = (&'a ScanMarker, String)>) -> String {
    let mut output = String::with_capacity(markdown.len());
    let mut copied_bytes = 0;
    for (marker, text) in replacements {
        output += &markdown[copied_bytes..marker.byte_range.start];
        output += &text;
        copied_bytes = marker.byte_range.end;
    }
    output + &markdown[copied_bytes..]
}
