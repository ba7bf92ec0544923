//! A text file's bytes, apart from its byte order mark.

use std::io::Read;

use anyhow::{Result, ensure};
use encoding_rs::{Encoding, UTF_8, UTF_16BE};

use super::TargetPath;
use crate::text::is_binary;

const MAX_FILE_MB: u64 = 100;

pub struct TextFile {
    /// The encoding that the byte order mark declares, if there is one.
    bom_encoding: Option<&'static Encoding>,
    /// UTF-8, except that a file without a byte order mark may contain bytes of another encoding.
    pub body: Vec<u8>,
}

impl TextFile {
    /// Reads `target`. Fails if it is binary or larger than `MAX_FILE_MB`.
    pub fn from_target(target: &TargetPath) -> Result<Self> {
        let mut file = target.open_file()?;
        let size = file.metadata()?.len();
        ensure!(
            size <= MAX_FILE_MB << 20,
            "{} is over {MAX_FILE_MB} MB. Use a shell command on it.",
            target.display_path
        );
        let mut body = Vec::new();
        file.read_to_end(&mut body)?;
        Self::from_bytes(target, body)
    }

    /// `body` is the content of a version of `target`.
    pub fn from_bytes(target: &TargetPath, mut body: Vec<u8>) -> Result<Self> {
        let bom_encoding = Encoding::for_bom(&body);
        match bom_encoding {
            Some((encoding, length)) if encoding == UTF_8 => drop(body.drain(..length)),
            Some((encoding, _)) => {
                let (text, is_malformed) = encoding.decode_with_bom_removal(&body);
                ensure!(!is_malformed, "{} is a binary file.", target.display_path);
                body = text.into_owned().into_bytes();
            }
            None => {}
        }
        ensure!(!is_binary(&body), "{} is a binary file.", target.display_path);
        Ok(Self { bom_encoding: bom_encoding.map(|(encoding, _)| encoding), body })
    }

    /// Whether every line ends in CRLF.
    pub fn is_crlf(&self) -> bool {
        let mut newline_offsets = memchr::memchr_iter(b'\n', &self.body).peekable();
        newline_offsets.peek().is_some() && newline_offsets.all(|offset| self.body[..offset].ends_with(b"\r"))
    }

    /// Encodes `body` with this file's encoding and byte order mark.
    pub fn encode_body(&self, body: &[u8]) -> Vec<u8> {
        let Some(encoding) = self.bom_encoding else { return body.to_owned() };
        let bom = "\u{feff}".as_bytes();
        let bytes_with_bom = [bom, body.strip_prefix(bom).unwrap_or(body)].concat();
        if encoding == UTF_8 {
            return bytes_with_bom;
        }
        let to_bytes = if encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
        String::from_utf8_lossy(&bytes_with_bom).encode_utf16().flat_map(to_bytes).collect()
    }
}
