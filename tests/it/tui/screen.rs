//! Scrolling, searching, copying, colours, and the state that the terminal is left in.

use std::time::Duration;

use base64::Engine;
use rustix::process::Signal;
use vt100::Color;

use super::*;
use crate::support::scratch::OTTO;

fn generate_numbered_lines(line_count: usize) -> String {
    (1..=line_count).map(|line_number| format!("item-{line_number:03} with a few more words after it\n")).collect()
}

#[test]
fn narrow_and_wide_screens_match_the_snapshot() {
    let question =
        ModelStep::call("ask_user", json!({"question": "Where should it go?", "options": ["README", "Docstring"]}));
    let (_model, scratch, mut terminal) =
        open_chat([ModelStep::text("It loads **sales** once a day."), question.with_usage(32_000, 100)]);
    scratch.write("etl.py", "a\nb\n");
    run_turn(&mut terminal, "What does @etl.py:1-2 do?", "once a day");
    terminal.submit_text("Write it down");
    terminal.wait_for_text(FOCUSED_CARD_MARKER);
    let screens = [(44, 22), (80, 24)].map(|(columns, rows)| {
        terminal.resize(columns, rows);
        let border = format!("╭{}╮", "─".repeat(usize::from(columns) - 2));
        let screen = terminal.wait_for_text(&border).replace(env!("CARGO_PKG_VERSION"), "VERSION");
        // Airflow's state in the footer depends on the machine.
        screen.lines().take(usize::from(rows) - 1).collect::<Vec<_>>().join("\n")
    });
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/snapshots");
    insta::with_settings!({ snapshot_path => directory, prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!("chat_screen", screens.join("\n\n"));
    });
    assert!(terminal.get_screen_text().contains("25% context"));
}

#[test]
fn scroll_position_is_kept_while_an_answer_streams() {
    let latch = ReplyLatch::new();
    let (_model, _scratch, mut terminal) = open_chat([
        ModelStep::text(generate_numbered_lines(200)),
        ModelStep::text("Later words.").with_start_latch(&latch),
    ]);
    run_turn(&mut terminal, "List", "item-200");
    terminal.submit_text("More");
    terminal.wait_for_text("Working");
    terminal.press_key(TerminalKey::PageUp);
    terminal.wait_for_text("↓ Latest");
    let screen_before = terminal.get_screen_text();
    latch.release();
    let screen_after = terminal.wait_for_text("Done in");
    assert!(
        screen_before.lines().take(20).eq(screen_after.lines().take(20)) && !screen_after.contains("Later words."),
        "{screen_after}"
    );
    terminal.press_key(TerminalKey::WheelDown);
    terminal.wait_until("three rows on", |screen| screen.lines().next() == screen_before.lines().nth(3));
    terminal.click_text("↓ Latest");
    terminal.wait_for_text("Later words.");
}

#[test]
fn every_line_survives_resizing_exactly_once() {
    let (_model, _scratch, mut terminal) = open_chat([ModelStep::text(generate_numbered_lines(200))
        .with_chunk_size(40)
        .with_delay(Duration::from_millis(3))]);
    terminal.submit_text("List");
    for (columns, rows) in [(10, 30), (2, 2), (33, 9), (10, 5)] {
        terminal.resize(columns, rows);
        std::thread::sleep(Duration::from_millis(100));
    }
    terminal.resize(70, 230);
    let screen = terminal.wait_until("the end", |screen| screen.contains("Done in") && screen.contains("› List"));
    assert!(screen.lines().filter(|row| row.starts_with("item-")).eq(generate_numbered_lines(200).lines()), "{screen}");
}

