//! `fixtures/state-1` is the data directory of release 0.1.0 after `kill -9`. Never generate it again.
//!
//! Its chat edited `dags/etl.py` and a file in an added directory, and deleted a file of three chunks. A second turn
//! edited `notes.md` and was undone. The third was killed in a command that had changed `dags/etl.py`, with a message
//! queued. The project's one allow rule was trusted.

use otto::engine::OpenMode;
use otto::protocol::{EngineEvent, PermissionMode, ReasoningEffort};
use otto::settings::file::hash_path;
use otto::store::ChatStore;

use super::*;
use crate::support::engine::TestChat;
use crate::support::model::{FakeModel, ModelStep, TestWireFormat};

const FIXTURE_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/state-1");
const ORIGINAL_PROJECT: &str = "/tmp/otto-format-1/project";
const ORIGINAL_ADDED_DIRECTORY: &str = "/tmp/otto-format-1/library";

/// Copies the fixture's state, with times that have not expired.
fn install_state(scratch: &ScratchEnvironment) {
    copy_directory(Path::new(FIXTURE_PATH), &scratch.state_directory);
    let sql = "UPDATE acts SET time = unixepoch() - 86400; UPDATE roots SET time = unixepoch() - 86400";
    open_index(scratch).execute_batch(sql).unwrap();
}

/// Recreates the files as the kill left them, and moves the fixture's history to them.
fn adopt_fixture(scratch: ScratchEnvironment) -> ScratchEnvironment {
    scratch.write("dags/etl.py", "retries = 3\n");
    scratch.write("notes.md", "first\n");
    install_state(&scratch);
    scratch.run_otto(&["files", "adopt", ORIGINAL_PROJECT, "--yes"]).expect_success();
    scratch
}

fn make_seed_rows() -> String {
    (0..400_000).map(|index| format!("{},row\n", index / 4096)).collect()
}

#[test]
fn migration_keeps_every_row() {
    let scratch = ScratchEnvironment::new();
    install_state(&scratch);
    open_index(&scratch).execute_batch("DELETE FROM checkpoints").unwrap();
    let query = |sql: &str| open_index(&scratch).query_row(sql, [], |row| row.get::<_, i64>(0)).unwrap();
    let count_rows =
        || ["acts", "changes", "blobs", "packs"].map(|table| query(&format!("SELECT count(*) FROM {table}")));
    let expected_counts = count_rows();
    assert_eq!(query("PRAGMA user_version"), 1);
    open_vault(&scratch).check_health().unwrap();
    assert_eq!((query("PRAGMA user_version"), count_rows()), (2, expected_counts));
}

#[test]
fn trashed_file_of_several_chunks_is_restored() {
    let scratch = adopt_fixture(ScratchEnvironment::new());
    assert!(list_paths(&scratch, "trash").contains(&"seeds/".to_owned()));
    scratch.run_otto(&["files", "restore", "seeds"]).expect_success();
    assert!(scratch.read("seeds/rows.csv") == make_seed_rows());
}

#[test]
fn abandoned_checkpoint_yields_its_version() {
    let scratch = adopt_fixture(ScratchEnvironment::new());
    scratch.run_otto(&["files", "restore", "dags/etl.py"]).expect_success();
    assert_eq!(scratch.read("dags/etl.py"), "retries = 2\n");
}

#[test]
fn undone_turn_is_redone() {
    let scratch = adopt_fixture(ScratchEnvironment::new());
    open_index(&scratch).execute_batch("DELETE FROM checkpoints").unwrap();
    scratch.run_otto(&["files", "redo", "--yes"]).expect_success();
    assert_eq!(scratch.read("notes.md"), "second\n");
}

#[test]
fn repair_migrates_corrupt_index_and_finds_blob_of_several_chunks() {
    let scratch = ScratchEnvironment::new();
    install_state(&scratch);
    repair::destroy_root_page(&scratch, "blobs");
    scratch.run_otto(&["files", "repair"]).expect_success();
    scratch.run_otto(&["files", "adopt", ORIGINAL_PROJECT, "--yes"]).expect_success();
    scratch.run_otto(&["files", "restore", "seeds"]).expect_success();
    assert!(scratch.read("seeds/rows.csv") == make_seed_rows());
}

#[test]
fn chat_resumes_with_its_state_and_queue() {
    let model = FakeModel::new([ModelStep::text("Yes.")]);
    let scratch = adopt_fixture(model.create_scratch(TestWireFormat::Chat));
    let store = ChatStore::open(&scratch.load_settings(ChatFlags::default())).unwrap();
    let state = store.load_state(&store.find_latest_chat().unwrap().unwrap().id).unwrap();
    assert_eq!(state.added_directories, [Path::new(ORIGINAL_ADDED_DIRECTORY)]);
    let mut chat = TestChat::open(&scratch, ChatFlags::default(), OpenMode::Latest);
    assert_eq!((chat.status.mode, chat.status.reasoning), (PermissionMode::BypassPermissions, ReasoningEffort::High));
    let is_queue = |event: &EngineEvent| matches!(event, EngineEvent::TurnFinished { unread_messages: unread, .. } if *unread == ["Then run the tests".into()]);
    assert!(chat.events.iter().any(is_queue));
    chat.run_turn("Still there?");
    assert!(model.wait_for_turn(0).contains_text("Update the notes"));
    model.assert_well_formed();
}

#[test]
fn message_history_and_choices_are_read() {
    let scratch = adopt_fixture(ScratchEnvironment::new());
    let store = ChatStore::open(&scratch.load_settings(ChatFlags::default())).unwrap();
    assert_eq!(
        store.load_history().unwrap(),
        ["Raise the retries", "Update the notes", "Run the job", "Then run the tests"]
    );
    assert_eq!(store.load_value("reasoning").unwrap(), Some(ReasoningEffort::High));
}

#[test]
fn trust_record_still_accepts_its_rule() {
    let scratch = ScratchEnvironment::new();
    scratch.write(".astro/otto/permissions.json", r#"{"rules": {"allow": ["Bash(make test)"]}}"#);
    install_state(&scratch);
    let get_record_path = |project: &Path| scratch.state_directory.join("trust").join(hash_path(project));
    fs::rename(get_record_path(Path::new(ORIGINAL_PROJECT)), get_record_path(&scratch.project)).unwrap();
    assert!(scratch.load_settings(ChatFlags::default()).trust.is_granted());
}
