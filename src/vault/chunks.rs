//! Large content, split at content-defined boundaries so that a new version stores only the chunks that changed.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use fastcdc::v2020::FastCDC;
use rayon::prelude::*;
use rusqlite::{Connection, OptionalExtension};

use super::packs::{BlobWriter, CorruptBlob, MAX_CHUNK_BYTES};
use super::state::{BlobId, FileStat};
use super::store::{VaultStore, as_path_bytes};

const MIN_CHUNK_BYTES: usize = 64 << 10;
const AVERAGE_CHUNK_BYTES: usize = 256 << 10;
/// How much content is in memory at once.
const BUFFER_BYTES: usize = 8 << 20;

pub struct ChunkList {
    pub blob: BlobId,
    pub size: u64,
    chunks: Vec<BlobId>,
}

impl ChunkList {
    /// Stores the chunks of `buffer` followed by `remainder`. Together they must be longer than [`CHUNK_BYTES`].
    pub fn store_chunks(blob_writer: &BlobWriter, mut buffer: Vec<u8>, remainder: &mut dyn Read) -> Result<Self> {
        let (mut checksum, mut chunks) = (blob_writer.store.cipher.new_hasher(), Vec::new());
        while !buffer.is_empty() {
            remainder.take((BUFFER_BYTES - buffer.len()) as u64).read_to_end(&mut buffer)?;
            let boundaries = FastCDC::new(&buffer, MIN_CHUNK_BYTES, AVERAGE_CHUNK_BYTES, MAX_CHUNK_BYTES);
            let mut slices: Vec<_> = boundaries.map(|chunk| &buffer[chunk.offset..][..chunk.length]).collect();
            // The end of a full buffer is not a content-defined boundary.
            let carried_bytes = if buffer.len() == BUFFER_BYTES { slices.pop().map_or(0, <[u8]>::len) } else { 0 };
            let consumed_bytes = buffer.len() - carried_bytes;
            let (chunk_ids, _) = rayon::join(
                || slices.into_par_iter().map(|slice| blob_writer.store_blob(slice)).collect::<Result<Vec<_>>>(),
                || checksum.update(&buffer[..consumed_bytes]),
            );
            chunks.extend(chunk_ids?);
            buffer.drain(..consumed_bytes);
        }
        Ok(Self { blob: checksum.finalize().into(), size: checksum.count(), chunks })
    }

    /// Inserts this list into `chunk_lists`, replacing any earlier copy of the content.
    pub fn insert_row(&self, index: &Connection) -> Result<()> {
        index.execute("INSERT OR REPLACE INTO chunk_lists VALUES (?, ?)", (self.blob, self.chunks.as_flattened()))?;
        // Format 1 stored large content as one blob, and that copy may be damaged.
        index.execute("DELETE FROM blobs WHERE id = ?", [self.blob])?;
        Ok(())
    }
}

/// Splits the `chunks` column of `chunk_lists`.
pub fn decode_chunk_ids(bytes: &[u8]) -> &[BlobId] {
    bytes.as_chunks().0
}

impl VaultStore {
    /// Fails with [`Damaged`] if `blob` has no chunk list.
    pub fn read_chunk_ids(&self, blob: &BlobId) -> Result<Vec<BlobId>> {
        let sql = "SELECT chunks FROM chunk_lists WHERE blob = ?";
        let bytes: Option<Vec<u8>> =
            self.with_index(|index| Ok(index.query_row(sql, [blob], |row| row.get(0)).optional()?))?;
        Ok(decode_chunk_ids(&bytes.context(CorruptBlob)?).to_vec())
    }

    /// The stored content of the large file at `path`, if the file still has the `stat` with which it was stored.
    pub fn find_cached_checksum(&self, path: &Path, stat: &FileStat) -> Result<Option<BlobId>> {
        let sql = "SELECT blob FROM file_checksums WHERE path = ? AND stamp = ?";
        let parameters = (as_path_bytes(path), stat.compute_digest());
        let blob = self.with_index(|index| Ok(index.query_row(sql, parameters, |row| row.get(0)).optional()?))?;
        let is_complete = |blob: &BlobId| {
            self.read_chunk_ids(blob).is_ok_and(|chunks| chunks.iter().all(|chunk| self.is_blob_present(chunk)))
        };
        Ok(blob.filter(is_complete))
    }
}
