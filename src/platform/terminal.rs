//! Waiting for terminal input, and handing the keyboard's signals to a child.

use std::os::fd::BorrowedFd;
use std::time::Duration;

/// Waits until one of `descriptors` is readable or closed, and returns which are. An interrupted wait finds none.
#[cfg(target_os = "linux")]
pub fn wait_until_readable(descriptors: [BorrowedFd; 2], timeout: Option<Duration>) -> [bool; 2] {
    use rustix::event::{PollFd, PollFlags, Timespec};

    let mut sources = descriptors.map(|descriptor| PollFd::from_borrowed_fd(descriptor, PollFlags::IN));
    let _ = rustix::event::poll(&mut sources, timeout.and_then(|timeout| Timespec::try_from(timeout).ok()).as_ref());
    sources.map(|source| !source.revents().is_empty())
}

/// Waits until one of `descriptors` is readable or closed, and returns which are. An interrupted wait finds none.
/// On macOS `poll` returns `POLLNVAL` for `/dev/tty`, so this uses `select`.
#[cfg(target_os = "macos")]
pub fn wait_until_readable(descriptors: [BorrowedFd; 2], timeout: Option<Duration>) -> [bool; 2] {
    use std::os::fd::AsRawFd;
    use std::ptr::null_mut;

    let descriptors = descriptors.map(|descriptor| descriptor.as_raw_fd());
    let mut timeout =
        timeout.map(|timeout| libc::timeval { tv_sec: timeout.as_secs() as _, tv_usec: timeout.subsec_micros() as _ });
    // SAFETY: an all-zero `fd_set` is empty, libc's `FD_SET` checks its bounds, and the pointers are to locals.
    unsafe {
        let mut readable: libc::fd_set = std::mem::zeroed();
        for descriptor in descriptors {
            libc::FD_SET(descriptor, &mut readable);
        }
        let timeout = timeout.as_mut().map_or(null_mut(), std::ptr::from_mut);
        let ready_count =
            libc::select(descriptors[0].max(descriptors[1]) + 1, &mut readable, null_mut(), null_mut(), timeout);
        descriptors.map(|descriptor| ready_count > 0 && libc::FD_ISSET(descriptor, &readable))
    }
}

/// Ignores Ctrl+C and Ctrl+\ until it is dropped, so that they reach only the child that has the terminal.
pub struct IgnoredKeyboardSignals([(i32, libc::sigaction); 2]);

impl IgnoredKeyboardSignals {
    pub fn install() -> Self {
        // SAFETY: an all-zero `sigaction` is valid, and both pointers are to locals.
        Self([libc::SIGINT, libc::SIGQUIT].map(|signal| unsafe {
            let (mut action, mut previous_action): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
            action.sa_sigaction = libc::SIG_IGN;
            libc::sigaction(signal, &action, &mut previous_action);
            (signal, previous_action)
        }))
    }
}

impl Drop for IgnoredKeyboardSignals {
    fn drop(&mut self) {
        for (signal, previous_action) in &self.0 {
            // SAFETY: `previous_action` came from the system.
            unsafe { libc::sigaction(*signal, previous_action, std::ptr::null_mut()) };
        }
    }
}
