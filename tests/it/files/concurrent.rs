//! The real binary runs random commands while this process changes other files and a database in WAL mode.

use std::io::{Read, Write};
use std::process::Stdio;

use serde_json::json;

use super::*;
use crate::support::scratch::{OTTO, read_env_number};

const OWN_PATHS: [&str; 6] = ["own-a", "own-b", "own-x", "own-x/a", "own-x/y", "own-x/y/z"];
const OTHER_PATHS: [&str; 4] = ["other-a", "other-b", "shared/other-c", "shared/other-d"];

fn generate_script(rng: &mut fastrand::Rng) -> String {
    let mut generate_line = || {
        let [source, destination] =
            [(); 2].map(|()| format!("{}{}", ["", "shared/"][rng.usize(..2)], OWN_PATHS[rng.usize(..OWN_PATHS.len())]));
        let number = rng.u16(..);
        match rng.u8(..10) {
            0 => format!("echo {number} > {source}"),
            1 => format!("echo {number} >> {source}"),
            2 => format!("rm -rf {source}"),
            3 => format!("mv {source} {destination}"),
            4 => format!("cp -R {source} {destination}"),
            5 => format!("mkdir -p {source}"),
            6 => format!("chmod 7{}5 {source}", number % 8),
            7 => format!("echo {number} > own-new && mv own-new {source}"),
            8 => "sleep 0.06".into(),
            // SQLite opens a database for writing even to query it.
            _ => ": <> airflow.db; : <> airflow.db-wal".into(),
        }
    };
    (0..12).map(|_| generate_line() + "\n").collect::<String>() + "echo last >> own-last\n"
}

/// Saves files as an editor does and inserts rows as a scheduler does. Returns the row count and the saved files.
fn work_until_stopped(
    scratch: &ScratchEnvironment,
    database: &rusqlite::Connection,
    seed: u64,
    is_stopped: impl Fn() -> bool,
) -> (i64, BTreeMap<&'static str, String>) {
    let (mut rng, mut row_count, mut saved_files) = (fastrand::Rng::with_seed(seed), 0, BTreeMap::new());
    while !is_stopped() {
        row_count += database.execute("INSERT INTO dag_run VALUES (zeroblob(2000))", []).unwrap() as i64;
        let (path, content) = (OTHER_PATHS[rng.usize(..OTHER_PATHS.len())], row_count.to_string());
        if rng.bool() {
            scratch.write(path, &content);
        } else {
            fs::rename(scratch.write("other-swap", &content), scratch.project.join(path)).unwrap();
        }
        saved_files.insert(path, content);
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    (row_count, saved_files)
}

/// Answers undo's questions as a user would: of the unattributed changes, those that the command made.
fn undo_own_changes(scratch: &ScratchEnvironment, capture: CaptureMethod) {
    let listing_path = scratch.root.join("listing");
    let mut command = scratch.create_command(OTTO);
    command.args(["files", "undo"]).stdin(Stdio::piped()).stdout(fs::File::create(&listing_path).unwrap());
    let mut undo_process = command.stderr(Stdio::piped()).spawn().unwrap();
    // The first question follows the list.
    undo_process.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let listing = scratch.read(listing_path);
    assert!(capture == CaptureMethod::Scan || !listing.contains("other-"), "{listing}");
    let own_rows = listing.lines().filter(|line| line.contains("own-"));
    let numbers: Vec<_> = own_rows.filter_map(|line| line.strip_suffix(']')?.rsplit('[').next()).collect();
    writeln!(undo_process.stdin.take().unwrap(), "y\n{}", numbers.join(" ")).unwrap();
    crate::support::scratch::CapturedOutput::from(undo_process.wait_with_output().unwrap()).expect_success();
}

fn check_seed(seed: u64, capture: CaptureMethod) {
    let model = FakeModel::new([ModelStep::call("bash", json!({"command": "sh ../job.sh"})), ModelStep::text("Done.")]);
    let trace_setting = if capture == CaptureMethod::Scan { "off" } else { "on" };
    let scratch = ScratchEnvironment::new().with_model(&model.url()).with_env("OTTO_WRITE_TRACE", trace_setting);
    let script = generate_script(&mut fastrand::Rng::with_seed(seed));
    scratch.write("../job.sh", &script);
    for path in ["own-a", "own-x/a", "own-x/y/z", "shared/own-a", "shared/own-x/a"] {
        scratch.write(path, random_bytes(seed, 300));
    }
    let read_own_files = || {
        let mut files = snapshot_tree(&scratch.project);
        files.retain(|path, _| path.to_str().unwrap().contains("own-"));
        files
    };
    let expected_files = read_own_files();
    let database = rusqlite::Connection::open(scratch.project.join("airflow.db")).unwrap();
    database.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA wal_autocheckpoint = 20; CREATE TABLE dag_run (conf)").unwrap();

    let (row_count, saved_files) = std::thread::scope(|scope| {
        let otto = scope.spawn(|| {
            scratch.run_otto(&["--skip-permissions", "--no-sandbox", "Run it."]).expect_success();
            undo_own_changes(&scratch, capture);
        });
        work_until_stopped(&scratch, &database, seed, || otto.is_finished())
    });
    drop(database);

    let context = format!("seed {seed}, {capture:?}:\n{script}");
    assert_eq!(read_own_files(), expected_files, "{context}");
    for (path, content) in saved_files {
        assert_eq!(scratch.read(path), content, "{path}, {context}");
    }
    let database = rusqlite::Connection::open(scratch.project.join("airflow.db")).unwrap();
    let sql = "SELECT (SELECT integrity_check FROM pragma_integrity_check), count(*) FROM dag_run";
    assert_eq!(database.query_row(sql, [], |row| row.try_into()), Ok(("ok".to_owned(), row_count)), "{context}");
}

#[test]
fn undo_restores_own_files_and_leaves_other_changes_alone() {
    for seed in 0..read_env_number("PROPTEST_CASES", 8) {
        for capture in CAPTURE_METHODS {
            check_seed(seed, *capture);
        }
    }
}
