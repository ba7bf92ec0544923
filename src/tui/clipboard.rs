//! The desktop's clipboard.

use std::sync::{Mutex, PoisonError};

use arboard::{Clipboard, Error};

/// Kept open, since on Linux copied text is available only while its owner exists.
static CLIPBOARD: Mutex<Option<Clipboard>> = Mutex::new(None);

/// Runs `operation` on the shared clipboard handle. Blocks, and fails without a desktop session, as over SSH.
pub fn with_clipboard<T>(operation: impl FnOnce(&mut Clipboard) -> Result<T, Error>) -> Result<T, Error> {
    let mut cached = CLIPBOARD.lock().unwrap_or_else(PoisonError::into_inner);
    let clipboard = cached.take().map_or_else(Clipboard::new, Ok)?;
    operation(cached.insert(clipboard))
}
