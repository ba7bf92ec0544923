//! The Airflow integration, against a fake server.

mod chat;
mod commands;
mod diagnosis;
mod discovery;
mod view;

use crate::support::scratch::{CapturedOutput, ScratchEnvironment};

fn run_af(scratch: &ScratchEnvironment, command_line: &str) -> CapturedOutput {
    let arguments = shlex::split(command_line).unwrap();
    scratch.run_otto(&Vec::from_iter(["af"].into_iter().chain(arguments.iter().map(String::as_str))))
}

/// Asserts that `command_line` exits with 1 and one line of standard error, and returns that line.
#[track_caller]
fn run_failing_af(scratch: &ScratchEnvironment, command_line: &str) -> String {
    let output = run_af(scratch, command_line);
    assert!(output.exit_code == Some(1) && output.stderr.lines().count() == 1, "{output:#?}");
    output.stderr
}

#[track_caller]
fn assert_contains_all(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is missing from:\n{text}");
    }
}

/// Creates an Astro project named `shop`. Its configured port is 0, and `PATH` has no Docker, so no instance is found.
fn create_astro_project() -> ScratchEnvironment {
    let scratch = ScratchEnvironment::new().with_env("PATH", "/nonexistent");
    scratch.write(".astro/config.yaml", "project:\n  name: shop\nwebserver:\n  port: 0\n");
    scratch.write("dags/sales.py", "def load(row):\n    return row[\"amount\"]\n");
    scratch.write("dags/broken.py", "import pandas\n");
    scratch
}
