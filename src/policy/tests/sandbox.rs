//! Known variables, dbt targets, the private `/tmp`, the text of approval prompts, misplaced rules and hidden paths.

use std::process::Command;

use serde_json::json;

use super::commands::assert_table;
use super::*;
use crate::process::SandboxPolicy;

const PROFILES: &str = r#"
shop:
  target: "{{ env_var('SHOP_TARGET', 'dev') }}"
  outputs:
    dev: {type: duckdb, path: warehouse.duckdb, extensions: [parquet]}
    memory: {type: duckdb}
    outside: {type: duckdb, path: ../elsewhere/warehouse.duckdb}
    cloud: {type: duckdb, path: "md:shop?motherduck_token=planted"}
    lake: {type: duckdb, settings: {s3_secret_access_key: planted}}
    attached: {type: duckdb, attach: [{path: "dbname=a password=planted", type: postgres}]}
    prod:
      type: postgres
      host: warehouse.example.test
      port: 5432
      user: etl
      pass: 918273
      schema: analytics
      options: {unlisted: planted}
      keyfile_json: {private_key: planted}
"#;

fn create_dbt_fixture() -> PolicyFixture {
    let fixture = PolicyFixture::new();
    fixture.write_file("dbt_project.yml", "name: shop\nprofile: shop\n");
    fixture.write_file(fixture.root.join("home/.dbt/profiles.yml"), PROFILES);
    fixture
}

fn build_sandbox(fixture: &PolicyFixture, command: &str) -> SandboxPolicy {
    let mut sandbox = fixture
        .open_engine(PermissionMode::AcceptEdits)
        .evaluate_command(command)
        .unwrap_execution_policy()
        .sandbox
        .unwrap();
    hide_secrets(&mut sandbox, &fixture.load_settings(), std::slice::from_ref(&fixture.project));
    sandbox
}

fn read_substitute(sandbox: &SandboxPolicy, original: &Path) -> Option<String> {
    let (_, copy) = sandbox.substitutes.iter().find(|(path, _)| path == original)?;
    Some(fs::read_to_string(copy).unwrap())
}

#[test]
fn variables_and_combined_commands_get_expected_decisions() {
    assert_table(&PolicyFixture::new(), include_str!("sandbox_cases.txt"));
}

#[test]
#[expect(clippy::disallowed_methods, reason = "the test compares with a real shell")]
fn line_with_variables_that_runs_directly_changes_only_the_predicted_files() {
    const ASSIGNMENTS: [&str; 9] =
        ["F=a", "F=b", "G=$F", "F=${F}c", "F='d e'", "F=f G=$F", "(F=g)", "bash -c F=h", "F=$?"];
    const COMMANDS: [&str; 6] = ["true", "false", "touch x$F", "touch \"y$G\"", "echo > \"z$F\"", "{ true; }"];
    const OPERATORS: [&str; 7] = ["; ", "; ", "\n", " && ", " && ", " || ", " | "];
    let (fixture, mut rng) = (PolicyFixture::new(), fastrand::Rng::with_seed(7));
    let permission_engine = fixture.open_engine(PermissionMode::AcceptEdits);
    let list_files = || Vec::from_iter(fs::read_dir(&fixture.project).unwrap().map(|entry| entry.unwrap().path()));
    let (initial_files, mut created_count) = (list_files(), 0);
    for _ in 0..1_500 {
        let mut line = String::new();
        for _ in 0..rng.u8(1..4) {
            line += rng.choice(if rng.clone().u8(..3) > 0 { &ASSIGNMENTS[..] } else { &COMMANDS[..] }).unwrap();
            line += rng.choice(OPERATORS).unwrap();
        }
        line += rng.choice(&COMMANDS[2..5]).unwrap();
        let decision = permission_engine.evaluate_command(&line);
        if decision.get_outcome() != "direct" {
            continue;
        }
        let predicted_files = decision.unwrap_execution_policy().modified_paths;
        Command::new("bash").args(["-c", &line]).current_dir(&fixture.project).env_clear().output().unwrap();
        for path in list_files().into_iter().filter(|path| !initial_files.contains(path)) {
            assert!(predicted_files.contains(&path), "{line:?} created {path:?}");
            fs::remove_file(path).unwrap();
            created_count += 1;
        }
    }
    assert!(created_count > 50, "{created_count}");
}

#[test]
fn direct_command_that_uses_tmpdir_gets_the_scratch_directory() {
    let permission_engine = PolicyFixture::new().open_engine(PermissionMode::Default);
    let expected = [("TMPDIR".to_owned(), permission_engine.context.workspace_roots.scratch().display().to_string())];
    assert_eq!(permission_engine.evaluate_command("ls $TMPDIR").unwrap_execution_policy().variables, expected);
}

