//! History follows its directory, and no other.

use otto::store::{ChatState, ChatStore};
use serde_json::{Value, json};

use super::*;

const CHAT_ID: &str = "0123456789abcdef";
const RULES: &str = r#"{"rules": {"allow": ["Bash(make test)"]}}"#;

fn open_store(scratch: &ScratchEnvironment) -> std::sync::Arc<ChatStore> {
    ChatStore::open(&scratch.load_settings(ChatFlags::default())).unwrap()
}

/// Starts Otto in `directory`, relative to the root, and returns its standard error.
fn start_in(scratch: &mut ScratchEnvironment, directory: impl AsRef<Path>) -> String {
    scratch.project = scratch.root.join(directory);
    fs::create_dir_all(&scratch.project).unwrap();
    scratch.run_otto(&["chats", "list"]).stderr
}

fn rename_path(scratch: &ScratchEnvironment, old_path: &str, new_path: impl AsRef<Path>) {
    let new_path = scratch.root.join(new_path);
    fs::create_dir_all(new_path.parent().unwrap()).unwrap();
    fs::rename(scratch.root.join(old_path), new_path).unwrap();
}

/// A project with one chat, and one version of `etl.py`.
fn create_project(directory: &str) -> ScratchEnvironment {
    let mut scratch = ScratchEnvironment::new();
    scratch.write(scratch.root.join(directory).join("README.md"), "");
    start_in(&mut scratch, directory);
    write_version(&scratch, "etl.py", "old", "new");
    open_store(&scratch).save_state(CHAT_ID, &ChatState::default()).unwrap();
    scratch
}

#[track_caller]
fn assert_has_history(scratch: &ScratchEnvironment) {
    assert_eq!(list_paths(scratch, "versions"), ["etl.py"]);
    assert_eq!(open_store(scratch).find_latest_chat().unwrap().unwrap().id, CHAT_ID);
}

#[track_caller]
fn assert_has_no_history(scratch: &ScratchEnvironment) {
    assert_eq!(list_paths(scratch, "versions"), [""; 0]);
    assert_eq!(open_store(scratch).find_latest_chat().unwrap(), None);
}

#[test]
fn undo_and_trash_work_after_rename() {
    let mut scratch = create_project("project");
    open_vault(&scratch).delete_path(&ChangeOrigin::for_user_action(""), &scratch.write("old/rows.csv", "1")).unwrap();
    rename_path(&scratch, "project", "renamed");
    assert!(start_in(&mut scratch, "renamed").contains("moved with it"));
    assert_eq!(list_paths(&scratch, "trash"), ["old/rows.csv"]);
    for _ in 0..2 {
        scratch.run_otto(&["files", "undo", "--yes"]).expect_success();
    }
    assert_eq!((scratch.read("old/rows.csv"), scratch.read("etl.py")), ("1".into(), "old".into()));
    assert!(!scratch.root.join("project").exists());
}

#[test]
fn message_history_choices_and_memory_follow_rename() {
    let mut scratch = create_project("project");
    let get_memory_path = |scratch: &ScratchEnvironment| {
        let slug = scratch.project.to_str().unwrap().replace(|c: char| !c.is_alphanumeric(), "-");
        scratch.home.join(".astro/memory").join(&slug[1..]).join("MEMORY.md")
    };
    let choices_path = scratch.state_directory.join("airflow.json");
    let make_choices = |scratch: &ScratchEnvironment| json!({"version": 1, "projects": {scratch.project.to_str().unwrap(): "staging"}});
    open_store(&scratch).add_history("Why did etl fail?").unwrap();
    open_store(&scratch).save_value("mode", &"plan").unwrap();
    scratch.write(get_memory_path(&scratch), "a note");
    scratch.write(&choices_path, make_choices(&scratch).to_string());
    rename_path(&scratch, "project", "renamed");
    start_in(&mut scratch, "renamed");
    assert_eq!(open_store(&scratch).load_history().unwrap(), ["Why did etl fail?"]);
    assert_eq!(open_store(&scratch).load_value("mode").unwrap(), Some("plan".to_owned()));
    assert_eq!(scratch.read(get_memory_path(&scratch)), "a note");
    assert_eq!(serde_json::from_str::<Value>(&scratch.read(choices_path)).unwrap(), make_choices(&scratch));
}

