//! The message box and the `/` menu.

use super::*;

#[test]
fn new_lines_come_by_key_and_inside_unmarked_pastes() {
    let (model, _scratch, mut terminal) = open_chat([ModelStep::text("Read.")]);
    terminal.type_text("one\ntwo");
    terminal.press_key(TerminalKey::ShiftEnter);
    terminal.type_text("three\x1b[27;2;13~four\rfive\rlast line");
    terminal.wait_for_text("last line");
    terminal.type_text("\r");
    let sent_text = model.wait_for_turn(0).get_last_user_text();
    assert!(sent_text.ends_with("one\ntwo\nthree\nfour\nfive\nlast line"), "{sent_text}");
}

#[test]
fn terminal_cursor_is_at_the_caret() {
    let (_model, _scratch, mut terminal) = open_chat([]);
    terminal.type_text("日本z");
    terminal.press_key(TerminalKey::Left);
    terminal.type_text("語");
    terminal.wait_for_text("日本語z");
    let (x, y) = terminal.find_position("日本語z");
    assert_eq!(terminal.inspect_screen(|screen| (screen.cursor_position(), screen.hide_cursor())), ((y, x + 6), false));
}

#[test]
fn a_large_paste_is_a_placeholder_until_sent_and_comes_back_whole_from_the_queue() {
    let (model, _scratch, mut terminal) =
        open_chat([ModelStep::text("Streaming").with_stall(), ModelStep::text("Read.")]);
    let log: String = (0..3000).map(|index| format!("line {index}\n")).collect();
    terminal.submit_text("Go");
    terminal.wait_for_text("Streaming");
    terminal.paste_text(&log);
    terminal.press_key(TerminalKey::Backspace);
    terminal.paste_text(&log);
    terminal.type_text("why?");
    terminal.wait_for_text("› [Pasted #2: 3000 lines]why?");
    terminal.press_key(TerminalKey::Enter);
    terminal.wait_for_text(QUEUED_CAPTION);
    terminal.press_key(TerminalKey::Esc);
    terminal.wait_for_text("[Pasted #1: 3001 lines]");
    terminal.press_key(TerminalKey::Enter);
    assert!(model.wait_for_turn(1).get_last_user_text().ends_with(&format!("{log}why?")));
}

#[test]
fn up_and_down_recall_messages_across_restarts() {
    let (_model, scratch, mut terminal) = open_chat([ModelStep::text("One."), ModelStep::text("Two.")]);
    run_turn(&mut terminal, "first message", "One.");
    run_turn(&mut terminal, "second message", "Two.");
    terminal.quit();
    let mut terminal = TestTerminal::open_chat(&scratch, &[]);
    for (key, expected) in [
        (TerminalKey::Up, "› second"),
        (TerminalKey::Up, "› first"),
        (TerminalKey::Down, "› second"),
        (TerminalKey::Down, "› Ask Otto"),
    ] {
        terminal.press_key(key);
        terminal.wait_for_text(expected);
    }
}

#[test]
fn the_users_editor_gets_the_draft_and_a_plain_terminal() {
    let model = FakeModel::new([]);
    let scratch = model.create_scratch(TestWireFormat::Chat).with_env("EDITOR", "sh editor.sh --wait");
    scratch.write("editor.sh", "echo Editing; read -r words; printf ' %s\\n' \"$words\" >> \"$2\"");
    let mut terminal = TestTerminal::open_chat(&scratch, &[]);
    terminal.type_text("draft");
    terminal.press_key(TerminalKey::Ctrl('g'));
    terminal.wait_for_text("Editing");
    assert!(terminal.is_restored());
    terminal.type_text("and more\r");
    terminal.wait_for_text("› draft and more");
}

#[test]
fn the_slash_menu_filters_and_runs_the_selected_command() {
    let (_model, _scratch, mut terminal) = open_chat([]);
    terminal.type_text("/");
    terminal.wait_for_text("/resume");
    terminal.type_text("hel");
    terminal.wait_for_absence("/resume");
    terminal.press_key(TerminalKey::Enter);
    terminal.wait_for_text("╭ Help");
}

#[test]
fn an_unknown_command_is_not_sent_to_the_model() {
    let (model, _scratch, mut terminal) = open_chat([ModelStep::text("Read.")]);
    terminal.submit_text("/qqq now");
    terminal.wait_for_text("There is no command /qqq");
    terminal.press_key(TerminalKey::Ctrl('u'));
    run_turn(&mut terminal, "Go", "Read.");
    assert!(!model.wait_for_turn(0).contains_text("/qqq"));
}

#[test]
fn the_slash_menu_offers_skills() {
    let model = FakeModel::new([ModelStep::text("Using it.")]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    scratch.write(
        ".astro/otto/skills/zebra/SKILL.md",
        "---\nname: zebra\ndescription: Counts stripes\n---\nLook closely.\n",
    );
    let mut terminal = TestTerminal::open_chat(&scratch, &["--no-sandbox"]);
    terminal.type_text("/zebr");
    assert!(terminal.wait_for_text("❯ /skill:zebra").contains("Counts stripes"));
    terminal.press_key(TerminalKey::Enter);
    run_turn(&mut terminal, "today", "Using it.");
    assert!(model.wait_for_turn(0).contains_text("Look closely."));
}
