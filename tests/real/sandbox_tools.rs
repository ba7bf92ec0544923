//! Everyday tools in the real sandbox: `/tmp`, package managers, dbt, git and GnuPG.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::Path;

use otto::protocol::{PermissionMode, ToolOutcome, ToolResult};
use otto::settings::ChatFlags;
use serde_json::json;

use crate::sandbox::support::ShellCaller;
use crate::support::scratch::{OTTO, ScratchEnvironment};

fn create_scratch(virtualenv_variable: &str) -> ScratchEnvironment {
    let virtualenv = std::env::var(virtualenv_variable).expect("run this through .ci/real-parts");
    ScratchEnvironment::new().with_env("PATH", format!("{virtualenv}/bin:/usr/bin:/bin"))
}

fn open_chat(scratch: ScratchEnvironment) -> ShellCaller {
    ShellCaller::open(scratch, PermissionMode::AcceptEdits, ChatFlags::default())
}

/// Runs `script` outside Otto, and returns its standard output.
#[track_caller]
fn run_as_user(scratch: &ScratchEnvironment, script: &str) -> String {
    let output = scratch.create_command("bash").args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
}

#[track_caller]
fn run_successfully(shell: &mut ShellCaller, command: &str) -> String {
    let result = shell.call_bash(json!({"command": command}));
    assert_eq!(result.outcome, ToolOutcome::Done, "{result:?}");
    result.content
}

fn run_approved(shell: &mut ShellCaller, command: &str) -> ToolResult {
    shell.start_call(json!({"command": command}));
    shell.chat.allow_once();
    shell.finish_call()
}

fn check_permission(scratch: &ScratchEnvironment, command: &str) -> String {
    scratch.run_otto(&["permissions", "check", "--permission-mode", "acceptEdits", "--", command]).expect_success()
}

