//! Dag tooling: static analysis, imports in Python, and upgrades.

mod check;
mod code;
mod facts;
mod packages;
mod python;
mod report;
pub mod runtime;
pub mod upgrade;

pub use check::{Diagnostic, Severity};
pub use code::is_code;
pub use packages::SymbolLookup;
pub use report::{CheckReport, find_airflow_interpreter, list_candidate_files};
pub use runtime::DagImporter;

/// The width in columns of a graph that is not written to a terminal.
pub const GRAPH_WIDTH: usize = 100;
