//! The log: one bounded, owner-only file, opened only when there is something to write.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use tracing::Metadata;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::fmt::writer::OptionalWriter;

use crate::secrets::{Redactor, is_credential_variable};
use crate::settings::file::create_private_directory;
use crate::settings::{Environment, Settings};

/// A log larger than this is rotated to `otto.log.1`, replacing the previous one.
const MAX_LOG_BYTES: u64 = 1 << 20;
const MAX_LINE_BYTES: usize = 4000;
const MIN_MASKED_BYTES: usize = 6;

/// The path of the current log file, which may not exist yet.
pub fn get_log_path(settings: &Settings) -> PathBuf {
    settings.paths.data.join("logs/otto.log")
}

/// Installs the global subscriber at the level in `OTTO_LOG_LEVEL` (default `warn`).
pub fn init_logging(settings: &Settings) -> Result<()> {
    let level_name = settings.env.get("OTTO_LOG_LEVEL").unwrap_or("warn");
    let level: LevelFilter = (level_name.to_ascii_lowercase().replace("warning", "warn").parse())
        .map_err(|_| anyhow!("OTTO_LOG_LEVEL is {level_name:?}. Use off, error, warn, info, debug or trace"))?;
    let logger = tracing_subscriber::fmt().with_max_level(level).with_writer(LogFile::new(settings));
    logger.log_internal_errors(false).try_init().map_err(|error| anyhow!(error))
}

struct LogFile {
    path: PathBuf,
    redactor: Redactor,
    env: Environment,
}

impl LogFile {
    /// Otto logs no content, but an error from elsewhere may quote a credential.
    fn new(settings: &Settings) -> Self {
        Self { path: get_log_path(settings), redactor: settings.create_redactor(), env: settings.env.clone() }
    }

    /// A log has no code to alter, so a credential variable is masked even if the redactor finds its value too common.
    fn mask_credentials(&self, event: &str) -> String {
        let variables = self.env.iter().filter(|(name, _)| is_credential_variable(&name.to_string_lossy()));
        let values = variables.filter_map(|(_, value)| value.to_str()).filter(|value| value.len() >= MIN_MASKED_BYTES);
        values.fold(self.redactor.mask(event).into_owned(), |text, value| text.replace(value, "***"))
    }
}

impl<'a> MakeWriter<'a> for LogFile {
    type Writer = OptionalWriter<&'a Self>;

    fn make_writer(&'a self) -> Self::Writer {
        OptionalWriter::some(self)
    }

    /// Libraries log headers and bodies, so only Otto's own events are kept.
    fn make_writer_for(&'a self, event: &Metadata<'_>) -> Self::Writer {
        event.target().starts_with("otto").then_some(self).into()
    }
}

/// Each write is one whole event.
impl Write for &LogFile {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = self.mask_credentials(&String::from_utf8_lossy(event));
        match fs::metadata(&self.path) {
            Ok(metadata) if metadata.len() > MAX_LOG_BYTES => {
                fs::rename(&self.path, self.path.with_extension("log.1"))?
            }
            Ok(_) => {}
            Err(_) => self.path.parent().map_or(Ok(()), create_private_directory).map_err(io::Error::other)?,
        }
        let line = format!("{}\n", text[..text.floor_char_boundary(MAX_LINE_BYTES)].trim_end());
        OpenOptions::new().append(true).create(true).mode(0o600).open(&self.path)?.write_all(line.as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::secrets::CredentialSources;

    #[test]
    fn log_is_rotated_and_masks_credentials() {
        let directory = tempfile::tempdir().unwrap();
        let variables = vec![("DB_PASS".into(), "sk-planted".into())];
        let redactor =
            Redactor::new(CredentialSources { variables, ..Default::default() }, directory.path().join("key"));
        let log = LogFile { path: directory.path().join("logs/otto.log"), redactor, env: Environment::default() };
        for _ in 0..600 {
            (&log).write_all(format!("bad key sk-planted {}\n", "x".repeat(4100)).as_bytes()).unwrap();
        }
        let files: Vec<_> =
            fs::read_dir(directory.path().join("logs")).unwrap().map(|entry| entry.unwrap().path()).collect();
        assert_eq!(files.len(), 2);
        for file in files {
            let text = fs::read_to_string(file).unwrap();
            assert!(text.len() <= MAX_LOG_BYTES as usize + MAX_LINE_BYTES + 1);
            assert!(text.starts_with("bad key *** x") && !text.contains("sk-planted"));
        }
    }
}
