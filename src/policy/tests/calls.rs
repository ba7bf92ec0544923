//! Tools other than the shell, approval requests and grants, untrusted content, rule files and execution policies.

use serde_json::json;

use super::*;
use crate::protocol::AirflowAccess;

fn create_write_effect(path: PathBuf) -> ToolEffect {
    ToolEffect::Write { path, text: Some("DROP TABLE orders".into()) }
}

fn create_fetch_effect(url: &str) -> ToolEffect {
    ToolEffect::Fetch { url: url.into() }
}

fn create_mcp_effect(tool: &str) -> ToolEffect {
    ToolEffect::Mcp { server: "docs".into(), tool: tool.into() }
}

fn create_airflow_effect(instance: &str, command: &str, access: AirflowAccess) -> ToolEffect {
    ToolEffect::Airflow { instance: instance.into(), command: command.into(), access }
}

#[test]
fn each_effect_gets_expected_decision_in_each_mode() {
    let fixture = PolicyFixture::new();
    let (project_path, home_path) =
        (|name: &str| fixture.project.join(name), |name: &str| fixture.root.join("home").join(name));
    let unsandboxed_effect = ToolEffect::Shell { command: "pytest".into(), is_unsandboxed: true };
    for (effect, expected) in [
        (ToolEffect::Read(home_path("notes.txt")), "direct direct direct direct direct"),
        (ToolEffect::Search(home_path("")), "direct direct direct direct direct"),
        (ToolEffect::Read(project_path(".env")), "ask ask ask ask ask"),
        (create_write_effect(project_path("dags/new.py")), "deny ask ask direct direct"),
        (ToolEffect::Delete(project_path("dags")), "deny ask ask direct direct"),
        (ToolEffect::Delete(project_path("certs")), "deny ask ask ask ask"),
        (create_write_effect(home_path("notes.txt")), "deny ask ask ask ask"),
        (create_write_effect(project_path(".astro/otto/skills/a/SKILL.md")), "deny ask ask ask ask"),
        (create_write_effect(project_path(".git/hooks/pre-commit")), "deny deny deny deny deny"),
        (ToolEffect::Delete(home_path("dotfiles")), "deny deny deny deny deny"),
        (create_fetch_effect("https://example.invalid/"), "ask ask ask ask direct"),
        (create_fetch_effect("http://0xa9fea9fe/"), "ask ask ask ask ask"),
        (create_fetch_effect("http://[::ffff:169.254.0.1]/"), "ask ask ask ask ask"),
        (create_mcp_effect("search"), "deny ask ask ask direct"),
        (create_airflow_effect("dev", "dags list", AirflowAccess::Read), "direct direct direct direct direct"),
        (create_airflow_effect("dev", "dags pause etl", AirflowAccess::Change), "deny ask ask ask direct"),
        (create_airflow_effect("dev", "runs clear etl 1", AirflowAccess::Destroy), "deny ask ask ask ask"),
        (ToolEffect::ImportDags, "deny reading reading reading reading"),
        (ToolEffect::RunProject { description: "a Dag test".into() }, "deny ask ask confined online"),
        (ToolEffect::Download { package: "pandas".into() }, "deny ask ask ask direct"),
        (ToolEffect::Confirm { reason: "its formatting would go".into() }, "deny ask ask ask ask"),
        (unsandboxed_effect, "deny ask ask ask ask"),
    ] {
        let decisions = PermissionMode::ALL
            .map(|mode| fixture.open_engine(mode).evaluate_effect("tool", effect.clone()).get_outcome());
        assert_eq!(decisions.join(" "), expected, "{effect:?}");
    }
}

