//! Finds the Airflow that runs this project on this machine.
//!
//! A port does not identify a project, since every project defaults to 8080. No request is sent to a port until Astro's
//! proxy routes, the listening process or Docker shows that it belongs to this project.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::{Pid, getpgid, test_kill_process};
use serde::Deserialize;
use serde_json::Value;

use super::AirflowCredentials;
use super::listener::{self, PortListener};
use crate::platform::{ListeningProcess, real_path};
use crate::process::ProgramBuilder;
use crate::project::{AirflowOptions, AirflowProject};
use crate::settings::file::{read_text_or_empty, read_yaml, scalar_to_string};
use crate::settings::{Paths, Settings, file};

const DEFAULT_PORT: u16 = 8080;
const PID_FILES: [&str; 3] = ["airflow.pid", "airflow-webserver.pid", "airflow-api_server.pid"];
const COMPOSE_FILES: [&str; 5] =
    ["docker-compose.yaml", "docker-compose.yml", "docker-compose.override.yml", "compose.yaml", "compose.yml"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaunchMode {
    Standalone,
    Docker,
}

impl LaunchMode {
    /// The mode's name for display.
    pub fn label(self) -> &'static str {
        ["standalone", "Docker"][self as usize]
    }
}

#[derive(Debug)]
pub struct LocalAirflow {
    pub port: u16,
    pub mode: LaunchMode,
    /// Its hostname at the Astro proxy.
    pub hostname: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ProxyRoute {
    hostname: String,
    port: Value,
    project_dir: PathBuf,
    pid: i32,
    mode: Option<String>,
}

/// Finds the running Airflow of `project`, by Astro's proxy routes and then by the listeners on its configured ports.
pub fn find_local_airflow(settings: &Settings, project: &AirflowProject) -> Option<LocalAirflow> {
    let search = LocalSearch { settings, project, airflow_homes: project.list_airflow_homes(settings) };
    search
        .find_by_route()
        .or_else(|| search.list_candidate_ports().into_iter().find_map(|port| search.find_by_listener(port)))
}

/// Whether the proxy routes or the listening process show that another project uses `port`.
pub fn is_port_of_other_project(settings: &Settings, project: &AirflowProject, port: u16) -> bool {
    let search = LocalSearch { settings, project, airflow_homes: project.list_airflow_homes(settings) };
    search.read_routes().iter().any(|route| route.parse_port() == Some(port) && !search.is_project_route(route))
        || search.is_other_project_listener(&listener::find_listener(settings, port), port)
}

/// Lists the credentials to try for a local Airflow, most likely first.
pub fn list_default_credentials(
    settings: &Settings,
    project: &AirflowProject,
    mode: LaunchMode,
) -> Vec<AirflowCredentials> {
    let password =
        |name: &str, password: &str| AirflowCredentials::Password { username: name.into(), password: password.into() };
    let mut credentials = Vec::new();
    for home in project.list_airflow_homes(settings) {
        let password_data = file::read_json(&home.join("simple_auth_manager_passwords.json.generated"));
        let users: BTreeMap<String, String> = password_data.ok().flatten().unwrap_or_default();
        credentials
            .extend(users.get_key_value("admin").or(users.first_key_value()).map(|(name, pw)| password(name, pw)));
        let password_data = read_text_or_empty(&home.join("standalone_admin_password.txt"));
        credentials.extend(password_data.lines().next().map(|password_data| password("admin", password_data.trim())));
    }
    credentials.extend([AirflowCredentials::Anonymous, password("admin", "admin")]);
    credentials.extend((mode == LaunchMode::Docker).then(|| password("airflow", "airflow")));
    credentials
}

impl ProxyRoute {
    fn parse_port(&self) -> Option<u16> {
        scalar_to_string(&self.port).parse().ok()
    }

    fn launch_mode(&self) -> LaunchMode {
        if self.mode.as_deref() == Some("docker") { LaunchMode::Docker } else { LaunchMode::Standalone }
    }

    /// Containers outlive the process that started them.
    fn is_live(&self) -> bool {
        self.launch_mode() == LaunchMode::Docker
            || Pid::from_raw(self.pid.max(0)).is_some_and(|pid| test_kill_process(pid).is_ok())
    }
}

struct LocalSearch<'a> {
    settings: &'a Settings,
    project: &'a AirflowProject,
    airflow_homes: Vec<PathBuf>,
}

