//! `/workers`: the chat's workers, and each one's whole transcript.

use std::sync::Arc;

use anyhow::Result;

use super::prelude::*;
use crate::protocol::{EngineCommand, ToolOutcome, TranscriptEntry, WorkerId, WorkerStatus};
use crate::text::format_count;
use crate::tui::labels;
use crate::tui::transcript::TranscriptView;
use crate::tui::widgets::scroller::ScrollView;

/// Formats a worker's current activity, or its outcome.
pub fn format_worker_state(worker: &WorkerStatus) -> String {
    match worker.outcome {
        None => format!("{} · {}", format_count(worker.step_count, "step"), worker.activity),
        Some(ToolOutcome::Done) => "done".to_owned(),
        Some(outcome) => labels::format_outcome(outcome).to_owned(),
    }
}

pub struct WorkerPicker(SelectList<WorkerId>);

impl WorkerPicker {
    pub fn from_statuses<'a>(workers: impl Iterator<Item = &'a WorkerStatus>) -> Self {
        let mut list = SelectList::new(workers.map(create_item));
        list.set_empty_text("Otto has started no workers in this chat.");
        Self(list)
    }
}

fn create_item(worker: &WorkerStatus) -> SelectItem<WorkerId> {
    let note = if worker.outcome.is_none() { "running".to_owned() } else { format_worker_state(worker) };
    SelectItem::new(worker.id, format!("Worker {}", worker.id)).with_detail(worker.task.clone()).with_note(note)
}

impl Overlay for WorkerPicker {
    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let inner_area = draw_frame(canvas, area, "Workers", &[("Enter", "open"), ("Esc", "close")]);
        self.0.draw(canvas, inner_area);
    }

    fn handle_input(&mut self, input: &InputEvent, _chat: &ActiveChat) -> Vec<UiAction> {
        match (self.0.handle_input(input), self.0.selected()) {
            (ListResponse::Confirmed, Some(id)) => vec![UiAction::Open(Box::new(WorkerOverlay::new(*id)))],
            _ if *input == InputEvent::Esc => vec![UiAction::Close],
            _ => Vec::new(),
        }
    }

    fn update(&mut self, chat: &ActiveChat) -> Vec<UiAction> {
        self.0.set_items(chat.workers.values().map(create_item));
        Vec::new()
    }

    fn measure_height(&self, _width: u16) -> Option<u16> {
        Some(self.0.measure_height().min(10) + 2)
    }
}

pub struct WorkerOverlay {
    id: WorkerId,
    status: Option<WorkerStatus>,
    transcript: TranscriptView,
    scroller: ScrollView,
    question_field: TextField,
    load_job: UiJob<Result<Vec<Arc<TranscriptEntry>>>>,
    /// The number of entries in `transcript`.
    entry_count: usize,
    /// The value of `ActiveChat::worker_entry_count` when the last load started.
    loaded_version: Option<usize>,
}

impl WorkerOverlay {
    /// Creates the transcript view of worker `id`, which loads on the first update.
    pub fn new(id: WorkerId) -> Self {
        Self {
            id,
            status: None,
            transcript: TranscriptView::default(),
            scroller: ScrollView::new_following(),
            question_field: TextField::new("Ask this worker a follow-up question"),
            load_job: UiJob::default(),
            entry_count: 0,
            loaded_version: None,
        }
    }

    fn is_running(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.outcome.is_none())
    }
}

impl Overlay for WorkerOverlay {
    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let title =
            format!("Worker {} · {}", self.id, self.status.as_ref().map(format_worker_state).unwrap_or_default());
        let key_hints =
            [("Enter", "ask"), ("Ctrl+X", "cancel worker"), ("↑↓", "scroll"), ("Ctrl+O", "expand"), ("Esc", "close")];
        let mut inner_area = draw_frame(canvas, area, &title, &key_hints[if self.is_running() { 0 } else { 2 }..]);
        if self.is_running() {
            self.question_field.draw(canvas, take_bottom(&mut inner_area, 1));
            take_bottom(&mut inner_area, 1);
        }
        self.scroller.draw(canvas, inner_area, &self.transcript);
    }

    fn handle_input(&mut self, input: &InputEvent, _chat: &ActiveChat) -> Vec<UiAction> {
        match input {
            InputEvent::Esc => return vec![UiAction::Close],
            InputEvent::Ctrl('x') if self.is_running() => {
                return vec![UiAction::Command(EngineCommand::CancelWorker(self.id))];
            }
            InputEvent::Enter if !self.question_field.text().trim().is_empty() => {
                let question = self.question_field.text().to_owned();
                self.question_field.set_text("");
                let notice = UiAction::info(format!("Worker {} will read this after its current step.", self.id));
                return vec![UiAction::Command(EngineCommand::AskWorker { id: self.id, question }), notice];
            }
            InputEvent::Ctrl('o') => self.transcript.toggle_all_folds(),
            InputEvent::Click(position) => {
                if let Some(scroll_position) = self.scroller.get_position_at(position.y) {
                    self.transcript.toggle_fold(scroll_position.block);
                }
            }
            InputEvent::Up => self.scroller.scroll_by(&self.transcript, -1),
            InputEvent::Down => self.scroller.scroll_by(&self.transcript, 1),
            _ => drop(
                self.scroller.handle_input(input, &self.transcript)
                    || (self.is_running() && self.question_field.handle_input(input)),
            ),
        }
        Vec::new()
    }

    fn update(&mut self, chat: &ActiveChat) -> Vec<UiAction> {
        self.status = chat.workers.get(&self.id).cloned();
        match self.load_job.take_result() {
            Some(Ok(entries)) => {
                for entry in entries.iter().skip(self.entry_count) {
                    self.transcript.append_entry(entry);
                }
                self.entry_count = entries.len();
            }
            Some(Err(error)) => return vec![UiAction::Close, UiAction::error(&error)],
            None => {}
        }
        if !self.load_job.is_pending()
            && self.loaded_version.replace(chat.worker_entry_count) != Some(chat.worker_entry_count)
        {
            let (store, chat_id, id) = (chat.services.store.clone(), chat.status.chat_id.clone(), self.id);
            self.load_job = chat.waker.spawn_blocking(move || store.load_entries(&chat_id, id));
        }
        Vec::new()
    }
}
