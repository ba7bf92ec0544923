//! The terminal itself: its modes, its input and what is written to it.
//!
//! Nothing here blocks on a response to a query. Responses are decoded as ordinary events.

mod burst;
mod decoder;
mod diff_renderer;
mod event_poller;
mod keys;
mod modes;
mod palette;
mod printer;

use std::io::{self, IsTerminal, Write};
use std::time::Instant;

use anyhow::{Result, ensure};
use ratatui::layout::Rect;
use ratatui::text::Line;
use rustix::process::Signal;

pub use event_poller::EventPoller;
pub use modes::{DisplayMode, get_last_panic};

use self::decoder::{InputDecoder, TerminalReport};
use self::diff_renderer::DiffRenderer;
use self::modes::TerminalModeGuard;
use self::palette::TerminalPalette;
use self::printer::PlainPrinter;
use super::canvas::Canvas;
use super::input::InputEvent;
use crate::settings::{Environment, Settings};
use crate::text::{sanitize_text, truncate_first_line};

const QUERY_BACKGROUND: &str = "\x1b]11;?\x1b\\";

/// Owns the terminal while the chat view runs.
pub struct TerminalSession {
    mode_guard: TerminalModeGuard,
    decoder: InputDecoder,
    palette: TerminalPalette,
    renderer: DiffRenderer,
    printer: PlainPrinter,
    area: Rect,
    title: String,
    /// `None` until the first focus report.
    is_focused: Option<bool>,
    supports_osc_777: bool,
}

impl TerminalSession {
    /// Enters raw mode. Fails unless stdin and stdout are terminals.
    pub fn open(settings: &Settings) -> Result<Self> {
        ensure!(
            io::stdin().is_terminal() && io::stdout().is_terminal(),
            "the chat needs a terminal. In a script, pass a prompt: otto \"PROMPT\""
        );
        let env = &settings.env;
        let is_plain = settings.flags.plain || env.get("TERM") == Some("dumb");
        let display_mode = if is_plain {
            DisplayMode::Plain
        } else {
            DisplayMode::FullScreen { captures_mouse: settings.captures_mouse }
        };
        let mut terminal = Self {
            mode_guard: TerminalModeGuard::enter(display_mode)?,
            decoder: InputDecoder::default(),
            palette: if is_plain { TerminalPalette::MONOCHROME } else { TerminalPalette::from_env(env) },
            renderer: DiffRenderer::default(),
            printer: PlainPrinter::default(),
            area: Rect::ZERO,
            title: String::new(),
            is_focused: None,
            supports_osc_777: env.get("VTE_VERSION").is_some()
                || env.get("TERM").is_some_and(|term| term.starts_with("foot")),
        };
        terminal.invalidate();
        Ok(terminal)
    }

    pub fn display_mode(&self) -> DisplayMode {
        self.mode_guard.display_mode
    }

    pub fn width(&self) -> usize {
        self.area.width.into()
    }

    pub fn is_focused(&self) -> Option<bool> {
        self.is_focused
    }

    /// Rereads the window size, and forces a full repaint on the next frame.
    pub fn invalidate(&mut self) {
        let size = rustix::termios::tcgetwinsize(io::stdout()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
        self.area = size.map_or(Rect::new(0, 0, 80, 24), |size| Rect::new(0, 0, size.ws_col, size.ws_row));
        self.renderer.invalidate();
    }

    /// Returns when incomplete input times out and is decoded as it is.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.decoder.next_deadline()
    }

    /// Reads the available bytes from stdin. Returns false once the terminal has hung up.
    pub fn read_input(&mut self, now: Instant) -> bool {
        let mut bytes = [0; 16 << 10];
        match rustix::io::read(io::stdin(), &mut bytes) {
            Ok(0) => return false,
            Ok(byte_count) => self.decoder.feed(&bytes[..byte_count], now),
            Err(error) => return matches!(error, rustix::io::Errno::INTR | rustix::io::Errno::AGAIN),
        }
        true
    }

    /// Returns the decoded input events, and applies background and focus reports.
    pub fn take_inputs(&mut self, now: Instant) -> Vec<InputEvent> {
        let (inputs, reports) = self.decoder.take_events(now);
        for report in reports {
            match report {
                TerminalReport::Background(rgb) if self.palette.set_background(rgb) => self.renderer.invalidate(),
                TerminalReport::Background(_) => {}
                TerminalReport::Focus(is_focused) => {
                    // The user may have changed the theme while away.
                    if self.is_focused.replace(is_focused) == Some(false) && is_focused {
                        write_stdout(QUERY_BACKGROUND);
                    }
                }
            }
        }
        inputs
    }