impl LocalSearch<'_> {
    fn read_routes(&self) -> Vec<ProxyRoute> {
        file::read_json(&self.settings.paths.astro_home.join("proxy/routes.json")).ok().flatten().unwrap_or_default()
    }

    fn is_project_route(&self, route: &ProxyRoute) -> bool {
        route.project_dir.is_absolute() && real_path(&route.project_dir) == self.project.root
    }

    /// A route may be stale, and its port reused by another project.
    fn find_by_route(&self) -> Option<LocalAirflow> {
        let routes = self.read_routes();
        let route = routes.iter().rfind(|route| self.is_project_route(route))?;
        let port = route.parse_port()?;
        let has_conflict = routes.iter().any(|other_route| {
            other_route.parse_port() == Some(port) && !self.is_project_route(other_route) && other_route.is_live()
        });
        let detected_mode = match route.is_live() && !has_conflict {
            true => (!self.is_other_project_listener(&listener::find_listener(self.settings, port), port))
                .then_some(route.launch_mode()),
            false => self.find_by_listener(port).map(|local| local.mode),
        };
        detected_mode.map(|mode| LocalAirflow { port, mode, hostname: Some(route.hostname.clone()) })
    }

    fn find_by_listener(&self, port: u16) -> Option<LocalAirflow> {
        match listener::find_listener(self.settings, port) {
            listener if listener.may_be_container() => Some(LocalAirflow {
                port: *self.query_docker_ports()?.first()?,
                mode: LaunchMode::Docker,
                hostname: None,
            }),
            PortListener::Process(process) if self.is_project_process(&process) => {
                Some(LocalAirflow { port, mode: LaunchMode::Standalone, hostname: None })
            }
            _ => None,
        }
    }

    fn is_other_project_listener(&self, listener: &PortListener, port: u16) -> bool {
        match listener {
            _ if listener.may_be_container() => self.query_docker_ports().is_some_and(|ports| !ports.contains(&port)),
            PortListener::Process(process) if !self.is_project_process(process) => {
                find_airflow_home(process).is_some()
                    || Paths::is_astro_project(&process.cwd) && process.cwd != self.settings.paths.home
            }
            _ => false,
        }
    }

    /// Whether `process` belongs to this project: by its Airflow home if known, or else by the pid files and its
    /// working directory.
    fn is_project_process(&self, process: &ListeningProcess) -> bool {
        if let Some(home) = find_airflow_home(process) {
            return self.airflow_homes.contains(&home) || self.project.contains_path(&home);
        }
        let process_group = Pid::from_raw(process.pid).and_then(|pid| getpgid(Some(pid)).ok()).map(Pid::as_raw_pid);
        let mut recorded_pids =
            self.airflow_homes.iter().flat_map(|home| PID_FILES.map(|name| read_text_or_empty(&home.join(name))));
        recorded_pids.any(|pid| pid.trim().parse().is_ok_and(|pid| pid == process.pid || Some(pid) == process_group))
            || self.project.contains_path(&process.cwd)
    }

    /// Returns the host ports on which this project's containers publish Airflow, or `None` if Docker is unavailable.
    fn query_docker_ports(&self) -> Option<Vec<u16>> {
        let engine = ["docker", "podman"].iter().find_map(|name| ProgramBuilder::trusted(self.settings, name).ok())?;
        let format = r#"{{.Ports}}|{{.Mounts}},{{.Label "com.docker.compose.project.working_dir"}}"#;
        let listing = engine.args(["ps", "--no-trunc", "--format", format]);
        let output = listing.timeout(Duration::from_secs(3)).run_blocking().ok()?;
        output.exit.is_success().then(|| parse_published_ports(&output.stdout_text(), self.project))
    }

    /// Every port that the project's files name for Airflow, or else the default.
    fn list_candidate_ports(&self) -> Vec<u16> {
        let Self { settings, project, airflow_homes } = self;
        let mut configured_ports: Vec<String> = Vec::new();
        for config in
            [project.read_astro_config(), read_yaml(&settings.paths.astro_home.join("config.yaml")).unwrap_or_default()]
        {
            configured_ports.extend(
                ["/api-server/port", "/webserver/port"]
                    .iter()
                    .filter_map(|key| config.pointer(key))
                    .map(scalar_to_string),
            );
        }
        let config_files = airflow_homes.iter().map(|home| home.join("airflow.cfg"));
        let options = AirflowOptions::read_files(&project.root, config_files).with_environment(&settings.env);
        let option_ports = options.list_values(&["api.port", "webserver.web_server_port"]);
        configured_ports.extend(option_ports.into_iter().map(str::to_owned));
        let mut ports: Vec<u16> = configured_ports.iter().filter_map(|port| port.parse().ok()).collect();
        ports.extend(read_logged_port(&project.root.join(".astro/standalone/airflow.log")));
        ports.extend(
            COMPOSE_FILES
                .iter()
                .flat_map(|name| parse_ports_before(&read_text_or_empty(&project.root.join(name)), ":8080")),
        );
        ports.extend(ports.is_empty().then_some(DEFAULT_PORT));
        let mut seen_ports = std::collections::HashSet::new();
        ports.retain(|port| seen_ports.insert(*port));
        ports
    }
}

