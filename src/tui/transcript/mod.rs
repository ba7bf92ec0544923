//! The transcript as cells: the committed ones from stored entries, then the live ones that are still changing.
//!
//! A cell keeps its source and is laid out only when it comes into view.

mod cell;
mod excerpt;
mod tool;

use std::sync::Arc;

use ratatui::text::Line;
use regex::Regex;

pub use tool::format_tool_name;

use self::cell::{FoldState, TranscriptCell};
use self::tool::RunningTool;
use super::markdown::{MarkdownChunk, MarkdownSplitter};
use super::widgets::scroller::BlockSource;
use crate::protocol::{
    AssistantReply, ReplyBlock, StopReason, ToolResult, ToolResultDisplay, TranscriptEntry, WorkerId,
};
use crate::text::{TextSanitizer, sanitize_text};

struct CellSlot {
    cell: TranscriptCell,
    fold: FoldState,
    version: u64,
}

/// The part of a reply that is streaming now.
#[derive(Default)]
enum ReplyStream {
    #[default]
    None,
    Reasoning(TextSanitizer),
    /// The last `unfinished_count` live cells are the splitter's unfinished chunks.
    Text {
        splitter: MarkdownSplitter,
        unfinished_count: usize,
    },
}

#[derive(Default)]
pub struct TranscriptView {
    committed: Vec<CellSlot>,
    live: Vec<CellSlot>,
    stream: ReplyStream,
    /// Text that has streamed in since the last `flush_stream`.
    pending_text: String,
    /// The fold state of new cells.
    default_fold: FoldState,
    last_version: u64,
}

impl TranscriptView {
    /// Replaces all cells with a greeting that shows `project_name`, followed by `entries`.
    pub fn reset(&mut self, project_name: String, entries: &[Arc<TranscriptEntry>]) {
        *self = Self { default_fold: self.default_fold, last_version: self.last_version, ..Self::default() };
        self.commit_cell(TranscriptCell::Greeting { project_name });
        for entry in entries {
            self.append_entry(entry);
        }
    }

    /// Commits the cells of `entry`, and removes the live cells that it replaces.
    pub fn append_entry(&mut self, entry: &Arc<TranscriptEntry>) {
        match &**entry {
            TranscriptEntry::Context(_) => return,
            TranscriptEntry::Reply(reply) => return self.append_reply(reply),
            TranscriptEntry::ToolResult(result) => self.end_tool(Some(&result.call_id)),
            TranscriptEntry::Shell(_) => self.end_tool(None),
            TranscriptEntry::User { .. }
            | TranscriptEntry::Worker(_)
            | TranscriptEntry::Notice(_)
            | TranscriptEntry::Compaction { .. } => {}
        }
        self.commit_cell(TranscriptCell::Entry(entry.clone()));
    }

    fn append_reply(&mut self, reply: &AssistantReply) {
        self.discard_stream();
        for block in &reply.blocks {
            match block {
                ReplyBlock::Text { text, .. } => {
                    for chunk in MarkdownSplitter::split_all(text) {
                        self.commit_cell(TranscriptCell::Answer(chunk));
                    }
                }
                ReplyBlock::Reasoning { text, .. } if !text.trim().is_empty() => {
                    self.commit_cell(TranscriptCell::Reasoning(sanitize_text(text).into_owned()));
                }
                ReplyBlock::Reasoning { .. } | ReplyBlock::Call(_) => {}
            }
        }
        // The engine reports the other stop reasons in a notice or in the calls' results.
        if reply.stop_reason == StopReason::Stopped {
            self.commit_cell(TranscriptCell::Note("Stopped. Otto will not see this partial answer again."));
        }
    }

    fn create_slot(&mut self, cell: TranscriptCell) -> CellSlot {
        self.last_version += 1;
        CellSlot { cell, fold: self.default_fold, version: self.last_version }
    }

    fn commit_cell(&mut self, cell: TranscriptCell) {
        let slot = self.create_slot(cell);
        self.committed.push(slot);
    }

