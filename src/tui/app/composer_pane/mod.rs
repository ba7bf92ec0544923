//! The composer with everything that fills or submits it: completions, attachments, history and the saved draft.

mod attachments;
mod editor_link;

use std::time::Instant;

use anyhow::Result;
use ratatui::layout::{Position, Rect};

use self::attachments::AttachmentLoader;
use self::editor_link::EditorLink;
use super::actions::{AppAction, TerminalRequest};
use super::session::{ChatSession, SHARE_OPEN_FILE_KEY};
use crate::protocol::{EngineCommand, MessageAttachment, UserMessage};
use crate::settings::Settings;
use crate::store::drafts::{DraftSlot, MessageDraft};
use crate::tui::autosave::DraftAutosave;
use crate::tui::canvas::{Canvas, take_bottom};
use crate::tui::composer::{self, ChipTarget, Composer, FileMention, ResolvedInput};
use crate::tui::external;
use crate::tui::input::InputEvent;
use crate::tui::job::UiJob;
use crate::tui::menu::{CompletionMenu, MenuOutcome};
use crate::tui::overlays::{ActiveChat, UiAction, setup};
use crate::tui::slash::{self, SlashHandler};

/// Longer messages are not added to the input history.
const MAX_HISTORY_ENTRY_BYTES: usize = 100 << 10;

/// The message input. It accepts typing before a chat has opened.
#[derive(Default)]
pub struct ComposerPane {
    composer: Composer,
    menu: CompletionMenu,
    attachments: AttachmentLoader,
    /// Whether to send the message as soon as its mentions are resolved.
    is_send_pending: bool,
    history_job: UiJob<Result<Vec<String>>>,
    /// `None` until the first chat has opened, and with `--no-session`.
    autosave: Option<DraftAutosave>,
    /// `None` until the first chat has opened.
    editor_link: Option<EditorLink>,
}

impl ComposerPane {
    /// Whether there is neither text nor an attachment.
    pub fn is_empty(&self) -> bool {
        self.composer.is_empty()
    }

    pub fn has_text(&self) -> bool {
        !self.composer.text().is_empty()
    }

    pub fn is_history_loading(&self) -> bool {
        self.history_job.is_pending()
    }

    /// Whether the visible file completions are outdated, or an attachment is loading.
    pub fn is_resolving_files(&self) -> bool {
        self.menu.is_search_pending() || !self.attachments.is_idle()
    }

    /// Whether a submitted message is waiting for its attachments.
    pub fn is_send_pending(&self) -> bool {
        self.is_send_pending
    }

    pub fn cancel_pending_send(&mut self) {
        self.is_send_pending = false;
    }

    /// Removes the text and the attachments.
    pub fn clear(&mut self) {
        self.composer.clear();
    }

    /// Prepends `message` to the content.
    pub fn restore_message(&mut self, message: UserMessage) {
        self.composer.restore_message(message);
    }

    /// Replaces the text with the result of editing it in `$VISUAL` or `$EDITOR`. Blocks.
    pub fn edit_externally(&mut self, settings: &Settings) -> Result<()> {
        let text = external::edit_text(settings, &self.composer.expand_text())?;
        self.composer.set_text(&text);
        Ok(())
    }

    /// Applies `shares_editor_file` for a newly opened chat. For the first chat, also loads the history and starts
    /// listening for `otto send`.
    pub fn connect_chat(&mut self, session: &ChatSession, shares_editor_file: bool) {
        if let Some(editor_link) = &mut self.editor_link {
            editor_link.set_sharing(shares_editor_file);
        } else if let Some(chat) = session.chat() {
            let store = chat.services.store.clone();
            self.history_job = chat.waker.spawn_blocking(move || store.load_history());
            self.editor_link = Some(EditorLink::start(chat, shares_editor_file));
        }
    }

