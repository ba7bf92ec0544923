//! `otto send`, from an editor to an open chat.

use std::collections::HashSet;
use std::fs::DirEntry;
use std::os::unix::fs::PermissionsExt;

use crate::support::model::{FakeModel, ModelStep, ReplyLatch, TestWireFormat};
use crate::support::scratch::ScratchEnvironment;
use crate::support::terminal::TestTerminal;
use crate::support::wait::wait_until;

const SHARED_FILE_LABEL: &str = "etl.py · open in your editor";

fn create_project(model: &FakeModel) -> ScratchEnvironment {
    let scratch = model.create_scratch(TestWireFormat::Chat);
    scratch.write("etl.py", (1..=40).map(|line_number| format!("code_{line_number}\n")).collect::<String>());
    scratch
}

/// Opens a terminal and waits for its socket, which may be bound after the first frame is drawn.
fn open_listening_terminal(scratch: &ScratchEnvironment) -> TestTerminal {
    let directory = std::path::Path::new(&scratch.env["OTTO_HOME"]).join("sockets");
    let list_sockets = || -> HashSet<_> {
        let entries = directory.read_dir().into_iter().flatten().flatten();
        let is_ready =
            |entry: &DirEntry| entry.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o777 == 0o600);
        entries.filter(is_ready).map(|entry| entry.file_name()).collect()
    };
    let (initial_sockets, terminal) = (list_sockets(), TestTerminal::open_chat(scratch, &[]));
    wait_until("the editor socket", || !list_sockets().is_subset(&initial_sockets));
    terminal
}

#[test]
fn a_selection_a_line_and_a_file_are_attached_and_nothing_is_sent_or_answered() {
    let model = FakeModel::new([ModelStep::call("write", serde_json::json!({"path": "a.txt", "content": "x"}))]);
    let scratch = create_project(&model);
    let mut terminal = open_listening_terminal(&scratch);
    terminal.submit_text("Go");
    terminal.wait_for_text("Allow once");
    for (selection, label) in
        [("etl.py:15-28", "etl.py:15-28 · 14 lines ×"), ("etl.py:15", "etl.py:15 · 1 line ×"), ("etl.py", " etl.py ×")]
    {
        scratch.run_otto(&["send", selection]).expect_success();
        assert!(terminal.wait_for_text(label).contains("Allow once"));
    }
    assert!(model.list_turns().len() == 1 && !scratch.project.join("a.txt").exists());
}

#[test]
fn the_socket_works_in_a_long_path_is_private_and_is_removed_on_exit() {
    let model = FakeModel::new([]);
    let scratch = create_project(&model);
    // On Linux, this exceeds the maximum length of a Unix socket address.
    let state_directory = scratch.root.join(if cfg!(target_os = "linux") { "state".repeat(30) } else { "s".into() });
    let scratch = scratch.with_env("OTTO_HOME", state_directory.to_str().unwrap());
    let mut terminal = open_listening_terminal(&scratch);
    scratch.run_otto(&["send", "etl.py"]).expect_success();
    terminal.wait_for_text(" etl.py ×");
    let directory = state_directory.join("sockets");
    let socket = directory.read_dir().unwrap().next().unwrap().unwrap().path();
    assert_eq!([&directory, &socket].map(|path| path.metadata().unwrap().permissions().mode() & 0o077), [0, 0]);
    terminal.quit();
    assert!(!socket.exists());
}

