//! Authorization of a prepared call: evaluates it with the permission engine, and prompts the user if required.

use super::InteractionMode;
use super::call_error::CallError;
use super::thread::AgentThread;
use crate::policy::{ApprovalRequest, AuthorizedCall, CallDecision, CallOrigin, PendingCall};
use crate::protocol::{ApprovalPrompt, NoticeLevel, PromptResponse, ToolOutcome, UserPrompt};
use crate::tools::PreparedCall;

/// The prefix of a declined call's result.
pub(super) const DECLINED_PREFIX: &str = "The user declined this call";

impl AgentThread {
    /// Authorizes `prepared_call`, prompting the user if required.
    pub(super) async fn authorize_call(
        &mut self,
        tool: &str,
        prepared_call: PreparedCall,
        is_allowed_by_hook: bool,
    ) -> Result<AuthorizedCall<PreparedCall>, CallError> {
        let permission_engine = &self.session.services.permission_engine;
        // A worker can outlive its turn, and the permission engine resets its untrusted flag for each turn.
        if self.has_untrusted_content {
            permission_engine.record_untrusted_content();
        }
        let is_unattended = self.session.interaction_mode == InteractionMode::Unattended;
        let title = prepared_call.title.clone();
        let origin = CallOrigin { tool, is_allowed_by_hook, is_read_only: self.is_worker() };
        let decision = match permission_engine.authorize_call(prepared_call, origin) {
            CallDecision::Ask(pending_call) if !is_unattended => {
                self.run_cancellable(self.request_approval(tool, pending_call)).await??
            }
            decision => decision,
        };
        let denial_reason = match decision {
            CallDecision::Allow(authorized_call) => {
                self.has_untrusted_content |=
                    self.is_worker() && authorized_call.authorization().reads_untrusted_content();
                return Ok(authorized_call);
            }
            CallDecision::Ask(pending_call) => {
                let ApprovalRequest { reason, remedy, .. } = pending_call.request();
                format!("{}. That needs approval, and nobody can be asked. {remedy}", reason.trim_end_matches('.'))
            }
            CallDecision::Deny { reason } => reason,
        };
        if is_unattended {
            self.session.emit_notice(NoticeLevel::Warning, format!("Refused {tool} {title}: {denial_reason}"));
        }
        Err(CallError::new(ToolOutcome::Refused, format!("Refused: {denial_reason}")))
    }

    /// Shows the approval prompt until the user responds, or switches to a mode that allows or denies the call.
    /// Fails if the user declines.
    async fn request_approval<'a>(
        &self,
        tool: &str,
        mut pending_call: PendingCall<'a, PreparedCall>,
    ) -> Result<CallDecision<'a, PreparedCall>, CallError> {
        let permission_engine = &self.session.services.permission_engine;
        let prompt = UserPrompt::Approval(ApprovalPrompt {
            tool: tool.to_owned(),
            title: pending_call.call().title.clone(),
            reason: pending_call.request().format_explanation(),
            preview: pending_call.call().preview.clone(),
            choices: pending_call.request().choices.clone(),
            worker_id: self.is_worker().then_some(self.id),
        });
        let mut response_future = std::pin::pin!(self.session.prompt_broker.prompt_user(prompt));
        let response = loop {
            tokio::select! {
                response = &mut response_future => break response,
                () = self.session.mode_changed.notified() => match permission_engine.reevaluate_call(pending_call) {
                    CallDecision::Ask(unchanged_call) => pending_call = unchanged_call,
                    decision => return Ok(decision),
                },
            }
        };
        let message = match response {
            PromptResponse::Allow(choice_index) if choice_index < pending_call.request().choices.len() => {
                return Ok(permission_engine.approve_call(pending_call, choice_index));
            }
            PromptResponse::Decline { note: Some(note) } => format!("{DECLINED_PREFIX} and said: {note}"),
            _ => format!("{DECLINED_PREFIX}. Do not try it another way."),
        };
        let preview = pending_call.call().preview.clone().map(Box::new);
        Err(CallError { outcome: ToolOutcome::Declined, message, preview })
    }
}
