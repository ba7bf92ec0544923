//! `/copy`: an answer or one of its code blocks, from its source.

use std::sync::Arc;

use super::prelude::*;
use crate::protocol::TranscriptEntry;
use crate::text::{format_count, truncate_first_line};
use crate::tui::markdown;

const MAX_ANSWER_COUNT: usize = 30;

pub struct CopyPicker(SelectList<String>);

impl CopyPicker {
    /// Lists the answers in `transcript` and their code blocks, newest first.
    pub fn from_transcript(transcript: &[Arc<TranscriptEntry>]) -> Self {
        let items = iter_answers(transcript).take(MAX_ANSWER_COUNT).flat_map(|answer| {
            let create_item = |label: String, text: String| {
                let (detail, note) = (truncate_first_line(&text, 200), format_count(text.lines().count(), "line"));
                SelectItem::new(text, label).with_detail(detail).with_note(note)
            };
            let blocks = markdown::extract_code_blocks(&answer).into_iter();
            let blocks = blocks
                .map(move |(language, code)| create_item(format!("  {}", format!("{language} code").trim()), code));
            [create_item("Answer".to_owned(), answer)].into_iter().chain(blocks)
        });
        let mut list = SelectList::new(items);
        list.set_empty_text("There is no answer to copy yet.");
        Self(list)
    }
}

fn iter_answers(transcript: &[Arc<TranscriptEntry>]) -> impl Iterator<Item = String> {
    let texts = transcript.iter().rev().filter_map(|entry| match &**entry {
        TranscriptEntry::Reply(reply) => Some(reply.get_text()),
        _ => None,
    });
    texts.filter(|text| !text.trim().is_empty())
}

impl Overlay for CopyPicker {
    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let inner_area = draw_frame(canvas, area, "Copy", &[("Enter", "copy"), ("Esc", "close")]);
        self.0.draw(canvas, inner_area);
    }

    fn handle_input(&mut self, input: &InputEvent, _chat: &ActiveChat) -> Vec<UiAction> {
        match (self.0.handle_input(input), self.0.selected()) {
            (ListResponse::Confirmed, Some(text)) => vec![UiAction::Close, UiAction::Copy(text.clone())],
            _ if *input == InputEvent::Esc => vec![UiAction::Close],
            _ => Vec::new(),
        }
    }

    fn measure_height(&self, _width: u16) -> Option<u16> {
        Some(self.0.measure_height().min(10) + 2)
    }
}
