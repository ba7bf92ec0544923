//! The `skill` tool: loads a skill's instructions.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::files::run_blocking;
use super::{PreparedCall, ReadOnlyContext, Tool, build_spec, parse_arguments};
use crate::protocol::{ToolEffect, ToolSpec};

pub struct SkillTool;

#[derive(Deserialize, JsonSchema)]
struct SkillArguments {
    name: String,
}

#[async_trait]
impl Tool for SkillTool {
    fn name(&self) -> &str {
        "skill"
    }

    fn get_spec(&self) -> ToolSpec {
        build_spec::<SkillArguments>(self.name(), "Load a skill's instructions.")
    }

    fn is_available_to_workers(&self) -> bool {
        true
    }

    async fn prepare_call(&self, arguments: Value, context: &ReadOnlyContext) -> Result<PreparedCall> {
        let SkillArguments { name } = parse_arguments(arguments)?;
        let skill = run_blocking(context, move |context| context.knowledge().find_skill(name.trim())).await?;
        ensure!(!skill.is_manual_only, "Only the user can start this skill, with /skill:{}.", skill.name);
        let effects = skill.file.iter().cloned().map(ToolEffect::Read).collect();
        Ok(PreparedCall::new(skill.name.clone(), effects, |_, _| async move { Ok(skill.format_instructions().into()) }))
    }
}
