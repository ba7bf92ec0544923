//! The system prompt and output schema that the flags configure.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use crate::settings::{Persona, Settings, file};

pub(super) struct PromptConfig {
    /// Replaces the whole system prompt.
    pub system_prompt_override: Option<String>,
    pub system_prompt_additions: Vec<String>,
    pub schema: Option<Arc<OutputSchema>>,
    /// A hash of every flag that affects the prompt prefix.
    pub fingerprint: String,
}

pub(super) struct OutputSchema {
    pub source: Value,
    pub validator: jsonschema::Validator,
}

impl PromptConfig {
    /// Reads the prompt and schema files that the flags name.
    pub fn load(settings: &Settings) -> Result<Self> {
        let flags = &settings.flags;
        let is_reviewer = flags.persona == Some(Persona::Reviewer);
        let read_file = |path: &std::path::Path| {
            let text = file::read_text(&settings.paths.cwd.join(path))?;
            text.with_context(|| format!("there is no file {}. Check the path", path.display()))
        };
        let system_prompt_override = flags.system_prompt.as_deref().map(read_file).transpose()?;
        let schema_text = match flags.output_schema.as_deref() {
            Some(argument) => {
                Some(argument.strip_prefix('@').map_or(Ok(argument.to_owned()), |path| read_file(path.as_ref()))?)
            }
            None => is_reviewer.then(|| include_str!("prompts/review.schema.json").to_owned()),
        };
        let system_prompt_additions: Vec<String> = [
            is_reviewer.then(|| include_str!("prompts/reviewer.md").to_owned()),
            flags.append_system_prompt.clone().or_else(|| settings.env.get_string("OTTO_APPEND_SYSTEM_PROMPT")),
        ]
        .into_iter()
        .flatten()
        .collect();
        let feature_flags = (&flags.allowed_skills, &flags.mcp_config, &flags.extension, &flags.no_extension);
        let fingerprint_input = serde_json::to_vec(&(
            &system_prompt_override,
            &system_prompt_additions,
            &schema_text,
            &flags.allowed_tools,
            feature_flags,
        ))?;
        Ok(Self {
            schema: schema_text.as_deref().map(OutputSchema::parse).transpose()?.map(Arc::new),
            fingerprint: blake3::hash(&fingerprint_input).to_hex()[..16].to_owned(),
            system_prompt_override,
            system_prompt_additions,
        })
    }
}

impl OutputSchema {
    fn parse(text: &str) -> Result<Self> {
        let mut source: Value = serde_json::from_str(text)
            .map_err(|error| anyhow!("--output-schema is not JSON: {error}. Give a JSON Schema, or @FILE"))?;
        let root_type = source.as_object_mut().map(|root| root.entry("type").or_insert("object".into()));
        ensure!(
            root_type.is_some_and(|root_type| root_type == "object"),
            "--output-schema must describe an object. Put the value in one of an object's properties"
        );
        let validator = jsonschema::validator_for(&source)
            .map_err(|error| anyhow!("--output-schema is not a valid JSON Schema: {error}"))?;
        Ok(Self { source, validator })
    }
}
