//! The tool through which a model delivers an answer that meets `--output-schema`.

use std::sync::Arc;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use serde_json::Value;

use crate::engine::prompt_config::OutputSchema;
use crate::protocol::ToolSpec;
use crate::text::truncate_first_line;
use crate::tools::{PreparedCall, ReadOnlyContext, Tool};

pub const FINAL_ANSWER_TOOL: &str = "submit_final_answer";

pub(super) struct FinalAnswerTool(pub Arc<OutputSchema>);

#[async_trait]
impl Tool for FinalAnswerTool {
    fn name(&self) -> &str {
        FINAL_ANSWER_TOOL
    }

    fn get_spec(&self) -> ToolSpec {
        ToolSpec {
            name: self.name().into(),
            description: "Deliver your final answer, which ends the turn. A program reads it, and nothing else.".into(),
            parameters: self.0.source.clone(),
        }
    }

    /// The result is the answer itself, so a placeholder in it is only text.
    fn accepts_placeholders(&self) -> bool {
        true
    }

    async fn prepare_call(&self, arguments: Value, _: &ReadOnlyContext) -> Result<PreparedCall> {
        let errors = self.0.validator.iter_errors(&arguments).take(10);
        let errors: Vec<_> =
            errors.map(|e| truncate_first_line(&format!("answer{}: {e}", e.instance_path()), 300)).collect();
        ensure!(
            errors.is_empty(),
            "The answer does not meet the schema. Fix it and call again:\n{}",
            errors.join("\n")
        );
        Ok(PreparedCall::new(String::new(), Vec::new(), |_, _| async move { Ok(arguments.to_string().into()) }))
    }
}
