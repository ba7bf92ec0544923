//! What is at a path, as the vault records it. The byte forms here are a stored format.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::FileType;

use crate::platform::real_path;

/// The keyed checksum of some content.
pub type BlobId = [u8; 32];

#[derive(Clone, Debug, PartialEq)]
pub enum PathState {
    Absent,
    Directory {
        mode: u32,
    },
    Link {
        target: PathBuf,
    },
    File(FileState),
    /// A file whose content could not be stored, identified only by its size and mtime.
    Unstored {
        size: u64,
        mtime_ns: i64,
    },
    /// Only as the state after a command's change, which undo then leaves alone.
    Unknown(UnknownState),
}

/// Why the outcome of a command's change is not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnknownState {
    /// The command is still writing the file.
    Pending,
    /// Another process wrote to the same file, or used the same database, meanwhile.
    Shared,
    /// Some writes were not traced, or what they replaced is not stored.
    Untraced,
}

#[derive(Clone, Debug)]
pub struct FileState {
    pub blob: BlobId,
    pub size: u64,
    pub mode: u32,
    /// See `FileStat::identity`.
    pub identity: u64,
    /// Whether it had other hard links, which a restore recreates.
    pub is_hard_linked: bool,
}

/// An editor that saves the same bytes under a new inode has changed nothing.
impl PartialEq for FileState {
    fn eq(&self, result: &Self) -> bool {
        (self.blob, self.mode) == (result.blob, result.mode)
    }
}

impl PathState {
    pub fn is_directory(&self) -> bool {
        matches!(self, Self::Directory { .. })
    }

    pub(super) fn get_identity(&self) -> Option<u64> {
        if let Self::File(file) = self { Some(file.identity) } else { None }
    }

    pub fn exists(&self) -> bool {
        *self != Self::Absent
    }

    /// The size of a file, or 0 for any other state.
    pub fn size(&self) -> u64 {
        match self {
            Self::File(FileState { size, .. }) | Self::Unstored { size, .. } => *size,
            Self::Absent | Self::Directory { .. } | Self::Link { .. } | Self::Unknown(_) => 0,
        }
    }

    pub(super) fn get_blob(&self) -> Option<BlobId> {
        if let Self::File(file) = self { Some(file.blob) } else { None }
    }

    /// Encodes the state as a tag byte followed by little-endian fields.
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        match self {
            Self::Absent => vec![b'-'],
            Self::Unknown(UnknownState::Pending) => vec![b'p'],
            Self::Unknown(UnknownState::Shared) => vec![b's'],
            Self::Unknown(UnknownState::Untraced) => vec![b'x'],
            Self::Directory { mode } => [&b"d"[..], &mode.to_le_bytes()].concat(),
            Self::Link { target } => [b"l", target.as_os_str().as_bytes()].concat(),
            Self::File(FileState { blob, size, mode, identity, is_hard_linked }) => {
                let tag = if *is_hard_linked { b"h" } else { b"f" };
                [&tag[..], blob, &size.to_le_bytes(), &mode.to_le_bytes(), &identity.to_le_bytes()].concat()
            }
            Self::Unstored { size, mtime_ns } => [&b"u"[..], &size.to_le_bytes(), &mtime_ns.to_le_bytes()].concat(),
        }
    }

    /// The inverse of `to_bytes`. Returns `None` for malformed `bytes`.
    pub(super) fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        fn take_bytes<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
            bytes.split_off(..N)?.try_into().ok()
        }
        let remainder = &mut bytes;
        Some(match take_bytes(remainder)? {
            [b'-'] => Self::Absent,
            [b'p'] => Self::Unknown(UnknownState::Pending),
            [b's'] => Self::Unknown(UnknownState::Shared),
            [b'x'] => Self::Unknown(UnknownState::Untraced),
            [b'd'] => Self::Directory { mode: u32::from_le_bytes(take_bytes(remainder)?) },
            [b'l'] => Self::Link { target: OsStr::from_bytes(remainder).into() },
            [tag @ (b'f' | b'h')] => Self::File(FileState {
                blob: take_bytes(remainder)?,
                size: u64::from_le_bytes(take_bytes(remainder)?),
                mode: u32::from_le_bytes(take_bytes(remainder)?),
                identity: u64::from_le_bytes(take_bytes(remainder)?),
                is_hard_linked: tag == b'h',
            }),
            [b'u'] => Self::Unstored {
                size: u64::from_le_bytes(take_bytes(remainder)?),
                mtime_ns: i64::from_le_bytes(take_bytes(remainder)?),
            },
            _ => return None,
        })
    }
}

