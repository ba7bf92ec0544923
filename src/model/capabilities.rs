//! A model's capabilities: initialized from the catalogue and updated from the server's errors.

use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use serde::Deserialize;
use serde_json::Value;

use super::catalogue::{EffortLevel, ModelSpec};
use super::error::{ERROR_PHRASES, RequestError};
use super::{ModelMessage, ModelProvider, ModelRequest};
use crate::protocol::{EncodedImage, ReplyBlock};

/// Deviations of a server from its wire format. If an error matches several, they are tried in declaration order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ServerQuirk {
    NoImages,
    NoStreamOptions,
    NoTemplateArguments,
    NoCacheHints,
    NoBinding,
    NoSummary,
    NeedsReasoningField,
    NoReasoningField,
    NeedsReplyAfterResults,
    BudgetThinking,
    NoReasoning,
}

#[derive(Clone)]
pub(super) struct ModelCapabilities {
    pub spec: ModelSpec,
    /// True until the catalogue or the server provides the context window size.
    pub is_window_estimated: bool,
    pub quirks: BTreeSet<ServerQuirk>,
    /// Fingerprints of the signed blocks and images that the server rejected.
    rejected_fingerprints: HashSet<u64>,
}

/// A change to a request that may avoid an error.
pub(super) enum RequestWorkaround {
    ServerQuirk(ServerQuirk),
    Efforts(Vec<EffortLevel>),
    OutputLimit(u64),
    DropReasoning,
    DropImages,
}

impl ModelCapabilities {
    /// Starts from the catalogue entry for `id`, or else from the defaults of `provider`.
    pub fn new(provider: &ModelProvider, id: &str) -> Self {
        let catalogue_spec = ModelSpec::from_catalogue(provider, id);
        let is_window_estimated = catalogue_spec.is_none();
        let spec = catalogue_spec.unwrap_or_else(|| ModelSpec::default_for_provider(provider));
        Self { spec, is_window_estimated, quirks: BTreeSet::new(), rejected_fingerprints: HashSet::new() }
    }

    pub fn has_quirk(&self, quirk: ServerQuirk) -> bool {
        self.quirks.contains(&quirk)
    }

    /// Whether the provider-specific block `raw` has not been rejected.
    pub fn accepts_raw_block(&self, raw: &Value) -> bool {
        self.rejected_fingerprints.is_empty() || !self.rejected_fingerprints.contains(&compute_fingerprint(raw))
    }

    /// Whether the model supports images and has not rejected `image`.
    pub fn accepts_image(&self, image: &EncodedImage) -> bool {
        !self.has_quirk(ServerQuirk::NoImages)
            && (self.rejected_fingerprints.is_empty()
                || !self.rejected_fingerprints.contains(&compute_fingerprint(&image.base64)))
    }

    /// Sets the context window to the size stated in `overflow_error`, if any.
    pub fn update_window_from_error(&mut self, overflow_error: &RequestError) {
        let sizes = ERROR_PHRASES
            .before_window
            .iter()
            .filter_map(|phrase| parse_number_after(&overflow_error.lowercase_body, phrase));
        self.set_context_window(sizes.filter(|size| *size > 0).min());
    }

    /// Records a confirmed context window size. `None` changes nothing.
    pub fn set_context_window(&mut self, tokens: Option<u64>) {
        if let Some(tokens) = tokens {
            (self.spec.context, self.is_window_estimated) = (tokens, false);
        }
    }

    /// Returns a copy with `workarounds` applied.
    pub fn with_workarounds(&self, workarounds: &[RequestWorkaround], request: &ModelRequest) -> Self {
        let mut capabilities = self.clone();
        for workaround in workarounds {
            capabilities.apply_workaround(workaround, request);
        }
        capabilities
    }

