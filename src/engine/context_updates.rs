//! The model's context besides the conversation: the fixed prompt prefix, and notes about changes in the environment.

use std::fmt::Write;

use super::InteractionMode;
use super::redaction::redact_with_note;
use super::thread::{AgentThread, TurnAbort};
use crate::protocol::{NoticeLevel, PermissionMode, TranscriptEntry};
use crate::store::PromptPrefix;

impl AgentThread {
    /// Appends context notes before a request. Airflow is queried only at the start of a turn, or when `sent_context`
    /// was cleared.
    pub(super) async fn append_context_updates(&mut self, is_turn_start: bool) -> Result<(), TurnAbort> {
        if self.prefix.is_none() {
            let prefix = self.run_cancellable(self.build_prefix()).await?;
            self.set_prefix(prefix);
        }
        let workspace = self.session.services.workspace.clone();
        let needs_full_context = self.sent_context.is_empty();
        let mut notes = Vec::new();
        if !self.is_worker() {
            if is_turn_start || needs_full_context {
                notes.extend(self.run_cancellable(workspace.airflow.take_context_update(needs_full_context)).await?);
            }
            notes.extend(workspace.mcp.take_context_update());
            for warning in workspace.mcp.take_new_problems() {
                self.session.emit_notice(NoticeLevel::Warning, warning);
            }
        }
        let environment = self.describe_environment();
        if self.sent_context != environment {
            notes.insert(0, environment.clone());
            self.sent_context = environment;
        }
        notes.extend(self.inbox.take_queue(|queues| &mut queues.notes));
        if !notes.is_empty() {
            self.append_entry(TranscriptEntry::Context(notes.join("\n\n")));
        }
        Ok(())
    }

    async fn build_prefix(&self) -> PromptPrefix {
        let prompt_config = &self.session.prompt_config;
        let knowledge = &self.session.services.workspace.knowledge;
        let mut system_prompt = match (&prompt_config.system_prompt_override, self.is_worker()) {
            (_, true) => join_paragraphs([include_str!("prompts/worker.md"), &knowledge.build_prompt()]),
            (Some(replacement), false) => replacement.clone(),
            (None, false) => {
                let knowledge_prompt = knowledge.build_prompt();
                if self.session.interaction_mode != InteractionMode::Interactive {
                    for warning in knowledge.collect_warnings() {
                        self.session.emit_notice(NoticeLevel::Warning, warning);
                    }
                }
                let base_parts = [include_str!("prompts/system.md"), &knowledge_prompt];
                join_paragraphs(
                    base_parts.into_iter().chain(prompt_config.system_prompt_additions.iter().map(String::as_str)),
                )
            }
        };
        redact_with_note(&self.session.services.workspace.redactor, &mut system_prompt);
        PromptPrefix {
            system: system_prompt,
            tools: self.tool_registry.list_specs().await,
            config_digest: prompt_config.fingerprint.clone(),
            start_index: self.entries.len(),
        }
    }

    fn describe_environment(&self) -> String {
        let (settings, services) = (self.session.get_settings(), &self.session.services);
        let workspace_roots = &services.workspace.workspace_roots;
        let mut text = format!(
            "Date (UTC): {}. System: {}. Tools start in {}. Scratch directory ($TMPDIR): {}.",
            settings.clock.now().strftime("%F"),
            std::env::consts::OS,
            settings.paths.project.display(),
            workspace_roots.scratch().display(),
        );
        for directory in workspace_roots.list_added_roots() {
            let _ = write!(text, " Also a working directory: {}.", directory.display());
        }
        if settings.paths.cwd != settings.paths.project {
            let _ = write!(text, " The user is in {}.", settings.paths.cwd.display());
        }
        if !self.is_worker() {
            let mode = services.permission_engine.get_mode();
            let _ = write!(text, " Permission mode: {}.", mode.as_str());
            if mode == PermissionMode::Plan {
                text.push_str(" Only reading is allowed: investigate, then propose a plan.");
            }
            if self.session.interaction_mode == InteractionMode::Unattended {
                text.push_str(" Nobody can answer questions or approve calls.");
            }
        }
        text
    }
}

fn join_paragraphs<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    parts.into_iter().map(str::trim).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}
