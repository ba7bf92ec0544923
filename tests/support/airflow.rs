//! A mock Airflow 2 or 3 on loopback. Its response formats and quirks are those of 2.11 and 3.4.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use base64::Engine;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::scratch::ScratchEnvironment;

pub const PASSWORD: &str = "planted-login";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MajorVersion {
    Two,
    Three,
}

pub const MAJOR_VERSIONS: [MajorVersion; 2] = [MajorVersion::Three, MajorVersion::Two];

#[derive(Clone, Debug)]
pub struct AirflowRequest {
    pub method: String,
    /// Percent-decoded.
    pub path: String,
    pub query: Vec<(String, String)>,
    pub authorization: Option<String>,
    pub body: Value,
}

#[derive(Default)]
pub struct FakeAirflowState {
    /// Records by the key that lists them: `dags`, `dag_runs`, `task_instances`, `variables`…
    pub tables: BTreeMap<&'static str, Vec<Value>>,
    /// By `TASK/TRY` or `TASK/TRY/INDEX`.
    pub logs: BTreeMap<String, String>,
    /// Responses that replace the default ones, by path suffix.
    pub overrides: BTreeMap<String, (u16, Value)>,
    pub page_limit: usize,
    /// The one token that is valid is `token-N`.
    pub token: u32,
    /// The state that a new or cleared run ends in.
    pub final_run_state: &'static str,
    /// Connections are closed without a response.
    pub is_down: bool,
    /// Requests get no response, and their connections stay open.
    pub is_unresponsive: bool,
    pub requests: Vec<AirflowRequest>,
    is_closed: bool,
}

pub struct FakeAirflow {
    pub major: MajorVersion,
    pub port: u16,
    state: Arc<Mutex<FakeAirflowState>>,
}

