//! Blocks the host's Unix sockets on Linux, where a read-only mount does not prevent a connection.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::layout::{MountAccess, MountLayout};
use crate::platform::{list_bound_unix_sockets, real_path};
use crate::settings::Environment;

/// What programs need from `/run`: removable drives, and the whole system on NixOS.
const VISIBLE_RUN_PATHS: [&str; 4] = ["/run/media", "/run/current-system", "/run/opengl-driver", "/run/wrappers"];

/// Variables that may name a socket that was passed in from another network namespace, and so is in no list.
const SOCKET_VARIABLES: [&str; 3] = ["SSH_AUTH_SOCK", "DOCKER_HOST", "CONTAINER_HOST"];

/// Hides the directories where services listen, and each socket that is bound anywhere else.
pub fn hide_sockets(layout: &mut MountLayout, env: &Environment) {
    for directory in ["/run", "/var/run"] {
        layout.add_path(real_path(Path::new(directory)), MountAccess::Hidden);
    }
    let resolver_config = Some(real_path(Path::new("/etc/resolv.conf"))).filter(|path| path.starts_with("/run"));
    for path in VISIBLE_RUN_PATHS.map(PathBuf::from).into_iter().chain(resolver_config) {
        if layout.get_access(&path) == MountAccess::Hidden {
            layout.add_path(path, MountAccess::ReadOnly);
        }
    }
    let bound_sockets = list_bound_unix_sockets();
    let configured_sockets =
        SOCKET_VARIABLES.iter().filter_map(|name| Some(Path::new(env.get(name)?.trim_start_matches("unix://"))));
    for socket in bound_sockets.iter().map(PathBuf::as_path).chain(configured_sockets) {
        let is_visible = layout.get_access(socket) != MountAccess::Hidden && !socket.starts_with("/dev");
        if is_visible && socket.metadata().is_ok_and(|metadata| metadata.file_type().is_socket()) {
            layout.add_path(real_path(socket), MountAccess::Hidden);
        }
    }
}
