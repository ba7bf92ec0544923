//! The real binary in a terminal, against a model that fails in every way and a user who interrupts at random.
//!
//! `OTTO_SOAK_TURNS` and `OTTO_SOAK_SEED` give a longer or another run.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use fastrand::Rng;
use otto::protocol::{ToolOutcome, TranscriptEntry};
use otto::settings::ChatFlags;
use otto::store::{ChatScope, ChatStore, MAIN_THREAD};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::model::{FakeModel, ModelStep, TestWireFormat};
use crate::support::scratch::{ScratchEnvironment, read_env_number};
use crate::support::terminal::{TerminalKey, TestTerminal};
use crate::support::wait::wait_until;

const TURNS_PER_CHAT: usize = 15;
const FILE_NAMES: [&str; 3] = ["a.txt", "b.txt", "c.txt"];

/// Commands sleep for `sleep_marker` seconds, a unique value by which leftover processes are found afterwards.
fn generate_random_step(rng: &mut Rng, sleep_marker: &str) -> ModelStep {
    let unique_id = rng.u64(..);
    let bash_call = |command: String| ModelStep::call("bash", json!({"command": command}));
    let path = FILE_NAMES[rng.usize(..FILE_NAMES.len())];
    let write_arguments = json!({"path": path, "content": format!("state {unique_id}\n")});
    let slow_text = ModelStep::text("Some **words** that take a while.\n\n- one\n- two\n")
        .with_chunk_size(4)
        .with_delay(Duration::from_millis(3));
    match rng.u32(..24) {
        0 => slow_text.with_dropped_connection(),
        1 => slow_text.with_stall(),
        2 => slow_text.without_finish_event(),
        3 => slow_text.with_error_event("overloaded_error", "Overloaded"),
        4 => ModelStep::error(429, "Slow down").with_header("retry-after", "0"),
        5 => ModelStep::error(400, "No"),
        6 => ModelStep::context_overflow(),
        7 => ModelStep::text("").and_raw_call("write", "{\"path\": \"a.t").and_raw_call("nonesuch", "{}"),
        8 => ModelStep::call("write", write_arguments).with_length_stop(),
        9 => bash_call(format!("echo {unique_id} >> ran.log; sleep {sleep_marker}")),
        10 => bash_call(format!("sleep {sleep_marker} & echo {unique_id} >> ran.log")),
        11 => ModelStep::call("bash", json!({"command": format!("sleep {sleep_marker}"), "background": true})),
        12 => ModelStep::call("subagent", json!({"task": "Look around"})),
        13 => ModelStep::call("read", json!({"path": path}))
            .with_call_id("reused")
            .with_reasoning("Again.")
            .with_usage(5_000_000, 1),
        14..=17 => ModelStep::call("write", write_arguments)
            .and_call("read", json!({"path": path}))
            .with_reasoning("Write it."),
        18 => ModelStep::text(""),
        _ => slow_text,
    }
}

fn is_busy(terminal: &TestTerminal) -> bool {
    terminal.get_screen_text().contains("■ Stop\n")
}

struct SoakTest {
    scratch: ScratchEnvironment,
    rng: Rng,
    /// The messages of this chat that must end up in its transcript.
    sent_messages: Vec<String>,
    message_count: usize,
}

impl SoakTest {
    fn open_store(&self) -> std::sync::Arc<ChatStore> {
        ChatStore::open(&self.scratch.load_settings(ChatFlags::default())).unwrap()
    }

    fn open_terminal(&self, arguments: &[&str]) -> TestTerminal {
        TestTerminal::open_chat(&self.scratch, &[&["--skip-permissions", "--no-sandbox"], arguments].concat())
    }

    /// The messages in the latest chat's transcript, as one text.
    fn read_stored_messages(store: &ChatStore) -> String {
        let Some(chat) = store.find_latest_chat().unwrap() else { return String::new() };
        let entries = store.load_entries(&chat.id, MAIN_THREAD).unwrap();
        let messages = entries.iter().filter_map(|entry| {
            if let TranscriptEntry::User { message, .. } = &**entry { Some(message) } else { None }
        });
        messages.map(|message| message.text.as_str()).collect()
    }

    /// A message that a failed turn returns to the input box is sent with the next one.
    fn send_message(&mut self, terminal: &mut TestTerminal, store: &ChatStore) {
        self.message_count += 1;
        let text = format!("<m{}>", self.message_count);
        terminal.submit_text(&text);
        wait_until(&text, || store.load_history().unwrap().concat().contains(&text));
        self.sent_messages.push(text);
    }

    fn sleep_randomly(&mut self) {
        std::thread::sleep(Duration::from_millis(self.rng.u64(..90)));
    }

    fn run_chat(&mut self, turn_count: usize) {
        let store = self.open_store();
        let mut terminal = self.open_terminal(&[]);
        self.stop_and_send(&mut terminal, &store);
        for _ in 1..turn_count {
            self.sleep_randomly();
            match self.rng.u32(..8) {
                0 | 1 => self.send_message(&mut terminal, &store),
                2 => terminal.resize(self.rng.u16(60..140), self.rng.u16(16..50)),
                3 => {
                    terminal.send_signal(Signal::KILL);
                    terminal.wait_for_exit();
                    terminal = self.open_terminal(&["--continue"]);
                }
                _ => {}
            }
            self.sleep_randomly();
            self.stop_and_send(&mut terminal, &store);
        }
        terminal.quit();
        let stored_text = Self::read_stored_messages(&store);
        let lost_messages: Vec<_> = self.sent_messages.drain(..).filter(|text| !stored_text.contains(text)).collect();
        assert!(lost_messages.is_empty(), "{lost_messages:?} are missing from {stored_text}");
    }