#[test]
fn locked_paths_stay_locked_inside_a_working_directory() {
    let mut fixture = PolicyFixture::new();
    fixture.flags.add_dir = vec![fixture.root.join("home")];
    fixture.write_file(".git/config", "[core]\n\thooksPath = .githooks\n");
    let permission_engine = fixture.open_engine(PermissionMode::AcceptEdits);
    assert_eq!(permission_engine.evaluate_command("touch ~/notes.txt").get_outcome(), "direct");
    for command in ["touch ~/.bashrc", "touch .githooks/pre-commit", "mkdir ~/.config && cp -r autostart ~/.config"] {
        assert_eq!(permission_engine.evaluate_command(command).get_outcome(), "deny", "{command}");
    }
    let sandbox = permission_engine.evaluate_command("pytest").unwrap_execution_policy().sandbox.unwrap();
    for locked_path in ["home/.bashrc", "home/dotfiles/zshrc", "work/project/.githooks", "work/project/.git"] {
        assert!(sandbox.read_only_paths.contains(&fixture.root.join(locked_path)), "{locked_path}");
    }
    assert!(sandbox.reserved_paths.contains(&fixture.project.join(".astro/otto")));
    assert!(
        sandbox.hidden_paths.contains(&fixture.root.join("home/.aws"))
            && sandbox.hidden_paths.contains(&fixture.root.join("state"))
    );
}

#[test]
fn every_write_needs_approval_in_home_directory() {
    let mut fixture = PolicyFixture::new();
    fixture.project = fixture.root.join("home");
    assert_eq!(
        fixture.open_engine(PermissionMode::BypassPermissions).evaluate_command("touch notes.txt").get_outcome(),
        "ask"
    );
}

#[test]
fn worker_is_read_only_in_every_mode() {
    let permission_engine = PolicyFixture::new().open_engine(PermissionMode::BypassPermissions);
    let get_outcome = |command: &str| {
        let effects = [ToolEffect::Shell { command: command.into(), is_unsandboxed: false }];
        permission_engine
            .evaluate_call(&PermissionQuery {
                tool: "bash",
                effects: &effects,
                is_allowed_by_hook: true,
                is_read_only: true,
            })
            .get_outcome()
    };
    assert_eq!(["ls", "touch x", "pytest", "cat $FILE"].map(get_outcome), ["direct", "deny", "deny", "reading"]);
}

#[test]
fn attached_secret_is_readable_but_not_writable_without_approval() {
    let fixture = PolicyFixture::new();
    let (permission_engine, secret) = (fixture.open_engine(PermissionMode::AcceptEdits), fixture.project.join(".env"));
    permission_engine.record_attachment(secret.clone());
    permission_engine.record_untrusted_content();
    assert_eq!(permission_engine.evaluate_effect("read", ToolEffect::Read(secret.clone())).get_outcome(), "direct");
    assert_eq!(permission_engine.evaluate_effect("write", create_write_effect(secret.clone())).get_outcome(), "ask");
    assert_eq!(
        permission_engine
            .evaluate_command("python load.py .env")
            .unwrap_execution_policy()
            .sandbox
            .unwrap()
            .disclosed_paths,
        std::slice::from_ref(&secret)
    );
    assert!(
        permission_engine
            .evaluate_command("python load.py")
            .unwrap_execution_policy()
            .sandbox
            .unwrap()
            .hidden_paths
            .contains(&secret)
    );
}

#[test]
fn untrusted_content_denies_secrets_until_next_turn() {
    let fixture = PolicyFixture::new();
    let permission_engine = fixture.open_engine(PermissionMode::BypassPermissions);
    for untrusted_effect in [
        create_fetch_effect("https://example.invalid/"),
        create_mcp_effect("a"),
        ToolEffect::Shell { command: "curl x.invalid".into(), is_unsandboxed: false },
    ] {
        permission_engine.begin_turn();
        assert_eq!(permission_engine.evaluate_command("cat .env").get_outcome(), "ask");
        assert!(
            matches!(permission_engine.evaluate_effect("tool", untrusted_effect), PermissionDecision::Allow(permit) if permit.reads_untrusted_content())
        );
        assert_eq!(
            ["cat .env", "printenv", "cat dags/etl.py"]
                .map(|line| permission_engine.evaluate_command(line).get_outcome()),
            ["deny", "deny", "direct"]
        );
    }
}

