//! The builder for child processes, and the methods that run one.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::child::{ChildProcess, ProcessExit};
use super::lookup::ExecutableLookup;
use super::sandbox::{self, LaunchSpec, SandboxGuard};
use super::variables::{self, ChildVariables};
use crate::platform::{self, IgnoredKeyboardSignals, WriteTrace};
use crate::process::SandboxPolicy;
use crate::settings::{Environment, Settings};

/// How long output is still read after a program has exited, in case a descendant holds the pipe open.
pub(super) const DRAIN_TIMEOUT: Duration = Duration::from_millis(50);
const MAX_STDERR_BYTES: usize = 16 * 1024;

/// Its constructor says why it may run: it is [trusted](Self::trusted), [sandboxed](Self::sandboxed) or
/// [approved by the user](Self::user_approved).
///
/// By default it has no input, and the user's variables without the providers' keys.
#[derive(Clone)]
pub struct ProgramBuilder {
    path: PathBuf,
    arguments: Vec<OsString>,
    working_directory: PathBuf,
    user_env: Environment,
    lookup: ExecutableLookup,
    is_trusted: bool,
    cache_directory: PathBuf,
    added_variables: ChildVariables,
    sandbox: Option<SandboxPolicy>,
    trace: Option<WriteTrace>,
    input: Option<Vec<u8>>,
    timeout: Duration,
    output_limit: usize,
}

#[derive(Debug)]
pub struct ProcessOutput {
    pub exit: ProcessExit,
    pub stdout: Vec<u8>,
    /// Its last 16 KB.
    pub stderr: String,
    /// Whether there was more standard output than the limit.
    pub is_truncated: bool,
}

impl ProcessOutput {
    /// Standard output, decoded lossily as UTF-8.
    pub fn stdout_text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }
}

impl ProgramBuilder {
    /// A program that Otto chose, run outside the sandbox. `name` is a name on `PATH` or an absolute path.
    ///
    /// It fails unless the executable is outside every directory that a sandboxed command can write. The program
    /// starts in `/`, and those directories are removed from its `PATH` and its other code search paths.
    pub fn trusted(settings: &Settings, name: impl AsRef<Path>) -> Result<Self> {
        let path = ExecutableLookup::new(settings).find_executable(name.as_ref())?;
        Ok(Self { is_trusted: true, ..Self::new(settings, path) }.cwd("/"))
    }

    /// The running Otto, with the environment of a [trusted](Self::trusted) program, in the project.
    pub fn current_executable(settings: &Settings) -> Result<Self> {
        let path = match settings.env.get_path("OTTO_PATH") {
            Some(path) => path,
            None => platform::get_current_executable()?,
        };
        Ok(Self { is_trusted: true, ..Self::new(settings, path) })
    }

    /// Any executable, run in `sandbox`, in the project.
    pub fn sandboxed(settings: &Settings, path: impl Into<PathBuf>, sandbox: SandboxPolicy) -> Self {
        Self { sandbox: Some(sandbox), ..Self::new(settings, path) }
    }

    /// An executable that the user configured, or that the permission engine allowed with no sandbox. It runs in the
    /// project, and a bare name is looked up on the user's own `PATH`.
    pub fn user_approved(settings: &Settings, path: impl Into<PathBuf>) -> Self {
        Self::new(settings, path)
    }

    /// An executable that the permission engine allowed, in the sandbox of its execution policy if that has one.
    pub fn authorized(settings: &Settings, path: impl Into<PathBuf>, sandbox: Option<SandboxPolicy>) -> Self {
        match sandbox {
            Some(sandbox) => Self::sandboxed(settings, path, sandbox),
            None => Self::user_approved(settings, path),
        }
    }

