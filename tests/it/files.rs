//! The file tools and the vault.

mod checkpoints;
mod concurrent;
mod databases;
mod faults;
mod git;
mod hard_links;
mod large_files;
mod property;
mod stored;
mod tools;
#[cfg(target_os = "linux")]
mod tracing;
mod undo;
mod views;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use otto::platform::WriteTrace;
use otto::process::ProgramBuilder;
use otto::protocol::{PermissionMode, ToolOutcome};
use otto::settings::{ChatFlags, Settings};
use otto::vault::{
    ChangeOrigin, CheckpointRequest, CommandChanges, CommandRecording, HistoryScope, RestoreOutcome, RestorePlan,
    UnstoredWrites, Vault,
};
use serde_json::Value;

use crate::support::caller::ToolCaller;
use crate::support::model::{FakeModel, ModelStep};
use crate::support::scratch::ScratchEnvironment;
use crate::support::wait::wait_until;

/// How a command's changes are found.
#[derive(Clone, Copy, Debug, PartialEq)]
enum CaptureMethod {
    Scan,
    Trace,
}

const CAPTURE_METHODS: &[CaptureMethod] =
    if cfg!(target_os = "linux") { &[CaptureMethod::Scan, CaptureMethod::Trace] } else { &[CaptureMethod::Scan] };

/// A vault used directly, as the tools use it.
struct TestProject {
    vault: Vault,
    settings: Arc<Settings>,
    scratch: ScratchEnvironment,
    capture: CaptureMethod,
}

fn turn_origin(name: &str) -> ChangeOrigin {
    ChangeOrigin { chat: "chat".into(), turn: name.into() }
}

impl TestProject {
    fn new() -> Self {
        Self::with_capture(CaptureMethod::Scan)
    }

    fn with_capture(capture: CaptureMethod) -> Self {
        let scratch = ScratchEnvironment::new();
        let settings = scratch.load_settings(ChatFlags::default());
        Self { vault: Vault::new(settings.clone()), settings, scratch, capture }
    }

    fn path(&self, path: &str) -> PathBuf {
        self.scratch.project.join(path)
    }

    #[track_caller]
    fn write(&self, turn_name: &str, path: &str, content: impl AsRef<[u8]>) {
        self.vault.write_file(&turn_origin(turn_name), &self.path(path), content).unwrap();
    }

    #[track_caller]
    fn delete(&self, turn_name: &str, path: &str) {
        self.vault.delete_path(&turn_origin(turn_name), &self.path(path)).unwrap();
    }

    fn run_shell(&self, command: &str) -> bool {
        self.scratch.create_command("sh").args(["-c", command]).output().unwrap().status.success()
    }

    fn start_checkpoint(&self, turn_name: &str) -> otto::vault::Checkpoint {
        let (directories, git_directories) = (vec![self.scratch.project.clone()], vec![self.path(".git")]);
        let git_directories = git_directories.into_iter().filter(|directory| directory.exists()).collect();
        self.vault
            .begin_checkpoint(
                &turn_origin(turn_name),
                CheckpointRequest { directories, git_directories, targets: Vec::new() },
            )
            .unwrap()
    }

    fn start_recording(&self, turn_name: &str, unstored_writes: UnstoredWrites) -> (CommandRecording, WriteTrace) {
        let directories = [self.scratch.project.clone()];
        let recording =
            self.vault.start_recording(&turn_origin(turn_name), &directories, &[], unstored_writes).unwrap();
        let trace = WriteTrace::new(recording.get_observer(), true);
        (recording, trace)
    }

    /// Returns whether `command` succeeded, and what it changed.
    fn run_traced(&self, turn_name: &str, command: &str, unstored_writes: UnstoredWrites) -> (bool, CommandChanges) {
        let (recording, trace) = self.start_recording(turn_name, unstored_writes);
        let output =
            ProgramBuilder::shell(&self.settings, command, None).trace(Some(trace.clone())).run_blocking().unwrap();
        trace.close();
        (output.exit.is_success(), recording.finish().unwrap())
    }

