//! Traced commands: undo reverts their own writes and no others.

use std::os::unix::net::UnixListener;

use otto::vault::{PathState, UnknownState};

use super::*;

fn create_project() -> TestProject {
    TestProject::with_capture(CaptureMethod::Trace)
}

fn get_recorded_state(project: &TestProject, path: &str) -> Option<PathState> {
    let records = project.vault.list_changes(HistoryScope::Project).unwrap().into_iter();
    records.map(|record| record.change).rfind(|change| change.path == project.path(path)).map(|change| change.after)
}

fn wait_until_settled(project: &TestProject, path: &str) {
    wait_until("the change to settle", || matches!(get_recorded_state(project, path), Some(PathState::File(_))));
}

/// Builds the C program `source` as `../client`.
fn compile_client(project: &TestProject, source: &str) {
    project.scratch.write("../client.c", source);
    assert!(project.run_shell("cc -o ../client ../client.c"));
}

#[test]
fn system_calls_that_no_shell_makes_are_traced() {
    let project = create_project();
    for path in ["openat2", "truncate", "fchmod", "left", "right/file"] {
        project.scratch.write(path, path);
    }
    let source = r#"#define _GNU_SOURCE
        #include <fcntl.h>
        #include <sys/stat.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(void) {
            unsigned long long how[3] = {O_WRONLY | O_TRUNC, 0, 0};
            return syscall(437, AT_FDCWD, "openat2", how, sizeof how) < 0 || truncate("truncate", 1)
                || fchmod(open("fchmod", O_RDONLY), 0700) || syscall(SYS_renameat2, AT_FDCWD, "left", AT_FDCWD, "right", 2);
        }"#;
    compile_client(&project, source);
    let expected = project.snapshot_tree();
    assert_eq!(project.run_captured("1", "../client"), ["fchmod", "left/file", "openat2", "right", "truncate"]);
    project.undo();
    assert_eq!(project.snapshot_tree(), expected);
}

#[test]
fn files_saved_during_a_command_are_not_its_changes() {
    let project = create_project();
    project.scratch.write("edited.txt", "old");
    let save_files = || {
        project.scratch.write("edited.txt", "mine");
        project.scratch.write("created.txt", "mine");
    };
    project.run_around("1", "echo 1 > before.txt", save_files, "echo 2 > after.txt");
    let plan = project.plan_undo();
    assert!(plan.unattributed.is_empty() && plan.conflicts.is_empty(), "{plan:?}");
    let paths: Vec<_> = plan.changes.iter().map(|change| change.path.clone()).collect();
    assert_eq!(paths, [project.path("after.txt"), project.path("before.txt")]);
}

#[test]
fn save_over_a_file_that_the_running_command_wrote_is_a_conflict() {
    let project = create_project();
    project.scratch.write("dag.py", "old");
    let save_file = || {
        wait_until_settled(&project, "dag.py");
        project.scratch.write("dag.py", "mine");
    };
    project.run_around("1", "echo formatted > dag.py", save_file, "");
    assert_eq!(project.list_conflicts(&project.undo()), ["dag.py"]);
    assert_eq!(project.scratch.read("dag.py"), "mine");
}

#[test]
fn save_over_a_file_that_the_command_has_open_is_a_conflict() {
    for save_command in ["echo mine > notes.tmp; mv notes.tmp notes.md", "rm notes.md"] {
        let project = create_project();
        project.scratch.write("notes.md", "old");
        project.run_around("1", "exec 3>> notes.md", || assert!(project.run_shell(save_command)), "echo more >&3");
        let expected = project.snapshot_tree();
        assert_eq!(project.list_conflicts(&project.undo()), ["notes.md"]);
        assert_eq!(project.snapshot_tree(), expected);
    }
}

#[test]
fn log_that_another_process_has_open_keeps_its_lines() {
    let project = create_project();
    project.scratch.write("scheduler.log", "");
    let _holder = FileHolder::start(&project, "scheduler.log");
    project.run_around("1", ": >> scheduler.log", || assert!(project.run_shell("echo heartbeat >> scheduler.log")), "");
    assert_eq!(project.list_conflicts(&project.undo()), ["scheduler.log"]);
    assert_eq!(project.scratch.read("scheduler.log"), "heartbeat\n");
}

#[test]
fn files_that_only_the_command_holds_open_are_its_own() {
    let project = create_project();
    let open_files = "set -C; exec 3> exclusive 4> moved 5>> twice 6>> twice; mv moved renamed; echo 1 > closed";
    project.run_around(
        "1",
        open_files,
        || wait_until_settled(&project, "closed"),
        "echo 1 >&3; echo 1 >&4; echo 1 >&5",
    );
    assert!(project.undo().conflicts.is_empty() && project.snapshot_tree().is_empty());
}

#[test]
fn fifo_that_the_command_created_is_removed() {
    let project = create_project();
    project.run_captured("1", "mkdir run; mkfifo run/pipe");
    assert!(!project.undo().is_unfinished && project.snapshot_tree().is_empty());
}

