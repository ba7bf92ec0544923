//! A file that is written beside its destination and gets its name only when it is complete.

use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::{Builder, TempPath};

use crate::platform::{create_anonymous_file, link_anonymous_file};
use crate::process::RemoveOnExit;

const TEMPORARY_PREFIX: &str = ".otto-";

/// If Otto is interrupted or killed first, no temporary file stays.
pub struct StagedFile {
    pub file: File,
    destination: PathBuf,
    /// `None` for an anonymous file.
    temporary_name: Option<(TempPath, RemoveOnExit)>,
}

impl StagedFile {
    /// The umask applies to `mode`.
    pub fn create(destination: &Path, mode: u32) -> Result<Self> {
        let (directory, destination) = (get_directory(destination)?, destination.to_owned());
        if let Some(file) = create_anonymous_file(directory, mode) {
            return Ok(Self { file, destination, temporary_name: None });
        }
        let temporary_file =
            Builder::new().prefix(TEMPORARY_PREFIX).permissions(Permissions::from_mode(mode)).tempfile_in(directory)?;
        let (file, path) = temporary_file.into_parts();
        let guard = RemoveOnExit::new(&path);
        Ok(Self { file, destination, temporary_name: Some((path, guard)) })
    }

    /// Fails if the destination exists.
    pub fn persist_new(self) -> Result<()> {
        Ok(match self.temporary_name {
            Some((path, _guard)) => path.persist_noclobber(&self.destination).map_err(|failure| failure.error),
            None => link_anonymous_file(&self.file, &self.destination),
        }?)
    }

    /// Replaces the destination atomically.
    pub fn persist_overwrite(self) -> Result<()> {
        match self.temporary_name {
            Some((path, _guard)) => Ok(path.persist(&self.destination)?),
            None => replace_with_link(&self.destination, |name| link_anonymous_file(&self.file, name)),
        }
    }
}

/// Atomically replaces `destination` with the hard link that `create_link` makes.
pub fn replace_with_link(destination: &Path, create_link: impl Fn(&Path) -> std::io::Result<()>) -> Result<()> {
    let create_guarded_link = |name: &Path| {
        let guard = RemoveOnExit::new(name);
        create_link(name).map(|()| guard)
    };
    Builder::new()
        .prefix(TEMPORARY_PREFIX)
        .make_in(get_directory(destination)?, create_guarded_link)?
        .persist(destination)
        .map_err(|failure| failure.error)?;
    Ok(())
}

fn get_directory(path: &Path) -> Result<&Path> {
    path.parent().with_context(|| format!("{} has no parent directory", path.display()))
}
