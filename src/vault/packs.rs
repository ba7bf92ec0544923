//! Content, stored once per checksum in pack files.
//!
//! A blob is a sequence of frames, each `length, nonce, encrypt(compress(up to 1 MB))`. Format 1 wrote large content as
//! one blob of many frames; now [`chunks`](super::chunks) splits it into single-frame blobs. A pack is a sequence of
//! blobs that is synced as a whole, so that storing 50,000 files costs as many syncs as storing one.

use std::collections::HashMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use rusqlite::{OptionalExtension, Transaction};
use rustix::fs::FileType;

use super::chunks::ChunkList;
use super::cipher::{NONCE_BYTES, generate_random_bytes};
use super::git_state::{GitPath, is_git_index};
use super::scan::MAX_STORED_BYTES;
use super::state::{BlobId, FileStat, PathState, to_nanoseconds};
use super::store::{CommitDurability, VaultStore, as_path_bytes};

pub const MAX_CHUNK_BYTES: usize = 1 << 20;
const MAX_VAULT_GB: i64 = 20;

/// Error context that distinguishes corrupt stored content from a failure to write the destination.
#[derive(Debug, thiserror::Error)]
#[error("the kept copy is damaged, missing or was tampered with")]
pub struct CorruptBlob;

#[derive(Clone, Copy)]
pub struct BlobLocation {
    pub pack: i64,
    pub start: i64,
    pub length: i64,
}

impl VaultStore {
    /// The path of the pack file with id `pack`.
    pub fn get_pack_path(&self, pack: i64) -> PathBuf {
        self.directory.join(format!("packs/{pack:016x}"))
    }

    /// The total size of the indexed packs.
    pub fn get_used_bytes(&self) -> Result<i64> {
        self.with_index(|index| Ok(index.query_row("SELECT coalesce(sum(size), 0) FROM packs", [], |row| row.get(0))?))
    }

    fn find_blob_location(&self, blob: &BlobId) -> Result<Option<BlobLocation>> {
        self.with_index(|index| {
            let mut query = index.prepare_cached("SELECT pack, start, length FROM blobs WHERE id = ?")?;
            let location = query.query_row([blob], |row| {
                Ok(BlobLocation { pack: row.get(0)?, start: row.get(1)?, length: row.get(2)? })
            });
            Ok(location.optional()?)
        })
    }

    /// Whether the pack of `blob` is long enough to hold it. Its content is not verified.
    pub fn is_blob_present(&self, blob: &BlobId) -> bool {
        let is_within_pack = |location: BlobLocation| {
            self.get_pack_path(location.pack)
                .metadata()
                .is_ok_and(|pack| pack.len() as i64 >= location.start + location.length)
        };
        self.find_blob_location(blob).ok().flatten().is_some_and(is_within_pack)
    }

    fn open_location(&self, location: BlobLocation) -> Result<io::Take<File>> {
        let mut pack = File::open(self.get_pack_path(location.pack))?;
        pack.seek(SeekFrom::Start(location.start.try_into()?))?;
        Ok(pack.take(location.length.try_into()?))
    }

    /// Streams `blob` to `writer`. The output is verified only once this returns `Ok`.
    pub fn read_blob(&self, blob: &BlobId, writer: &mut dyn Write) -> Result<()> {
        let locations = match self.find_blob_location(blob)? {
            Some(location) => vec![location],
            None => self
                .read_chunk_ids(blob)?
                .iter()
                .map(|chunk| self.find_blob_location(chunk)?.context(CorruptBlob))
                .collect::<Result<_>>()?,
        };
        self.read_locations(&locations, blob, writer)
    }

    fn read_locations(&self, locations: &[BlobLocation], blob: &BlobId, writer: &mut dyn Write) -> Result<()> {
        let mut checksum = self.cipher.new_hasher();
        for location in locations {
            let mut reader = self.open_location(*location).context(CorruptBlob)?;
            while reader.limit() > 0 {
                let chunk = self.read_chunk(&mut reader).context(CorruptBlob)?;
                checksum.update(&chunk);
                writer.write_all(&chunk)?;
            }
        }
        ensure!(checksum.finalize() == *blob, CorruptBlob);
        Ok(())
    }

    /// Reads all of `blob`, and fails with `CorruptBlob` unless it matches its checksum.
    pub fn verify_blob(&self, blob: &BlobId) -> Result<()> {
        self.read_blob(blob, &mut io::sink())
    }

