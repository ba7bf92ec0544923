//! `otto doctor`.

use super::{create_scratch_with_path, write_script};
use crate::support::model::FakeModel;
use crate::support::scratch::ScratchEnvironment;

/// Returns the status and detail of the check called `name`, as one line.
fn get_check_result(scratch: &ScratchEnvironment, name: &str) -> String {
    let report = scratch.run_otto(&["doctor", "--json"]).parse_json();
    let check = report.as_array().unwrap().iter().find(|entry| entry["name"] == name).unwrap();
    format!("{}: {}", check["status"].as_str().unwrap(), check["detail"].as_str().unwrap())
}

#[test]
fn unconfigured_machine_gets_a_line_for_each_check_and_a_fix_for_each_problem() {
    let report = create_scratch_with_path(&["empty"]).run_otto(&["doctor"]).expect_success();
    let line = |name: &str| report.lines().find(|line| line.split_whitespace().nth(1) == Some(name)).unwrap();
    for (name, status, expected) in [
        ("model", "PROBLEM", "ANTHROPIC_API_KEY"),
        ("airflow", "note", "AIRFLOW_API_URL"),
        ("interpreter", "note", "virtualenv"),
        ("ocr", "note", "tesseract"),
        ("terminal", "ok", "Ctrl+J"),
        ("chats", "ok", "/state"),
        ("versions", "ok", "/state"),
        ("log", "ok", "otto.log"),
    ] {
        assert!(line(name).starts_with(status) && line(name).contains(expected), "{report}");
    }
    assert!(cfg!(target_os = "macos") || line("sandbox").contains("bubblewrap"), "{report}");
}

#[test]
fn the_model_is_checked_without_a_request_for_a_reply() {
    let server = FakeModel::new([]).with_api_key("test-key");
    let create_scratch = || create_scratch_with_path(&["empty"]).with_model(&server.url());
    let ok_result = get_check_result(&create_scratch(), "model");
    assert!(
        ok_result.starts_with("ok: openai-compatible/test-model at http://127.0.0.1:")
            && !ok_result.contains("test-key")
    );
    let rejected_result = get_check_result(&create_scratch().with_env("OTTO_API_KEY", "wrong"), "model");
    assert!(
        rejected_result.starts_with("problem") && rejected_result.contains("Check OTTO_API_KEY"),
        "{rejected_result}"
    );
    assert!(get_check_result(&create_scratch().with_env("OTTO_MODEL", "typo"), "model").contains("does not list typo"));
    assert!(server.list_requests().is_empty());
}

#[test]
fn a_local_model_needs_its_file_and_a_server_from_outside_the_project() {
    let scratch = create_scratch_with_path(&["project/bin", "bin"]).with_env("OTTO_MODEL", "m.gguf");
    assert!(get_check_result(&scratch, "model").contains("there is no file m.gguf"));
    scratch.write("m.gguf", "<html>");
    assert!(get_check_result(&scratch, "model").contains("not a GGUF file"));
    scratch.write("m.gguf", "GGUF");
    write_script(&scratch, "project/bin/llama-server", "exit 1");
    assert!(get_check_result(&scratch, "model").contains("llama-server is not installed"));
    write_script(&scratch, "bin/llama-server", "exit 1");
    assert!(get_check_result(&scratch, "model").starts_with("ok: local/m.gguf"));
}

#[test]
fn unwritable_storage_and_a_non_airflow_url_are_problems() {
    let non_airflow_server = FakeModel::new([]);
    let scratch = create_scratch_with_path(&["empty"]).with_env("AIRFLOW_API_URL", non_airflow_server.url());
    scratch.write(&scratch.state_directory, "a file where the directory should be");
    for name in ["chats", "versions", "airflow"] {
        assert!(get_check_result(&scratch, name).starts_with("problem"), "{}", get_check_result(&scratch, name));
    }
    assert!(get_check_result(&scratch, "chats").contains("OTTO_HOME"));
}

#[test]
fn files_that_would_stop_a_chat_or_be_skipped_are_problems() {
    assert_eq!(
        get_check_result(&create_scratch_with_path(&["empty"]), "settings"),
        "ok: 0 permission rules, 0 MCP servers"
    );
    for (file, content) in [
        (".astro/otto/permissions.json", "{"),
        (".astro/otto/mcp.json", "{"),
        (".astro/otto/mcp.json", r#"{"mcpServers": {"docs": {}}}"#),
        (".agents/skills/a/SKILL.md", "No front matter"),
    ] {
        let scratch = create_scratch_with_path(&["empty"]);
        scratch.write(scratch.home.join(file), content);
        let result = get_check_result(&scratch, "settings");
        assert!(result.starts_with("problem") && result.contains(file), "{result}");
    }
}