/// The timestamp `hours` hours ago, in ISO 8601.
pub fn format_hours_ago(hours: i64) -> String {
    (Timestamp::now() - SignedDuration::from_hours(hours)).strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

impl FakeAirflow {
    pub fn new(major: MajorVersion) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(FakeAirflowState {
            page_limit: 100,
            final_run_state: "success",
            ..FakeAirflowState::default()
        }));
        let airflow = Self { major, port: listener.local_addr().unwrap().port(), state: state.clone() };
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !state.lock().unwrap().is_closed) {
                let state = state.clone();
                std::thread::spawn(move || serve_connection(socket, major, &state));
            }
        });
        airflow
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn lock_state(&self) -> MutexGuard<'_, FakeAirflowState> {
        self.state.lock().unwrap()
    }

    /// Creates a scratch directory whose environment variables point to this server.
    pub fn create_scratch(&self) -> ScratchEnvironment {
        let scratch = ScratchEnvironment::new().with_env("AIRFLOW_API_URL", self.url());
        scratch.with_env("AIRFLOW_USERNAME", "admin").with_env("AIRFLOW_PASSWORD", PASSWORD)
    }

    /// Registers this server as the standalone Airflow of the Astro project at `directory`, as `astro dev start` does.
    pub fn register_for_project(&self, scratch: &ScratchEnvironment, directory: &std::path::Path) {
        let route = json!({"hostname": "shop.localhost", "port": self.port.to_string(), "projectDir": directory, "pid": std::process::id()});
        scratch.write(scratch.home.join(".astro/proxy/routes.json"), json!([route]).to_string());
        self.write_password(scratch, &directory.join(".astro/standalone"));
    }

    /// Writes `PASSWORD` where `airflow standalone` of this version stores it under `home`.
    pub fn write_password(&self, scratch: &ScratchEnvironment, home: &std::path::Path) {
        match self.major {
            MajorVersion::Two => scratch.write(home.join("standalone_admin_password.txt"), format!("{PASSWORD}\n")),
            MajorVersion::Three => scratch.write(
                home.join("simple_auth_manager_passwords.json.generated"),
                json!({"admin": PASSWORD}).to_string(),
            ),
        };
    }

    pub fn add_record(&self, table: &'static str, record: Value) {
        self.lock_state().tables.entry(table).or_default().push(record);
    }

    pub fn add_dag(&self, dag: &str) {
        self.add_record("dags", json!({"dag_id": dag, "is_paused": false, "fileloc": format!("/usr/local/airflow/dags/{dag}.py"), "file_token": dag}));
    }

    pub fn add_run(&self, dag: &str, run: &str, state: &str, hours: i64) {
        let time = format_hours_ago(hours);
        self.add_record(
            "dag_runs",
            json!({"dag_id": dag, "dag_run_id": run, "state": state, "start_date": time, "end_date": time, "conf": {}}),
        );
    }

    /// Adds a task instance of the Dag `sales`. `extra_fields` extends or overrides its fields.
    pub fn add_task(&self, run: &str, task: &str, state: &str, extra_fields: Value) {
        let try_count = u32::from(state != "upstream_failed");
        let mut record = json!({"dag_id": "sales", "dag_run_id": run, "task_id": task, "state": state, "try_number": try_count, "map_index": -1, "end_date": format_hours_ago(1)});
        record.as_object_mut().unwrap().extend(extra_fields.as_object().cloned().unwrap_or_default());
        self.add_record("task_instances", record);
    }

    /// Adds a log of `printed_lines`, followed by `exception`, if any, raised at line 2 of `dags/sales.py`.
    pub fn add_log(&self, key: &str, printed_lines: &[String], exception: Option<(&str, &str)>) {
        let (time, library_path, file) =
            ("2027-01-02T09:00:00.000+0000", "/v/site-packages/airflow/run.py", "/usr/local/airflow/dags/sales.py");
        let format_line = |text: &String| match self.major {
            MajorVersion::Two => format!("[{time}] {{logging_mixin.py:190}} INFO - {text}"),
            MajorVersion::Three => {
                json!({"timestamp": time, "event": text, "level": "info", "logger": "task.stdout"}).to_string()
            }
        };
        let format_exception = |(kind, value)| match self.major {
            MajorVersion::Two => format!(
                "[{time}] {{taskinstance.py:3337}} ERROR - Task failed with exception\nTraceback (most recent call last):\n  \
                 File \"{library_path}\", line 9, in execute\n    call()\n  File \"{file}\", line 2, in load\n    return row[\"amount\"]\n{kind}: {value}"
            ),
            MajorVersion::Three => {
                let frames = json!([{"filename": library_path, "lineno": 9, "name": "execute"}, {"filename": file, "lineno": 2, "name": "load"}]);
                let detail = json!([{"exc_type": kind, "exc_value": value, "frames": frames}]);
                json!({"timestamp": time, "event": "Task failed with exception", "level": "error", "error_detail": detail}).to_string()
            }
        };
        let log = printed_lines
            .iter()
            .map(format_line)
            .chain(exception.map(format_exception))
            .map(|line| line + "\n")
            .collect();
        self.lock_state().logs.insert(key.to_owned(), log);
    }

    /// Adds the Dag `sales`, a successful run `r0`, a run `r1` whose `load` failed twice, and an import error.
    pub fn with_failure(self) -> Self {
        self.add_dag("sales");
        self.add_run("sales", "r0", "success", 30);
        self.add_task("r0", "load", "success", json!({"end_date": "2027-01-01T03:00:00Z"}));
        self.add_run("sales", "r1", "failed", 1);
        for (task, state, try_count, downstream_task) in
            [("extract", "success", 1, "load"), ("load", "failed", 2, "report"), ("report", "upstream_failed", 0, "")]
        {
            self.add_task("r1", task, state, json!({"try_number": try_count}));
            self.add_record("tasks", json!({"dag_id": "sales", "task_id": task, "downstream_task_ids": Vec::from_iter(Some(downstream_task).filter(|downstream_task| !downstream_task.is_empty()))}));
        }
        self.add_log("load/1", &[], Some(("OSError", "first try")));
        self.add_log(
            "load/2",
            &Vec::from_iter((0..3000).map(|index| format!("loaded batch {index}"))),
            Some(("KeyError", "'amount'")),
        );
        let trace = "Traceback (most recent call last):\n  File \"/usr/local/airflow/dags/broken.py\", line 3, in <module>\n    import pandas\nModuleNotFoundError: No module named 'pandas'\n";
        self.add_record(
            "import_errors",
            json!({"filename": "/usr/local/airflow/dags/broken.py", "stack_trace": trace, "timestamp": format_hours_ago(1)}),
        );
        self.add_record("providers", json!({"package_name": "apache-airflow-providers-postgres", "version": "6.1.0"}));
        self
    }

    /// `METHOD PATH` of each request that could change something.
    pub fn list_mutating_requests(&self) -> Vec<String> {
        let is_mutating = |request: &&AirflowRequest| {
            request.method != "GET" && !request.path.ends_with("/token") && !request.path.ends_with("/list")
        };
        self.lock_state()
            .requests
            .iter()
            .filter(is_mutating)
            .map(|request| format!("{} {}", request.method, &request.path[8..]))
            .collect()
    }
}