/// The result of one `lstat`. A file whose stat is the same as before is assumed to be unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct FileStat {
    pub file_type: FileType,
    pub mode: u32,
    /// How many names a regular file has; 1 for every other kind.
    pub link_count: u64,
    pub inode: u64,
    /// Distinguishes a file from an earlier one with the same inode, if the file system records birth times.
    pub identity: u64,
    pub size: u64,
    /// Nanoseconds since 1970, as is `ctime_ns`.
    pub mtime_ns: i64,
    pub ctime_ns: i64,
}

const NANOSECONDS_PER_SECOND: i64 = 1_000_000_000;

/// Nanoseconds since 1970. File times come from the system's clock, whatever `Settings::clock` says.
pub(super) fn to_nanoseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |duration| duration.as_nanos() as i64)
}

impl FileStat {
    pub fn is_hard_linked(&self) -> bool {
        self.link_count > 1
    }

    /// The state of the regular file that has this stat and the content `blob`.
    pub fn to_file_state(self, blob: BlobId, size: u64) -> PathState {
        PathState::File(FileState {
            blob,
            size,
            mode: self.mode,
            identity: self.identity,
            is_hard_linked: self.is_hard_linked(),
        })
    }

    pub fn from_metadata(metadata: &Metadata) -> Self {
        let combine_nanoseconds = |seconds: i64, subsecond_ns: i64| {
            seconds.saturating_mul(NANOSECONDS_PER_SECOND).saturating_add(subsecond_ns)
        };
        let birth_time =
            metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        Self {
            file_type: FileType::from_raw_mode(metadata.mode() as _),
            mode: metadata.mode() & 0o7777,
            link_count: if metadata.is_file() { metadata.nlink() } else { 1 },
            inode: metadata.ino(),
            identity: metadata.ino() ^ (birth_time.as_nanos() as u64).rotate_left(32),
            size: metadata.len(),
            mtime_ns: combine_nanoseconds(metadata.mtime(), metadata.mtime_nsec()),
            ctime_ns: combine_nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    /// Stats `path` without following a final symlink. Returns `None` if it does not exist.
    pub fn from_path(path: &Path) -> io::Result<Option<Self>> {
        match fs::symlink_metadata(path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            Err(error) if error.raw_os_error() == Some(libc::ELOOP) => Ok(None),
            result => result.map(|metadata| Some(Self::from_metadata(&metadata))),
        }
    }

    /// Like `from_path`, but also returns `None` if an ancestor of `path` has become a symlink.
    pub fn from_canonical_path(path: &Path) -> io::Result<Option<Self>> {
        Ok(Self::from_path(path)?.filter(|_| path.parent().is_none_or(|directory| real_path(directory) == directory)))
    }

    /// A hash of the mode, inode, size and times, which differs after any change to the file.
    pub fn compute_digest(&self) -> i64 {
        let fields = [self.mode.into(), self.inode, self.size, self.mtime_ns as u64, self.ctime_ns as u64];
        let mix_field = |sum: u64, field: u64| (sum ^ field).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
        fields.into_iter().fold(0, mix_field) as i64
    }

    /// The digest, unless the file changed so shortly before `now_ns` that another change could get the same times.
    pub fn compute_trusted_digest(&self, now_ns: i64) -> Option<i64> {
        let resolution_ns = if self.ctime_ns % NANOSECONDS_PER_SECOND == 0 {
            2 * NANOSECONDS_PER_SECOND
        } else {
            NANOSECONDS_PER_SECOND / 50
        };
        (self.ctime_ns < now_ns - resolution_ns).then(|| self.compute_digest())
    }

    /// The state of this file if its content is not stored.
    pub fn to_unstored_state(self) -> PathState {
        PathState::Unstored { size: self.size, mtime_ns: self.mtime_ns }
    }
}

/// One path going from one state to another.
#[derive(Clone, Debug, PartialEq)]
pub struct PathChange {
    pub path: PathBuf,
    pub before: PathState,
    pub after: PathState,
}

impl PathChange {
    /// The creation of a directory at `path`, with mode 755.
    pub(super) fn new_directory(path: &Path) -> Self {
        Self { path: path.to_owned(), before: PathState::Absent, after: PathState::Directory { mode: 0o755 } }
    }
}
