//! Saves the composer's draft on a dedicated thread, so that input never blocks on disk I/O and an idle view needs no
//! timer.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::store::drafts::{DraftSlot, MessageDraft};

/// Also the maximum interval of typing that `kill -9` can lose.
const MIN_WRITE_INTERVAL: Duration = Duration::from_millis(100);

pub struct DraftAutosave {
    last_draft: MessageDraft,
    /// Held here until the first change starts the thread.
    slot: Option<DraftSlot>,
    writer: Option<(Sender<MessageDraft>, JoinHandle<DraftSlot>)>,
}

impl DraftAutosave {
    /// `stored_draft` is what `slot` holds.
    pub fn new(slot: DraftSlot, stored_draft: MessageDraft) -> Self {
        Self { last_draft: stored_draft, slot: Some(slot), writer: None }
    }

    /// Queues `draft` for writing if it has changed. It does not block.
    pub fn update(&mut self, draft: MessageDraft) {
        if draft.is_identical_to(&self.last_draft) {
            return;
        }
        if let Some(slot) = self.slot.take() {
            let (sender, receiver) = mpsc::channel();
            self.writer = Some((sender, std::thread::spawn(move || write_drafts(slot, &receiver))));
        }
        if let Some((sender, _)) = &self.writer {
            let _ = sender.send(draft.clone());
        }
        self.last_draft = draft;
    }

    /// Waits for the last write. No other process claims the draft until the returned slot is dropped.
    pub fn finish(self) -> Option<DraftSlot> {
        let Some((sender, thread)) = self.writer else { return self.slot };
        drop(sender);
        thread.join().ok()
    }
}

fn write_drafts(mut slot: DraftSlot, receiver: &Receiver<MessageDraft>) -> DraftSlot {
    let mut next_write_time = Instant::now();
    while let Ok(mut draft) = receiver.recv() {
        // An empty draft is written immediately, so that a sent message cannot be restored as a draft.
        while !draft.is_empty()
            && let Ok(newer_draft) = receiver.recv_timeout(next_write_time.saturating_duration_since(Instant::now()))
        {
            draft = newer_draft;
        }
        if let Err(error) = slot.save_draft(&draft) {
            tracing::warn!("cannot store the draft: {error:#}");
        }
        next_write_time = Instant::now() + MIN_WRITE_INTERVAL;
    }
    slot
}
