//! Messages, worker reports and notes queued for a transcript. They are appended only between steps, since nothing may
//! separate a call from its result.

use std::sync::Mutex;

use tokio::sync::Notify;

use super::session::lock;
use crate::protocol::{ToolOutcome, UserMessage, WorkerReport};

#[derive(Default)]
pub(super) struct ThreadInbox {
    queues: Mutex<InboxQueues>,
    notifier: Notify,
}

#[derive(Default)]
pub(super) struct InboxQueues {
    pub steering: Vec<UserMessage>,
    pub follow_ups: Vec<UserMessage>,
    pub reports: Vec<WorkerReport>,
    pub notes: Vec<String>,
}

impl ThreadInbox {
    /// Applies `update` to the queues and wakes the reader.
    pub fn enqueue_with(&self, update: impl FnOnce(&mut InboxQueues)) {
        update(&mut lock(&self.queues));
        self.notifier.notify_one();
    }

    /// Queues a context note for the next request, without waking the reader.
    pub fn push_note(&self, note: impl Into<String>) {
        lock(&self.queues).notes.push(note.into());
    }

    /// Drains the queue that `select_queue` returns.
    pub fn take_queue<T>(&self, select_queue: impl FnOnce(&mut InboxQueues) -> &mut Vec<T>) -> Vec<T> {
        std::mem::take(select_queue(&mut lock(&self.queues)))
    }

    /// Waits for `enqueue_with`. Only one task may call it, and it may wake spuriously.
    pub async fn wait_for_update(&self) {
        self.notifier.notified().await;
    }

    /// Returns copies of the steering messages, then the follow-ups.
    pub fn get_messages(&self) -> Vec<UserMessage> {
        let queues = lock(&self.queues);
        [queues.steering.as_slice(), &queues.follow_ups].concat()
    }

    /// Drains the steering messages, then the follow-ups.
    pub fn take_messages(&self) -> Vec<UserMessage> {
        [self.take_queue(|queues| &mut queues.steering), self.take_queue(|queues| &mut queues.follow_ups)].concat()
    }

    pub fn has_steering(&self) -> bool {
        !lock(&self.queues).steering.is_empty()
    }

    /// Returns whether the model has input to answer. If it has nothing else, the next follow-up becomes a steering
    /// message.
    pub fn needs_reply(&self) -> bool {
        let mut queues = lock(&self.queues);
        let has_result = queues.reports.iter().any(|report| report.outcome != ToolOutcome::Stopped);
        if queues.steering.is_empty() && !has_result && !queues.follow_ups.is_empty() {
            let follow_up = queues.follow_ups.remove(0);
            queues.steering.push(follow_up);
        }
        has_result || !queues.steering.is_empty()
    }
}
