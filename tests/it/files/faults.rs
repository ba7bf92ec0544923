//! Kills, full disks and tampering.

use std::process::Stdio;
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::*;
use crate::support::scratch::{CapturedOutput, OTTO};

#[test]
fn a_kill_at_any_stage_of_a_write_loses_nothing() {
    let project = TestProject::new();
    let (old_content, new_content) = (random_bytes(1, 1_100_000), random_bytes(2, 1_100_000));
    let path = project.scratch.write("data.bin", &new_content);
    project.write("1", "data.bin", "between");
    let version_id = project.vault.list_versions(&path).unwrap()[0].id.to_string();
    let has_new_pack = |pack_count: usize| project.list_packs().len() > pack_count;
    let has_recorded = |_: usize| project.vault.list_versions(&path).unwrap().len() > 1;
    let stages: [&dyn Fn(usize) -> bool; 2] = [&has_new_pack, &has_recorded];
    for stage in stages {
        project.scratch.write("data.bin", &old_content);
        let pack_count = project.list_packs().len();
        let mut command = project.scratch.create_command(OTTO);
        let mut otto = command
            .args(["files", "restore", "data.bin", "--version", &version_id])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        wait_until("the stage", || stage(pack_count) || fs::read(&path).unwrap() == new_content);
        otto.kill().unwrap();
        otto.wait().unwrap();
        if fs::read(&path).unwrap() == new_content {
            project.undo();
        }
        assert!(fs::read(&path).unwrap() == old_content);
        wait_until("the removal of temporary files", || project.snapshot_tree().len() == 1);
    }
    project.scratch.run_otto(&["files", "restore", "data.bin", "--version", &version_id]).expect_success();
    assert!(fs::read(&path).unwrap() == new_content);
}

#[test]
fn a_command_that_outlived_its_otto_can_be_undone() {
    for (capture, heartbeat_name) in CAPTURE_METHODS.iter().zip(["checkpoint-1", "recording-1"]) {
        let model = FakeModel::new([ModelStep::call("bash", json!({"command": "sh job.sh"}))]);
        let scratch = ScratchEnvironment::new()
            .with_model(&model.url())
            .with_env("OTTO_WRITE_TRACE", if *capture == CaptureMethod::Scan { "off" } else { "on" });
        scratch.write("job.sh", "rm precious; exec 3>>open.txt; echo more >&3; touch started; sleep 300");
        scratch.write("precious", "only copy");
        scratch.write("open.txt", "old");
        let expected_tree = snapshot_tree(&scratch.project);
        let mut otto = scratch
            .create_command(OTTO)
            .args(["--skip-permissions", "--no-sandbox", "Run it."])
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        wait_until("the command's start", || scratch.project.join("started").exists());
        let read_heartbeat =
            || scratch.state_directory.join("vault/locks").join(heartbeat_name).metadata().unwrap().modified().unwrap();
        let start_time = SystemTime::now();
        wait_until("a heartbeat", || read_heartbeat() > start_time);
        otto.kill().unwrap();
        otto.wait().unwrap();
        scratch.run_otto(&["files", "undo", "--yes", "--include-unattributed"]).expect_success();
        assert_eq!(snapshot_tree(&scratch.project), expected_tree, "{capture:?}");
    }
}

#[test]
fn change_long_after_a_kill_is_not_attributed_to_the_command() {
    let project = TestProject::new();
    project.scratch.write("a.txt", "old");
    drop(project.start_checkpoint("1"));
    let marker = fs::File::open(project.scratch.state_directory.join("vault/locks/checkpoint-1")).unwrap();
    marker.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
    let path = project.scratch.write("a.txt", "mine");
    assert_eq!(project.vault.list_versions(&path).unwrap().len(), 1);
    assert!(project.vault.plan_undo(HistoryScope::Project).unwrap().is_none());
}

