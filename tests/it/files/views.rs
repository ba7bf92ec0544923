//! /undo, /rewind, /diff, /files and /locations, in the real binary.

use serde_json::json;

use super::*;
use crate::support::terminal::{TerminalKey, TestTerminal};

/// A chat of two turns: the first changes `a.txt`, and the second changes it again and deletes `b.txt`.
fn open_chat_with_two_turns() -> (FakeModel, ScratchEnvironment, TestTerminal) {
    let write_call = |content: &str| ModelStep::call("write", json!({"path": "a.txt", "content": content}));
    let model = FakeModel::new([
        write_call("second\n"),
        ModelStep::text("One done."),
        write_call("third\n").and_call("delete", json!({"path": "b.txt"})),
        ModelStep::text("Two done."),
        ModelStep::text("Three done."),
    ]);
    let scratch = ScratchEnvironment::new().with_model(&model.url());
    scratch.write("a.txt", "first\n");
    scratch.write("b.txt", "doomed\n");
    let mut terminal = TestTerminal::open_chat(&scratch, &["--permission-mode", "acceptEdits"]);
    for (message, answer) in [("Change it", "One done."), ("Tidy up", "Two done.")] {
        terminal.submit_text(message);
        terminal.wait_until(answer, |screen| screen.contains(answer) && !screen.contains("Stop"));
    }
    (model, scratch, terminal)
}

#[test]
fn undo_lists_asks_and_tells_the_model() {
    let (model, scratch, mut terminal) = open_chat_with_two_turns();
    terminal.submit_text("/undo");
    terminal.wait_for_text("restore  b.txt");
    terminal.type_text("d");
    terminal.wait_for_text("What will change");
    terminal.press_key(TerminalKey::Esc);
    terminal.wait_for_text("revert   a.txt");
    assert_eq!(scratch.read("a.txt"), "third\n");
    terminal.press_key(TerminalKey::Enter);
    terminal.wait_for_text("Restored a.txt, b.txt.");
    assert_eq!([scratch.read("a.txt"), scratch.read("b.txt")], ["second\n", "doomed\n"]);
    terminal.submit_text("And now?");
    assert!(model.wait_for_turn(4).contains_text("The user undid your last changes"));
}

#[test]
fn diff_shows_the_sum_of_the_chats_changes() {
    let (_model, _scratch, mut terminal) = open_chat_with_two_turns();
    terminal.submit_text("/diff");
    let screen = terminal.wait_for_text("- doomed");
    assert!(screen.contains("- first") && screen.contains("+ third") && !screen.contains("second"), "{screen}");
}

fn rewind_to_the_start(terminal: &mut TestTerminal, scope_label: &str) {
    terminal.submit_text("/rewind");
    terminal.click_text("2 turns back");
    terminal.click_text(scope_label);
}

#[test]
fn rewind_reverts_the_chat_and_the_files() {
    let (model, scratch, mut terminal) = open_chat_with_two_turns();
    rewind_to_the_start(&mut terminal, "Chat and files");
    terminal.wait_for_text("revert   a.txt");
    terminal.press_key(TerminalKey::Enter);
    terminal.wait_for_absence("One done.");
    assert_eq!([scratch.read("a.txt"), scratch.read("b.txt")], ["first\n", "doomed\n"]);
    terminal.press_key(TerminalKey::Enter);
    assert!(model.wait_for_turn(4).contains_text("Change it") && !model.wait_for_turn(4).contains_text("Tidy up"));
}

#[test]
fn rewind_can_leave_the_files_or_the_chat() {
    let (_model, scratch, mut terminal) = open_chat_with_two_turns();
    rewind_to_the_start(&mut terminal, "Chat only");
    terminal.wait_for_absence("One done.");
    assert_eq!(scratch.read("a.txt"), "third\n");

    let (_model, scratch, mut terminal) = open_chat_with_two_turns();
    rewind_to_the_start(&mut terminal, "Files only");
    terminal.wait_for_text("revert   a.txt");
    terminal.press_key(TerminalKey::Enter);
    assert!(terminal.wait_for_text("Restored a.txt").contains("Two done."));
    assert_eq!(scratch.read("a.txt"), "first\n");
}

#[test]
fn the_files_window_previews_and_restores_from_the_trash() {
    let (_model, scratch, mut terminal) = open_chat_with_two_turns();
    terminal.submit_text("/files");
    terminal.wait_for_text("- doomed");
    terminal.type_text("a.t");
    terminal.wait_until("only a.txt", |screen| screen.contains("+ third") && !screen.contains("b.txt"));
    terminal.press_key(TerminalKey::Ctrl('r'));
    terminal.click_text("Trash");
    assert!(terminal.wait_for_text("+ doomed").contains("30 days left"));
    terminal.press_key(TerminalKey::Enter);
    terminal.wait_for_text("restore  b.txt");
    terminal.press_key(TerminalKey::Enter);
    terminal.wait_for_text("The trash is empty.");
    assert_eq!(scratch.read("b.txt"), "doomed\n");
}

#[test]
fn locations_adds_and_removes_a_directory() {
    let model = FakeModel::new([]);
    let scratch = ScratchEnvironment::new().with_model(&model.url());
    fs::create_dir(scratch.home.join("dbt")).unwrap();
    let mut terminal = TestTerminal::open_chat(&scratch, &[]);
    terminal.submit_text("/locations");
    terminal.wait_for_text("scratch");
    terminal.type_text("a");
    terminal.submit_text("~/db");
    terminal.wait_for_text("is not a directory");
    terminal.submit_text("t");
    terminal.wait_for_text("  added");
    terminal.press_key(TerminalKey::Down);
    terminal.type_text("r");
    terminal.wait_for_absence("  added");
    let locations = scratch.run_otto(&["--add-dir", "../home/dbt", "files", "locations", "--json"]).parse_json();
    assert_eq!(locations[1], json!({"path": scratch.home.join("dbt"), "role": "added"}));
}
