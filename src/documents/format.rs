//! The formats that can be converted, and how their files are named.

use std::path::Path;

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum DocumentKind {
    Pdf,
    Word,
    Slides,
    Sheet,
    OpenDocument,
    Rtf,
    Epub,
    Parquet,
    /// For pages from the web. An HTML file on disk is source code, and is read as it is.
    Html,
}

const EXTENSIONS: [(DocumentKind, &[&str]); 8] = [
    (DocumentKind::Pdf, &["pdf"]),
    (DocumentKind::Word, &["docx", "docm", "dotx", "doc"]),
    (DocumentKind::Slides, &["pptx", "pptm", "ppsx", "potx", "ppt"]),
    (DocumentKind::Sheet, &["xlsx", "xlsm", "xltx", "xlsb", "xls", "ods"]),
    (DocumentKind::OpenDocument, &["odt", "odp"]),
    (DocumentKind::Rtf, &["rtf"]),
    (DocumentKind::Epub, &["epub"]),
    (DocumentKind::Parquet, &["parquet", "pq"]),
];

impl DocumentKind {
    /// Detects the format from the extension of `path`, in any letter case.
    pub fn from_path(path: &Path) -> Option<Self> {
        let extension = get_lowercase_extension(path)?;
        EXTENSIONS.iter().find(|(_, extensions)| extensions.contains(&extension.as_str())).map(|(format, _)| *format)
    }

    /// Returns the format's name with an article, for error messages.
    pub(super) fn get_description(self) -> &'static str {
        match self {
            Self::Pdf => "a PDF",
            Self::Word => "a Word document",
            Self::Slides => "a PowerPoint presentation",
            Self::Sheet => "a workbook",
            Self::OpenDocument => "an OpenDocument file",
            Self::Rtf => "an RTF document",
            Self::Epub => "an EPUB book",
            Self::Parquet => "a Parquet file",
            Self::Html => "a web page",
        }
    }

    /// Returns the size of the largest file that is converted.
    pub(super) fn max_file_bytes(self) -> u64 {
        // Only the start of a Parquet file is read.
        if self == Self::Parquet { u64::MAX } else { 500 << 20 }
    }
}

/// Returns `None` if `path` has no extension, or one that is not UTF-8.
pub(super) fn get_lowercase_extension(path: &Path) -> Option<String> {
    Some(path.extension()?.to_str()?.to_ascii_lowercase())
}