#[test]
fn invalid_arguments_report_their_cause() {
    let model = FakeModel::new([]);
    let scratch = create_project(&model);
    let run_failing = |arguments: &[&str]| {
        Some(scratch.run_otto(arguments)).filter(|output| output.exit_code == Some(1)).unwrap().stderr
    };
    assert_eq!(scratch.run_otto(&["send"]).exit_code, Some(2));
    assert!(run_failing(&["send", "etl.py"]).contains("no chat is open"));
    let terminal = open_listening_terminal(&scratch);
    assert!(run_failing(&["send", "gone.py"]).contains("does not exist"));
    assert!(run_failing(&["send", "etl.py:41-50"]).contains("has only 40 lines"));
    assert!(run_failing(&["send", "etl.py:0"]).contains("not a range of lines"));
    scratch.write("sheet.xlsx", b"PK\0\0\n");
    assert!(run_failing(&["send", "sheet.xlsx:1"]).contains("is not text"));
    std::fs::File::create(scratch.project.join("huge.log")).unwrap().set_len(9 << 20).unwrap();
    assert!(run_failing(&["send", "huge.log:1"]).contains("Attach the whole file"));
    drop(terminal);
    assert!(run_failing(&["send", "etl.py"]).contains("no chat is open"));
}

#[test]
fn the_last_used_chat_gets_the_selection() {
    let model = FakeModel::new([ModelStep::text("Used.")]);
    let scratch = create_project(&model);
    let (mut first_terminal, second_terminal) = (open_listening_terminal(&scratch), open_listening_terminal(&scratch));
    scratch.run_otto(&["send", "etl.py:1"]).expect_success();
    second_terminal.wait_for_text("etl.py:1 ");
    first_terminal.submit_text("Go");
    first_terminal.wait_for_text("Used.");
    scratch.run_otto(&["send", "etl.py:2"]).expect_success();
    assert!(
        !first_terminal.wait_for_text("etl.py:2 ").contains("etl.py:1 ")
            && !second_terminal.get_screen_text().contains("etl.py:2 ")
    );
}

#[test]
fn the_open_file_goes_with_ordinary_messages_until_sharing_is_stopped() {
    let model = FakeModel::new((0..5).map(|turn| ModelStep::text(format!("A{turn}."))));
    let scratch = create_project(&model);
    scratch.write("other.py", "");
    let includes_open_file = |terminal: &mut TestTerminal, turn: usize, message: &str| {
        terminal.submit_text(message);
        let answer = format!("A{turn}.");
        terminal.wait_until(&answer, |screen| screen.contains(&answer) && screen.contains("Done in"));
        let sent_text = model.wait_for_turn(turn).get_last_user_text();
        assert!(!sent_text.contains("code_1"));
        sent_text.rsplit(message).next().unwrap().contains("etl.py")
    };
    let mut terminal = open_listening_terminal(&scratch);
    scratch.run_otto(&["send", "--open", "etl.py"]).expect_success();
    terminal.wait_for_text(SHARED_FILE_LABEL);
    assert!(includes_open_file(&mut terminal, 0, "What is this?"));
    assert!(!includes_open_file(&mut terminal, 1, "And @other.py here?"));
    assert!(!includes_open_file(&mut terminal, 2, "/remember tabs"));
    terminal.click_text("×");
    terminal.wait_for_text("no longer shared");
    assert!(!includes_open_file(&mut terminal, 3, "Again"));
    terminal.quit();

    let mut terminal = open_listening_terminal(&scratch);
    scratch.run_otto(&["send", "--open", "etl.py"]).expect_success();
    assert!(!includes_open_file(&mut terminal, 4, "Now?"));
    terminal.submit_text("/share");
    terminal.wait_for_text(SHARED_FILE_LABEL);
}

#[test]
fn a_message_sent_during_a_turn_carries_no_open_file() {
    let latch = ReplyLatch::new();
    let model = FakeModel::new([ModelStep::text("First.").with_end_latch(&latch), ModelStep::text("Second.")]);
    let scratch = create_project(&model);
    let mut terminal = open_listening_terminal(&scratch);
    terminal.submit_text("Go");
    terminal.wait_for_text("First.");
    scratch.run_otto(&["send", "--open", "etl.py"]).expect_success();
    terminal.wait_for_text(SHARED_FILE_LABEL);
    terminal.submit_text("Steering");
    terminal.wait_for_text("after its current step");
    latch.release();
    assert_eq!(model.wait_for_turn(1).get_last_user_text(), "Steering");
}
