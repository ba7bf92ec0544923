//! Locates the images that Markdown references, and converts them for embedding.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use image::ImageFormat;
use percent_encoding::percent_decode_str;

use crate::documents::image::{decode_image, encode_image, read_image_file};
use crate::platform::real_path;
use crate::settings::Paths;

/// Office measures in English Metric Units; this is at 96 pixels to the inch.
const EMU_PER_PIXEL: f64 = 9525.0;

/// Resolves `url` relative to the document if that file exists, or else to the project. Returns `None` for a remote
/// URL.
pub fn resolve_image_path(paths: &Paths, document_path: &Path, url: &str) -> Option<PathBuf> {
    let url = url.strip_prefix("file://").unwrap_or(url);
    if reqwest::Url::parse(url).is_ok() {
        return None;
    }
    let path = percent_decode_str(url).decode_utf8_lossy();
    let sibling_path = document_path.parent().map(|directory| real_path(&directory.join(&*path)));
    Some(sibling_path.filter(|sibling_path| sibling_path.exists()).unwrap_or_else(|| paths.resolve_path(&*path)))
}

pub struct EmbeddedPicture {
    pub bytes: Vec<u8>,
    pub extension: &'static str,
    width: f64,
    height: f64,
}

impl EmbeddedPicture {
    /// Reads an image, and re-encodes it unless it is an upright PNG or JPEG.
    pub fn load(path: &Path) -> Result<Self> {
        let bytes = read_image_file(path)?;
        let decoded_image = decode_image(&bytes).with_context(|| format!("cannot embed {}", path.display()))?;
        let format = if decoded_image.format == ImageFormat::Jpeg { ImageFormat::Jpeg } else { ImageFormat::Png };
        Ok(Self {
            bytes: if format == decoded_image.format && !decoded_image.was_reoriented {
                bytes
            } else {
                encode_image(&decoded_image.pixels, format)?
            },
            extension: if format == ImageFormat::Jpeg { "jpeg" } else { "png" },
            width: f64::from(decoded_image.pixels.width()) * EMU_PER_PIXEL,
            height: f64::from(decoded_image.pixels.height()) * EMU_PER_PIXEL,
        })
    }

    /// Returns the width and height in EMU, scaled down if they exceed `max_width` or `max_height`.
    pub fn scale_to_fit(&self, max_width: i64, max_height: i64) -> (i64, i64) {
        let scale = (max_width as f64 / self.width).min(max_height as f64 / self.height).min(1.0);
        ((self.width * scale) as i64, (self.height * scale) as i64)
    }
}