#[test]
fn network_needs_approval_after_secret_and_untrusted_content() {
    let fixture = PolicyFixture::new();
    fixture.set_rules(&json!({"rules": {"allow": ["WebFetch", "Bash"]}}));
    let permission_engine = fixture.open_engine(PermissionMode::BypassPermissions);
    permission_engine.approve_request(permission_engine.evaluate_command("cat .env").unwrap_request(), 0);
    assert_eq!(
        permission_engine.evaluate_effect("webfetch", create_fetch_effect("https://example.invalid/")).get_outcome(),
        "direct"
    );
    assert_eq!(
        permission_engine.evaluate_effect("webfetch", create_fetch_effect("https://example.invalid/")).get_outcome(),
        "ask"
    );
    assert_eq!(
        ["curl x.invalid", "git push", "pytest"].map(|line| permission_engine.evaluate_command(line).get_outcome()),
        ["ask", "ask", "confined"]
    );
    permission_engine.begin_turn();
    assert_eq!(permission_engine.evaluate_command("pytest").get_outcome(), "online");
}

#[test]
fn command_approval_offers_once_exact_and_prefix_grants() {
    let fixture = PolicyFixture::new();
    let permission_engine = fixture.open_engine(PermissionMode::Default);
    let request_approval = || permission_engine.evaluate_command("pytest tests -x | tail").unwrap_request();
    let similar_label = "Allow similar commands for the rest of the chat: Bash(pytest:*)";
    assert_eq!(
        request_approval().choices,
        ["Allow once", "Allow this command for the rest of the chat", similar_label]
    );
    assert_eq!(
        request_approval().remedy,
        "The allow rule Bash(pytest:*) or --permission-mode acceptEdits would allow it."
    );

    let sandbox = permission_engine.approve_request(request_approval(), 0).execution_policy.sandbox.unwrap();
    assert!(!sandbox.is_confined && sandbox.read_only_paths.contains(&fixture.project.join(".git/hooks")));
    permission_engine.approve_request(request_approval(), 1);
    assert_eq!(permission_engine.evaluate_command("pytest tests -x | tail").get_outcome(), "online");
    permission_engine.approve_request(permission_engine.evaluate_command("pytest -q").unwrap_request(), 2);
    assert_eq!(
        ["pytest dags", "pytest .env", "ruff check"].map(|line| permission_engine.evaluate_command(line).get_outcome()),
        ["online", "ask", "ask"]
    );

    assert_eq!(permission_engine.describe_grants(), ["the command `pytest tests -x | tail`", "Bash(pytest:*)"]);
    permission_engine.revoke_grant("Bash(pytest:*)");
    assert_eq!(permission_engine.evaluate_command("pytest dags").get_outcome(), "ask");
}

#[test]
fn the_rule_for_similar_commands_is_narrow() {
    let fixture = PolicyFixture::new();
    let permission_engine = fixture.open_engine(PermissionMode::Default);
    for (command, rule) in [
        ("git commit -m x", Some("Bash(git commit:*)")),
        ("python dags/etl.py --full", Some("Bash(python dags/etl.py:*)")),
        ("python -m pytest -q", Some("Bash(python -m pytest:*)")),
        ("uv run --frozen ruff check .", Some("Bash(uv run --frozen ruff check:*)")),
        ("timeout 9 pytest", Some("Bash(pytest:*)")),
        ("PYTHONPATH=dags pytest -q", Some("Bash(PYTHONPATH=dags pytest:*)")),
        ("docker compose logs -f scheduler", Some("Bash(docker compose logs:*)")),
        ("docker ps -a", Some("Bash(docker ps:*)")),
        ("astro dev restart", Some("Bash(astro dev restart:*)")),
        ("af runs trigger etl", Some("Bash(af runs trigger:*)")),
        ("pytest > tests/out.txt", Some("Edit(tests/**), Bash(pytest:*)")),
        ("cat ../elsewhere/a.txt", Some(&format!("Read({}/work/elsewhere/a.txt)", fixture.root.display()))),
        ("python -c 'print(1)'", None),
        ("git reset --hard", None),
        ("pytest $ARGS", None),
        ("docker ps && pytest", None),
    ] {
        let choices = permission_engine.evaluate_command(command).unwrap_request().choices;
        assert_eq!(choices.get(2).map(|choice| choice.split_once(": ").unwrap().1), rule, "{command}");
    }
}

