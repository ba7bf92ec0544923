//! A database and its log files are one unit, and a conflict while another process uses them.

use super::*;

fn create_project(capture: CaptureMethod) -> TestProject {
    let project = TestProject::with_capture(capture);
    project.write("0", "first.txt", "first");
    project.scratch.write("shop.db", "old");
    project
}

#[test]
fn open_database_is_a_conflict_until_it_is_closed() {
    for capture in CAPTURE_METHODS {
        let project = create_project(*capture);
        project.run_captured("1", "echo new > shop.db; echo new > shop.db-wal");
        let holder = FileHolder::start(&project, "shop.db");
        let result = project.undo();
        assert!(
            result.applied_changes.is_empty() && result.conflicts[0].reason.contains("has this database open"),
            "{result:?}"
        );
        drop(holder);
        project.undo();
        assert_eq!(project.scratch.read("shop.db"), "old");
        assert!(!project.path("shop.db-wal").exists() && project.path("first.txt").exists());
    }
}

#[test]
fn database_opened_after_the_plan_was_shown_is_left_alone() {
    let project = create_project(CaptureMethod::Scan);
    project.run_captured("1", "echo new > shop.db");
    let plan = project.plan_undo();
    let _holder = FileHolder::start(&project, "shop.db");
    assert_eq!(project.list_conflicts(&project.apply(plan)), ["shop.db"]);
    assert_eq!(project.scratch.read("shop.db"), "new\n");
}

#[test]
fn later_transactions_in_a_log_protect_the_main_file() {
    for log_name in ["shop.db-wal", "shop.db-journal", "shop.db.wal"] {
        let project = create_project(CaptureMethod::Scan);
        project.run_captured("1", "echo new > shop.db");
        project.scratch.write(log_name, "transactions");
        assert_eq!(project.list_conflicts(&project.undo()), ["shop.db"]);
        assert_eq!(project.scratch.read("shop.db"), "new\n");
    }
}

#[test]
fn conflict_in_the_main_file_protects_its_log() {
    let project = create_project(CaptureMethod::Scan);
    project.run_captured("1", "echo new > shop.db; echo new > shop.db-wal");
    project.scratch.write("shop.db", "checkpointed");
    assert_eq!(project.list_conflicts(&project.undo()), ["shop.db"]);
    assert!(project.path("shop.db-wal").exists());
}

#[test]
fn database_is_recognised_by_its_header() {
    let project = TestProject::new();
    rusqlite::Connection::open(project.path("metadata")).unwrap().execute_batch("CREATE TABLE runs (id)").unwrap();
    project.run_captured("1", "head -c 4096 /dev/zero >> metadata");
    let _holder = FileHolder::start(&project, "metadata");
    assert_eq!(project.list_conflicts(&project.undo()), ["metadata"]);
}

#[test]
fn restore_removes_a_log_that_belongs_to_a_later_version() {
    let project = create_project(CaptureMethod::Scan);
    project.run_captured("1", "echo new > shop.db");
    project.scratch.write("shop.db-wal", "later transactions");
    project.scratch.run_otto(&["files", "restore", "shop.db"]).expect_success();
    assert!(project.scratch.read("shop.db") == "old" && !project.path("shop.db-wal").exists());
}

#[cfg(target_os = "linux")]
#[test]
fn database_that_another_process_had_open_during_the_command_stays() {
    let project = create_project(CaptureMethod::Trace);
    let holder = FileHolder::start(&project, "shop.db");
    project.run_around("1", "echo test >> shop.db", || drop(holder), "");
    assert!(project.undo().conflicts[0].reason.contains("while the command did"));
    assert_eq!(project.scratch.read("shop.db"), "oldtest\n");
}

#[cfg(target_os = "linux")]
#[test]
fn short_connection_of_another_process_during_the_command_is_detected() {
    let project = create_project(CaptureMethod::Trace);
    project.run_around("1", "exec 3<> shop.db", || assert!(project.run_shell("echo scheduler >> shop.db")), "");
    assert_eq!(project.list_conflicts(&project.undo()), ["shop.db"]);
    assert_eq!(project.scratch.read("shop.db"), "oldscheduler\n");
}