    fn new(settings: &Settings, path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            arguments: Vec::new(),
            working_directory: settings.paths.project.clone(),
            user_env: settings.env.clone(),
            lookup: ExecutableLookup::new(settings),
            is_trusted: false,
            cache_directory: settings.paths.cache.clone(),
            added_variables: ChildVariables::new(),
            sandbox: None,
            trace: None,
            input: None,
            timeout: Duration::from_secs(60),
            output_limit: 16 * 1024 * 1024,
        }
    }

    /// A non-interactive bash command: pagers, editors and password prompts are disabled. The user typed it, or the
    /// permission engine [authorized](Self::authorized) it with `sandbox`.
    pub fn shell(settings: &Settings, command: &str, sandbox: Option<SandboxPolicy>) -> Self {
        let bash =
            ExecutableLookup::new(settings).find_executable("bash".as_ref()).unwrap_or_else(|_| "/bin/bash".into());
        let mut program = Self::authorized(settings, bash, sandbox).args(["--norc", "-c", command]);
        program.user_env = settings.env.iter().filter(|(name, _)| !variables::alters_bash(name)).collect();
        variables::NON_INTERACTIVE_VARIABLES.iter().fold(program, |program, (name, value)| program.env(name, value))
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    pub fn cwd(self, working_directory: impl Into<PathBuf>) -> Self {
        Self { working_directory: working_directory.into(), ..self }
    }

    /// A variable set here reaches the child even in the sandbox.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.added_variables.insert(name.as_ref().to_owned(), value.as_ref().to_owned());
        self
    }

    /// Reports the writes of the program and of its descendants to the trace's observer.
    pub fn trace(self, trace: Option<WriteTrace>) -> Self {
        Self { trace, ..self }
    }

    /// Standard input, for [`run`](Self::run).
    pub fn input(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(bytes.into()), ..self }
    }

    /// For [`run`](Self::run); a minute by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// The bytes of standard output that [`run`](Self::run) keeps; 16 MB by default.
    pub fn output_limit(self, output_limit: usize) -> Self {
        Self { output_limit, ..self }
    }

    /// Runs the program until it exits or times out. Only a failure to start is an error. Dropping the future kills it.
    pub async fn run(self) -> Result<ProcessOutput> {
        let stdin = if self.input.is_some() { Stdio::piped() } else { Stdio::null() };
        let mut child = self.spawn_with_stdio(stdin, Stdio::piped(), Stdio::piped())?;
        let (stdin, stdout_pipe, stderr_pipe) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (mut stdout, mut stderr, mut is_truncated) = (Vec::new(), Vec::new(), false);
        let write_stdin = async {
            if let (Some(mut stdin), Some(input)) = (stdin, &self.input) {
                // A program need not read all of its input.
                let _ = stdin.write_all(input).await;
            }
        };
        let read_stdout = read_chunks(stdout_pipe, |chunk| {
            let remaining_bytes = self.output_limit - stdout.len();
            is_truncated |= chunk.len() > remaining_bytes;
            stdout.extend_from_slice(&chunk[..chunk.len().min(remaining_bytes)]);
        });
        let read_stderr = read_chunks(stderr_pipe, |chunk| {
            stderr.extend_from_slice(chunk);
            stderr.drain(..stderr.len().saturating_sub(MAX_STDERR_BYTES));
        });
        let exit_future = async {
            match tokio::time::timeout(self.timeout, child.wait()).await {
                Ok(exit) => exit,
                Err(_) => {
                    child.terminate().await;
                    ProcessExit::TimedOut
                }
            }
        };
        let exit = wait_and_drain(exit_future, async { tokio::join!(write_stdin, read_stdout, read_stderr).0 }).await;
        Ok(ProcessOutput { exit, stdout, stderr: String::from_utf8_lossy(&stderr).into_owned(), is_truncated })
    }

    /// [`run`](Self::run), from any thread, with or without a runtime.
    pub fn run_blocking(self) -> Result<ProcessOutput> {
        let run = || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(self.run());
        std::thread::spawn(run).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// Starts it with all three streams piped. It needs a runtime.
    pub fn spawn(self) -> Result<ChildProcess> {
        self.spawn_with_stdio(Stdio::piped(), Stdio::piped(), Stdio::piped())
    }

    /// Gives it the user's terminal, which the caller has restored, and blocks until it ends.
    pub fn run_in_terminal(self) -> Result<ProcessExit> {
        let (mut command, _sandbox_guard) = self.build_command()?;
        let mut process = command.spawn().map_err(|error| self.describe_spawn_error(&error))?;
        let _signal_guard = IgnoredKeyboardSignals::install();
        Ok(process.wait()?.into())
    }

    /// Starts the program with these streams, in its sandbox and with its trace attached.
    pub(super) fn spawn_with_stdio(&self, stdin: Stdio, stdout: Stdio, stderr: Stdio) -> Result<ChildProcess> {
        let (mut command, sandbox_guard) = self.build_command()?;
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        if let Some(trace) = &self.trace {
            trace.attach(&mut command).map_err(|error| self.describe_spawn_error(&error))?;
        }
        ChildProcess::spawn(command, sandbox_guard).map_err(|error| self.describe_spawn_error(&error))
    }

    #[expect(clippy::disallowed_methods, reason = "`process` owns spawning")]
    fn build_command(&self) -> Result<(Command, SandboxGuard)> {
        let working_directory = &self.working_directory;
        ensure!(
            working_directory.is_dir(),
            "the directory {} no longer exists. Restore it, or start Otto in another",
            working_directory.display()
        );
        let mut variables = variables::get_inherited_variables(&self.user_env);
        if self.is_trusted {
            self.lookup.remove_untrusted_paths(&mut variables);
        }
        if let Some(sandbox) = &self.sandbox {
            variables::apply_sandbox_variables(&mut variables, sandbox);
        }
        variables.insert("PWD".into(), working_directory.into());
        variables.extend(self.added_variables.clone());
        let (mut command, sandbox_guard) = match &self.sandbox {
            Some(sandbox) => {
                let launch = LaunchSpec {
                    path: &self.path,
                    arguments: &self.arguments,
                    variables: &mut variables,
                    user_env: &self.user_env,
                    cache_directory: &self.cache_directory,
                };
                let (mut wrapper, sandbox_guard) = sandbox::build_wrapper_command(sandbox, &self.lookup, launch)?;
                wrapper.arg(&self.path);
                (wrapper, sandbox_guard)
            }
            None => (Command::new(&self.path), SandboxGuard::default()),
        };
        command.args(&self.arguments).current_dir(working_directory).env_clear().envs(variables);
        Ok((command, sandbox_guard))
    }

    fn describe_spawn_error(&self, error: &io::Error) -> anyhow::Error {
        let name = self.path.display();
        match error.kind() {
            io::ErrorKind::NotFound => anyhow!("{name} was not found. Install it, or check PATH"),
            io::ErrorKind::ArgumentListTooLong => {
                anyhow!("the command is too long to run. Put it in a file, and run that")
            }
            _ => anyhow!("cannot start {name}: {error}"),
        }
    }
}

