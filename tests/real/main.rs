//! Tests against real external programs. `.ci/real-parts` installs and starts them, and runs this binary.
#![expect(clippy::disallowed_methods, reason = "tests start programs and read their own variables")]

#[path = "../support/mod.rs"]
mod support;

mod airflow;
mod dags;
mod dags_runtime;
mod documents;
mod editors;
mod llama;
mod mcp;
mod sandbox;
mod sandbox_tools;
mod sdk;
mod secrets;
