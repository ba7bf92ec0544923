//! Turns a suspended system call into a [`WriteOperation`], resolving its paths as the calling thread sees them.

use std::cell::RefCell;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{AtFlags, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::super::WriteOperation;
use super::filter::{PathArgument, Syscall, WRITE_FLAGS, find_syscall};
use crate::platform::real_path;

const PAGE_BYTES: usize = 4096;
/// The kernel's own limit.
const MAX_SYMLINK_DEPTH: usize = 40;
const CONTAINER_SOCKET_NAMES: [&str; 4] = ["docker.sock", "docker.raw.sock", "podman.sock", "containerd.sock"];

/// The last directory that had the same canonical path for the caller as for Otto. Commands write many files to one
/// directory, and resolving it through `/proc` is most of the cost of a call.
#[derive(Default)]
pub struct DirectoryCache(RefCell<Option<PathBuf>>);

/// Returns `None` for a call that changes no path, or that the kernel will reject.
pub fn decode_notification(notification: &libc::seccomp_notif, cache: &DirectoryCache) -> Option<WriteOperation> {
    let caller = Caller { thread_id: notification.pid, arguments: notification.data.args, cache };
    let operation = decode_call(notification, caller);
    // Either may replace the cached directory, or one above it.
    if let Some(WriteOperation::Remove(path) | WriteOperation::Rename { source: path, .. }) = &operation {
        let is_exchange = matches!(operation, Some(WriteOperation::Rename { is_exchange: true, .. }));
        cache.0.borrow_mut().take_if(|directory| is_exchange || directory.starts_with(path));
    }
    operation
}

fn decode_call(notification: &libc::seccomp_notif, caller: Caller<'_>) -> Option<WriteOperation> {
    match (find_syscall(notification.data.nr)?, caller) {
        (Syscall::Connect, caller) => caller.decode_connect().ok().flatten(),
        (syscall, caller) => caller.decode(syscall).unwrap_or_else(|error| {
            (error.kind() == io::ErrorKind::PermissionDenied).then_some(WriteOperation::Unreadable)
        }),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum FinalSymlink {
    /// The call writes to the link's target.
    Follow,
    /// The call writes to the file, and fails on a link.
    Reject,
    /// The call changes the directory entry.
    Keep,
}

struct Caller<'a> {
    cache: &'a DirectoryCache,
    thread_id: u32,
    arguments: [u64; 6],
}

impl Caller<'_> {
    fn decode(&self, syscall: Syscall) -> io::Result<Option<WriteOperation>> {
        use FinalSymlink::{Follow, Keep};
        Ok(Some(match syscall {
            Syscall::Open { path, flags } => return self.decode_open(path, self.arguments[flags] as i32),
            Syscall::OpenWithStruct => {
                let mut fields = [[0; size_of::<u64>()]; 3];
                self.read_memory(self.arguments[2] as usize, fields.as_flattened_mut())?;
                let [flags, _mode, resolve_flags] = fields.map(u64::from_ne_bytes);
                let is_rooted = resolve_flags & ResolveFlags::IN_ROOT.bits() != 0;
                return self
                    .decode_open(if is_rooted { PathArgument::Rooted(0) } else { PathArgument::At(0) }, flags as i32);
            }
            Syscall::Truncate(path) => WriteOperation::Modify(self.resolve(path, Follow)?),
            Syscall::Create(path) => WriteOperation::Create(self.resolve(path, Keep)?),
            Syscall::Remove(path) => WriteOperation::Remove(self.resolve(path, Keep)?),
            Syscall::Link(path) => WriteOperation::Link(self.resolve(path, Keep)?),
            Syscall::SetMode { path, mode } => WriteOperation::SetMode {
                path: self.resolve(path, Follow)?,
                mode: mode.map(|index| self.arguments[index] as u32 & 0o7777),
            },
            Syscall::Rename { source, destination, flags } => WriteOperation::Rename {
                source: self.resolve(source, Keep)?,
                destination: self.resolve(destination, Keep)?,
                is_exchange: flags.is_some_and(|index| self.arguments[index] as u32 & libc::RENAME_EXCHANGE != 0),
            },
            Syscall::Connect => return Ok(None),
        }))
    }

    fn decode_open(&self, path: PathArgument, flags: i32) -> io::Result<Option<WriteOperation>> {
        let has_flags = |mask: i32| flags & mask == mask;
        Ok(if flags.cast_unsigned() & WRITE_FLAGS == 0 || has_flags(libc::O_TMPFILE) || has_flags(libc::O_PATH) {
            None
        } else if has_flags(libc::O_CREAT | libc::O_EXCL) {
            Some(WriteOperation::Create(self.resolve(path, FinalSymlink::Keep)?))
        } else {
            let final_symlink = if has_flags(libc::O_NOFOLLOW) { FinalSymlink::Reject } else { FinalSymlink::Follow };
            Some(WriteOperation::Modify(self.resolve(path, final_symlink)?))
        })
    }

    fn decode_connect(&self) -> io::Result<Option<WriteOperation>> {
        let mut address = [0; size_of::<libc::sockaddr_un>()];
        let length = address.len().min(self.arguments[2] as u32 as usize);
        self.read_memory(self.arguments[1] as usize, &mut address[..length])?;
        let (family, path) = address.split_at(size_of::<libc::sa_family_t>());
        let path = Path::new(OsStr::from_bytes(&path[..memchr::memchr(0, path).unwrap_or(path.len())]));
        let is_container_engine = family == (libc::AF_UNIX as libc::sa_family_t).to_ne_bytes()
            && CONTAINER_SOCKET_NAMES.iter().any(|name| path.ends_with(name));
        Ok(is_container_engine.then_some(WriteOperation::ConnectToContainerEngine))
    }

    fn resolve(&self, argument: PathArgument, final_symlink: FinalSymlink) -> io::Result<PathBuf> {
        let (descriptor, path) = match argument {
            PathArgument::Plain(index) => (libc::AT_FDCWD, self.read_path(index)?),
            PathArgument::At(index) => (self.arguments[index] as i32, self.read_path(index + 1)?),
            PathArgument::Rooted(index) => {
                let path = self.read_path(index + 1)?;
                (self.arguments[index] as i32, path.strip_prefix("/").unwrap_or(&path).to_owned())
            }
            PathArgument::Descriptor(index) => {
                (libc::AT_FDCWD, self.read_descriptor_path(self.arguments[index] as i32)?)
            }
        };
        let mut path = if path.is_absolute() { path } else { self.read_descriptor_path(descriptor)?.join(path) };
        if path == Path::new("/dev/null") {
            return Ok(path);
        }
        if self.is_plain_cached_entry(&path, final_symlink) {
            return Ok(path);
        }
        let root = rustix::fs::open(self.format_proc_path("root"), OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        for _ in 0..MAX_SYMLINK_DEPTH {
            path = self.expand_magic_link(path)?;
            let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Ok(real_path(&path)) };
            // Another traced thread may be about to create the directory, so a missing one is no reason to stop.
            let Ok((directory, parent)) = open_directory(&root, parent) else {
                return Ok(real_path(parent).join(name));
            };
            if is_same_directory(&directory, &parent) {
                self.cache.0.replace(Some(parent.clone()));
            }
            let inspects_file = final_symlink != FinalSymlink::Keep;
            let stat = inspects_file.then(|| rustix::fs::statat(&directory, name, AtFlags::SYMLINK_NOFOLLOW));
            let Some(Ok(stat)) = stat else { return Ok(parent.join(name)) };
            match FileType::from_raw_mode(stat.st_mode) {
                FileType::Symlink if final_symlink == FinalSymlink::Follow => {
                    path = parent.join(OsStr::from_bytes(rustix::fs::readlinkat(&directory, name, [])?.as_bytes()));
                }
                // The observer may replace a hard-linked file, which would lift a mount that protects it.
                FileType::RegularFile if stat.st_nlink > 1 && is_on_read_only_mount(&directory, name) => {
                    return Err(Errno::ROFS.into());
                }
                FileType::RegularFile | FileType::Directory => return Ok(parent.join(name)),
                _ => return Err(Errno::INVAL.into()),
            }
        }
        Err(Errno::LOOP.into())
    }

    /// Whether `path` is spelled as the cached directory and one name, and needs no further resolution.
    fn is_plain_cached_entry(&self, path: &Path, final_symlink: FinalSymlink) -> bool {
        let is_cached = |directory: &PathBuf| {
            let name = path
                .as_os_str()
                .as_bytes()
                .strip_prefix(directory.as_os_str().as_bytes())
                .and_then(|rest| rest.strip_prefix(b"/"));
            name.is_some_and(|name| !name.contains(&b'/') && !matches!(name, b"" | b"." | b".."))
        };
        let is_plain = || match path.symlink_metadata() {
            Ok(metadata) => metadata.is_file() && metadata.nlink() == 1,
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        };
        self.cache.0.borrow().as_ref().is_some_and(is_cached) && (final_symlink == FinalSymlink::Keep || is_plain())
    }

    /// `/proc/self` would name Otto, not the caller.
    fn expand_magic_link(&self, path: PathBuf) -> io::Result<PathBuf> {
        let prefixes = [("/dev/fd", "fd"), ("/proc/self", ""), ("/proc/thread-self", "")];
        let strip = |(prefix, start): &(&str, &str)| Some(Path::new(start).join(path.strip_prefix(prefix).ok()?));
        let Some(relative_path) = prefixes.iter().find_map(strip) else { return Ok(path) };
        let component_count = match relative_path.iter().next().and_then(OsStr::to_str) {
            Some("fd") => 2,
            Some("cwd" | "root") => 1,
            _ => return Ok(path),
        };
        let mut components = relative_path.iter();
        let link: PathBuf = components.by_ref().take(component_count).collect();
        Ok(self.read_proc_link(&link.to_string_lossy())?.join(components.as_path()))
    }

    fn read_descriptor_path(&self, descriptor: i32) -> io::Result<PathBuf> {
        match descriptor {
            libc::AT_FDCWD => self.read_proc_link("cwd"),
            _ => self.read_proc_link(&format!("fd/{descriptor}")),
        }
    }

    /// Fails for a pipe or socket, whose link is no path.
    fn read_proc_link(&self, name: &str) -> io::Result<PathBuf> {
        let target = match std::fs::read_link(self.format_proc_path(name)) {
            // The call can succeed in a directory that is too deep to name, so it must not pass as harmless.
            Err(error) if error.raw_os_error() == Some(libc::ENAMETOOLONG) => return Err(Errno::ACCESS.into()),
            result => result?,
        };
        if target.is_absolute() { Ok(target) } else { Err(Errno::NOENT.into()) }
    }

    fn format_proc_path(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.thread_id)
    }

    /// Reads the C string that argument `index` points to. No read crosses a page, since the next may be unmapped.
    fn read_path(&self, index: usize) -> io::Result<PathBuf> {
        let mut path = Vec::new();
        while path.len() < libc::PATH_MAX as usize {
            let address = (self.arguments[index] as usize).wrapping_add(path.len());
            let mut buffer = [0; 512];
            let buffer = &mut buffer[..(PAGE_BYTES - address % PAGE_BYTES).min(512)];
            self.read_memory(address, buffer)?;
            let end = memchr::memchr(0, buffer);
            path.extend_from_slice(&buffer[..end.unwrap_or(buffer.len())]);
            if end.is_some() {
                return Ok(OsString::from_vec(path).into());
            }
        }
        Err(Errno::NAMETOOLONG.into())
    }

    fn read_memory(&self, address: usize, buffer: &mut [u8]) -> io::Result<()> {
        let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        let remote = libc::iovec { iov_base: address as *mut libc::c_void, iov_len: buffer.len() };
        // SAFETY: `local` describes `buffer`, and the kernel validates `remote`.
        match unsafe { libc::process_vm_readv(self.thread_id.cast_signed(), &local, 1, &remote, 1, 0) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }
}

/// Opens `path` in the mount namespace whose root is `root`, and returns it with its canonical path.
fn open_directory(root: &OwnedFd, path: &Path) -> io::Result<(OwnedFd, PathBuf)> {
    let open = |resolve_flags| {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        loop {
            // `EAGAIN` means that a concurrent rename or mount raced with a `..` component.
            match rustix::fs::openat2(root, path, flags, Mode::empty(), ResolveFlags::IN_ROOT | resolve_flags) {
                Err(Errno::AGAIN) => {}
                result => return result,
            }
        }
    };
    if !path.components().any(|component| component == Component::ParentDir)
        && let Ok(directory) = open(ResolveFlags::NO_SYMLINKS)
    {
        return Ok((directory, path.components().collect()));
    }
    let directory = open(ResolveFlags::empty())?;
    let canonical_path = std::fs::read_link(format!("/proc/self/fd/{}", directory.as_raw_fd()))?;
    Ok((directory, canonical_path))
}

fn is_on_read_only_mount(directory: &OwnedFd, name: &OsStr) -> bool {
    let file = rustix::fs::openat(directory, name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty());
    let file_system = file.and_then(rustix::fs::fstatvfs);
    file_system.ok().is_none_or(|file_system| file_system.f_flag.contains(rustix::fs::StatVfsMountFlags::RDONLY))
}

/// Whether the caller's `directory` is what Otto finds at `path`.
fn is_same_directory(directory: &OwnedFd, path: &Path) -> bool {
    let stats = rustix::fs::fstat(directory).ok().zip(rustix::fs::lstat(path).ok());
    stats.is_some_and(|(first, second)| (first.st_dev, first.st_ino) == (second.st_dev, second.st_ino))
}
