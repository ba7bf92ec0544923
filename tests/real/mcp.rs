//! A server from the protocol's own Python SDK, over both transports.

use std::time::Duration;

use otto::mcp::{McpServerState, McpServerStatus};
use otto::protocol::ToolOutcome;
use otto::settings::ChatFlags;
use serde_json::{Value, json};

use crate::support::caller::{ToolCaller, assert_contains_in_order};
use crate::support::scratch::ScratchEnvironment;

fn require_variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set. Run .ci/real-parts"))
}

fn wait_for_status(caller: &ToolCaller, predicate: impl FnMut(&McpServerStatus) -> bool) -> McpServerState {
    let mut receiver = caller.chat.handle.services.workspace.mcp.as_slice()[0].subscribe_status();
    let wait_future = async { tokio::time::timeout(Duration::from_secs(120), receiver.wait_for(predicate)).await };
    caller.chat.runtime.block_on(wait_future).unwrap().unwrap().state.clone()
}

fn assert_tools_work(server: Value) -> ToolCaller {
    let scratch = ScratchEnvironment::new();
    let file = scratch.write("servers.json", json!({"mcpServers": {"warehouse": server}}).to_string());
    let mut caller = ToolCaller::open(scratch, ChatFlags { mcp_config: Some(file), ..ChatFlags::default() });
    assert_eq!(wait_for_status(&caller, |status| status.state != McpServerState::Starting), McpServerState::Ready);

    assert_eq!(caller.call_ok("mcp__warehouse__add", json!({"a": 2, "b": 40})), "42");
    assert!(caller.model.wait_for_turn(0).list_tool_names().contains(&"mcp__warehouse__add".to_owned()));
    assert_contains_in_order(&caller.call_failing("mcp__warehouse__add", json!({"a": "two"})), &["integer"]);
    assert_contains_in_order(&caller.call_failing("mcp__warehouse__refuse", json!({})), &["the warehouse is closed"]);
    caller.start_call("mcp__warehouse__chart", json!({}));
    assert_eq!(caller.finish_call(ToolOutcome::Done).images.len(), usize::from(caller.chat.status.accepts_images));
    caller
}

#[test]
fn works_over_stdio_and_follows_a_change_of_tools() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/mcp_server.py");
    let mut caller = assert_tools_work(json!({"command": require_variable("OTTO_TEST_MCP_PYTHON"), "args": [script]}));
    caller.call_ok("mcp__warehouse__grow", json!({}));
    wait_for_status(&caller, |status| status.tools.len() == 5);
    assert_eq!(caller.call_ok("mcp__warehouse__sprout", json!({})), "grown");
}

#[test]
fn works_over_http() {
    assert_tools_work(json!({"url": require_variable("OTTO_TEST_MCP_URL")}));
}