    /// Stops the current turn and starts a new one, which includes every unread message.
    fn stop_and_send(&mut self, terminal: &mut TestTerminal, store: &ChatStore) {
        self.message_count += 1;
        let text = format!("<m{}>", self.message_count);
        let mut stop_poll_count = 0;
        wait_until("the turn's end", || {
            let is_busy = is_busy(terminal);
            if is_busy && stop_poll_count % 40 == 0 {
                terminal.press_key(TerminalKey::Esc);
            }
            stop_poll_count += 1;
            !is_busy
        });
        terminal.submit_text(&text);
        // A worker's result may have started a turn first. When that turn ends, the message returns to the input box.
        let mut store_poll_count = 0;
        wait_until(&text, || {
            store_poll_count += 1;
            if store_poll_count % 100 == 0 {
                terminal.press_key(if is_busy(terminal) { TerminalKey::Esc } else { TerminalKey::Enter });
            }
            Self::read_stored_messages(store).contains(&text)
        });
        self.sent_messages.push(text);
    }

    /// Returns the content of each successful `write` call, by path.
    fn collect_written_contents(&self) -> BTreeMap<String, BTreeSet<String>> {
        let (store, mut contents_by_path) = (self.open_store(), BTreeMap::<_, BTreeSet<_>>::new());
        for chat in store.list_chats(ChatScope::Project).unwrap() {
            let mut calls = Vec::new();
            for entry in store.load_entries(&chat.id, MAIN_THREAD).unwrap() {
                match &*entry {
                    TranscriptEntry::Reply(reply) => calls = reply.iter_tool_calls().cloned().collect(),
                    TranscriptEntry::ToolResult(result)
                        if result.tool == "write" && result.outcome == ToolOutcome::Done =>
                    {
                        let call = calls.iter().find(|call| call.id == result.call_id).unwrap();
                        let arguments: Value = serde_json::from_str(&call.arguments).unwrap();
                        let [path, content] =
                            ["path", "content"].map(|name| arguments[name].as_str().unwrap().to_owned());
                        contents_by_path.entry(path).or_default().insert(content);
                    }
                    _ => {}
                }
            }
        }
        contents_by_path
    }

    /// Returns every content of `path` that can be restored.
    fn collect_recoverable_states(&self, path: &str) -> BTreeSet<String> {
        let mut states = BTreeSet::from([self.scratch.read(path)]);
        for version in self.scratch.run_otto(&["files", "versions", path, "--json"]).parse_json().as_array().unwrap() {
            self.scratch.run_otto(&["files", "restore", path, "--version", &version["id"].to_string()]);
            states.insert(self.scratch.read(path));
        }
        states
    }
}

#[test]
fn nothing_is_lost_repeated_malformed_or_left_running() {
    let (turn_count, seed) = (read_env_number("OTTO_SOAK_TURNS", 45) as usize, read_env_number("OTTO_SOAK_SEED", 1));
    let sleep_marker = format!("900.{:07}", std::process::id());
    let mut soak = SoakTest {
        scratch: ScratchEnvironment::new(),
        rng: Rng::with_seed(seed),
        sent_messages: Vec::new(),
        message_count: 0,
    };
    for path in FILE_NAMES {
        soak.scratch.write(path, "original\n");
    }
    for (wire, first_turn) in TestWireFormat::ALL.into_iter().cycle().zip((0..turn_count).step_by(TURNS_PER_CHAT)) {
        let (rng, sleep_marker) = (Mutex::new(soak.rng.fork()), sleep_marker.clone());
        let model = FakeModel::from_handler(move |_| generate_random_step(&mut rng.lock().unwrap(), &sleep_marker));
        soak.scratch = soak.scratch.with_model(&model.url()).with_env("OTTO_PROVIDER", wire.provider());
        soak.run_chat(TURNS_PER_CHAT.min(turn_count - first_turn));
        model.assert_well_formed();
    }

    let list_processes =
        || String::from_utf8(Command::new("ps").args(["-A", "-o", "args"]).output().unwrap().stdout).unwrap();
    wait_until("the last child to end", || !list_processes().contains(&format!("sleep {sleep_marker}")));

    let command_log = std::fs::read_to_string(soak.scratch.project.join("ran.log")).unwrap_or_default();
    assert_eq!(command_log.lines().collect::<BTreeSet<_>>().len(), command_log.lines().count(), "a command ran twice");

    let contents_by_path = soak.collect_written_contents();
    assert!(!contents_by_path.is_empty());
    for (path, mut states) in contents_by_path {
        states.insert("original\n".into());
        let recoverable_states = soak.collect_recoverable_states(&path);
        assert_eq!(states.difference(&recoverable_states).next(), None, "a state of {path} is lost");
    }

    let model = FakeModel::from_handler(|_| ModelStep::text("Resumed."));
    let chats = soak.open_store().list_chats(ChatScope::Project).unwrap();
    let scratch = soak.scratch.with_model(&model.url());
    assert_eq!(chats.len(), turn_count.div_ceil(TURNS_PER_CHAT));
    for chat in chats {
        let flags = ["--session", &chat.id, "--provider", "openai-compatible", "--model", "test-model", "Go on"];
        assert_eq!(scratch.run_otto(&flags).expect_success(), "Resumed.\n");
    }
    model.assert_well_formed();
}
