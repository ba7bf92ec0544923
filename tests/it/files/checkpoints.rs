//! Checkpoints around commands.

use super::*;
use crate::support::scratch::OTTO;

#[test]
fn a_checkpoint_reports_what_a_command_created_or_changed() {
    let project = TestProject::new();
    assert!(project.run_shell("echo 1 | tee same changed gone touched"));
    assert_eq!(project.run_captured("1", "echo 2 | tee changed new; rm gone; touch touched"), ["changed", "new"]);
    assert!(project.run_captured("2", "true").is_empty());
    assert_eq!(project.undo().applied_changes.len(), 3);
}

#[test]
fn change_with_the_same_size_and_mtime_is_detected() {
    let project = TestProject::new();
    assert!(project.run_shell("echo 1 > a; touch -t 202001010000 a"));
    project.run_captured("1", "sleep 0.1");
    assert_eq!(project.run_captured("2", "echo 2 > a; touch -t 202001010000 a"), ["a"]);
}

#[test]
fn virtualenvs_and_caches_are_left_out_unless_they_are_a_target() {
    let project = TestProject::new();
    assert!(project.run_shell("mkdir env __pycache__; touch env/pyvenv.cfg; echo 1 > env/lib.py"));
    assert!(project.run_captured("1", "echo 2 > env/lib.py; echo 2 > __pycache__/a.pyc").is_empty());
    let expected_tree = project.snapshot_tree();
    let (targets, directories) =
        ([project.path("env"), project.path("deep/new/file")], [project.scratch.project.clone()]);
    for directories in [&directories[..], &[]] {
        let request = CheckpointRequest {
            targets: targets.to_vec(),
            directories: directories.to_vec(),
            git_directories: Vec::new(),
        };
        let checkpoint = project.vault.begin_checkpoint(&turn_origin("2"), request).unwrap();
        assert!(project.run_shell("rm -r env; mkdir -p deep/new; touch deep/new/file"));
        checkpoint.finish().unwrap();
        project.undo();
        assert_eq!(project.snapshot_tree(), expected_tree);
    }
}

#[test]
fn unscanned_file_is_never_treated_as_created() {
    let project = TestProject::new();
    assert!(project.run_shell("mkdir env; touch env/pyvenv.cfg env/lib.py"));
    create_sparse_file(&project.path("warehouse.parquet"), 100 << 20);
    project.run_captured("1", "rm env/pyvenv.cfg; echo small > warehouse.parquet; touch made");
    let result = project.undo();
    assert!(result.applied_changes.len() == 1 && result.conflicts[1].reason.contains("too large"), "{result:?}");
    assert!(project.path("env/lib.py").exists() && project.path("warehouse.parquet").exists());
}

#[test]
fn undo_does_not_remove_a_moved_oversized_file() {
    let project = TestProject::new();
    create_sparse_file(&project.path("warehouse.parquet"), 100 << 20);
    for part in 0..200 {
        create_sparse_file(&project.path(&format!("lake/{part}.parquet")), 60 << 20);
    }
    assert!(project.run_captured("1", "mv lake sea; mv warehouse.parquet other.parquet").is_empty());
    assert!(project.undo().applied_changes.is_empty());
}

#[test]
fn oversized_paths_are_reported_and_not_stored() {
    let project = TestProject::new();
    create_sparse_file(&project.path("include/warehouse.parquet"), 100 << 20);
    for part in 0..200 {
        create_sparse_file(&project.path(&format!("lake/{part}.parquet")), 60 << 20);
    }
    assert!(project.run_shell("touch include/query.sql"));
    let mut checkpoint = project.start_checkpoint("1");
    checkpoint.irreversible_paths.sort();
    assert_eq!(checkpoint.irreversible_paths, [project.path("include/warehouse.parquet"), project.path("lake")]);
    assert!(checkpoint.finish().unwrap().is_empty() && project.count_packed_bytes() < 1000);
}

#[test]
fn undo_removes_a_new_directory_with_its_caches() {
    let project = TestProject::new();
    project.run_captured("1", "mkdir -p package/__pycache__; touch package/a.py package/__pycache__/a.pyc");
    assert!(project.undo().conflicts.is_empty() && project.snapshot_tree().is_empty());
}

#[test]
fn write_by_another_otto_is_not_attributed_to_the_command() {
    let project = TestProject::new();
    let checkpoint = project.start_checkpoint("1");
    Vault::new(project.settings.clone())
        .write_file(&ChangeOrigin::for_user_action("other"), &project.path("theirs"), "1")
        .unwrap();
    assert!(project.run_shell("touch ours"));
    assert_eq!(checkpoint.finish().unwrap(), [project.path("ours")]);
}

#[test]
fn checkpoint_excludes_the_vault() {
    let project = TestProject::new();
    let request = CheckpointRequest { directories: vec![project.scratch.root.clone()], ..CheckpointRequest::default() };
    let checkpoint = project.vault.begin_checkpoint(&turn_origin("1"), request).unwrap();
    assert!(checkpoint.finish().unwrap().is_empty() && project.list_packs().is_empty());
}

#[test]
fn undo_never_removes_an_excluded_directory_that_was_only_renamed() {
    let project = TestProject::new();
    project.scratch.write("node_modules/patched/index.js", "only copy");
    project.run_captured("1", "mv node_modules vendor");
    project.undo();
    assert_eq!(project.scratch.read("vendor/patched/index.js"), "only copy");
}

