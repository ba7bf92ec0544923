//! The types that the engine and its front ends share. This module does no I/O.

mod clock;
mod config;
mod diff;
mod effect;
mod entry;
mod messages;
mod user_prompt;

pub use clock::*;
pub use config::*;
pub use diff::*;
pub use effect::*;
pub use entry::*;
pub use messages::*;
pub use user_prompt::*;
