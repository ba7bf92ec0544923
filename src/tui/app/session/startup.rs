//! Start-up: from the command line, through the trust, model setup and chat picker overlays, to the initial prompt.

use crate::engine::ConfigPrecedence;
use crate::tui::overlays::chats::ChatPicker;
use crate::tui::overlays::trust::TrustPrompt;
use crate::tui::overlays::{ActiveChat, Overlay, setup};

/// What the command line requested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StartupOptions {
    pub shows_chat_picker: bool,
    /// Whether the composer holds a prompt from the command line, which is submitted as if typed.
    pub has_initial_prompt: bool,
}

/// The progress of start-up once a chat is open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartupPhase {
    /// The start-up overlays are open. They open again if the chat is reopened.
    ShowingOverlays(StartupOptions),
    /// The user has selected a chat, and the initial prompt waits for it to open.
    AwaitingSelectedChat,
    Finished,
}

impl StartupPhase {
    /// Returns the precedence for a chat that opens in this phase. The flags apply only to the first chat.
    pub fn get_config_precedence(self) -> ConfigPrecedence {
        match self {
            Self::ShowingOverlays(_) => ConfigPrecedence::Flags,
            Self::AwaitingSelectedChat | Self::Finished => ConfigPrecedence::Chat,
        }
    }

    /// Ends the overlay phase, because the user has selected a chat.
    pub fn select_chat(&mut self) {
        *self = if self.has_initial_prompt() { Self::AwaitingSelectedChat } else { Self::Finished };
    }

    /// Ends start-up, and returns whether the initial prompt must now be submitted.
    pub fn finish(&mut self) -> bool {
        std::mem::replace(self, Self::Finished).has_initial_prompt()
    }

    /// Returns the chat picker, model setup and trust overlays that `chat` needs. The last one shows first.
    pub fn create_overlays(self, chat: &ActiveChat, should_prompt_for_trust: bool) -> Vec<Box<dyn Overlay>> {
        let mut overlays: Vec<Box<dyn Overlay>> = Vec::new();
        if let Self::ShowingOverlays(options) = self {
            if options.shows_chat_picker {
                overlays.push(Box::new(ChatPicker::open(chat)));
            }
            if chat.status.model.is_none() {
                overlays.push(setup::open_overlay(chat, ""));
            }
        }
        let trust_items = chat.settings.trust.describe_unaccepted_items();
        if should_prompt_for_trust && !trust_items.is_empty() {
            overlays.push(Box::new(TrustPrompt::new(&trust_items)));
        }
        overlays
    }

    fn has_initial_prompt(self) -> bool {
        match self {
            Self::ShowingOverlays(options) => options.has_initial_prompt,
            Self::AwaitingSelectedChat => true,
            Self::Finished => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_picker_phase(has_initial_prompt: bool) -> StartupPhase {
        StartupPhase::ShowingOverlays(StartupOptions { shows_chat_picker: true, has_initial_prompt })
    }

    #[test]
    fn initial_prompt_is_submitted_once_in_the_selected_chat() {
        let mut phase = create_picker_phase(true);
        phase.select_chat();
        assert!(phase.finish());
        phase.select_chat();
        assert!(!phase.finish());
    }

    #[test]
    fn flags_lose_precedence_after_a_chat_is_selected() {
        for has_initial_prompt in [false, true] {
            let mut phase = create_picker_phase(has_initial_prompt);
            assert_eq!(phase.get_config_precedence(), ConfigPrecedence::Flags);
            phase.select_chat();
            assert_eq!(phase.get_config_precedence(), ConfigPrecedence::Chat);
        }
    }
}