#[cfg(target_os = "linux")]
#[test]
fn command_that_names_a_file_of_the_private_tmp_runs_sandboxed() {
    let permission_engine = PolicyFixture::new().open_engine(PermissionMode::AcceptEdits);
    let get_decisions = || {
        ["cat /tmp/private.csv", "rm /tmp/private.csv"]
            .map(|line| permission_engine.evaluate_command(line).get_outcome())
    };
    assert_eq!(get_decisions(), ["ask", "ask"]);
    fs::write(permission_engine.context.workspace_roots.scratch().join("private.csv"), "").unwrap();
    assert_eq!(get_decisions(), ["reading", "confined"]);
}

#[test]
fn dbt_is_sandboxed_only_on_a_local_duckdb_target() {
    assert_table(
        &create_dbt_fixture(),
        "\n[acceptEdits confined]\ndbt run\ndbt build --target memory\nuv run dbt test -s orders\ndbt docs generate
cd dags && dbt seed\ndbt parse --target prod
[acceptEdits ask]\ndbt run --target prod\ndbt run -t outside\ndbt run --target=cloud\ndbt run -t lake\ndbt run -t attached
DBT_TARGET=prod dbt run\nexport SHOP_TARGET=prod; dbt run\ndbt run --profile other\ndbt run --profiles-dir dags
dbt docs serve\ndbt deps",
    );
}

#[test]
fn dbt_profile_substitute_keeps_the_schema_and_no_credential() {
    let fixture = create_dbt_fixture();
    let text =
        read_substitute(&build_sandbox(&fixture, "dbt parse"), &fixture.root.join("home/.dbt/profiles.yml")).unwrap();
    assert!(["planted", "918273", "warehouse.example.test"].iter().all(|secret| !text.contains(secret)), "{text}");
    assert!(["analytics", "5432", "warehouse.duckdb", "parquet"].iter().all(|field| text.contains(field)), "{text}");
}

#[test]
fn dbt_profile_that_a_rule_withholds_has_no_substitute() {
    let fixture = create_dbt_fixture();
    fixture.set_rules(&json!({"rules": {"deny": ["Read(~/.dbt/**)"]}}));
    assert_eq!(build_sandbox(&fixture, "dbt parse").substitutes, []);
}

#[test]
fn startup_file_is_replaced_only_if_it_holds_a_credential() {
    let fixture = PolicyFixture::new();
    let [bashrc, profile] = [".bashrc", ".profile"].map(|name| fixture.root.join("home").join(name));
    fixture.write_file(&bashrc, "export EDITOR=vim\nexport SNOWFLAKE_PASSWORD=planted-7f3a9c\n");
    fixture.write_file(
        &profile,
        "export EDITOR=vim\nif [ \"$API_TOKEN\" = \"\" ]; then export API_TOKEN=$(pass show api); fi\n",
    );
    let sandbox = build_sandbox(&fixture, "pytest");
    let text = read_substitute(&sandbox, &bashrc).unwrap();
    assert!(text.contains("export EDITOR=vim\n") && !text.contains("planted"), "{text}");
    assert!(!sandbox.hidden_paths.contains(&profile));
}

#[test]
fn secrets_in_home_and_in_the_repository_around_the_project_are_hidden() {
    let mut fixture = PolicyFixture::new();
    fixture.project = fixture.root.join("work/project/services/orders");
    fixture.write_file(".astro/config.yaml", "project:\n  name: orders\n");
    let secrets = [
        "home/.pgpass",
        "home/.psql_history",
        "home/airflow/airflow.cfg",
        "home/projects/other/.env",
        "work/project/services/.env",
        "work/project/services/billing/deploy/prod/.env",
    ];
    for name in secrets {
        fixture.write_file(fixture.root.join(name), "secret");
    }
    let hidden_paths = build_sandbox(&fixture, "pytest").hidden_paths;
    for name in secrets.into_iter().chain(["work/project/.env"]) {
        assert!(hidden_paths.contains(&fixture.root.join(name)), "{name}");
    }
}

#[test]
fn prompt_lists_each_reason_once_then_the_consequence() {
    let permission_engine = PolicyFixture::new().open_engine(PermissionMode::AcceptEdits);
    let full_access =
        "If you approve, it runs with your files, credentials and network. Undo covers only the working directories.";
    for (command, reason, consequence) in [
        ("gh pr list", "`gh` needs your credentials or a service on this machine, and uses the network.", full_access),
        ("cat .env .env", "This reads .env, which holds a secret.", "If you approve, the model sees the secret."),
        ("read A; echo $A", "The command is too complex to check: it has `read`.", full_access),
        (
            "pytest && git commit -am x",
            "Git needs to write to .git, and `pytest` may run code or change files in the same command.",
            full_access,
        ),
    ] {
        assert_eq!(
            permission_engine.evaluate_command(command).unwrap_request().format_explanation(),
            format!("{reason} {consequence}")
        );
    }
}

