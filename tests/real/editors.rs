//! The bindings in `docs/editors.md`, in a real Neovim.

use std::path::Path;

use crate::support::model::{FakeModel, TestWireFormat};
use crate::support::scratch::{OTTO, ScratchEnvironment};
use crate::support::terminal::TestTerminal;

fn extract_documented_lua() -> &'static str {
    let page = include_str!("../../docs/editors.md");
    page.split("```lua\n").nth(1).unwrap().split("```").next().unwrap()
}

fn with_otto_on_path(scratch: ScratchEnvironment) -> ScratchEnvironment {
    let path = format!("{}:{}", Path::new(OTTO).parent().unwrap().display(), scratch.env["PATH"]);
    scratch.with_env("PATH", path)
}

#[test]
fn neovim_shares_its_file_and_sends_a_line_and_a_selection() {
    let nvim = std::env::var("OTTO_TEST_NVIM").expect("run this through .ci/real-parts");
    let model = FakeModel::new([]);
    let scratch = with_otto_on_path(model.create_scratch(TestWireFormat::Chat));
    scratch.write("dags/my etl.py", (1..=40).map(|n| format!("code_{n}\n")).collect::<String>());
    let init_path = scratch.write(scratch.home.join("init.lua"), extract_documented_lua());
    let chat = TestTerminal::open_chat(&scratch, &[]);
    let mut editor = TestTerminal::spawn(&scratch, &nvim, &["-u", init_path.to_str().unwrap(), "dags/my etl.py"]);
    editor.wait_for_text("code_1");
    chat.wait_for_text("my etl.py · open in your editor");
    editor.type_text("7G\\o");
    chat.wait_for_text("my etl.py:7 · 1 line");
    editor.type_text("28GV15G\\o");
    chat.wait_for_text("my etl.py:15-28 · 14 lines");
    assert!(model.list_turns().is_empty());
}
