//! An adjustable clock, so that tests can trigger expiry without sleeping.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;

/// The system time plus an offset that tests advance. Clones share the offset.
#[derive(Clone, Debug, Default)]
pub struct AdjustableClock {
    offset: Arc<watch::Sender<Duration>>,
}

impl AdjustableClock {
    /// Returns the system time plus the offset.
    pub fn now(&self) -> Timestamp {
        Timestamp::now() + *self.offset.borrow()
    }

    /// Adds `duration` to the offset and wakes pending `sleep_until` calls.
    pub fn advance(&self, duration: Duration) {
        self.offset.send_modify(|offset| *offset += duration);
    }

    /// Returns once `now` has passed `deadline`.
    pub async fn sleep_until(&self, deadline: Timestamp) {
        // Monotonic timers pause during system suspend, so the wall clock is polled.
        const POLL_INTERVAL: Duration = Duration::from_secs(60);
        let mut offset_receiver = self.offset.subscribe();
        while let Ok(remaining_time) = Duration::try_from(deadline.duration_since(self.now())) {
            tokio::select! {
                () = tokio::time::sleep(remaining_time.min(POLL_INTERVAL)) => {}
                _ = offset_receiver.changed() => {}
            }
        }
    }
}
