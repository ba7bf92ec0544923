//! The table of traced system calls, and the seccomp filter that is compiled from it.

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, c_long, sock_filter};

#[cfg(target_arch = "x86_64")]
const AUDIT_ARCH: u32 = 0xC000_003E;
#[cfg(target_arch = "aarch64")]
const AUDIT_ARCH: u32 = 0xC000_00B7;
const X32_SYSCALL_BIT: u32 = 0x4000_0000;
/// The same number on every architecture; libc does not define it for all of them.
const SYS_FCHMODAT2: c_long = 452;
/// libc does not define it for AArch64 with glibc.
#[cfg(target_arch = "aarch64")]
const SYS_RENAMEAT: c_long = 38;
#[cfg(target_arch = "x86_64")]
const SYS_RENAMEAT: c_long = libc::SYS_renameat;
pub const WRITE_FLAGS: u32 = (libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC) as u32;

/// Where a call's path is, as indexes into its arguments.
#[derive(Clone, Copy)]
pub enum PathArgument {
    /// Relative to the working directory.
    Plain(usize),
    /// A directory descriptor at this index, and a path relative to it at the next.
    At(usize),
    /// Like `At`, but an absolute path starts at the directory too.
    Rooted(usize),
    Descriptor(usize),
}

/// What a system call does. Each `usize` is an index into its arguments.
#[derive(Clone, Copy)]
pub enum Syscall {
    Open {
        path: PathArgument,
        flags: usize,
    },
    /// `openat2` has its flags in memory, where a filter cannot see them. Disabling it would break bubblewrap 0.12.
    OpenWithStruct,
    Truncate(PathArgument),
    Create(PathArgument),
    Remove(PathArgument),
    SetMode {
        path: PathArgument,
        mode: Option<usize>,
    },
    Rename {
        source: PathArgument,
        destination: PathArgument,
        flags: Option<usize>,
    },
    Link(PathArgument),
    Connect,
}

use PathArgument::{At, Descriptor, Plain};

const TRACED_SYSCALLS: &[(c_long, Syscall)] = &[
    (libc::SYS_openat, Syscall::Open { path: At(0), flags: 2 }),
    (libc::SYS_openat2, Syscall::OpenWithStruct),
    (libc::SYS_truncate, Syscall::Truncate(Plain(0))),
    (libc::SYS_mkdirat, Syscall::Create(At(0))),
    (libc::SYS_mknodat, Syscall::Create(At(0))),
    (libc::SYS_symlinkat, Syscall::Create(At(1))),
    (libc::SYS_linkat, Syscall::Link(At(2))),
    (libc::SYS_unlinkat, Syscall::Remove(At(0))),
    (SYS_RENAMEAT, Syscall::Rename { source: At(0), destination: At(2), flags: None }),
    (libc::SYS_renameat2, Syscall::Rename { source: At(0), destination: At(2), flags: Some(4) }),
    (libc::SYS_fchmod, Syscall::SetMode { path: Descriptor(0), mode: Some(1) }),
    (libc::SYS_fchmodat, Syscall::SetMode { path: At(0), mode: Some(2) }),
    (SYS_FCHMODAT2, Syscall::SetMode { path: At(0), mode: Some(2) }),
    (libc::SYS_setxattr, Syscall::SetMode { path: Plain(0), mode: None }),
    (libc::SYS_fsetxattr, Syscall::SetMode { path: Descriptor(0), mode: None }),
    (libc::SYS_connect, Syscall::Connect),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, Syscall::Open { path: Plain(0), flags: 1 }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_creat, Syscall::Truncate(Plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mkdir, Syscall::Create(Plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mknod, Syscall::Create(Plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_symlink, Syscall::Create(Plain(1))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_link, Syscall::Link(Plain(1))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_unlink, Syscall::Remove(Plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rmdir, Syscall::Remove(Plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, Syscall::Rename { source: Plain(0), destination: Plain(1), flags: None }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, Syscall::SetMode { path: Plain(0), mode: Some(1) }),
];

pub fn find_syscall(number: i32) -> Option<Syscall> {
    TRACED_SYSCALLS.iter().find(|(traced, _)| *traced == c_long::from(number)).map(|(_, syscall)| *syscall)
}

/// Compiles the BPF program. Calls of another ABI fail, since their numbers differ and they would escape the trace.
pub fn compile_filter(observes_connections: bool) -> Vec<sock_filter> {
    let load = |offset: usize| sock_filter { code: (BPF_LD | BPF_W | BPF_ABS) as u16, jt: 0, jf: 0, k: offset as u32 };
    let jump = |test: u32, k: u32, jt: u8, jf: u8| sock_filter { code: (BPF_JMP | test | BPF_K) as u16, jt, jf, k };
    let finish = |action: u32| sock_filter { code: (BPF_RET | BPF_K) as u16, jt: 0, jf: 0, k: action };
    let (allow, notify) = (finish(libc::SECCOMP_RET_ALLOW), finish(libc::SECCOMP_RET_USER_NOTIF));
    let disable = finish(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32);

    let mut program = vec![
        load(std::mem::offset_of!(libc::seccomp_data, arch)),
        jump(BPF_JEQ, AUDIT_ARCH, 1, 0),
        disable,
        load(std::mem::offset_of!(libc::seccomp_data, nr)),
        jump(BPF_JGE, X32_SYSCALL_BIT, 0, 1),
        disable,
        // Operations in a ring bypass the filter. Libraries fall back to system calls on `ENOSYS`.
        jump(BPF_JEQ, libc::SYS_io_uring_setup as u32, 0, 1),
        disable,
    ];
    for &(number, syscall) in TRACED_SYSCALLS {
        match syscall {
            Syscall::Connect if !observes_connections => {}
            Syscall::Open { flags, .. } => program.extend([
                jump(BPF_JEQ, number as u32, 0, 4),
                load(std::mem::offset_of!(libc::seccomp_data, args) + flags * size_of::<u64>()),
                jump(BPF_JSET, WRITE_FLAGS, 0, 1),
                notify,
                allow,
            ]),
            _ => program.extend([jump(BPF_JEQ, number as u32, 0, 1), notify]),
        }
    }
    program.push(allow);
    program
}
