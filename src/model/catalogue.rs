//! Static model data from `catalogue.toml`: token limits, prices and reasoning support.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::ModelProvider;
use crate::protocol::{ReasoningEffort, TokenUsage};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ModelSpec {
    /// The most tokens that a request may hold.
    pub context: u64,
    pub output: u64,
    /// Lowest first. Empty for a model that does not reason.
    pub efforts: Vec<EffortLevel>,
    #[serde(default)]
    pub thinking: ThinkingMode,
    price: Option<TokenPrices>,
    /// An input token threshold, and the prices that apply to the entire request above it.
    long: Option<(u64, TokenPrices)>,
}

/// US dollars for a million tokens: input, output, cache reads and cache writes.
type TokenPrices = [f64; 4];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum EffortLevel {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

/// The thinking modes of the Anthropic Messages API, oldest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum ThinkingMode {
    Budget,
    Adaptive,
    /// Adaptive, with each block bound to the conversation before it.
    #[default]
    Bound,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ModelCatalogue {
    unknown: BTreeMap<String, ModelSpec>,
    known: BTreeMap<String, BTreeMap<String, ModelSpec>>,
}

static CATALOGUE: LazyLock<ModelCatalogue> =
    LazyLock::new(|| toml::from_str(include_str!("catalogue.toml")).expect("the catalogue is checked by a test"));

impl ModelSpec {
    /// Looks up `id`. A model has the same limits at every provider, but its price applies only at its vendor.
    pub fn from_catalogue(provider: &ModelProvider, id: &str) -> Option<Self> {
        let name = normalize_model_id(id);
        CATALOGUE.known.iter().find_map(|(vendor, models)| {
            let spec = models.iter().find(|(known_id, _)| normalize_model_id(known_id) == name)?.1.clone();
            Some(if vendor == provider.name { spec } else { Self { price: None, long: None, ..spec } })
        })
    }

    /// The spec assumed for a model of `provider` that is not in the catalogue.
    pub fn default_for_provider(provider: &ModelProvider) -> Self {
        CATALOGUE.unknown.get(provider.name).unwrap_or(&CATALOGUE.unknown[ModelProvider::COMPATIBLE.name]).clone()
    }

    /// Returns the supported effort nearest to `reasoning`. `None` selects the model's default.
    pub fn nearest_effort(&self, reasoning: ReasoningEffort) -> Option<EffortLevel> {
        let requested_effort = match reasoning {
            ReasoningEffort::Default => return None,
            ReasoningEffort::Off => EffortLevel::None,
            ReasoningEffort::Minimal => EffortLevel::Minimal,
            ReasoningEffort::Low => EffortLevel::Low,
            ReasoningEffort::Medium => EffortLevel::Medium,
            ReasoningEffort::High => EffortLevel::High,
            ReasoningEffort::Max => EffortLevel::Max,
        };
        self.efforts.iter().find(|effort| **effort >= requested_effort).or(self.efforts.last()).copied()
    }

    /// Returns the cost of `usage` in US dollars, or `None` if the price is unknown.
    pub fn compute_cost(&self, usage: &TokenUsage) -> Option<f64> {
        let is_long = |(threshold, _): &(u64, TokenPrices)| usage.count_context_tokens() - usage.output > *threshold;
        let price = self.long.filter(is_long).map(|(_, price)| price).or(self.price)?;
        let tokens = [usage.input, usage.output, usage.cache_read, usage.cache_write];
        Some(tokens.iter().zip(price).map(|(tokens, price)| *tokens as f64 * price).sum::<f64>() / 1e6)
    }
}

/// Lowercases `id`, strips a router prefix and a snapshot date, and replaces dots with hyphens.
pub(super) fn normalize_model_id(id: &str) -> String {
    let name = id.rsplit('/').next().unwrap_or(id).to_lowercase().replace('.', "-");
    let is_date = |suffix: &str| suffix.chars().filter(char::is_ascii_digit).count() == 8 && suffix.len() <= 10;
    let date_split = name.rsplit_once("-20").filter(|(base_name, _)| is_date(&name[base_name.len() + 1..]));
    date_split.map_or(name.as_str(), |(base_name, _)| base_name).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_is_plausible_and_every_default_is_known() {
        for (id, spec) in CATALOGUE.known.values().flatten().chain(&CATALOGUE.unknown) {
            assert!(spec.efforts.is_sorted() && spec.context >= 32_000 && spec.output >= 4_000, "{id}");
            for [input, output, cache_read, cache_write] in spec.price.into_iter().chain(spec.long.map(|l| l.1)) {
                assert!(cache_read <= input && input <= cache_write && input < output, "{id}");
            }
        }
        for provider in ModelProvider::ALL {
            assert!(
                provider.default_model.is_none_or(|id| ModelSpec::from_catalogue(provider, id).is_some()),
                "{}",
                provider.name
            );
        }
    }

    #[test]
    fn snapshot_and_routed_ids_match_but_other_variants_do_not() {
        let usage = TokenUsage { input: 1000, ..TokenUsage::default() };
        let cost = |provider, id| ModelSpec::from_catalogue(provider, id).map(|spec| spec.compute_cost(&usage));
        assert_eq!(cost(ModelProvider::ANTHROPIC, "claude-haiku-4-5-20251001"), Some(Some(0.001)));
        assert_eq!(cost(ModelProvider::OPENAI, "gpt-5.5-2026-04-23"), Some(Some(0.005)));
        assert_eq!(cost(ModelProvider::OPENROUTER, "anthropic/claude-haiku-4.5"), Some(None));
        assert_eq!(cost(ModelProvider::OPENAI, "gpt-5.5-turbo"), None);
    }

    #[test]
    fn long_context_rate_applies_to_the_entire_request() {
        let spec = ModelSpec::from_catalogue(ModelProvider::OPENAI, "gpt-6-sol").unwrap();
        let cost = |cache_read| {
            spec.compute_cost(&TokenUsage { input: 100_000, cache_read, output: 1000, ..TokenUsage::default() })
        };
        assert_eq!(cost(100_000), Some(0.23));
        assert_eq!(cost(200_000), Some(0.495));
    }
}
