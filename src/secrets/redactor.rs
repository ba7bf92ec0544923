//! Replaces credentials with placeholders, and restores them in the text that they came from.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::detection::{Syntax, find_credentials, normalize_spans};
use super::inventory::{CredentialInventory, CredentialSources};
use super::known_values::KnownValues;
use super::placeholder::{PlaceholderKey, find_placeholders};

const MAX_CACHED_DETECTIONS: usize = 8;

/// Redacts known values, credential formats and literals assigned to a credential's name. A distinctive value that it
/// has found once is redacted wherever it occurs afterwards. Creating one does no I/O.
pub struct Redactor {
    key_path: PathBuf,
    key: OnceLock<PlaceholderKey>,
    state: Mutex<RedactorState>,
}

struct RedactorState {
    inventory: CredentialInventory,
    known_values: KnownValues,
    /// Values that the model has received or written itself.
    disclosed_values: HashSet<Vec<u8>>,
    /// A tool and then the engine often redact the same text, and an edit redacts its file several times.
    recent_detections: VecDeque<CachedDetection>,
}

struct CachedDetection {
    checksum: blake3::Hash,
    syntax: Syntax,
    spans: Vec<Range<usize>>,
}

/// A redacted text, with what is needed to restore its placeholders in an edited copy.
pub struct Redaction<'a> {
    pub text: Cow<'a, [u8]>,
    original: &'a [u8],
    values_by_placeholder: HashMap<Vec<u8>, &'a [u8]>,
}

/// Why a placeholder cannot be restored.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum RestoreError {
    #[error(
        "{0} stands for a credential that is not in this file, and only the file that it came from can take it. \
         Read the value from an environment variable or a connection, or ask the user to copy it. If the file has \
         changed, read it again."
    )]
    UnknownPlaceholder(String),
    #[error("the file contains both the text {0} and the credential that it stands for. Ask the user to remove one.")]
    Ambiguous(String),
}

impl Redactor {
    /// `key_path` stores the key that keeps placeholders the same from one process to the next.
    pub fn new(sources: CredentialSources, key_path: PathBuf) -> Self {
        let (known_values, disclosed_values, recent_detections) = Default::default();
        let state = RedactorState {
            inventory: CredentialInventory::new(sources),
            known_values,
            disclosed_values,
            recent_detections,
        };
        Self { key_path, key: OnceLock::new(), state: Mutex::new(state) }
    }

    /// Makes the next redaction search the project's subdirectories for new secret files.
    pub fn invalidate_directories(&self) {
        self.lock_state().inventory.invalidate_directories();
    }

