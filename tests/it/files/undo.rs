//! Undo, redo, restore and the trash.

use std::time::Duration;

use otto::vault::listing::ListingKind;
use serde_json::json;

use super::*;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[test]
fn undo_command_reverts_a_turn_of_the_real_binary() {
    let model = FakeModel::new([
        ModelStep::call("write", json!({"path": "new/made.txt", "content": "made"})),
        ModelStep::call("edit", json!({"path": "a.txt", "edits": [{"oldText": "a", "newText": "A"}]})),
        ModelStep::call("bash", json!({"command": "rm -r ignored && mv b.txt c.txt"})),
        ModelStep::call("bash", json!({"command": "sh script.sh"})),
        ModelStep::text("Done."),
    ]);
    let scratch = ScratchEnvironment::new().with_model(&model.url());
    let files = [
        ("a.txt", "a"),
        ("b.txt", "b"),
        ("ignored/x", "x"),
        (".gitignore", "ignored"),
        ("script.sh", "echo 1 >> a.txt"),
    ];
    for (path, content) in files {
        scratch.write(path, content);
    }
    let original_tree = snapshot_tree(&scratch.project);
    scratch.run_otto(&["--skip-permissions", "--no-sandbox", "Change things."]).expect_success();
    let changed_tree = snapshot_tree(&scratch.project);
    assert_eq!(scratch.read("a.txt"), "A1\n");

    let unconfirmed_output = scratch.run_otto(&["files", "undo"]);
    assert!(
        unconfirmed_output.exit_code == Some(2) && unconfirmed_output.stderr.contains("--yes"),
        "{unconfirmed_output:?}"
    );
    assert!(
        unconfirmed_output.stdout.contains("revert    a.txt")
            && unconfirmed_output.stdout.contains("remove    new/made.txt")
    );
    assert_eq!(snapshot_tree(&scratch.project), changed_tree);
    scratch.run_otto(&["files", "undo", "--yes", "--include-unattributed"]).expect_success();
    assert_eq!(snapshot_tree(&scratch.project), original_tree);
    assert!(scratch.run_otto(&["files", "undo", "--yes"]).expect_success().contains("nothing to undo"));
    scratch.run_otto(&["files", "redo", "--yes"]).expect_success();
    assert_eq!(snapshot_tree(&scratch.project), changed_tree);
}

#[test]
fn undo_command_follows_the_confirmation_answer() {
    let project = TestProject::new();
    project.write("1", "a.txt", "a");
    let otto = crate::support::scratch::OTTO;
    assert!(!project.run_shell(&format!("echo n | {otto} files undo")) && project.path("a.txt").exists());
    assert!(project.run_shell(&format!("echo y | {otto} files undo")) && !project.path("a.txt").exists());
}

#[test]
fn a_file_that_someone_has_changed_since_is_left_alone() {
    let project = TestProject::new();
    for path in ["edited", "between", "plain"] {
        project.scratch.write(path, "old");
    }
    for path in ["edited", "between", "plain", "made/ours"] {
        project.write("1", path, "new");
    }
    for path in ["edited", "between", "made/theirs"] {
        project.scratch.write(path, "mine");
    }
    project.write("1", "between", "mine, and more");
    assert_eq!(project.list_conflicts(&project.undo()), ["between", "edited", "made"]);
    let contents = ["edited", "between", "plain", "made/theirs"].map(|path| project.scratch.read(path));
    assert_eq!(contents, ["mine", "mine, and more", "old", "mine"]);
    assert!(!project.path("made/ours").exists());
}

#[test]
fn a_change_after_the_plan_was_shown_is_left_alone() {
    let project = TestProject::new();
    project.write("1", "a.txt", "new");
    let plan = project.vault.plan_undo(HistoryScope::Project).unwrap().unwrap();
    project.scratch.write("a.txt", "mine");
    assert_eq!(
        project.list_conflicts(&project.vault.apply_plan(&ChangeOrigin::for_user_action(""), plan).unwrap()),
        ["a.txt"]
    );
    assert_eq!(project.scratch.read("a.txt"), "mine");
}

