//! The transcript with its scroll position and search. In plain mode it is printed instead of drawn.

use std::ops::Range;

use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::actions::AppAction;
use super::session::ChatSession;
use crate::protocol::{EngineEvent, ReplyDelta};
use crate::settings::Settings;
use crate::text::format_file_name;
use crate::tui::canvas::{Canvas, take_bottom};
use crate::tui::input::InputEvent;
use crate::tui::overlays::UiAction;
use crate::tui::overlays::workers::WorkerOverlay;
use crate::tui::terminal::DisplayMode;
use crate::tui::transcript::{TranscriptView, format_tool_name};
use crate::tui::widgets::scroller::{BlockSource, ScrollPosition, ScrollView, SearchDirection};
use crate::tui::widgets::search::IncrementalSearch;
use crate::tui::{labels, theme};

/// The limit on rows printed at once, on exit or in plain mode.
const MAX_PRINTED_ROWS: usize = 3000;

pub struct TranscriptPane {
    display_mode: DisplayMode,
    view: TranscriptView,
    scroller: ScrollView,
    search: Option<IncrementalSearch>,
    /// How many cells plain mode has printed.
    printed_cell_count: usize,
}

impl TranscriptPane {
    pub fn new(display_mode: DisplayMode) -> Self {
        Self {
            display_mode,
            view: TranscriptView::default(),
            scroller: ScrollView::new_following(),
            search: None,
            printed_cell_count: 0,
        }
    }

    /// Updates the cells for `event`. Streamed text is buffered until `flush_stream`.
    pub fn apply_event(&mut self, event: &EngineEvent, settings: &Settings) {
        match event {
            EngineEvent::Transcript(entries) => {
                self.view.reset(format_file_name(&settings.paths.project), entries);
                (self.scroller, self.search, self.printed_cell_count) = (ScrollView::new_following(), None, 0);
            }
            EngineEvent::EntryAppended(entry) => self.view.append_entry(entry),
            EngineEvent::TurnFinished { .. } => self.view.clear_live_cells(),
            EngineEvent::ReplyStarted => self.view.discard_stream(),
            EngineEvent::Delta(ReplyDelta::Text(text)) => self.view.stream_text(text),
            EngineEvent::Delta(ReplyDelta::Reasoning(text)) => self.view.stream_reasoning(text),
            EngineEvent::ToolStarted { call, title } if call.name != "ask_user" => {
                self.view.start_tool(Some(call.id.clone()), format_tool_name(&call.name), title.clone());
            }
            EngineEvent::ShellStarted { command, is_private } => {
                self.view.start_tool(None, labels::get_shell_prefix(*is_private).into(), command.clone());
            }
            EngineEvent::Output { call_id, text } => self.view.append_output(call_id.as_ref(), text),
            _ => {}
        }
    }

    /// Adds the text that has streamed in since the last call to the cells.
    pub fn flush_stream(&mut self) {
        self.view.flush_stream();
    }

    pub fn scroll_to_end(&mut self) {
        self.scroller.scroll_to_end();
    }

    pub fn toggle_all_folds(&mut self) {
        self.view.toggle_all_folds();
    }

    /// Returns false if `input` does not scroll.
    pub fn handle_scroll(&mut self, input: &InputEvent) -> bool {
        self.scroller.handle_input(input, &self.view)
    }

    /// Copies the code block, opens the worker or folds the cell at `position`. Returns `None` if no cell is there.
    pub fn handle_click(&mut self, position: Position) -> Option<Vec<AppAction>> {
        let ScrollPosition { block, row } = self.scroller.get_position_at(position.y)?;
        if let Some(code) = self.view.get_code_block(block, row) {
            return Some(vec![UiAction::Copy(code).into()]);
        }
        if let Some(id) = self.view.get_worker_id(block) {
            return Some(vec![UiAction::Open(Box::new(WorkerOverlay::new(id))).into()]);
        }
        if !self.view.is_answer(block) {
            self.scroller.anchor_block(block);
            self.view.toggle_fold(block);
        }
        Some(Vec::new())
    }

