//! Handlers for the RPC request types.

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{RpcServer, dialogs};
use crate::engine::{self, InteractionMode, OpenMode};
use crate::headless::{close_engine, messages};
use crate::protocol::{
    EngineCommand, HookDecision, MessageAttachment, ModelRef, PromptId, ReasoningEffort, TranscriptEntry, UserMessage,
};

impl RpcServer {
    /// Returns the response's data, or `None` if the request has no response or is answered later.
    pub(super) async fn handle_request(&mut self, request: &Value) -> Result<Option<Value>> {
        let command = match get_field::<String>(request, "type")?.as_str() {
            "prompt" if request["streamingBehavior"] == "followUp" => {
                EngineCommand::FollowUp(parse_user_message(request)?)
            }
            "prompt" | "steer" => EngineCommand::Send(parse_user_message(request)?),
            "follow_up" => EngineCommand::FollowUp(parse_user_message(request)?),
            "abort" => EngineCommand::Stop,
            "set_thinking_level" => EngineCommand::SetReasoning(get_field(request, "level")?),
            "set_model" => EngineCommand::SetModel(ModelRef {
                provider: get_field(request, "provider")?,
                id: get_field(request, "modelId")?,
            }),
            "set_session_name" => EngineCommand::Rename(get_field(request, "name")?),
            "register_pre_tool_use_hooks" if request["tools"] == "*" => EngineCommand::RegisterHooks(vec!["*".into()]),
            "register_pre_tool_use_hooks" => EngineCommand::RegisterHooks(get_field(request, "tools")?),
            "bash" => {
                let command = get_field(request, "command")?;
                return self.start_work(request, EngineCommand::Shell { command, is_private: false }).await;
            }
            "compact" => {
                let focus = request["customInstructions"].as_str().unwrap_or_default().to_owned();
                return self.start_work(request, EngineCommand::Compact { focus }).await;
            }
            "extension_ui_response" => return self.answer_prompt(request).map(|()| None),
            "pre_tool_use_response" => return self.answer_hook(request).map(|()| None),
            "new_session" => return self.start_new_session().await.map(Some),
            request_type => return self.handle_query(request_type).await.map(Some),
        };
        self.send_command(command).await.map(|()| Some(Value::Null))
    }

    async fn handle_query(&mut self, request_type: &str) -> Result<Value> {
        let status = self.get_status();
        let iter_messages = || self.transcript.iter().filter_map(|entry| messages::serialize_entry(entry));
        Ok(match request_type {
            "get_state" => json!({
                "model": status.model.map(|m| json!({"provider": m.provider, "id": m.id, "contextWindow": status.context_window})),
                "thinkingLevel": if status.reasoning == ReasoningEffort::Max { json!("xhigh") } else { json!(status.reasoning) },
                "isStreaming": self.is_busy,
                "isCompacting": self.translator.is_compacting(),
                "steeringMode": "all",
                "followUpMode": "one-at-a-time",
                "sessionFile": self.handle.services.store.get_lock_path(&status.chat_id).map(|p| p.display().to_string()),
                "sessionId": status.chat_id,
                "sessionName": status.title,
                "autoCompactionEnabled": true,
                "messageCount": iter_messages().count(),
                "pendingMessageCount": self.queued_count,
            }),
            "get_last_assistant_text" => {
                let mut texts = self.transcript.iter().rev().filter_map(|entry| match &**entry {
                    TranscriptEntry::Reply(reply) => Some(reply.get_text()),
                    _ => None,
                });
                json!({"text": texts.find(|text| !text.is_empty())})
            }
            "get_messages" => json!({"messages": iter_messages().collect::<Vec<_>>()}),
            "get_session_stats" => {
                json!({"sessionId": status.chat_id, "tokens": messages::serialize_usage(&status.total_usage), "cost": status.total_usage.cost})
            }
            "get_available_models" => {
                json!({"models": crate::model::list_models(&self.handle.services.workspace.settings).await?})
            }
            other => bail!("There is no command {other:?}. docs/scripts.md lists them."),
        })
    }

    async fn start_work(&mut self, request: &Value, command: EngineCommand) -> Result<Option<Value>> {
        ensure!(!self.is_busy, "Otto is busy. Wait for agent_settled, or abort first.");
        self.pending_request = Some(request.clone());
        self.handle.commands.send(command)?;
        self.drain_events().await.map(|_| None)
    }

    async fn start_new_session(&mut self) -> Result<Value> {
        ensure!(!self.is_busy, "Otto is busy. Wait for agent_settled, or abort first.");
        let (previous_status, hooked_tools) = (self.get_status(), self.hooked_tools.clone());
        let handle =
            engine::open_chat(self.handle.services.workspace.settings.clone(), OpenMode::New, InteractionMode::Rpc)?;
        close_engine(&mut std::mem::replace(self, Self::new(handle)).handle).await;
        self.send_command(EngineCommand::RegisterHooks(hooked_tools)).await?;
        self.send_command(EngineCommand::SetReasoning(previous_status.reasoning)).await?;
        if let Some(model) = previous_status.model {
            self.send_command(EngineCommand::SetModel(model)).await?;
        }
        Ok(json!({"cancelled": false}))
    }

    fn answer_prompt(&mut self, response: &Value) -> Result<()> {
        let prompt_id = parse_request_id(response)?;
        // The prompt may have closed in the meantime, when its turn ended.
        if let Some(prompt) = self.open_prompts.remove(&prompt_id) {
            self.handle.commands.send(EngineCommand::AnswerPrompt {
                prompt_id,
                response: dialogs::parse_response(&prompt, response),
            })?;
        }
        Ok(())
    }

    fn answer_hook(&mut self, response: &Value) -> Result<()> {
        let id = parse_request_id(response)?;
        let arguments = response.get("toolInput").filter(|input| !input.is_null()).cloned();
        // A rewrite that cannot be used must not let the original arguments through.
        let decision = match &response["decision"] {
            _ if arguments.as_ref().is_some_and(|input| !input.is_object()) => {
                HookDecision::Deny("its `toolInput` is not an object".into())
            }
            decision_value if decision_value == "allow" => HookDecision::Proceed { is_allowed: true, arguments },
            decision_value if decision_value == "pass" || decision_value.is_null() => {
                HookDecision::Proceed { is_allowed: false, arguments }
            }
            _ => HookDecision::Deny(response["reason"].as_str().unwrap_or("no reason was given").to_owned()),
        };
        self.pending_hooks.retain(|hook| *hook != id);
        Ok(self.handle.commands.send(EngineCommand::AnswerHook { id, decision })?)
    }
}

fn get_field<T: DeserializeOwned>(request: &Value, name: &str) -> Result<T> {
    let value = request.get(name).with_context(|| format!("The request needs `{name}`"))?;
    T::deserialize(value).with_context(|| format!("`{name}` is wrong"))
}

fn parse_request_id(response: &Value) -> Result<PromptId> {
    get_field::<String>(response, "id")?.parse().context("`id` is not that of a request from Otto")
}

fn parse_user_message(request: &Value) -> Result<UserMessage> {
    let text: String = get_field(request, "message")?;
    ensure!(!text.trim().is_empty(), "`message` is empty");
    let images = request["images"].as_array().into_iter().flatten().enumerate().map(|(index, image)| {
        let bytes =
            BASE64_STANDARD.decode(get_field::<String>(image, "data")?).context("an image's `data` is not base64")?;
        Ok(MessageAttachment::Image {
            name: format!("image {}", index + 1),
            image: crate::documents::image::from_bytes(&bytes)?,
        })
    });
    Ok(UserMessage { text, attachments: images.collect::<Result<_>>()? })
}