#[test]
fn nothing_is_restored_through_a_link_that_replaced_a_directory() {
    let project = TestProject::new();
    project.scratch.write("directory/a.txt", "a");
    project.delete("1", "directory/a.txt");
    assert!(project.run_shell("rmdir directory && ln -s ../home directory"));
    assert_eq!(project.list_conflicts(&project.undo()), ["directory/a.txt"]);
    assert!(snapshot_tree(&project.scratch.home).is_empty());
}

#[test]
fn a_chat_undoes_only_its_own_turns() {
    let project = TestProject::new();
    project.write("1", "ours", "1");
    project.vault.write_file(&ChangeOrigin::for_user_action("other"), &project.path("theirs"), "2").unwrap();
    let plan = project.vault.plan_undo(HistoryScope::Chat("chat")).unwrap().unwrap();
    project.vault.apply_plan(&ChangeOrigin::for_user_action("chat"), plan).unwrap();
    assert_eq!(project.snapshot_tree().into_keys().collect::<Vec<_>>(), [Path::new("theirs")]);
    assert!(project.vault.plan_undo(HistoryScope::Chat("chat")).unwrap().is_none());
}

#[test]
fn a_restore_is_itself_undoable() {
    let project = TestProject::new();
    project.scratch.write("a.txt", "first\n");
    project.write("1", "a.txt", "second\n");
    project.write("2", "a.txt", "third\n");
    project.scratch.write("a.txt", "mine\n");
    let run_files = |arguments: &[&str]| project.scratch.run_otto(&[&["files"], arguments].concat());
    assert!(run_files(&["diff", "a.txt"]).expect_success().ends_with("-mine\n+second\n"));
    let oldest_id = run_files(&["versions", "a.txt", "--json"]).parse_json()[1]["id"].to_string();
    run_files(&["restore", "a.txt"]).expect_success();
    assert_eq!(project.scratch.read("a.txt"), "second\n");
    run_files(&["undo", "--yes"]).expect_success();
    assert_eq!(project.scratch.read("a.txt"), "mine\n");
    run_files(&["restore", "a.txt", "--version", &oldest_id]).expect_success();
    assert_eq!(project.scratch.read("a.txt"), "first\n");
    assert_eq!(run_files(&["restore", "unknown.txt"]).exit_code, Some(1));
}

