//! Otto runs no executable outside the sandbox that a sandboxed command could have written.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use otto::process::{ProgramBuilder, find_trusted_executable};
use otto::settings::{ChatFlags, WorkspaceRoots};

use crate::support::scratch::ScratchEnvironment;

fn write_script(scratch: &ScratchEnvironment, path: impl AsRef<Path>, source: &str) -> PathBuf {
    let path = scratch.write(path, source);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}

/// `PATH` starts with the project's virtualenv, a relative entry and `~/bin`.
fn create_scratch() -> ScratchEnvironment {
    let scratch = ScratchEnvironment::new();
    fs::create_dir(scratch.home.join("bin")).unwrap();
    let search_path = format!("{}/.venv/bin:.:{}/bin:/usr/bin:/bin", scratch.project.display(), scratch.home.display());
    scratch.with_env("PATH", search_path)
}

fn find_tool(scratch: &ScratchEnvironment) -> Option<PathBuf> {
    find_trusted_executable(&scratch.load_settings(ChatFlags::default()), "tool").ok()
}

#[test]
fn project_executable_is_skipped_for_a_later_one() {
    let scratch = create_scratch();
    write_script(&scratch, ".venv/bin/tool", "#!/bin/sh\n");
    let expected = write_script(&scratch, scratch.home.join("bin/tool"), "#!/bin/sh\n");
    assert_eq!(find_tool(&scratch), Some(expected));
}

#[test]
fn link_that_passes_through_the_project_is_untrusted() {
    let scratch = create_scratch();
    symlink("/bin/sh", scratch.project.join("hop")).unwrap();
    symlink(scratch.project.join("hop"), scratch.home.join("bin/tool")).unwrap();
    assert_eq!(find_tool(&scratch), None);
}

#[test]
fn script_whose_interpreter_is_in_the_project_is_untrusted() {
    let scratch = create_scratch();
    write_script(
        &scratch,
        scratch.home.join("bin/tool"),
        &format!("#!{}/.venv/bin/python\n", scratch.project.display()),
    );
    assert_eq!(find_tool(&scratch), None);
}

#[test]
fn directory_stays_untrusted_after_it_was_a_working_directory() {
    let scratch = create_scratch();
    write_script(&scratch, scratch.home.join("bin/tool"), "#!/bin/sh\n");
    let settings = scratch.load_settings(ChatFlags::default());
    let workspace_roots = WorkspaceRoots::new(&settings).unwrap();
    workspace_roots.add_root(&scratch.home.join("bin")).unwrap();
    workspace_roots.remove_root(&scratch.home.join("bin")).unwrap();
    let error = find_trusted_executable(&settings.reload().unwrap(), "tool").unwrap_err();
    assert!(error.to_string().contains("is in a working directory"), "{error}");
}

#[test]
fn trusted_program_inherits_no_code_path_in_the_project() {
    let scratch = create_scratch();
    let virtualenv = scratch.project.join(".venv").display().to_string();
    let scratch =
        scratch.with_env("VIRTUAL_ENV", &virtualenv).with_env("PYTHONPATH", format!("dags:{virtualenv}:/opt/lib"));
    let shell = ProgramBuilder::trusted(&scratch.load_settings(ChatFlags::default()), "sh").unwrap();
    let output = shell.args(["-c", "echo $PATH $PYTHONPATH $VIRTUAL_ENV $PWD"]).run_blocking().unwrap();
    assert_eq!(output.stdout_text(), format!("{}/bin:/usr/bin:/bin /opt/lib /\n", scratch.home.display()));
}

#[test]
fn ocr_ignores_executables_in_the_project() {
    let scratch = ScratchEnvironment::new();
    let search_path = format!("{}/.venv/bin", scratch.project.display());
    for name in ["tesseract", "pdftoppm"] {
        write_script(&scratch, format!(".venv/bin/{name}"), "#!/bin/sh\n");
    }
    assert!(
        otto::documents::check_ocr_programs(&scratch.with_env("PATH", search_path).load_settings(ChatFlags::default()))
            .is_err()
    );
}
