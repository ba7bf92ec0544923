//! Table-driven tests of the shell analyzer.

use serde_json::{Value, json};

use super::*;

/// The cases in `table` that get an unexpected decision. `cases.txt` explains the format.
fn find_mismatches(fixture: &PolicyFixture, table: &str) -> Vec<String> {
    let mut mismatches = Vec::new();
    for section in table.split("\n[").skip(1).fold(Vec::<String>::new(), merge_bracket_commands) {
        let (heading, commands) = section.split_once('\n').unwrap();
        let (title, rules) = heading.split_once(']').unwrap();
        let (mode, expected) = title.split_once(' ').unwrap();
        let mut file = json!({"rules": {"allow": [], "ask": [], "deny": []}, "pathDeny": []});
        for (key, rule) in rules.trim().split(" ; ").filter_map(|entry| entry.split_once('=')) {
            let list: &mut Value = if key == "pathDeny" { &mut file[key] } else { &mut file["rules"][key] };
            list.as_array_mut().unwrap().push(rule.into());
        }
        fixture.set_rules(&file);
        let permission_engine =
            fixture.open_engine(PermissionMode::ALL.into_iter().find(|candidate| candidate.as_str() == mode).unwrap());
        for command in commands.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            permission_engine.begin_turn();
            let decision = permission_engine.evaluate_command(&command.replace('⏎', "\n").replace('␍', "\r"));
            if decision.get_outcome() != expected {
                mismatches.push(format!(
                    "[{heading} {command}\n    {}: {}",
                    decision.get_outcome(),
                    decision.get_reason()
                ));
            }
        }
    }
    mismatches
}

/// A command may start with a bracket too, but then a space or another bracket follows.
fn merge_bracket_commands(mut sections: Vec<String>, fragment: &str) -> Vec<String> {
    match sections.last_mut().filter(|_| fragment.starts_with([' ', '['])) {
        Some(section) => section.push_str(&format!("\n[{fragment}")),
        None => sections.push(fragment.to_owned()),
    }
    sections
}

#[track_caller]
pub(super) fn assert_table(fixture: &PolicyFixture, table: &str) {
    let mismatches = find_mismatches(fixture, table);
    assert!(mismatches.is_empty(), "{} wrong:\n{}", mismatches.len(), mismatches.join("\n"));
}

#[test]
fn each_command_gets_expected_decision() {
    assert_table(&PolicyFixture::new(), include_str!("cases.txt"));
}

#[test]
fn sandboxed_commands_need_approval_if_sandbox_is_unavailable() {
    let fixture = PolicyFixture {
        sandbox_availability: SandboxAvailability::Unavailable("bubblewrap is not installed".into()),
        ..PolicyFixture::new()
    };
    assert_table(
        &fixture,
        "\n[acceptEdits ask]\npytest\ngit commit -m x\ngrep -r PASSWORD .\nrg PASSWORD
[bypassPermissions ask]\npytest\ncat /etc/hostname
[acceptEdits direct]\nrg load dags\ngrep -rn load dags tests\nmkdir a && cp dags/*.py a/\nfind dags -name '*.py' | xargs wc -l
[default direct] allow=Bash(pytest:*)\npytest
[default ask] allow=Bash(grep:*)\ngrep -r PASSWORD .",
    );
    assert!(
        fixture
            .open_engine(PermissionMode::AcceptEdits)
            .evaluate_command("pytest")
            .get_reason()
            .contains("bubblewrap is not installed")
    );
}

#[test]
fn sandboxed_commands_run_directly_if_sandbox_is_disabled() {
    let fixture = PolicyFixture { sandbox_availability: SandboxAvailability::Disabled, ..PolicyFixture::new() };
    assert_table(&fixture, "\n[acceptEdits direct]\npytest\n[acceptEdits ask]\ngrep -r PASSWORD .\ncurl x.invalid");
    assert!(
        fixture
            .open_engine(PermissionMode::AcceptEdits)
            .evaluate_command("pytest")
            .unwrap_execution_policy()
            .has_unknown_writes
    );
}

#[test]
fn a_program_that_the_search_path_finds_in_the_project_is_never_read_only() {
    let mut fixture = PolicyFixture::new();
    fixture.write_file(".venv/bin/ls", "");
    fixture.search_path = format!("{}/.venv/bin:/usr/bin:/bin", fixture.project.display());
    assert_table(
        &fixture,
        "\n[default ask]\nls\n[default direct]\npwd\n[acceptEdits confined]\ncp tool.sh .venv/bin/cat && cat x",
    );
}

#[test]
fn git_reads_are_sandboxed_if_index_lists_submodule() {
    let fixture = PolicyFixture::new();
    let permission_engine = fixture.open_engine(PermissionMode::Default);
    assert_eq!(permission_engine.evaluate_command("git status").get_outcome(), "direct");
    fs::write(fixture.project.join(".git/index"), b"DIRC\0\0\xe0\0nested").unwrap();
    assert_eq!(permission_engine.evaluate_command("git status").get_outcome(), "reading");
}

#[test]
fn ninety_percent_of_typical_commands_need_no_approval() {
    let fixture = PolicyFixture::new();
    let permission_engine = fixture.open_engine(PermissionMode::AcceptEdits);
    let commands: Vec<&str> =
        include_str!("day.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let blocked_commands: Vec<_> = commands
        .iter()
        .filter(|line| {
            !matches!(permission_engine.evaluate_command(&line.replace('⏎', "\n")), PermissionDecision::Allow(_))
        })
        .collect();
    println!("{} of {} need a card: {blocked_commands:#?}", blocked_commands.len(), commands.len());
    assert!(commands.len() >= 100 && blocked_commands.len() * 10 <= commands.len());
}

#[test]
fn oversized_and_deeply_nested_commands_ask_in_bypass_mode() {
    let fixture = PolicyFixture::new();
    fixture.set_rules(&json!({"rules": {"allow": ["Bash"]}}));
    let permission_engine = fixture.open_engine(PermissionMode::BypassPermissions);
    let nest = |open: &str, close: &str, depth| format!("{}ls{}", open.repeat(depth), close.repeat(depth));
    for command in [
        format!("echo {}", "a".repeat(1 << 20)),
        nest("echo $(", ")", 50),
        nest("echo $(", ")", 100_000),
        nest("env ", "", 5_000),
        nest("eval ", "", 5_000),
        nest("find . -exec ", "", 2_000),
        "ls;".repeat(30_000),
        "echo {1..999} ".repeat(3_000),
    ] {
        assert_eq!(permission_engine.evaluate_command(&command).get_outcome(), "ask", "{}", &command[..40]);
    }
    let permission_engine = PolicyFixture::new().open_engine(PermissionMode::Default);
    for command in [nest("( ", " )", 20_000), nest("{ ", "; }", 20_000), "{a,b}".repeat(20_000), "\"$(".repeat(20_000)]
    {
        assert_ne!(permission_engine.evaluate_command(&format!("{command}; rm x")).get_outcome(), "direct");
    }
}
