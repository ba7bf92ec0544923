//! The `bash` tool, `!` commands and child processes, with no sandbox.

#[path = "../support/shell.rs"]
mod support;

use std::process::Stdio;
use std::time::Duration;

use otto::process::{ProcessExit, ProgramBuilder};
use otto::protocol::{EngineCommand, EngineEvent, PermissionMode, ToolOutcome, ToolResult, TranscriptEntry};
use otto::settings::ChatFlags;
use serde_json::json;
use support::{LivenessProbe, ShellCaller};

use crate::support::model::{FakeModel, ModelStep};
use crate::support::scratch::{OTTO, ScratchEnvironment};

fn open_shell_in(scratch: ScratchEnvironment) -> ShellCaller {
    ShellCaller::open(
        scratch,
        PermissionMode::BypassPermissions,
        ChatFlags { no_sandbox: true, ..ChatFlags::default() },
    )
}

fn open_shell() -> ShellCaller {
    open_shell_in(ScratchEnvironment::new())
}

/// Runs `script` until its call times out. The script creates the file `ready` once it has started its children.
///
/// The timeout includes the shell's start-up, which load can delay. An attempt that times out before `ready` exists is
/// therefore repeated with twice the timeout. Returns the last attempt, with its timeout in seconds.
fn run_until_timeout(script: &str) -> (ShellCaller, LivenessProbe, ToolResult, u32) {
    for timeout_seconds in [1, 2, 4, 8, 16, 32, 64] {
        let mut shell = open_shell();
        let liveness_probe = LivenessProbe::new(&shell.scratch);
        shell.scratch.write("script.sh", script);
        let result = shell.call_bash(json!({"command": "bash script.sh", "timeout": timeout_seconds}));
        if shell.scratch.project.join("ready").exists() {
            return (shell, liveness_probe, result, timeout_seconds);
        }
    }
    panic!("the script did not create `ready` within any timeout: {script}");
}

#[test]
fn both_streams_come_in_order_with_the_exit_code() {
    let result = open_shell().run_script("echo one; echo two >&2; [[ -n $BASH ]] && echo three; exit 3");
    assert_eq!(result.content, "one\ntwo\nthree\n\nThe command exited with code 3.");
    assert_eq!(result.outcome, ToolOutcome::Failed);
}

#[test]
fn nothing_can_wait_for_input_or_reach_a_terminal() {
    let result =
        open_shell().run_script("cat; (: </dev/tty) 2>/dev/null || echo no terminal; echo $PAGER $GIT_TERMINAL_PROMPT");
    assert_eq!(result.content, "no terminal\ncat 0");
}

#[test]
fn the_path_is_inherited_and_provider_keys_are_not() {
    let scratch = ScratchEnvironment::new()
        .with_env("PATH", "/venv/bin:/usr/bin:/bin")
        .with_env("ANTHROPIC_API_KEY", "sk-planted");
    let result = open_shell_in(scratch).run_script("echo $PATH ${ANTHROPIC_API_KEY-none} ${OTTO_API_KEY-none}");
    assert_eq!(result.content, "/venv/bin:/usr/bin:/bin none none");
}

#[test]
fn a_timeout_keeps_the_output_and_ends_every_process() {
    // `set -m` gives one child a process group of its own, and the next ignores SIGTERM.
    let script = "exec 9>alive; echo partial; set -m; sleep 300 & set +m; (trap '' TERM; : >ready; sleep 300) & wait";
    let (_shell, liveness_probe, result, timeout_seconds) = run_until_timeout(script);
    let expected_note = format!("Timed out after {timeout_seconds} s.");
    assert!(result.content.starts_with("partial\n") && result.content.contains(&expected_note), "{result:?}");
    liveness_probe.wait_for_start();
    liveness_probe.wait_for_exit();
}

#[test]
fn output_shows_live_and_stop_ends_the_command() {
    let mut shell = open_shell();
    let liveness_probe = LivenessProbe::new(&shell.scratch);
    shell.scratch.write("script.sh", "exec 9>alive; echo working; sleep 300");
    shell.start_call(json!({"command": "bash script.sh"}));
    shell.chat.wait_for_event(|event| {
        matches!(event, EngineEvent::Output { text, .. } if text.contains("working")).then_some(())
    });
    shell.chat.send_command(EngineCommand::Stop);
    let result = shell.finish_call();
    assert_eq!((result.outcome, result.content.lines().next()), (ToolOutcome::Stopped, Some("working")));
    liveness_probe.wait_for_start();
    liveness_probe.wait_for_exit();
}

