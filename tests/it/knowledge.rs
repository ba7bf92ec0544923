//! Instruction files, memory and skills.

use std::os::unix::fs::symlink;

use otto::knowledge::{KnowledgeBase, MemoryScope};
use otto::protocol::{PermissionMode, PromptResponse, ToolOutcome, ToolResultDisplay, TurnOutcome};
use otto::settings::ChatFlags;
use serde_json::json;

use crate::support::caller::{ToolCaller, assert_contains_in_order};
use crate::support::model::{FakeModel, ModelStep, RecordedRequest};
use crate::support::scratch::{CapturedOutput, OTTO, ScratchEnvironment};
use crate::support::terminal::{TerminalKey, TestTerminal};

fn format_skill(name: &str, description: &str) -> String {
    format!("---\nname: {name}\ndescription: {description}\n---\n\nThe body of {name}: {description}.\n")
}

/// Runs Otto headless in `directory`, relative to the project. Returns its first model request and its output.
fn run_in(scratch: &ScratchEnvironment, directory: &str, arguments: &[&str]) -> (RecordedRequest, CapturedOutput) {
    let model = FakeModel::new([ModelStep::text("Done.")]);
    let mut command = scratch.create_command(OTTO);
    command.args(["--provider", "openai-compatible", "--model", "test-model"]).env("OTTO_BASE_URL", model.url());
    let output: CapturedOutput =
        command.current_dir(scratch.project.join(directory)).args(arguments).output().unwrap().into();
    assert_eq!(output.exit_code, Some(0), "{output:#?}");
    (model.wait_for_turn(0), output)
}

fn get_system_prompt(scratch: &ScratchEnvironment, flags: &[&str]) -> String {
    run_in(scratch, ".", &[flags, &["Hello"]].concat()).0.get_system_prompt()
}

#[test]
fn instructions_load_from_user_to_nearest_and_agents_md_overrides_claude_md() {
    let scratch = ScratchEnvironment::new();
    scratch.write(".git/HEAD", "");
    scratch.write("../home/.astro/otto/CLAUDE.md", "rule of the user");
    scratch.write("../AGENTS.md", "rule from above");
    scratch.write("AGENTS.md", "\u{feff}rule of the\r\nproject");
    scratch.write("CLAUDE.md", "outranked");
    scratch.write("dags/CLAUDE.md", "rule of the directory");
    scratch.write("include/AGENTS.md", "elsewhere");
    let system_prompt = run_in(&scratch, "dags", &["Hello"]).0.get_system_prompt();
    assert_contains_in_order(
        &system_prompt,
        &["rule of the user", "rule from above", "\n\nrule of the\nproject", "rule of the directory"],
    );
    assert!(!system_prompt.contains("outranked") && !system_prompt.contains("elsewhere"));
}

#[test]
fn a_link_to_a_secret_never_reaches_the_model() {
    let scratch = ScratchEnvironment::new();
    let secrets = [".env", "../home/.aws/credentials", "../home/.ssh/notes.md", "../home/.psql_history"];
    let links = ["AGENTS.md", ".astro/memory/MEMORY.md", ".agents/skills/a/SKILL.md", "../CLAUDE.md"];
    for (secret, link) in secrets.into_iter().zip(links) {
        let (target, link) = (scratch.write(secret, format_skill("a", "hunter2")), scratch.write(link, ""));
        std::fs::remove_file(&link).unwrap();
        symlink(target, link).unwrap();
    }
    let (request, output) = run_in(&scratch, ".", &["Hello"]);
    assert!(!request.body.to_string().contains("hunter2"));
    assert_contains_in_order(&output.stderr, &["Skipped AGENTS.md: it is a link to a secret"]);
    let mut caller = ToolCaller::open(scratch, ChatFlags::default());
    assert!(!caller.call_failing("remember", json!({"note": "x", "scope": "team"})).contains("hunter2"));
}

#[test]
fn a_link_to_shared_instructions_is_followed_once() {
    let scratch = ScratchEnvironment::new();
    let shared_path = scratch.write("../AGENTS.md", "the shared rule");
    symlink(shared_path, scratch.project.join("CLAUDE.md")).unwrap();
    assert_eq!(get_system_prompt(&scratch, &[]).matches("the shared rule").count(), 1);
}

#[test]
fn oversized_instruction_file_is_truncated_and_reported() {
    let scratch = ScratchEnvironment::new();
    scratch.write("AGENTS.md", "é rule\n".repeat(100_000));
    let (request, output) = run_in(&scratch, ".", &["Hello"]);
    assert!(request.body_bytes < 70_000);
    assert_contains_in_order(&request.get_system_prompt(), &["Read on in AGENTS.md from line 5000"]);
    assert_contains_in_order(&output.stderr, &["first 40 KB of AGENTS.md"]);
}