#[test]
fn added_directory_follows_rename_of_parent() {
    let mut scratch = create_project("work/project");
    write_version(&scratch, scratch.root.join("work/library/hooks.py"), "old", "new");
    let state = ChatState { added_directories: vec![scratch.root.join("work/library")], ..ChatState::default() };
    open_store(&scratch).save_state(CHAT_ID, &state).unwrap();
    rename_path(&scratch, "work", "archive/2026");
    start_in(&mut scratch, "archive/2026/project");
    assert_eq!(
        open_store(&scratch).load_state(CHAT_ID).unwrap().added_directories,
        [scratch.root.join("archive/2026/library")]
    );
    scratch.run_otto(&["files", "undo", "--yes"]).expect_success();
    assert_eq!(scratch.read("../library/hooks.py"), "old");
}

#[test]
fn history_follows_project_into_subdirectory_of_its_old_path() {
    let mut scratch = create_project("project");
    rename_path(&scratch, "project", "temporary");
    rename_path(&scratch, "temporary", "project/airflow");
    start_in(&mut scratch, "project/airflow");
    assert_has_history(&scratch);
}

#[test]
fn history_follows_when_old_path_becomes_symbolic_link() {
    let mut scratch = create_project("project");
    rename_path(&scratch, "project", "renamed");
    std::os::unix::fs::symlink("renamed", &scratch.project).unwrap();
    start_in(&mut scratch, "renamed");
    assert_has_history(&scratch);
}

#[test]
#[cfg(target_os = "linux")]
fn history_follows_to_path_that_is_not_utf8() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    let mut scratch = create_project("project");
    rename_path(&scratch, "project", OsStr::from_bytes(b"caf\xe9"));
    start_in(&mut scratch, OsStr::from_bytes(b"caf\xe9"));
    assert_has_history(&scratch);
}

#[test]
fn copy_gets_no_history() {
    let mut scratch = create_project("project");
    copy_directory(&scratch.project, &scratch.root.join("copy"));
    start_in(&mut scratch, "copy");
    assert_has_no_history(&scratch);
    start_in(&mut scratch, "project");
    assert_has_history(&scratch);
}

#[test]
fn new_project_at_old_path_gets_no_history_in_either_order() {
    for order in [["project", "renamed"], ["renamed", "project"]] {
        let mut scratch = create_project("project");
        rename_path(&scratch, "project", "renamed");
        for directory in order {
            start_in(&mut scratch, directory);
            if directory == "renamed" { assert_has_history(&scratch) } else { assert_has_no_history(&scratch) }
        }
    }
}

#[test]
fn directory_created_after_removal_gets_no_history() {
    let mut scratch = create_project("project");
    fs::remove_dir_all(&scratch.project).unwrap();
    start_in(&mut scratch, "other");
    assert_has_no_history(&scratch);
}

#[test]
fn restore_from_backup_keeps_history_at_its_path() {
    let mut scratch = create_project("project");
    for directory in ["project", "state"] {
        rename_path(&scratch, directory, Path::new("backup").join(directory));
        copy_directory(&scratch.root.join("backup").join(directory), &scratch.root.join(directory));
    }
    assert_eq!(start_in(&mut scratch, "project"), "");
    assert_has_history(&scratch);
}

