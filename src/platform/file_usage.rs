//! Whether other processes, in any container, have a file open.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

pub use system::WriteCloseCounter;

/// Whether any process has the regular file at `path` open or mapped for writing. `None` if the system cannot tell.
pub fn is_open_for_writing(path: &Path) -> Option<bool> {
    system::is_open_for_writing(&open_file(path)?, path)
}

/// Like [`is_open_for_writing`], but false if the system cannot tell or the writer is about to close the file.
pub fn has_persistent_writer(path: &Path) -> bool {
    is_persistently_open(|| is_open_for_writing(path) == Some(true))
}

/// Between `fork` and `exec`, a child process still holds the descriptors that its parent has just closed.
fn is_persistently_open(is_open: impl Fn() -> bool) -> bool {
    [0, 5, 25].into_iter().all(|delay_milliseconds| {
        std::thread::sleep(Duration::from_millis(delay_milliseconds));
        is_open()
    })
}

/// Whether another process has the regular file at `path` open, or holds a lock on it as SQLite and DuckDB do.
pub fn is_file_in_use(path: &Path) -> bool {
    open_file(path)
        .is_some_and(|file| is_locked(&file) || is_persistently_open(|| system::is_open_elsewhere(&file, path)))
}

fn open_file(path: &Path) -> Option<File> {
    File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path).ok()
}

fn is_locked(file: &File) -> bool {
    // SAFETY: an all-zero `flock` is valid and covers the whole file, and the pointer is to a local.
    unsafe {
        let mut lock: libc::flock = std::mem::zeroed();
        lock.l_type = libc::F_WRLCK as _;
        libc::fcntl(file.as_raw_fd(), libc::F_GETLK, &mut lock) == 0 && lock.l_type != libc::F_UNLCK as libc::c_short
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::collections::HashMap;
    use std::fs::File;
    use std::io;
    use std::mem::MaybeUninit;
    use std::os::fd::{AsRawFd, OwnedFd};
    use std::path::Path;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

    const F_SETSIG: libc::c_int = 10;

    pub fn is_open_for_writing(file: &File, _path: &Path) -> Option<bool> {
        is_lease_refused(file, libc::F_RDLCK)
    }

    pub fn is_open_elsewhere(file: &File, _path: &Path) -> bool {
        is_lease_refused(file, libc::F_WRLCK) == Some(true)
    }

    /// The kernel refuses a read lease while the file has a writer, and a write lease while it has any other user.
    fn is_lease_refused(file: &File, lease_type: libc::c_int) -> Option<bool> {
        let descriptor = file.as_raw_fd();
        // SAFETY: the calls take only integers. An open during the lease raises a signal, so it is set to one that is
        // ignored by default.
        unsafe {
            libc::fcntl(descriptor, F_SETSIG, libc::SIGURG);
            if libc::fcntl(descriptor, libc::F_SETLEASE, lease_type) != 0 {
                return (io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock).then_some(true);
            }
            libc::fcntl(descriptor, libc::F_SETLEASE, libc::F_UNLCK);
        }
        Some(false)
    }

    /// Counts how often each watched file is closed after any process opened it for writing.
    #[derive(Default)]
    pub struct WriteCloseCounter {
        /// Created for the first watch.
        inotify: Option<OwnedFd>,
        close_counts: HashMap<i32, usize>,
    }

    impl WriteCloseCounter {
        /// Starts counting from zero for the file at `path`. Returns its watch descriptor, or `None` on failure.
        pub fn add_watch(&mut self, path: &Path) -> Option<i32> {
            self.read_events();
            if self.inotify.is_none() {
                self.inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
            }
            let inotify = self.inotify.as_ref()?;
            // The kernel merges identical consecutive events. The directory's copies keep them apart.
            inotify::add_watch(inotify, path.parent()?, WatchFlags::CLOSE_WRITE).ok()?;
            let descriptor = inotify::add_watch(inotify, path, WatchFlags::CLOSE_WRITE).ok()?;
            self.close_counts.insert(descriptor, 0);
            Some(descriptor)
        }

        pub fn remove_watch(&mut self, descriptor: i32) {
            if let (Some(inotify), Some(_)) = (&self.inotify, self.close_counts.remove(&descriptor)) {
                // The kernel has already removed the watch of a deleted file.
                let _ = inotify::remove_watch(inotify, descriptor);
            }
        }

        /// The count of the watch with this `descriptor`.
        pub fn read_count(&mut self, descriptor: i32) -> usize {
            self.read_events();
            self.close_counts.get(&descriptor).copied().unwrap_or_default()
        }

        fn read_events(&mut self) {
            let (mut buffer, Some(inotify)) = ([MaybeUninit::uninit(); 4096], &self.inotify) else { return };
            let mut reader = inotify::Reader::new(inotify, &mut buffer);
            while let Ok(event) = reader.next() {
                if let Some(close_count) = self.close_counts.get_mut(&event.wd()) {
                    *close_count += usize::from(event.events().contains(ReadFlags::CLOSE_WRITE));
                }
            }
        }
    }

    impl Drop for WriteCloseCounter {
        fn drop(&mut self) {
            // Closing an inotify descriptor waits for a kernel grace period of several milliseconds.
            if let Some(inotify) = self.inotify.take() {
                let _ = std::thread::Builder::new().spawn(|| drop(inotify));
            }
        }
    }
}

#[cfg(target_os = "macos")]
mod system {
    use std::ffi::{CString, c_char, c_int, c_void};
    use std::fs::File;
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;

    const PROC_ALL_PIDS: u32 = 1;
    const PROC_LISTPIDSPATH_EXCLUDE_EVTONLY: u32 = 2;

    unsafe extern "C" {
        fn proc_listpidspath(
            selector: u32,
            selector_argument: u32,
            path: *const c_char,
            path_flags: u32,
            buffer: *mut c_void,
            buffer_size: c_int,
        ) -> c_int;
    }

    pub fn is_open_for_writing(_file: &File, _path: &Path) -> Option<bool> {
        None
    }

    pub fn is_open_elsewhere(_file: &File, path: &Path) -> bool {
        let Ok(path) = CString::new(path.as_os_str().as_bytes()) else { return false };
        let mut process_ids = [0 as libc::pid_t; 16];
        let (buffer, buffer_size) = (process_ids.as_mut_ptr().cast(), size_of_val(&process_ids) as c_int);
        // SAFETY: `path` is a C string, and `buffer_size` is the size of `buffer`.
        unsafe {
            proc_listpidspath(PROC_ALL_PIDS, 0, path.as_ptr(), PROC_LISTPIDSPATH_EXCLUDE_EVTONLY, buffer, buffer_size)
        };
        process_ids.iter().any(|&id| id > 0 && id.cast_unsigned() != std::process::id())
    }

    /// Counts how often a file is closed after any process opened it for writing. macOS reports no such event.
    #[derive(Default)]
    pub struct WriteCloseCounter(());

    impl WriteCloseCounter {
        pub fn add_watch(&mut self, _path: &Path) -> Option<i32> {
            None
        }

        pub fn remove_watch(&mut self, _descriptor: i32) {}

        pub fn read_count(&mut self, _descriptor: i32) -> usize {
            0
        }
    }
}
