//! Which names, files and values are credentials, and their redaction.
//!
//! `detection` finds credentials by syntax, `inventory` collects their values, and a [`Redactor`] replaces both with
//! placeholders. Ordinary code is never altered: when a value could be an identifier, it stays.

mod assignments;
mod detection;
mod files;
mod formats;
mod inventory;
mod known_values;
mod names;
mod placeholder;
mod private_keys;
mod redactor;
mod tables;
mod templates;
#[cfg(test)]
mod tests;
mod values;
mod variables;

pub use detection::{CONTEXT_BYTES, Syntax, find_credentials, find_safe_end, find_safe_start};
pub use files::{BACKUP_SUFFIXES, PUBLIC_NAMES, SECRET_NAMES};
pub use files::{find_secret_link, has_secret_name, list_secret_paths};
pub use inventory::CredentialSources;
pub use known_values::KnownValues;
pub use names::is_credential_name;
pub use placeholder::{find_placeholder, find_placeholders};
pub use redactor::{Redaction, Redactor, RestoreError};
pub use values::is_random;
pub use variables::{PROVIDER_KEY_VARIABLES, is_credential_variable, sanitize_variable};