    /// What is at `path` now. Nothing is stored.
    pub fn read_current_state(&self, path: &Path) -> Result<PathState> {
        let stat = FileStat::from_canonical_path(path).with_context(|| format!("cannot stat {}", path.display()))?;
        stat.map_or(Ok(PathState::Absent), |stat| self.read_state(path, &stat))
    }

    /// The state of `path`, which has this `stat`. Nothing is stored, and a file over `MAX_STORED_BYTES` is not read.
    pub fn read_state(&self, path: &Path, stat: &FileStat) -> Result<PathState> {
        if stat.size > MAX_STORED_BYTES {
            return Ok(stat.to_unstored_state());
        }
        build_state(path, stat, |content| {
            let mut checksum = self.cipher.new_hasher();
            // `update_reader` clears a 64 KB buffer, which is most of the cost of a small file.
            match stat.size {
                ..16_384 => drop(io::copy(content, &mut checksum)?),
                _ => drop(checksum.update_reader(content)?),
            }
            Ok((checksum.finalize().into(), checksum.count()))
        })
    }

    /// Reads, decrypts and decompresses the next frame of `reader`.
    pub fn read_chunk(&self, reader: &mut impl Read) -> Result<Vec<u8>> {
        let (mut length, mut nonce) = ([0; 4], [0; NONCE_BYTES]);
        reader.read_exact(&mut length)?;
        reader.read_exact(&mut nonce)?;
        let length = u32::from_le_bytes(length) as usize;
        ensure!(length <= 2 * MAX_CHUNK_BYTES, "the frame length of {length} bytes exceeds the limit");
        let mut chunk = vec![0; length];
        reader.read_exact(&mut chunk)?;
        self.cipher.decrypt_chunk(nonce, &mut chunk)?;
        let size = zstd::zstd_safe::get_frame_content_size(&chunk).ok().flatten().unwrap_or_default();
        Ok(zstd::bulk::decompress(&chunk, MAX_CHUNK_BYTES.min(size as usize))?)
    }
}

struct PackWriter {
    id: i64,
    path: PathBuf,
    file: BufWriter<File>,
    size: i64,
    indexed_size: i64,
    synced_size: i64,
    compressor: zstd::bulk::Compressor<'static>,
}

impl PackWriter {
    fn create(store: &VaultStore) -> Result<Self> {
        let id = i64::from_le_bytes(generate_random_bytes()?) & i64::MAX;
        let path = store.get_pack_path(id);
        let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path)?;
        let file = BufWriter::with_capacity(128 << 10, file);
        Ok(Self {
            id,
            path,
            file,
            size: 0,
            indexed_size: 0,
            synced_size: 0,
            compressor: zstd::bulk::Compressor::new(1)?,
        })
    }
}

/// Bounds the number of new files that are stored to 128.
const MIN_NEW_CONTENT_COST_BYTES: u64 = 32 << 10;

/// How much of a command's output is stored. It serves only `/diff`, since undo needs just the checksum.
pub struct NewContentBudget {
    remaining_bytes: AtomicI64,
}

impl Default for NewContentBudget {
    fn default() -> Self {
        Self { remaining_bytes: AtomicI64::new(4 << 20) }
    }
}

impl NewContentBudget {
    /// Whether to store `state`, the new state of `path`. A git index is needed to compare it by its entries.
    pub fn try_reserve(&self, path: &Path, state: &PathState) -> bool {
        let PathState::File(file) = state else { return false };
        if GitPath::from_path(path).is_some() {
            return is_git_index(path);
        }
        let cost_bytes = file.size.max(MIN_NEW_CONTENT_COST_BYTES) as i64;
        file.size <= MAX_CHUNK_BYTES as u64
            && self.remaining_bytes.fetch_sub(cost_bytes, Ordering::Relaxed) >= cost_bytes
    }
}

/// Stores content from any number of threads. Nothing is indexed until `commit`. After an error, drop it.
pub struct BlobWriter {
    pub store: Arc<VaultStore>,
    /// The packs that no thread is writing to.
    packs: Mutex<Vec<PackWriter>>,
    added_blobs: Mutex<HashMap<BlobId, BlobLocation>>,
    chunk_lists: Mutex<Vec<ChunkList>>,
    /// Rows for `file_checksums`: a path, its stat digest and its blob.
    file_checksums: Mutex<Vec<(PathBuf, i64, BlobId)>>,
    remaining_bytes: AtomicI64,
}

fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl BlobWriter {
    pub fn new(store: &Arc<VaultStore>) -> Result<Self> {
        Ok(Self {
            store: store.clone(),
            packs: Mutex::default(),
            added_blobs: Mutex::default(),
            chunk_lists: Mutex::default(),
            file_checksums: Mutex::default(),
            remaining_bytes: AtomicI64::new((MAX_VAULT_GB << 30) - store.get_used_bytes()?),
        })
    }

    /// Stores the content of `path`, which has this `stat`. An unreadable or special file is `Unstored`.
    pub fn store_path(&self, path: &Path, stat: &FileStat) -> Result<PathState> {
        let is_large = stat.file_type.is_file() && stat.size > MAX_CHUNK_BYTES as u64;
        if is_large && let Some(blob) = self.store.find_cached_checksum(path, stat)? {
            return Ok(stat.to_file_state(blob, stat.size));
        }
        let digest = stat.compute_trusted_digest(to_nanoseconds(SystemTime::now())).filter(|_| is_large);
        let state = build_state(path, stat, |file| self.store_content(file))
            .with_context(|| format!("cannot store {}", path.display()))?;
        if let Some((digest, blob)) = digest.zip(state.get_blob()) {
            lock_mutex(&self.file_checksums).push((path.to_owned(), digest, blob));
        }
        Ok(state)
    }

    /// Stores the current content of the file at `path`, if there is one.
    pub fn store_new_content(&self, path: &Path) -> Result<()> {
        FileStat::from_path(path)?.map_or(Ok(()), |stat| self.store_path(path, &stat).map(drop))
    }

    /// Stores `content` of any size, and returns its blob id and length.
    pub fn store_content(&self, content: &mut dyn Read) -> Result<(BlobId, u64)> {
        let mut buffer = Vec::with_capacity(16 << 10);
        content.take(MAX_CHUNK_BYTES as u64 + 1).read_to_end(&mut buffer)?;
        if buffer.len() <= MAX_CHUNK_BYTES {
            return Ok((self.store_blob(&buffer)?, buffer.len() as u64));
        }
        let chunk_list = ChunkList::store_chunks(self, buffer, content)?;
        let summary = (chunk_list.blob, chunk_list.size);
        lock_mutex(&self.chunk_lists).push(chunk_list);
        Ok(summary)
    }

    /// Stores up to [`CHUNK_BYTES`] of `content`, unless the vault has it already.
    pub fn store_blob(&self, content: &[u8]) -> Result<BlobId> {
        let blob = self.store.cipher.new_hasher().update(content).finalize().into();
        if !self.has_blob(&blob) {
            self.add_blob(blob, |pack| self.append_frame(pack, content))?;
        }
        Ok(blob)
    }

    /// Copies `blob` from `source` without decrypting it, to compact a mostly unused pack.
    pub fn move_blob(&self, blob: BlobId, source: BlobLocation) -> Result<()> {
        let mut reader = BufReader::new(self.store.open_location(source)?);
        self.add_blob(blob, |pack| {
            pack.size += io::copy(&mut reader, &mut pack.file)? as i64;
            Ok(())
        })
    }

    /// A corrupt copy does not count, so storing the same content again repairs it.
    fn has_blob(&self, blob: &BlobId) -> bool {
        let is_intact = |location| self.store.read_locations(&[location], blob, &mut io::sink()).is_ok();
        let is_added = lock_mutex(&self.added_blobs).contains_key(blob);
        is_added || self.store.find_blob_location(blob).ok().flatten().is_some_and(is_intact)
    }

    /// `write_blob` appends `blob` to a pack.
    fn add_blob(&self, blob: BlobId, write_blob: impl FnOnce(&mut PackWriter) -> Result<()>) -> Result<()> {
        let idle_pack = lock_mutex(&self.packs).pop();
        let mut pack = idle_pack.map_or_else(|| PackWriter::create(&self.store), Ok)?;
        let start = pack.size;
        let result = write_blob(&mut pack);
        if result.is_ok() {
            lock_mutex(&self.added_blobs)
                .insert(blob, BlobLocation { pack: pack.id, start, length: pack.size - start });
        }
        lock_mutex(&self.packs).push(pack);
        result
    }

    fn append_frame(&self, pack: &mut PackWriter, chunk: &[u8]) -> Result<()> {
        let mut ciphertext = pack.compressor.compress(chunk)?;
        let nonce = self.store.cipher.encrypt_chunk(&mut ciphertext)?;
        let parts = [&(ciphertext.len() as u32).to_le_bytes()[..], &nonce, &ciphertext];
        let length = parts.iter().map(|part| part.len() as i64).sum();
        ensure!(
            self.remaining_bytes.fetch_sub(length, Ordering::Relaxed) >= length,
            "the vault is full at {MAX_VAULT_GB} GB. `otto files prune --days N` drops what is older than N days"
        );
        pack.size += length;
        Ok(parts.iter().try_for_each(|part| pack.file.write_all(part))?)
    }

    /// Whether any pack has bytes that have not been synced to disk.
    pub fn has_unsynced_content(&self) -> bool {
        lock_mutex(&self.packs).iter().any(|pack| pack.size > pack.synced_size)
    }

    /// Flushes the content, and then indexes it in one transaction with `operation`. More content may follow.
    pub fn commit<T>(
        &self,
        durability: CommitDurability,
        operation: impl FnOnce(&Transaction) -> Result<T>,
    ) -> Result<T> {
        let mut packs = lock_mutex(&self.packs);
        let mut blobs: Vec<_> = lock_mutex(&self.added_blobs).drain().collect();
        blobs.sort_unstable_by_key(|(blob, _)| *blob);
        let mut has_new_pack = false;
        for pack in packs.iter_mut().filter(|pack| pack.size > pack.synced_size) {
            pack.file.flush()?;
            if matches!(durability, CommitDurability::Synced) {
                pack.file.get_ref().sync_data()?;
                has_new_pack |= std::mem::replace(&mut pack.synced_size, pack.size) == 0;
            }
        }
        if has_new_pack {
            File::open(self.store.directory.join("packs"))?.sync_all()?;
        }
        let result = self.store.commit(durability, |index| {
            for pack in packs.iter().filter(|pack| pack.size > pack.indexed_size) {
                index.prepare_cached("INSERT OR REPLACE INTO packs VALUES (?, ?)")?.execute((pack.id, pack.size))?;
            }
            let mut insert = index.prepare_cached("INSERT OR REPLACE INTO blobs VALUES (?, ?, ?, ?)")?;
            for (blob, location) in blobs {
                insert.execute((blob, location.pack, location.start, location.length))?;
            }
            for chunk_list in lock_mutex(&self.chunk_lists).drain(..) {
                chunk_list.insert_row(index)?;
            }
            for (path, digest, blob) in lock_mutex(&self.file_checksums).drain(..) {
                index.execute(
                    "INSERT OR REPLACE INTO file_checksums VALUES (?, ?, ?)",
                    (as_path_bytes(&path), digest, blob),
                )?;
            }
            operation(index)
        })?;
        for pack in packs.iter_mut() {
            pack.indexed_size = pack.size;
        }
        Ok(result)
    }
}

impl Drop for BlobWriter {
    fn drop(&mut self) {
        for pack in lock_mutex(&self.packs).drain(..).filter(|pack| pack.indexed_size == 0) {
            // Whatever cannot be removed now goes at the next sweep.
            let _ = fs::remove_file(pack.path);
        }
    }
}

/// The state of `path`, which has this `stat`. `digest_content` returns a regular file's checksum and size.
fn build_state(
    path: &Path,
    stat: &FileStat,
    digest_content: impl FnOnce(&mut dyn Read) -> Result<(BlobId, u64)>,
) -> Result<PathState> {
    // The path may have become a link or a FIFO since its `stat`.
    let open_file = || OpenOptions::new().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path);
    Ok(match stat.file_type {
        FileType::Directory => PathState::Directory { mode: stat.mode },
        FileType::Symlink => {
            fs::read_link(path).map_or_else(|_| stat.to_unstored_state(), |target| PathState::Link { target })
        }
        FileType::RegularFile if let Ok(mut file) = open_file() => {
            let (blob, size) = digest_content(&mut file)?;
            stat.to_file_state(blob, size)
        }
        _ => stat.to_unstored_state(),
    })
}
