//! PDF: each page's text, and a marker for each page that needs OCR.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use image::{DynamicImage, GrayImage, ImageFormat, RgbImage};
use pdf_extract::content::{Content, Operation};
use pdf_extract::{Document, Error, Object, ObjectId, Stream};
use rayon::prelude::*;

use super::ExtractError;
use super::pdf_layout::PageLayout;
use crate::documents::{image::encode_image, scan};

/// A scan may carry a stamp or a page number as text, but no more than this.
const MAX_SCAN_TEXT_BYTES: usize = 80;
/// A page with no text and a larger content stream is assumed to draw its letters as outlines.
const MIN_OUTLINE_TEXT_BYTES: usize = 2000;

/// Returns the pages as Markdown, each under a `# Page N` heading.
pub fn convert_pdf(path: &Path) -> Result<String> {
    let mut document = load_document(path)?;
    let pages: Vec<_> = document.get_pages().into_iter().collect();
    ensure!(!pages.is_empty(), "it has no pages");
    document.objects.par_iter_mut().filter_map(|(_, object)| object.as_stream_mut().ok()).for_each(simplify_stream);
    Ok(pages.into_par_iter().map(|(page_number, id)| convert_page(&document, page_number, id)).collect())
}

fn load_document(path: &Path) -> Result<Document> {
    match Document::load(path) {
        // Loading has already tried the empty password.
        Ok(document) if document.is_encrypted() => bail!(ExtractError::Encrypted),
        Err(Error::Decryption(_) | Error::InvalidPassword) => bail!(ExtractError::Encrypted),
        other => Ok(other?),
    }
}

fn convert_page(document: &Document, page_number: u32, id: ObjectId) -> String {
    let mut page = PageLayout::default();
    // The library panics on fonts and colours that it does not know. OCR can still read such a page.
    let extraction_result =
        catch_unwind(AssertUnwindSafe(|| pdf_extract::output_doc_page(document, &mut page, page_number)));
    let text = page.into_markdown();
    let needs_ocr = !matches!(extraction_result, Ok(Ok(())))
        || text.len() < MAX_SCAN_TEXT_BYTES && {
            let page_content = document.get_page_content(id).unwrap_or_default();
            let has_picture = page_content.split(u8::is_ascii_whitespace).any(|token| matches!(token, b"Do" | b"BI"));
            has_picture || text.is_empty() && page_content.len() > MIN_OUTLINE_TEXT_BYTES
        };
    let scan_marker = if needs_ocr { scan::format_marker(page_number) + "\n\n" } else { String::new() };
    format!("# Page {page_number}\n\n{text}{scan_marker}")
}

/// Works around `pdf_extract`, which interprets images as content streams, decompresses and parses each font again for
/// every page, and skips text shown with the `'` and `"` operators.
fn simplify_stream(stream: &mut Stream) {
    let subtype = stream.dict.get(b"Subtype").and_then(Object::as_name).ok();
    let is_content_stream = subtype.is_none_or(|subtype| subtype == b"Form");
    if subtype == Some(b"Image") {
        return stream.set_plain_content(Vec::new());
    }
    if stream.dict.has(b"Filter") && stream.decompress().is_err() {
        return;
    }
    if stream.dict.has(b"Length1") {
        keep_only_encoding(stream);
    } else if is_content_stream && has_quote_operator(&stream.content) {
        replace_quote_operators(stream);
    }
}

/// Text extraction needs only the encoding of a Type 1 font program.
fn keep_only_encoding(font: &mut Stream) {
    let find_offset = |text: &str| memchr::memmem::find(&font.content, text.as_bytes());
    if let Some(encoding) =
        find_offset("/Encoding").zip(find_offset("eexec")).and_then(|(start, end)| font.content.get(start..end))
    {
        font.set_plain_content(encoding.to_vec());
    }
}

fn replace_quote_operators(stream: &mut Stream) {
    let Ok(content) = Content::decode(&stream.content) else { return };
    let operations: Vec<_> = content.operations.into_iter().flat_map(expand_quote_operator).collect();
    if let Ok(bytes) = (Content { operations }).encode() {
        stream.set_plain_content(bytes);
    }
}