#[test]
fn always_ask_operation_offers_only_once_or_add_directory() {
    let fixture = PolicyFixture::new();
    let permission_engine = fixture.open_engine(PermissionMode::AcceptEdits);
    assert_eq!(permission_engine.evaluate_command("astro deploy").unwrap_request().choices, ["Allow once"]);
    let request = permission_engine.evaluate_command("echo x > outside/new/a.txt").unwrap_request();
    let directory = fixture.root.join("work/elsewhere");
    assert_eq!(request.choices[1], format!("Allow, and add {} to the working directories", directory.display()));
    assert_eq!(permission_engine.approve_request(request, 1).execution_policy.modified_paths, [directory.join("new")]);
    assert_eq!(permission_engine.evaluate_command("touch outside/b.txt").get_outcome(), "direct");
}

#[test]
fn sudo_runs_unsandboxed_and_prompt_says_so() {
    let permission_engine = PolicyFixture::new().open_engine(PermissionMode::Default);
    let request = permission_engine.evaluate_command("sudo apt-get install jq").unwrap_request();
    assert!(request.format_explanation().contains("runs with no sandbox"), "{}", request.reason);
    assert_eq!(permission_engine.approve_request(request, 0).execution_policy.sandbox, None);
}

#[test]
fn a_change_in_airflow_is_granted_for_one_instance() {
    let fixture = PolicyFixture::new();
    fixture.set_rules(&json!({"rules": {"deny": ["Bash(af dags pause:*)"]}}));
    let permission_engine = fixture.open_engine(PermissionMode::Default);
    let evaluate_change = |instance, command| {
        permission_engine.evaluate_effect("af", create_airflow_effect(instance, command, AirflowAccess::Change))
    };
    let request = evaluate_change("dev", "runs trigger etl").unwrap_request();
    assert!(request.reason.contains("instance dev"));
    permission_engine.approve_request(request, 1);
    assert_eq!(evaluate_change("dev", "runs trigger other").get_outcome(), "direct");
    assert_eq!(evaluate_change("prod", "runs trigger etl").get_outcome(), "ask");
    assert_eq!(evaluate_change("dev", "dags pause etl").get_outcome(), "deny");
}

#[test]
fn import_without_sandbox_asks_once_per_chat() {
    let fixture =
        PolicyFixture { sandbox_availability: SandboxAvailability::Unavailable("none".into()), ..PolicyFixture::new() };
    let permission_engine = fixture.open_engine(PermissionMode::Default);
    permission_engine
        .approve_request(permission_engine.evaluate_effect("edit", ToolEffect::ImportDags).unwrap_request(), 0);
    assert_eq!(permission_engine.evaluate_effect("dags", ToolEffect::ImportDags).get_outcome(), "direct");
}

