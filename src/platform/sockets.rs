//! The kernel's socket tables. No socket is ever connected to.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::list_processes;

/// A process that listens on a TCP port.
#[derive(Debug, Default, PartialEq)]
pub struct ListeningProcess {
    pub pid: i32,
    pub name: String,
    pub cwd: PathBuf,
    /// `NAME=value` pairs, each ending in NUL. Servers that set a process title overwrite them.
    pub environment: Vec<u8>,
    pub open_files: Vec<PathBuf>,
}

/// The paths of the Unix sockets that are bound in this network namespace. Empty without `/proc`.
pub fn list_bound_unix_sockets() -> Vec<PathBuf> {
    parse_unix_socket_table(&fs::read("/proc/net/unix").unwrap_or_default())
}

/// The path is the last column, and no other holds a slash or an `@`.
fn parse_unix_socket_table(table: &[u8]) -> Vec<PathBuf> {
    let names = table.split(|byte| *byte == b'\n').filter_map(|row| Some(&row[memchr::memchr2(b'/', b'@', row)?..]));
    names.filter(|name| name.starts_with(b"/")).map(|name| OsStr::from_bytes(name).into()).collect()
}

/// The inode of the socket that a connection to 127.0.0.1:`port` would reach. `None` without `/proc`.
pub fn find_listening_socket(port: u16) -> Option<u64> {
    const LISTEN_STATE: &str = "0A";
    let loopback_address = format!("{:08X}", u32::from_ne_bytes([127, 0, 0, 1]));
    let parse_row = |row: String| {
        let columns: Vec<_> = row.split_whitespace().collect();
        let (address, bound_port) = columns.get(1)?.split_once(':')?;
        let is_reachable = address.ends_with(&loopback_address) || address.bytes().all(|digit| digit == b'0');
        columns.get(9).filter(|_| is_reachable && u16::from_str_radix(bound_port, 16) == Ok(port))?.parse().ok()
    };
    ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().find_map(|table| {
        let rows = BufReader::new(File::open(table).ok()?).lines().map_while(Result::ok);
        // The kernel lists the listening sockets first, and the rest may be many thousands.
        rows.skip(1).take_while(|row| row.split_whitespace().nth(3) == Some(LISTEN_STATE)).find_map(parse_row)
    })
}

/// The process that has the socket with this `inode` open. `None` if it is another user's.
pub fn find_socket_owner(inode: u64) -> Option<ListeningProcess> {
    let socket = PathBuf::from(format!("socket:[{inode}]"));
    // A server is newer than most of a desktop's processes.
    list_processes().into_iter().rev().find_map(|process| {
        let pid = process.as_raw_nonzero().get();
        let directory = PathBuf::from(format!("/proc/{pid}"));
        let descriptors = fs::read_dir(directory.join("fd")).ok()?.flatten();
        let open_files: Vec<_> = descriptors.filter_map(|entry| entry.path().read_link().ok()).collect();
        open_files.contains(&socket).then_some(())?;
        Some(ListeningProcess {
            pid,
            name: fs::read_to_string(directory.join("comm")).unwrap_or_default(),
            cwd: directory.join("cwd").read_link().ok()?,
            environment: fs::read(directory.join("environ")).unwrap_or_default(),
            open_files,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unix_socket_table_gives_paths_with_spaces_and_no_abstract_names() {
        let table = b"Num       RefCount Protocol Flags    Type St Inode Path
0000000000000000: 00000002 00000000 00010000 0001 01 21 /tmp/my agent.sock
0000000000000000: 00000003 00000000 00000000 0001 03 22
0000000000000000: 00000002 00000000 00010000 0001 01 23 @/tmp/.X11-unix/X0
";
        assert_eq!(parse_unix_socket_table(table), [PathBuf::from("/tmp/my agent.sock")]);
    }
}
