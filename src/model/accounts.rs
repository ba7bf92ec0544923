//! The provider accounts saved by the setup screen, in a file that only the owner can read.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::ModelProvider;
use crate::settings::{Settings, file};

const FORMAT_VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct SavedProviders {
    version: u32,
    /// The provider that was set up last.
    pub latest: Option<String>,
    pub providers: BTreeMap<String, ProviderAccount>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct ProviderAccount {
    pub url: Option<String>,
    /// Sent only to the origin of `url`.
    pub key: Option<String>,
    pub model: Option<String>,
}

impl SavedProviders {
    /// Loads `providers.json`. A missing file is empty, and a newer format version is an error.
    pub fn load(settings: &Settings) -> Result<Self> {
        let path = Self::file_path(settings);
        let saved_providers: Self = file::read_json(&path)?.unwrap_or_default();
        ensure!(
            saved_providers.version <= FORMAT_VERSION,
            "{} was written by a newer Otto. Update Otto",
            path.display()
        );
        Ok(saved_providers)
    }

    /// Saves `account` for `provider` and marks that provider as the latest.
    pub fn save_account(settings: &Settings, provider: &ModelProvider, account: ProviderAccount) -> Result<()> {
        let mut saved_providers =
            Self { version: FORMAT_VERSION, latest: Some(provider.name.to_owned()), ..Self::load(settings)? };
        saved_providers.providers.insert(provider.name.to_owned(), account);
        file::write_private(&Self::file_path(settings), &serde_json::to_vec_pretty(&saved_providers)?)
    }

    fn file_path(settings: &Settings) -> PathBuf {
        settings.paths.keys.join("providers.json")
    }
}