    pub fn is_searching(&self) -> bool {
        self.search.is_some()
    }

    /// Opens the search. In plain mode, which has none, returns a notice instead.
    pub fn start_search(&mut self) -> Option<UiAction> {
        if self.display_mode == DisplayMode::Plain {
            return Some(UiAction::info("In plain mode, search with the terminal's own search."));
        }
        self.search = Some(IncrementalSearch::new(SearchDirection::Up));
        None
    }

    pub fn close_search(&mut self) {
        self.search = None;
    }

    /// Passes `input` to the open search, and returns whether it was consumed.
    pub fn handle_search_input(&mut self, input: &InputEvent) -> bool {
        let Some(search) = &mut self.search else { return false };
        match input {
            InputEvent::Esc => self.close_search(),
            InputEvent::Click(_) | InputEvent::Ctrl('o') => return false,
            _ if self.scroller.handle_input(input, &self.view) => {}
            _ => {
                let input = if *input == InputEvent::Ctrl('r') { &InputEvent::Up } else { input };
                search.handle_input(input, &mut self.scroller, &mut self.view);
            }
        }
        true
    }

    /// Draws the visible cells. Returns the area of the button that scrolls to the end, if it is shown.
    pub fn draw(&mut self, canvas: &mut Canvas, mut area: Rect) -> Option<Rect> {
        if self.display_mode == DisplayMode::Plain {
            return None;
        }
        let gap_area = take_bottom(&mut area, 1);
        self.scroller.draw(canvas, area, &self.view);
        (!self.scroller.is_at_end()).then(|| {
            let label = Line::styled(" ↓ Latest · Ctrl+End ", theme::ACCENT.patch(theme::PANEL));
            canvas.draw_right_aligned(gap_area, &label)
        })
    }

    /// Draws the open search's input in `area`, and highlights its matches. Must follow `draw`.
    pub fn draw_search(&self, canvas: &mut Canvas, area: Rect) {
        if let Some(search) = &self.search {
            search.draw(canvas, area, &self.scroller);
        }
    }

    /// Renders the committed cells that have not been printed, and marks them as printed.
    pub fn take_unprinted_rows(&mut self, width: usize) -> Vec<Line<'static>> {
        let start_index = std::mem::replace(&mut self.printed_cell_count, self.view.count_committed_cells());
        self.render_cells(start_index..self.printed_cell_count, width)
    }

    /// Renders the unprinted cells and the resume command, or nothing if the chat is empty.
    pub fn render_exit_rows(&self, session: &ChatSession, width: usize) -> Vec<Line<'static>> {
        let Some(chat) = session.chat().filter(|chat| !chat.transcript.is_empty()) else { return Vec::new() };
        let mut rows = self.render_cells(self.printed_cell_count..self.view.count_blocks(), width);
        if chat.status.is_stored {
            let command = Span::styled(format!("otto --session {}", chat.status.chat_id), theme::BOLD);
            rows.extend([Line::default(), vec![Span::styled("Resume this chat with ", theme::DIM), command].into()]);
        } else if !session.settings().flags.no_session {
            rows.extend([Line::default(), Line::styled("This chat could not be saved.", theme::WARNING)]);
        }
        rows
    }

    fn render_cells(&self, cell_range: Range<usize>, width: usize) -> Vec<Line<'static>> {
        let mut reversed_rows = Vec::new();
        for index in cell_range.rev() {
            if reversed_rows.len() >= MAX_PRINTED_ROWS {
                reversed_rows.push(Line::styled("… The start of the chat is left out here.", theme::DIM));
                break;
            }
            reversed_rows.extend(self.view.render_block(index, width).into_iter().rev());
        }
        reversed_rows.into_iter().rev().collect()
    }
}