fn find_airflow_home(process: &ListeningProcess) -> Option<PathBuf> {
    let database_directory = || process.open_files.iter().find(|file| file.ends_with("airflow.db"))?.parent();
    let variable = process.environment.split(|byte| *byte == 0).find_map(|pair| pair.strip_prefix(b"AIRFLOW_HOME="));
    let home = variable
        .map(|home| Path::new(OsStr::from_bytes(home)))
        .filter(|home| !home.starts_with("~"))
        .or_else(database_directory)?;
    Some(real_path(&process.cwd.join(home)))
}

/// Parses lines of `PORTS|DIRECTORY,DIRECTORY`. Docker Desktop prefixes a mount's directory with `/host_mnt`.
fn parse_published_ports(containers: &str, project: &AirflowProject) -> Vec<u16> {
    let is_project_directory =
        |directory: &str| project.contains_path(Path::new(directory.trim_start_matches("/host_mnt")));
    let containers = containers.lines().filter_map(|line| line.split_once('|'));
    let project_containers = containers.filter(|(_, directories)| directories.split(',').any(is_project_directory));
    project_containers.flat_map(|(ports, _)| parse_ports_before(ports, "->8080/tcp")).collect()
}

/// Parses the number immediately before each occurrence of `marker`.
fn parse_ports_before(text: &str, marker: &str) -> Vec<u16> {
    let prefixes = text.match_indices(marker).map(|(index, _)| &text[..index]);
    prefixes.filter_map(|prefix| prefix.rsplit(|c: char| !c.is_ascii_digit()).next()?.parse().ok()).collect()
}

/// Reads the port that a standalone Airflow logged at startup.
fn read_logged_port(log: &Path) -> Option<u16> {
    let mut log_head = Vec::new();
    File::open(Some(log).filter(|log| log.is_file())?).ok()?.take(256 << 10).read_to_end(&mut log_head).ok()?;
    let log_head = String::from_utf8_lossy(&log_head);
    log_head.lines().rev().filter(|line| line.contains("api-server") || line.contains("webserver")).find_map(|line| {
        let (_, address) = line.split_once("running on http").or_else(|| line.split_once("Listening at: http"))?;
        address.split_whitespace().next()?.rsplit_once(':')?.1.parse().ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ports_of_other_projects_containers_are_ignored() {
        let project = AirflowProject { root: "/work/shop".into(), layout: crate::project::ProjectLayout::Astro1 };
        let listing = "0.0.0.0:8080->8080/tcp|/work/shop2/dags,/work/shop2\n\
            127.0.0.1:5432->5432/tcp|data,/work/shop\n\
            8080/tcp|/work/shop/dags,\n\
            127.0.0.1:12044->8080/tcp|logs,/host_mnt/work/shop/dags,\n";
        assert_eq!(parse_published_ports(listing, &project), [12044]);
    }

    #[test]
    fn port_is_parsed_from_compose_file() {
        assert_eq!(parse_ports_before("ports:\n  - \"8081:8080\"\ntest: curl http://localhost:8080/", ":8080"), [8081]);
    }
}
