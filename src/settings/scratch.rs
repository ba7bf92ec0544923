//! A chat's scratch directory. It is removed when the chat closes or, if Otto is killed, at a later start.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;

const DIRECTORY_PREFIX: &str = "otto-scratch-";
/// A newer directory may be one that another process has created and is about to lock.
const MIN_STALE_AGE: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct ScratchDirectory {
    directory: TempDir,
    _lock: File,
}

impl ScratchDirectory {
    /// Creates and locks a directory in `temp_directory`, and removes stale ones in the background.
    pub fn new_in(temp_directory: &Path) -> io::Result<Self> {
        let directory = tempfile::Builder::new()
            .prefix(DIRECTORY_PREFIX)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(temp_directory)?;
        let lock = File::open(directory.path())?;
        // If locking is unsupported, `remove_stale_directories` cannot acquire a lock either.
        let _ = lock.lock_shared();
        let temp_directory = temp_directory.to_owned();
        std::thread::spawn(move || remove_stale_directories(&temp_directory));
        Ok(Self { directory, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }
}

fn remove_stale_directories(temp_directory: &Path) {
    let is_owned_and_old = |metadata: fs::Metadata| {
        let age = metadata.modified().ok().and_then(|time| time.elapsed().ok());
        metadata.is_dir() && metadata.uid() == rustix::process::getuid().as_raw() && age > Some(MIN_STALE_AGE)
    };
    for entry in fs::read_dir(temp_directory).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(DIRECTORY_PREFIX.as_bytes())
            && entry.metadata().is_ok_and(is_owned_and_old)
            && File::open(entry.path()).is_ok_and(|directory| directory.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_old_unlocked_scratch_directory_is_removed() {
        let temp_directory = tempfile::tempdir().unwrap();
        let locked_scratch = ScratchDirectory::new_in(temp_directory.path()).unwrap();
        let [stale_path, recent_path, unrelated_path] =
            ["otto-scratch-a", "otto-scratch-b", "otto-notes"].map(|name| temp_directory.path().join(name));
        for directory in [&stale_path, &recent_path, &unrelated_path] {
            fs::create_dir(directory).unwrap();
        }
        for directory in [locked_scratch.path(), &unrelated_path, &stale_path] {
            File::open(directory).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        }
        // The cleanup that `new_in` started may hold the lock briefly.
        assert!((0..1000).any(|_| {
            remove_stale_directories(temp_directory.path());
            std::thread::sleep(Duration::from_millis(1));
            !stale_path.exists()
        }));
        assert!([locked_scratch.path(), &recent_path, &unrelated_path].iter().all(|directory| directory.exists()));
    }
}
