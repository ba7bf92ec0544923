//! Word and PowerPoint, in both the OOXML and the legacy binary formats.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::Result;
use office_oxide::ir::DocumentIR;
use office_oxide::{Document, DocumentFormat, OfficeError};

use super::ExtractError;

/// `default_format` is assumed when the extension of `path` is not recognized.
pub fn convert_office(path: &Path, default_format: DocumentFormat) -> Result<String> {
    let open_result = match DocumentFormat::from_path(path) {
        Some(_) => Document::open(path),
        None => Document::from_reader(BufReader::new(File::open(path)?), default_format),
    };
    let document = open_result.map_err(classify_error)?;
    let mut markdown = match default_format {
        DocumentFormat::Pptx => render_slides(document.to_ir()),
        _ => document.to_markdown(),
    };
    for loss in document.damage().iter().filter(|damage| damage.is_loss()).take(5) {
        markdown += &format!("\n\n[Part of the file could not be read: {loss}]");
    }
    Ok(markdown)
}

fn classify_error(error: OfficeError) -> anyhow::Error {
    let message = error.to_string().to_lowercase();
    if message.contains("encrypted") || message.contains("password") {
        ExtractError::Encrypted.into()
    } else {
        error.into()
    }
}

fn render_slides(presentation: DocumentIR) -> String {
    let mut output = String::new();
    for (index, slide) in presentation.sections.into_iter().enumerate() {
        let hidden_label = if slide.hidden { " (hidden)" } else { "" };
        let content = DocumentIR { sections: vec![slide], ..DocumentIR::default() }.to_markdown();
        output += &format!("# Slide {}{hidden_label}\n\n{}\n\n", index + 1, content.trim());
    }
    output
}