/// Has the model replace `data.txt` while no file may grow past 400 KB, which fails writes as a full disk does.
fn write_with_file_size_limit(old_content: &[u8], new_content: &str) -> ScratchEnvironment {
    let model = FakeModel::new([
        ModelStep::call("write", json!({"path": "data.txt", "content": new_content})),
        ModelStep::text("Done."),
    ]);
    let scratch = ScratchEnvironment::new().with_model(&model.url());
    scratch.write("data.txt", old_content);
    let expected_tree = snapshot_tree(&scratch.project);
    let limited_command = format!("ulimit -f 400; exec {OTTO} --no-session --skip-permissions Write");
    let output = CapturedOutput::from(scratch.create_command("bash").args(["-c", &limited_command]).output().unwrap());
    let has_failed = model.list_requests().iter().any(|request| request.contains_text("data.txt was not changed"));
    assert!(has_failed, "{output:?}");
    assert!(snapshot_tree(&scratch.project) == expected_tree);
    assert!(scratch.run_otto(&["files", "undo", "--yes"]).expect_success().contains("nothing to undo"));
    scratch
}

#[test]
fn write_fails_if_the_old_version_cannot_be_stored() {
    let scratch = write_with_file_size_limit(&random_bytes(1, 500_000), "new");
    assert!(snapshot_tree(&scratch.state_directory.join("vault/packs")).is_empty());
}

#[test]
fn write_on_a_full_disk_leaves_the_old_file() {
    for size_bytes in [500_000, 1_200_000] {
        write_with_file_size_limit(b"old\n", &"x".repeat(size_bytes));
    }
}

#[test]
fn a_tampered_version_is_reported_and_never_restored() {
    let project = TestProject::new();
    project.scratch.write("a.txt", "old");
    project.delete("1", "a.txt");
    let pack = project.list_packs().remove(0);
    let intact_bytes = fs::read(&pack).unwrap();
    let restore = || {
        let version = project.vault.find_version(&project.path("a.txt"), None).unwrap();
        project
            .vault
            .apply_plan(&ChangeOrigin::for_user_action(""), project.vault.plan_restore(&version).unwrap())
            .unwrap()
    };
    let bit_flips = (0..intact_bytes.len())
        .map(|index| [&intact_bytes[..index], &[intact_bytes[index] ^ 1], &intact_bytes[index + 1..]].concat());
    for corrupt_bytes in bit_flips.chain([intact_bytes[..9].to_vec(), Vec::new()]) {
        fs::write(&pack, corrupt_bytes).unwrap();
        let result = restore();
        assert!(result.failures[0].reason.contains("tampered") && project.snapshot_tree().is_empty(), "{result:?}");
    }
    let output = project.scratch.run_otto(&["files", "restore", "a.txt"]);
    assert!(output.exit_code == Some(1) && output.stderr.contains("tampered"), "{output:?}");
    fs::write(&pack, intact_bytes).unwrap();
    project.undo();
    assert_eq!(project.scratch.read("a.txt"), "old");
}

#[test]
fn corrupt_version_does_not_block_undo_of_earlier_turns() {
    let project = TestProject::new();
    project.write("1", "first.txt", "made");
    let intact_packs = project.list_packs();
    project.scratch.write("a.txt", "old");
    project.delete("2", "a.txt");
    for pack in project.list_packs().iter().filter(|pack| !intact_packs.contains(pack)) {
        fs::write(pack, "rubbish").unwrap();
    }
    assert!(project.undo().failures[0].reason.contains("tampered"));
    assert!(project.undo().failures.is_empty() && project.snapshot_tree().is_empty());
}

#[test]
fn missing_version_leaves_the_current_file_unchanged() {
    let project = TestProject::new();
    project.scratch.write("a.txt", "old");
    project.write("1", "a.txt", "new");
    for pack in project.list_packs() {
        fs::remove_file(pack).unwrap();
    }
    let output = project.scratch.run_otto(&["files", "undo", "--yes"]);
    assert!(output.exit_code == Some(1) && output.stderr.contains("missing"), "{output:?}");
    assert_eq!(project.scratch.read("a.txt"), "new");
}

#[test]
fn content_with_a_corrupt_blob_is_stored_again() {
    let project = TestProject::new();
    project.write("1", "a.txt", "precious");
    fs::write(&project.list_packs()[0], "rubbish").unwrap();
    project.delete("2", "a.txt");
    project.undo();
    assert_eq!(project.scratch.read("a.txt"), "precious");
}

