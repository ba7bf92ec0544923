//! Platforms without seccomp notifications.

use std::io;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::WriteObserver;

pub enum Supervisor {}

impl Supervisor {
    pub fn attach(_: &mut Command, _: Arc<dyn WriteObserver>, _observes_connections: bool) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

pub fn probe() -> Result<()> {
    bail!("write tracing needs Linux on x86-64 or AArch64")
}

/// Whether thread `thread_id` may still be inside its last traced call.
pub fn is_thread_running(_thread_id: u32) -> bool {
    false
}
