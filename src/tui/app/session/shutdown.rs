//! The engine shutdowns and store writes that must finish before exit.

use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::JoinHandle;

const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct ShutdownTasks(Vec<JoinHandle<()>>);

impl ShutdownTasks {
    /// Adds `task`, and discards the handles of finished tasks.
    pub fn push(&mut self, task: JoinHandle<()>) {
        self.0.retain(|task| !task.is_finished());
        self.0.push(task);
    }

    /// Blocks until every task has finished, for at most `SHUTDOWN_TIMEOUT`.
    pub fn wait_for_completion(self) {
        let join_tasks = async { tokio::time::timeout(SHUTDOWN_TIMEOUT, futures_util::future::join_all(self.0)).await };
        if Handle::current().block_on(join_tasks).is_err() {
            tracing::warn!("chat shutdown timed out");
        }
    }
}
