//! Makes the user's tool caches usable in the sandbox without making them writable.
//!
//! Tools create locks, logs and new entries beside the entries that they read, so a read-only cache fails. Each cache
//! is therefore mirrored in the scratch directory: real directories that hold links to the read-only entries. Unlike
//! an overlay mount, this works with bubblewrap before 0.11 and with Seatbelt, and changing an existing virtualenv
//! fails instead of appearing to succeed.
//!
//! uv cannot install a wheel through a link, so its cache is an overlay where bubblewrap supports that. Its mirror
//! covers only index pages and ready-made environments.
//!
//! Sandboxed commands can write to the mirror, so it is updated through descriptors, and no link in it is followed.

use std::ffi::OsStr;
use std::fs::{self, DirEntry, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags};

use crate::platform::real_path;
use crate::process::SandboxPolicy;
use crate::process::variables::ChildVariables;
use crate::settings::Environment;

/// Small files that tools rewrite in place: pre-commit's database and poetry's choice of interpreter.
const COPIED_FILES: [&str; 2] = ["db.db", "envs.toml"];

/// Locks must be writable. uv follows a `.rev` pointer without checking that its archive exists.
const SKIPPED_SUFFIXES: [&str; 3] = [".lock", ".locks", ".rev"];

struct ToolCache {
    /// The variable that overrides the cache's location.
    variable: Option<&'static str>,
    /// The mirror's name under `XDG_CACHE_HOME`.
    name: &'static str,
    /// Default locations in order. `$CACHE` and `$DATA` are the XDG base directories; others are relative to home.
    locations: &'static [&'static str],
    /// The prefixes of the top-level entries to mirror, each with the number of directory levels to recreate.
    entries: &'static [(&'static str, usize)],
}

const UV_CACHE: ToolCache = ToolCache {
    variable: Some("UV_CACHE_DIR"),
    name: "uv",
    locations: &["$CACHE/uv"],
    entries: &[("archive-", 1), ("simple-", 3), ("flat-index-", 3), ("wheels-", 4), ("environments-", 2)],
};

const TOOL_CACHES: [ToolCache; 8] = [
    ToolCache {
        variable: Some("POETRY_CACHE_DIR"),
        name: "pypoetry",
        locations: &["$CACHE/pypoetry", "Library/Caches/pypoetry"],
        entries: &[("virtualenvs", 1)],
    },
    // The database holds absolute paths to the hooks' repositories.
    ToolCache {
        variable: Some("PRE_COMMIT_HOME"),
        name: "pre-commit",
        locations: &["$CACHE/pre-commit"],
        entries: &[("db.db", 0)],
    },
    ToolCache {
        variable: Some("PREK_HOME"),
        name: "prek",
        locations: &["$CACHE/prek"],
        entries: &[("repos", 1), ("hooks", 1), ("tools", 2)],
    },
    ToolCache { variable: Some("UV_TOOL_DIR"), name: "uv-tools", locations: &["$DATA/uv/tools"], entries: &[("", 1)] },
    // With `PIPX_HOME` set, pipx keeps its cache there too.
    ToolCache { variable: None, name: "pipx-home/.cache", locations: &["$CACHE/pipx"], entries: &[("", 0)] },
    ToolCache {
        variable: Some("PIPX_HOME"),
        name: "pipx-home",
        locations: &[".local/pipx", "$DATA/pipx", "Library/Application Support/pipx"],
        entries: &[("venvs", 1), ("shared", 0), (".cache", 1)],
    },
    ToolCache { variable: None, name: "ms-playwright", locations: &["$CACHE/ms-playwright"], entries: &[("", 0)] },
    ToolCache { variable: None, name: "huggingface", locations: &["$CACHE/huggingface"], entries: &[("hub", 1)] },
];

impl ToolCache {
    /// The configured location, or else the first default one that exists.
    fn find_directory(&self, env: &Environment) -> Option<PathBuf> {
        let home = env.get_path("HOME")?;
        let expand_location = |location: &&str| match location.split_once('/') {
            Some(("$CACHE", name)) => env.get_path("XDG_CACHE_HOME").unwrap_or_else(|| home.join(".cache")).join(name),
            Some(("$DATA", name)) => {
                env.get_path("XDG_DATA_HOME").unwrap_or_else(|| home.join(".local/share")).join(name)
            }
            _ => home.join(location),
        };
        let find_default = || self.locations.iter().map(expand_location).find(|path| path.is_dir());
        self.variable.and_then(|name| env.get_path(name)).or_else(find_default).filter(|path| path.is_absolute())
    }
}

/// Updates the mirror of each existing cache, and points `variables` at it.
///
/// Returns uv's cache directory instead of mirroring it, if `supports_overlay` accepts that directory.
pub fn prepare_caches(
    variables: &mut ChildVariables,
    sandbox: &SandboxPolicy,
    env: &Environment,
    supports_overlay: impl FnOnce(&Path) -> bool,
) -> Option<PathBuf> {
    if !sandbox.is_confined || !sandbox.scratch_directory.is_absolute() {
        return None;
    }
    let runs_programs = sandbox.writable_paths.iter().any(|directory| *directory != sandbox.scratch_directory);
    let uv_directory = UV_CACHE.find_directory(env).filter(|_| runs_programs).map(|path| real_path(&path));
    // An overlay would cover the mounts that hide or protect paths inside it.
    let overlaps = |path: &PathBuf| {
        sandbox
            .hidden_paths
            .iter()
            .chain(&sandbox.writable_paths)
            .any(|other| other.starts_with(path) || path.starts_with(other))
    };
    let overlay_directory = uv_directory.filter(|path| !overlaps(path) && supports_overlay(path));
    if let Some(directory) = &overlay_directory {
        variables.insert("UV_CACHE_DIR".into(), directory.into());
    }
    for cache in TOOL_CACHES.iter().chain((sandbox.may_run_uv && overlay_directory.is_none()).then_some(&UV_CACHE)) {
        let Some(source) = cache.find_directory(env) else { continue };
        if let Err(error) = update_mirror(cache, &source, &sandbox.scratch_directory) {
            tracing::debug!("cannot mirror {}: {error}", source.display());
        }
        // Where `XDG_CACHE_HOME` is enough, the variable would also override a location in the tool's configuration.
        let is_in_cache_home = source.ends_with(Path::new(".cache").join(cache.name));
        let needs_variable = !is_in_cache_home || cache.variable.is_some_and(|name| env.get_path(name).is_some());
        if let Some(name) = cache.variable.filter(|_| needs_variable) {
            variables.insert(name.into(), sandbox.scratch_directory.join("cache").join(cache.name).into());
        }
    }
    overlay_directory
}

