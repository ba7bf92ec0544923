//! The vault's key and its derived operations: keyed checksums, chunk encryption and record signatures.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use chacha20poly1305::aead::{AeadInOut, KeyInit};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};

use crate::settings::file::write_private;

pub const NONCE_BYTES: usize = 24;

pub struct VaultCipher {
    aead: XChaCha20Poly1305,
    checksum_key: [u8; 32],
    signing_key: [u8; 32],
}

impl VaultCipher {
    /// Generates a random key and writes it durably to `key_file`.
    pub fn generate_key(key_file: &Path) -> Result<Self> {
        let key: [u8; 32] = generate_random_bytes()?;
        write_private(key_file, &key)?;
        if let Some(directory) = key_file.parent() {
            std::fs::File::open(directory)?.sync_all()?;
        }
        Ok(Self::from_key(&key))
    }

    /// Reads the 32-byte key in `key_file`.
    pub fn from_key_file(key_file: &Path) -> Result<Self> {
        let key = std::fs::read(key_file).with_context(|| format!("cannot read its key, {}", key_file.display()))?;
        let key = key.try_into().map_err(|_| anyhow!("its key, {}, is damaged", key_file.display()))?;
        Ok(Self::from_key(&key))
    }

    fn from_key(key: &[u8; 32]) -> Self {
        Self {
            aead: XChaCha20Poly1305::new(&blake3::derive_key("otto vault 1 content", key).into()),
            checksum_key: blake3::derive_key("otto vault 1 checksums", key),
            signing_key: blake3::derive_key("otto vault 1 records", key),
        }
    }

    /// A keyed hasher for blob ids, so that an id reveals nothing about the content.
    pub fn new_hasher(&self) -> blake3::Hasher {
        blake3::Hasher::new_keyed(&self.checksum_key)
    }

    /// A MAC over the length-prefixed `fields`.
    pub fn sign_fields(&self, fields: &[&[u8]]) -> [u8; 32] {
        let mut hasher = blake3::Hasher::new_keyed(&self.signing_key);
        for field in fields {
            hasher.update(&(field.len() as u64).to_le_bytes()).update(field);
        }
        hasher.finalize().into()
    }

    /// Encrypts `chunk` in place, and returns its random nonce.
    pub fn encrypt_chunk(&self, chunk: &mut Vec<u8>) -> Result<[u8; NONCE_BYTES]> {
        let nonce = generate_random_bytes()?;
        self.aead.encrypt_in_place(&XNonce::from(nonce), &[], chunk).map_err(|_| anyhow!("encryption failed"))?;
        Ok(nonce)
    }

    /// Decrypts `chunk` in place. Fails if it does not authenticate.
    pub fn decrypt_chunk(&self, nonce: [u8; NONCE_BYTES], chunk: &mut Vec<u8>) -> Result<()> {
        self.aead.decrypt_in_place(&XNonce::from(nonce), &[], chunk).map_err(|_| anyhow!("it fails authentication"))
    }
}

/// `N` bytes from the operating system's random number generator.
pub fn generate_random_bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot generate {N} random bytes: {error}"))?;
    Ok(bytes)
}
