//! The composer: the message input with its text, attachments and history.

mod attach;
mod draw;
mod mentions;
mod pastes;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use ratatui::layout::Rect;

pub use attach::{ResolvedInput, load_image, parse_image_paths, read_clipboard};
pub use mentions::{FileIndex, FileMention};

use self::pastes::PasteStore;
use super::input::InputEvent;
use super::slash;
use super::widgets::editor::TextEditor;
use crate::protocol::{MessageAttachment, UserMessage};
use crate::store::drafts::{DraftPayload, MessageDraft};
use crate::text::sanitize_text;

const MAX_IMAGE_COUNT: usize = 5;
const MAX_MESSAGE_BYTES: usize = 32 << 20;

/// An attachment, and its token in the text if it came from an `@` mention.
struct AttachmentChip {
    attachment: Arc<MessageAttachment>,
    mention_token: Option<String>,
}

/// The item that a chip's × button removes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChipTarget {
    Chip(usize),
    OpenFile,
}

/// The message input.
#[derive(Default)]
pub struct Composer {
    editor: TextEditor,
    pastes: PasteStore,
    chips: Vec<AttachmentChip>,
    /// The file that the user's editor shows, while that is shared.
    pub open_file: Option<PathBuf>,
    /// Oldest first.
    history: Vec<String>,
    /// The index of the history entry in the composer, and its display text.
    history_entry: Option<(usize, String)>,
    text_area: Rect,
    top_row: usize,
    chip_targets: Vec<(Rect, ChipTarget)>,
}

impl Composer {
    pub fn text(&self) -> &str {
        self.editor.text()
    }

    pub fn caret(&self) -> usize {
        self.editor.caret()
    }

    pub fn is_empty(&self) -> bool {
        self.text().is_empty() && self.chips.is_empty()
    }

    /// Whether the text is an unedited history entry.
    pub fn is_showing_history(&self) -> bool {
        self.history_entry.as_ref().is_some_and(|(_, text)| text == self.text())
    }

    /// Returns the text with each paste placeholder replaced by its content.
    pub fn expand_text(&self) -> String {
        self.pastes.expand_placeholders(self.text())
    }

    /// Replaces the text, and removes attachments whose mentions are no longer in it.
    pub fn set_text(&mut self, text: &str) {
        let display_text = self.pastes.collapse_restored_text(sanitize_text(text).into_owned());
        self.editor.set_text(&display_text);
        self.remove_unreferenced_chips();
    }

    /// Removes the text and the attachments.
    pub fn clear(&mut self) {
        self.editor.set_text("");
        self.chips.clear();
    }

    /// Takes the expanded text and leaves the attachments, as for a command. Clears the pastes and the undo stack.
    pub fn take_text(&mut self) -> String {
        let text = self.expand_text().trim_end().trim_start_matches('\n').to_owned();
        (self.editor, self.pastes) = Default::default();
        self.remove_unreferenced_chips();
        text
    }

    /// Takes the expanded text and the attachments.
    pub fn take_message(&mut self) -> UserMessage {
        let attachments = self.chips.drain(..).map(|chip| Arc::unwrap_or_clone(chip.attachment)).collect();
        UserMessage { text: self.take_text(), attachments }
    }

    /// Prepends `message` to the composer's content.
    pub fn restore_message(&mut self, message: UserMessage) {
        let display_text = self.pastes.collapse_restored_text(sanitize_text(&message.text).into_owned());
        let separator =
            if display_text.is_empty() || display_text.ends_with(' ') || self.text().is_empty() { "" } else { "\n" };
        self.editor.set_text(&format!("{display_text}{separator}{}", self.text()));
        // Skip the attachments that sending adds automatically.
        let is_command = slash::parse_command(&message.text).is_some();
        let user_attachments = message.attachments.into_iter().filter(|attachment| match attachment {
            MessageAttachment::OpenFile(_) => false,
            MessageAttachment::Text { .. } => !is_command,
            _ => true,
        });
        self.chips.splice(
            ..0,
            user_attachments.map(|attachment| AttachmentChip { attachment: attachment.into(), mention_token: None }),
        );
    }