    /// Draws one frame with `render`. Plain mode prints `history` and then the frame's new rows.
    pub fn draw(&mut self, history: &[Line<'_>], render: impl FnOnce(&mut Canvas, Rect)) {
        let mut canvas = Canvas::new(self.renderer.begin_frame(self.area));
        render(&mut canvas, self.area);
        let cursor = canvas.cursor;
        match self.mode_guard.display_mode {
            DisplayMode::Plain => write_stdout(&self.printer.render_frame(history, canvas.buffer, cursor)),
            DisplayMode::FullScreen { .. } => write_stdout(self.renderer.render_frame(cursor, &self.palette)),
        }
    }

    /// Sets the window title if it has changed. Does nothing in plain mode.
    pub fn set_title(&mut self, title: &str) {
        if self.title != title && self.mode_guard.display_mode != DisplayMode::Plain {
            title.clone_into(&mut self.title);
            write_stdout(&format!("\x1b]0;{}\x07", truncate_first_line(&sanitize_text(title), 80)));
        }
    }

    /// Rings the bell, and raises a desktop notification where the terminal has them.
    pub fn send_notification(&self, text: &str) {
        let text = truncate_first_line(&sanitize_text(text), 120);
        write_stdout(&match self.mode_guard.display_mode {
            DisplayMode::Plain => "\x07".to_owned(),
            DisplayMode::FullScreen { .. } if self.supports_osc_777 => format!("\x1b]777;notify;Otto;{text}\x1b\\\x07"),
            DisplayMode::FullScreen { .. } => format!("\x1b]9;Otto: {text}\x1b\\\x07"),
        });
    }

    /// Asks the terminal to set its clipboard, which also works over SSH.
    pub fn copy_to_clipboard(&self, text: &str) {
        let _ = crossterm::execute!(io::stdout(), crossterm::clipboard::CopyToClipboard::to_clipboard_from(text));
    }

    /// Toggles mouse capture, and returns whether it is now enabled.
    pub fn toggle_mouse(&mut self) -> Result<bool> {
        let DisplayMode::FullScreen { captures_mouse } = self.mode_guard.display_mode else { return Ok(false) };
        self.mode_guard.display_mode = DisplayMode::FullScreen { captures_mouse: !captures_mouse };
        self.with_restored_modes(|| !captures_mouse)
    }

    /// Runs `operation` with the terminal's original modes restored.
    pub fn with_restored_modes<T>(&mut self, operation: impl FnOnce() -> T) -> Result<T> {
        modes::restore_terminal();
        let result = operation();
        self.mode_guard.apply()?;
        self.title.clear();
        self.printer.reset_prompt();
        self.invalidate();
        Ok(result)
    }

    /// Re-enters raw mode if the shell reset the terminal during an external stop, such as SIGSTOP.
    pub fn reapply_modes(&mut self) -> Result<()> {
        self.invalidate();
        if modes::is_raw() { Ok(()) } else { self.with_restored_modes(|| ()) }
    }

    /// Sends SIGTSTP to the process group, and returns after `fg`.
    pub fn suspend(&mut self) -> Result<()> {
        Ok(self.with_restored_modes(|| rustix::process::kill_current_process_group(Signal::TSTP))??)
    }

    /// Restores the terminal and prints `lines`.
    pub fn close(self, lines: &[Line<'_>]) {
        drop(self.mode_guard);
        write_stdout(&lines.iter().map(|line| self.palette.format_line(line) + "\n").collect::<String>());
    }
}

/// Ignores write errors, since the next read detects a closed terminal.
fn write_stdout(text: &str) {
    let mut remaining = text.as_bytes();
    // Bypasses the standard library's line buffer, so that a frame is one write.
    while !remaining.is_empty() {
        match rustix::io::write(io::stdout(), remaining) {
            Ok(byte_count) => remaining = &remaining[byte_count..],
            Err(rustix::io::Errno::INTR | rustix::io::Errno::AGAIN) => std::thread::yield_now(),
            Err(_) => return,
        }
    }
}

/// For `otto doctor`: which keys this terminal can tell apart.
pub fn describe_keys(env: &Environment) -> String {
    if io::stdout().flush().is_err() || !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return "not run in a terminal, so not tried; Ctrl+J starts a new line in any".to_owned();
    }
    match crossterm::terminal::supports_keyboard_enhancement() {
        Ok(true) => "Shift+Enter and Ctrl+J start a new line",
        _ if env.get("TMUX").is_some() => {
            "Ctrl+J starts a new line; for Shift+Enter, tmux needs `set -s extended-keys on`"
        }
        _ => "Ctrl+J starts a new line; this terminal may send Shift+Enter as Enter",
    }
    .to_owned()
}
