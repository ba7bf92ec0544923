//! The view's only blocking wait: for input, a wake from another thread, a signal or a deadline.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::time::Instant;

use anyhow::Result;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::platform::wait_until_readable;

pub struct EventPoller {
    wake_reader: UnixStream,
    waker: Waker,
    resize_signal: Signal,
    continue_signal: Signal,
    termination_signals: Vec<(i32, Signal)>,
}

#[derive(Default)]
pub struct PollResult {
    pub is_stdin_readable: bool,
    was_woken: bool,
    pub was_resized: bool,
    /// SIGCONT was received.
    pub was_continued: bool,
    /// The number of the termination signal that was received, if any.
    pub termination_signal: Option<i32>,
}

impl PollResult {
    /// Whether stdin is the only source that is ready.
    pub fn is_only_input(&self) -> bool {
        self.is_stdin_readable && !self.was_woken
    }
}

struct SocketWaker(UnixStream);

impl Wake for SocketWaker {
    fn wake(self: Arc<Self>) {
        // A full socket already has a wake waiting in it.
        let _ = (&self.0).write(&[0]);
    }
}

impl EventPoller {
    /// Registers the handlers for SIGWINCH, SIGCONT and the termination signals.
    pub fn new() -> Result<Self> {
        let (wake_reader, wake_writer) = UnixStream::pair()?;
        wake_reader.set_nonblocking(true)?;
        wake_writer.set_nonblocking(true)?;
        let register_signal = |number| signal(SignalKind::from_raw(number));
        let termination_signals = [libc::SIGTERM, libc::SIGHUP, libc::SIGINT, libc::SIGQUIT]
            .map(|signal_number| Ok((signal_number, register_signal(signal_number)?)));
        let poller = Self {
            wake_reader,
            waker: Arc::new(SocketWaker(wake_writer)).into(),
            resize_signal: register_signal(libc::SIGWINCH)?,
            continue_signal: register_signal(libc::SIGCONT)?,
            termination_signals: termination_signals.into_iter().collect::<io::Result<_>>()?,
        };
        // Makes the first wait return immediately, which registers the waker with each signal.
        poller.waker.wake_by_ref();
        Ok(poller)
    }

    /// Returns the waker that interrupts `wait_for_event`.
    pub fn waker(&self) -> &Waker {
        &self.waker
    }

    /// Blocks until a source is ready or `deadline` passes.
    pub fn wait_for_event(&mut self, deadline: Option<Instant>) -> PollResult {
        let timeout = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let [is_stdin_readable, was_woken] =
            wait_until_readable([io::stdin().as_fd(), self.wake_reader.as_fd()], timeout);
        if !was_woken {
            return PollResult { is_stdin_readable, ..PollResult::default() };
        }
        let _ = self.wake_reader.read(&mut [0; 1024]);
        let mut context = Context::from_waker(&self.waker);
        let mut was_received = |signal: &mut Signal| {
            std::iter::from_fn(|| signal.poll_recv(&mut context).is_ready().then_some(())).take(2).count() > 0
        };
        PollResult {
            is_stdin_readable,
            was_woken,
            was_resized: was_received(&mut self.resize_signal),
            was_continued: was_received(&mut self.continue_signal),
            termination_signal: self
                .termination_signals
                .iter_mut()
                .find_map(|(number, signal)| was_received(signal).then_some(*number)),
        }
    }
}
