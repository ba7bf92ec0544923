//! The kernel facilities that the Linux sandbox needs besides bubblewrap. On macOS they do nothing.

use std::process::Command;

/// Whether this process can create a mount namespace without first creating a user namespace.
pub fn can_create_mount_namespace() -> bool {
    #[cfg(target_os = "linux")]
    {
        const CAP_SYS_ADMIN: libc::c_ulong = 21;
        // SAFETY: the call takes and returns only integers.
        if unsafe { libc::prctl(libc::PR_CAPBSET_READ, CAP_SYS_ADMIN) } == 0 {
            return false;
        }
    }
    rustix::process::getuid().is_root()
}

/// Whether AppArmor denies user namespaces to programs without a profile, as on Ubuntu 24.04.
pub fn is_restricted_by_apparmor() -> bool {
    std::fs::read_to_string("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
        .is_ok_and(|value| value.trim() == "1")
}

/// Keeps `command` from connecting to abstract Unix sockets, such as X11's. It needs Landlock and Linux 6.12.
#[cfg(target_os = "linux")]
pub fn block_abstract_sockets(command: &mut Command) {
    use std::os::unix::process::CommandExt;

    const SCOPE_ABSTRACT_UNIX_SOCKET: u64 = 1;
    // The kernel's `landlock_ruleset_attr`: file rights, network rights, scopes.
    let attributes: [u64; 3] = [0, 0, SCOPE_ABSTRACT_UNIX_SOCKET];
    let [enabled, unused]: [libc::c_ulong; 2] = [1, 0];
    // SAFETY: only system calls are made between `fork` and `exec`, and the one pointer comes with its size.
    unsafe {
        command.pre_exec(move || {
            let ruleset =
                libc::syscall(libc::SYS_landlock_create_ruleset, &attributes, size_of_val(&attributes), unused);
            if ruleset >= 0 {
                libc::prctl(libc::PR_SET_NO_NEW_PRIVS, enabled, unused, unused, unused);
                libc::syscall(libc::SYS_landlock_restrict_self, ruleset, unused);
            }
            Ok(())
        });
    }
}

/// macOS has no abstract sockets.
#[cfg(not(target_os = "linux"))]
pub fn block_abstract_sockets(_command: &mut Command) {}
