//! Builds small documents in memory.

use std::io::{Cursor, Write};

use pdf_extract::{Dictionary, Document, Object, Stream, dictionary};

/// Markdown with every supported element. It embeds `graph.png`.
pub const REPORT: &str = include_str!("../fixtures/report.md");

pub fn create_png(width: u32, height: u32) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image::RgbImage::from_pixel(width, height, [30, 70, 120].into())
        .write_to(&mut bytes, image::ImageFormat::Png)
        .unwrap();
    bytes.into_inner()
}

pub fn create_zip(entries: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in entries {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub enum TestPdfPage {
    /// PDF text operators, run with a 12-point font and the text position near the top of the page.
    Text(String),
    Scan(image::GrayImage),
}

pub fn create_pdf(pages: impl IntoIterator<Item = TestPdfPage>) -> Vec<u8> {
    let mut document = Document::with_version("1.5");
    let page_tree_id = document.new_object_id();
    let font = dictionary! {"Type" => "Font", "Subtype" => "Type1", "BaseFont" => "Helvetica"};
    let mut page_ids: Vec<Object> = Vec::new();
    for page in pages {
        let (content_stream, resources) = match page {
            TestPdfPage::Text(operators) => (
                format!("BT /F 12 Tf 14 TL 72 720 Td {operators} ET"),
                dictionary! {"Font" => dictionary! {"F" => font.clone()}},
            ),
            TestPdfPage::Scan(pixels) => {
                let image_dictionary = dictionary! {
                    "Subtype" => "Image", "ColorSpace" => "DeviceGray", "BitsPerComponent" => 8,
                    "Width" => pixels.width(), "Height" => pixels.height(),
                };
                let image_id = document.add_object(Stream::new(image_dictionary, pixels.into_raw()));
                ("612 0 0 792 0 0 cm /I Do".to_owned(), dictionary! {"XObject" => dictionary! {"I" => image_id}})
            }
        };
        let contents = document.add_object(Stream::new(Dictionary::new(), content_stream.into_bytes()));
        let page =
            dictionary! {"Type" => "Page", "Parent" => page_tree_id, "Contents" => contents, "Resources" => resources};
        page_ids.push(document.add_object(page).into());
    }
    let media_box = [0, 0, 612, 792].map(Object::from).to_vec();
    let pages =
        dictionary! {"Type" => "Pages", "Count" => page_ids.len() as i64, "Kids" => page_ids, "MediaBox" => media_box};
    document.objects.insert(page_tree_id, pages.into());
    let catalog = document.add_object(dictionary! {"Type" => "Catalog", "Pages" => page_tree_id});
    document.trailer.set("Root", catalog);
    document.compress();
    let mut bytes = Vec::new();
    document.save_to(&mut bytes).unwrap();
    bytes
}
