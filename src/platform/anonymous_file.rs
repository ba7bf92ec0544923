//! Files that have no name until they are complete, so that a killed process leaves nothing behind.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use rustix::fs::{AtFlags, CWD};

/// Returns `None` where the system or the file system of `directory` has no such files.
#[cfg(target_os = "linux")]
pub fn create_anonymous_file(directory: &Path, mode: u32) -> Option<File> {
    use std::os::unix::fs::OpenOptionsExt;

    let file = File::options().write(true).custom_flags(libc::O_TMPFILE).mode(mode).open(directory).ok()?;
    Path::new(&format_descriptor_path(&file)).exists().then_some(file)
}

/// Returns `None` where the system or the file system of `directory` has no such files.
#[cfg(not(target_os = "linux"))]
pub fn create_anonymous_file(_directory: &Path, _mode: u32) -> Option<File> {
    None
}

/// Gives `file` the name `path`. Fails if `path` exists.
pub fn link_anonymous_file(file: &File, path: &Path) -> io::Result<()> {
    Ok(rustix::fs::linkat(CWD, format_descriptor_path(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
}

fn format_descriptor_path(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}