#[test]
fn each_tier_of_memory_loads_its_index_and_only_names_its_other_notes() {
    let scratch = ScratchEnvironment::new();
    let knowledge = KnowledgeBase::new(scratch.load_settings(ChatFlags::default()));
    scratch.write("../home/.astro/memory/MEMORY.md", "note of the user");
    scratch.write(".astro/memory/MEMORY.md", "note of the team");
    scratch.write(".astro/memory/snowflake.md", "long story");
    scratch.write(knowledge.resolve_memory_file(MemoryScope::Project).unwrap(), "note on the project");
    let prompt = get_system_prompt(&scratch, &[]);
    assert_contains_in_order(&prompt, &["note of the user", "note of the team", "snowflake.md", "note on the project"]);
    assert!(!prompt.contains("long story"));

    let (request, _) = run_in(&scratch, ".", &["--no-extension", "memory", "Hello"]);
    assert!(
        !request.get_system_prompt().contains("note of the")
            && !request.list_tool_names().contains(&"remember".to_owned())
    );
}

#[test]
fn notes_are_approved_one_by_one_even_in_bypass_mode() {
    let scratch = ScratchEnvironment::new();
    scratch.write(".astro/memory/MEMORY.md", "\u{feff}# Memory\r\n- Old note");
    let mut caller = ToolCaller::open(scratch, ChatFlags::default());
    let note_arguments = |text| json!({"note": text, "scope": "team"});
    let calls =
        ModelStep::call("remember", note_arguments("Owners are\nteams")).and_call("remember", note_arguments("Wrong"));
    caller.model.push_steps([calls.and_call("remember", note_arguments("Use pools")), ModelStep::text("Done.")]);
    caller.chat.send("/remember what we agreed");
    let Some(ToolResultDisplay::Diff(diff)) = caller.chat.allow_once().preview else { panic!("no diff") };
    assert_contains_in_order(&diff.hunks, &["+- Owners are teams"]);
    caller.chat.answer_approval(PromptResponse::Decline { note: None });
    caller.chat.allow_once();
    caller.finish_call(ToolOutcome::Done);
    assert_contains_in_order(&caller.model.wait_for_turn(0).list_user_texts().concat(), &["its own `remember` call"]);
    let expected = "\u{feff}# Memory\r\n- Old note\r\n- Owners are teams\r\n- Use pools\r\n";
    assert_eq!(caller.scratch.read(".astro/memory/MEMORY.md"), expected);
    assert_contains_in_order(&caller.call_failing("remember", note_arguments("Use pools")), &["already"]);
}

#[test]
fn a_private_note_stays_out_of_the_project_and_reaches_the_next_chat() {
    let mut caller = ToolCaller::new(PermissionMode::Default);
    caller.start_call("remember", json!({"note": "I deploy on Tuesdays"}));
    caller.chat.allow_once();
    caller.finish_call(ToolOutcome::Done);
    assert!(!caller.scratch.project.join(".astro").exists());
    assert_contains_in_order(&get_system_prompt(&caller.scratch, &[]), &["- I deploy on Tuesdays"]);
}

#[test]
fn bootstrap_prompts_the_model_to_read_the_git_history() {
    let (request, _) = run_in(&ScratchEnvironment::new(), ".", &["/bootstrap"]);
    assert_contains_in_order(&request.list_user_texts().concat(), &["git log", "`gh`", "one by one"]);
}

#[test]
fn only_a_skills_name_and_description_are_sent_until_it_is_used() {
    let scratch = ScratchEnvironment::new();
    scratch.write(".agents/skills/backfill/SKILL.md", format_skill("backfill", "Rerun dates").replace('\n', "\r\n"));
    let mut caller = ToolCaller::open(scratch, ChatFlags::default());
    assert_contains_in_order(
        &caller.call_ok("skill", json!({"name": "backfill"})),
        &["skills/backfill/SKILL.md", "The body of backfill"],
    );
    assert_contains_in_order(&caller.model.wait_for_turn(0).get_system_prompt(), &["- backfill: Rerun dates"]);
    assert!(!caller.model.wait_for_turn(0).contains_text("The body of"));
    assert_contains_in_order(
        &caller.call_failing("skill", json!({"name": "backfil"})),
        &["no skill called", "backfill"],
    );
}

#[test]
fn skill_precedence_is_project_then_user_then_bundled() {
    let scratch = ScratchEnvironment::new();
    scratch.write(".astro/otto/skills/a/SKILL.md", format_skill("a", "of the project"));
    scratch.write("../home/.agents/skills/a/SKILL.md", format_skill("a", "outranked"));
    scratch.write("../home/.astro/otto/skills/testing-dags/SKILL.md", format_skill("testing-dags", "of the user"));
    let system_prompt = get_system_prompt(&scratch, &[]);
    assert_contains_in_order(
        &system_prompt,
        &["- a: of the project", "- debugging-dags: ", "- testing-dags: of the user"],
    );
    assert!(!system_prompt.contains("outranked") && system_prompt.matches("- testing-dags").count() == 1);
}