#[test]
fn version_swapped_with_another_files_is_rejected() {
    let statements = [
        "UPDATE changes SET before = (SELECT before FROM changes WHERE id = 2)",
        "UPDATE blobs SET pack = (SELECT id FROM packs ORDER BY size DESC), length = (SELECT max(size) FROM packs)",
    ];
    for sql in statements {
        let project = TestProject::new();
        for (path, content) in [("a.txt", "short"), ("b.txt", "much longer")] {
            project.scratch.write(path, content);
            project.delete("1", path);
        }
        rusqlite::Connection::open(project.scratch.state_directory.join("vault/index.db"))
            .unwrap()
            .execute_batch(sql)
            .unwrap();
        let output = project.scratch.run_otto(&["files", "restore", "a.txt"]);
        assert!(output.stderr.contains("tampered") && project.snapshot_tree().is_empty(), "{output:?}");
    }
}

#[test]
fn corrupt_record_leaves_the_rest_of_the_trash_restorable() {
    let project = TestProject::new();
    for path in ["a.txt", "b.txt"] {
        project.scratch.write(path, "old");
        project.delete("1", path);
    }
    let index = rusqlite::Connection::open(project.scratch.state_directory.join("vault/index.db")).unwrap();
    index.execute_batch("UPDATE changes SET signature = x'00' WHERE id = 1").unwrap();
    let listing = project.scratch.run_otto(&["files", "trash"]).stdout;
    assert!(listing.contains("b.txt") && !listing.contains("a.txt"), "{listing}");
    assert!(project.scratch.run_otto(&["files", "restore", "a.txt"]).stderr.contains("tampered"));
    project.scratch.run_otto(&["files", "restore", "b.txt"]);
    assert_eq!(project.scratch.read("b.txt"), "old");
}

/// Runs `script` as the second of two turns, while no file of Otto's may grow past 1 MB. Returns the tool's result.
#[cfg(target_os = "linux")]
fn run_script_with_small_vault(scratch: &ScratchEnvironment, model: &FakeModel, script: &str) -> String {
    scratch.write("job.sh", format!("ulimit -S -f unlimited; {script}"));
    let write_call = ModelStep::call("write", json!({"path": "first.txt", "content": "first"}));
    model.push_steps([
        write_call,
        ModelStep::text("Done."),
        ModelStep::call("bash", json!({"command": "bash job.sh"})),
        ModelStep::text("Done."),
    ]);
    for _ in 0..2 {
        let limited_command = format!("ulimit -S -f 1000; exec {OTTO} --no-session --skip-permissions --no-sandbox Go");
        CapturedOutput::from(scratch.create_command("bash").args(["-c", &limited_command]).output().unwrap())
            .expect_success();
    }
    model.list_requests().last().unwrap().body.to_string()
}

#[cfg(target_os = "linux")]
#[test]
fn write_fails_with_the_reason_if_its_previous_state_cannot_be_stored() {
    let model = FakeModel::new([]);
    let scratch = ScratchEnvironment::new().with_model(&model.url());
    let path = scratch.write("data.bin", random_bytes(1, 3_000_000));
    let result = run_script_with_small_vault(&scratch, &model, "echo lost > data.bin");
    assert!(
        result.contains("Blocked a write that could not have been undone") && result.contains("data.bin"),
        "{result}"
    );
    assert!(fs::read(path).unwrap() == random_bytes(1, 3_000_000));
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_does_not_fit_in_the_vault_is_still_the_last_turn() {
    let model = FakeModel::new([]);
    let scratch = ScratchEnvironment::new().with_model(&model.url());
    run_script_with_small_vault(
        &scratch,
        &model,
        "for name in a b c; do head -c 900000 /dev/urandom > $name.bin; done",
    );
    scratch.run_otto(&["files", "undo", "--yes"]).expect_success();
    assert_eq!(
        snapshot_tree(&scratch.project).into_keys().collect::<Vec<_>>(),
        ["first.txt", "job.sh"].map(PathBuf::from)
    );
}
