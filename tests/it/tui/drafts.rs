//! An unsent draft outlives its terminal.

use std::fs;
use std::path::Path;

use rustix::process::Signal;

use super::*;
use crate::support::wait::wait_until;

const RESTORED_NOTICE: &str = "This is your unsent draft";

/// Returns the content of every file under `directory`.
fn read_all_files(directory: &Path) -> String {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let read_entry = |path: &Path| match fs::read(path) {
        Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
        Err(_) => read_all_files(path),
    };
    // A temporary file is not stored yet.
    entries
        .filter(|entry| !entry.file_name().to_string_lossy().starts_with(".tmp"))
        .map(|e| read_entry(&e.path()))
        .collect()
}

#[track_caller]
fn wait_until_stored(scratch: &ScratchEnvironment, text: &str) {
    wait_until("the stored draft", || read_all_files(&scratch.state_directory.join("drafts")).contains(text));
}

fn type_draft(terminal: &mut TestTerminal, text: &str) {
    terminal.type_text(text);
    terminal.wait_for_text(text);
}

fn terminate_with(mut terminal: TestTerminal, signal: Signal) {
    terminal.send_signal(signal);
    terminal.wait_for_exit();
}

/// The chat has opened, so a draft would be in the box.
#[track_caller]
fn assert_opens_with_empty_box(scratch: &ScratchEnvironment, arguments: &[&str]) {
    let mut terminal = TestTerminal::open_chat(scratch, arguments);
    terminal.type_text("probe");
    let screen = terminal.wait_for_text("probe");
    assert!(screen.contains("│ › probe ") && !screen.contains(RESTORED_NOTICE), "{screen}");
    terminal.press_key(TerminalKey::Ctrl('u'));
    terminal.quit();
}

#[test]
fn draft_returns_with_paste_and_attachment() {
    for signal in [Signal::HUP, Signal::KILL] {
        let (model, scratch, mut terminal) = open_chat([ModelStep::text("Seen.")]);
        scratch.write("etl.py", "first line\nsecond line\n");
        let paste = "a pasted line\n".repeat(30);
        terminal.type_text("@etl.py:2 ");
        terminal.wait_for_text("1 line ×");
        terminal.paste_text(&paste);
        type_draft(&mut terminal, " and why?");
        if signal == Signal::KILL {
            wait_until_stored(&scratch, "and why?");
        }
        terminate_with(terminal, signal);

        scratch.write("etl.py", "changed since\n");
        let mut terminal = TestTerminal::open_chat(&scratch, &[]);
        assert!(terminal.wait_for_text(RESTORED_NOTICE).contains("› @etl.py:2 [Pasted #1: 30 lines] and why?"));
        terminal.press_key(TerminalKey::Enter);
        let message = model.wait_for_turn(0).get_last_user_text();
        assert!(message.contains(&format!("{paste} and why?")) && message.contains("second line"), "{message}");
    }
}

#[test]
fn sent_draft_does_not_return() {
    let (_model, scratch, mut terminal) = open_chat([ModelStep::text("Streaming").with_stall()]);
    terminal.type_text("a message");
    wait_until_stored(&scratch, "a message");
    terminal.press_key(TerminalKey::Enter);
    terminal.wait_for_text("Streaming");
    terminate_with(terminal, Signal::HUP);
    assert_opens_with_empty_box(&scratch, &[]);
}

#[test]
fn cleared_draft_leaves_no_trace() {
    let (_model, scratch, mut terminal) = open_chat([]);
    terminal.paste_text(&"a regretted line\n".repeat(30));
    wait_until_stored(&scratch, "regretted");
    terminal.press_key(TerminalKey::Ctrl('c'));
    wait_until("the removal", || !read_all_files(&scratch.state_directory).contains("regretted"));
    terminate_with(terminal, Signal::KILL);
    assert_opens_with_empty_box(&scratch, &[]);
}

