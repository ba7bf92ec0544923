//! Translates a sandbox to a Seatbelt profile, in which the last matching rule applies.

use std::path::Path;

use super::layout::{MountAccess, MountLayout};
use crate::process::SandboxPolicy;

/// Denies the ways to delegate work to an unsandboxed process: launching apps, Apple events, launchd, the keychain.
const CONFINED_RULES: &str = r##"(deny file-write* network* appleevent-send lsopen job-creation signal mach-lookup)
(allow signal (target same-sandbox))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.logger" "com.apple.logd" "com.apple.system.notification_center")
  (global-name "com.apple.bsd.dirhelper" "com.apple.SystemConfiguration.configd"))
(allow file-write* (literal "/dev/null" "/dev/zero" "/dev/ptmx" "/dev/dtracehelper") (subpath "/dev/fd"))
(allow file-write* (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))"##;

/// Internet sockets, and the services that resolve names and check certificates, but no other Unix socket.
const NETWORK_RULES: &str = r#"(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip "*:*"))
(allow mach-lookup
  (global-name "com.apple.trustd" "com.apple.trustd.agent" "com.apple.ocspd" "com.apple.networkd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration" "com.apple.SecurityServer"))"#;

/// `mktemp`, and the shims for `git` and `python3`, write to `user_temporary_directory` whatever `TMPDIR` says.
pub fn build_profile(sandbox: &SandboxPolicy, user_temporary_directory: Option<&Path>) -> String {
    let mut rules = vec!["(version 1)\n(allow default)".to_owned()];
    if sandbox.is_confined {
        rules.push(CONFINED_RULES.into());
        rules.extend(sandbox.allows_network.then(|| NETWORK_RULES.into()));
        for prefix in
            user_temporary_directory.iter().flat_map(|directory| ["tmp.", "xcrun_db"].map(|name| directory.join(name)))
        {
            rules.push(format!("(allow file-write* (prefix {}))", quote_path(&prefix)));
        }
        if sandbox.scratch_directory.is_absolute() {
            rules.push(format!("(allow network* (subpath {}))", quote_path(&sandbox.scratch_directory)));
        }
    }
    let layout = MountLayout::from_sandbox(sandbox);
    for (path, access) in layout.iter_overrides() {
        let path = quote_path(path);
        rules.push(match access {
            MountAccess::Writable => format!("(allow file-read-data file-write* (subpath {path}))"),
            MountAccess::ReadOnly => {
                format!("(allow file-read-data (subpath {path})) (deny file-write* (subpath {path}))")
            }
            MountAccess::Hidden => format!("(deny file-read-data file-write* (subpath {path}))"),
        });
    }
    let pinned_directories = layout.get_pinned_directories().into_iter();
    rules.extend(
        pinned_directories.map(|directory| format!("(deny file-write-unlink (literal {}))", quote_path(directory))),
    );
    rules.join("\n")
}

fn quote_path(path: &Path) -> String {
    format!("\"{}\"", path.to_string_lossy().replace('\\', r"\\").replace('"', "\\\""))
}

#[cfg(test)]
mod tests {
    use super::super::layout::tests::create_sample_sandbox;
    use super::*;

    #[test]
    fn confined_profile_lists_each_path_after_its_ancestors() {
        let expected = r#"(allow network* (subpath "/w/scratch"))
(allow file-read-data file-write* (subpath "/w/project"))
(allow file-read-data (subpath "/w/project/.astro/otto")) (deny file-write* (subpath "/w/project/.astro/otto"))
(deny file-read-data file-write* (subpath "/w/project/.env"))
(allow file-read-data file-write* (subpath "/w/scratch"))
(deny file-read-data file-write* (subpath "/w/state"))
(allow file-read-data (subpath "/w/state/cache")) (deny file-write* (subpath "/w/state/cache"))
(deny file-write-unlink (literal "/w/project/.astro"))"#;
        assert_eq!(
            build_profile(&create_sample_sandbox(), None),
            format!("(version 1)\n(allow default)\n{CONFINED_RULES}\n{expected}")
        );
    }

    #[test]
    fn only_mktemp_and_xcrun_names_are_writable_in_the_user_temporary_directory() {
        let rules = build_profile(&create_sample_sandbox(), Some(Path::new("/private/var/folders/x/T")));
        let expected = ["tmp.", "xcrun_db"]
            .map(|name| format!(r#"(allow file-write* (prefix "/private/var/folders/x/T/{name}"))"#));
        assert_eq!(rules.lines().filter(|rule| rule.contains("/T/")).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn network_is_allowed_only_on_request() {
        assert!(
            build_profile(&SandboxPolicy { allows_network: true, ..create_sample_sandbox() }, None)
                .contains(NETWORK_RULES)
        );
        assert!(!build_profile(&create_sample_sandbox(), None).contains("remote ip"));
    }

    #[test]
    fn an_approved_command_loses_only_the_protected_paths() {
        let profile = build_profile(&SandboxPolicy { is_confined: false, ..create_sample_sandbox() }, None);
        assert!(!profile.contains(CONFINED_RULES));
        assert!(profile.contains(r#"(deny file-write* (subpath "/w/home/.zshrc"))"#));
    }

    #[test]
    fn quotes_in_path_are_escaped() {
        assert_eq!(quote_path(Path::new(r#"/a\")) (allow default"#)), r#""/a\\\")) (allow default""#);
    }
}
