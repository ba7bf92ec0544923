//! Polling, for conditions that no event announces.

use std::time::{Duration, Instant};

/// How long a test waits before it fails. It is far above any expected wait, so that load cannot cause a failure.
pub const TIMEOUT: Duration = Duration::from_secs(120);

pub struct PollOptions {
    pub interval: Duration,
    pub timeout: Duration,
}

/// Polls `condition` until it is true. Panics after `TIMEOUT`, naming `description`.
#[track_caller]
pub fn wait_until(description: &str, condition: impl FnMut() -> bool) {
    wait_until_with(PollOptions { interval: Duration::from_millis(5), timeout: TIMEOUT }, description, condition);
}

/// [`wait_until`], for a `condition` that is expensive to evaluate or slow to become true.
#[track_caller]
pub fn wait_until_with(options: PollOptions, description: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + options.timeout;
    while !condition() {
        assert!(Instant::now() < deadline, "timed out after {:?} waiting for {description}", options.timeout);
        std::thread::sleep(options.interval);
    }
}