/// Replaces Otto with another program, which gets these arguments and the environment unchanged.
/// It returns only if that fails.
#[expect(clippy::disallowed_methods, reason = "`process` owns spawning")]
pub fn replace_process(path: &Path, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> anyhow::Error {
    anyhow!("cannot start {}: {}", path.display(), Command::new(path).args(arguments).exec())
}

/// Passes each chunk of `pipe` to `on_chunk`, until the end of the stream or an error.
pub(super) async fn read_chunks(pipe: Option<impl AsyncRead + Unpin>, mut on_chunk: impl FnMut(&[u8])) {
    let Some(mut pipe) = pipe else { return };
    let mut chunk = Vec::with_capacity(64 * 1024);
    while pipe.read_buf(&mut chunk).await.is_ok_and(|byte_count| byte_count > 0) {
        on_chunk(&chunk);
        chunk.clear();
    }
}

/// Waits for `exit_future`, and then at most `DRAIN_TIMEOUT` for `read_future`.
async fn wait_and_drain(
    exit_future: impl Future<Output = ProcessExit>,
    read_future: impl Future<Output = ()>,
) -> ProcessExit {
    tokio::pin!(exit_future, read_future);
    tokio::select! {
        () = &mut read_future => exit_future.await,
        exit = &mut exit_future => {
            let _ = tokio::time::timeout(DRAIN_TIMEOUT, read_future).await;
            exit
        }
    }
}
