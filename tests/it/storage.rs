//! What Otto stores about a project: across a move, after corruption, and from an earlier format.

mod diffs;
mod format_1;
mod relocation;
mod repair;

use std::fs;
use std::path::{Path, PathBuf};

use otto::settings::ChatFlags;
use otto::vault::{ChangeOrigin, Vault};
use rusqlite::Connection;

use crate::support::scratch::ScratchEnvironment;

fn open_vault(scratch: &ScratchEnvironment) -> Vault {
    Vault::new(scratch.load_settings(ChatFlags::default()))
}

fn open_index(scratch: &ScratchEnvironment) -> Connection {
    Connection::open(scratch.state_directory.join("vault/index.db")).unwrap()
}

/// Replaces the content of `path` through the vault, as a turn of its own.
#[track_caller]
fn write_version(scratch: &ScratchEnvironment, path: impl AsRef<Path>, before: &str, after: &str) -> PathBuf {
    let path = scratch.write(path, before);
    open_vault(scratch).write_file(&ChangeOrigin::for_user_action(""), &path, after).unwrap();
    path
}

/// Runs `otto files <listing_kind> --json`, and returns the path of each row.
#[track_caller]
fn list_paths(scratch: &ScratchEnvironment, listing_kind: &str) -> Vec<String> {
    let rows = scratch.run_otto(&["files", listing_kind, "--json"]).parse_json();
    rows.as_array().unwrap().iter().map(|row| row["path"].as_str().unwrap().to_owned()).collect()
}

fn copy_directory(source: &Path, destination: &Path) {
    fs::create_dir_all(destination).unwrap();
    for entry in fs::read_dir(source).unwrap().map(Result::unwrap) {
        match entry.file_type().unwrap().is_dir() {
            true => copy_directory(&entry.path(), &destination.join(entry.file_name())),
            false => drop(fs::copy(entry.path(), destination.join(entry.file_name())).unwrap()),
        }
    }
}
