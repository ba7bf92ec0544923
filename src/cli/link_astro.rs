//! `otto link-astro`, and what Otto does when it is called as `astro`.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustix::fs::{Access, access};

use super::output;
use crate::platform::real_path;
use crate::settings::{Environment, Settings};

const ASTRO: &str = "astro";
const DEFAULT_LINK_DIRECTORY: &str = ".local/bin";
const SYSTEM_DIRECTORIES: [&str; 5] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/sbin"];
/// What a shell exits with for a command that it cannot find.
const EXIT_COMMAND_NOT_FOUND: u8 = 127;

#[derive(Debug, clap::Args)]
pub struct LinkAstroArgs {
    /// The directory for the link; by default, one on your PATH
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Remove the link
    #[arg(long)]
    remove: bool,
}

/// Creates the `astro` symlink to this executable, or removes it with `--remove`.
pub async fn run(args: LinkAstroArgs, settings: Arc<Settings>) -> Result<ExitCode> {
    let directory = args.dir.map(|dir| settings.paths.cwd.join(dir));
    if args.remove { remove_links(directory, &settings) } else { create_link(directory, &settings) }
        .map(|()| ExitCode::SUCCESS)
}

/// Returns the arguments for Otto to parse, program name first. When invoked as `astro`, `astro otto …` becomes `otto
/// …`, and any other command execs the Astro CLI. `Err` holds the exit code if that is not possible.
pub fn resolve_arguments(mut arguments: Vec<OsString>, env: &Environment) -> Result<Vec<OsString>, ExitCode> {
    if arguments.first().is_none_or(|name| !Path::new(name).ends_with(ASTRO)) {
        return Ok(arguments);
    }
    arguments.remove(0);
    let words: Vec<_> = arguments.iter().map(|argument| argument.to_str().unwrap_or_default()).collect();
    // Astronomer's launcher reserves these subcommands, so they are never treated as a prompt.
    let (message, exit_code) = match words[..] {
        ["otto", "version"] => return Ok(vec!["otto".into(), "--version".into()]),
        ["otto", "update" | "upgrade"] => ("this Otto does not update itself. Run `cargo install` again".into(), 2),
        ["otto", ..] => return Ok(arguments),
        _ => match find_astro_cli(env) {
            Some(astro_cli) => (crate::process::replace_process(&astro_cli, &arguments).to_string(), 1),
            None => ("the Astro CLI is not installed, so only `astro otto` works".into(), EXIT_COMMAND_NOT_FOUND),
        },
    };
    eprintln!("astro: {message}");
    Err(ExitCode::from(exit_code))
}

fn create_link(directory: Option<PathBuf>, settings: &Settings) -> Result<()> {
    let otto_path = std::env::current_exe().context("cannot find Otto's own file")?;
    let directory = directory.unwrap_or_else(|| choose_link_directory(&otto_path, settings));
    let link_path = directory.join(ASTRO);
    ensure!(
        is_link_path_available(&link_path),
        "{} is another program, and stays as it is. Pick another directory with --dir",
        link_path.display()
    );
    let create_symlink = || {
        fs::create_dir_all(&directory)?;
        if is_otto_link(&link_path) {
            fs::remove_file(&link_path)?;
        }
        std::os::unix::fs::symlink(&otto_path, &link_path)
    };
    create_symlink()
        .with_context(|| format!("cannot make {}. Pick another directory with --dir", link_path.display()))?;
    output::print_line(format!("Linked {} to {}.", link_path.display(), otto_path.display()))?;
    let (display_path, astro_cli) = (directory.display(), find_astro_cli(&settings.env));
    output::print_line(match astro_cli {
        _ if find_search_path_index(&directory, &settings.env).is_none() => {
            format!("{display_path} is not on your PATH. Add it at the front, and `astro otto` opens Otto.")
        }
        Some(astro_cli) if !precedes_in_search_path(&directory, &astro_cli, &settings.env) => format!(
            "The Astro CLI at {} comes first on your PATH, so `astro otto` still runs that. Put {display_path} before it.",
            astro_cli.display()
        ),
        Some(astro_cli) => format!("`astro otto` opens Otto. Other astro commands go to {}.", astro_cli.display()),
        None => "`astro otto` opens Otto.".to_owned(),
    })
}