    /// Starts saving drafts. If the composer is unused, loads `abandoned_draft` and returns a notice about it.
    pub fn start_autosave(
        &mut self,
        settings: &Settings,
        abandoned_draft: Option<(DraftSlot, MessageDraft)>,
    ) -> Option<UiAction> {
        if self.autosave.is_some() || settings.flags.no_session {
            return None;
        }
        let Some((slot, draft)) = abandoned_draft.filter(|_| self.is_empty() && self.attachments.is_idle()) else {
            self.autosave = Some(DraftAutosave::new(DraftSlot::new(&settings.paths), MessageDraft::default()));
            return None;
        };
        self.composer.load_draft(draft.clone());
        self.autosave = Some(DraftAutosave::new(slot, draft));
        Some(UiAction::info("This is your unsent draft. Ctrl+C clears it."))
    }

    /// Queues the draft for writing if it has changed.
    pub fn save_draft(&mut self, chat: &ActiveChat) {
        let Some(autosave) = &mut self.autosave else { return };
        autosave.update(MessageDraft {
            chat_id: chat.status.chat_id.clone(),
            is_chat_busy: chat.is_busy,
            ..self.composer.to_draft()
        });
    }

    /// Waits for the draft's last write. No other process claims the draft until the returned slot is dropped.
    pub fn finish_autosave(&mut self) -> Option<DraftSlot> {
        self.autosave.take()?.finish()
    }

    /// Applies the loaded history and attachments, then sends the message if it was waiting for them.
    pub fn poll_jobs(&mut self, session: &ChatSession) -> Vec<AppAction> {
        let mut actions = Vec::new();
        match self.history_job.take_result() {
            Some(Ok(history)) => self.composer.set_history(history),
            Some(Err(error)) => actions.push(UiAction::error(&error).into()),
            None => {}
        }
        for result in self.attachments.take_results() {
            actions.extend(self.add_resolved_input(result));
        }
        if self.attachments.is_idle() && std::mem::take(&mut self.is_send_pending) {
            actions.extend(self.send_draft(session));
        }
        actions
    }

    /// Applies the requests that `otto send` has delivered.
    pub fn poll_editor_requests(&mut self) -> Vec<AppAction> {
        let Some(editor_link) = &mut self.editor_link else { return Vec::new() };
        let results = editor_link.take_attachments();
        self.composer.open_file = editor_link.get_shared_file();
        let mut actions = Vec::new();
        for result in results {
            match result {
                Ok(attachment) => {
                    actions.extend(self.add_resolved_input(Ok(ResolvedInput::from_attachment(attachment))))
                }
                Err(error) => actions.push(UiAction::warning(format!("{error:#}")).into()),
            }
        }
        actions
    }

    /// Marks this chat as the most recently used one, which `otto send` selects.
    pub fn touch_editor_socket(&mut self, now: Instant) {
        if let Some(editor_link) = &mut self.editor_link {
            editor_link.touch_socket(now);
        }
    }

    /// Updates the completions for the text. Does nothing until a chat is open.
    pub fn update_menu(&mut self, session: &ChatSession, now: Instant) {
        if let Some(chat) = session.chat() {
            self.menu.update(&self.composer, chat, now);
        }
    }

    /// Passes `input` to the menu, and attaches a mention that it completes. Returns `None` if it is not consumed.
    pub fn handle_menu_input(
        &mut self,
        input: &InputEvent,
        session: &ChatSession,
        now: Instant,
    ) -> Option<MenuOutcome> {
        let outcome = self.menu.handle_input(input, &mut self.composer)?;
        if let MenuOutcome::AttachMention = outcome {
            self.attach_mention_before(self.composer.caret(), session, now);
        }
        Some(outcome)
    }

    /// Edits the text, and attaches a mention that a space completes. Returns false if `input` is not an editing key.
    pub fn handle_key(&mut self, input: &InputEvent, session: &ChatSession, now: Instant) -> bool {
        let completed_mention = self.composer.find_mention_at_caret().filter(|_| *input == InputEvent::Char(' '));
        if !self.composer.handle_input(input) {
            return false;
        }
        if let Some(mention) = completed_mention.filter(|_| !self.composer.text().starts_with('!')) {
            self.attach_mention_before(mention.range.end, session, now);
        }
        true
    }

