//! New, renamed and resumed chats, and their choices.

use super::*;

#[test]
fn chats_are_titled_in_the_tab_and_found_again_by_anything_said_in_them() {
    let (model, scratch, mut terminal) =
        open_chat([ModelStep::text("The pelican task."), ModelStep::text("Other."), ModelStep::text("Back.")]);
    terminal.wait_for_output("\x1b]0;Otto\x07");
    run_turn(&mut terminal, "Which is slow?", "pelican");
    terminal.submit_text("/rename Slow tasks");
    terminal.wait_for_output("\x1b]0;Slow tasks\x07");
    terminal.submit_text("/new");
    terminal.wait_for_absence("pelican");
    run_turn(&mut terminal, "Something else", "Other.");
    assert!(!model.wait_for_turn(1).contains_text("pelican"));
    terminal.quit();

    let mut terminal = TestTerminal::open_chat(&scratch, &["--resume"]);
    let picker_screen = terminal.wait_for_text("Slow tasks");
    assert!(picker_screen.contains("Which is slow?") && picker_screen.contains("Something else"), "{picker_screen}");
    terminal.type_text("PELICAN");
    terminal.wait_until("the match", |screen| screen.contains("❯ Slow tasks") && !screen.contains("Something else"));
    terminal.press_key(TerminalKey::Enter);
    terminal.wait_for_text("The pelican task.");
    run_turn(&mut terminal, "Again", "Back.");
    assert!(model.wait_for_turn(2).contains_text("pelican"));
}

#[test]
fn a_new_chat_keeps_the_last_model_and_reasoning_but_not_bypass() {
    let listing = json!({"data": [{"id": "test-model"}, {"id": "bigger-model"}]});
    let model =
        FakeModel::new([ModelStep::text("One."), ModelStep::text("Two.")]).with_get_response("/v1/models", listing);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    let mut terminal = TestTerminal::open_chat(&scratch, &[]);
    terminal.submit_text("/model");
    terminal.click_text("bigger-model");
    terminal.submit_text("/reasoning");
    terminal.click_text("High");
    terminal.submit_text("/mode bypassPermissions");
    terminal.wait_for_text("Bypass permissions ▾ · bigger-model · reasoning High");
    run_turn(&mut terminal, "Go", "One.");
    terminal.submit_text("/new");
    terminal.wait_for_text("Default ▾ · bigger-model · reasoning High");
    run_turn(&mut terminal, "Go", "Two.");
    assert_eq!(model.wait_for_turn(1).body["model"], "bigger-model");
}

#[test]
fn a_chat_that_is_open_elsewhere_is_refused_and_this_one_goes_on() {
    let (_model, scratch, mut first_terminal) = open_chat([ModelStep::text("One."), ModelStep::text("Two.")]);
    run_turn(&mut first_terminal, "Held open", "One.");
    let mut second_terminal = TestTerminal::open_chat(&scratch, &[]);
    second_terminal.submit_text("/resume");
    second_terminal.click_text("Held open");
    second_terminal.wait_for_text("✗ ");
    run_turn(&mut second_terminal, "Still here", "Two.");
}

#[test]
fn prompt_argument_is_submitted_as_if_typed() {
    let model = FakeModel::new([ModelStep::text("Seen.")]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    scratch.write("etl.py", "first\nsecond\n");
    TestTerminal::open_chat(&scratch, &["--mode", "interactive", "Explain @etl.py:2"]).wait_for_text("Seen.");
    assert!(model.wait_for_turn(0).contains_text("second"));
}

#[test]
fn reload_fork_and_resume_keep_a_chats_choices_over_the_flags_that_otto_started_with() {
    const EXPECTED_FOOTER: &str = "Plan ▾ · other-model · reasoning Low";
    let model = FakeModel::new([ModelStep::text("One."), ModelStep::text("Two.")]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    let mut terminal =
        TestTerminal::open_chat(&scratch, &["--skip-permissions", "--thinking", "high", "--model", "test-model"]);
    for command in ["/mode plan", "/reasoning low", "/model other-model"] {
        terminal.submit_text(command);
    }
    terminal.wait_for_text(EXPECTED_FOOTER);
    let reload = |terminal: &mut TestTerminal| {
        terminal.submit_text("/reload");
        terminal
            .wait_until("the reload", |screen| screen.contains("skills again.") && screen.contains(EXPECTED_FOOTER));
    };
    reload(&mut terminal);
    run_turn(&mut terminal, "The original", "One.");
    reload(&mut terminal);
    let original_id = scratch.run_otto(&["chats", "list", "--json"]).parse_json()[0]["id"].as_str().unwrap().to_owned();

    terminal.submit_text("/fork");
    let fork_screen = terminal.wait_for_text("This is the copy");
    assert!(fork_screen.contains(EXPECTED_FOOTER) && fork_screen.contains("One."), "{fork_screen}");
    run_turn(&mut terminal, "Only in the copy", "Two.");
    terminal.submit_text(&format!("/resume {original_id}"));
    let resumed_screen = terminal.wait_for_absence("Only in the copy");
    assert!(resumed_screen.contains(EXPECTED_FOOTER) && resumed_screen.contains("One."), "{resumed_screen}");
}

#[test]
fn reload_never_loses_a_chat_that_is_not_stored() {
    let model = FakeModel::new([ModelStep::text("One.")]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    let mut terminal = TestTerminal::open_chat(&scratch, &["--no-session"]);
    run_turn(&mut terminal, "Go", "One.");
    terminal.submit_text("/reload");
    assert!(terminal.wait_for_text("cannot be reopened").contains("One."));
}

#[test]
fn compact_shows_its_summary_below_the_whole_transcript() {
    let model = FakeModel::new([ModelStep::text("The first answer."), ModelStep::text("Two.")])
        .with_auxiliary_handler(|_| ModelStep::text("Gist"));
    let scratch = model.create_scratch(TestWireFormat::Chat);
    let mut terminal = TestTerminal::open_chat(&scratch, &[]);
    run_turn(&mut terminal, "Go", "The first answer.");
    terminal.submit_text("/compact the schema");
    assert!(terminal.wait_for_text("Compacted.").contains("The first answer."));
    terminal.submit_text("More");
    assert!(
        model.wait_for_turn(1).contains_text("Gist")
            && model.list_auxiliary_requests().iter().any(|request| request.contains_text("the schema"))
    );
}

#[test]
fn mouse_command_toggles_mouse_capture() {
    let (_model, _scratch, mut terminal) = open_chat([]);
    let has_mouse = |terminal: &TestTerminal| {
        terminal.inspect_screen(|screen| screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None)
    };
    terminal.submit_text("/mouse");
    terminal.wait_for_text("The terminal has the mouse");
    assert!(!has_mouse(&terminal));
    terminal.submit_text("/mouse");
    terminal.wait_for_text("Otto has the mouse");
    assert!(has_mouse(&terminal));
}
