//! Creates attachments from mentions, dropped files and the clipboard. These functions block, so they run in background
//! jobs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::{FileIndex, FileMention};
use crate::documents::image;
use crate::editors::create_file_attachment;
use crate::protocol::MessageAttachment;
use crate::settings::Paths;
use crate::text::{format_file_name, sanitize_text};
use crate::tui::clipboard;

/// What a mention, a paste or the clipboard resolves to.
pub enum ResolvedInput {
    Attachment {
        attachment: MessageAttachment,
        mention_token: Option<String>,
    },
    /// Plain text to insert into the composer.
    Text(String),
}

impl ResolvedInput {
    pub fn is_image(&self) -> bool {
        matches!(self, Self::Attachment { attachment: MessageAttachment::Image { .. }, .. })
    }

    /// Wraps an attachment that has no mention in the text.
    pub fn from_attachment(attachment: MessageAttachment) -> Self {
        Self::Attachment { attachment, mention_token: None }
    }
}

impl FileMention {
    /// Returns `None` if the mention names no file, as with a decorator. `get_index` is called only if the path does
    /// not exist.
    pub fn resolve<'a>(
        &self,
        paths: &Paths,
        get_index: impl FnOnce() -> &'a FileIndex,
    ) -> Result<Option<ResolvedInput>> {
        let (name, line_range) = self.split_path_and_range();
        let mut candidates = [paths.to_absolute(name), paths.cwd.join(name)];
        if name.starts_with("./") || name.starts_with("../") {
            candidates.reverse();
        }
        let path = match candidates.into_iter().find(|path| path.exists()) {
            Some(path) => path,
            None => match get_index().find_by_suffix(name).take(2).collect::<Vec<_>>()[..] {
                [file] => paths.to_absolute(file),
                [first_match, second_match] if !line_range.is_empty() => {
                    bail!("{name} could be {first_match} or {second_match}. Write more of its path")
                }
                _ => return Ok(None),
            },
        };
        Ok(Some(ResolvedInput::Attachment {
            attachment: create_file_attachment(path, line_range)?,
            mention_token: Some(self.token.clone()),
        }))
    }
}

/// Loads the image at `path` as an attachment.
pub fn load_image(path: &Path) -> Result<ResolvedInput> {
    Ok(ResolvedInput::from_attachment(MessageAttachment::Image {
        name: format_file_name(path),
        image: image::load_image(path)?,
    }))
}

/// Parses the image paths that a terminal pastes for dropped files. Returns `None` for any other text.
pub fn parse_image_paths(text: &str) -> Option<Vec<PathBuf>> {
    const MAX_PASTE_BYTES: usize = 8 << 10;
    let parse_path = |word: &str| match word.strip_prefix("file://") {
        Some(_) => reqwest::Url::parse(word).ok()?.to_file_path().ok(),
        None => word.starts_with(['/', '~']).then(|| PathBuf::from(word)),
    };
    let parse_images =
        |words: Vec<String>| words.iter().map(|word| parse_path(word).filter(|p| image::is_image(p))).collect();
    let text = Some(text.trim()).filter(|text| (1..MAX_PASTE_BYTES).contains(&text.len()))?;
    let quoted_paths: Option<Vec<_>> = shlex::split(text).and_then(parse_images);
    quoted_paths
        .filter(|image_paths| !image_paths.is_empty())
        .or_else(|| parse_images(text.lines().map(str::to_owned).collect()))
}

/// The clipboard's image, or else its text.
pub fn read_clipboard() -> Result<ResolvedInput> {
    if let Ok(pixels) = clipboard::with_clipboard(|clipboard| clipboard.get_image()) {
        let image = image::from_rgba(pixels.width, pixels.height, pixels.bytes.into_owned())?;
        return Ok(ResolvedInput::from_attachment(MessageAttachment::Image { name: "clipboard".to_owned(), image }));
    }
    let text = clipboard::with_clipboard(|clipboard| clipboard.get_text()).ok();
    let text = text.context("The clipboard is empty or unavailable. Drag the file in, or use /image PATH")?;
    Ok(ResolvedInput::Text(sanitize_text(&text).into_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_image_paths_in_every_quoting_style() {
        for text in ["/tmp/a b.png", "'/tmp/a b.png' ", "/tmp/a\\ b.png", "file:///tmp/a%20b.png\n"] {
            assert_eq!(parse_image_paths(text), Some(vec![PathBuf::from("/tmp/a b.png")]), "{text}");
        }
        assert_eq!(parse_image_paths("/a.png /b.JPG").map(|image_paths| image_paths.len()), Some(2));
        for text in ["look at /tmp/a.png", "/tmp/a.py", "", "# note"] {
            assert_eq!(parse_image_paths(text), None, "{text}");
        }
    }
}
