//! EPUB: the chapters, in reading order.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use percent_encoding::percent_decode_str;
use regex::Regex;
use reqwest::Url;

use super::{ExtractError, PackageReader, html};

/// Returns the chapters as Markdown. Fails if a chapter is encrypted.
pub fn convert_epub(package: &mut PackageReader) -> Result<String> {
    let container = package.read_xml("META-INF/container.xml")?;
    let manifest_path =
        container.find_first("rootfile").and_then(|root| root.get_attribute("full-path")).context("no index")?;
    let manifest = package.read_xml(manifest_path)?;
    let base_url = Url::parse("file:///")?.join(manifest_path)?;
    let items = manifest.find_all("item").into_iter();
    let hrefs: HashMap<_, _> =
        items.filter_map(|item| item.get_attribute("id").zip(item.get_attribute("href"))).collect();
    // Fonts are often obfuscated in a book whose text is not encrypted.
    let encryption_xml = package.read_text("META-INF/encryption.xml").unwrap_or_default();
    // An HTML parser does not treat `<title/>` as closed, and would consume the rest of the chapter.
    let self_closing_tag = Regex::new(r"<(title|script|style|a|iframe)(\s[^<>]*)?/>")?;
    let mut chapters = Vec::new();
    for reference in manifest.find_all("itemref") {
        let href = reference.get_attribute("idref").and_then(|id| hrefs.get(id)).context("a chapter is missing")?;
        let url = base_url.join(href)?;
        let name = url.path().trim_start_matches('/');
        ensure!(!encryption_xml.contains(name), ExtractError::Encrypted);
        let chapter = package.read_text(&percent_decode_str(name).decode_utf8_lossy())?;
        chapters.push(html::convert_html(&self_closing_tag.replace_all(&chapter, ""), &[])?);
    }
    chapters.retain(|chapter| !chapter.trim().is_empty());
    Ok(chapters.join("\n\n"))
}