#[test]
fn what_a_command_leaves_running_becomes_a_job_that_ends_with_the_chat() {
    let mut shell = open_shell();
    let liveness_probe = LivenessProbe::new(&shell.scratch);
    let result = shell.run_script("exec 9>alive; sleep 300 & echo hi");
    assert_eq!(result.content, "hi\n\nThe command exited with code 0. What it left running is job 1.");
    liveness_probe.wait_for_start();
    assert_eq!(shell.call_bash(json!({"job": 1})).content, "Job 1 is still running.");
    assert!(liveness_probe.is_alive());
    drop(shell.chat);
    liveness_probe.wait_for_exit();
}

#[cfg(target_os = "linux")]
#[test]
fn a_child_in_a_new_session_does_not_block_the_call() {
    // It keeps standard error open for as long as the project exists.
    let result = open_shell().run_script("setsid -f sh -c 'while [ -e script.sh ]; do sleep 0.1; done'; echo hi");
    assert_eq!((result.outcome, result.content.lines().next()), (ToolOutcome::Done, Some("hi")));
}

#[cfg(target_os = "linux")]
#[test]
fn a_child_in_a_new_session_does_not_survive_a_timeout() {
    let (_shell, liveness_probe, result, _) =
        run_until_timeout("exec 9>alive; setsid -w sh -c ': >ready; exec sleep 300'; echo never");
    assert_eq!(result.outcome, ToolOutcome::Failed);
    liveness_probe.wait_for_start();
    liveness_probe.wait_for_exit();
}

#[test]
fn background_job_is_read_incrementally_and_stopped() {
    let mut shell = open_shell();
    let liveness_probe = LivenessProbe::new(&shell.scratch);
    shell
        .scratch
        .write("server.sh", "echo up; until [ -e go ]; do sleep 0.05; done; echo request; exec 9>alive; sleep 300");
    let start_result = shell.call_bash(json!({"command": "bash server.sh", "background": true})).content;
    assert!(start_result.ends_with("Running as job 1."), "{start_result}");
    shell.scratch.write("go", "");
    liveness_probe.wait_for_start();
    let read_result = shell.call_bash(json!({"job": 1})).content;
    assert!(read_result.ends_with("request\n\nJob 1 is still running."), "{read_result}");
    assert_eq!(format!("{start_result}{read_result}").matches("up\n").count(), 1);
    assert_eq!(shell.call_bash(json!({"job": 1, "stop": true})).content, "Job 1 is stopped.");
    liveness_probe.wait_for_exit();
    let unknown_job_result = shell.call_bash(json!({"job": 2})).content;
    assert!(unknown_job_result.contains("There is no job 2. Job 1 (bash server.sh)"), "{unknown_job_result}");
}

#[test]
fn reading_a_job_can_wait_for_its_end() {
    let mut shell = open_shell();
    shell.scratch.write("slow.sh", "until [ -e go ]; do sleep 0.05; done; sleep 0.3; echo finished; exit 4");
    shell.call_bash(json!({"command": "bash slow.sh", "background": true}));
    shell.scratch.write("go", "");
    assert_eq!(shell.call_bash(json!({"job": 1, "timeout": 60})).content, "finished\n\nJob 1 exited with code 4.");
}

#[test]
fn large_output_keeps_its_head_and_tail_and_spills_to_a_bounded_file() {
    let mut shell = open_shell();
    let text = shell.run_script("echo first; yes | head -c 50000000; echo last").content;
    assert!(text.len() < 26_000 && text.starts_with("first\n") && text.ends_with("\nlast"));
    assert!(text.contains("of 50000011 bytes omitted"));
    let saved_path = text.split_once(" are in ").unwrap().1.split_once(']').unwrap().0;
    assert_eq!(std::fs::metadata(saved_path).unwrap().len(), 32 << 20);
}

#[test]
fn a_deleted_project_is_an_error_and_no_crash() {
    let mut shell = open_shell();
    std::fs::remove_dir_all(&shell.scratch.project).unwrap();
    let result = shell.call_bash(json!({"command": "true"}));
    assert!(result.outcome == ToolOutcome::Failed && result.content.contains("no longer exists"), "{result:?}");
}