    /// `text` with a placeholder for each credential.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.redact_file(text.as_bytes(), Syntax::Unknown).text {
            Cow::Borrowed(_) => Cow::Borrowed(text),
            Cow::Owned(bytes) => Cow::Owned(String::from_utf8_lossy(&bytes).into_owned()),
        }
    }

    /// Redacts the content of a file, which need not be UTF-8. Line numbers are preserved.
    pub fn redact_file<'a>(&self, content: &'a [u8], syntax: Syntax) -> Redaction<'a> {
        self.replace_spans(content, 0..content.len(), &self.find_spans(content, syntax))
    }

    /// Like `redact_file`, but keeps the values that were passed to `mark_disclosed`.
    pub fn redact_undisclosed<'a>(&self, content: &'a [u8], syntax: Syntax) -> Redaction<'a> {
        let mut spans = self.find_spans(content, syntax);
        let state = self.lock_state();
        spans.retain(|span| !state.disclosed_values.contains(&content[span.clone()]));
        drop(state);
        self.replace_spans(content, 0..content.len(), &spans)
    }

    /// Redacts `context[excerpt]`. A credential that the excerpt cuts becomes the placeholder of its whole value.
    pub fn redact_excerpt(&self, context: &[u8], excerpt: Range<usize>, syntax: Syntax) -> Vec<u8> {
        self.replace_spans(context, excerpt, &self.find_spans(context, syntax)).text.into_owned()
    }

    /// Like `redact_excerpt`, for several excerpts of one `context`.
    pub fn redact_excerpts(
        &self,
        context: &[u8],
        excerpts: impl Iterator<Item = Range<usize>>,
        syntax: Syntax,
    ) -> Vec<Vec<u8>> {
        let spans = self.find_spans(context, syntax);
        excerpts.map(|excerpt| self.replace_spans(context, excerpt, &spans).text.into_owned()).collect()
    }

    /// Makes the distinctive credentials in `text` known, so that they are redacted wherever they occur.
    pub fn learn_values(&self, text: &[u8], syntax: Syntax) {
        self.detect_credentials(text, syntax);
    }

    /// Redacts the content of a secret file, in which every value may be a credential. Only names remain.
    pub fn redact_all_values(&self, text: &str) -> String {
        let mut spans = self.find_spans(text.as_bytes(), Syntax::Configuration);
        let mut line_start = 0;
        for line in text.split_inclusive('\n') {
            let is_name = |name: &str| {
                name.chars().all(|c| {
                    c.is_ascii_alphabetic() || " \t_-.\"".contains(c) || c.is_ascii_digit() && name.contains('_')
                })
            };
            let assignment = line.split_once(['=', ':']).filter(|(name, _)| is_name(name));
            let value = assignment.map_or(line, |(_, value)| value).trim_start();
            let value_start = line_start + line.len() - value.len();
            spans.push(value_start..value_start + value.trim_end().len());
            self.lock_state().known_values.insert(value.trim().trim_matches(['"', '\'', ',']));
            line_start += line.len();
        }
        let spans = normalize_spans(text.as_bytes(), spans);
        String::from_utf8_lossy(&self.replace_spans(text.as_bytes(), 0..text.len(), &spans).text).into_owned()
    }

    /// `text` with `***` for each credential, for a log.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.lock_refreshed_state().known_values.mask(text, Syntax::Log, "***")
    }

    /// Records that the model has the credentials in `text`, so that it may quote them in an edit.
    pub fn mark_disclosed(&self, text: &str, syntax: Syntax) {
        let values = self.find_spans(text.as_bytes(), syntax).into_iter().map(|span| text.as_bytes()[span].to_vec());
        self.lock_state().disclosed_values.extend(values);
    }

    fn find_spans(&self, text: &[u8], syntax: Syntax) -> Vec<Range<usize>> {
        if text.is_empty() {
            return Vec::new();
        }
        let spans = self.detect_credentials(text, syntax);
        self.lock_refreshed_state().known_values.extend_spans(text, spans)
    }

    /// Also makes the detected values known.
    fn detect_credentials(&self, text: &[u8], syntax: Syntax) -> Vec<Range<usize>> {
        let checksum = blake3::hash(text);
        let is_same_text = |detection: &&CachedDetection| detection.checksum == checksum && detection.syntax == syntax;
        if let Some(detection) = self.lock_state().recent_detections.iter().find(is_same_text) {
            return detection.spans.clone();
        }
        let spans = find_credentials(text, syntax);
        let mut state = self.lock_state();
        state.known_values.insert_spans(text, &spans);
        state.recent_detections.truncate(MAX_CACHED_DETECTIONS - 1);
        state.recent_detections.push_front(CachedDetection { checksum, syntax, spans: spans.clone() });
        spans
    }

    fn replace_spans<'a>(&self, original: &'a [u8], excerpt: Range<usize>, spans: &[Range<usize>]) -> Redaction<'a> {
        let (mut text, mut values_by_placeholder, mut copied_end) = (Vec::new(), HashMap::new(), excerpt.start);
        for span in spans.iter().filter(|span| span.start < excerpt.end && excerpt.start < span.end) {
            let value = &original[span.clone()];
            let placeholder = self.key.get_or_init(|| PlaceholderKey::load(&self.key_path)).create_placeholder(value);
            text.extend_from_slice(&original[copied_end..span.start.max(copied_end)]);
            text.extend_from_slice(placeholder.as_bytes());
            values_by_placeholder.insert(placeholder.into_bytes(), value);
            copied_end = span.end.min(excerpt.end);
        }
        let remainder = &original[copied_end..excerpt.end];
        let text = if text.is_empty() { remainder.into() } else { [&text, remainder].concat().into() };
        Redaction { text, original, values_by_placeholder }
    }

    fn lock_state(&self) -> MutexGuard<'_, RedactorState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn lock_refreshed_state(&self) -> MutexGuard<'_, RedactorState> {
        let mut guard = self.lock_state();
        let state = &mut *guard;
        state.inventory.refresh(&mut state.known_values);
        guard
    }
}

impl Redaction<'_> {
    /// `edited_text` with the original value for each placeholder. One that the original contains as text stays text.
    pub fn restore(&self, edited_text: &[u8]) -> Result<Vec<u8>, RestoreError> {
        let literals: HashSet<_> = find_placeholders(self.original).map(|range| &self.original[range]).collect();
        let (mut restored, mut copied_end) = (Vec::with_capacity(edited_text.len()), 0);
        for range in find_placeholders(edited_text) {
            let placeholder = &edited_text[range.clone()];
            let get_name = || String::from_utf8_lossy(placeholder).into_owned();
            let value = match (self.values_by_placeholder.get(placeholder), literals.contains(placeholder)) {
                (Some(value), false) => *value,
                (None, true) => placeholder,
                (Some(_), true) => return Err(RestoreError::Ambiguous(get_name())),
                (None, false) => return Err(RestoreError::UnknownPlaceholder(get_name())),
            };
            restored.extend_from_slice(&edited_text[copied_end..range.start]);
            restored.extend_from_slice(value);
            copied_end = range.end;
        }
        restored.extend_from_slice(&edited_text[copied_end..]);
        Ok(restored)
    }
}
