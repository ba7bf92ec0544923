//! Records a traced command's changes: exactly the paths that its own processes wrote.
//!
//! Before a path's first write, its previous state is stored and the change is in the journal as *pending*. Once the
//! command has closed the file, the change is *settled* with the new state, so that a later save by the user is a
//! conflict and not part of the command's work. Further writes reopen the same change unless someone else came between.

mod journal_writer;
mod prefetch;
mod recorder;
mod settling;
mod sharing;
mod tracker;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::{ChangeOrigin, Vault};
use crate::platform::WriteObserver;
use recorder::WriteRecorder;

/// Which writes may go ahead although their previous state is not stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UnstoredWrites {
    /// The call fails.
    Refuse,
    /// For a command that the user approved: files past the size limits, and unreadable ones.
    AllowOversized,
    /// For the user's own command, which a full vault must not block.
    AllowAll,
}

/// What a command changed.
#[derive(Default)]
pub struct CommandChanges {
    /// The files that it created or changed.
    pub written_files: Vec<PathBuf>,
    /// Why some of its writes were refused, or cannot be undone.
    pub problems: Vec<String>,
}

/// The recording of one command. If it is dropped unfinished, the next use of the vault finishes it.
pub struct CommandRecording(Arc<WriteRecorder>);

impl Vault {
    /// Starts recording the writes under `roots`. `working_directories` are scanned if a container engine takes part.
    pub fn start_recording(
        &self,
        origin: &ChangeOrigin,
        working_directories: &[PathBuf],
        extra_roots: &[PathBuf],
        unstored_writes: UnstoredWrites,
    ) -> Result<CommandRecording> {
        let start_recorder =
            || WriteRecorder::start(self.open_store()?.0, origin, working_directories, extra_roots, unstored_writes);
        start_recorder().map(CommandRecording).context("the vault cannot record changes, so the command was not run")
    }
}

impl CommandRecording {
    /// The observer to pass to the command's `WriteTrace`.
    pub fn get_observer(&self) -> Arc<dyn WriteObserver> {
        self.0.clone()
    }

    /// Settles every change. The command must have ended.
    pub fn finish(self) -> Result<CommandChanges> {
        self.0.finish().context("what the command changed could not be recorded")
    }
}

impl Drop for CommandRecording {
    fn drop(&mut self) {
        self.0.stop_settling();
    }
}
