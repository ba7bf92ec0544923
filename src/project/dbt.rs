//! Finds the dbt project that contains a directory.

use std::path::Path;

use serde::Deserialize;

use crate::settings::file::read_yaml;

/// The fields of `dbt_project.yml` that Otto reads.
#[derive(Deserialize)]
pub struct DbtProject {
    /// The name of its profile, which may contain Jinja.
    pub profile: Option<String>,
}

impl DbtProject {
    /// Reads the nearest `dbt_project.yml` at or above `directory`, as dbt does. Returns `None` if that file is invalid.
    pub fn find(directory: &Path) -> Option<Self> {
        let mut files = directory.ancestors().map(|ancestor| ancestor.join("dbt_project.yml"));
        read_yaml::<Option<Self>>(&files.find(|file| file.is_file())?).ok()?
    }
}
