//! Otto, a terminal agent for Apache Airflow. `docs/architecture.md` shows how the modules fit together.

pub mod airflow;
pub mod cli;
pub mod dags;
pub mod documents;
mod editors;
pub mod engine;
mod headless;
mod http;
pub mod knowledge;
mod logging;
pub mod mcp;
pub mod model;
pub mod platform;
pub mod policy;
pub mod process;
pub mod project;
pub mod protocol;
mod relocation;
pub mod secrets;
pub mod settings;
mod sqlite;
pub mod store;
mod text;
mod tools;
pub mod tui;
pub mod vault;
mod walk;
