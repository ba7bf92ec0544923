//! Selects the model for a new chat.

use anyhow::{Context, Result};

use super::accounts::SavedProviders;
use super::endpoint::provider_for_env;
use super::local::SuggestedModel;
use super::{ModelEndpoint, ModelProvider};
use crate::protocol::ModelRef;
use crate::settings::Settings;

/// Selects the model from flags and environment variables, else `last_used_model`, the settings files, the saved
/// providers, or a key in the environment. `None` means that setup is required. Does no network I/O.
pub fn select_model(settings: &Settings, last_used_model: Option<&ModelRef>) -> Result<Option<ModelRef>> {
    let overrides = &settings.overrides;
    let provider = match (&overrides.provider, &overrides.base_url) {
        (Some(name), _) => Some(ModelProvider::from_name(name)?),
        (None, Some(_)) => provider_for_env(settings),
        (None, None) => None,
    };
    let candidates = list_candidate_models(settings, provider, last_used_model)?;
    match (provider, overrides.model.as_deref()) {
        (Some(provider), Some(id)) => Ok(Some(build_model_ref(provider, id))),
        (Some(provider), None) => {
            let previous_model = candidates.into_iter().find(|model| model.provider == provider.name);
            let suggested_id = || (provider == ModelProvider::LOCAL).then(|| &SuggestedModel::for_this_machine().id);
            let model = previous_model.or_else(|| Some(build_model_ref(provider, suggested_id()?)));
            model.map(Some).with_context(|| {
                format!("no model is named for {}. Set OTTO_MODEL to one from `otto --list-models`", provider.name)
            })
        }
        (None, Some(id)) => {
            let preferred_model = candidates.iter().find(|model| is_configured(settings, &model.provider));
            Ok(infer_provider(
                settings,
                id,
                preferred_model.and_then(|model| ModelProvider::from_name(&model.provider).ok()),
            ))
        }
        (None, None) => Ok(candidates.into_iter().find(|model| is_configured(settings, &model.provider))),
    }
}

/// Lists previously selected models in priority order, followed by each provider's default.
fn list_candidate_models(
    settings: &Settings,
    requested_provider: Option<&ModelProvider>,
    last_used_model: Option<&ModelRef>,
) -> Result<Vec<ModelRef>> {
    let saved_providers = SavedProviders::load(settings)?;
    let saved_model = |provider: &ModelProvider| saved_providers.providers.get(provider.name)?.model.as_deref();
    let default_model_for =
        |provider| Some(build_model_ref(provider, saved_model(provider).or(provider.default_model)?));
    let latest_provider = saved_providers.latest.as_deref().and_then(|name| ModelProvider::from_name(name).ok());
    let defaults = &settings.defaults;
    let settings_model = match (&defaults.provider, &defaults.model) {
        // The file is shared with another program, whose providers may be unknown here.
        (Some(name), Some(id)) => ModelProvider::from_name(name).ok().map(|provider| build_model_ref(provider, id)),
        (Some(name), None) => ModelProvider::from_name(name).ok().and_then(default_model_for),
        (None, Some(id)) => {
            match requested_provider.or(defaults.base_url.as_ref().map(|_| ModelProvider::COMPATIBLE)) {
                Some(provider) => Some(build_model_ref(provider, id)),
                None => infer_provider(settings, id, latest_provider),
            }
        }
        (None, None) => None,
    };
    // A repository must not make Otto download and load weights of its choosing.
    let is_trusted = || settings.trust.is_granted() || !settings.paths.project_config.join("settings.json").exists();
    let settings_model = settings_model.filter(|model| model.provider != ModelProvider::LOCAL.name || is_trusted());
    let fallback_models = latest_provider.into_iter().chain(ModelProvider::ALL).filter_map(default_model_for);
    Ok(last_used_model.cloned().into_iter().chain(settings_model).chain(fallback_models).collect())
}

/// Finds the provider for a bare id, or for `provider/id`.
fn infer_provider(
    settings: &Settings,
    id: &str,
    preferred_provider: Option<&'static ModelProvider>,
) -> Option<ModelRef> {
    let is_vendor = |provider: &&ModelProvider| provider.model_prefix.is_some_and(|prefix| id.starts_with(prefix));
    let inferred_model =
        (id.split_once('/').and_then(|(name, id)| Some(build_model_ref(ModelProvider::from_name(name).ok()?, id))))
            .or_else(|| Some(build_model_ref(ModelProvider::ALL.into_iter().find(is_vendor)?, id)))
            .or_else(|| id.ends_with(".gguf").then(|| build_model_ref(ModelProvider::LOCAL, id)));
    // A router or a self-hosted server may serve any vendor's model; a vendor serves only its own.
    let fallback_provider = preferred_provider
        .filter(|preferred_provider| inferred_model.is_none() || preferred_provider.model_prefix.is_none());
    let configured_model = inferred_model.clone().filter(|model| is_configured(settings, &model.provider));
    configured_model.or(fallback_provider.map(|provider| build_model_ref(provider, id))).or(inferred_model)
}

/// A provider with invalid settings counts as configured, so that connecting reports the error.
fn is_configured(settings: &Settings, provider: &str) -> bool {
    ModelProvider::from_name(provider).is_ok_and(|provider| {
        provider == ModelProvider::LOCAL || !matches!(ModelEndpoint::try_resolve(settings, provider), Ok(None))
    })
}

/// Builds a `ModelRef` from `provider` and the trimmed `id`.
pub(super) fn build_model_ref(provider: &ModelProvider, id: &str) -> ModelRef {
    ModelRef { provider: provider.name.to_owned(), id: id.trim().to_owned() }
}
