//! Each file tool, through the engine and its permission checks.

use std::os::unix::fs::symlink;

use otto::protocol::{EngineCommand, PromptResponse, ToolResultDisplay};
use serde_json::json;

use super::*;

fn edit_arguments(path: &str, old: &str, new: &str) -> Value {
    json!({"path": path, "edits": [{"oldText": old, "newText": new}]})
}

#[test]
fn read_pages_through_a_long_file() {
    let mut caller = ToolCaller::new(PermissionMode::Plan);
    caller.scratch.write("log.txt", (1..=5000).map(|line| format!("line {line}\r\n")).collect::<String>());
    let first_page = caller.call_ok("read", json!({"path": "log.txt"}));
    assert!(
        first_page.starts_with("line 1\nline 2\n")
            && first_page.ends_with("[Lines 1-2000 of 5000. Continue with offset=2001.]")
    );
    let last_page = caller.call_ok("read", json!({"path": "log.txt", "offset": 5000, "limit": 5}));
    assert_eq!(last_page, "line 5000\n\n[Lines 5000-5000 of 5000.]");
}

#[test]
fn read_drops_byte_order_marks() {
    let mut caller = ToolCaller::new(PermissionMode::Plan);
    caller.scratch.write("a.sql", "\u{feff}select 1");
    caller.scratch.write("b.sql", b"\xff\xfe\xe9\0\r\0\n\0");
    assert_eq!(caller.call_ok("read", json!({"path": "a.sql"})), "select 1");
    assert_eq!(caller.call_ok("read", json!({"path": "b.sql"})), "é\n");
}

#[test]
fn a_file_in_another_encoding_is_neither_mangled_nor_mixed() {
    let mut caller = ToolCaller::new(PermissionMode::AcceptEdits);
    let path = caller.scratch.write("a.sql", b"-- caf\xe9\nselect 'x';\n");
    let content = caller.call_ok("read", json!({"path": "a.sql"}));
    assert!(caller.call_failing("write", json!({"path": "a.sql", "content": content})).contains("not UTF-8"));
    assert!(caller.call_failing("edit", edit_arguments("a.sql", "'x'", "'thé'")).contains("another encoding"));
    assert_eq!(fs::read(path).unwrap(), b"-- caf\xe9\nselect 'x';\n");
}

#[test]
fn what_is_not_a_text_file_gets_a_clear_error() {
    let mut caller = ToolCaller::new(PermissionMode::AcceptEdits);
    caller.scratch.write("data/blob.bin", b"\0\x01\x02");
    assert!(caller.scratch.create_command("mkfifo").arg("pipe").status().unwrap().success());
    for (path, expected_error) in
        [("pipe", "FIFO"), ("data", "directory"), ("data/blob.bin", "binary"), ("gone", "does not exist")]
    {
        assert!(caller.call_failing("read", json!({"path": path})).contains(expected_error), "{path}");
        assert!(caller.call_failing("edit", edit_arguments(path, "a", "b")).contains(expected_error), "{path}");
    }
    assert!(caller.call_failing("write", json!({"path": "pipe", "content": "x"})).contains("FIFO"));
    assert!(
        caller.call_failing("write", json!({"path": "data/blob.bin/x", "content": "x"})).contains("not a directory")
    );
}

#[test]
fn write_creates_directories_and_keeps_the_bom_and_line_endings() {
    let mut caller = ToolCaller::new(PermissionMode::AcceptEdits);
    assert_eq!(
        caller.call_ok("write", json!({"path": "a/b/c.txt", "content": "one\n"})),
        "Created a/b/c.txt (1 line)."
    );
    assert_eq!(caller.scratch.read("a/b/c.txt"), "one\n");
    caller.scratch.write("d.csv", "\u{feff}a\r\n");
    caller.call_ok("write", json!({"path": "d.csv", "content": "b\nc\n"}));
    assert_eq!(caller.scratch.read("d.csv"), "\u{feff}b\r\nc\r\n");
}

#[test]
fn edit_keeps_the_bom_and_encoding() {
    let mut caller = ToolCaller::new(PermissionMode::AcceptEdits);
    let cases: [(&[u8], &[u8]); 3] = [
        (b"\xef\xbb\xbfa\r\nb", b"\xef\xbb\xbfx\r\nb"),
        (b"a\nb caf\xe9\n", b"x\nb caf\xe9\n"),
        (b"\xfe\xff\0a\0\n\0b", b"\xfe\xff\0x\0\n\0b"),
    ];
    for (before, after) in cases {
        let path = caller.scratch.write("notes.txt", before);
        caller.call_ok("edit", edit_arguments("notes.txt", "a\nb", "x\nb"));
        assert_eq!(fs::read(path).unwrap(), after);
    }
}