fn update_mirror(cache: &ToolCache, source: &Path, scratch: &Path) -> io::Result<()> {
    let scratch = rustix::fs::openat(CWD, scratch, DIRECTORY_FLAGS, Mode::empty())?;
    let mut mirror = create_directory(&scratch, "cache".as_ref())?;
    for name in Path::new(cache.name) {
        mirror = create_directory(&mirror, name)?;
    }
    for entry in fs::read_dir(source)?.flatten() {
        let name = entry.file_name();
        let rule = cache.entries.iter().find(|(prefix, _)| name.as_encoded_bytes().starts_with(prefix.as_bytes()));
        if let Some((_, depth)) = rule {
            mirror_entry(&entry, &mirror, *depth);
        }
    }
    Ok(())
}

const DIRECTORY_FLAGS: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

fn create_directory(parent: &OwnedFd, name: &OsStr) -> io::Result<OwnedFd> {
    // If this fails for another reason than an existing entry, opening fails too.
    let _ = rustix::fs::mkdirat(parent, name, Mode::RWXU);
    Ok(rustix::fs::openat(parent, name, DIRECTORY_FLAGS, Mode::empty())?)
}

/// An entry that cannot be mirrored is a cache miss. One that the mirror has already is kept.
fn mirror_entry(entry: &DirEntry, mirror: &OwnedFd, depth: usize) {
    let (name, source) = (entry.file_name(), entry.path());
    let Ok(file_type) = entry.file_type() else { return };
    let is_uv_archive = source
        .parent()
        .and_then(Path::file_name)
        .is_some_and(|parent| parent.as_encoded_bytes().starts_with(b"archive-v"));
    if is_uv_archive && !source.join("pyvenv.cfg").exists() {
        return;
    }
    if file_type.is_dir() && depth > 0 {
        let Ok(directory) = create_directory(mirror, &name) else { return };
        for child in fs::read_dir(&source).into_iter().flatten().flatten() {
            mirror_entry(&child, &directory, depth - 1);
        }
    } else if file_type.is_file() && COPIED_FILES.iter().any(|copied_name| name == *copied_name) {
        let _ = copy_if_newer(&source, mirror, &name);
    } else if !SKIPPED_SUFFIXES.iter().any(|suffix| name.as_encoded_bytes().ends_with(suffix.as_bytes())) {
        let _ = rustix::fs::symlinkat::<PathBuf, _, _>(source, mirror, &name);
    }
}

fn copy_if_newer(source: &Path, mirror: &OwnedFd, name: &OsStr) -> io::Result<()> {
    let mut source_file = File::open(source)?;
    let source_seconds = source_file.metadata()?.mtime();
    if rustix::fs::statat(mirror, name, AtFlags::SYMLINK_NOFOLLOW).is_ok_and(|copy| copy.st_mtime > source_seconds) {
        return Ok(());
    }
    let _ = rustix::fs::unlinkat(mirror, name, AtFlags::empty());
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut copy = File::from(rustix::fs::openat(mirror, name, flags, Mode::RUSR | Mode::WUSR)?);
    io::copy(&mut source_file, &mut copy).map(drop)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn create_fixture() -> (tempfile::TempDir, SandboxPolicy, Environment) {
        let root = tempfile::tempdir().unwrap();
        let [home, scratch] = ["home", "scratch"].map(|name| root.path().join(name));
        fs::create_dir_all(home.join(".cache/pypoetry/virtualenvs/orders-py3.12")).unwrap();
        fs::write(home.join(".cache/pypoetry/virtualenvs/envs.toml"), "").unwrap();
        fs::create_dir(&scratch).unwrap();
        (
            root,
            SandboxPolicy { is_confined: true, scratch_directory: scratch, ..SandboxPolicy::default() },
            [("HOME", home)].into_iter().collect(),
        )
    }

    #[test]
    fn mirror_links_virtualenvs_and_copies_files_that_are_rewritten() {
        let (_root, sandbox, env) = create_fixture();
        prepare_caches(&mut ChildVariables::new(), &sandbox, &env, |_| false);
        let mirror = sandbox.scratch_directory.join("cache/pypoetry/virtualenvs");
        assert!(mirror.join("orders-py3.12").is_symlink() && mirror.join("orders-py3.12").is_dir());
        assert!(mirror.join("envs.toml").symlink_metadata().unwrap().is_file());
    }

    #[test]
    fn mirror_is_not_written_through_a_link() {
        let (root, sandbox, env) = create_fixture();
        let outside_directory = root.path().join("outside");
        fs::create_dir(&outside_directory).unwrap();
        symlink(&outside_directory, sandbox.scratch_directory.join("cache")).unwrap();
        prepare_caches(&mut ChildVariables::new(), &sandbox, &env, |_| false);
        assert_eq!(fs::read_dir(outside_directory).unwrap().count(), 0);
    }
}