#[test]
fn trust_is_granted_at_neither_path_after_move() {
    for order in [["project", "renamed"], ["renamed", "project"]] {
        let mut scratch = create_project("project");
        scratch.write(".astro/otto/permissions.json", RULES);
        scratch.load_settings(ChatFlags::default()).trust.accept_all().unwrap();
        rename_path(&scratch, "project", "renamed");
        scratch.write(".astro/otto/permissions.json", RULES);
        for directory in order {
            start_in(&mut scratch, directory);
            assert_eq!(
                scratch.load_settings(ChatFlags::default()).trust.describe_unaccepted_items().len(),
                1,
                "{directory}"
            );
        }
    }
}

#[test]
fn tampered_record_is_not_signed_again() {
    let mut scratch = create_project("project");
    open_index(&scratch).execute_batch("UPDATE changes SET before = after").unwrap();
    rename_path(&scratch, "project", "renamed");
    start_in(&mut scratch, "renamed");
    assert!(scratch.run_otto(&["files", "restore", "etl.py"]).stderr.contains("tampered with"));
}

#[test]
fn store_that_fails_is_relocated_at_later_start() {
    let mut scratch = create_project("project");
    rename_path(&scratch, "state/keys", "keys");
    for (old_path, new_path) in [("project", "second"), ("second", "third")] {
        rename_path(&scratch, old_path, new_path);
        assert!(start_in(&mut scratch, new_path).contains("cannot read its key"));
    }
    rename_path(&scratch, "keys", "state/keys");
    assert_eq!(start_in(&mut scratch, "third"), "");
    assert_has_history(&scratch);
}

#[test]
fn adopt_takes_history_of_replaced_directory() {
    let mut scratch = create_project("project");
    rename_path(&scratch, "project", "removed");
    assert!(start_in(&mut scratch, "project").contains("otto files adopt"));
    let listing = scratch.run_otto(&["files", "adopt"]).expect_success();
    let command = shlex::split(listing.lines().last().unwrap()).unwrap();
    scratch.run_otto(&["files", "adopt", &command[3], "--yes"]).expect_success();
    assert_has_history(&scratch);
}

#[test]
fn adopt_refuses_existing_project_and_unknown_path() {
    let mut scratch = create_project("project");
    start_in(&mut scratch, "other");
    for (path, expected_error) in [("../project", "still exists"), ("../typo", "has no history")] {
        let output = scratch.run_otto(&["files", "adopt", path, "--yes"]);
        assert!(output.exit_code == Some(1) && output.stderr.contains(expected_error), "{output:?}");
    }
}

#[test]
fn each_project_keeps_its_own_history_through_random_renames() {
    let mut scratch = ScratchEnvironment::new();
    let mut rng = fastrand::Rng::with_seed(12);
    let paths = ["a/one", "a/two", "b/one", "b/two", "three"];
    let mut projects_by_path = [Some(0), Some(1), Some(2), None, None];
    fs::create_dir(scratch.root.join("b")).unwrap();
    for (index, path) in paths.iter().enumerate().take(3) {
        scratch.write(scratch.root.join(path).join("README.md"), "");
        start_in(&mut scratch, path);
        write_version(&scratch, format!("{index}.py"), "old", "new");
    }
    let swap_paths = |scratch: &ScratchEnvironment, first: &str, second: &str| {
        for (old_path, new_path) in [(first, "temporary"), (second, first), ("temporary", second)] {
            if scratch.root.join(old_path).exists() {
                rename_path(scratch, old_path, new_path);
            }
        }
    };
    for step in 0..40 {
        let (first, second) = (rng.usize(..5), rng.usize(..5));
        if first == second {
            swap_paths(&scratch, "a", "b");
            projects_by_path[..4].rotate_left(2);
        } else {
            swap_paths(&scratch, paths[first], paths[second]);
            projects_by_path.swap(first, second);
        }
        if let Some(project) = projects_by_path[first] {
            scratch.project = scratch.root.join(paths[first]);
            assert_eq!(list_paths(&scratch, "versions"), [format!("{project}.py")], "step {step}");
        }
    }
}
