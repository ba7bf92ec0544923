//! Reads the pages of a database file without SQLite, which stops at the first corrupt one.
//!
//! The layout is that of <https://sqlite.org/fileformat.html>. No input makes this module panic or loop.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use rusqlite::types::Value;

const DEFAULT_PAGE_BYTES: usize = 4096;
const FILE_HEADER_BYTES: usize = 100;

/// A database file with the committed part of its write-ahead log applied.
pub struct DatabaseImage {
    bytes: Vec<u8>,
    page_bytes: usize,
}

/// A page of a b-tree.
pub struct TreePage {
    pub children: Vec<u32>,
    pub records: Vec<TreeRecord>,
    pub has_unreadable_cell: bool,
}

pub struct TreeRecord {
    /// None in an index or a `WITHOUT ROWID` table.
    pub rowid: Option<i64>,
    pub values: Vec<Value>,
}

impl DatabaseImage {
    /// A missing file reads as an empty one.
    pub fn from_path(path: &Path) -> io::Result<Self> {
        let read_file = |path: &Path| match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            result => result,
        };
        let mut image = Self { bytes: read_file(path)?, page_bytes: DEFAULT_PAGE_BYTES };
        let declared_bytes = read_integer(&image.bytes, 16, 2).filter(|size| *size >= 512 && size.is_power_of_two());
        if let Some(page_bytes) = declared_bytes.filter(|_| image.has_header()) {
            image.page_bytes = page_bytes;
        }
        image.apply_log(&read_file(&path.with_extension("db-wal"))?);
        Ok(image)
    }

    fn has_header(&self) -> bool {
        self.bytes.starts_with(b"SQLite format 3\0")
    }

    /// The header's `user_version`, or `None` if the header is invalid.
    pub fn get_user_version(&self) -> Option<usize> {
        read_integer(&self.bytes, 60, 4).filter(|_| self.has_header())
    }

    /// The number of pages, counting a partial last page.
    pub fn get_page_count(&self) -> u32 {
        self.bytes.len().div_ceil(self.page_bytes) as u32
    }

    /// Applies each transaction up to the first frame whose salt or checksum is wrong.
    fn apply_log(&mut self, log: &[u8]) {
        let Some((header, frames)) = log.split_at_checked(32) else { return };
        let to_word = if header[3] & 1 == 1 { u32::from_be_bytes } else { u32::from_le_bytes };
        let add_to_checksum = |[mut first, mut second]: [u32; 2], bytes: &[u8]| {
            for pair in bytes.as_chunks::<4>().0.as_chunks::<2>().0 {
                first = first.wrapping_add(to_word(pair[0])).wrapping_add(second);
                second = second.wrapping_add(to_word(pair[1])).wrapping_add(first);
            }
            [first, second]
        };
        let mut checksum = add_to_checksum([0, 0], &header[..24]);
        let mut transaction = Vec::new();
        for frame in frames.chunks_exact(24 + self.page_bytes) {
            checksum = add_to_checksum(add_to_checksum(checksum, &frame[..8]), &frame[24..]);
            if frame[8..16] != header[16..24] || frame[16..24] != *checksum.map(u32::to_be_bytes).as_flattened() {
                return;
            }
            transaction.push(frame);
            let Some(page_count) = read_integer(frame, 4, 4).filter(|count| *count > 0) else { continue };
            self.bytes.resize(page_count * self.page_bytes, 0);
            for frame in transaction.drain(..) {
                if let Some(page_number) =
                    read_integer(frame, 0, 4).filter(|page_number| (1..=page_count).contains(page_number))
                {
                    self.bytes[(page_number - 1) * self.page_bytes..][..self.page_bytes].copy_from_slice(&frame[24..]);
                }
            }
        }
    }

    fn get_page(&self, page_number: u32) -> Option<&[u8]> {
        self.bytes.chunks(self.page_bytes).nth((page_number as usize).checked_sub(1)?)
    }

    /// Lists the pages that hold only deleted content.
    pub fn list_free_pages(&self) -> Vec<u32> {
        let mut pages = Vec::new();
        let mut trunk_number = read_page_number(&self.bytes, 32).filter(|_| self.has_header());
        while let Some(trunk) = trunk_number.and_then(|page_number| self.get_page(page_number))
            && let Some(leaf_count) = read_integer(trunk, 4, 4).filter(|count| *count <= self.page_bytes / 4)
            && pages.len() < self.get_page_count() as usize
        {
            pages.extend(trunk_number);
            pages.extend((0..leaf_count).filter_map(|index| read_page_number(trunk, 8 + 4 * index)));
            trunk_number = read_page_number(trunk, 0);
        }
        pages
    }

    /// Returns None if the page is not a b-tree page.
    pub fn read_tree_page(&self, page_number: u32) -> Option<TreePage> {
        let page = self.get_page(page_number)?;
        let header = page.get(if page_number == 1 { FILE_HEADER_BYTES } else { 0 }..)?;
        let (is_index, is_leaf) = match header.first()? {
            2 => (true, false),
            5 => (false, false),
            10 => (true, true),
            13 => (false, true),
            _ => return None,
        };
        let mut tree_page = TreePage { children: Vec::new(), records: Vec::new(), has_unreadable_cell: false };
        tree_page.children.extend(read_page_number(header, 8).filter(|_| !is_leaf));
        for index in 0..read_integer(header, 3, 2)?.min(self.page_bytes / 2) {
            let mut read_cell = || {
                let mut cell = page.get(read_integer(header, (if is_leaf { 8 } else { 12 }) + 2 * index, 2)?..)?;
                if !is_leaf {
                    tree_page.children.push(read_page_number(cell.split_off(..4)?, 0)?);
                }
                if is_leaf || is_index {
                    tree_page.records.push(self.read_record(cell, is_index)?);
                }
                Some(())
            };
            tree_page.has_unreadable_cell |= read_cell().is_none();
        }
        Some(tree_page)
    }

    fn read_record(&self, mut cell: &[u8], is_index: bool) -> Option<TreeRecord> {
        let payload_bytes = usize::try_from(take_varint(&mut cell)?).ok().filter(|size| *size <= self.bytes.len())?;
        let rowid = if is_index { None } else { Some(take_varint(&mut cell)? as i64) };
        let max_local_bytes = if is_index { (self.page_bytes - 12) * 64 / 255 - 23 } else { self.page_bytes - 35 };
        if payload_bytes <= max_local_bytes {
            return Some(TreeRecord { rowid, values: decode_values(cell.get(..payload_bytes)?)? });
        }
        let min_local_bytes = (self.page_bytes - 12) * 32 / 255 - 23;
        let remainder_bytes = min_local_bytes + (payload_bytes - min_local_bytes) % (self.page_bytes - 4);
        let local_bytes = if remainder_bytes <= max_local_bytes { remainder_bytes } else { min_local_bytes };
        let mut payload = cell.get(..local_bytes)?.to_vec();
        let mut next_page = read_page_number(cell, local_bytes)?;
        while payload.len() < payload_bytes {
            let page = self.get_page(next_page).filter(|page| page.len() == self.page_bytes)?;
            next_page = read_page_number(page, 0)?;
            payload.extend(&page[4..]);
        }
        // The last overflow page links to page 0.
        Some(TreeRecord { rowid, values: decode_values(&payload[..payload_bytes]).filter(|_| next_page == 0)? })
    }
}

