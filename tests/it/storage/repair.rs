//! A corrupt vault index: its report, and its repair.

use std::os::unix::fs::FileExt;

use otto::vault::listing::ListingKind;
use otto::vault::{CheckpointRequest, HistoryScope};

use super::*;

const PAGE_BYTES: usize = 4096;

fn overwrite_page(scratch: &ScratchEnvironment, page_number: u32) {
    let file = fs::File::options().write(true).open(scratch.state_directory.join("vault/index.db")).unwrap();
    file.write_all_at(&[0xff; PAGE_BYTES], u64::from(page_number - 1) * PAGE_BYTES as u64).unwrap();
}

pub(super) fn destroy_root_page(scratch: &ScratchEnvironment, table: &str) {
    let sql = "SELECT rootpage FROM sqlite_schema WHERE name = ?";
    let page_number = open_index(scratch).query_row(sql, [table], |row| row.get(0)).unwrap();
    overwrite_page(scratch, page_number);
}

/// A vault with one version of `etl.py`, and `trashed_count` files in the trash under `old/`.
fn create_vault(trashed_count: usize) -> ScratchEnvironment {
    let scratch = ScratchEnvironment::new();
    scratch.run_otto(&["files", "trash"]).expect_success();
    for index in 0..trashed_count {
        scratch.write(format!("old/{index}.py"), index.to_string());
    }
    if trashed_count > 0 {
        open_vault(&scratch).delete_path(&ChangeOrigin::for_user_action(""), &scratch.project.join("old")).unwrap();
    }
    write_version(&scratch, "etl.py", "old", "new");
    scratch
}

fn list_file_names(directory: &Path) -> Vec<std::ffi::OsString> {
    let mut names: Vec<_> = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    names
}

fn find_backup(scratch: &ScratchEnvironment) -> Option<PathBuf> {
    let directory = scratch.state_directory.join("vault");
    let name = list_file_names(&directory).into_iter().find(|name| name.to_string_lossy().starts_with("corrupt-"));
    name.map(|name| directory.join(name))
}

#[test]
fn doctor_reports_problem_until_repair() {
    let scratch = create_vault(0);
    let get_finding = || {
        let findings = scratch.run_otto(&["doctor", "--json"]).parse_json();
        findings.as_array().unwrap().iter().find(|finding| finding["name"] == "versions").unwrap().clone()
    };
    destroy_root_page(&scratch, "changes");
    let finding = get_finding();
    assert!(finding["status"] == "problem" && finding["detail"].to_string().contains("otto files repair"), "{finding}");
    scratch.run_otto(&["files", "repair"]).expect_success();
    assert_eq!(get_finding()["status"], "ok");
}

#[test]
fn every_destroyed_page_is_reported_and_repaired() {
    let scratch = create_vault(3);
    let (directory, original) = (scratch.state_directory.join("vault"), scratch.root.join("original"));
    copy_directory(&directory, &original);
    for page_number in 1..=directory.join("index.db").metadata().unwrap().len() as u32 / PAGE_BYTES as u32 {
        fs::remove_dir_all(&directory).unwrap();
        copy_directory(&original, &directory);
        overwrite_page(&scratch, page_number);
        let (vault, origin) = (open_vault(&scratch), ChangeOrigin::for_user_action(""));
        let path = scratch.write("etl.py", "new");
        let list_errors = || {
            let directories = vec![scratch.project.clone()];
            let request = CheckpointRequest { directories, targets: Vec::new(), git_directories: Vec::new() };
            let results = [
                vault.list_rows(ListingKind::Trash).map(drop),
                vault.list_versions(&path).map(drop),
                vault.plan_undo(HistoryScope::Project).map(drop),
                vault.plan_redo(HistoryScope::Project).map(drop),
                vault.write_file(&origin, &path, fastrand::u64(..).to_string()),
                vault.begin_checkpoint(&origin, request).and_then(|checkpoint| checkpoint.finish()).map(drop),
                vault.prune_history(30).map(drop),
                vault.check_health().map(drop),
            ];
            results.into_iter().filter_map(Result::err).map(|error| format!("{error:#}")).collect::<Vec<_>>()
        };
        let errors = list_errors();
        let is_explained = |error: &String| error.contains("otto files repair");
        assert!(!errors.is_empty() && errors.iter().all(is_explained), "page {page_number}: {errors:#?}");
        scratch.run_otto(&["files", "repair"]).expect_success();
        assert_eq!(list_errors(), [""; 0], "page {page_number}");
    }
}

