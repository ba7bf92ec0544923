//! Defers input, in order, until the background work that it depends on has finished.

use std::collections::VecDeque;

use crate::tui::input::InputEvent;

/// The unfinished background work that input may depend on.
#[derive(Clone, Copy, Default)]
pub struct PendingWork {
    pub is_chat_loading: bool,
    pub is_history_loading: bool,
    /// Whether a file search or an attachment job is running.
    pub is_resolving_files: bool,
    /// Whether a submitted message is waiting for its attachments.
    pub is_send_pending: bool,
}

impl PendingWork {
    fn should_defer_input(self, input: &InputEvent) -> bool {
        match input {
            InputEvent::Ctrl('c' | 'z') => false,
            _ if self.is_send_pending => true,
            InputEvent::Enter | InputEvent::Tab => self.is_chat_loading || self.is_resolving_files,
            InputEvent::Up => self.is_chat_loading || self.is_history_loading,
            InputEvent::BackTab | InputEvent::Ctrl(']') => self.is_chat_loading,
            _ => false,
        }
    }
}

/// The input events that have not been handled yet, oldest first.
#[derive(Default)]
pub struct InputQueue(VecDeque<InputEvent>);

impl InputQueue {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Appends `input`. Ctrl+C first discards the deferred events, so that it never waits behind them.
    pub fn push(&mut self, input: InputEvent) {
        if input == InputEvent::Ctrl('c') {
            self.0.retain(|queued_input| *queued_input == input);
        }
        self.0.push_back(input);
    }

    /// Removes and returns the oldest event, unless it depends on `pending_work`.
    pub fn pop_ready(&mut self, pending_work: PendingWork) -> Option<InputEvent> {
        self.0.pop_front_if(|input| !pending_work.should_defer_input(input))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_queue(inputs: impl IntoIterator<Item = InputEvent>) -> InputQueue {
        let mut queue = InputQueue::default();
        for input in inputs {
            queue.push(input);
        }
        queue
    }

    fn pop_all_ready(queue: &mut InputQueue, pending_work: PendingWork) -> Vec<InputEvent> {
        std::iter::from_fn(|| queue.pop_ready(pending_work)).collect()
    }

    #[test]
    fn deferred_enter_blocks_later_input_until_the_chat_opens() {
        let mut queue = create_queue([InputEvent::Char('a'), InputEvent::Enter, InputEvent::Char('b')]);
        let pending_work = PendingWork { is_chat_loading: true, ..PendingWork::default() };
        assert_eq!(pop_all_ready(&mut queue, pending_work), [InputEvent::Char('a')]);
        assert_eq!(pop_all_ready(&mut queue, PendingWork::default()), [InputEvent::Enter, InputEvent::Char('b')]);
    }

    #[test]
    fn interrupt_discards_deferred_input() {
        let mut queue = create_queue([InputEvent::Char('a'), InputEvent::Enter, InputEvent::Ctrl('c')]);
        let pending_work = PendingWork { is_send_pending: true, ..PendingWork::default() };
        assert_eq!(pop_all_ready(&mut queue, pending_work), [InputEvent::Ctrl('c')]);
        assert!(queue.is_empty());
    }
}
