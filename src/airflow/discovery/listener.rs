//! Finds the process that listens on a loopback port by querying the operating system, without connecting to the port.

use crate::platform::{IS_MACOS, ListeningProcess, find_listening_socket, find_socket_owner};
use crate::settings::Settings;

#[derive(Debug, PartialEq)]
pub enum PortListener {
    Unbound,
    /// A process that cannot be inspected because another user owns it, such as Docker's.
    Inaccessible,
    Process(ListeningProcess),
}

impl PortListener {
    /// Whether the port may be forwarded to a container.
    pub fn may_be_container(&self) -> bool {
        const PORT_FORWARDERS: [&str; 8] =
            ["docker", "podman", "rootless", "gvproxy", "orbstack", "lima", "pasta", "ssh"];
        match self {
            Self::Unbound => false,
            Self::Inaccessible => true,
            Self::Process(process) => PORT_FORWARDERS.iter().any(|name| process.name.to_lowercase().contains(name)),
        }
    }
}

pub fn find_listener(settings: &Settings, port: u16) -> PortListener {
    if IS_MACOS {
        return query_lsof(settings, port);
    }
    let Some(inode) = find_listening_socket(port) else { return PortListener::Unbound };
    find_socket_owner(inode).map_or(PortListener::Inaccessible, PortListener::Process)
}

fn query_lsof(settings: &Settings, port: u16) -> PortListener {
    let lsof = |arguments: &[&str]| {
        let lsof = crate::process::ProgramBuilder::trusted(settings, "/usr/sbin/lsof");
        let finished = lsof.and_then(|lsof| lsof.arg("-nP").args(arguments).run_blocking());
        finished.map(|finished| finished.stdout_text()).unwrap_or_default()
    };
    let pids = lsof(&["-t", "-sTCP:LISTEN", &format!("-iTCP:{port}")]);
    let Some(pid) = pids.lines().find_map(|pid| pid.parse::<i32>().ok()) else { return PortListener::Unbound };
    let (mut process, mut descriptor) = (ListeningProcess { pid, ..ListeningProcess::default() }, "");
    let listing = lsof(&["-Fcfn", "-p", &pid.to_string()]);
    for field in listing.lines().filter_map(|line| line.split_at_checked(1)) {
        match field {
            ("c", name) => process.name = name.into(),
            ("f", name) => descriptor = name,
            ("n", path) if descriptor == "cwd" => process.cwd = path.into(),
            ("n", path) => process.open_files.push(path.into()),
            _ => {}
        }
    }
    PortListener::Process(process)
}
