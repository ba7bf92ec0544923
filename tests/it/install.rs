//! The files that are installed beside the binary.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use clap::CommandFactory;
use clap_complete::Shell;

use crate::support::scratch::ScratchEnvironment;

const COMPLETIONS: [(Shell, &str); 3] = [(Shell::Bash, "otto.bash"), (Shell::Zsh, "_otto"), (Shell::Fish, "otto.fish")];

fn read_files(directory: &Path) -> BTreeMap<PathBuf, String> {
    let paths = fs::read_dir(directory).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.file_name().unwrap().into(), fs::read_to_string(path).unwrap())).collect()
}

/// With `OTTO_REGENERATE=1`, it rewrites the directory first.
#[track_caller]
fn assert_generated(directory: &str, generate: impl Fn(&Path)) {
    let committed_directory = Path::new(env!("CARGO_MANIFEST_DIR")).join(directory);
    if std::env::var_os("OTTO_REGENERATE").is_some() {
        let _ = fs::remove_dir_all(&committed_directory);
        fs::create_dir(&committed_directory).unwrap();
        generate(&committed_directory);
    }
    let generated_directory = tempfile::tempdir().unwrap();
    generate(generated_directory.path());
    let is_current = read_files(&committed_directory) == read_files(generated_directory.path());
    assert!(is_current, "{directory}/ has drifted. Run: OTTO_REGENERATE=1 cargo test --test it install::");
}

#[test]
fn the_manual_matches_the_command_line() {
    assert_generated("man", |directory| {
        let mut root_command = otto::cli::Cli::command();
        root_command.build();
        let pages = std::iter::once(&root_command)
            .chain(root_command.get_subcommands().filter(|command| !command.is_hide_set()));
        for command in pages {
            clap_mangen::Man::new(command.clone()).generate_to(directory).unwrap();
        }
    });
}

#[test]
fn the_completions_match_what_the_binary_prints() {
    let scratch = ScratchEnvironment::new();
    assert_generated("completions", |directory| {
        for (shell, name) in COMPLETIONS {
            fs::write(directory.join(name), scratch.run_otto(&["completions", &shell.to_string()]).expect_success())
                .unwrap();
        }
    });
}

#[test]
fn the_version_needs_no_settings() {
    let scratch = ScratchEnvironment::new();
    scratch.write(".astro/otto/settings.json", "broken");
    for flag in ["-v", "--version"] {
        assert_eq!(scratch.run_otto(&[flag]).expect_success(), format!("otto {}\n", env!("CARGO_PKG_VERSION")));
    }
}