fn remove_links(directory: Option<PathBuf>, settings: &Settings) -> Result<()> {
    let list_candidates =
        || [settings.env.get_search_path(), vec![settings.paths.home.join(DEFAULT_LINK_DIRECTORY)]].concat();
    let mut has_removed = false;
    for link_path in directory
        .map_or_else(list_candidates, |directory| vec![directory])
        .iter()
        .map(|directory| directory.join(ASTRO))
    {
        if is_otto_link(&link_path) {
            fs::remove_file(&link_path).with_context(|| format!("cannot remove {}", link_path.display()))?;
            output::print_line(format!("Removed {}.", link_path.display()))?;
            has_removed = true;
        }
    }
    if has_removed {
        Ok(())
    } else {
        output::print_line("There is no link of Otto's to remove. If it is elsewhere, add --dir.")
    }
}

/// Picks a permanent, writable directory on `PATH`. Prefers one that precedes the Astro CLI, then
/// `DEFAULT_LINK_DIRECTORY` or Otto's own directory.
fn choose_link_directory(otto_path: &Path, settings: &Settings) -> PathBuf {
    let (env, paths) = (&settings.env, &settings.paths);
    let default_directory = paths.home.join(DEFAULT_LINK_DIRECTORY);
    let is_usable = |directory: &PathBuf| {
        let is_transient = paths.has_project && directory.starts_with(&paths.project)
            || directory.starts_with(&paths.astro_home)
            || directory.with_file_name("pyvenv.cfg").exists();
        let is_system = SYSTEM_DIRECTORIES.iter().any(|system_directory| directory == Path::new(system_directory));
        let is_writable = *directory == default_directory || access(directory, Access::WRITE_OK).is_ok();
        directory.is_absolute()
            && is_writable
            && !is_transient
            && !is_system
            && is_link_path_available(&directory.join(ASTRO))
    };
    let astro_cli = find_astro_cli(env);
    let get_sort_key = |directory: &PathBuf| {
        let is_shadowed =
            astro_cli.as_ref().is_some_and(|astro_cli| !precedes_in_search_path(directory, astro_cli, env));
        let is_conventional = *directory == default_directory || otto_path.parent() == Some(&real_path(directory));
        (is_shadowed, !is_otto_link(&directory.join(ASTRO)), !is_conventional, !directory.starts_with(&paths.home))
    };
    env.get_search_path().into_iter().filter(is_usable).min_by_key(get_sort_key).unwrap_or(default_directory)
}

fn find_astro_cli(env: &Environment) -> Option<PathBuf> {
    // Comparing sizes also excludes a copy or hard link of Otto, which would exec itself forever.
    let get_size = |path: &Path| path.metadata().ok().map(|metadata| metadata.len());
    let otto_size = std::env::current_exe().ok().and_then(|otto_path| get_size(&otto_path));
    env.find_executables(ASTRO).find(|program| !is_otto_link(program) && get_size(program) != otto_size)
}

/// Whether `path` is a symlink to this executable or to another file named `otto`.
fn is_otto_link(path: &Path) -> bool {
    let is_this_otto = || std::env::current_exe().is_ok_and(|otto_path| real_path(&otto_path) == real_path(path));
    path.read_link().is_ok_and(|target| target.ends_with("otto") || is_this_otto())
}

fn is_link_path_available(link_path: &Path) -> bool {
    link_path.symlink_metadata().is_err() || is_otto_link(link_path)
}

fn find_search_path_index(directory: &Path, env: &Environment) -> Option<usize> {
    env.get_search_path().iter().position(|entry| real_path(entry) == real_path(directory))
}

fn precedes_in_search_path(directory: &Path, program: &Path, env: &Environment) -> bool {
    find_search_path_index(directory, env)
        < program.parent().and_then(|program_directory| find_search_path_index(program_directory, env))
}