#[test]
fn invalid_calls_get_usage_errors() {
    let mut shell = open_shell();
    assert!(shell.call_bash(json!({})).content.contains("Give `command`"));
    assert!(shell.call_bash(json!({"command": "echo \0"})).content.contains("NUL"));
}

#[test]
fn a_huge_timeout_and_a_null_argument_are_accepted() {
    let mut shell = open_shell();
    assert_eq!(shell.call_bash(json!({"command": "echo ok", "timeout": 1e300, "job": null})).content, "ok");
}

#[test]
fn users_command_needs_no_approval_and_private_output_is_hidden_from_the_model() {
    let mut shell = ShellCaller::open(ScratchEnvironment::new(), PermissionMode::Plan, ChatFlags::default());
    let command = "echo made > made.txt; echo shown; (until [ -e go ]; do sleep 0.05; done; echo later) &".to_owned();
    shell.chat.send_command(EngineCommand::Shell { command, is_private: true });
    let shell_run = shell.chat.wait_for_event(|event| match event {
        EngineEvent::EntryAppended(entry) => {
            if let TranscriptEntry::Shell(shell_run) = &**entry {
                Some(shell_run.clone())
            } else {
                None
            }
        }
        _ => None,
    });
    assert!(shell_run.output.starts_with("shown"), "{shell_run:?}");
    assert_eq!(shell.scratch.read("made.txt"), "made\n");
    shell.chat.drain_events();
    shell.scratch.write("go", "");
    let read_result = shell.call_bash(json!({"job": 1, "timeout": 60}));
    assert!(!format!("{read_result:?}").contains("later") && read_result.content.contains("exited"), "{read_result:?}");
}

#[test]
fn what_a_script_changed_can_be_undone() {
    let mut shell = open_shell();
    shell.scratch.write("data.csv", "before");
    shell.run_script("echo after > data.csv; echo new > new.csv");
    shell.scratch.run_otto(&["files", "undo", "--yes"]).expect_success();
    assert_eq!(shell.scratch.read("data.csv"), "before");
    assert!(!shell.scratch.project.join("new.csv").exists());
}

#[test]
fn no_child_survives_when_otto_is_killed() {
    let model = FakeModel::new([ModelStep::call("bash", json!({"command": "bash script.sh"}))]);
    let scratch = ScratchEnvironment::new().with_model(&model.url());
    let liveness_probe = LivenessProbe::new(&scratch);
    scratch.write("script.sh", "trap '' TERM HUP; set -m; (exec 9>alive; sleep 300 & sleep 300) & wait");
    let arguments = ["--skip-permissions", "--no-sandbox", "--mode", "text", "Go."];
    let mut otto = scratch.create_command(OTTO).args(arguments).stdout(Stdio::null()).spawn().unwrap();
    liveness_probe.wait_for_start();
    otto.kill().unwrap();
    otto.wait().unwrap();
    liveness_probe.wait_for_exit();
}

#[test]
fn a_program_gets_its_input_and_its_output_is_bounded() {
    let scratch = ScratchEnvironment::new();
    let settings = scratch.load_settings(ChatFlags::default());
    let cat_output = ProgramBuilder::trusted(&settings, "cat")
        .unwrap()
        .input(vec![b'x'; 1 << 20])
        .output_limit(10)
        .run_blocking()
        .unwrap();
    assert_eq!(
        (cat_output.exit, cat_output.stdout_text().as_str(), cat_output.is_truncated),
        (ProcessExit::Code(0), "xxxxxxxxxx", true)
    );
}

#[test]
fn a_program_is_killed_at_its_timeout() {
    let scratch = ScratchEnvironment::new();
    let settings = scratch.load_settings(ChatFlags::default());
    let slow_program =
        ProgramBuilder::trusted(&settings, "sleep").unwrap().arg("300").timeout(Duration::from_millis(50));
    assert_eq!(slow_program.run_blocking().unwrap().exit, ProcessExit::TimedOut);
}

#[test]
fn a_missing_program_is_named_in_the_error() {
    let scratch = ScratchEnvironment::new();
    let settings = scratch.load_settings(ChatFlags::default());
    let error = ProgramBuilder::user_approved(&settings, "no-such-program").run_blocking().unwrap_err();
    assert_eq!(error.to_string(), "no-such-program was not found. Install it, or check PATH");
}
