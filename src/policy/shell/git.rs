//! Predicts the steps of a git command that the sandbox would block after other steps have succeeded: writing
//! `.git/config`, replacing a protected file, and signing.
//!
//! The predictions come from read-only git commands. A wrong one grants nothing, since the sandbox still applies.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::words::{ArgumentKind, ShellWord};
use crate::process::ProgramBuilder;
use crate::settings::Settings;

const QUERY_TIMEOUT: Duration = Duration::from_secs(5);
const CREATE_FLAGS: [&str; 6] = ["-b", "-B", "-c", "-C", "--create", "--force-create"];
const VALUE_FLAGS: [&str; 10] =
    ["-m", "--message", "-F", "--file", "-X", "--strategy-option", "--strategy", "--onto", "--orphan", "--source"];
const DIFF_ARGUMENTS: [&str; 6] = ["diff", "--name-only", "-z", "--no-renames", "--no-ext-diff", "--ignore-submodules"];

/// One git command in a repository whose configuration sandboxed commands cannot change.
pub struct GitCommand<'a> {
    settings: &'a Settings,
    cwd: &'a Path,
    subcommand: &'a str,
    flags: Vec<&'a str>,
    operands: Vec<&'a str>,
    /// The operands after `--`.
    pathspecs: Vec<&'a str>,
    config: OnceCell<Vec<(String, String)>>,
}

impl<'a> GitCommand<'a> {
    /// `arguments` follow `subcommand`.
    pub fn parse(settings: &'a Settings, cwd: &'a Path, subcommand: &'a str, arguments: &'a [ShellWord]) -> Self {
        let (mut flags, mut operands, mut pathspecs) = (Vec::new(), Vec::new(), Vec::new());
        let mut texts =
            arguments.iter().map(|word| if word.kind == ArgumentKind::Literal { word.text.as_str() } else { "" });
        while let Some(text) = texts.next() {
            match text {
                "" => {}
                "--" => pathspecs.extend(texts.by_ref()),
                "-" => operands.push("@{-1}"),
                _ if text.starts_with('-') => {
                    let flag = text.split_once('=').map_or(text, |(flag, _)| flag);
                    // `-qb NAME` ends in a flag that takes a value.
                    let ends_with = |short_flag: &&str| {
                        short_flag.len() == 2 && !text.starts_with("--") && text.ends_with(&short_flag[1..])
                    };
                    let mut value_flags = CREATE_FLAGS.iter().chain(&VALUE_FLAGS);
                    let value_flag = value_flags.find(|value_flag| **value_flag == text || ends_with(value_flag));
                    if value_flag.is_some() {
                        texts.next();
                    }
                    flags.extend([flag].into_iter().chain(value_flag.copied()));
                }
                _ => operands.push(text),
            }
        }
        Self { settings, cwd, subcommand, flags, operands, pathspecs, config: OnceCell::new() }
    }

    /// Whether it signs a commit or a tag, which needs the user's key.
    pub fn is_signing(&self) -> bool {
        match self.subcommand {
            "commit" | "merge" | "cherry-pick" | "revert" | "rebase" | "am" | "pull" => {
                let is_requested = self.has_flag(&["-S", "--gpg-sign"]) || self.is_enabled("commit.gpgsign");
                is_requested && !self.has_flag(&["--no-gpg-sign", "--ff-only", "--abort", "--quit", "--dry-run"])
            }
            "tag" => {
                let is_requested = self.has_flag(&["-s", "--sign", "-u", "--local-user"]);
                (is_requested || self.is_enabled("tag.gpgsign")) && !self.has_flag(&["--no-sign", "-d", "--delete"])
            }
            _ => false,
        }
    }

    /// Whether it sets or removes a branch's upstream without a flag that says so.
    /// `follows_fetch` means that an earlier command of the line may add remote branches.
    pub fn changes_upstream(&self, follows_fetch: bool) -> bool {
        let start_point = match (self.subcommand, self.operands.as_slice()) {
            ("branch", names) if self.has_flag(&["-d", "-D", "--delete"]) => {
                return names.iter().any(|name| self.get_config(&format!("branch.{name}.merge")).is_some());
            }
            _ if self.has_flag(&["--no-track", "--detach", "-d"]) || !self.pathspecs.is_empty() => return false,
            ("switch" | "checkout", [start_point]) if self.has_flag(&CREATE_FLAGS) => start_point,
            ("switch" | "checkout", [name]) => {
                let is_on_remote = || {
                    let pattern = format!("refs/remotes/*/{name}");
                    self.run_query(&["for-each-ref", "--count=1", &pattern]).is_some_and(|refs| !refs.is_empty())
                };
                return !self.has_flag(&["--no-guess"]) && !self.is_commit(name) && (follows_fetch || is_on_remote());
            }
            ("branch", [_, start_point]) => start_point,
            ("worktree", [_, start_point]) if self.has_flag(&CREATE_FLAGS) => start_point,
            _ => return false,
        };
        let short_name = start_point.trim_start_matches("refs/").trim_start_matches("remotes/");
        let is_remote_branch = !short_name.contains(['~', '^'])
            && short_name
                .split_once('/')
                .is_some_and(|(remote, _)| self.get_config(&format!("remote.{remote}.url")).is_some());
        match self.get_config("branch.autosetupmerge") {
            Some("always" | "inherit") => true,
            Some("false") => false,
            _ => is_remote_branch,
        }
    }

