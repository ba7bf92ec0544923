//! Running shell commands. A command that outlives its tool call becomes one of the chat's background jobs.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, join_all};
use tokio::net::unix::pipe;
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::capture::OutputCapture;
use super::child::{ChildProcess, ProcessExit};
use super::program::{DRAIN_TIMEOUT, ProgramBuilder, read_chunks};
use crate::process::SandboxPolicy;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobStatus {
    Running,
    /// The command has exited, but a descendant is still running.
    DescendantsRunning(ProcessExit),
    Ended(ProcessExit),
}

/// A command with stdout and stderr merged. It is stopped when the last clone is dropped.
#[derive(Clone)]
pub struct ShellJob {
    output: Arc<Mutex<OutputCapture>>,
    status: watch::Receiver<JobStatus>,
    stop_token: CancellationToken,
    _stop_on_drop: Arc<DropGuard>,
}

impl ShellJob {
    /// Starts `program`. Output that exceeds the memory limit goes to a file in `spill_directory`.
    pub fn start(program: &ProgramBuilder, spill_directory: Option<PathBuf>) -> Result<Self> {
        let (reader, writer) = std::io::pipe()?;
        let child = program.spawn_with_stdio(Stdio::null(), writer.try_clone()?.into(), writer.into())?;
        let reader = pipe::Receiver::from_owned_fd(reader.into())?;
        let output = Arc::new(Mutex::new(OutputCapture::new(spill_directory)));
        let (status_sender, status) = watch::channel(JobStatus::Running);
        let stop_token = CancellationToken::new();
        tokio::spawn(supervise_job(child, reader, output.clone(), status_sender, stop_token.clone()));
        Ok(Self { output, status, _stop_on_drop: Arc::new(stop_token.clone().drop_guard()), stop_token })
    }

    pub fn get_status(&self) -> JobStatus {
        *self.status.borrow()
    }

    /// Waits until the command itself has exited.
    pub async fn wait_for_exit(&self) {
        let _ = self.status.clone().wait_for(|status| *status != JobStatus::Running).await;
    }

    /// Waits until the command and all its descendants have exited.
    pub async fn wait_for_descendants(&self) {
        let _ = self.status.clone().wait_for(|status| matches!(status, JobStatus::Ended(_))).await;
    }

    /// Terminates the command and its descendants, and waits for them.
    pub async fn stop(&self) {
        self.stop_token.cancel();
        self.wait_for_descendants().await;
    }

    /// The output since the last call, bounded and as plain text.
    pub fn take_output(&self) -> String {
        lock_mutex(&self.output).take_output()
    }

    /// A handle that can stop the command, but reads none of its output.
    pub fn without_output(self) -> Self {
        Self { output: Arc::default(), ..self }
    }

    /// The new output for the live view.
    pub fn take_live_output(&self) -> String {
        lock_mutex(&self.output).take_live_output()
    }
}

async fn supervise_job(
    mut child: ChildProcess,
    reader: pipe::Receiver,
    output: Arc<Mutex<OutputCapture>>,
    status_sender: watch::Sender<JobStatus>,
    stop_token: CancellationToken,
) {
    let read_output = read_chunks(Some(reader), |chunk| lock_mutex(&output).push(chunk)).shared();
    let drain = || tokio::time::timeout(DRAIN_TIMEOUT, read_output.clone());
    let completion = async {
        let exit = child.wait().await;
        let _ = drain().await;
        if tokio::time::timeout(DRAIN_TIMEOUT, child.session.wait_for_exit()).await.is_err() {
            status_sender.send_replace(JobStatus::DescendantsRunning(exit));
            child.session.wait_for_exit().await;
        }
        exit
    };
    let exit = tokio::select! {
        exit = completion => Some(exit),
        () = stop_token.cancelled() => None,
        never = read_output.clone().then(|()| std::future::pending()) => never,
    };
    let exit = match exit {
        Some(exit) => exit,
        None => child.terminate().await,
    };
    let _ = drain().await;
    drop(child);
    status_sender.send_replace(JobStatus::Ended(exit));
}

#[derive(Clone)]
pub struct BackgroundJob {
    pub title: String,
    pub job: ShellJob,
    pub sandbox: Option<SandboxPolicy>,
    /// Resolves once the job has ended and its cleanup has run, with any message for the model.
    pub cleanup: Shared<BoxFuture<'static, String>>,
}

/// A chat's background jobs, numbered from 1.
#[derive(Default)]
pub struct JobRegistry {
    jobs: Mutex<Vec<BackgroundJob>>,
}

impl JobRegistry {
    /// Registers `job`, schedules its cleanup, and returns its number.
    pub fn add_job(&self, job: BackgroundJob) -> usize {
        tokio::spawn(job.cleanup.clone());
        let mut jobs = lock_mutex(&self.jobs);
        jobs.push(job);
        jobs.len()
    }

    /// All jobs in order of creation, including those that have ended.
    pub fn list_jobs(&self) -> Vec<BackgroundJob> {
        lock_mutex(&self.jobs).clone()
    }

    /// Stops every job, and waits for its cleanup.
    pub async fn close(&self) {
        self.stop_all();
        join_all(self.list_jobs().into_iter().map(|background_job| background_job.cleanup)).await;
    }

    fn stop_all(&self) {
        for background_job in lock_mutex(&self.jobs).iter() {
            background_job.job.stop_token.cancel();
        }
    }
}

impl Drop for JobRegistry {
    fn drop(&mut self) {
        self.stop_all();
    }
}

fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