#[test]
fn repeated_writes_to_one_file_make_one_version() {
    let project = create_project();
    let path = project.scratch.write("state.json", "old");
    project.run_around(
        "1",
        "echo 1 > state.json",
        || wait_until_settled(&project, "state.json"),
        "echo 2 > state.json",
    );
    assert_eq!(project.vault.list_versions(&path).unwrap().len(), 1);
    project.undo();
    assert_eq!(project.scratch.read("state.json"), "old");
}

#[test]
fn file_that_a_job_is_writing_blocks_undo_until_the_job_ends() {
    let project = create_project();
    project.write("1", "first.txt", "first");
    let try_undo = || {
        assert_eq!(get_recorded_state(&project, "job.txt"), Some(PathState::Unknown(UnknownState::Pending)));
        for _ in 0..2 {
            let result = project.undo();
            assert!(result.is_unfinished && result.conflicts[0].reason.contains("still writing"), "{result:?}");
        }
    };
    project.run_around("2", "exec 3> job.txt; echo 1 >&3", try_undo, "echo 2 >&3");
    project.undo();
    assert_eq!(project.snapshot_tree().into_keys().collect::<Vec<_>>(), [Path::new("first.txt")]);
}

#[test]
fn job_that_writes_after_its_turn_was_undone_can_be_undone_again() {
    let project = create_project();
    let undo_first_file = || {
        wait_until_settled(&project, "early.txt");
        project.undo();
    };
    project.run_around("1", "echo 1 > early.txt", undo_first_file, "echo 2 > late.txt");
    project.undo();
    assert!(project.snapshot_tree().is_empty());
}

#[test]
fn background_job_does_not_displace_a_later_turn() {
    let project = create_project();
    project.run_around("1", "", || project.write("2", "later.txt", "new"), "echo 1 > job.txt");
    project.undo();
    assert_eq!(project.snapshot_tree().into_keys().collect::<Vec<_>>(), [Path::new("job.txt")]);
}

#[test]
fn concurrent_commands_own_only_their_own_output() {
    let project = create_project();
    project.run_around("1", "", || drop(project.run_captured("2", "echo 2 > second.txt")), "echo 1 > first.txt");
    project.apply(project.vault.plan_rewind(&["1".into()]).unwrap());
    assert_eq!(project.snapshot_tree().into_keys().collect::<Vec<_>>(), [Path::new("second.txt")]);
}

#[test]
fn virtualenv_and_node_modules_are_restored() {
    let project = create_project();
    for path in [".venv/pyvenv.cfg", ".venv/lib/site-packages/hooks/__init__.py", "node_modules/patched/index.js"] {
        project.scratch.write(path, path);
    }
    let expected = project.snapshot_tree();
    project
        .run_captured("1", "rm -r .venv; mkdir -p .venv/bin; ln -s /bin/sh .venv/bin/python; mv node_modules vendor");
    project.undo();
    assert_eq!(project.snapshot_tree(), expected);
}

#[test]
fn writes_through_links_and_descriptors_are_resolved() {
    let project = create_project();
    for name in ["a", "b", "c", "d", "e"] {
        project.scratch.write(format!("real/{name}"), "old");
    }
    assert!(project.run_shell("ln -s real directory; ln -s directory/b file; ln -s \"$PWD/real\" ../outside"));
    let expected = project.snapshot_tree();
    let command = "echo 1 > directory/a; echo 1 > file; echo 1 > ../outside/../real/c
        exec 3< real/d; echo 1 > /dev/fd/3; cd real; echo 1 > /proc/self/cwd/e";
    assert_eq!(project.run_captured("1", command), ["real/a", "real/b", "real/c", "real/d", "real/e"]);
    project.undo();
    assert_eq!(project.snapshot_tree(), expected);
}

#[test]
fn python_caches_and_unchanged_files_make_no_turn() {
    let project = create_project();
    project.scratch.write("same.txt", "same\n");
    project.run_captured(
        "1",
        "mkdir __pycache__; echo 1 > __pycache__/a.pyc; echo same > same.txt; touch temporary; rm temporary",
    );
    assert!(project.vault.plan_undo(HistoryScope::Project).unwrap().is_none());
}

#[test]
fn file_that_a_fifo_replaced_has_a_version() {
    let project = create_project();
    let path = project.scratch.write("dag.py", "only copy");
    project.run_captured("1", "mkfifo pipe; mv pipe dag.py; rm dag.py");
    project.apply(project.vault.plan_restore(&project.vault.list_versions(&path).unwrap().pop().unwrap()).unwrap());
    assert_eq!(project.scratch.read("dag.py"), "only copy");
}

#[test]
fn burst_of_writes_is_undone_whole() {
    let project = create_project();
    for index in 0..100 {
        project.scratch.write(format!("old/{index}"), index.to_string());
    }
    let expected = project.snapshot_tree();
    project.run_captured(
        "1",
        "mkdir new; for i in $(seq 0 99); do echo $i > new/$i; echo changed > old/$i; done; mv old moved",
    );
    project.undo();
    assert_eq!(project.snapshot_tree(), expected);
}

