//! Tests of the permission engine in a temporary project. Each test sets sandbox availability, so none depends on the
//! host.

mod authorization;
mod calls;
mod commands;
mod properties;
mod sandbox;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::Value;

use super::*;
use crate::process::SandboxAvailability;
use crate::settings::ChatFlags;

const STORAGE_LIMIT: SizeLimit = SizeLimit { max_bytes: 4 << 30, entry_overhead_bytes: 4 << 10 };

const FILES: [(&str, &str); 24] = [
    ("home/.ssh/id_ed25519", "secret"),
    ("home/.aws/credentials", "secret"),
    ("home/.dbt/profiles.yml", "secret"),
    ("home/.bashrc", ""),
    ("home/notes.txt", ""),
    ("home/dotfiles/zshrc", ""),
    ("work/elsewhere/a.txt", "a\n"),
    ("work/project-two/.env", "secret"),
    ("work/project/.astro/config.yaml", "project:\n  name: orders\n"),
    ("work/project/.env", "DB_PASSWORD=secret\n"),
    ("work/project/.env.example", "DB_PASSWORD=\n"),
    ("work/project/.git/HEAD", "ref: refs/heads/main\n"),
    ("work/project/.git/config", "[core]\n"),
    ("work/project/.git/hooks/pre-push.sample", ""),
    ("work/project/dags/etl.py", "def load():\n    return 'alpha'\n"),
    ("work/project/dags/sql/orders.sql", "select 1\n"),
    ("work/project/certs/ca.pem", "-----BEGIN CERTIFICATE-----\n"),
    ("work/project/certs/client.pem", "-----BEGIN PRIVATE KEY-----\n"),
    ("work/project/nested/.git/HEAD", ""),
    ("work/project/staging/.astro/otto/permissions.json", "{}"),
    ("work/project/package.json", "{\"name\": \"orders\"}\n"),
    ("work/project/requirements.txt", "pandas==2.2.0\nb\na\n"),
    ("work/project/tests/test_etl.py", ""),
    ("work/project/tool.sh", "#!/bin/sh\n"),
];

/// In the project, `outside` links to an external directory and `harmless.txt` to `.env`. `~/.zshrc` is a link too.
struct PolicyFixture {
    root: PathBuf,
    project: PathBuf,
    search_path: String,
    flags: ChatFlags,
    sandbox_availability: SandboxAvailability,
    _directory: tempfile::TempDir,
}

impl PolicyFixture {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path().canonicalize().unwrap();
        let (project, search_path) = (root.join("work/project"), "/usr/bin:/bin".into());
        let fixture = Self {
            root,
            project,
            search_path,
            flags: ChatFlags::default(),
            sandbox_availability: SandboxAvailability::Available,
            _directory: directory,
        };
        for (name, text) in FILES {
            fixture.write_file(fixture.root.join(name), text);
        }
        symlink(fixture.root.join("work/elsewhere"), fixture.project.join("outside")).unwrap();
        symlink(".env", fixture.project.join("harmless.txt")).unwrap();
        symlink("dotfiles/zshrc", fixture.root.join("home/.zshrc")).unwrap();
        fixture
    }

    fn write_file(&self, path: impl AsRef<Path>, text: &str) {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn set_rules(&self, file: &Value) {
        self.write_file(self.root.join("home/.astro/otto/permissions.json"), &file.to_string());
    }

    fn load_settings(&self) -> Arc<Settings> {
        let variables = [
            ("HOME", self.root.join("home")),
            ("OTTO_HOME", self.root.join("state")),
            ("PATH", self.search_path.clone().into()),
        ];
        Settings::load(self.flags.clone(), variables.into_iter().collect(), self.project.clone()).unwrap()
    }

    fn open_engine(&self, mode: PermissionMode) -> PermissionEngine {
        self.open_engine_with_settings(self.load_settings(), mode)
    }

    fn open_engine_with_settings(&self, settings: Arc<Settings>, mode: PermissionMode) -> PermissionEngine {
        let workspace_roots = WorkspaceRoots::new(&settings).unwrap();
        let availability = self.sandbox_availability.clone();
        let availability: LazySandboxAvailability = LazyLock::new(Box::new(move || availability));
        PermissionEngine::open(settings, workspace_roots, Some(mode), STORAGE_LIMIT, availability).unwrap()
    }
}

impl PermissionEngine {
    fn evaluate_effect(&self, tool: &str, effect: ToolEffect) -> PermissionDecision {
        self.evaluate_call(&PermissionQuery {
            tool,
            effects: &[effect],
            is_allowed_by_hook: false,
            is_read_only: false,
        })
    }

    fn evaluate_command(&self, command: &str) -> PermissionDecision {
        self.evaluate_effect("bash", ToolEffect::Shell { command: command.into(), is_unsandboxed: false })
    }
}

impl PermissionDecision {
    /// `ask`, `deny`, or the label of an allowed call's sandbox mode.
    fn get_outcome(&self) -> &'static str {
        let Self::Allow(Authorization { execution_policy, .. }) = self else {
            return if matches!(self, Self::Ask(_)) { "ask" } else { "deny" };
        };
        match &execution_policy.sandbox {
            None => "direct",
            Some(sandbox) if !sandbox.is_confined => "own",
            Some(sandbox) if sandbox.allows_network => "online",
            Some(sandbox) if sandbox.writable_paths == [sandbox.scratch_directory.clone()] => "reading",
            Some(_) => "confined",
        }
    }

    fn get_reason(&self) -> &str {
        match self {
            Self::Allow(authorization) => authorization.reason,
            Self::Ask(ApprovalRequest { reason, .. }) | Self::Deny { reason } => reason,
        }
    }

    #[track_caller]
    fn unwrap_request(self) -> ApprovalRequest {
        match self {
            Self::Ask(request) => request,
            decision => panic!("{}: {}", decision.get_outcome(), decision.get_reason()),
        }
    }

    #[track_caller]
    fn unwrap_execution_policy(self) -> ExecutionPolicy {
        match self {
            Self::Allow(authorization) => *authorization.execution_policy,
            decision => panic!("{}: {}", decision.get_outcome(), decision.get_reason()),
        }
    }
}