    fn add_live_cell(&mut self, cell: TranscriptCell) {
        let slot = self.create_slot(cell);
        self.live.push(slot);
    }

    fn get_slot(&self, index: usize) -> Option<&CellSlot> {
        self.committed.get(index).or_else(|| self.live.get(index - self.committed.len()))
    }

    /// Returns the slot at `index` with a new version, which invalidates its cached layout.
    fn get_slot_for_update(&mut self, index: usize) -> Option<&mut CellSlot> {
        self.last_version += 1;
        let slot = match index.checked_sub(self.committed.len()) {
            Some(index) => self.live.get_mut(index)?,
            None => &mut self.committed[index],
        };
        slot.version = self.last_version;
        Some(slot)
    }

    /// Buffers `text` until `flush_stream`, so that it is split once per frame.
    pub fn stream_text(&mut self, text: &str) {
        self.pending_text.push_str(text);
    }

    /// Converts the buffered text into live cells.
    pub fn flush_stream(&mut self) {
        if self.pending_text.is_empty() {
            return;
        }
        let (mut splitter, unfinished_count) = match std::mem::take(&mut self.stream) {
            ReplyStream::Text { splitter, unfinished_count } => (splitter, unfinished_count),
            ReplyStream::None | ReplyStream::Reasoning(_) => (MarkdownSplitter::default(), 0),
        };
        self.live.truncate(self.live.len().saturating_sub(unfinished_count));
        let finished_chunks = splitter.push(&std::mem::take(&mut self.pending_text));
        let tail_chunks = splitter.peek_remaining();
        self.stream = ReplyStream::Text { splitter, unfinished_count: tail_chunks.len() };
        for chunk in finished_chunks.into_iter().chain(tail_chunks) {
            self.add_live_cell(TranscriptCell::Answer(chunk));
        }
    }

    /// Appends `text` to the live reasoning cell, creating it if needed.
    pub fn stream_reasoning(&mut self, text: &str) {
        self.flush_stream();
        let mut sanitizer = match self.stream {
            ReplyStream::Reasoning(sanitizer) => sanitizer,
            _ if text.trim().is_empty() => return,
            ReplyStream::None | ReplyStream::Text { .. } => {
                self.add_live_cell(TranscriptCell::Reasoning(String::new()));
                TextSanitizer::default()
            }
        };
        if let Some(CellSlot { cell: TranscriptCell::Reasoning(reasoning), .. }) =
            self.get_slot_for_update(self.count_blocks() - 1)
        {
            sanitizer.push(text, reasoning);
        }
        self.stream = ReplyStream::Reasoning(sanitizer);
    }

    /// Discards the partially streamed reply, and keeps running tools.
    pub fn discard_stream(&mut self) {
        self.live.retain(|slot| matches!(slot.cell, TranscriptCell::Running(_)));
        (self.stream, self.pending_text) = Default::default();
    }

    /// Discards the partially streamed reply and the running tools.
    pub fn clear_live_cells(&mut self) {
        self.discard_stream();
        self.live.clear();
    }

    /// Adds a live cell for a running tool. `call_id` is `None` for the user's `!` command.
    pub fn start_tool(&mut self, call_id: Option<String>, name: String, title: String) {
        self.end_tool(call_id.as_ref());
        self.add_live_cell(TranscriptCell::Running(RunningTool::new(call_id, name, title)));
    }

    fn find_running_tool(&self, call_id: Option<&String>) -> Option<usize> {
        self.live
            .iter()
            .position(|slot| matches!(&slot.cell, TranscriptCell::Running(run) if run.call_id.as_ref() == call_id))
    }

    /// Appends `text` to the output of the running tool with `call_id`.
    pub fn append_output(&mut self, call_id: Option<&String>, text: &str) {
        let index = self.find_running_tool(call_id).map(|index| self.committed.len() + index);
        if let Some(CellSlot { cell: TranscriptCell::Running(tool), .. }) =
            index.and_then(|index| self.get_slot_for_update(index))
        {
            tool.append_output(text);
        }
    }