#[test]
fn rules_match_tools_paths_hosts_and_servers() {
    let fixture = PolicyFixture::new();
    let allow = ["DELETE", "Edit(dags/**)", "WebFetch(domain:docs.invalid)", "mcp__docs"];
    let deny = ["Read(*.sql)", "mcp__docs__page_delete", "mcp__docs__page.move"];
    fixture.set_rules(&json!({"rules": {"allow": allow, "ask": ["mcp__docs__drop*"], "deny": deny}}));
    let (permission_engine, project_path) =
        (fixture.open_engine(PermissionMode::Default), |name: &str| fixture.project.join(name));
    for (tool, effect, expected) in [
        ("delete", ToolEffect::Delete(project_path("tool.sh")), "direct"),
        ("delete", ToolEffect::Delete(project_path(".env")), "ask"),
        ("write", create_write_effect(project_path("dags/a/b.py")), "direct"),
        ("edit", create_write_effect(project_path("dags-old/b.py")), "ask"),
        ("read", ToolEffect::Read(project_path("dags/sql/ORDERS.SQL")), "deny"),
        ("webfetch", create_fetch_effect("https://docs.invalid/a"), "direct"),
        ("webfetch", create_fetch_effect("https://docs.invalid@evil.invalid/"), "ask"),
        ("webfetch", create_fetch_effect("https://docs.invalid.evil.invalid/"), "ask"),
        ("mcp__docs__use_tool", create_mcp_effect("search"), "direct"),
        ("mcp__docs__use_tool", create_mcp_effect("drop_all"), "ask"),
        ("mcp__docs__page_delete", create_mcp_effect("page.delete"), "deny"),
        ("mcp__docs__page_move", create_mcp_effect("page.move"), "deny"),
    ] {
        permission_engine.begin_turn();
        assert_eq!(permission_engine.evaluate_effect(tool, effect.clone()).get_outcome(), expected, "{effect:?}");
    }
    let denied_path = project_path("dags/sql/orders.sql");
    assert_eq!(
        permission_engine
            .evaluate_effect("grep", ToolEffect::Search(project_path("")))
            .unwrap_execution_policy()
            .denied_paths,
        std::slice::from_ref(&denied_path)
    );
    assert!(
        permission_engine
            .evaluate_command("rg select")
            .unwrap_execution_policy()
            .sandbox
            .unwrap()
            .hidden_paths
            .contains(&denied_path)
    );
}

#[test]
fn patterns_deny_ask_and_warn_but_never_allow() {
    let fixture = PolicyFixture::new();
    fixture.set_rules(&json!({
        "commandPatterns": [
            {"pattern": "--full-refresh", "behavior": "ask"},
            {"pattern": "(?i)prod\\b", "regex": true, "behavior": "deny"},
            {"pattern": "docker", "behavior": "allow"},
        ],
        "contentPatterns": [
            {"pattern": "AKIA", "behavior": "deny"},
            {"pattern": "DROP TABLE", "behavior": "warn", "message": "use a migration"},
        ],
    }));
    let permission_engine = fixture.open_engine(PermissionMode::BypassPermissions);
    let lines = ["make --full-refresh", "echo PROD", "docker ps", "echo AKIA1 > keys.txt", "grep AKIA tool.sh"];
    assert_eq!(
        lines.map(|line| permission_engine.evaluate_command(line).get_outcome()),
        ["ask", "deny", "ask", "deny", "direct"]
    );
    assert!(
        permission_engine
            .evaluate_effect("write", create_write_effect(fixture.project.join("a.sql")))
            .unwrap_execution_policy()
            .warnings[0]
            .contains("use a migration")
    );
}

#[test]
fn rule_file_that_becomes_invalid_denies_every_call() {
    let fixture = PolicyFixture::new();
    let permission_engine = fixture.open_engine(PermissionMode::Default);
    fixture.write_file(".astro/otto/permissions.json", "{\n  \"rules\": [");
    permission_engine.begin_turn();
    let decision = permission_engine.evaluate_command("ls");
    assert!(decision.get_outcome() == "deny" && decision.get_reason().contains("line 2"), "{}", decision.get_reason());
}

#[test]
fn execution_policy_lists_changed_paths() {
    let fixture = PolicyFixture::new();
    let permission_engine = fixture.open_engine(PermissionMode::BypassPermissions);
    let execution_policy = permission_engine
        .evaluate_command("mkdir -p dags a/b && mv tool.sh dags && rm -r tests > /dev/null")
        .unwrap_execution_policy();
    assert_eq!(
        execution_policy.modified_paths,
        ["a", "dags/tool.sh", "tests", "tool.sh"].map(|name| fixture.project.join(name))
    );
    assert!(!execution_policy.has_unknown_writes);
    let git_policy = crate::process::GitPolicy { masks_secrets: true, ..Default::default() };
    assert_eq!(
        permission_engine.evaluate_command("git status | head").unwrap_execution_policy(),
        ExecutionPolicy { git_policy, ..ExecutionPolicy::default() }
    );
    for command in ["git checkout -- .", "git reset --hard", "git clean -fd", "./tool.sh", "rm $FILE"] {
        assert!(permission_engine.evaluate_command(command).unwrap_execution_policy().has_unknown_writes, "{command}");
    }
}

