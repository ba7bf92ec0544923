//! Whether commands can be sandboxed on this host.

use std::sync::{Arc, LazyLock};

use super::sandbox::get_sandbox_error;
use crate::settings::Settings;

#[derive(Clone, Debug, PartialEq)]
pub enum SandboxAvailability {
    Available,
    /// `--no-sandbox`: commands that would be sandboxed run directly.
    Disabled,
    /// With the cause and its remedy.
    Unavailable(String),
}

/// Computed on first use, since the probe starts a process and most decisions do not need it.
pub type LazySandboxAvailability = LazyLock<SandboxAvailability, Box<dyn FnOnce() -> SandboxAvailability + Send>>;

impl SandboxAvailability {
    /// Returns the availability under `settings`, without starting the probe yet.
    pub fn probe_lazily(settings: Arc<Settings>) -> LazySandboxAvailability {
        LazyLock::new(Box::new(move || match settings.flags.no_sandbox {
            true => Self::Disabled,
            false => get_sandbox_error(&settings).map_or(Self::Available, Self::Unavailable),
        }))
    }
}