    fn end_tool(&mut self, call_id: Option<&String>) {
        if let Some(index) = self.find_running_tool(call_id) {
            self.live.remove(index);
        }
    }

    /// Expands or collapses the cell at `index`.
    pub fn toggle_fold(&mut self, index: usize) {
        if let Some(slot) = self.get_slot_for_update(index) {
            slot.fold = slot.fold.toggle();
        }
    }

    /// Inverts the default fold state, and applies it to every cell.
    pub fn toggle_all_folds(&mut self) {
        self.default_fold = self.default_fold.toggle();
        let fold = self.default_fold;
        for index in 0..self.count_blocks() {
            if let Some(slot) = self.get_slot_for_update(index) {
                slot.fold = fold;
            }
        }
    }

    /// Whether the cell at `index` is an answer, which is never collapsed.
    pub fn is_answer(&self, index: usize) -> bool {
        matches!(self.get_slot(index), Some(CellSlot { cell: TranscriptCell::Answer(_), .. }))
    }

    /// The worker that this cell is about, if any.
    pub fn get_worker_id(&self, index: usize) -> Option<WorkerId> {
        match self.get_slot(index)?.cell.as_entry()? {
            TranscriptEntry::Worker(report) => Some(report.id),
            TranscriptEntry::ToolResult(ToolResult { display: Some(ToolResultDisplay::Worker(id)), .. }) => Some(*id),
            _ => None,
        }
    }

    /// The source of the code block whose top rule is on this row of this cell, if there is one.
    pub fn get_code_block(&self, index: usize, row: usize) -> Option<String> {
        let get_code_chunk = |index| match &self.get_slot(index)?.cell {
            TranscriptCell::Answer(chunk @ MarkdownChunk { code: Some(_), .. }) => Some(chunk),
            _ => None,
        };
        let first_chunk =
            get_code_chunk(index).filter(|chunk| !chunk.is_continuation && row == usize::from(self.has_gap(index)))?;
        let continuations = (index + 1..).map_while(get_code_chunk).take_while(|chunk| chunk.is_continuation);
        Some([first_chunk].into_iter().chain(continuations).map(|chunk| chunk.text.as_str()).collect())
    }

    pub fn count_committed_cells(&self) -> usize {
        self.committed.len()
    }

    /// Whether an empty row goes above the cell.
    fn has_gap(&self, index: usize) -> bool {
        let pair = index.checked_sub(1).and_then(|previous| self.get_slot(previous).zip(self.get_slot(index)));
        pair.is_some_and(|(previous, slot)| slot.cell.needs_gap_after(&previous.cell, previous.fold))
    }
}

impl BlockSource for TranscriptView {
    fn count_blocks(&self) -> usize {
        self.committed.len() + self.live.len()
    }

    fn render_block(&self, index: usize, width: usize) -> Vec<Line<'static>> {
        let mut rows = self.get_slot(index).map(|slot| slot.cell.render(slot.fold, width)).unwrap_or_default();
        if self.has_gap(index) {
            rows.insert(0, Line::default());
        }
        rows
    }

    fn get_version(&self, index: usize) -> u64 {
        self.get_slot(index).map_or(0, |slot| 2 * slot.version + u64::from(self.has_gap(index)))
    }

    fn reveal_match(&mut self, index: usize, pattern: &Regex) -> bool {
        let Some(slot) = self.get_slot(index) else { return false };
        let (title, body) = slot.cell.get_searchable_text();
        let is_in_body = body.iter().any(|text| pattern.is_match(text));
        let is_match = is_in_body || pattern.is_match(title);
        if is_in_body && slot.fold == FoldState::Collapsed && !self.is_answer(index) {
            let visible_rows = slot.cell.render(FoldState::Collapsed, 200);
            if !visible_rows.iter().any(|row| pattern.is_match(&row.to_string())) {
                self.toggle_fold(index);
            }
        }
        is_match
    }
}