    /// Inserts `text`, or attaches the images if it consists of their paths. Returns a notice on failure.
    pub fn handle_paste(&mut self, text: String, session: &ChatSession) -> Option<AppAction> {
        let is_command = self.composer.text().starts_with(['!', '/']);
        match composer::parse_image_paths(&text).filter(|_| !is_command) {
            // A terminal pastes nothing when the clipboard holds an image.
            _ if text.is_empty() => self.attach_clipboard(session),
            Some(image_paths) => self.attachments.load_pasted_images(image_paths, text, session),
            None => return self.add_resolved_input(Ok(ResolvedInput::Text(text))),
        }
        None
    }

    /// Removes the chip at `position`, or moves the caret there.
    pub fn handle_click(&mut self, position: Position) -> Vec<AppAction> {
        match self.composer.find_chip_target(position) {
            Some(ChipTarget::Chip(index)) => {
                self.composer.remove_attachment(index);
                Vec::new()
            }
            Some(ChipTarget::OpenFile) => self.toggle_open_file_sharing(),
            None if self.composer.handle_text_click(position) => vec![AppAction::FocusComposer],
            None => Vec::new(),
        }
    }

    /// Attaches the clipboard's image, or inserts its text.
    pub fn attach_clipboard(&mut self, session: &ChatSession) {
        self.attachments.load_clipboard(session);
    }

    /// Submits the content as a `!` command, a `/` command or a message, according to its first character.
    pub fn submit_content(&mut self, session: &ChatSession, now: Instant) -> Vec<AppAction> {
        let display_text = self.composer.text();
        if display_text.starts_with('!') {
            return self.run_shell_command();
        }
        let name = slash::parse_command(display_text).map(|(name, _)| name).filter(|name| !name.starts_with("skill:"));
        match name.map(|name| slash::find_command(name).map(|slash_command| slash_command.handler).ok_or(name)) {
            Some(Err(name)) => {
                let hint = "/help lists them; to send this as a message, put a space before it.";
                vec![UiAction::warning(format!("There is no command /{name}. {hint}")).into()]
            }
            Some(Ok(SlashHandler::SendMessage)) | None => self.submit_message(session, now),
            Some(Ok(handler)) => {
                let text = self.composer.take_text();
                let argument = slash::parse_command(&text).map_or("", |(_, argument)| argument);
                self.run_slash_command(handler, argument, session)
            }
        }
    }

    /// Returns the number of rows needed at `width`, with up to `max_text_rows` of text.
    pub fn measure_height(&self, width: u16, max_text_rows: u16) -> u16 {
        self.composer.measure_height(width, max_text_rows)
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, placeholder: &str) {
        self.composer.draw(canvas, area, placeholder);
    }

    /// Draws up to `max_rows` of the menu at the bottom of `area`, and removes those rows from `area`.
    pub fn draw_menu(&mut self, canvas: &mut Canvas, area: &mut Rect, max_rows: u16) {
        let row_count = self.menu.measure_height().min(max_rows);
        self.menu.draw(canvas, take_bottom(area, row_count));
    }

    /// Attaches the last unattached mention that starts before byte offset `end`.
    fn attach_mention_before(&mut self, end: usize, session: &ChatSession, now: Instant) {
        let mention = self.composer.list_unattached_mentions().into_iter().rfind(|mention| mention.range.start < end);
        self.attach_mentions(mention.into_iter().collect(), session, now);
    }

    fn attach_mentions(&mut self, mentions: Vec<FileMention>, session: &ChatSession, now: Instant) {
        self.attachments.load_mentions(mentions, self.menu.get_file_index(now), session);
    }

    /// Adds `resolved` to the composer. An error cancels a pending send, and is returned as a notice.
    fn add_resolved_input(&mut self, resolved: Result<ResolvedInput>) -> Option<AppAction> {
        let result = resolved.and_then(|resolved| match resolved {
            ResolvedInput::Attachment { attachment, mention_token } => {
                self.composer.add_attachment(attachment, mention_token)
            }
            ResolvedInput::Text(text) => self.composer.insert_paste(text),
        });
        let error = result.err()?;
        self.cancel_pending_send();
        Some(UiAction::error(&error).into())
    }