#[test]
fn edit_keeps_the_mode_the_links_and_the_inode() {
    let mut caller = ToolCaller::new(PermissionMode::AcceptEdits);
    let script = caller.scratch.write("run.sh", "echo old\n");
    set_mode(&script, 0o750);
    fs::hard_link(&script, script.with_file_name("hard.sh")).unwrap();
    symlink("run.sh", script.with_file_name("soft.sh")).unwrap();
    let inode = script.metadata().unwrap().ino();
    assert_eq!(caller.call_ok("edit", edit_arguments("soft.sh", "old", "new")), "Edited run.sh (+1 -1).");
    assert_eq!(caller.scratch.read("hard.sh"), "echo new\n");
    assert_eq!((get_mode(&script), script.metadata().unwrap().ino()), (0o750, inode));
    assert!(script.with_file_name("soft.sh").is_symlink());
}

#[test]
fn write_through_a_link_is_evaluated_by_its_target() {
    let mut caller = ToolCaller::new(PermissionMode::AcceptEdits);
    let outside_path = caller.scratch.write(caller.scratch.root.join("outside.txt"), "theirs");
    symlink(&outside_path, caller.scratch.project.join("inside.txt")).unwrap();
    caller.start_call("write", json!({"path": "inside.txt", "content": "ours"}));
    assert!(caller.chat.answer_approval(PromptResponse::Decline { note: None }).title.ends_with("outside.txt"));
    caller.finish_call(ToolOutcome::Declined);
    assert_eq!(caller.scratch.read(outside_path), "theirs");
}

/// Starts a call, saves `notes.txt` as an editor would while the approval is pending, and allows the call.
fn allow_after_saving(caller: &mut ToolCaller, tool: &str, arguments: Value, saved_content: &str) {
    caller.scratch.write("notes.txt", "a\nb\n");
    caller.read_file("notes.txt");
    caller.start_call(tool, arguments);
    let (prompt_id, otto::protocol::UserPrompt::Approval(approval)) = caller.chat.wait_for_prompt() else {
        panic!("not an approval")
    };
    assert!(matches!(approval.preview, Some(ToolResultDisplay::Diff(diff)) if diff.hunks.contains("-a\n+x\n")));
    assert_eq!(caller.scratch.read("notes.txt"), "a\nb\n");
    fs::rename(caller.scratch.write("saved.tmp", saved_content), caller.scratch.project.join("notes.txt")).unwrap();
    caller.chat.send_command(EngineCommand::AnswerPrompt { prompt_id, response: PromptResponse::Allow(0) });
}

#[test]
fn users_save_during_a_pending_approval_is_preserved() {
    let mut caller = ToolCaller::new(PermissionMode::Default);
    let write_arguments = json!({"path": "notes.txt", "content": "x\nb\n"});
    let cases = [
        ("edit", edit_arguments("notes.txt", "a", "x"), "a\nb\nmine\n", ToolOutcome::Done, "x\nb\nmine\n"),
        ("edit", edit_arguments("notes.txt", "a", "x"), "mine\n", ToolOutcome::Failed, "mine\n"),
        ("write", write_arguments.clone(), "mine\n", ToolOutcome::Failed, "mine\n"),
        ("write", write_arguments, "a\nb\n", ToolOutcome::Done, "x\nb\n"),
    ];
    for (tool, arguments, saved_content, outcome, content) in cases {
        allow_after_saving(&mut caller, tool, arguments, saved_content);
        caller.finish_call(outcome);
        assert_eq!(caller.scratch.read("notes.txt"), content);
    }
}

#[test]
fn an_edit_of_a_secret_reveals_nothing_before_approval() {
    let mut caller = ToolCaller::new(PermissionMode::AcceptEdits);
    caller.scratch.write(".env", "DB_PASSWORD=hunter2\n");
    let reasons = ["DB_PASSWORD=h", "DB_PASSWORD=x"].map(|guess| {
        caller.start_call("edit", edit_arguments(".env", guess, "y"));
        let reason = caller.chat.answer_approval(PromptResponse::Decline { note: None }).reason;
        (reason, caller.finish_call(ToolOutcome::Declined).content)
    });
    assert_eq!(reasons[0], reasons[1]);
    caller.start_call("write", json!({"path": ".env", "content": "A=1\n"}));
    caller.chat.allow_once();
    assert!(!format!("{:?}", caller.finish_call(ToolOutcome::Done)).contains("hunter2"));
    assert!(!caller.model.list_requests().iter().any(|request| request.contains_text("hunter2")));
}

