//! What the file system that holds a path can be relied on for.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileSystemKind {
    /// On a disk or in memory, with inode numbers that stay the same across mounts.
    Local,
    Overlay,
    Nfs,
    /// Any other network, FUSE or virtual-machine file system.
    Shared,
    Unknown,
}

impl FileSystemKind {
    /// The kind of the file system that holds the existing `path`.
    #[cfg(target_os = "linux")]
    pub fn detect(path: &Path) -> Self {
        const EXT: u32 = 0xEF53;
        const XFS: u32 = 0x5846_5342;
        const BTRFS: u32 = 0x9123_683E;
        const ZFS: u32 = 0x2FC1_2FC1;
        const F2FS: u32 = 0xF2F5_2010;
        const BCACHEFS: u32 = 0xCA45_1A4E;
        const TMPFS: u32 = 0x0102_1994;
        const OVERLAY: u32 = 0x794C_7630;
        const NFS: u32 = 0x6969;
        const CIFS: u32 = 0xFF53_4D42;
        const SMB2: u32 = 0xFE53_4D42;
        const FUSE: u32 = 0x6573_5546;
        const PLAN9: u32 = 0x0102_1997;
        const VIRTUALBOX: u32 = 0x786F_4256;
        match rustix::fs::statfs(path).map(|file_system| file_system.f_type as u32) {
            Ok(EXT | XFS | BTRFS | ZFS | F2FS | BCACHEFS | TMPFS) => Self::Local,
            Ok(OVERLAY) => Self::Overlay,
            Ok(NFS) => Self::Nfs,
            Ok(CIFS | SMB2 | FUSE | PLAN9 | VIRTUALBOX) => Self::Shared,
            _ => Self::Unknown,
        }
    }

    /// The kind of the file system that holds the existing `path`.
    #[cfg(target_os = "macos")]
    pub fn detect(path: &Path) -> Self {
        let Ok(file_system) = rustix::fs::statfs(path) else { return Self::Unknown };
        match file_system.f_fstypename.map(|byte| byte as u8) {
            [b'a', b'p', b'f', b's', 0, ..] | [b'h', b'f', b's', 0, ..] => Self::Local,
            [b'n', b'f', b's', 0, ..] => Self::Nfs,
            _ if file_system.f_flags & libc::MNT_LOCAL as u32 == 0 => Self::Shared,
            _ => Self::Unknown,
        }
    }

    /// Whether other machines may use it, so that it has neither shared memory nor reliable change notifications.
    pub fn is_shared(self) -> bool {
        matches!(self, Self::Nfs | Self::Shared)
    }

    /// Whether a file has the same inode number after a remount.
    pub fn has_stable_inodes(self) -> bool {
        matches!(self, Self::Local | Self::Nfs)
    }
}
