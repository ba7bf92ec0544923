//! Enables the terminal's modes, and restores them on exit or panic.

use std::io;
use std::sync::{Mutex, Once, PoisonError};

use anyhow::{Context, Result};
use rustix::termios::{self, LocalModes, OptionalActions, QueueSelector, Termios};

use super::{QUERY_BACKGROUND, write_stdout};

/// Saves the title; then the alternate screen, no wrapping, bracketed paste, focus reports, and both ways of
/// telling modified keys apart (kitty's and xterm's).
const ENTER_SEQUENCE: &str = "\x1b[22;0t\x1b[?1049h\x1b[?7l\x1b[?2004h\x1b[?1004h\x1b[>5u\x1b[>4;2m";
const ENABLE_MOUSE_SEQUENCE: &str = "\x1b[?1000h\x1b[?1006h";
const LEAVE_SEQUENCE: &str = "\x1b[?2026l\x1b[>4m\x1b[<u\x1b[?1006l\x1b[?1000l\x1b[?1004l\x1b[?2004l\x1b[?7h\x1b[0m\x1b[?1049l\x1b[?25h\x1b[23;0t";

/// The state to restore, while the modes are enabled.
static SAVED_STATE: Mutex<Option<(Termios, DisplayMode)>> = Mutex::new(None);
static LAST_PANIC: Mutex<Option<String>> = Mutex::new(None);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DisplayMode {
    FullScreen {
        captures_mouse: bool,
    },
    /// Append-only output, for screen readers.
    Plain,
}

/// Restores the terminal when dropped.
pub struct TerminalModeGuard {
    pub display_mode: DisplayMode,
}

impl TerminalModeGuard {
    /// Enables the modes for `display_mode`, and installs a panic hook that restores them.
    pub fn enter(display_mode: DisplayMode) -> Result<Self> {
        static PANIC_HOOK: Once = Once::new();
        PANIC_HOOK.call_once(install_panic_hook);
        let guard = Self { display_mode };
        guard.apply()?;
        Ok(guard)
    }

    /// Saves the terminal's current settings, and enters raw mode.
    pub fn apply(&self) -> Result<()> {
        let cooked = termios::tcgetattr(io::stdin()).context("cannot read the terminal's settings")?;
        let mut raw = cooked.clone();
        raw.make_raw();
        *SAVED_STATE.lock().unwrap_or_else(PoisonError::into_inner) = Some((cooked, self.display_mode));
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw).context("cannot set the terminal up")?;
        if let DisplayMode::FullScreen { captures_mouse } = self.display_mode {
            write_stdout(
                &[ENTER_SEQUENCE, if captures_mouse { ENABLE_MOUSE_SEQUENCE } else { "" }, QUERY_BACKGROUND].concat(),
            );
        }
        Ok(())
    }
}

impl Drop for TerminalModeGuard {
    fn drop(&mut self) {
        restore_terminal();
    }
}

/// Whether canonical mode is off on stdin.
pub fn is_raw() -> bool {
    termios::tcgetattr(io::stdin()).is_ok_and(|attributes| !attributes.local_modes.contains(LocalModes::ICANON))
}

/// Restores the saved settings. Does nothing if they are already restored.
pub fn restore_terminal() {
    let Some((cooked, display_mode)) = SAVED_STATE.lock().unwrap_or_else(PoisonError::into_inner).take() else {
        return;
    };
    write_stdout(if display_mode == DisplayMode::Plain { "\r\n" } else { LEAVE_SEQUENCE });
    // Discard unread reports, which the shell would read as input. These calls fail only if the terminal is closed.
    let _ = termios::tcflush(io::stdin(), QueueSelector::IFlush);
    let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &cooked);
}

/// The message of the latest panic on another thread.
pub fn get_last_panic() -> Option<String> {
    LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

/// A panic on the UI thread restores the terminal. One on another thread is recorded instead of printed, since the view
/// keeps running.
fn install_panic_hook() {
    let (previous_hook, ui_thread_id) = (std::panic::take_hook(), std::thread::current().id());
    std::panic::set_hook(Box::new(move |panic_info| {
        tracing::error!("{panic_info}");
        if std::thread::current().id() == ui_thread_id {
            restore_terminal();
            previous_hook(panic_info);
        } else {
            *LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic_info.to_string());
        }
    }));
}
