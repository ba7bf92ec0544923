//! Infers from a program's output that the sandbox blocked an operation.

use std::fmt;
use std::path::{Path, PathBuf};

use super::private_tmp::{find_private_tmp_path, find_tmp_paths, has_private_tmp};
use crate::process::SandboxPolicy;
use crate::secrets::is_credential_variable;

const READ_ONLY_MESSAGES: [&str; 6] = [
    "read-only file system",
    "readonly database",
    "device or resource busy",
    "unable to open database file",
    "operation not permitted",
    "could not write config file",
];
const NETWORK_ERROR_MESSAGES: [&str; 18] = [
    "network was disabled",
    "network connectivity is disabled",
    "network is unreachable",
    "name resolution",
    "name or service not known",
    "nodename nor servname",
    "could not resolve",
    "could not translate host name",
    "failed to lookup address",
    "no such host",
    "eai_again",
    "connection refused",
    "econnrefused",
    "could not connect",
    "couldn't connect",
    "failed to connect",
    "cannot connect",
    "failed to establish a new connection",
];
const SOCKET_MESSAGES: [&str; 4] = [".sock", "docker daemon", "authentication agent", "connect to bus"];
const ACCESS_DENIED_MESSAGES: [&str; 5] = [
    "permission denied",
    "operation not permitted",
    "unsupported file type",
    "unable to index",
    "can only add regular files",
];
const UNSET_VARIABLE_MESSAGES: [&str; 4] = ["keyerror", "unbound variable", "not set", "not provided"];
const MISSING_CREDENTIAL_MESSAGES: [&str; 3] =
    ["unable to locate credentials", "default credentials were not found", "could not find profile named"];

#[derive(Debug, PartialEq, Eq)]
pub enum SandboxViolation {
    Secret(PathBuf),
    Credentials,
    /// With the protected path, if the output names one.
    ReadOnly(Option<PathBuf>),
    /// A path that exists in the host's `/tmp` but not in the private one.
    HostTmp(PathBuf),
    Rename,
    Socket,
    Network,
}

impl SandboxViolation {
    /// A heuristic based on common error messages, since the kernel does not report what it denied.
    pub fn detect(output: &str, sandbox: &SandboxPolicy) -> Option<Self> {
        output.lines().rev().find_map(|line| Self::detect_in_line(line, sandbox))
    }

    fn detect_in_line(line: &str, sandbox: &SandboxPolicy) -> Option<Self> {
        let lowercase_line = line.to_ascii_lowercase();
        let contains_any = |messages: &[&str]| messages.iter().any(|message| lowercase_line.contains(message));
        let is_reported_missing =
            |path: &Path| contains_any(&["no such file"]) && line.contains(&*path.to_string_lossy());
        let is_denied = contains_any(&ACCESS_DENIED_MESSAGES);
        let is_blocked = is_denied || contains_any(&["device or resource busy"]);
        let mut secrets = sandbox
            .hidden_paths
            .iter()
            .filter(|path| (is_blocked && mentions_path(line, path)) || is_reported_missing(path));
        if let Some(secret) = secrets.find(|path| path.exists()) {
            return Some(Self::Secret(secret.clone()));
        }
        if contains_any(&["no such file", "not found", "does not exist"]) && has_private_tmp(sandbox) {
            let is_host_only =
                |path: &&Path| path.exists() && find_private_tmp_path(&sandbox.scratch_directory, path).is_none();
            let is_visible = |path: &Path| {
                sandbox.writable_paths.iter().chain(&sandbox.read_only_paths).any(|root| path.starts_with(root))
            };
            if let Some(path) = find_tmp_paths(line).filter(is_host_only).find(|path| !is_visible(path)) {
                return Some(Self::HostTmp(path.to_owned()));
            }
        }
        if contains_any(&READ_ONLY_MESSAGES) {
            let protected_path =
                sandbox.read_only_paths.iter().chain(&sandbox.reserved_paths).find(|path| mentions_path(line, path));
            return (sandbox.is_confined || protected_path.is_some()).then(|| Self::ReadOnly(protected_path.cloned()));
        }
        let mut words = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let is_variable =
            |word: &str| word.contains('_') && word == word.to_ascii_uppercase() && is_credential_variable(word);
        let candidates = [
            (Self::Rename, contains_any(&["invalid cross-device link"])),
            (
                Self::Credentials,
                contains_any(&MISSING_CREDENTIAL_MESSAGES)
                    || (contains_any(&UNSET_VARIABLE_MESSAGES) && words.any(is_variable)),
            ),
            (Self::Socket, contains_any(&SOCKET_MESSAGES) && (is_denied || contains_any(&["connect", "no such file"]))),
            (Self::Network, contains_any(&NETWORK_ERROR_MESSAGES) && !sandbox.allows_network),
        ];
        candidates.into_iter().find_map(|(violation, is_match)| (is_match && sandbox.is_confined).then_some(violation))
    }
}