    /// Runs a command under the project's capture, and returns the files that it created or changed.
    #[track_caller]
    fn run_captured(&self, turn_name: &str, command: &str) -> Vec<String> {
        let (is_success, written_files) = match self.capture {
            CaptureMethod::Scan => {
                let checkpoint = self.start_checkpoint(turn_name);
                (self.run_shell(command), checkpoint.finish().unwrap())
            }
            CaptureMethod::Trace => {
                let (is_success, changes) = self.run_traced(turn_name, command, UnstoredWrites::Refuse);
                assert_eq!(changes.problems, [""; 0], "{command}");
                (is_success, changes.written_files)
            }
        };
        assert!(is_success, "{command}");
        written_files.iter().map(|path| self.settings.paths.display_path(path)).collect()
    }

    /// Runs `before`, then `concurrent_work` while the command waits, then `after`, all in one captured command.
    fn run_around(&self, turn_name: &str, before: &str, concurrent_work: impl FnOnce() + Send, after: &str) {
        let [started_path, released_path] =
            ["started", "released"].map(|name| self.scratch.root.join(format!("{name}-{turn_name}")));
        let command =
            format!("{before}\n: > {started_path:?}; until [ -e {released_path:?} ]; do sleep 0.01; done\n{after}");
        std::thread::scope(|scope| {
            scope.spawn(|| self.run_captured(turn_name, &command));
            wait_until("the command's start", || started_path.exists());
            let work_result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(concurrent_work));
            fs::write(&released_path, "").unwrap();
            work_result.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        });
    }

    #[track_caller]
    fn plan_undo(&self) -> RestorePlan {
        self.vault.plan_undo(HistoryScope::Project).unwrap().expect("a turn to undo")
    }

    /// Applies `plan` with all of its unattributed changes.
    #[track_caller]
    fn apply(&self, plan: RestorePlan) -> RestoreOutcome {
        let paths = plan.unattributed.iter().map(|change| change.path.clone()).collect();
        self.vault
            .apply_plan(&ChangeOrigin::for_user_action(""), self.vault.select_unattributed(plan, &paths).unwrap())
            .unwrap()
    }

    #[track_caller]
    fn undo(&self) -> RestoreOutcome {
        self.apply(self.plan_undo())
    }

    fn list_conflicts(&self, result: &RestoreOutcome) -> Vec<String> {
        result.conflicts.iter().map(|conflict| self.settings.paths.display_path(&conflict.path)).collect()
    }

    fn list_packs(&self) -> Vec<PathBuf> {
        fs::read_dir(self.scratch.state_directory.join("vault/packs"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect()
    }

    fn count_packed_bytes(&self) -> u64 {
        self.list_packs().iter().map(|pack| pack.metadata().unwrap().len()).sum()
    }

    fn snapshot_tree(&self) -> BTreeMap<PathBuf, String> {
        snapshot_tree(&self.scratch.project)
    }
}

/// Another process with `path` open.
struct FileHolder(std::process::Child);

impl FileHolder {
    fn start(project: &TestProject, path: &str) -> Self {
        let file = fs::File::options().read(true).write(true).open(project.path(path)).unwrap();
        Self(project.scratch.create_command("sleep").arg("600").stdin(file).spawn().unwrap())
    }
}

impl Drop for FileHolder {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// Describes every entry under `root`: its type, mode, content, link target and hard links.
fn snapshot_tree(root: &Path) -> BTreeMap<PathBuf, String> {
    let (mut entries, mut pending_directories) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(directory) = pending_directories.pop() {
        for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
            let metadata = entry.metadata().unwrap();
            pending_directories.extend(metadata.is_dir().then(|| entry.path()));
            entries.insert(entry.path(), metadata);
        }
    }
    let describe = |path: &Path, metadata: &fs::Metadata| {
        let mode = metadata.mode();
        if metadata.is_file() {
            let (first_name, _) =
                entries.iter().find(|(_, other_metadata)| other_metadata.ino() == metadata.ino()).unwrap();
            let content = fs::read(path).unwrap();
            format!("{mode:o} {} {}", first_name.strip_prefix(root).unwrap().display(), content.escape_ascii())
        } else {
            format!("{mode:o} {:?}", path.read_link().ok())
        }
    };
    entries
        .iter()
        .map(|(path, metadata)| (path.strip_prefix(root).unwrap().to_owned(), describe(path, metadata)))
        .collect()
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

fn get_mode(path: &Path) -> u32 {
    path.metadata().unwrap().mode() & 0o7777
}

/// Returns `length` incompressible bytes.
fn random_bytes(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// Creates a file of `size_bytes` that uses no disk space.
fn create_sparse_file(path: &Path, size_bytes: u64) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::File::create(path).unwrap().set_len(size_bytes).unwrap();
}
