//! Tests that need only Rust and a C compiler.
#![expect(clippy::disallowed_methods, reason = "tests start programs and read their own variables")]

#[path = "../support/mod.rs"]
mod support;

mod airflow;
mod dags;
mod dags_runtime;
mod documents;
mod editors;
mod engine;
mod external_tools;
mod files;
mod fuzz;
mod headless;
mod install;
mod knowledge;
mod layers;
mod lookup;
mod models;
mod permissions;
mod secrets;
mod shell;
mod soak;
mod storage;
mod tui;
