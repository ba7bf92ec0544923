//! Decides whether a command's writes can be traced.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::platform::probe_write_trace;
use crate::settings::Environment;

/// Returns the reason if writes cannot be traced on this machine. Only the first call takes any time.
pub fn check_write_tracing(env: &Environment) -> Result<(), String> {
    static PROBE_RESULT: OnceLock<Result<(), String>> = OnceLock::new();
    if env.get("OTTO_WRITE_TRACE") == Some("off") {
        return Err("OTTO_WRITE_TRACE is off".into());
    }
    PROBE_RESULT.get_or_init(|| probe_write_trace().map_err(|error| format!("{error:#}"))).clone()
}

/// Whether a word of `command_line` names a setuid or setgid program, such as `sudo`, or a snap, which starts through
/// one. A traced process cannot gain privileges, so such a program would fail for an ordinary user.
pub fn names_privileged_program(env: &Environment, command_line: &str) -> bool {
    const SETUID_OR_SETGID: u32 = 0o6000;
    const MAX_WORD_COUNT: usize = 200;
    let is_privileged = |path: PathBuf| {
        path.starts_with("/snap/bin")
            || path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.mode() & SETUID_OR_SETGID != 0)
    };
    let words = command_line.split(|c: char| c.is_whitespace() || ";&|()`'\"".contains(c));
    let mut words = words.filter(|word| !word.is_empty() && !word.starts_with('-')).take(MAX_WORD_COUNT);
    !rustix::process::geteuid().is_root()
        && words.any(|word| env.find_executables(word).next().is_some_and(is_privileged))
}