#[test]
fn deletion_over_vault_limit_needs_approval() {
    let fixture = PolicyFixture::new();
    fs::File::create(fixture.project.join("dags/huge.parquet")).unwrap().set_len(1 << 36).unwrap();
    let permission_engine = fixture.open_engine(PermissionMode::BypassPermissions);
    assert!(permission_engine.evaluate_command("rm -r dags").unwrap_request().reason.contains("could not be undone"));
}

#[test]
fn git_alone_may_write_the_repository_but_not_its_configuration_or_hooks() {
    let fixture = PolicyFixture::new();
    let (permission_engine, git_directory) =
        (fixture.open_engine(PermissionMode::AcceptEdits), fixture.project.join(".git"));
    let sandbox =
        permission_engine.evaluate_command("git add . && git commit -m x").unwrap_execution_policy().sandbox.unwrap();
    assert!(sandbox.writable_paths.contains(&git_directory) && !sandbox.read_only_paths.contains(&git_directory));
    assert!(
        sandbox.read_only_paths.contains(&git_directory.join("config"))
            && sandbox.reserved_paths.contains(&git_directory.join("hooks"))
    );
    for command in ["./tool.sh && git commit -m x", "./git commit -m x", "python -m git commit"] {
        assert_eq!(permission_engine.evaluate_command(command).get_outcome(), "ask", "{command}");
    }
}

#[test]
fn secrets_are_detected_by_name_and_location() {
    let fixture = PolicyFixture::new();
    let settings = fixture.load_settings();
    fixture.write_file("old/.env/pyvenv.cfg", "");
    let secret_names = [
        ".env.prod",
        "deploy/prod.env",
        "keys/id_rsa",
        "certs/client.pem",
        "~/.astro/config.yaml",
        "../../state/keys/a",
    ];
    let public_names = [
        ".env.example",
        "keys/id_rsa.pub",
        "certs/ca.pem",
        "old/.env",
        ".astro/config.yaml",
        "v/site-packages/a.key",
        "env.py",
    ];
    for name in secret_names.iter().chain(&public_names) {
        assert_eq!(is_secret(&settings, &settings.paths.resolve_path(name)), secret_names.contains(name), "{name}");
    }
}

#[test]
fn restricting_to_the_project_makes_reading_outside_ask() {
    let fixture = PolicyFixture::new();
    fixture.write_file(".astro/otto/permissions.json", r#"{"restrictToProjectDir": true}"#);
    let (permission_engine, notes_path) =
        (fixture.open_engine(PermissionMode::BypassPermissions), fixture.root.join("home/notes.txt"));
    for effect in [ToolEffect::Read(notes_path.clone()), ToolEffect::Search(notes_path)] {
        assert!(
            permission_engine.evaluate_effect("read", effect).unwrap_request().reason.contains("restrictToProjectDir")
        );
    }
    assert_eq!(
        ["cat ~/notes.txt", "cat dags/etl.py"].map(|line| permission_engine.evaluate_command(line).get_outcome()),
        ["ask", "direct"]
    );
}

#[test]
fn add_directory_is_not_offered_if_approval_is_still_needed() {
    let fixture = PolicyFixture::new();
    let effects = [
        create_write_effect(fixture.root.join("home/notes.txt")),
        ToolEffect::Confirm { reason: "This note lasts.".into() },
    ];
    let call = PermissionQuery { tool: "remember", effects: &effects, is_allowed_by_hook: false, is_read_only: false };
    let request = fixture.open_engine(PermissionMode::AcceptEdits).evaluate_call(&call).unwrap_request();
    assert_eq!(request.choices, ["Allow once"]);
    assert!(request.reason.ends_with("working directories; this note lasts."), "{}", request.reason);
}

#[test]
fn a_no_break_space_in_a_rule_is_a_space() {
    let fixture = PolicyFixture::new();
    fixture.set_rules(&json!({"rules": {"deny": ["Bash(git\u{a0}push:*)"]}}));
    assert_eq!(fixture.open_engine(PermissionMode::Default).evaluate_command("git push origin").get_outcome(), "deny");
}