fn decode_values(payload: &[u8]) -> Option<Vec<Value>> {
    let header_bytes = usize::try_from(take_varint(&mut &*payload)?).ok()?;
    let (mut header, mut body) = payload.split_at_checked(header_bytes)?;
    take_varint(&mut header)?;
    let mut values = Vec::new();
    while !header.is_empty() {
        values.push(match usize::try_from(take_varint(&mut header)?).ok()? {
            0 => Value::Null,
            serial_type @ 1..=6 => {
                let bytes = body.split_off(..[1, 2, 3, 4, 6, 8][serial_type - 1])?;
                Value::Integer(bytes[1..].iter().fold((bytes[0] as i8).into(), |sum, byte| sum << 8 | i64::from(*byte)))
            }
            7 => Value::Real(f64::from_be_bytes(body.split_off(..8)?.try_into().ok()?)),
            8 => Value::Integer(0),
            9 => Value::Integer(1),
            10 | 11 => return None,
            serial_type => {
                let bytes = body.split_off(..(serial_type - 12) / 2)?.to_vec();
                if serial_type % 2 == 0 { Value::Blob(bytes) } else { Value::Text(String::from_utf8(bytes).ok()?) }
            }
        });
    }
    body.is_empty().then_some(values)
}

fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for _ in 0..8 {
        let byte = bytes.split_off_first()?;
        value = value << 7 | u64::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(value);
        }
    }
    Some(value << 8 | u64::from(*bytes.split_off_first()?))
}

/// Big-endian and unsigned.
fn read_integer(bytes: &[u8], offset: usize, length: usize) -> Option<usize> {
    Some(bytes.get(offset..offset + length)?.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte)))
}

fn read_page_number(bytes: &[u8], offset: usize) -> Option<u32> {
    read_integer(bytes, offset, 4).map(|page_number| page_number as u32)
}
