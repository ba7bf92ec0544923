//! The real binary in a pseudo-terminal, with its screen kept by a terminal emulator.

use std::io::{Read, Write};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::{Pid, Signal};

use super::scratch::{OTTO, ScratchEnvironment};
use super::wait::TIMEOUT;

const FRAME_START: &[u8] = b"\x1b[?2026h";
const FRAME_END: &[u8] = b"\x1b[?2026l";

#[derive(Clone, Copy, Debug)]
pub enum TerminalKey {
    Enter,
    ShiftEnter,
    Esc,
    Tab,
    BackTab,
    Backspace,
    Delete,
    Up,
    Down,
    Left,
    Right,
    Home,
    End,
    CtrlHome,
    CtrlEnd,
    PageUp,
    PageDown,
    WheelUp,
    WheelDown,
    Ctrl(char),
}

impl TerminalKey {
    /// The key's encoding in kitty's keyboard protocol, which does not depend on the time between bytes.
    fn escape_sequence(self) -> String {
        let parameters = match self {
            Self::Ctrl(key) => return format!("\x1b[{};5u", u32::from(key)),
            Self::Enter => "13u",
            Self::ShiftEnter => "13;2u",
            Self::Esc => "27u",
            Self::Tab => "9u",
            Self::BackTab => "Z",
            Self::Backspace => "127u",
            Self::Delete => "3~",
            Self::Up => "A",
            Self::Down => "B",
            Self::Right => "C",
            Self::Left => "D",
            Self::Home => "H",
            Self::End => "F",
            Self::CtrlHome => "1;5H",
            Self::CtrlEnd => "1;5F",
            Self::PageUp => "5~",
            Self::PageDown => "6~",
            Self::WheelUp => "<64;5;5M",
            Self::WheelDown => "<65;5;5M",
        };
        format!("\x1b[{parameters}")
    }
}

struct EmulatorState {
    parser: vt100::Parser,
    output: Vec<u8>,
    /// How many bytes of `output` the parser has processed. As in a real terminal, an incomplete frame is withheld.
    processed_bytes: usize,
    is_closed: bool,
}

pub struct TestTerminal {
    emulator: Arc<(Mutex<EmulatorState>, Condvar)>,
    master: Box<dyn MasterPty + Send>,
    writer: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
}

impl TestTerminal {
    /// Starts Otto at 100×30, and waits until its chat has opened.
    pub fn open_chat(scratch: &ScratchEnvironment, arguments: &[&str]) -> Self {
        let terminal = Self::spawn(scratch, OTTO, arguments);
        terminal.wait_until("the chat", |screen| screen.contains('▾') || screen.contains("Esc "));
        terminal
    }

