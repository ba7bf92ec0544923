//! `otto link-astro`, and Otto called as `astro`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::{create_scratch_with_path, write_script};
use crate::support::model::{FakeModel, ModelStep};
use crate::support::scratch::{CapturedOutput, OTTO, ScratchEnvironment};

const ASTRO_CLI_STUB: &str = r#"printf '[%s]' "$@" "$OPENAI_API_KEY"; exit 7"#;

/// Runs `astro` as a shell would find it.
fn run_astro(scratch: &ScratchEnvironment, arguments: &[&str]) -> CapturedOutput {
    scratch.create_command("astro").args(arguments).output().unwrap().into()
}

#[test]
fn astro_otto_is_otto_and_other_commands_pass_through_unchanged() {
    let model = FakeModel::new([ModelStep::text("Hello.")]);
    let scratch =
        create_scratch_with_path(&["project/bin", "venv/bin", "home/.local/bin", "real"]).with_model(&model.url());
    let scratch = scratch.with_env("OPENAI_API_KEY", "kept");
    scratch.write(scratch.root.join("venv/pyvenv.cfg"), "");
    write_script(&scratch, "real/astro", ASTRO_CLI_STUB);
    for _ in 0..2 {
        assert!(scratch.run_otto(&["link-astro"]).expect_success().contains("Other astro commands go to"));
    }
    assert!(scratch.home.join(".local/bin/astro").is_symlink());
    assert_eq!(run_astro(&scratch, &["otto", "Say hello"]).expect_success(), "Hello.\n");
    assert_eq!(
        run_astro(&scratch, &["otto", "version"]).expect_success(),
        scratch.run_otto(&["--version"]).expect_success()
    );
    assert_eq!(run_astro(&scratch, &["otto", "update"]).exit_code, Some(2));
    let passthrough_output = run_astro(&scratch, &["dev", "a b", "", "--help", "otto"]);
    assert_eq!(
        (passthrough_output.exit_code, passthrough_output.stdout.as_str()),
        (Some(7), "[dev][a b][][--help][otto][kept]")
    );

    assert!(scratch.run_otto(&["link-astro", "--remove"]).expect_success().starts_with("Removed"));
    assert_eq!(run_astro(&scratch, &["otto"]).exit_code, Some(7));
}

#[test]
fn missing_astro_cli_is_reported_even_with_a_second_link() {
    let scratch = create_scratch_with_path(&["one", "two"]);
    for directory in ["../one", "../two"] {
        scratch.run_otto(&["link-astro", "--dir", directory]).expect_success();
    }
    let output = run_astro(&scratch, &["dev", "start"]);
    assert!(output.exit_code == Some(127) && output.stderr.contains("the Astro CLI is not installed"), "{output:?}");
}

#[test]
fn another_program_is_never_replaced_or_removed() {
    let scratch = create_scratch_with_path(&["file", "link", "broken"]);
    let astro_path = write_script(&scratch, "file/astro", ASTRO_CLI_STUB);
    symlink(&astro_path, scratch.root.join("link/astro")).unwrap();
    symlink("/gone/astro-1.45", scratch.root.join("broken/astro")).unwrap();
    for directory in ["../file", "../link", "../broken"] {
        let output = scratch.run_otto(&["link-astro", "--dir", directory]);
        assert!(output.exit_code == Some(1) && output.stderr.contains("another program"), "{output:?}");
        assert!(scratch.run_otto(&["link-astro", "--remove", "--dir", directory]).expect_success().contains("no link"));
    }
    assert!(fs::read_to_string(scratch.root.join("link/astro")).unwrap().contains(ASTRO_CLI_STUB));
    assert!(scratch.root.join("broken/astro").is_symlink());
}

#[test]
fn link_that_is_shadowed_or_not_on_path_is_reported() {
    let scratch = create_scratch_with_path(&["real", "late"]);
    write_script(&scratch, "real/astro", ASTRO_CLI_STUB);
    assert!(scratch.run_otto(&["link-astro"]).expect_success().contains("real/astro comes first on your PATH"));
    assert!(scratch.run_otto(&["link-astro", "--dir", "../new"]).expect_success().contains("is not on your PATH"));
}

#[test]
fn astronomers_launcher_can_start_otto() {
    let model = FakeModel::new([ModelStep::text("Launched.")]);
    let variables = [
        ("ASTRO_TOKEN", "gateway-token"),
        ("ASTRO_DOMAIN", "astronomer.invalid"),
        ("ASTRO_ORGANIZATION", "org"),
        ("AF_CONFIG", "/dev/null"),
        ("ASTRONOMER_NO_BROWSER", "1"),
    ];
    let scratch = create_scratch_with_path(&["home/.astro/bin"]).with_model(&model.url());
    let installed_path = scratch.home.join(".astro/bin/otto");
    symlink(Path::new(OTTO), &installed_path).unwrap();
    let output =
        scratch.create_command(installed_path).envs(variables).args(["--mode", "text", "Hi"]).output().unwrap();
    assert_eq!(CapturedOutput::from(output).expect_success(), "Launched.\n");
    assert!(!format!("{:?}", model.list_requests()).contains("gateway-token"));
}