#[test]
fn unapproved_command_cannot_change_a_file_that_is_too_large_to_store() {
    let project = create_project();
    create_sparse_file(&project.path("lake/huge.bin"), 5 << 30);
    for command in ["echo lost > lake/huge.bin", "rm lake/huge.bin", "mv lake sea"] {
        let (is_success, changes) = project.run_traced("1", command, UnstoredWrites::Refuse);
        assert!(!is_success && changes.problems[0].contains("4 GB"), "{command}: {:?}", changes.problems);
    }
    assert_eq!(project.path("lake/huge.bin").metadata().unwrap().len(), 5 << 30);
}

#[test]
fn undo_explains_an_approved_change_that_was_too_large_and_reverts_no_earlier_turn() {
    for command in ["rm huge.bin", "mv huge.bin moved.bin"] {
        let project = create_project();
        project.write("1", "first.txt", "first");
        create_sparse_file(&project.path("huge.bin"), 5 << 30);
        assert!(project.run_traced("2", command, UnstoredWrites::AllowOversized).0);
        let result = project.undo();
        assert!(result.applied_changes.is_empty() && result.conflicts.len() == 1, "{command}: {result:?}");
    }
}

#[test]
fn daemon_can_still_write_after_the_trace_is_closed() {
    let project = create_project();
    let daemon = "touch ../ready; until [ -e ../released ]; do sleep 0.01; done; echo alive > ../result";
    project.run_captured(
        "1",
        &format!("setsid -f sh -c '{daemon}' >/dev/null 2>&1; until [ -e ../ready ]; do sleep 0.01; done"),
    );
    project.scratch.write("../released", "");
    wait_until("the daemon's write", || project.path("../result").exists());
}

#[test]
fn writes_of_a_container_engine_are_unattributed() {
    let project = create_project();
    let engine_socket = UnixListener::bind(project.path("../docker.sock")).unwrap();
    let source = r#"#include <sys/socket.h>
        #include <sys/un.h>
        int main(void) {
            struct sockaddr_un address = {AF_UNIX, "../docker.sock"};
            return connect(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&address, sizeof address);
        }"#;
    compile_client(&project, source);
    let write_as_engine = || {
        engine_socket.accept().unwrap();
        project.scratch.write("from_container.txt", "new");
    };
    project.run_around("1", "echo 1 > early.txt; ../client", write_as_engine, "echo 2 > late.txt");
    let plan = project.plan_undo();
    assert_eq!(plan.changes.len(), 2);
    assert_eq!(
        plan.unattributed.into_iter().map(|change| change.path).collect::<Vec<_>>(),
        [project.path("from_container.txt")]
    );
}

#[test]
fn line_that_another_process_appends_to_any_open_log_is_kept() {
    let project = create_project();
    let names: Vec<_> = (10..22).map(|descriptor| format!("{descriptor}.txt")).collect();
    let open_logs =
        "for n in $(seq 10 21); do : >> $n.txt; : >> $n.txt; eval \"exec $n>> $n.txt\"; done; echo 1 > closed";
    let append_lines = || {
        wait_until_settled(&project, "closed");
        assert!(project.run_shell("for name in *.txt; do echo mine >> $name; done"));
    };
    project.run_around("1", open_logs, append_lines, "");
    assert_eq!(project.list_conflicts(&project.undo()), names);
}

#[test]
fn file_that_was_rewritten_and_moved_is_not_duplicated_after_an_edit() {
    let project = create_project();
    project.scratch.write("old.py", "dag");
    project.run_captured("1", "echo formatted > temporary; mv temporary old.py; mv old.py new.py");
    project.scratch.write("new.py", "edited dag");
    assert_eq!(project.list_conflicts(&project.undo()), ["new.py", "old.py"]);
}

#[test]
fn prefetched_files_that_the_command_never_writes_are_not_its_changes() {
    let project = create_project();
    for index in 0..60 {
        project.scratch.write(format!("{index}.sql"), "old");
    }
    let write_half = "for index in $(seq 0 29); do echo new > $index.sql; done";
    let save_files = || {
        for index in 30..59 {
            project.scratch.write(format!("{index}.sql"), "mine");
        }
    };
    project.run_around("1", write_half, save_files, "echo new > 58.sql");
    assert_eq!(project.undo().conflicts, []);
    let contents: Vec<_> = (0..60).map(|index| project.scratch.read(format!("{index}.sql"))).collect();
    assert_eq!(contents, [vec!["old"; 30], vec!["mine"; 29], vec!["old"]].concat());
}

#[test]
fn write_through_a_link_that_replaced_its_directory_is_resolved() {
    for replace_directory in ["mv out moved", "rm -r out"] {
        let project = create_project();
        project.scratch.write("real/a", "old");
        project.scratch.write("out/a", "old");
        let expected = project.snapshot_tree();
        project.run_captured("1", &format!("echo 1 > out/a; {replace_directory}; ln -s real out; echo 2 > out/a"));
        project.undo();
        assert_eq!(project.snapshot_tree(), expected);
    }
}
