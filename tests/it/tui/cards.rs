//! Approvals, questions and workers.

use super::*;

#[test]
fn keys_of_someone_who_is_typing_never_answer_a_card() {
    let latch = ReplyLatch::new();
    let (model, scratch, mut terminal) =
        open_chat([write_call("a.txt").with_start_latch(&latch), ModelStep::text("Done.")]);
    terminal.submit_text("Go");
    terminal.type_text("use ");
    terminal.wait_for_text("› use");
    latch.release();
    terminal.wait_for_text("Tab to answer");
    terminal.type_text("1");
    terminal.wait_for_text("› use 1");
    terminal.press_key(TerminalKey::Enter);
    terminal.type_text("1 more");
    terminal.wait_until("both", |screen| screen.contains(QUEUED_CAPTION) && screen.contains("› 1 more"));
    assert!(!scratch.project.join("a.txt").exists());
    terminal.press_key(TerminalKey::Tab);
    terminal.press_key(TerminalKey::Enter);
    assert_eq!(model.wait_for_turn(1).get_last_user_text(), "use 1");
    assert_eq!(scratch.read("a.txt"), "new\n");
}

#[test]
fn a_second_enter_after_a_message_does_not_answer_the_card_above_it() {
    let (model, scratch, mut terminal) =
        open_chat([write_call("a.txt"), write_call("b.txt"), ModelStep::text("Done.")]);
    terminal.submit_text("Go");
    terminal.wait_for_text("Answer above");
    terminal.type_text("no, leave it");
    terminal.wait_for_text("› no, leave it");
    // Answering the first card clears the typing timeout, so that the timeout cannot be what protects the second.
    terminal.press_key(TerminalKey::Esc);
    terminal.wait_for_text("│ b.txt");
    terminal.press_key(TerminalKey::Enter);
    terminal.wait_for_text(QUEUED_CAPTION);
    terminal.press_key(TerminalKey::Enter);
    terminal.press_key(TerminalKey::Esc);
    assert_eq!(model.wait_for_turn(2).get_last_user_text(), "no, leave it");
    assert!(!scratch.project.join("b.txt").exists());
}

#[test]
fn a_card_is_declined_by_esc_or_with_a_note_and_allowed_by_a_click() {
    let (model, scratch, mut terminal) =
        open_chat([write_call("a.txt"), write_call("b.txt"), write_call("c.txt"), ModelStep::text("Done.")]);
    terminal.submit_text("Go");
    terminal.wait_for_text("│ a.txt");
    terminal.press_key(TerminalKey::Esc);
    terminal.wait_for_text("│ b.txt");
    terminal.click_text("Decline with a note");
    terminal.submit_text("call it c");
    assert!(model.wait_for_turn(2).get_last_result().contains("call it c"));
    terminal.wait_for_text("│ c.txt");
    terminal.click_text("Allow once");
    terminal.wait_for_text("Done in");
    assert_eq!(["a.txt", "b.txt", "c.txt"].map(|name| scratch.project.join(name).exists()), [false, false, true]);
    assert!(terminal.get_raw_output().contains("\x1b]9;Otto: Your answer is needed"));
}

#[test]
fn all_of_a_long_diff_can_be_read_on_its_card() {
    let content: String = (1..=2000).map(|row_number| format!("row {row_number}\n")).collect();
    let (_model, _scratch, mut terminal) =
        open_chat([ModelStep::call("write", json!({"path": "a.txt", "content": content}))]);
    terminal.submit_text("Go");
    let screen = terminal.wait_for_text("more below");
    assert!(screen.contains("+2000 −0") && screen.contains(FOCUSED_CARD_MARKER), "{screen}");
    terminal.press_key(TerminalKey::CtrlEnd);
    terminal.wait_for_text("2000 + row 2000");
}

#[test]
fn the_mode_changes_during_a_turn_by_key_and_by_the_picker() {
    let (_model, scratch, mut terminal) = open_chat([write_call("a.txt"), ModelStep::text("Written").with_stall()]);
    terminal.submit_text("Go");
    terminal.wait_for_text(FOCUSED_CARD_MARKER);
    terminal.press_key(TerminalKey::Ctrl(']'));
    assert!(terminal.wait_for_text("Written").contains("Auto-accept edits ▾"));
    assert_eq!(scratch.read("a.txt"), "new\n");
    terminal.press_key(TerminalKey::Ctrl(']'));
    terminal.click_text("Plan ▾");
    terminal.click_text("Confirm edits");
    terminal.wait_for_text("Confirm edits ▾");
    terminal.submit_text("/reasoning high");
    terminal.wait_for_text("cannot change during a turn");
}

