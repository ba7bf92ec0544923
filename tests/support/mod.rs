//! Helpers that the two test binaries share.
#![allow(dead_code, reason = "neither test binary uses every helper")]

pub mod airflow;
pub mod caller;
pub mod documents;
pub mod engine;
pub mod model;
pub mod scratch;
pub mod terminal;
pub mod wait;
