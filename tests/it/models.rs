//! Models: the wire formats, choosing and setting one up, `astro otto` and `otto doctor`.

mod astro;
mod chat_completions;
mod choice;
mod doctor;
mod faults;
mod history;
mod messages;
mod responses;
mod setup;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::model::client::TestModelClient;
use crate::support::model::{FakeModel, ModelStep, TestWireFormat};
use crate::support::scratch::ScratchEnvironment;

/// Runs each named function as one test for each wire format.
macro_rules! on_every_wire {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            use crate::support::model::TestWireFormat;

            #[test]
            fn chat() { super::$case(TestWireFormat::Chat) }

            #[test]
            fn responses() { super::$case(TestWireFormat::Responses) }

            #[test]
            fn messages() { super::$case(TestWireFormat::Messages) }
        }
    )*};
}
use on_every_wire;

fn create_client(wire: TestWireFormat, steps: impl IntoIterator<Item = ModelStep>) -> (FakeModel, TestModelClient) {
    create_client_for_model(wire.provider(), "test-model", steps)
}

fn create_client_for_model(
    provider: &str,
    model_id: &str,
    steps: impl IntoIterator<Item = ModelStep>,
) -> (FakeModel, TestModelClient) {
    let server = FakeModel::new(steps);
    let scratch = ScratchEnvironment::new().with_model(&server.url()).with_env("OTTO_PROVIDER", provider);
    (server, TestModelClient::new(scratch.with_env("OTTO_MODEL", model_id)))
}

fn read_call(path: &str) -> ModelStep {
    ModelStep::call("read", json!({"path": path}))
}

/// Writes an executable shell script at `path`, relative to the scratch root.
fn write_script(scratch: &ScratchEnvironment, path: impl AsRef<Path>, body: &str) -> PathBuf {
    let path = scratch.write(scratch.root.join(path), format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
    path
}

/// Creates a `Scratch` whose `PATH` holds only `directories`, relative to its root.
fn create_scratch_with_path(directories: &[&str]) -> ScratchEnvironment {
    let scratch = ScratchEnvironment::new();
    let directories: Vec<_> = directories.iter().map(|directory| scratch.root.join(directory)).collect();
    for directory in &directories {
        std::fs::create_dir_all(directory).unwrap();
    }
    scratch.with_env("PATH", std::env::join_paths(directories).unwrap().into_string().unwrap())
}