#[test]
fn search_matches_in_collapsed_cards_and_cards_expand_by_key_or_click() {
    let (_model, scratch, mut terminal) =
        open_chat([ModelStep::call("read", json!({"path": "a.txt"})), ModelStep::text(generate_numbered_lines(100))]);
    scratch.write("a.txt", "hay\na Needle here\nhay\n");
    run_turn(&mut terminal, "Read", "item-100");
    terminal.press_key(TerminalKey::Ctrl('r'));
    terminal.type_text("needle");
    let (x, y) = terminal.find_position("Needle here");
    assert!(terminal.inspect_screen(|screen| screen.cell(y, x).unwrap().inverse()));
    terminal.type_text("s");
    terminal.wait_for_text("No match");
    terminal.press_key(TerminalKey::Esc);
    terminal.click_text("Read a.txt");
    terminal.wait_for_absence("Needle here");
    terminal.press_key(TerminalKey::Ctrl('o'));
    terminal.wait_for_text("Needle here");
}

#[test]
fn code_is_copied_from_its_source() {
    let code = format!("\tkey: {}\n", "long ".repeat(40));
    let answer = format!("Use **this**:\n\n```yaml\n{code}```");
    let (_model, _scratch, mut terminal) = open_chat([ModelStep::text(&answer)]);
    let clipboard_sequence = |text: &str| format!("]52;c;{}", base64::engine::general_purpose::STANDARD.encode(text));
    run_turn(&mut terminal, "Show", "key:");
    terminal.click_text("── yaml");
    terminal.wait_for_output(&clipboard_sequence(&code));
    terminal.submit_text("/copy");
    terminal.press_key(TerminalKey::Enter);
    terminal.wait_for_output(&clipboard_sequence(&answer));
}

#[test]
fn escape_sequences_from_models_and_tools_are_stripped() {
    let (_model, scratch, mut terminal) =
        open_chat([ModelStep::text("a\x1b]52;c;ZXZpbA==\x07b\x1b[?1049lc\rshown").with_chunk_size(2)]);
    scratch.write("bad.txt", "d\x1b]0;ZXZpbA==\x07e");
    run_turn(&mut terminal, "Go", "abc\nshown");
    run_turn(&mut terminal, "!cat bad.txt", "  de");
    assert!(terminal.inspect_screen(vt100::Screen::alternate_screen));
    terminal.quit();
    assert!(!terminal.get_raw_output().contains("ZXZpbA"));
}

#[test]
fn colours_follow_the_background_and_no_color() {
    let get_added_line_colors = |variable: &str, background_rgb: &str| {
        let model = FakeModel::new([write_call("a.txt")]);
        let scratch = model.create_scratch(TestWireFormat::Chat).with_env(variable, "truecolor");
        let mut terminal = TestTerminal::open_chat(&scratch, &[]);
        terminal.submit_text(&format!("\x1b]11;rgb:{background_rgb}\x1b\\Go"));
        let (x, y) = terminal.find_position("+ new");
        terminal.inspect_screen(|screen| screen.cell(y, x + 2).map(|cell| (cell.fgcolor(), cell.bgcolor())).unwrap())
    };
    assert!(matches!(
        get_added_line_colors("COLORTERM", "ff/ff/ff"),
        (Color::Idx(22), Color::Rgb(200.., 230.., 200..))
    ));
    assert!(matches!(get_added_line_colors("COLORTERM", "00/00/00"), (Color::Idx(2), Color::Rgb(..20, 10..50, ..20))));
    assert_eq!(get_added_line_colors("NO_COLOR", "ff/ff/ff"), (Color::Default, Color::Default));
}

#[test]
fn a_signal_restores_the_terminal_and_keeps_the_chat() {
    for (signal, code) in [(Signal::TERM, 143), (Signal::HUP, 129)] {
        let (_model, _scratch, mut terminal) = open_chat([ModelStep::text("Streaming").with_stall()]);
        terminal.submit_text("Go");
        terminal.wait_for_text("Streaming");
        assert!(!terminal.is_restored());
        terminal.send_signal(signal);
        assert_eq!(terminal.wait_for_exit(), code);
        assert!(terminal.is_restored() && terminal.get_screen_text().contains("otto --session"));
    }
}

