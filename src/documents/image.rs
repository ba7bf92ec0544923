//! Prepares images for a model: detects the format from the bytes, and reduces the size to providers' limits.

use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, RgbaImage};

use crate::protocol::EncodedImage;

const SUPPORTED_FORMATS: [ImageFormat; 4] = [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Gif, ImageFormat::WebP];
const MAX_FILE_BYTES: u64 = 50 << 20;
const MAX_PIXELS: u64 = 80_000_000;
/// The strictest provider's limit, which applies once a chat holds many images.
const MAX_SIDE_PIXELS: u32 = 2000;
/// Under 5 MB once it is in base64.
const MAX_ENCODED_BYTES: usize = 3_700_000;

/// Whether the name is that of a PNG, JPEG, GIF or WebP file.
pub fn is_image(path: &Path) -> bool {
    ImageFormat::from_path(path).is_ok_and(|format| SUPPORTED_FORMATS.contains(&format))
}

/// Reads the image at `path` and prepares it with `from_bytes`. Blocks while it reads and decodes.
pub fn load_image(path: &Path) -> Result<EncodedImage> {
    from_bytes(&read_image_file(path)?).with_context(|| format!("cannot use {}", path.display()))
}

/// Reads a regular file of at most `MAX_FILE_BYTES`.
pub(super) fn read_image_file(path: &Path) -> Result<Vec<u8>> {
    super::check_file(path, MAX_FILE_BYTES)?;
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Validates an image file, and re-encodes it if it exceeds the limits, needs rotation or is a GIF.
pub fn from_bytes(bytes: &[u8]) -> Result<EncodedImage> {
    // Decoded even when it is sent as it is, since a provider rejects every request that holds a damaged image.
    let decoded_image = decode_image(bytes)?;
    let is_within_limits = decoded_image.pixels.width().max(decoded_image.pixels.height()) <= MAX_SIDE_PIXELS
        && bytes.len() <= MAX_ENCODED_BYTES;
    // Some providers refuse an animation, so a GIF becomes its first frame.
    if is_within_limits && !decoded_image.was_reoriented && decoded_image.format != ImageFormat::Gif {
        return Ok(to_base64_image(decoded_image.format, bytes));
    }
    shrink_to_limits(decoded_image.pixels, decoded_image.format)
}

/// Encodes raw RGBA pixels, such as the clipboard's.
pub fn from_rgba(width: usize, height: usize, pixels: Vec<u8>) -> Result<EncodedImage> {
    let image = RgbaImage::from_raw(width.try_into()?, height.try_into()?, pixels);
    shrink_to_limits(image.context("the image is incomplete. Copy it again")?.into(), ImageFormat::Png)
}

pub(super) struct DecodedImage {
    /// With the EXIF orientation applied.
    pub pixels: DynamicImage,
    pub format: ImageFormat,
    pub was_reoriented: bool,
}

/// Decodes a supported image of at most `MAX_PIXELS`.
pub(super) fn decode_image(bytes: &[u8]) -> Result<DecodedImage> {
    let Some(format) = image::guess_format(bytes).ok().filter(|format| SUPPORTED_FORMATS.contains(format)) else {
        bail!("it is not a PNG, JPEG, GIF or WebP image. Convert it to one of those");
    };
    let make_decode_error = |error: ImageError| anyhow!("the image is damaged ({error}). Export it again");
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder().map_err(make_decode_error)?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > MAX_PIXELS {
        bail!("the image is {width}×{height}, over {} megapixels. Scale it down", MAX_PIXELS / 1_000_000);
    }
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut pixels = DynamicImage::from_decoder(decoder).map_err(make_decode_error)?;
    pixels.apply_orientation(orientation);
    Ok(DecodedImage { pixels, format, was_reoriented: orientation != Orientation::NoTransforms })
}

fn shrink_to_limits(mut pixels: DynamicImage, source_format: ImageFormat) -> Result<EncodedImage> {
    if pixels.width().max(pixels.height()) > MAX_SIDE_PIXELS {
        pixels = pixels.thumbnail(MAX_SIDE_PIXELS, MAX_SIDE_PIXELS);
    }
    // PNG keeps a screenshot's text sharp.
    if source_format != ImageFormat::Jpeg {
        let png = encode_image(&pixels, ImageFormat::Png)?;
        if png.len() <= MAX_ENCODED_BYTES {
            return Ok(to_base64_image(ImageFormat::Png, &png));
        }
    }
    let mut jpeg = encode_image(&pixels, ImageFormat::Jpeg)?;
    while jpeg.len() > MAX_ENCODED_BYTES {
        pixels = pixels.thumbnail(pixels.width() * 3 / 4, pixels.height() * 3 / 4);
        jpeg = encode_image(&pixels, ImageFormat::Jpeg)?;
    }
    Ok(to_base64_image(ImageFormat::Jpeg, &jpeg))
}

/// Encodes `pixels` as `format`. JPEG uses quality 85 and drops the alpha channel.
pub(super) fn encode_image(pixels: &DynamicImage, format: ImageFormat) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match format {
        ImageFormat::Jpeg => pixels.to_rgb8().write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, 85))?,
        _ => pixels.write_to(Cursor::new(&mut bytes), format)?,
    }
    Ok(bytes)
}

fn to_base64_image(format: ImageFormat, bytes: &[u8]) -> EncodedImage {
    EncodedImage { media_type: format.to_mime_type().to_owned(), base64: STANDARD.encode(bytes) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn make_blank_image(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
        encode_image(&DynamicImage::new_rgba8(width, height), format).unwrap()
    }

    fn get_dimensions(image: &EncodedImage) -> (u32, u32) {
        let pixels = decode_image(&STANDARD.decode(&image.base64).unwrap()).unwrap().pixels;
        (pixels.width(), pixels.height())
    }

    #[test]
    fn small_image_is_unchanged_with_detected_type() {
        let bytes = make_blank_image(30, 20, ImageFormat::Jpeg);
        assert_eq!(from_bytes(&bytes).unwrap(), to_base64_image(ImageFormat::Jpeg, &bytes));
    }

    #[test]
    fn a_large_image_is_scaled_down_in_proportion() {
        assert_eq!(get_dimensions(&from_bytes(&make_blank_image(4000, 40, ImageFormat::Png)).unwrap()), (2000, 20));
        assert_eq!(get_dimensions(&from_rgba(1, 9000, vec![0; 36_000]).unwrap()), (1, 2000));
    }

    #[test]
    fn a_gif_becomes_a_still_image() {
        assert_eq!(from_bytes(&make_blank_image(4, 4, ImageFormat::Gif)).unwrap().media_type, "image/png");
    }

    #[test]
    fn corrupt_and_unsupported_images_are_rejected() {
        let png = make_blank_image(300, 300, ImageFormat::Png);
        assert!(from_bytes(&png[..png.len() / 2]).unwrap_err().to_string().contains("damaged"));
        assert!(from_bytes(b"<svg/>").unwrap_err().to_string().contains("not a PNG"));
    }
}
