//! A vault that was saved by the first release, which every later one must open.

use std::time::Duration;

use otto::vault::listing::ListingKind;

use super::*;

/// The path of the fixture's project. Only the vault's records are read, so it need not exist.
const PROJECT_PATH: &str = "/srv/otto-fixture";
const FIXTURE_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/vault-1");

/// A copy of the fixture whose changes are a day old, so that they have not expired.
fn install_fixture_vault() -> ScratchEnvironment {
    let scratch = ScratchEnvironment::new();
    for file in
        snapshot_tree(Path::new(FIXTURE_PATH)).into_keys().filter(|path| Path::new(FIXTURE_PATH).join(path).is_file())
    {
        scratch.write(scratch.state_directory.join(&file), fs::read(Path::new(FIXTURE_PATH).join(&file)).unwrap());
    }
    open_index(&scratch).execute_batch("UPDATE acts SET time = unixepoch() - 86400").unwrap();
    scratch
}

fn open_index(scratch: &ScratchEnvironment) -> rusqlite::Connection {
    rusqlite::Connection::open(scratch.state_directory.join("vault/index.db")).unwrap()
}

#[test]
fn a_saved_vault_opens_and_survives_a_sweep() {
    let scratch = install_fixture_vault();
    let settings =
        Settings::load(ChatFlags::default(), scratch.env.clone().into_iter().collect(), PROJECT_PATH.into()).unwrap();
    settings.clock.advance(Duration::from_secs(2 * 24 * 60 * 60));
    let vault = Vault::new(settings);
    let trash: Vec<_> =
        vault.list_rows(ListingKind::Trash).unwrap().into_iter().map(|row| (row.path, row.size)).collect();
    assert_eq!(trash, [("old/".into(), 1_200_000)]);
    let diff = |path: &str| scratch.run_otto(&["files", "diff", &format!("{PROJECT_PATH}/{path}")]).expect_success();
    assert!(diff("dags/etl.py").ends_with("+retries = 2\n"));
    assert!(diff("old/link").ends_with("nothing → link to rows.csv\n"));
    assert!(diff("old/rows.csv").ends_with(&format!("+{}\n", "1,2\n+".repeat(299_999) + "1,2")));
    assert_eq!(vault.list_versions(&Path::new(PROJECT_PATH).join("dags/etl.py")).unwrap().len(), 2);
}

#[test]
fn unusable_vault_is_rejected_and_unchanged() {
    type CorruptVault = fn(&ScratchEnvironment);
    let cases: [(CorruptVault, &str); 4] = [
        (|scratch| open_index(scratch).execute_batch("PRAGMA user_version = 99").unwrap(), "Upgrade Otto"),
        (
            |scratch| drop(scratch.write(scratch.state_directory.join("vault/index.db"), random_bytes(1, 9000))),
            "not a database",
        ),
        (|scratch| fs::remove_file(scratch.state_directory.join("keys/vault.key")).unwrap(), "cannot read its key"),
        (|scratch| drop(scratch.write(scratch.state_directory.join("keys/vault.key"), [7; 32])), "is not the key"),
    ];
    for (corrupt_vault, expected_error) in cases {
        let scratch = install_fixture_vault();
        corrupt_vault(&scratch);
        let snapshot_vault = || {
            [
                snapshot_tree(&scratch.state_directory.join("vault/packs")),
                snapshot_tree(&scratch.state_directory.join("keys")),
            ]
        };
        let expected_snapshot = snapshot_vault();
        let output = scratch.run_otto(&["files", "trash"]);
        assert!(output.exit_code == Some(1) && output.stderr.contains(expected_error), "{output:?}");
        let path = scratch.write("a.txt", "old");
        assert!(
            Vault::new(scratch.load_settings(ChatFlags::default()))
                .write_file(&turn_origin("1"), &path, "new")
                .is_err()
        );
        assert_eq!((scratch.read("a.txt").as_str(), snapshot_vault()), ("old", expected_snapshot));
    }
}
