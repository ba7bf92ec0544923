//! Unsent drafts, in `drafts/<hash of project>/<id>/`.
//!
//! The process that shows a draft holds a lock on its directory, so an unlocked draft is one whose process has ended.
//! They are files and not rows, so that cleared text does not stay in a write-ahead log.

use std::cmp::Reverse;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::relocation::relocate_attachment;
use super::{ChatState, ChatStore};
use crate::protocol::{MessageAttachment, UserMessage};
use crate::settings::file::{create_private_directory, hash_path, remove_if_exists, write_private_unsynced};
use crate::settings::{Paths, Relocation};

const HEADER_FILE: &str = "draft.json";

/// The content of the message box. Cloning it copies only `text`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MessageDraft {
    /// With a placeholder for each large paste.
    pub text: String,
    /// A byte offset in `text`.
    pub caret: usize,
    /// The chat that was open. Its queued messages are in its own state.
    pub chat_id: String,
    /// Whether that chat may have queued messages, which makes an empty draft worth storing.
    pub is_chat_busy: bool,
    #[serde(skip)]
    pub payload: DraftPayload,
}

/// The large parts of a draft, which are written only when they change.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DraftPayload {
    /// Each placeholder, and the text that it stands for.
    pub pastes: Vec<(String, Arc<str>)>,
    /// Each attachment, and its `@` token in the text if it has one.
    pub attachments: Vec<(Arc<MessageAttachment>, Option<String>)>,
    /// Taken from the queue of an ended chat, and not yet in the text.
    pub queued_messages: Vec<UserMessage>,
}

impl DraftPayload {
    fn is_empty(&self) -> bool {
        self.pastes.is_empty() && self.attachments.is_empty() && self.queued_messages.is_empty()
    }

    /// Compares by pointer, so the time does not depend on the size of a paste.
    fn is_identical_to(&self, other: &Self) -> bool {
        (self.pastes.len(), self.attachments.len()) == (other.pastes.len(), other.attachments.len())
            && self.pastes.iter().zip(&other.pastes).all(|(a, b)| Arc::ptr_eq(&a.1, &b.1))
            && self.attachments.iter().zip(&other.attachments).all(|(a, b)| Arc::ptr_eq(&a.0, &b.0))
            && self.queued_messages == other.queued_messages
    }
}

impl MessageDraft {
    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.payload.is_empty()
    }

    /// Whether storing `other` instead would store the same. A moved caret alone is not worth a write.
    pub fn is_identical_to(&self, other: &Self) -> bool {
        let is_stored = |draft: &Self| draft.is_chat_busy || !draft.is_empty();
        (!is_stored(self) && !is_stored(other))
            || (&self.text, &self.chat_id, self.is_chat_busy) == (&other.text, &other.chat_id, other.is_chat_busy)
                && self.payload.is_identical_to(&other.payload)
    }
}

/// A stored format. It names the payload's file, so that one rename replaces both.
#[derive(Serialize, Deserialize)]
struct DraftHeader {
    #[serde(flatten)]
    draft: MessageDraft,
    payload_file: Option<String>,
}

/// One process's stored draft. Nothing is on disk while the draft is empty.
pub struct DraftSlot {
    directory: PathBuf,
    lock: Option<File>,
    stored_payload: Option<(String, DraftPayload)>,
}

impl DraftSlot {
    /// A slot with a random id under the current project. It creates no file.
    pub fn new(paths: &Paths) -> Self {
        let directory = get_drafts_directory(paths, &paths.project).join(format!("{:016x}", fastrand::u64(..)));
        Self { directory, lock: None, stored_payload: None }
    }

    /// Takes over a draft whose process has ended: that of `chat_id` if there is one, or else the newest.
    /// The messages that were queued in its chat move into it, unless that chat is open.
    pub fn claim_abandoned(paths: &Paths, store: &ChatStore, chat_id: &str) -> Option<(Self, MessageDraft)> {
        let get_sort_key = |directory: &PathBuf| {
            let is_of_chat = read_header(directory).is_ok_and(|header| header.draft.chat_id == chat_id);
            Reverse((is_of_chat, directory.join(HEADER_FILE).metadata().and_then(|file| file.modified()).ok()))
        };
        let mut directories = list_draft_directories(paths, &paths.project);
        directories.sort_by_cached_key(get_sort_key);
        directories.into_iter().find_map(|directory| {
            let claim_result = Self::claim_directory(&directory, store);
            claim_result
                .inspect_err(|error| tracing::warn!("cannot restore {}: {error:#}", directory.display()))
                .ok()?
        })
    }

    fn claim_directory(directory: &Path, store: &ChatStore) -> Result<Option<(Self, MessageDraft)>> {
        let Some((mut slot, mut draft)) = Self::load_draft(directory)? else { return Ok(None) };
        draft.is_chat_busy = false;
        if let Some((_chat_lock, state)) = store.lock_if_queued(&draft.chat_id)? {
            draft.payload.queued_messages.extend(state.queued_messages);
            slot.save_draft(&draft)?;
            store.clear_queue(&draft.chat_id)?;
        }
        if draft.is_empty() {
            return slot.save_draft(&draft).map(|()| None);
        }
        Ok(Some((slot, draft)))
    }

