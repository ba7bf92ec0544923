//! Undo moves `HEAD`, branches, tags and the index back together with the files.

use super::*;

/// A repository on `main`, with a branch `feature`, a tag `v1` and one earlier turn.
fn create_repository(capture: CaptureMethod) -> TestProject {
    let project = TestProject::with_capture(capture);
    project
        .scratch
        .write("../home/.gitconfig", "[user]\nname = Test\nemail = test@example.test\n[maintenance]\nauto = false\n");
    project.write("0", "first.txt", "first");
    assert!(project.run_shell(
        "set -e; git init -qb main; echo 1 > a.py; git add -A; git commit -qm one; git tag v1; echo 2 > a.py; git commit -qam two
        git switch -qc feature; mkdir new; echo 3 | tee a.py > new/b.py; git add -A; git commit -qm three; git switch -q main"
    ));
    project
}

fn describe_repository(project: &TestProject) -> String {
    let script = "set -e; git status --porcelain --branch; git show-ref --head; git stash list; git ls-files -s; git diff; git fsck --no-dangling";
    crate::support::scratch::CapturedOutput::from(
        project.scratch.create_command("sh").args(["-c", script]).output().unwrap(),
    )
    .expect_success()
}

#[test]
fn git_commands_are_undone_and_redone_with_their_references() {
    let commands = [
        "git switch -q feature",
        "git switch -qc topic",
        "git reset -q --hard v1",
        "git reset -q --soft v1",
        "git commit -qam work",
        "git merge -q -s ours feature -m merge",
        "git stash -q",
        "git tag -d v1; git tag v2; git branch -qD feature",
        "git pack-refs --all; git branch -m renamed",
    ];
    for capture in CAPTURE_METHODS {
        for command in commands {
            let project = create_repository(*capture);
            project.scratch.write("first.txt", "uncommitted");
            let before = describe_repository(&project);
            project.run_captured("1", command);
            let after = describe_repository(&project);
            let result = project.undo();
            assert_eq!(describe_repository(&project), before, "{capture:?}, {command}: {result:?}");
            let result = project.apply(project.vault.plan_redo(HistoryScope::Project).unwrap().unwrap());
            assert_eq!(describe_repository(&project), after, "{capture:?}, redo of {command}: {result:?}");
        }
    }
}

#[test]
fn refreshed_index_is_no_conflict() {
    for capture in CAPTURE_METHODS {
        for index_version in [2, 4] {
            let project = create_repository(*capture);
            assert!(project.run_shell(&format!("git update-index --index-version {index_version}")));
            let expected = describe_repository(&project);
            project.run_captured("1", "git switch -q feature");
            let refresh_index =
                |time: &str| assert!(project.run_shell(&format!("touch -t {time} first.txt; git status")));
            refresh_index("202001010000");
            let plan = project.plan_undo();
            refresh_index("202101010000");
            assert_eq!(project.apply(plan).conflicts, []);
            assert_eq!(describe_repository(&project), expected);
        }
    }
}

#[test]
fn refreshing_the_index_makes_no_turn() {
    for capture in CAPTURE_METHODS {
        let project = create_repository(*capture);
        project.run_captured("1", "touch -t 202001010000 a.py; git status");
        assert_eq!(project.plan_undo().changes[0].path, project.path("first.txt"));
    }
}

#[test]
fn later_work_keeps_the_branch_and_its_files_together() {
    for capture in CAPTURE_METHODS {
        for later_work in ["echo 4 > c.py; git add c.py; git commit -qm four", "echo mine >> a.py"] {
            let project = create_repository(*capture);
            project.run_captured("1", "git switch -q feature");
            assert!(project.run_shell(later_work));
            let expected = describe_repository(&project);
            assert_eq!(project.list_conflicts(&project.undo()), [".git"]);
            assert_eq!(describe_repository(&project), expected);
        }
    }
}

#[test]
fn later_commit_or_checkout_keeps_the_whole_turn() {
    let cases = [
        ("git switch -qc topic", "echo 4 > c.py; git add c.py; git commit -qm four"),
        ("git add -A; git commit -qm work", "git switch -qc mine"),
        ("git add -A; git commit -qm work", "git commit -q --allow-empty -m mine"),
    ];
    for capture in CAPTURE_METHODS {
        for (command, later_work) in cases {
            let project = create_repository(*capture);
            project.write("1", "written.py", "new");
            project.run_captured("1", command);
            assert!(project.run_shell(later_work));
            let expected = describe_repository(&project);
            assert_eq!(project.list_conflicts(&project.undo()), [".git"], "{capture:?}: {later_work}");
            assert_eq!(describe_repository(&project), expected);
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn new_work_tree_is_removed_whole() {
    let project = create_repository(CaptureMethod::Trace);
    project.run_captured("1", "git worktree add -q linked");
    assert_eq!(project.undo().conflicts, []);
    assert!(!project.path("linked").exists() && !project.path(".git/worktrees").exists());
}

#[test]
fn undo_list_names_the_references() {
    let project = create_repository(*CAPTURE_METHODS.last().unwrap());
    project.run_captured("1", "git reset -q --hard v1");
    let listing = project.scratch.run_otto(&["files", "undo"]).stdout;
    assert!(listing.contains("revert    git state: branch main, index"), "{listing}");
}

#[cfg(target_os = "linux")]
#[test]
fn new_repository_is_removed_whole() {
    let project = create_repository(CaptureMethod::Trace);
    project.run_captured("1", "git clone -q --no-hardlinks . copy");
    assert_eq!(project.undo().conflicts, []);
    assert!(!project.path("copy").exists());
}

#[test]
fn staging_another_file_does_not_block_undo_of_a_new_branch() {
    for capture in CAPTURE_METHODS {
        let project = create_repository(*capture);
        project.run_captured("1", "git switch -qc topic");
        assert!(project.run_shell("echo mine > notes.md; git add notes.md"));
        assert_eq!(project.undo().conflicts, []);
        assert!(describe_repository(&project).starts_with("## main\nA  notes.md"));
    }
}