    /// Starts `program` without waiting for output.
    pub fn spawn(scratch: &ScratchEnvironment, program: &str, arguments: &[&str]) -> Self {
        let (columns, rows) = (100, 30);
        let pty = native_pty_system().openpty(create_pty_size(columns, rows)).unwrap();
        let mut command = CommandBuilder::new(program);
        command.args(arguments);
        command.env_clear();
        command.cwd(&scratch.project);
        for (name, value) in &scratch.env {
            command.env(name, value);
        }
        let child = pty.slave.spawn_command(command).unwrap();
        let parser = vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), 0);
        let emulator = Arc::new((
            Mutex::new(EmulatorState { parser, output: Vec::new(), processed_bytes: 0, is_closed: false }),
            Condvar::new(),
        ));
        let (reader, shared) = (pty.master.try_clone_reader().unwrap(), emulator.clone());
        std::thread::spawn(move || run_emulator(reader, &shared));
        Self { emulator, writer: pty.master.take_writer().unwrap(), master: pty.master, child }
    }

    /// Writes the bytes of `text` unchanged.
    pub fn type_text(&mut self, text: &str) {
        self.writer.write_all(text.as_bytes()).unwrap();
    }

    pub fn press_key(&mut self, key: TerminalKey) {
        self.type_text(&key.escape_sequence());
    }

    pub fn paste_text(&mut self, text: &str) {
        self.type_text(&format!("\x1b[200~{text}\x1b[201~"));
    }

    pub fn submit_text(&mut self, text: &str) {
        self.type_text(&format!("{text}{}", TerminalKey::Enter.escape_sequence()));
    }

    /// Waits for `text` to appear, and clicks its last occurrence.
    #[track_caller]
    pub fn click_text(&mut self, text: &str) {
        let (x, y) = self.find_position(text);
        self.type_text(&format!("\x1b[<0;{0};{1}M\x1b[<0;{0};{1}m", x + 1, y + 1));
    }

    /// Waits for `text` to appear, and returns the column and row of its last occurrence.
    #[track_caller]
    pub fn find_position(&self, text: &str) -> (u16, u16) {
        let screen = self.wait_for_text(text);
        let matches = screen.lines().enumerate().filter_map(|(y, row)| Some((y, &row[..row.rfind(text)?])));
        let (y, prefix) = matches.last().unwrap();
        (unicode_width::UnicodeWidthStr::width(prefix) as u16, y as u16)
    }

    pub fn resize(&mut self, columns: u16, rows: u16) {
        let mut emulator = self.emulator.0.lock().unwrap();
        emulator.parser.set_size(rows.try_into().unwrap(), columns.try_into().unwrap());
        emulator.parser.process(b"\x1b[2J");
        self.master.resize(create_pty_size(columns, rows)).unwrap();
    }

    pub fn get_screen_text(&self) -> String {
        self.inspect_screen(render_screen_text)
    }

    pub fn inspect_screen<T>(&self, inspector: impl FnOnce(&vt100::Screen) -> T) -> T {
        inspector(self.emulator.0.lock().unwrap().parser.screen())
    }

    /// Everything that has been written, escape sequences and all.
    pub fn get_raw_output(&self) -> String {
        String::from_utf8_lossy(&self.emulator.0.lock().unwrap().output).into_owned()
    }

    /// Waits for `text` to appear, and returns the screen.
    #[track_caller]
    pub fn wait_for_text(&self, text: &str) -> String {
        self.wait_until(&format!("{text:?}"), |screen| screen.contains(text))
    }

    #[track_caller]
    pub fn wait_for_absence(&self, text: &str) -> String {
        self.wait_until(&format!("the end of {text:?}"), |screen| !screen.contains(text))
    }

    #[track_caller]
    pub fn wait_until(&self, description: &str, predicate: impl Fn(&str) -> bool) -> String {
        self.wait_for_state(description, |emulator| predicate(&render_screen_text(emulator.parser.screen())))
    }

    #[track_caller]
    pub fn wait_for_output(&self, text: &str) {
        self.wait_for_state(&format!("{text:?}"), |emulator| String::from_utf8_lossy(&emulator.output).contains(text));
    }

    #[track_caller]
    fn wait_for_state(&self, description: &str, predicate: impl Fn(&EmulatorState) -> bool) -> String {
        let (emulator, condvar) = &*self.emulator;
        let wait_result = condvar.wait_timeout_while(emulator.lock().unwrap(), TIMEOUT, |emulator| {
            !predicate(emulator) && !emulator.is_closed
        });
        let emulator = wait_result.unwrap().0;
        let (is_satisfied, screen) = (predicate(&emulator), render_screen_text(emulator.parser.screen()));
        drop(emulator);
        assert!(is_satisfied, "expected {description} before the timeout or exit:\n{screen}");
        screen
    }

    pub fn send_signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_raw(self.child.process_id().unwrap() as i32).unwrap(), signal).unwrap();
    }

    /// Whether the terminal's modes are restored to what a shell expects.
    pub fn is_restored(&self) -> bool {
        let has_echo = self.master.get_termios().is_some_and(|termios| termios.local_flags.bits() & libc::ECHO != 0);
        let has_default_modes = |screen: &vt100::Screen| {
            let has_mouse = screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None;
            !(screen.alternate_screen() || screen.bracketed_paste() || screen.hide_cursor() || has_mouse)
        };
        has_echo && self.inspect_screen(has_default_modes)
    }

    /// Presses Ctrl+C until Otto exits, and returns the final screen.
    #[track_caller]
    pub fn quit(&mut self) -> String {
        let deadline = Instant::now() + TIMEOUT;
        while self.child.try_wait().unwrap().is_none() && Instant::now() < deadline {
            if !self.is_restored() {
                let _ = self.writer.write_all(TerminalKey::Ctrl('c').escape_sequence().as_bytes());
            }
            std::thread::sleep(Duration::from_millis(30));
        }
        assert_eq!(self.wait_for_exit(), 0, "{}", self.get_screen_text());
        self.get_screen_text()
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> u32 {
        self.wait_for_state("the exit", |emulator| emulator.is_closed);
        self.child.wait().unwrap().exit_code()
    }
}

impl Drop for TestTerminal {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            self.send_signal(Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

fn create_pty_size(cols: u16, rows: u16) -> PtySize {
    PtySize { rows, cols, pixel_width: 0, pixel_height: 0 }
}

fn render_screen_text(screen: &vt100::Screen) -> String {
    screen.rows(0, screen.size().1.get()).map(|row| format!("{}\n", row.trim_end())).collect()
}

fn run_emulator(mut reader: impl Read, (emulator, condvar): &(Mutex<EmulatorState>, Condvar)) {
    let mut bytes = [0; 1 << 16];
    loop {
        let byte_count = reader.read(&mut bytes).unwrap_or(0);
        let EmulatorState { parser, output, processed_bytes, is_closed } = &mut *emulator.lock().unwrap();
        output.extend_from_slice(&bytes[..byte_count]);
        let pending_bytes = &output[*processed_bytes..];
        let [start, end] = [FRAME_START, FRAME_END].map(|marker| memchr::memmem::rfind(pending_bytes, marker));
        let complete_length = start.filter(|_| start > end).unwrap_or(pending_bytes.len());
        parser.process(&pending_bytes[..complete_length]);
        *processed_bytes += complete_length;
        *is_closed = byte_count == 0;
        condvar.notify_all();
        if *is_closed {
            return;
        }
    }
}