fn has_quote_operator(content: &[u8]) -> bool {
    let follows_string = |offset: usize| matches!(content[..offset].trim_ascii_end().last(), Some(b')' | b'>'));
    memchr::memmem::find(content, b"BT").is_some() && memchr::memchr2_iter(b'\'', b'"', content).any(follows_string)
}

fn expand_quote_operator(mut operation: Operation) -> Vec<Operation> {
    if !matches!(operation.operator.as_str(), "'" | "\"") {
        return vec![operation];
    }
    let text = operation.operands.pop().map(|text| Operation::new("Tj", vec![text]));
    let spacing =
        ["Tw", "Tc"].into_iter().zip(operation.operands).map(|(name, operand)| Operation::new(name, vec![operand]));
    spacing.chain([Operation::new("T*", Vec::new())]).chain(text).collect()
}

/// Returns the largest image on the page as a JPEG or PNG file. It is the fallback when `pdftoppm` is not installed.
pub fn extract_page_image(path: &Path, page_number: u32) -> Result<Vec<u8>> {
    let document = load_document(path)?;
    let id = *document.get_pages().get(&page_number).context("there is no such page")?;
    let stream = find_page_images(&document, id)?.into_iter().max_by_key(|stream| stream.content.len());
    let stream = stream.context("the page has no picture")?;
    let mut filters = stream.filters().unwrap_or_default();
    if filters.pop() == Some(b"DCTDecode") {
        let mut jpeg_stream = stream.clone();
        jpeg_stream.dict.set("Filter", filters.iter().map(|name| Object::Name(name.to_vec())).collect::<Vec<_>>());
        return Ok(if filters.is_empty() { jpeg_stream.content } else { jpeg_stream.decompressed_content()? });
    }
    let get_integer = |key: &[u8]| -> Result<u32> { Ok(stream.dict.get_deref(key, &document)?.as_i64()?.try_into()?) };
    let pixels = decode_raw_pixels(get_integer(b"Width")?, get_integer(b"Height")?, stream.get_plain_content()?);
    encode_image(&pixels.context("the picture is in an unknown form")?, ImageFormat::Png)
}

/// Pages may share one XObject dictionary, so only the content stream identifies the images that a page draws.
fn find_page_images(document: &Document, page_id: ObjectId) -> Result<Vec<&Stream>> {
    let (page_resources, inherited_ids) = document.get_page_resources(page_id)?;
    let resources =
        page_resources.into_iter().chain(inherited_ids.into_iter().filter_map(|id| document.get_dictionary(id).ok()));
    let xobject_dictionaries: Vec<_> = resources
        .filter_map(|resource_dictionary| document.get_dict_in_dict(resource_dictionary, b"XObject").ok())
        .collect();
    let resolve_image = |operation: &Operation| {
        let name = operation.operands.first().filter(|_| operation.operator == "Do")?.as_name().ok()?;
        xobject_dictionaries.iter().find_map(|dictionary| dictionary.get_deref(name, document).ok()?.as_stream().ok())
    };
    Ok(Content::decode(&document.get_page_content(page_id)?)?.operations.iter().filter_map(resolve_image).collect())
}

/// Infers RGB, grayscale or 1-bit pixels from the length of `data`.
fn decode_raw_pixels(width: u32, height: u32, data: Vec<u8>) -> Option<DynamicImage> {
    let row_bytes = data.len().checked_div(height as usize)?;
    if row_bytes == width as usize * 3 {
        RgbImage::from_raw(width, height, data).map(Into::into)
    } else if row_bytes == width as usize {
        GrayImage::from_raw(width, height, data).map(Into::into)
    } else {
        let get_bit = |x: u32, y: u32| data[y as usize * row_bytes + x as usize / 8] >> (7 - x % 8) & 1;
        let is_bilevel = row_bytes == width.div_ceil(8) as usize;
        is_bilevel.then(|| GrayImage::from_fn(width, height, |x, y| [get_bit(x, y) * 255].into()).into())
    }
}
