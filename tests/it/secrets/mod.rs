//! Redaction of what the model, the store and exports receive, and the protection of files against stale writes.

mod conflicts;
mod disclosure;
mod placeholders;
mod results;
mod trust;

use otto::engine::OpenMode;
use otto::protocol::PermissionMode;
use otto::settings::ChatFlags;

use crate::support::caller::ToolCaller;
use crate::support::engine::TestChat;

const PASSWORD: &str = "Zq81ab77Xk93";
const SOURCE: &str = "RETRIES = 1\nconnect(user='etl', password='Zq81ab77Xk93')\n";

/// A chat in bypass mode whose project has `SOURCE` in `load.py`.
fn create_caller() -> ToolCaller {
    let caller = ToolCaller::new(PermissionMode::BypassPermissions);
    caller.scratch.write("load.py", SOURCE);
    caller
}

/// Closes the chat and opens it again.
fn resume_chat(ToolCaller { chat, model, scratch }: ToolCaller) -> ToolCaller {
    drop(chat);
    let flags = ChatFlags { no_sandbox: true, skip_permissions: true, ..ChatFlags::default() };
    ToolCaller { chat: TestChat::open(&scratch, flags, OpenMode::Latest), model, scratch }
}

#[track_caller]
fn get_placeholder(text: &str) -> String {
    otto::secrets::find_placeholder(text).unwrap_or_else(|| panic!("no placeholder in {text:?}")).to_owned()
}

#[track_caller]
fn assert_never_sent(caller: &ToolCaller, credential: &str) {
    assert!(!caller.model.list_turns().is_empty());
    assert!(
        caller.model.list_requests().iter().all(|request| !request.contains_text(credential)),
        "{:#?}",
        caller.chat.list_results()
    );
}
