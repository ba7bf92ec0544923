//! Translates a sandbox to bubblewrap's arguments.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use super::layout::{MountAccess, MountLayout};
use super::placeholders::{self, MountPlaceholders};
use super::private_tmp::{PrivateTmp, TMP_DIRECTORY, find_tmp_paths, has_private_tmp};
use super::{LaunchSpec, SandboxGuard, caches, sockets};
use crate::platform::{block_abstract_sockets, can_create_mount_namespace, real_path};
use crate::process::SandboxPolicy;

const SSH_CONFIG_DIRECTORY: &str = "/etc/ssh/ssh_config.d";

/// Adds the arguments for `sandbox` to `command`. Neither `--new-session` nor `--die-with-parent` is used: the caller
/// starts a session, and kills all of it.
pub fn configure_command(command: &mut Command, sandbox: &SandboxPolicy, launch: LaunchSpec<'_>) -> SandboxGuard {
    let mut layout = MountLayout::from_sandbox(sandbox);
    // An existing directory may be the placeholder of another sandbox, which could exit first.
    let existing_directories = sandbox.read_only_paths.iter().filter(|path| path.is_dir());
    let reserved_paths = sandbox.reserved_paths.iter().chain(existing_directories).map(|path| real_path(path));
    let placeholders = MountPlaceholders::acquire(
        reserved_paths.filter(|path| layout.get_parent_access(path) == MountAccess::Writable),
    );
    let mut ssh_config_copy = None;
    let bubblewrap = Path::new(command.get_program());
    let overlay_directory = caches::prepare_caches(launch.variables, sandbox, launch.user_env, |directory| {
        supports_overlay(bubblewrap, directory)
    });
    let is_home_tmp = launch.user_env.get_path("HOME").is_some_and(|home| home == Path::new(TMP_DIRECTORY));
    let private_tmp = (has_private_tmp(sandbox) && !is_home_tmp)
        .then(|| PrivateTmp::create(&mut layout, sandbox, &list_used_paths(sandbox, &launch)));
    // The dynamic loader would apply these to bubblewrap itself, which runs outside the sandbox.
    for (name, value) in launch.variables.extract_if(.., |name, _| name.as_encoded_bytes().starts_with(b"LD_")) {
        command.arg("--setenv").args([name, value]);
    }
    if sandbox.is_confined {
        command.args(["--unshare-all", "--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev"]);
        command.args(["--proc", "/proc"]);
        sockets::hide_sockets(&mut layout, launch.user_env);
        if sandbox.allows_network {
            command.arg("--share-net");
            block_abstract_sockets(command);
        }
    } else {
        // bubblewrap assumes that root is privileged, which in a container it may not be.
        command.args((!can_create_mount_namespace()).then_some("--unshare-user")).args(["--dev-bind", "/", "/"]);
        ssh_config_copy = copy_as_current_user(Path::new(SSH_CONFIG_DIRECTORY));
    }
    // bubblewrap would create a missing mount point on the host file system.
    layout.retain(Path::exists);
    let mut sources: BTreeMap<&Path, &Path> =
        sandbox.substitutes.iter().map(|(path, copy)| (&**path, &**copy)).collect();
    sources.extend(private_tmp.as_ref().map(|private_tmp| (Path::new(TMP_DIRECTORY), private_tmp.get_source())));
    add_mounts(command, &layout, &placeholders, &sources, launch.cache_directory);
    if let Some(directory) = &overlay_directory {
        add_overlay(command, directory);
    }
    if let Some(copy) = &ssh_config_copy {
        command.arg("--ro-bind").arg(copy.path()).arg(SSH_CONFIG_DIRECTORY);
    }
    command.arg("--");
    SandboxGuard { _placeholders: placeholders, _private_tmp: private_tmp, _ssh_config_copy: ssh_config_copy }
}

/// Writes to `directory` succeed, and are discarded when the sandbox ends.
fn add_overlay(command: &mut Command, directory: &Path) {
    command.arg("--overlay-src").arg(directory).arg("--tmp-overlay").arg(directory);
}

