//! Stored chats: their settings, search, resumption and crash recovery.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use otto::engine::OpenMode;
use otto::protocol::{
    EngineCommand, EngineEvent, ModelRef, PermissionMode, ReasoningEffort, ToolOutcome, TranscriptEntry,
};
use otto::settings::ChatFlags;
use serde_json::json;

use super::{open_chat, wait_for_text};
use crate::support::engine::TestChat;
use crate::support::model::{AUXILIARY_RESPONSE, FakeModel, ModelStep, TestWireFormat};
use crate::support::scratch::{CapturedOutput, OTTO, ScratchEnvironment};
use crate::support::wait::wait_until;

fn create_model() -> FakeModel {
    FakeModel::from_handler(|_| ModelStep::text("Yes."))
}

fn list_chat_ids(scratch: &ScratchEnvironment, search: &str) -> Vec<String> {
    let chats = scratch.run_otto(&["chats", "list", "--json", search]).parse_json();
    chats.as_array().unwrap().iter().map(|chat| chat["id"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn each_chat_keeps_its_choices_and_a_new_one_inherits_the_last_except_bypass() {
    let model = create_model();
    let scratch = model.create_scratch(TestWireFormat::Chat);
    let reopen = |open_mode| TestChat::open(&scratch, ChatFlags::default(), open_mode);
    let get_choices =
        |chat: &TestChat| (chat.status.mode, chat.status.reasoning, chat.status.model.clone().unwrap().id);
    let mut first_chat = reopen(OpenMode::New);
    first_chat.run_turn("One");
    let mut second_chat = reopen(OpenMode::New);
    second_chat.send_command(EngineCommand::SetMode(PermissionMode::AcceptEdits));
    second_chat.send_command(EngineCommand::SetReasoning(ReasoningEffort::High));
    second_chat.send_command(EngineCommand::SetModel(ModelRef {
        provider: "openai-compatible".into(),
        id: "other-model".into(),
    }));
    second_chat.run_turn("Two");

    let expected_choices = (PermissionMode::AcceptEdits, ReasoningEffort::High, "other-model".to_owned());
    assert_eq!(get_choices(&reopen(OpenMode::NewFromChat)), expected_choices);
    second_chat.send_command(EngineCommand::SetMode(PermissionMode::BypassPermissions));
    second_chat.drain_events();
    assert_eq!(reopen(OpenMode::NewFromChat).status.mode, PermissionMode::Default);

    let (first_id, second_id) = (first_chat.status.chat_id.clone(), second_chat.status.chat_id.clone());
    drop((first_chat, second_chat));
    assert_eq!(
        get_choices(&reopen(OpenMode::Resume(first_id))),
        (PermissionMode::Default, ReasoningEffort::Default, "test-model".into())
    );
    assert_eq!(
        get_choices(&reopen(OpenMode::Resume(second_id))),
        (PermissionMode::BypassPermissions, expected_choices.1, expected_choices.2)
    );
}

#[test]
fn a_chat_gets_a_title_that_the_user_can_change() {
    let model = create_model();
    let (scratch, mut chat) = open_chat(&model, PermissionMode::Default);
    assert_eq!(chat.status.title, None);
    chat.send("Fix the nightly load");
    let title =
        chat.wait_for_event(|event| if let EngineEvent::Status(status) = event { status.title.clone() } else { None });
    assert_eq!(title, AUXILIARY_RESPONSE);
    chat.send_command(EngineCommand::Rename("Nightly \x1b[31mload\nsecond line".into()));
    chat.drain_events();
    assert_eq!(scratch.run_otto(&["chats", "list", "--json"]).parse_json()[0]["title"], "Nightly load");
}

/// Stores a chat about a backfill and then one about dbt. Returns their ids, newest first.
fn create_two_chats() -> (ScratchEnvironment, Vec<String>) {
    let model = create_model();
    let scratch = model.create_scratch(TestWireFormat::Chat);
    scratch.run_otto(&["Backfill the \"orders\" table, 100%, für Ärzte"]).expect_success();
    scratch.run_otto(&["Upgrade dbt"]).expect_success();
    let all_ids = list_chat_ids(&scratch, "");
    (scratch, all_ids)
}

#[test]
fn chat_search_is_literal_ignores_case_and_matches_only_message_text() {
    let (scratch, all_ids) = create_two_chats();
    assert_eq!(
        (list_chat_ids(&scratch, "\"ORDERS\""), list_chat_ids(&scratch, "0%"), list_chat_ids(&scratch, "o_ders")),
        (all_ids[1..].into(), all_ids[1..].into(), vec![])
    );

    assert_eq!(list_chat_ids(&scratch, "FÜR ärzte"), all_ids[1..]);
    for storage_keyword in ["text", "usage", "reply", "complete", "test-model"] {
        assert!(list_chat_ids(&scratch, storage_keyword).is_empty(), "{storage_keyword}");
    }
}

#[test]
fn a_chat_is_renamed_by_a_prefix_of_its_id() {
    let (scratch, all_ids) = create_two_chats();
    scratch.run_otto(&["chats", "rename", &all_ids[0][..8], "Cosmos", "work"]).expect_success();
    assert!(scratch.run_otto(&["chats", "list"]).expect_success().lines().next().unwrap().contains("Cosmos work"));
}

#[test]
fn a_deleted_chat_leaves_no_text_in_the_private_database() {
    let (scratch, all_ids) = create_two_chats();
    scratch.run_otto(&["chats", "delete", &all_ids[1]]).expect_success();
    assert_eq!(list_chat_ids(&scratch, ""), all_ids[..1]);
    assert!(scratch.run_otto(&["chats", "delete", &all_ids[1]]).stderr.contains("there is no chat"));
    for file in ["chats.db", "chats.db-wal"].map(|name| scratch.state_directory.join(name)) {
        assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o077, 0);
        assert!(!String::from_utf8_lossy(&fs::read(file).unwrap()).contains("Backfill"));
    }
}

#[test]
fn after_a_kill_nothing_finished_is_lost_and_no_tool_runs_twice() {
    let bash_arguments = |text: &str| json!({"command": text});
    let calls = ModelStep::call("bash", bash_arguments("echo finished"))
        .and_call("bash", bash_arguments("echo ran >> count; sleep 600"));
    let model = FakeModel::new([calls, ModelStep::text("Carrying on.")]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    let mut otto =
        scratch.create_command(OTTO).args(["--skip-permissions", "--no-sandbox", "Run both"]).spawn().unwrap();
    wait_until("the command", || scratch.project.join("count").exists());
    otto.kill().unwrap();
    otto.wait().unwrap();

    assert_eq!(scratch.run_otto(&["--continue", "--no-sandbox", "Go on"]).expect_success(), "Carrying on.\n");
    let results = model.wait_for_turn(1).list_results();
    assert!(results[0].contains("finished") && results[1].contains("outcome unknown"), "{results:?}");
    assert_eq!(scratch.read("count"), "ran\n");
}

#[test]
fn messages_unread_when_a_chat_closes_come_back_when_it_is_resumed() {
    let model = FakeModel::new([ModelStep::text("Slowly").with_stall()]);
    let (scratch, mut chat) = open_chat(&model, PermissionMode::Default);
    chat.send("Go");
    wait_for_text(&mut chat);
    chat.send("Never read");
    drop(chat);
    let resumed_chat = TestChat::open(&scratch, ChatFlags::default(), OpenMode::Latest);
    assert!(
        resumed_chat.events.iter().any(|event| matches!(event, EngineEvent::TurnFinished { unread_messages: unread, .. } if *unread == ["Never read".into()]))
    );
}

#[test]
fn eight_processes_start_concurrently_in_an_empty_home() {
    let model = create_model();
    let scratch = model.create_scratch(TestWireFormat::Chat);
    let spawn_otto = |index| {
        scratch.create_command(OTTO).arg(format!("Chat {index}")).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
    };
    for otto in (0..8).map(spawn_otto).collect::<Vec<_>>() {
        let output = CapturedOutput::from(otto.unwrap().wait_with_output().unwrap());
        assert_eq!((output.stderr.as_str(), output.stdout.as_str()), ("", "Yes.\n"));
    }
    assert_eq!(list_chat_ids(&scratch, "").len(), 8);
}

#[test]
fn an_open_chat_is_locked_and_can_be_forked() {
    let model = create_model();
    let (scratch, mut chat) = open_chat(&model, PermissionMode::Default);
    chat.run_turn("The original");
    let id = chat.status.chat_id.clone();
    let failed_output = scratch.run_otto(&["--session", &id, "Me too"]);
    assert!(failed_output.exit_code == Some(2) && failed_output.stderr.contains("--fork"), "{failed_output:?}");

    scratch.run_otto(&["--fork", &id, "In the copy"]).expect_success();
    chat.run_turn("Back home");
    assert!(
        model.wait_for_turn(1).contains_text("The original") && !model.wait_for_turn(2).contains_text("In the copy")
    );
    assert_eq!(list_chat_ids(&scratch, "").len(), 2);
}

#[test]
fn rewind_removes_later_entries_permanently() {
    let model = create_model();
    let (scratch, mut chat) = open_chat(&model, PermissionMode::Default);
    chat.run_turn("Kept");
    let to = chat.transcript.len();
    chat.run_turn("Regretted");
    chat.send_command(EngineCommand::Rewind { entry_index: to });
    chat.run_turn("Instead");
    assert!(model.wait_for_turn(2).contains_text("Kept") && !model.wait_for_turn(2).contains_text("Regretted"));
    let transcript = chat.transcript.clone();
    drop(chat);
    assert_eq!(TestChat::open(&scratch, ChatFlags::default(), OpenMode::Latest).transcript, transcript);
}

#[test]
fn corrupt_store_is_backed_up_and_a_newer_one_is_unchanged() {
    let model = create_model();
    let scratch = model.create_scratch(TestWireFormat::Chat);
    let garbage = "not a database ".repeat(500);
    let path = scratch.write(scratch.state_directory.join("chats.db"), &garbage);
    let output = scratch.run_otto(&["Hello"]);
    let backup_path = output.stderr.split_once("It is now ").unwrap().1.split_once(',').unwrap().0;
    assert_eq!((output.exit_code, scratch.read(backup_path)), (Some(0), garbage));

    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
    let original_bytes = fs::read(&path).unwrap();
    let failed_output = scratch.run_otto(&["Hello"]);
    assert!(failed_output.exit_code == Some(2) && failed_output.stderr.contains("Upgrade Otto"), "{failed_output:?}");
    assert_eq!(fs::read(&path).unwrap(), original_bytes);
}

#[test]
fn corruption_found_at_runtime_loses_only_the_affected_chat() {
    let model = create_model();
    let scratch = model.create_scratch(TestWireFormat::Chat);
    scratch.run_otto(&["Sound"]).expect_success();
    scratch.run_otto(&[&"Doomed ".repeat(5000)]).expect_success();
    let path = scratch.state_directory.join("chats.db");
    rusqlite::Connection::open(&path).unwrap().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    let mut bytes = fs::read(&path).unwrap();
    let is_target_page = |page: &&mut [u8]| page[4..].windows(7).filter(|window| window == b"Doomed ").count() > 580;
    bytes.chunks_mut(4096).find(is_target_page).unwrap().fill(0xff);
    fs::write(&path, bytes).unwrap();

    let failed_output = scratch.run_otto(&["--continue", "More"]);
    assert!(
        failed_output.exit_code == Some(2) && failed_output.stderr.contains("malformed. Start Otto again"),
        "{failed_output:?}"
    );
    let recovered_output = scratch.run_otto(&["--continue", "More"]);
    assert!(
        recovered_output.exit_code == Some(0) && recovered_output.stderr.contains("chats-damaged-"),
        "{recovered_output:?}"
    );
    assert_eq!(
        (list_chat_ids(&scratch, "").len(), list_chat_ids(&scratch, "Sound")),
        (1, list_chat_ids(&scratch, "More"))
    );
}

#[test]
fn a_chat_follows_its_project_to_another_directory() {
    let model = create_model();
    let mut scratch = model.create_scratch(TestWireFormat::Chat);
    scratch.run_otto(&["Hello"]).expect_success();
    let (chats, new_path) = (list_chat_ids(&scratch, ""), scratch.root.join("moved"));
    fs::rename(std::mem::replace(&mut scratch.project, new_path.clone()), new_path).unwrap();
    scratch.run_otto(&["--session", &chats[0], "More"]).expect_success();
    assert_eq!(list_chat_ids(&scratch, ""), chats);
}

#[test]
fn unwritable_home_reports_a_working_alternative() {
    let model = create_model();
    let scratch = model.create_scratch(TestWireFormat::Chat);
    // Unlike a mode change, a file at the directory's path also fails writes by root.
    fs::write(&scratch.state_directory, "").unwrap();
    let failed_output = scratch.run_otto(&["Hello"]);
    assert!(
        failed_output.exit_code == Some(2)
            && failed_output.stderr.contains("OTTO_HOME")
            && failed_output.stderr.contains("--no-session")
    );
    assert_eq!(scratch.run_otto(&["--no-session", "Hello"]).expect_success(), "Yes.\n");
}

#[test]
fn failed_write_is_reported_once_and_retried() {
    let model = create_model();
    let (scratch, mut chat) = open_chat(&model, PermissionMode::Default);
    chat.run_turn("Saved");
    let database = rusqlite::Connection::open(scratch.state_directory.join("chats.db")).unwrap();
    let format_failing_trigger = |event| {
        format!("CREATE TRIGGER no_{event} BEFORE {event} ON chats BEGIN SELECT RAISE(FAIL, 'disk full'); END;")
    };
    database.execute_batch(&(format_failing_trigger("insert") + &format_failing_trigger("update"))).unwrap();
    chat.run_turn("Held in memory");
    assert_eq!(chat.format_notices().matches("not being saved").count(), 1);

    database.execute_batch("DROP TRIGGER no_insert; DROP TRIGGER no_update").unwrap();
    let transcript = chat.transcript.clone();
    drop(chat);
    assert_eq!(TestChat::open(&scratch, ChatFlags::default(), OpenMode::Latest).transcript, transcript);
}

/// Never regenerate this fixture: it represents the stores that users already have.
#[test]
fn format_1_store_opens_with_every_entry() {
    let model = create_model();
    let scratch = model.create_scratch(TestWireFormat::Chat);
    scratch.write(scratch.state_directory.join("chats.db"), include_bytes!("../../fixtures/chats-1.db"));
    let mut chat = TestChat::open(&scratch, ChatFlags::default(), OpenMode::Resume("0123456789abcdef".into()));
    let expected: Vec<TranscriptEntry> = serde_json::from_str(include_str!("../../fixtures/chats-1.json")).unwrap();
    assert_eq!(chat.transcript.iter().map(|entry| (**entry).clone()).collect::<Vec<_>>(), expected);
    assert_eq!(
        (chat.status.title.as_deref(), chat.status.mode),
        (Some("Every kind of entry"), PermissionMode::AcceptEdits)
    );
    assert_eq!(chat.list_results()[0].outcome, ToolOutcome::Done);
    assert_eq!(
        otto::engine::extract_worker_result(&chat.handle.services.store.load_entries("0123456789abcdef", 1).unwrap()),
        "Two Dags."
    );
    chat.run_turn("Still there?");
    model.assert_well_formed();
}

#[test]
fn a_chat_counts_as_stored_before_its_first_reply_ends() {
    let model = FakeModel::new([ModelStep::text("Begun").with_stall()]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    let mut chat = TestChat::new(&scratch, PermissionMode::Default);
    chat.send("Go");
    model.wait_for_turn(0);
    chat.drain_events();
    assert!(chat.status.is_stored);
}

#[test]
fn a_settings_file_may_write_the_reasoning_level_as_the_chat_shows_it() {
    let model = create_model();
    let scratch = model.create_scratch(TestWireFormat::Chat);
    scratch.write(".astro/otto/settings.json", r#"{"defaultThinkingLevel": "High"}"#);
    assert_eq!(TestChat::new(&scratch, PermissionMode::Default).status.reasoning, ReasoningEffort::High);
    assert_eq!(serde_json::from_value::<PermissionMode>(json!(" PLAN ")).unwrap(), PermissionMode::Plan);
    let error = serde_json::from_value::<PermissionMode>(json!("planning")).unwrap_err().to_string();
    assert!(error.contains("is not one of: plan, confirmEdits"), "{error}");
}

#[test]
fn a_remembered_choice_that_cannot_be_read_is_forgotten() {
    let model = create_model();
    let scratch = model.create_scratch(TestWireFormat::Chat);
    let store = otto::store::ChatStore::open(&scratch.load_settings(ChatFlags::default())).unwrap();
    store.save_value(otto::engine::remembered::REASONING, &"no such level").unwrap();
    assert_eq!(TestChat::new(&scratch, PermissionMode::Default).status.reasoning, ReasoningEffort::Default);
}