#[test]
fn file_of_several_chunks_is_restored_after_loss_of_blobs() {
    let scratch = create_vault(0);
    let mut content = vec![0; 3 << 20];
    fastrand::Rng::with_seed(1).fill(&mut content);
    open_vault(&scratch).delete_path(&ChangeOrigin::for_user_action(""), &scratch.write("data.bin", &content)).unwrap();
    destroy_root_page(&scratch, "blobs");
    scratch.run_otto(&["files", "repair"]).expect_success();
    scratch.run_otto(&["files", "restore", "data.bin"]).expect_success();
    assert!(fs::read(scratch.project.join("data.bin")).unwrap() == content);
}

#[test]
fn rows_under_destroyed_page_are_recovered() {
    for table in ["changes", "blobs", "packs", "vault", "sqlite_schema"] {
        let scratch = create_vault(120);
        if table == "sqlite_schema" {
            overwrite_page(&scratch, 1)
        } else {
            destroy_root_page(&scratch, table)
        }
        let report = scratch.run_otto(&["files", "repair"]).expect_success();
        assert!(!report.contains("Lost"), "{table}: {report}");
        scratch.run_otto(&["files", "prune", "--days", "30", "--yes"]).expect_success();
        scratch.run_otto(&["files", "restore", "old"]).expect_success();
        assert!((0..120).all(|index| scratch.read(format!("old/{index}.py")) == index.to_string()), "{table}");
    }
}

#[test]
fn lost_records_are_named() {
    let scratch = create_vault(0);
    destroy_root_page(&scratch, "changes");
    let report = scratch.run_otto(&["files", "repair"]).expect_success();
    assert!(
        report.contains("changes was damaged: 0 rows recovered, 1 lost") && report.contains("\n  etl.py\n"),
        "{report}"
    );
}

#[test]
fn corrupt_index_and_packs_outlive_sweep() {
    let scratch = create_vault(0);
    destroy_root_page(&scratch, "changes");
    let expected_index = fs::read(scratch.state_directory.join("vault/index.db")).unwrap();
    let expected_packs = list_file_names(&scratch.state_directory.join("vault/packs"));
    scratch.run_otto(&["files", "repair"]).expect_success();
    scratch.run_otto(&["files", "prune", "--days", "0", "--yes"]).expect_success();
    let backup = find_backup(&scratch).unwrap();
    assert!(fs::read(backup.join("index.db")).unwrap() == expected_index);
    assert_eq!(list_file_names(&backup.join("packs")), expected_packs);
}

#[test]
fn version_is_restored_after_its_change_set_is_lost() {
    let scratch = create_vault(0);
    destroy_root_page(&scratch, "acts");
    assert!(scratch.run_otto(&["files", "repair"]).expect_success().contains("no longer undone: 1 change set"));
    scratch.run_otto(&["files", "restore", "etl.py"]).expect_success();
    assert_eq!(scratch.read("etl.py"), "old");
}

#[test]
fn emptied_index_does_not_cause_sweep_of_packs() {
    let scratch = create_vault(0);
    fs::write(scratch.state_directory.join("vault/index.db"), "").unwrap();
    assert!(scratch.run_otto(&["files", "prune", "--days", "30", "--yes"]).stderr.contains("otto files repair"));
    scratch.run_otto(&["files", "repair"]).expect_success();
    assert_eq!(list_file_names(&find_backup(&scratch).unwrap().join("packs")).len(), 1);
}

#[test]
fn intact_index_is_not_rebuilt() {
    let scratch = create_vault(0);
    assert!(scratch.run_otto(&["files", "repair"]).expect_success().contains("Nothing was changed"));
    assert_eq!(find_backup(&scratch), None);
}

#[test]
fn repair_with_wrong_key_changes_nothing() {
    let scratch = create_vault(0);
    destroy_root_page(&scratch, "vault");
    let expected_index = fs::read(scratch.state_directory.join("vault/index.db")).unwrap();
    fs::write(scratch.state_directory.join("keys/vault.key"), [7; 32]).unwrap();
    assert!(scratch.run_otto(&["files", "repair"]).stderr.contains("Put the right key back"));
    assert!(fs::read(scratch.state_directory.join("vault/index.db")).unwrap() == expected_index);
}