fn create_search_caller() -> ToolCaller {
    let scratch = ScratchEnvironment::new();
    scratch.write(".gitignore", "logs/\n");
    for path in
        ["dags/etl.py", "dags/sql/Load.sql", ".github/ci.yml", "logs/run.log", ".env", "env/lib/x.py", ".git/config"]
    {
        scratch.write(path, "first\r\nneedle = 1\r\n");
    }
    scratch.write("env/pyvenv.cfg", "");
    scratch.write("data.bin", "\0needle = 1");
    ToolCaller::open(scratch, ChatFlags { permission_mode: Some(PermissionMode::Plan), ..ChatFlags::default() })
}

#[test]
fn grep_leaves_out_secrets_binaries_and_what_is_ignored() {
    let mut caller = create_search_caller();
    assert_eq!(
        caller.call_ok("grep", json!({"pattern": "(?i)^NEEDLE = \\d$"})),
        ".github/ci.yml:2:needle = 1\ndags/etl.py:2:needle = 1\ndags/sql/Load.sql:2:needle = 1\n[Not searched: 1 secret file.]"
    );
    assert_eq!(caller.call_ok("grep", json!({"pattern": "needle", "glob": "*.py"})), "dags/etl.py:2:needle = 1");
    assert_eq!(caller.call_ok("grep", json!({"pattern": "needle", "path": "logs"})), "logs/run.log:2:needle = 1");
    assert!(caller.call_failing("grep", json!({"pattern": "needle("})).contains("literal"));
}

#[test]
fn common_glob_forms_are_accepted() {
    let mut caller = create_search_caller();
    let absolute_glob = format!("{}/dags/*.py", caller.scratch.project.display());
    let cases = [
        ("dags", "dags/*.py", "dags/etl.py"),
        ("dags", "sql/*.sql", "dags/sql/Load.sql"),
        ("", &absolute_glob, "dags/etl.py"),
        ("dags", "!*.py", "dags/sql/Load.sql"),
        ("", "!dags", ".github/ci.yml"),
        ("", "*.py, *.yml", ".github/ci.yml dags/etl.py"),
        ("", "*.{py,yml}", ".github/ci.yml dags/etl.py"),
        ("", "dags/", "dags/etl.py dags/sql/Load.sql"),
    ];
    for (path, glob, expected) in cases {
        let result = caller.call_ok("grep", json!({"pattern": "needle", "path": path, "glob": glob}));
        let files: Vec<_> = result.lines().filter_map(|line| line.strip_suffix(":2:needle = 1")).collect();
        assert_eq!(files.join(" "), expected, "{glob}");
    }
    assert!(caller.call_ok("grep", json!({"pattern": "needle", "glob": "*.rs"})).contains("nothing was searched"));
    caller.scratch.write("report [final].csv", "");
    assert_eq!(caller.call_ok("find", json!({"pattern": "report [final]"})), "report [final].csv");
}

#[test]
fn grep_truncates_long_results_deterministically() {
    let mut caller = ToolCaller::new(PermissionMode::Plan);
    for index in 0..200 {
        caller.scratch.write(format!("{index:03}.txt"), format!("{0}hit{0}\nhit\n", "-".repeat(400)));
    }
    let result = caller.call_ok("grep", json!({"pattern": "hit"}));
    assert!(
        result.starts_with("000.txt:1:…---")
            && result.contains("074.txt:2:hit\n[Cut at 150 lines. Matching files: 200.")
    );
    assert!(result.lines().all(|line| line.len() < 330 && (line.contains("hit") || line.starts_with('['))));
}

#[test]
fn find_and_locations_cover_added_directories() {
    let mut caller = create_search_caller();
    let added_directory = caller.scratch.home.join("dbt");
    caller.scratch.write(added_directory.join("models/orders.sql"), "");
    assert_eq!(caller.call_ok("find", json!({"pattern": "*.sql"})), "dags/sql/Load.sql");
    caller.chat.send_command(EngineCommand::AddWorkspaceRoot(added_directory.clone()));
    assert_eq!(caller.call_ok("find", json!({"pattern": "*.sql"})), "~/dbt/models/orders.sql\ndags/sql/Load.sql");
    assert_eq!(caller.call_ok("find", json!({"pattern": "sql", "path": "dags"})), "dags/sql/\ndags/sql/Load.sql");
    assert_eq!(caller.call_ok("find", json!({"pattern": "dags/*.py"})), "dags/etl.py");
    let locations = caller.call_ok("locations", json!({}));
    let expected = format!("{} (project)\n{} (added)\n", caller.scratch.project.display(), added_directory.display());
    assert!(locations.starts_with(&expected) && locations.contains("(scratch"), "{locations}");
}