#[test]
fn trash_lists_filters_and_sorts_unrestored_paths() {
    let project = TestProject::new();
    for (path, size) in [("b/one.txt", 30), ("b/two.txt", 30), ("a.txt", 1), ("c.csv", 5)] {
        project.scratch.write(path, "x".repeat(size));
    }
    for path in ["b", "a.txt", "c.csv"] {
        project.delete("1", path);
    }
    let list_trash = |options: &[&str]| {
        let rows = project.scratch.run_otto(&[&["files", "trash", "--json"], options].concat()).parse_json();
        rows.as_array().unwrap().iter().map(|row| row["path"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(list_trash(&[]), "c.csv a.txt b/");
    assert_eq!(list_trash(&["--sort", "name"]), "a.txt b/ c.csv");
    assert_eq!(list_trash(&["--sort", "size"]), "b/ c.csv a.txt");
    assert_eq!(list_trash(&["--filter", "CSV"]), "c.csv");
    project.scratch.run_otto(&["files", "restore", "c.csv"]).expect_success();
    project.scratch.run_otto(&["files", "restore", "b/two.txt"]).expect_success();
    assert_eq!((list_trash(&[]).as_str(), project.scratch.read("b/two.txt").len()), ("a.txt b/", 30));
}

#[test]
fn trash_expires_after_thirty_days_and_frees_its_space() {
    let project = TestProject::new();
    project.scratch.write("old/large", random_bytes(1, 50_000));
    project.scratch.write("old/small", "wanted again");
    project.delete("1", "old");
    project.settings.clock.advance(29 * DAY + DAY / 2);
    project.scratch.write("again", "wanted again");
    project.delete("2", "again");
    let list_states =
        || project.vault.list_rows(ListingKind::Trash).unwrap().into_iter().map(|row| row.state).collect::<Vec<_>>();
    assert_eq!(list_states(), ["1 day left", "30 days left"]);
    assert!(project.count_packed_bytes() > 50_000);

    project.settings.clock.advance(DAY);
    assert_eq!(list_states(), ["29 days left"]);
    assert!(project.count_packed_bytes() < 100);
    project.undo();
    assert_eq!(project.scratch.read("again"), "wanted again");
}

#[test]
fn checkpoints_of_a_changing_file_do_not_accumulate() {
    let project = TestProject::new();
    for round in 0..5 {
        project.scratch.write("data", random_bytes(round, 10_000));
        project.run_captured("1", "true");
    }
    project.settings.clock.advance(DAY);
    project.run_captured("2", "true");
    assert!((10_000..11_000).contains(&project.count_packed_bytes()));
    project.settings.clock.advance(31 * DAY);
    project.vault.check_health().unwrap();
    assert_eq!(project.count_packed_bytes(), 0);
}

#[test]
fn pruning_frees_space_at_once() {
    let project = TestProject::new();
    project.write("1", "data", random_bytes(1, 10_000));
    assert_eq!(project.scratch.run_otto(&["files", "prune", "--days", "1", "--yes"]).expect_success(), "Freed 0 B.\n");
    assert_eq!(
        project.scratch.run_otto(&["files", "prune", "--days", "0", "--yes"]).expect_success(),
        "Freed 9.8 KB.\n"
    );
    assert!(project.list_packs().is_empty() && project.path("data").exists());
}

#[test]
fn content_is_stored_once_compressed_and_unreadable() {
    let project = TestProject::new();
    let content = "a phrase that must not be found\n".repeat(40_000);
    project.write("1", "a.txt", &content);
    let first_size = project.count_packed_bytes();
    project.write("1", "b.txt", &content);
    project.delete("1", "a.txt");
    assert!(first_size < 10_000 && project.count_packed_bytes() == first_size);
    for (path, entry) in snapshot_tree(&project.scratch.state_directory) {
        assert!(!entry.contains("must not be found"), "{path:?}");
        assert_eq!(get_mode(&project.scratch.state_directory.join(&path)) & 0o077, 0, "{path:?}");
    }
    project.scratch.run_otto(&["files", "restore", "a.txt"]).expect_success();
    assert!(project.scratch.read("a.txt") == content);
}

#[test]
fn eight_writers_share_a_new_vault_and_serialize_writes_to_one_file() {
    let project = TestProject::new();
    let counter_path = project.scratch.write("tally", "");
    std::thread::scope(|scope| {
        for writer_index in 0..8 {
            let (vault, counter_path) = (Vault::new(project.settings.clone()), &counter_path);
            let append = move || {
                vault.write_file_with(&turn_origin(&writer_index.to_string()), counter_path, || {
                    Ok(fs::read_to_string(counter_path)? + "x")
                })
            };
            scope.spawn(move || {
                for _ in 0..3 {
                    append().unwrap();
                }
            });
        }
    });
    assert_eq!(project.scratch.read("tally").len(), 24);
    assert_eq!(project.vault.list_versions(&counter_path).unwrap().len(), 24);
}

#[test]
fn a_chat_that_only_reads_never_opens_the_vault() {
    let mut caller = ToolCaller::new(PermissionMode::AcceptEdits);
    caller.call_ok("ls", json!({}));
    assert!(!caller.scratch.state_directory.join("vault").exists());
}

#[test]
fn undo_list_puts_source_files_first_and_folds_generated_files() {
    let project = TestProject::new();
    for path in ["a/logs/1.txt", "dbt.log", "models/orders.sql", "target/manifest.json", "target/run/orders.sql"] {
        project.write("1", path, "new");
    }
    let listing = project.scratch.run_otto(&["files", "undo"]).stdout;
    let expected = [
        "  remove    a/",
        "  remove    models/",
        "  remove    models/orders.sql",
        "  remove    logs: a/logs, dbt.log (3 paths)",
        "  remove    build output: target (4 paths)",
    ];
    assert_eq!(listing.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn moved_file_that_the_user_edited_is_not_duplicated() {
    for capture in CAPTURE_METHODS {
        let project = TestProject::with_capture(*capture);
        project.scratch.write("old.py", "dag");
        project.run_captured("1", "mv old.py new.py");
        project.scratch.write("new.py", "edited dag");
        assert_eq!(project.list_conflicts(&project.undo()), ["new.py", "old.py"]);
        assert!(!project.path("old.py").exists());
    }
}
