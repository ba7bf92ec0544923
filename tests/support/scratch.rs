//! A temporary home and project, in which the real binary runs with a cleared environment.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Arc;

use otto::settings::{ChatFlags, Settings};

pub const OTTO: &str = env!("CARGO_BIN_EXE_otto");

pub struct ScratchEnvironment {
    pub root: PathBuf,
    pub home: PathBuf,
    pub state_directory: PathBuf,
    pub project: PathBuf,
    pub env: BTreeMap<String, String>,
    _directory: tempfile::TempDir,
}

impl ScratchEnvironment {
    pub fn new() -> Self {
        let directory = tempfile::Builder::new().prefix("otto-test-").tempdir().unwrap();
        let root = directory.path().canonicalize().unwrap();
        let [home, state_directory, project, tmp] = ["home", "state", "project", "tmp"].map(|name| root.join(name));
        for path_to_create in [&home, &project, &tmp] {
            fs::create_dir(path_to_create).unwrap();
        }
        let paths = [("HOME", &home), ("OTTO_HOME", &state_directory), ("TMPDIR", &tmp)];
        let fixed_variables = [
            ("OTTO_PATH", OTTO),
            ("OTTO_LOCAL_SERVERS", "none"),
            ("PATH", "/usr/local/bin:/usr/bin:/bin"),
            ("LANG", "C.UTF-8"),
            ("TERM", "xterm-256color"),
        ];
        let env = (paths.map(|(name, path)| (name, path.to_str().unwrap())).into_iter().chain(fixed_variables))
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect();
        Self { root, home, state_directory, project, env, _directory: directory }
    }

    pub fn with_env(mut self, name: &str, value: impl Into<String>) -> Self {
        self.env.insert(name.to_owned(), value.into());
        self
    }

    /// Points Otto at a Chat Completions server.
    pub fn with_model(self, base_url: &str) -> Self {
        self.with_env("OTTO_PROVIDER", "openai-compatible")
            .with_env("OTTO_BASE_URL", base_url)
            .with_env("OTTO_API_KEY", "test-key")
            .with_env("OTTO_MODEL", "test-model")
    }

    /// `path` is absolute, or relative to the project.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.project.join(path)).unwrap()
    }

    pub fn load_settings(&self, flags: ChatFlags) -> Arc<Settings> {
        Settings::load(flags, self.env.clone().into_iter().collect(), self.project.clone()).unwrap()
    }

    /// Creates a command that runs in the project with only `self.env` set.
    pub fn create_command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(&self.project).stdin(Stdio::null());
        command
    }

    /// Runs the `otto` binary to completion.
    pub fn run_otto(&self, arguments: &[&str]) -> CapturedOutput {
        self.create_command(OTTO).args(arguments).output().unwrap().into()
    }
}

#[derive(Debug)]
pub struct CapturedOutput {
    pub exit_code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for CapturedOutput {
    fn from(output: Output) -> Self {
        let decode = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { exit_code: output.status.code(), stdout: decode(&output.stdout), stderr: decode(&output.stderr) }
    }
}

impl CapturedOutput {
    /// Asserts that the exit code is 0, and returns standard output.
    #[track_caller]
    pub fn expect_success(self) -> String {
        assert_eq!(self.exit_code, Some(0), "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn parse_json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

/// Reads a number from the environment variable `name`, such as a randomized test's seed or iteration count.
pub fn read_env_number(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}
