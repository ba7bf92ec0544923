//! Calls Otto's model client directly, without the engine.

use std::sync::Arc;
use std::time::Duration;

use otto::model::{self, LanguageModel, ModelError, ModelMessage, ModelProgress, ModelRequest};
use otto::protocol::{AssistantReply, ReasoningEffort, ReplyDelta, ToolCall, ToolSpec};
use otto::settings::{ChatFlags, Settings};
use serde_json::json;
use tokio::runtime::Runtime;

use crate::support::scratch::ScratchEnvironment;

pub struct TestModelClient {
    pub model: Arc<dyn LanguageModel>,
    pub settings: Arc<Settings>,
    pub runtime: Runtime,
    pub reasoning: ReasoningEffort,
    pub system_prompt: &'static str,
    /// The progress events of the last request.
    pub progress: Vec<ModelProgress>,
    _scratch: ScratchEnvironment,
}

impl TestModelClient {
    pub fn new(scratch: ScratchEnvironment) -> Self {
        let settings = scratch.load_settings(ChatFlags::default());
        let model = model::create_client(&settings, &model::select_model(&settings, None).unwrap().unwrap()).unwrap();
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (reasoning, system_prompt) = (ReasoningEffort::Default, "Be brief.");
        Self { model, settings, runtime, reasoning, system_prompt, progress: Vec::new(), _scratch: scratch }
    }

    /// Sends `messages` with one tool, `read`. Retry delays are skipped by advancing the clock.
    pub fn send_request(&mut self, messages: &[ModelMessage]) -> Result<AssistantReply, ModelError> {
        let parameters = json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]});
        let tools = &[ToolSpec { name: "read".into(), description: "Read a file".into(), parameters }];
        let request = ModelRequest {
            system: self.system_prompt,
            tools,
            messages,
            reasoning: self.reasoning,
            cache_key: "chat-1",
        };
        self.progress.clear();
        self.runtime.block_on(self.model.generate_reply(&request, &mut |progress| {
            if let ModelProgress::Retrying { wait: delay, .. } = progress {
                self.settings.clock.advance(delay);
            }
            self.progress.push(progress);
        }))
    }

    #[track_caller]
    pub fn send_hello(&mut self) -> AssistantReply {
        self.send_request(&[user_message("Hello")]).unwrap()
    }

    /// Sends a request that must fail with `ModelError::Failed`, and returns the message.
    #[track_caller]
    pub fn expect_failure(&mut self) -> String {
        match self.send_request(&[user_message("Hello")]) {
            Err(ModelError::Failed(message)) => message,
            other => panic!("not a failure: {other:?}"),
        }
    }

    /// The streamed text of the last attempt, as a front end would display it.
    pub fn collect_display_text(&self) -> String {
        let last_attempt =
            self.progress.rsplit(|progress| *progress == ModelProgress::Attempt).next().unwrap_or_default();
        let text = |progress: &ModelProgress| {
            if let ModelProgress::Delta(ReplyDelta::Text(text)) = progress { text.clone() } else { String::new() }
        };
        last_attempt.iter().map(text).collect()
    }

    pub fn list_retry_delays(&self) -> Vec<Duration> {
        let delay = |progress: &ModelProgress| {
            if let ModelProgress::Retrying { wait: delay, .. } = progress { Some(*delay) } else { None }
        };
        self.progress.iter().filter_map(delay).collect()
    }

    pub fn collect_warnings(&self) -> String {
        let text = |progress: &ModelProgress| {
            if let ModelProgress::Warning(text) = progress { text.clone() } else { String::new() }
        };
        self.progress.iter().map(text).collect()
    }
}

pub fn user_message(text: &str) -> ModelMessage<'_> {
    ModelMessage::User { text: text.into(), images: Vec::new() }
}

pub fn assistant_message(reply: &AssistantReply) -> ModelMessage<'_> {
    ModelMessage::Assistant { reply, same_prefix: true }
}

pub fn tool_result_message<'a>(call: &'a ToolCall, content: &'a str) -> ModelMessage<'a> {
    ModelMessage::ToolResult { call, content, images: &[], is_error: false }
}

/// A user message, then each of `replies` with a result for each of its calls.
pub fn build_conversation<'a>(replies: impl IntoIterator<Item = &'a AssistantReply>) -> Vec<ModelMessage<'a>> {
    let to_messages = |reply| {
        [assistant_message(reply)]
            .into_iter()
            .chain(reply.iter_tool_calls().map(|call| tool_result_message(call, "contents")))
    };
    [user_message("Hello")].into_iter().chain(replies.into_iter().flat_map(to_messages)).collect()
}