#[test]
fn undo_reports_the_removed_directories_that_it_cannot_restore() {
    let project = TestProject::new();
    for path in [".venv/pyvenv.cfg", "lib/.git/HEAD", "lib/__pycache__/a.pyc", "lib/a.py"] {
        project.scratch.write(path, "content");
    }
    project.run_captured("1", "rm -r .venv lib");
    let conflict_paths: Vec<_> = project.undo().conflicts.into_iter().map(|conflict| conflict.path).collect();
    assert_eq!(conflict_paths, [project.path(".venv"), project.path("lib/.git")]);
    assert_eq!(project.scratch.read("lib/a.py"), "content");
}

/// Turn 1 writes `first.txt`. During turn 2's command, which creates `output.txt`, the user saves `notes.txt`.
fn create_turn_with_unattributed_changes() -> TestProject {
    let project = TestProject::new();
    project.write("1", "first.txt", "first");
    project.run_around("2", "echo 1 > output.txt", || drop(project.scratch.write("notes.txt", "mine")), "");
    project
}

fn list_names(project: &TestProject) -> String {
    project.snapshot_tree().keys().map(|path| path.to_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn yes_alone_reverts_no_unattributed_change_and_no_earlier_turn() {
    let project = create_turn_with_unattributed_changes();
    for _ in 0..2 {
        let output = project.scratch.run_otto(&["files", "undo", "--yes"]);
        assert!(output.exit_code == Some(1) && output.stderr.contains("--include-unattributed"), "{output:?}");
    }
    assert_eq!(list_names(&project), "first.txt notes.txt output.txt");
}

#[test]
fn include_unattributed_reverts_them_all() {
    let project = create_turn_with_unattributed_changes();
    project.scratch.run_otto(&["files", "undo", "--yes", "--include-unattributed"]).expect_success();
    assert_eq!(list_names(&project), "first.txt");
}

#[test]
fn keep_unattributed_moves_undo_on_to_the_earlier_turn() {
    let project = create_turn_with_unattributed_changes();
    project.scratch.run_otto(&["files", "undo", "--yes", "--keep-unattributed"]).expect_success();
    project.scratch.run_otto(&["files", "undo", "--yes"]).expect_success();
    assert_eq!(list_names(&project), "notes.txt output.txt");
}

#[test]
fn user_selects_unattributed_changes_by_number() {
    let project = create_turn_with_unattributed_changes();
    assert!(project.run_shell(&format!("printf 'y\\n7\\n2\\n' | {OTTO} files undo")));
    assert_eq!(list_names(&project), "first.txt notes.txt");
}

#[test]
fn scan_drops_changes_that_cannot_be_the_commands() {
    let project = TestProject::new();
    project.scratch.write("airflow/airflow.cfg", "");
    project.scratch.write("airflow/logs/old.txt", "");
    let mut checkpoint = project.start_checkpoint("1");
    checkpoint.denied_paths.push(project.path(".env"));
    for path in [".env", "airflow/logs/new.txt", "airflow/airflow-scheduler.pid", "held.txt", "output.txt"] {
        project.scratch.write(path, "new");
    }
    let open_file = fs::File::open(project.path("held.txt")).unwrap();
    let mut holder = project.scratch.create_command("sleep").arg("600").stdin(open_file).spawn().unwrap();
    let written_files = checkpoint.finish().unwrap();
    holder.kill().unwrap();
    holder.wait().unwrap();
    assert_eq!(written_files, [project.path("output.txt")]);
}

#[test]
fn scanned_background_job_does_not_displace_a_later_turn() {
    let project = TestProject::new();
    let checkpoint = project.start_checkpoint("1");
    project.scratch.write("notes.txt", "mine");
    project.write("2", "created.txt", "new");
    checkpoint.finish().unwrap();
    project.undo();
    assert_eq!(list_names(&project), "notes.txt");
}

#[test]
fn scanned_change_that_undo_cannot_revert_is_still_the_last_turn() {
    for (command, expected) in [
        ("rm -r .venv/lib/python3.11/site-packages/hooks", ".venv"),
        ("echo 1 >> airflow.db", "airflow.db"),
        ("sleep 0.02; echo 1 >> .venv/lib/python3.11/site-packages/hooks/__init__.py", ".venv"),
    ] {
        let project = TestProject::new();
        for path in [".venv/pyvenv.cfg", ".venv/lib/python3.11/site-packages/hooks/__init__.py", "airflow.db"] {
            project.scratch.write(path, "old");
        }
        project.write("1", "first.txt", "first");
        project.run_captured("2", command);
        let result = project.undo();
        assert!(result.applied_changes.is_empty(), "{result:?}");
        assert_eq!(project.list_conflicts(&result), [expected]);
    }
}

#[test]
fn virtualenvs_and_files_linked_to_the_outside_are_irreversible() {
    let project = TestProject::new();
    project.scratch.write(".venv/pyvenv.cfg", "");
    assert!(project.run_shell("touch a outside; ln a b; ln outside ../home/cache"));
    assert_eq!(project.start_checkpoint("1").irreversible_paths, [project.path(".venv"), project.path("outside")]);
}
