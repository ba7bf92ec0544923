//! The raw system calls on a seccomp notification descriptor. All of them are safe between `fork` and `exec`.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

use libc::{c_int, c_ulong};

const IOCTL_RECEIVE: c_ulong = 0xC050_2100;
const IOCTL_SEND: c_ulong = 0xC018_2101;
const IOCTL_SET_FLAGS: c_ulong = 0x4008_2104;
const FLAG_SYNCHRONOUS_WAKE_UP: c_ulong = 1;

/// A control message with room for one descriptor.
#[repr(C)]
struct DescriptorMessage {
    header: libc::cmsghdr,
    descriptor: c_int,
}

fn check_result(result: libc::c_long) -> io::Result<libc::c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Installs `filter` on the calling thread, and returns its listener, which closes on `exec`.
pub fn install_filter(filter: &[libc::sock_filter]) -> io::Result<RawFd> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
    let install = |extra_flags: c_ulong| {
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW | extra_flags;
        // SAFETY: `program` points to `filter` and has its length.
        check_result(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) })
    };
    // From Linux 5.19, a signal cannot interrupt a call while Otto stores the file.
    let install = || install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(0));
    let listener = install().or_else(|_| {
        let [enabled, unused]: [c_ulong; 2] = [1, 0];
        // SAFETY: the call takes only integers. Without `CAP_SYS_ADMIN`, the kernel requires this before a filter.
        unsafe { libc::prctl(libc::PR_SET_NO_NEW_PRIVS, enabled, unused, unused, unused) };
        install()
    })?;
    Ok(listener as RawFd)
}

/// Calls `transfer` with a one-byte message whose control data is `control`.
fn transfer_message(
    control: &mut DescriptorMessage,
    transfer: impl FnOnce(&mut libc::msghdr) -> isize,
) -> io::Result<isize> {
    let mut byte = 0u8;
    let mut data = libc::iovec { iov_base: (&raw mut byte).cast(), iov_len: 1 };
    // SAFETY: an all-zero `msghdr` is valid.
    let mut message: libc::msghdr = unsafe { std::mem::zeroed() };
    (message.msg_iov, message.msg_iovlen) = (&raw mut data, 1);
    (message.msg_control, message.msg_controllen) = ((&raw mut *control).cast(), size_of::<DescriptorMessage>() as _);
    check_result(transfer(&mut message) as libc::c_long).map(|byte_count| byte_count as isize)
}

pub fn send_descriptor(socket: RawFd, descriptor: RawFd) -> io::Result<()> {
    // SAFETY: an all-zero `cmsghdr` is valid, and the message points only to live locals.
    unsafe {
        let mut control = DescriptorMessage { header: std::mem::zeroed(), descriptor };
        control.header.cmsg_len = libc::CMSG_LEN(size_of::<c_int>() as u32) as _;
        (control.header.cmsg_level, control.header.cmsg_type) = (libc::SOL_SOCKET, libc::SCM_RIGHTS);
        transfer_message(&mut control, |message| libc::sendmsg(socket, message, libc::MSG_NOSIGNAL)).map(drop)
    }
}

/// Returns `None` if the peer closed `socket` without sending a descriptor.
pub fn receive_descriptor(socket: RawFd) -> Option<OwnedFd> {
    // SAFETY: as in `send_descriptor`. The kernel has just created the descriptor, so nothing else owns it.
    unsafe {
        let mut control = DescriptorMessage { header: std::mem::zeroed(), descriptor: -1 };
        while transfer_message(&mut control, |message| libc::recvmsg(socket, message, libc::MSG_CMSG_CLOEXEC))
            .is_err_and(|error| error.kind() == io::ErrorKind::Interrupted)
        {}
        (control.descriptor >= 0).then(|| OwnedFd::from_raw_fd(control.descriptor))
    }
}

/// From Linux 6.6, switches directly between the caller and Otto on one core, which is several times faster.
pub fn enable_synchronous_wake_up(listener: RawFd) {
    // SAFETY: the request takes an integer.
    unsafe { libc::ioctl(listener, IOCTL_SET_FLAGS as _, FLAG_SYNCHRONOUS_WAKE_UP) };
}

#[derive(PartialEq)]
pub enum ServeOutcome {
    AllProcessesExited,
    Stopped,
}

/// Answers each notification as `allow` decides, until no traced process is left or `stop_socket` becomes readable.
/// A negative `stop_socket` is ignored.
pub fn serve_notifications(
    listener: RawFd,
    stop_socket: RawFd,
    allow: impl Fn(&libc::seccomp_notif) -> bool,
    note_resumed: impl Fn(u32),
) -> ServeOutcome {
    loop {
        let mut descriptors = [listener, stop_socket].map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
        // SAFETY: each pointer is to a local of the type and length that the call expects, and all-zero is valid.
        unsafe {
            if libc::poll(descriptors.as_mut_ptr(), 2, -1) < 0 {
                continue;
            }
            if descriptors[0].revents & (libc::POLLHUP | libc::POLLNVAL) != 0 {
                return ServeOutcome::AllProcessesExited;
            }
            if descriptors[1].revents != 0 {
                return ServeOutcome::Stopped;
            }
            let mut notification: libc::seccomp_notif = std::mem::zeroed();
            // Receiving or sending fails if the caller has been killed meanwhile.
            if descriptors[0].revents & libc::POLLIN != 0
                && libc::ioctl(listener, IOCTL_RECEIVE as _, &mut notification) == 0
            {
                let (error, flags) = match allow(&notification) {
                    true => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
                    false => (-libc::EPERM, 0),
                };
                let response = libc::seccomp_notif_resp { id: notification.id, val: 0, error, flags };
                libc::ioctl(listener, IOCTL_SEND as _, &response);
                note_resumed(notification.pid);
            }
        }
    }
}

/// Forks a detached process that allows every call until the last traced process exits. A filter cannot be removed,
/// and without a listener the writes of a daemon such as `gpg-agent` would fail.
pub fn detach_listener(listener: RawFd) {
    // SAFETY: the children make only system calls, and never return.
    unsafe {
        match libc::fork() {
            0 => {
                libc::setsid();
                if libc::fork() == 0 {
                    libc::dup2(listener, 0);
                    if libc::syscall(libc::SYS_close_range, 1, u32::MAX, 0) != 0 {
                        for descriptor in 1..4096 {
                            libc::close(descriptor);
                        }
                    }
                    libc::chdir(c"/".as_ptr());
                    libc::prctl(libc::PR_SET_NAME, c"otto-untrace".as_ptr());
                    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGTERM] {
                        libc::signal(signal, libc::SIG_IGN);
                    }
                    serve_notifications(0, -1, |_| true, |_| {});
                }
                libc::_exit(0);
            }
            -1 => tracing::warn!("cannot detach the write trace: {}", io::Error::last_os_error()),
            child => drop(libc::waitpid(child, std::ptr::null_mut(), 0)),
        }
    }
}
