//! The credential sources that the settings imply.

use super::Settings;
use crate::secrets::{CredentialSources, Redactor};

impl Settings {
    /// A redactor that knows the environment's credentials, the saved keys and the project's secret files.
    pub fn create_redactor(&self) -> Redactor {
        let paths = &self.paths;
        let variables =
            self.env.iter().filter_map(|(name, value)| Some((name.to_str()?.into(), value.to_str()?.into())));
        let sources = CredentialSources {
            variables: variables.collect(),
            project_directory: paths.has_project.then(|| paths.project.clone()),
            files: vec![
                paths.keys.join("providers.json"),
                paths.astro_home.join("config.yaml"),
                paths.project.join(".astro/config.local.yaml"),
            ],
        };
        Redactor::new(sources, paths.keys.join("redaction.key"))
    }
}