#[test]
fn ls_shows_everything_with_directories_first() {
    let mut caller = create_search_caller();
    symlink("etl.py", caller.scratch.project.join("dags/alias.py")).unwrap();
    assert_eq!(caller.call_ok("ls", json!({"path": "dags"})), "sql/\nalias.py -> etl.py\netl.py (19 B)");
    assert!(caller.call_ok("ls", json!({})).contains("logs/\n.env (19 B)"));
    assert!(caller.call_failing("ls", json!({"path": "dags/etl.py"})).contains("not a directory"));
}

#[test]
fn project_map_says_when_there_is_too_much_to_show() {
    let mut caller = create_search_caller();
    assert_eq!(
        caller.call_ok("project_map", json!({"path": "dags"})),
        "dags/ (2 files)\n  sql/\n    Load.sql\n  etl.py"
    );
    for index in 0..600 {
        caller.scratch.write(format!("data/{}/{index}.csv", index % 10), "");
    }
    let map = caller.call_ok("project_map", json!({}));
    assert!(map.contains("  dags/\n") && map.contains("9/ (60 files)") && map.contains("… 20 more"), "{map}");
    assert!(map.lines().count() < 320 && map.contains("too much to show") && !map.contains("logs"));
}

#[test]
fn versions_restores_a_deleted_directory_in_full() {
    let mut caller = ToolCaller::new(PermissionMode::AcceptEdits);
    assert_eq!(caller.call_ok("mkdir", json!({"path": "old/empty"})), "Created old/empty/.");
    set_mode(&caller.scratch.write("old/run.sh", "echo"), 0o755);
    symlink("run.sh", caller.scratch.project.join("old/link")).unwrap();
    let expected_tree = snapshot_tree(&caller.scratch.project);
    assert!(caller.call_ok("delete", json!({"path": "old/"})).starts_with("Moved old (2 files"));
    assert!(snapshot_tree(&caller.scratch.project).is_empty());
    caller.call_ok("versions", json!({"path": "old", "restore": "latest"}));
    assert_eq!(snapshot_tree(&caller.scratch.project), expected_tree);
}

#[test]
fn delete_removes_the_link_itself_and_refuses_what_it_cannot_store() {
    let mut caller = ToolCaller::new(PermissionMode::AcceptEdits);
    let project = caller.scratch.project.clone();
    caller.scratch.write("real/a.txt", "a");
    symlink("real", project.join("link")).unwrap();
    caller.call_ok("delete", json!({"path": "link"}));
    create_sparse_file(&project.join("warehouse.duckdb"), 5 << 30);
    assert!(caller.call_failing("delete", json!({"path": "warehouse.duckdb"})).contains("4 GB"));
    assert!(caller.scratch.create_command("mkfifo").arg("real/pipe").status().unwrap().success());
    assert!(caller.call_failing("delete", json!({"path": "real"})).contains("real/pipe"));
    assert!(caller.call_failing("delete", json!({"path": "."})).contains("working directory"));
    assert!(
        !project.join("link").exists()
            && project.join("real/a.txt").exists()
            && project.join("warehouse.duckdb").exists()
    );
}

#[test]
fn versions_lists_earlier_states_and_restores_one_by_id() {
    let mut caller = ToolCaller::new(PermissionMode::AcceptEdits);
    caller.scratch.write("a.txt", "first");
    assert!(caller.call_ok("versions", json!({"path": "a.txt"})).starts_with("No earlier state"));
    for content in ["second", "third"] {
        caller.call_ok("write", json!({"path": "a.txt", "content": content}));
    }
    let listing = caller.call_ok("versions", json!({"path": "a.txt"}));
    assert!(listing.starts_with("2 earlier states"), "{listing}");
    let oldest_id = listing.lines().last().unwrap().split_whitespace().next().unwrap();
    caller.call_ok("versions", json!({"path": "a.txt", "restore": oldest_id}));
    assert_eq!(caller.scratch.read("a.txt"), "first");
    assert!(caller.call_failing("versions", json!({"path": "a.txt", "restore": 999})).contains("no version 999"));
}