    /// The files that it would write or delete in the work tree, relative to the repository root.
    pub fn list_changed_files(&self) -> Vec<PathBuf> {
        let operands = self.operands.as_slice();
        let query_diff = |revisions: &[&str]| self.query_paths(&[&DIFF_ARGUMENTS[..], revisions, &["--"]].concat(), 0);
        let query_status = |untracked_flag: &str, pathspecs: &[&str]| {
            let flags = ["status", "--porcelain", "-z", "--no-renames", "--ignore-submodules", untracked_flag, "--"];
            self.query_paths(&[&flags[..], pathspecs].concat(), "XY ".len())
        };
        let revision = operands.first().copied();
        match self.subcommand {
            "checkout" | "restore" if !self.pathspecs.is_empty() => query_status("-uno", &self.pathspecs),
            "restore" if self.has_flag(&["-S", "--staged"]) && !self.has_flag(&["-W", "--worktree"]) => Vec::new(),
            "restore" => query_status("-uno", operands),
            "checkout"
                if revision.is_some_and(|operand| self.cwd.join(operand).exists() && !self.is_commit(operand)) =>
            {
                query_status("-uno", operands)
            }
            "switch" | "checkout" => revision.map(|revision| query_diff(&["HEAD", revision])).unwrap_or_default(),
            "reset" => [query_diff(&["HEAD", revision.unwrap_or("HEAD")]), query_status("-uno", &[])].concat(),
            "merge" => query_diff(&[&format!("HEAD...{}", revision.unwrap_or("@{upstream}"))]),
            "pull" => query_diff(&["HEAD...@{upstream}"]),
            // A rebase checks out the upstream, then replays the branch's own commits.
            "rebase" => query_diff(&["HEAD", revision.unwrap_or("@{upstream}")]),
            "cherry-pick" | "revert" => {
                let to_range =
                    |commit: &str| if commit.contains("..") { commit.to_owned() } else { format!("{commit}^!") };
                operands.iter().flat_map(|commit| query_diff(&[&to_range(commit)])).collect()
            }
            "stash" => match operands {
                ["pop" | "apply", entry @ ..] => {
                    let entry = entry.first().copied().unwrap_or("stash");
                    let entry = if entry.parse::<u32>().is_ok() { format!("stash@{{{entry}}}") } else { entry.into() };
                    query_diff(&[&format!("{entry}^1"), &entry])
                }
                [] | ["save" | "push", ..] => {
                    let untracked_flag = if self.has_flag(&["-u", "--include-untracked"]) { "-uall" } else { "-uno" };
                    let pathspecs = operands.strip_prefix(&["push"]).unwrap_or_default();
                    query_status(untracked_flag, &[pathspecs, &self.pathspecs].concat())
                }
                _ => Vec::new(),
            },
            _ => Vec::new(),
        }
    }

    /// A short flag also matches within a cluster such as `-aS`.
    fn has_flag(&self, names: &[&str]) -> bool {
        let is_in_cluster = |flag: &str, name: &str| {
            let letters = flag.split('m').next().unwrap_or_default();
            name.len() == 2 && !flag.starts_with("--") && letters.contains(&name[1..])
        };
        self.flags.iter().any(|flag| names.iter().any(|name| flag == name || is_in_cluster(flag, name)))
    }

    fn is_commit(&self, revision: &str) -> bool {
        self.run_query(&["rev-parse", "--verify", "--quiet", &format!("{revision}^{{commit}}")]).is_some()
    }

    fn is_enabled(&self, key: &str) -> bool {
        self.get_config(key).is_some_and(|value| ["true", "yes", "on", "1"].contains(&value.to_lowercase().as_str()))
    }

    /// The effective value of `key`, whose section and name must be lowercase.
    fn get_config(&self, key: &str) -> Option<&str> {
        let entries = self.config.get_or_init(|| {
            let output = self.run_query(&["config", "--list", "-z"]).unwrap_or_default();
            let output = String::from_utf8_lossy(&output);
            // A key with no value is true.
            let pairs = output.split_terminator('\0').map(|entry| entry.split_once('\n').unwrap_or((entry, "true")));
            pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
        });
        entries.iter().rfind(|(entry_key, _)| entry_key == key).map(|(_, value)| value.as_str())
    }

    fn query_paths(&self, arguments: &[&str], prefix_length: usize) -> Vec<PathBuf> {
        let output = self.run_query(arguments).unwrap_or_default();
        let paths = output.split(|byte| *byte == 0).filter_map(|record| record.get(prefix_length..));
        paths.filter(|path| !path.is_empty()).map(|path| OsStr::from_bytes(path).into()).collect()
    }

    /// Standard output, or None if git is missing or fails.
    fn run_query(&self, arguments: &[&str]) -> Option<Vec<u8>> {
        let git = ProgramBuilder::trusted(self.settings, "git").ok()?.cwd(self.cwd).timeout(QUERY_TIMEOUT);
        let git = git.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_NO_LAZY_FETCH", "1");
        let git = git.args(["-c", "core.fsmonitor=false", "-c", "diff.relative=false"]).args(arguments);
        git.run_blocking().ok().filter(|output| output.exit.is_success()).map(|output| output.stdout)
    }
}
