//! Large files are stored in content-defined chunks.

use std::io::{Seek, SeekFrom, Write};

use super::*;

#[test]
fn new_version_costs_only_its_changed_chunks() {
    let project = TestProject::new();
    let original = random_bytes(1, 10 << 20);
    project.write("1", "data.bin", &original);
    let first_size = project.count_packed_bytes();
    project.write("2", "data.bin", [&original[..1000], b"inserted", &original[1000..]].concat());
    assert!(project.count_packed_bytes() - first_size < 2 << 20, "{} bytes", project.count_packed_bytes() - first_size);
    project.undo();
    assert!(fs::read(project.path("data.bin")).unwrap() == original);
}

#[test]
fn content_at_each_size_boundary_is_restored() {
    let project = TestProject::new();
    for size in [(1 << 20) - 1, 1 << 20, (1 << 20) + 1, 8 << 20, (8 << 20) + 1] {
        let path = project.scratch.write("data.bin", random_bytes(size as u64, size));
        project.delete(&size.to_string(), "data.bin");
        project.undo();
        assert!(fs::read(path).unwrap() == random_bytes(size as u64, size), "{size} bytes");
    }
}

#[test]
fn sweep_keeps_the_chunks_that_a_newer_version_shares() {
    let project = TestProject::new();
    let old_content = random_bytes(1, 3 << 20);
    let new_content = [&old_content[..2 << 20], b"changed"].concat();
    for (turn_name, content) in [("1", &old_content), ("2", &new_content)] {
        project.scratch.write("data.bin", content);
        project.delete(turn_name, "data.bin");
        project.settings.clock.advance(std::time::Duration::from_secs(20 * 24 * 60 * 60));
    }
    project.undo();
    assert!(fs::read(project.path("data.bin")).unwrap() == new_content);
}

#[test]
fn command_can_write_to_a_database_over_64_megabytes() {
    for capture in CAPTURE_METHODS {
        let project = TestProject::with_capture(*capture);
        let path = project.path("warehouse.duckdb");
        create_sparse_file(&path, 65 << 20);
        let mut file = fs::File::options().write(true).open(&path).unwrap();
        file.seek(SeekFrom::Start(5)).and_then(|_| file.write_all(b"old")).unwrap();
        drop(file);
        project.run_captured("1", "printf changed | dd of=warehouse.duckdb conv=notrunc 2>/dev/null");
        project.undo();
        let content = fs::read(&path).unwrap();
        assert_eq!((&content[..8], content.len()), (&b"\0\0\0\0\0old"[..], 65 << 20), "{capture:?}");
    }
}