    /// Returns the unsent content. An unedited history entry counts as empty.
    pub fn to_draft(&self) -> MessageDraft {
        let text = if self.is_showing_history() { "" } else { self.text() };
        let payload = DraftPayload {
            pastes: self.pastes.list_referenced(text),
            attachments: self.chips.iter().map(|chip| (chip.attachment.clone(), chip.mention_token.clone())).collect(),
            queued_messages: Vec::new(),
        };
        MessageDraft { text: text.to_owned(), caret: self.caret(), payload, ..MessageDraft::default() }
    }

    /// Replaces the composer's content with `draft`.
    pub fn load_draft(&mut self, draft: MessageDraft) {
        let DraftPayload { pastes, attachments, queued_messages } = draft.payload;
        self.editor.set_text(&sanitize_text(&draft.text));
        self.editor.set_caret(self.text().floor_char_boundary(draft.caret));
        self.pastes = PasteStore::from_pairs(pastes);
        self.chips = attachments
            .into_iter()
            .map(|(attachment, mention_token)| AttachmentChip { attachment, mention_token })
            .collect();
        for message in queued_messages.into_iter().rev() {
            self.restore_message(message);
        }
    }

    /// Inserts `text`, as a placeholder if it is large. Fails if the message would exceed `MAX_MESSAGE_BYTES`.
    pub fn insert_paste(&mut self, text: String) -> Result<()> {
        let length = self.text().len() + self.pastes.count_referenced_bytes(self.text()) + text.len();
        ensure!(
            length <= MAX_MESSAGE_BYTES,
            "A message holds up to {} MB. Save the text and attach it with @",
            MAX_MESSAGE_BYTES >> 20
        );
        let display_text = self.pastes.collapse_pasted_text(text);
        self.editor.insert_text(&display_text);
        Ok(())
    }

    /// Adds `attachment` unless it is a duplicate. Fails if that would exceed `MAX_IMAGE_COUNT`.
    pub fn add_attachment(&mut self, attachment: MessageAttachment, mention_token: Option<String>) -> Result<()> {
        if !self.iter_attachments().any(|other| *other == attachment) {
            let exceeds_limit =
                matches!(attachment, MessageAttachment::Image { .. }) && self.count_images() >= MAX_IMAGE_COUNT;
            ensure!(!exceeds_limit, "A message holds up to {MAX_IMAGE_COUNT} images. Remove one, or send these first");
            self.chips.push(AttachmentChip { attachment: attachment.into(), mention_token });
            self.remove_unreferenced_chips();
        }
        Ok(())
    }

    /// Fails if the text is blank or there are more than `MAX_IMAGE_COUNT` images.
    pub fn validate_message(&self) -> Result<()> {
        ensure!(!self.text().trim().is_empty(), "A message needs some text too. Say what Otto should do with this");
        ensure!(
            self.count_images() <= MAX_IMAGE_COUNT,
            "A message holds up to {MAX_IMAGE_COUNT} images. Ctrl+X removes the last"
        );
        Ok(())
    }

    fn count_images(&self) -> usize {
        self.iter_attachments().filter(|attachment| matches!(attachment, MessageAttachment::Image { .. })).count()
    }

    fn iter_attachments(&self) -> impl Iterator<Item = &MessageAttachment> {
        self.chips.iter().map(|chip| &*chip.attachment)
    }

    /// Removes the attachment at `index`, and its mentions from the text.
    pub fn remove_attachment(&mut self, index: usize) {
        let mention_token =
            (index < self.chips.len()).then(|| self.chips.remove(index)).and_then(|chip| chip.mention_token);
        while let Some(mention) = FileMention::find_all(self.text())
            .into_iter()
            .find(|candidate| Some(&candidate.token) == mention_token.as_ref())
        {
            let space_length = usize::from(self.text()[mention.range.end..].starts_with(' '));
            self.editor.replace_range(mention.range.start..mention.range.end + space_length, "");
            self.editor.set_caret(self.text().len());
        }
    }

