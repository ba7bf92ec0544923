//! Redaction of credentials in project trust prompts.

use std::os::unix::ffi::OsStrExt;

use otto::settings::ChatFlags;
use serde_json::{Value, json};

use super::PASSWORD;
use crate::support::scratch::ScratchEnvironment;

fn create_project() -> (ScratchEnvironment, Value) {
    let (scratch, server) =
        (ScratchEnvironment::new(), json!({"command": "serve", "env": {"DB_PASS": PASSWORD, "AUTHOR": "me"}}));
    scratch.write(".astro/otto/mcp.json", json!({"mcpServers": {"db": server}}).to_string());
    (scratch, server)
}

#[test]
fn offer_omits_the_value_of_a_credential() {
    let offer = create_project().0.load_settings(ChatFlags::default()).trust.describe_unaccepted_items();
    assert_eq!(offer, ["Use the MCP server \"db\", which runs `serve` and sets DB_PASS, AUTHOR=me"]);
}

#[test]
fn acceptance_stored_by_version_0_1_remains_valid() {
    let (scratch, server) = create_project();
    let line = format!("Use the MCP server \"db\", which runs `serve` and sets DB_PASS={PASSWORD}, AUTHOR");
    let fingerprint = blake3::hash(format!("{line}\0{server}").as_bytes());
    let record_name = blake3::hash(scratch.project.as_os_str().as_bytes()).to_hex();
    scratch.write(scratch.state_directory.join("trust").join(&record_name[..32]), format!("{fingerprint}\n"));
    assert!(scratch.load_settings(ChatFlags::default()).trust.is_granted());
}
