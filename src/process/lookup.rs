//! The one lookup of executables that run outside the sandbox without approval.
//!
//! A path is trusted if resolving it never enters a directory that a sandboxed command can write.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail};

use super::variables::ChildVariables;
use crate::settings::{Environment, Settings, is_executable};

/// Linux follows at most 40 links in one path.
const MAX_LINK_COUNT: u32 = 40;
/// Linux reads this much of a `#!` line.
const MAX_SHEBANG_BYTES: u64 = 256;

/// Variables that name files or directories from which a program loads code or other programs.
const CODE_PATH_VARIABLES: &str = "PATH LD_LIBRARY_PATH LD_PRELOAD LD_AUDIT DYLD_LIBRARY_PATH DYLD_INSERT_LIBRARIES \
    DYLD_FALLBACK_LIBRARY_PATH PYTHONPATH PYTHONHOME PYTHONUSERBASE VIRTUAL_ENV CONDA_PREFIX UV_PROJECT_ENVIRONMENT \
    BASH_ENV PERL5LIB RUBYLIB NODE_PATH GIT_EXEC_PATH DOCKER_CONFIG TESSDATA_PREFIX";

#[derive(Clone)]
pub(super) struct ExecutableLookup {
    env: Environment,
    writable_directories: Vec<PathBuf>,
}

/// Returns the trusted executable `name`: the first on `PATH`, or `name` itself if it is an absolute path.
pub fn find_trusted_executable(settings: &Settings, name: impl AsRef<Path>) -> Result<PathBuf> {
    ExecutableLookup::new(settings).find_executable(name.as_ref())
}

/// Whether no sandboxed command can change `path`, a link on the way to it, or the interpreter of its `#!` line.
pub fn is_trusted_executable(settings: &Settings, path: &Path) -> bool {
    ExecutableLookup::new(settings).is_trusted_executable(path)
}

impl ExecutableLookup {
    pub fn new(settings: &Settings) -> Self {
        Self { env: settings.env.clone(), writable_directories: settings.writable_directories.to_vec() }
    }

    /// The first trusted executable `name`. The error distinguishes a missing executable from an untrusted one.
    pub fn find_executable(&self, name: &Path) -> Result<PathBuf> {
        let candidates: Vec<PathBuf> = match name.is_absolute() {
            true => is_executable(name).then(|| name.to_owned()).into_iter().collect(),
            false => self.env.find_executables(&name.to_string_lossy()).collect(),
        };
        match (candidates.iter().find(|path| self.is_trusted_executable(path)), candidates.first()) {
            (Some(path), _) => Ok(path.clone()),
            (None, Some(path)) => bail!(
                "{} is in a working directory or depends on one, so Otto does not run it outside the sandbox. Install \
                 it elsewhere",
                path.display()
            ),
            (None, None) => bail!("{} was not found. Install it, or check PATH", name.display()),
        }
    }

    /// Removes the untrusted entries of `CODE_PATH_VARIABLES`, and unsets a variable that has no other.
    pub fn remove_untrusted_paths(&self, variables: &mut ChildVariables) {
        for name in CODE_PATH_VARIABLES.split_whitespace() {
            let Some(value) = variables.remove(OsStr::new(name)) else { continue };
            let entries: Vec<PathBuf> =
                std::env::split_paths(&value).filter(|path| self.is_trusted_path(path)).collect();
            if let Some(value) = std::env::join_paths(entries).ok().filter(|value| !value.is_empty()) {
                variables.insert(name.into(), value);
            }
        }
        // Without `PATH`, some programs search the current directory.
        variables.entry("PATH".into()).or_insert_with(|| "/usr/bin:/bin".into());
    }

    fn is_trusted_executable(&self, path: &Path) -> bool {
        self.is_trusted_path(path)
            && read_interpreter(path).is_none_or(|interpreter| self.is_trusted_path(&interpreter))
    }

    fn is_trusted_path(&self, path: &Path) -> bool {
        path.is_absolute() && self.resolve_trusted(&mut PathBuf::new(), path, &mut 0)
    }

    /// Appends `path` to `resolved_path`, following links. False if any step is in a writable directory.
    fn resolve_trusted(&self, resolved_path: &mut PathBuf, path: &Path, link_count: &mut u32) -> bool {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(resolved_path.pop()),
                _ => resolved_path.push(component),
            }
            if self.writable_directories.iter().any(|directory| resolved_path.starts_with(directory)) {
                return false;
            }
            if let Ok(target) = resolved_path.read_link() {
                *link_count += 1;
                resolved_path.pop();
                if *link_count > MAX_LINK_COUNT || !self.resolve_trusted(resolved_path, &target, link_count) {
                    return false;
                }
            }
        }
        true
    }
}

fn read_interpreter(script: &Path) -> Option<PathBuf> {
    let mut shebang_bytes = Vec::new();
    script.is_file().then(|| File::open(script))?.ok()?.take(MAX_SHEBANG_BYTES).read_to_end(&mut shebang_bytes).ok()?;
    let interpreter = shebang_bytes.strip_prefix(b"#!")?.trim_ascii_start().split(u8::is_ascii_whitespace).next()?;
    Some(OsStr::from_bytes(interpreter).into())
}
