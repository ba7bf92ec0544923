//! Inspecting other processes, and limiting this one.

use std::io::{self, Write};
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Pid, Resource, Rlimit, setrlimit};

pub use system::{get_parent_id, list_processes};

/// Uses libc, since kernel threads are in session 0, which rustix assumes to be impossible.
pub fn get_session_id(process: Pid) -> Option<Pid> {
    // SAFETY: the call takes and returns only integers.
    Pid::from_raw(unsafe { libc::getsid(process.as_raw_nonzero().get()) }.max(0))
}

/// Makes `command` start a new session and write `+SESSION_ID` as one line to `pipe`, before `exec`.
/// The caller must keep `pipe` open until the command has been spawned.
pub fn start_in_new_session(command: &mut Command, pipe: Option<RawFd>) {
    let start_session = move || {
        let mut line = io::Cursor::new([0; 16]);
        writeln!(line, "+{}", rustix::process::setsid()?.as_raw_nonzero())?;
        if let Some(pipe) = pipe {
            // SAFETY: the length is within the buffer.
            unsafe { libc::write(pipe, line.get_ref().as_ptr().cast(), line.position() as usize) };
        }
        Ok(())
    };
    // SAFETY: `start_session` makes only system calls, and allocates nothing.
    unsafe { command.pre_exec(start_session) };
}

/// Makes this process abort, without a core dump, once it uses more than `max_bytes` of memory.
pub fn limit_own_memory(max_bytes: u64) {
    // Setting a limit fails only where a lower one is in force.
    for (resource, limit) in [(Resource::Data, max_bytes), (Resource::Core, 0)] {
        let _ = setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) });
    }
    #[cfg(target_os = "macos")]
    system::abort_above_resident_size(max_bytes);
}

/// The machine's physical memory, or 0 if it is unknown.
pub fn get_physical_memory_bytes() -> u64 {
    // SAFETY: `sysconf` only reads a setting.
    let read_setting = |name| unsafe { libc::sysconf(name) };
    let [page_count, page_bytes] = [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(read_setting);
    u64::try_from(page_count.saturating_mul(page_bytes)).unwrap_or(0)
}

#[cfg(target_os = "linux")]
mod system {
    use rustix::process::Pid;

    /// Every process that this one can see.
    pub fn list_processes() -> Vec<Pid> {
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)).collect()
    }

    /// `None` for a process that has exited, even if it has not been reaped.
    pub fn get_parent_id(process: Pid) -> Option<Pid> {
        let stat = std::fs::read(format!("/proc/{}/stat", process.as_raw_nonzero())).ok()?;
        let after_name = str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?;
        let mut fields = after_name.split_whitespace();
        fields.next().filter(|state| !matches!(*state, "Z" | "X"))?;
        Pid::from_raw(fields.next()?.parse().ok()?)
    }
}

#[cfg(target_os = "macos")]
mod system {
    use std::time::Duration;

    use rustix::process::Pid;

    /// Every process that this one can see.
    pub fn list_processes() -> Vec<Pid> {
        // SAFETY: with no buffer, the call only counts.
        let process_count = unsafe { libc::proc_listallpids(std::ptr::null_mut(), 0) };
        let mut ids: Vec<libc::pid_t> = vec![0; process_count.max(0) as usize + 64];
        // SAFETY: the size is that of `ids`.
        unsafe { libc::proc_listallpids(ids.as_mut_ptr().cast(), size_of_val(ids.as_slice()) as i32) };
        ids.into_iter().filter_map(Pid::from_raw).collect()
    }

    /// `None` for a process that has exited, even if it has not been reaped.
    pub fn get_parent_id(process: Pid) -> Option<Pid> {
        let size = size_of::<libc::proc_bsdinfo>() as i32;
        // SAFETY: an all-zero `proc_bsdinfo` is valid, and `size` is its size.
        let (written_bytes, info) = unsafe {
            let mut info: libc::proc_bsdinfo = std::mem::zeroed();
            let id = process.as_raw_nonzero().get();
            (libc::proc_pidinfo(id, libc::PROC_PIDTBSDINFO, 0, (&raw mut info).cast(), size), info)
        };
        Pid::from_raw(info.pbi_ppid as i32).filter(|_| written_bytes == size && info.pbi_status != libc::SZOMB)
    }

    /// `RLIMIT_DATA` does not cover mapped memory on macOS, so a thread polls the peak resident size.
    pub fn abort_above_resident_size(max_bytes: u64) {
        std::thread::spawn(move || {
            loop {
                // SAFETY: an all-zero `rusage` is valid, and the pointer is to a local.
                let usage = unsafe {
                    let mut usage: libc::rusage = std::mem::zeroed();
                    libc::getrusage(libc::RUSAGE_SELF, &mut usage);
                    usage
                };
                // macOS reports `ru_maxrss` in bytes.
                if usage.ru_maxrss.unsigned_abs() > max_bytes {
                    std::process::abort();
                }
                std::thread::sleep(Duration::from_millis(20));
            }
        });
    }
}
