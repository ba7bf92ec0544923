//! `/rewind`: reverts the chat, the files or both to before an earlier message.

use std::sync::Arc;

use super::prelude::*;
use super::undo::{BUSY_WARNING, DialogLabels, PlanReview};
use crate::protocol::{EngineCommand, TranscriptEntry, UserMessage};
use crate::text::{format_count, truncate_first_line};
use crate::vault::Vault;

const REWIND_LABELS: DialogLabels = DialogLabels {
    title: "Take back the changes since that message",
    no_changes_message: "No file has changed since that message.",
    action_summary: "took back your changes since an earlier message",
    revert_hint: "/undo redo puts the files back.",
};

/// Opens the list of messages that started a turn.
pub fn open_overlay(chat: &ActiveChat, _argument: &str) -> Box<dyn Overlay> {
    Box::new(RewindOverlay::new(&chat.transcript))
}

struct RewindPoint {
    id: String,
    entry_index: usize,
    message: UserMessage,
}

#[derive(Clone, Copy, PartialEq)]
enum RewindScope {
    ChatAndFiles,
    Chat,
    Files,
}

struct RewindOverlay {
    /// Newest first.
    turns: Vec<RewindPoint>,
    messages: SelectList<usize>,
    /// Present once a message is selected.
    scope_list: Option<SelectList<RewindScope>>,
}

impl RewindOverlay {
    fn new(transcript: &[Arc<TranscriptEntry>]) -> Self {
        let turns = transcript.iter().enumerate().rev().filter_map(|(entry_index, entry)| match &**entry {
            TranscriptEntry::User { message, turn_id: Some(id) } => {
                Some(RewindPoint { id: id.clone(), entry_index, message: message.clone() })
            }
            _ => None,
        });
        let turns: Vec<_> = turns.collect();
        let create_item = |(turn_index, turn): (usize, &RewindPoint)| {
            SelectItem::new(turn_index, truncate_first_line(&turn.message.text, 200))
                .with_note(format!("{} back", format_count(turn_index + 1, "turn")))
        };
        let mut messages = SelectList::new(turns.iter().enumerate().map(create_item)).with_filter();
        messages.set_empty_text("There is no message to go back to.");
        Self { turns, messages, scope_list: None }
    }

    fn prompt_for_scope(&mut self) {
        self.scope_list = Some(SelectList::new([
            SelectItem::new(RewindScope::ChatAndFiles, "Chat and files")
                .with_detail("as they were before that message"),
            SelectItem::new(RewindScope::Chat, "Chat only").with_detail("the files stay as they are"),
            SelectItem::new(RewindScope::Files, "Files only").with_detail("the chat stays as it is"),
        ]));
    }

    fn start_rewind(&self, scope: RewindScope, chat: &ActiveChat) -> Vec<UiAction> {
        let Some(&turn_index) = self.messages.selected() else { return Vec::new() };
        let turn = &self.turns[turn_index];
        let mut chat_actions = Vec::new();
        if scope != RewindScope::Files {
            chat_actions = vec![
                UiAction::Command(EngineCommand::Rewind { entry_index: turn.entry_index }),
                UiAction::InsertDraft(turn.message.clone()),
            ];
        }
        if scope == RewindScope::Chat {
            return [UiAction::Close].into_iter().chain(chat_actions).collect();
        }
        let turn_ids: Vec<_> = self.turns[..=turn_index].iter().map(|turn| turn.id.clone()).collect();
        let plan =
            move |vault: &Vault, _: &str| Ok(Some(vault.plan_rewind(&turn_ids)?).filter(|plan| !plan.is_empty()));
        vec![UiAction::Close, UiAction::Open(PlanReview::open(chat, REWIND_LABELS, plan, chat_actions))]
    }
}

impl Overlay for RewindOverlay {
    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        if let Some(scope_list) = &mut self.scope_list {
            let inner_area = draw_frame(canvas, area, "Rewind what?", &[("Enter", "choose"), ("Esc", "back")]);
            return scope_list.draw(canvas, inner_area);
        }
        let inner_area =
            draw_frame(canvas, area, "Rewind to before a message", &[("Enter", "choose"), ("Esc", "close")]);
        self.messages.draw(canvas, inner_area);
    }

    fn handle_input(&mut self, input: &InputEvent, chat: &ActiveChat) -> Vec<UiAction> {
        match (&mut self.scope_list, input) {
            (None, InputEvent::Esc) => return vec![UiAction::Close],
            (Some(_), InputEvent::Esc) => self.scope_list = None,
            (None, _) if self.messages.handle_input(input) == ListResponse::Confirmed => self.prompt_for_scope(),
            (None, _) => {}
            (Some(scope), _) => {
                if let (ListResponse::Confirmed, Some(&scope)) = (scope.handle_input(input), scope.selected()) {
                    return if chat.is_busy {
                        vec![UiAction::warning(BUSY_WARNING)]
                    } else {
                        self.start_rewind(scope, chat)
                    };
                }
            }
        }
        Vec::new()
    }

    fn measure_height(&self, _width: u16) -> Option<u16> {
        Some(self.scope_list.as_ref().map_or(self.messages.measure_height().min(12), SelectList::measure_height) + 2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::snapshot::assert_overlay;

    #[test]
    fn lists_messages_that_started_turns() {
        let create_user_entry = |text: &str, turn: Option<&str>| {
            Arc::new(TranscriptEntry::User { message: text.into(), turn_id: turn.map(Into::into) })
        };
        let transcript = [
            create_user_entry("Add retries to the ETL Dag", Some("a")),
            create_user_entry("steering", None),
            create_user_entry("Now test it", Some("b")),
        ];
        let mut rewind = RewindOverlay::new(&transcript);
        assert_overlay("rewind", &mut rewind);
        rewind.prompt_for_scope();
        assert_overlay("rewind_reach", &mut rewind);
    }
}
