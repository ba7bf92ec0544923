//! Change notifications for directory listings: inotify on Linux, and none elsewhere.

#[cfg(target_os = "linux")]
pub use linux::DirectoryWatcher;
#[cfg(not(target_os = "linux"))]
pub use unsupported::DirectoryWatcher;

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::{BTreeSet, HashMap};
    use std::ffi::OsStr;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;
    use std::path::{Path, PathBuf};

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use rustix::io::Errno;

    use crate::platform::FileSystemKind;

    /// Watches are a per-user quota that editors need too.
    const QUOTA_DIVISOR: usize = 4;

    pub struct DirectoryWatcher {
        inotify: OwnedFd,
        directories: HashMap<i32, PathBuf>,
        max_watch_count: usize,
    }

    impl DirectoryWatcher {
        /// None if changes on the file system of `root` cannot be watched.
        pub fn new(root: &Path) -> Option<Self> {
            matches!(FileSystemKind::detect(root), FileSystemKind::Local | FileSystemKind::Overlay).then_some(())?;
            let quota = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok()?;
            let max_watch_count = quota.trim().parse::<usize>().ok()? / QUOTA_DIVISOR;
            let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            Some(Self { inotify, directories: HashMap::new(), max_watch_count })
        }

        /// Returns the watch descriptor, or None if `directory` must be polled.
        pub fn add_watch(&mut self, directory: &Path) -> Option<i32> {
            (self.directories.len() < self.max_watch_count).then_some(())?;
            let entry_events = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::ATTRIB;
            let self_events = WatchFlags::DELETE_SELF | WatchFlags::MOVE_SELF;
            let flags = entry_events | self_events | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;
            let descriptor = inotify::add_watch(&self.inotify, directory, flags).ok()?;
            // A directory that has moved, or is mounted twice, has one descriptor for both paths.
            (self.directories.entry(descriptor).or_insert_with(|| directory.to_owned()) == directory)
                .then_some(descriptor)
        }

        pub fn remove_watch(&mut self, descriptor: i32) {
            self.directories.remove(&descriptor);
            // The kernel has already removed the watch of a deleted directory.
            let _ = inotify::remove_watch(&self.inotify, descriptor);
        }

        /// The paths that were created, removed or replaced since the last call. None if events were lost.
        pub fn read_changed_paths(&mut self) -> Option<BTreeSet<PathBuf>> {
            let mut buffer = [MaybeUninit::uninit(); 16 * 1024];
            let mut reader = inotify::Reader::new(&self.inotify, &mut buffer);
            let mut paths = BTreeSet::new();
            loop {
                let event = match reader.next() {
                    Ok(event) if !event.events().contains(ReadFlags::QUEUE_OVERFLOW) => event,
                    Err(Errno::AGAIN) => return Some(paths),
                    Ok(_) | Err(_) => return None,
                };
                // A directory's attributes decide whether it can be listed. A file's do not matter.
                let is_file_attribute = event.events() == ReadFlags::ATTRIB;
                if let Some(directory) = self.directories.get(&event.wd()).filter(|_| !is_file_attribute) {
                    let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
                    paths.insert(name.map_or_else(|| directory.clone(), |name| directory.join(name)));
                }
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod unsupported {
    use std::collections::BTreeSet;
    use std::path::{Path, PathBuf};

    pub enum DirectoryWatcher {}

    impl DirectoryWatcher {
        pub fn new(_root: &Path) -> Option<Self> {
            None
        }

        pub fn add_watch(&mut self, _directory: &Path) -> Option<i32> {
            match *self {}
        }

        pub fn remove_watch(&mut self, _descriptor: i32) {
            match *self {}
        }

        pub fn read_changed_paths(&mut self) -> Option<BTreeSet<PathBuf>> {
            match *self {}
        }
    }
}