#[test]
fn ctrl_z_restores_the_terminal_and_fg_rereads_its_size() {
    let model = FakeModel::new([]);
    let scratch = model.create_scratch(TestWireFormat::Chat).with_env("PS1", "shell> ");
    let mut terminal = TestTerminal::spawn(&scratch, "/bin/bash", &["--norc", "--noediting", "-i"]);
    terminal.type_text(&format!("{OTTO}\r"));
    terminal.wait_for_text("▾");
    terminal.type_text("draft\x1a");
    terminal.wait_for_text("Stopped");
    assert!(terminal.is_restored());
    terminal.resize(50, 20);
    terminal.type_text("fg\r");
    assert!(terminal.wait_for_text("› draft").contains(&format!("╭{}╮", "─".repeat(48))));
    terminal.type_text("\x15\x04");
    terminal.wait_for_text("shell>");
}

#[test]
fn plain_mode_only_ever_adds_lines() {
    let model = FakeModel::new([write_call("a.txt"), ModelStep::text("All **written**.")]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    let mut terminal = TestTerminal::open_chat(&scratch, &["--plain"]);
    terminal.type_text("Gx\x7fo");
    terminal.wait_for_text("› Go\n");
    terminal.type_text("\r");
    assert!(terminal.wait_for_text("1. Allow once").contains("+ new"));
    terminal.type_text("1");
    terminal.wait_for_text("Done in");
    terminal.type_text("\x04");
    assert_eq!(terminal.wait_for_exit(), 0);
    let output = terminal.get_raw_output();
    assert!(!output.contains(['\x1b', '│', '⠋']) && output.matches("All written.").count() == 1, "{output}");
}

#[test]
fn asterisks_in_globs_arithmetic_and_sql_are_not_parsed_as_emphasis() {
    let literal_lines = [
        "Look in dags/*.py and tests/*.py",
        "Match **/*.sql",
        "Both a/**/x and b/**/y",
        "It is 24*60*60 seconds",
        "Compare count(*) with count(*)",
        "Select a.*, b.*, c",
        "Edit __init__ now",
    ];
    let answer = literal_lines.join("\n\n") + "\n\nKeep *this*, **.env**, **/help** and **dags/**.";
    let (_model, _scratch, mut terminal) = open_chat([ModelStep::text(answer)]);
    run_turn(&mut terminal, "Go", "Keep this, .env, /help and dags/.");
    let screen = terminal.get_screen_text();
    assert!(literal_lines.iter().all(|line| screen.contains(line)), "{screen}");
}

/// The test starts itself again in a terminal, where it runs the view on a runtime that panics when given work.
#[test]
fn a_panic_restores_the_terminal_before_it_is_reported() {
    const IN_TERMINAL_VARIABLE: &str = "OTTO_TEST_IN_TERMINAL";
    let scratch = ScratchEnvironment::new().with_env(IN_TERMINAL_VARIABLE, "1");
    if std::env::var_os(IN_TERMINAL_VARIABLE).is_some() {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_all().thread_name_fn(|| panic!("a planted fault")).build().unwrap();
        let _runtime_guard = runtime.enter();
        let _ = otto::tui::run(scratch.load_settings(Default::default()), None, None, Vec::new()).unwrap();
        return;
    }
    let (program, test_thread) = (std::env::current_exe().unwrap(), std::thread::current());
    let arguments = ["--exact", test_thread.name().unwrap(), "--nocapture"];
    let mut terminal = TestTerminal::spawn(&scratch, program.to_str().unwrap(), &arguments);
    assert_eq!(terminal.wait_for_exit(), 101);
    assert!(terminal.get_raw_output().contains("\x1b[?1049h") && terminal.is_restored());
    assert!(terminal.get_screen_text().contains("a planted fault"), "{}", terminal.get_screen_text());
}