    fn remove_unreferenced_chips(&mut self) {
        if self.chips.iter().any(|chip| chip.mention_token.is_some()) {
            let mentions = FileMention::find_all(self.editor.text());
            self.chips.retain(|chip| {
                chip.mention_token
                    .as_ref()
                    .is_none_or(|token| mentions.iter().any(|candidate| candidate.token == *token))
            });
        }
    }

    fn is_attached(&self, mention: &FileMention) -> bool {
        self.chips.iter().any(|chip| chip.mention_token.as_ref() == Some(&mention.token))
    }

    /// Returns the mentions that have no attachment yet.
    pub fn list_unattached_mentions(&self) -> Vec<FileMention> {
        FileMention::find_all(self.text()).into_iter().filter(|mention| !self.is_attached(mention)).collect()
    }

    /// The mention that is being typed.
    pub fn find_mention_at_caret(&self) -> Option<FileMention> {
        FileMention::find_ending_at(self.text(), self.editor.caret()).filter(|mention| !self.is_attached(mention))
    }

    /// Replaces `mention` with `token` and a space.
    pub fn complete_mention(&mut self, mention: &FileMention, token: &str) {
        self.editor.replace_range(mention.range.clone(), &format!("{token} "));
    }

    /// Prepends the stored `entries`, oldest first, to the history.
    pub fn set_history(&mut self, mut entries: Vec<String>) {
        entries.retain(|text| !self.history.contains(text));
        self.history.splice(..0, entries);
        self.history_entry = None;
    }

    /// Appends `text` to the history, and removes any earlier duplicate.
    pub fn add_to_history(&mut self, text: &str) {
        self.history.retain(|entry| entry != text);
        self.history.push(text.to_owned());
        self.history_entry = None;
    }

    fn navigate_history(&mut self, delta: isize) {
        let current_index = self.history_entry.as_ref().filter(|_| self.is_showing_history()).map(|(index, _)| *index);
        let Some(index) = current_index.unwrap_or(self.history.len()).checked_add_signed(delta) else { return };
        self.set_text(&self.history.get(index).cloned().unwrap_or_default());
        self.history_entry = (index < self.history.len()).then(|| (index, self.text().to_owned()));
    }

    /// Returns false if `input` is not an editing key.
    pub fn handle_input(&mut self, input: &InputEvent) -> bool {
        let (text, caret) = (self.editor.text(), self.editor.caret());
        match input {
            InputEvent::NewLine => self.editor.insert_text("\n"),
            InputEvent::Up | InputEvent::Ctrl('p') | InputEvent::Down | InputEvent::Ctrl('n') => {
                let delta = if matches!(input, InputEvent::Up | InputEvent::Ctrl('p')) { -1 } else { 1 };
                if text.is_empty() || (self.is_showing_history() && caret == text.len()) {
                    self.navigate_history(delta);
                } else {
                    self.move_by_row(delta);
                }
            }
            InputEvent::Ctrl('x') if !self.chips.is_empty() => self.remove_attachment(self.chips.len() - 1),
            InputEvent::Backspace if text.is_empty() && !self.chips.is_empty() => {
                self.remove_attachment(self.chips.len() - 1)
            }
            InputEvent::Backspace
                if let Some(token_range) =
                    self.list_token_ranges().into_iter().find(|token_range| token_range.end == caret) =>
            {
                self.editor.replace_range(token_range, "");
            }
            _ if self.editor.handle_input(input) => {}
            _ => return false,
        }
        self.remove_unreferenced_chips();
        true
    }

    /// Returns the sorted byte ranges of attached mentions and paste placeholders.
    fn list_token_ranges(&self) -> Vec<Range<usize>> {
        let mentions = FileMention::find_all(self.text()).into_iter().filter(|mention| self.is_attached(mention));
        let mut ranges: Vec<_> =
            mentions.map(|mention| mention.range).chain(self.pastes.list_placeholder_ranges(self.text())).collect();
        ranges.sort_by_key(|range| range.start);
        ranges
    }
}
