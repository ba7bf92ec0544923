//! Background jobs, which run off the UI thread and wake it when they finish.

use std::sync::Arc;

use tokio::sync::oneshot;
use tokio::task::AbortHandle;

/// Wakes the UI thread to update and redraw, and spawns jobs that do so. Usable from any thread.
#[derive(Clone)]
pub struct UiWaker(Arc<dyn Fn() + Send + Sync>);

impl UiWaker {
    pub fn new(wake: impl Fn() + Send + Sync + 'static) -> Self {
        Self(Arc::new(wake))
    }

    pub fn wake(&self) {
        (self.0)();
    }

    /// Runs `future` on the runtime. Dropping the job aborts it.
    pub fn spawn<T: Send + 'static>(&self, future: impl Future<Output = T> + Send + 'static) -> UiJob<T> {
        let (complete, result) = self.create_result_channel();
        UiJob { result: Some(result), task: Some(tokio::spawn(async { complete(future.await) }).abort_handle()) }
    }

    /// Runs `operation` on the blocking pool. It runs to completion even if the job is dropped.
    pub fn spawn_blocking<T: Send + 'static>(&self, operation: impl FnOnce() -> T + Send + 'static) -> UiJob<T> {
        let (complete, result) = self.create_result_channel();
        tokio::task::spawn_blocking(|| complete(operation()));
        UiJob { result: Some(result), task: None }
    }

    fn create_result_channel<T: Send>(&self) -> (impl FnOnce(T) + Send + use<T>, oneshot::Receiver<T>) {
        let (sender, receiver) = oneshot::channel();
        let waker = self.clone();
        let complete = move |value| {
            if sender.send(value).is_ok() {
                waker.wake();
            }
        };
        (complete, receiver)
    }
}

/// A handle to a pending result. Dropping it aborts an async task. The default job is idle.
pub struct UiJob<T> {
    result: Option<oneshot::Receiver<T>>,
    task: Option<AbortHandle>,
}

impl<T> UiJob<T> {
    /// Returns the result if it is ready and has not been taken. Does not block.
    pub fn take_result(&mut self) -> Option<T> {
        let received = self.result.as_mut()?.try_recv();
        if !matches!(received, Err(oneshot::error::TryRecvError::Empty)) {
            self.result = None;
        }
        received.ok()
    }

    /// Whether there is a result yet to be taken.
    pub fn is_pending(&self) -> bool {
        self.result.is_some()
    }
}

impl<T> Default for UiJob<T> {
    fn default() -> Self {
        Self { result: None, task: None }
    }
}

impl<T> Drop for UiJob<T> {
    fn drop(&mut self) {
        if let Some(task) = &self.task {
            task.abort();
        }
    }
}