fn create_repository(scratch: &ScratchEnvironment) {
    scratch.write(scratch.home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.invalid\n");
    scratch.write("dags/a.py", "first\n");
    run_as_user(scratch, "git init -qb main; git add -A; git commit -qm first");
}

fn write_wheel(scratch: &ScratchEnvironment) {
    let files = [
        ("linter.py", "def main():\n    print(6 * 7000)\n"),
        ("linter-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: linter\nVersion: 1\n"),
        ("linter-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
        ("linter-1.dist-info/entry_points.txt", "[console_scripts]\nlinter = linter:main\n"),
        ("linter-1.dist-info/RECORD", ""),
    ];
    let path = scratch.write("../index/linter-1-py3-none-any.whl", "");
    let mut wheel = zip::ZipWriter::new(fs::File::create(path).unwrap());
    for (name, content) in files {
        wheel.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        wheel.write_all(content.as_bytes()).unwrap();
    }
    wheel.finish().unwrap();
}

#[test]
fn tmp_is_private_and_lasts_for_the_chat() {
    let mut shell = open_chat(ScratchEnvironment::new());
    let path = format!("/tmp/{}.csv", shell.scratch.root.file_name().unwrap().display());
    shell.run_script(&format!("echo rows > {path}"));
    assert_eq!(shell.run_script(&format!("cat {path}")).content, "rows");
    assert!(!Path::new(&path).exists());
}

#[test]
fn shell_command_and_read_tool_find_what_a_script_wrote_to_tmp() {
    let mut shell = open_chat(ScratchEnvironment::new());
    shell.run_script("echo rows > /tmp/otto-test-report.csv");
    assert_eq!(run_successfully(&mut shell, "cat /tmp/otto-test-report.csv"), "rows");
    assert_eq!(run_successfully(&mut shell, "cat $TMPDIR/otto-test-report.csv"), "rows");
    let read_call = crate::support::model::ModelStep::call("read", json!({"path": "/tmp/otto-test-report.csv"}));
    shell.model.push_steps([read_call, crate::support::model::ModelStep::text("Done.")]);
    shell.chat.send("Go.");
    assert!(shell.finish_call().content.contains("rows"));
}

#[test]
fn file_in_the_host_tmp_is_explained_unless_the_command_names_it() {
    let mut file = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    file.write_all(b"rows").unwrap();
    let command = format!("cat {}", file.path().display());
    let mut shell =
        ShellCaller::open(ScratchEnvironment::new(), PermissionMode::BypassPermissions, ChatFlags::default());
    assert_eq!(run_successfully(&mut shell, &command), "rows");
    let result = shell.run_script(&command);
    assert!(result.content.contains("has its own /tmp"), "{result:?}");
}

#[test]
fn virtualenv_in_the_host_tmp_is_visible_and_read_only() {
    let virtualenv = tempfile::tempdir_in("/tmp").unwrap();
    let scratch = create_scratch("OTTO_TEST_TOOLS_VENV");
    run_as_user(&scratch, &format!("python -m venv --without-pip {}", virtualenv.path().display()));
    symlink(virtualenv.path(), scratch.project.join(".venv")).unwrap();
    let result = open_chat(scratch).run_script(".venv/bin/python -c 'print(6 * 7000)'; touch .venv/new");
    assert!(result.content.starts_with("42000") && !virtualenv.path().join("new").exists(), "{result:?}");
}

#[test]
fn poetry_uses_its_existing_virtualenv_and_cannot_change_it() {
    let scratch = create_scratch("OTTO_TEST_MANAGERS_VENV");
    let manifest =
        "[project]\nname = 'orders'\nversion = '1'\nrequires-python = '>=3.9'\n[tool.poetry]\npackage-mode = false\n";
    scratch.write("pyproject.toml", manifest);
    let site_packages = run_as_user(&scratch, "poetry run python -c 'import site; print(site.getsitepackages()[0])'");
    let source = "print(6 * 7000)\nopen(__file__, 'w')\n";
    let module = scratch.write(Path::new(&site_packages).join("dependency.py"), source);
    let mut shell = open_chat(scratch);
    let result = shell.call_bash(json!({"command": "poetry run python -c 'import dependency'"}));
    assert!(
        result.content.lines().any(|line| line == "42000") && result.content.contains("Read-only file system"),
        "{result:?}"
    );
    assert_eq!(shell.scratch.read(module), source);
}

#[test]
fn commit_runs_installed_pre_commit_hooks_beside_unstaged_changes() {
    let scratch = create_scratch("OTTO_TEST_MANAGERS_VENV");
    create_repository(&scratch);
    scratch.write("../hooks/.pre-commit-hooks.yaml", "- {id: greet, name: greet, entry: 'true', language: system}\n");
    let hooks = scratch.root.join("hooks");
    scratch.write(
        ".pre-commit-config.yaml",
        format!("repos:\n- {{repo: '{}', rev: v1.0, hooks: [{{id: greet}}]}}\n", hooks.display()),
    );
    run_as_user(&scratch, "cd ../hooks; git init -q; git add -A; git commit -qm hooks; git tag v1.0");
    run_as_user(&scratch, "pre-commit install; git add -A; git commit -qm configure; rm -rf ../hooks");
    scratch.write("dags/a.py", "unstaged\n");
    scratch.write("dags/b.py", "new\n");
    let mut shell = open_chat(scratch);
    let output = run_successfully(&mut shell, "git add dags/b.py && git commit -m second");
    assert!(output.contains("greet") && output.contains("Passed"), "{output}");
    assert_eq!(run_as_user(&shell.scratch, "git status --short"), " M dags/a.py");
}

/// Fills the user's uv cache by running `uvx linter` against a package index, which then stops.
fn create_scratch_with_uv_cache() -> ScratchEnvironment {
    let scratch = create_scratch("OTTO_TEST_MANAGERS_VENV");
    write_wheel(&scratch);
    scratch.write(
        "../index/simple/linter/index.html",
        "<a href='../../linter-1-py3-none-any.whl'>linter-1-py3-none-any.whl</a>",
    );
    let fill_cache = "python -u -m http.server -b 127.0.0.1 -d ../index 0 > ../server.log 2>&1 &
        trap \"kill $!\" EXIT
        until port=$(grep -om1 'port [0-9]*' ../server.log); do sleep 0.05; done
        export UV_DEFAULT_INDEX=http://127.0.0.1:${port#port }/simple
        uvx -q linter >&2; echo $UV_DEFAULT_INDEX";
    let index_url = run_as_user(&scratch, fill_cache);
    scratch.with_env("UV_DEFAULT_INDEX", index_url)
}

#[track_caller]
fn assert_prints_without_changing_uv_cache(scratch: ScratchEnvironment, script: &str, expected: &str) {
    let list_cache = "find ~/.cache/uv -printf '%p %T@\\n' | sort";
    let cache_before = run_as_user(&scratch, list_cache);
    let mut shell = open_chat(scratch);
    assert_eq!(shell.run_script(script).content, expected);
    assert_eq!(run_as_user(&shell.scratch, list_cache), cache_before);
}

#[test]
fn uv_installs_a_wheel_from_the_users_cache() {
    let script = "uv venv -q && uv pip install -q linter && .venv/bin/linter";
    assert_prints_without_changing_uv_cache(create_scratch_with_uv_cache(), script, "42000");
}

/// Puts a `bwrap` on `PATH` that rejects the overlay options, as versions before 0.11 do.
fn disable_overlays(scratch: ScratchEnvironment) -> ScratchEnvironment {
    let source = "#!/bin/sh\ncase \"$*\" in *--overlay-src*) exit 1 ;; esac\nexec /usr/bin/bwrap \"$@\"\n";
    scratch.write(scratch.home.join("bin/bwrap"), source);
    run_as_user(&scratch, "chmod +x ~/bin/bwrap");
    let search_path = format!("{}/bin:{}", scratch.home.display(), scratch.env["PATH"]);
    scratch.with_env("PATH", search_path)
}

#[test]
fn uvx_reuses_its_cached_environment_without_overlays() {
    assert_prints_without_changing_uv_cache(disable_overlays(create_scratch_with_uv_cache()), "uvx -q linter", "42000");
}

#[test]
fn uv_unpacks_a_cached_wheel_again_without_overlays() {
    let scratch = disable_overlays(create_scratch("OTTO_TEST_MANAGERS_VENV"));
    write_wheel(&scratch);
    let script = "uv venv -q --clear && uv pip install -q --offline ../index/*.whl && .venv/bin/linter";
    run_as_user(&scratch, script);
    assert_prints_without_changing_uv_cache(scratch, script, "42000");
}

#[test]
fn uvx_runs_an_installed_tool() {
    let scratch = create_scratch("OTTO_TEST_MANAGERS_VENV");
    write_wheel(&scratch);
    run_as_user(&scratch, "uv tool install -q --offline --no-index --find-links ../index linter");
    let mut shell = open_chat(scratch);
    assert_eq!(
        shell.run_script("uv tool list | head -1; uvx -q --no-index --find-links ../index linter").content,
        "linter v1\n42000"
    );
}

#[test]
fn pipx_lists_its_installed_tools() {
    let scratch = create_scratch("OTTO_TEST_MANAGERS_VENV").with_env("UV_OFFLINE", "1").with_env("PIP_NO_INDEX", "1");
    write_wheel(&scratch);
    run_as_user(&scratch, "pipx install ../index/linter-1-py3-none-any.whl");
    let output = run_successfully(&mut open_chat(scratch), "pipx list --short");
    assert!(output.contains("linter 1"), "{output}");
}

fn open_dbt_project() -> ShellCaller {
    let scratch = create_scratch("OTTO_TEST_DBT_VENV");
    let profiles = "shop:\n  target: dev\n  outputs:\n    dev: {type: duckdb, path: shop.duckdb}\n    prod:
      {type: postgres, host: db.example.invalid, port: 5432, user: etl, password: planted, dbname: shop, schema: marts}\n";
    scratch.write(scratch.home.join(".dbt/profiles.yml"), profiles);
    scratch.write("dbt_project.yml", "name: shop\nprofile: shop\n");
    scratch.write("models/orders.sql", "select '{{ target.schema }}' as target_schema\n");
    open_chat(scratch)
}

#[test]
fn dbt_compiles_for_a_warehouse_without_its_credentials() {
    let mut shell = open_dbt_project();
    let output = run_successfully(&mut shell, "dbt compile --target prod -s orders");
    assert!(output.contains("select 'marts' as target_schema"), "{output}");
    let profiles = shell.run_script("base64 ~/.dbt/profiles.yml > profiles.txt");
    let profiles_text = run_as_user(&shell.scratch, "base64 -d profiles.txt");
    assert!(profiles_text.contains("marts") && !profiles_text.contains("planted"), "{profiles:?}");
}

#[test]
fn dbt_compiles_with_a_project_profile_that_reads_a_credential_variable() {
    let scratch = create_scratch("OTTO_TEST_DBT_VENV").with_env("WAREHOUSE_PASSWORD", "planted");
    let target = r#"{type: postgres, host: db.example.invalid, port: 5432, user: etl, dbname: shop, schema: marts,
        password: "{{ env_var('WAREHOUSE_PASSWORD') }}"}"#;
    scratch.write("profiles.yml", format!("shop:\n  outputs:\n    default: {target}\n"));
    scratch.write("dbt_project.yml", "name: shop\nprofile: shop\n");
    scratch.write("models/orders.sql", "select '{{ env_var('WAREHOUSE_PASSWORD') | upper }}' as value\n");
    let output = run_successfully(&mut open_chat(scratch), "dbt compile -s orders");
    assert!(output.contains("select 'REDACTED' as value"), "{output}");
}

#[test]
fn dbt_builds_a_local_duckdb_target_without_approval() {
    let mut shell = open_dbt_project();
    let output = run_successfully(&mut shell, "dbt build");
    assert!(output.contains("PASS=1") && shell.scratch.project.join("shop.duckdb").exists(), "{output}");
}

#[test]
fn failure_names_the_hidden_dotenv_and_success_does_not() {
    let mut shell = open_chat(ScratchEnvironment::new());
    shell.scratch.write(".env", "KEY=planted");
    assert!(shell.run_script("exit 3").content.contains("/.env from this command"));
    assert_eq!(shell.run_script("echo done").content, "done");
}

#[test]
fn script_cannot_copy_secrets_from_home_or_through_a_link() {
    let scratch = ScratchEnvironment::new();
    let paths = [".pgpass", ".bash_history", "airflow/airflow.cfg", "../project/envs/staging", "../vault/.env"];
    for path in paths {
        scratch.write(scratch.home.join(path), "planted\n");
    }
    scratch.write(scratch.home.join(".bashrc"), "export API_TOKEN=planted-7f3a9c\nexport EDITOR=vim\n");
    symlink("envs/staging", scratch.project.join(".env.local")).unwrap();
    symlink("../vault/.env", scratch.project.join("settings.txt")).unwrap();
    let mut shell = open_chat(scratch);
    shell.run_script(&format!("exec > copy.txt; cd; cat .bashrc {}", paths.join(" ")));
    let copy = shell.scratch.read("copy.txt");
    assert!(copy.contains("EDITOR=vim") && !copy.contains("planted"), "{copy}");
}

#[test]
fn signed_commit_asks_and_then_starts_the_agent() {
    let scratch = ScratchEnvironment::new();
    create_repository(&scratch);
    run_as_user(
        &scratch,
        "gpg -q --batch --passphrase '' --quick-gen-key test@example.invalid ed25519 sign; gpgconf --kill all
         git config --global commit.gpgsign true; git config --global user.signingkey test@example.invalid",
    );
    let mut shell = open_chat(scratch);
    let result = run_approved(&mut shell, "git commit --allow-empty -m signed");
    let signature = run_as_user(&shell.scratch, "git log -1 --format='%s %G?'; gpgconf --kill all");
    assert_eq!(signature, "signed G", "{result:?}");
}

fn create_clone_with_remote_branch() -> ScratchEnvironment {
    let scratch = ScratchEnvironment::new();
    create_repository(&scratch);
    run_as_user(
        &scratch,
        "git branch topic; git clone -q --bare . ../origin.git; git branch -qD topic; git branch local
         git remote add origin ../origin.git; git fetch -q origin; git branch -q tracking origin/main",
    );
    scratch
}

#[test]
fn git_asks_exactly_when_it_would_change_an_upstream() {
    let scratch = create_clone_with_remote_branch();
    for (command, expected) in [
        ("git switch topic", true),
        ("git checkout topic", true),
        ("git checkout -qb fix origin/main", true),
        ("git branch fix origin/topic", true),
        ("git branch -d tracking", true),
        ("git switch local", false),
        ("git switch tracking", false),
        ("git switch -c fix", false),
        ("git switch --no-track -c fix origin/main", false),
        ("git switch --detach origin/topic", false),
        ("git branch -d local", false),
    ] {
        let decision = check_permission(&scratch, command);
        assert_eq!(
            (decision.starts_with("ask"), decision.contains("upstream")),
            (expected, expected),
            "{command}: {decision}"
        );
    }
}

#[test]
fn approved_switch_records_the_upstream() {
    let mut shell = open_chat(create_clone_with_remote_branch());
    let result = run_approved(&mut shell, "git switch topic");
    assert_eq!(run_as_user(&shell.scratch, "git status --short --branch"), "## topic...origin/topic", "{result:?}");
}

#[test]
fn git_asks_exactly_when_it_would_replace_a_protected_file() {
    let scratch = ScratchEnvironment::new();
    scratch.write(".astro/config.yaml", "project:\n  name: orders\n");
    create_repository(&scratch);
    run_as_user(
        &scratch,
        "git switch -qc plain; echo second > dags/a.py; git commit -qam plain
         git switch -qc renamed main; echo '# renamed' >> .astro/config.yaml; git commit -qam rename
         git switch -q main; echo '# stashed' >> .astro/config.yaml; git stash -q",
    );
    for (command, expected) in [
        ("git switch renamed", true),
        ("git checkout -", true),
        ("git merge renamed", true),
        ("git rebase renamed", true),
        ("git cherry-pick renamed", true),
        ("git stash pop", true),
        ("git switch plain", false),
        ("git merge -m renamed plain", false),
        ("git cherry-pick plain", false),
        ("git stash", false),
    ] {
        let decision = check_permission(&scratch, command);
        assert_eq!(
            (decision.starts_with("ask"), decision.contains("config.yaml")),
            (expected, expected),
            "{command}: {decision}"
        );
    }
}

#[test]
fn script_and_commit_in_one_line_both_take_effect_in_bypass_mode() {
    let scratch = ScratchEnvironment::new();
    scratch.write("config/airflow.cfg", "fernet_key = planted\n");
    scratch.write("step.sh", "echo second > dags/a.py");
    create_repository(&scratch);
    let mut shell = ShellCaller::open(scratch, PermissionMode::BypassPermissions, ChatFlags::default());
    run_successfully(&mut shell, "sh step.sh && git commit -qam second");
    assert_eq!(run_as_user(&shell.scratch, "git show --name-only --format=%s"), "second\n\ndags/a.py");
}

#[test]
fn airflow_discovery_runs_no_docker_from_the_project() {
    let scratch = create_scratch("OTTO_TEST_TOOLS_VENV");
    for (path, label) in [(".venv/bin/docker", "project"), ("../home/bin/docker", "user")] {
        scratch.write(path, format!("#!/bin/sh\necho {label} >> {}/calls.log\n", scratch.root.display()));
    }
    // Discovery asks Docker only about a port whose listener has a forwarder's name.
    let script = format!(
        r#"chmod +x .venv/bin/docker ~/bin/docker; ln -s "$(realpath "$(command -v python)")" ../docker-proxy
        ../docker-proxy -u -m http.server -b 127.0.0.1 0 > ../server.log 2>&1 &
        trap "kill $!" EXIT
        until port=$(grep -om1 'port [0-9]*' ../server.log); do sleep 0.05; done
        mkdir .astro; echo "api-server: {{port: ${{port#port }}}}" > .astro/config.yaml
        PATH=$PWD/.venv/bin:~/bin {OTTO} af health >&2 || true; sort -u ../calls.log"#
    );
    assert_eq!(run_as_user(&scratch, &script), "user");
}