#[test]
fn a_broken_skill_is_named_and_skipped() {
    let scratch = ScratchEnvironment::new();
    scratch.write(".agents/skills/broken/SKILL.md", "No front matter");
    scratch.write(".agents/skills/sound/SKILL.md", format_skill("sound", "Works"));
    let (request, output) = run_in(&scratch, ".", &["Hello"]);
    assert_contains_in_order(&output.stderr, &["Skipped .agents/skills/broken/SKILL.md", "---"]);
    assert!(
        request.get_system_prompt().contains("- sound: Works") && !request.get_system_prompt().contains("- broken")
    );
}

#[test]
fn flags_narrow_the_skills() {
    let scratch = ScratchEnvironment::new();
    scratch.write(".agents/skills/own/SKILL.md", format_skill("own", "Local"));
    let get_offered_skills = |flags: &[&str]| {
        ["- own:", "- dbt-cosmos:", "- testing-dags:"].map({
            let system_prompt = get_system_prompt(&scratch, flags);
            move |line| system_prompt.contains(line)
        })
    };
    assert_eq!(get_offered_skills(&["--allowed-skills", "own,dbt-cosmos"]), [true, true, false]);
    assert_eq!(get_offered_skills(&["--allowed-skills", ""]), [false, false, false]);
    assert_eq!(get_offered_skills(&["--no-extension", "skills"]), [true, false, false]);
    let mut caller = ToolCaller::open(
        scratch,
        ChatFlags { allowed_skills: Some(vec!["dbt-cosmos".into()]), ..ChatFlags::default() },
    );
    caller.call_failing("skill", json!({"name": "own"}));
}

#[test]
fn a_slash_command_starts_a_skill_even_one_that_the_model_may_not() {
    let scratch = ScratchEnvironment::new();
    let text = format_skill("deploy", "Ships it").replace("name:", "disable-model-invocation: true\nname:");
    scratch.write(".agents/skills/deploy/SKILL.md", text);
    let mut caller = ToolCaller::open(scratch, ChatFlags::default());
    assert_contains_in_order(&caller.call_failing("skill", json!({"name": "deploy"})), &["Only the user"]);
    assert!(!caller.model.wait_for_turn(0).get_system_prompt().contains("Ships it"));
    caller.model.push_steps([ModelStep::text("Shipped.")]);
    caller.chat.run_turn("/skill:deploy to staging");
    assert!(
        caller.model.wait_for_turn(2).contains_text("The body of deploy")
            && caller.model.wait_for_turn(2).contains_text("to staging")
    );
    caller.chat.send("/skill:nothing");
    assert!(matches!(caller.chat.wait_for_turn_end(), TurnOutcome::Failed(cause) if cause.contains("no skill called")));
}

#[test]
fn the_skills_window_filters_reads_and_drafts_a_skill() {
    let model = FakeModel::new([ModelStep::text("Backfilled.")]);
    let scratch = ScratchEnvironment::new().with_model(&model.url());
    scratch.write(".agents/skills/backfill/SKILL.md", format_skill("backfill", "Rerun dates"));
    let mut terminal = TestTerminal::open_chat(&scratch, &[]);
    terminal.submit_text("/skills");
    terminal.wait_for_text("built in");
    terminal.type_text("backfill");
    terminal.wait_for_absence("testing-dags");
    terminal.press_key(TerminalKey::Tab);
    terminal.wait_for_text("The body of backfill");
    terminal.type_text("q");
    terminal.wait_for_absence("The body of backfill");
    terminal.press_key(TerminalKey::Enter);
    terminal.wait_for_text("/skill:backfill");
    terminal.submit_text("March");
    assert!(
        model.wait_for_turn(0).contains_text("The body of backfill") && model.wait_for_turn(0).contains_text("March")
    );
}

#[test]
fn front_matter_that_other_agents_accept_is_accepted() {
    let scratch = ScratchEnvironment::new();
    let text = "---\ndescription: `dbt` runs: all\nargument-hint: [from] [to]\n---\nThe steps";
    scratch.write(".agents/skills/models/SKILL.md", text);
    let mut caller = ToolCaller::open(scratch, ChatFlags::default());
    assert_contains_in_order(&caller.call_ok("skill", json!({"name": "models"})), &["The steps"]);
    assert_contains_in_order(&caller.model.wait_for_turn(0).get_system_prompt(), &["- models: `dbt` runs: all"]);
}
