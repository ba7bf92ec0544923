//! The connection to the user's editor: the requests that `otto send` delivers, and the file that the editor shows.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;

use crate::editors::EditorListener;
use crate::protocol::MessageAttachment;
use crate::tui::overlays::ActiveChat;

pub struct EditorLink {
    listener: EditorListener,
    open_file: Option<PathBuf>,
    /// Whether messages include `open_file`.
    is_sharing: bool,
}

impl EditorLink {
    /// Starts listening on the socket for the project of `chat`.
    pub fn start(chat: &ActiveChat, is_sharing: bool) -> Self {
        let waker = chat.waker.clone();
        let listener = EditorListener::start(&chat.settings.paths, move || waker.wake());
        Self { listener, open_file: None, is_sharing }
    }

    pub fn is_sharing(&self) -> bool {
        self.is_sharing
    }

    pub fn set_sharing(&mut self, is_sharing: bool) {
        self.is_sharing = is_sharing;
    }

    /// Returns the editor's open file if it is shared.
    pub fn get_shared_file(&self) -> Option<PathBuf> {
        self.open_file.clone().filter(|_| self.is_sharing)
    }

    /// Returns the attachments that have arrived since the last call, and any error that stopped the socket server.
    /// Records changes of the open file instead of returning them.
    pub fn take_attachments(&mut self) -> Vec<Result<MessageAttachment>> {
        let mut results = Vec::new();
        while let Some(result) = self.listener.try_receive() {
            match result {
                Ok(MessageAttachment::OpenFile(path)) => self.open_file = Some(path),
                result => results.push(result),
            }
        }
        results
    }

    /// Marks this chat as the most recently used one, which `otto send` selects.
    pub fn touch_socket(&mut self, now: Instant) {
        self.listener.touch_socket(now);
    }
}