    /// Toggles whether messages include the editor's open file, and stores the choice for the project.
    fn toggle_open_file_sharing(&mut self) -> Vec<AppAction> {
        let Some(editor_link) = &mut self.editor_link else { return Vec::new() };
        let is_sharing = !editor_link.is_sharing();
        editor_link.set_sharing(is_sharing);
        self.composer.open_file = editor_link.get_shared_file();
        let notice = UiAction::info(match is_sharing {
            true => "Messages now carry the path of your editor's open file.",
            false => "Your editor's open file is no longer shared in this project. /share turns that back on.",
        });
        vec![
            AppAction::WriteStore(Box::new(move |store| store.save_value(SHARE_OPEN_FILE_KEY, &is_sharing))),
            notice.into(),
        ]
    }

    fn run_shell_command(&mut self) -> Vec<AppAction> {
        if self.composer.text().trim_start_matches('!').trim().is_empty() {
            return vec![UiAction::warning("Write a command after the !, such as !git status").into()];
        }
        let text = self.composer.take_text();
        let (command, is_private) = text.strip_prefix("!!").map_or((&text[1..], false), |command| (command, true));
        let command = EngineCommand::Shell { command: command.trim().to_owned(), is_private };
        let mut actions = vec![command.into(), AppAction::RecordSubmission];
        actions.extend(self.add_to_history(&text));
        actions
    }

    fn run_slash_command(&mut self, handler: SlashHandler, argument: &str, session: &ChatSession) -> Vec<AppAction> {
        match handler {
            SlashHandler::OpenOverlay(open_overlay) => {
                session.create_actions(|chat| Ok(UiAction::Open(open_overlay(chat, argument))))
            }
            SlashHandler::CreateAction(create_action) => session.create_actions(|chat| create_action(chat, argument)),
            SlashHandler::AttachImage => {
                match argument {
                    "" => self.attach_clipboard(session),
                    path_text => self.attachments.load_image(path_text, session),
                }
                Vec::new()
            }
            SlashHandler::Search => vec![AppAction::StartSearch(argument.to_owned())],
            SlashHandler::ToggleSharing => self.toggle_open_file_sharing(),
            SlashHandler::ToggleMouse => vec![TerminalRequest::ToggleMouse.into()],
            SlashHandler::Quit => vec![TerminalRequest::Quit.into()],
            SlashHandler::SendMessage => Vec::new(),
        }
    }

    fn submit_message(&mut self, session: &ChatSession, now: Instant) -> Vec<AppAction> {
        if !session.has_model() {
            return session.create_actions(|chat| Ok(UiAction::Open(setup::open_overlay(chat, ""))));
        }
        let mentions = self.composer.list_unattached_mentions();
        if mentions.is_empty() {
            return self.send_draft(session);
        }
        self.attach_mentions(mentions, session, now);
        self.is_send_pending = true;
        Vec::new()
    }

    /// Validates and sends the message, adding the editor's open file if it is shared.
    fn send_draft(&mut self, session: &ChatSession) -> Vec<AppAction> {
        if let Err(error) = self.composer.validate_message() {
            return vec![UiAction::error(&error).into()];
        }
        let mut message = self.composer.take_message();
        let has_file_attachment = message
            .attachments
            .iter()
            .any(|attachment| matches!(attachment, MessageAttachment::File(_) | MessageAttachment::Lines { .. }));
        if !has_file_attachment && !session.is_busy() && slash::parse_command(&message.text).is_none() {
            message.attachments.extend(self.composer.open_file.clone().map(MessageAttachment::OpenFile));
        }
        // `RecordSubmission` reads whether the chat is busy, so it must precede `SendMessage`.
        let mut actions = vec![AppAction::RecordSubmission];
        actions.extend(self.add_to_history(&message.text));
        actions.push(AppAction::SendMessage(message));
        actions
    }

    /// Adds `text` to the history unless it exceeds `MAX_HISTORY_ENTRY_BYTES`, and returns the action that stores it.
    fn add_to_history(&mut self, text: &str) -> Option<AppAction> {
        if text.len() > MAX_HISTORY_ENTRY_BYTES {
            return None;
        }
        self.composer.add_to_history(text);
        let text = text.to_owned();
        Some(AppAction::WriteStore(Box::new(move |store| store.add_history(&text))))
    }
}
