//! Writes the zip package of an Office file, with a checksum that identifies files that Otto wrote.

use std::borrow::Cow;
use std::io::{Cursor, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::picture::EmbeddedPicture;

const XML_DECLARATION: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\" standalone=\"yes\"?>\n";
const SCHEMA_BASE_URL: &str = "http://schemas.openxmlformats.org";
const CHECKSUM_PREFIX: &str = "otto:1:";
const CHECKSUM_COMMENT_BYTES: usize = CHECKSUM_PREFIX.len() + 2 * blake3::OUT_LEN;

pub struct PackageWriter {
    zip: ZipWriter<Cursor<Vec<u8>>>,
    content_types: String,
    picture_count: usize,
}

/// The relationships from one part to other parts and to URLs.
#[derive(Default)]
pub struct PartRelationships(Vec<String>);

impl PartRelationships {
    /// Returns the id by which the part refers to `target`.
    pub fn add_target(&mut self, kind: &str, target: &str) -> String {
        let id = format!("rId{}", self.0.len() + 1);
        let mode = if kind == "hyperlink" { r#" TargetMode="External""# } else { "" };
        let kind = format!("{SCHEMA_BASE_URL}/officeDocument/2006/relationships/{kind}");
        self.0.push(format!(r#"<Relationship Id="{id}" Type="{kind}" Target="{}"{mode}/>"#, escape_xml(target)));
        id
    }

    /// Builds the relationships from `(kind, target)` pairs, with ids in that order.
    pub fn from_targets<const N: usize>(targets: [(&str, &str); N]) -> Self {
        let mut relationships = Self::default();
        for (kind, target) in targets {
            relationships.add_target(kind, target);
        }
        relationships
    }
}

impl PackageWriter {
    /// Starts a package whose root relationship points to `main_part`.
    pub fn new(main_part: &str) -> Result<Self> {
        let mut package =
            Self { zip: ZipWriter::new(Cursor::default()), content_types: String::new(), picture_count: 0 };
        package
            .write_relationships("_rels/.rels", &PartRelationships::from_targets([("officeDocument", main_part)]))?;
        Ok(package)
    }

    /// `kind` is the end of the part's content type, such as `wordprocessingml.styles`.
    pub fn add_part(&mut self, name: &str, kind: &str, xml: &str, relationships: &PartRelationships) -> Result<()> {
        let kind = format!("application/vnd.openxmlformats-officedocument.{kind}+xml");
        self.content_types += &format!(r#"<Override PartName="/{name}" ContentType="{kind}"/>"#);
        self.write_xml(name, xml)?;
        let (directory, file_name) = name.rsplit_once('/').context("a part needs a directory")?;
        if relationships.0.is_empty() {
            Ok(())
        } else {
            self.write_relationships(&format!("{directory}/_rels/{file_name}.rels"), relationships)
        }
    }

    /// Adds `picture`, and returns its path relative to `directory`.
    pub fn add_picture(&mut self, directory: &str, picture: &EmbeddedPicture) -> Result<String> {
        self.picture_count += 1;
        let name = format!("media/image{}.{}", self.picture_count, picture.extension);
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        self.zip.start_file(format!("{directory}/{name}"), options)?;
        self.zip.write_all(&picture.bytes)?;
        Ok(name)
    }

    /// Writes `[Content_Types].xml` and returns the archive's bytes.
    pub fn finish(mut self) -> Result<Vec<u8>> {
        let content_types = format!(include_str!("templates/content-types.xml"), overrides = self.content_types);
        self.write_xml("[Content_Types].xml", &content_types)?;
        Ok(self.zip.finish()?.into_inner())
    }

    fn write_relationships(&mut self, name: &str, relationships: &PartRelationships) -> Result<()> {
        let entries_xml = relationships.0.concat();
        self.write_xml(
            name,
            &format!(
                r#"<Relationships xmlns="{SCHEMA_BASE_URL}/package/2006/relationships">{entries_xml}</Relationships>"#
            ),
        )
    }

    fn write_xml(&mut self, name: &str, xml: &str) -> Result<()> {
        self.zip.start_file(name, SimpleFileOptions::default().compression_level(Some(3)))?;
        self.zip.write_all(XML_DECLARATION.as_bytes())?;
        Ok(self.zip.write_all(xml.as_bytes())?)
    }
}

/// Escapes `text` for an element or attribute, and removes the characters that XML forbids.
pub fn escape_xml(text: &str) -> Cow<'_, str> {
    let is_illegal = |c: char| c < ' ' && !matches!(c, '\t' | '\n') || matches!(c, '\u{fffe}' | '\u{ffff}');
    quick_xml::escape::escape(if text.contains(is_illegal) {
        Cow::Owned(text.replace(is_illegal, ""))
    } else {
        text.into()
    })
}

/// Appends a zip comment with the checksum of all preceding bytes. A program that saves the file drops the comment or
/// changes the bytes, whereas it would preserve a marker in the document's properties.
pub fn append_checksum(mut archive: Vec<u8>) -> Result<Vec<u8>> {
    let comment_length = archive.last_chunk_mut().context("the archive is empty")?;
    *comment_length = (CHECKSUM_COMMENT_BYTES as u16).to_le_bytes();
    let comment = format!("{CHECKSUM_PREFIX}{}", blake3::hash(&archive));
    archive.extend(comment.bytes());
    Ok(archive)
}

/// Whether Otto wrote this Office file and nobody has saved it since.
pub fn is_written_by_otto(path: &Path) -> bool {
    let verify_checksum = || {
        let length =
            path.metadata().ok().filter(|file| file.is_file())?.len().checked_sub(CHECKSUM_COMMENT_BYTES as u64)?;
        let (file, mut comment) = (std::fs::File::open(path).ok()?, [0; CHECKSUM_COMMENT_BYTES]);
        file.read_exact_at(&mut comment, length).ok()?;
        let expected_hash = blake3::Hash::from_hex(comment.strip_prefix(CHECKSUM_PREFIX.as_bytes())?).ok()?;
        Some(blake3::Hasher::new().update_reader(std::io::Read::take(file, length)).ok()?.finalize() == expected_hash)
    };
    verify_checksum().unwrap_or(false)
}
