//! Canonical paths, and the system's own locations.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Component, Path, PathBuf};

use super::{IS_LINUX, IS_MACOS};

/// Resolves `..` and symbolic links in the absolute `path` as the kernel would, also where the path or a link's target
/// does not exist yet. On macOS, whose file systems ignore letter case, existing names get their stored case.
pub fn real_path(path: &Path) -> PathBuf {
    // More than any kernel follows, so a path that exhausts them cannot be opened either.
    let (mut resolved_path, mut remaining_link_count) = (PathBuf::new(), 64);
    append_resolved(&mut resolved_path, path, &mut remaining_link_count);
    if IS_MACOS { canonicalize_existing_prefix(resolved_path) } else { resolved_path }
}

fn append_resolved(resolved_path: &mut PathBuf, path: &Path, remaining_link_count: &mut u32) {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved_path.pop()),
            Component::RootDir | Component::Prefix(_) => resolved_path.push(component),
            Component::Normal(name) => {
                resolved_path.push(name);
                if *remaining_link_count > 0
                    && let Ok(target) = resolved_path.read_link()
                {
                    *remaining_link_count -= 1;
                    resolved_path.pop();
                    append_resolved(resolved_path, &target, remaining_link_count);
                }
            }
        }
    }
}

fn canonicalize_existing_prefix(path: PathBuf) -> PathBuf {
    let canonicalize =
        |prefix: &Path| Some(prefix.canonicalize().ok()?.iter().chain(path.strip_prefix(prefix).ok()?).collect());
    path.ancestors().find_map(canonicalize).unwrap_or(path)
}

/// The running executable. On Linux the path still works after the file has been replaced.
pub fn get_current_executable() -> io::Result<PathBuf> {
    if IS_LINUX { Ok(format!("/proc/{}/exe", std::process::id()).into()) } else { std::env::current_exe() }
}

/// Calls `open` with a path to `socket` that fits a socket address, which holds about a hundred bytes.
pub fn open_socket_path<T>(socket: &Path, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match socket.parent().zip(socket.file_name()) {
        Some((directory, name)) if IS_LINUX && socket.as_os_str().len() > 100 => {
            let directory = File::open(directory)?;
            open(&Path::new("/proc/self/fd").join(directory.as_raw_fd().to_string()).join(name))
        }
        _ => open(socket),
    }
}

/// The per-user temporary directory of macOS, which `mktemp` and Apple's tool shims use whatever `TMPDIR` says.
#[cfg(target_os = "macos")]
pub fn get_user_temporary_directory() -> Option<PathBuf> {
    let mut buffer = [0u8; libc::PATH_MAX as usize];
    // SAFETY: the length is that of `buffer`.
    unsafe { libc::confstr(libc::_CS_DARWIN_USER_TEMP_DIR, buffer.as_mut_ptr().cast(), buffer.len()) };
    Path::new(std::ffi::CStr::from_bytes_until_nul(&buffer).ok()?.to_str().ok()?).canonicalize().ok()
}

/// The per-user temporary directory of macOS. Linux has none.
#[cfg(not(target_os = "macos"))]
pub fn get_user_temporary_directory() -> Option<PathBuf> {
    None
}

/// Whether the C library's `fnmatch` matches `name` against the glob `pattern`, as bash would.
pub fn matches_shell_pattern(pattern: &str, name: &str) -> bool {
    let (Ok(pattern), Ok(name)) = (std::ffi::CString::new(pattern), std::ffi::CString::new(name)) else { return false };
    // SAFETY: both are NUL-terminated strings that outlive the call, which only reads them.
    unsafe { libc::fnmatch(pattern.as_ptr(), name.as_ptr(), 0) == 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn canonical_prefix_keeps_the_components_that_do_not_exist() {
        let directory = tempfile::tempdir().unwrap();
        let expected = directory.path().canonicalize().unwrap().join("missing/dag.py");
        assert_eq!(canonicalize_existing_prefix(directory.path().join("missing/dag.py")), expected);
    }
}