impl Drop for FakeAirflow {
    fn drop(&mut self) {
        if let Ok(mut state) = self.state.lock() {
            state.is_closed = true;
        }
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn serve_connection(socket: TcpStream, major: MajorVersion, state: &Mutex<FakeAirflowState>) -> Option<()> {
    let mut reader = BufReader::new(socket);
    let header_lines: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let get_header = |name: &str| header_lines.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    let mut body = vec![0; get_header("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    let (method, target) = header_lines.first()?.rsplit_once(' ')?.0.split_once(' ')?;
    let url = reqwest::Url::parse(&format!("http://x{target}")).ok()?;
    let request = AirflowRequest {
        method: method.to_owned(),
        path: percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy().into_owned(),
        query: url.query_pairs().into_owned().collect(),
        authorization: get_header("authorization").map(str::to_owned),
        body: serde_json::from_slice(&body).unwrap_or_default(),
    };
    let mut state = state.lock().unwrap();
    state.requests.push(request.clone());
    if state.is_down || state.is_unresponsive {
        let is_unresponsive = state.is_unresponsive;
        drop(state);
        return is_unresponsive.then(|| drop(reader.read(&mut [0])));
    }
    let (status, body) = state.handle_request(major, &request);
    drop(state);
    let body = body.as_str().map_or_else(|| body.to_string(), str::to_owned);
    let response =
        format!("HTTP/1.1 {status} Scripted\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    reader.get_mut().write_all(response.as_bytes()).ok()
}

impl FakeAirflowState {
    fn handle_request(&mut self, major: MajorVersion, request: &AirflowRequest) -> (u16, Value) {
        let (prefix, version, expected_authorization) = match major {
            MajorVersion::Two => (
                "/api/v1/",
                "2.11.2",
                format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(format!("admin:{PASSWORD}"))),
            ),
            MajorVersion::Three => ("/api/v2/", "3.4.1", format!("Bearer token-{}", self.token)),
        };
        if let Some((_, response)) = self.overrides.iter().find(|(path_suffix, _)| request.path.ends_with(*path_suffix))
        {
            return response.clone();
        }
        match request.path.strip_prefix(prefix) {
            None if major == MajorVersion::Two || request.path != "/auth/token" => {
                (404, json!("<html>Not found</html>"))
            }
            None if request.body["password"] == PASSWORD => {
                (201, json!({"access_token": format!("token-{}", self.token)}))
            }
            None => (401, json!({"detail": "Invalid credentials"})),
            Some("version") => (200, json!({"version": version})),
            Some("health" | "monitor/health") => {
                (200, json!({"metadatabase": {"status": "healthy"}, "scheduler": {"status": "healthy"}}))
            }
            Some(_) if request.authorization != Some(expected_authorization) => {
                (403, json!({"detail": (major == MajorVersion::Three).then_some("Invalid JWT token")}))
            }
            Some(path) => self
                .route_request(major, request, &path.split('/').collect::<Vec<_>>())
                .map_or((404, json!({"detail": "It was not found"})), |body| (200, body)),
        }
    }

    fn route_request(&mut self, major: MajorVersion, request: &AirflowRequest, path: &[&str]) -> Option<Value> {
        let ids = |ids: &[&str]| -> Vec<_> {
            let fields = ["dag_id", "dag_run_id", "task_id", "map_index"].iter().zip(ids);
            fields.filter(|(_, id)| **id != "~").map(|(field, id)| (field.to_string(), id.to_string())).collect()
        };
        let final_run_state = self.final_run_state;
        Some(match (request.method.as_str(), path) {
            ("GET", ["dags", dag]) => self.find_record("dags", &ids(&[dag]))?.clone(),
            ("PATCH", ["dags", dag]) => {
                self.set_field("dags", &ids(&[dag]), "is_paused", request.body["is_paused"].clone())?
            }
            ("GET", ["dags", dag, "tasks"]) => self.list_records("tasks", ids(&[dag]), request),
            ("GET", ["dagSources", _]) => {
                json!({"content": "def load(row):\n    return row[\"amount\"]\nPASSWORD = 'planted-in-source'\n"})
            }
            ("GET", ["dags", dag, "dagRuns"]) | ("POST", ["dags", dag, "dagRuns", "list"]) => {
                self.list_records("dag_runs", ids(&[dag]), request)
            }
            ("POST", ["dags", dag, "dagRuns"]) => {
                let id = request.body["dag_run_id"].as_str().unwrap_or("manual__2027-01-02T09:00:00+00:00");
                let run =
                    json!({"dag_id": dag, "dag_run_id": id, "state": final_run_state, "conf": request.body["conf"]});
                self.tables.entry("dag_runs").or_default().push(run.clone());
                run
            }
            ("GET" | "DELETE", ["dags", dag, "dagRuns", run]) => {
                self.find_record("dag_runs", &ids(&[dag, run]))?.clone()
            }
            ("POST", ["dags", dag, "dagRuns", run, "clear"]) => {
                self.set_field("dag_runs", &ids(&[dag, run]), "state", json!(final_run_state))?
            }
            ("POST", ["dags", _, "clearTaskInstances"]) => {
                json!({"task_instances": [{"task_id": request.body["task_ids"][0]}]})
            }
            ("GET", ["dags", dag, "dagRuns", run, "taskInstances"])
            | ("POST", ["dags", dag, "dagRuns", run, "taskInstances", "list"]) => {
                self.list_records("task_instances", ids(&[dag, run]), request)
            }
            ("GET", ["dags", dag, "dagRuns", run, "taskInstances", task, "listMapped"]) => {
                self.list_records("task_instances", ids(&[dag, run, task]), request)
            }
            ("GET", ["dags", _, "dagRuns", _, "taskInstances", task, "logs", try_number]) => {
                let index =
                    request.query.iter().find(|(name, _)| name == "map_index").map(|(_, index)| format!("/{index}"));
                json!(self.logs.get(&format!("{task}/{try_number}{}", index.unwrap_or_default()))?)
            }
            ("GET", ["dags", dag, "dagRuns", run, "taskInstances", task, index @ ..]) => {
                self.find_record("task_instances", &ids(&[dag, run, task, index.first().unwrap_or(&"-1")]))?.clone()
            }
            ("GET", ["connections"]) => {
                let mut page = self.list_records("connections", Vec::new(), request);
                let connections = page["connections"].as_array_mut()?.iter_mut().filter(|_| major == MajorVersion::Two);
                for connection in connections {
                    connection.as_object_mut().unwrap().remove("extra");
                }
                page
            }
            ("GET", ["connections", id]) => {
                self.find_record("connections", &[("connection_id".into(), id.to_string())])?.clone()
            }
            ("GET", ["variables", key]) => self.find_record("variables", &[("key".into(), key.to_string())])?.clone(),
            ("GET", ["importErrors"]) => self.list_records("import_errors", Vec::new(), request),
            ("GET", ["eventLogs"]) => self.list_records("event_logs", Vec::new(), request),
            ("GET", [table]) => self.list_records(table, Vec::new(), request),
            ("PUT", ["parseDagFile", dag]) => {
                self.set_field("dags", &ids(&[dag]), "last_parsed_time", json!(format_hours_ago(-1)))?
            }
            _ => return None,
        })
    }

    fn find_record(&mut self, table: &str, filters: &[(String, String)]) -> Option<&mut Value> {
        self.tables.get_mut(table)?.iter_mut().find(|record| matches_filters(record, filters))
    }

    fn set_field(&mut self, table: &str, filters: &[(String, String)], field: &str, value: Value) -> Option<Value> {
        let record = self.find_record(table, filters)?;
        record[field] = value;
        Some(record.clone())
    }

    /// Insertion order is treated as chronological. A filter in the request body is a list under the field's plural
    /// name.
    fn list_records(&self, table: &str, mut filters: Vec<(String, String)>, request: &AirflowRequest) -> Value {
        filters.extend(request.query.clone());
        for (name, value) in request.body.as_object().into_iter().flatten() {
            let values = value.as_array().cloned().unwrap_or_else(|| vec![value.clone()]);
            filters.extend(
                values.iter().map(|value| (name.trim_end_matches('s').replace("page_", ""), format_value(value))),
            );
        }
        let get_filter = |name: &str| filters.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str());
        let mut records: Vec<_> =
            self.tables.get(table).into_iter().flatten().filter(|record| matches_filters(record, &filters)).collect();
        if get_filter("order_by").is_some_and(|order| order.starts_with('-')) {
            records.reverse();
        }
        let number = |name, default| get_filter(name).map_or(default, |number| number.parse().unwrap());
        let page: Vec<_> =
            records.iter().skip(number("offset", 0)).take(number("limit", 100).min(self.page_limit)).collect();
        json!({table: page, "total_entries": records.len()})
    }
}

fn format_value(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Filters of one name are alternatives, and one that names no field is ignored.
fn matches_filters(record: &Value, filters: &[(String, String)]) -> bool {
    filters.iter().all(|(name, filter_value)| match (name.strip_suffix("_gte"), record.get(name)) {
        (Some(field), _) => record[field].as_str().is_some_and(|time| time >= filter_value.as_str()),
        (None, Some(value)) => filters.contains(&(name.clone(), format_value(value))),
        (None, None) => true,
    })
}
