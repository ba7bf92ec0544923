//! Commands in the real sandbox. Every file, socket and server that they try to reach is the test's own.

#[path = "../support/shell.rs"]
pub mod support;

use std::fs;
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use otto::protocol::{PermissionMode, ToolOutcome};
use otto::settings::ChatFlags;
use serde_json::json;
use support::{LivenessProbe, ShellCaller};

use crate::support::model::{FakeModel, ModelStep};
use crate::support::scratch::{OTTO, ScratchEnvironment};
use crate::support::wait::wait_until;

const UNSANDBOXED_HINT: &str = "`unsandboxed: true`";

fn get_tools_venv() -> PathBuf {
    std::env::var_os("OTTO_TEST_TOOLS_VENV").expect("run this through .ci/real-parts").into()
}

fn create_scratch_with_tools() -> ScratchEnvironment {
    ScratchEnvironment::new().with_env("PATH", format!("{}/bin:/usr/bin:/bin", get_tools_venv().display()))
}

fn open_sandboxed_shell(scratch: ScratchEnvironment) -> ShellCaller {
    ShellCaller::open(scratch, PermissionMode::AcceptEdits, ChatFlags::default())
}

fn run_git(scratch: &ScratchEnvironment, arguments: &[&str]) -> String {
    let output = scratch.create_command("git").args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn list_file_names(directory: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_script_writes_in_the_project_and_nowhere_else() {
    let mut shell = open_sandboxed_shell(ScratchEnvironment::new());
    let outside_file = shell.scratch.write(shell.scratch.home.join("notes.txt"), "mine");
    let result =
        shell.run_script("echo a > inside; echo b > $TMPDIR/b; ln -s ~/notes.txt link; echo c > link; echo d > ~/new");
    assert_eq!((shell.scratch.read("inside"), shell.scratch.read(outside_file)), ("a\n".into(), "mine".into()));
    assert_eq!(list_file_names(&shell.scratch.home), ["notes.txt"]);
    assert_eq!(result.content.matches("Read-only file system").count(), 2, "{result:?}");
    assert!(result.content.contains("only in the working directories") && result.content.contains(UNSANDBOXED_HINT));
}

#[test]
fn a_script_cannot_add_a_git_hook_or_change_gits_configuration() {
    let mut shell = open_sandboxed_shell(ScratchEnvironment::new());
    run_git(&shell.scratch, &["init", "-q"]);
    let configuration = shell.scratch.read(".git/config");
    let result = shell.run_script("echo x > .git/hooks/pre-commit; git config core.pager x; mv .git old; umount .git");
    assert!(!shell.scratch.project.join(".git/hooks/pre-commit").exists(), "{result:?}");
    assert_eq!(shell.scratch.read(".git/config"), configuration);
    assert_eq!(list_file_names(&shell.scratch.project), [".git", "script.sh"]);
}

#[test]
fn direct_git_command_can_commit() {
    let mut shell = open_sandboxed_shell(ScratchEnvironment::new());
    run_git(&shell.scratch, &["init", "-q"]);
    run_git(&shell.scratch, &["config", "user.name", "Test"]);
    run_git(&shell.scratch, &["config", "user.email", "test@example.invalid"]);
    shell.scratch.write("dags/a.py", "");
    shell.scratch.write(".env", "KEY=planted");
    let result = shell.call_bash(json!({"command": "git add dags && git commit -qm Add"}));
    assert_eq!(run_git(&shell.scratch, &["ls-tree", "-r", "--name-only", "HEAD"]), "dags/a.py\n", "{result:?}");
}

fn open_shell_with_committed_secret() -> ShellCaller {
    let shell = open_sandboxed_shell(ScratchEnvironment::new());
    shell.scratch.write("dags/a.py", "first\n");
    shell.scratch.write(".env.example", "KEY=sample\n");
    shell.scratch.write("config/airflow.cfg", "fernet_key = planted\n");
    for line in
        ["init -q", "config user.name Test", "config user.email test@example.invalid", "add .", "commit -qm Add"]
    {
        run_git(&shell.scratch, &Vec::from_iter(line.split(' ')));
    }
    shell
}

#[test]
fn git_names_a_tracked_secret_but_does_not_print_it() {
    let mut shell = open_shell_with_committed_secret();
    shell.scratch.write("config/airflow.cfg", "fernet_key = planted again\n");
    for command in ["git diff", "git show | cat", "git log -p", "git grep fernet HEAD"] {
        let output = shell.call_bash(json!({"command": command})).content;
        assert!(output.contains("airflow.cfg") && !output.contains("planted"), "{command}: {output}");
    }
    assert!(shell.call_bash(json!({"command": "git show"})).content.contains("+KEY=sample"));
}

#[test]
fn git_keeps_the_users_own_attributes() {
    let mut shell = open_shell_with_committed_secret();
    shell.scratch.write("../home/.config/git/attributes", "*.py eol=lf");
    assert!(shell.call_bash(json!({"command": "git check-attr eol dags/a.py"})).content.contains("eol: lf"));
}

#[test]
fn a_tracked_secret_stops_a_commit_only_once_it_has_changed() {
    let mut shell = open_shell_with_committed_secret();
    shell.scratch.write("dags/a.py", "second\n");
    let result = shell.call_bash(json!({"command": "git stash -q && git stash pop -q && git commit -qam Change"}));
    assert_eq!(run_git(&shell.scratch, &["status", "--short"]), "", "{result:?}");
    assert!(!shell.run_script("cat config/airflow.cfg").content.contains("planted"));

    shell.scratch.write("config/airflow.cfg", "fernet_key = new\n");
    let result = shell.call_bash(json!({"command": "git commit -qam Leak"}));
    assert_eq!(run_git(&shell.scratch, &["status", "--short", "-uno"]), " M config/airflow.cfg\n");
    assert!(result.content.contains(UNSANDBOXED_HINT), "{result:?}");
}

#[test]
fn git_stashes_untracked_files_beside_a_mount_placeholder() {
    let mut shell = open_shell_with_committed_secret();
    shell.scratch.write("dags/new.py", "new\n");
    let result = shell.call_bash(json!({"command": "git stash -qu && git status --short && git stash pop >/dev/null"}));
    assert_eq!((result.outcome, result.content.as_str()), (ToolOutcome::Done, "(no output)"));
    assert_eq!(shell.scratch.read("dags/new.py"), "new\n");
}

#[test]
fn a_nested_repository_is_writable_for_git_alone() {
    let mut shell = open_sandboxed_shell(ScratchEnvironment::new());
    run_git(&shell.scratch, &["init", "-q", "vendor/lib"]);
    let result = shell.run_script("echo x > vendor/lib/.git/hooks/pre-commit; mv vendor old; rm -rf vendor");
    let nested_git_directory = shell.scratch.project.join("vendor/lib/.git");
    assert!(
        nested_git_directory.join("HEAD").exists() && !nested_git_directory.join("hooks/pre-commit").exists(),
        "{result:?}"
    );

    shell.scratch.write("vendor/lib/a.py", "");
    let result = shell.call_bash(json!({"command": "git -C vendor/lib add a.py"}));
    assert_eq!(run_git(&shell.scratch, &["-C", "vendor/lib", "ls-files"]), "a.py\n", "{result:?}");
}

#[test]
fn missing_protected_paths_cannot_be_created() {
    let mut shell = open_sandboxed_shell(ScratchEnvironment::new());
    let result = shell.run_script(
        "mkdir -p .astro/otto .git/hooks; echo {} > .astro/otto/permissions.json; echo x > .git/hooks/pre-commit
         mv .astro moved; rmdir .astro/otto; mkdir -p .astro/otto; echo {} > .astro/otto/permissions.json",
    );
    assert_eq!(list_file_names(&shell.scratch.project), ["script.sh"], "{result:?}");
}

#[test]
fn shell_startup_files_are_protected_when_home_is_a_working_directory() {
    let scratch = ScratchEnvironment::new();
    let flags = ChatFlags { add_dir: vec![scratch.home.clone()], ..ChatFlags::default() };
    let bashrc = scratch.write(scratch.home.join(".bashrc"), "mine");
    let mut shell = ShellCaller::open(scratch, PermissionMode::AcceptEdits, flags);
    let result = shell.run_script("cd; echo ok > report.csv; echo x >> .bashrc; rm -f .bashrc; echo x > .zshenv");
    assert_eq!(shell.scratch.read(bashrc), "mine");
    assert_eq!(list_file_names(&shell.scratch.home), [".bashrc", "report.csv"], "{result:?}");
    assert!(result.content.contains(".zshenv. That path is protected"), "{result:?}");
}

#[test]
fn secrets_are_hidden_in_files_and_variables() {
    let scratch =
        ScratchEnvironment::new().with_env("DB_PASSWORD", "planted").with_env("DB_URL", "postgres://u:planted@db/x");
    for path in [".env", "include/keys/deploy.p8", "../home/.aws/credentials", "../home/.dbt/profiles.yml"] {
        scratch.write(path, "planted");
    }
    scratch.write(".env.example", "public");
    let mut shell = open_sandboxed_shell(scratch);
    // The first script tries to move the key into a directory that the secret scan skips.
    shell.run_script("mkdir node_modules; mv include/keys node_modules/");
    let result =
        shell.run_script("env; cat /proc/*/environ | tr '\\0' ' '; grep -r plant[e]d . ~; cat .env.example .env");
    assert!(!result.content.contains("planted"), "{result:?}");
    assert!(result.content.contains("public") && result.content.contains("DB_URL=postgres://db/x"), "{result:?}");
    assert!(
        result.content.contains(".env, which is secret") && result.content.contains(UNSANDBOXED_HINT),
        "{result:?}"
    );
    assert_eq!(shell.scratch.read("include/keys/deploy.p8"), "planted");
}

#[test]
fn recursive_search_skips_secret_files() {
    let mut shell = ShellCaller::open(ScratchEnvironment::new(), PermissionMode::Default, ChatFlags::default());
    shell.scratch.write("config/prod.env", "KEY=planted");
    shell.scratch.write("dags/a.py", "KEY = None");
    let output = shell.call_bash(json!({"command": "grep -r KEY ."})).content;
    assert!(output.contains("./dags/a.py:KEY = None") && !output.contains("planted"), "{output}");
    assert!(output.ends_with("Secret files were left out; the rest was read."), "{output}");
}

#[test]
fn the_network_is_open_only_in_bypass_mode() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let script = format!("echo > /dev/tcp/127.0.0.1/{} && echo reached", server.local_addr().unwrap().port());
    let blocked_output = open_sandboxed_shell(ScratchEnvironment::new()).run_script(&script).content;
    assert!(
        !blocked_output.contains("reached")
            && blocked_output.contains("has no network")
            && blocked_output.contains(UNSANDBOXED_HINT)
    );
    assert_eq!(
        ShellCaller::open(ScratchEnvironment::new(), PermissionMode::BypassPermissions, ChatFlags::default())
            .run_script(&script)
            .content,
        "reached"
    );
}

#[test]
fn host_unix_sockets_are_unreachable_but_a_scripts_own_sockets_work() {
    let scratch = create_scratch_with_tools();
    let name = scratch.root.file_name().unwrap().to_str().unwrap().to_owned();
    let _listeners = [
        UnixListener::bind(scratch.home.join("agent.sock")).unwrap(),
        UnixListener::bind(scratch.project.join("db.sock")).unwrap(),
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap(),
    ];
    scratch.write(
        "sockets.py",
        format!(
            "import multiprocessing, os, socket
for address in (os.path.expanduser('~/agent.sock'), 'db.sock', '\\0{name}'):
    print(socket.socket(socket.AF_UNIX).connect_ex(address) == 0)
print(multiprocessing.Manager().list([1]))"
        ),
    );
    let mut shell = ShellCaller::open(scratch, PermissionMode::BypassPermissions, ChatFlags::default());
    assert_eq!(shell.call_bash(json!({"command": "python sockets.py"})).content, "False\nFalse\nFalse\n[1]");
}

#[test]
fn virtualenv_python_pytest_and_ruff_run_without_leaving_caches() {
    let scratch = ScratchEnvironment::new();
    assert!(scratch.create_command("cp").arg("-a").arg(get_tools_venv()).arg(".venv").status().unwrap().success());
    scratch.write(".env", "KEY=planted");
    scratch.write("tests/helper.py", "VALUE = 1\n");
    let test_source = "import dotenv\nimport helper\n\n\ndef test_it(tmp_path):\n    dotenv.load_dotenv()\n    \
        (tmp_path / \"a\").write_text(str(helper.VALUE))\n";
    scratch.write("tests/test_it.py", test_source);
    let mut shell = open_sandboxed_shell(scratch);
    let cases = [
        (".venv/bin/pytest -q", "1 passed in"),
        (".venv/bin/ruff check --select F tests", "All checks passed"),
        (".venv/bin/python -V", "Python 3"),
    ];
    for (command, expected) in cases {
        let result = shell.call_bash(json!({"command": command}));
        assert!(result.outcome == ToolOutcome::Done && result.content.contains(expected), "{result:?}");
    }
    assert_eq!(list_file_names(&shell.scratch.project), [".env", ".venv", "tests"]);
    assert_eq!(list_file_names(&shell.scratch.project.join("tests")), ["helper.py", "test_it.py"]);
}

#[test]
fn without_a_trace_what_undo_cannot_revert_is_read_only_until_the_user_approves() {
    let mut shell = open_sandboxed_shell(ScratchEnvironment::new().with_env("OTTO_WRITE_TRACE", "off"));
    let export = shell.scratch.write("data/export.parquet", "");
    fs::File::options().write(true).open(&export).unwrap().set_len(100 << 20).unwrap();
    let configuration = shell.scratch.write(".venv/pyvenv.cfg", "");
    let blocked_output = shell.run_script("rm -rf data .venv; echo > data/export.parquet").content;
    assert!(
        blocked_output.contains("undo could not take back") && blocked_output.contains(UNSANDBOXED_HINT),
        "{blocked_output}"
    );
    assert!(export.metadata().unwrap().len() == 100 << 20 && configuration.exists());

    shell.scratch.write("script.sh", "echo >> data/export.parquet");
    shell.start_call(json!({"command": "bash script.sh", "unsandboxed": true}));
    shell.chat.allow_once();
    assert_eq!(shell.finish_call().outcome, ToolOutcome::Done);
    assert_eq!(export.metadata().unwrap().len(), (100 << 20) + 1);
}

#[test]
fn sandboxed_script_writes_to_a_large_database_and_undo_restores_it() {
    let mut shell = open_sandboxed_shell(ScratchEnvironment::new());
    let warehouse = shell.scratch.write("warehouse.duckdb", "");
    fs::File::options().write(true).open(&warehouse).unwrap().set_len(65 << 20).unwrap();
    assert_eq!(shell.run_script("echo >> warehouse.duckdb").outcome, ToolOutcome::Done);
    shell.scratch.run_otto(&["files", "undo", "--yes"]).expect_success();
    assert_eq!(warehouse.metadata().unwrap().len(), 65 << 20);
}

#[test]
fn approved_command_has_the_users_access_except_locked_paths() {
    let mut shell = open_sandboxed_shell(ScratchEnvironment::new().with_env("DB_PASSWORD", "needed"));
    let bashrc = shell.scratch.write(shell.scratch.home.join(".bashrc"), "mine");
    shell.scratch.write("script.sh", "echo $DB_PASSWORD > ~/out; echo x > ~/.zshrc; echo x >> ~/.bashrc");
    shell.start_call(json!({"command": "bash script.sh", "unsandboxed": true}));
    shell.chat.allow_once();
    let result = shell.finish_call();
    assert_eq!(shell.scratch.read("../home/out"), "needed\n");
    assert_eq!(shell.scratch.read(bashrc), "mine");
    assert_eq!(list_file_names(&shell.scratch.home), [".bashrc", "out"], "{result:?}");
    assert!(result.content.contains("Only the user can change it."), "{result:?}");
}

#[test]
fn sandboxed_daemon_becomes_a_job_and_stops_with_it() {
    let mut shell = open_sandboxed_shell(ScratchEnvironment::new());
    let probe = LivenessProbe::new(&shell.scratch);
    let result = shell.run_script("exec 9>alive; setsid -f sleep 300 >/dev/null 2>&1");
    assert!(result.content.ends_with("is job 1."), "{result:?}");
    probe.wait_for_start();
    assert!(probe.is_alive());
    shell.call_bash(json!({"job": 1, "stop": true}));
    probe.wait_for_exit();
}

#[test]
fn killing_otto_leaves_no_process_or_mount_placeholder() {
    let model = FakeModel::new([ModelStep::call("bash", json!({"command": "bash script.sh"}))]);
    let scratch = ScratchEnvironment::new().with_model(&model.url());
    let probe = LivenessProbe::new(&scratch);
    scratch.write("script.sh", "trap '' TERM; exec 9>alive; setsid -f sleep 300; sleep 300");
    let arguments = ["--permission-mode", "acceptEdits", "--mode", "text", "Go."];
    let mut otto = scratch.create_command(OTTO).args(arguments).stdout(Stdio::null()).spawn().unwrap();
    probe.wait_for_start();
    otto.kill().unwrap();
    otto.wait().unwrap();
    probe.wait_for_exit();
    wait_until("the removal of mount placeholders", || list_file_names(&scratch.project) == ["alive", "script.sh"]);
}
