//! Binds a permission decision to the call that it was made for.
//!
//! The permission engine takes the call by value and evaluates that call's own effects. Only this module constructs
//! [`AuthorizedCall`] and [`PendingCall`], and neither gives mutable access to the call, so a decision or an approval
//! cannot be applied to another call.

use super::{ApprovalRequest, Authorization, PermissionDecision, PermissionEngine, PermissionQuery};
use crate::process::ExecutionPolicy;
use crate::protocol::ToolEffect;

/// A call that declares its effects before it runs.
pub trait CallEffects {
    fn effects(&self) -> &[ToolEffect];
}

/// The inputs of a decision other than the call's effects. The fields are those of [`PermissionQuery`].
#[derive(Clone, Copy)]
pub struct CallOrigin<'a> {
    pub tool: &'a str,
    pub is_allowed_by_hook: bool,
    pub is_read_only: bool,
}

/// A [`PermissionDecision`] that owns its call. A denied call is dropped.
pub enum CallDecision<'a, C> {
    Allow(AuthorizedCall<C>),
    Ask(PendingCall<'a, C>),
    Deny { reason: String },
}

/// A call that the permission engine allowed. No tool runs without one.
pub struct AuthorizedCall<C> {
    call: C,
    authorization: Authorization,
}

impl<C> AuthorizedCall<C> {
    pub fn call(&self) -> &C {
        &self.call
    }

    pub fn authorization(&self) -> &Authorization {
        &self.authorization
    }

    /// Returns the call and the policy that it must run under.
    pub fn into_parts(self) -> (C, ExecutionPolicy) {
        (self.call, self.authorization.into_execution_policy())
    }
}

/// A call that awaits the user's approval.
pub struct PendingCall<'a, C> {
    call: C,
    origin: CallOrigin<'a>,
    request: ApprovalRequest,
}

impl<C> PendingCall<'_, C> {
    pub fn call(&self) -> &C {
        &self.call
    }

    pub fn request(&self) -> &ApprovalRequest {
        &self.request
    }
}

impl PermissionEngine {
    /// Decides whether `call` runs, needs approval or is denied.
    pub fn authorize_call<'a, C: CallEffects>(&self, call: C, origin: CallOrigin<'a>) -> CallDecision<'a, C> {
        let CallOrigin { tool, is_allowed_by_hook, is_read_only } = origin;
        let query = PermissionQuery { tool, effects: call.effects(), is_allowed_by_hook, is_read_only };
        match self.evaluate_call(&query) {
            PermissionDecision::Allow(authorization) => CallDecision::Allow(AuthorizedCall { call, authorization }),
            PermissionDecision::Ask(request) => CallDecision::Ask(PendingCall { call, origin, request }),
            PermissionDecision::Deny { reason } => CallDecision::Deny { reason },
        }
    }

    /// Evaluates `pending_call` under the current mode and rules. If it still needs approval it keeps its request,
    /// since the open prompt shows that request's choices.
    pub fn reevaluate_call<'a, C: CallEffects>(&self, pending_call: PendingCall<'a, C>) -> CallDecision<'a, C> {
        let PendingCall { call, origin, request } = pending_call;
        match self.authorize_call(call, origin) {
            CallDecision::Ask(pending_call) => CallDecision::Ask(PendingCall { request, ..pending_call }),
            decision => decision,
        }
    }

    /// Applies the choice at `choice_index` of the request and allows the call, unless a rule that was added while the
    /// prompt was open denies it. Never returns `Ask`.
    pub fn approve_call<'a, C: CallEffects>(
        &self,
        pending_call: PendingCall<'a, C>,
        choice_index: usize,
    ) -> CallDecision<'a, C> {
        let PendingCall { call, origin, request } = pending_call;
        match self.authorize_call(call, origin) {
            CallDecision::Allow(AuthorizedCall { call, .. }) | CallDecision::Ask(PendingCall { call, .. }) => {
                CallDecision::Allow(AuthorizedCall { call, authorization: self.approve_request(request, choice_index) })
            }
            denial @ CallDecision::Deny { .. } => denial,
        }
    }
}
