//! No write reaches a file outside the working directories through a hard link.

use super::*;

/// Links each of `paths` in the project to a file in the home directory, as uv does with its cache.
fn link_to_cache(project: &TestProject, paths: &[&str]) -> PathBuf {
    let cached_file = project.scratch.write("../home/cache.py", "TIMEOUT = 30\n");
    for path in paths {
        fs::remove_file(project.scratch.write(path, "")).unwrap();
        fs::hard_link(&cached_file, project.path(path)).unwrap();
    }
    cached_file
}

#[test]
fn write_replaces_a_file_that_has_a_name_outside() {
    for path in ["hooks.py", ".venv/lib/site-packages/hooks.py"] {
        let project = TestProject::new();
        let cached_file = link_to_cache(&project, &[path]);
        project.write("1", path, "TIMEOUT = 1\n");
        assert_eq!(
            [project.scratch.read(path), project.scratch.read(&cached_file)],
            ["TIMEOUT = 1\n", "TIMEOUT = 30\n"]
        );
        project.undo();
        assert_eq!(project.scratch.read(path), "TIMEOUT = 30\n");
    }
}

#[test]
fn undo_leaves_a_later_hard_linked_backup_unchanged() {
    let project = TestProject::new();
    project.scratch.write("dag.py", "old");
    project.write("1", "dag.py", "new");
    assert!(project.run_shell("ln dag.py ../home/backup.py"));
    project.undo();
    assert_eq!([project.scratch.read("dag.py"), project.scratch.read("../home/backup.py")], ["old", "new"]);
}

#[cfg(target_os = "linux")]
#[test]
fn traced_command_does_not_write_through_to_a_name_outside() {
    let project = TestProject::with_capture(CaptureMethod::Trace);
    let cached_file = link_to_cache(&project, &["a.py", ".venv/lib/site-packages/b.py"]);
    let expected_mode = get_mode(&cached_file);
    project.run_captured("1", "echo patched >> a.py; chmod 700 .venv/lib/site-packages/b.py");
    assert_eq!(project.scratch.read("a.py"), "TIMEOUT = 30\npatched\n");
    assert_eq!(
        (project.scratch.read(&cached_file).as_str(), get_mode(&cached_file)),
        ("TIMEOUT = 30\n", expected_mode)
    );
}

#[test]
fn scanned_command_does_not_write_through_a_known_target() {
    let project = TestProject::new();
    let cached_file = link_to_cache(&project, &["a.py"]);
    let request = CheckpointRequest { targets: vec![project.path("a.py")], ..CheckpointRequest::default() };
    let checkpoint = project.vault.begin_checkpoint(&turn_origin("1"), request).unwrap();
    assert!(project.run_shell("echo patched >> a.py"));
    checkpoint.finish().unwrap();
    assert_eq!(project.scratch.read(cached_file), "TIMEOUT = 30\n");
}

#[cfg(target_os = "linux")]
#[test]
fn file_that_another_process_is_writing_is_never_replaced() {
    let project = TestProject::with_capture(CaptureMethod::Trace);
    let cached_file = link_to_cache(&project, &["airflow.db"]);
    let _holder = FileHolder::start(&project, "airflow.db");
    let (is_success, changes) = project.run_traced("1", ": <> airflow.db", UnstoredWrites::Refuse);
    assert!(!is_success && changes.problems[0].contains("open for writing"), "{:?}", changes.problems);
    assert_eq!(project.path("airflow.db").metadata().unwrap().ino(), cached_file.metadata().unwrap().ino());
}
