//! The size of the diffs in the chat store.

use otto::engine::OpenMode;
use otto::protocol::{PermissionMode, PromptResponse, ToolResultDisplay};
use serde_json::json;

use super::*;
use crate::support::engine::TestChat;
use crate::support::model::{FakeModel, ModelStep, TestWireFormat};

#[test]
fn card_shows_every_added_line_and_store_keeps_bounded_diff() {
    let make_rows =
        |label: &str, row_count| (0..row_count).map(|index| format!("{index},{label}\n")).collect::<String>();
    let content = make_rows("a new row of the file", 20_000);
    let model = FakeModel::new([
        ModelStep::call("read", json!({"path": "seed.csv", "limit": 1})),
        ModelStep::call("write", json!({"path": "seed.csv", "content": content})),
        ModelStep::text("Done."),
    ]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    scratch.write("seed.csv", make_rows(&"old".repeat(100), 10_000));
    let mut chat = TestChat::new(&scratch, PermissionMode::Default);
    chat.send("Replace it");
    let Some(ToolResultDisplay::Diff(preview)) = chat.answer_approval(PromptResponse::Allow(0)).preview else {
        panic!("the card has no diff")
    };
    assert_eq!(preview.hunks.lines().filter(|line| line.starts_with('+')).count(), 20_000);
    assert!(preview.get_truncation_notice().unwrap().ends_with("removed lines not shown"));
    chat.wait_for_turn_end();
    drop(chat);

    let resumed_chat = TestChat::open(&scratch, ChatFlags::default(), OpenMode::Latest);
    let Some(ToolResultDisplay::Diff(stored_diff)) = resumed_chat.get_last_result().display else {
        panic!("the result has no diff")
    };
    assert_eq!((stored_diff.removed, stored_diff.added), (10_000, 20_000));
    assert!(stored_diff.hunks.len() <= 128 << 10);
    assert!(stored_diff.get_truncation_notice().unwrap().ends_with("added lines not shown"));
}