/// Programs print a path as it was typed, so only its file name is compared.
fn mentions_path(line: &str, path: &Path) -> bool {
    let mut words = line.split(|c: char| c.is_whitespace() || "/'\"`‘’:,()".contains(c));
    words.any(|word| path.file_name().is_some_and(|name| name == word))
}

impl fmt::Display for SandboxViolation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Secret(path) => write!(f, "the sandbox hides {}, which is secret", path.display()),
            Self::Credentials => write!(f, "the sandbox hides credentials, in files and in variables"),
            Self::ReadOnly(Some(path)) => write!(f, "the sandbox keeps {} read-only", path.display()),
            Self::ReadOnly(None) => write!(f, "the sandbox allows writing only in the working directories and $TMPDIR"),
            Self::HostTmp(path) => write!(f, "the sandbox has its own /tmp, without this machine's {}", path.display()),
            Self::Rename => write!(f, "in the sandbox some directories are separate mounts, so moves must copy"),
            Self::Socket => write!(f, "the sandbox hides the host's sockets, such as Docker's and ssh-agent's"),
            Self::Network => write!(f, "the sandbox has no network, not even this machine's own ports"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_sandbox_errors_are_detected_as_violations() {
        let project = tempfile::tempdir().unwrap();
        let [secret, git_directory] = [".env", ".git"].map(|name| project.path().join(name));
        std::fs::write(&secret, "").unwrap();
        let hidden_paths = vec![secret.clone()];
        let sandbox = SandboxPolicy {
            is_confined: true,
            hidden_paths,
            reserved_paths: vec![git_directory.clone()],
            ..SandboxPolicy::default()
        };
        let cases = [
            ("PermissionError: [Errno 13] Permission denied: '.env'", Some(SandboxViolation::Secret(secret))),
            (
                "bash: .git/hooks/pre-commit: Read-only file system",
                Some(SandboxViolation::ReadOnly(Some(git_directory))),
            ),
            ("touch: cannot touch '/opt/x': Read-only file system", Some(SandboxViolation::ReadOnly(None))),
            ("curl: (6) Could not resolve host: example.test", Some(SandboxViolation::Network)),
            ("Cannot connect to the Docker daemon at unix:///var/run/docker.sock.", Some(SandboxViolation::Socket)),
            ("KeyError: 'SNOWFLAKE_PASSWORD'", Some(SandboxViolation::Credentials)),
            ("KeyError: 'primary_key'", None),
            ("bash: ./run.sh: Permission denied", None),
            ("cat: .env.local: No such file or directory", None),
            ("1 failed, 3 passed", None),
        ];
        for (output, expected) in cases {
            assert_eq!(SandboxViolation::detect(output, &sandbox), expected, "{output}");
        }
        let network_sandbox = SandboxPolicy { allows_network: true, ..sandbox };
        assert_eq!(SandboxViolation::detect("Connection refused", &network_sandbox), None);
    }
}