#[test]
fn misplaced_restriction_is_refused_with_its_location() {
    let rules = json!(["Bash(touch:*)"]);
    for (document, location) in [
        (json!({"permissions": {"deny": rules}}), "`permissions.deny`"),
        (json!({"ask": rules}), "`ask`"),
        (json!({"rules": {"Deny": rules}}), "`rules.Deny`"),
        (json!({"Rules": {"deny": rules}}), "`Rules.deny`"),
        (json!({"rules.deny": rules}), "`\"rules.deny\"`"),
        (json!({"rules": {"pathDeny": ["a"]}}), "`rules.pathDeny`"),
        (json!({"path_deny": ["a"]}), "`path_deny`"),
        (json!({"profiles": [{"deny": "Bash"}]}), "`profiles[0].deny`"),
    ] {
        let fixture = PolicyFixture::new();
        fixture.set_rules(&document);
        let error = format!("{:#}", list_rules(&fixture.load_settings()).unwrap_err());
        assert!(error.contains("permissions.json") && error.contains(location), "{error}");
    }
}

#[test]
fn deny_list_in_the_settings_file_is_refused() {
    let fixture = PolicyFixture::new();
    fixture.write_file(".astro/otto/settings.json", r#"{"permissions": {"deny": ["Bash"]}}"#);
    let error = format!("{:#}", list_rules(&fixture.load_settings()).unwrap_err());
    assert!(error.contains("settings.json") && error.contains("`rules.deny` in "), "{error}");
}

#[test]
fn unknown_keys_that_restrict_nothing_are_accepted() {
    let fixture = PolicyFixture::new();
    fixture.set_rules(
        &json!({"permissions": {"deny": [], "allow": ["Bash"]}, "theme": "dark", "rules": {"deny": ["Delete"]}}),
    );
    assert_eq!(list_rules(&fixture.load_settings()).unwrap().len(), 1);
}

#[test]
fn file_created_after_the_first_command_is_hidden_by_a_read_rule() {
    let fixture = PolicyFixture::new();
    fixture.set_rules(&json!({"rules": {"deny": ["Read(*.parquet)", "Read(dags/*.csv)"]}}));
    let permission_engine = fixture.open_engine(PermissionMode::AcceptEdits);
    let get_withheld_paths =
        || permission_engine.evaluate_command("pytest").unwrap_execution_policy().sandbox.unwrap().denied_paths;
    assert_eq!(get_withheld_paths(), Vec::<PathBuf>::new());
    let names = ["dags/orders.csv", "node_modules/a/orders.parquet"];
    for name in names {
        fixture.write_file(name, "");
    }
    assert_eq!(get_withheld_paths(), names.map(|name| fixture.project.join(name)));
}

#[test]
fn restricting_rule_with_an_unknown_tool_name_is_refused() {
    for behavior in ["deny", "ask"] {
        let world = PolicyFixture::new();
        world.set_rules(&json!({"rules": {behavior: ["Shell(git push:*)"]}}));
        let error = format!("{:#}", list_rules(&world.load_settings()).unwrap_err());
        assert!(error.contains("permissions.json") && error.contains("`Shell(git push:*)` names no tool"), "{error}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn sandboxed_line_creates_a_new_tmp_file_in_the_private_tmp() {
    let world = PolicyFixture::new();
    let path = format!("/tmp/{}.txt", world.root.file_name().unwrap().display());
    let verdict =
        world.open_engine(PermissionMode::AcceptEdits).evaluate_command(&format!("python3 x.py > {path}; tail {path}"));
    assert_eq!(verdict.get_outcome(), "confined");
    assert!(verdict.unwrap_execution_policy().warnings[0].starts_with(&format!("{path} is in the sandbox's own /tmp")));
}

#[test]
fn sandboxed_line_asks_before_it_writes_an_existing_file_of_the_host_tmp() {
    let (world, file) = (PolicyFixture::new(), tempfile::NamedTempFile::new_in("/tmp").unwrap());
    assert_eq!(
        world
            .open_engine(PermissionMode::AcceptEdits)
            .evaluate_command(&format!("python3 x.py > {}", file.path().display()))
            .get_outcome(),
        "ask"
    );
}

#[test]
fn dbt_gets_placeholder_variables_unless_it_could_log_in_with_them() {
    let world = PolicyFixture::new();
    world.write_file("profiles.yml", "shop: {outputs: {default: {password: \"{{ env_var('DBT_PASSWORD') }}\"}}}\n");
    let variables = [
        ("HOME", world.root.join("home")),
        ("OTTO_HOME", world.root.join("state")),
        ("DBT_PASSWORD", "planted".into()),
    ];
    let settings =
        Settings::load(ChatFlags::default(), variables.into_iter().collect(), world.project.clone()).unwrap();
    for (mode, command, expected_count) in [
        (PermissionMode::AcceptEdits, "dbt compile", 1),
        (PermissionMode::BypassPermissions, "dbt parse", 1),
        (PermissionMode::BypassPermissions, "dbt parse && dbt compile", 0),
    ] {
        let gate = world.open_engine_with_settings(settings.clone(), mode);
        let expected = vec![("DBT_PASSWORD".to_owned(), "redacted".to_owned()); expected_count];
        assert_eq!(gate.evaluate_command(command).unwrap_execution_policy().variables, expected, "{command}");
    }
}