/// This depends on bubblewrap's version, the kernel and the file system, so the first call for a directory tries it.
#[expect(clippy::disallowed_methods, reason = "`process` owns spawning")]
fn supports_overlay(bubblewrap: &Path, directory: &Path) -> bool {
    static RESULTS: Mutex<BTreeMap<PathBuf, bool>> = Mutex::new(BTreeMap::new());
    let mut results = RESULTS.lock().unwrap_or_else(PoisonError::into_inner);
    *results.entry(directory.to_owned()).or_insert_with(|| {
        let mut probe = Command::new(bubblewrap);
        probe.env_clear().current_dir("/").stdin(Stdio::null()).args(["--unshare-all", "--ro-bind", "/", "/"]);
        add_overlay(&mut probe, directory);
        probe.args(["/bin/sh", "-c", ":"]).output().is_ok_and(|output| output.status.success())
    })
}

/// The paths that the program is known to use: itself, the paths in its variables, and those that its arguments name.
fn list_used_paths(sandbox: &SandboxPolicy, launch: &LaunchSpec<'_>) -> Vec<PathBuf> {
    let mut paths = vec![launch.path.to_owned(), real_path(launch.path)];
    paths.extend(sandbox.referenced_paths.iter().cloned());
    paths.extend(launch.variables.values().flat_map(std::env::split_paths));
    // A file that only the text mentions may be an output, which a read-only mount would block.
    let mentioned_paths = launch.arguments.iter().filter_map(|argument| argument.to_str()).flat_map(find_tmp_paths);
    paths.extend(
        mentioned_paths
            .filter(|path| crate::settings::is_executable(path) || path.ends_with("activate"))
            .map(Path::to_owned),
    );
    paths
}

/// `sources` maps hidden paths to what replaces them: a writable directory, or a read-only file.
fn add_mounts(
    command: &mut Command,
    layout: &MountLayout,
    placeholders: &MountPlaceholders,
    sources: &BTreeMap<&Path, &Path>,
    cache_directory: &Path,
) {
    // A mount point cannot be renamed.
    let pinned_mounts = layout.get_pinned_directories().into_iter().map(|directory| (directory, MountAccess::Writable));
    let mounts: BTreeMap<&Path, MountAccess> = pinned_mounts.chain(layout.iter_overrides()).collect();
    let mut tmpfs_directories = Vec::new();
    let is_empty_placeholder = |path: &Path| {
        placeholders.contains(path) && mounts.keys().filter(|mount_point| mount_point.starts_with(path)).count() == 1
    };
    for (&path, access) in &mounts {
        match access {
            MountAccess::Writable => command.arg("--bind").args([path, path]),
            MountAccess::ReadOnly => {
                let mount_source = is_empty_placeholder(path)
                    .then(|| placeholders::create_ignored_directory(cache_directory))
                    .flatten();
                command.arg("--ro-bind").args([mount_source.as_deref().unwrap_or(path), path])
            }
            MountAccess::Hidden if let Some(source) = sources.get(path) => {
                command.arg(if source.is_dir() { "--bind" } else { "--ro-bind" }).args([source, &path])
            }
            MountAccess::Hidden if path.is_dir() => {
                tmpfs_directories.push(path);
                command.arg("--tmpfs").arg(path)
            }
            // The mount has `nodev`, so opening the file fails and no program mistakes it for an empty one.
            MountAccess::Hidden => command.args(["--ro-bind", "/dev/null"]).arg(path),
        };
    }
    for directory in tmpfs_directories {
        command.arg("--remount-ro").arg(directory);
    }
}

/// Copies `directory` as the current user. In a user namespace root's files appear to be owned by `nobody`, and ssh
/// refuses to include them.
fn copy_as_current_user(directory: &Path) -> Option<tempfile::TempDir> {
    let files: Vec<_> = fs::read_dir(directory).ok()?.flatten().collect();
    if files.is_empty() || rustix::process::getuid().is_root() {
        return None;
    }
    let copy = tempfile::Builder::new().prefix("otto-ssh-").tempdir_in("/tmp").ok()?;
    for file in files {
        // ssh could not read a file that fails to copy either.
        let _ = fs::copy(file.path(), copy.path().join(file.file_name()));
    }
    Some(copy)
}
