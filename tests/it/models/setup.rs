//! The set-up screen, in a terminal.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{create_scratch_with_path, write_script};
use crate::support::model::{FakeModel, ModelStep};
use crate::support::scratch::{OTTO, ScratchEnvironment};
use crate::support::terminal::{TerminalKey, TestTerminal};

fn start_setup(scratch: &ScratchEnvironment) -> TestTerminal {
    let terminal = TestTerminal::spawn(scratch, OTTO, &[]);
    terminal.wait_for_text("Which model should Otto use?");
    terminal
}

/// The model must answer in the open chat, and then in a run that has only what was saved.
fn assert_ready(mut terminal: TestTerminal, scratch: &ScratchEnvironment, model: &str) {
    terminal.wait_for_text(&format!("Ready, with {model}"));
    terminal.submit_text("Hi");
    terminal.wait_for_text("It works");
    terminal.quit();
    assert_eq!(scratch.run_otto(&["Hi"]).expect_success(), "It works\n");
}

fn create_server() -> FakeModel {
    FakeModel::from_handler(|_| ModelStep::text("It works"))
}

#[test]
fn a_pasted_key_is_tried_at_once_and_saved_for_its_owner_alone() {
    let models = json!({"data": [{"id": "claude-haiku-5-5"}, {"id": "claude-opus-5-6"}]});
    let server = create_server().with_api_key("sk-ant-right").with_get_response("/v1/models", models);
    let scratch = ScratchEnvironment::new().with_env("ANTHROPIC_BASE_URL", server.url());
    let keys_path = scratch.state_directory.join("keys/providers.json");
    let mut terminal = start_setup(&scratch);
    terminal.paste_text("sk-ant-wrong");
    terminal.press_key(TerminalKey::Enter);
    terminal.wait_for_text("401: invalid key");
    assert!(!keys_path.exists());
    terminal.type_text("\x15");
    terminal.paste_text(" sk-ant-right\n");
    terminal.press_key(TerminalKey::Enter);
    terminal.wait_for_text("Ready, with");
    assert!(!terminal.get_raw_output().contains("sk-ant"));
    assert_ready(terminal, &scratch, "anthropic/claude-opus-5-6");
    assert_eq!(server.wait_for_turn(1).headers["x-api-key"], "sk-ant-right");
    assert_eq!(keys_path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn key_of_unknown_format_is_not_sent_until_its_provider_is_chosen() {
    let server = create_server();
    let scratch = ScratchEnvironment::new().with_env("OPENAI_BASE_URL", server.url());
    let mut terminal = start_setup(&scratch);
    terminal.paste_text("sk-anything");
    terminal.press_key(TerminalKey::Enter);
    terminal.wait_for_text("Who issued this key?");
    assert_eq!(server.connection_count(), 0);
    terminal.click_text("OpenAI");
    terminal.click_text("other-model");
    assert_ready(terminal, &scratch, "openai/other-model");
}

#[test]
fn a_url_with_no_list_of_models_takes_a_key_and_a_name() {
    let server = create_server().with_api_key("secret-key");
    let scratch = ScratchEnvironment::new();
    let mut terminal = start_setup(&scratch);
    terminal.click_text("Connect to a URL");
    terminal.wait_for_text("Where is the server?");
    terminal.submit_text(&server.url().replace("/v1", "/gateway"));
    terminal.wait_for_text("Does the server need a key?");
    terminal.press_key(TerminalKey::Enter);
    terminal.wait_for_text("401: invalid key");
    terminal.submit_text("secret-key");
    terminal.wait_for_text("lists none");
    terminal.submit_text("my-model");
    assert_ready(terminal, &scratch, "openai-compatible/my-model");
    assert_eq!(server.wait_for_turn(0).path, "/gateway/chat/completions");
}

#[test]
fn running_servers_are_found_and_named() {
    let create_server_owned_by =
        |owner| create_server().with_get_response("/v1/models", json!({"data": [{"id": "m", "owned_by": owner}]}));
    let [ollama, llama, lm_studio] = ["library", "llamacpp", "organization_owner"].map(create_server_owned_by);
    let other_server = create_server().with_get_response("/v1/models", json!({"not": "models"}));
    let urls = [&ollama, &llama, &lm_studio, &other_server].map(FakeModel::url).join(",");
    let scratch = ScratchEnvironment::new().with_env("OTTO_LOCAL_SERVERS", urls).with_env("OLLAMA_HOST", ollama.url());
    let mut terminal = start_setup(&scratch);
    let screen = terminal.wait_for_text("Use the running LM Studio");
    assert!(screen.contains("running llama.cpp") && screen.matches("Use the running").count() == 3, "{screen}");
    terminal.click_text("Use the running Ollama");
    assert_ready(terminal, &scratch, "ollama/m");
}

#[test]
fn a_missing_server_is_installed_when_asked_and_then_started() {
    let scratch = create_scratch_with_path(&["bin"]);
    let server = write_script(&scratch, "package/llama-server", r#"echo "no room for $1 $2" >&2; exit 3"#);
    let installed_path = scratch.root.join("bin/llama-server");
    let install_script =
        format!(r#"[ "$*" = "install llama.cpp" ] && /bin/ln -s {} {}"#, server.display(), installed_path.display());
    write_script(&scratch, "bin/brew", &install_script);
    let mut terminal = start_setup(&scratch);
    terminal.click_text("Run a model on this machine");
    terminal.click_text("Qwen3.5 4B");
    terminal.wait_for_text("$ brew install llama.cpp");
    assert!(!installed_path.exists());
    terminal.press_key(TerminalKey::Enter);
    terminal.wait_for_text("no room for -hf unsloth/Qwen3.5-4B-GGUF");
    assert!(!scratch.state_directory.join("keys/providers.json").exists());
}

#[test]
fn the_screen_can_be_skipped_and_commands_still_run() {
    let scratch = ScratchEnvironment::new();
    let mut terminal = start_setup(&scratch);
    terminal.press_key(TerminalKey::Esc);
    terminal.wait_for_text("No model is set up");
    terminal.submit_text("!echo $((6 * 7)) rows");
    terminal.wait_for_text("42 rows");
    terminal.submit_text("/setup");
    terminal.wait_for_text("Which model should Otto use?");
}
