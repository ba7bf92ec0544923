//! Command-line flags in headless runs, and chat export.

use serde_json::json;

use super::{filter_by_type, parse_json_lines};
use crate::support::model::{FakeModel, ModelStep, TestWireFormat};

const OUTPUT_SCHEMA: &str =
    r#"{"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}"#;

fn final_answer_call(answer: serde_json::Value) -> ModelStep {
    ModelStep::call("submit_final_answer", answer)
}

fn create_model() -> FakeModel {
    FakeModel::from_handler(|_| ModelStep::text("Yes."))
}

#[test]
fn a_structured_answer_is_validated_and_asked_for_again() {
    let model = FakeModel::new([
        ModelStep::text("Seven."),
        final_answer_call(json!({"count": "7"})),
        final_answer_call(json!({"count": 7})),
    ]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    scratch.write("schema.json", format!("\u{feff}{OUTPUT_SCHEMA}"));
    let stdout =
        scratch.run_otto(&["--output-schema", "@schema.json", "--allowed-tools", "read", "Count"]).expect_success();
    assert_eq!(stdout, "{\"count\":7}\n");
    assert_eq!(model.wait_for_turn(0).list_tool_names(), ["read", "submit_final_answer"]);
    assert!(model.wait_for_turn(1).get_last_user_text().contains("submit_final_answer"));
    assert!(model.wait_for_turn(2).get_last_result().contains("answer/count"));
}

#[test]
fn with_no_structured_answer_it_gives_up_and_exits_4() {
    for step in [ModelStep::text("No."), final_answer_call(json!({}))] {
        let model = FakeModel::from_handler(move |_| step.clone());
        let output = model.create_scratch(TestWireFormat::Chat).run_otto(&[
            "--mode",
            "json",
            "--output-schema",
            OUTPUT_SCHEMA,
            "Count",
        ]);
        assert_eq!((output.exit_code, model.list_turns().len()), (Some(4), 4));
        let events = parse_json_lines(&output.stdout);
        assert_eq!(
            filter_by_type(&events, "message_end").last().unwrap()["message"]["customType"],
            "otto:structured-output-missing"
        );
    }
}

#[test]
fn reviewer_persona_is_read_only_and_returns_a_verdict() {
    let review = json!({"verdict": "approve", "summary": "Fine.", "reasoning": "Read it.", "comments": []});
    let model =
        FakeModel::new([ModelStep::call("bash", json!({"command": "touch a"})), final_answer_call(review.clone())]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    assert_eq!(scratch.run_otto(&["--persona", "reviewer", "Review"]).parse_json(), review);
    assert_eq!(model.wait_for_turn(0).list_tool_names(), ["read", "bash", "grep", "find", "ls", "submit_final_answer"]);
    assert!(
        model.wait_for_turn(0).get_system_prompt().contains("reviewing a change")
            && !scratch.project.join("a").exists()
    );
}

#[test]
fn a_tool_that_is_not_allowed_is_hidden_and_cannot_be_called_even_in_a_resumed_chat() {
    let write_call = ModelStep::call("write", json!({"path": "a.txt", "content": "x"}));
    let model = FakeModel::new([ModelStep::text("Hello."), write_call, ModelStep::text("Blocked.")]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    scratch.run_otto(&["Hello"]).expect_success();
    scratch.run_otto(&["-c", "--skip-permissions", "--allowed-tools", "Read,l*", "Write"]).expect_success();
    assert_eq!(model.wait_for_turn(1).list_tool_names(), ["read", "ls", "locations"]);
    assert!(
        model.wait_for_turn(2).get_last_result().contains("no tool called") && !scratch.project.join("a.txt").exists()
    );
}

#[test]
fn precedence_is_flag_then_variable_then_project_file_then_user_file() {
    let model = create_model();
    let mut scratch = model.create_scratch(TestWireFormat::Chat);
    scratch.env.remove("OTTO_MODEL");
    let get_effective_config = |scratch: &crate::support::scratch::ScratchEnvironment, flags: &[&str]| {
        scratch.run_otto(&[flags, &["Go"]].concat()).expect_success();
        let request = model.list_turns().pop().unwrap();
        (request.body["model"].as_str().unwrap().to_owned(), request.list_tool_names().contains(&"subagent".into()))
    };
    let user_directory = scratch.home.join(".astro/otto");
    scratch.write(user_directory.join("settings.json"), "\u{feff}{\"defaultModel\": \"user\",\r\n \"unknown\": 1}\r\n");
    scratch.write(user_directory.join("extensions.json"), r#"{"subagent": false}"#);
    assert_eq!(get_effective_config(&scratch, &[]), ("user".into(), false));
    scratch.write(".astro/otto/settings.json", r#"{"defaultModel": "project"}"#);
    scratch.write(".astro/otto/extensions.json", r#"{"subagent": {"enabled": true, "tier": "fast"}}"#);
    assert_eq!(get_effective_config(&scratch, &[]), ("project".into(), true));
    let scratch = scratch.with_env("OTTO_MODEL", "variable").with_env("OTTO_DISABLED_EXTENSIONS", "memory, subagent");
    assert_eq!(get_effective_config(&scratch, &[]), ("variable".into(), false));
    assert_eq!(get_effective_config(&scratch, &["--model", "flag", "--extension", "subagent"]), ("flag".into(), true));
}

#[test]
fn disabled_extensions_offer_no_tools() {
    let model = create_model();
    model
        .create_scratch(TestWireFormat::Chat)
        .run_otto(&["--no-extension", "ask-user,subagent", "--no-extension", "memory", "Go"])
        .expect_success();
    let tools = model.wait_for_turn(0).list_tool_names();
    assert!(
        ["ask_user", "subagent", "worker", "remember"].iter().all(|tool| !tools.contains(&tool.to_string())),
        "{tools:?}"
    );
}

#[test]
fn the_system_prompt_can_be_added_to_or_replaced_whole() {
    let model = create_model();
    let scratch = model.create_scratch(TestWireFormat::Chat).with_env("OTTO_APPEND_SYSTEM_PROMPT", "Answer in French.");
    scratch.write("AGENTS.md", "A project rule.");
    scratch.write("prompt.md", "Only this.");
    scratch.run_otto(&["Go"]).expect_success();
    scratch.run_otto(&["--system-prompt", "prompt.md", "Go"]).expect_success();
    assert!(
        model.wait_for_turn(0).get_system_prompt().starts_with("You are Otto")
            && model.wait_for_turn(0).get_system_prompt().ends_with("Answer in French.")
    );
    assert_eq!(model.wait_for_turn(1).get_system_prompt(), "Only this.");
}

#[test]
fn no_session_stores_no_chat_but_keeps_versions() {
    let model = FakeModel::new([
        ModelStep::call("write", json!({"path": "a.txt", "content": "new"})),
        ModelStep::text("Done."),
    ]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    scratch.write("a.txt", "old");
    scratch.run_otto(&["--no-session", "--permission-mode", "acceptEdits", "Write"]).expect_success();
    assert!(!scratch.state_directory.join("chats.db").exists());
    scratch.run_otto(&["files", "undo", "--yes"]).expect_success();
    assert_eq!(scratch.read("a.txt"), "old");
}

#[test]
fn models_are_listed_and_filtered() {
    let model = create_model();
    assert_eq!(
        model.create_scratch(TestWireFormat::Chat).run_otto(&["--list-models", "OTHER"]).expect_success(),
        "openai-compatible/other-model\n"
    );
}

#[test]
fn export_is_one_page_with_all_text_escaped() {
    let payload = "<script>alert(1)</script><img src=x onerror=alert(2)>";
    let answer = format!(
        "**Bold** {payload}\n\n{payload}\n\n[link](javascript:alert(3)) ![picture](https://example.invalid/a.png)"
    );
    let write_call = ModelStep::call("write", json!({"path": "<b>.txt", "content": payload})).with_reasoning(payload);
    let model = FakeModel::new([write_call, ModelStep::text(answer)]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    let session = parse_json_lines(
        &scratch.run_otto(&["--mode", "json", "--permission-mode", "acceptEdits", payload]).expect_success(),
    )
    .remove(0);

    let page = scratch.read(scratch.run_otto(&["--export", session["id"].as_str().unwrap()]).expect_success().trim());
    assert!(page.contains("<strong>Bold</strong>") && page.contains("<ins>+&lt;script&gt;"));
    assert!(["<script", "<img", "<b>", "javascript:"].iter().all(|markup| !page.contains(markup)), "{page}");
}

#[test]
fn the_log_tells_what_happened_and_holds_no_key_or_content() {
    let model = FakeModel::new([ModelStep::call("ls", json!({})), ModelStep::error(400, "Bad key test-key")]);
    let scratch = model.create_scratch(TestWireFormat::Chat).with_env("OTTO_LOG_LEVEL", "trace");
    scratch.run_otto(&["A confidential prompt"]);
    let log = scratch.read(scratch.state_directory.join("logs/otto.log"));
    assert!(log.contains("call ended") && !log.contains("test-key") && !log.contains("confidential"), "{log}");
}

#[test]
fn json_output_keeps_every_character_and_none_reaches_the_terminal_raw() {
    let answer = json!({"count": 1, "note": "a\u{2028}b\u{9b}31m\u{202e}\x7f\x1b é😀"});
    for mode in ["text", "json"] {
        let model = FakeModel::new([final_answer_call(answer.clone())]);
        let stdout = model
            .create_scratch(TestWireFormat::Chat)
            .run_otto(&["--mode", mode, "--output-schema", OUTPUT_SCHEMA, "Count"])
            .expect_success();
        assert!(!stdout.contains(['\u{2028}', '\u{9b}', '\u{202e}', '\x7f', '\x1b']));
        assert!(parse_json_lines(&stdout).iter().any(|line| *line == answer || line["args"] == answer), "{stdout}");
    }
}

#[test]
fn an_export_replaces_an_earlier_one_and_no_other_file() {
    let model = FakeModel::new([ModelStep::text("\x1b[31mred\u{202e}")]);
    let scratch = model.create_scratch(TestWireFormat::Chat);
    let session =
        parse_json_lines(&scratch.run_otto(&["--mode", "json", "/skill:dbt-cosmos"]).expect_success()).remove(0);
    let export = |path| scratch.run_otto(&["--export", session["id"].as_str().unwrap(), path]);
    scratch.write("etl.py", "mine");
    assert_eq!((export("etl.py").exit_code, scratch.read("etl.py").as_str()), (Some(1), "mine"));
    export("chat.html").expect_success();
    export("chat.html").expect_success();
    let page = scratch.read("chat.html");
    assert!(page.contains("<p>red</p>") && page.contains("<summary>skill:dbt-cosmos</summary>"), "{page}");
}

#[test]
fn a_misspelt_tool_or_skill_is_named() {
    let model = create_model();
    let flags = ["--allowed-tools", "Read,gerp,l*,mcp__docs__*", "--allowed-skills", "dbt-cosmos,bakfill", "Go"];
    let stderr = model.create_scratch(TestWireFormat::Chat).run_otto(&flags).stderr;
    assert!(stderr.lines().count() == 2 && stderr.contains("\"gerp\"") && stderr.contains("\"bakfill\""), "{stderr}");
}