    /// Returns None if another process holds the draft, or has yet to write it.
    fn load_draft(directory: &Path) -> Result<Option<(Self, MessageDraft)>> {
        if !directory.join(HEADER_FILE).exists() {
            return Ok(None);
        }
        let lock = File::open(directory)?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Ok(None);
        }
        let DraftHeader { mut draft, payload_file } = read_header(directory)?;
        if let Some(name) = &payload_file {
            draft.payload = serde_json::from_slice(&fs::read(directory.join(name))?)?;
        }
        let stored_payload = payload_file.map(|name| (name, draft.payload.clone()));
        Ok(Some((Self { directory: directory.to_owned(), lock: Some(lock), stored_payload }, draft)))
    }

    /// Replaces the stored draft atomically, or removes it if there is nothing to keep.
    pub fn save_draft(&mut self, draft: &MessageDraft) -> Result<()> {
        if draft.is_empty() && !draft.is_chat_busy {
            return self.remove_draft();
        }
        if self.lock.is_none() || !self.directory.exists() {
            create_private_directory(&self.directory)?;
            let lock = File::open(&self.directory)?;
            // Some network file systems cannot lock a directory.
            let _ = lock.lock();
            (self.lock, self.stored_payload) = (Some(lock), None);
        }
        let old_file = self.stored_payload.as_ref().map(|(name, _)| name.clone());
        let payload_file = match &self.stored_payload {
            _ if draft.payload.is_empty() => None,
            Some((name, payload)) if payload.is_identical_to(&draft.payload) => Some(name.clone()),
            _ => {
                let name = format!("payload-{:016x}.json", fastrand::u64(..));
                write_private_unsynced(&self.directory.join(&name), &serde_json::to_vec(&draft.payload)?)?;
                Some(name)
            }
        };
        let header = DraftHeader { draft: draft.clone(), payload_file };
        write_private_unsynced(&self.directory.join(HEADER_FILE), &serde_json::to_vec(&header)?)?;
        let obsolete_file = old_file.filter(|name| Some(name) != header.payload_file.as_ref());
        self.stored_payload = header.payload_file.map(|name| (name, header.draft.payload));
        obsolete_file.map_or(Ok(()), |name| remove_if_exists(&self.directory.join(name)))
    }

    fn remove_draft(&mut self) -> Result<()> {
        if self.lock.is_some() && self.directory.exists() {
            remove_if_exists(&self.directory.join(HEADER_FILE))?;
            fs::remove_dir_all(&self.directory)
                .with_context(|| format!("cannot remove {}", self.directory.display()))?;
        }
        (self.lock, self.stored_payload) = (None, None);
        Ok(())
    }
}

impl ChatStore {
    /// Locks a chat that has queued messages and is open in no process.
    fn lock_if_queued(&self, id: &str) -> Result<Option<(File, ChatState)>> {
        let lock = self.get_lock_path(id).and_then(|path| File::open(path).ok()).filter(|file| file.try_lock().is_ok());
        let Some(lock) = lock.filter(|_| self.find_chat(id).is_ok()) else { return Ok(None) };
        let state = self.load_state(id)?;
        Ok((!state.queued_messages.is_empty()).then_some((lock, state)))
    }

    /// Removes a chat's queued messages, once they are back in a message box.
    pub fn clear_queue(&self, id: &str) -> Result<()> {
        let sql = "UPDATE chats SET state = json_set(state, '$.unread', json('[]'))
                   WHERE id = ? AND json_array_length(state, '$.unread') > 0";
        self.with_transaction(|db| Ok(db.execute(sql, [id]).map(drop)?))
    }
}

/// Moves the abandoned drafts of `old_project` to its new path.
pub(crate) fn relocate_drafts(paths: &Paths, old_project: &Path, relocation: &Relocation) -> Result<()> {
    let Some(new_project) = relocation.map_path(old_project) else { return Ok(()) };
    let new_parent = get_drafts_directory(paths, &new_project);
    for directory in list_draft_directories(paths, old_project) {
        let Ok(Some((mut slot, mut draft))) = DraftSlot::load_draft(&directory) else { continue };
        create_private_directory(&new_parent)?;
        slot.directory = new_parent.join(directory.file_name().unwrap_or_default());
        fs::rename(&directory, &slot.directory)?;
        let attachments = draft.payload.attachments.iter_mut().map(|(attachment, _)| Arc::make_mut(attachment));
        let queued_attachments = draft.payload.queued_messages.iter_mut().flat_map(|message| &mut message.attachments);
        for attachment in attachments.chain(queued_attachments) {
            relocate_attachment(attachment, relocation);
        }
        slot.save_draft(&draft)?;
    }
    Ok(())
}

fn get_drafts_directory(paths: &Paths, project: &Path) -> PathBuf {
    paths.data.join("drafts").join(hash_path(project))
}

fn list_draft_directories(paths: &Paths, project: &Path) -> Vec<PathBuf> {
    fs::read_dir(get_drafts_directory(paths, project))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect()
}

fn read_header(directory: &Path) -> Result<DraftHeader> {
    Ok(serde_json::from_slice(&fs::read(directory.join(HEADER_FILE))?)?)
}