#[test]
fn a_projects_allow_rules_count_only_once_it_is_trusted() {
    let model = FakeModel::new([write_call("a.txt"), write_call("a.txt"), ModelStep::text("Written.")]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    scratch.write(".astro/otto/permissions.json", r#"{"rules": {"allow": ["Write"]}}"#);
    let mut terminal = TestTerminal::open_chat(&scratch, &[]);
    assert!(terminal.wait_for_text("Trust this project?").contains("Write"));
    terminal.press_key(TerminalKey::Enter);
    terminal.submit_text("Go");
    terminal.wait_for_text(FOCUSED_CARD_MARKER);
    terminal.quit();

    let mut terminal = TestTerminal::open_chat(&scratch, &[]);
    terminal.click_text("  Trust this project");
    terminal.wait_for_absence("Trust this project?");
    run_turn(&mut terminal, "Go", "Written.");
    terminal.quit();
    assert!(!TestTerminal::open_chat(&scratch, &[]).get_screen_text().contains("Trust this project?"));
}

#[test]
fn questions_take_a_choice_several_or_text_and_stay_in_the_history() {
    let ask_call = |multiple| {
        ModelStep::call(
            "ask_user",
            json!({"question": "Where?", "options": ["North", "East", "West"], "multiple": multiple}),
        )
    };
    let cases = ["A1.", "A2.", "A3."].into_iter().zip([false, true, false]);
    let steps = cases
        .flat_map(|(answer, multiple)| [ask_call(multiple), ModelStep::text(answer)])
        .chain([ask_call(false), ModelStep::text("A4.")]);
    let (model, scratch, mut terminal) = open_chat(steps);
    let mut answer = |send_keys: &dyn Fn(&mut TestTerminal), reply: &str| {
        terminal.submit_text("Go");
        terminal.wait_for_text(FOCUSED_CARD_MARKER);
        send_keys(&mut terminal);
        terminal.wait_until(reply, |screen| screen.contains(reply) && screen.contains("Done in"));
    };
    answer(&|terminal| terminal.press_key(TerminalKey::Enter), "A1.");
    answer(&|terminal| terminal.submit_text("23"), "A2.");
    let type_custom_answer = |terminal: &mut TestTerminal| {
        terminal.click_text("Type something");
        terminal.submit_text("South");
    };
    answer(&type_custom_answer, "A3.");
    answer(&|terminal| terminal.click_text("Chat about this"), "You chose to chat about this.");
    assert!(
        model.wait_for_turn(1).get_last_result().contains("North")
            && model.wait_for_turn(5).get_last_result().contains("South")
    );
    let multiple_choice_result = model.wait_for_turn(3).get_last_result();
    assert!(
        multiple_choice_result.contains("East")
            && multiple_choice_result.contains("West")
            && !multiple_choice_result.contains("North"),
        "{multiple_choice_result}"
    );
    terminal.quit();
    assert!(TestTerminal::open_chat(&scratch, &["--continue"]).wait_for_text("You typed: South").contains("Where?"));
}

#[test]
fn workers_have_live_cards_and_can_be_read_questioned_and_cancelled() {
    let latch = ReplyLatch::new();
    let model_latch = latch.clone();
    let model = FakeModel::from_handler(move |request| match request.list_tool_names().contains(&"subagent".into()) {
        true if request.list_results().is_empty() => ModelStep::call("subagent", json!({"task": "Count the Dags"}))
            .and_call("subagent", json!({"task": "Never end"})),
        true => ModelStep::text("Noted."),
        false if request.contains_text("Never end") => ModelStep::text("…").with_stall(),
        false if request.contains_text("How many are paused?") => ModelStep::text("Two are paused."),
        false => ModelStep::text("There are seven.").with_start_latch(&model_latch),
    });
    let scratch = model.create_scratch(TestWireFormat::Chat);
    let mut terminal = TestTerminal::open_chat(&scratch, &[]);
    terminal.submit_text("Delegate");
    let screen = terminal.wait_for_text("Workers are running");
    assert!(screen.contains("○ Worker 1 Count the Dags · 0 steps · Thinking\n○ Worker 2 Never end"), "{screen}");
    terminal.click_text("○ Worker 1");
    terminal.wait_for_text("follow-up question");
    terminal.submit_text("How many are paused?");
    terminal.wait_for_text("will read this after");
    latch.release();
    terminal
        .wait_until("the result", |screen| screen.contains("Worker 1 · done") && screen.contains("Two are paused."));
    terminal.press_key(TerminalKey::Esc);
    terminal.submit_text("/workers");
    terminal.wait_for_text("Enter open");
    terminal.press_key(TerminalKey::Down);
    terminal.press_key(TerminalKey::Enter);
    terminal.wait_for_text("follow-up question");
    terminal.press_key(TerminalKey::Ctrl('x'));
    terminal.wait_for_text("Worker 2 · stopped");
}