    /// Applies `workaround`. `request` supplies the blocks or images to mark as rejected.
    pub fn apply_workaround(&mut self, workaround: &RequestWorkaround, request: &ModelRequest) {
        match workaround {
            RequestWorkaround::ServerQuirk(quirk) => drop(self.quirks.insert(*quirk)),
            RequestWorkaround::Efforts(efforts) => self.spec.efforts.clone_from(efforts),
            RequestWorkaround::OutputLimit(tokens) => self.spec.output = self.spec.output.min(*tokens),
            RequestWorkaround::DropReasoning => self
                .rejected_fingerprints
                .extend(request.messages.iter().flat_map(iter_raw_blocks).map(compute_fingerprint)),
            RequestWorkaround::DropImages => {
                // The newest images are the likeliest cause, since the server accepted the others earlier.
                let has_accepted_image =
                    |images: &Vec<&EncodedImage>| images.iter().any(|image| self.accepts_image(image));
                let newest_images =
                    request.messages.iter().rev().map(collect_images).find(has_accepted_image).unwrap_or_default();
                self.rejected_fingerprints.extend(newest_images.iter().map(|image| compute_fingerprint(&image.base64)));
            }
        }
    }
}

impl RequestWorkaround {
    /// Returns the workarounds that `error` suggests, most specific first.
    pub fn from_error(error: &RequestError) -> Vec<Self> {
        let quirks =
            ERROR_PHRASES.quirks.iter().filter(|(_, phrases)| error.matches_any(phrases)).map(|(quirk, _)| *quirk);
        let (general_quirks, specific_quirks): (Vec<_>, Vec<_>) =
            quirks.partition(|quirk| *quirk == ServerQuirk::NoReasoning);
        let limit = error.lowercase_body.split_once("max_tokens").and_then(|(_, rest)| parse_number_after(rest, " > "));
        (specific_quirks.into_iter().map(Self::ServerQuirk))
            .chain(limit.map(Self::OutputLimit))
            .chain(parse_supported_efforts(error).map(Self::Efforts))
            .chain(error.matches_any(&ERROR_PHRASES.stale_reasoning).then_some(Self::DropReasoning))
            .chain(error.matches_any(&ERROR_PHRASES.bad_image).then_some(Self::DropImages))
            .chain(general_quirks.into_iter().map(Self::ServerQuirk))
            .collect()
    }

    /// Returns a warning if the workaround removes something that the user requested.
    pub fn user_warning(&self) -> Option<&'static str> {
        match self {
            Self::ServerQuirk(ServerQuirk::NoImages) => Some("This model takes no images, so they are left out."),
            Self::ServerQuirk(ServerQuirk::NoReasoning) => {
                Some("This model takes no reasoning level, so it uses its own.")
            }
            Self::DropImages => Some("The model refused an image, so it is left out."),
            _ => None,
        }
    }
}

/// The values in an error such as "Supported values are: 'low', 'medium', and 'high'".
fn parse_supported_efforts(error: &RequestError) -> Option<Vec<EffortLevel>> {
    let message = error.message.to_lowercase();
    let (_, supported_values) = message.split_once("supported values").or(message.split_once("supported levels"))?;
    let words = supported_values.split(|c: char| !c.is_alphabetic());
    let efforts: BTreeSet<EffortLevel> = words.filter_map(|word| serde_json::from_value(word.into()).ok()).collect();
    (!efforts.is_empty()).then(|| efforts.into_iter().collect())
}

fn parse_number_after(text: &str, phrase: &str) -> Option<u64> {
    let rest = text.split_once(phrase)?.1.trim_start_matches([' ', ':']);
    let digits = rest.chars().take_while(|c| c.is_ascii_digit() || *c == ',').filter(char::is_ascii_digit);
    digits.collect::<String>().parse().ok()
}

fn compute_fingerprint(value: &impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

fn iter_raw_blocks<'a>(message: &ModelMessage<'a>) -> impl Iterator<Item = &'a Value> + use<'a> {
    let blocks = if let ModelMessage::Assistant { reply, .. } = message { reply.blocks.as_slice() } else { &[] };
    blocks.iter().filter_map(|block| match block {
        ReplyBlock::Text { raw, .. } | ReplyBlock::Reasoning { raw, .. } => raw.as_ref(),
        ReplyBlock::Call(call) => call.raw.as_ref(),
    })
}

fn collect_images<'a>(message: &ModelMessage<'a>) -> Vec<&'a EncodedImage> {
    match message {
        ModelMessage::User { images, .. } => images.clone(),
        ModelMessage::ToolResult { images, .. } => images.iter().collect(),
        ModelMessage::Assistant { .. } => Vec::new(),
    }
}
