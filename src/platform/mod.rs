//! Everything that differs between Linux and macOS: each `cfg(target_os)`, each read of `/proc`, and all `unsafe` code.
//!
//! `.ci/check-macos` type-checks this module by itself with an older compiler, so it imports no other module of Otto.
#![expect(unsafe_code, reason = "this module wraps the raw system calls")]

mod anonymous_file;
mod directory_watcher;
mod file_system;
mod file_usage;
mod isolation;
mod paths;
mod processes;
mod sockets;
mod terminal;
mod write_trace;

pub use anonymous_file::{create_anonymous_file, link_anonymous_file};
pub use directory_watcher::DirectoryWatcher;
pub use file_system::FileSystemKind;
pub use file_usage::{WriteCloseCounter, has_persistent_writer, is_file_in_use, is_open_for_writing};
pub use isolation::{block_abstract_sockets, can_create_mount_namespace, is_restricted_by_apparmor};
pub use paths::{
    get_current_executable, get_user_temporary_directory, matches_shell_pattern, open_socket_path, real_path,
};
pub use processes::{
    get_parent_id, get_physical_memory_bytes, get_session_id, limit_own_memory, list_processes, start_in_new_session,
};
pub use sockets::{ListeningProcess, find_listening_socket, find_socket_owner, list_bound_unix_sockets};
pub use terminal::{IgnoredKeyboardSignals, wait_until_readable};
pub use write_trace::{WriteObserver, WriteOperation, WriteTrace, is_thread_running, probe_write_trace};

/// For choices that compile on both systems, so that Linux's compiler checks the macOS branch too.
pub const IS_LINUX: bool = cfg!(target_os = "linux");
pub const IS_MACOS: bool = cfg!(target_os = "macos");