#[test]
fn each_of_two_drafts_returns_once() {
    let (_model, scratch, mut first_terminal) = open_chat([]);
    first_terminal.type_text("alpha");
    wait_until_stored(&scratch, "alpha");
    let mut second_terminal = TestTerminal::open_chat(&scratch, &[]);
    type_draft(&mut second_terminal, "beta");
    terminate_with(first_terminal, Signal::HUP);
    terminate_with(second_terminal, Signal::HUP);

    let terminals = [TestTerminal::open_chat(&scratch, &[]), TestTerminal::open_chat(&scratch, &[])];
    let screens = terminals.each_ref().map(|terminal| terminal.wait_for_text(RESTORED_NOTICE)).concat();
    assert!(screens.contains("› alpha ") && screens.contains("› beta "), "{screens}");
    assert_opens_with_empty_box(&scratch, &[]);
}

#[test]
fn queued_message_returns_once_in_new_or_resumed_chat() {
    for (signal, arguments) in [(Signal::HUP, &[][..]), (Signal::KILL, &[]), (Signal::KILL, &["--continue"])] {
        let (_model, scratch, mut terminal) = open_chat([ModelStep::text("Streaming").with_stall()]);
        terminal.submit_text("Go");
        terminal.wait_for_text("Streaming");
        terminal.submit_text("queued");
        terminal.wait_for_text(QUEUED_CAPTION);
        terminal.type_text("typed");
        wait_until_stored(&scratch, "typed");
        terminate_with(terminal, signal);

        for _ in 0..2 {
            let terminal = TestTerminal::open_chat(&scratch, arguments);
            let screen = terminal.wait_for_text("› queued");
            assert_eq!((screen.matches("queued").count(), screen.matches("typed").count()), (1, 1), "{screen}");
            terminate_with(terminal, Signal::HUP);
        }
        let mut terminal = TestTerminal::open_chat(&scratch, arguments);
        terminal.press_key(TerminalKey::Ctrl('c'));
        terminal.quit();
        assert_opens_with_empty_box(&scratch, &["--continue"]);
    }
}

#[test]
fn key_field_is_never_stored() {
    let scratch = ScratchEnvironment::new();
    let mut terminal = TestTerminal::open_chat(&scratch, &[]);
    terminal.wait_for_text("Paste an API key");
    terminal.press_key(TerminalKey::Enter);
    terminal.wait_for_text("Paste your API key");
    terminal.paste_text("sk-ant-never-stored");
    terminal.wait_for_text("goes to Anthropic");
    terminate_with(terminal, Signal::HUP);
    assert!(!read_all_files(&scratch.root).contains("never-stored"));
}

#[test]
fn no_session_stores_no_draft() {
    let model = FakeModel::new([]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    let mut terminal = TestTerminal::open_chat(&scratch, &["--no-session"]);
    type_draft(&mut terminal, "private");
    terminate_with(terminal, Signal::HUP);
    assert!(!read_all_files(&scratch.state_directory).contains("private"));
}

#[test]
fn prompt_argument_is_sent_without_draft() {
    let (model, scratch, mut terminal) = open_chat([ModelStep::text("Seen.")]);
    type_draft(&mut terminal, "unsent");
    terminate_with(terminal, Signal::HUP);
    let _terminal = TestTerminal::open_chat(&scratch, &["--mode", "interactive", "Go"]);
    assert!(!model.wait_for_turn(0).contains_text("unsent"));
    TestTerminal::open_chat(&scratch, &[]).wait_for_text("› unsent");
}

#[test]
fn draft_follows_renamed_project() {
    let (model, mut scratch, mut terminal) = open_chat([ModelStep::text("Seen.")]);
    scratch.write("etl.py", "");
    terminal.type_text("Explain @etl.py ");
    terminal.wait_for_text("etl.py ×");
    terminate_with(terminal, Signal::HUP);
    let old_path = std::mem::replace(&mut scratch.project, scratch.root.join("renamed"));
    fs::rename(&old_path, &scratch.project).unwrap();
    let mut terminal = TestTerminal::open_chat(&scratch, &[]);
    assert!(terminal.wait_for_text("› Explain @etl.py").contains("This project was at"));
    terminal.press_key(TerminalKey::Enter);
    assert!(!model.wait_for_turn(0).contains_text(old_path.to_str().unwrap()));
}
